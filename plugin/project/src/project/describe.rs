//! From fortmod.toml, or from its absence, to products and the sources of each.

use super::{
    Product, ProductKind,
    flags::{Compile, FlagMaker},
    generate::{self, Generation},
};
use crate::{
    config::{Config, LibraryKind, Table},
    discover::{Finder, Patterns},
    settings::Settings,
};
use fortmod_scanner::IndexVec;
use fortmod_scanner::{
    Diagnostic, Family, Result, diagnostic::Severity, modules::graph::ScopeId, paths,
    toolchain::family::is_fortran_source,
};
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

#[derive(Default)]
pub struct Description {
    pub products: IndexVec<ScopeId, Product>,
    pub sources: Vec<Source>,
    pub generations: Vec<Generation>,
    pub read_files: Vec<PathBuf>,
}

pub struct Source {
    pub path: PathBuf,
    pub product: ScopeId,
    pub compile: Arc<Compile>,
}

fn is_c_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "c")
}

pub fn describe(
    settings: &Settings,
    config: &Config,
    family: Family,
    finder: &mut Finder,
) -> Result<Description> {
    check_profile(settings, config)?;
    let maker = FlagMaker {
        family,
        settings,
        config,
    };
    let active = |table| Table::active(table, family, settings.profile.as_deref());
    let (mut products, own_tables) = declare(settings, config, &active)?;
    for id in products.indices() {
        products[id].uses = used_libraries(config, &products, &own_tables, id)?;
    }

    let mut description = Description::default();
    let response_files = settings
        .flags
        .iter()
        .chain(&settings.link_flags)
        .filter_map(|word| word.strip_prefix('@'));
    description
        .read_files
        .extend(response_files.map(|name| paths::absolute(&settings.flags_folder, name)));
    description.read_files.push(config.path.clone());
    finder.folders.insert(settings.root.clone());
    let top = active(&config.top);
    for (id, product) in products.iter_enumerated() {
        let tables = [&top[..], &own_tables[id]].concat();
        let exclude = Patterns::new(
            &settings.root,
            settings
                .exclude
                .iter()
                .chain(tables.iter().flat_map(|t| &t.exclude)),
        )?;
        let mut paths = find_sources(&maker, product, &tables, &exclude, finder)?;
        let generated_folder = settings.build.join("gen").join(product.subfolder());
        let generations = generate::plan(
            settings,
            config,
            &tables,
            &generated_folder,
            &exclude,
            finder,
        )?;
        let outputs = generations
            .iter()
            .map(|generation| generation.output.clone());
        paths.extend(outputs.filter(|path| is_fortran_source(path) || is_c_source(path)));
        if paths.is_empty() {
            return Err(no_sources(settings, config, product));
        }

        let inherited: Vec<_> = product
            .uses
            .iter()
            .flat_map(|used| &own_tables[*used])
            .copied()
            .collect();
        let in_shared_library =
            |other: &Product| other.kind == ProductKind::Shared && other.uses.contains(&id);
        let is_shared =
            product.kind == ProductKind::Shared || products.iter().any(in_shared_library);
        let folder = (!generations.is_empty()).then_some(generated_folder.as_path());
        let flags = maker.for_product(&inherited, folder, is_shared);
        let per_file = tables.iter().flat_map(|table| &table.files);
        let per_file = per_file.map(|table| {
            Ok((
                Patterns::new(&settings.root, &table.matching)?,
                active(table),
            ))
        });
        let per_file = per_file.collect::<Result<Vec<_>>>()?;

        let mut product = Product {
            flags: flags.fortran(&tables)?.0,
            link_flags: maker.link_flags(&tables)?,
            ..product.clone()
        };
        let mut compiles = HashMap::new();
        for path in paths {
            // A generated file is matched by its template's path, as its own is in the build folder.
            let template = generations
                .iter()
                .find(|generation| generation.output == path);
            let named = template.map_or(&path, |generation| &generation.inputs[0]);
            let matched: Vec<_> = (0..per_file.len())
                .filter(|index| per_file[*index].0.matches(named))
                .collect();
            let all_tables = || {
                tables
                    .iter()
                    .chain(matched.iter().flat_map(|index| &per_file[*index].1))
                    .copied()
                    .collect::<Vec<_>>()
            };
            if is_c_source(&path) {
                product.c_sources.push((path, flags.c(&all_tables())?));
                continue;
            }
            if !compiles.contains_key(&matched) {
                compiles.insert(matched.clone(), Arc::new(flags.fortran(&all_tables())?));
            }
            description.sources.push(Source {
                path,
                product: id,
                compile: compiles[&matched].clone(),
            });
        }
        description.products.push(product);
        description.generations.extend(generations);
    }
    Ok(description)
}

fn check_profile(settings: &Settings, config: &Config) -> Result<()> {
    let known = config.top.profile_names();
    match &settings.profile {
        Some(name) if !known.contains(&name.as_str()) => {
            let help = match known.is_empty() {
                true => format!("add a table [profile.{name}] to fortmod.toml"),
                false => format!("the profiles are {}", known.join(", ")),
            };
            Err(
                Diagnostic::unable(format!("{} has no profile `{name}`", config.path.display()))
                    .help(help),
            )
        }
        _ => Ok(()),
    }
}

/// The products without their sources, and the active tables of each.
fn declare<'a>(
    settings: &Settings,
    config: &'a Config,
    active: &dyn Fn(&'a Table) -> Vec<&'a Table>,
) -> Result<(
    IndexVec<ScopeId, Product>,
    IndexVec<ScopeId, Vec<&'a Table>>,
)> {
    let product = |name: &str, kind, is_named| Product {
        name: name.into(),
        kind,
        is_named,
        uses: Vec::new(),
        flags: Vec::new(),
        link_flags: Vec::new(),
        c_sources: Vec::new(),
    };
    let libraries = config.top.library.iter().map(|(name, table)| {
        let tables = active(table);
        let is_shared =
            tables.iter().rev().find_map(|table| table.kind) == Some(LibraryKind::Shared);
        (
            product(
                name,
                if is_shared {
                    ProductKind::Shared
                } else {
                    ProductKind::Static
                },
                true,
            ),
            tables,
        )
    });
    let programs = config
        .top
        .program
        .iter()
        .map(|(name, table)| (product(name, ProductKind::Program, true), active(table)));
    let mut declared: Vec<_> = libraries.chain(programs).collect();
    if declared.is_empty() {
        let name = settings
            .root
            .file_name()
            .map_or("fortran".into(), fortmod_scanner::paths::text);
        let name = name.replace(|c: char| !c.is_alphanumeric() && !"_-.".contains(c), "_");
        declared.push((product(&name, ProductKind::Static, false), Vec::new()));
    } else if active(&config.top)
        .iter()
        .any(|table| !table.generate.is_empty())
    {
        return Err(config
            .fault(
                "generate",
                "it is not clear which library this `generate` table is for",
            )
            .help("write [[library.NAME.generate]] or [[program.NAME.generate]]"));
    }
    Ok(declared.into_iter().unzip())
}

/// In link order.
fn used_libraries(
    config: &Config,
    products: &IndexVec<ScopeId, Product>,
    tables: &IndexVec<ScopeId, Vec<&Table>>,
    id: ScopeId,
) -> Result<Vec<ScopeId>> {
    let is_library = |product: &Product| product.kind != ProductKind::Program;
    let names = |id: ScopeId| {
        tables[id]
            .iter()
            .flat_map(|table| &table.uses)
            .collect::<Vec<_>>()
    };
    let mut finished = Vec::new();
    let mut path = vec![(id, names(id))];
    while let Some((user, pending)) = path.last_mut() {
        let Some(name) = pending.pop() else {
            finished.push(*user);
            path.pop();
            continue;
        };
        let Some(used) = products.position(|product| is_library(product) && product.name == *name)
        else {
            let known: Vec<_> = products
                .iter()
                .filter(|p| is_library(p))
                .map(|p| p.name.as_str())
                .collect();
            return Err(config
                .fault(
                    name,
                    format!(
                        "{} uses `{name}`, which is no library of this project",
                        products[*user].title()
                    ),
                )
                .help(format!(
                    "the libraries are: {}; an outside one goes in `link-libraries`",
                    known.join(", ")
                )));
        };
        if path.iter().any(|(open, _)| *open == used) {
            let cycle = path
                .iter()
                .map(|(open, _)| *open)
                .skip_while(|open| *open != used)
                .chain([used]);
            let cycle: Vec<_> = cycle.map(|id| products[id].name.as_str()).collect();
            return Err(config
                .fault(name, format!("library cycle: {}", cycle.join(" -> ")))
                .help("merge these libraries, or remove one from `uses`"));
        } else if !finished.contains(&used) {
            path.push((used, names(used)));
        }
    }
    Ok(finished.into_iter().rev().skip(1).collect())
}

fn find_sources(
    maker: &FlagMaker,
    product: &Product,
    tables: &[&Table],
    exclude: &Patterns,
    finder: &mut Finder,
) -> Result<Vec<PathBuf>> {
    let FlagMaker {
        family,
        settings,
        config,
    } = *maker;
    // CUDA Fortran, for one, is no source to gfortran.
    let is_fortran_source = |path: &Path| family.conventions().dialect.file_kind(path).is_some();
    if !product.is_named {
        return finder.under(&settings.root, exclude, &is_fortran_source);
    }
    let is_source = |path: &Path| is_fortran_source(path) || is_c_source(path);
    let mut paths = Vec::new();
    for pattern in tables.iter().flat_map(|table| &table.sources) {
        let fault = |what: &str| {
            config.fault(
                pattern,
                format!("`{pattern}`, in the sources of {}, {what}", product.title()),
            )
        };
        let found = finder.matching(&settings.root, pattern, exclude, &is_source);
        let found = found.map_err(|error| Diagnostic {
            places: fault("").places,
            ..error
        })?;
        let found = found.ok_or_else(|| {
            let file = config.path.file_name().unwrap_or_default().display();
            fault("does not exist").help(format!(
                "correct the path, which starts at the folder of {file}"
            ))
        })?;
        if found.is_empty() && !exclude.matches(&paths::absolute(&settings.root, pattern)) {
            finder.warnings.push(Diagnostic {
                severity: Severity::Warning,
                ..fault("matches no source")
            });
        } else if !found.iter().all(|path| is_source(path)) {
            return Err(fault(&format!(
                "is neither C nor Fortran that {} compiles",
                family.name()
            ))
            .help("a template goes in a `generate` table; an include needs no mention"));
        }
        paths.extend(found);
    }
    paths.sort();
    paths.dedup();
    Ok(paths)
}

fn no_sources(settings: &Settings, config: &Config, product: &Product) -> Diagnostic {
    if product.is_named {
        config
            .fault(
                &format!(".{}", product.name),
                format!("{} has no sources", product.title()),
            )
            .help("give it `sources = [\"FOLDER or GLOB\"]`")
    } else {
        Diagnostic::fault(format!(
            "there are no Fortran sources under {}",
            settings.root.display()
        ))
        .help("name the project's folder, as in `fortmod build DIR`")
    }
}
