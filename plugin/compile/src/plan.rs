//! What one compile reads and writes, on each target.

use crate::{
    Request,
    inputs::{Inputs, TargetPlan, Text},
    intel::depfile_flags::Depfile,
};
use fortmod_scanner::{
    CompilerArgs, Diagnostic, Digest, Layout, Result, Toolchain,
    files::{self, Stamp},
    modules::{
        imports::Imports,
        lookup::SearchPath,
        prediction::{PredictedFile, predict},
    },
    paths,
    source::{Footprint, Scanner},
    toolchain::{
        family::{Driver, compiling::Compiling},
        flags::Property,
    },
};
use memchr::memmem;
use std::path::PathBuf;

pub struct Plan<'a> {
    pub request: &'a Request,
    pub toolchain: &'a Toolchain,
    pub args: CompilerArgs,
    /// `args` with those that a wrapper adds.
    pub all_args: CompilerArgs,
    pub source: PathBuf,
    /// The source as the command line spells it.
    pub source_word: PathBuf,
    /// None when no regular file is to be written.
    pub object: Option<PathBuf>,
    pub module_folder: PathBuf,
    /// What flags that were taken out of `args` ask for.
    pub depfile: Option<Depfile>,
    /// The host comes first.
    pub targets: Vec<TargetPlan<'a>>,
    /// The source, then its includes.
    pub texts: Vec<Text>,
    pub inputs: Inputs,
    /// Whether every include and module was found. If not, only the compiler knows what it reads.
    pub knows_every_input: bool,
    /// Whether the source can put the whole command line into a constant.
    pub calls_compiler_options: bool,
    /// Whether `base_folder` has made the result independent of the checkout's place.
    pub is_portable: bool,
}

impl<'a> Plan<'a> {
    pub fn new(
        request: &'a Request,
        toolchain: &'a Toolchain,
        mut args: CompilerArgs,
    ) -> Result<Self> {
        let depfile = Depfile::take_from(&mut args);
        let invocation = request.invocation.with_args(args.clone());
        let source_word = invocation.sources().first().map(|(_, path)| *path);
        let source_word = source_word
            .ok_or_else(|| Diagnostic::unable("no Fortran source is named"))?
            .to_owned();
        let source = paths::absolute(&args.working_folder, &source_word);
        let mut texts = vec![Text::read(&source)?];
        let scanner = Scanner::new(toolchain, &args)?;
        let (mut targets, mut knows_every_input) = (Vec::new(), true);
        for (facts, scan) in toolchain.targets.iter().zip(scanner.scan(&source)?) {
            let search = SearchPath::new(&args, facts, &source)?;
            let imports = Imports::gather(toolchain, facts, &search, &scan.requires)?;
            for path in &scan.includes {
                if !texts.iter().any(|text| text.path == *path) {
                    texts.push(Text::read(path)?);
                }
            }
            let mut requires = scan.requires.iter().zip(&imports.direct);
            knows_every_input &= scan.missing_includes.is_empty()
                && requires.all(|(required, import)| {
                    import.is_some() || scanner.is_intrinsic(&required.name, targets.len())
                });
            targets.push(TargetPlan {
                facts,
                scan,
                search,
                imports,
            });
        }
        let object = invocation.object(&source).filter(|object| {
            Stamp::of(object) != texts[0].stamp
                && !object.symlink_metadata().is_ok_and(|file| !file.is_file())
        });
        let calls_compiler_options = texts.iter().any(|text| {
            memmem::find(&text.contents.to_ascii_lowercase(), b"compiler_options").is_some()
        });
        Ok(Self {
            inputs: Inputs::new(request, toolchain, &args, &texts, &targets)?,
            module_folder: args.module_folder(),
            all_args: toolchain.targets[0].complete(&args)?,
            request,
            toolchain,
            args,
            source,
            source_word,
            object,
            depfile,
            targets,
            texts,
            knows_every_input,
            calls_compiler_options,
            is_portable: false,
        })
    }

    pub fn host(&self) -> &TargetPlan<'a> {
        &self.targets[0]
    }

    pub fn compiling(&self) -> &'static Compiling {
        self.toolchain.family.conventions().compiling
    }

    /// The layout in force.
    pub fn layout(&self) -> Layout {
        self.toolchain.family.layout(self.request.options.layout)
    }

    pub fn texts_are_current(&self) -> bool {
        (self.texts.iter()).all(|text| Stamp::of(&text.path) == text.stamp)
    }

    /// Staged devices read copies, and cannot meet a module that changed.
    pub fn modules_are_current(&self) -> bool {
        let count = if self.toolchain.stages_variants() {
            1
        } else {
            self.targets.len()
        };
        let imports = self.targets[..count]
            .iter()
            .flat_map(|target| &target.imports.all);
        imports
            .filter(|import| !import.is_guess)
            .all(|import| files::read(&import.found.path).is_ok_and(|now| now == import.contents))
    }

    /// Whether the source, an include or a flag holds this text.
    pub fn mentions(&self, mark: &str) -> bool {
        let holds = |bytes: &[u8]| memmem::find(bytes, mark.as_bytes()).is_some();
        let options = self.request.options.to_words();
        self.texts.iter().any(|text| holds(&text.contents))
            || (self.all_args.words().iter()).any(|word| holds(word.as_encoded_bytes()))
            || options.iter().any(|word| word.contains(mark))
    }

    /// A macro that holds the time of the compile, if the source mentions one.
    pub fn clock_macro(&self) -> Option<&'static str> {
        ["__DATE__", "__TIME__", "__TIMESTAMP__"]
            .into_iter()
            .find(|name| self.mentions(name))
    }

    /// Whether the command line gets into an output. ifx then runs it as the user wrote it.
    pub fn shows_its_command(&self) -> bool {
        self.calls_compiler_options
            || (self.layout() == Layout::Driver
                && self.has_option_starting(self.compiling().records_module_folder))
    }

    /// Whether a run of the front end alone could write other modules than the whole compile.
    pub fn takes_one_pass(&self) -> bool {
        self.shows_its_command() || self.clock_macro().is_some()
    }

    pub fn footprint(&self) -> Footprint {
        Footprint::of(self.targets.iter().map(|target| &*target.scan))
    }

    pub fn object_digest(&self) -> Option<Digest> {
        Digest::of_file(self.object.as_ref()?).ok()
    }

    pub fn has_option_starting(&self, starts: &[&str]) -> bool {
        let mut arguments = self.all_args.arguments.iter();
        arguments.any(|a| starts.iter().any(|start| a.option.starts_with(start)))
    }

    pub fn names_module_folder(&self) -> bool {
        (self.args.arguments.iter()).any(|argument| self.args.names_module_folder(argument))
    }

    pub fn user_chose_colour(&self) -> bool {
        self.args.arguments.iter().any(|argument| {
            argument.option.contains("color") || argument.option.contains("plain-output")
        })
    }

    /// Whether the object can be written under another name and moved into place afterwards.
    pub fn can_move_object(&self) -> bool {
        self.object.is_some()
            && self.compiling().can_redirect_object
            && !self.calls_compiler_options
            && !self.has_option_starting(Property::NamesTheObject.flags())
    }

    /// Whether fortmod knows every file that the compile writes beside its object.
    pub fn knows_its_outputs(&self) -> bool {
        let has = |option: &str, property: Property| {
            property
                .flags()
                .iter()
                .any(|start| option.starts_with(start))
        };
        let is_known = |option: &str| {
            !has(option, Property::NamesTheObject) || has(option, Property::KnownSideFiles)
        };
        self.can_move_object()
            || (self.object.is_some()
                && self.args.family.conventions().driver == Driver::Gcc
                && self.all_args.arguments.iter().all(|a| is_known(&a.option)))
    }

    pub fn predicted_files<'t>(&self, target: &'t TargetPlan) -> Vec<PredictedFile<'t>> {
        predict(self.toolchain.naming(), &target.scan)
    }
}
