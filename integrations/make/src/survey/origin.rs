//! The rules and templates from which a source is made.

use super::{Survey, TargetId, Text};
use crate::recipe::is_compiler_output;
use fortmod_scanner::{files::modified, toolchain::family::is_fortran_source};
use std::path::{Path, PathBuf};

/// How many rules in a row may lead from a template to a source.
const LONGEST_CHAIN: usize = 4;

/// Where a source that a recipe compiles comes from.
#[derive(Default)]
pub struct Origin {
    /// The target that makes it, if it has one.
    pub generator: Option<TargetId>,
    /// The compiling recipe writes it itself.
    pub is_temporary: bool,
    pub templates: Vec<PathBuf>,
    /// The preprocessor's flags on the way from the templates.
    pub flags: Vec<Text>,
    pub forced_includes: Vec<PathBuf>,
    /// The newest date among the files from which it is made.
    newest_input: Option<i64>,
}

impl Origin {
    pub fn of(survey: &Survey, target: TargetId, source: &Path) -> Self {
        let mut origin = Self::default();
        let is_source = |id: &&TargetId| {
            survey.targets[**id].name.file_name() == source.file_name()
                && survey.path(**id) == source
        };
        match survey.targets[target].prerequisites.iter().find(is_source) {
            Some(id) if survey.targets[*id].recipe.is_none() => {}
            Some(id) => {
                origin.generator = Some(*id);
                origin.add_templates(survey, *id, LONGEST_CHAIN);
            }
            None => {
                // With several sources, the prerequisites are simply some of the others.
                if is_compiler_output(&survey.targets[target].name) || !source.exists() {
                    origin.add_templates(survey, target, LONGEST_CHAIN);
                }
                let has_other_command = survey.targets[target]
                    .recipe
                    .as_ref()
                    .is_some_and(|recipe| recipe.has_other_commands);
                origin.is_temporary = has_other_command && !origin.templates.is_empty();
                origin.templates.retain(|_| origin.is_temporary);
            }
        }
        origin
    }

    fn add_templates(&mut self, survey: &Survey, id: TargetId, steps_left: usize) {
        let target = &survey.targets[id];
        self.flags.extend(
            target
                .recipe
                .iter()
                .flat_map(|recipe| recipe.preprocessor_flags.clone()),
        );
        let recipes = target.recipe.iter();
        self.forced_includes
            .extend(recipes.flat_map(|recipe| recipe.forced_includes.clone()));
        for (position, id) in target.prerequisites.iter().enumerate() {
            let (input, path) = (&survey.targets[*id], survey.path(*id));
            self.newest_input = self.newest_input.max(modified(&path));
            let is_text = (position == 0 || is_fortran_source(&path))
                && !is_compiler_output(&path)
                && !input.is_phony;
            match &input.recipe {
                None if is_text => self.templates.push(path),
                // One that compiles is the generator itself.
                Some(recipe) if is_text && recipe.compiles.is_empty() && steps_left > 0 => {
                    self.add_templates(survey, *id, steps_left - 1)
                }
                _ => {}
            }
        }
    }

    /// Whether the file at `source` is the one that is going to be compiled.
    pub fn is_current(&self, source: &Path) -> bool {
        !self.is_temporary
            && modified(source)
                .is_some_and(|date| self.generator.is_none() || Some(date) >= self.newest_input)
    }
}
