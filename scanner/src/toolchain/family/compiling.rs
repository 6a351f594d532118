//! What the compile step has to know about each family.

pub struct Compiling {
    /// Whether its module files can be sent to a private folder, and moved into place afterwards.
    pub can_redirect_modules: bool,
    /// The starts of the options with which the module folder's name gets into an output.
    pub records_module_folder: &'static [&'static str],
    /// Whether it reads a module of the same source back from disk.
    pub rereads_own_modules: bool,
    /// What pruning compares. None for a family that gets no shortcut at all.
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
}

pub const GFORTRAN: Compiling = Compiling {
    can_redirect_modules: true,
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
    ..GENERIC
};

pub const FLANG: Compiling = Compiling {
    can_redirect_modules: true,
    records_module_folder: &["-frecord-command-line"],
    rereads_own_modules: false,
    fingerprint: Some(Intermediate::Hlfir),
    embeds_absolute_path: true,
    ..GENERIC
};

pub const GENERIC: Compiling = Compiling {
    can_redirect_modules: false,
    records_module_folder: &[],
    rereads_own_modules: true,
    fingerprint: None,
    debug_prefix_map: None,
    embeds_absolute_path: false,
};
