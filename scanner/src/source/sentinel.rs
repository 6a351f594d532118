//! Lines that look like comments but that the compiler reads: conditional lines and directives.

use super::{
    lines::{is_blank, skip_blanks, split_while, strip_prefix_ignoring_case},
    reader::Reader,
    selection::Selection,
};
use crate::{Result, toolchain::dialect::Form};

impl Reader<'_> {
    /// What follows the sentinel of an active conditional line. `comment` follows the `!`.
    pub fn after_conditional_sentinel<'a>(&self, comment: &'a [u8]) -> Option<&'a [u8]> {
        let language = &self.options.language;
        let after =
            |sentinel, is_on: bool| strip_prefix_ignoring_case(comment, sentinel).filter(|_| is_on);
        match comment.first()? {
            b'$' => after("$", language.has_openmp_lines()),
            b'@' if language.accelerator_lines => {
                after("@acc", language.openacc).or_else(|| after("@cuf", self.kind.cuda))
            }
            _ => None,
        }
    }

    /// The sentinel of an active directive, and what follows it.
    pub fn directive_sentinel<'a>(&self, comment: &'a [u8]) -> Option<(&'static str, &'a [u8])> {
        let language = &self.options.language;
        let by_flag = [
            ("$omp", language.openmp()),
            ("$acc", language.openacc),
            ("$cuf", self.kind.cuda),
        ];
        let by_flag = by_flag
            .into_iter()
            .filter_map(|(s, is_on)| is_on.then_some(s));
        by_flag
            .chain(self.options.dialect.directive_sentinels.iter().copied())
            .find_map(|sentinel| Some((sentinel, strip_prefix_ignoring_case(comment, sentinel)?)))
    }

    /// Whether `!DIR$ IF` lets the compiler see the current line.
    #[inline]
    pub fn is_selected(&self) -> bool {
        self.selection.as_ref().is_none_or(Selection::is_active)
    }

    /// Takes a line that `!DIR$ IF` leaves out, and that may be the directive which ends that.
    pub fn unselected_line(&mut self, line: &[u8]) {
        let comment = match (self.kind.form, line, skip_blanks(line)) {
            (Form::Fixed, [b'c' | b'C' | b'*', comment @ ..], _) | (_, _, [b'!', comment @ ..]) => {
                comment
            }
            _ => return self.inactive_line(line),
        };
        if let Some((sentinel, rest)) = self.directive_sentinel(comment) {
            self.select(sentinel, rest);
        }
    }

    fn select(&mut self, sentinel: &str, directive: &[u8]) {
        if let Some(selection) = &mut self.selection
            && sentinel.ends_with('$')
        {
            selection.obey(directive);
        }
    }

    /// Obeys the directives that change how the source is read. `rest` follows the sentinel.
    pub fn obey_directive(&mut self, sentinel: &str, rest: &[u8]) -> Result<()> {
        self.select(sentinel, rest);
        let form_directives = self.options.dialect.form_directives;
        let Some((free, fixed)) = form_directives.filter(|_| sentinel.ends_with('$')) else {
            return Ok(());
        };
        let (word, rest) = split_while(skip_blanks(rest), |byte| !is_blank(byte) && byte != b'!');
        let forms = [(free, Form::Free), (fixed, Form::Fixed)];
        let named = forms
            .iter()
            .find(|(name, _)| word.eq_ignore_ascii_case(name.as_bytes()));
        if let (Some((_, form)), [] | [b'!', ..]) = (named, skip_blanks(rest)) {
            self.end_statement()?;
            self.kind.form = *form;
        }
        Ok(())
    }
}
