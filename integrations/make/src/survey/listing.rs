//! Reads what a dry run has printed: the lines of the recipes, each after a mark, then the rules.

use super::{
    Survey, Target, TargetId, Text,
    database::{Database, Rule},
    expansion::{is_unknown, words_for_calls},
    inert_make::{MARK, Outcome},
    inheritance, is_incidental, recipes,
};
use crate::arguments::Arguments;
use fortmod_scanner::{Digest, modules::suffixes::is_module_file, paths};
use std::{
    collections::{HashMap, HashSet},
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
};

/// Scripts name these, but their products do not depend on them.
const NOT_FOR_TOOLS: [&str; 6] = [
    "MAKEFLAGS",
    "MAKELEVEL",
    "PATH",
    "TMPDIR",
    "LANG",
    "LANGUAGE",
];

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

    fn add_line(
        &mut self,
        target: &'a [u8],
        command: &[u8],
        database: &Database<'a>,
        reader: &recipes::Reader,
    ) {
        let none = Rule::default();
        let rule = database.rules.get(target).unwrap_or(&none);
        for name in [target].iter().chain(&rule.also_makes) {
            let id = self.id(name);
            let Target { name, recipe, .. } = &mut self.all[id];
            let recipe = recipe.get_or_insert_default();
            recipe.has_lines |= !command.is_empty();
            recipe.line_that_may_fail =
                (rule.ignores_errors.last() == Some(&true)).then(|| Digest::of(command));
            recipe.takes_newer_prerequisites = rule.takes_newer_prerequisites;
            reader.add_line(command, name, &rule.prerequisites, recipe);
        }
    }

    /// `lines` are those of every recipe, in order. Where a line has expanded to none or to several, it is
    /// not known which had a `-`.
    fn note_lines_without_errexit(&mut self, lines: &[(&[u8], Vec<u8>)], database: &Database) {
        for recipe in lines.chunk_by(|first, next| first.0 == next.0) {
            let (name, commands) = (
                recipe[0].0,
                recipe
                    .iter()
                    .map(|(_, command)| command)
                    .filter(|it| !it.is_empty()),
            );
            if let Some(rule) = database.rules.get(name)
                && rule.ignores_errors.len() == commands.clone().count()
                && let Some(recipe) = &mut self.all[self.ids[name]].recipe
            {
                let ignored = commands
                    .zip(&rule.ignores_errors)
                    .filter(|(_, ignores)| **ignores);
                recipe.lines_without_errexit =
                    ignored.map(|(command, _)| Digest::of(command)).collect();
            }
        }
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
            target.is_intermediate = rule.is_intermediate;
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

pub fn read(outcome: &Outcome, arguments: &Arguments) -> Survey {
    let lines = Vec::from_iter(outcome.listing.split(|byte| *byte == b'\n'));
    let is_banner = |line: &&[u8]| line.starts_with(b"# GNU Make ");
    let (printed, database) =
        lines.split_at(lines.iter().position(is_banner).unwrap_or(lines.len()));
    let mut database = Database::parse(database);
    let blocks = printed.chunk_by(|_, next| next.first() != Some(&(MARK as u8)));
    let blocks = Vec::from_iter(blocks.filter_map(|block| {
        let (kind, text) = block[0].strip_prefix(&[MARK as u8])?.split_first()?;
        Some((*kind, text, &block[1..]))
    }));
    let marked = |wanted: u8| {
        let blocks = blocks.iter().filter(move |(kind, ..)| *kind == wanted);
        blocks.map(|(_, text, _)| *text)
    };
    let value = |kind| {
        marked(kind)
            .next()
            .map(|it| Text::from(OsStr::from_bytes(it).to_owned()))
    };
    let compilers = value(b'C').unwrap_or_default();
    let reader = recipes::Reader {
        folder: &arguments.folder,
        compilers: compilers.as_ref(),
        environment: &outcome.recipe_environment,
        behind_objects: database.behind_objects(),
    };
    let (mut targets, has_one_shell) = (
        Targets::default(),
        database.rules.contains_key(&b".ONESHELL"[..]),
    );
    let of_recipes = (blocks.iter()).filter(|(kind, name, _)| *kind == b'T' && !name.is_empty());
    let commands =
        Vec::from_iter(of_recipes.map(|(_, name, lines)| (*name, command(lines, has_one_shell))));
    for (name, command) in &commands {
        targets.add_line(name, command, &database, &reader);
    }
    let is_posix = marked(b'F').eq([b"-ec"]) && marked(b'P').next().is_some();
    if is_posix && !database.variables.iter().any(|it| it.name == ".SHELLFLAGS") {
        targets.note_lines_without_errexit(&commands, &database);
    }
    let shown = HashSet::<_>::from_iter(words_for_calls(&outcome.listing));
    let deciding_calls =
        (outcome.recipe_calls.iter()).filter(|(word, _)| !shown.contains(word.as_str()));
    // Those without a command would not be seen to have run.
    let writes_files_unseen = marked(b'W').any(|target| !targets.ids.contains_key(target));

    let mut goals = Vec::from_iter(arguments.goals.iter().map(|goal| goal.as_bytes()));
    goals.extend(marked(b'G').filter(|_| arguments.goals.is_empty()));
    for (name, variables) in inheritance::in_serial_build(&database, &goals) {
        if let Some(id) = targets.ids.get(name) {
            targets.all[*id].scoped_variables = variables;
        }
    }
    targets.add_prerequisites(&mut database);
    targets.mark_by_products();
    for variable in &mut database.variables {
        variable.complete_from(&outcome.assignments);
    }
    let environment = &outcome.recipe_environment;
    let variables = environment
        .iter()
        .filter(|(name, _)| !is_incidental(name) && !NOT_FOR_TOOLS.iter().any(|it| name == it));
    let unanswered = outcome.calls.iter().find(|call| call.answer.is_none());
    let error = marked(b'E').next().map(String::from_utf8_lossy);
    Survey {
        folder: arguments.folder.clone(),
        named_makefiles: arguments.makefiles.clone(),
        makefiles: outcome.makefiles.clone(),
        wildcards: outcome.wildcards.clone(),
        read_files: outcome.read_files.clone(),
        vpath: database.vpath,
        search_path: (environment.get(OsStr::new("PATH")).cloned())
            .or_else(|| std::env::var_os("PATH"))
            .unwrap_or_default()
            .into(),
        variables: variables
            .map(|(name, value)| (paths::text(name), Digest::of_value(value)))
            .collect(),
        recipe_calls: outcome.recipe_calls.clone(),
        deciding_calls: deciding_calls.map(|(_, call)| call.clone()).collect(),
        scoped_variables: database.variables,
        shell: value(b'H').zip(value(b'F')),
        compilers,
        has_default_goal: arguments.goals.is_empty(),
        failure: error.map(String::from).or(outcome.failure.clone()),
        unanswered: unanswered.map(|call| call.command.clone()),
        has_unknown_names: targets.all.iter().any(|target| is_unknown(&target.name)),
        writes_files_unseen,
        targets: targets.all,
    }
}

/// The command at the start of `lines`. What follows is a message of Make's, or the inert shell's.
fn command(lines: &[&[u8]], has_one_shell: bool) -> Vec<u8> {
    let lines = match lines {
        [rest @ .., last] if words_for_calls(last).any(|word| word.len() == last.len()) => rest,
        _ => lines,
    };
    let last = (lines.iter()).position(|line| !has_one_shell && !line.ends_with(b"\\"));
    lines[..last.map_or(lines.len(), |at| at + 1)].join(&b'\n')
}
