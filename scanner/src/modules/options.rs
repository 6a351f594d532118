//! fortmod's own options, which decide a compile together with the compiler's flags.

use crate::{
    Diagnostic, Family, Layout, Target, Toolchain,
    toolchain::family::{Driver, Variants},
    words::shell_words,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Options {
    pub layout: Layout,
    /// For the front-end runs of every device.
    pub device_flags: Vec<String>,
    /// For the devices that a selector matches (`Target::matches`), after `device_flags`.
    pub target_flags: Vec<(String, Vec<String>)>,
    /// Set by the user for a compiler that fortmod does not recognise.
    pub family: Option<Family>,
}

impl Options {
    /// A warning where devices have no run of the front end that fortmod can reach, as with gfortran.
    pub fn unreachable_flags(&self, toolchain: &Toolchain) -> Option<Diagnostic> {
        let (family, conventions) = (toolchain.family.name(), toolchain.family.conventions());
        let has_flags = !self.device_flags.is_empty() || !self.target_flags.is_empty();
        let device = toolchain.late_devices.first().map(|device| &device.name);
        let (message, help) = match device {
            Some(device) if conventions.has_hidden_device_runs => (
                format!(
                    "fortmod cannot give {device} modules of its own with the {family} family, and device flags have no \
                     effect: host and device share each module file"
                ),
                "keep every module the same for all targets, or use LLVM flang",
            ),
            _ if !has_flags || conventions.variants != Variants::None => return None,
            _ if conventions.driver == Driver::Opaque => (
                format!(
                    "the device flags have no effect: fortmod cannot run {family}'s front end for each device"
                ),
                "leave them out for this compiler",
            ),
            _ => (
                format!(
                    "the device flags have no effect: {family} reads each source once, for the host and {}",
                    device?
                ),
                "leave them out for this compiler; its `-foffload-options` reach the device's code generator",
            ),
        };
        Some(Diagnostic::warning(message).help(help))
    }

    pub fn flags_for(&self, target: &Target) -> Vec<String> {
        if target.is_host() {
            return Vec::new();
        }
        let selected = self
            .target_flags
            .iter()
            .filter(|(selector, _)| target.matches(selector));
        self.device_flags
            .iter()
            .chain(selected.flat_map(|(_, flags)| flags))
            .cloned()
            .collect()
    }

    /// The selectors in `target_flags` that name none of the toolchain's devices.
    pub fn unmatched_selectors<'a>(
        &'a self,
        toolchain: &'a Toolchain,
    ) -> impl Iterator<Item = &'a str> {
        let selectors = self
            .target_flags
            .iter()
            .map(|(selector, _)| selector.as_str());
        selectors.filter(|selector| {
            !toolchain.targets[1..]
                .iter()
                .any(|f| f.target.matches(selector))
        })
    }

    /// As arguments of `fortmod compile`. They leave nothing to the environment.
    pub fn to_words(&self) -> Vec<String> {
        let mut words = vec![
            format!("--layout={}", self.layout.name()),
            format!("--device-flags={}", shell_words(&self.device_flags)),
        ];
        for (selector, flags) in &self.target_flags {
            words.push(format!("--target-flags={selector}={}", shell_words(flags)));
        }
        words.extend(
            self.family
                .map(|family| format!("--family={}", family.name())),
        );
        words
    }
}
