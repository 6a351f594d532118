//! Expands the words of a recipe's command as the shell would, as far as that needs no process.

use crate::text::pattern;
use fortmod_probe::shell::{Line, SimpleCommand, Word};
use fortmod_scanner::Digest;
use regex::bytes::{Captures, Regex};
use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    hash::Hash,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
    sync::LazyLock,
};

/// Stands in a word for what only running a command could tell.
pub const UNKNOWN: &str = "fortmod_unknown";
const CALL_DIGITS: usize = 8;
/// How many variables in a row may be defined by one another.
const LONGEST_CHAIN: usize = 4;
const MOST_COMMANDS: usize = 10_000;

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})"));

pub type Environment = BTreeMap<OsString, OsString>;

/// One way in which a command may run. A loop gives several.
pub struct Expanded {
    /// From the line's own folder.
    pub folder: PathBuf,
    /// The assignments, the program and its arguments.
    pub words: Vec<OsString>,
}

pub struct Expander<'a> {
    pub text: &'a [u8],
    pub line: &'a Line,
    /// Where the line starts.
    pub folder: &'a Path,
    pub environment: &'a Environment,
}

pub fn is_unknown(word: impl AsRef<OsStr>) -> bool {
    memchr::memmem::find(word.as_ref().as_bytes(), UNKNOWN.as_bytes()).is_some()
}

/// Stands in a recipe for what `$(shell COMMAND)` would print.
pub fn word_for_call(command: &impl Hash) -> String {
    format!("{:.CALL_DIGITS$}_{UNKNOWN}", Digest::of_value(command))
}

/// Each `word_for_call` in `text`.
pub fn words_for_calls(text: &[u8]) -> impl Iterator<Item = &str> {
    memchr::memmem::find_iter(text, UNKNOWN).filter_map(|at| {
        let word =
            str::from_utf8(&text[at.checked_sub(CALL_DIGITS + 1)?..at + UNKNOWN.len()]).ok()?;
        word.bytes()
            .take(CALL_DIGITS)
            .all(|digit| digit.is_ascii_hexdigit())
            .then_some(word)
    })
}

/// What `pwd` or `dirname NAME` prints in `folder`. None for any other command.
pub fn folder_printed_by(command: &[u8], folder: &[u8]) -> Option<Vec<u8>> {
    static COMMAND: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^\s*(?:(pwd)|dirname ([\w./+-]+)/[\w.+-]+)\s*$"));
    let found = COMMAND
        .captures(command)
        .filter(|_| !is_unknown(OsStr::from_bytes(command)))?;
    Some(
        found
            .get(2)
            .map_or(folder, |parent| parent.as_bytes())
            .into(),
    )
}

/// Expands `~` and wildcards. A pattern that matches nothing stays as it is.
pub fn file_names(word: &OsStr, folder: &Path) -> Vec<OsString> {
    let word = match (Path::new(word).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest).into(),
        _ => word.to_owned(),
    };
    let matches = || {
        let wildcard = word
            .to_str()
            .filter(|word| word.contains(['*', '?', '[']))?;
        let start = PathBuf::from(glob::Pattern::escape(folder.to_str()?));
        let options = glob::MatchOptions {
            require_literal_leading_dot: true,
            ..glob::MatchOptions::new()
        };
        let paths = glob::glob_with(start.join(wildcard).to_str()?, options).ok()?;
        let as_written = |path: PathBuf| match path.strip_prefix(folder) {
            Ok(rest) if !wildcard.starts_with('/') => rest.into(),
            _ => path.into(),
        };
        let names = Vec::from_iter(paths.flatten().map(as_written));
        (!names.is_empty()).then_some(names)
    };
    matches().unwrap_or(vec![word])
}

impl Expander<'_> {
    /// Takes every value that the line gives to a variable, whichever branch gives it.
    pub fn commands(&self, command: &SimpleCommand) -> Vec<Expanded> {
        let words = Vec::from_iter(command.assignments.iter().chain(&command.words));
        let all = Vec::from_iter(command.cds.iter().chain(words.iter().copied()));
        let expand = |mut values: Vec<Vec<u8>>| {
            let rest = values.split_off(command.cds.len());
            let cds = values.iter();
            let folder = PathBuf::from_iter(
                cds.flat_map(|to| file_names(OsStr::from_bytes(to), self.folder).pop()),
            );
            let here = self.folder.join(&folder);
            let fields = words.iter().zip(rest);
            let fields = fields.flat_map(|(word, value)| self.fields(word, value, &here));
            Expanded {
                words: fields.collect(),
                folder,
            }
        };
        let ways = self.substitute(&all, command.cds.is_empty(), LONGEST_CHAIN);
        ways.into_iter().map(expand).collect()
    }

    /// The word, with the values of the environment's variables in place of their names.
    pub fn with_environment(&self, word: &Word) -> String {
        let value = |found: &Captures| {
            let name = OsStr::from_bytes(found.extract::<1>().1[0]);
            let value = self
                .environment
                .get(name)
                .filter(|_| !word.is_literal && name != "PWD");
            value.map_or(&found[0], |value| value.as_bytes()).to_vec()
        };
        String::from_utf8_lossy(&VARIABLE.replace_all(word.value.as_bytes(), value)).into()
    }

    /// The words' values, for each combination of the values of the variables in them.
    fn substitute(&self, words: &[&Word], is_at_start: bool, depth: usize) -> Vec<Vec<Vec<u8>>> {
        let mut ways = vec![Vec::from_iter(
            words.iter().map(|word| word.value.as_bytes().to_vec()),
        )];
        let open = || {
            words
                .iter()
                .enumerate()
                .filter(|(_, word)| !word.is_literal)
        };
        let name_in = |found: &Captures| found.extract::<1>().1[0].to_vec();
        let references = open().flat_map(|(_, word)| VARIABLE.captures_iter(word.value.as_bytes()));
        let names = std::collections::BTreeSet::from_iter(references.map(|found| name_in(&found)));
        for name in names.iter().filter(|name| *name != b"PWD") {
            let mut values = self.values(name, depth);
            if values.len() * ways.len() > MOST_COMMANDS {
                values = vec![UNKNOWN.into()];
            }
            let with = |way: &Vec<Vec<u8>>, value: &Vec<u8>| {
                let mut way = way.clone();
                let replace = |found: &Captures| {
                    let is_it = name_in(found) == *name;
                    if is_it { &value[..] } else { &found[0] }.to_vec()
                };
                open().for_each(|(at, _)| way[at] = VARIABLE.replace_all(&way[at], replace).into());
                way
            };
            let more = ways
                .iter()
                .flat_map(|way| values.iter().map(|value| with(way, value)));
            ways = more.collect();
        }
        for way in &mut ways {
            open().for_each(|(at, _)| way[at] = self.without_commands(&way[at], is_at_start));
        }
        ways
    }

    fn values(&self, name: &[u8], depth: usize) -> Vec<Vec<u8>> {
        let Some(depth) = depth.checked_sub(1) else {
            return vec![UNKNOWN.into()];
        };
        let ways = |word, is_at_start| self.substitute(&[word], is_at_start, depth).concat();
        let (mut values, mut is_set, start) = (Vec::new(), false, [name, b"="].concat());
        for command in self.line.commands.iter().filter(|it| it.words.is_empty()) {
            let assignments = command.assignments.iter();
            for word in assignments.filter(|word| word.value.as_bytes().starts_with(&start)) {
                let ways = ways(word, command.cds.is_empty());
                values.extend(ways.iter().map(|way| way[start.len()..].to_vec()));
                is_set = true;
            }
        }
        for header in &self.line.loops {
            if let [variable, _, list @ ..] = &header[..]
                && variable.value.as_bytes() == name
            {
                for word in list {
                    let ways = ways(word, true).into_iter();
                    let fields = ways.flat_map(|way| self.fields(word, way, self.folder));
                    values.extend(fields.map(OsString::into_vec));
                }
                is_set = true;
            }
        }
        if !is_set {
            let inherited = self.environment.get(OsStr::from_bytes(name));
            values.push(inherited.map_or(UNKNOWN.into(), |value| value.as_bytes().into()));
        }
        let mut seen = std::collections::HashSet::new();
        values.retain(|value| seen.insert(value.clone()));
        values
    }

    /// Works out `pwd`, `dirname`, and the `echo | sed` by which Automake names a sub-make's goal.
    fn without_commands(&self, value: &[u8], is_at_start: bool) -> Vec<u8> {
        static FOLDER: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"`([^`]*)`|\$\(([^()]*)\)|\$PWD\b|\$\{PWD\}"));
        static ECHO: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?:`|\$\()echo ([\w ./-]+?)(?: \| sed s/([\w-]+)//)?[`)]"));
        static OTHER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)[$`](?:.*[`)}]|\w*)"));
        let here = if is_at_start {
            self.folder.as_os_str().as_bytes()
        } else {
            UNKNOWN.as_bytes()
        };
        let echo = |found: &Captures| {
            let removed = found.get(2).map_or(&b""[..], |text| text.as_bytes());
            let [text, removed] = [&found[1], removed].map(String::from_utf8_lossy);
            text.replacen(&*removed, "", 1)
        };
        let folder = |found: &Captures| match found.get(1).or(found.get(2)) {
            Some(command) => folder_printed_by(command.as_bytes(), here).unwrap_or(found[0].into()),
            None => here.into(),
        };
        let value = FOLDER.replace_all(value, folder);
        let value = ECHO.replace_all(&value, echo);
        OTHER.replace_all(&value, UNKNOWN.as_bytes()).into()
    }

    /// The words that the shell makes of one, after substitution has given it `value`.
    fn fields(&self, word: &Word, value: Vec<u8>, folder: &Path) -> Vec<OsString> {
        if word.is_literal || self.text[word.span.clone()].contains(&b'"') {
            return vec![OsString::from_vec(value)];
        }
        let fields = value.split(u8::is_ascii_whitespace);
        let fields = fields.filter(|field| !field.is_empty());
        fields
            .flat_map(|field| file_names(OsStr::from_bytes(field), folder))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fortmod_probe::shell;

    /// The line's last command, as `FOLDER:word,word`.
    fn expanded(text: &str) -> Vec<String> {
        let line = &shell::parse(text.as_bytes());
        let expander = Expander {
            text: text.as_bytes(),
            line,
            folder: Path::new(env!("CARGO_MANIFEST_DIR")),
            environment: &[("LIB".into(), "/lib -x".into())].into(),
        };
        let show = |command: Expanded| {
            let words = command.words.join(OsStr::new(","));
            format!("{}:{}", command.folder.display(), words.display()).replace(UNKNOWN, "?")
        };
        let commands = expander.commands(line.commands.last().unwrap());
        commands.into_iter().map(show).collect()
    }

    #[test]
    fn loops_variables_and_wildcards_need_no_shell() {
        assert_eq!(
            expanded(
                "l='a b'; g=`echo all-r | sed s/-r//`; for d in $l; do cd $d; make \"$g\" ${d}; done"
            ),
            ["a:make,all,a", "b:make,all,b"]
        );
        assert_eq!(
            expanded("fc -I$LIB \"$LIB\" '$LIB' *.toml *.none"),
            [":fc,-I/lib,-x,/lib -x,$LIB,Cargo.toml,*.none"]
        );
    }

    #[test]
    fn what_a_command_would_print_is_unknown() {
        assert_eq!(
            expanded(
                "x=$x; cd `mktemp -d`; fc `test -f a || echo ../`a.f90 -D$(date) $x $unset $1"
            ),
            ["?:fc,?a.f90,-D?,?,?,?"]
        );
    }
}
