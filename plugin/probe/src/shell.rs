//! Finds the simple commands in a line of shell, as build tools' rules hold them. It runs and
//! expands nothing, and takes every branch and every loop body once.

mod tokens;

pub use tokens::Word;

use std::{ffi::OsStr, path::PathBuf};
use tokens::{Token, Tokens};

/// Words after which a command starts.
const KEYWORDS: &[&str] = &[
    "if", "then", "else", "elif", "fi", "do", "done", "!", "{", "}", "exec", "while", "until",
    "esac",
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SimpleCommand {
    /// The `NAME=value` words before the program.
    pub assignments: Vec<Word>,
    /// The program and its arguments. Empty for a bare assignment or redirection.
    pub words: Vec<Word>,
    /// The files that `>` and `>>` name.
    pub outputs: Vec<Word>,
    /// The operands of the `cd` commands that lead to it, from the line's own folder.
    pub cds: Vec<Word>,
}

#[derive(Debug, Default)]
pub struct Line {
    /// Those after a here-document are missing.
    pub commands: Vec<SimpleCommand>,
    /// The words between each `for` and its `do`: the variable, `in`, and the values.
    pub loops: Vec<Vec<Word>>,
}

impl SimpleCommand {
    /// The program's name, without its folder.
    pub fn program(&self) -> Option<&str> {
        self.words.first().map(|word| program_name(&word.value))
    }

    /// Where it runs, from the line's own folder. None if only the shell can tell.
    pub fn folder(&self) -> Option<PathBuf> {
        let mut operands = self.cds.iter();
        operands.try_fold(PathBuf::new(), |from, to| {
            to.is_literal.then(|| from.join(&to.value))
        })
    }
}

/// The last component of a path. Empty if that is not UTF-8, as no program known by name is.
pub fn program_name(word: &OsStr) -> &str {
    let name = word.as_encoded_bytes().rsplit(|byte| *byte == b'/').next();
    name.and_then(|name| str::from_utf8(name).ok())
        .unwrap_or_default()
}

/// What the next word is.
#[derive(Clone, Copy, PartialEq)]
enum Expecting {
    Command,
    LoopHeader,
    CaseSubject,
    CasePattern,
}

pub fn parse(text: &[u8]) -> Line {
    let mut line = Line::default();
    let mut command = SimpleCommand::default();
    // One for the line, and one for each open subshell.
    let mut folders = vec![Vec::new()];
    let mut expecting = Expecting::Command;
    for token in Tokens::new(text) {
        match (token, expecting) {
            (Token::Word(word), Expecting::CaseSubject) if word.value == "in" => {
                expecting = Expecting::CasePattern;
            }
            (Token::Word(word), Expecting::CasePattern) if word.value == "esac" => {
                expecting = Expecting::Command;
            }
            (Token::Close, Expecting::CasePattern) | (Token::End, Expecting::LoopHeader) => {
                expecting = Expecting::Command;
            }
            (Token::Word(word), Expecting::LoopHeader) if word.value == "do" => {
                expecting = Expecting::Command;
            }
            (Token::Word(word), Expecting::LoopHeader) => {
                if let Some(header) = line.loops.last_mut() {
                    header.push(word);
                }
            }
            (_, Expecting::LoopHeader | Expecting::CaseSubject | Expecting::CasePattern) => {}
            (Token::Word(word), _) if !command.words.is_empty() => command.words.push(word),
            (Token::Word(word), _) => match str::from_utf8(&text[word.span.clone()]) {
                Ok("for") => {
                    line.loops.push(Vec::new());
                    expecting = Expecting::LoopHeader;
                }
                Ok("case") => expecting = Expecting::CaseSubject,
                Ok(written) if KEYWORDS.contains(&written) => {}
                _ if is_assignment(&text[word.span.clone()]) => command.assignments.push(word),
                _ => command.words.push(word),
            },
            (Token::Output(file), _) => command.outputs.push(file),
            (end, _) => {
                line.finish(&mut command, &mut folders);
                match end {
                    Token::Open => folders.extend(folders.last().cloned()),
                    Token::Close if folders.len() > 1 => drop(folders.pop()),
                    Token::EndOfCase => expecting = Expecting::CasePattern,
                    _ => {}
                }
            }
        }
    }
    line.finish(&mut command, &mut folders);
    line
}

impl Line {
    fn finish(&mut self, command: &mut SimpleCommand, folders: &mut [Vec<Word>]) {
        let mut command = std::mem::take(command);
        let Some(cds) = folders.last_mut() else {
            return;
        };
        if command == SimpleCommand::default() {
            return;
        }
        command.cds.clone_from(cds);
        if command.program() == Some("cd") {
            let home = || Word {
                value: "~".into(),
                span: 0..0,
                is_literal: false,
            };
            cds.push(command.words[1..].last().cloned().unwrap_or_else(home));
        }
        self.commands.push(command);
    }
}

pub fn is_assignment(word: &[u8]) -> bool {
    let is_of_name = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
    let length = word.iter().take_while(is_of_name).count();
    length > 0 && word.get(length) == Some(&b'=')
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each command as `FOLDER:word,word`, with `?` after a word that needs the shell.
    fn commands(text: &str) -> Vec<String> {
        let word = |word: &Word| {
            let mark = if word.is_literal { "" } else { "?" };
            format!("{}{mark}", word.value.display())
        };
        let show = |command: &SimpleCommand| {
            let folder = command.folder().unwrap_or("?".into());
            let words = Vec::from_iter(command.words.iter().map(word));
            format!("{}:{}", folder.display(), words.join(","))
        };
        parse(text.as_bytes()).commands.iter().map(show).collect()
    }

    #[test]
    fn quotes_and_continuations_are_removed() {
        assert_eq!(
            commands("A=1 fc 'a b'\"c\\\"\" d\\ e \\\n -DX=\\\"1\\\" '' # no"),
            [":fc,a bc\",d e,-DX=\"1\","]
        );
    }

    #[test]
    fn expansions_are_marked_and_kept_whole() {
        let text = "fc `test -f 'a' || echo ./`a \"$(x \")\")\" ${A:-a b} *.f ~/a '$*'";
        assert_eq!(
            commands(text),
            [":fc,`test -f 'a' || echo ./`a?,$(x \")\")?,${A:-a b}?,*.f?,~/a?,$*"]
        );
    }

    #[test]
    fn a_cd_lasts_until_its_subshell_ends() {
        assert_eq!(
            commands("cd a;(cd b&&x)|y; cd $c; z"),
            [":cd,a", "a:cd,b", "a/b:x", "a:y", "a:cd,$c?", "?:z"]
        );
    }

    #[test]
    fn compound_commands_give_their_bodies() {
        let text =
            "for f in a b; do if t; then x; else y; fi; done; case $a in (a|b) p;; *) q; esac; r";
        assert_eq!(commands(text), [":t", ":x", ":y", ":p", ":q", ":r"]);
        let header = &parse(text.as_bytes()).loops[0];
        let words = header.iter().map(|word| &word.value);
        assert_eq!(Vec::from_iter(words), ["f", "in", "a", "b"]);
    }

    #[test]
    fn redirections_are_no_arguments() {
        let text = "cpp a.F >a.f 2>&1 <in b 2>> log; cat <<E\nfc -c a.f\nE";
        assert_eq!(commands(text), [":cpp,a.F,b", ":cat"]);
        let line = parse(text.as_bytes());
        let outputs = line.commands[0].outputs.iter().map(|word| &word.value);
        assert_eq!(Vec::from_iter(outputs), ["a.f", "log"]);
    }

    #[test]
    fn every_unfinished_line_is_read_without_a_panic() {
        let text = "case \"$(a `b` '${c}')\" in x) d\\ e >f;; esac <<g";
        (0..text.len()).for_each(|end| assert!(commands(&text[..end]).len() < 2));
    }
}
