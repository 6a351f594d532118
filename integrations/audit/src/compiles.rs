//! Finds the Fortran compiles among a manifest's commands, and the real source behind each.

use crate::build::Compile;
use fortmod_cmake::directory::Settings;
use fortmod_compile::Phase;
use fortmod_ninja::reader::{EdgeId, Manifest};
use fortmod_probe::{
    Invocation,
    call::{Call, CallReader, ReadOptions, has_compiler_name, without_files},
    shell,
};
use fortmod_scanner::{
    Diagnostic, Options, Result,
    modules::suffixes::is_module_file,
    paths,
    toolchain::{args::Argument, family::is_fortran_source},
    words::{self, split_gnu_words},
};
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

pub struct Finder<'a> {
    pub manifest: &'a Manifest,
    pub reader: &'a mut CallReader,
    pub read_options: ReadOptions,
}

/// One run of a Fortran compiler within an edge's command.
struct Run {
    call: Call,
    invocation: Invocation,
    options: Options,
}

impl Finder<'_> {
    /// Also returns the edges that seem to compile Fortran in a way that cannot be followed.
    pub fn find(&mut self) -> (Vec<Compile>, Vec<Diagnostic>) {
        let (mut compiles, mut unknown) = (Vec::<Compile>::new(), Vec::new());
        for (id, edge) in self.manifest.edges.iter().enumerate() {
            let is_hooked = edge.rule == "fortmod"
                && edge.outputs.iter().all(|path| {
                    path.extension()
                        .is_some_and(|end| end == "o" || end == "obj")
                });
            // The hook's other edges plan, or repeat the command of an object.
            if edge.rule == "fortmod" && !is_hooked {
                continue;
            }
            let has_fortran_rule =
                is_hooked || edge.rule.to_lowercase().starts_with("fortran_compiler");
            let is_compiler_output = |path: &PathBuf| {
                is_module_file(path)
                    || path
                        .extension()
                        .is_some_and(|end| end == "o" || end == "obj")
            };
            let reads_fortran = edge.inputs.iter().any(|path| is_fortran_source(path));
            let seems_to_compile = has_fortran_rule
                || (edge.rule != "phony"
                    && reads_fortran
                    && edge.outputs.iter().any(is_compiler_output));
            match self.compiles_of(id, has_fortran_rule) {
                Ok(found) if found.is_empty() && seems_to_compile => unknown.push(
                    Diagnostic::unable("this step seems to compile Fortran, but its command names no compiler and source")
                        .at(edge.at.clone(), "")
                        .help("run `fortmod check` on the sources, with the flags that the step uses"),
                ),
                Ok(found) => compiles.extend(found),
                Err(error) if seems_to_compile && !unknown.contains(&error) => unknown.push(error),
                Err(error) => tracing::debug!("no compile at {}: {}", edge.at, error.message),
            }
        }
        (compiles, unknown)
    }

    fn compiles_of(&mut self, edge: EdgeId, has_fortran_rule: bool) -> Result<Vec<Compile>> {
        let mut compiles = Vec::new();
        for run in self.runs(edge, has_fortran_rule)? {
            let args = &run.invocation.args;
            if !run.invocation.analyses() {
                continue;
            }
            for source in run.sources(has_fortran_rule) {
                let mut compile = Compile {
                    launcher: run.call.fortmod_words().map(words::owned),
                    has_depfile: (args.has("-MD") || args.has("-MMD"))
                        && !self.manifest.variable(edge, "depfile").is_empty(),
                    ..Compile::new(edge, source, run.invocation.clone(), run.options.clone())
                };
                let phases = [
                    ("--phase=modules", Phase::Modules),
                    ("--phase=object", Phase::Object),
                ];
                let named = phases
                    .into_iter()
                    .find(|(option, _)| compile.has_fortmod_option(option));
                compile.phase = named.map_or(Phase::Whole, |(_, phase)| phase);
                // The object phase reads what the modules phase of the same source does.
                if let Some([step, _, settings, ..]) = run.call.fortmod_words()
                    && step == "cmake-step"
                {
                    compile.options = Settings::load(settings.as_ref())?.options;
                    (compile.is_hooked, compile.preprocesses_all) = (true, true);
                } else if compile.phase != Phase::Object
                    && let Some(producer) = self.manifest.producer(&compile.source)
                {
                    self.find_real_source(producer, &run, &mut compile)?;
                }
                compiles.push(compile);
            }
        }
        Ok(compiles)
    }

    /// CMake preprocesses in one edge, which has the definitions, and compiles the result in
    /// another.  `producer` is the first edge.
    fn find_real_source(
        &mut self,
        producer: EdgeId,
        run: &Run,
        compile: &mut Compile,
    ) -> Result<()> {
        let manifest = self.manifest;
        let is_scanned = manifest
            .variable(producer, "command")
            .contains("cmake_ninja_depends");
        let is_preprocessor = |first: &Run| {
            first.call.program == run.call.program && (is_scanned || !first.invocation.analyses())
        };
        // A producer that is no compiler, such as a generator, leaves the source as it is.
        let earlier_runs = self.runs(producer, is_scanned).unwrap_or_default();
        if let Some(first) = earlier_runs.into_iter().find(is_preprocessor)
            && let [source] = &first.sources(is_scanned)[..]
        {
            let (early, late) = (&first.invocation.args, &run.invocation.args);
            let is_for_modules = |a: &Argument| a.option == "-I" || late.names_module_folder(a);
            let added = late.words_where(|a| is_for_modules(a) && !early.arguments.contains(a));
            compile.invocation.args = without_files(early).followed_by(&added)?;
            compile.source = source.clone();
            compile.preprocessed_once = true;
        }
        Ok(())
    }

    /// With `is_fortran`, the edge is known to run a compiler, whatever its source is called.
    fn runs(&mut self, edge: EdgeId, is_fortran: bool) -> Result<Vec<Run>> {
        let manifest = self.manifest;
        // Ninja writes this file just before the command runs.
        let response = format!("@{}", manifest.variable(edge, "rspfile"));
        let expand = |word: &shell::Word| match word.value == *response {
            true => split_gnu_words(manifest.variable(edge, "rspfile_content")),
            false => vec![word.value.clone()],
        };
        let mut runs = Vec::new();
        for command in shell::parse(manifest.variable(edge, "command").as_bytes()).commands {
            let words = Vec::from_iter(
                command
                    .assignments
                    .iter()
                    .chain(&command.words)
                    .flat_map(expand),
            );
            let (Some(call), Some(folder)) = (Call::split(&words), &command.folder()) else {
                continue;
            };
            let has_argument = |is_it: fn(&OsString) -> bool| call.arguments.iter().any(is_it);
            let has_source = is_fortran
                || has_argument(|word| {
                    is_fortran_source(word.as_ref()) || words::starts_with(word, "@")
                });
            // Only these are asked for their version: any other program might do its work instead.
            let is_compiler = has_compiler_name(&call.program)
                || has_argument(|word| word == "-c" || word == "-fsyntax-only")
                || (is_fortran && runs.is_empty() && has_argument(|word| word == "-o"));
            if !has_source || !is_compiler {
                continue;
            }
            let options = match call.fortmod_words() {
                Some(words) => (self.read_options)(words)?,
                None => Options::default(),
            };
            let folder = paths::real(&paths::absolute(&manifest.folder, folder));
            runs.push(Run {
                invocation: self.reader.invocation(&call, &folder, &options)?,
                call,
                options,
            });
        }
        Ok(runs)
    }
}

impl Run {
    /// With `is_fortran`, every input is a source if none is one by its name.
    fn sources(&self, is_fortran: bool) -> Vec<PathBuf> {
        let mut sources =
            Vec::from_iter(self.invocation.sources().into_iter().map(|(_, path)| path));
        if sources.is_empty() && is_fortran {
            sources.extend(self.invocation.inputs());
        }
        // The file's own name stays: its extension counts, also where it is a link.
        let resolve = |path: &Path| {
            let path = self.invocation.args.working_folder.join(path);
            Some(paths::real(path.parent()?).join(path.file_name()?))
        };
        sources.into_iter().filter_map(resolve).collect()
    }
}
