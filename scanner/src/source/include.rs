//! Both kinds of include: recognising the line, finding the file, and limits.

use super::{
    MissingInclude,
    files::Included,
    lines::{skip_blanks, split_while, strip_prefix_ignoring_case},
    macros::Macros,
    options::Step,
    reader::Reader,
    reader_state::IncludeKind,
    with_stack,
};
use crate::{Diagnostic, Result, toolchain::dialect::Form};
use std::{
    ffi::OsStr,
    mem::{replace, take},
    os::unix::ffi::OsStrExt,
    path::Path,
    sync::Arc,
};

/// As in GCC.
const MAX_DEPTH: usize = 200;
const MAX_COUNT: usize = 100_000;
const MAX_TOTAL_MIB: usize = 1024;

fn include_line(line: &[u8], has_inner_blanks: bool) -> Option<Vec<u8>> {
    let mut rest = skip_blanks(line);
    if !has_inner_blanks {
        rest = skip_blanks(strip_prefix_ignoring_case(rest, "include")?);
    } else {
        for letter in b"include" {
            let (first, after) = rest.split_first()?;
            rest = (first | 0x20 == *letter).then(|| skip_blanks(after))?;
        }
    }
    if let (_, [b'_', after @ ..]) = split_while(rest, |byte| byte.is_ascii_digit()) {
        rest = after;
    }
    let (&quote, mut rest) = rest.split_first().filter(|(q, _)| b"'\"".contains(q))?;
    let mut name = Vec::new();
    loop {
        let (part, after) = split_while(rest, |byte| byte != quote);
        name.extend_from_slice(part);
        match after.get(1..)? {
            [again, after @ ..] if *again == quote => rest = after,
            _ => return Some(name),
        }
        name.push(quote);
    }
}

impl Reader<'_> {
    /// The name in a Fortran `include` line.
    #[inline]
    pub fn include_line(&self, line: &[u8]) -> Option<Vec<u8>> {
        let [b'i' | b'I', second, ..] = skip_blanks(line) else {
            return None;
        };
        let may_be = matches!(second, b'n' | b'N' | b' ' | b'\t');
        may_be.then(|| include_line(line, self.is_integrated || self.kind.form == Form::Fixed))?
    }

    /// Takes a line in a branch that is turned off.
    #[inline]
    pub fn inactive_line(&mut self, line: &[u8]) {
        if let Some(name) = self.include_line(line) {
            self.note_inactive_include(&name);
        }
    }

    pub fn note_inactive_include(&mut self, name: &[u8]) {
        if self.inclusions.depth() == 0 {
            self.inactive_includes
                .push(String::from_utf8_lossy(name).into());
        }
    }

    pub fn include(&mut self, name: &[u8], kind: IncludeKind) -> Result<()> {
        let at = self.location(self.place);
        let found = self.find(Path::new(OsStr::from_bytes(name)), kind);
        let Some((file, next_step)) =
            found.map_err(|fault| fault.at(at.clone(), "included here"))?
        else {
            self.recording = None;
            let name = String::from_utf8_lossy(name).into_owned();
            if !self.missing_includes.iter().any(|known| known.name == name) {
                self.missing_includes.push(MissingInclude { name, at });
            }
            return self.count_inclusion(0);
        };
        let index = self.file_index(&file.path);
        if let Some(recording) = &mut self.recording {
            recording.includes.push(file.path.clone());
        }
        if kind != IncludeKind::Line && self.inclusions.read_once.contains(&index) {
            return Ok(());
        } else if self.inclusions.depth() == MAX_DEPTH {
            return Err(self.too_deep());
        }
        self.count_inclusion(file.text.len())?;
        self.before_macros_change()?;
        let (place, form, margin) = (self.place, self.kind.form, self.fixed_length);
        let front_end_file = self.inclusions.front_end_file;
        if kind == IncludeKind::Line {
            self.inclusions.front_end_file = index;
        }
        self.inclusions.open.push(place);
        self.place.file = index;
        let outer = (
            take(&mut self.line_shift),
            replace(&mut self.inclusions.next_step, next_step),
        );
        with_stack(|| match kind {
            IncludeKind::Line if self.options.language.include_lines_share_macros => {
                self.read_file(&file.text, true)
            }
            IncludeKind::Line if self.expands_statements() => self.read_with_own_macros(&file),
            IncludeKind::Line => self.read_file(&file.text, false),
            _ => self.read_header(&file),
        })?;
        // What fpp includes is part of the includer, for the front end.
        if kind == IncludeKind::Line || !self.has_fpp() {
            if self.kind.form != form {
                self.end_statement()?;
            }
            (self.kind.form, self.fixed_length) = (form, margin);
        }
        self.inclusions.front_end_file = front_end_file;
        self.inclusions.open.pop();
        (self.line_shift, self.inclusions.next_step) = outer;
        self.place = place;
        Ok(())
    }

    /// A file that is found counts as an include, since the source changes if it goes.
    pub fn has_include(&mut self, name: &[u8], kind: IncludeKind) -> Result<bool> {
        self.recording = None;
        let found = self.find(Path::new(OsStr::from_bytes(name)), kind)?;
        Ok(found.map(|(file, _)| self.file_index(&file.path)).is_some())
    }

    /// The index of `path` in `self.files`, to which it is added if it is new.
    pub fn file_index(&mut self, path: &Arc<Path>) -> usize {
        let known = (self.files.iter()).position(|known| known.as_os_str() == path.as_os_str());
        known.unwrap_or_else(|| {
            self.files.push(path.clone());
            self.files.len() - 1
        })
    }

    /// Macros pass neither into nor out of a file that an `include` line names. flang preprocesses
    /// it on its own, and fpp never sees it.
    fn read_with_own_macros(&mut self, file: &Included) -> Result<()> {
        let mut inner = Macros::new(None, self.macros.words);
        for name in [
            "__FILE__",
            "__LINE__",
            "__DATE__",
            "__TIME__",
            "__TIMESTAMP__",
            "__COUNTER__",
            "_CUDA",
        ] {
            if self.is_integrated
                && let Some(definition) = self.macros.get(name.as_bytes())
            {
                inner.define(&[name.as_bytes(), b" ", &definition.body].concat());
            }
        }
        let outer = replace(&mut self.macros, inner);
        self.read_file(&file.text, self.is_integrated)?;
        self.before_macros_change()?;
        self.joiner.expanded = self.joiner.text.len();

        self.macros = outer;
        Ok(())
    }

    /// The file, and where an `#include_next` in it goes on.
    fn find(&mut self, name: &Path, kind: IncludeKind) -> Result<Option<(Arc<Included>, usize)>> {
        let search = &self.options.search;
        let steps = match kind {
            IncludeKind::Line => &search.line,
            IncludeKind::Quoted => &search.quoted,
            IncludeKind::Angled => &search.angled,
            IncludeKind::Next => &search.angled[self.inclusions.next_step..],
        };
        for (index, step) in steps.iter().enumerate() {
            let folder = match step {
                Step::Includer => self.files[self.place.file].parent(),
                Step::FrontEndFile => self.files[self.inclusions.front_end_file].parent(),
                Step::Source => self.files[0].parent(),
                Step::Folder(folder) => {
                    self.inclusions.used_search_path = true;
                    Some(folder.as_path())
                }
            };
            if let Some(file) = self
                .scanner
                .includes
                .get(folder.unwrap_or(Path::new("/")), name)?
            {
                let steps_left = steps.len() - index - 1;
                return Ok(Some((file, search.angled.len().saturating_sub(steps_left))));
            }
        }
        self.inclusions.used_search_path = true;
        Ok(None)
    }

    fn count_inclusion(&mut self, bytes: usize) -> Result<()> {
        self.inclusions.count += 1;
        self.inclusions.bytes += bytes;
        if self.inclusions.count <= MAX_COUNT && self.inclusions.bytes <= MAX_TOTAL_MIB << 20 {
            return Ok(());
        }
        let message = format!(
            "{} goes past the limit of {MAX_COUNT} includes or {MAX_TOTAL_MIB} MiB of included text",
            self.files[0].display()
        );
        Err(Diagnostic::fault(message)
            .at(self.location(self.place), "")
            .help("guard files that are included many times with #ifndef"))
    }

    /// A file may include itself under a guard, so only the depth shows that a loop is endless.
    fn too_deep(&self) -> Diagnostic {
        let open = &self.inclusions.open;
        let Some(start) = open.iter().rposition(|place| place.file == self.place.file) else {
            return Diagnostic::fault(format!("includes nest past the limit of {MAX_DEPTH}"))
                .at(self.location(self.place), "")
                .help("include some of these files from the source itself");
        };
        let mut cycle = open[start..].to_vec();
        let first = (0..cycle.len()).min_by_key(|&index| cycle[index].file);
        cycle.rotate_left(first.unwrap_or(0));
        let names: Vec<_> = (cycle.iter().chain(&cycle[..1]))
            .map(|place| self.files[place.file].display().to_string())
            .collect();
        let fault = Diagnostic::fault(format!("include loop: {}", names.join(" -> ")))
            .help("remove one of these includes, or guard the file with #ifndef");
        (cycle.iter()).fold(fault, |fault, place| fault.at(self.location(*place), ""))
    }
}
