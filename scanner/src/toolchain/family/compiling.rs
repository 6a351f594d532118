//! What the compile step has to know about each family.

pub struct Compiling {
    /// Whether its module files can be sent to a private folder, and moved into place afterwards.
    pub can_redirect_modules: bool,
    /// Whether it reads a module of the same source back from disk.
    pub rereads_own_modules: bool,
}

pub const GFORTRAN: Compiling = Compiling {
    can_redirect_modules: true,
    rereads_own_modules: true,
};

pub const FLANG: Compiling = Compiling {
    can_redirect_modules: true,
    rereads_own_modules: false,
};

pub const GENERIC: Compiling = Compiling {
    can_redirect_modules: false,
    rereads_own_modules: true,
};
