//! Whether a `k.modmic` belongs to a `k.mod`.
//!
//! ifx's device run takes the first `k.modmic` in any folder, however old, before any `k.mod`.

use super::modfile::intel::{IntelModule, SealKind};
use std::{fs, path::Path};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    /// One compile wrote both, or they declare the same.
    Belongs,
    /// It is left from another compile, and the device is not to read it.
    Stray,
    /// Nothing tells whether the device needs it, so a compile that meets it is refused.
    Doubtful,
}

/// A file that cannot be read is left for the compiler to report.
pub fn judge(host: &Path, variant: &Path) -> Pairing {
    try_to_judge(host, variant).unwrap_or(Pairing::Belongs)
}

fn try_to_judge(host: &Path, variant: &Path) -> Option<Pairing> {
    let bytes = (fs::read(host).ok()?, fs::read(variant).ok()?);
    let (on_host, on_device) = (IntelModule::parse(&bytes.0)?, IntelModule::parse(&bytes.1)?);
    let is_beside = host.parent() == variant.parent()
        || fs::read(variant.with_file_name(host.file_name()?)).is_ok_and(|copy| copy == bytes.0);
    if let Some(seal) = on_host.seal() {
        let belongs = on_device
            .seal()
            .is_some_and(|own| own == seal || (own.kind == SealKind::DeviceOnly && is_beside));
        return Some(if belongs {
            Pairing::Belongs
        } else {
            Pairing::Stray
        });
    }
    // The device's front end runs after the host's.
    let is_older = on_device.time() < on_host.time();
    Some(match (is_beside, is_older) {
        _ if on_host.digest() == on_device.digest() => Pairing::Belongs,
        (true, false) => Pairing::Belongs,
        (false, true) => Pairing::Stray,
        (true, true) | (false, false) => Pairing::Doubtful,
    })
}
