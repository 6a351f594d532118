//! Tells what a command in a recipe does. The dry run and the real run both go by this.

use fortmod_probe::{
    call::{Call, has_compiler_name},
    shell::{SimpleCommand, Word, is_assignment, program_name},
};
use fortmod_scanner::{
    modules::suffixes::is_module_file,
    toolchain::family::{is_c_source, is_fortran_source},
    words::starts_with,
};
use std::{ffi::OsStr, ops::Range, os::unix::ffi::OsStrExt, path::Path};

/// These run whatever command follows their own arguments.
const PLAIN_LAUNCHERS: &[&str] = &[
    "env", "time", "nice", "ionice", "nohup", "stdbuf", "timeout",
];
/// These have to stand right before the compiler.
const COMPILER_LAUNCHERS: &[&str] = &["ccache", "sccache", "distcc", "scorep"];
/// These may be given `-c` and a source, or a compiler's whole command line, and compile nothing.
const NO_COMPILERS: &str = "echo printf : test [ cat cmp cp cut diff grep egrep head tail install \
    install-sh gzip bzip2 xz tar touch wc sh bash python python3 perl m4 fypp which command type";

/// These may start a compiler or Make from a script, as may any program that is named by a path.
pub const INTERPRETERS: &[&str] = &[
    "sh", "bash", "csh", "tcsh", "ksh", "perl", "python", "python3", "xargs", "find",
];

/// Where the compile step can be put into a command that may compile Fortran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepPlace {
    /// Before the word with this index.
    Before(usize),
    /// Nowhere, as the launcher expects a compiler of one word.
    OnPath,
}

/// A file that only a compiler writes.
pub fn is_compiler_output(target: &Path) -> bool {
    let extension = target.extension().unwrap_or_default();
    is_module_file(target) || ["o", "obj", "lo"].iter().any(|known| extension == *known)
}

/// A source, an include or a template.
pub fn is_source_text(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    is_fortran_source(path)
        || is_c_source(path)
        || ["inc", "h", "H", "hpp", "fh", "fi", "fypp"]
            .iter()
            .any(|known| ending == *known)
}

/// `compilers` holds the programs that the Makefile names in FC and the like, with blanks between.
pub fn is_compiler(program: &OsStr, compilers: &OsStr) -> bool {
    let mut named = compilers.as_bytes().split(|byte| *byte == b' ');
    has_compiler_name(program) || named.any(|name| name == program.as_bytes())
}

pub fn runs_script(command: &SimpleCommand) -> bool {
    let is_path = |word: &Word| word.value.as_bytes().contains(&b'/');
    command.words.first().is_some_and(is_path)
        || command
            .program()
            .is_some_and(|name| INTERPRETERS.contains(&name))
}

/// Also takes a program of another name for a compiler, if it makes an object of a Fortran source.
pub fn find_compile(
    command: &SimpleCommand,
    target: &Path,
    compilers: &OsStr,
) -> Option<StepPlace> {
    let call = Call::split(&command.words)?;
    let at = call.launcher.len();
    let (launcher, arguments) = (&command.words[..at], &command.words[at + 1..]);
    let has = |option: &str| arguments.iter().any(|word| word.value == option);
    let is_source = |word: &Word| is_fortran_source(word.value.as_ref());
    let may_be_source = |word: &Word| {
        is_source(word)
            || !word.is_literal
            || ["@", "-x"]
                .iter()
                .any(|start| starts_with(&word.value, start))
    };
    let is_compiler = is_compiler(&call.program, compilers)
        || (is_compiler_output(target) && has("-c") && arguments.iter().any(is_source));
    let launchers = Vec::from_iter(launcher.iter().map(|word| program_name(&word.value)));
    let has_libtool = launchers.iter().any(|name| name.ends_with("libtool"));
    let compiles = match has_libtool {
        true => launchers.contains(&"--mode=compile"),
        false => !NO_COMPILERS
            .split(' ')
            .any(|name| command.program() == Some(name)),
    };
    if !is_compiler
        || !compiles
        || !arguments.iter().any(may_be_source)
        || ["-E", "-M", "-MM"].into_iter().any(has)
    {
        return None;
    }
    let own_launcher = launchers
        .iter()
        .position(|name| *name == "fortmod" || COMPILER_LAUNCHERS.contains(name));
    let start = own_launcher.unwrap_or(at);
    // Without a tag, Libtool tells the language from the first words of the command.
    let takes_any_command = match has_libtool {
        true => launchers.iter().any(|name| name.starts_with("--tag")),
        false => start == 0 || PLAIN_LAUNCHERS.contains(&launchers[0]),
    };
    Some(if takes_any_command {
        StepPlace::Before(start)
    } else {
        StepPlace::OnPath
    })
}

/// The word that starts another Make.
pub fn find_make(command: &SimpleCommand) -> Option<&Word> {
    let is_prefix = |word: &&Word| {
        PLAIN_LAUNCHERS.contains(&program_name(&word.value)) || is_assignment(word.value.as_bytes())
    };
    let program = command.words.iter().find(|word| !is_prefix(word))?;
    let name = program_name(&program.value)
        .split('-')
        .next()
        .unwrap_or_default();
    let is_versioned = program_name(&program.value)[name.len()..]
        .chars()
        .all(|c| !c.is_alphabetic());
    (["make", "gmake", "gnumake"].contains(&name) && is_versioned).then_some(program)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileOperation {
    Copy,
    Move,
    Remove,
}

impl FileOperation {
    pub fn of(program: &str) -> Option<Self> {
        match program {
            "cp" | "install" | "ginstall" | "install-sh" => Some(Self::Copy),
            "mv" => Some(Self::Move),
            "rm" => Some(Self::Remove),
            _ => None,
        }
    }

    /// What a command of the shell line `text` may do to module files.
    pub fn on_modules(command: &SimpleCommand, text: &[u8]) -> Option<Self> {
        let operation = Self::of(command.program()?)?;
        let names_module = |text: &[u8]| {
            [".mod", ".smod", ".*mod"]
                .iter()
                .any(|end| memchr::memmem::find(text, end.as_bytes()).is_some())
        };
        let may_be_module = |word: &Word| {
            names_module(word.value.as_bytes())
                || (word.value.as_bytes().contains(&b'$') && names_module(text))
        };
        command.words[1..]
            .iter()
            .any(may_be_module)
            .then_some(operation)
    }
}

/// `text` with each span replaced. An empty span stands for an insertion.
pub fn replace_spans(text: &[u8], mut edits: Vec<(Range<usize>, Vec<u8>)>) -> Vec<u8> {
    edits.sort_by_key(|(span, _)| (span.start, span.end));
    let (mut edited, mut done) = (Vec::new(), 0);
    for (span, replacement) in edits {
        edited.extend(&text[done..span.start.max(done)]);
        edited.extend(replacement);
        done = span.end.max(done);
    }
    edited.extend(&text[done..]);
    edited
}

pub fn is_library(path: &Path) -> bool {
    path.extension()
        .is_some_and(|own| ["a", "so", "dylib"].iter().any(|end| own == *end))
}

/// Whether the word only stands before the program that does the work.
pub fn is_launcher(word: &OsStr) -> bool {
    let name = program_name(word);
    PLAIN_LAUNCHERS.contains(&name)
        || COMPILER_LAUNCHERS.contains(&name)
        || is_assignment(word.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::{StepPlace::*, *};
    use fortmod_probe::shell::parse;

    #[test]
    fn the_step_goes_where_the_launchers_allow() {
        for (line, expected) in [
            ("gfortran -c a.f90", Some(Before(0))),
            ("A=1 nice -n 5 ccache mpif90 -c $f", Some(Before(3))),
            ("./mine -o p a.f90", Some(Before(0))),
            ("./other -c a.f90", Some(Before(0))),
            ("fortmod compile -- flang -c a.f90", Some(Before(0))),
            (
                "/bin/sh ./libtool --tag=FC --mode=compile gfortran -c a.f90",
                Some(Before(4)),
            ),
            (
                "/bin/sh ./libtool --mode=compile gfortran -c a.f90",
                Some(OnPath),
            ),
            ("./timer gfortran -c a.f90", Some(OnPath)),
            ("/bin/sh ./libtool --tag=FC --mode=link gfortran *.lo", None),
            ("echo gfortran -c a.f90", None),
            ("install -c a.f90 there", None),
            ("gfortran -E a.F90", None),
            ("gfortran -o p a.o", None),
        ] {
            let command = &parse(line.as_bytes()).commands[0];
            let found = find_compile(command, "a.o".as_ref(), "f77 ./mine".as_ref());
            assert_eq!(found, expected, "{line}");
        }
    }

    #[test]
    fn make_is_known_by_its_name() {
        let starts_make = |line: &str| find_make(&parse(line.as_bytes()).commands[0]).is_some();
        assert!(
            ["make", "env A=1 /opt/gmake all", "make-4.4"]
                .into_iter()
                .all(starts_make)
        );
        assert!(
            !["cmake .", "echo make", "./make-tables"]
                .into_iter()
                .any(starts_make)
        );
    }
}
