//! What fortmod takes to be true of a compiler, in words.

use crate::listed;
use fortmod_probe::Invocation;
use fortmod_scanner::{
    ModuleName, Options, Result, Toolchain, paths, toolchain::family::SearchStep,
    words::shell_words,
};
use std::{env::consts, ffi::OsString};

pub fn describe(invocation: &Invocation, options: &Options) -> Result<Vec<(String, String)>> {
    let toolchain = invocation.toolchain(options)?;
    let host = &toolchain.targets[0];
    let flags = |words: &[OsString]| {
        if words.is_empty() {
            "none".into()
        } else {
            shell_words(words)
        }
    };
    let naming = toolchain.naming();
    let files = ["m", "m:sub"].map(|name| naming.module_file(&ModuleName::new(name)));
    let asked = if invocation.is_bare_driver(options.family)? {
        "once: this is the compiler's own driver"
    } else {
        "again when it may have changed: it may be a wrapper"
    };
    let facts = [
        (
            "fortmod",
            format!(
                "{} on {} {}",
                env!("CARGO_PKG_VERSION"),
                consts::ARCH,
                consts::OS
            ),
        ),
        ("command", shell_words(&invocation.words())),
        ("family", toolchain.family.name().into()),
        ("version", toolchain.version.clone()),
        (
            "programs",
            listed(toolchain.programs.iter().map(paths::text)),
        ),
        ("asked", asked.into()),
        ("wrapper flags before", flags(&host.leading_flags)),
        ("wrapper flags after", flags(&host.flags)),
        ("targets", targets(&toolchain)),
        ("search order", search_order(invocation, &toolchain)?),
        (
            "intrinsic modules",
            listed(host.intrinsic_folders.iter().map(paths::text)),
        ),
        ("module files", listed(files)),
        (
            "module format",
            toolchain
                .module_writer
                .as_ref()
                .map_or("unknown".into(), ToString::to_string),
        ),
    ];
    let warning = options
        .unreachable_flags(&toolchain)
        .map(|warning| ("warning", warning.message));
    Ok(facts
        .into_iter()
        .chain(warning)
        .map(|(subject, value)| (subject.into(), value))
        .collect())
}

fn targets(toolchain: &Toolchain) -> String {
    let host = format!("host ({})", toolchain.targets[0].target.triple);
    let devices = toolchain.targets[1..]
        .iter()
        .map(|facts| facts.target.name.clone());
    let late = toolchain
        .late_devices
        .iter()
        .map(|device| format!("{} (with the host's modules)", device.name));
    listed([host].into_iter().chain(devices).chain(late))
}

fn search_order(invocation: &Invocation, toolchain: &Toolchain) -> Result<String> {
    let args = toolchain.targets[0].complete(&invocation.args)?;
    let steps = toolchain
        .family
        .conventions()
        .module_search
        .iter()
        .map(|step| match step {
            SearchStep::WorkingFolder => "working folder".into(),
            SearchStep::SourceFolder => "source's folder".into(),
            SearchStep::ModuleFolder => "module folder".into(),
            SearchStep::Named(option) => match &args.paths(option)[..] {
                [] => option.to_string(),
                folders => format!("{option} ({})", listed(folders.iter().map(paths::text))),
            },
        });
    Ok(listed(steps))
}
