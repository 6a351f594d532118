//! Reads CMakeCache.txt.

use fortmod_scanner::{Result, files};
use std::path::Path;

pub const FILE_NAME: &str = "CMakeCache.txt";

#[derive(Default)]
pub struct Cache(String);

impl Cache {
    pub fn read(build: &Path) -> Result<Self> {
        let bytes = files::read(&build.join(FILE_NAME))?;
        Ok(Self(String::from_utf8_lossy(&bytes).into()))
    }

    /// The major and minor version of the CMake that wrote it.
    pub fn version(&self) -> (u32, u32) {
        let number = |part| {
            self.entry(&format!("CMAKE_CACHE_{part}_VERSION"))?
                .parse()
                .ok()
        };
        (number("MAJOR").unwrap_or(0), number("MINOR").unwrap_or(0))
    }

    pub fn is_for_ninja(&self) -> bool {
        self.entry("CMAKE_GENERATOR")
            .is_some_and(|name| name.starts_with("Ninja"))
    }

    /// The value in `NAME:TYPE=VALUE`. An empty one counts as not set.
    pub fn entry(&self, name: &str) -> Option<&str> {
        let mut lines = self.0.lines();
        let rest = lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
        Some(rest.split_once('=')?.1).filter(|value| !value.is_empty())
    }
}
