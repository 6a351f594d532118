//! Lets a product that is made again, and comes out as it was, keep its date, as Ninja's `restat` does.
//!
//! fortmod remakes what plain Make would leave alone, such as an object whose flags it does not know.
//! A new date would make all that follows from it due, a simulation too.

use crate::session::Session;
use fortmod_scanner::{
    Digest, Family, Result,
    files::{self, modified},
    modules::suffixes::is_module_file,
    paths,
};
use serde::{Deserialize, Serialize};
use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

const VERSION: u32 = 1;

/// A target's files, as they were before its recipe ran.
#[derive(Serialize, Deserialize)]
pub struct Restat {
    /// The target, and then its module files and their stamps.
    outputs: Vec<Output>,
    /// Make remakes the target if one of these is newer.
    #[serde(with = "paths::stored_list")]
    inputs: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Output {
    #[serde(with = "paths::stored")]
    path: PathBuf,
    date: i64,
    /// None for a stamp, which only follows its module.
    contents: Option<Digest>,
}

/// Leaves out the times that ifx writes into a module file, and some builds of `ar` into an archive.
fn contents(path: &Path) -> Option<Digest> {
    if is_module_file(path) {
        return Some(Family::Ifx.module_digest(&files::read(path).ok()?));
    } else if path.extension() != Some("a".as_ref()) {
        return Digest::of_file(path).ok();
    }
    let (mut archive, mut members) = (ar::Archive::new(File::open(path).ok()?), Vec::new());
    while let Some(member) = archive.next_entry() {
        let (mut member, mut bytes) = (member.ok()?, Vec::new());
        member.read_to_end(&mut bytes).ok()?;
        members.push((member.header().identifier().to_vec(), Digest::of(&bytes)));
    }
    Some(Digest::of_value(&members))
}

fn place(session: &Session, target: &Path) -> PathBuf {
    let name = format!("restat-{:.16}", Digest::of_value(target));
    session.links().join(name)
}

impl Restat {
    /// `products` start with the target. None if one of them cannot be read.
    pub fn new(products: Vec<PathBuf>, stamps: Vec<PathBuf>, inputs: Vec<PathBuf>) -> Option<Self> {
        let output = |path: PathBuf, contents| {
            let date = modified(&path)?;
            Some(Output {
                path,
                date,
                contents,
            })
        };
        let products =
            (products.into_iter()).map(|path| output(path.clone(), Some(contents(&path)?)));
        let stamps = stamps.into_iter().map(|path| output(path, None));
        let outputs = products.chain(stamps).collect::<Option<_>>()?;
        Some(Self { outputs, inputs })
    }

    /// `target` is as Make spells it.
    pub fn save(&self, session: &Session, target: &Path) -> Result<()> {
        files::save_state(&place(session, target), VERSION, self)
    }

    /// For a line of `target`'s recipe that has succeeded.
    pub fn apply(session: &Session, target: &Path) -> Result<()> {
        let Some(Self { outputs, inputs }) = files::load_state(&place(session, target), VERSION)
        else {
            return Ok(());
        };
        let date = outputs.first().map(|target| target.date);
        let is_older = |input: &PathBuf| modified(input).is_some_and(|own| Some(own) <= date);
        let written = Vec::from_iter(
            outputs
                .iter()
                .filter(|it| modified(&it.path) != Some(it.date)),
        );
        let is_same = |it: &&Output| it.contents.is_none() || it.contents == contents(&it.path);
        if inputs.iter().all(is_older) && written.iter().all(is_same) {
            for output in written {
                files::set_modified(&output.path, output.date)?;
            }
        }
        Ok(())
    }
}
