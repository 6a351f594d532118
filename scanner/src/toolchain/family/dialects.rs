//! How each family reads source text.

use crate::toolchain::dialect::{
    DebugLines, Dialect,
    Folder::{self, *},
    Form::*,
    Preprocessor,
    Switch::*,
};

const FIXED_EXTENSIONS: &[&str] = &["f", "for", "ftn", "fpp", "F", "FOR", "FTN", "FPP"];
const USER_INTRINSIC: Folder = Named(&["-fintrinsic-modules-path"]);
const INCLUDE: Folder = Named(&["-I"]);
const ISYSTEM: Folder = Named(&["-isystem"]);
const IDIRAFTER: Folder = Named(&["-idirafter"]);

#[rustfmt::skip]
const C_PREPROCESSOR_MACROS: &[(u32, &str)] = &[
    (0, "__FILE__ __FILE__"), (0, "__LINE__ __LINE__"), (0, "__COUNTER__ __COUNTER__"),
    (0, "__INCLUDE_LEVEL__ __INCLUDE_LEVEL__"), (10, "__has_include __has_include"),
    (0, "__DATE__ ''"), (0, "__TIME__ ''"), (0, "__TIMESTAMP__ ''"), (0, "__BASE_FILE__ ''"),
    (12, "__FILE_NAME__ ''"),
];

pub const GFORTRAN: Dialect = Dialect {
    preprocessor: Preprocessor::Traditional,
    fixed_extensions: FIXED_EXTENSIONS,
    free_extensions: &["f90", "f95", "f03", "f08", "F90", "F95", "F03", "F08"],
    defaults: &[
        FormByExtension,
        PreprocessByExtension,
        FreeLength(10_000),
        Elifdef(true),
    ],
    major_version_macro: Some("__GNUC__"),
    before_version: &[
        (14, FreeLength(132)),
        (12, Elifdef(false)),
        (11, OpenAccHasOpenMpLines),
    ],
    switches: &[
        ("-ffree-form", SourceForm(Free)),
        ("-ffixed-form", SourceForm(Fixed)),
        ("-cpp", Preprocess(true)),
        ("-nocpp", Preprocess(false)),
        ("-x", LanguageFollows),
        ("-C", KeepComments),
        ("-fpreprocessed", AlreadyPreprocessed),
        ("-ffixed-line-length-", FixedLengthFollows),
        ("-ffree-line-length-", FreeLengthFollows),
        ("-fd-lines-as-code", Debug(DebugLines::Code)),
        ("-fd-lines-as-comments", Debug(DebugLines::Comments)),
        ("-fopenmp", OpenMp(true)),
        ("-fno-openmp", OpenMp(false)),
        ("-fopenmp-simd", OpenMpSimd(true)),
        ("-fno-openmp-simd", OpenMpSimd(false)),
        ("-fopenacc", OpenAcc(true)),
        ("-fno-openacc", OpenAcc(false)),
        ("-fdec", IncludeStatements(true)),
        ("-fno-dec", IncludeStatements(false)),
        ("-fdec-include", IncludeStatements(true)),
        ("-fno-dec-include", IncludeStatements(false)),
    ],
    clustered_options: &[],
    keyword_options: &[],
    openmp_macro: None,
    openacc_macro: None,
    unlisted_macros: C_PREPROCESSOR_MACROS,
    mark_takes_columns: true,
    form_directives: None,
    margin_directive: None,
    has_if_directives: false,
    directive_sentinels: &["gcc$"],
    include_line: &[Source, INCLUDE, USER_INTRINSIC, ModuleOutput, Intrinsic],
    // Unlike in C, `-iquote` is just another folder, after those of `-I`.
    quoted_include: &[
        Includer,
        INCLUDE,
        Named(&["-isystem", "-iquote"]),
        USER_INTRINSIC,
        ModuleOutput,
        Intrinsic,
        System,
        IDIRAFTER,
    ],
    built_in_modules: &["iso_c_binding", "iso_fortran_env"],
};

const FLANG_SEARCH: &[Folder] = &[
    Includer,
    Working,
    INCLUDE,
    USER_INTRINSIC,
    ModuleOutput,
    Intrinsic,
    System,
];

pub const FLANG: Dialect = Dialect {
    preprocessor: Preprocessor::Integrated,
    fixed_extensions: &["f", "for", "fpp", "F", "FOR", "FPP"],
    free_extensions: &[
        "f90", "f95", "f03", "f08", "cuf", "F90", "F95", "F03", "F08", "CUF",
    ],
    defaults: &[
        FormByExtension,
        PreprocessByExtension,
        AcceleratorLines(true),
    ],
    switches: &[
        ("-ffree-form", SourceForm(Free)),
        ("-ffixed-form", SourceForm(Fixed)),
        ("-cpp", Preprocess(true)),
        ("-nocpp", Preprocess(false)),
        ("-xf95-cpp-input", PreprocessByDefault),
        ("-xcuda", Cuda),
        ("-fd-lines-as-code", Debug(DebugLines::Code)),
        ("-fd-lines-as-comments", Debug(DebugLines::Comments)),
        ("-ffixed-line-length-", FixedLengthFollows),
        ("-ffixed-line-length=", FixedLengthFollows),
        ("-fopenmp", OpenMp(true)),
        ("-fno-openmp", OpenMp(false)),
        ("-fopenmp-simd", OpenMpSimd(true)),
        ("-fno-openmp-simd", OpenMpSimd(false)),
        ("-fopenacc", OpenAcc(true)),
        ("-fbackslash", EscapedQuotes(true)),
        ("-fno-backslash", EscapedQuotes(false)),
    ],
    major_version_macro: Some("__flang_major__"),
    before_version: &[
        (20, IncludeLinesShareMacros),
        (20, AcceleratorLines(false)),
        (20, ShortConditionalLines),
        (20, BitwiseLogic),
        (20, IgnoresPreprocessByDefault),
    ],
    margin_directive: None,
    has_if_directives: false,
    clustered_options: &[],
    keyword_options: &[],
    openmp_macro: None,
    openacc_macro: None,
    unlisted_macros: &[],
    mark_takes_columns: false,
    form_directives: Some(("free", "fixed")),
    directive_sentinels: &["dir$"],
    include_line: FLANG_SEARCH,
    quoted_include: FLANG_SEARCH,
    built_in_modules: &[],
};

pub const LFORTRAN: Dialect = Dialect {
    preprocessor: Preprocessor::Separate,
    fixed_extensions: &["f", "F"],
    free_extensions: &["f90", "F90"],
    defaults: &[Elifdef(true)],
    major_version_macro: None,
    switches: &[
        ("--fixed-form", SourceForm(Fixed)),
        ("--fixed-form-infer", FormByExtension),
        ("--cpp", Preprocess(true)),
        ("--no-cpp", Preprocess(false)),
        ("--cpp-infer", PreprocessByExtension),
    ],
    directive_sentinels: &[],
    include_line: &[Source, INCLUDE],
    quoted_include: &[Source, INCLUDE],
    built_in_modules: &[
        "iso_c_binding",
        "iso_fortran_env",
        "ieee_arithmetic",
        "omp_lib",
    ],
    mark_takes_columns: false,
    ..GFORTRAN
};

/// A base for the families that follow, which are described from their manuals.
const VENDOR: Dialect = Dialect {
    preprocessor: Preprocessor::Separate,
    defaults: &[FormByExtension, PreprocessByExtension, Elifdef(true)],
    major_version_macro: None,
    openmp_macro: Some("_OPENMP 201511"),
    openacc_macro: Some("_OPENACC 201711"),
    directive_sentinels: &["dir$"],
    include_line: &[Includer, INCLUDE, Working],
    quoted_include: &[Includer, INCLUDE, Working],
    mark_takes_columns: false,
    ..GFORTRAN
};

#[rustfmt::skip]
pub const NVFORTRAN: Dialect = Dialect {
    fixed_extensions: FIXED_EXTENSIONS,
    free_extensions: FLANG.free_extensions,
    switches: &[
        ("-Mfree", SourceForm(Free)), ("-Mfreeform", SourceForm(Free)),
        ("-Mfixed", SourceForm(Fixed)), ("-Mnofree", SourceForm(Fixed)),
        ("-Mnofreeform", SourceForm(Fixed)),
        ("-Mpreprocess", Preprocess(true)), ("-cpp", Preprocess(true)),
        ("-Mextend", FixedLength(132)),
        ("-Mdlines", Debug(DebugLines::Code)), ("-Mnodlines", Debug(DebugLines::Comments)),
        ("-mp", OpenMp(true)), ("-fopenmp", OpenMp(true)), ("-nomp", OpenMp(false)),
        ("-acc", OpenAcc(true)), ("-noacc", OpenAcc(false)),
        ("-cuda", Cuda), ("-Mcuda", Cuda),
    ],
    defaults: &[FormByExtension, PreprocessByExtension, AcceleratorLines(true)],
    built_in_modules: &[
        "iso_c_binding", "iso_fortran_env", "ieee_arithmetic", "ieee_exceptions", "ieee_features",
        "omp_lib", "omp_lib_kinds", "openacc", "accel_lib", "cudafor", "cudadevice", "libm",
        "cooperative_groups", "wmma", "cublas", "cublas_v2", "cublasxt", "cufft", "cufftxt",
        "curand", "curand_device", "cusparse", "cusolverdn", "cutensor", "cutensorex", "nccl",
        "nvshmem", "nvtx",
    ],
    ..VENDOR
};

#[rustfmt::skip]
pub const IFX: Dialect = Dialect {
    preprocessor: Preprocessor::Fpp,
    free_extensions: &["f90", "F90"],
    defaults: &[
        FormByExtension, PreprocessByExtension, UndefineFlagWins, NarrowTabs, IncludeStatements(true),
    ],
    switches: &[
        ("-free", SourceForm(Free)), ("-nofixed", SourceForm(Free)), ("-FR", SourceForm(Free)),
        ("-fixed", SourceForm(Fixed)), ("-nofree", SourceForm(Fixed)), ("-FI", SourceForm(Fixed)),
        ("-fpp", Preprocess(true)), ("-cpp", Preprocess(true)), ("-nofpp", Preprocess(false)),
        ("-extend-source", FixedLength(132)), ("-extend-source", FixedLengthFollows),
        ("-noextend-source", FixedLength(72)),
        ("-72", FixedLength(72)), ("-80", FixedLength(80)), ("-132", FixedLength(132)),
        ("-d-lines", Debug(DebugLines::Code)), ("-DD", Debug(DebugLines::Code)),
        ("-nod-lines", Debug(DebugLines::Comments)),
        ("-qopenmp", OpenMp(true)), ("-fiopenmp", OpenMp(true)), ("-fopenmp", OpenMp(true)),
        ("-openmp", OpenMp(true)), ("-qno-openmp", OpenMp(false)), ("-fno-openmp", OpenMp(false)),
        ("-assume cc_omp", ConditionalLines(true)), ("-assume nocc_omp", ConditionalLines(false)),
        ("-assume source_include", IncludesBesideSource(true)),
        ("-assume nosource_include", IncludesBesideSource(false)),
        ("-allow nofpp_comments", MacrosHoldComments(true)), ("-f_com=no", MacrosHoldComments(true)),
        ("-allow fpp_comments", MacrosHoldComments(false)), ("-f_com=yes", MacrosHoldComments(false)),
    ],
    keyword_options: &["-assume", "-allow"],
    openmp_macro: Some("_OPENMP 202011"),
    unlisted_macros: &[
        (0, "__FILE__ __FILE__"), (0, "__LINE__ __LINE__"),
        (0, "__DATE__ ''"), (0, "__TIME__ ''"), (0, "__TIMESTAMP__ ''"),
    ],
    form_directives: Some(("freeform", "nofreeform")),
    margin_directive: Some("fixedformlinesize:"),
    has_if_directives: true,
    include_line: &[FrontEndFile, Source, Working, INCLUDE, ISYSTEM, Intrinsic, System, IDIRAFTER],
    quoted_include: &[Includer, Working, INCLUDE, ISYSTEM, Intrinsic, System, IDIRAFTER],
    directive_sentinels: &["dir$", "dec$", "ms$"],
    built_in_modules: &[
        "iso_c_binding", "iso_fortran_env", "ieee_arithmetic", "ieee_exceptions", "ieee_features",
        "omp_lib", "omp_lib_kinds", "ifport", "ifport_types", "ifcore", "ifposix", "iflport",
        "iflposix", "ifestablish", "ifcommonalloc", "foriosdef",
    ],
    ..VENDOR
};

#[rustfmt::skip]
pub const CRAY: Dialect = Dialect {
    fixed_extensions: &["f", "for", "F", "FOR"],
    free_extensions: &["f90", "f95", "f03", "f08", "f18", "ftn", "F90", "F95", "F03", "F08", "F18", "FTN"],
    switches: &[
        ("-ffree", SourceForm(Free)), ("-ffixed", SourceForm(Fixed)),
        ("-eT", Preprocess(true)), ("-eZ", Preprocess(true)), ("-dT", Preprocess(false)),
        ("-N", FixedLengthFollows),
        ("-ed", Debug(DebugLines::Code)), ("-dd", Debug(DebugLines::Comments)),
        ("-homp", OpenMp(true)), ("-fopenmp", OpenMp(true)),
        ("-hnoomp", OpenMp(false)), ("-fno-openmp", OpenMp(false)),
        ("-hacc", OpenAcc(true)), ("-hnoacc", OpenAcc(false)),
    ],
    clustered_options: &["-e", "-d"],
    form_directives: Some(("free", "fixed")),
    built_in_modules: &[
        "iso_c_binding", "iso_fortran_env", "ieee_arithmetic", "ieee_exceptions", "ieee_features",
        "omp_lib", "omp_lib_kinds", "openacc",
    ],
    ..VENDOR
};

/// AOCC's flang and that of ROCm before 7. Its front end descends from PGI's, as nvfortran's does.
#[rustfmt::skip]
pub const CLASSIC_FLANG: Dialect = Dialect {
    fixed_extensions: FLANG.fixed_extensions,
    free_extensions: GFORTRAN.free_extensions,
    defaults: &[FormByExtension, PreprocessByExtension],
    switches: &[
        ("-Mfreeform", SourceForm(Free)), ("-ffree-form", SourceForm(Free)),
        ("-fno-fixed-form", SourceForm(Free)), ("-Mnofixed", SourceForm(Free)),
        ("-Mfixed", SourceForm(Fixed)), ("-ffixed-form", SourceForm(Fixed)),
        ("-fno-free-form", SourceForm(Fixed)), ("-Mnofreeform", SourceForm(Fixed)),
        ("-Mpreprocess", Preprocess(true)), ("-cpp", Preprocess(true)),
        ("-nocpp", Preprocess(false)), ("-xf95-cpp-input", PreprocessByDefault),
        ("-Mextend", FixedLength(132)), ("-ffixed-line-length-", FixedLengthFollows),
        ("-mp", OpenMp(true)), ("-fopenmp", OpenMp(true)),
        ("-nomp", OpenMp(false)), ("-fno-openmp", OpenMp(false)),
    ],
    openmp_macro: Some("_OPENMP 201307"),
    built_in_modules: &[
        "iso_c_binding", "iso_fortran_env", "ieee_arithmetic", "ieee_exceptions", "ieee_features",
        "omp_lib", "omp_lib_kinds",
    ],
    ..VENDOR
};

#[rustfmt::skip]
pub const NAG: Dialect = Dialect {
    fixed_extensions: &["f", "for", "ftn", "ff", "F"],
    free_extensions: &["f90", "f95", "ff90", "ff95", "F90", "F95"],
    defaults: &[FormByExtension, PreprocessByExtension, UndefineFlagWins],
    switches: &[
        ("-free", SourceForm(Free)), ("-fixed", SourceForm(Fixed)),
        ("-fpp", Preprocess(true)), ("-132", FixedLength(132)),
        ("-d_lines", Debug(DebugLines::Code)), ("-openmp", OpenMp(true)),
    ],
    openmp_macro: Some("_OPENMP 201107"),
    directive_sentinels: &[],
    include_line: &[Working, INCLUDE, Includer],
    built_in_modules: &[
        "iso_c_binding", "iso_fortran_env", "ieee_arithmetic", "ieee_exceptions", "ieee_features",
        "omp_lib", "omp_lib_kinds", "f90_gc", "f90_iostat", "f90_kind", "f90_preconn_io",
        "f90_stat", "f90_unix", "f90_unix_dir", "f90_unix_dirent", "f90_unix_env",
        "f90_unix_errno", "f90_unix_file", "f90_unix_io", "f90_unix_proc",
    ],
    ..VENDOR
};
