//! `fortmod wrapper`

use super::Status;
use crate::{
    arguments::{program_words, working_folder},
    display,
};
use clap::Args;
use fortmod_probe::Compiler;
use fortmod_scanner::{Diagnostic, words};
use std::{io::Write, path::Path};

#[derive(Args)]
pub struct Arguments {
    /// The Fortran compiler. It may have several words, in quotes
    #[arg(value_name = "FC")]
    compiler: String,
}

pub fn run(arguments: &Arguments) -> Status {
    let given = program_words("FC", &arguments.compiler)?;
    if given.is_empty() {
        return Err(Diagnostic::unable("no compiler is named")
            .help("write `fortmod wrapper gfortran`")
            .into());
    }
    let (compiler, flags) = Compiler::split(&given, &working_folder()?)?;
    let name = compiler
        .words()
        .last()
        .and_then(|word| Path::new(word).file_name());
    let command = compiler.with_arguments(&words::owned(flags));
    let path = fortmod_make::wrapper::create(&command, name.unwrap_or_default())?;
    display::print(|out| out.write_all(&[path.as_os_str().as_encoded_bytes(), b"\n"].concat()))?;
    Ok(0)
}
