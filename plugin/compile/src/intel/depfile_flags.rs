//! The flags with which ifx is asked for a depfile.

use fortmod_scanner::{CompilerArgs, toolchain::family::Variants, words};
use std::path::PathBuf;

pub enum Depfile {
    /// `-gen-dep`
    Printed,
    /// `-MD`, which writes into the working folder.
    NamedAfterSource,
    Named(PathBuf),
}

impl Depfile {
    /// Removes the flags that ask for one.
    pub fn take_from(args: &mut CompilerArgs) -> Option<Self> {
        if args.family.conventions().variants != Variants::WrittenByDriver {
            return None;
        }
        let (mut depfile, mut named) = (None, None);
        args.arguments.retain(|argument| {
            match argument.option.as_str() {
                "-gen-dep" => depfile = Some(Self::Printed),
                "-no-gen-dep" => depfile = None,
                "-MD" | "-MMD" => depfile = Some(Self::NamedAfterSource),
                "-MF" => named = argument.path().map(PathBuf::from),
                option if option.starts_with("-gen-dep") => {
                    if let Some(path) = words::strip_prefix(&argument.words[0], "-gen-dep=") {
                        depfile = Some(Self::Named(path.into()));
                    }
                }
                _ => return true,
            }
            false
        });
        depfile.map(|depfile| named.map_or(depfile, Self::Named))
    }
}
