//! What the flags of compilers and their jobs mean for caching, probing and moving a compile.
//!
//! What a flag means for a scan is in the family's tables.

use std::sync::LazyLock;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Property {
    /// By its start. The compiler derives more files from the object's name, or writes that name down.
    NamesTheObject,
    /// By its start. The cache can keep those files, where GCC's driver names them.
    KnownSideFiles,
    /// By its start. A job reads or writes further files, or prints a report.
    UntrackedFiles,
    /// In a job, its value names the object, or the files that an untracked option would write.
    OutputName,
    /// In GCC's front end, its value names the depfile or that file's target.
    DepfileName,
    /// In a job, its value is a folder. The files that are read there count by their contents.
    Folder,
    /// On the user's command line, its value is a folder of includes or modules.
    SearchFolder,
    /// Its value is a file that comes with the compiler.
    DataFile,
    /// In flang's front end, its value is a path, which may be relative.
    FlangPath,
    /// By its start. An assembler is known to write nothing but the object with it.
    PlainAssembler,
    /// Its value is `OLD=NEW`, for the paths that the compiler embeds.
    PrefixMap,
    /// By its start. The output is compressed or escaped, so that a path in it cannot be seen.
    HidesPaths,
    /// It names an output, or asks for one, and does not change how a source is read.
    Output,
    /// It differs from file to file, and changes nothing that a probe finds.
    PerFile,
    /// By its start. A driver reads settings from files that may lie anywhere.
    NamesSettings,
    /// By its start, with its value. Another compiler than flang or gfortran offloads with it.
    VendorOffload,
}

use Property::*;

#[rustfmt::skip]
const FLAGS: &[(&str, &[Property])] = &[
    ("--32", &[PlainAssembler]),
    ("--64", &[PlainAssembler]),
    ("-a32", &[PlainAssembler]),
    ("-a64", &[PlainAssembler]),
    ("-acc=gpu", &[VendorOffload]),
    ("-aux-info", &[UntrackedFiles]),
    ("-auxbase", &[OutputName]),
    ("-auxbase-strip", &[OutputName]),
    ("-B", &[NamesSettings]),
    ("-c", &[Output, PerFile]),
    ("--compress-debug-sections", &[PlainAssembler, HidesPaths]),
    ("--config", &[NamesSettings]),
    ("--coverage", &[NamesTheObject, KnownSideFiles]),
    ("-coverage", &[NamesTheObject, KnownSideFiles]),
    ("-cpp", &[PerFile]),
    ("-cuda", &[VendorOffload]),
    ("-D", &[PerFile]),
    ("--debug-prefix-map", &[PrefixMap]),
    ("-dependency-file", &[FlangPath]),
    ("-dump", &[NamesTheObject]),
    ("-dumpbase", &[OutputName]),
    ("-dumpbase-ext", &[OutputName]),
    ("-dumpdir", &[OutputName]),
    ("-E", &[Output]),
    ("-EB", &[PlainAssembler]),
    ("-EL", &[PlainAssembler]),
    ("-emit-llvm", &[HidesPaths]),
    ("-fauto-profile", &[UntrackedFiles]),
    ("-fbranch-probabilities", &[NamesTheObject, UntrackedFiles]),
    ("-fcallgraph-info", &[NamesTheObject, UntrackedFiles]),
    ("-fcompare-debug", &[UntrackedFiles]),
    ("-fdebug-prefix-map", &[PrefixMap]),
    ("-fdiagnostics-add-output", &[UntrackedFiles]),
    ("-fdiagnostics-format", &[UntrackedFiles]),
    ("-fdiagnostics-set-output", &[UntrackedFiles]),
    ("-fdump-", &[NamesTheObject, UntrackedFiles]),
    ("-fembed-", &[HidesPaths]),
    ("-ffile-prefix-map", &[PrefixMap]),
    ("-fintrinsic-modules-path", &[Folder, SearchFolder, FlangPath]),
    ("-flto", &[HidesPaths]),
    ("-fmacro-prefix-map", &[PrefixMap]),
    ("-fmem-report", &[UntrackedFiles]),
    ("-fopenmp-host-ir-file-path", &[FlangPath]),
    ("-fopt-info", &[UntrackedFiles]),
    ("-fpass-plugin", &[UntrackedFiles]),
    ("-fplugin", &[UntrackedFiles]),
    ("-fpre-include", &[DataFile]),
    ("-fpreprocessed", &[PerFile]),
    ("-fprofile", &[NamesTheObject, UntrackedFiles]),
    ("-fprofile-arcs", &[KnownSideFiles]),
    ("-fprofile-update", &[KnownSideFiles]),
    ("-frecord-command-line", &[NamesTheObject]),
    ("-frecord-gcc-switches", &[NamesTheObject]),
    ("-fsanitize-ignorelist", &[UntrackedFiles]),
    ("-fsave-optimization-record", &[NamesTheObject, UntrackedFiles]),
    ("-fstack-usage", &[NamesTheObject, UntrackedFiles]),
    ("-fsyntax-only", &[Output]),
    ("-ftest-coverage", &[NamesTheObject, KnownSideFiles, UntrackedFiles]),
    ("-ftime-", &[UntrackedFiles]),
    ("-fverbose-asm", &[NamesTheObject]),
    ("--gdwarf", &[PlainAssembler]),
    ("-gpu=", &[VendorOffload]),
    ("-grecord-gcc-switches", &[NamesTheObject]),
    ("-gsplit-dwarf", &[NamesTheObject, UntrackedFiles]),
    ("-gz", &[HidesPaths]),
    ("-I", &[Folder, SearchFolder, FlangPath, PerFile]),
    ("-idirafter", &[Folder, SearchFolder]),
    ("-imacros", &[UntrackedFiles]),
    ("-imultilib", &[Folder]),
    ("-include", &[UntrackedFiles]),
    ("-iprefix", &[Folder]),
    ("-iquote", &[Folder, SearchFolder]),
    ("-isysroot", &[Folder]),
    ("-isystem", &[Folder, SearchFolder]),
    ("-J", &[Folder]),
    ("-L", &[PerFile]),
    ("-l", &[PerFile]),
    ("-load", &[UntrackedFiles]),
    ("-M", &[UntrackedFiles]),
    ("-m", &[PlainAssembler]),
    ("-main-file-name", &[OutputName]),
    ("-MD", &[NamesTheObject, KnownSideFiles, DepfileName, Output, PerFile]),
    ("-MF", &[DepfileName, Output, PerFile]),
    ("-MG", &[PerFile]),
    ("-mlink-builtin-bitcode", &[DataFile, FlangPath]),
    ("-MMD", &[NamesTheObject, KnownSideFiles, DepfileName, Output, PerFile]),
    ("-mmlir", &[UntrackedFiles]),
    ("-module", &[Folder]),
    ("-module-dir", &[Folder]),
    ("-module-suffix", &[UntrackedFiles]),
    ("-MP", &[Output, PerFile]),
    ("-mp=gpu", &[VendorOffload]),
    ("-MQ", &[DepfileName, Output, PerFile]),
    ("-MT", &[DepfileName, Output, PerFile]),
    ("-nocpp", &[PerFile]),
    ("--noexecstack", &[PlainAssembler]),
    ("-o", &[OutputName, FlangPath, Output, PerFile]),
    ("-opt-record", &[UntrackedFiles]),
    ("-opt-record-file", &[FlangPath]),
    ("-output", &[OutputName]),
    ("-P", &[PerFile]),
    ("-plugin", &[UntrackedFiles]),
    ("-qcuda", &[VendorOffload]),
    ("-qoffload", &[VendorOffload]),
    ("-resource-dir", &[Folder, FlangPath]),
    ("-S", &[PerFile]),
    ("-save-temps", &[NamesTheObject, UntrackedFiles]),
    ("-sox", &[NamesTheObject]),
    ("--specs", &[NamesSettings]),
    ("-specs", &[NamesSettings]),
    ("-split-dwarf", &[UntrackedFiles]),
    ("-ta=", &[VendorOffload]),
    ("--traditional-format", &[PlainAssembler]),
    ("-U", &[PerFile]),
    ("-v", &[PerFile]),
    ("-W", &[PlainAssembler]),
    ("-Wp,-M", &[NamesTheObject]),
    ("--x32", &[PlainAssembler]),
    ("-xcuda", &[VendorOffload]),
];

impl Property {
    pub fn flags(self) -> &'static [&'static str] {
        static BY_PROPERTY: LazyLock<Vec<Vec<&str>>> = LazyLock::new(|| {
            let mut lists = Vec::new();
            for (flag, properties) in FLAGS {
                for property in *properties {
                    lists.resize(lists.len().max(*property as usize + 1), Vec::new());
                    lists[*property as usize].push(*flag);
                }
            }
            lists
        });
        &BY_PROPERTY[self as usize]
    }
}
