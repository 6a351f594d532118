//! Decides, from a directory's compiler and rule variables, whether it can be hooked.

use crate::{Tree, configuration::PROTOCOL};
use fortmod_probe::{Invocation, shell};
use fortmod_scanner::{Digest, Options, Result, files, quote};
use serde::{Deserialize, Serialize};
use std::{ffi::OsString, path::Path};

const COMPILER: &str = "<CMAKE_Fortran_COMPILER>";

pub struct Directory {
    pub options: Options,
    /// CMAKE_Fortran_COMPILER and its own arguments.
    pub compiler: Vec<OsString>,
    /// CMAKE_Fortran_COMPILE_OBJECT
    pub compile_rule: String,
    /// CMAKE_Fortran_PREPROCESS_SOURCE. None under Make, which has no use for it.
    pub preprocess_rule: Option<String>,
}

/// All that a directory's compiles depend on beside their commands.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Settings {
    #[serde(flatten)]
    pub options: Options,
    /// Whether the compiler can write module files without generating code.
    pub has_front_end_pass: bool,
}

impl Settings {
    pub fn load(path: &Path) -> Result<Self> {
        match files::load_state(path, PROTOCOL) {
            Some(settings) => Ok(settings),
            None => Err(Tree::around(path)?.outdated()),
        }
    }
}

impl Directory {
    /// CMake code that sets `settings` to the name of their file, or else `obstacle` to a reason.
    /// That name changes with the settings, and so do the commands that hold it.
    pub fn hook(self, tree: &Tree) -> Result<String> {
        let refusal = |reason: &str| {
            Ok(format!(
                "set(obstacle {})",
                String::from_utf8_lossy(&quote::cmake(reason))
            ))
        };
        let family = match Invocation::read(&self.compiler, &tree.top, self.options.family) {
            Ok(invocation) => invocation.args.family,
            Err(error) => {
                return refusal(&format!(
                    "{}. Set FORTMOD_FAMILY if it behaves like a known compiler.",
                    error.message
                ));
            }
        };
        if !compiles_the_source(&self.compile_rule) {
            return refusal(&format!(
                "the first command of CMAKE_Fortran_COMPILE_OBJECT has to run {COMPILER} on <SOURCE> with \
                 `-o <OBJECT>`, and no later one may read <SOURCE>."
            ));
        } else if self
            .preprocess_rule
            .is_some_and(|rule| !rule.contains(COMPILER) || rule.contains([';', '|', '&']))
        {
            return refusal(&format!(
                "CMAKE_Fortran_PREPROCESS_SOURCE was changed, and is no longer one run of {COMPILER}."
            ));
        }
        let settings = Settings {
            options: self.options,
            has_front_end_pass: family.conventions().syntax_only_flag.is_some(),
        };
        let name = format!("options-{:.12}", Digest::of_json(&settings)?);
        files::save_state(&tree.state(&name), PROTOCOL, &settings)?;
        Ok(format!("set(settings {name})"))
    }
}

fn compiles_the_source(rule: &str) -> bool {
    // A shell would take the brackets for redirections.
    let line = shell::parse(rule.replace(['<', '>'], "@").as_bytes());
    let mut commands = line.commands.iter().map(|command| {
        Vec::from_iter(
            command
                .words
                .iter()
                .map(|word| word.value.to_string_lossy()),
        )
    });
    let first = commands.next().unwrap_or_default();
    let position = |wanted: &str| first.iter().position(|word| word == wanted);
    position("@CMAKE_Fortran_COMPILER@").is_some_and(|start| Some(start) < position("@SOURCE@"))
        && first.windows(2).any(|pair| pair == ["-o", "@OBJECT@"])
        && !commands.flatten().any(|word| word.contains("@SOURCE@"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_has_to_begin_with_the_compile() {
        let plain = "<CMAKE_Fortran_COMPILER> <FLAGS> -c <SOURCE> -o <OBJECT>";
        assert!(compiles_the_source(&format!(
            "env A=1 {plain} && touch <OBJECT>.done"
        )));
        assert!(!compiles_the_source(&format!("test -f <SOURCE>;{plain}")));
        assert!(!compiles_the_source(&format!("{plain} && lint <SOURCE>")));
    }
}
