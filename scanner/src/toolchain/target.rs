//! Compilation targets and their names.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TargetKind {
    Host,
    Device,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    /// `host`, `TRIPLE` or `TRIPLE-ARCH`, then features such as `_xnack-on`.
    pub name: String,
    pub kind: TargetKind,
    pub triple: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arch: Option<String>,
}

impl Target {
    pub fn host(triple: &str) -> Self {
        Self {
            name: "host".into(),
            kind: TargetKind::Host,
            triple: triple.into(),
            arch: None,
        }
    }

    /// `features` are spelled as for LLVM: `+xnack`, `-sramecc`.
    pub fn device(triple: &str, arch: Option<&str>, features: &[&str]) -> Self {
        let arch = arch.map(String::from).or_else(|| arch_in_triple(triple));
        let triple = stable_triple(triple);
        let mut suffixes: Vec<String> = features
            .iter()
            .map(|feature| match feature.strip_prefix('-') {
                Some(name) => format!("_{name}-off"),
                None => format!("_{}-on", feature.trim_start_matches('+')),
            })
            .collect();
        suffixes.sort();
        suffixes.dedup();
        let arch_part = arch
            .as_ref()
            .map(|arch| format!("-{arch}"))
            .unwrap_or_default();
        Self {
            name: format!("{triple}{arch_part}{}", suffixes.concat()),
            kind: TargetKind::Device,
            triple,
            arch,
        }
    }

    pub fn is_host(&self) -> bool {
        self.kind == TargetKind::Host
    }

    /// The name without the triple, where an architecture follows it: `gfx90a_xnack-on`.
    pub fn short_name(&self) -> &str {
        self.name
            .strip_prefix(&format!("{}-", self.triple))
            .unwrap_or(&self.name)
    }

    /// Whether a user who writes `selector` means this target: its name, triple or architecture.
    pub fn matches(&self, selector: &str) -> bool {
        selector == self.name
            || (!self.is_host() && self.has_triple(selector))
            || Some(selector) == self.arch.as_deref()
            || selector == self.short_name()
    }

    /// In either spelling. One that names an AMD architecture fits only that architecture.
    fn has_triple(&self, triple: &str) -> bool {
        stable_triple(triple) == self.triple
            && arch_in_triple(triple).is_none_or(|arch| Some(arch) == self.arch)
    }
}

pub fn is_gpu_triple(triple: &str) -> bool {
    ["amdgcn", "amdgpu", "nvptx", "spir"]
        .iter()
        .any(|gpu| triple.starts_with(gpu))
}

/// flang after 22 spells `amdgcn-amd-amdhsa` as `amdgpu9.0a-amd-amdhsa`. The names of targets, and
/// with them those of installed files, keep the old spelling.
fn stable_triple(triple: &str) -> String {
    match triple.split_once('-') {
        Some((processor, rest)) if processor.starts_with("amdgpu") => format!("amdgcn-{rest}"),
        _ => triple.into(),
    }
}

/// `gfx90a` for `amdgpu9.0a-amd-amdhsa`.
fn arch_in_triple(triple: &str) -> Option<String> {
    let (major, rest) = triple
        .split('-')
        .next()?
        .strip_prefix("amdgpu")?
        .split_once('.')?;
    Some(format!("gfx{major}{rest}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn features_follow_in_sorted_order() {
        let target = Target::device("amdgcn-amd-amdhsa", Some("gfx90a"), &["+xnack", "-sramecc"]);
        assert_eq!(target.name, "amdgcn-amd-amdhsa-gfx90a_sramecc-off_xnack-on");
        assert!(target.matches("gfx90a") && target.matches("gfx90a_sramecc-off_xnack-on"));
        assert!(!target.matches("gfx90") && !target.matches("host"));
    }

    #[test]
    fn both_spellings_of_amds_triple_give_one_target() {
        let old = Target::device("amdgcn-amd-amdhsa", Some("gfx90a"), &[]);
        assert_eq!(
            Target::device("amdgpu9.0a-amd-amdhsa", Some("gfx90a"), &[]),
            old
        );
        assert_eq!(Target::device("amdgpu9.0a-amd-amdhsa", None, &[]), old);
        assert!(old.matches("amdgpu-amd-amdhsa") && old.matches("amdgpu9.0a-amd-amdhsa"));
        assert!(!old.matches("amdgpu9.42-amd-amdhsa"));
    }
}
