//! One attempt at a compile: restore, prune or run it, then check and publish what came of it.

use crate::{
    JobOutput, Journal, Outcome, Phase, Provenance,
    action::{Action, Dependence, Obstacle, flags_from_wrapper},
    cached::Stores,
    check, driver, explain,
    fingerprint::{self, Fingerprinted},
    intel,
    listing::Listing,
    meson,
    plan::Plan,
    prune, publish,
    record::{PruningBaseline, Published, Recipe, Record},
    remote,
    verify::{self, Claim},
    workspace::{Modules, Products, Workspace},
};
use fortmod_scanner::{
    Diagnostic, Digest, Location, Result, environment::switch, files, paths, words,
};
use std::time::{Instant, UNIX_EPOCH};

pub enum Attempt {
    Done(Outcome),
    /// Ninja and Make would take the object for newer than that change, and the record and the
    /// cache would file it under the wrong inputs.
    InputsChanged,
}

/// Where the products came from.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Origin {
    Compiled,
    /// The modules phase took its modules from the run that gave the fingerprint.
    Fingerprinted,
    Pruned,
    /// The last compile had this very action, and its outputs are intact.
    Unchanged,
    /// As `Unchanged`, and a real compile has agreed.
    Verified,
    Cache,
    RemoteCache,
    RemoteExecution,
}

impl Origin {
    fn provenance(self) -> Provenance {
        match self {
            Self::Compiled | Self::Fingerprinted | Self::RemoteExecution => Provenance::Compiled,
            Self::Unchanged | Self::Verified => Provenance::Unchanged,
            Self::Pruned => Provenance::Pruned,
            Self::Cache | Self::RemoteCache => Provenance::Cache,
        }
    }

    /// Its name in a message, and what `--explain` says of it.
    fn shortcut(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Compiled | Self::Verified => None,
            Self::Unchanged => Some(("the record of the last compile", "unchanged")),
            Self::Fingerprinted | Self::Pruned => Some(("pruning", "pruned: its code is the same")),
            Self::Cache => Some(("the cache", "restored from the cache")),
            Self::RemoteCache => Some(("the remote cache", "restored from the remote cache")),
            Self::RemoteExecution => Some(("remote execution", "compiled remotely")),
        }
    }
}

struct Step<'a> {
    plan: &'a Plan<'a>,
    workspace: Workspace,
    previous: Option<Record>,
    stores: Option<Stores<'a>>,
    listing: Option<Listing>,
    /// None where fortmod cannot tell all that decides the result.
    action: Option<Action>,
    fingerprint: Option<Digest>,
    /// Of the last real compile that gave these products, where that is known.
    seconds: Option<f32>,
    front_end_seconds: Option<f32>,
    /// What `--explain` adds to its reason.
    remarks: Vec<String>,
}

pub fn attempt(plan: &Plan) -> Result<Attempt> {
    let (request, started) = (plan.request, Instant::now());
    let mut step = Step::new(plan)?;
    let reason = (request.explain).then(|| explain::reason(plan, step.previous.as_ref()));
    let mut warnings = check::before(plan)?;
    let producing = Instant::now();
    let (mut origin, mut products) = step.produce()?;
    step.seconds = match origin {
        Origin::Compiled | Origin::Fingerprinted | Origin::RemoteExecution => Some(
            producing.elapsed().as_secs_f32()
                - step
                    .front_end_seconds
                    .filter(|_| origin == Origin::Compiled)
                    .unwrap_or_default(),
        ),
        _ => step
            .seconds
            .or(step.previous.as_ref().and_then(|record| record.seconds)),
    };
    let is_verified = origin.shortcut().is_some() && switch("FORTMOD_VERIFY") == Some(true);
    let mut note = None;
    if is_verified {
        (products, note) = step.verify(origin, products)?;
        // The real compile's modules are published, and the object stays.
        if origin == Origin::Unchanged {
            step.remarks.insert(0, "unchanged".into());
            origin = Origin::Verified;
        }
    }
    if products.output.status == 0
        && let Some(failure) = intel::interfaces::check_calls(plan, &step.workspace, &products)?
    {
        products.output = failure;
    }
    let was_run_here = is_verified || !matches!(origin, Origin::Cache | Origin::RemoteCache);
    if !plan.texts_are_current() || (was_run_here && !plan.modules_are_current()) {
        return Ok(Attempt::InputsChanged);
    }
    tracing::debug!(took = ?started.elapsed(), ?origin, phase = ?request.phase, "{}", plan.source.display());

    let mut outcome = Outcome::default();
    step.follow_wrapper(&mut outcome)?;
    // The object phase repeats all that a successful modules phase has to say.
    let is_quiet = request.phase == Phase::Modules && products.output.status == 0;
    if let Some(reason) = reason.filter(|_| request.phase != Phase::Modules) {
        let remarks = origin
            .shortcut()
            .map(|(_, text)| text.to_owned())
            .into_iter();
        let remarks: String = remarks
            .chain(step.remarks.drain(..))
            .map(|text| format!(" ({text})"))
            .collect();
        outcome.say(format_args!(
            "fortmod: {}: {reason}{remarks}",
            plan.source_word.display()
        ));
    }
    if !is_quiet {
        outcome.append(&products.output);
    }
    if outcome.status == 0 {
        warnings.extend(check::after(plan, &products.modules)?);
        warnings
            .iter()
            .filter(|_| !is_quiet)
            .for_each(|warning| outcome.say(warning));
        note.into_iter().for_each(|note| outcome.say(note));
        step.finish(origin, &products)?;
        outcome.stdout.extend(
            plan.depfile
                .iter()
                .flat_map(|depfile| depfile.printed(plan)),
        );
    }
    // A store says each thing only once, so this is not left to the object phase.
    let store_warnings = request.remote_store.iter().flat_map(|store| store.finish());
    store_warnings.for_each(|warning| outcome.say(warning));
    Ok(Attempt::Done(outcome))
}

impl<'a> Step<'a> {
    fn new(plan: &'a Plan<'a>) -> Result<Self> {
        files::create_folder(&plan.module_folder)?;
        let workspace = Workspace::create(plan)?;
        let listing = match plan
            .compiling()
            .lists_its_jobs
            .then(|| Listing::ask(plan, &workspace))
        {
            Some(Err(error)) if plan.toolchain.stages_variants() => return Err(error),
            asked => asked.and_then(Result::ok),
        };
        let mut step = Self {
            plan,
            listing,
            workspace,
            previous: Record::load(plan, plan.request.phase)
                .map(|record| record.without_live_modules(plan)),
            stores: Stores::open(plan)?,
            action: None,
            fingerprint: None,
            seconds: None,
            front_end_seconds: None,
            remarks: Vec::new(),
        };
        match step.describe() {
            Ok(action) => step.action = Some(action),
            Err(obstacle) => {
                tracing::debug!("no shortcut: {obstacle}");
                if step.stores.is_some() || prune::applies(plan) || plan.request.executor.is_some()
                {
                    step.remarks.push(format!("no shortcut: {obstacle}"));
                }
            }
        }
        Ok(step)
    }

    fn describe(&self) -> std::result::Result<Action, Obstacle> {
        Action::check(self.plan)?;
        Action::new(
            self.plan,
            self.listing
                .as_ref()
                .ok_or("the compiler does not list its jobs")?,
        )
    }

    /// Reports what the source uses under the flags that a wrapper adds for it alone.
    fn follow_wrapper(&self, outcome: &mut Outcome) -> Result<()> {
        let (plan, None, Some(listing)) = (self.plan, &self.action, &self.listing) else {
            return Ok(());
        };
        let flags = flags_from_wrapper(plan, listing);
        if flags.is_empty() {
            return Ok(());
        }
        let real =
            Plan::new(plan.request, plan.toolchain, plan.args.followed_by(&flags)?)?.footprint();
        let added = format!(
            "the compiler's wrapper adds `{}` for this source alone, which no scan can know",
            words::shell_words(&flags)
        );
        let help = "give it that in the build's flags";
        let undeclared = real.beyond(&plan.footprint());
        if let Some(first) = undeclared.first().filter(|_| plan.request.must_match_scan) {
            let fault = Diagnostic::fault(format!("{added}, and then it {first}"));
            return Err(fault.at(Location::new(&plan.source, 0), "").help(help));
        } else if real.requires != plan.footprint().requires {
            outcome.say(format_args!("fortmod: note: {added}; {help}"));
        }
        outcome.footprint = Some(real);
        Ok(())
    }

    /// A result is the same in every layout, but the files that hold it are not.
    fn recorded_key(&self, action: &Action) -> Digest {
        Digest::of_value(&(
            action.key(Dependence::Place),
            self.plan.layout(),
            &self.plan.module_folder,
        ))
    }

    fn side_digests(&self) -> Vec<Digest> {
        let paths = self.action.iter().flat_map(|action| &action.side_files);
        paths
            .filter_map(|path| Digest::of_file(path).ok())
            .collect()
    }

    fn is_unchanged(&self, action: &Action) -> bool {
        self.previous.as_ref().is_some_and(|record| {
            record.action == Some(self.recorded_key(action))
                && record.published.iter().all(Published::is_still_ours)
                && self
                    .plan
                    .predicted_files(self.plan.host())
                    .iter()
                    .all(|file| {
                        let path = self.plan.module_folder.join(&file.name);
                        !file.is_certain
                            || self.plan.request.phase == Phase::Object
                            || record
                                .published
                                .iter()
                                .any(|it| paths::same_file(&it.path, &path))
                    })
                && (self.plan.request.phase == Phase::Modules
                    || (record.object.is_some()
                        && record.object == self.plan.object_digest()
                        && record.side_files == self.side_digests()))
        })
    }

    fn produce(&mut self) -> Result<(Origin, Products)> {
        let (plan, workspace, phase) = (self.plan, &self.workspace, self.plan.request.phase);

        let (Some(action), Some(listing)) = (&self.action, &self.listing) else {
            return Ok((Origin::Compiled, self.run_here()?));
        };
        if self.is_unchanged(action) {
            return Ok((Origin::Unchanged, Products::default()));
        }
        if let Some(stores) = &self.stores {
            if let Some(hit) = stores.restore(action, workspace) {
                (self.fingerprint, self.seconds) = (hit.fingerprint, Some(hit.seconds));
                let origin = if hit.is_remote {
                    Origin::RemoteCache
                } else {
                    Origin::Cache
                };
                return Ok((origin, hit.products));
            } else if plan.request.explain {
                self.remarks.extend(
                    stores
                        .explain_miss(action)
                        .map(|why| format!("cache miss: {why}")),
                );
            }
        }
        if prune::applies(plan) {
            let early = (phase == Phase::Object).then(|| prune::early_fingerprint(plan, action));
            let taken = match early.flatten() {
                Some(fingerprint) => Some(Fingerprinted {
                    fingerprint,
                    modules: Modules::new(),
                }),
                None if prune::is_worthwhile(plan, self.previous.as_ref()) => {
                    let started = Instant::now();
                    let taken = fingerprint::take(plan, workspace, listing)?;
                    self.front_end_seconds = Some(started.elapsed().as_secs_f32());
                    taken
                }
                None => None,
            };
            if let Some(Fingerprinted {
                fingerprint,
                modules,
            }) = taken
            {
                self.fingerprint = Some(fingerprint);
                let products = Products {
                    modules,
                    output: JobOutput::default(),
                };
                if phase == Phase::Modules {
                    return Ok((Origin::Fingerprinted, products));
                } else if prune::fingerprint_to_match(plan, action, self.previous.as_ref())
                    == Some(fingerprint)
                {
                    return Ok((Origin::Pruned, products));
                }
            }
        }
        // A launcher is a program of this machine, which expects to see each compile.
        let executor = (plan.request.executor.as_deref()).filter(|_| {
            plan.request.shortcuts.remote_execute
                && plan.can_move_object()
                && plan.compiling().can_run_remotely
                && phase != Phase::Modules
                && plan.request.launcher.is_empty()
        });
        let Some(executor) = executor else {
            return Ok((Origin::Compiled, self.run_here()?));
        };
        match remote::run(plan, workspace, (listing, action), executor)? {
            Some(remote) if remote.output.status == 0 => Ok((Origin::RemoteExecution, remote)),
            failed => {
                let local = self.run_here()?;
                if let (Some(remote), 0) = (failed, local.output.status) {
                    executor.failed_only_there(&remote.output.stderr);
                }
                Ok((Origin::Compiled, local))
            }
        }
    }

    fn run_here(&self) -> Result<Products> {
        driver::run(self.plan, &self.workspace, self.listing.as_ref())
    }

    /// Returns what is to be published.
    fn verify(&self, origin: Origin, products: Products) -> Result<(Products, Option<String>)> {
        let object = match origin {
            _ if self.plan.request.phase == Phase::Modules => None,
            Origin::Pruned | Origin::Unchanged => self.plan.object.as_ref(),
            _ => self.workspace.object.as_ref(),
        };
        let claim = Claim {
            shortcut: origin.shortcut().map_or("", |(name, _)| name),
            object: object.map(|path| files::read(path)).transpose()?,
            modules: products.modules,
            remote_compiler: (self.listing.iter().flat_map(|listing| &listing.jobs))
                .find(|job| job.analyses() && self.plan.request.remote_store.is_some())
                .map(|job| job.words[0].as_ref()),
        };
        verify::compare(self.plan, &self.workspace, &claim, || self.run_here())
    }

    fn finish(&mut self, origin: Origin, products: &Products) -> Result<()> {
        let (plan, phase) = (self.plan, self.plan.request.phase);
        let is_new_code =
            phase != Phase::Modules && matches!(origin, Origin::Compiled | Origin::RemoteExecution);
        if let (Some(stores), Some(action), true) = (&self.stores, &self.action, is_new_code) {
            stores.keep(
                action,
                &self.workspace,
                products,
                (self.fingerprint, self.seconds),
            );
        }
        let mut previous = self.previous.take();
        let (changed, is_first) = (
            explain::changed_files(plan, previous.as_ref()),
            previous.is_none(),
        );
        let interface_changes = explain::interface_changes(plan, &changed, &products.modules);
        let front_end_seconds = self
            .front_end_seconds
            .or(previous.as_ref().and_then(|it| it.front_end_seconds));
        if let (Origin::Unchanged | Origin::Verified, Some(record)) = (origin, &previous) {
            self.fingerprint = record.baseline.map(|baseline| baseline.fingerprint);
        }
        let published = match previous.as_mut() {
            Some(record) if origin == Origin::Unchanged && phase != Phase::Object => {
                publish::keep(plan, &record.published)?;
                std::mem::take(&mut record.published)
            }
            _ => publish::modules(plan, &self.workspace, &products.modules, previous)?,
        };
        match origin {
            _ if phase == Phase::Modules => {}
            Origin::Pruned | Origin::Unchanged | Origin::Verified => publish::kept_object(plan)?,
            _ => publish::object(plan, &self.workspace)?,
        }
        if let Some(depfile) = &plan.depfile {
            depfile.write(plan)?;
        }
        meson::write_depfile(plan, &published)?;
        let baseline = self
            .action
            .as_ref()
            .zip(self.fingerprint)
            .filter(|_| prune::applies(plan));
        let record = Record {
            baseline: baseline.map(|(action, fingerprint)| PruningBaseline {
                key: action.pruning_key(),
                fingerprint,
            }),
            action: self.action.as_ref().map(|action| self.recorded_key(action)),
            object: (phase != Phase::Modules && self.action.is_some())
                .then(|| plan.object_digest())
                .flatten(),
            recipe: Recipe::of(plan).filter(|_| !published.is_empty()),
            inputs: Some(plan.inputs.clone()),
            seconds: self.seconds,
            front_end_seconds,
            side_files: self.side_digests(),
            origin: origin.provenance(),
            finished: UNIX_EPOCH
                .elapsed()
                .ok()
                .filter(|_| phase != Phase::Modules)
                .unwrap_or_default()
                .as_secs_f64(),
            changed,
            interface_changes,
            published,
            ..Record::default()
        };
        if phase != Phase::Modules {
            Journal::add(
                record.origin,
                record.seconds,
                self.stores
                    .as_ref()
                    .filter(|_| is_first)
                    .and_then(Stores::folder),
            );
        }
        record.save(plan)
    }
}
