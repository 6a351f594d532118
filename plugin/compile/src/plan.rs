//! What one compile reads and writes, on each target.

use crate::{Request, inputs::Inputs};
use fortmod_scanner::Digest;
use fortmod_scanner::{
    CompilerArgs, Diagnostic, Result, TargetFacts, Toolchain,
    files::Stamp,
    modules::{imports::Imports, lookup::SearchPath},
    paths,
    source::{Scanner, SourceScan},
};
use std::{path::PathBuf, sync::Arc};

/// With these the compiler derives more files from the object's name, or writes that name down.
const NAMES_THE_OBJECT: &[&str] = &[
    "-MD",
    "-MMD",
    "--coverage",
    "-coverage",
    "-ftest-coverage",
    "-fprofile",
    "-fbranch-probabilities",
    "-gsplit-dwarf",
    "-save-temps",
    "-fdump-",
    "-dump",
    "-fstack-usage",
    "-fcallgraph-info",
    "-fsave-optimization-record",
    "-Wp,-M",
];

pub struct Plan<'a> {
    pub request: &'a Request,
    pub toolchain: &'a Toolchain,
    pub args: CompilerArgs,
    pub source: PathBuf,
    /// The source as the command line spells it.
    pub source_word: PathBuf,
    /// None when no regular file is to be written.
    pub object: Option<PathBuf>,
    pub module_folder: PathBuf,
    pub record_path: Option<PathBuf>,
    pub scanner: Scanner,
    /// The host comes first.
    pub fronts: Vec<Front<'a>>,
    pub inputs: Inputs,
    text_stamps: Vec<Option<Stamp>>,
}

/// One run of the front end.
pub struct Front<'a> {
    pub facts: &'a TargetFacts,
    pub scan: Arc<SourceScan>,
    pub search: SearchPath,
    pub imports: Imports,
}

impl<'a> Plan<'a> {
    pub fn new(request: &'a Request, toolchain: &'a Toolchain, args: CompilerArgs) -> Result<Self> {
        let invocation = request.invocation.with_args(args.clone());
        let source_word = invocation.sources().first().map(|(_, path)| *path);
        let source_word = source_word
            .ok_or_else(|| Diagnostic::unable("no Fortran source is named"))?
            .to_owned();
        let source = paths::absolute(&args.working_folder, &source_word);
        let source_stamp = Stamp::of(&source);
        let scanner = Scanner::new(toolchain, &args)?;
        let mut fronts = Vec::new();
        for (facts, scan) in toolchain.targets.iter().zip(scanner.scan(&source)?) {
            let search = SearchPath::new(&args, facts, &source)?;
            let imports = Imports::gather(toolchain, facts, &search, &scan.requires)?;
            fronts.push(Front {
                facts,
                scan,
                search,
                imports,
            });
        }
        let object = invocation.object(&source).filter(|object| {
            *object != source && !object.symlink_metadata().is_ok_and(|file| !file.is_file())
        });
        let inputs = Inputs::read(request, toolchain, &args, &source, &fronts)?;
        Ok(Self {
            record_path: object
                .as_deref()
                .map(|object| request.phase.record_path(object)),
            module_folder: args.module_folder(),
            text_stamps: [source_stamp]
                .into_iter()
                .chain(inputs.texts[1..].iter().map(|(path, _)| Stamp::of(path)))
                .collect(),
            request,
            toolchain,
            args,
            source,
            source_word,
            object,
            scanner,
            fronts,
            inputs,
        })
    }

    /// Whether the inputs are as they were planned. Only a compiler reads the modules again.
    pub fn is_current(&self, with_modules: bool) -> Result<bool> {
        let stamps = self.inputs.texts.iter().map(|(path, _)| Stamp::of(path));
        let again = || Self::new(self.request, self.toolchain, self.args.clone());
        Ok(stamps.eq(self.text_stamps.iter().copied())
            && (!with_modules || again()?.inputs == self.inputs))
    }

    /// Whether every include and module was found. If not, only the compiler knows what it reads.
    pub fn knows_every_input(&self) -> bool {
        self.fronts
            .iter()
            .enumerate()
            .all(|(target, Front { scan, imports, .. })| {
                let mut unfound = scan
                    .requires
                    .iter()
                    .zip(&imports.direct)
                    .filter(|(_, import)| import.is_none());
                scan.missing_includes.is_empty()
                    && unfound
                        .all(|(required, _)| self.scanner.is_intrinsic(&required.name, target))
            })
    }

    pub fn object_digest(&self) -> Option<Digest> {
        Some(Digest::of(&std::fs::read(self.object.as_ref()?).ok()?))
    }

    pub fn has_option_starting(&self, starts: &[&str]) -> bool {
        self.args
            .arguments
            .iter()
            .any(|a| starts.iter().any(|start| a.option.starts_with(start)))
    }

    pub fn user_chose_colour(&self) -> bool {
        self.args.arguments.iter().any(|argument| {
            argument.option.contains("color") || argument.option.contains("plain-output")
        })
    }

    /// Whether the object can be written under another name and moved into place afterwards.
    pub fn can_move_object(&self) -> bool {
        self.object.is_some() && !self.has_option_starting(NAMES_THE_OBJECT)
    }

    /// The files that the compiler must write for a front, by its own names for them.
    pub fn predicted_files(&self, front: &Front) -> Vec<(String, fortmod_scanner::Location)> {
        let files =
            fortmod_scanner::modules::prediction::predict(self.toolchain.naming(), &front.scan);
        files
            .into_iter()
            .filter(|file| file.is_certain)
            .map(|file| (file.name, file.provided.at.clone()))
            .collect()
    }
}
