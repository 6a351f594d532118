//! Tells rustc what to link, and refuses objects that its linker would get wrong.

use crate::cargo::Cargo;
use fortmod_probe::{
    Compiler,
    runtime::{self, Library},
};
use fortmod_project::{
    project::{ProductKind, Project},
    steps::{LinkStep, Steps},
};
use fortmod_scanner::{CompilerArgs, Diagnostic, Location, Result, files};
use memchr::memmem;
use std::{collections::BTreeSet, env::consts::DLL_SUFFIX, path::Path};

const MAKE_IT_SHARED: &str =
    "give the library `kind = \"shared\"` in Cargo.toml, so that the Fortran compiler links it";

pub fn instruct(
    cargo: &Cargo,
    project: &Project,
    steps: &Steps,
    compiler: &Compiler,
) -> Result<()> {
    let products = &project.products;
    let mut flag_sets = Vec::new();
    // A library goes before those that it needs.
    for link in steps.links.iter().rev() {
        let product = &products[link.product];
        let kind = match product.kind {
            ProductKind::Program => continue,
            ProductKind::Shared => "dylib",
            ProductKind::Static => {
                let is_in_shared = products.iter().any(|other| {
                    other.kind == ProductKind::Shared && other.uses.contains(&link.product)
                });
                match refusal(project, steps, link)? {
                    Some(_) if is_in_shared => continue,
                    Some(fault) => return Err(fault),
                    None => flag_sets.push(&link.flags_for_users),
                }
                // No symbol refers to a block data unit, so the linker would leave it in the archive.
                if link.has_block_data {
                    "static:+whole-archive"
                } else {
                    "static"
                }
            }
        };
        search_beside(cargo, &link.output);
        cargo.instruct("rustc-link-lib", format!("{kind}={}", product.name));
    }
    flag_sets.dedup();
    let mut libraries = Vec::new();
    let mut arguments = Vec::new();
    let mut run_paths = BTreeSet::new();
    for flags in flag_sets {
        let args = CompilerArgs::parse(project.family, flags, &project.settings.root)?;
        let runtime = runtime::ask(compiler, &args).map_err(|fault| match fault.help {
            Some(_) => fault,
            None => fault.help(MAKE_IT_SHARED),
        })?;
        libraries.retain(|library| !runtime.libraries.contains(library));
        libraries.extend(runtime.libraries);
        run_paths.extend(runtime.run_paths);
        let for_linker = fortmod_scanner::words::to_text(args.words_where(|argument| {
            argument.option.starts_with("-Wl,") || argument.option == "-Xlinker"
        }))?;
        if !arguments.contains(&for_linker) {
            arguments.push(for_linker);
        }
    }
    libraries
        .iter()
        .for_each(|library| link_outside(cargo, library));
    let run_paths = run_paths
        .iter()
        .flat_map(|path| ["-Xlinker", "-rpath", "-Xlinker", path]);
    for word in arguments
        .iter()
        .flatten()
        .map(String::as_str)
        .chain(run_paths)
    {
        cargo.instruct("rustc-link-arg", word);
    }
    Ok(())
}

/// Why rustc must not link this archive. Device code would be dropped without a word, and its
/// target regions would run on the host.
fn refusal(project: &Project, steps: &Steps, link: &LinkStep) -> Result<Option<Diagnostic>> {
    for step in steps
        .fortran
        .iter()
        .filter(|step| project.graph.units[step.unit].scope == link.product)
    {
        let (unit, object) = (&project.graph.units[step.unit], files::read(&step.object)?);
        let has = |section: &str| memmem::find(&object, section.as_bytes()).is_some();
        // GCC offloads `!$omp target` unasked, so only the object can tell.
        let (what, or) = if unit.context.toolchain.has_devices() || has(".gnu.offload_lto_") {
            ("code for an offload device", "")
        } else if object.starts_with(b"BC\xc0\xde") || has("__gnu_lto_slim") {
            ("no machine code, because of -flto", "; or remove -flto")
        } else {
            continue;
        };
        let library = project.products[link.product].title();
        return Ok(Some(
            Diagnostic::fault(format!("rustc cannot link the static {library}"))
                .at(
                    Location::new(&unit.source, 0),
                    format!("its object holds {what}"),
                )
                .help(format!("{MAKE_IT_SHARED}{or}")),
        ));
    }
    Ok(None)
}

fn link_outside(cargo: &Cargo, library: &Library) {
    let path = match library {
        Library::Named(name) => return cargo.instruct("rustc-link-lib", name),
        Library::Framework(name) => {
            return cargo.instruct("rustc-link-lib", format!("framework={name}"));
        }
        Library::File(path) => path,
    };
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let is_system = path.parent().is_some_and(is_system_folder);
    let named = |suffix| file.strip_prefix("lib")?.strip_suffix(suffix);
    // An archive stays out of the rlib: many crates may name one runtime.
    let value = match (named(DLL_SUFFIX), named(".a")) {
        (Some(name), _) => format!("dylib={name}"),
        (_, Some(name)) => format!("static:-bundle={name}"),
        _ if file.contains(DLL_SUFFIX) => format!("dylib:+verbatim={file}"),
        _ => format!("static:-bundle,+verbatim={file}"),
    };
    if !is_system {
        search_beside(cargo, path);
        cargo.instruct("rerun-if-changed", path.display());
    }
    cargo.instruct("rustc-link-lib", value);
}

fn search_beside(cargo: &Cargo, library: &Path) {
    let folder = library.parent().unwrap_or(library);
    cargo.instruct("rustc-link-search", format!("native={}", folder.display()));
}

/// The linker searches these last. Passing one with `-L` would put it before other crates' folders.
fn is_system_folder(folder: &Path) -> bool {
    let is_multiarch = folder
        .file_name()
        .is_some_and(|name| name.to_string_lossy().contains("-linux-"));
    let base = folder.parent().filter(|_| is_multiarch).unwrap_or(folder);
    ["/lib", "/lib64", "/usr/lib", "/usr/lib64"]
        .map(Path::new)
        .contains(&base)
}
