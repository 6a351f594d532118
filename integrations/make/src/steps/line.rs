//! Runs one line of a recipe, with fortmod put before each compiler and each Make in it.

use super::{command, exec};
use crate::{
    recipe::{
        FileOperation, StepPlace, find_compile, find_make, is_compiler_output, replace_spans,
        runs_script,
    },
    restat::Restat,
    scripts::{prefix, write_script},
    session::{self, COMPILERS, Fact, Session, current_target},
    shells,
    signals::{exit_status, run_to_its_end},
};
use fortmod_probe::shell::{self, Line, Word};
use fortmod_scanner::{Digest, Result, environment::holds_stand_ins, quote, words};
use std::{
    env,
    ffi::{OsStr, OsString},
    fs::File,
    io::Read,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
};

/// A line without these needs no shell, and Make would start its program directly.
const SHELL_SYNTAX: &[u8] = b"#;\"*?[]&|<>(){}$`^~!";
/// The compilers that are caught inside a script.
const USUAL_COMPILERS: &str = "gfortran flang flang-new amdflang ifx ifort nvfortran nagfor ftn f77 f95 mpif77 mpif90 mpifort mpiifx mpiifort h5fc h5pfc";

/// `words` are the shell, its flags and the line. If all that the line does is a compile, that
/// command goes to `compile`. Returns the line's exit status.
pub fn run(words: &[OsString], compile: impl FnOnce(&[OsString]) -> Result<u8>) -> Result<u8> {
    let (Some((text, shell)), Some(session)) = (words.split_last(), Session::join()) else {
        return Err(exec(command(words)));
    };
    let text = shells::with_original_shell(&without_links(text.as_bytes(), &session), &session);
    let mut note = session::Line {
        target: current_target(),
        text: Digest::of(&text),
        has_succeeded: false,
    };
    session.note(&note)?;
    let mut shell = shell.to_vec();
    if let Some(flags) = shell.last_mut().filter(|flags| *flags == "-ec")
        && session
            .facts()
            .contains(Fact::GoesOnAfterFailure(&note.target, note.text))
    {
        *flags = "-c".into();
    }
    let status = match prepare(&shell, &text, &session)? {
        Prepared::Compile(words) => compile(&words)?,
        Prepared::Command(mut command) => exit_status(run_to_its_end(&mut command)?),
    };
    note.has_succeeded = status == 0;
    if note.has_succeeded {
        Restat::apply(&session, &note.target)?;
    }
    session.note(&note).map(|()| status)
}

enum Prepared {
    Compile(Vec<OsString>),
    Command(Box<Command>),
}

fn prepare(shell: &[OsString], text: &[u8], session: &Session) -> Result<Prepared> {
    let line = shell::parse(text);
    let (target, compilers) = (current_target(), env::var_os(COMPILERS).unwrap_or_default());
    let (mut edits, mut script_needs) = (Vec::new(), Vec::new());
    for simple in &line.commands {
        let compile = find_compile(simple, &target, &compilers);
        let (step, word) = if let Some(StepPlace::Before(at)) = compile {
            let has_usual_shell = shells::is_usual(shell.join(OsStr::new(" ")).as_bytes());
            if at == 0 && has_usual_shell && needs_no_shell(&line, text) {
                return Ok(Prepared::Compile(words::owned(&simple.words)));
            }
            ("compile", &simple.words[at])
        } else if let Some(word) = find_make(simple) {
            ("make", word)
        } else if FileOperation::on_modules(simple, text).is_some() {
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
        edits.push((word.span.start..word.span.start, prefix(step)?));
    }
    let mut command = if edits.is_empty() {
        as_make_would(shell, text)
    } else {
        through_shell(shell, &replace_spans(text, edits))
    };
    if !script_needs.is_empty() {
        command.env("PATH", path_with_stand_ins(session, &script_needs)?);
    }
    Ok(Prepared::Command(command.into()))
}

fn through_shell(shell: &[OsString], text: &[u8]) -> Command {
    let mut command = command(shell);
    command.arg(OsStr::from_bytes(text));
    command
}

/// Make starts a simple command without its default shell, whose `echo` is not the program of that name.
pub(super) fn as_make_would(shell: &[OsString], text: &[u8]) -> Command {
    let line = shell::parse(text);
    let is_direct = shell.len() == 2
        && shell[0] == "/bin/sh"
        && (shell[1] == "-c" || shell[1] == "-ec")
        && needs_no_shell(&line, text)
        && which::which(&line.commands[0].words[0]).is_ok_and(|path| !is_bare_script(&path));
    if is_direct {
        command(&words::owned(&line.commands[0].words))
    } else {
        through_shell(shell, text)
    }
}

/// Text without a `#!` line, which the kernel refuses, and which Make then hands to the shell.
fn is_bare_script(program: &Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(program).and_then(|file| file.take(128).read_to_end(&mut start));
    read.is_ok() && !start.starts_with(b"#!") && !start.contains(&0)
}

/// Make before 4.3 shows the added prerequisites in `$^`.
fn without_links(text: &[u8], session: &Session) -> Vec<u8> {
    let links = session.links().join("");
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

/// PATH, after folders of scripts that hand a compiler or Make to the step in `steps`.
///
/// Other lines do not get these, as Makefiles find installations by `which mpif90`. The scripts
/// outlive the build, in case a program has noted their paths.
fn path_with_stand_ins(session: &Session, steps: &[&str]) -> Result<OsString> {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut folders: Vec<PathBuf> = env::split_paths(&path).collect();
    for step in steps {
        let start = prefix(step)?;
        let folder = session.state.root.join(stand_ins_folder(step)?);
        if folders.contains(&folder) {
            continue;
        }
        let own = quote::shell(fortmod_scanner::paths::with_ending(&folder, ":"));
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

fn stand_ins_folder(step: &str) -> Result<String> {
    Ok(format!("bin-{:.12}", Digest::of(&prefix(step)?)))
}

/// PATH, on which `make` is the real one.
pub(crate) fn path_without_stand_in() -> Result<OsString> {
    let (path, own) = (
        env::var_os("PATH").unwrap_or_default(),
        stand_ins_folder("make")?,
    );
    let others = env::split_paths(&path)
        .filter(|folder| !folder.ends_with(&own) && !holds_stand_ins(folder));
    Ok(env::join_paths(others).unwrap_or(path))
}
