//! `k.modbundle`: an `ar` archive of `index.json` and every variant of one module file.

use crate::{Diagnostic, Result, files};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, io::Read, path::Path};

const VERSION: u32 = 1;
const INDEX: &str = "index.json";

#[derive(Debug, PartialEq, Eq)]
pub struct Bundle {
    /// The module file's name, as the compiler gives it.
    pub file: String,
    /// The contents, by target name.
    pub variants: BTreeMap<String, Vec<u8>>,
}

#[derive(Serialize, Deserialize)]
struct Index {
    version: u32,
    file: String,
    variants: Vec<IndexEntry>,
}

#[derive(Serialize, Deserialize)]
struct IndexEntry {
    target: String,
    member: String,
    blake3: String,
}

impl Bundle {
    /// The name that a variant has in the archive, and under the `suffix` layout.
    pub fn member_name(&self, target: &str) -> String {
        match self.file.rsplit_once('.') {
            Some((stem, extension)) if target != "host" => format!("{stem}.{target}.{extension}"),
            _ => self.file.clone(),
        }
    }

    /// Holds no date, owner or path, so equal variants give equal bytes.
    pub fn to_bytes(&self) -> std::io::Result<Vec<u8>> {
        let entry = |(target, contents): (&String, &Vec<u8>)| IndexEntry {
            target: target.clone(),
            member: self.member_name(target),
            blake3: blake3::hash(contents).to_string(),
        };
        let variants = self.variants.iter().map(entry).collect();
        let index = Index {
            version: VERSION,
            file: self.file.clone(),
            variants,
        };
        let index_text = serde_json::to_vec_pretty(&index)?;
        let names = [INDEX]
            .into_iter()
            .chain(index.variants.iter().map(|v| v.member.as_str()));
        let names: Vec<Vec<u8>> = names.map(Vec::from).collect();
        let mut archive = ar::GnuBuilder::new(Vec::new(), names.clone());
        for (name, contents) in names
            .into_iter()
            .zip([&index_text].into_iter().chain(self.variants.values()))
        {
            let mut header = ar::Header::new(name, contents.len() as u64);
            header.set_mode(0o644);
            archive.append(&header, contents.as_slice())?;
        }
        archive.into_inner()
    }

    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&files::read(path)?).map_err(|cause| {
            Diagnostic::fault(format!(
                "cannot use the module bundle {}: {cause}",
                path.display()
            ))
            .help("delete it and build or install its library again")
        })
    }

    fn parse(bytes: &[u8]) -> std::result::Result<Self, String> {
        let damaged = |cause: &dyn std::fmt::Display| format!("it is damaged ({cause})");
        let members = read_members(bytes).map_err(|cause| damaged(&cause))?;
        let index = members
            .get(INDEX.as_bytes())
            .ok_or_else(|| damaged(&"no index"))?;
        let index: serde_json::Value = serde_json::from_slice(index).map_err(|e| damaged(&e))?;
        if index["version"] != VERSION {
            let version = &index["version"];
            return Err(format!(
                "it has format version {version}, and this fortmod reads {VERSION}"
            ));
        }
        let index: Index = serde_json::from_value(index).map_err(|cause| damaged(&cause))?;
        let mut bundle = Self {
            file: index.file,
            variants: BTreeMap::new(),
        };
        for entry in index.variants {
            let named_rightly =
                entry.member == bundle.member_name(&entry.target) && !entry.member.contains('/');
            let contents = members
                .get(entry.member.as_bytes())
                .filter(|bytes| named_rightly && blake3::hash(bytes).to_string() == entry.blake3)
                .ok_or_else(|| damaged(&format!("{} does not match the index", entry.member)))?;
            bundle.variants.insert(entry.target, contents.clone());
        }
        if bundle.variants.len() + 1 != members.len() {
            return Err(damaged(&"a member is missing from the index"));
        }
        Ok(bundle)
    }
}

fn read_members(bytes: &[u8]) -> std::io::Result<BTreeMap<Vec<u8>, Vec<u8>>> {
    check_headers(bytes).ok_or(std::io::Error::other("it is no whole `ar` archive"))?;
    let mut archive = ar::Archive::new(bytes);
    let mut members = BTreeMap::new();
    while let Some(entry) = archive.next_entry() {
        let mut entry = entry?;
        let mut contents = Vec::new();
        entry.read_to_end(&mut contents)?;
        members.insert(entry.header().identifier().to_vec(), contents);
    }
    Ok(members)
}

/// The `ar` crate trusts sizes and name offsets: it allocates by the one and indexes by the other.
fn check_headers(bytes: &[u8]) -> Option<()> {
    let number = |field: &[u8]| str::from_utf8(field).ok()?.trim().parse::<usize>().ok();
    let mut rest = bytes.strip_prefix(b"!<arch>\n")?;
    let mut name_table_size = 0;
    while !rest.is_empty() {
        let (header, body) = rest.split_at_checked(60)?;
        let size = number(&header[48..58])?;
        if header.starts_with(b"//") {
            name_table_size = size;
        } else if header.starts_with(b"/") {
            number(&header[1..16]).filter(|offset| *offset < name_table_size)?;
        }
        rest = body.get(size + size % 2..)?;
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damage_anywhere_is_refused_or_harmless() {
        let variants = [
            ("host", "eight"),
            ("amdgcn-amd-amdhsa-gfx90a", "sixty-four"),
        ];
        let variants = variants
            .map(|(target, text)| (target.into(), text.into()))
            .into();
        let bundle = Bundle {
            file: "k.mod".into(),
            variants,
        };
        let bytes = bundle.to_bytes().unwrap();
        assert_eq!(Bundle::parse(&bytes).unwrap(), bundle);
        for at in 0..bytes.len() {
            assert!(Bundle::parse(&bytes[..at]).is_err(), "cut at {at}");
            for byte in [b'9', b'/', 0xff] {
                let mut changed = bytes.clone();
                changed[at] = byte;
                if let Ok(read) = Bundle::parse(&changed) {
                    assert_eq!(read, bundle, "byte {at}");
                }
            }
        }
    }
}
