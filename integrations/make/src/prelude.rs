//! The text with which fortmod's makefiles begin, in the real build and in the dry run.

use crate::session::Session;

/// Make's text for the target whose recipe is running, which may be a member of an archive.
pub const TARGET_NAME: &str = "$(value @)$(if $(value %),($%))";

fn hide_own_makefiles(session: &Session) -> String {
    let scratch = session.folder.display();
    format!("MAKEFILE_LIST := $(filter-out {scratch}/%,$(MAKEFILE_LIST))")
}

/// Starts the makefile that goes before the user's.
pub fn common(session: &Session) -> String {
    let hide = hide_own_makefiles(session);
    format!(
        "\
{hide}
.fortmod.hash := \\#
.fortmod.nothing :=
.fortmod.append = $1$(if $1, )$2
define .fortmod.newline


endef
"
    )
}

/// Starts the makefile that goes after the user's. That has to end by restoring the default goal.
pub fn own_rules(session: &Session) -> String {
    let hide = hide_own_makefiles(session);
    format!(
        "\
{hide}
.fortmod.goal := $(.DEFAULT_GOAL)
# Make's own rules take module files for sources in Modula-2.
ifeq ($(origin M2C),default)
%.o: %.mod
%: %.mod
endif
"
    )
}

/// Text that Make expands to exactly `value`.
pub fn literal(value: &[u8]) -> Vec<u8> {
    let mut text = b"$(.fortmod.nothing)".to_vec();
    for byte in value {
        match byte {
            b'$' => text.extend(b"$$"),
            b'#' => text.extend(b"$(.fortmod.hash)"),
            b'\\' => text.extend(b"\\$(.fortmod.nothing)"),
            b'\n' => text.extend(b"$(.fortmod.newline)"),
            _ => text.push(*byte),
        }
    }
    text
}
