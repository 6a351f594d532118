//! The ways in which compilers differ when they read source text. `family` has the values.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Fixed,
    Free,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preprocessor {
    /// A pre-standard C preprocessor that runs first and knows no Fortran. `/**/` pastes.
    Traditional,
    /// A pass of its own that leaves Fortran comments alone, and has `##`, `#` and `...` too.
    Separate,
    /// Part of the front end: it expands joined statements, and obeys directives in every file.
    Integrated,
    /// Intel's: a pass of its own that knows Fortran's comments, margin and continuation lines.
    Fpp,
}

/// What a `D` in column 1 of fixed form starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DebugLines {
    #[default]
    Comments,
    Code,
}

/// What a flag does to the reading of source text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    SourceForm(Form),
    Preprocess(bool),
    FormByExtension,
    PreprocessByExtension,
    /// Whatever the extension, unless `Preprocess` says no.
    PreprocessByDefault,
    AlreadyPreprocessed,
    /// The preprocessor passes C comments on.
    KeepComments,
    /// The flag is a prefix, followed by a language such as `f95-cpp-input`.
    LanguageFollows,
    FixedLength(usize),
    FreeLength(usize),
    /// The flag is a prefix, followed by a column, or by `none` or `0` for no limit.
    FixedLengthFollows,
    FreeLengthFollows,
    Debug(DebugLines),
    OpenMp(bool),
    OpenMpSimd(bool),
    OpenAcc(bool),
    Cuda,
    /// `include` may be continued like a statement.
    IncludeStatements(bool),
    /// A backslash keeps a quote from closing a character constant.
    EscapedQuotes(bool),
    /// A file that an `include` line names is preprocessed as one that `#include` names.
    IncludeLinesShareMacros,
    /// Whether `#elifdef` and `#elifndef` are directives.
    Elifdef(bool),
    /// `-U` overrules `-D`, in whichever order they come.
    UndefineFlagWins,
    /// Whether `!@acc` and `!@cuf` start conditional lines.
    AcceleratorLines(bool),
    /// OpenACC turns `!$` lines on, as OpenMP does.
    OpenAccHasOpenMpLines,
    /// In fixed form the statement may follow `c$` and one blank, before column 7.
    ShortConditionalLines,
    /// In fixed form a tab before the statement takes one column, not six.
    NarrowTabs,
    /// In `#if`, `&&` is `&` and `||` is `|`.
    BitwiseLogic,
    /// `PreprocessByDefault` has no effect.
    IgnoresPreprocessByDefault,
    /// Whether `!$` lines are code, whatever the flags for OpenMP say.
    ConditionalLines(bool),
    /// Whether a `!` comment in `#define` is part of the macro. Only for `Preprocessor::Fpp`.
    MacrosHoldComments(bool),
    /// Whether an `include` line looks in the folders of the source and its includes.
    IncludesBesideSource(bool),
}

/// A place in which an include is looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Folder {
    /// That of the file which holds the include. `#include <...>` skips it.
    Includer,
    /// That of the innermost file that an `include` line named, or else of the source: a front end
    /// that runs after the preprocessor knows nothing of `#include`.
    FrontEndFile,
    /// That of the source being compiled.
    Source,
    Working,
    /// Those named by these options.
    Named(&'static [&'static str]),
    /// The module output folder, if a flag names one.
    ModuleOutput,
    Intrinsic,
    System,
}

pub struct Dialect {
    pub preprocessor: Preprocessor,
    pub fixed_extensions: &'static [&'static str],
    pub free_extensions: &'static [&'static str],
    /// What holds before any flag.
    pub defaults: &'static [Switch],
    /// The predefined macro that holds the compiler's major version.
    pub major_version_macro: Option<&'static str>,
    /// Further defaults, each for the versions before the one given.
    pub before_version: &'static [(u32, Switch)],
    /// Flags, each with its value joined to it. A keyword follows after a blank.
    pub switches: &'static [(&'static str, Switch)],
    /// Options in whose value each letter counts alone: `-emf` is `-em -ef`.
    pub clustered_options: &'static [&'static str],
    /// Options whose value is a list, in which each keyword counts alone: `-assume a,b`.
    pub keyword_options: &'static [&'static str],
    /// What OpenMP and OpenACC define, in a family that cannot be asked for its macros.
    pub openmp_macro: Option<&'static str>,
    pub openacc_macro: Option<&'static str>,
    /// Predefined macros that `-dM` leaves out, each with the first major version that has it.
    /// One that is defined as itself has a value that changes as the source is read.
    pub unlisted_macros: &'static [(u32, &'static str)],
    /// Whether the front end counts a byte order mark towards the length of the first line.
    pub mark_takes_columns: bool,
    /// The words after `!dir$` that switch to free and to fixed form.
    pub form_directives: Option<(&'static str, &'static str)>,
    /// The word after `!dir$` that sets the margin of fixed form, with its colon.
    pub margin_directive: Option<&'static str>,
    /// Whether `!dir$ if` and `!dir$ define` select the text that is compiled.
    pub has_if_directives: bool,
    /// The sentinels, after the comment character, of directives that need no flag.
    pub directive_sentinels: &'static [&'static str],
    pub include_line: &'static [Folder],
    pub quoted_include: &'static [Folder],
    /// Intrinsic modules that are found without a look into an intrinsic folder.
    pub built_in_modules: &'static [&'static str],
}

/// What an extension says about a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileKind {
    pub form: Form,
    pub preprocessed: bool,
    pub cuda: bool,
}

impl Dialect {
    pub fn file_kind(&self, path: &Path) -> Option<FileKind> {
        let extension = path.extension()?.to_str()?;
        Some(FileKind {
            form: self.form(extension)?,
            preprocessed: ["fpp", "ff", "ff90", "ff95"].contains(&extension)
                || extension.starts_with(char::is_uppercase),
            cuda: extension.eq_ignore_ascii_case("cuf"),
        })
    }

    pub(super) fn form(&self, extension: &str) -> Option<Form> {
        let is_free = || self.free_extensions.contains(&extension);
        match self.fixed_extensions.contains(&extension) {
            true => Some(Form::Fixed),
            false => is_free().then_some(Form::Free),
        }
    }
}
