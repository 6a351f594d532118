//! Compiles a crate's Fortran from its build script. It needs a Fortran compiler and `ar`.
//!
//! ```toml
//! [package]
//! name = "solver"
//! links = "solver"      # only if other crates' Fortran is to use these modules
//!
//! [package.metadata.fortmod.library.solver]
//! sources = ["fortran"]
//! flags = ["-fopenmp"]
//!
//! [build-dependencies]
//! fortmod-build = "0.2"
//! ```
//!
//! and in the `main` of build.rs:
//!
//! ```no_run
//! fortmod_build::build();
//! ```
//!
//! `[package.metadata.fortmod]` takes the keys of a fortmod.toml, with paths that start at the
//! crate's folder. If it names no library, the sources under `src` form one.
#![warn(missing_docs)]

mod cargo;
mod describe;
mod exports;
mod link;
mod rerun;
mod schedule;
mod task;

use cargo::Cargo;
use describe::Description;
use fortmod_graph::file_digests::FileDigests;

use fortmod_project::{
    ledger::Ledger,
    project::{Project, Services, generate::Generation},
    steps::Steps,
};
use fortmod_scanner::{Diagnostic, Faults, files};
use task::Task;

/// Builds the Fortran that Cargo.toml describes, and tells Cargo how to link it.
///
/// - Files are compiled in the order of their modules, within Cargo's job limit, and again only
///   when something that they read has changed. All output goes to `OUT_DIR/fortmod`.
/// - The code is position-independent, and follows the profile's `opt-level` and `debug`.
/// - The crate links its libraries, those that they name, and the Fortran runtime.
/// - The modules of a dependency that has a `links` key are visible, with all that it sees in turn.
/// - `FC`, `FFLAGS`, `CC`, `CFLAGS`, `AR`, `LDFLAGS` and `LDLIBS` are honoured. A name such as
///   `FC_aarch64_unknown_linux_gnu` comes first when building for that target.
/// - `FORTMOD_PRUNE`, `FORTMOD_CACHE_DIR` and `FORTMOD_BASE_DIR` work as for `fortmod build`.
/// - A library with offloaded code needs `kind = "shared"`: only the Fortran compiler can link it.
///
/// On failure it prints why and ends the process, which fails the build.
pub fn build() {
    if let Err(Faults(faults)) = within_job_limit() {
        faults.iter().for_each(|fault| eprintln!("{fault}"));
        std::process::exit(1);
    }
}

fn within_job_limit() -> Result<(), Faults> {
    let cargo = Cargo::from_environment()?;
    let scanners = rayon::ThreadPoolBuilder::new()
        .num_threads(cargo.jobs)
        .build();
    let scanners =
        scanners.map_err(|cause| Diagnostic::unable(format!("cannot start threads: {cause}")))?;
    scanners.install(|| run(&cargo))?;
    cargo.print_instructions().map_err(Faults::from)
}

fn run(cargo: &Cargo) -> Result<(), Faults> {
    let description = Description::read(cargo)?;
    let Description {
        settings,
        config,
        compiler,
        ..
    } = &description;
    // The search for sources skips any folder that holds the state folder, so it is made first.
    let scan_memory = settings.state_file("scans");
    files::create_folder(scan_memory.parent().unwrap_or(&settings.build))?;
    let digests = FileDigests::load(&settings.state_file("files"))?;
    let generate = |generations: &[Generation]| {
        let tasks = generations
            .iter()
            .map(|generation| Task::generate(settings, generation));
        schedule::run(cargo, &tasks.collect::<Vec<_>>(), &digests)
    };
    let services = Services {
        observe: &|_| (),
        generate: &generate,
        scan_memory: Some(scan_memory),
        tolerant: false,
    };
    let project = Project::load(settings, config, &services)?;
    Faults::if_any(project.graph.faults())?;
    project
        .warnings
        .iter()
        .for_each(|warning| cargo.warn(warning));

    let mut steps = Steps::new(&project)?;
    exports::add_to_links(&project, &mut steps, &description.dependencies);
    Ledger::new(&project, &steps, false)
        .sweep(&Ledger::load(settings).unwrap_or_default(), &project)?;
    let tasks = Task::all(&project, &steps)?;
    schedule::run(cargo, &tasks, &digests)?;
    digests.save()?;
    link::instruct(cargo, &project, &steps, compiler)?;
    exports::publish(cargo, &project, &steps, &description.dependencies);
    rerun::instruct(cargo, &project, config, &tasks);
    Ok(())
}
