//! What one target's flags mean for the reading of source text.

use super::selection::Symbols;
use crate::{
    CompilerArgs, TargetFacts, paths,
    toolchain::{
        args::Argument,
        dialect::{DebugLines, Dialect, FileKind, Folder, Form, Switch},
    },
};
use std::path::{Path, PathBuf};

pub const UNLIMITED: usize = usize::MAX;

pub struct Options {
    pub dialect: &'static Dialect,
    pub language: Language,
    pub search: Search,
    pub intrinsic_folders: Vec<PathBuf>,
    /// Whether `Provided::uses` is filled in.
    pub lists_module_uses: bool,
    /// What `!DIR$ IF` can test at the start of a source. None for a compiler without it.
    pub symbols: Option<Symbols>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Language {
    form_by_extension: bool,
    preprocess_by_extension: bool,
    form: Option<Form>,
    preprocess: Option<bool>,
    already_preprocessed: bool,
    /// What `-x` says, where the flags above say nothing.
    named_form: Option<Form>,
    named_preprocess: Option<bool>,
    pub fixed_length: usize,
    pub free_length: usize,
    pub debug_lines: DebugLines,
    openmp: bool,
    openmp_simd: bool,
    pub openacc: bool,
    pub cuda: bool,
    pub keeps_comments: bool,
    pub include_statements: bool,
    pub escaped_quotes: bool,
    pub include_lines_share_macros: bool,
    pub elifdef: bool,
    pub undefine_flag_wins: bool,
    pub accelerator_lines: bool,
    openacc_has_openmp_lines: bool,
    pub short_conditional_lines: bool,
    pub narrow_tabs: bool,
    pub bitwise_logic: bool,
    ignores_preprocess_by_default: bool,
    conditional_lines: Option<bool>,
    pub macros_hold_comments: bool,
    ignores_source_folder: bool,
    /// The compiler's major version. One that is not known counts as the newest.
    pub version: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Includer,
    FrontEndFile,
    Source,
    Folder(PathBuf),
}

/// Where each kind of include is looked for, in order.
#[derive(Debug, PartialEq, Eq)]
pub struct Search {
    pub line: Vec<Step>,
    pub quoted: Vec<Step>,
    pub angled: Vec<Step>,
}

impl Options {
    pub fn new(facts: &TargetFacts, args: &CompilerArgs) -> Self {
        let conventions = args.family.conventions();
        let dialect = conventions.dialect;
        let mut intrinsic_folders = args.paths("-fintrinsic-modules-path");
        intrinsic_folders.extend(facts.intrinsic_folders.iter().cloned());
        let steps = |order: &[Folder], skipped: &[Folder]| {
            let kept = order.iter().filter(|folder| !skipped.contains(folder));
            kept.flat_map(|folder| steps_of(*folder, facts, args))
                .collect()
        };
        let language = Language::new(facts, args);
        let ignored: &[Folder] = if language.ignores_source_folder {
            &[Folder::FrontEndFile, Folder::Source]
        } else {
            &[]
        };
        let search = Search {
            line: steps(dialect.include_line, ignored),
            quoted: steps(dialect.quoted_include, &[]),
            angled: steps(dialect.quoted_include, &[Folder::Includer]),
        };
        Self {
            dialect,
            language,
            search,
            intrinsic_folders,
            lists_module_uses: conventions.ancestor_writes_smod,
            symbols: None,
        }
    }

    /// How `source` is read under these flags.
    pub fn file_kind(&self, source: &Path) -> FileKind {
        let language = &self.language;
        let by_name = self.dialect.file_kind(source).unwrap_or(FileKind {
            form: Form::Free,
            preprocessed: false,
            cuda: false,
        });
        let form = if language.form_by_extension {
            by_name.form
        } else {
            Form::Free
        };
        let preprocessed = language.preprocess.or(language.named_preprocess);
        FileKind {
            form: (language.form.or(language.named_form)).unwrap_or(form),
            preprocessed: !language.already_preprocessed
                && preprocessed.unwrap_or(by_name.preprocessed && language.preprocess_by_extension),
            cuda: language.cuda || by_name.cuda,
        }
    }
}

fn steps_of(folder: Folder, facts: &TargetFacts, args: &CompilerArgs) -> Vec<Step> {
    let folders = match folder {
        Folder::Includer => return vec![Step::Includer],
        Folder::FrontEndFile => return vec![Step::FrontEndFile],
        Folder::Source => return vec![Step::Source],
        Folder::Working => vec![args.working_folder.clone()],
        Folder::Named(options) => (args.arguments.iter())
            .filter(|argument| options.contains(&argument.option.as_str()))
            .filter_map(|argument| {
                Some(paths::absolute(
                    &args.working_folder,
                    argument.value.as_ref()?,
                ))
            })
            .collect(),
        Folder::ModuleOutput if args.arguments.iter().any(|a| args.names_module_folder(a)) => {
            vec![args.module_folder()]
        }
        Folder::ModuleOutput => Vec::new(),
        Folder::Intrinsic => facts.intrinsic_folders.clone(),
        Folder::System => facts.system_include_folders.clone(),
    };
    folders.into_iter().map(Step::Folder).collect()
}

impl Search {
    pub fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        let steps = self.line.iter().chain(&self.quoted);
        steps.filter_map(|step| match step {
            Step::Folder(folder) => Some(folder),
            _ => None,
        })
    }
}

impl Language {
    fn new(facts: &TargetFacts, args: &CompilerArgs) -> Self {
        let dialect = args.family.conventions().dialect;
        let version = major_version(dialect, facts).unwrap_or(u32::MAX);
        let mut language = Self {
            version,
            fixed_length: 72,
            free_length: UNLIMITED,
            ..Self::default()
        };
        let older = dialect
            .before_version
            .iter()
            .filter(|(changed_in, _)| version < *changed_in);
        for switch in dialect
            .defaults
            .iter()
            .chain(older.map(|(_, switch)| switch))
        {
            language.apply(*switch, "");
        }
        let options = args.arguments.iter().filter(|a| a.input().is_none());
        for argument in options {
            for written in single_flags(dialect, argument) {
                for (flag, switch) in dialect.switches {
                    if let Some(rest) = written.strip_prefix(flag) {
                        language.apply(*switch, rest);
                    }
                }
            }
        }
        language
    }

    fn name(&mut self, language: &str) {
        self.named_form = language.starts_with("f77").then_some(Form::Fixed);
        self.named_preprocess = language
            .starts_with('f')
            .then(|| language.ends_with("-cpp-input"));
    }

    /// `rest` is what follows the flag's name.
    fn apply(&mut self, switch: Switch, rest: &str) {
        let length = match rest {
            "none" | "0" => Some(UNLIMITED),
            _ => rest.parse().ok(),
        };
        match switch {
            Switch::FixedLengthFollows => self.fixed_length = length.unwrap_or(self.fixed_length),
            Switch::FreeLengthFollows => self.free_length = length.unwrap_or(self.free_length),
            Switch::LanguageFollows => self.name(rest),
            // `-fopenmp=libomp` is `-fopenmp`, but `-fopenmp-targets` is another flag.
            _ if !rest.is_empty() && !rest.starts_with('=') => {}
            Switch::SourceForm(form) => self.form = Some(form),
            Switch::Preprocess(on) => self.preprocess = Some(on),
            Switch::AlreadyPreprocessed => self.already_preprocessed = true,
            Switch::FixedLength(length) => self.fixed_length = length,
            Switch::FreeLength(length) => self.free_length = length,
            Switch::FormByExtension => self.form_by_extension = true,
            Switch::PreprocessByExtension => self.preprocess_by_extension = true,
            Switch::Debug(lines) => self.debug_lines = lines,
            Switch::OpenMp(on) => self.openmp = on,
            Switch::OpenMpSimd(on) => self.openmp_simd = on,
            Switch::OpenAcc(on) => self.openacc = on,
            Switch::AcceleratorLines(on) => self.accelerator_lines = on,
            Switch::OpenAccHasOpenMpLines => self.openacc_has_openmp_lines = true,
            Switch::ShortConditionalLines => self.short_conditional_lines = true,
            Switch::NarrowTabs => self.narrow_tabs = true,
            Switch::BitwiseLogic => self.bitwise_logic = true,
            Switch::IgnoresPreprocessByDefault => self.ignores_preprocess_by_default = true,
            Switch::PreprocessByDefault if self.ignores_preprocess_by_default => {}
            Switch::PreprocessByDefault => self.named_preprocess = Some(true),
            Switch::KeepComments => self.keeps_comments = true,
            Switch::Cuda => self.cuda = true,
            Switch::IncludeStatements(on) => self.include_statements = on,
            Switch::EscapedQuotes(on) => self.escaped_quotes = on,
            Switch::IncludeLinesShareMacros => self.include_lines_share_macros = true,
            Switch::Elifdef(on) => self.elifdef = on,
            Switch::UndefineFlagWins => self.undefine_flag_wins = true,
            Switch::ConditionalLines(on) => self.conditional_lines = Some(on),
            Switch::MacrosHoldComments(on) => self.macros_hold_comments = on,
            Switch::IncludesBesideSource(on) => self.ignores_source_folder = !on,
        }
    }

    /// Whether lines that start with `!$` are code.
    pub fn has_openmp_lines(&self) -> bool {
        self.conditional_lines
            .unwrap_or(self.openmp() || (self.openacc && self.openacc_has_openmp_lines))
    }

    /// Whether `!$omp` directives count.
    pub fn openmp(&self) -> bool {
        self.openmp || self.openmp_simd
    }
}

/// The flags that `argument` stands for, spelled as in `Dialect::switches`.
fn single_flags(dialect: &Dialect, argument: &Argument) -> Vec<String> {
    let (option, value) = (&argument.option, argument.text().unwrap_or_default());
    if dialect.keyword_options.contains(&option.as_str()) {
        let keywords = value.split(',').map(str::to_ascii_lowercase);
        return keywords.map(|word| format!("{option} {word}")).collect();
    }
    let written = [option, value].concat();
    let cluster = (dialect.clustered_options.iter())
        .find_map(|option| Some((option, written.strip_prefix(option)?)));
    match cluster {
        Some((option, letters)) => letters.chars().map(|c| format!("{option}{c}")).collect(),
        None => vec![written],
    }
}

fn major_version(dialect: &Dialect, facts: &TargetFacts) -> Option<u32> {
    let mut macros = facts.macros.iter().filter_map(|text| text.split_once(' '));
    let (_, value) = macros.find(|(name, _)| Some(*name) == dialect.major_version_macro)?;
    value.parse().ok()
}
