//! Reads what a dry run has printed: the lines of the recipes, each after a mark, then the rules.

use super::{Survey, Target, TargetId, database::Database, dry_run::MARK, recipes};
use fortmod_scanner::{modules::suffixes::is_module_file, paths};
use std::{
    collections::{HashMap, HashSet},
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
};

/// The targets that have been met so far.
#[derive(Default)]
struct Targets<'a> {
    all: Vec<Target>,
    names: Vec<&'a [u8]>,
    ids: HashMap<&'a [u8], TargetId>,
}

impl<'a> Targets<'a> {
    fn id(&mut self, name: &'a [u8]) -> TargetId {
        *self.ids.entry(name).or_insert_with(|| {
            self.names.push(name);
            self.all.push(Target {
                name: OsStr::from_bytes(name).into(),
                ..Target::default()
            });
            self.all.len() - 1
        })
    }

    /// Adds all that the recipes lead to. `names` grows as prerequisites are met.
    fn add_prerequisites(&mut self, database: &mut Database<'a>) {
        let mut next = 0;
        while let Some(name) = self.names.get(next) {
            let rule = database.rules.remove(name).unwrap_or_default();
            let lists = [rule.prerequisites, rule.order_only]
                .map(|list| list.into_iter().map(|name| self.id(name)).collect());
            let target = &mut self.all[next];
            [target.prerequisites, target.order_only] = lists;
            (target.is_phony, target.is_double_colon) = (rule.is_phony, rule.is_double_colon);
            next += 1;
        }
    }

    fn mark_by_products(&mut self) {
        let (modules, others): (Vec<_>, Vec<_>) = self
            .all
            .iter_mut()
            .partition(|target| is_module_file(&target.name));
        let recipes = others
            .iter()
            .filter_map(|target| target.recipe.as_ref())
            .filter(|_| !modules.is_empty());
        let commands = HashSet::<_>::from_iter(recipes.flat_map(|recipe| &recipe.compiles));
        for module in modules {
            let mut own = module.recipe.iter().flat_map(|recipe| &recipe.compiles);
            module.is_by_product = own.any(|command| commands.contains(command));
        }
    }
}

pub fn read(listing: &[u8], survey: &mut Survey) {
    let lines = Vec::from_iter(listing.split(|byte| *byte == b'\n'));
    let is_banner = |line: &&[u8]| line.starts_with(b"# GNU Make ");
    let (printed, database) =
        lines.split_at(lines.iter().position(is_banner).unwrap_or(lines.len()));
    let mut database = Database::parse(database);
    let has_one_shell = database.rules.contains_key(&b".ONESHELL"[..]);
    let mut reader = recipes::Reader::new(&survey.folder);
    let (mut targets, mut values, mut stem) = (Targets::default(), Vec::new(), &b""[..]);
    for block in printed.chunk_by(|_, next| next.first() != Some(&(MARK as u8))) {
        match block[0].strip_prefix(&[MARK as u8]).unwrap_or_default() {
            [b'M', list @ ..] => {
                let names = list
                    .split(|byte| *byte == b' ')
                    .filter(|name| !name.is_empty());
                survey.makefiles = names
                    .map(|name| paths::absolute(&survey.folder, OsStr::from_bytes(name)))
                    .collect();
            }
            [b'C', list @ ..] => reader.compilers = OsStr::from_bytes(list).into(),
            [b'S', text @ ..] => stem = text,
            [b'V', assignment @ ..] => {
                let mut parts = assignment.splitn(2, |byte| *byte == b'=');
                let name = String::from_utf8_lossy(parts.next().unwrap_or_default());
                values.push((name.into_owned(), parts.next().unwrap_or_default().to_vec()));
            }
            [b'T', name @ ..] if !name.is_empty() => {
                // What follows the command is a message, of Make's or of the Makefile's.
                let last = block[1..]
                    .iter()
                    .position(|line| !has_one_shell && !line.ends_with(b"\\"));
                let command = block[1..last.map_or(block.len(), |at| at + 2)].join(&b'\n');
                let others = database
                    .rules
                    .get(name)
                    .map_or(&[][..], |rule| &rule.also_makes);
                for name in [name].into_iter().chain(others.iter().copied()) {
                    let id = targets.id(name);
                    let Target { name, recipe, .. } = &mut targets.all[id];
                    let recipe = recipe.get_or_insert_default();
                    recipe.values.append(&mut values);
                    recipe.stem = String::from_utf8_lossy(stem).into();
                    reader.add_line(&command, name, recipe);
                }
            }
            _ => {}
        }
    }
    targets.add_prerequisites(&mut database);
    targets.mark_by_products();
    survey.targets = targets.all;
    survey.target_variables = database.target_variables.into_iter().collect();
}
