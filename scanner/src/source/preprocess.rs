//! Preprocessor directives, and the lines of a C preprocessor that runs before the front end.

use super::{
    condition::{self, Arithmetic, Fault, MAX_NESTING},
    conditionals::Conditionals,
    expand::Ending,
    lines::{Lines, is_word, is_word_start, skip_blanks, split_while},
    macros::SEAM,
    quotes::Quotes,
    reader::Reader,
    reader_state::IncludeKind,
};
use crate::{
    Diagnostic, Result,
    toolchain::dialect::{Form, Preprocessor},
};
use memchr::{memchr, memchr_iter};
use std::borrow::Cow;

impl Reader<'_> {
    /// Takes a line through a preprocessor that knows no Fortran, and passes on the result.
    pub fn preprocess_line(
        &mut self,
        line: &[u8],
        lines: &mut Lines,
        conditionals: &mut Conditionals,
    ) -> Result<()> {
        let preprocessor = self.options.dialect.preprocessor;
        let is_traditional = preprocessor == Preprocessor::Traditional;
        if let [b'#', directive @ ..] = if is_traditional {
            line
        } else {
            skip_blanks(line)
        } {
            return self.directive(directive, lines, conditionals);
        }
        let is_left_alone =
            self.options.language.keeps_comments || (!is_traditional && has_fortran_comment(line));
        let line = if is_left_alone {
            line.into()
        } else {
            logical_line(line, lines, preprocessor)
        };
        if !conditionals.is_active() {
            self.inactive_line(&line);
            return Ok(());
        } else if matches!(line, Cow::Borrowed(_)) && !self.macros.occur_in(&line) {
            return self.source_line(&line, lines);
        }
        let mut line = line.into_owned();
        let mut expanded = Vec::with_capacity(2 * line.len());
        loop {
            let goes_on = match self.expand(&line, false, &mut expanded)? {
                Ending::Complete => false,
                Ending::BeforeArguments => lines.rest().trim_ascii_start().starts_with(b"("),
                Ending::InArguments => memchr(b')', lines.rest()).is_some(),
            };
            if !goes_on {
                return self.source_line(&expanded, lines);
            }
            expanded.clear();
            while let Some(next) = lines.next() {
                line.push(b' ');
                line.extend_from_slice(&logical_line(next, lines, preprocessor));
                if next.contains(&b')') {
                    break;
                }
            }
        }
    }

    /// What follows `#`, if the line is a directive to a preprocessor that knows the source form.
    #[inline]
    pub fn indented_directive<'a>(&self, line: &'a [u8]) -> Option<&'a [u8]> {
        let directive = skip_blanks(line).strip_prefix(b"#")?;
        let is_continuation = self.kind.form == Form::Fixed && line.starts_with(b"     #");
        (!is_continuation).then_some(directive)
    }

    /// A line marker is no sign that a source needs preprocessing.
    pub fn note_directive(&mut self, directive: &[u8]) {
        let (name, _) = split_while(skip_blanks(directive), is_word);
        let is_named = name.first().is_some_and(|&first| is_word_start(first));
        self.has_directives |= self.inclusions.depth() == 0 && is_named && name != b"line";
    }

    /// Obeys a directive. One that the compiler will reject is left for the compiler to report.
    pub fn directive(
        &mut self,
        directive: &[u8],
        lines: &mut Lines,
        conditionals: &mut Conditionals,
    ) -> Result<()> {
        let line = if self.has_fpp() {
            self.fpp_directive(directive, lines)
        } else {
            logical_line(directive, lines, self.options.dialect.preprocessor)
        };
        let text = split_while(&line, |byte| matches!(byte, b' ' | b'\t' | SEAM)).1;
        self.note_directive(text);
        let (name, rest) = split_while(text, is_word);
        let mut lower = [0; 12];
        let Some(lower) = lower.get_mut(..name.len()) else {
            return Ok(());
        };
        lower.copy_from_slice(name);
        // fpp knows `#else` and `#ELSE`, but not `#Else`.
        if self.is_integrated || (self.has_fpp() && !name.iter().any(u8::is_ascii_lowercase)) {
            lower.make_ascii_lowercase();
        }
        match (&*lower, conditionals.is_active()) {
            (b"if" | b"ifdef" | b"ifndef", is_active) => {
                conditionals.open(is_active && self.holds(lower, rest)?);
            }
            (b"elifdef" | b"elifndef", _) if !self.options.language.elifdef => {}
            (b"elif" | b"elifdef" | b"elifndef" | b"else", _) => {
                let holds = conditionals.is_waiting() && self.holds(lower, rest)?;
                conditionals.next_branch(holds);
            }
            (b"endif", _) => conditionals.close(),
            (b"define", true) => {
                self.before_macros_change()?;
                self.macros.define(rest);
            }
            (b"undef", true) => {
                self.before_macros_change()?;
                let (name, excess) = self.first_word(rest);
                // flang ignores an `#undef` with text after the name.
                if !self.is_integrated || matches!(skip_blanks(excess), [] | [b'!', ..]) {
                    self.macros.undefine(name);
                }
            }
            (b"include", true) => self.include_directive(&spaced(rest), false)?,
            (b"include", false) => {
                if let Some((name, _)) = included_name(skip_blanks(rest)) {
                    self.note_inactive_include(name);
                }
            }
            (b"include_next", true) => self.include_directive(&spaced(rest), true)?,
            (b"pragma", true) => self.pragma(rest),
            (b"line", true) => self.renumber(split_while(skip_blanks(rest), is_word).0, lines),
            ([b'0'..=b'9', ..], true) => self.renumber(name, lines),
            _ => {}
        }
        Ok(())
    }

    /// A statement that may yet be continued gets the macros of the lines it was written on.
    pub fn before_macros_change(&mut self) -> Result<()> {
        if self.expands_statements() {
            self.expand_joined()?;
        }
        Ok(())
    }

    /// Whether the condition of a branch holds.
    fn holds(&mut self, directive: &[u8], rest: &[u8]) -> Result<bool> {
        let name = self.first_word(rest).0;
        Ok(match directive {
            b"else" => true,
            b"ifdef" | b"elifdef" => self.macros.get(name).is_some(),
            b"ifndef" | b"elifndef" => self.macros.get(name).is_none(),
            _ => self.condition(&spaced(rest))?,
        })
    }

    fn condition(&mut self, text: &[u8]) -> Result<bool> {
        let mut expanded = Vec::with_capacity(text.len());
        self.expand(text, true, &mut expanded)?;
        self.answer_has_include(&mut expanded)?;
        let arithmetic = match self.options.dialect.preprocessor {
            Preprocessor::Traditional | Preprocessor::Separate => Arithmetic::C,
            Preprocessor::Integrated if self.options.language.bitwise_logic => {
                Arithmetic::FlangWithBitwiseLogic
            }
            Preprocessor::Integrated => Arithmetic::Flang,
            Preprocessor::Fpp => Arithmetic::Fpp,
        };
        match condition::evaluate(&expanded, arithmetic) {
            Ok(holds) => Ok(holds),
            Err(Fault::Malformed) => Ok(false),
            Err(Fault::TooDeep) => {
                let message = format!("an #if expression nests past the limit of {MAX_NESTING}");
                Err(Diagnostic::fault(message)
                    .at(self.location(self.place), "")
                    .help("split the condition over several directives"))
            }
        }
    }

    /// Puts 1 or 0 in the place of each `__has_include(FILE)` of a condition.
    fn answer_has_include(&mut self, condition: &mut Vec<u8>) -> Result<()> {
        const OPERATOR: &[u8] = b"__has_include";
        while let Some(start) = memchr::memmem::find(condition, OPERATOR)
            && self.macros.get(OPERATOR).is_some()
            && let [b'(', operand @ ..] = skip_blanks(&condition[start + OPERATOR.len()..])
            && let Some((name, kind)) = included_name(skip_blanks(operand))
            && let Some(after_name) = skip_blanks(operand).get(name.len() + 2..)
            && let [b')', rest @ ..] = skip_blanks(after_name)
        {
            let end = condition.len() - rest.len();
            let answer = if self.has_include(name, kind)? {
                b" 1 "
            } else {
                b" 0 "
            };
            condition.splice(start..end, *answer);
        }
        Ok(())
    }

    fn first_word<'a>(&self, text: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        self.macros
            .words
            .split(self.macros.words.skip_to_word(text).1)
    }

    fn pragma(&mut self, text: &[u8]) {
        self.recording = None;
        let (pragma, rest) = self.first_word(text);
        let name = self.first_word(rest).0;
        match pragma {
            b"once" => self.inclusions.read_once.push(self.place.file),
            b"push_macro" => self.macros.save(name),
            b"pop_macro" => self.macros.restore(name),
            _ => {}
        }
    }

    fn renumber(&mut self, digits: &[u8], lines: &Lines) {
        if let Ok(next) = String::from_utf8_lossy(digits).parse::<u32>() {
            self.line_shift = next.wrapping_sub(lines.number + 1);
        }
    }

    fn include_directive(&mut self, text: &[u8], is_next: bool) -> Result<()> {
        let mut expanded = Vec::new();
        let mut text = skip_blanks(text);
        if text.first().is_some_and(|&first| is_word_start(first)) {
            self.expand(text, false, &mut expanded)?;
            text = skip_blanks(&expanded);
        }
        match included_name(text) {
            Some((name, _)) if is_next => self.include(name, IncludeKind::Next),
            Some((name, kind)) => self.include(name, kind),
            None => Ok(()),
        }
    }
}

/// Reads `"name"` or `<name>`.
fn included_name(text: &[u8]) -> Option<(&[u8], IncludeKind)> {
    let (kind, close) = match text.first()? {
        b'<' => (IncludeKind::Angled, b'>'),
        &quote @ (b'"' | b'\'') => (IncludeKind::Quoted, quote),
        _ => return None,
    };
    Some((split_while(&text[1..], |byte| byte != close).0, kind))
}

/// Outside `#define`, a comment in a directive counts as a blank.
fn spaced(text: &[u8]) -> Cow<'_, [u8]> {
    if !text.contains(&SEAM) {
        return text.into();
    }
    let blank_for_seam = |&byte| if byte == SEAM { b' ' } else { byte };
    text.iter().map(blank_for_seam).collect()
}

/// `line` without C comments, joined with the lines that a comment or a backslash draws in.
fn logical_line<'a>(
    line: &'a [u8],
    lines: &mut Lines,
    preprocessor: Preprocessor,
) -> Cow<'a, [u8]> {
    let opens_comment = |slash: usize| line.get(slash + 1) == Some(&b'*');
    if without_backslash(line).is_none() && !memchr_iter(b'/', line).any(opens_comment) {
        return line.into();
    }
    let mut out = Vec::with_capacity(line.len());
    let mut quotes = Quotes::new(preprocessor);
    let mut rest = line;
    loop {
        let continued = without_backslash(rest);
        let text = continued.unwrap_or(rest);
        let comment =
            (0..text.len()).find(|&at| !quotes.step(text[at]) && text[at..].starts_with(b"/*"));
        out.extend_from_slice(&text[..comment.unwrap_or(text.len())]);
        let next = match comment {
            Some(at) => {
                // flang reads on within a name: `x/**/y` is the name `xy`.
                if preprocessor != Preprocessor::Integrated {
                    out.push(SEAM);
                }
                lines.after_c_comment(&rest[at + 2..])
            }
            None => continued.and_then(|_| lines.next()),
        };
        match next {
            Some(next) => rest = next,
            None => return out.into(),
        }
    }
}

/// Whether a `!` outside quotes comes before any C comment.
fn has_fortran_comment(line: &[u8]) -> bool {
    let mut quotes = Quotes::new(Preprocessor::Separate);
    let starts_comment =
        |&at: &usize| !quotes.step(line[at]) && (line[at] == b'!' || line[at..].starts_with(b"/*"));
    (0..line.len())
        .find(starts_comment)
        .is_some_and(|at| line[at] == b'!')
}

fn without_backslash(line: &[u8]) -> Option<&[u8]> {
    line.trim_ascii_end().strip_suffix(b"\\")
}
