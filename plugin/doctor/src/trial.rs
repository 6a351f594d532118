//! A scratch folder in which samples are compiled by the compiler alone, and predicted by fortmod.

use fortmod_compile::is_generated_interface;
use fortmod_probe::{Invocation, process};
use fortmod_scanner::{
    CompilerArgs, Diagnostic, Layout, Options, Result, files,
    modules::{graph::Context, prediction::predict},
    toolchain::{
        args::Argument,
        family::{Conventions, Variants},
    },
    words::{self, shell_words},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    fs::DirEntry,
    path::{Path, PathBuf},
};

pub enum Outcome {
    /// With what was seen.
    Agrees(String),
    /// With the reason.
    Skipped(String),
    /// With the prediction, what happened, and how to repeat it.
    Mismatch(String),
}

/// For a report.
pub fn listed<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<_> = items
        .into_iter()
        .map(|item| item.as_ref().to_owned())
        .collect();
    if items.is_empty() {
        "none".into()
    } else {
        items.join(", ")
    }
}

/// The folders of a trial, each with its name in a report.
pub const PLACES: [(&str, &str); 4] = [
    ("work", "working folder"),
    ("source", "source's folder"),
    ("include", "-I"),
    (MODULES, "module folder"),
];
pub const MODULES: &str = "modules";

/// With these a sound sample would be rejected.
const STRICTNESS: &[&str] = &["-std", "-stand", "-Werror", "-pedantic"];

/// The user's command without what names files, and with paths that hold in any folder.
pub fn without_files(invocation: &Invocation) -> Invocation {
    let mut args = invocation.args.with_absolute_paths();
    args.arguments.retain(|argument| {
        let option = argument.option.as_str();
        !(argument.is_for_linker()
            || invocation.args.names_module_folder(argument)
            || argument.stops_before_analysis()
            || argument.stops_after_analysis()
            || ["-c", "-S", "-o", "-MD", "-MMD", "-MF", "-MT", "-MQ", "-MP"].contains(&option)
            || STRICTNESS.iter().any(|start| option.starts_with(start)))
    });
    invocation.with_args(args)
}

pub struct Trial<'a> {
    invocation: &'a Invocation,
    pub options: &'a Options,
    scratch: tempfile::TempDir,
}

/// One compile of one sample.
pub struct Compile {
    pub invocation: Invocation,
    pub source: PathBuf,
    text: String,
}

/// The compiler's errors, if it failed.
pub type Rejection = Option<String>;

/// Contents by name.
pub type ModuleFiles = BTreeMap<String, Vec<u8>>;

impl<'a> Trial<'a> {
    pub fn new(invocation: &'a Invocation, options: &'a Options) -> Result<Self> {
        let trial = Self {
            invocation,
            options,
            scratch: files::scratch_folder()?,
        };
        for (folder, _) in PLACES {
            files::create_folder(&trial.path(folder))?;
        }
        Ok(trial)
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.scratch.path().join(relative)
    }

    pub fn conventions(&self) -> &'static Conventions {
        self.invocation.args.family.conventions()
    }

    /// Writes a sample, and gives the command that compiles it for the host.
    pub fn prepare(&self, name: &str, text: &str, more: &[&str]) -> Result<Compile> {
        let is_for_host = |argument: &Argument| {
            !argument.selects_offload() && argument.language() != Some("cuda")
        };
        self.prepare_with(
            self.invocation.args.words_where(is_for_host),
            name,
            text,
            more,
        )
    }

    pub fn prepare_for_all_targets(
        &self,
        name: &str,
        text: &str,
        more: &[&str],
    ) -> Result<Compile> {
        self.prepare_with(self.invocation.args.words(), name, text, more)
    }

    fn prepare_with(
        &self,
        mut arguments: Vec<OsString>,
        name: &str,
        text: &str,
        more: &[&str],
    ) -> Result<Compile> {
        let conventions = self.conventions();
        let source = self.path("source").join(name);
        files::write_atomically(&source, text.as_bytes())?;
        let (relative_source, modules) = (format!("../source/{name}"), format!("../{MODULES}"));
        let object = format!("{name}.o");
        let files = [
            "-I../include",
            conventions.module_folder_flags[0],
            &modules,
            "-c",
            &relative_source,
            "-o",
            &object,
        ];
        arguments.extend(words::owned(
            [more, conventions.module_writing_flags, &files].concat(),
        ));
        let args =
            CompilerArgs::parse(self.invocation.args.family, &arguments, &self.path("work"))?;
        Ok(Compile {
            invocation: self.invocation.with_args(args),
            source,
            text: text.into(),
        })
    }

    pub fn make_sure_that_it_compiles(&self) -> Result<()> {
        let compile = self.prepare(
            "sample.f90",
            "      subroutine nothing()\n      end subroutine\n",
            &[],
        )?;
        match self.run(&compile)? {
            None => Ok(()),
            Some(errors) => Err(Diagnostic::unable(format!(
                "the compiler fails on an empty subroutine:\n{errors}"
            ))
            .help(format!(
                "correct the flags; fortmod ran `{}`",
                shell_words(&compile.invocation.words())
            ))),
        }
    }

    /// Whether the compile succeeds, and all that it prints.
    pub fn messages(&self, compile: &Compile) -> Result<(bool, Vec<u8>)> {
        let output = process::ask(
            &compile.invocation.words(),
            &self.path("work"),
            Some(self.scratch.path()),
        )?;
        Ok((
            output.status.success(),
            [output.stderr, output.stdout].concat(),
        ))
    }

    pub fn run(&self, compile: &Compile) -> Result<Rejection> {
        let (succeeded, messages) = self.messages(compile)?;
        let errors = process::errors_in(&messages);
        Ok((!succeeded).then(|| Vec::from_iter(errors.lines().take(6)).join("\n")))
    }

    pub fn must_run(&self, compile: &Compile) -> Result<()> {
        match self.run(compile)? {
            None => Ok(()),
            Some(errors) => Err(compile.fault(&rejection(&errors))),
        }
    }

    pub fn context(&self, compile: &Compile) -> Result<Context> {
        // Device flags would find no device in a command for the host.
        compile.invocation.context(&Options {
            family: self.options.family,
            ..Options::default()
        })
    }

    /// The files that fortmod expects, by the compiler's names for them.
    pub fn predict(&self, compile: &Compile) -> Result<BTreeSet<String>> {
        let context = self.context(compile)?;
        let naming = context.toolchain.naming();
        let mut names = BTreeSet::new();
        let scans = context.scanner.scan(&compile.source)?;
        for (facts, scan) in context.toolchain.targets.iter().zip(scans) {
            for file in predict(naming, &scan)
                .into_iter()
                .filter(|file| file.is_certain)
            {
                names.extend(naming.placeholder_file(&file.provided.name));
                // Left to itself, even a driver that writes variants has one name for a submodule.
                let has_variant = self.conventions().variants == Variants::WrittenByDriver
                    && file.provided.name.as_submodule().is_none();
                let variant = Layout::Driver.artifact(&file.name, &facts.target);
                names.insert(match variant {
                    Some(variant) if has_variant => variant,
                    _ => file.name,
                });
            }
        }
        Ok(names)
    }

    pub fn names_in(&self, folder: &str) -> Result<BTreeSet<String>> {
        let path = self.path(folder);
        let entries = std::fs::read_dir(&path).map_err(Diagnostic::io("list", &path))?;
        let name = |entry: DirEntry| entry.file_name().to_string_lossy().into_owned();
        Ok(entries.flatten().map(name).collect())
    }

    /// Removes the module files from every place, and returns their contents by name. One that lies
    /// outside the module folder has its place after its name.
    pub fn take_module_files(&self) -> Result<ModuleFiles> {
        let mut taken = ModuleFiles::new();
        for (folder, place) in PLACES {
            for name in self.names_in(folder)? {
                let ends_with = |end| name.to_ascii_lowercase().ends_with(end);
                if !["mod", "sub", "modmic"].into_iter().any(ends_with) || ends_with(".fortmod") {
                    continue;
                }
                let path = self.path(folder).join(&name);
                let contents = files::read(&path)?;
                files::remove(&path)?;
                if folder != MODULES {
                    taken.insert(format!("{name} (in the {place})"), contents);
                } else if !is_generated_interface(&path) {
                    taken.insert(name, contents);
                }
            }
        }
        Ok(taken)
    }

    /// Holds the module files that a sample gives against the prediction. The error is the
    /// compiler's, if it rejects the sample.
    pub fn compare(&self, compile: &Compile) -> Result<std::result::Result<Outcome, String>> {
        let predicted = self.predict(compile)?;
        let rejection = self.run(compile)?;
        let written = BTreeSet::from_iter(self.take_module_files()?.into_keys());
        if let Some(errors) = rejection {
            return Ok(Err(errors));
        }
        if written == predicted {
            return Ok(Ok(Outcome::Agrees(listed(written))));
        }
        let (missing, unexpected) = (
            listed(predicted.difference(&written)),
            listed(written.difference(&predicted)),
        );
        Ok(Ok(compile.mismatch(&format!(
            "predicted, but not written: {missing}\nwritten, but not predicted: {unexpected}"
        ))))
    }
}

impl Compile {
    /// An examination that ends with this counts as a mismatch.
    pub fn fault(&self, what: &str) -> Diagnostic {
        const MOST_LINES: usize = 16;
        let mut report = format!("{what}\ncommand: {}", shell_words(&self.invocation.words()));
        if self.text.lines().count() <= MOST_LINES {
            report += &format!("\nsource:\n{}", self.text.trim_end());
        }
        Diagnostic::fault(report)
    }

    pub fn mismatch(&self, what: &str) -> Outcome {
        Outcome::Mismatch(self.fault(what).message)
    }

    pub fn rejected(&self, errors: &str) -> Outcome {
        self.mismatch(&rejection(errors))
    }
}

pub fn rejection(errors: &str) -> String {
    format!("the compiler rejects the sample:\n{errors}")
}
