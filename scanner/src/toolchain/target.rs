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
        let mut suffixes: Vec<String> = features
            .iter()
            .map(|feature| match feature.strip_prefix('-') {
                Some(name) => format!("_{name}-off"),
                None => format!("_{}-on", feature.trim_start_matches('+')),
            })
            .collect();
        suffixes.sort();
        suffixes.dedup();
        let arch_part = arch.map(|arch| format!("-{arch}")).unwrap_or_default();
        Self {
            name: format!("{triple}{arch_part}{}", suffixes.concat()),
            kind: TargetKind::Device,
            triple: triple.into(),
            arch: arch.map(String::from),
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
            || (!self.is_host() && selector == self.triple)
            || Some(selector) == self.arch.as_deref()
            || selector == self.short_name()
    }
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
}
