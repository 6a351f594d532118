//! The makefile that Make reads after the user's.

use crate::{
    plan::Plan,
    prelude::{TARGET_NAME, literal, own_rules},
    session::{COMPILERS, STARTED, Session, TARGET},
    shells,
    survey::{Survey, TargetId, inheritance},
    whole_build::WholeBuild,
};
use fortmod_scanner::{Diagnostic, Result, files, quote};
use nix::{
    fcntl::AT_FDCWD,
    sys::{
        stat::{UtimensatFlags, utimensat},
        time::TimeSpec,
    },
};
use std::{
    fs,
    os::unix::{ffi::OsStrExt, fs::symlink},
    path::{Path, PathBuf},
};

pub fn path(session: &Session) -> PathBuf {
    session.folder.join("rules.mk")
}

/// Makes each recipe line start the step `line` in place of the shell, and tells it its target.
fn line_hook(session: &Session, survey: &Survey) -> Result<Vec<u8>> {
    let Some((shell, flags)) = &survey.shell else {
        let cause = survey.gap().unwrap_or_default();
        let message = format!("cannot read the Makefile without acting on it: {cause}");
        return Err(Diagnostic::unable(message).help("nothing has been built; use plain `make`"));
    };
    let (scratch, to_step) = (
        session.folder.display(),
        shells::flags_for(session, "line")?,
    );
    let mut text = format!(
        "\
{scratch}/first.mk {scratch}/last.mk {scratch}/rules.mk: ;
override export {TARGET} = {TARGET_NAME}
.fortmod.note = $(file >>{scratch}/{STARTED},{TARGET_NAME})
.fortmod.hook = $(.fortmod.note){to_step}$(.fortmod.flags)
override .SHELLFLAGS = $(.fortmod.hook)
"
    )
    .into_bytes();
    let mut add = |parts: &[&[u8]]| text.extend([parts, &[b"\n"]].concat().concat());
    let compilers = literal(survey.compilers.as_ref().as_bytes());
    add(&[
        b"override export ",
        COMPILERS.as_bytes(),
        b" := ",
        &compilers,
    ]);
    add(&[b".fortmod.flags := ", &literal(flags.as_ref().as_bytes())]);
    if let Some(script) = shells::stand_in(session, shell.as_ref().as_bytes())? {
        add(&[b"override SHELL := ", script.as_bytes()]);
    }
    for (index, variable) in survey.scoped_variables.iter().enumerate() {
        let (name, value) = (format!(".fortmod.value.{index}"), variable.value.as_ref());
        let stand_in = match &*variable.name {
            "SHELL" if !variable.appends => shells::stand_in(session, value.as_bytes())?,
            _ => None,
        };
        let value = stand_in.as_ref().map_or(value.as_bytes(), String::as_bytes);
        add(&[
            b"define ",
            name.as_bytes(),
            b"\n",
            value,
            b"$(.fortmod.nothing)\nendef",
        ]);
        let private = if variable.is_private { "private " } else { "" };
        let mut assign = |assignment: &str| {
            let rest = format!(": override {private}{assignment}");
            add(&[&quote::make(&variable.scope), rest.as_bytes()]);
        };
        if stand_in.is_some() {
            assign(&format!("SHELL = $({name})"));
        } else if variable.name == ".SHELLFLAGS" {
            let operator = if variable.appends { "+=" } else { "=" };
            assign(".SHELLFLAGS = $(.fortmod.hook)");
            assign(&format!(".fortmod.flags {operator} $({name})"));
        }
    }
    Ok(text)
}

pub fn write(
    session: &Session,
    survey: &Survey,
    plan: &Plan,
    build: &WholeBuild,
) -> Result<PathBuf> {
    let links = session.links();
    drop(fs::remove_dir_all(&links));
    files::create_folder(&links)?;
    for (id, restat) in &plan.restats {
        restat.save(session, &survey.targets[*id].name)?;
    }
    let mut text = [own_rules(session).into(), line_hook(session, survey)?].concat();
    let mut add = |parts: &[&[u8]]| text.extend(parts.concat());
    let name = |id: TargetId| quote::make(&survey.targets[id].name);
    let names = |ids: &mut dyn Iterator<Item = &TargetId>| {
        Vec::from_iter(ids.map(|id| name(*id))).join(&b' ')
    };

    let mut gates = Vec::new();
    for (index, gate) in plan.gates.iter().enumerate() {
        let link = links.join(format!("{index}-{}", label(&gate.file)));
        symlink(&gate.file, &link).map_err(Diagnostic::io("create", &link))?;
        // Under `-L`, Make takes the newer of a link's date and its file's.
        let long_ago = TimeSpec::new(1, 0);
        let _ = utimensat(
            AT_FDCWD,
            &link,
            &long_ago,
            &long_ago,
            UtimensatFlags::NoFollowSymlink,
        );
        let link = link.into_os_string().into_encoded_bytes();
        // Any recipe makes Make look at the date again afterwards. With `+` it does under -n and -q.
        let mut recipe = b" ; +".to_vec();
        if let Some(input) = gate.after.filter(|_| gate.guards_result) {
            let message = stop_message(
                gate.file.strip_prefix(&survey.folder).unwrap_or(&gate.file),
                &survey.targets[input].name,
            );
            add(&[
                format!(".fortmod.stop.{index} := ").as_bytes(),
                &literal(message.as_bytes()),
                b"\n",
            ]);
            let mark = build.takeover_mark();
            recipe.extend(
                format!(
                    "$(if $(realpath {}),$(error $(.fortmod.stop.{index})))",
                    mark.display()
                )
                .bytes(),
            );
        }
        add(&[&link, b": ", &names(&mut gate.after.iter()), &recipe, b"\n"]);
        gates.push(link);
    }
    let force = links.join("force").into_os_string().into_encoded_bytes();
    add(&[
        b".PHONY: ",
        &force,
        b" ",
        &names(&mut plan.renewed.iter()),
        b"\n",
    ]);

    let (mut hidden, mut visible) = (Vec::new(), Vec::new());
    for (id, added) in &plan.added {
        let (target, is_single) = (name(*id), !survey.targets[*id].is_double_colon);
        let mut links = Vec::from_iter(added.gates.iter().map(|gate| &gates[*gate][..]));
        links.extend(added.is_forced.then_some(&force[..]));
        let links = links.join(&b' ');
        if survey.targets[*id].recipe.is_none() {
            // Only a rule keeps Make from stopping at a file that a sub-make is still to write.
            add(&[&target, b": ", &links, b"\n"]);
            continue;
        }
        if !links.is_empty() {
            hidden.extend(
                [
                    &target[..],
                    b": .EXTRA_PREREQS := $(if $(value .EXTRA_PREREQS),$(.EXTRA_PREREQS)) ",
                    &links,
                    b"\n",
                ]
                .concat(),
            );
        }
        if is_single && !links.is_empty() {
            visible.extend([&target[..], b": ", &links, b"\n"].concat());
        } else if !links.is_empty() {
            let name = literal(survey.targets[*id].name.as_os_str().as_bytes());
            let cause = b" has a double-colon rule, to which fortmod can add prerequisites only with GNU Make 4.3 or later)\n";
            visible.extend([b"$(error ", &name[..], cause].concat());
        }
    }
    // Before Make 4.3 they show in `$^`, from where the line's step removes them.
    add(&[
        b"ifneq ($(filter extra-prereqs,$(.FEATURES)),)\n",
        &hidden,
        b"else\n",
        &visible,
        b"endif\n",
    ]);

    for (id, _) in survey
        .recipes()
        .filter(|(_, recipe)| recipe.bypasses_the_step())
    {
        add(&[
            &name(id),
            b": override private .SHELLFLAGS = $(.fortmod.note)$(.fortmod.flags)\n",
        ]);
    }
    add(&[&inheritance::assignments(survey, &plan.moved_forward)?]);
    add(&[b".DEFAULT_GOAL := $(.fortmod.goal)\n"]);
    session.write("rules.mk", text)
}

fn stop_message(result: &Path, input: &Path) -> String {
    let (result, input) = (result.display(), input.display());
    format!(
        "fortmod has remade what plain Make had built, and `{input}` is new. So `{result}` is due, \
         and its recipe does more than build. Run the same command to go on, or first touch `{result}` to keep it"
    )
}

/// For those who read `make --trace`. It has no extension, so that no pattern takes it for a source.
fn label(file: &Path) -> String {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
        .chars()
        .take(60)
        .collect()
}
