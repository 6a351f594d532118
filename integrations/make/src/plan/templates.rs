//! Guesses at a source that is still to be made, from the text that it is made of.
//!
//! A wrong guess costs time only: each compile is checked against its real source when it starts.

use crate::{
    history::modified,
    module_use::ModuleUse,
    recipe::is_compiler_output,
    survey::{Survey, TargetId, Text},
};
use fortmod_scanner::{modules::graph::Context, paths, toolchain::family::is_fortran_source};
use std::{
    collections::BTreeSet,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// A larger prerequisite is data, and no source text.
const LARGEST_TEMPLATE: u64 = 16 << 20;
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

/// Reads `template` as if it were `source`, with the preprocessor on.
pub fn scan(
    context: &Context,
    template: &Path,
    source: &Path,
    forced_includes: &[PathBuf],
) -> Option<ModuleUse> {
    let (mut text, mut fypp_includes) = (Vec::new(), BTreeSet::new());
    for path in forced_includes {
        text.extend([b"#include \"", path.as_os_str().as_bytes(), b"\"\n"].concat());
    }
    add_text(
        template,
        &context.args.paths("-I"),
        &mut text,
        &mut fypp_includes,
    )?;
    let name = template.with_extension(source.extension()?.to_ascii_uppercase());
    let scans = context.scanner.scan_bytes(&name, &text).ok();
    let usage = scans.and_then(|scans| ModuleUse::new(context, template, &scans).ok());
    let mut usage = usage.unwrap_or_else(|| ModuleUse {
        source: template.into(),
        ..ModuleUse::default()
    });
    usage.includes.extend(fypp_includes);
    Some(usage)
}

/// Leaves out fypp's directives, which would stop the C preprocessor, and keeps all their branches.
/// Adds the files that `#:include` reaches to `includes`.
fn add_text(
    template: &Path,
    search: &[PathBuf],
    text: &mut Vec<u8>,
    includes: &mut BTreeSet<PathBuf>,
) -> Option<()> {
    if template.metadata().ok()?.len() > LARGEST_TEMPLATE {
        return None;
    }
    for line in std::fs::read(template)
        .ok()?
        .split_inclusive(|byte| *byte == b'\n')
    {
        let ([b'#', b':' | b'!', directive @ ..] | [b'$' | b'@', b':', directive @ ..]) =
            line.trim_ascii()
        else {
            text.extend(line);
            continue;
        };
        text.push(b'\n');
        let operand = directive.trim_ascii_start().strip_prefix(b"include");
        if let Some([b'"' | b'\'', name @ .., _]) = operand.map(<[u8]>::trim_ascii) {
            let folders = template
                .parent()
                .into_iter()
                .chain(search.iter().map(PathBuf::as_path));
            let mut places = folders.map(|folder| paths::absolute(folder, OsStr::from_bytes(name)));
            if let Some(path) = places.find(|path| path.is_file())
                && includes.insert(path.clone())
            {
                // It mostly holds macros, whose bodies are no part of this source.
                add_text(&path, search, &mut Vec::new(), includes);
            }
        }
    }
    Some(())
}
