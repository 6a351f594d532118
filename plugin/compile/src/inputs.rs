//! The files that a compile reads, and their digests as its record keeps them.

use crate::Request;
use fortmod_scanner::{
    CompilerArgs, Digest, Result, TargetFacts, Toolchain,
    files::{self, Stamp},
    modules::{
        imports::{Import, Imports},
        lookup::SearchPath,
        modfile::intel::IntelModule,
    },
    paths,
    source::SourceScan,
    toolchain::family::ModuleFormat,
};
use serde::{Deserialize, Serialize};
use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

/// One run of the front end.
pub struct TargetPlan<'a> {
    pub facts: &'a TargetFacts,
    pub scan: Arc<SourceScan>,
    pub search: SearchPath,
    pub imports: Imports,
}

pub struct Text {
    pub path: PathBuf,
    pub contents: Vec<u8>,
    pub stamp: Option<Stamp>,
}

impl Text {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self {
            stamp: Stamp::of(path),
            contents: files::read(path)?,
            path: path.into(),
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inputs {
    /// With `command`, this serves only `--explain`. Shortcuts rely on an `Action`.
    pub compiler: Digest,
    pub command: Digest,
    /// The source, then its includes.
    pub texts: Vec<TextInput>,
    pub modules: Vec<ModuleInput>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TextInput(#[serde(with = "paths::stored")] pub PathBuf, pub Digest);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ModuleInput {
    /// `host`, or a device's architecture.
    pub target: String,
    pub file: String,
    pub intrinsic: bool,
    pub digest: Digest,
}

impl Inputs {
    pub fn new(
        request: &Request,
        toolchain: &Toolchain,
        args: &CompilerArgs,
        texts: &[Text],
        targets: &[TargetPlan],
    ) -> Result<Self> {
        let mut modules = Vec::new();
        for target in targets {
            let mut add = |file, intrinsic, digest| {
                modules.push(ModuleInput {
                    target: target.facts.target.short_name().into(),
                    file,
                    intrinsic,
                    digest,
                });
            };
            for import in &target.imports.all {
                let is_own = (target.scan.provides.iter()).any(|own| own.name == import.name);
                if !(import.is_guess && is_own) {
                    add(import.file.clone(), false, import_digest(toolchain, import));
                }
            }
            for (file, path) in intrinsic_modules(toolchain, target) {
                let digest = path.map_or(Ok(Digest::of(b"")), |path| Digest::of_file(&path))?;
                add(file, true, digest);
            }
        }
        let digest = |text: &Text| TextInput(text.path.clone(), Digest::of(&text.contents));
        Ok(Self {
            compiler: toolchain.digest(),
            command: Digest::of_value(&(&request.invocation.compiler, args, &request.options)),
            texts: texts.iter().map(digest).collect(),
            modules,
        })
    }
}

/// Where fortmod cannot read a file's needs, only its date shows that one of them has changed.
fn import_digest(toolchain: &Toolchain, import: &Import) -> Digest {
    let date = match toolchain.family.conventions().module_format {
        ModuleFormat::Unknown => Stamp::of(&import.found.path),
        ModuleFormat::Intel if IntelModule::parse(&import.contents).is_none() => {
            Stamp::of(&import.found.path)
        }
        _ => None,
    };
    let digest = toolchain.family.module_digest(&import.contents);
    date.map_or(digest, |stamp| Digest::of_value(&(digest, stamp.modified)))
}

/// The modules that the search path lacks, each with the compiler's own file if it has one.
pub fn intrinsic_modules(
    toolchain: &Toolchain,
    target: &TargetPlan,
) -> Vec<(String, Option<PathBuf>)> {
    let requires = target.scan.requires.iter().zip(&target.imports.direct);
    requires
        .filter(|(_, import)| import.is_none())
        .map(|(required, _)| {
            let file = required.file(toolchain.naming());
            let path = target.facts.intrinsic_file(&file);
            (file, path)
        })
        .collect()
}
