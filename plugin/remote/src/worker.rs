//! Turns a compile's jobs into an action: a shell script, and the files that it reads.
//!
//! The inputs lie under [`MIRROR`] at the paths that they have here. Where the action has a root
//! folder of its own, the script links them to exactly those paths, so the compiler cannot tell
//! the difference. Elsewhere it puts the mirror's path before each absolute one.

use crate::{
    blobs::Blobs,
    input_root::Mirror,
    tools::{Tools, line},
};
use bazel_remote_apis::build::bazel::remote::execution::v2::{
    Command, Digest, Directory, DirectoryNode, FileNode, command::EnvironmentVariable,
};
use fortmod_compile::{Script, ScriptJob};
use fortmod_scanner::{paths, quote};
use std::{
    collections::BTreeSet,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// The two folders of the input root. `worker.sh` has their names too.
pub const MIRROR: &str = "fortmod-inputs";
const LOGS: &str = "fortmod-logs";

pub struct Package {
    pub command: Command,
    pub input_root: Digest,
    pub blobs: Blobs,
    /// The result's name for each of the script's outputs.
    pub outputs: Vec<String>,
}

/// The result's names for the standard output and the standard error of a job.
pub fn logs(job: usize) -> [String; 2] {
    ["out", "err"].map(|stream| format!("{LOGS}/{job}.{stream}"))
}

/// None if an input cannot be read, or a path is not UTF-8.
pub fn pack(script: &Script, tools: &Tools) -> Option<Package> {
    let (mut blobs, mut mirror) = (Blobs::default(), Mirror::default());
    for path in &script.inputs {
        mirror.add_file(path, blobs.add(std::fs::read(path).ok()?));
    }
    script
        .folders
        .iter()
        .for_each(|folder| mirror.add_folder(folder));
    let outputs: Vec<_> = script
        .outputs
        .iter()
        .map(|path| mirror.add_way_to(path))
        .collect();
    let mut writer = Writer {
        script,
        mirror,
        anchors: Vec::new(),
    };
    let text = writer.text(tools, &outputs);

    let file = |name: &str, digest| FileNode {
        name: name.into(),
        digest: Some(digest),
        ..Default::default()
    };
    let folder = |name: &str, digest| DirectoryNode {
        name: name.into(),
        digest: Some(digest),
    };
    let root = Directory {
        files: vec![
            file("compile.sh", blobs.add(text)),
            file("worker.sh", blobs.add(include_bytes!("worker.sh").into())),
        ],
        directories: vec![
            folder(MIRROR, writer.mirror.encode("/".as_ref(), &mut blobs)?),
            folder(LOGS, blobs.add_message(&Directory::default())),
        ],
        ..Default::default()
    };
    let outputs: Vec<_> = outputs
        .iter()
        .map(|path| Some(format!("{MIRROR}{}", path.to_str()?)))
        .collect::<Option<_>>()?;
    let sorted: BTreeSet<_> = outputs
        .iter()
        .cloned()
        .chain((0..script.jobs.len()).flat_map(logs))
        .collect();
    let command = Command {
        // A sandbox may have /usr and no /bin.
        arguments: ["/usr/bin/env", "sh", "compile.sh"]
            .map(String::from)
            .into(),
        environment_variables: vec![EnvironmentVariable {
            name: "PATH".into(),
            value: "/usr/bin:/bin".into(),
        }],
        output_paths: sorted.into_iter().collect(),
        ..Default::default()
    };
    Some(Package {
        command,
        input_root: blobs.add_message(&root),
        blobs,
        outputs,
    })
}

struct Writer<'a> {
    script: &'a Script,
    mirror: Mirror,
    /// The top folders that the worker tries to link. The prefix for number N is in `$prefixN`.
    anchors: Vec<PathBuf>,
}

impl Writer<'_> {
    fn text(&mut self, tools: &Tools, outputs: &[PathBuf]) -> Vec<u8> {
        let mut work = Vec::new();
        // gfortran writes the source's path into the object as it is given.
        let source = &self.script.source;
        let is_given_whole = self
            .script
            .jobs
            .iter()
            .flat_map(|job| &job.words)
            .any(|word| Path::new(word).is_absolute() && paths::same_file(word.as_ref(), source));
        if is_given_whole && !self.script.may_embed_worker_path {
            work.push(format!("[ -z {} ] || give_up moved", self.prefix(source)).into_bytes());
        }
        for (index, job) in self.script.jobs.iter().enumerate() {
            work.push(self.job(index, job));
        }
        for folder in outputs
            .iter()
            .filter_map(|path| path.parent())
            .collect::<BTreeSet<_>>()
        {
            let expected = outputs
                .iter()
                .map(PathBuf::as_path)
                .filter(|path| path.parent() == Some(folder));
            let names = expected
                .chain(self.mirror.children(folder))
                .filter_map(Path::file_name);
            let start = [b"holds_only \"$mirror\"", &*quote::shell(folder)].concat();
            work.push(line(&start, names));
        }
        let mut lines = vec![b". ./worker.sh".to_vec()];
        lines.extend(tools.checks());
        for (index, anchor) in self.anchors.iter().enumerate() {
            lines.extend([
                line(b"place", [anchor]),
                format!("prefix{index}=$prefix").into(),
            ]);
        }
        lines.extend(work);
        lines.push(b"echo done\n".into());
        lines.join(&b'\n')
    }

    fn job(&mut self, index: usize, job: &ScriptJob) -> Vec<u8> {
        // Compilers record the shell's spelling of the working folder, where that is valid.
        let spelled = std::env::var_os("PWD")
            .map(PathBuf::from)
            .filter(|path| path.is_absolute() && paths::same_file(path, &job.folder));
        let folder = spelled.as_ref().unwrap_or(&job.folder);
        self.mirror.add_folder(folder);
        let mut words = vec![
            b"(cd".to_vec(),
            [self.prefix(folder).into_bytes(), quote::shell(folder)].concat(),
            b"&& export PWD".into(),
        ];
        // The locale decides the language and the quotation marks of gfortran's messages.
        let locale = ["LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "LC_MESSAGES"]
            .into_iter()
            .filter_map(|name| Some((name.into(), std::env::var_os(name)?)));
        for (name, value) in locale.chain(job.environment.clone()) {
            words.push(quote::shell(OsStr::from_bytes(
                &[name.as_bytes(), value.as_bytes()].join(&b'='),
            )));
        }
        let (program, arguments) = job.words.split_at(job.words.len().min(1));
        words.push(line(b"&& exec", program));
        // It comes first, so that the user's own mappings win.
        if let Some(flag) = self.script.debug_prefix_map.filter(|_| index == 0) {
            words.push(format!("${{moved:+\"{flag}$mirror=\"}}").into());
        }
        for (before, word) in job.words.iter().zip(arguments) {
            let is_macro = before == "-D" || word.as_bytes().starts_with(b"-D");
            words.push(if is_macro {
                quote::shell(word)
            } else {
                self.argument(word.as_bytes(), &job.folder)
            });
        }
        words.push(format!(") >\"$logs/{index}.out\" 2>\"$logs/{index}.err\"\nfinished $?").into());
        words.join(&b' ')
    }

    /// The word for the shell, with a prefix before the first absolute path that is in the mirror.
    fn argument(&mut self, word: &[u8], folder: &Path) -> Vec<u8> {
        for range in path_candidates(word) {
            let path = Path::new(OsStr::from_bytes(&word[range.clone()]));
            if !self.is_mirrored(&folder.join(path)) {
                continue;
            }
            self.mirror.add_way_to(&folder.join(path));
            if path.is_absolute() {
                let [before, rest] = [&word[..range.start], &word[range.start..]]
                    .map(|part| quote::shell(OsStr::from_bytes(part)));
                return [before, self.prefix(path).into_bytes(), rest].concat();
            }
        }
        quote::shell(OsStr::from_bytes(word))
    }

    /// An input, a folder on the way to one, or a file that a job is going to write.
    fn is_mirrored(&self, path: &Path) -> bool {
        let real = paths::real(path);
        let is_in_own_folder = real
            .parent()
            .is_some_and(|parent| parent != "/" && self.mirror.has(parent));
        self.mirror.has(&real)
            || (is_in_own_folder
                && (!real.exists() || self.script.outputs.iter().any(|output| output == path)))
    }

    /// The shell's expression for what comes before the absolute `path`.
    fn prefix(&mut self, path: &Path) -> String {
        // Sandboxes bring a /tmp of their own.
        let depth = if path.starts_with("/tmp") { 3 } else { 2 };
        let anchor: PathBuf = path.components().take(depth).collect();
        let index = self
            .anchors
            .iter()
            .position(|known| *known == anchor)
            .unwrap_or_else(|| {
                self.anchors.push(anchor);
                self.anchors.len() - 1
            });
        format!("\"$prefix{index}\"")
    }
}

/// Where a word may hold a path: as a whole, after an option such as `-I`, or between `=` and `,`.
/// The earliest come first, and of those the longest.
fn path_candidates(word: &[u8]) -> Vec<std::ops::Range<usize>> {
    let separators: Vec<_> = memchr::memchr2_iter(b'=', b',', word).collect();
    let first = match word {
        [b'-', b'I' | b'J', ..] => Some(2),
        [b'-', ..] => None,
        _ => Some(0),
    };
    let starts = first.into_iter().chain(
        separators
            .iter()
            .map(|at| at + 1)
            .filter(|at| word.get(*at) == Some(&b'/')),
    );
    let ends = || {
        [word.len()]
            .into_iter()
            .chain(separators.iter().rev().copied())
    };
    starts
        .flat_map(|start| {
            ends()
                .filter(move |end| *end > start)
                .map(move |end| start..end)
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_looked_for_where_compilers_take_them() {
        let found = |word: &'static str| {
            path_candidates(word.as_bytes())
                .into_iter()
                .map(|range| &word[range])
                .collect::<Vec<_>>()
        };
        assert_eq!(found("-I/a,b"), ["/a,b", "/a"]);
        assert_eq!(
            found("--image=file=/a,kind=x"),
            ["/a,kind=x", "/a,kind", "/a"]
        );
        assert_eq!(found("../a.f90"), ["../a.f90"]);
        assert!(found("-march=native").is_empty());
    }
}
