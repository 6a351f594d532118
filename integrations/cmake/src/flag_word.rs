//! A word of a compile's flags, which Make or the shell may have to expand in each build.

use crate::{Tree, cache::Cache};
use fortmod_probe::{process, shell};
use fortmod_scanner::{Diagnostic, Result, files, paths, words};
use serde::{Deserialize, Serialize};
use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FlagWord {
    /// As it is written in a makefile.
    Make(#[serde(with = "paths::stored")] PathBuf),
    /// As it is written for the shell.
    Shell(#[serde(with = "paths::stored")] PathBuf),
    #[serde(untagged)]
    Literal(#[serde(with = "paths::stored")] PathBuf),
}

fn stored(text: &[u8]) -> PathBuf {
    OsStr::from_bytes(text).into()
}

impl FlagWord {
    /// The words of a piece of shell text.
    pub fn in_shell(text: &[u8]) -> Vec<Self> {
        let word = |word: shell::Word| {
            let written = &text[word.span];
            if word.is_literal || !written.iter().any(|byte| b"$`".contains(byte)) {
                Self::Literal(word.value.into())
            } else {
                Self::Shell(stored(written))
            }
        };
        split(text).into_iter().map(word).collect()
    }

    /// The words of a piece of a recipe.
    pub fn in_make(text: &[u8]) -> Vec<Self> {
        let word = |word: shell::Word| {
            let written = &text[word.span];
            if words::replace(written, "$$", "").contains(&b'$') {
                vec![Self::Make(stored(written))]
            } else {
                Self::in_shell(&words::replace(written, "$$", "$"))
            }
        };
        split(text).into_iter().flat_map(word).collect()
    }

    pub fn literal(&self) -> Option<&OsStr> {
        match self {
            Self::Literal(word) => Some(word.as_os_str()),
            _ => None,
        }
    }
}

fn split(text: &[u8]) -> Vec<shell::Word> {
    let mut commands = shell::parse(text).commands.into_iter();
    commands
        .next()
        .map(|command| [command.assignments, command.words].concat())
        .unwrap_or_default()
}

/// Asks Make or the shell about each word once.
pub struct Expander<'a> {
    tree: &'a Tree,
    known: HashMap<(FlagWord, PathBuf), Vec<OsString>>,
}

impl<'a> Expander<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        Self {
            tree,
            known: HashMap::new(),
        }
    }

    /// `folder` is the one in which the compile runs, and `target` holds its build.make.
    pub fn expand(
        &mut self,
        word: &FlagWord,
        folder: &Path,
        target: &Path,
    ) -> Result<Vec<OsString>> {
        let (FlagWord::Make(text) | FlagWord::Shell(text)) = word else {
            return Ok(Vec::from_iter(word.literal().map(OsString::from)));
        };
        let key = (word.clone(), folder.to_owned());
        if let Some(known) = self.known.get(&key) {
            return Ok(known.clone());
        }
        let mut text = text.as_os_str().as_bytes().to_vec();
        if matches!(word, FlagWord::Make(_)) {
            text = self.ask_make(&text, target)?;
        }
        let script = words::joined("printf '%s\\0' - ", OsStr::from_bytes(&text));
        let output = run(&["/bin/sh".into(), "-c".into(), script], folder, &text)?;
        let list = output
            .strip_suffix(b"\0")
            .unwrap_or_default()
            .split(|byte| *byte == 0);
        let expanded = words::owned(list.skip(1).map(OsStr::from_bytes));
        Ok(self.known.entry(key).or_insert(expanded).clone())
    }

    fn ask_make(&self, text: &[u8], target: &Path) -> Result<Vec<u8>> {
        let scratch = tempfile::tempdir_in(self.tree.state(""))
            .map_err(Diagnostic::io("write in", &self.tree.top))?;
        let [question, answer] =
            ["question", "answer"].map(|name| self.tree.relative(scratch.path()).join(name));
        // Under a goal of this ending, build.make does not plan.
        let rest = format!(
            "\nendef\n$(file >{},$(text))\nfortmod/clean: ;\n",
            answer.display()
        );
        files::write_atomically(
            &self.tree.top.join(&question),
            &[b"define text\n", text, rest.as_bytes()].concat(),
        )?;
        let make = Cache::read(&self.tree.top)?
            .entry("CMAKE_MAKE_PROGRAM")
            .unwrap_or("make")
            .into();
        let command: [PathBuf; 6] = [
            make,
            "-f".into(),
            target.join("build.make"),
            "-f".into(),
            question,
            "fortmod/clean".into(),
        ];
        run(&words::owned(command), &self.tree.top, text)?;
        Ok(files::read(&self.tree.top.join(answer))?
            .trim_ascii_end()
            .into())
    }
}

fn run(command: &[OsString], folder: &Path, text: &[u8]) -> Result<Vec<u8>> {
    let output = process::capture(&mut process::command(command, folder))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let [text, said] = [text, output.stderr.trim_ascii_end()].map(String::from_utf8_lossy);
    Err(
        Diagnostic::fault(format!("the flag {text} cannot be expanded\n{said}"))
            .help("mend it in the target's flags"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_substitutions_are_left_for_the_build() {
        let words =
            FlagWord::in_make(br#"fc -I$(SITE)/inc "-DA='\$$ b'" `nf-config --fflags` -Ix[1]"#);
        let json = serde_json::to_string(&words).unwrap();
        assert_eq!(
            json,
            r#"["fc",{"Make":"-I$(SITE)/inc"},"-DA='$ b'",{"Shell":"`nf-config --fflags`"},"-Ix[1]"]"#
        );
        assert!(serde_json::from_str::<Vec<FlagWord>>(&json).unwrap() == words);
    }
}
