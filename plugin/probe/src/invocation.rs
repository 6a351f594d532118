//! A compiler's command line, parsed once by its family's table. Every reader of one uses this.

use crate::{Compiler, identity::Identity, probe};
use fortmod_scanner::{
    CompilerArgs, Diagnostic, Family, Options, Result, Toolchain,
    modules::graph::Context,
    paths,
    toolchain::{args::Argument, family::is_fortran_source, flags::Property},
};
use std::{
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Invocation {
    pub compiler: Compiler,
    /// Also holds the family and the working folder.
    pub args: CompilerArgs,
}

impl Invocation {
    /// Reads a whole command. `named` is the family that the user gave with `--family`.
    pub fn read(
        command: &[impl AsRef<OsStr>],
        folder: &Path,
        named: Option<Family>,
    ) -> Result<Self> {
        let (compiler, arguments) = Compiler::split(command, folder)?;
        Self::new(&compiler, arguments, folder, named)
    }

    /// An error if the compiler is of no known family.
    pub fn new(
        compiler: &Compiler,
        arguments: &[impl AsRef<OsStr>],
        folder: &Path,
        named: Option<Family>,
    ) -> Result<Self> {
        if let Some(invocation) = Self::if_known(compiler, arguments, folder, named)? {
            return Ok(invocation);
        }
        let version = Identity::current(compiler, arguments, named, folder)?.version;
        let names = Family::ALL.map(Family::name).join(", ");
        Err(Diagnostic::unable(format!(
            "`{compiler}` is no Fortran compiler that fortmod knows; it calls itself \"{version}\""
        ))
        .help(format!(
            "if it behaves like one of {names}, say so with --family"
        )))
    }

    /// None if the compiler is of no known family.
    pub fn if_known(
        compiler: &Compiler,
        arguments: &[impl AsRef<OsStr>],
        folder: &Path,
        named: Option<Family>,
    ) -> Result<Option<Self>> {
        let Some(family) = Identity::current(compiler, arguments, named, folder)?.family else {
            return Ok(None);
        };
        Ok(Some(Self {
            compiler: compiler.clone(),
            args: CompilerArgs::parse(family, arguments, folder)?,
        }))
    }

    /// The same compiler in the same folder, with other arguments.
    pub fn with_args(&self, args: CompilerArgs) -> Self {
        Self {
            compiler: self.compiler.clone(),
            args,
        }
    }

    pub fn words(&self) -> Vec<OsString> {
        self.compiler.with_arguments(&self.args.words())
    }

    /// Asks the compiler what it does under these flags, unless the answer is remembered.
    pub fn toolchain(&self, options: &Options) -> Result<Toolchain> {
        probe::probe(self, options)
    }

    /// All that is needed to scan sources as this command would read them.
    pub fn context(&self, options: &Options) -> Result<Context> {
        Context::new(
            self.toolchain(options)?.into(),
            self.args.clone(),
            options.clone(),
        )
    }

    /// The arguments that are Fortran sources, each with its index.
    pub fn sources(&self) -> Vec<(usize, &Path)> {
        let mut language = "none";
        let mut sources = Vec::new();
        for (index, argument) in self.args.arguments.iter().enumerate() {
            if let Some(named) = argument.language() {
                language = named;
            } else if let Some(input) = argument.input()
                && (language.starts_with('f')
                    || language == "cuda"
                    || (language == "none" && is_fortran_source(input)))
            {
                sources.push((index, input));
            }
        }
        sources
    }

    /// Every input file: sources of any language, objects and libraries.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.args.arguments.iter().filter_map(Argument::input)
    }

    /// Whether it gets as far as reading modules, as opposed to preprocessing or answering a question.
    pub fn analyses(&self) -> bool {
        !self
            .args
            .arguments
            .iter()
            .any(Argument::stops_before_analysis)
    }

    pub fn links(&self) -> bool {
        !(self.args.has("-c") || self.args.has("-S") || self.only_analyses())
    }

    fn only_analyses(&self) -> bool {
        self.args
            .arguments
            .iter()
            .any(Argument::stops_after_analysis)
    }

    /// Whether its own arguments ask for device code.
    pub fn offloads(&self) -> bool {
        self.args
            .arguments
            .iter()
            .any(|argument| argument.selects_offload() || argument.language() == Some("cuda"))
    }

    /// Whether the compiler is the driver of GCC or LLVM itself, with no wrapper around it.
    pub fn is_bare_driver(&self, named: Option<Family>) -> Result<bool> {
        Ok(Identity::remembered(&self.compiler, named, &self.args.working_folder)?.is_driver)
    }

    /// The absolute path to which a compile of `source` writes its code. None if it writes no file.
    pub fn object(&self, source: &Path) -> Option<PathBuf> {
        let args = &self.args;
        let extension = match (args.has("-S"), args.has("-emit-llvm")) {
            (false, false) => "o",
            (false, true) => "bc",
            (true, false) => "s",
            (true, true) => "ll",
        };
        let path = match args.values("-o").last() {
            Some(named) => PathBuf::from(named),
            None => Path::new(source.file_name()?).with_extension(extension),
        };
        if self.only_analyses() || path == Path::new("-") {
            return None;
        }
        Some(paths::absolute(&args.working_folder, path))
    }
}

/// What to say before a compiler of no known family is run as it is. None if it does not offload.
pub fn unknown_offload_warning(
    compiler: &Compiler,
    arguments: &[impl AsRef<OsStr>],
) -> Option<Diagnostic> {
    // Most compilers that offload have LLVM's driver.
    let args = CompilerArgs::parse(Family::Flang, arguments, ".".as_ref()).ok()?;
    let offloads = |argument: &&Argument| {
        (argument.selects_offload() && argument.option != "-foffload=disable")
            || Property::VendorOffload.flags().iter().any(|start| {
                argument
                    .words
                    .join("".as_ref())
                    .to_string_lossy()
                    .starts_with(start)
            })
    };
    let flag = args
        .arguments
        .iter()
        .find(offloads)?
        .words
        .join(" ".as_ref());
    Some(
        Diagnostic::warning(format!(
            "`{compiler}` is no compiler that fortmod knows, so it is run as it is: under `{}`, host and device may share a module file",
            flag.display()
        ))
        .help("if it is a build of LLVM flang, pass --family=flang; `fortmod doctor` checks that"),
    )
}
