//! Drops from a command the macros that its source cannot read, such as a date or a git hash that is
//! meant for another file.

use super::command::Command;
use crate::plan::Plan;
use fortmod_scanner::toolchain::family::Driver;
use memchr::memmem;
use std::os::unix::ffi::OsStrExt;

pub fn drop_unread(plan: &Plan, command: &mut Command) {
    let flags = || command.flags.iter().map(|flag| flag.as_bytes());
    let values = flags().filter_map(|flag| {
        flag.strip_prefix(b"-D")?
            .splitn(2, |byte| *byte == b'=')
            .nth(1)
    });
    let texts = Vec::from_iter(
        plan.texts
            .iter()
            .map(|text| &text.contents[..])
            .chain(values),
    );
    let pastes_names = texts.iter().any(|text| {
        [&b"##"[..], b"/**/"]
            .iter()
            .any(|mark| memmem::find(text, mark).is_some())
    });
    let records_macros = match plan.args.family.conventions().driver {
        Driver::Gcc => flags().any(|flag| flag.starts_with(b"-g") && flag.ends_with(b"3")),
        // flang joins a name across continuation lines, and across the comments between them.
        Driver::Llvm => true,
        Driver::Opaque => plan.has_option_starting(&["-g", "-debug"]),
    };
    if pastes_names || records_macros || !flags().any(|flag| flag.starts_with(b"-D")) {
        return;
    }
    // Without all else, a name also shows where a blank or the end of a line splits it.
    let letters = |text: &[u8]| -> Vec<u8> {
        text.iter()
            .filter(|byte| byte.is_ascii_alphanumeric())
            .map(u8::to_ascii_lowercase)
            .collect()
    };
    let text = Vec::from_iter(texts.into_iter().map(letters)).join(&b' ');
    // A name with an underscore first may be the compiler's own, which it warns about.
    command.keep_macros(|name| {
        name.starts_with(b"_") || memmem::find(&text, &letters(name)).is_some()
    });
}
