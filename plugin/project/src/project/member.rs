//! One of the projects that make up a build.

use crate::config::Config;
use std::path::Path;

/// The project that is built, or one that it depends on.
pub struct Member<'a> {
    pub root: &'a Path,
    pub config: &'a Config,
    /// What its dependent calls it. None for the project that is built.
    pub dependency_name: Option<&'a str>,
    /// Whether a shared library may come to hold its code.
    pub position_independent: bool,
}
