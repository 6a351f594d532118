//! Looks an action up in the stores, files its result there, and says why a lookup missed.

use crate::{
    JobOutput, Phase,
    action::{Action, Dependence},
    inputs::{ModuleInput, TextInput},
    intel::interfaces,
    plan::Plan,
    workspace::{Products, Workspace},
};
use fortmod_cache::{Cache, Entry, Store};
use fortmod_scanner::{Digest, Result, files, paths};
use serde::{Deserialize, Serialize};
use std::{fs, path::PathBuf};

/// The cache folder and the remote store, as far as they are on.
pub struct Stores<'a> {
    plan: &'a Plan<'a>,
    folder: Option<Cache>,
}

pub struct Hit {
    pub products: Products,
    pub fingerprint: Option<Digest>,
    pub is_remote: bool,
    pub seconds: f32,
}

impl<'a> Stores<'a> {
    /// None if there is no store.
    pub fn open(plan: &'a Plan<'a>) -> Result<Option<Self>> {
        let folder = plan.request.shortcuts.cache()?;
        Ok((folder.is_some() || plan.request.remote_store.is_some())
            .then_some(Self { plan, folder }))
    }

    fn all(&self) -> impl Iterator<Item = &dyn Store> {
        let folder = self.folder.iter().map(|folder| folder as &dyn Store);
        folder.chain(self.plan.request.remote_store.as_deref())
    }

    /// Leaves the object in the workspace.
    pub fn restore(&self, action: &Action, workspace: &Workspace) -> Option<Hit> {
        let can_apply = |dependence: &Dependence| match dependence {
            _ if action.place.inode.is_some() => *dependence == Dependence::Place,
            Dependence::MappedPaths => !action.command.prefix_maps.is_empty(),
            _ => true,
        };
        let keys: Vec<_> = Dependence::ALL
            .into_iter()
            .filter(can_apply)
            .map(|d| action.key(d))
            .collect();
        // The object phase asks for the same entry again.
        let wants_object = self.plan.request.phase != Phase::Modules;
        let (index, entry) = self.all().enumerate().find_map(|(index, store)| {
            let entry = store.fetch(&keys).filter(|entry| {
                self.holds_only_predicted_files(entry)
                    && entry.side_files.len() == action.side_files.len()
            });
            // A remote hit goes into the folder, so the object phase will not ask the remote store.
            if wants_object || (index > 0 && entry.is_some()) {
                store.count(entry.is_some());
            }
            Some((index, entry?))
        })?;
        let is_remote = index > 0 || self.folder.is_none();
        if let Some(folder) = self.folder.as_ref().filter(|_| is_remote) {
            folder.keep(action.key(self.dependence(action, &entry)), &entry);
        }
        if wants_object {
            for (path, contents) in action.side_files.iter().zip(&entry.side_files) {
                files::write_atomically(path, contents).ok()?;
                // GCC does so too, as the counts would not fit the new notes.
                if path.extension() == Some("gcno".as_ref()) {
                    files::remove(&path.with_extension("gcda")).ok()?;
                }
            }
            match &workspace.object {
                Some(private) => fs::write(private, entry.object).ok()?,
                None => files::write_atomically(self.plan.object.as_ref()?, &entry.object).ok()?,
            }
        }
        let output = JobOutput {
            status: 0,
            stdout: entry.stdout,
            stderr: entry.stderr,
        };
        Some(Hit {
            products: Products {
                modules: entry.modules,
                output,
            },
            fingerprint: serde_json::from_slice(&entry.fingerprint).ok(),
            is_remote,
            seconds: entry.seconds,
        })
    }

    /// Whatever a store holds, no other file is ever written.
    fn holds_only_predicted_files(&self, entry: &Entry) -> bool {
        let targets = &self.plan.targets;
        entry.modules.len() == targets.len()
            && targets.iter().zip(&entry.modules).all(|(target, written)| {
                let predicted = self.plan.predicted_files(target);
                written.keys().all(|name| {
                    predicted.iter().any(|file| file.name == *name)
                        || interfaces::may_write(self.plan, name)
                }) && predicted
                    .iter()
                    .all(|file| !file.is_certain || written.contains_key(&file.name))
            })
    }

    fn dependence(&self, action: &Action, entry: &Entry) -> Dependence {
        action.dependence(
            entry,
            self.plan.mentions("__FILE__") || self.plan.mentions("__BASE_FILE__"),
        )
    }

    pub fn keep(
        &self,
        action: &Action,
        workspace: &Workspace,
        products: &Products,
        (fingerprint, seconds): (Option<Digest>, Option<f32>),
    ) -> Option<()> {
        let has_unknown_outputs = |object: &&PathBuf| {
            fs::read_dir(object.with_file_name("")).is_ok_and(|files| files.count() > 1)
        };
        workspace
            .object
            .as_ref()
            .filter(has_unknown_outputs)
            .is_none()
            .then_some(())?;
        let object = fs::read(workspace.object.as_ref().or(self.plan.object.as_ref())?).ok()?;
        let entry = Entry {
            object,
            side_files: action
                .side_files
                .iter()
                .map(|path| fs::read(path).ok())
                .collect::<Option<_>>()?,
            seconds: seconds.unwrap_or_default(),
            modules: products.modules.clone(),
            stdout: products.output.stdout.clone(),
            stderr: products.output.stderr.clone(),
            fingerprint: serde_json::to_vec(&fingerprint).ok()?,
        };
        let dependence = self.dependence(action, &entry);
        let key = action.key(dependence);
        tracing::debug!("keeping the result under {key}; it depends on {dependence:?}");
        self.all().for_each(|store| store.keep(key, &entry));
        let note = serde_json::to_vec(&Note::of(action, dependence)).ok()?;
        self.folder
            .as_ref()?
            .keep_note(Note::name(action), key, &note)
    }

    pub fn folder(&self) -> Option<String> {
        self.folder.as_ref().map(|folder| paths::text(&folder.root))
    }

    /// None where the user has not asked for a cache, and it has never seen the source.
    pub fn explain_miss(&self, action: &Action) -> Option<String> {
        let note = self
            .folder
            .as_ref()
            .and_then(|folder| folder.note(Note::name(action)));
        match note.and_then(|note| serde_json::from_slice::<Note>(&note).ok()) {
            Some(old) => Some(old.difference(&Note::of(action, old.dependence), self.plan)),
            None if self.folder.as_ref().is_some_and(|folder| folder.is_default) => None,
            None => Some("no result for this source is known".into()),
        }
    }
}

/// What the last stored result for a source of this name was made from.
#[derive(Serialize, Deserialize)]
struct Note {
    tools: Vec<Digest>,
    flags: Vec<String>,
    texts: Vec<TextInput>,
    modules: Vec<ModuleInput>,
    dependence: Dependence,
    key: Digest,
}

impl Note {
    /// Projects repeat file names, so the name of the folder counts too.
    fn name(action: &Action) -> Digest {
        Digest::of_value(&Vec::from_iter(action.texts[0].0.iter().rev().take(2)))
    }

    fn of(action: &Action, dependence: Dependence) -> Self {
        Self {
            tools: action.tools.clone(),
            flags: action
                .launcher
                .iter()
                .chain(&action.command.flags)
                .map(paths::text)
                .collect(),
            texts: action.texts.clone(),
            modules: action.modules.clone(),
            dependence,
            key: action.key(dependence),
        }
    }

    fn difference(&self, new: &Self, plan: &Plan) -> String {
        let only_in = |first: &Self, second: &Self| {
            let own = first
                .flags
                .iter()
                .filter(|flag| !second.flags.contains(flag));
            own.cloned().collect::<Vec<_>>().join(" ")
        };
        let text = (new.texts.iter()).find(|text| !self.texts.iter().any(|old| old.1 == text.1));
        let module = new
            .modules
            .iter()
            .find(|module| !self.modules.contains(module));
        if self.key == new.key {
            "its entry was evicted or damaged".into()
        } else if self.tools != new.tools {
            "it was stored with another compiler".into()
        } else if self.flags != new.flags {
            match (only_in(self, new), only_in(new, self)) {
                (old, new) if old.is_empty() && new.is_empty() => {
                    "it was stored with the flags in another order".into()
                }
                (old, new) if old.is_empty() => format!("it was stored without `{new}`"),
                (old, new) if new.is_empty() => format!("it was stored with `{old}`"),
                (old, new) => format!("it was stored with `{old}` in place of `{new}`"),
            }
        } else if let Some(text) = text {
            format!(
                "it was stored with another {}",
                text.0.file_name().unwrap_or_default().display()
            )
        } else if let Some(module) = module {
            format!("it was stored with another {}", module.file)
        } else {
            let held = match self.dependence {
                Dependence::Nothing => {
                    return "it was stored with other settings of the compiler".into();
                }
                Dependence::SourcePath => "the source's path",
                Dependence::TextPaths | Dependence::MappedPaths | Dependence::Paths => {
                    "paths from its command"
                }
                Dependence::Place => "an absolute path",
            };
            let base = plan.request.shortcuts.base_folder.as_ref();
            let advice = if plan.toolchain.has_devices() || plan.compiling().embeds_absolute_path {
                "this compiler's results serve only the folder that they were made in".into()
            } else if !plan.can_move_object() {
                "with a depfile or coverage notes, give the build folders the same place and name"
                    .into()
            } else if base
                .is_some_and(|base| !paths::real(&plan.source).starts_with(paths::real(base)))
            {
                format!(
                    "set FORTMOD_BASE_DIR to a folder above {}",
                    plan.source.display()
                )
            } else if base.is_some() {
                "give the source and its includes the same paths below the base folder".into()
            } else {
                "FORTMOD_BASE_DIR makes those relative".to_owned()
            };
            format!("the stored result holds {held}; {advice}")
        }
    }
}
