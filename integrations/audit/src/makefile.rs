//! Judges a Makefile as plain Make would run it.

use crate::Audit;
use fortmod_make::{
    lacking::{self, Lack, rule_word},
    plan::sources::{Reader, Sources},
    survey::Survey,
};
use fortmod_project::check::finding::{Finding, Kind};
use fortmod_scanner::{Diagnostic, Location, Result, diagnostic::Severity, files, paths};
use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::{Path, PathBuf},
};

/// How many of a target's lines are shown.
const MOST_SHOWN: usize = 3;

/// Starts a file of prerequisites, and shows that a later audit may replace it.
const HEADER: &str = "# Written by fortmod audit. Include it at the end of the Makefile.\n";

impl Audit {
    /// None for another kind of build, or if some rules could not be judged.
    pub fn parallel_make_is_safe(&self) -> Option<bool> {
        let is_complete =
            (self.findings.iter()).all(|it| it.diagnostic.severity != Severity::Unable);
        let is_safe = self.unsafe_targets == 0;
        (!self.makefiles.is_empty() && (is_complete || !is_safe)).then_some(is_safe)
    }

    /// Adds the lacking lines to a file called `name` beside each Makefile. Lines that an earlier audit
    /// has put there stay, as they are no longer lacking once the file is included.
    pub fn write_prerequisites(&self, name: &Path) -> Result<()> {
        if self.makefiles.is_empty() || name.file_name() != Some(name.as_os_str()) {
            return Err(Diagnostic::unable(
                "--write-prerequisites needs a Makefile to audit, and a file name without a folder",
            )
            .help("run `fortmod audit FOLDER --write-prerequisites modules.mk`"));
        }
        let mut texts = BTreeMap::new();
        for (makefile, lines) in &self.lacking_lines {
            let path = makefile.with_file_name(name);
            let old = if path.exists() {
                files::read(&path)?
            } else {
                HEADER.into()
            };
            if !old.starts_with(HEADER.as_bytes()) {
                let message = format!("{} was not written by `fortmod audit`", path.display());
                return Err(Diagnostic::unable(message).help("choose another name"));
            }
            let text = texts.entry(path).or_insert(old);
            for line in lines {
                if !text
                    .split(|byte| *byte == b'\n')
                    .any(|old| old == line.as_bytes())
                {
                    text.extend(line.bytes().chain([b'\n']));
                }
            }
        }
        (texts.iter()).try_for_each(|(path, text)| files::write_atomically(path, text))
    }

    pub(crate) fn judge_makefile(&mut self, top: &Survey, reader: &mut Reader) -> Result<()> {
        let everything = reader.read(top, None)?;
        let written = everything
            .all
            .iter()
            .flat_map(|source| source.usage.written_paths())
            .collect();
        let mut lacks = BTreeMap::<&PathBuf, Vec<Lack>>::new();
        for make in top.with_sub_makes() {
            let Some(makefile) = make.makefiles.first() else {
                continue;
            };
            self.makefiles.insert(makefile.clone());
            let sources = reader.read(make, None)?;
            lacks.entry(makefile).or_default().extend(lacking::find(
                make,
                &sources,
                &written,
                &top.folder,
            ));
            self.findings.extend(
                unjudged(make, &sources, &everything)
                    .into_iter()
                    .map(Finding::from),
            );
        }
        for (makefile, lacks) in lacks.into_iter().filter(|(_, lacks)| !lacks.is_empty()) {
            self.add_lacks(makefile, &lacks);
        }
        self.sources.extend(
            everything
                .all
                .iter()
                .map(|source| source.usage.source.clone()),
        );
        self.uses_fortmod &= self.lacking_lines.is_empty();
        Ok(())
    }

    fn add_lacks(&mut self, makefile: &Path, lacks: &[Lack]) {
        let mut by_target = BTreeMap::<&Path, Vec<&Lack>>::new();
        lacks
            .iter()
            .for_each(|lack| by_target.entry(&lack.target).or_default().push(lack));
        self.unsafe_targets += by_target.len();
        let mut lines = Vec::new();
        for (target, lacks) in by_target {
            let name = |lack: &&Lack| paths::text(lack.file.file_name().unwrap_or_default());
            let files = Vec::from_iter(BTreeSet::from_iter(lacks.iter().map(name)));
            let mut fault = Diagnostic::fault(format!(
                "missing edge: no prerequisite of {} stands for {}",
                target.display(),
                files.join(", ")
            ));
            for lack in lacks.iter().take(MOST_SHOWN) {
                fault = fault.at(lack.at.clone(), format!("reads {}", name(lack)));
            }
            let help = "Make may build it too early under -j, or leave it stale";
            self.findings
                .push(Finding::new(Kind::MissingEdge, fault.help(help)));
            // Sorted, those with `|` come last, where Make wants them.
            let listed = BTreeSet::from_iter(lacks.iter().map(|lack| {
                (
                    lack.prerequisite.starts_with('|'),
                    lack.prerequisite.as_str(),
                )
            }));
            let listed = Vec::from_iter(listed.into_iter().map(|(_, word)| word)).join(" ");
            let listed = match listed.split_once('|') {
                Some((normal, order_only)) => format!("{normal}|{}", order_only.replace(" |", "")),
                None => listed,
            };
            lines.push(format!("{}: {listed}", rule_word(target)));
        }
        lines.extend(BTreeSet::from_iter(
            lacks.iter().filter_map(|lack| lack.rule.clone()),
        ));
        self.lacking_lines.insert(makefile.into(), lines);
    }
}

/// What keeps the audit of one Make from being complete.
fn unjudged(make: &Survey, sources: &Sources, everything: &Sources) -> Vec<Diagnostic> {
    let help = "if the build makes it, build first; if not, correct the source or the flags";
    let unable = |error: &Diagnostic| Diagnostic {
        severity: Severity::Unable,
        ..error.clone()
    };
    let mut unknown = Vec::from_iter(sources.unreadable.iter().map(unable));
    if let Some(gap) = make.gap().filter(|_| !make.makefiles.is_empty()) {
        let folder = make.folder.display();
        unknown.push(Diagnostic::unable(format!(
            "cannot learn all rules in {folder}: {gap}"
        )));
    }
    for (id, recipe) in make.recipes() {
        let name = make.targets[id].name.display();
        if recipe.has_unknown_sub_make {
            let message =
                format!("the recipe of {name} starts a Make that only a build would show");
            unknown.push(Diagnostic::warning(message).help("audit that folder by itself"));
        }
    }
    if let Some(id) = sources.with_guessed_flags.first() {
        let name = make.targets[*id].name.display();
        let message =
            format!("the shell adds words to the compile of {name}, and these were left out");
        unknown.push(Diagnostic::warning(message).help("run `fortmod make`, and audit again"));
    }
    for id in sources.unknown.iter().filter(|id| {
        make.targets[**id]
            .recipe
            .as_ref()
            .is_some_and(|recipe| recipe.sub_makes.is_empty())
    }) {
        let message = format!(
            "the source of {} has not been generated yet",
            make.targets[*id].name.display()
        );
        unknown.push(Diagnostic::unable(message).help("run `fortmod make`, and audit again"));
    }
    let written = HashSet::<&String>::from_iter(
        everything
            .all
            .iter()
            .flat_map(|source| &source.usage.writes),
    );
    for usage in sources
        .all
        .iter()
        .filter(|source| !source.is_in_sub_make)
        .map(|source| &source.usage)
    {
        let whole_file = || Location::new(&usage.source, 0);
        for (file, read) in &usage.reads {
            if !read.is_intrinsic && !written.contains(file) && usage.find(file).is_none() {
                let error = Diagnostic::unable(format!(
                    "{file} is neither compiled by this build nor found on this source's search path"
                ));
                unknown.push(
                    error
                        .at(read.at.clone().unwrap_or_else(whole_file), "needed here")
                        .help(help),
                );
            }
        }
        for name in &usage.missing_includes {
            unknown.push(
                Diagnostic::unable(format!("the include `{name}` was not found"))
                    .at(whole_file(), "")
                    .help(help),
            );
        }
    }
    unknown
}
