//! Takes from the lines of a dry run what ordering needs to know.

use super::{CompilerCommand, Recipe, Text};
use crate::recipe::{FileOperation, find_compile};
use fortmod_probe::{
    process,
    shell::{self, SimpleCommand, Word},
};
use fortmod_scanner::words::{self, starts_with};
use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
};

/// Linux allows 128 KiB. Make starts a simple command without a shell, so its line may be longer.
const LONGEST_ARGUMENT: usize = 100_000;

pub struct Reader {
    folder: PathBuf,
    /// The programs in FC and similar variables.
    pub compilers: OsString,
    /// What the shell made of a word, by its folder and its script.
    expansions: HashMap<(PathBuf, Vec<u8>), Vec<OsString>>,
}

impl Reader {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            compilers: OsString::new(),
            expansions: HashMap::new(),
        }
    }

    pub fn add_line(&mut self, text: &[u8], target: &Path, recipe: &mut Recipe) {
        recipe.has_huge_line |= text.len() > LONGEST_ARGUMENT;
        let mut assignments = Vec::new();
        for command in shell::parse(text).commands {
            if command.words.is_empty() {
                for word in command.assignments.iter().filter(|word| word.is_literal) {
                    assignments.extend([&text[word.span.clone()], b";"].concat());
                }
            } else if let Some(operation) = FileOperation::on_modules(&command, text) {
                recipe.moves_modules |= operation != FileOperation::Remove;
                recipe.removes_any_module |= operation == FileOperation::Remove
                    && command
                        .words
                        .iter()
                        .any(|word| word.value.as_bytes().ends_with(b"*.mod"));
            } else if find_compile(&command, target, &self.compilers).is_none() {
                recipe.has_other_commands |= !command.outputs.is_empty()
                    || !matches!(
                        command.program(),
                        Some("echo" | "printf" | "mkdir" | "cd" | "rm")
                    );
                recipe
                    .preprocessor_flags
                    .extend(preprocessor_flags(&command));
            } else if let Some(folder) = &command.folder {
                let mut words = words::owned(&command.assignments);
                for word in &command.words {
                    words.extend(self.expand(word, text, &assignments, folder));
                }
                recipe.compiles.push(CompilerCommand {
                    folder: folder.clone(),
                    words: words.into_iter().map(Text::from).collect(),
                });
            }
        }
    }

    /// Asks the shell about a word such as `*.f90` or `` `nf-config --fflags` ``.
    fn expand(
        &mut self,
        word: &Word,
        text: &[u8],
        assignments: &[u8],
        folder: &Path,
    ) -> Vec<OsString> {
        if word.is_literal {
            return vec![word.value.clone()];
        }
        let script = [assignments, b"printf '%s\\0' ", &text[word.span.clone()]].concat();
        let known = self.expansions.entry((self.folder.join(folder), script));
        let words = known.or_insert_with_key(|(folder, script)| {
            let mut shell = Command::new("/bin/sh");
            shell
                .arg("-c")
                .arg(OsStr::from_bytes(script))
                .current_dir(folder);
            let output = process::capture(&mut shell)
                .map(|output| output.stdout)
                .unwrap_or_default();
            let words = output
                .split(|byte| *byte == 0)
                .filter(|word| !word.is_empty());
            words::owned(words.map(OsStr::from_bytes))
        });
        words.clone()
    }
}

fn preprocessor_flags(command: &SimpleCommand) -> Vec<Text> {
    let (mut flags, mut words) = (Vec::new(), command.words.iter().map(|word| &word.value));
    while let Some(flag) = words.find(|word| {
        ["-D", "-U", "-I"]
            .iter()
            .any(|option| starts_with(word, option))
    }) {
        match flag.len() {
            2 => flags.extend(words.next().into_iter().flat_map(|value| [flag, value])),
            _ => flags.push(flag),
        }
    }
    flags.into_iter().cloned().map(Text::from).collect()
}
