//! What steers a recipe's tools beside its words: the environment, and flags from shell commands.
//!
//! Plain Make would not run such a command for a target that is up to date, so fortmod must not either.
//! It goes by the programs, files and variables that the command names, and that its scripts name.
//! What no file holds, such as the date, it asks for itself.

use crate::{
    recipe::{is_compiler_output, is_source_text},
    survey::{Survey, Target, Text, tools::has_script_ending},
    text::pattern,
};
use fortmod_probe::{
    process::{self, is_script},
    shell,
};
use fortmod_scanner::{Digest, files::Stamp, paths, toolchain::family::is_fortran_source, words};
use regex::bytes::Regex;
use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    env,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::LazyLock,
};

/// A larger file is known by its size and date.
const LARGEST_READ: u64 = 1 << 20;
/// Compilers, linkers and Open MPI's wrappers read these. A wrapper that is a script names its own.
const TOOL_VARIABLES: &str = "CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH LD_RUN_PATH \
    COMPILER_PATH GCC_EXEC_PREFIX OMPI_FC OMPI_CC OMPI_CXX OMPI_FCFLAGS OMPI_CFLAGS OMPI_CXXFLAGS \
    OMPI_CPPFLAGS OMPI_LDFLAGS OMPI_LIBS";

/// The real path, size and date of a program.
type Tool = (PathBuf, u64, i64);

pub struct FlagSources<'a> {
    survey: &'a Survey,
    /// The files that the build makes.
    made: HashSet<PathBuf>,
    known: HashMap<(PathBuf, Text), Option<Inputs>>,
    answers: HashMap<(PathBuf, Vec<OsString>), Option<Vec<u8>>>,
    tools: HashMap<Text, Option<Tool>>,
    script_variables: HashMap<PathBuf, Vec<(&'a String, &'a Digest)>>,
}

/// The words of shell text, but for comments, variables and the files that it writes.
fn names_in(text: &[u8]) -> BTreeSet<&OsStr> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?m)(?:^|\s)#.*|>[>&]?\s*[^\s;|`)]*|\$\{?\w+|([\w./+\x80-\xff-]+)")
    });
    let names = NAME.captures_iter(text).filter_map(|found| found.get(1));
    names
        .map(|name| OsStr::from_bytes(name.as_bytes()))
        .collect()
}

/// The files that git and pkg-config read without being told.
fn implied_files(words: &BTreeSet<&OsStr>, folder: &Path) -> Vec<PathBuf> {
    let runs = |name: &str| words.iter().any(|word| Path::new(word).ends_with(name));
    let mut files = Vec::new();
    if let Some(git) = runs("git").then(|| paths::git_folder(folder)).flatten() {
        let tags = git
            .join("refs/tags")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        files.extend(BTreeSet::from_iter(tags.map(|tag| tag.path())));
        files.extend(["HEAD", "logs/HEAD", "packed-refs"].map(|name| git.join(name)));
    }
    if runs("pkg-config") || runs("pkgconf") {
        // Only it knows its own folders.
        let own = ["pkg-config", "--variable=pc_path", "pkg-config"].map(OsString::from);
        let own = process::ask(&own, folder, None)
            .map(|it| it.stdout)
            .unwrap_or_default();
        let lists = ["PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR"]
            .into_iter()
            .filter_map(env::var_os);
        for list in lists.chain([OsStr::from_bytes(own.trim_ascii()).into()]) {
            for place in env::split_paths(&list) {
                files.extend(
                    words
                        .iter()
                        .map(|word| paths::with_ending(&place.join(word), ".pc")),
                );
            }
        }
    }
    files
}

/// The commands that tell what shell text learns of the time, the machine and git's working tree. Each is
/// complete here, so none can have an effect.
fn questions(text: &[u8]) -> BTreeSet<Vec<OsString>> {
    static QUESTION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?xm) (?:^|[`(;|&]) [\ \t]* (?:/\S*/)?
              ( date (?:[\ \t]+ (?:-[uR] | -I[a-z]* | \+?'\+?%[^']*' | \+?"\+?%[^"$`]*" | \+%[%\w:./-]*))*
              | uname (?:[\ \t]+ -[a-z]+)* | hostname (?:[\ \t]+ -[sf])? | whoami )
              [\ \t]* (?:$|[`);|&]|2?>)"#,
        )
    });
    static DIRTY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\bgit\b[^\n;|]* (?:--dirty|status|diff)"));
    let commands = QUESTION
        .captures_iter(text)
        .flat_map(|found| shell::parse(&found[1]).commands);
    let git = [
        "git",
        "--no-optional-locks",
        "status",
        "--porcelain",
        "-uno",
    ];
    (commands.map(|command| words::owned(&command.words)))
        .chain(DIRTY.is_match(text).then(|| words::owned(git)))
        .collect()
}

/// What a command's output depends on.
#[derive(Clone)]
struct Inputs {
    /// Of the programs, files and variables that it names.
    named: Digest,
    questions: BTreeSet<Vec<OsString>>,
}

impl<'a> FlagSources<'a> {
    pub fn new(survey: &'a Survey) -> Self {
        Self {
            survey,
            made: survey.recipes().map(|(id, _)| survey.path(id)).collect(),
            known: HashMap::new(),
            answers: HashMap::new(),
            tools: HashMap::new(),
            script_variables: HashMap::new(),
        }
    }

    pub fn is_made(&self, path: &Path) -> bool {
        self.made.contains(path)
    }

    pub fn tool(&mut self, word: &Text) -> Option<Tool> {
        let survey = self.survey;
        let look = || {
            let path = which::which_in(word, Some(&survey.search_path), &survey.folder).ok()?;
            let stamp = Stamp::of(&path)?;
            Some((path.canonicalize().ok()?, stamp.size, stamp.modified))
        };
        self.tools.entry(word.clone()).or_insert_with(look).clone()
    }

    /// A digest of those that `programs` may read when they make `target`.
    pub fn variables<'p>(
        &mut self,
        target: &Target,
        programs: impl Iterator<Item = &'p PathBuf>,
    ) -> Digest {
        let survey = self.survey;
        let usual = TOOL_VARIABLES
            .split_whitespace()
            .filter(|_| !is_source_text(&target.name));
        let mut all =
            BTreeSet::from_iter(usual.filter_map(|name| survey.variables.get_key_value(name)));
        for program in programs {
            let named = || {
                Vec::from_iter(variables_in(
                    survey,
                    &script_text(program).unwrap_or_default(),
                ))
            };
            all.extend(
                &*self
                    .script_variables
                    .entry(program.clone())
                    .or_insert_with(named),
            );
        }
        let scoped = target
            .scoped_variables
            .iter()
            .map(|index| &survey.scoped_variables[*index]);
        let exported = scoped
            .filter(|it| it.is_exported)
            .map(|it| (&it.name, &it.value));
        Digest::of_value(&(all, Vec::from_iter(exported)))
    }

    /// None while the build is still to make a file that `command` names.
    pub fn of(&mut self, command: &Text, folder: &Path) -> Option<Digest> {
        let Inputs { named, questions } = self.inputs(command, folder)?;
        let answer = |question| {
            let known = self.answers.entry((folder.to_owned(), question));
            let ask =
                |(_, words): &(_, Vec<_>)| Some(process::ask(words, folder, None).ok()?.stdout);
            known.or_insert_with_key(ask).clone()
        };
        Some(Digest::of_value(&(
            named,
            Vec::from_iter(questions.into_iter().map(answer)),
        )))
    }

    /// As `of`, without the time and the like, for a command that may only fill in a message.
    pub fn named_by(&mut self, command: &Text, folder: &Path) -> Option<Digest> {
        Some(self.inputs(command, folder)?.named)
    }

    fn inputs(&mut self, command: &Text, folder: &Path) -> Option<Inputs> {
        let key = (folder.to_owned(), command.clone());
        if !self.known.contains_key(&key) {
            self.known.insert(key.clone(), self.look(command, folder));
        }
        self.known[&key].clone()
    }

    fn look(&self, command: &Text, folder: &Path) -> Option<Inputs> {
        let text = command.as_ref().as_bytes();
        let (words, mut files, mut variables) =
            (names_in(text), Vec::new(), variables_in(self.survey, text));
        for word in &words {
            let file = paths::absolute(folder, word);
            if self.made.contains(&file) && !is_compiler_output(&file) && !file.exists() {
                return None;
            }
            files.extend(which::which_in(
                word,
                Some(&self.survey.search_path),
                folder,
            ));
            files.push(file);
        }
        files.extend(implied_files(&words, folder));
        let scripts = files
            .iter()
            .filter_map(|path| Some((path, script_text(path)?)));
        let (mut named, mut asked) = (Vec::new(), questions(text));
        for (script, text) in scripts {
            let words = names_in(&text);
            variables.extend(variables_in(self.survey, &text));
            // `$here/config` leaves `/config`, and Python's `import config` names config.py.
            let beside = words.iter().map(|word| {
                script.with_file_name(Path::new(word).strip_prefix("/").unwrap_or(word.as_ref()))
            });
            let modules = words
                .iter()
                .map(|word| paths::with_ending(&script.with_file_name(word), ".py"));
            let here = words.iter().map(|word| paths::absolute(folder, word));
            let places = here.chain(beside).chain(modules);
            named.extend(places.filter(|path| !self.made.contains(path)));
            named.extend(implied_files(&words, folder));
            asked.extend(questions(&text));
        }
        // The sources and objects that a recipe names are its prerequisites.
        let files = (files.iter().chain(&named)).filter(|path| {
            !is_fortran_source(path)
                && !is_compiler_output(path)
                && !path.starts_with("/proc")
                && path.is_file()
        });
        let identify = |path: &PathBuf| match small_contents(path) {
            Some(contents) => Digest::of(&contents),
            None => Digest::of_value(&Stamp::of(path).map(Stamp::size_and_second)),
        };
        Some(Inputs {
            named: Digest::of_value(&(Vec::from_iter(files.map(identify)), variables)),
            questions: asked,
        })
    }
}

/// Those that text in shell, Python or Perl reads.
fn variables_in<'a>(survey: &'a Survey, text: &[u8]) -> BTreeMap<&'a String, &'a Digest> {
    static READ: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?m)(?:^|\s)#.*|(?:\$ENV\W+|\$\{?|environ(?:\.get)?\W+|getenv\W+)(\w+)")
    });
    let names = READ
        .captures_iter(text)
        .filter_map(|found| str::from_utf8(found.get(1)?.as_bytes()).ok());
    names
        .filter_map(|name| survey.variables.get_key_value(name))
        .collect()
}

fn script_text(path: &Path) -> Option<Vec<u8>> {
    (is_script(path) || has_script_ending(path)).then(|| small_contents(path))?
}

fn small_contents(path: &Path) -> Option<Vec<u8>> {
    let is_small = path
        .metadata()
        .is_ok_and(|file| file.is_file() && file.len() <= LARGEST_READ);
    is_small.then(|| std::fs::read(path).ok())?
}
