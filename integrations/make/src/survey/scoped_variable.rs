//! The variables that hold for one target, or for those of one pattern.

use crate::text::{Text, pattern};
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use std::{
    ffi::OsString,
    os::unix::ffi::{OsStrExt, OsStringExt},
    sync::LazyLock,
};

/// A target-specific or pattern-specific assignment.
#[derive(Clone, Serialize, Deserialize)]
pub struct ScopedVariable {
    /// The target or the pattern.
    pub scope: Text,
    pub name: String,
    /// As the right side of a `=`: it is still to be expanded.
    pub value: Text,
    pub appends: bool,
    pub is_private: bool,
    pub is_exported: bool,
}

/// What a makefile's text says of a scoped variable, and `make -p` does not: whether it is exported,
/// and the operator of a pattern's.
pub struct WrittenAssignment {
    name: String,
    is_exported: bool,
    is_for_pattern: bool,
    operator: Vec<u8>,
    value: Vec<u8>,
}

impl WrittenAssignment {
    pub fn all_in(text: &[u8]) -> impl Iterator<Item = Self> {
        static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
            let modifiers = r"(?:(?:export|override|private)[ \t]+)*";
            pattern(&format!(
                r"(?m)^([^\t\n#][^\n]*?):[ \t]*({modifiers})([\w.-]+)[ \t]*([:+?]*)=[ \t]*([^\r\n#]*)"
            ))
        });
        ASSIGNMENT.captures_iter(text).map(|found| Self {
            is_for_pattern: found[1].iter().any(|byte| b"%$".contains(byte)),
            is_exported: memchr::memmem::find(&found[2], b"export").is_some(),
            name: String::from_utf8_lossy(&found[3]).into(),
            operator: found[4].into(),
            value: found[5].into(),
        })
    }
}

impl ScopedVariable {
    pub fn complete_from(&mut self, written: &[WrittenAssignment]) {
        let own = || written.iter().filter(|it| it.name == self.name);
        self.is_exported = own().any(|it| it.is_exported);
        if !self.scope().contains(&b'%') {
            return;
        }
        // Make prints each with `:=`, and with every `$` doubled.
        let mut value = self.value.as_ref().as_bytes().to_vec();
        let mut is_second = false;
        value.retain(|byte| {
            is_second = *byte == b'$' && !is_second;
            *byte != b'$' || is_second
        });
        let candidates = || own().filter(|it| it.is_for_pattern);
        let exact = candidates().find(|it| it.value == value);
        // The value differs from the text after `:=`, and in a template for `$(eval)`.
        let operator =
            exact.or_else(|| candidates().min_by_key(|it| !it.operator.starts_with(b":")));
        let operator = operator.map_or(&b"+"[..], |it| &it.operator);
        self.appends = operator == b"+";
        if !operator.starts_with(b":") {
            self.value = OsString::from_vec(value).into();
        }
    }

    pub fn scope(&self) -> &[u8] {
        self.scope.as_ref().as_bytes()
    }

    /// The variable that has its part in the real build, where .SHELLFLAGS is fortmod's.
    pub fn name_in_build(&self) -> &str {
        match &*self.name {
            ".SHELLFLAGS" => ".fortmod.flags",
            name => name,
        }
    }

    pub fn has_pattern_for(&self, target: &[u8]) -> bool {
        let Some(at) = memchr::memchr(b'%', self.scope()) else {
            return false;
        };
        let rest = target.strip_prefix(&self.scope()[..at]);
        let stem = rest.and_then(|rest| rest.strip_suffix(&self.scope()[at + 1..]));
        stem.is_some_and(|stem| !stem.is_empty())
    }
}
