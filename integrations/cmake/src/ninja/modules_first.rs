//! Gives the placeholders of FortmodPasses.cmake the commands that they stand for.

use super::prepare::CompileEdge;
use crate::{command::HookedCommand, settings::DirectorySettings};
use fortmod_ninja::reader::{Edge, Manifest};
use fortmod_scanner::{Digest, Result, files, paths};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::{
    cell::LazyCell,
    collections::{BTreeMap, HashMap, HashSet},
    path::{Path, PathBuf},
};

/// Follows a target's name in that of the object library which is its first pass.
pub const TARGET_ENDING: &str = "_fortmod_modules";
/// Follow it in the names of the phony edges by which its scans wait for gates.
const GATE_ENDINGS: [&str; 3] = ["_fortmod_order", "_fortmod_ready", "_fortmod_generated"];
/// Follows it in the name of the phony edge for all code that the pass generates.
pub const CODE_ENDING: &str = "_fortmod_code";
/// Takes the place of `f90` in the name of a source's second placeholder.
const CODE_EXTENSION: &str = "code.f90";
/// The idle source that requires `ALL_CODE`.
pub const ASKING_SOURCE: &str = "asking.f90";
/// With no provider for this name, the pass starts only when its target does.
pub const ALL_CODE: &str = "code-pass";
/// Keeps a placeholder a valid Fortran source, for other tools that read it.
const COMMENT: &[u8] = b"! ";

#[derive(Clone, Serialize, Deserialize)]
pub struct Placeholder {
    /// With the real source and the real object.
    pub command: HookedCommand,
    pub source: PathBuf,
    pub stub: PathBuf,
    /// What OBJECT_DEPENDS names.
    pub more_inputs: Vec<PathBuf>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub generates_code: bool,
}

impl Placeholder {
    /// None for an idle one.
    pub fn load(path: &Path) -> Option<Self> {
        serde_json::from_slice(std::fs::read(path).ok()?.strip_prefix(COMMENT)?).ok()
    }

    /// Leaves an equal file alone, as Ninja would run its edges again.
    pub fn save(placeholder: Option<&Self>, path: &Path) -> Result<()> {
        let json = serde_json::to_vec(&placeholder).unwrap_or_default();
        files::write_if_changed(path, &[COMMENT, &json, b"\n"].concat()).map(drop)
    }

    fn of(manifest: &Manifest, compile: &CompileEdge) -> Option<Self> {
        let scan = &manifest.edges[compile.scan?];
        let source = manifest.folder.join(scan.input_words.first()?);
        let mut command = compile.command(manifest).ok()?;
        let settings = DirectorySettings::load(&command.settings).ok()?;
        let stub = manifest.edges[compile.edge].input_words.first()?;
        command.replace_input(&settings, stub.as_ref(), &[source.clone().into()]);
        // The manifest is read as UTF-8.
        let is_intact = |word| !paths::text(word).contains(char::REPLACEMENT_CHARACTER);
        let more_inputs = scan.input_words[1..]
            .iter()
            .filter(|word| !is_gate(word))
            .map(|word| manifest.folder.join(word))
            .collect();
        command.words.iter().all(is_intact).then(|| Self {
            stub: manifest.folder.join(stub),
            command: command.clone(),
            source,
            more_inputs,
            generates_code: false,
        })
    }
}

fn is_gate(name: &str) -> bool {
    GATE_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// One or two placeholders for each of the target's compiles, by its path; or why there can be none.
pub fn assign(
    manifest: &Manifest,
    compiles: &[CompileEdge],
    placeholders: &[CompileEdge],
) -> std::result::Result<BTreeMap<PathBuf, Placeholder>, &'static str> {
    let scans = placeholders
        .iter()
        .filter_map(|placeholder| placeholder.scan);
    let mut free = HashMap::<_, Vec<_>>::new();
    let (mut any_scan, mut has_second) = (None, false);
    for scan in scans {
        let path = &manifest.edges[scan].inputs[0];
        if paths::text(path).ends_with(&format!(".{CODE_EXTENSION}")) {
            has_second = true;
        } else if let Some((name, _)) = path
            .file_name()
            .and_then(|name| name.to_str()?.rsplit_once('-'))
        {
            free.entry(name.to_owned())
                .or_default()
                .insert(0, path.clone());
            any_scan = Some(scan);
        }
    }
    let any_scan = any_scan.ok_or("it has no first pass")?;
    let awaited = LazyCell::new(|| {
        HashSet::<_>::from_iter(manifest.prerequisites(any_scan, &mut HashSet::new()))
    });
    let is_awaited = |path: &PathBuf| {
        // A phony edge with no inputs only says that a file may be missing.
        let does_work =
            |edge: &Edge| edge.rule != "phony" || edge.inputs.len() + edge.order_only.len() > 0;
        let producer = manifest
            .producer(path)
            .filter(|edge| does_work(&manifest.edges[*edge]));
        manifest.edges[any_scan].inputs.contains(path)
            || is_gate(&paths::text(path))
            || producer.is_none_or(|edge| awaited.contains(&edge))
    };
    let (mut assigned, mut unnamed) = (BTreeMap::new(), Vec::new());
    for compile in compiles {
        let placeholder =
            Placeholder::of(manifest, compile).ok_or("one of its commands cannot be read")?;
        let scan = compile.scan.map(|scan| &manifest.edges[scan]);
        if !scan
            .iter()
            .flat_map(|scan| scan.inputs.iter().chain(&scan.order_only))
            .all(is_awaited)
        {
            return Err("its sources wait for files that a first pass cannot wait for");
        }
        match free
            .get_mut(&placeholder_name(&placeholder.source))
            .and_then(Vec::pop)
        {
            Some(path) => drop(assigned.insert(path, placeholder)),
            None => unnamed.push(placeholder),
        }
    }
    let mut spare: Vec<_> = free.into_values().flatten().collect();
    spare.sort();
    if spare.len() < unnamed.len() {
        return Err("a generator expression hides some of its sources");
    }
    assigned.extend(spare.into_iter().zip(unnamed));
    if has_second {
        for (path, first) in assigned.clone() {
            let second = Placeholder {
                generates_code: true,
                ..first
            };
            assigned.insert(path.with_extension(CODE_EXTENSION), second);
        }
    }
    Ok(assigned)
}

/// As `_fortmod_placeholder_names` begins it.
fn placeholder_name(source: &Path) -> String {
    let name = source
        .file_name()
        .unwrap_or_default()
        .as_encoded_bytes()
        .iter();
    name.map(|&byte| {
        if byte.is_ascii_alphanumeric() || byte == b'.' {
            char::from(byte)
        } else {
            '_'
        }
    })
    .collect()
}

/// The name by which an object's scan requires the object of its placeholder.
pub fn logical_name(object: &Path, generates_code: bool) -> String {
    let pass = if generates_code { "code" } else { "first" };
    format!("{pass}-pass-{}", Digest::of_value(object))
}

/// A folder that a collator takes for a linked target's, and that provides those names.
pub fn names_folder(pass: &Path) -> PathBuf {
    pass.join("fortmod-names")
}

/// `pairs` has each name with its file, as Ninja knows it.
pub fn write_names(
    pass: &Path,
    pairs: &[(String, &Path)],
    cmake_version: (u32, u32),
) -> Result<()> {
    let entry = |(name, file): &(String, &Path)| {
        let path = paths::text(file);
        let value = if cmake_version < (3, 27) {
            json!(path)
        } else {
            json!({"bmi": path, "is-private": false})
        };
        (name.clone(), value)
    };
    let list = json!({"modules": serde_json::Map::from_iter(pairs.iter().map(entry))});
    files::write_if_changed(
        &names_folder(pass).join("FortranModules.json"),
        list.to_string().as_bytes(),
    )
    .map(drop)
}
