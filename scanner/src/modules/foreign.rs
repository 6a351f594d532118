//! Whether a compiler can read a module file that another one wrote.

use super::{modfile::flang::FlangModule, writer::Writer};
use crate::{Diagnostic, Location, ModuleName, TargetFacts, Toolchain};
use std::path::Path;

/// The fault for a module file that this compiler is going to refuse.
pub fn foreign_module(
    toolchain: &Toolchain,
    module: &ModuleName,
    path: &Path,
    at: &Location,
) -> Option<Diagnostic> {
    let writer = match (Writer::of_file(path), &toolchain.module_writer) {
        (Some(Writer::Flang), Some(Writer::Flang)) => {
            let intrinsic = other_intrinsic_module(toolchain, &toolchain.targets[0], path)?;
            format!(
                "another version of LLVM flang, with a different intrinsic module `{intrinsic}`"
            )
        }
        (Some(writer), Some(own)) if own.may_read(&writer) => return None,
        (Some(writer), Some(_)) => writer.to_string(),
        (None, Some(Writer::Gfortran { .. } | Writer::Flang))
            if path.metadata().ok()?.len() > 0 && std::fs::File::open(path).is_ok() =>
        {
            "a compiler that fortmod does not know, or is damaged".into()
        }
        _ => return None,
    };
    let fault = Diagnostic::fault(format!(
        "this build's compiler cannot read {}, which was written by {writer}\n  the compiler is {}",
        path.display(),
        toolchain.version
    ));
    Some(fault.at(at.clone(), format!("module `{module}` is needed here")).help(
        "rebuild that library with this compiler, or name a build of it for this compiler with -I; \
         if the file is left from an old build, delete it",
    ))
}

/// flang's files carry no version, but they do carry the checksums of the intrinsic modules.
fn other_intrinsic_module(
    toolchain: &Toolchain,
    facts: &TargetFacts,
    path: &Path,
) -> Option<ModuleName> {
    let read = |path: &Path| FlangModule::parse(&std::fs::read(path).ok()?);
    let mut needs = read(path)?.needs.into_iter().filter(|need| need.intrinsic);
    let differing = needs.find(|need| {
        let file = toolchain.naming().module_file(&need.name);
        let own = facts
            .intrinsic_folders
            .iter()
            .filter_map(|folder| read(&folder.join(&file)));
        let checksums: Vec<_> = own.map(|own| own.checksum).collect();
        !checksums.is_empty() && !checksums.contains(&need.checksum)
    });
    Some(differing?.name)
}
