//! Readers for the module files that compilers write.

pub mod changes;
pub mod difference;
pub mod flang;
pub mod intel;

use super::{suffixes::may_be_host_file, writer::Writer};
use crate::{Digest, files::Stamp, toolchain::family::ModuleFormat};
use flang::FlangModule;
use intel::IntelModule;
use std::{io, path::Path};

/// Compares the host's file with a device's. None for a format that fortmod cannot read.
pub fn differences(host: &[u8], device: &[u8]) -> Option<Vec<difference::Difference>> {
    Some(match IntelModule::parse(host) {
        Some(host) => intel::differences(&host, &IntelModule::parse(device)?),
        None => difference::differences(&FlangModule::parse(host)?, &FlangModule::parse(device)?),
    })
}

/// Whether a module file is only the start of one.
pub fn is_cut_short(format: ModuleFormat, bytes: &[u8]) -> bool {
    match format {
        ModuleFormat::Gfortran => {
            io::copy(&mut flate2::read::GzDecoder::new(bytes), &mut io::sink()).is_err()
        }
        ModuleFormat::Flang => {
            FlangModule::parse(bytes).is_none_or(|mut module| module.seal() != bytes)
        }
        ModuleFormat::Intel => IntelModule::parse(bytes).is_none(),
        ModuleFormat::Unknown => bytes.is_empty(),
    }
}

/// Whether a module file's bytes change with every module that its readers open through it.
/// Where they do not, the compile step renews the file's date instead.
pub fn covers_its_needs(bytes: &[u8]) -> bool {
    match Writer::of(bytes) {
        Some(Writer::Gfortran { .. } | Writer::Flang) => true,
        Some(Writer::Intel) => IntelModule::parse(bytes).is_some_and(|file| file.seal().is_some()),
        _ => false,
    }
}

/// Changes whenever the readers of a file have to be compiled again. It is for whoever compares
/// inputs by contents, and not by date. None if the file cannot be read.
pub fn version(path: &Path) -> Option<Digest> {
    let bytes = std::fs::read(path).ok()?;
    let digest = Digest::of(&bytes);
    if !may_be_host_file(path) || covers_its_needs(&bytes) {
        return Some(digest);
    }
    Some(Digest::of_value(&(
        digest,
        Stamp::of(path).map(|stamp| stamp.modified),
    )))
}
