//! Rewrites a makefile's text so that Make can read it, and expand its recipes, without acting.
//!
//! Make acts in three ways. It starts processes, always through SHELL and .SHELLFLAGS: the text gets
//! two other variables in their place. It runs the functions `file` and `guile`, and the directive
//! `load`: these are replaced, as are the functions that print or stop. And it reads other makefiles,
//! which are rewritten in turn. `wildcard` is replaced only to note where it looks.

use super::scoped_variable::WrittenAssignment;
use crate::text::pattern;
use fortmod_scanner::{Diagnostic, Result, paths};
use regex::bytes::{Captures, Regex};
use std::{
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::LazyLock,
};

/// Starts the name of each variable that stands in for one of Make's variables or functions.
pub const PREFIX: &str = "FORTMOD_INERT_";
const FUNCTIONS: &str = "file|guile|error|warning|info|wildcard";

/// The text with inert variables and functions. Text that is inert already stays as it is.
pub fn inert(text: &[u8]) -> Vec<u8> {
    static ACTIVE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            r"(?x)
              (\$[({{]) ({FUNCTIONS}) (\\\x20|\\\n|\s)
            | (\$[({{]call\s+) ({FUNCTIONS}) (\s*,)
            | (\$[({{]|define\s+) (SHELL) (\b)
            | (\b) (SHELL) ([\t\x20]*(?::*|[+?!])=)
            | (\B) (\.SHELLFLAGS) (\b)"
        ))
    });
    let replace = |found: &Captures| {
        let (_, [before, name, after]) = found.extract();
        let prefix = PREFIX.as_bytes();
        if found.get(1).is_some() {
            // MAKEFLAGS has a backslash before each blank.
            let call: &[u8] = if after == b"\\ " {
                b"call\\ "
            } else {
                b"call "
            };
            [before, call, prefix, name, b",", after].concat()
        } else if found.get(4).is_some() {
            [before, b" ", prefix, name, after].concat()
        } else {
            [before, prefix, name, after].concat()
        }
    };
    ACTIVE.replace_all(text, replace).into()
}

/// Undoes `inert`, for text that comes back from Make.
pub fn restored(text: &[u8]) -> Vec<u8> {
    static INERT: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r"call\\? {PREFIX}(\w+),|{PREFIX}")));
    INERT.replace_all(text, b"$1").into()
}

/// As `inert`, for text that Make may read as a makefile. Each `include` hands its names to the
/// function `PREFIX + "include"`, and reads the files that this returns.
pub fn inert_makefile(text: &[u8]) -> Vec<u8> {
    static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?m)(^[ \t]*|\$[({]eval\s+)(-?include|sinclude|-?load)(?:[ \t]|\\\r?\n)+")
    });
    let text = inert(text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text));
    let (mut edited, mut done) = (Vec::new(), 0);
    while let Some(found) = DIRECTIVE.captures_at(&text, done) {
        let (start, rest) = (found.get_match().start(), found.get_match().end());
        let names = &text[rest..rest + length_of_names(&text[rest..])];
        let is_variable_or_rule = [&b"="[..], b":", b"+=", b"?=", b"!="]
            .iter()
            .any(|operator| names.starts_with(operator));
        if is_variable_or_rule {
            edited.extend(&text[done..rest]);
            done = rest;
            continue;
        }
        let function = if found[2].ends_with(b"load") {
            "load"
        } else {
            "include"
        };
        let call = format!("-include $(call {PREFIX}{function},");
        edited.extend([&text[done..start], &found[1], call.as_bytes(), names, b")"].concat());
        done = rest + names.len();
    }
    edited.extend(&text[done..]);
    edited
}

/// They end with the line, at a comment, or with the `$(eval` that holds them.
fn length_of_names(text: &[u8]) -> usize {
    let (mut at, mut depth) = (0, 0);
    loop {
        match text[at..] {
            [b'\\', b'\r', b'\n', ..] => at += 2,
            [b'\\', _, ..] => at += 1,
            [] | [b'\n' | b'\r', ..] => return at,
            [b'#' | b')' | b'}', ..] if depth == 0 => return at,
            [b')' | b'}', ..] => depth -= 1,
            [b'(' | b'{', ..] => depth += 1,
            _ => {}
        }
        at += 1;
    }
}

/// The inert copies of the makefiles that one Make reads.
pub struct Copies<'a> {
    /// Where Make works.
    folder: &'a Path,
    scratch: &'a Path,
    /// The file behind each copy, whose name is its index. Some do not exist.
    pub originals: Vec<PathBuf>,
    pub assignments: Vec<WrittenAssignment>,
}

impl<'a> Copies<'a> {
    pub fn new(folder: &'a Path, scratch: &'a Path) -> Self {
        Self {
            folder,
            scratch,
            originals: Vec::new(),
            assignments: Vec::new(),
        }
    }

    fn path(&self, index: usize) -> PathBuf {
        self.scratch.join(format!("{index}.mk"))
    }

    /// Copies the makefile that Make knows as `name`. None if it cannot be read.
    pub fn add(&mut self, name: &Path) -> Result<Option<PathBuf>> {
        let (copy, original) = (
            self.path(self.originals.len()),
            paths::absolute(self.folder, name),
        );
        let text = fs::read(&original);
        self.originals.push(original);
        let Ok(text) = text else { return Ok(None) };
        self.assignments.extend(WrittenAssignment::all_in(&text));
        // Makefiles find their own folder in MAKEFILE_LIST. Make drops a leading `./` there.
        let name = name.strip_prefix(".").unwrap_or(name);
        let own = copy.as_os_str().as_bytes();
        let lines: &[&[u8]] = &[
            b"MAKEFILE_LIST := $(subst ",
            own,
            b",$(or ",
            &crate::prelude::literal(name.as_os_str().as_bytes()),
            b"),$(MAKEFILE_LIST))\n",
            &inert_makefile(&text),
        ];
        fs::write(&copy, lines.concat()).map_err(Diagnostic::io("write", &copy))?;
        Ok(Some(copy))
    }

    /// The copies for the names after an `include`. `search` holds Make's include folders.
    pub fn include(&mut self, names: &[u8], search: &[u8]) -> Result<Vec<u8>> {
        static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:\\ |\S)+"));
        // A template is expanded twice, and these names are complete only the second time.
        if names.contains(&b'$') {
            return Ok([format!("$(call {PREFIX}include,").as_bytes(), names, b")"].concat());
        }
        let mut copies = Vec::new();
        for word in NAME.find_iter(&restored(names)) {
            let mut name = word.as_bytes().to_vec();
            name.retain(|byte| *byte != b'\\');
            for name in super::expansion::file_names(OsStr::from_bytes(&name), self.folder) {
                let folders = NAME.find_iter(search);
                let folders = folders.map(|folder| Path::new(OsStr::from_bytes(folder.as_bytes())));
                let mut places = std::iter::once(PathBuf::from(&name))
                    .chain(folders.map(|folder| folder.join(&name)));
                let found = places.find(|path| self.folder.join(path).is_file());
                if let Some(copy) = self.add(&found.unwrap_or(name.into()))? {
                    copies.extend([copy.as_os_str().as_bytes(), b" "].concat());
                }
            }
        }
        Ok(copies)
    }

    /// A message of Make's, with the user's file and line in place of a copy's.
    pub fn restored_message(&self, message: &[u8]) -> String {
        let message = String::from_utf8_lossy(&restored(message)).into_owned();
        let place = || {
            let in_copy = message.strip_prefix(&format!("{}/", self.scratch.display()))?;
            let (index, rest) = in_copy.split_once(".mk:")?;
            let (line, text) = rest.split_once(':')?;
            let original = self.originals.get(index.parse::<usize>().ok()?)?.display();
            Some(format!(
                "{original}:{}:{text}",
                line.parse::<i64>().ok()? - 1
            ))
        };
        place().unwrap_or(message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: Vec<u8>) -> String {
        String::from_utf8(text).unwrap().replace(PREFIX, "@")
    }

    #[test]
    fn what_acts_is_replaced_once_and_can_be_restored() {
        let text = b"a: override SHELL:=$(SHELL) ${file >a,b} $$(error\tx) $(call file,>c)\n\
            .SHELLFLAGS += $(file\\ >d) SHELL.f90 $(file) $(.SHELLSTATUS) .ONESHELL: MY_SHELL=1";
        assert_eq!(
            shown(inert(text)),
            "a: override @SHELL:=$(@SHELL) ${call @file, >a,b} $$(call @error,\tx) $(call  @file,>c)\n\
             @.SHELLFLAGS += $(call\\ @file,\\ >d) SHELL.f90 $(file) $(.SHELLSTATUS) .ONESHELL: MY_SHELL=1"
        );
        assert_eq!(inert(&inert(text)), inert(text));
        let restored = String::from_utf8(restored(&inert(text))).unwrap();
        assert_eq!(restored.replace("call  ", "call ").as_bytes(), text);
    }

    #[test]
    fn each_include_asks_for_copies() {
        let text = b"include a \\\n $(b:c=d) # e\r\n\t-include f\r\n$(eval sinclude $(g))\ninclude = h\nload i.so";
        assert_eq!(
            shown(inert_makefile(text)),
            "-include $(call @include,a \\\n $(b:c=d) )# e\r\n\t-include $(call @include,f)\r\n\
             $(eval -include $(call @include,$(g)))\ninclude = h\n-include $(call @load,i.so)"
        );
    }
}
