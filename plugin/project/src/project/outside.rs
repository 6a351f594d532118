//! What the libraries from outside the project define and call.
//!
//! A linker takes an object out of an archive only for a symbol that is undefined at that moment.
//! So a procedure that only an outside library calls, such as LAPACK's `xerbla`, would stay behind.
//! The object of such a procedure is put on the link's command line instead.

use super::{Product, ProductKind, c_symbols::CSymbols};
use crate::settings::Settings;
use fortmod_probe::{
    Compiler,
    runtime::{self, Library},
};
use fortmod_scanner::{
    CompilerArgs, Family, IndexVec, Result,
    modules::graph::{ScopeId, Unit},
};
use object::{
    Endianness, Object, ObjectSymbol, elf,
    read::{
        archive::ArchiveFile,
        elf::{Dyn, ElfFile64},
    },
};
use std::{
    collections::HashSet,
    fs::File,
    path::{Path, PathBuf},
};

/// With one of these, code that is loaded later may call anything in the program.
const EXPORTS_ALL: [&str; 3] = ["-rdynamic", "export-dynamic", "-Wl,-E"];

#[derive(Default)]
pub struct OutsideSymbols {
    pub defined: HashSet<String>,
    called: HashSet<String>,
    /// A library could not be found or read, so it may call anything.
    is_incomplete: bool,
    read: HashSet<PathBuf>,
}

/// The flags of all links together.
fn link_words<'a>(
    settings: &'a Settings,
    products: &'a [Product],
) -> impl Iterator<Item = &'a String> {
    let own = products
        .iter()
        .flat_map(|product| product.flags.iter().chain(&product.link_flags));
    own.chain(&settings.link_flags)
        .chain(&settings.link_libraries)
}

/// `read` gives the symbols. It is only called if there may be such a source.
pub fn called_sources(
    settings: &Settings,
    products: &IndexVec<ScopeId, Product>,
    units: &[Unit],
    read: impl Fn(&IndexVec<ScopeId, Product>) -> OutsideSymbols,
) -> HashSet<PathBuf> {
    let is_archive = |product: &Product| product.kind == ProductKind::Static;
    let defines = |unit: &&Unit| {
        !(unit.scans[0].external_procedures.is_empty() && unit.scans[0].binding_labels.is_empty())
    };
    let fortran: Vec<_> = units
        .iter()
        .filter(|unit| is_archive(&products[unit.scope]))
        .filter(defines)
        .collect();
    let c: Vec<_> = products
        .iter()
        .filter(|product| is_archive(product))
        .flat_map(|product| &product.c_sources)
        .collect();
    let words = || link_words(settings, &products.raw);
    let has_wrapper = || {
        units
            .first()
            .is_some_and(|unit| !unit.context.toolchain.targets[0].flags.is_empty())
    };
    let names_library = |word: &String| {
        !word.starts_with('-')
            || ["-l", "-Wl,", "-rdynamic"]
                .iter()
                .any(|start| word.starts_with(start))
    };
    if (fortran.is_empty() && c.is_empty())
        || products.iter().all(is_archive)
        || !(words().any(names_library) || has_wrapper())
    {
        return HashSet::new();
    }
    let outside = read(products);
    let endings = match words().any(|word| word.contains("underscor")) {
        true => &["", "_", "__"][..],
        false => &["_"],
    };
    let is_called = |unit: &&Unit| {
        let scan = &unit.scans[0];
        let mut symbols = scan
            .external_procedures
            .iter()
            .flat_map(|(name, _)| endings.iter().map(move |end| format!("{name}{end}")));
        symbols.any(|symbol| outside.knows(&symbol))
            || scan
                .binding_labels
                .iter()
                .any(|(label, _)| outside.knows(label))
    };
    let fortran = fortran
        .into_iter()
        .filter(is_called)
        .map(|unit| &unit.source);
    let is_called = |path: &&PathBuf| {
        CSymbols::of(path)
            .functions
            .iter()
            .any(|name| name != "main" && outside.knows(name))
    };
    let called: HashSet<_> = fortran
        .chain(c.iter().map(|source| &source.path).filter(is_called))
        .cloned()
        .collect();
    tracing::debug!(?called, "linked directly, for outside libraries");
    called
}

impl OutsideSymbols {
    /// Covers the compiler's runtime and the C library too.
    pub fn of(
        settings: &Settings,
        compiler: &Compiler,
        family: Family,
        products: &[Product],
    ) -> Self {
        let mut symbols = Self::default();
        let words: Vec<_> = link_words(settings, products).collect();
        let libraries = || -> Result<_> {
            let mut args = CompilerArgs::parse(family, &words, &settings.flags_folder)?;
            let mut seen = HashSet::new();
            args.arguments.retain(|argument| {
                ["", "-l", "-L", "-static"].contains(&&*argument.option)
                    || argument.option.starts_with("-Wl,")
            });
            args.arguments
                .retain(|argument| seen.insert(argument.clone()));
            // `runtime::ask` leaves out `-lc`, as every link has it.
            Ok(runtime::ask(compiler, &args.followed_by(&["-l:libc.so"])?)?.libraries)
        };
        match libraries() {
            Ok(libraries) => libraries.iter().for_each(|library| match library {
                Library::File(path) => symbols.add_file(path),
                _ => symbols.is_incomplete = true,
            }),
            Err(_) => symbols.is_incomplete = true,
        }
        symbols.is_incomplete |= words
            .iter()
            .any(|word| EXPORTS_ALL.iter().any(|flag| word.contains(flag)));
        symbols
    }

    fn knows(&self, symbol: &str) -> bool {
        self.is_incomplete || self.called.contains(symbol) || self.defined.contains(symbol)
    }

    fn add_file(&mut self, path: &Path) {
        if self.read.insert(path.into()) && self.try_file(path).is_none() {
            tracing::debug!(?path, "cannot read the symbols");
            self.is_incomplete = true;
        }
    }

    fn try_file(&mut self, path: &Path) -> Option<()> {
        // SAFETY: The linker maps these files too, so nothing may change them during a build.
        let map = unsafe { memmap2::Mmap::map(&File::open(path).ok()?) }.ok()?;
        let data = &map[..];
        let folder = path.parent()?;
        if let Ok(archive) = ArchiveFile::parse(data) {
            for member in archive.members() {
                self.add_object(&ElfFile64::parse(member.ok()?.data(data).ok()?).ok()?);
            }
        } else if let Ok(object) = ElfFile64::parse(data) {
            self.add_object(&object);
            let real = path.canonicalize().ok()?;
            for name in needed_libraries(&object).unwrap_or_default() {
                let beside = [folder.join(&name), real.with_file_name(&name)];
                beside
                    .iter()
                    .filter(|path| path.is_file())
                    .take(1)
                    .for_each(|path| self.add_file(path));
            }
        } else {
            // A linker script, as libm.so is, names the real libraries.
            let script = std::fs::read_to_string(path)
                .ok()
                .filter(|text| text.contains("GROUP") || text.contains("INPUT"))?;
            let named = script
                .split([' ', '\n', '(', ')', ','])
                .map(|word| folder.join(word));
            named
                .filter(|path| path.is_file())
                .for_each(|path| self.add_file(&path));
        }
        Some(())
    }

    fn add_object(&mut self, object: &ElfFile64<Endianness>) {
        let is_shared = object.dynamic_symbols().next().is_some();
        let symbols = if is_shared {
            object.dynamic_symbols()
        } else {
            object.symbols()
        };
        for symbol in symbols.filter(|symbol| symbol.is_global()) {
            let names = if symbol.is_undefined() {
                &mut self.called
            } else {
                &mut self.defined
            };
            names.extend(symbol.name().map(String::from));
        }
    }
}

fn needed_libraries(object: &ElfFile64<Endianness>) -> Option<Vec<String>> {
    let (endian, data, sections) = (object.endian(), object.data(), object.elf_section_table());
    let (entries, index) = sections.dynamic(endian, data).ok()??;
    let strings = sections.strings(endian, data, index).ok()?;
    let needed = entries
        .iter()
        .filter(|entry| entry.tag32(endian) == Some(elf::DT_NEEDED));
    let names = needed.filter_map(|entry| entry.string(endian, strings).ok());
    Some(
        names
            .map(|name| String::from_utf8_lossy(name).into())
            .collect(),
    )
}
