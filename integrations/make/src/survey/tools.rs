//! Takes from a recipe's command what decides its product, and which libraries it reads and writes.

use super::{
    CompilerCommand, Recipe, Text,
    expansion::{Expanded, Expander, is_unknown},
};
use crate::{
    recipe::{
        FileOperation, INTERPRETERS, find_make, is_compiler, is_compiler_output, is_launcher,
        is_library, is_source_text,
    },
    text::pattern,
};
use fortmod_probe::shell::{SimpleCommand, Word, program_name};
use fortmod_scanner::{paths, words};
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
const HARMLESS: &str = "echo printf cd mkdir touch ranlib strip chmod test [ true : exit set";
const SCRIPT_ENDINGS: [&str; 7] = ["sh", "csh", "py", "pl", "awk", "sed", "m4"];
/// Automake's silent rules add these, which change only what Libtool prints.
const QUIET_OPTIONS: [&str; 2] = ["--silent", "--quiet"];

/// The rule to which a command belongs.
pub struct RuleOf<'a> {
    pub target: &'a Path,
    pub prerequisites: &'a [&'a [u8]],
    /// The programs in FC and similar variables.
    pub compilers: &'a OsStr,
    /// Whether the line writes a source, an include, or a file from which one is made.
    pub is_source_text: bool,
}

fn has_name(program: &OsStr, names: &str) -> bool {
    let mut parts = program_name(program).split('-');
    parts.any(|part| names.split(' ').any(|name| name == part))
}

pub fn has_script_ending(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    SCRIPT_ENDINGS.iter().any(|known| ending == *known)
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

/// The words of a command that name its program, or a script for that, by a path.
fn scripts(words: &[Word]) -> impl Iterator<Item = &OsString> {
    let is_script = |(at, word): &(usize, &Word)| {
        word.is_literal
            && match at {
                0 => word.value.as_bytes().contains(&b'/'),
                1 if INTERPRETERS.contains(&program_name(&words[0].value)) => {
                    !words::starts_with(&word.value, "-")
                }
                _ => has_script_ending(word.value.as_ref()),
            }
    };
    words
        .iter()
        .enumerate()
        .filter(is_script)
        .map(|(_, word)| &word.value)
}

fn add_words<'a>(words: impl Iterator<Item = &'a Word>, expander: &Expander, recipe: &mut Recipe) {
    for word in words.filter(|word| !QUIET_OPTIONS.iter().any(|quiet| word.value == *quiet)) {
        recipe.command += &expander.with_environment(word);
        recipe.command.push(' ');
    }
}

/// Adds what a line sets up for its commands: variables, loops, and the files that it sources.
pub fn add_setup(expander: &Expander, recipe: &mut Recipe) {
    add_words(expander.line.loops.iter().flatten(), expander, recipe);
    for command in &expander.line.commands {
        let sources_file = matches!(command.program(), Some("." | "source"));
        if sources_file || matches!(command.program(), None | Some("export" | "module")) {
            add_words(
                command.assignments.iter().chain(&command.words),
                expander,
                recipe,
            );
        }
        if let [_, file, ..] = &command.words[..]
            && sources_file
        {
            recipe.substitutions.push(CompilerCommand {
                folder: command.folder().unwrap_or_default(),
                words: vec![OsString::from(expander.with_environment(file)).into()],
            });
        }
    }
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
        let copies = command.program().is_some_and(|name| {
            name == "ln" || FileOperation::of(name).is_some_and(|it| it != FileOperation::Remove)
        });
        let generates = self.is_source_text && !(is_message && command.outputs.is_empty());
        if links
            || generates
            || (is_compiler_output(self.target) && !is_message)
            || (copies && self.copies_a_product(words))
        {
            add_words(
                command.cds.iter().chain(&command.assignments).chain(words),
                expander,
                recipe,
            );
            let start = paths::absolute(expander.folder, command.folder().unwrap_or_default());
            let scripts = scripts(&words[at.unwrap_or_default()..]).filter(|_| !is_tool);
            recipe
                .named_files
                .extend(scripts.map(|word| paths::absolute(&start, word)));
            let (folder, words) = (
                command.folder().unwrap_or_default(),
                substitutions(command, expander.text),
            );
            recipe
                .substitutions
                .extend((!words.is_empty()).then_some(CompilerCommand { folder, words }));
        }
        recipe.has_by_products |= !self.writes_only_the_target(command, is_tool)
            || (is_tool && !(recipe.tools.is_empty() && expander.line.loops.is_empty()));
        if is_tool {
            recipe.tools.push(program.clone().into());
        }
        recipe.has_effects |=
            !(links || generates || is_compiler_output(self.target) || self.is_harmless(command));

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

    fn writes_only_the_target(&self, command: &SimpleCommand, is_tool: bool) -> bool {
        let is_target =
            |file: &Word| file.value == self.target.as_os_str() || file.value == "/dev/null";
        let sources = Vec::from_iter(
            command
                .words
                .iter()
                .filter(|word| is_source_text(word.value.as_ref())),
        );
        let program = command.program().unwrap_or_default();
        command.outputs.iter().all(is_target)
            && if !is_tool {
                HARMLESS
                    .split(' ')
                    .chain(["rm"])
                    .any(|name| name == program)
            } else if command.words.iter().any(|word| word.value == "-c") {
                let is_named = command.words.iter().any(is_target);
                let gives_target = |source: &Word| {
                    Path::new(&source.value).with_extension("o").file_name()
                        == Some(self.target.as_os_str())
                };
                matches!(sources[..], [only] if is_named || gives_target(only))
            } else {
                true
            }
    }

    /// For a command that runs no tool.
    fn is_harmless(&self, command: &SimpleCommand) -> bool {
        let program = command.program().unwrap_or_default();
        let is_product = |word: &Word| {
            let path = Path::new(&word.value);
            path == self.target
                || is_compiler_output(path)
                || is_library(path)
                || word.value == "-f"
        };
        let operands = &command.words[1..];
        command.outputs.iter().all(|file| file.value == "/dev/null")
            && (HARMLESS.split(' ').any(|name| name == program)
                || find_make(command).is_some()
                || (program == "rm" && operands.iter().all(is_product))
                || (["cp", "mv", "ln"].contains(&program) && operands.iter().any(is_product)))
    }

    /// As in `prog: prog-$(MODE) ; cp $< $@`.
    fn copies_a_product(&self, words: &[Word]) -> bool {
        let is_product = self
            .target
            .extension()
            .is_none_or(|end| end == "exe" || end == "x")
            || is_library(self.target);
        is_product
            && matches!(words, [.., from, to] if to.value == self.target.as_os_str() && self.prerequisites.contains(&from.value.as_bytes()))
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
