//! Compares two of flang's objects, apart from what flang takes from the machine that it runs on.
//!
//! Each kernel's name holds the device and the inode of the source. On a worker that cannot put the
//! inputs at the client's paths, the source's absolute path has a prefix. Both change lengths and
//! offsets all over the object, so each object is first turned into a description without them.

use crate::worker::MIRROR;
use fortmod_probe::process;
use fortmod_scanner::{files, words};
use memchr::memmem;
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionKind};
use std::{io::Write, ops::Range, path::Path};

const KERNEL: &str = "__omp_offloading_";
/// The symbol of a string constant, followed by its contents or their hash.
const STRING_CONSTANT: &str = "_QQclX";
/// With -flto, an unnamed constant is named after a hash of the other names, the kernels' among them.
const UNNAMED_CONSTANT: &str = "@anon.";
const OFFLOAD_MAGIC: &[u8] = b"\x10\xff\x10\xad";

pub fn is_same_object(local: &[u8], remote: &[u8], compiler: &Path) -> bool {
    let holds = |mark: &str| memmem::find(remote, mark.as_bytes()).is_some();
    if local == remote || !(holds(KERNEL) || holds(MIRROR)) {
        return local == remote;
    }
    let describer = Describer {
        compiler,
        was_moved: holds(MIRROR),
    };
    describer
        .describe(local, None)
        .is_some_and(|local| Some(local) == describer.describe(remote, None))
}

struct Describer<'a> {
    compiler: &'a Path,
    was_moved: bool,
}

impl Describer<'_> {
    fn describe(&self, bytes: &[u8], triple: Option<&str>) -> Option<Vec<u8>> {
        match bytes.get(..4) {
            Some(b"\x7fELF") => self.elf(bytes),
            Some(b"BC\xc0\xde") => self.bitcode(bytes, triple),
            Some(OFFLOAD_MAGIC) => self.device_images(bytes),
            _ => Some(self.masked(bytes)),
        }
    }

    fn elf(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let file = object::File::parse(bytes).ok()?;
        let volatile: Vec<_> = file
            .sections()
            .map(|section| {
                (
                    section.index(),
                    self.volatile(section.data().unwrap_or_default()),
                )
            })
            .collect();
        // Where a symbol points once the volatile text before that place is gone.
        let position = |symbol: &object::Symbol, addend: i64| {
            let offset = (symbol.address() as i64).wrapping_add(addend);
            let parts = volatile
                .iter()
                .filter(|(index, _)| symbol.section_index() == Some(*index))
                .flat_map(|(_, parts)| parts);
            offset
                - parts
                    .filter(|part| part.end as i64 <= offset)
                    .map(|part| part.len() as i64)
                    .sum::<i64>()
        };
        let mut text = Vec::new();
        for symbol in file.symbols() {
            text.extend(self.masked(symbol.name_bytes().ok()?));
            writeln!(
                text,
                " {:?} {:?} {}",
                symbol.section(),
                symbol.flags(),
                position(&symbol, 0)
            )
            .ok()?;
        }
        for section in file
            .sections()
            .filter(|section| section.kind() != SectionKind::Metadata)
        {
            let name = section.name().ok()?;
            // These index the debug information by name, or hold the length of the source's path.
            let is_index = name.starts_with(".debug_pub") || name == ".debug_names";
            if is_index || (self.was_moved && [".debug_line", ".data.rel.ro"].contains(&name)) {
                continue;
            }
            text.extend(self.masked(name.as_bytes()));
            match section.data().ok()? {
                [] => write!(text, " {} bytes", section.size()).ok()?,
                data => text.extend(self.describe(data, None)?),
            }
            for (offset, relocation) in section.relocations() {
                let RelocationTarget::Symbol(index) = relocation.target() else {
                    continue;
                };
                let target = position(&file.symbol_by_index(index).ok()?, relocation.addend());
                writeln!(text, "{offset} {:?} {index} {target}", relocation.flags()).ok()?;
            }
        }
        Some(text)
    }

    /// LLVM's offload binaries, one after another. Each has a header, an entry, strings and an image.
    fn device_images(&self, mut bytes: &[u8]) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        while bytes.starts_with(OFFLOAD_MAGIC) {
            let number = |at: usize| {
                usize::try_from(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?)).ok()
            };
            let (size, entry) = (number(8)?, number(16).filter(|entry| *entry < bytes.len())?);
            let (image_start, image_size) = (number(entry + 24)?, number(entry + 32)?);
            let strings = bytes
                .get(entry + 40..image_start)
                .filter(|_| image_start < size)?;
            let is_triple = |string: &&[u8]| {
                string.iter().filter(|byte| **byte == b'-').count() >= 2 && !string.contains(&b':')
            };
            let triple = strings
                .split(|byte| *byte == 0)
                .find(is_triple)
                .and_then(|triple| str::from_utf8(triple).ok());
            text.extend(strings);
            text.extend(self.describe(bytes.get(image_start..)?.get(..image_size)?, triple)?);
            bytes = bytes.get(size..)?;
        }
        text.extend(bytes);
        Some(text)
    }

    /// Bitcode packs text into bits, so the compiler has to print it.
    fn bitcode(&self, bytes: &[u8], triple: Option<&str>) -> Option<Vec<u8>> {
        let folder = files::scratch_folder().ok()?;
        std::fs::write(folder.path().join("image.bc"), bytes).ok()?;
        let mut command = vec![self.compiler.into()];
        command.extend(words::owned([
            "-fc1",
            "-emit-llvm",
            "-o",
            "-",
            "-x",
            "ir",
            "image.bc",
        ]));
        command.extend(words::owned(
            triple.into_iter().flat_map(|triple| ["-triple", triple]),
        ));
        let (listing, _) = process::ask_successfully(&command, folder.path(), None).ok()?;
        let mut text = Vec::new();
        for line in String::from_utf8_lossy(&listing).lines() {
            if let Some((_, constant)) = line.split_once(" x i8] c\"") {
                // Leaves out the length. With -flto, one such constant holds the device images.
                text.extend(self.describe(&unescaped(constant.split_once('"')?.0)?, None)?);
            } else if let Some(entry) = line
                .split_once(" = !{i32 0, i32 ")
                .and_then(|(_, rest)| rest.split_once(", !\""))
            {
                // A kernel's entry in `omp_offload.info` starts with the device and the inode.
                text.extend(entry.1.bytes());
            } else if !(self.was_moved && line.contains("%struct.ident_t {")) {
                text.extend(self.masked(line.as_bytes()));
            }
            text.push(b'\n');
        }
        Some(text)
    }

    /// The parts that depend on the machine, in order.
    fn volatile(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let digits_end = |start: usize| {
            start
                + bytes
                    .iter()
                    .skip(start)
                    .take_while(|byte| byte.is_ascii_hexdigit())
                    .count()
        };
        let after =
            |mark: &'static str| memmem::find_iter(bytes, mark).map(move |at| at + mark.len());
        let mut parts: Vec<_> = after(KERNEL)
            .map(|start| start..digits_end(digits_end(start) + 1).min(bytes.len()))
            .collect();
        parts.extend(after(UNNAMED_CONSTANT).map(|start| start..digits_end(start)));
        if self.was_moved {
            parts.extend(after(STRING_CONSTANT).map(|start| start..digits_end(start)));
            parts.extend(after(MIRROR).map(|end| {
                let is_in_path = |byte: &&u8| byte.is_ascii_graphic() && !b";\"".contains(byte);
                end - bytes[..end].iter().rev().take_while(is_in_path).count()..end
            }));
        }
        parts.sort_by_key(|part| part.start);
        parts
    }

    fn masked(&self, bytes: &[u8]) -> Vec<u8> {
        let (mut kept, mut at) = (Vec::new(), 0);
        for part in self.volatile(bytes) {
            kept.extend(bytes.get(at..part.start).unwrap_or_default());
            at = at.max(part.end);
        }
        kept.extend(&bytes[at..]);
        kept
    }
}

/// The bytes of a string in LLVM's assembly language.
fn unescaped(text: &str) -> Option<Vec<u8>> {
    let (mut bytes, mut rest) = (Vec::new(), text);
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let (byte, length) = if escape.starts_with('\\') {
            (b'\\', 1)
        } else {
            (u8::from_str_radix(escape.get(..2)?, 16).ok()?, 2)
        };
        bytes.push(byte);
        rest = &escape[length..];
    }
    bytes.extend(rest.bytes());
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_ids_in_a_kernel_name_and_the_prefix_of_a_path_may_differ() {
        let same = |local: &str, remote: &str| {
            is_same_object(local.as_bytes(), remote.as_bytes(), Path::new("flang"))
        };
        assert!(same(
            "__omp_offloading_fe00_98c4f6_s_l6",
            "__omp_offloading_1f_1a_s_l6"
        ));
        assert!(!same(
            "__omp_offloading_fe00_98c4f6_s_l6",
            "__omp_offloading_1f_1a_s_l7"
        ));
        assert!(same(
            "\0/home/a.f90",
            "\0/worker/7/fortmod-inputs/home/a.f90"
        ));
        assert!(!same(
            "\0/home/a.f90",
            "\0/worker/7/fortmod-inputs/home/b.f90"
        ));
        assert!(!same("_QQclX41", "_QQclX42"));
    }

    #[test]
    fn real_objects_may_differ_in_the_inode_and_not_in_the_device_code() {
        const SOURCE: &str = "subroutine s(x)\n!$omp target map(x)\n#ifdef __x86_64__\nx = 1\n#else\nx = VALUE\n#endif\n!$omp end target\nend\n";
        let folder = tempfile::tempdir().unwrap();
        for flags in [
            "--offload-arch=gfx90a -g",
            "--offload-arch=gfx90a -O2 -flto",
            "--offload-arch=sm_52 -O2",
        ] {
            let [first, second, changed] = [2, 2, 3].map(|value| {
                files::write_atomically(&folder.path().join("s.F90"), SOURCE.as_bytes()).unwrap();
                let command =
                    format!("flang-22 -fopenmp -nogpulib {flags} -DVALUE={value} -c s.F90");
                process::ask_successfully(&words::owned(command.split(' ')), folder.path(), None)
                    .unwrap();
                files::read(&folder.path().join("s.o")).unwrap()
            });
            assert_ne!(first, second);
            assert!(
                is_same_object(&first, &second, "flang-22".as_ref()),
                "{flags}"
            );
            assert!(
                !is_same_object(&first, &changed, "flang-22".as_ref()),
                "{flags}"
            );
        }
    }

    #[test]
    fn escapes_are_undone() {
        assert_eq!(unescaped(r"a\00\\\FFb").unwrap(), b"a\0\\\xffb");
    }
}
