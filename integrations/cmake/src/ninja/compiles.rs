//! Finds the hooked compiles in a manifest of CMake's, and the command that each stands for.
//!
//! Stock CMake preprocesses and scans a source in one edge, which has the definitions, and compiles the
//! result in another. Here the two become one command on the source itself.

use crate::{
    command::{self, CompileLine},
    configuration::ModulesFirst,
    description::{Description, FlagSet, Source, Target},
    directory::Settings,
    flag_word::FlagWord,
};
use fortmod_ninja::reader::{EdgeId, Manifest};
use fortmod_scanner::{Diagnostic, Result, paths, quote, words};
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

/// The description, with the edges behind it.
#[derive(Default)]
pub struct Found {
    pub description: Description,
    /// For each target.
    pub collators: Vec<EdgeId>,
    /// For each source of each target.
    pub compiles: Vec<Vec<CompileEdges>>,
}

pub struct CompileEdges {
    pub scan: EdgeId,
    pub compile: EdgeId,
    pub command: Command,
    /// Only where there is a first pass.
    pub first_pass: Option<Command>,
}

#[derive(Default)]
pub struct Command {
    pub line: Vec<u8>,
    /// Its name and its contents.
    pub response_file: Option<(Vec<u8>, Vec<u8>)>,
}

/// How a project has changed the two rules, apart from their flags.
#[derive(Default)]
struct RuleFlags {
    /// Those that only the preprocessing rule has. The compile now preprocesses, so it gets them.
    added: Vec<u8>,
    /// Macros that only the compile rule has. Stock CMake's compile never preprocesses, so they go.
    ignored: Vec<Vec<u8>>,
}

struct Finder<'a> {
    manifest: &'a Manifest,
    modules_first: ModulesFirst,
    found: Found,
    targets: HashMap<EdgeId, usize>,
    rules: HashMap<&'a str, RuleFlags>,
    flag_sets: HashMap<(Vec<u8>, PathBuf, bool), usize>,
}

pub fn is_fortran_compile(manifest: &Manifest, edge: EdgeId) -> bool {
    manifest.edges[edge].rule.starts_with("Fortran_COMPILER__")
}

pub fn find(manifest: &Manifest, modules_first: ModulesFirst) -> Result<Found> {
    let mut finder = Finder {
        manifest,
        modules_first,
        found: Found::default(),
        targets: HashMap::new(),
        rules: HashMap::new(),
        flag_sets: HashMap::new(),
    };
    for (id, edge) in manifest.edges.iter().enumerate() {
        if !is_fortran_compile(manifest, id) {
            let is_command = edge.rule == "CUSTOM_COMMAND" || edge.rule.contains("_LINKER__");
            finder
                .found
                .description
                .generated
                .extend(edge.outputs.iter().filter(|_| is_command).cloned());
        } else if command::is_hooked(&manifest.evaluate(
            id,
            "command",
            &[("INCLUDES", b""), ("FLAGS", b"")],
        )) {
            finder.add(id)?;
        } else {
            finder.found.description.has_stock_targets = true;
        }
    }
    let Found { description, .. } = &mut finder.found;
    description.is_for_ninja = true;
    let mut number = description.target_numbers();
    for target in &mut description.targets {
        // CMake's collator lets the last provider of a name win.
        target.links = linked_folders(&target.folder)
            .into_iter()
            .rev()
            .filter_map(&mut number)
            .collect();
    }
    Ok(finder.found)
}

fn linked_folders(target: &Path) -> Vec<PathBuf> {
    #[derive(Default, serde::Deserialize)]
    #[serde(rename_all = "kebab-case")]
    struct Info {
        linked_target_dirs: Vec<PathBuf>,
    }
    let text = std::fs::read(target.join("FortranDependInfo.json")).unwrap_or_default();
    serde_json::from_slice::<Info>(&text)
        .unwrap_or_default()
        .linked_target_dirs
}

impl Finder<'_> {
    fn add(&mut self, compile: EdgeId) -> Result<()> {
        let (manifest, edge) = (self.manifest, &self.manifest.edges[compile]);
        let unexpected = || {
            let error = Diagnostic::unable("this compile is not as fortmod expects it")
                .at(edge.at.clone(), "");
            error.help("this version of CMake needs a newer fortmod; or configure with -DFORTMOD_ENABLE=OFF")
        };
        let object = &edge.outputs[0];
        let scan = manifest
            .producer(&paths::with_ending(object, ".ddi"))
            .ok_or_else(unexpected)?;
        let is_dyndep = |path: &&PathBuf| path.ends_with("Fortran.dd");
        let dyndep = edge
            .order_only
            .iter()
            .find(is_dyndep)
            .ok_or_else(unexpected)?;
        let collator = manifest.producer(dyndep).ok_or_else(unexpected)?;
        let source = manifest.edges[scan]
            .input_words
            .first()
            .ok_or_else(unexpected)?;
        let is_preprocessed = edge.inputs.first() != manifest.edges[scan].inputs.first();

        let command = self.command(scan, compile, is_preprocessed, "");
        let line = CompileLine::parse(&command.line).ok_or_else(unexpected)?;
        let mut flags = line.flags();
        // Ninja writes a response file only while its edge runs.
        if let Some((name, contents)) = &command.response_file {
            let listed = quote::shell_line(words::split_gnu_words(contents));
            flags = words::replace(&flags, [b"@", &name[..]].concat(), listed);
        }
        let key = (
            flags,
            line.settings().ok_or_else(unexpected)?.into(),
            is_preprocessed,
        );
        let description = &mut self.found.description;
        if !self.flag_sets.contains_key(&key) {
            let (words, settings) = (FlagWord::in_shell(&key.0), Settings::load(&key.1)?);
            self.flag_sets
                .insert(key.clone(), description.flag_sets.len());
            description.flag_sets.push(FlagSet {
                preprocesses_all: is_preprocessed,
                ..FlagSet::new(
                    words,
                    manifest.folder.clone(),
                    Some(settings),
                    self.modules_first,
                )
            });
        }
        let (flags, target) = (
            self.flag_sets[&key],
            *self
                .targets
                .entry(collator)
                .or_insert(description.targets.len()),
        );
        if target == description.targets.len() {
            description.targets.push(Target::in_folder(
                dyndep.with_file_name("").components().collect(),
            ));
            self.found.collators.push(collator);
            self.found.compiles.push(Vec::new());
        }
        description.targets[target].sources.push(Source {
            path: paths::absolute(&manifest.folder, source),
            object: object.clone(),
            make_name: PathBuf::new(),
            flags,
        });
        let first_pass =
            description.flag_sets[flags]
                .has_first_pass
                .then(|| match command.response_file {
                    None => Command {
                        line: line.first_pass(),
                        response_file: None,
                    },
                    Some(_) => {
                        let own = self.command(scan, compile, is_preprocessed, ".first");
                        Command {
                            line: CompileLine::parse(&own.line)
                                .map(|it| it.first_pass())
                                .unwrap_or_default(),
                            ..own
                        }
                    }
                });
        self.found.compiles[target].push(CompileEdges {
            scan,
            compile,
            command,
            first_pass,
        });
        Ok(())
    }

    /// `ending` follows the name of its response file.
    fn command(
        &mut self,
        scan: EdgeId,
        compile: EdgeId,
        is_preprocessed: bool,
        ending: &str,
    ) -> Command {
        let manifest = self.manifest;
        let of = |edge, name| manifest.evaluate(edge, name, &[]);
        let mut changed = vec![(
            "RSP_FILE",
            [of(compile, "RSP_FILE"), ending.into()].concat(),
        )];
        let mut ignored = &[][..];
        if is_preprocessed {
            let rule = self
                .rules
                .entry(&manifest.edges[compile].rule)
                .or_insert_with(|| RuleFlags::of(manifest, scan, compile));
            // The compile rule may have no place for definitions.
            let includes = [
                of(scan, "DEFINES"),
                rule.added.clone(),
                of(compile, "INCLUDES"),
            ];
            changed.extend([
                ("in", quote::shell(&manifest.edges[scan].input_words[0])),
                ("DEFINES", Vec::new()),
                ("INCLUDES", includes.join(&b' ').trim_ascii().into()),
                ("FLAGS", of(scan, "FLAGS")),
            ]);
            ignored = &rule.ignored;
        }
        let changed = Vec::from_iter(changed.iter().map(|(name, value)| (*name, &value[..])));
        let of = |name| manifest.evaluate(compile, name, &changed);
        let mut line = of("command");
        if !ignored.is_empty() {
            line = CompileLine::parse(&line)
                .map(|parsed| parsed.without(ignored))
                .unwrap_or_default();
        }
        let response_file = Some(of("rspfile")).filter(|name| !name.is_empty());
        Command {
            line,
            response_file: response_file.map(|name| (name, of("rspfile_content"))),
        }
    }
}

impl RuleFlags {
    fn of(manifest: &Manifest, scan: EdgeId, compile: EdgeId) -> Self {
        let [of_scan, of_compile] = [scan, compile].map(|edge| {
            let text = manifest.evaluate(
                edge,
                "command",
                &["DEFINES", "INCLUDES", "FLAGS"].map(|name| (name, &b""[..])),
            );
            let flags = CompileLine::parse(&text).map(|line| line.preprocessor_flags());
            Vec::from_iter(flags.into_iter().flatten().map(Vec::from))
        });
        let added = Vec::from_iter(
            of_scan
                .iter()
                .filter(|flag| !of_compile.contains(flag))
                .cloned(),
        );
        let is_ignored = |flag: &Vec<u8>| !of_scan.contains(flag) && !flag.starts_with(b"-I");
        Self {
            added: added.join(&b' '),
            ignored: of_compile
                .iter()
                .filter(|flag| is_ignored(flag))
                .cloned()
                .collect(),
        }
    }
}
