//! Which compiler wrote a module file, and whether another one can read it.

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
    pub(super) fn may_read(&self, other: &Self) -> bool {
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
