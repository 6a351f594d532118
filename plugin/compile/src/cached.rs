//! Keys a compile for the cache, by all that decides its result and no more.

use crate::{
    Outcome, Phase,
    plan::Plan,
    prune::Basis,
    run::{Products, Workspace, text},
};
use fortmod_cache::{Cache, Entry};
use fortmod_scanner::Digest;
use fortmod_scanner::{Family, paths, toolchain::args::Argument};
use memchr::memmem;
use std::{os::unix::fs::MetadataExt, path::Path};

/// With these the compiler reads or writes files that the key does not cover.
const UNTRACKED_FILES: &[&str] = &[
    "-include",
    "-imacros",
    "-fauto-profile",
    "-fplugin",
    "-fpass-plugin",
    "-specs",
    "--specs",
    "--config",
    "-fsanitize-ignorelist",
    "-fopt-info",
    "-wrapper",
    "-fpre-include",
    "-load",
    "-Xflang",
    "-Xassembler",
];
const CLOCK_MACROS: &[&str] = &["__DATE__", "__TIME__", "__TIMESTAMP__"];

/// How much about the place of a compile its result depends on.
#[derive(Clone, Copy, PartialEq, Hash)]
enum Dependence {
    /// The files' names alone.
    Nothing,
    /// The paths as the command spells them.
    Spelling,
    /// The absolute paths, and with offload the source's inode, which is in each kernel's name.
    Place,
}

pub struct Cached<'a> {
    plan: &'a Plan<'a>,
    cache: Cache,
    /// Whether a source can put its own path or flags into a constant.
    quotes_command: bool,
}

impl<'a> Cached<'a> {
    /// None where the result depends on more than fortmod can see.
    pub fn new(plan: &'a Plan<'a>, cache: Cache) -> Option<Self> {
        let mut texts = plan
            .inputs
            .texts
            .iter()
            .map(|(path, _)| std::fs::read(path).ok())
            .collect::<Option<Vec<_>>>()?;
        texts.push(format!("{:?} {:?}", plan.args.words(), plan.request.options).into_bytes());
        let holds = |mark: &str| {
            texts
                .iter()
                .any(|text| memmem::find(text, mark.as_bytes()).is_some())
        };
        let is_cacheable = matches!(plan.toolchain.family, Family::Gfortran | Family::Flang)
            && plan.can_move_object()
            && plan.knows_every_input()
            && !plan.has_option_starting(UNTRACKED_FILES)
            && !CLOCK_MACROS.iter().any(|mark| holds(mark));
        let names_options = texts
            .iter()
            .any(|text| memmem::find(&text.to_ascii_lowercase(), b"compiler_options").is_some());
        is_cacheable.then(|| Self {
            plan,
            cache,
            quotes_command: names_options || holds("__FILE__") || holds("__BASE_FILE__"),
        })
    }

    pub fn restore(&self, workspace: &Workspace) -> Option<(Products, Option<Basis>)> {
        let levels = [Dependence::Nothing, Dependence::Spelling, Dependence::Place];
        let entry = levels
            .into_iter()
            .find_map(|level| self.cache.load(self.key(level)));
        // The object phase asks for the same entry again.
        if self.plan.request.phase != Phase::Modules {
            self.cache.count(entry.is_some());
        }
        let Entry {
            object,
            modules,
            stdout,
            stderr,
            pruning,
        } = entry?;
        if self.plan.request.phase != Phase::Modules {
            std::fs::write(workspace.object.as_ref()?, object).ok()?;
        }
        let said = Outcome {
            stdout,
            stderr,
            ..Outcome::default()
        };
        Some((
            Products { modules, said },
            serde_json::from_slice(&pruning).ok(),
        ))
    }

    pub fn store(
        &self,
        workspace: &Workspace,
        products: &Products,
        basis: Option<&Basis>,
    ) -> Option<()> {
        let path = workspace
            .object
            .as_ref()
            .filter(|_| self.plan.request.phase != Phase::Modules)?;
        let has_side_outputs = std::fs::read_dir(path.parent()?).ok()?.count() > 1;
        let entry = Entry {
            object: std::fs::read(path).ok().filter(|_| !has_side_outputs)?,
            modules: products.modules.clone(),
            stdout: products.said.stdout.clone(),
            stderr: products.said.stderr.clone(),
            pruning: serde_json::to_vec(&basis).ok()?,
        };
        self.cache.store(self.key(self.dependence(&entry)), &entry)
    }

    /// Looks for paths in the result. Where they could be hidden, it is taken to hold them.
    fn dependence(&self, entry: &Entry) -> Dependence {
        let plan = self.plan;
        let outputs = || {
            [&entry.object, &entry.stdout, &entry.stderr]
                .into_iter()
                .chain(entry.modules.iter().flat_map(|files| files.values()))
        };
        let holds =
            |mark: &str| outputs().any(|bytes| memmem::find(bytes, mark.as_bytes()).is_some());
        let texts = || plan.inputs.texts.iter().map(|(path, _)| path.as_path());
        // Compilers prefer the shell's spelling of the working folder.
        let mut folders = [plan.request.invocation.args.working_folder.as_path()]
            .into_iter()
            .chain(plan.source.parent())
            .map(text)
            .chain(std::env::var("PWD"));
        let has_debug_information = plan.has_option_starting(&["-g"]);
        let is_compressed =
            has_debug_information && !holds("GNU Fortran") && !holds("flang version");
        if plan.toolchain.has_devices()
            || plan.has_option_starting(&["-flto", "-emit-llvm", "-fembed-bitcode"])
            || is_compressed
            || holds(".gnu.offload_lto")
            || folders.any(|folder| holds(&folder))
        {
            Dependence::Place
        } else if has_debug_information
            || self.quotes_command
            || !(entry.stdout.is_empty() && entry.stderr.is_empty())
            || !text(&plan.source_word).contains('/')
            || texts().any(|path| holds(&format!("/{}", file_name(path))))
        {
            Dependence::Spelling
        } else {
            Dependence::Nothing
        }
    }

    fn key(&self, level: Dependence) -> Digest {
        let Plan {
            request,
            args,
            inputs,
            source,
            ..
        } = self.plan;
        let is_path = |argument: &Argument| {
            ["", "-I", "-o"].contains(&argument.option.as_str())
                || args.names_module_folder(argument)
        };
        let mut words =
            args.words_where(|argument| level != Dependence::Nothing || !is_path(argument));
        // Mapping a checkout's path away is how users ask for results that do not depend on it.
        for word in words.iter_mut().filter(|_| level != Dependence::Place) {
            if let Some((option, mapping)) = word.to_string_lossy().split_once("-prefix-map=")
                && let Some((old, new)) = mapping
                    .split_once('=')
                    .filter(|(old, _)| old.starts_with('/'))
            {
                let ends_in_slash = old.ends_with('/');
                *word = format!(
                    "{option} {} {ends_in_slash} {new}",
                    text(&paths::relative(
                        &request.invocation.args.working_folder,
                        Path::new(old)
                    ))
                )
                .into();
            }
        }
        let texts: Vec<_> = inputs
            .texts
            .iter()
            .map(|(path, digest)| (file_name(path), digest))
            .collect();
        let place = (level == Dependence::Place).then(|| {
            let has_kernels =
                self.plan.toolchain.family == Family::Flang && self.plan.toolchain.has_devices();
            let inode = source
                .metadata()
                .ok()
                .filter(|_| has_kernels)
                .map(|file| (file.dev(), file.ino()));
            (
                &request.invocation.args.working_folder,
                &inputs.texts,
                inode,
            )
        });
        let more = (
            &request.invocation.compiler.words()[1..],
            &request.launcher,
            &request.options.device_flags,
            &request.options.target_flags,
        );
        Digest::of_value(&(
            level,
            &inputs.compiler,
            words,
            more,
            texts,
            &inputs.modules,
            place,
        ))
    }
}

fn file_name(path: &Path) -> String {
    text(Path::new(path.file_name().unwrap_or_default()))
}
