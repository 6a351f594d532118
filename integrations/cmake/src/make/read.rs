//! Reads the Fortran compiles out of the makefiles that CMake generates.

use crate::{
    Tree,
    command::{CompileLine, from_make},
    configuration::Configuration,
    description::{Description, FlagSet, Source, Target},
    directory::Settings,
    flag_word::FlagWord,
};
use fortmod_scanner::{Diagnostic, Result, files, paths, words};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// Starts what fortmod adds to a makefile.
pub const HEADING: &[u8] = b"\n# Added by fortmod.\n";

pub const INFO: &str = "DependInfo.cmake";

/// A target's `build.make`.
#[derive(Default)]
pub struct Makefile {
    /// As CMake wrote it.
    pub text: Vec<u8>,
    /// The command of each first pass, by the name of its object. Both are in Make's syntax.
    pub first_passes: BTreeMap<Vec<u8>, Vec<u8>>,
}

/// A file without what fortmod has added to it.
pub fn original(path: &Path) -> Result<Vec<u8>> {
    let mut text = files::read(path)?;
    text.truncate(memchr::memmem::find(&text, HEADING).unwrap_or(text.len()));
    Ok(text)
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| *byte == b'\n')
}

fn path(text: &[u8]) -> PathBuf {
    OsStr::from_bytes(text).into()
}

/// With `only_hooked`, the targets that are left to stock CMake are left out.
pub fn all(
    tree: &Tree,
    configuration: &Configuration,
    only_hooked: bool,
) -> Result<(Description, Vec<Makefile>)> {
    let (mut description, mut makefiles) = (Description::default(), Vec::new());
    let listing = files::read(&tree.top.join("CMakeFiles/TargetDirectories.txt"))?;
    for folder in lines(&listing)
        .map(path)
        .filter(|folder| folder.join("flags.make").is_file())
    {
        let mut target = Target::in_folder(paths::real(&folder));
        let makefile = read_target(
            &mut target,
            &mut description.flag_sets,
            configuration,
            only_hooked,
        )?;
        if !target.sources.is_empty() {
            target.stage = description.targets.len();
            description.targets.push(target);
            makefiles.push(makefile);
        }
    }
    let mut number = description.target_numbers();
    for target in &mut description.targets {
        let info = files::read(&target.folder.join(INFO))?;
        let quoted = lines(&info)
            .filter_map(|line| line.trim_ascii().strip_prefix(b"\"")?.strip_suffix(b"\""));
        let linked = quoted
            .filter_map(|name| name.strip_suffix(INFO.as_bytes()))
            .map(path);
        target.links = linked.filter_map(&mut number).collect();
        // CMake's scanner lets the last provider of a name win.
        target.links.reverse();
    }
    description.stages = earlier_targets(tree, &description.targets)?;
    Ok((description, makefiles))
}

fn read_target(
    target: &mut Target,
    flag_sets: &mut Vec<FlagSet>,
    configuration: &Configuration,
    only_hooked: bool,
) -> Result<Makefile> {
    let (file, flags_file) = (
        target.folder.join("build.make"),
        files::read(&target.folder.join("flags.make"))?,
    );
    let (text, folder) = (
        original(&file)?,
        target
            .folder
            .ancestors()
            .nth(2)
            .unwrap_or(&target.folder)
            .to_owned(),
    );
    let (mut name, mut known, mut first_passes) = (None, HashMap::new(), BTreeMap::new());
    for line in lines(&text) {
        let Some(recipe) = line.strip_prefix(b"\t") else {
            if let Some(folder) = line
                .strip_prefix(b".PHONY : ")
                .and_then(|goal| goal.strip_suffix(b"depend"))
            {
                target.make_folder = path(folder);
            }
            name = memchr::memmem::find(line, b": ")
                .map(|end| &line[..end])
                .filter(|_| !line.ends_with(b"cmake_force"));
            continue;
        };
        let is_fortran = crate::command::is_hooked(recipe)
            || (!only_hooked && memchr::memmem::find(recipe, b"$(Fortran_FLAGS)").is_some());
        let Some((name, compile)) = name
            .take_if(|_| is_fortran)
            .zip(CompileLine::parse(recipe).filter(|_| is_fortran))
        else {
            continue;
        };
        let source = compile.source().ok_or_else(|| {
            let error =
                Diagnostic::unable(format!("a compile in {} names no source", file.display()));
            error.help("keep `-c <SOURCE>` in CMAKE_Fortran_COMPILE_OBJECT")
        })?;
        let flags = *known.entry(compile.flags()).or_insert(flag_sets.len());
        if flags == flag_sets.len() {
            let settings = compile
                .settings()
                .map(|file| Settings::load(&from_make(file)))
                .transpose()?;
            let words = FlagWord::in_make(&with_variables(compile.flags(), &flags_file));
            flag_sets.push(FlagSet::new(
                words,
                folder.clone(),
                settings,
                configuration.modules_first,
            ));
        }
        if flag_sets[flags].has_first_pass {
            first_passes.insert(name.into(), compile.first_pass());
        }
        target.sources.push(Source {
            path: paths::absolute(&folder, from_make(source)),
            object: paths::absolute(&folder, from_make(compile.object())),
            make_name: path(name),
            flags,
        });
    }
    Ok(Makefile { text, first_passes })
}

/// Fills in the variables that flags.make sets.
fn with_variables(mut text: Vec<u8>, flags_file: &[u8]) -> Vec<u8> {
    for line in lines(flags_file).filter(|line| line.starts_with(b"Fortran_")) {
        if let Some(end) = memchr::memmem::find(line, b" =") {
            let value = words::replace(&line[end + 2..], "\\#", "#");
            text = words::replace(&text, [b"$(", &line[..end], b")"].concat(), value);
        }
    }
    words::replace(&text, "$(EQUALS)", "=")
}

/// For each target, the others that Make builds before it.
fn earlier_targets(tree: &Tree, targets: &[Target]) -> Result<Vec<BTreeSet<usize>>> {
    let text = files::read(&tree.top.join("CMakeFiles/Makefile2"))?;
    let mut needs = HashMap::<_, Vec<_>>::new();
    for line in lines(&text) {
        if let Some(end) = memchr::memmem::find(line, b"all: ") {
            needs
                .entry(&line[..end])
                .or_default()
                .extend(line[end + 5..].strip_suffix(b"all"));
        }
    }
    let name = |target: &'_ Target| target.make_folder.as_os_str().as_bytes().to_vec();
    let numbers = HashMap::<_, _>::from_iter(targets.iter().map(name).zip(0..));
    let earlier = |target: &Target| {
        let own = name(target);
        let (mut pending, mut seen) = (vec![&own[..]], BTreeSet::new());
        while let Some(name) = pending.pop() {
            pending.extend(
                needs
                    .get(name)
                    .into_iter()
                    .flatten()
                    .filter(|need| seen.insert(**need)),
            );
        }
        seen.into_iter()
            .filter_map(|name| numbers.get(name).copied())
            .collect()
    };
    Ok(targets.iter().map(earlier).collect())
}
