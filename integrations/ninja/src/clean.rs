//! Removes what builds have made. Unlike `ninja -t clean`, that includes what the last one left out.

use crate::ledger::Ledger;
use fortmod_project::settings::Settings;
use fortmod_scanner::{Result, files};
use std::path::Path;

/// Returns how many files there were. The rules, the record and fetched dependencies stay.
pub fn clean(build: &Path) -> Result<usize> {
    let settings = Settings {
        build: build.into(),
        ..Settings::default()
    };
    let ledger = Ledger::load(&settings).unwrap_or_default();
    let mut count = 0;
    for path in ledger.names().map(|name| build.join(name)) {
        // gfortran may have written a `.smod` that was not predicted.
        let smod = path
            .extension()
            .filter(|extension| *extension == "mod")
            .map(|_| path.with_extension("smod"));
        for path in smod
            .into_iter()
            .chain([path])
            .filter(|path| path.symlink_metadata().is_ok())
        {
            files::remove(&path)?;
            count += 1;
        }
    }
    Ok(count)
}
