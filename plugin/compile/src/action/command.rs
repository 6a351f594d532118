//! Sorts the words of the driver's jobs: flags, paths that only say where files are, and words
//! that name a file which no key covers.

use crate::{listing::Listing, plan::Plan};
use fortmod_probe::jobs::Job;
use fortmod_scanner::{paths, toolchain::flags::Property, words};
use memchr::memmem;
use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

/// Why a compile has no action, as a phrase such as "it uses `__TIME__`".
pub type Obstacle = String;

#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Command {
    /// Each job's program by its file name, then its flags.
    pub flags: Vec<OsString>,
    /// Each path option and its value, with the number of flags before it.
    pub paths: Vec<(usize, OsString)>,
    /// The values of `-ffile-prefix-map` and its kin, as (old, new).
    pub prefix_maps: Vec<(OsString, OsString)>,
    #[serde(skip)]
    pub data_files: Vec<PathBuf>,
    /// The depfile that the front end writes.
    #[serde(skip)]
    pub depfile: Option<PathBuf>,
}

impl Command {
    /// `temporary` is the folder of the files that pass between jobs.
    pub fn read(jobs: &[Job], source: &OsStr, temporary: &Path) -> Result<Self, Obstacle> {
        let mut front_ends = jobs.iter().filter(|job| job.target.is_some()).peekable();
        let reads_source = |job: &Job| job.words.iter().any(|word| word == source);
        if front_ends.peek().is_none() || !front_ends.all(reads_source) {
            return Err("the front end is not given the source itself".into());
        }
        let mut command = Self::default();
        for job in jobs {
            command.add_job(&job.words, source, temporary)?;
        }
        Ok(command)
    }

    fn add_job(
        &mut self,
        words: &[OsString],
        source: &OsStr,
        temporary: &Path,
    ) -> Result<(), Obstacle> {
        let program = Path::new(&words[0]).file_name().unwrap_or_default();
        let is_assembler = program == "as" || program.as_bytes().ends_with(b"-as");
        self.flags.push(program.into());
        let mut rest = words[1..].iter();
        while let Some(word) = rest.next() {
            let text = word.to_string_lossy();
            let mut value_of = |options: &[&'static str]| {
                options.iter().find_map(|option| {
                    let joined = words::strip_prefix(word, option)?;
                    let value = match words::strip_prefix(joined, "=") {
                        _ if joined.is_empty() => rest.next()?,
                        Some(value) => value,
                        None if option.len() == 2 && *option != "-o" => joined,
                        None => return None,
                    };
                    Some((*option, value))
                })
            };
            if word == source {
                self.flags.push("SOURCE".into());
            } else if value_of(Property::OutputName.flags()).is_some() {
            } else if program == "fpp" && word == "-MX" {
                // ifx always passes it, and it writes no file.
            } else if let Some((option, value)) = (program == "f951")
                .then(|| value_of(Property::DepfileName.flags()))
                .flatten()
            {
                self.flags.push(words::joined(option, value));
                if !["-MT", "-MQ"].contains(&option) {
                    self.depfile = Some(value.into());
                }
            } else if program == "f951"
                && [
                    "-MP",
                    "-ftest-coverage",
                    "-fprofile-arcs",
                    "-fprofile-update=atomic",
                ]
                .contains(&&*text)
            {
                self.flags.push(word.clone());
            } else if let Some((option, folder)) = value_of(Property::Folder.flags()) {
                if !Path::new(folder).starts_with(temporary) {
                    self.paths
                        .push((self.flags.len(), words::joined(option, folder)));
                }
            } else if let Some((option, file)) = value_of(Property::DataFile.flags()) {
                self.paths
                    .push((self.flags.len(), words::joined(option, file)));
                self.flags.push(option.into());
                self.data_files.push(file.into());
            } else if let Some((option, definition)) = value_of(&["-D", "-U"]) {
                self.flags.push(words::joined(option, definition));
            } else if let Some((option, mapping)) = value_of(Property::PrefixMap.flags()) {
                let mut sides = mapping.as_bytes().splitn(2, |byte| *byte == b'=');
                let mut side = || OsStr::from_bytes(sides.next().unwrap_or_default()).into();
                self.prefix_maps.push((side(), side()));
                self.flags.push(option.into());
            } else {
                let flag = without_temporary_names(word, temporary);
                let starts = |starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
                let is_unknown_to_assembler =
                    is_assembler && flag == *word && !starts(Property::PlainAssembler.flags());
                if starts(Property::UntrackedFiles.flags())
                    || is_unknown_to_assembler
                    || names_a_file(&flag)
                {
                    return Err(format!(
                        "`{text}` may read or write a file that fortmod does not track"
                    ));
                }
                self.flags.push(flag);
            }
        }
        Ok(())
    }

    /// Leaves out the definitions of the macros that `is_read` denies.
    pub fn keep_macros(&mut self, is_read: impl Fn(&[u8]) -> bool) {
        for index in (0..self.flags.len()).rev() {
            let definition = self.flags[index].as_bytes().strip_prefix(b"-D");
            let name = definition.and_then(|text| text.split(|byte| b"=(".contains(byte)).next());
            if name.is_some_and(|name| !is_read(name)) {
                self.flags.remove(index);
                self.paths
                    .iter_mut()
                    .filter(|(at, _)| *at > index)
                    .for_each(|(at, _)| *at -= 1);
            }
        }
    }

    /// Mapping a checkout's path away is how users ask for results that do not depend on it.
    pub fn relative_prefix_maps(&self, folder: &Path) -> Vec<(OsString, bool, bool, &OsString)> {
        let maps = self.prefix_maps.iter().map(|(old, new)| {
            let is_absolute = Path::new(old).is_absolute();
            let relative = match is_absolute {
                true => paths::relative(folder, old.as_ref()).into(),
                false => old.clone(),
            };
            (relative, is_absolute, old.as_bytes().ends_with(b"/"), new)
        });
        maps.collect()
    }

    /// A word in which the number of a prefix map stands for that map's old prefix.
    pub fn mapped(&self, word: &OsStr) -> OsString {
        let mut maps = self.prefix_maps.iter().enumerate().rev();
        let found = maps.find_map(|(index, (old, _))| {
            let start = memmem::find(word.as_bytes(), old.as_bytes())?;
            let (before, rest) = word.as_bytes().split_at(start);
            (!before.contains(&b'/')).then(|| {
                [
                    before,
                    format!("\0{index}\0").as_bytes(),
                    &rest[old.len()..],
                ]
                .concat()
            })
        });
        found.map_or(word.into(), OsString::from_vec)
    }
}

/// The `-D` and `-I` that a wrapper adds for this source, and not for the one that it was probed with.
pub fn flags_from_wrapper(
    plan: &Plan,
    Listing {
        jobs, temporary, ..
    }: &Listing,
) -> Vec<OsString> {
    let (mut folders, mut definitions) = (plan.host().search.folders.clone(), Vec::new());
    for target in &plan.targets {
        if let Ok(args) = target
            .facts
            .complete(&plan.args)
            .and_then(|args| args.for_front_end())
        {
            folders.extend(args.paths("-I"));
            definitions.extend(args.values("-D").map(paths::text));
        }
        // `#define N 1` is what `-DN` and `-DN=1` mean.
        for text in &target.facts.macros {
            definitions.push(text.replacen(' ', "=", 1));
            definitions.extend(text.strip_suffix(" 1").map(String::from));
        }
    }
    let mut unseen = Vec::new();
    for job in jobs {
        let mut rest = job.words.iter().skip(1);
        while let Some(word) = rest.next() {
            let mut value_of = |option| {
                words::option_value(word, option, &mut rest.by_ref().map(OsString::as_os_str))
            };
            if let Some(folder) = value_of("-I") {
                let path = paths::absolute(&plan.args.working_folder, folder);
                let is_seen = folders.contains(&path) || path.starts_with(temporary);
                unseen.extend((!is_seen).then(|| words::joined("-I", folder)));
            } else if let Some(text) = value_of("-D") {
                unseen.extend(
                    (!definitions.contains(&paths::text(text))).then(|| words::joined("-D", text)),
                );
            }
        }
    }
    unseen
}

/// Temporary files get new names in every run. A comma ends one, as in `--image=file=A,arch=B`.
fn without_temporary_names(word: &OsStr, temporary: &Path) -> OsString {
    let (mut kept, mut rest) = (Vec::new(), word.as_bytes());
    while let Some(start) = memmem::find(rest, temporary.as_os_str().as_bytes()) {
        kept.extend([&rest[..start], b"TEMPORARY"].concat());
        let name = &rest[start + temporary.as_os_str().len()..];
        rest = &name[memchr::memchr(b',', name).unwrap_or(name.len())..];
    }
    OsString::from_vec([&kept, rest].concat())
}

/// For options that fortmod has never heard of: a slash, or an ending such as `.yaml`.
fn names_a_file(word: &OsStr) -> bool {
    let is_name = |ending: &OsStr| {
        !ending.is_empty() && ending.as_bytes().iter().all(u8::is_ascii_alphabetic)
    };
    word.as_bytes().contains(&b'/') || Path::new(word).extension().is_some_and(is_name)
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use fortmod_scanner::{Target, words::split_gnu_words};

    /// A front end with these flags, and after a `|` the assembler's.
    pub fn read(flags: &str) -> Result<Command, Obstacle> {
        let (front_end, assembler) = flags.split_once('|').unwrap_or((flags, ""));
        let job = |line: String, target| Job {
            words: split_gnu_words(line),
            target,
        };
        let jobs = [
            job(
                format!("/lib/f951 a.f90 {front_end}"),
                Some(Target::host("x86_64-linux-gnu")),
            ),
            job(
                format!("as --64 {assembler} -o out/a.o /scratch/cc1.s"),
                None,
            ),
        ];
        Command::read(&jobs, "a.f90".as_ref(), "/scratch".as_ref())
    }

    #[test]
    fn flags_are_kept_apart_from_paths_and_temporary_names() {
        let command =
            read("-cpp=/scratch/cc7.f90 -D P=/a/b -Ii -J m -march=armv8.2-a -fpre-include=/h.h")
                .unwrap();
        assert_eq!(
            command.flags.join(" ".as_ref()),
            "f951 SOURCE -cpp=TEMPORARY -DP=/a/b -march=armv8.2-a -fpre-include as --64 TEMPORARY"
        );
        assert_eq!(
            command.paths,
            [
                (4, "-Ii".into()),
                (4, "-Jm".into()),
                (5, "-fpre-include/h.h".into())
            ]
        );
    }

    #[test]
    fn a_word_that_may_name_another_file_is_an_obstacle() {
        for flags in [
            "-MG",
            "-opt-record-file x",
            "-fnew=a.yaml",
            "-fnew=d/x",
            "| -a=x",
            "| -alh",
        ] {
            assert!(read(flags).is_err(), "{flags}");
        }
    }
}
