//! A copy of the parts of this machine's file system that a compile reads, at the same paths.

use crate::blobs::Blobs;
use bazel_remote_apis::build::bazel::remote::execution::v2::{
    Digest, Directory, DirectoryNode, FileNode, SymlinkNode,
};
use fortmod_scanner::paths;
use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

#[derive(Debug, PartialEq)]
enum Node {
    Folder,
    File(Digest),
    /// A symbolic link, with its canonical destination.
    Link(PathBuf),
}

/// Symbolic links on the way to a file are copied too, so that each spelling of its path finds it.
#[derive(Default)]
pub struct Mirror {
    /// By absolute path, with no link above the last component.
    nodes: BTreeMap<PathBuf, Node>,
}

impl Mirror {
    /// Adds the folders and links that lead to the absolute `path`. Returns where it really is.
    pub fn add_way_to(&mut self, path: &Path) -> PathBuf {
        let mut place = PathBuf::from("/");
        for component in path.components() {
            self.add_real_folder(&place);
            match component {
                Component::ParentDir => drop(place.pop()),
                Component::Normal(name) => place.push(name),
                _ => continue,
            }
            match self.nodes.get(&place) {
                Some(Node::Link(destination)) => place = destination.clone(),
                None if place.is_symlink() => {
                    let destination = paths::real(&place);
                    self.nodes.insert(place, Node::Link(destination.clone()));
                    place = destination;
                }
                _ => {}
            }
        }
        self.add_real_folder(place.parent().unwrap_or(&place));
        place
    }

    pub fn add_folder(&mut self, path: &Path) {
        let place = self.add_way_to(path);
        self.add_real_folder(&place);
    }

    pub fn add_file(&mut self, path: &Path, digest: Digest) {
        let place = self.add_way_to(path);
        self.nodes.insert(place, Node::File(digest));
    }

    fn add_real_folder(&mut self, place: &Path) {
        for folder in place.ancestors() {
            if self.nodes.contains_key(folder) {
                break;
            }
            self.nodes.insert(folder.into(), Node::Folder);
        }
    }

    pub fn has(&self, real_path: &Path) -> bool {
        self.nodes.contains_key(real_path)
    }

    pub fn children<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        let below = self
            .nodes
            .range(folder.to_owned()..)
            .map(|(path, _)| path.as_path());
        below
            .take_while(move |path| path.starts_with(folder))
            .filter(move |path| path.parent() == Some(folder))
    }

    /// Encodes `folder` and all below it. None if a name is not UTF-8, which the protocol needs.
    pub fn encode(&self, folder: &Path, blobs: &mut Blobs) -> Option<Digest> {
        let mut directory = Directory::default();
        // The children come sorted by their bytes, as the protocol wants them.
        for path in self.children(folder) {
            let name = path.file_name()?.to_str()?.to_owned();
            match &self.nodes[path] {
                Node::Folder => directory.directories.push(DirectoryNode {
                    name,
                    digest: Some(self.encode(path, blobs)?),
                }),
                Node::File(digest) => directory.files.push(FileNode {
                    name,
                    digest: Some(digest.clone()),
                    ..Default::default()
                }),
                Node::Link(destination) => {
                    let target = paths::relative(folder, destination).to_str()?.into();
                    directory.symlinks.push(SymlinkNode {
                        name,
                        target,
                        ..Default::default()
                    });
                }
            }
        }
        Some(blobs.add_message(&directory))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_through_a_link_and_back_up_is_followed_as_the_system_does() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        std::fs::create_dir_all(root.join("disk/build")).unwrap();
        std::os::unix::fs::symlink("disk/build", root.join("link")).unwrap();
        let mut mirror = Mirror::default();
        mirror.add_file(&root.join("link/../a.f90"), Digest::default());
        assert_eq!(
            mirror.nodes[&root.join("link")],
            Node::Link(root.join("disk/build"))
        );
        let disk = root.join("disk");
        assert!(
            mirror
                .children(&disk)
                .eq([&disk.join("a.f90"), &disk.join("build")])
        );
    }
}
