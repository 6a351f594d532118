//! Decides, from a directory's compiler and rule variables, whether and how it can be hooked.

use crate::{package::escape, settings::DirectorySettings, shell::FirstCommand, tree::Tree};
use fortmod_probe::Invocation;
use fortmod_scanner::{Options, Result, paths};
use std::{ffi::OsString, path::Path};

const COMPILER: &str = "<CMAKE_Fortran_COMPILER>";
/// The placeholders that mean the same in a compile rule and in a scan rule.
const SHARED_PLACEHOLDERS: [&str; 4] = ["CMAKE_Fortran_COMPILER", "DEFINES", "INCLUDES", "FLAGS"];

pub struct Directory {
    pub options: Options,
    /// CMAKE_Fortran_COMPILER and its own arguments.
    pub compiler: Vec<OsString>,
    /// CMAKE_Fortran_COMPILE_OBJECT
    pub compile_rule: String,
    /// CMAKE_Fortran_PREPROCESS_SOURCE. None under Make, which has no use for it.
    pub preprocess_rule: Option<String>,
    pub object_ending: Option<String>,
}

/// The CMake code that sets the variables which FortmodRules.cmake describes.
pub fn hook(tree: &Tree, directory: Directory, binary: &Path) -> Result<String> {
    let (mut name, mut obstacle, mut scan_rule) = Default::default();
    let mut has_front_end_pass = false;
    let known = Invocation::read(&directory.compiler, &tree.top, directory.options.family);
    let known = known.map_err(|error| {
        format!(
            "{}. Set FORTMOD_FAMILY if it behaves like a known compiler.",
            error.message
        )
    });
    match known.and_then(|invocation| Ok((invocation, read_rules(directory)?))) {
        Err(reason) => obstacle = reason,
        Ok((invocation, (settings, scan_command))) => {
            name = settings.save(tree)?;
            has_front_end_pass = invocation
                .args
                .family
                .conventions()
                .syntax_only_flag
                .is_some();
            // No backslash: CMake reads the value again when it calls a variable's watcher.
            let program = paths::text(binary)
                .replace('\'', "'\"'\"'")
                .replace('$', "$$");
            // `exit` keeps CMake's own scanner, which follows in the same command, from running.
            // Unlike `exec`, it works after RULE_LAUNCH_COMPILE.
            scan_rule = format!(
                "'{program}' cmake scan CMakeFiles/fortmod/{name} <SOURCE> <PREPROCESSED_SOURCE> -- {scan_command} && exit"
            );
        }
    }
    let values: [(&str, String); 4] = [
        ("OPTIONS", name),
        ("OBSTACLE", obstacle),
        ("SCAN_RULE", scan_rule),
        ("HAS_FRONT_END_PASS", has_front_end_pass.to_string()),
    ];
    let set = |(name, value): (_, String)| format!("set(_FORTMOD_{name} \"{}\")\n", escape(&value));
    Ok(values.map(set).concat())
}

/// The settings, and the compiler with its flags for the scan rule. Or why the rules will not do.
fn read_rules(directory: Directory) -> std::result::Result<(DirectorySettings, String), String> {
    let compile = mark_placeholders(&directory.compile_rule);
    let first = FirstCommand::of(compile.as_bytes());
    let words = text_words(&first);
    let position = |word: &str| words.iter().position(|other| other == word);
    let start = position("@CMAKE_Fortran_COMPILER@");
    let is_plain = start.is_some_and(|start| Some(start) < position("@SOURCE@"))
        && words.windows(2).any(|pair| pair == ["-o", "@OBJECT@"])
        && !String::from_utf8_lossy(first.rest).contains("@SOURCE@");
    if !is_plain {
        return Err(format!(
            "the first command of CMAKE_Fortran_COMPILE_OBJECT has to run {COMPILER} on <SOURCE> with \
             `-o <OBJECT>`, and no later one may read <SOURCE>."
        ));
    }
    let mut settings = DirectorySettings {
        options: directory.options,
        object_ending: directory.object_ending.filter(|ending| ending != ".o"),
        ..DirectorySettings::default()
    };
    if let Some(rule) = &directory.preprocess_rule {
        if !rule.contains(COMPILER) || rule.contains([';', '|', '&']) {
            return Err(format!(
                "CMAKE_Fortran_PREPROCESS_SOURCE was changed, and is no longer one run of {COMPILER}."
            ));
        }
        let rule = mark_placeholders(rule);
        let preprocess = shlex::split(&rule).unwrap_or_default();
        settings.added_flags = flags_missing_from(&words, &preprocess, &["-D", "-U", "-I"]);
        settings.ignored_flags = flags_missing_from(&preprocess, &words, &["-D", "-U"]);
    }
    Ok((settings, scan_command(&String::from_utf8_lossy(first.text))))
}

fn text_words(command: &FirstCommand) -> Vec<String> {
    command
        .literal_words()
        .iter()
        .flatten()
        .map(paths::text)
        .collect()
}

fn flags_missing_from(rule: &[String], other: &[String], starts: &[&str]) -> Vec<String> {
    let is_wanted =
        |word: &str| word.len() > 2 && starts.iter().any(|start| word.starts_with(start));
    let missing = other
        .iter()
        .filter(|word| is_wanted(word) && !word.contains('@') && !rule.contains(word));
    missing.cloned().collect()
}

/// Turns `<NAME>` into `@NAME@`, which a shell does not take for redirections.
fn mark_placeholders(rule: &str) -> String {
    let mut pieces = rule.split('<');
    let mut marked = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        marked += &match piece.split_once('>').filter(|(name, _)| is_name(name)) {
            Some((name, rest)) => format!("@{name}@{rest}"),
            None => format!("<{piece}"),
        };
    }
    marked
}

/// The marked compile command from the compiler on, without its source and object.
fn scan_command(compile: &str) -> String {
    let start = compile.find("@CMAKE_Fortran_COMPILER@").unwrap_or(0);
    let mut words: Vec<_> = compile[start..].trim_end().split(' ').collect();
    if let Some(at) = words.iter().rposition(|word| *word == "-o") {
        words.remove(at);
    }
    words.retain(|word| !["", "-c", "@SOURCE@", "@OBJECT@"].contains(word));
    let restore =
        |text: String, name: &&str| text.replace(&format!("@{name}@"), &format!("<{name}>"));
    SHARED_PLACEHOLDERS.iter().fold(words.join(" "), restore)
}

#[cfg(test)]
mod tests {
    use super::*;

    const COMPILE: &str =
        "<CMAKE_Fortran_COMPILER> <DEFINES> <INCLUDES> <FLAGS> -c <SOURCE> -o <OBJECT>";
    const PREPROCESS: &str =
        "<CMAKE_Fortran_COMPILER> -cpp <DEFINES> <FLAGS> -E <SOURCE> > <PREPROCESSED_SOURCE>";

    fn read(
        compile: &str,
        preprocess: &str,
    ) -> std::result::Result<(DirectorySettings, String), String> {
        read_rules(Directory {
            options: Options::default(),
            compiler: Vec::new(),
            compile_rule: compile.into(),
            preprocess_rule: Some(preprocess.into()),
            object_ending: None,
        })
    }

    #[test]
    fn the_scan_gets_the_flags_of_the_compile_rule() {
        let (_, scan) = read(
            &format!("env A=1 {COMPILE} -fopenmp && touch <OBJECT>.done"),
            PREPROCESS,
        )
        .unwrap();
        assert_eq!(
            scan,
            "<CMAKE_Fortran_COMPILER> <DEFINES> <INCLUDES> <FLAGS> -fopenmp"
        );
    }

    #[test]
    fn macros_count_where_stock_cmake_preprocesses() {
        let (settings, _) = read(
            &format!("{COMPILE} -DLATE -DBOTH"),
            &format!("{PREPROCESS} '-DA=a b' -DBOTH"),
        )
        .unwrap();
        assert_eq!(
            (settings.added_flags, settings.ignored_flags),
            (vec!["-DA=a b".into()], vec!["-DLATE".into()])
        );
    }

    #[test]
    fn rules_of_several_steps_are_left_to_stock_cmake() {
        let two_steps =
            "cpp <SOURCE> > <OBJECT>.f90;<CMAKE_Fortran_COMPILER> -c <OBJECT>.f90 -o <OBJECT>";
        assert!(
            read(two_steps, PREPROCESS)
                .unwrap_err()
                .contains("COMPILE_OBJECT")
        );
        assert!(
            read(COMPILE, "fypp <SOURCE> <PREPROCESSED_SOURCE>")
                .unwrap_err()
                .contains("PREPROCESS_SOURCE")
        );
    }
}
