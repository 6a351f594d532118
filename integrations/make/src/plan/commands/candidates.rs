//! Works out the record that each target would get if it were made now.

use super::{
    flag_sources::FlagSources,
    record::{self, Candidate, Input, OutsideWrite, Record, Validity},
};
use crate::{
    plan::sources::Sources,
    recipe::{is_compiler_output, is_library, is_source_text},
    survey::{CompilerCommand, Recipe, Survey, TargetId, expansion::words_for_calls},
};
use fortmod_graph::file_digests::FileDigests;
use fortmod_scanner::{
    Digest,
    files::{Stamp, modified},
    modules::suffixes::is_module_file,
    paths,
    toolchain::family::{is_c_source, is_fortran_source},
};
use nix::unistd::{AccessFlags, access};
use std::path::Path;

/// The objects, libraries, programs and generated sources of one Make.
pub fn of(survey: &Survey, sources: &Sources, digests: &FileDigests) -> Vec<Candidate> {
    let makefiles = survey.makefiles_with_commands();
    let makefile_date = makefiles.filter_map(|path| modified(path)).max();
    let mut flag_sources = FlagSources::new(survey);
    let deciding = survey.deciding_calls.iter();
    let deciding = Vec::from_iter(
        deciding
            .filter_map(|call| flag_sources.named_by(call, &survey.folder))
            .map(Some),
    );
    let candidate = |(id, recipe): (TargetId, &Recipe)| {
        let (target, path) = (&survey.targets[id], survey.path(id));

        // The Make below has the real command.
        if (recipe.starts_make() && recipe.tools.is_empty())
            || recipe.command.is_empty()
            || target.is_phony
            || target.is_by_product
            || survey.makefiles.contains(&path)
        {
            return None;
        }
        let tools = Vec::from_iter(recipe.tools.iter().map(|word| flag_sources.tool(word)));
        let mut behind_flags = Vec::new();
        for word in words_for_calls(recipe.command.as_bytes()) {
            let call = survey.recipe_calls.get(word);
            behind_flags.extend(call.map(|call| flag_sources.of(call, &survey.folder)));
        }
        behind_flags.extend(&deciding);
        for CompilerCommand { folder, words } in &recipe.substitutions {
            let folder = paths::absolute(&survey.folder, folder);
            behind_flags.extend(words.iter().map(|text| flag_sources.of(text, &folder)));
        }
        let programs = tools.iter().flatten().map(|(path, ..)| path);
        let variables = flag_sources.variables(target, programs.chain(&recipe.named_files));

        let (archive, inputs) = (
            survey.archive_of(id),
            inputs(survey, id, recipe, &flag_sources),
        );
        let stamp = Stamp::of(archive.as_ref().unwrap_or(&path));
        let has_input =
            !target.prerequisites.is_empty() || inputs.iter().any(|it| it.path.exists());
        let is_linked = recipe
            .command
            .contains(&format!(" -o {} ", target.name.display()));
        Some(Candidate {
            id,
            name: paths::text(path.file_name()?),
            stamp,
            date: stamp.map(|stamp| if archive.is_some() { 0 } else { stamp.modified }),
            can_be_remade: has_input
                && (is_compiler_output(&path) || !tools.is_empty())
                && !tools.contains(&None)
                && access(path.parent()?, AccessFlags::W_OK).is_ok(),
            can_keep_date: (is_compiler_output(&path)
                || is_library(&path)
                || is_source_text(&path)
                || is_linked)
                && archive.is_none()
                && !recipe.has_by_products
                && !recipe.has_effects
                && !recipe.takes_newer_prerequisites
                && !recipe.bypasses_the_step(),
            has_effects: recipe.has_effects,
            is_intermediate: target.is_intermediate,
            outside_write: if archive.is_some() || is_module_file(&path) {
                OutsideWrite::Nothing
            } else if is_source_text(&path)
                || (tools.is_empty() && !is_compiler_output(&path) && !is_linked)
            {
                match target.prerequisites.is_empty() {
                    true => OutsideWrite::Protects,
                    false => OutsideWrite::Nothing,
                }
            } else if !recipe.has_effects
                && (is_compiler_output(&path) || is_linked || !recipe.compiles.is_empty())
            {
                OutsideWrite::Outdates
            } else {
                OutsideWrite::Nothing
            },
            record: Record {
                command: recipe.command.clone(),
                folder: Digest::of_value(&survey.folder),
                tools: Digest::of_value(&tools),
                variables,
                tooling: sources.tooling.get(&path).copied(),
                flag_sources: Option::<Vec<_>>::from_iter(behind_flags)
                    .map(|all| Digest::of_value(&all)),
                inputs: record::contents(&inputs, digests),
                makefile_date,
                made: None,
                validity: Validity::Always,
            },
            path: archive.unwrap_or(path),
            inputs,
        })
    };
    survey.recipes().filter_map(candidate).collect()
}

/// The includes and module files of Fortran are left to their stamps.
fn inputs(survey: &Survey, id: TargetId, recipe: &Recipe, known: &FlagSources) -> Vec<Input> {
    let is_source = |path: &Path| is_fortran_source(path) || is_c_source(path);
    let listed = survey.targets[id].prerequisites.iter().filter(|id| {
        let input = &survey.targets[**id];
        let is_include =
            !recipe.compiles.is_empty() && is_source_text(&input.name) && !is_source(&input.name);
        input.recipe.is_none() && !input.is_phony && !is_module_file(&input.name) && !is_include
    });
    let libraries = recipe.link_inputs.iter().filter(|path| is_library(path));
    let watched = Vec::from_iter(
        listed
            .map(|id| survey.path(*id))
            .chain(libraries.cloned())
            .chain(survey.c_headers(id, recipe).iter().cloned()),
    );
    // Its other commands may write a source under a name that several recipes use.
    let compiles = recipe
        .compiles
        .iter()
        .filter(|_| !recipe.has_other_commands);
    let named = compiles.flat_map(|CompilerCommand { folder, words }| {
        let sources = words.iter().map(Path::new).filter(|word| is_source(word));
        sources.map(move |word| paths::absolute(&survey.folder, folder.join(word)))
    });
    let only_links = recipe.compiles.is_empty() && !recipe.has_effects;
    let objects = recipe.link_inputs.iter().filter(|_| only_links);
    let others = named.chain(recipe.named_files.iter().chain(objects).cloned());
    let others = Vec::from_iter(others.filter(|path| !watched.contains(path)));
    let inputs =
        [(watched, true), (others, false)]
            .into_iter()
            .flat_map(|(paths, is_prerequisite)| {
                paths.into_iter().map(move |path| Input {
                    path,
                    is_prerequisite,
                })
            });
    inputs.filter(|input| !known.is_made(&input.path)).collect()
}
