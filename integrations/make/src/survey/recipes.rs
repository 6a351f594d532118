//! Takes from the lines of a dry run what ordering needs to know.

use super::{
    CompilerCommand, MakeCall, Recipe, Text,
    expansion::{Environment, Expanded, Expander, UNKNOWN, is_unknown},
    tools::{self, RuleOf},
};
use crate::recipe::{
    FileOperation, find_compile, find_make, is_compiler, is_source_text, runs_script,
};
use fortmod_probe::{
    call::Call,
    shell::{self, SimpleCommand, is_assignment},
};
use fortmod_scanner::{paths, words};
use std::{
    collections::HashSet,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::Path,
};

/// Linux allows 128 KiB. Make starts a simple command without a shell, so its line may be longer.
const LONGEST_ARGUMENT: usize = 100_000;
/// The options of compilers whose value is often the next word.
const TAKE_A_VALUE: [&str; 6] = ["-o", "-I", "-J", "-D", "-module", "-MF"];

pub struct Reader<'a> {
    pub folder: &'a Path,
    /// The programs in FC and similar variables.
    pub compilers: &'a OsStr,
    pub environment: &'a Environment,
    pub behind_objects: HashSet<&'a [u8]>,
}

impl Reader<'_> {
    /// `inputs` are the prerequisites of `target`.
    pub fn add_line(&self, text: &[u8], target: &Path, inputs: &[&[u8]], recipe: &mut Recipe) {
        recipe.has_huge_line |= text.len() > LONGEST_ARGUMENT;
        let line = &shell::parse(text);
        let expander = Expander {
            text,
            line,
            folder: self.folder,
            environment: self.environment,
        };
        // One pipeline, which does nothing but write the target.
        let is_filter = !text.iter().any(|byte| b";&".contains(byte))
            && (line.commands.last()).is_some_and(|last| {
                last.outputs
                    .iter()
                    .any(|file| file.value == target.as_os_str())
            });
        if is_filter && recipe.command.is_empty() && !recipe.has_effects {
            let operands = line
                .commands
                .iter()
                .flat_map(|command| command.words.iter().skip(1));
            let names =
                operands.filter(|word| word.is_literal && !words::starts_with(&word.value, "-"));
            recipe
                .named_files
                .extend(names.map(|word| paths::absolute(self.folder, &word.value)));
        }
        let rule = RuleOf {
            target,
            prerequisites: inputs,
            compilers: self.compilers,
            is_source_text: is_source_text(target)
                || (is_filter && self.behind_objects.contains(target.as_os_str().as_bytes())),
        };
        let (commands, before) = (
            line.commands.iter().filter(|it| !it.words.is_empty()),
            recipe.command.len(),
        );
        commands
            .clone()
            .for_each(|command| rule.add(command, &expander, recipe));
        if recipe.command.len() > before {
            tools::add_setup(&expander, recipe);
        }
        for command in commands {
            if let Some(operation) = FileOperation::on_modules(command, text) {
                recipe.moves_modules |= operation != FileOperation::Remove;
                recipe.removes_any_module |= operation == FileOperation::Remove
                    && command
                        .words
                        .iter()
                        .any(|word| word.value.as_bytes().ends_with(b"*.mod"));
            } else if find_compile(command, target, self.compilers).is_some() {
                let commands = expander.commands(command);
                // Without a loop, these are the branches of a condition.
                recipe.has_unknown_words |= commands.len() > 1 && line.loops.is_empty();
                for command in commands {
                    add_compile(command, self.compilers, inputs, recipe);
                }
            } else {
                recipe.has_other_commands |= !command.outputs.is_empty()
                    || !matches!(
                        command.program(),
                        Some("echo" | "printf" | "mkdir" | "cd" | "rm")
                    );
                recipe.runs_script |= runs_script(command);
                let program = &command.words[0].value;
                recipe.has_line_of_unknown_length |= !is_unknown(program)
                    && !is_compiler(program, self.compilers)
                    && command.words.iter().any(|word| is_unknown(&word.value));
                add_preprocessor_flags(command, self.folder, recipe);
                if let Some(make) = find_make(command) {
                    for command in expander.commands(command) {
                        add_make_call(command, &make.value, recipe);
                    }
                }
            }
        }
    }
}

/// Leaves out the words that are not known, and the command if its compiler or folder is not. A
/// program that only may be a compiler counts as not known, as asking it would run it.
fn add_compile(
    Expanded { folder, words }: Expanded,
    compilers: &OsStr,
    inputs: &[&[u8]],
    recipe: &mut Recipe,
) {
    let has_compiler = Call::split(&words)
        .is_some_and(|call| !is_unknown(&call.program) && is_compiler(&call.program, compilers));
    if !has_compiler || is_unknown(&folder) {
        recipe.has_unknown_words = true;
        return;
    }
    let mut known: Vec<Text> = Vec::new();
    for word in words {
        if !is_unknown(&word) {
            known.push(word.into());
        } else if let Some(source) = prerequisite_behind(&word, inputs) {
            known.push(source.into());
        } else {
            known.pop_if(|last| TAKE_A_VALUE.iter().any(|option| last.as_ref() == *option));
            recipe.has_unknown_words = true;
        }
    }
    recipe.compiles.push(CompilerCommand {
        folder,
        words: known,
    });
}

/// Automake lets the shell look for a source: `` `test -f a.f90 || echo ../`a.f90 ``.
fn prerequisite_behind(word: &OsStr, inputs: &[&[u8]]) -> Option<OsString> {
    let name = &word.as_bytes()
        [memchr::memmem::rfind(word.as_bytes(), UNKNOWN.as_bytes())? + UNKNOWN.len()..];
    let name = Path::new(OsStr::from_bytes(name));
    let mut inputs = inputs.iter().map(|input| OsStr::from_bytes(input));
    let is_it = |input: &&OsStr| name.extension().is_some() && Path::new(input).ends_with(name);
    inputs.find(is_it).map(OsString::from)
}

fn add_make_call(Expanded { folder, mut words }: Expanded, make: &OsStr, recipe: &mut Recipe) {
    let is_variable = |word: &OsString| is_assignment(word.as_bytes());
    let start = words.iter().position(|word| word == make);
    let is_known =
        !is_unknown(&folder) && words.iter().all(|it| !is_unknown(it) || is_variable(it));
    let Some(start) = start.filter(|_| is_known) else {
        recipe.has_unknown_sub_make = true;
        return;
    };
    let arguments = words.split_off(start + 1);
    words.retain(is_variable);
    let call = MakeCall {
        folder,
        variables: words,
        arguments,
    };
    // Shell code may give a variable hundreds of values that are known in part. One stands for all.
    let is_partly_known = |call: &MakeCall| call.words().any(is_unknown);
    let is_like = |other: &MakeCall| {
        let others = other.words().filter(|word| !is_variable(word));
        other.folder == call.folder
            && (is_partly_known(other) || is_partly_known(&call))
            && others.eq(call.words().filter(|word| !is_variable(word)))
    };
    if recipe.make_calls.contains(&call) {
        return;
    }
    if recipe.make_calls.iter().any(is_like) {
        recipe.has_unknown_sub_make = true;
    } else {
        recipe.make_calls.push(call);
    }
}

/// The compile may run in another folder than the preprocessor, so paths are made absolute.
fn add_preprocessor_flags(command: &SimpleCommand, start: &Path, recipe: &mut Recipe) {
    let folder = paths::absolute(start, command.folder().unwrap_or_default());
    let mut words = command.words.iter().map(|word| &*word.value);
    while let Some(word) = words.next() {
        let mut value_of = |option| words::option_value(word, option, &mut words);
        if let Some(name) = ["-include", "-imacros"].into_iter().find_map(&mut value_of) {
            // The preprocessor looks in its working folder first, and then as for `#include`.
            let here = paths::absolute(&folder, name);
            recipe
                .forced_includes
                .push(if here.exists() { here } else { name.into() });
        } else if let Some(path) = ["-I", "--include=", "-isystem", "-iquote"]
            .into_iter()
            .find_map(&mut value_of)
        {
            let flag = words::joined("-I", paths::absolute(&folder, path));
            recipe.preprocessor_flags.push(flag.into());
        } else {
            let flag = ["-D", "-U"]
                .into_iter()
                .find_map(|it| Some(words::joined(it, value_of(it)?)));
            recipe.preprocessor_flags.extend(flag.map(Text::from));
        }
    }
}
