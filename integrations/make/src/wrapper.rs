//! `fortmod wrapper`: a compiler of one word, for tools that cannot take a launcher.

use crate::scripts::write_script;
use fortmod_scanner::{
    Digest, Result,
    environment::{in_lasting_folder, own_path},
    quote,
};
use std::{
    ffi::{OsStr, OsString},
    path::PathBuf,
};

/// The path of a script that runs `fortmod compile -- COMPILER`. It has the name of the
/// compiler's program, as fpm, Meson and Libtool choose their flags by that name.
pub fn create(compiler: &[OsString], name: &OsStr) -> Result<PathBuf> {
    let (fortmod, compiler) = (quote::shell(own_path()?), quote::shell_line(compiler));
    let script = [
        b"exec ",
        &fortmod[..],
        b" compile -- ",
        &compiler,
        b" \"$@\"\n",
    ]
    .concat();
    in_lasting_folder(|root| {
        let path = root
            .join(format!("wrappers/{:.12}", Digest::of(&script)))
            .join(name);
        write_script(&path, &script).map(|()| path)
    })
}
