//! Finds the Fortran compiles among a manifest's commands, and the real source behind each.

use fortmod_cmake::{launch, load_options};
use fortmod_ninja::reader::{EdgeId, Manifest};
use fortmod_scanner::{
    CompilerArgs, Diagnostic, Family, Result, paths,
    toolchain::{args::Argument, family::is_fortran_source},
    words::split_gnu_words,
};
use std::path::{Path, PathBuf};

/// Parts of the names of compilers, for a command that compiles and links at once.
const COMPILER_NAMES: &[&str] = &["fortran", "flang", "ifx", "ifort", "ftn", "mpif"];

/// One source's compile.
pub struct Compile {
    pub edge: EdgeId,
    /// The user's file, also where the compiler gets a preprocessed copy.
    pub source: PathBuf,
    /// Without launchers.
    pub compiler: Vec<String>,
    /// What compiles `source`, without inputs and outputs.
    pub flags: Vec<std::ffi::OsString>,
    pub folder: PathBuf,
    /// The words between `fortmod` and the compiler, where that is the launcher.
    pub fortmod: Option<Vec<String>>,
    /// Every target gets the text that was preprocessed for the host.
    pub preprocessed_once: bool,
    /// fortmod's CMake files are at work, and not only its launcher.
    pub is_hooked: bool,
    /// The compiler lists the modules that it reads in the edge's depfile.
    pub has_depfile: bool,
}

impl Compile {
    pub fn has_fortmod_option(&self, option: &str) -> bool {
        self.fortmod.iter().flatten().any(|word| word == option)
    }
}

/// One program's run within a shell command.
struct Run {
    compiler: Vec<String>,
    fortmod: Option<Vec<String>>,
    args: CompilerArgs,
}

/// Also returns the edges that seem to compile Fortran in a way that cannot be followed.
pub fn find(manifest: &Manifest) -> (Vec<Compile>, Vec<Diagnostic>) {
    let (mut compiles, mut unknown) = (Vec::new(), Vec::new());
    for (id, edge) in manifest.edges.iter().enumerate() {
        let has_rule = edge.rule.to_lowercase().starts_with("fortran_compiler");
        let is_built = |path: &PathBuf| {
            let extension = path.extension().and_then(|text| text.to_str());
            matches!(extension, Some("o" | "obj" | "mod" | "smod"))
        };
        let reads_fortran = edge.inputs.iter().any(|path| is_fortran_source(path));
        let seems_to = has_rule
            || (edge.rule != "phony" && reads_fortran && edge.outputs.iter().any(is_built));
        match compiles_of(manifest, id, has_rule) {
            Ok(found) if found.is_empty() && seems_to => unknown.push(
                Diagnostic::unable("this step seems to compile Fortran, but its command names no compiler and source")
                    .at(edge.at.clone(), "")
                    .help("run `fortmod check` on the sources, with the flags that the step uses"),
            ),
            Ok(found) => compiles.extend(found),
            Err(error) => unknown.extend(seems_to.then_some(error)),
        }
    }
    (compiles, unknown)
}

fn compiles_of(manifest: &Manifest, edge: EdgeId, has_rule: bool) -> Result<Vec<Compile>> {
    let mut compiles = Vec::new();
    for run in runs(manifest, edge)? {
        let name = run.compiler.last().and_then(|word| word.rsplit('/').next());
        let is_compiler = COMPILER_NAMES
            .iter()
            .any(|part| name.is_some_and(|name| name.contains(part)));
        let compiles_text = is_compiler || run.args.has("-c") || run.args.has("-fsyntax-only");
        // The object phase reads what the modules phase of the same source does, and writes no module.
        let is_second = run
            .fortmod
            .iter()
            .flatten()
            .any(|word| word == "--phase=object");
        if !compiles_text || run.args.has("-E") {
            continue;
        }
        for source in run.sources(has_rule) {
            let mut compile = Compile {
                edge,
                compiler: run.compiler.clone(),
                flags: run.args.words_where(is_flag),
                folder: run.args.working_folder.clone(),
                fortmod: run.fortmod.clone(),
                preprocessed_once: false,
                is_hooked: false,
                has_depfile: (run.args.has("-MD") || run.args.has("-MMD"))
                    && !manifest.variable(edge, "depfile").is_empty(),
                source,
            };
            if !is_second {
                see_through_preprocessing(manifest, &run, &mut compile)?;
            }
            compiles.push(compile);
        }
    }
    Ok(compiles)
}

fn is_flag(argument: &Argument) -> bool {
    !(argument.is_for_linker()
        || matches!(
            argument.option.as_str(),
            "-o" | "-c" | "-E" | "-fsyntax-only"
        )
        || argument.option.starts_with("-M"))
}

/// CMake preprocesses in one edge, which has the definitions, and compiles the result in another.
fn see_through_preprocessing(manifest: &Manifest, run: &Run, compile: &mut Compile) -> Result<()> {
    let Some(earlier) = manifest.producer(&compile.source) else {
        return Ok(());
    };
    if let Some([cmake, step, options, ..]) = run.fortmod.as_deref()
        && (cmake == "cmake" && step == "compile")
    {
        let options = load_options(Path::new(options))?.to_words();
        see_through_hook(manifest, earlier, options, compile);
        return Ok(());
    }
    let is_scanned = manifest
        .variable(earlier, "command")
        .contains("cmake_ninja_depends");
    let is_preprocessor =
        |first: &Run| first.args.has("-E") && first.compiler.last() == run.compiler.last();
    if let Some(first) = runs(manifest, earlier)?.into_iter().find(is_preprocessor)
        && let [source] = &first.sources(is_scanned)[..]
    {
        let is_for_modules = |a: &Argument| a.option == "-I" || run.args.names_module_folder(a);
        let lacks = |a: &Argument| is_for_modules(a) && !first.args.arguments.contains(a);
        compile.flags = [first.args.words_where(is_flag), run.args.words_where(lacks)].concat();
        compile.source = source.clone();
        compile.preprocessed_once = true;
    }
    Ok(())
}

/// Under the hook the compiler is named a stub, and the `earlier` edge names the source.
fn see_through_hook(
    manifest: &Manifest,
    earlier: EdgeId,
    options: Vec<String>,
    compile: &mut Compile,
) {
    let object = &manifest.edges[compile.edge].outputs[0];
    compile
        .flags
        .extend(launch::added_flag(object).map(Into::into));
    compile.source = manifest.edges[earlier]
        .inputs
        .first()
        .cloned()
        .unwrap_or_default();
    (compile.fortmod, compile.is_hooked) = (Some(options), true);
}

impl Run {
    /// With `is_fortran`, every input is a source, whatever its extension.
    fn sources(&self, is_fortran: bool) -> Vec<PathBuf> {
        let inputs = || self.args.arguments.iter().filter_map(Argument::input);
        let by_name = inputs().any(is_fortran_source);
        let sources = inputs().filter(|path| is_fortran_source(path) || (is_fortran && !by_name));
        // The file's own name stays: its extension counts, also where it is a link.
        let resolve = |path: &Path| {
            let path = self.args.working_folder.join(path);
            Some(paths::real(path.parent()?).join(path.file_name()?))
        };
        sources.filter_map(resolve).collect()
    }
}

fn runs(manifest: &Manifest, edge: EdgeId) -> Result<Vec<Run>> {
    let command = manifest.variable(edge, "command");
    // Ninja writes this file just before the command runs.
    let response = format!("@{}", manifest.variable(edge, "rspfile"));
    let mut words = Vec::new();
    for word in shlex::split(&command).unwrap_or_default() {
        match word == response {
            true => words.extend(fortmod_scanner::words::to_text(split_gnu_words(
                manifest.variable(edge, "rspfile_content"),
            ))?),
            false => words.push(word),
        }
    }
    let (mut runs, mut folder) = (Vec::new(), manifest.folder.clone());
    for words in words.split(|word| matches!(word.as_str(), "&&" | "||" | ";" | "|")) {
        let is_redirection =
            |word: &String| word.trim_start_matches(['1', '2']).starts_with(['>', '<']);
        let words = &words[..words.iter().position(is_redirection).unwrap_or(words.len())];
        match words {
            [cd, to] if cd == "cd" => folder = paths::real(&paths::absolute(&folder, to)),
            _ => runs.extend(run(words, &folder)?),
        }
    }
    Ok(runs)
}

fn run(words: &[String], folder: &Path) -> Result<Option<Run>> {
    let start = words
        .iter()
        .rposition(|word| word == "--")
        .map_or(0, |at| at + 1);
    let (launcher, mut words) = words.split_at(start);
    let is_fortmod = |word: &String| {
        Path::new(word)
            .file_name()
            .is_some_and(|name| name == "fortmod")
    };
    let fortmod = launcher
        .iter()
        .position(is_fortmod)
        .map(|at| launcher[at + 1..].to_vec());
    if let [_, flag, tool, rest @ ..] = words
        && flag == "-E"
        && (tool == "env" || tool == "time")
    {
        words = rest;
    }
    let is_argument =
        |word: &String| word.starts_with(['-', '@']) || is_fortran_source(Path::new(word));
    let (programs, arguments) =
        words.split_at(words.iter().position(is_argument).unwrap_or(words.len()));
    let Some((program, before)) = programs.split_last() else {
        return Ok(None);
    };
    let variables: Vec<_> = before
        .iter()
        .filter(|word| word.contains('='))
        .cloned()
        .collect();
    let env = (!variables.is_empty()).then(|| "env".to_owned());
    Ok(Some(Run {
        compiler: env
            .into_iter()
            .chain(variables)
            .chain([program.clone()])
            .collect(),
        fortmod,
        // The family is not known yet. flang's options take in gfortran's.
        args: CompilerArgs::parse(Family::Flang, arguments, folder)?,
    }))
}
