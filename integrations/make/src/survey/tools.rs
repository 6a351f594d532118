//! Takes from a recipe's command what decides its product, and which libraries it reads and writes.

use super::{
    CompilerCommand, Recipe, Text,
    expansion::{Expanded, Expander, is_unknown},
};
use crate::recipe::{FileOperation, is_compiler, is_compiler_output, is_launcher, is_library};
use crate::text::pattern;
use fortmod_probe::shell::{SimpleCommand, program_name};
use fortmod_scanner::{paths, toolchain::family::is_fortran_source, words};
use regex::bytes::Regex;
use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::LazyLock,
};

/// Beside the Fortran compilers. A name may have a prefix or a version, as `llvm-ar-22` has.
const TOOLS: &str = "cc CC c++ gcc g++ clang clang++ amdclang icc icx icpc icpx nvcc nvc nvc++ hipcc \
    mpicc mpicxx mpic++ mpiicc mpiicx ld ar xiar cpp fpp fypp";
/// Automake's silent rules add these, which change only what Libtool prints.
const QUIET_OPTIONS: [&str; 2] = ["--silent", "--quiet"];

/// The rule to which a command belongs.
pub struct RuleOf<'a> {
    pub target: &'a Path,
    pub prerequisites: &'a [&'a [u8]],
    /// The programs in FC and similar variables.
    pub compilers: &'a OsStr,
}

fn has_name(program: &OsStr, names: &str) -> bool {
    let mut parts = program_name(program).split('-');
    parts.any(|part| names.split(' ').any(|name| name == part))
}

pub fn is_archiver(program: &OsStr) -> bool {
    has_name(program, "ar xiar")
}

/// The response files of a command, and the commands that the shell runs for the words of its line.
fn substitutions(command: &SimpleCommand, line: &[u8]) -> Vec<Text> {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"`[^`]*`|\$\([^)]*\)"));
    let mut all = command.assignments.iter().chain(&command.words);
    let files = (all.clone()).filter_map(|word| words::strip_prefix(&word.value, "@"));
    let is_expanded = all.any(|word| !word.is_literal);
    let commands = COMMAND.find_iter(line).filter(|_| is_expanded);
    let texts = files.chain(commands.map(|found| OsStr::from_bytes(found.as_bytes())));
    texts.map(|text| text.to_owned().into()).collect()
}

impl RuleOf<'_> {
    pub fn add(&self, command: &SimpleCommand, expander: &Expander, recipe: &mut Recipe) {
        let words = &command.words;
        let at = words.iter().position(|word| !is_launcher(&word.value));
        let program = &words[at.unwrap_or_default()].value;
        let is_tool = is_compiler(program, self.compilers) || has_name(program, TOOLS);
        let is_message = matches!(command.program(), Some("echo" | "printf"));
        let names_target = words
            .windows(2)
            .any(|pair| pair[0].value == "-o" && pair[1].value == self.target.as_os_str());
        let links = is_tool || (names_target && !is_message);
        // A source without prerequisites may be a sample that is copied once, for the user to edit.
        let generates = is_fortran_source(self.target)
            && !self.prerequisites.is_empty()
            && !(is_message && command.outputs.is_empty());
        if links || generates || (is_compiler_output(self.target) && !is_message) {
            let cds = command.cds.iter().chain(&command.assignments);
            for word in cds.chain(words) {
                if !QUIET_OPTIONS.iter().any(|quiet| word.value == *quiet) {
                    recipe.command += &expander.with_environment(word);
                    recipe.command.push(' ');
                }
            }
            let (folder, words) = (
                command.folder().unwrap_or_default(),
                substitutions(command, expander.text),
            );
            recipe
                .substitutions
                .extend((!words.is_empty()).then_some(CompilerCommand { folder, words }));
        }
        if is_tool {
            recipe.tools.push(program.clone().into());
        }

        let copies = command.program().is_some_and(|name| {
            name == "ln" || FileOperation::of(name).is_some_and(|it| it != FileOperation::Remove)
        });
        let only_compiles = words
            .iter()
            .any(|word| word.value == "-c" || word.value == "-E");
        if !copies && (!links || only_compiles) {
            return;
        }
        for Expanded { folder, words } in expander.commands(command) {
            let folder = paths::absolute(expander.folder, folder);
            if copies {
                recipe.libraries.extend(copied_libraries(&words, &folder));
            } else {
                self.add_link(
                    &words,
                    &folder,
                    is_archiver(program),
                    expander.folder,
                    recipe,
                );
            }
        }
    }

    fn add_link(
        &self,
        words: &[OsString],
        folder: &Path,
        archives: bool,
        start: &Path,
        recipe: &mut Recipe,
    ) {
        let listed =
            std::collections::HashSet::<&[u8]>::from_iter(self.prerequisites.iter().copied());
        let (mut search, mut names, mut awaits_archive) = (Vec::new(), Vec::new(), archives);
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let mut value_of = |option| {
                words::option_value(word, option, &mut words.by_ref().map(OsString::as_os_str))
            };
            if let Some(path) = value_of("-L") {
                search.push(paths::absolute(folder, path));
            } else if let Some(name) = value_of("-l") {
                names.push(name);
            } else if let Some(output) = value_of("-o").map(Path::new) {
                recipe
                    .libraries
                    .extend(is_library(output).then(|| paths::absolute(folder, output)));
            } else {
                // `-Wl,--whole-archive,libk.a` names one too.
                for part in word.as_bytes().split(|byte| *byte == b',') {
                    let path = Path::new(OsStr::from_bytes(part));
                    if is_library(path) && std::mem::take(&mut awaits_archive) {
                        recipe.libraries.push(paths::absolute(folder, path));
                    } else if (is_library(path) || is_compiler_output(path))
                        && !(folder == start && listed.contains(part))
                    {
                        recipe.link_inputs.push(paths::absolute(folder, path));
                    }
                }
            }
        }
        for name in names {
            let files = match words::strip_prefix(name, ":") {
                Some(file) => vec![file.into()],
                None => {
                    let stem = PathBuf::from(words::joined("lib", name));
                    [".so", ".dylib", ".a"]
                        .map(|end| paths::with_ending(&stem, end))
                        .into()
                }
            };
            let in_each = |folder: &PathBuf| {
                Vec::from_iter(files.iter().map(|file: &PathBuf| folder.join(file)))
            };
            recipe.link_inputs.extend(search.iter().flat_map(in_each));
        }
        recipe.link_inputs.retain(|path| !is_unknown(path));
    }
}

/// Where `cp`, `mv`, `ln` or `install` puts libraries.
fn copied_libraries(words: &[OsString], folder: &Path) -> Vec<PathBuf> {
    let Some((last, others)) = words.split_last() else {
        return Vec::new();
    };
    let destination = paths::absolute(folder, last);
    if is_library(&destination) {
        return vec![destination];
    }
    let libraries = others.iter().map(Path::new).filter(|path| is_library(path));
    libraries
        .filter_map(|path| Some(destination.join(path.file_name()?)))
        .collect()
}
