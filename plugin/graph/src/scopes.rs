//! Groups compiles by the modules that they can see.

use crate::Library;
use fortmod_scanner::{
    modules::graph::{Scope, ScopeId},
    paths,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::path::PathBuf;

/// Where a compile puts its modules, and where it looks for others. The folders are canonical.
#[derive(PartialEq, Eq, Hash)]
pub struct Place {
    pub library: Option<usize>,
    pub module_folder: PathBuf,
    pub search_path: Vec<PathBuf>,
}

/// Returns the scopes, and that of each place. Places that differ only in folders into which
/// nothing is compiled share one.
pub fn group(libraries: &[Library], places: &[Place]) -> (Vec<Scope>, Vec<ScopeId>) {
    let written = FxHashSet::from_iter(places.iter().map(|place| place.module_folder.as_os_str()));
    let (mut numbers, mut distinct, mut of_places) = (FxHashMap::default(), Vec::new(), Vec::new());
    let (mut in_library, mut in_folder) = (
        vec![Vec::new(); libraries.len()],
        FxHashMap::<_, Vec<_>>::default(),
    );
    for place in places {
        let searched = place.search_path.iter().map(|folder| folder.as_os_str());
        let searched = Vec::from_iter(searched.filter(|folder| written.contains(folder)));
        let key = (place.library, place.module_folder.as_os_str(), searched);
        of_places.push(*numbers.entry(key).or_insert_with_key(|key| {
            let id = ScopeId::new(distinct.len());
            place
                .library
                .inspect(|library| in_library[*library].push(id));
            in_folder.entry(key.1).or_default().push(id);
            distinct.push((place, key.2.clone()));
            id
        }));
    }
    let scope = |(id, (place, searched)): (usize, (&Place, Vec<_>))| {
        let library = place.library.map(|index| &libraries[index]);
        let mut is_seen = FxHashSet::from_iter([ScopeId::new(id)]);
        let linked = place
            .library
            .iter()
            .chain(library.iter().flat_map(|it| &it.links));
        let linked = linked.flat_map(|index| &in_library[*index]).copied();
        let mut sees = Vec::from_iter(linked.filter(|other| is_seen.insert(*other)));
        let linked = sees.len();
        let on_path = searched
            .iter()
            .flat_map(|folder| &in_folder[folder])
            .copied();
        sees.extend(on_path.filter(|other| is_seen.insert(*other)));
        Scope {
            name: library.map_or_else(
                || paths::text(&place.module_folder),
                |it| format!("target {}", it.name),
            ),
            module_folder: place.module_folder.clone(),
            unlinked: if library.is_some() {
                sees.len() - linked
            } else {
                0
            },
            shares_its_folder: library.is_some(),
            sees,
        }
    };
    (
        distinct.into_iter().enumerate().map(scope).collect(),
        of_places,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_comes_before_a_neighbour_on_the_search_path() {
        let library = |links: &[usize]| Library {
            name: String::new(),
            kept_folder: PathBuf::new(),
            links: links.into(),
        };
        let place = |library, folder: &str, searched: &[&str]| Place {
            library: Some(library),
            module_folder: folder.into(),
            search_path: searched.iter().map(PathBuf::from).collect(),
        };
        let places = [
            place(0, "/shared", &["/shared"]),
            place(1, "/private", &[]),
            place(2, "/shared", &["/src/a", "/shared"]),
            place(2, "/shared", &["/src/b", "/shared"]),
        ];
        let (scopes, of_places) = group(&[library(&[]), library(&[]), library(&[1])], &places);
        assert_eq!(of_places, [0, 1, 2, 2].map(ScopeId::new));
        assert_eq!(
            (&scopes[2].sees[..], scopes[2].unlinked),
            (&[1, 0].map(ScopeId::new)[..], 1)
        );
        assert!(scopes[1].sees.is_empty());
    }
}
