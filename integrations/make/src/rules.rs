//! The makefile that Make reads after the user's.

use crate::{
    fragment::escape_bytes,
    plan::Plan,
    session::{COMPILERS, Session, TARGET},
    steps,
    survey::{Survey, TargetId},
};
use fortmod_scanner::{Diagnostic, Result, files};
use std::{
    fs,
    os::unix::{ffi::OsStrExt, fs::symlink},
    path::{Path, PathBuf},
};

/// The session's folder of links. Every added prerequisite is in it.
pub const LINKS: &str = "prerequisites";

/// Makes each recipe line start the step `step` in place of the shell, and tells it its target.
///
/// SHELL stays as it is, as Makefiles pass it on to other programs. It is .SHELLFLAGS that makes
/// the shell run a script of one line, with the real shell and the recipe's line as arguments.
pub fn preamble(
    session: &Session,
    name: &str,
    step: &str,
    before_each_line: &str,
) -> Result<String> {
    let start =
        |arguments: &str| Ok([b"exec ", &steps::prefix(step)?[..], arguments.as_bytes()].concat());
    let (for_sh, for_csh): (Result<_>, Result<_>) = (start("\"$@\"\n"), start("$argv:q\n"));
    let for_sh = session.write("line.sh", for_sh?)?;
    let for_csh = session.write("line.csh", for_csh?)?;
    let own = session.folder.join(name);
    let (own, for_sh, for_csh) = (own.display(), for_sh.display(), for_csh.display());
    Ok(format!(
        "\
MAKEFILE_LIST := $(filter-out {own},$(MAKEFILE_LIST))
.fortmod.goal := $(.DEFAULT_GOAL)
{own}: ;
.DEFAULT_GOAL := $(.fortmod.goal)
# Make's own rules take module files for sources in Modula-2.
ifeq ($(origin M2C),default)
%.o: %.mod
%: %.mod
endif
.fortmod.hash := \\#
.fortmod.nothing :=
define .fortmod.newline


endef
override export {TARGET} = $(value @)$(if $(value %),($%))
override export {COMPILERS} := $(foreach .fortmod.name,$(filter FC F77 F90 F95 F90C FORTRAN,$(.VARIABLES)),$(firstword $($(.fortmod.name))))
.fortmod.flags := $(.SHELLFLAGS)
.fortmod.script = $(if $(filter %csh,$(SHELL)),-f {for_csh} $(SHELL),$(if $(filter-out %fish,$(filter %sh,$(SHELL))),{for_sh} $(SHELL)))
override .SHELLFLAGS = {before_each_line}$(strip $(.fortmod.script) $(.fortmod.flags))
"
    ))
}

/// `assignments` are further lines, of target-specific variables.
pub fn write(
    session: &Session,
    survey: &Survey,
    plan: &Plan,
    assignments: &[u8],
) -> Result<PathBuf> {
    let links = session.folder.join(LINKS);
    drop(fs::remove_dir_all(&links));
    files::create_folder(&links)?;
    let mut text = preamble(session, "rules.mk", "line", "")?.into_bytes();
    let mut add = |parts: &[&[u8]]| text.extend(parts.concat());
    let name = |id: TargetId| escape_bytes(survey.targets[id].name.as_os_str().as_bytes());
    let names = |ids: &mut dyn Iterator<Item = &TargetId>| {
        Vec::from_iter(ids.map(|id| name(*id))).join(&b' ')
    };

    let mut gates = Vec::new();
    for (index, gate) in plan.gates.iter().enumerate() {
        let link = links.join(format!("{index}-{}", label(&gate.file)));
        symlink(&gate.file, &link).map_err(Diagnostic::io("create", &link))?;
        let link = link.into_os_string().into_encoded_bytes();
        // Any recipe makes Make look at the date again afterwards. With `+` it does under -n and -q.
        add(&[&link, b": ", &names(&mut gate.after.iter()), b" ; +\n"]);
        gates.push(link);
    }
    let force = links.join("force").into_os_string().into_encoded_bytes();
    add(&[b".PHONY: ", &force, b"\n"]);

    let (mut hidden, mut visible) = (Vec::new(), Vec::new());
    for (id, added) in &plan.added {
        let (target, is_single) = (name(*id), !survey.targets[*id].is_double_colon);
        let mut links = Vec::from_iter(added.gates.iter().map(|gate| &gates[*gate][..]));
        links.extend(added.is_forced.then_some(&force[..]));
        let links = links.join(&b' ');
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

    for (id, _) in survey.recipes().filter(|(_, recipe)| recipe.has_huge_line) {
        add(&[
            &name(id),
            b": override private .SHELLFLAGS = $(.fortmod.flags)\n",
        ]);
    }
    add(&[assignments]);
    add(&[b".DEFAULT_GOAL := $(.fortmod.goal)\n"]);
    session.write("rules.mk", text)
}

/// For those who read `make --trace`. It has no extension, so that no pattern takes it for a source.
fn label(file: &Path) -> String {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
        .chars()
        .take(60)
        .collect()
}
