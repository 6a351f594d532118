//! Ties each device's variant to the host file that it was written with.
//!
//! A build without fortmod, or a copy of `k.mod` alone, replaces the host's file and leaves the
//! variants. So each variant ends in a comment with the checksum of its host file.

use crate::{plan::Plan, workspace::Modules};
use fortmod_scanner::{Diagnostic, Layout, Result, modules::modfile::flang::FlangModule};

/// The modules as they are published.
pub fn with_ties(plan: &Plan, modules: &Modules) -> Modules {
    let mut tied = modules.clone();
    for (target, files) in plan.targets.iter().zip(&mut tied).skip(1) {
        // A tie changes the checksum, by which the later modules of this source need this one.
        let mut new_checksums = Vec::new();
        for file in plan.predicted_files(target) {
            let parse = |bytes: Option<&Vec<u8>>| FlangModule::parse(bytes?);
            let Some(mut variant) = parse(files.get(&file.name)) else {
                continue;
            };
            for need in &mut variant.needs {
                let new = new_checksums.iter().find(|(old, _)| *old == need.checksum);
                need.checksum = new.map_or(need.checksum, |(_, new)| *new);
            }
            let old = variant.checksum;
            variant.host_checksum = parse(modules[0].get(&file.name)).map(|host| host.checksum);
            files.insert(file.name, variant.seal());
            new_checksums.push((old, variant.checksum));
        }
    }
    tied
}

/// Refuses a variant that is older than the host file beside it.
pub fn check_imports(plan: &Plan) -> Result<()> {
    for target in &plan.targets[1..] {
        for import in target
            .imports
            .all
            .iter()
            .filter(|import| import.found.layout != Layout::Shared)
        {
            let Some(tie) = import
                .flang
                .as_ref()
                .and_then(|variant| variant.host_checksum)
            else {
                continue;
            };
            let host_path = import.found.folder.join(&import.file);
            let checksum = match plan
                .host()
                .imports
                .all
                .iter()
                .find(|host| host.found.path == host_path)
            {
                Some(host) => host.flang.as_ref().map(|host| host.checksum),
                None => std::fs::read(&host_path)
                    .ok()
                    .and_then(|bytes| Some(FlangModule::parse(&bytes)?.checksum)),
            };
            if checksum.is_some_and(|checksum| checksum != tie) {
                let (variant, host) = (import.found.path.display(), host_path.display());
                return Err(Diagnostic::fault(format!("{variant} is stale: it was written with another {host}"))
                    .at(fortmod_scanner::Location::new(&plan.source, 0), "its device code would read the old declarations")
                    .help("build that module with fortmod again; or delete the variant, so that the device reads the host's file"));
            }
        }
    }
    Ok(())
}
