//! Runs ifx so that each target reads and writes the right module files.
//!
//! ifx looks in its `-module` folder first. So the host and the devices each get a private one,
//! with a link to every file that the plan has chosen for them. That keeps a stray `.modmic` from
//! winning, and the device's `m@s.smod` from replacing the host's.

mod depfile;
pub mod depfile_flags;
pub mod interfaces;
pub mod seal;

use crate::{
    Phase, base_folder, in_place,
    inputs::TargetPlan,
    plan::Plan,
    workspace::{Modules, Products, Workspace, read_folder},
};
use fortmod_probe::jobs::intel::device_words;
use fortmod_scanner::{
    CompilerArgs, Diagnostic, Layout, Location, Result,
    modules::{
        imports::Import,
        modfile::intel::{IntelModule, SealKind},
        pairing::{self, Pairing},
    },
    toolchain::args::Argument,
    words,
};
use std::{ffi::OsString, os::unix::fs::symlink, path::PathBuf};

pub fn run(plan: &Plan, workspace: &Workspace) -> Result<Products> {
    let phase = plan.request.phase;
    let mut args = workspace.args(plan)?;
    if plan.shows_its_command() && !plan.toolchain.has_devices() {
        return in_place::run(
            plan,
            workspace,
            &base_folder::job(plan, &args.words()),
            phase,
        );
    }
    if phase == Phase::Modules || args.arguments.iter().any(Argument::stops_after_analysis) {
        args = front_end_only(plan, workspace, args)?;
    }
    run_privately(plan, workspace, args, &plan.request.launcher)
}

/// Runs ifx with these arguments, on the plan's module files and no generated interface.
pub fn run_privately(
    plan: &Plan,
    workspace: &Workspace,
    mut args: CompilerArgs,
    launcher: &[OsString],
) -> Result<Products> {
    if !interfaces::in_reach(plan).is_empty() {
        args = interfaces::unread(plan, &args)?;
    }
    PrivateFolders::new(plan, workspace)?.run(plan, args, launcher)
}

/// The arguments of a run that writes module files, and no object that is kept.
fn front_end_only(
    plan: &Plan,
    workspace: &Workspace,
    mut args: CompilerArgs,
) -> Result<CompilerArgs> {
    args.arguments
        .retain(|argument| argument.option != "-o" && !argument.stops_after_analysis());
    // With devices `-syntax-only` writes `k.mod` from the device's text, and it ignores `-nofpp`.
    if !plan.toolchain.has_devices() && !plan.all_args.has("-nofpp") {
        return args.followed_by(&["-syntax-only"]);
    }
    args.arguments
        .retain(|argument| !argument.option.starts_with("-O"));
    let object = workspace.subfolder("unwanted")?.join("object.o");
    args.followed_by(&["-O0", "-c", "-o"])?
        .followed_by(&[object])
}

struct PrivateFolders {
    host: PathBuf,
    devices: Option<PathBuf>,
}

impl PrivateFolders {
    fn new(plan: &Plan, workspace: &Workspace) -> Result<Self> {
        let stage = |name, target: &TargetPlan| {
            let folder = workspace.subfolder(name)?;
            let own = plan.predicted_files(target);
            for import in &target.imports.all {
                if !own.iter().any(|file| file.name == import.file) {
                    let link = folder.join(name_for_ifx(&import.file, target));
                    symlink(&import.found.path, &link).map_err(Diagnostic::io("write", &link))?;
                }
            }
            Ok(folder)
        };
        Ok(Self {
            host: stage("modules", plan.host())?,
            devices: (plan.targets.get(1))
                .map(|device| stage("device-modules", device))
                .transpose()?,
        })
    }

    fn run(&self, plan: &Plan, mut args: CompilerArgs, launcher: &[OsString]) -> Result<Products> {
        (args.arguments).retain(|argument| !plan.args.names_module_folder(argument));
        let mut words = args.words();
        words.extend(["-module".into(), self.host.clone().into()]);
        if !plan.knows_every_input {
            words.push(words::joined("-I", &plan.module_folder));
        }
        let devices = &plan.toolchain.targets[1..];
        words.extend(device_words(
            devices,
            &plan.request.options,
            self.devices.as_deref(),
        )?);
        let output = base_folder::job(plan, &words).run(launcher)?;

        let mut modules: Modules = vec![read_folder(&self.host)?];
        interfaces::add_unchanged(plan, &mut modules[0]);
        if let Some(folder) = &self.devices {
            let by_hosts_name = |(name, contents): (String, Vec<u8>)| {
                (
                    Layout::of_variant(&name).map_or(name, |(_, host)| host),
                    contents,
                )
            };
            let written = read_folder(folder)?
                .into_iter()
                .map(by_hosts_name)
                .collect();
            modules.resize(plan.targets.len(), written);
        }
        Ok(Products { modules, output })
    }
}

/// The name under which the front end for `target` first looks for the host's `file`.
fn name_for_ifx(file: &str, target: &TargetPlan) -> String {
    match Layout::Driver.artifact(file, &target.facts.target) {
        Some(variant) if !file.ends_with(".smod") => variant,
        _ => file.into(),
    }
}

/// Refuses a compile in which a device would get declarations that are not its own.
pub fn check_devices(plan: &Plan) -> Result<()> {
    let (Layout::Driver, Some(device)) = (plan.layout(), plan.targets.get(1)) else {
        return Ok(());
    };
    let fault = (device.imports.all.iter()).find_map(|import| wrong_variant(device, import));
    match fault.or_else(|| devices_that_differ(plan)) {
        Some(fault) => Err(fault.at(Location::new(&plan.source, 0), "")),
        None => Ok(()),
    }
}

fn wrong_variant(device: &TargetPlan, import: &Import) -> Option<Diagnostic> {
    let path = import.found.path.display();
    if import.found.layout == Layout::Driver {
        let host = device.search.named(&import.file, Layout::Shared).next()?;
        return (pairing::judge(&host.path, &import.found.path) == Pairing::Doubtful).then(|| {
            Diagnostic::fault(format!(
                "the device would read {path}, which was not written with the host's {}",
                host.path.display()
            ))
            .help("build that module again with these offload flags; or delete the first file, so that the device reads the host's")
        });
    }
    let seal = IntelModule::parse(&import.contents)?.seal()?;
    let variant = Layout::Driver.artifact(&import.file, &device.facts.target)?;
    (seal.kind == SealKind::Differing).then(|| {
        Diagnostic::fault(format!(
            "module `{}` differs for the device, but the {variant} that was written with {path} is missing",
            import.name
        ))
        .help("copy or install the two files together, or build that module again")
    })
}

/// All devices write one file, and only `-Xopenmp-target-frontend=TRIPLE` can set one apart.
fn devices_that_differ(plan: &Plan) -> Option<Diagnostic> {
    let provided = plan.targets.get(2)?.scan.provides.first()?;
    let may_change_modules = |argument: &&Argument| {
        let flag = argument.text().unwrap_or_default();
        let macro_name = flag.strip_prefix("-D").or(flag.strip_prefix("-U"));
        let is_harmless = match macro_name.and_then(|text| text.split('=').next()) {
            Some(name) => !plan.texts.iter().any(|text| {
                words::identifiers(&text.contents).contains(name.to_ascii_lowercase().as_bytes())
            }),
            None => flag.starts_with("-O") || flag.starts_with("-g"),
        };
        argument.option.starts_with("-Xopenmp-target-frontend=") && !is_harmless
    };
    let argument = plan.all_args.arguments.iter().find(may_change_modules)?;
    Some(
        Diagnostic::fault(format!(
            "`{}` may make module `{}` differ between devices, but ifx writes one `.modmic` file for all of them",
            words::shell_words(&argument.words),
            provided.name
        ))
        .help("give all devices that flag, or build for each in a build folder of its own"),
    )
}
