//! Exports a target's part of the plan as the prerequisites that its makefile lacks.
//!
//! The rules name only files in the targets' own folders, spelled as CMake spells those. So they work
//! for every path that CMake's rules work for. A target's link to a module file stands for that file.

use crate::{
    planned::{Plan, Planned},
    tree::{FIRST_PASS, StageFiles, first_pass_stamp},
};
use fortmod_compile::{Expected, ModuleFolders};
use fortmod_scanner::{Digest, Result, files, paths, quote};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

/// The variable that holds the digest of the rules.
pub const DIGEST: &str = "fortmod_rules";
/// Set for a Make that builds single modules of a target whose turn may not have come.
const ON_DEMAND: &str = "FORTMOD_ON_DEMAND";

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

/// How the rules name a source's link to a module file that it writes.
fn kept(plan: &Plan, writer: &Planned, file: &Path) -> Vec<u8> {
    let name = quote::make(writer.name_of(file));
    let folder = bytes(&plan.description.targets[writer.target].make_folder);
    [folder, &name, ModuleFolders::KEPT_ENDING.as_bytes()].concat()
}

/// Returns the files that it has written for CMake's own scripts.
pub fn write(plan: &Plan, stage: usize, sources: &[&Planned]) -> Result<Vec<PathBuf>> {
    let (mut rules, mut from_others) = (Vec::new(), BTreeMap::new());
    for planned in sources {
        let object = bytes(&planned.source.make_name);
        let mut step = object.to_vec();
        if planned.plan.is_split {
            step.extend(FIRST_PASS.bytes());
            rules.extend([object, b": ", &step, b"\n"].concat());
        }
        for written in &planned.node.writes {
            // The empty recipe makes Make look at the file's date again after the compile.
            rules.extend([&kept(plan, planned, written)[..], b": ", &step, b" ; @:\n"].concat());
        }
        rules.extend(
            [
                &step,
                &b": "[..],
                bytes(&Expected::path(&planned.source.make_name)),
            ]
            .concat(),
        );
        for (file, writer) in planned.node.built_reads() {
            let writer = plan.writer(writer);
            let name = kept(plan, writer, file);
            rules.extend([b" ", &name[..]].concat());
            if writer.target != planned.target {
                from_others
                    .entry(name)
                    .or_insert_with(|| on_demand(plan, writer, planned, file));
            }
        }
        rules.push(b'\n');
    }
    for (name, (is_in_order, command)) in from_others {
        let rule = [&name[..], b": cmake_force\n\t@$(MAKE) ", &command, b"\n"].concat();
        rules.extend(if is_in_order {
            [format!("ifdef {ON_DEMAND}\n").as_bytes(), &rule, b"endif\n"].concat()
        } else {
            rule
        });
    }
    let (path, digest) = (plan.folder.stage(stage).makefile(), Digest::of(&rules));
    files::write_if_changed(
        &path,
        &[format!("{DIGEST} := {digest}\n").into(), rules].concat(),
    )?;
    write_for_cmake(&plan.description.targets[stage].folder, sources)
}

/// Whether Make has built the writer's target by now, and the arguments of a Make that builds just this file.
fn on_demand(plan: &Plan, writer: &Planned, user: &Planned, file: &Path) -> (bool, Vec<u8>) {
    let makefile = plan.description.targets[writer.target]
        .folder
        .join("build.make");
    let [makefile, goal] =
        [makefile, writer.kept(file)].map(|path| quote::shell(plan.tree.relative(&path)));
    let arguments = [
        &b"$(MAKESILENT) -f"[..],
        &quote::command(&[makefile, goal].join(&b' ')),
        ON_DEMAND.as_bytes(),
    ];
    (
        plan.is_in_order(writer, user),
        [arguments.join(&b' '), b"=1".into()].concat(),
    )
}

/// The script for `clean`, and the list in which CMake's scanner looks for the modules of a linked target.
fn write_for_cmake(folder: &Path, sources: &[&Planned]) -> Result<Vec<PathBuf>> {
    let (mut script, mut list) = (
        Vec::new(),
        b"# The fortran modules provided by this target.\nprovides\n".to_vec(),
    );
    for planned in sources {
        let mut outputs = Vec::from_iter(
            planned
                .plan
                .is_split
                .then(|| first_pass_stamp(&planned.source.object)),
        );
        for written in &planned.node.writes {
            outputs.extend([written.clone(), planned.kept(written)]);
            list.extend([b" ", bytes(planned.name_of(written)), b"\n"].concat());
        }
        // A copy of the build folder must not remove the original's files.
        for path in outputs
            .iter()
            .map(|path| quote::cmake(paths::relative(folder, path)))
        {
            script.extend(
                [
                    b"file(REMOVE \"${CMAKE_CURRENT_LIST_DIR}/",
                    &path[1..],
                    b")\n",
                ]
                .concat(),
            );
        }
    }
    let paths = ["fortran.internal", "cmake_clean_Fortran.cmake"].map(|name| folder.join(name));
    files::write_if_changed(&paths[0], &list)?;
    files::write_if_changed(&paths[1], &script).map(|_| paths.into())
}

/// Make reads the rules again only if their date changes while it waits. But the planning of another
/// target may have written them a moment earlier, and some file systems count seconds.
pub fn have_them_read(stage: &StageFiles, loaded: &str) -> Result<()> {
    let path = stage.makefile();
    if files::read(&path)?.starts_with(format!("{DIGEST} := {loaded}\n").as_bytes()) {
        return Ok(());
    }
    files::set_modified(
        &path,
        files::modified(&path).unwrap_or_default() - 2_000_000_000,
    )
}
