//! Readers for the module files that compilers write.

pub mod difference;
pub mod flang;

use crate::toolchain::family::ModuleFormat;
use std::io;

/// Whether a module file is only the start of one.
pub fn is_cut_short(format: ModuleFormat, bytes: &[u8]) -> bool {
    match format {
        ModuleFormat::Gfortran => {
            io::copy(&mut flate2::read::GzDecoder::new(bytes), &mut io::sink()).is_err()
        }
        ModuleFormat::Flang => {
            flang::FlangModule::parse(bytes).is_none_or(|mut module| module.seal() != bytes)
        }
        _ => bytes.is_empty(),
    }
}
