//! All that decides a compile's result. Its digest is the cache key, and pruning compares it too,
//! so a compile that has no action gets no shortcut.

mod command;
mod dependence;
mod macros;
mod tools;

pub use command::{Obstacle, flags_from_wrapper};
pub use dependence::Dependence;
pub use tools::locate;

use crate::{
    inputs::{ModuleInput, TextInput},
    listing::Listing,
    plan::Plan,
};
use command::Command;
use fortmod_scanner::{Digest, files::Stamp, paths};
use std::{
    ffi::{OsStr, OsString},
    path::PathBuf,
};

/// Changes whenever the same fields come to mean something else.
const KEY_VERSION: u32 = 3;

#[derive(Clone, Debug)]
pub struct Action {
    /// The contents of the wrapper, the driver, the programs that it runs, and their libraries.
    pub tools: Vec<Digest>,
    /// Where those of them lie that the jobs use.
    pub tool_files: Vec<(PathBuf, Digest)>,
    /// The words before the compiler's arguments, but for the compiler's own path.
    pub launcher: Vec<OsString>,
    pub command: Command,
    pub environment: Vec<(OsString, OsString)>,
    /// The source as the command line spells it.
    pub source_word: OsString,
    /// The source, then its includes.
    pub texts: Vec<TextInput>,
    pub modules: Vec<ModuleInput>,
    /// The depfile and the coverage notes.
    pub side_files: Vec<PathBuf>,
    pub place: Place,
}

/// Where a compile happens. Most results do not depend on it.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Place {
    #[serde(with = "paths::stored")]
    pub working_folder: PathBuf,
    /// `$PWD`, which compilers prefer where it names the working folder.
    pub shell_folder: Option<OsString>,
    pub module_files: Vec<OsString>,
    /// The source's inode, which is part of each offload kernel's name.
    pub inode: Option<u64>,
}

impl Action {
    /// The obstacles that show without asking the compiler.
    pub fn check(plan: &Plan) -> Result<(), Obstacle> {
        if !plan.compiling().lists_its_jobs {
            Err(format!(
                "fortmod cannot tell all that {} reads",
                plan.toolchain.family.name()
            ))
        } else if plan.calls_compiler_options {
            Err("it uses `compiler_options`".into())
        } else if !plan.knows_its_outputs() {
            Err("it writes or reads files that are named after the object".into())
        } else if !plan.knows_every_input {
            Err("an include or a module was not found".into())
        } else if let Some(name) = plan.clock_macro() {
            Err(format!("it uses `{name}`"))
        } else {
            Ok(())
        }
    }

    pub fn new(plan: &Plan, listing: &Listing) -> Result<Self, Obstacle> {
        let (request, folder) = (plan.request, &plan.args.working_folder);
        let mut command = Command::read(
            &listing.jobs,
            plan.source_word.as_os_str(),
            &listing.temporary,
        )?;
        if let Some(word) = flags_from_wrapper(plan, listing).first() {
            return Err(format!(
                "a wrapper adds `{}`, which the scan did not see",
                word.display()
            ));
        }
        macros::drop_unread(plan, &mut command);
        let mut side_files = Vec::from_iter(
            command
                .depfile
                .iter()
                .map(|name| paths::absolute(folder, name)),
        );
        if let Some(object) = plan.object.as_ref().filter(|_| !plan.can_move_object()) {
            command.flags.extend(plan.args.values("-o").map(Into::into));
            let writes_notes = command.flags.iter().any(|flag| flag == "-ftest-coverage");
            side_files.extend(writes_notes.then(|| object.with_extension("gcno")));
        }
        let (tools, tool_files) =
            tools::digests(plan, listing, &command.data_files).map_err(|error| error.message)?;
        let imports = plan.targets.iter().flat_map(|target| &target.imports.all);
        let is_working_folder = |path: &OsString| paths::same_file(path.as_ref(), folder);
        Ok(Self {
            tools,
            tool_files,
            launcher: [&request.launcher, &request.invocation.compiler.words()[1..]].concat(),
            command,
            environment: listing.environment.clone(),
            source_word: plan.source_word.clone().into(),
            texts: plan.inputs.texts.clone(),
            modules: plan.inputs.modules.clone(),
            side_files,
            place: Place {
                working_folder: folder.clone(),
                shell_folder: std::env::var_os("PWD")
                    .filter(|path| path != folder && is_working_folder(path)),
                module_files: imports
                    .map(|import| import.found.path.clone().into())
                    .collect(),
                inode: (plan.toolchain.has_devices())
                    .then(|| Some(Stamp::of(&plan.source)?.inode))
                    .flatten(),
            },
        })
    }

    /// The key of a result that depends on this much of where it was made.
    pub fn key(&self, dependence: Dependence) -> Digest {
        Digest::of_encoded(&(self.key_without_modules(dependence), &self.modules))
    }

    /// Equal for two compiles that differ at most in the contents of the project's modules.
    pub fn pruning_key(&self) -> Digest {
        let intrinsic: Vec<_> = self
            .modules
            .iter()
            .filter(|module| module.intrinsic)
            .collect();
        Digest::of_encoded(&(self.key_without_modules(Dependence::Place), intrinsic))
    }

    fn key_without_modules(&self, dependence: Dependence) -> Digest {
        let (command, folder) = (&self.command, &self.place.working_folder);
        let texts: Vec<(Option<&OsStr>, _)> =
            (self.texts.iter().map(|text| (text.0.file_name(), text.1))).collect();
        let always = (
            KEY_VERSION,
            &self.tools,
            &self.launcher,
            &command.flags,
            &self.environment,
            texts,
        );
        let maps = command.relative_prefix_maps(folder);
        let paths = match dependence {
            Dependence::Nothing => Digest::of_encoded(&maps),
            Dependence::SourcePath => Digest::of_encoded(&(maps, &self.source_word)),
            Dependence::MappedPaths => {
                let paths = command
                    .paths
                    .iter()
                    .map(|(at, path)| (at, command.mapped(path)));
                Digest::of_encoded(&(
                    maps,
                    command.mapped(&self.source_word),
                    Vec::from_iter(paths),
                ))
            }
            Dependence::TextPaths => {
                let relative = |text: &TextInput| paths::relative(folder, &text.0).into_os_string();
                let texts = Vec::from_iter(self.texts.iter().map(relative));
                let folders = Vec::from_iter(
                    command
                        .paths
                        .iter()
                        .map(|(_, word)| word)
                        .filter(|word| self.leads_to_a_text(word)),
                );
                Digest::of_encoded(&(maps, &self.source_word, texts, folders))
            }
            Dependence::Paths => Digest::of_encoded(&(maps, &self.source_word, &command.paths)),
            Dependence::Place => {
                Digest::of_encoded(&(command, &self.source_word, &self.texts, &self.place))
            }
        };
        Digest::of_encoded(&(dependence, always, paths))
    }
}

#[cfg(test)]
mod tests {
    use super::{
        Dependence::{MappedPaths, Paths, Place, SourcePath, TextPaths},
        *,
    };

    pub fn action(flags: &str) -> Action {
        let digest = |text: &str| Digest::of(text.as_bytes());
        Action {
            tools: vec![digest("f951")],
            tool_files: vec![("/usr/lib/f951".into(), digest("f951"))],
            launcher: Vec::new(),
            command: command::tests::read(flags).unwrap(),
            environment: Vec::new(),
            source_word: "/co/src/a.f90".into(),
            texts: vec![
                TextInput("/co/src/a.f90".into(), digest("source")),
                TextInput("/co/inc/i.inc".into(), digest("include")),
            ],
            modules: vec![ModuleInput {
                target: "host".into(),
                file: "m.mod".into(),
                intrinsic: false,
                digest: digest("module"),
            }],
            side_files: Vec::new(),
            place: super::Place {
                working_folder: "/co/build".into(),
                shell_folder: None,
                module_files: vec!["/co/build/m.mod".into()],
                inode: Some(1),
            },
        }
    }

    const FLAGS: &str = "-O2 -I inc -o /scratch/cc1.s";

    /// The dependences whose keys the change alters.
    fn altered(change: impl Fn(&mut Action)) -> Vec<Dependence> {
        let (before, mut after) = (action(FLAGS), action(FLAGS));
        change(&mut after);
        let differs = |dependence: &Dependence| before.key(*dependence) != after.key(*dependence);
        Dependence::ALL.into_iter().filter(differs).collect()
    }

    fn with_flags(flags: &'static str) -> impl Fn(&mut Action) {
        move |changed| changed.command = action(flags).command
    }

    #[test]
    fn each_input_changes_every_key() {
        let other = Digest::of(b"other");
        let changes: [&dyn Fn(&mut Action); 12] = [
            &|a| a.tools[0] = other,
            &|a| a.launcher.push("valgrind".into()),
            &with_flags("-O3 -I inc -o /scratch/cc1.s"),
            &with_flags("-O2 -D N=1 -I inc -o /scratch/cc1.s"),
            &|a| {
                a.environment
                    .push(("OFFLOAD_TARGET_NAMES".into(), "nvptx-none".into()))
            },
            &|a| a.texts[0].1 = other,
            &|a| a.texts[1].1 = other,
            &|a| a.texts[0].0.set_file_name("b.f90"),
            &|a| a.modules[0].digest = other,
            &|a| a.modules[0].target = "gfx90a".into(),
            &|a| a.modules[0].intrinsic = true,
            &|a| a.modules.clear(),
        ];
        for (index, change) in changes.into_iter().enumerate() {
            assert_eq!(altered(change), Dependence::ALL, "change {index}");
        }
    }

    #[test]
    fn a_path_changes_only_the_keys_of_results_that_hold_it() {
        let from_source = [SourcePath, TextPaths, MappedPaths, Paths, Place];
        assert_eq!(
            altered(|a| a.source_word = "../src/a.f90".into()),
            from_source
        );
        assert_eq!(altered(with_flags("-O2 -I other -o x.s")), from_source[2..]);
        assert_eq!(
            altered(|a| a.place.working_folder = "/co/b/c".into()),
            [TextPaths, Place]
        );
        assert_eq!(
            altered(|a| a.place.shell_folder = Some("/link".into())),
            [Place]
        );
        assert_eq!(altered(|a| a.place.module_files.clear()), [Place]);
        assert_eq!(altered(|a| a.place.inode = Some(2)), [Place]);
        assert_eq!(
            altered(|a| a.texts[1].0 = "/else/i.inc".into()),
            [TextPaths, Place]
        );
    }

    /// A remote cache is shared between versions. If this fails, raise `KEY_VERSION`.
    #[test]
    fn a_key_has_a_stable_encoding() {
        assert_eq!(
            action(FLAGS).key(Place).to_string(),
            "686cc931ef53588d28f7fa7f5cdccbfb"
        );
    }

    #[test]
    fn nothing_else_changes_a_key() {
        assert_eq!(
            altered(with_flags("-O2 -I inc -dumpdir o/ -o /scratch/cc2.s")),
            []
        );
        assert_eq!(altered(|a| a.tool_files[0].0 = "/opt/f951".into()), []);
    }

    #[test]
    fn pruning_overlooks_only_the_projects_modules() {
        let (before, mut after) = (action(FLAGS), action(FLAGS));
        after.modules[0].digest = Digest::of(b"other");
        assert_eq!(before.pruning_key(), after.pruning_key());
        after.modules[0].intrinsic = true;
        assert_ne!(before.pruning_key(), after.pruning_key());
        assert_ne!(before.pruning_key(), action("-O3 -I inc").pruning_key());
    }
}
