//! Reads files as bytes, and refuses what is no source text.

use crate::{Diagnostic, Location, Result, listings::Listings, paths};
use memchr::{memchr, memchr_iter, memchr2, memrchr};
use rustc_hash::FxHashMap;
use std::{
    borrow::Cow,
    cell::Cell,
    ffi::OsString,
    fs::File,
    io::{self, ErrorKind, Read},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::{Arc, PoisonError, RwLock},
};

const MAX_FILE_MIB: u64 = 256;

/// A file's bytes without a byte order mark and NULs, and with LF for CR LF.
pub struct Text<'a> {
    bytes: Cow<'a, [u8]>,
    has_lone_returns: bool,
    /// How many bytes the byte order mark had.
    pub mark_length: usize,
}

impl<'a> Text<'a> {
    pub fn new(path: &Path, mut bytes: Cow<'a, [u8]>) -> Result<Self> {
        let is_utf16 = bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff");
        let mark_length = match *bytes {
            _ if is_utf16 => 2,
            [0xef, 0xbb, 0xbf, ..] => 3,
            _ => 0,
        };
        if mark_length > 0 {
            bytes.to_mut().drain(..mark_length);
        }
        let mut has_lone_returns = false;
        if memchr2(b'\r', 0, &bytes).is_some() {
            if memchr(0, &bytes).is_some() {
                // gfortran drops NULs, and so reads the ASCII in UTF-16.
                if !is_utf16 {
                    refuse_binary(path, &bytes)?;
                }
                bytes.to_mut().retain(|&byte| byte != 0);
            }
            let mut kept = Vec::with_capacity(bytes.len());
            let mut start = 0;
            for at in memchr_iter(b'\r', &bytes) {
                if bytes.get(at + 1) == Some(&b'\n') {
                    kept.extend_from_slice(&bytes[start..at]);
                    start = at + 1;
                } else {
                    has_lone_returns = true;
                }
            }
            kept.extend_from_slice(&bytes[start..]);
            bytes = kept.into();
        }
        Ok(Self {
            bytes,
            has_lone_returns,
            mark_length,
        })
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn ends_lines_with_return(&self) -> bool {
        self.has_lone_returns && memchr(b'\n', &self.bytes).is_none()
    }

    /// A C preprocessor ends a line at a lone CR, whereas a Fortran front end drops it.
    pub fn bytes(&self, return_ends_line: bool) -> Cow<'_, [u8]> {
        if !self.has_lone_returns {
            return Cow::Borrowed(&self.bytes);
        }
        let convert = |&byte| match byte {
            b'\r' => return_ends_line.then_some(b'\n'),
            other => Some(other),
        };
        self.bytes.iter().filter_map(convert).collect()
    }
}

/// The compilers accept a NUL in a comment, so only one elsewhere marks a binary file.
fn refuse_binary(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut from = 0;
    while let Some(at) = memchr(0, &bytes[from..]).map(|at| from + at) {
        let line = &bytes[memrchr(b'\n', &bytes[..at]).map_or(0, |end| end + 1)..at];
        let is_comment = line.contains(&b'!') || matches!(line.first(), Some(b'c' | b'C' | b'*'));
        if !is_comment {
            let line = memchr_iter(b'\n', &bytes[..at]).count() as u32 + 1;
            let message = format!("{} is a binary file, not Fortran source", path.display());
            return Err(Diagnostic::fault(message)
                .at(
                    Location::new(path, 0),
                    format!("line {line} has a NUL byte"),
                )
                .help("exclude the file, or save it as ASCII or UTF-8 text"));
        }
        from = memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |end| at + end);
    }
    Ok(())
}

/// Reads `path` into the start of `buffer`, which only grows, and gives the length.
fn read(path: &Path, buffer: &mut Vec<u8>) -> io::Result<usize> {
    // Without O_NONBLOCK, opening a FIFO waits for a writer.
    let mut options = File::options();
    let mut file = options
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(ErrorKind::IsADirectory.into());
    } else if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    } else if metadata.len() > MAX_FILE_MIB << 20 {
        let cause = format!("it is larger than the limit of {MAX_FILE_MIB} MiB");
        return Err(io::Error::new(ErrorKind::FileTooLarge, cause));
    }
    let length = metadata.len() as usize;
    if buffer.len() < length {
        buffer.resize(length, 0);
    }
    file.read_exact(&mut buffer[..length])?;
    Ok(length)
}

fn unreadable(path: &Path, cause: &io::Error) -> Diagnostic {
    let help = match cause.kind() {
        ErrorKind::FileTooLarge => "split the file, or exclude it",
        ErrorKind::PermissionDenied => "give yourself permission to read the file, or exclude it",
        _ => "put a readable text file at that path, or exclude it",
    };
    Diagnostic::fault(format!("cannot read {}: {cause}", path.display())).help(help)
}

/// Lends the text of `path` to `scan`, from a buffer that this thread reuses.
pub fn with_source<T>(path: &Path, scan: impl FnOnce(&Text) -> Result<T>) -> Result<T> {
    thread_local!(static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
    let mut buffer = BUFFER.take();
    let length = read(path, &mut buffer).map_err(|cause| unreadable(path, &cause))?;
    let result = scan(&Text::new(path, buffer[..length].into())?);
    BUFFER.set(buffer);
    result
}

pub struct Included {
    pub path: Arc<Path>,
    pub text: Text<'static>,
}

#[derive(Default)]
pub struct IncludeCache {
    /// Every path at which an include was looked for, with what was there.
    found: RwLock<FxHashMap<OsString, Option<Arc<Included>>>>,
    listings: Listings,
}

impl IncludeCache {
    pub fn get(&self, folder: &Path, name: &Path) -> Result<Option<Arc<Included>>> {
        let mut candidate =
            PathBuf::with_capacity(folder.as_os_str().len() + name.as_os_str().len() + 1);
        candidate.extend([folder, name]);
        let known = self.found.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(found) = known.get(candidate.as_os_str()) {
            return Ok(found.clone());
        }
        drop(known);
        let mut bytes = Vec::new();
        let may_exist = self.listings.may_hold(folder, name);
        let opened = if may_exist {
            read(&candidate, &mut bytes)
        } else {
            Err(ErrorKind::NotFound.into())
        };
        let found = match opened {
            Ok(_) => {
                let path = paths::absolute(Path::new("/"), &candidate);
                Some(Arc::new(Included {
                    text: Text::new(&path, bytes.into())?,
                    path: path.into(),
                }))
            }
            Err(cause) if is_absent(&cause) => None,
            Err(cause) => return Err(unreadable(&candidate, &cause)),
        };
        let mut known = self.found.write().unwrap_or_else(PoisonError::into_inner);
        known.insert(candidate.into(), found.clone());
        Ok(found)
    }
}

fn is_absent(cause: &io::Error) -> bool {
    use ErrorKind::*;
    matches!(
        cause.kind(),
        NotFound | NotADirectory | IsADirectory | InvalidFilename
    )
}
