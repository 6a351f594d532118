//! The compiler launcher: what is done around the compile step, from the record of the scan.

use crate::{
    command::HookedCommand,
    corrections::link_or_copy,
    make, ninja,
    own_modules::OwnModules,
    protocol,
    record::{Pass, ScanRecord, digest_file, kept_file},
    settings::{DirectorySettings, load_options},
    tree::{Tree, support_folder},
};
use fortmod_compile::{Outcome, Phase, Shortcuts};
use fortmod_probe::process;
use fortmod_scanner::{
    Diagnostic, Digest, Location, Options, Result, files, modules::modfile, paths, words,
};
use std::{
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
};

/// One run of the compile step, with the command that the user would have written.
pub struct Step<'a> {
    pub command: &'a [OsString],
    pub compiler_word: &'a OsStr,
    pub options: Options,
    pub shortcuts: Shortcuts,
    pub phase: Phase,
}

/// Runs a step. None if it is no compile that fortmod can follow.
pub type RunStep<'a> = &'a dyn Fn(Step) -> Result<Option<Outcome>>;

/// The flag that the hook puts on the compile of this object, to have its source preprocessed.
pub fn added_flag(object: &Path) -> Option<String> {
    ScanRecord::load(object)?.added_flag
}

/// Whether the source is one that the hook made for modules first, and none of the project's.
pub fn is_placeholder(source: &Path) -> bool {
    source
        .ancestors()
        .any(|folder| folder.ends_with("CMakeFiles/fortmod/modules"))
}

/// For the object of a placeholder: the compile command whose module files its edge writes.
pub fn modules_pass(object: &Path) -> Option<Vec<OsString>> {
    let record =
        ScanRecord::load(object).filter(|record| matches!(record.pass, Pass::Modules { .. }))?;
    let flag = record.added_flag.map(OsString::from);
    Some(record.command?.words.into_iter().chain(flag).collect())
}

pub fn run(mut command: HookedCommand, run_step: RunStep) -> Result<Outcome> {
    let tree = Tree::around(&command.settings)?;
    protocol::check(&tree)?;
    let object = command.object()?;
    let record = ScanRecord::load(&object);
    let mut settings = DirectorySettings::load(&command.settings)?;
    let mut stub = None;
    if tree.is_ninja() {
        let is_stub = |word: &&OsString| {
            ninja::object_for(&paths::absolute(&command.folder, word), &settings).as_ref()
                == Some(&object)
        };
        let (Some(word), Some(record)) = (command.words.iter().rfind(is_stub).cloned(), &record)
        else {
            return Err(unscanned(&tree, &object));
        };
        stub = Some(command.folder.join(&word));
        match (&record.pass, &record.command) {
            (Pass::Modules { .. } | Pass::Code { .. }, Some(real)) => {
                command = real.clone();
                settings = DirectorySettings::load(&command.settings)?;
            }
            _ => command.replace_input(&settings, &word, &[record.source.clone().into()]),
        }
    }
    let mut record = record.unwrap_or_default();
    if record.has_first_pass {
        // `make TARGET/fast` straight after CMake has run finds no rule for the first pass.
        if !tree.state("prepared").exists() {
            let first = first_pass(&tree, &object, run_step)?;
            if first.status != 0 {
                return Ok(first);
            }
        }
        record.pass = Pass::Object;
    }
    let (tree, object, support) = (&tree, &*object, support_folder(&object)?);
    Launch {
        tree,
        support,
        command,
        options: settings.options,
        object,
        record,
        stub,
        run_step,
    }
    .run()
}

/// Under Make: writes the module files of an object that has two passes.
pub fn first_pass(tree: &Tree, object: &Path, run_step: RunStep) -> Result<Outcome> {
    let object = &tree.top.join(object);
    let mut record = ScanRecord::load(object).unwrap_or_default();
    let command = record
        .command
        .clone()
        .ok_or_else(|| unscanned(tree, object))?;
    std::env::set_current_dir(&command.folder).map_err(Diagnostic::io("enter", &command.folder))?;
    record.pass = Pass::Modules {
        object: object.clone(),
        stub: None,
    };
    let (support, options) = (support_folder(object)?, load_options(&command.settings)?);
    Launch {
        tree,
        support,
        command,
        options,
        object,
        record,
        stub: None,
        run_step,
    }
    .run()
}

struct Launch<'a> {
    tree: &'a Tree,
    support: &'a Path,
    /// With the real source.
    command: HookedCommand,
    options: Options,
    /// The edge's output, which for a placeholder is not the command's.
    object: &'a Path,
    record: ScanRecord,
    /// What Ninja gave in place of the source. None under Make.
    stub: Option<PathBuf>,
    run_step: RunStep<'a>,
}

impl Launch<'_> {
    fn run(&self) -> Result<Outcome> {
        let own_modules = OwnModules::new(self.tree, self.support);
        let outcome = self.compile(&own_modules);
        match &outcome {
            Ok(outcome) if outcome.status == 0 => self.finish(&own_modules)?,
            _ => self.ask_for_a_new_scan()?,
        }
        outcome
    }

    /// None where the edge has nothing to compile.
    fn phase(&self) -> Result<Option<Phase>> {
        let record = &self.record;
        let object = record.linked_object(self.object);
        // The first pass makes the object of a dated source, as a second compile would differ.
        let is_made = record.pass.is_second() && (record.is_dated || record.has_early_code);
        Ok(match record.pass {
            Pass::Idle => None,
            Pass::Modules { .. } if record.provides.is_empty() => {
                // The source may have provided a module until now.
                self.remove_early_modules()?;
                None
            }
            _ if is_made && fortmod_compile::touch(object).is_ok() => None,
            _ if record.pass.is_second() && record.writing_phase() == Phase::Modules => {
                Some(Phase::Object)
            }
            _ => Some(record.writing_phase()),
        })
    }

    fn remove_early_modules(&self) -> Result<()> {
        let object = self.record.linked_object(self.object);
        let writers = crate::writers::ModuleWriters::new(self.tree, self.support);
        for phase in [Phase::Modules, Phase::Whole] {
            for (file, digest) in fortmod_compile::published_modules(object, phase) {
                let module = crate::record::module_of(&file).unwrap_or_default();
                let has_moved = !writers
                    .of(&self.record.module_folder, &format!("{module}.mod"))
                    .is_empty();
                if !has_moved && Digest::of_file(&file).is_ok_and(|on_disk| on_disk == digest) {
                    files::remove(&file)?;
                }
            }
        }
        Ok(())
    }

    fn compile(&self, own_modules: &OwnModules) -> Result<Outcome> {
        let Some(phase) = self.phase()? else {
            return Ok(Outcome::default());
        };
        if self.stub.is_none() && phase == Phase::Whole && !self.record.stand_ins.is_empty() {
            let marker = make::unfinished_marker(self.object);
            fs::write(&marker, b"").map_err(Diagnostic::io("write", &marker))?;
        }
        let mut corrections = own_modules.corrections(&self.record)?;
        let mut words = self.command.words.clone();
        let substitutes = corrections.apply(self.object)?;
        if let Some(folder) = &substitutes {
            let is_search_flag =
                |word: &OsString| words::starts_with(word, "-I") || words::starts_with(word, "@");
            let start = self.command.compiler_position();
            let first = (start..words.len()).find(|at| is_search_flag(&words[*at]));
            words.insert(first.unwrap_or(words.len()), words::joined("-I", folder));
        }
        // The user's launcher may be a generator expression that comes to nothing.
        words.drain(..words.iter().take_while(|word| word.is_empty()).count());
        // Behind the launcher, the shell no longer takes `NAME=VALUE` for a variable.
        if words.first().is_some_and(|word| is_assignment(word)) {
            words.insert(0, "env".into());
        }
        let outcome = self.compile_as_stock_would(words, phase, &mut corrections.warnings);
        drop(substitutes.map(fs::remove_dir_all));
        let mut outcome = outcome?;
        // The second pass repeats every warning, but for one about a file that is now put back.
        if phase != Phase::Modules || !corrections.restorations.is_empty() {
            outcome.stderr.extend(
                corrections
                    .warnings
                    .iter()
                    .flat_map(|warning| format!("{warning}\n").into_bytes()),
            );
        }
        self.check_against_scan(&outcome)?;
        Ok(outcome)
    }

    /// Stock CMake + Ninja preprocesses every source. One that has no directive and does not
    /// compile like that, as a macro has the name of a variable, still gets its chance without.
    fn compile_as_stock_would(
        &self,
        words: Vec<OsString>,
        phase: Phase,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Outcome> {
        let Some(flag) = &self.record.added_flag else {
            return self.step(&words, phase);
        };
        let at = words
            .iter()
            .rposition(|word| *word == self.record.source)
            .unwrap_or(words.len());
        let preprocessed = self.step(
            &[&words[..at], &[flag.into()], &words[at..]].concat(),
            phase,
        )?;
        if preprocessed.status == 0 || !self.record.may_lack_flag {
            return Ok(preprocessed);
        }
        let plain = self.step(&words, phase)?;
        if plain.status != 0 {
            return Ok(preprocessed);
        }
        warnings.push(
            Diagnostic::warning("this source compiles only if it is not preprocessed, so its macros were not expanded")
                .at(Location::new(&self.record.source, 0), "")
                .help("set its Fortran_PREPROCESS property to OFF, or to ON to see the errors"),
        );
        Ok(plain)
    }

    fn step(&self, command: &[OsString], phase: Phase) -> Result<Outcome> {
        let step = Step {
            command,
            compiler_word: self.command.compiler.as_ref(),
            options: self.options.clone(),
            shortcuts: self.tree.shortcuts(),
            phase,
        };
        if let Some(outcome) = (self.run_step)(step)? {
            return Ok(outcome);
        }
        tracing::debug!("passing through {command:?}");
        let output = process::capture(&mut process::command(command, &self.command.folder))?;
        Ok(Outcome {
            status: output.status.code().unwrap_or(1),
            stdout: output.stdout,
            stderr: output.stderr,
            ..Outcome::default()
        })
    }

    /// The build tool ordered this compile, and will repeat it, by what the scan declared.
    fn check_against_scan(&self, outcome: &Outcome) -> Result<()> {
        let (Some(real), Some(declared)) = (&outcome.footprint, &self.record.footprint) else {
            return Ok(());
        };
        let undeclared = real.beyond(declared);
        if undeclared.is_empty() || outcome.status != 0 {
            return Ok(());
        }
        files::remove(self.object)?;
        Err(Diagnostic::fault(format!(
            "the compile does what the scan did not declare: it {}",
            undeclared.join(", and ")
        ))
        .at(Location::new(&self.record.source, 0), "")
        .help(
            "build again if a file changed during the build; else a launcher or a rule adds flags, \
                 which belong in the target's own",
        ))
    }

    /// An include or a module may have been missing, and may be there next time.
    fn ask_for_a_new_scan(&self) -> Result<()> {
        match (&self.stub, &self.record.pass) {
            (None, _) => make::forget_scan(self.support),
            (
                Some(own),
                Pass::Modules {
                    stub: Some(stub), ..
                }
                | Pass::Code { stub, .. },
            ) => ninja::forget_scan(stub).and(ninja::forget_scan(own)),
            (Some(own), _) => ninja::forget_scan(own),
        }
    }

    fn finish(&self, own_modules: &OwnModules) -> Result<()> {
        let (record, object) = (&self.record, self.object);
        if !record.pass.is_second() && !record.provides.is_empty() {
            let published = record.published(object);
            for file in published.keys() {
                let name = paths::text(file.strip_prefix(&record.module_folder).unwrap_or(file));
                // Another writer may have removed the file already.
                drop(link_or_copy(file, &kept_file(object, &name)?));
            }
            let make_folder = self.stub.is_none().then_some(self.support);
            for name in &record.stand_ins {
                let file = record.module_folder.join(name);
                let digest = published
                    .get(&file)
                    .map(|digest| modfile::version_with(&file, *digest).to_string());
                files::write_if_changed(
                    &digest_file(object, name, make_folder)?,
                    digest.unwrap_or_default().as_bytes(),
                )?;
            }
        }
        match &self.stub {
            Some(stub) => {
                ninja::write_declared_files(object, self.support, record)?;
                ninja::progress::note_compiled(self.tree, stub, record, own_modules)
            }
            None if matches!(record.pass, Pass::Modules { .. }) => {
                files::write_atomically(&make::first_pass_stamp(object), b"")
            }
            None => files::remove(&make::unfinished_marker(object)),
        }
    }
}

fn is_assignment(word: &OsStr) -> bool {
    let name = word
        .to_str()
        .and_then(|word| word.split_once('='))
        .map(|(name, _)| name);
    name.is_some_and(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}

fn unscanned(tree: &Tree, object: &Path) -> Diagnostic {
    Diagnostic::unable(format!(
        "fortmod has not scanned the source of {}",
        tree.relative(object).display()
    ))
    .help(
        "if the source has Fortran_PREPROCESS OFF, name it plainly among its target's sources; \
         else build the target `clean`, and build again",
    )
}
