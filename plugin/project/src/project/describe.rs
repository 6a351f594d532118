//! From fortmod.toml, fpm.toml or a bare folder to products and the sources of each.

use super::{
    CSource, Product, Role,
    flags::{FlagMaker, FortranFlags},
    generate::Generation,
    member::Member,
};
use crate::{
    config::{Config, Origin, is_fpm_package},
    discover::Finder,
    packages::Packages,
    settings::Settings,
};
use fortmod_scanner::{
    Diagnostic, Family, IndexVec, Layout, Result, modules::graph::ScopeId, paths,
};
use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::Arc,
};

/// What an fpm.toml says about `install`.
#[derive(Clone, Default)]
pub struct InstallRules {
    pub version: Option<String>,
    pub omits_libraries: bool,
    pub takes_tests: bool,
    /// A second place for the modules, below the prefix.
    pub module_folder: Option<PathBuf>,
}

/// What is known of a project before its sources are scanned.
#[derive(Default)]
pub struct Description {
    pub products: IndexVec<ScopeId, Product>,
    pub sources: Vec<Source>,
    pub generations: Vec<Generation>,
    pub read_files: Vec<PathBuf>,
    pub install: InstallRules,
    /// Compiled only if a module of theirs is used, or they define something else that can be called.
    pub optional: HashSet<PathBuf>,
    /// The files that `sources` names by their own path.
    pub listed: HashSet<PathBuf>,
    /// C and C++ that nothing names, compiled only if it defines a function that is called.
    pub offered: Vec<(ScopeId, CSource)>,
    /// Whether the offered C++ is compiled in any case, as the project has other C++.
    pub takes_all_cxx: bool,
    /// Sources beside a program's that no table names. One with a main program gets a warning.
    pub unnamed: Vec<Source>,
    /// Some, if the project is an fpm package.
    pub fpm: Option<FpmRules>,
}

#[derive(Default)]
pub struct FpmRules {
    /// The sources that become programs if they hold a main program.
    pub discovered: HashMap<PathBuf, Role>,
    /// Whether a dependency was left out, as it seemed that this build does not need it.
    pub has_skipped_dependencies: bool,
    /// Whether the tests have all that they depend on.
    pub can_build_tests: bool,
    pub external_modules: Vec<String>,
}

#[derive(Clone)]
pub struct Source {
    pub path: PathBuf,
    pub product: ScopeId,
    pub flags: Arc<FortranFlags>,
}

pub struct Describer<'a> {
    pub settings: &'a Settings,
    pub family: Family,
    pub layout: Layout,
    pub finder: &'a mut Finder,
    pub packages: Packages<'a>,
    /// Take every dependency of an fpm package, also those that only seem to be for its tests.
    pub takes_all_dependencies: bool,
    /// Report a template's fault as a warning, and go on.
    pub tolerant: bool,
    /// The libraries of each project, by its root. None while it is being described.
    pub members: HashMap<PathBuf, Option<Vec<ScopeId>>>,
    pub out: Description,
}

impl<'a> Describer<'a> {
    pub fn describe(&mut self, config: &Config) -> Result<()> {
        let settings = self.settings;
        let words = settings.flags.iter().chain(&settings.link_flags);
        let response_files = words.filter_map(|word| word.strip_prefix('@'));
        let response_files =
            response_files.map(|name| paths::absolute(&settings.flags_folder, name));
        self.out.read_files.extend(response_files);
        let of_fpm = settings
            .fpm
            .flags
            .iter()
            .filter_map(|word| word.strip_prefix('@'));
        self.out
            .read_files
            .extend(of_fpm.map(|name| paths::absolute(&settings.root, name)));
        self.add(&Member {
            root: &settings.root,
            config,
            dependency_name: None,
            position_independent: false,
        })?;
        self.out
            .read_files
            .extend(std::mem::take(&mut self.packages.read));
        Ok(())
    }

    /// Returns its libraries.
    pub fn add(&mut self, member: &Member) -> Result<Vec<ScopeId>> {
        self.members.insert(member.root.into(), None);
        self.finder.folders.insert(member.root.into());
        self.out
            .read_files
            .push(member.config.document.path.clone());
        let libraries = if member.config.origin == Origin::Absent && is_fpm_package(member.root) {
            self.add_fpm_package(member)?
        } else if let ([name, ..], None) = (&self.settings.features[..], member.dependency_name) {
            let message = format!("there is no feature `{name}`: only fpm packages have features");
            return Err(Diagnostic::unable(message)
                .help("choose between a project's variants with --profile"));
        } else {
            self.add_tables(member)?
        };
        self.members
            .insert(member.root.into(), Some(libraries.clone()));
        Ok(libraries)
    }

    pub fn flag_maker<'b>(&self, member: &Member<'b>, has_builtin_profile: bool) -> FlagMaker<'b>
    where
        'a: 'b,
    {
        FlagMaker {
            family: self.family,
            settings: self.settings,
            layout: self.layout,
            root: member.root,
            has_builtin_profile,
            inherited: Vec::new(),
            packages: Default::default(),
            position_independent: member.position_independent,
        }
    }

    /// Refuses a second library or program of one name, as their files would be the same.
    pub fn push(&mut self, member: &Member, product: Product) -> Result<ScopeId> {
        let is_namesake = |other: &Product| {
            other.name == product.name && other.subfolder() == product.subfolder()
        };
        if self.out.products.iter().any(is_namesake) {
            let message = format!("there is more than one {}", product.title());
            let fault = member.config.document.fault(&[], &product.name, message);
            return Err(fault.help("rename one; the libraries of dependencies count too"));
        }
        Ok(self.out.products.push(product))
    }
}

/// All that `start` needs, directly or not, each before those that it needs in turn.
/// The second result is a cycle, if there is one; the order then ignores its last step.
pub fn link_order<T: Copy + Eq + std::hash::Hash>(
    start: T,
    needs: impl Fn(T) -> Vec<T>,
) -> (Vec<T>, Vec<T>) {
    let (mut finished, mut cycle) = (Vec::new(), Vec::new());
    let mut seen = HashSet::from([start]);
    let mut path = vec![(start, needs(start))];
    while let Some((user, pending)) = path.last_mut() {
        match pending.pop() {
            None => {
                finished.push(*user);
                path.pop();
            }
            Some(next) if seen.insert(next) => path.push((next, needs(next))),
            Some(next) if cycle.is_empty() => {
                cycle.extend(
                    path.iter()
                        .map(|(open, _)| *open)
                        .skip_while(|open| *open != next),
                );
            }
            Some(_) => {}
        }
    }
    (finished.into_iter().rev().skip(1).collect(), cycle)
}

#[cfg(test)]
mod tests {
    use super::link_order;

    #[test]
    fn a_library_comes_before_all_that_it_needs() {
        let diamond = [vec![3, 1, 2], vec![3], vec![3], vec![]];
        assert_eq!(
            link_order(0, |id: usize| diamond[id].clone()),
            (vec![1, 2, 3], vec![])
        );
        let ring = [vec![1], vec![2], vec![1]];
        assert_eq!(
            link_order(0, |id: usize| ring[id].clone()),
            (vec![1, 2], vec![1, 2])
        );
    }
}
