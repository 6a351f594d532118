//! Runs one line of a recipe, with fortmod put before each compiler and each Make in it.

use super::{command, exec, prefix, quoted};
use crate::{
    recipe::{
        FileOperation, StepPlace, find_compile, find_make, is_compiler_output, replace_spans,
    },
    rules::LINKS,
    session::{COMPILERS, Session, current_target},
    wrapper::write_script,
};
use fortmod_probe::shell::{self, Line, SimpleCommand, Word};
use fortmod_scanner::{Digest, Result, words};
use std::{
    env,
    ffi::{OsStr, OsString},
    ops::Range,
    os::unix::ffi::OsStrExt,
    path::PathBuf,
};

/// A line without these needs no shell, and Make would start its program directly.
const SHELL_SYNTAX: &[u8] = b"#;\"*?[]&|<>(){}$`^~!";
/// These may start a compiler or Make from a script, as may any program that is named by a path.
const INTERPRETERS: &[&str] = &[
    "sh", "bash", "csh", "tcsh", "ksh", "perl", "python", "python3", "xargs", "find",
];
/// The compilers that are caught inside a script.
const USUAL_COMPILERS: &str = "gfortran flang flang-new amdflang ifx ifort nvfortran nagfor ftn f77 f95 mpif77 mpif90 mpifort mpiifx mpiifort h5fc h5pfc";

/// `words` are the shell, its flags and the line. Replaces this process with what runs the line,
/// unless all that the line does is a compile: then that command is returned.
pub fn run(words: &[OsString]) -> Result<Vec<OsString>> {
    let (Some((text, shell)), Some(session)) = (words.split_last(), Session::join()) else {
        return Err(exec(command(words)));
    };
    let text = without_links(text.as_bytes(), &session);
    let line = shell::parse(&text);
    let (target, compilers) = (current_target(), env::var_os(COMPILERS).unwrap_or_default());
    let (mut edits, mut script_needs) = (Vec::new(), Vec::new());
    for simple in &line.commands {
        let compile = find_compile(simple, &target, &compilers);
        let (step, word) = if let Some(StepPlace::Before(at)) = compile {
            if at == 0 && needs_no_shell(&line, &text) {
                return Ok(words::owned(&simple.words));
            }
            ("compile", &simple.words[at])
        } else if let Some(word) = find_make(simple) {
            ("make", word)
        } else if FileOperation::on_modules(simple, &text).is_some() {
            ("carry", &simple.words[0])
        } else {
            if compile.is_some() || runs_script(simple) {
                script_needs.push("make");
                script_needs.extend(
                    (compile.is_some() || is_compiler_output(&target)).then_some("compile"),
                );
            }
            continue;
        };
        edits.push((before(word), prefix(step)?));
    }
    // The shell's `echo` is not the program of that name.
    let is_direct = edits.is_empty()
        && shell.len() == 2
        && shell[0] == "/bin/sh"
        && needs_no_shell(&line, &text)
        && which::which(&line.commands[0].words[0]).is_ok();
    let mut command = match is_direct {
        true => command(&words::owned(&line.commands[0].words)),
        false => command(
            &[
                shell,
                &[OsStr::from_bytes(&replace_spans(&text, edits)).into()],
            ]
            .concat(),
        ),
    };
    if !script_needs.is_empty() {
        command.env("PATH", path_with_stand_ins(&session, &script_needs)?);
    }
    Err(exec(command))
}

pub(super) fn before(word: &Word) -> Range<usize> {
    word.span.start..word.span.start
}

/// Make before 4.3 shows the added prerequisites in `$^`.
fn without_links(text: &[u8], session: &Session) -> Vec<u8> {
    let links = session.folder.join(LINKS).join("");
    let links = links.as_os_str().as_bytes();
    let span = |start: usize| {
        let name = text[start + links.len()..]
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte));
        let blank = usize::from(text[..start].ends_with(b" "));
        (
            start - blank..start + links.len() + name.count(),
            Vec::new(),
        )
    };
    replace_spans(
        text,
        memchr::memmem::find_iter(text, links).map(span).collect(),
    )
}

fn needs_no_shell(line: &Line, text: &[u8]) -> bool {
    let mut unquoted = text.split(|byte| *byte == b'\'').step_by(2).flatten();
    let starts_line = |word: &Word| text[..word.span.start].trim_ascii().is_empty();
    matches!(&line.commands[..], [only] if only.words.first().is_some_and(starts_line))
        && !unquoted.any(|byte| SHELL_SYNTAX.contains(byte))
}

fn runs_script(command: &SimpleCommand) -> bool {
    let is_path = |word: &Word| word.value.as_bytes().contains(&b'/');
    command.words.first().is_some_and(is_path)
        || command
            .program()
            .is_some_and(|name| INTERPRETERS.contains(&name))
}

/// PATH, after folders of scripts that hand a compiler or Make to the step in `steps`.
///
/// Other lines do not get these, as Makefiles find installations by `which mpif90`. The scripts
/// outlive the build, in case a program has noted their paths.
fn path_with_stand_ins(session: &Session, steps: &[&str]) -> Result<OsString> {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut folders: Vec<PathBuf> = env::split_paths(&path).collect();
    for step in steps {
        let start = prefix(step)?;
        let folder = session
            .state
            .root
            .join(format!("bin-{:.12}", Digest::of(&start)));
        if folders.contains(&folder) {
            continue;
        }
        let own = quoted(fortmod_scanner::paths::with_ending(&folder, ":"));
        let script: &[&[u8]] = &[
            b"own=",
            &own,
            b"\ncase $PATH in *\"$own\"*) PATH=${PATH%%\"$own\"*}${PATH#*\"$own\"} ;; esac\nexec ",
            &start,
            b"\"${0##*/}\" \"$@\"\n",
        ];
        let names = if *step == "make" {
            "make gmake"
        } else {
            USUAL_COMPILERS
        };
        for name in names.split(' ').filter(|name| which::which(name).is_ok()) {
            write_script(&folder.join(name), &script.concat())?;
        }
        folders.insert(0, folder);
    }
    Ok(env::join_paths(folders).unwrap_or(path))
}
