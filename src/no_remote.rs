//! Stands in for `remote.rs` in a build without the `remote` feature.

use fortmod_compile::{Request, Shortcuts};
use fortmod_probe::Invocation;
use fortmod_scanner::Result;

pub fn check_settings(shortcuts: &Shortcuts) -> Result<()> {
    if shortcuts.remote.is_some() {
        tracing::warn!(
            "ignoring FORTMOD_REMOTE, as this fortmod was built without the `remote` feature"
        );
    }
    Ok(())
}

pub fn attach(request: Request) -> Result<Request> {
    Ok(request)
}

pub fn examine(_: &Shortcuts, _: &Invocation) -> Result<Option<String>> {
    Ok(None)
}

pub fn statistics(_: &Shortcuts) -> Result<Vec<String>> {
    Ok(Vec::new())
}

pub fn clear(_: &Shortcuts) -> Result<()> {
    Ok(())
}
