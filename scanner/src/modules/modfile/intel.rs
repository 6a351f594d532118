//! Intel's module file: a header, a record for each entity, then an index of their names.
//! Intel does not document it. What is read here was seen in the files of ifx 2026.

use super::{difference::Difference, flang::Kind};
use crate::{Digest, ModuleName};
use std::{collections::BTreeMap, ops::Range, path::Path};

const HEADER_LENGTH: usize = 0xa0;
const MAGIC: (usize, &[u8]) = (12, b"k820309");
/// The time of the compile, in seconds. No reader looks at it, so fortmod puts its seal there.
const TIME: Range<usize> = 0x30..0x38;

/// The low byte of the flags of an index entry that stands for a `use`, or for a submodule's parent.
const USE: u32 = 0x4a;
/// With `only` and no renaming: the entities are copied in, and nobody opens that module.
const COPIED: u32 = 0x800;
/// In a module that is `private`: only its submodules open that module.
const PRIVATE: u32 = 0x1000;

pub struct IntelModule<'a> {
    bytes: &'a [u8],
    /// The first has the source's path, and the module's name.
    entries: Vec<IndexEntry<'a>>,
}

#[derive(PartialEq)]
struct IndexEntry<'a> {
    /// `X`, `T%COMPONENT`, or `X+M` for a copy from module `M`.
    name: &'a [u8],
    flags: u32,
    record: &'a [u8],
}

/// Takes the place of the time in a file that fortmod publishes. It makes the file's bytes
/// repeatable, makes them change with all that its readers open, and ties `k.modmic` to its `k.mod`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seal {
    pub kind: SealKind,
    checksum: [u8; 7],
}

impl Seal {
    pub fn new(kind: SealKind, covered: &[u8]) -> Self {
        let mut checksum = [0; 7];
        blake3::Hasher::new()
            .update(covered)
            .finalize_xof()
            .fill(&mut checksum);
        Self { kind, checksum }
    }
}

/// The last byte of the field, which is zero in any time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SealKind {
    /// The host's file serves a device as well as its variant does, if it has one.
    Alike = 0xf0,
    /// The host's file and the device's differ.
    Differing = 0xf1,
    /// The source provides the module for devices only.
    DeviceOnly = 0xf2,
}

impl<'a> IntelModule<'a> {
    /// None for any other format, and for a file that is cut short.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let number = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
        let offset = |at: usize| number(at).map(|value| value as usize);
        if bytes.len() < HEADER_LENGTH || !bytes[MAGIC.0..].starts_with(MAGIC.1) {
            return None;
        }
        let (mut at, mut entries) = (offset(4)?, Vec::new());
        for _ in 0..number(8)? {
            let (end, start) = (at.checked_add(offset(at)?)?, offset(at + 4)?);
            entries.push(IndexEntry {
                name: bytes.get(at + 16..end)?.strip_suffix(b"\0")?,
                flags: number(at + 12)?,
                record: bytes.get(start..)?.get(..offset(at + 8)?)?,
            });
            at = end;
        }
        (at == bytes.len()).then_some(Self { bytes, entries })
    }

    /// Of all but the time or the seal.
    pub fn digest(&self) -> Digest {
        Digest::of(&[&self.bytes[..TIME.start], &self.bytes[TIME.end..]].concat())
    }

    /// The modules that a reader opens too. A submodule of this module opens more than a user does.
    pub fn needs(&self, for_submodule: bool) -> impl Iterator<Item = ModuleName> {
        let unopened = if for_submodule {
            COPIED
        } else {
            COPIED | PRIVATE
        };
        let opened = self.entries.iter();
        opened
            .filter(move |entry| entry.flags & 0xff == USE && entry.flags & unopened == 0)
            .map(|entry| ModuleName::new(&String::from_utf8_lossy(entry.name).replace('@', ":")))
    }

    /// The source's path, as the command line spelled it.
    pub fn source(&self) -> Option<&'a Path> {
        let text = self.entries.first()?.record.get(8..)?;
        let path = text.split(|byte| *byte == 0).next()?;
        Some(Path::new(
            <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(path),
        ))
    }

    /// When the compiler wrote it. None if it is sealed.
    pub fn time(&self) -> Option<u64> {
        let field = self.bytes[TIME].try_into().ok()?;
        self.seal().is_none().then(|| u64::from_le_bytes(field))
    }

    pub fn seal(&self) -> Option<Seal> {
        let (last, checksum) = self.bytes[TIME].split_last()?;
        let kinds = [SealKind::Alike, SealKind::Differing, SealKind::DeviceOnly];
        Some(Seal {
            kind: kinds.into_iter().find(|kind| *kind as u8 == *last)?,
            checksum: checksum.try_into().ok()?,
        })
    }

    pub fn sealed(&self, seal: Seal) -> Vec<u8> {
        let mut bytes = self.bytes.to_vec();
        bytes[TIME].copy_from_slice(&[&seal.checksum[..], &[seal.kind as u8]].concat());
        bytes
    }

    /// The module's own entities by name, each followed by its components or arguments.
    fn entities(&self) -> BTreeMap<String, Vec<&IndexEntry<'a>>> {
        let mut entities = BTreeMap::<_, Vec<_>>::new();
        for entry in self.entries.iter().skip(1) {
            let name = String::from_utf8_lossy(entry.name).to_ascii_lowercase();
            if !name.contains(['+', '(', '#']) {
                let owner = name.split('%').next().unwrap_or_default();
                entities.entry(owner.into()).or_default().push(entry);
            }
        }
        entities
    }
}

/// Places in an entity's record.
const NUMBER: Range<usize> = 56..60;
const CLASS: usize = 63;
/// The bytes of a type, or the elements of an array.
const SIZE: Range<usize> = 64..72;
const ARRAY_FLAG: (usize, u8) = (10, 0x20);
/// Where a scalar constant's record ends in its value as text.
const VALUE_TEXT: usize = 120;

/// The entities that the two variants do not share, by name.
pub(super) fn differences(host: &IntelModule, device: &IntelModule) -> Vec<Difference> {
    // Records refer to each other by number, so one more entity changes the ends of all after it.
    let names =
        |module: &IntelModule| Vec::from_iter(module.entries.iter().map(|e| e.name.to_vec()));
    let is_numbered_alike = names(host) == names(device);
    let (on_host, on_device) = (host.entities(), device.entities());
    let only_on_device = on_device
        .iter()
        .filter(|(name, _)| !on_host.contains_key(*name));
    let compare = |(name, entity): (&String, &Vec<&IndexEntry>)| {
        let [host, device] = [&on_host, &on_device]
            .map(|entities| Some(describe(name, entities.get(name)?, is_numbered_alike)));
        (host != device).then(|| Difference {
            kind: kind(entity[0]),
            name: name.clone(),
            host,
            device,
        })
    };
    on_host
        .iter()
        .chain(only_on_device)
        .filter_map(compare)
        .collect()
}

fn kind(entry: &IndexEntry) -> Kind {
    match entry.record.get(CLASS) {
        _ if entry.flags & 0xff == USE => Kind::Use,
        Some(0x27) => Kind::Type,
        Some(0x12) => Kind::Constant,
        Some(0x13) => Kind::Variable,
        Some(0x0e) => Kind::Procedure,
        _ => Kind::Other,
    }
}

/// A line that says what can be read of an entity, and one with a checksum of the rest. That
/// stands where a declaration has its initial value, so that it does not count as storage.
fn describe(name: &str, entity: &[&IndexEntry], with_references: bool) -> String {
    let (record, kind) = (entity[0].record, kind(entity[0]));
    let size = record.get(SIZE).and_then(|field| field.try_into().ok());
    let size = size.map_or(0, u64::from_le_bytes);
    let is_array = record
        .get(ARRAY_FLAG.0)
        .is_some_and(|flags| flags & ARRAY_FLAG.1 != 0);
    let value = record
        .get(VALUE_TEXT..)
        .and_then(|text| str::from_utf8(text).ok());
    let is_number = |text: &&str| text.parse::<i128>().is_ok();
    let summary = match (kind, value.filter(is_number)) {
        (Kind::Type, _) => format!("type {name} of {size} bytes"),
        (Kind::Variable, _) if is_array => format!("array {name} of {size} elements"),
        (Kind::Constant, Some(value)) => format!("{name} = {value}"),
        (Kind::Use, _) => format!("use {name}"),
        _ => name.into(),
    };
    let comparable = |entry: &&IndexEntry| {
        let length = entry.record.len();
        let end = if with_references || kind == Kind::Constant {
            length
        } else {
            SIZE.end.min(length)
        };
        let parts = [0..NUMBER.start, NUMBER.end..end].map(|part| entry.record.get(part));
        Digest::of_value(&(entry.name, parts))
    };
    let checksum = Digest::of_value(&Vec::from_iter(entity.iter().map(comparable)));
    format!("{summary}\nchecksum of {name} = {checksum:.8}")
}

/// Whether this is a module file of ifx's that fortmod has published.
pub fn is_sealed(path: &std::path::Path) -> bool {
    let bytes = std::fs::read(path).unwrap_or_default();
    IntelModule::parse(&bytes).is_some_and(|file| file.seal().is_some())
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// A file with these (flags, name) in its index, and empty records.
    pub fn file(time: u64, entries: &[(u32, &str)]) -> Vec<u8> {
        let mut bytes = vec![0; HEADER_LENGTH];
        bytes[4] = HEADER_LENGTH as u8;
        bytes[8] = entries.len() as u8;
        bytes[MAGIC.0..][..MAGIC.1.len()].copy_from_slice(MAGIC.1);
        bytes[TIME].copy_from_slice(&time.to_le_bytes());
        for (flags, name) in entries {
            let fields = [17 + name.len() as u32, 0, 0, *flags];
            bytes.extend(fields.iter().flat_map(|field| field.to_le_bytes()));
            bytes.extend(name.bytes().chain([0]));
        }
        bytes
    }

    #[test]
    fn a_damaged_file_is_refused_or_read_without_a_panic() {
        let bytes = file(7, &[(2, "fn#fn"), (USE, "A"), (0, "X")]);
        let whole = IntelModule::parse(&bytes).unwrap();
        for at in 0..bytes.len() {
            assert!(IntelModule::parse(&bytes[..at]).is_none(), "cut at {at}");
            for byte in [0, 1, 0xff] {
                let mut changed = bytes.clone();
                changed[at] = byte;
                if let Some(module) = IntelModule::parse(&changed) {
                    assert!(module.needs(true).count() <= 1);
                    assert!(differences(&whole, &module).len() <= 3);
                }
            }
        }
    }
}
