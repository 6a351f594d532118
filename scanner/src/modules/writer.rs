//! Which compiler wrote a module file, and whether another one can read it.

use crate::{
    Diagnostic, Location, ModuleName, TargetFacts, Toolchain, modules::modfile::flang::FlangModule,
};
use serde::{Deserialize, Serialize};
use std::{fmt, io::Read, path::Path};

/// Every known format shows within this many bytes.
const HEADER_LENGTH: u64 = 200;

/// The versions of gfortran's module format, with the releases that write them.
const GFORTRAN_RELEASES: &[(u32, &str)] = &[
    (10, "4.8"),
    (12, "4.9"),
    (14, "5 to 7"),
    (15, "8 to 14"),
    (16, "15 or later"),
];

/// The first version of gfortran's format whose compilers also read the one before.
const FIRST_COMPATIBLE_FORMAT: u32 = 16;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Writer {
    Gfortran {
        format: u32,
    },
    Flang,
    Lfortran {
        version: String,
    },
    Intel,
    /// nvfortran and classic flang have one front end.
    Pgi,
}

impl Writer {
    /// None for a format that is not known here.
    pub fn of(file: impl Read) -> Option<Self> {
        let mut file = std::io::BufReader::new(file);
        let mut header = Vec::new();
        if std::io::BufRead::fill_buf(&mut file)
            .ok()?
            .starts_with(b"\x1f\x8b")
        {
            flate2::bufread::GzDecoder::new(file)
                .take(HEADER_LENGTH)
                .read_to_end(&mut header)
                .ok()?;
        } else {
            file.take(HEADER_LENGTH).read_to_end(&mut header).ok()?;
        }
        let text = String::from_utf8_lossy(&header);
        if let Some(rest) = text.strip_prefix("GFORTRAN module version '") {
            Some(Self::Gfortran {
                format: rest.split('\'').next()?.parse().ok()?,
            })
        } else if text.trim_start_matches('\u{feff}').starts_with("!mod$ ") {
            Some(Self::Flang)
        } else if let Some((_, rest)) = text.split_once("LCompilers Modfile") {
            // The version is a string between two binary numbers.
            let version = rest
                .split(char::is_control)
                .find(|part| part.contains('.'))?;
            Some(Self::Lfortran {
                version: version.into(),
            })
        } else if header
            .get(12..)
            .is_some_and(|rest| rest.starts_with(b"k820309"))
        {
            Some(Self::Intel)
        } else {
            let (format, _) = text.strip_prefix('V')?.split_once(" :0x")?;
            format.parse::<u32>().ok().map(|_| Self::Pgi)
        }
    }

    pub fn of_file(path: &Path) -> Option<Self> {
        Self::of(std::fs::File::open(path).ok()?)
    }

    /// False only where the compiler is sure to refuse the other's files.
    fn may_read(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Gfortran {
                    format: own @ FIRST_COMPATIBLE_FORMAT..,
                },
                Self::Gfortran { format },
            ) => (FIRST_COMPATIBLE_FORMAT - 1..=*own).contains(format),
            _ => self == other,
        }
    }
}

impl fmt::Display for Writer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Gfortran { format } => match GFORTRAN_RELEASES
                .iter()
                .find(|(own, _)| own == format)
            {
                Some((_, releases)) => write!(f, "gfortran {releases} (module format {format})"),
                None => write!(f, "a gfortran with module format {format}"),
            },
            Self::Flang => f.write_str("LLVM flang"),
            Self::Lfortran { version } => write!(f, "LFortran {version}"),
            Self::Intel => f.write_str("Intel's ifx or ifort"),
            Self::Pgi => f.write_str("nvfortran or classic flang"),
        }
    }
}

/// The fault for a module file that this compiler is going to refuse.
pub fn foreign_module(
    toolchain: &Toolchain,
    module: &ModuleName,
    path: &Path,
    at: &Location,
) -> Option<Diagnostic> {
    let writer = match (Writer::of_file(path), &toolchain.module_writer) {
        (Some(Writer::Flang), Some(Writer::Flang)) => {
            let intrinsic = other_intrinsic_module(toolchain, &toolchain.targets[0], path)?;
            format!(
                "another version of LLVM flang, with a different intrinsic module `{intrinsic}`"
            )
        }
        (Some(writer), Some(own)) if own.may_read(&writer) => return None,
        (Some(writer), Some(_)) => writer.to_string(),
        (None, Some(Writer::Gfortran { .. } | Writer::Flang))
            if path.metadata().ok()?.len() > 0 && std::fs::File::open(path).is_ok() =>
        {
            "a compiler that fortmod does not know, or is damaged".into()
        }
        _ => return None,
    };
    let fault = Diagnostic::fault(format!(
        "this build's compiler cannot read {}, which was written by {writer}\n  the compiler is {}",
        path.display(),
        toolchain.version
    ));
    Some(fault.at(at.clone(), format!("module `{module}` is needed here")).help(
        "rebuild that library with this compiler, or name a build of it for this compiler with -I; \
         if the file is left from an old build, delete it",
    ))
}

/// flang's files carry no version, but they do carry the checksums of the intrinsic modules.
fn other_intrinsic_module(
    toolchain: &Toolchain,
    facts: &TargetFacts,
    path: &Path,
) -> Option<ModuleName> {
    let read = |path: &Path| FlangModule::parse(&std::fs::read(path).ok()?);
    let mut needs = read(path)?.needs.into_iter().filter(|need| need.intrinsic);
    let differing = needs.find(|need| {
        let file = toolchain.naming().module_file(&need.name);
        let own = facts
            .intrinsic_folders
            .iter()
            .filter_map(|folder| read(&folder.join(&file)));
        let checksums: Vec<_> = own.map(|own| own.checksum).collect();
        !checksums.is_empty() && !checksums.contains(&need.checksum)
    });
    Some(differing?.name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vendors_are_told_by_their_headers() {
        assert_eq!(
            Writer::of(&b"V34 :0x24 mesh\n8 mesh.f90 S624 0\n"[..]),
            Some(Writer::Pgi)
        );
        assert_eq!(
            Writer::of(&b"\x0d\0\x01\0\0\0\0\0\0\0\0\0k820309\0"[..]),
            Some(Writer::Intel)
        );
        for unknown in [
            &b""[..],
            b"Very :0x",
            b"\x1f\x8b",
            b"GFORTRAN module version 'x'",
        ] {
            assert_eq!(Writer::of(unknown), None);
        }
    }
}
