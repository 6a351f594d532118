//! The project's Python files that a generator imports, directly or not.

use std::path::{Path, PathBuf};

/// Python searches the script's own folder. Other files give nothing.
pub fn imports_of_script(script: &Path) -> Vec<PathBuf> {
    if script.extension().is_none_or(|extension| extension != "py") {
        return Vec::new();
    }
    let folders = Vec::from_iter(script.parent().map(PathBuf::from));
    let mut files = vec![script.into()];
    follow(&mut files, &folders);
    files.split_off(1)
}

/// A module that is in none of `folders` is taken for one of Python's own.
pub fn imported_files(modules: Vec<String>, folders: &[PathBuf]) -> Vec<PathBuf> {
    let mut files = Vec::new();
    modules
        .iter()
        .for_each(|name| add_files_of(name, folders, &mut files));
    follow(&mut files, folders);
    files
}

fn follow(files: &mut Vec<PathBuf>, folders: &[PathBuf]) {
    let mut next = 0;
    while let Some(file) = files.get(next).cloned() {
        next += 1;
        for name in imports(&String::from_utf8_lossy(
            &std::fs::read(&file).unwrap_or_default(),
        )) {
            let absolute = name.trim_start_matches('.');
            match name.len() - absolute.len() {
                0 => add_files_of(absolute, folders, files),
                levels => add_files_of(
                    absolute,
                    &Vec::from_iter(file.ancestors().nth(levels).map(PathBuf::from)),
                    files,
                ),
            }
        }
    }
}

/// Importing `a.b` runs `a/__init__.py` too.
fn add_files_of(module: &str, folders: &[PathBuf], files: &mut Vec<PathBuf>) {
    for folder in folders {
        let mut path = folder.clone();
        for part in module.split('.').filter(|part| !part.is_empty()) {
            path.push(part);
            for file in [path.with_extension("py"), path.join("__init__.py")] {
                if file.is_file() && !files.contains(&file) {
                    files.push(file);
                }
            }
        }
    }
}

/// `from a import b` gives `a.b`, as `b` may be a module.
fn imports(text: &str) -> Vec<String> {
    let text = text.replace("\\\n", " ");
    let mut lines = text
        .split(['\n', ';'])
        .map(|line| line.split('#').next().unwrap_or_default());
    let mut modules = Vec::new();
    while let Some(line) = lines.next() {
        let Some((before, names)) = line.split_once("import ") else {
            continue;
        };
        let mut names = names.to_owned();
        while names.contains('(')
            && !names.contains(')')
            && let Some(more) = lines.next()
        {
            names += more;
        }
        let package = match before
            .rsplit_once("from ")
            .map(|(_, package)| package.trim())
        {
            Some(package) if !package.ends_with('.') => format!("{package}."),
            package => package.unwrap_or_default().into(),
        };
        let names = names.replace(['(', ')'], " ");
        let names = names
            .split(',')
            .filter_map(|name| name.split_whitespace().next());
        modules.extend(names.map(|name| format!("{package}{name}")));
    }
    modules
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_form_of_import_is_read() {
        let text =
            "import a, b.c as d\nfrom . import e\ntry: from ..f import (g,\n  h)\n# import i\n";
        assert_eq!(super::imports(text), ["a", "b.c", ".e", "..f.g", "..f.h"]);
    }
}
