//! Digests of all that a compile reads, and why they call for a new one.

use crate::{
    Request,
    plan::{Front, Plan},
    record::Record,
};
use fortmod_scanner::Digest;
use fortmod_scanner::{
    CompilerArgs, Result, Toolchain,
    files::{self, Stamp},
    paths,
};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inputs {
    pub compiler: Digest,
    pub command: Digest,
    /// The source, then its includes.
    pub texts: Vec<(PathBuf, Digest)>,
    pub modules: Vec<ModuleInput>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ModuleInput {
    /// `host`, or a device's architecture.
    pub target: String,
    pub file: String,
    pub intrinsic: bool,
    pub digest: Digest,
}

impl Inputs {
    pub fn read(
        request: &Request,
        toolchain: &Toolchain,
        args: &CompilerArgs,
        source: &Path,
        fronts: &[Front],
    ) -> Result<Self> {
        let includes = fronts
            .iter()
            .flat_map(|front| &front.scan.includes)
            .map(PathBuf::as_path);
        let mut texts: Vec<(PathBuf, Digest)> = Vec::new();
        for path in [source].into_iter().chain(includes) {
            if !texts.iter().any(|(known, _)| known == path) {
                texts.push((path.into(), Digest::of(&files::read(path)?)));
            }
        }
        let mut modules = Vec::new();
        for Front {
            facts,
            scan,
            imports,
            ..
        } in fronts
        {
            let mut add = |file: String, intrinsic, contents: &[u8]| {
                let target = facts.target.short_name().into();
                modules.push(ModuleInput {
                    target,
                    file,
                    intrinsic,
                    digest: Digest::of(contents),
                });
            };
            imports
                .all
                .iter()
                .for_each(|import| add(import.file.clone(), false, &import.contents));
            for (required, _) in scan
                .requires
                .iter()
                .zip(&imports.direct)
                .filter(|(_, import)| import.is_none())
            {
                let file = required.file(toolchain.naming());
                let contents = facts
                    .intrinsic_file(&file)
                    .map(|path| files::read(&path))
                    .transpose()?;
                add(file, true, &contents.unwrap_or_default());
            }
        }
        // Size and date, not inode: the same installation on another node is the same compiler.
        let identify = |path: &PathBuf| Stamp::of(path).map(|stamp| (stamp.size, stamp.modified));
        let programs: Vec<_> = toolchain.programs.iter().map(identify).collect();
        let targets: Vec<_> = toolchain
            .targets
            .iter()
            .map(|f| (&f.target, &f.macros, &f.flags))
            .collect();
        Ok(Self {
            compiler: Digest::of_value(&(&toolchain.version, programs, &toolchain.native, targets)),
            command: Digest::of_value(&(
                &request.invocation.compiler,
                args.words(),
                &request.options,
                &request.invocation.args.working_folder,
            )),
            texts,
            modules,
        })
    }
}

/// Why the build tool asked for this compile, as far as the last one's record shows.
pub fn reason(plan: &Plan, record: Option<&Record>) -> String {
    let Some((record, old)) = record.and_then(|record| Some((record, record.inputs.as_ref()?)))
    else {
        return "not built before".into();
    };
    let new = &plan.inputs;
    let shown = |path: &Path| {
        paths::relative(&plan.request.invocation.args.working_folder, path)
            .display()
            .to_string()
    };
    let mut reasons = Vec::new();
    if old.command != new.command {
        reasons.push("the command changed".to_owned());
    } else if old.compiler != new.compiler {
        reasons.push("the compiler changed".to_owned());
    }
    let changed_texts = new.texts.iter().filter(|text| !old.texts.contains(text));
    reasons.extend(changed_texts.map(|(path, _)| format!("{} changed", shown(path))));
    let is_named = |module: &&ModuleInput| {
        let requires = plan.fronts.iter().flat_map(|front| &front.scan.requires);
        requires
            .into_iter()
            .any(|required| required.file(plan.toolchain.naming()) == module.file)
    };
    let was_read = |module: &&ModuleInput| {
        old.modules
            .iter()
            .any(|m| m.file == module.file && m.target == module.target)
    };
    for module in new
        .modules
        .iter()
        .filter(|m| !old.modules.contains(m))
        .filter(is_named)
        .filter(was_read)
    {
        let on_target = if plan.fronts.len() > 1 {
            format!(" for {}", module.target)
        } else {
            String::new()
        };
        reasons.push(format!("{} changed{on_target}", module.file));
    }
    let outputs = record
        .published
        .iter()
        .map(|file| &file.path)
        .chain(&plan.object);
    reasons.extend(
        outputs
            .filter(|path| !path.exists())
            .map(|path| format!("{} is missing", shown(path))),
    );
    if reasons.is_empty() {
        return "an input is newer than the object".into();
    }
    reasons.join("; ")
}
