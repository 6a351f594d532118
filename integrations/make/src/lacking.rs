//! The lines that would make a Makefile right by itself, for `fortmod audit`.

use crate::{
    plan::{
        links,
        sources::{Certainty, Need, Sources},
    },
    survey::{Survey, TargetId},
};
use fortmod_scanner::{Location, modules::suffixes::is_module_file, paths, quote};
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
};

/// A file that a target reads, and that its rules do not lead to.
pub struct Lack {
    pub target: PathBuf,
    pub file: PathBuf,
    /// The `use`, the source for an include, or the makefile for a link.
    pub at: Location,
    /// As a rule would list it after the target's colon.
    pub prerequisite: String,
    /// A further rule that the prerequisite needs.
    pub rule: Option<String>,
}

/// A name as a rule spells it.
pub fn rule_word(name: &Path) -> String {
    String::from_utf8_lossy(&quote::make(name)).into()
}

/// For one Make process. `written` holds the module files of the whole build, and `root` is its
/// top folder: an installed library's files are no prerequisites that a Makefile is expected to list.
pub fn find(
    survey: &Survey,
    sources: &Sources,
    written: &HashSet<PathBuf>,
    root: &Path,
) -> Vec<Lack> {
    let mut needs = Vec::from_iter(sources.needs());
    // In a clean tree, the modules of a Make that runs beside this one are not there yet.
    for user in &sources.all {
        let is_known = |file: &&String| {
            user.usage.find(file).is_some()
                || sources
                    .all
                    .iter()
                    .any(|writer| writer.usage.writes.contains(*file))
        };
        let to_come = user
            .usage
            .reads
            .keys()
            .filter(|file| !is_known(file))
            .filter_map(|file| {
                user.usage
                    .search_path
                    .iter()
                    .find_map(|folder| written.get(&folder.join(file)))
            });
        needs.extend(to_come.map(|file| Need {
            user,
            file,
            writer: None,
        }));
    }
    let name = |id: TargetId| rule_word(&survey.targets[id].name);
    let relative = |path: &Path| rule_word(&paths::relative(&survey.folder, path));
    let (mut lacks, mut reach) = (Vec::new(), HashMap::new());
    for Need { user, file, writer } in needs
        .into_iter()
        .filter(|need| need.user.certainty != Certainty::Doubted)
    {
        let (targets, files) = reach.entry(user.target).or_insert_with(|| {
            let targets = prerequisites(survey, user.target, user.is_in_sub_make);
            let files = HashSet::<PathBuf>::from_iter(
                targets.iter().map(|id| paths::real(&survey.path(*id))),
            );
            (targets, files)
        });
        let is_listed = files.contains(&paths::real(file));
        let (prerequisite, rule) = match writer {
            Some(writer) if writer.target == user.target || targets.contains(&writer.target) => {
                continue;
            }
            Some(writer) if user.is_in_sub_make => (format!("| {}", name(writer.target)), None),
            Some(writer) if writer.is_in_sub_make => (
                relative(file),
                Some(format!("{}: {} ;", relative(file), name(writer.target))),
            ),
            // The module file is a target whose own recipe compiles the source.
            Some(writer)
                if sources.all.iter().any(|other| {
                    targets.contains(&other.target) && other.usage.source == writer.usage.source
                }) =>
            {
                continue;
            }
            Some(writer) => (name(writer.target), None),
            None if is_listed || user.is_in_sub_make => continue,
            None if is_module_file(file) && !written.contains(file) => continue,
            None if file.starts_with(root)
                || user
                    .usage
                    .source
                    .parent()
                    .is_some_and(|folder| file.starts_with(folder)) =>
            {
                (relative(file), None)
            }
            None => continue,
        };
        let read = user
            .usage
            .reads
            .get(&paths::text(file.file_name().unwrap_or_default()));
        lacks.push(Lack {
            target: survey.targets[user.target].name.clone(),
            file: file.into(),
            at: read
                .and_then(|read| read.at.clone())
                .unwrap_or_else(|| Location::new(&user.usage.source, 0)),
            prerequisite,
            rule,
        });
    }
    lacks.extend(of_links(survey, root));
    lacks
}

/// The objects and libraries for which a link does not wait, or whose change does not redo it.
fn of_links(survey: &Survey, root: &Path) -> Vec<Lack> {
    let mut lacks = Vec::new();
    for need in links::needs(survey) {
        let (target, file) = (
            &survey.targets[need.user],
            rule_word(&paths::relative(&survey.folder, &need.file)),
        );
        let only_order = need.is_in_sub_make || !need.rebuilds;
        let reached = prerequisites(survey, need.user, only_order);
        let is_covered =
            |id: &TargetId| survey.targets[*id].is_phony || survey.path(*id) == need.file;
        let mut add = |prerequisite, rule| {
            let makefile = survey.makefiles.first().unwrap_or(&survey.folder);
            lacks.push(Lack {
                target: target.name.clone(),
                file: need.file.clone(),
                at: Location::new(makefile, 0),
                prerequisite,
                rule,
            });
        };
        for maker in need.makers.iter().filter(|maker| !reached.contains(maker)) {
            let name = rule_word(&survey.targets[*maker].name);
            if only_order {
                add(format!("| {name}"), None);
            } else if survey.path(*maker) == need.file {
                add(name, None);
            } else {
                add(file.clone(), Some(format!("{file}: {name} ;")));
            }
        }
        if need.makers.is_empty()
            && !only_order
            && need.file.starts_with(root)
            && !reached.iter().any(is_covered)
        {
            add(file, None);
        }
    }
    lacks
}

/// The targets whose change rebuilds `target`, or with `only_order`, that are built before it.
fn prerequisites(survey: &Survey, target: TargetId, only_order: bool) -> BTreeSet<TargetId> {
    let (mut reached, mut followed, mut pending) = (BTreeSet::new(), BTreeSet::new(), vec![target]);
    while let Some(id) = pending.pop() {
        let node = &survey.targets[id];
        let before = node
            .prerequisites
            .iter()
            .chain(node.order_only.iter().filter(|_| only_order));
        reached.extend(before.clone());
        // A module file may keep its date when what lies behind its object changes.
        if only_order || id == target || !is_module_file(&node.name) {
            pending.extend(before.filter(|id| followed.insert(**id)));
        }
    }
    reached
}
