//! Which outputs are made from which inputs, as depfiles, makefiles and Ninja's log have it.

use fortmod_scanner::{
    Result,
    files::{self, modified},
    paths,
};
use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
    process::Command,
};

pub struct Rules {
    build: PathBuf,
    /// For each input, the outputs that are made directly from it. All are absolute.
    readers: HashMap<PathBuf, BTreeSet<PathBuf>>,
}

impl Rules {
    pub fn new(build: &Path) -> Self {
        Self {
            build: build.into(),
            readers: HashMap::new(),
        }
    }

    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.readers.keys()
    }

    pub fn outputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.readers.values().flatten()
    }

    pub fn add(&mut self, output: impl AsRef<Path>, input: impl AsRef<Path>) {
        let readers = self.readers.entry(paths::absolute(&self.build, input));
        readers
            .or_default()
            .insert(paths::absolute(&self.build, output));
    }

    pub fn add_makefile(&mut self, text: &str) {
        for (outputs, inputs) in fortmod_scanner::depfile::rules(text) {
            for input in &inputs {
                outputs.iter().for_each(|output| self.add(output, input));
            }
        }
    }

    /// The headers that Ninja has moved from depfiles into its log.
    pub fn add_ninja_log(&mut self, mut ninja: Command) {
        let mut output = "";
        // If this fails, so does the build, which says why.
        let listing = ninja
            .args(["-t", "deps"])
            .output()
            .map(|it| it.stdout)
            .unwrap_or_default();
        for line in String::from_utf8_lossy(&listing).lines() {
            match line.strip_prefix("    ") {
                Some(input) => self.add(output, input),
                None => output = line.rsplit_once(": #deps ").unwrap_or_default().0,
            }
        }
    }

    /// Removes the outputs in the build folder that look newer than these inputs but are not
    /// made from them as they are now. Returns them.
    pub fn remove_outdated(&self, overlooked: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let mut removed = Vec::new();
        for input in overlooked {
            for output in self.readers.get(input).into_iter().flatten() {
                if output.starts_with(&self.build)
                    && output.is_file()
                    && modified(output) >= modified(input)
                {
                    files::remove(output)?;
                    removed.push(output.clone());
                }
            }
        }
        Ok(removed)
    }
}
