//! What the compile step has to know about each family.

pub struct Compiling {
    /// Whether its module files can be sent to a private folder, and moved into place afterwards.
    pub can_redirect_modules: bool,
    /// Whether fortmod knows the flags with which the object's name gets into other outputs. If
    /// not, the object is written in place.
    pub can_redirect_object: bool,
    /// The starts of the options with which the module folder's name gets into an output.
    pub records_module_folder: &'static [&'static str],
    /// Whether it reads a module of the same source back from disk.
    pub rereads_own_modules: bool,
    /// Whether its list of jobs shows all that decides a result. Every shortcut needs that.
    pub lists_its_jobs: bool,
    /// Whether another machine can run those jobs.
    pub can_run_remotely: bool,
    /// What pruning compares. None for a family that is never pruned.
    pub fingerprint: Option<Intermediate>,
    /// The front end's flag that keeps a folder's name out of debug information.
    pub debug_prefix_map: Option<&'static str>,
    /// Whether it makes the source's path absolute before it embeds it.
    pub embeds_absolute_path: bool,
}

/// The form in which a front end hands a source to the code generator.
#[derive(Clone, Copy)]
pub enum Intermediate {
    Gimple,
    Hlfir,
    Bitcode,
}

pub const GFORTRAN: Compiling = Compiling {
    records_module_folder: &[
        "-g",
        "-flto",
        "-M",
        "-Wp,-M",
        "-frecord-gcc-switches",
        "-fverbose-asm",
    ],
    fingerprint: Some(Intermediate::Gimple),
    debug_prefix_map: Some("-fdebug-prefix-map="),
    ..KNOWN
};

pub const FLANG: Compiling = Compiling {
    records_module_folder: &["-frecord-command-line"],
    rereads_own_modules: false,
    fingerprint: Some(Intermediate::Hlfir),
    embeds_absolute_path: true,
    ..KNOWN
};

pub const IFX: Compiling = Compiling {
    records_module_folder: &["-grecord-gcc-switches", "-frecord-gcc-switches", "-sox"],
    can_run_remotely: false,
    fingerprint: Some(Intermediate::Bitcode),
    ..KNOWN
};

const KNOWN: Compiling = Compiling {
    can_redirect_modules: true,
    can_redirect_object: true,
    lists_its_jobs: true,
    can_run_remotely: true,
    ..GENERIC
};

/// The worst case, for a compiler whose every output and input fortmod does not know.
pub const GENERIC: Compiling = Compiling {
    can_redirect_modules: false,
    can_redirect_object: false,
    lists_its_jobs: false,
    can_run_remotely: false,
    records_module_folder: &[],
    rereads_own_modules: true,
    fingerprint: None,
    debug_prefix_map: None,
    embeds_absolute_path: false,
};
