//! Comments that are not: conditional lines and directives.

use super::{
    lines::{is_blank, skip_blanks, split_while, strip_prefix_ignoring_case},
    reader::Reader,
};
use crate::{Result, toolchain::dialect::Form};

impl Reader<'_> {
    /// What follows the sentinel of an active conditional line. `comment` follows the `!`.
    pub fn after_conditional_sentinel<'a>(&self, comment: &'a [u8]) -> Option<&'a [u8]> {
        let language = &self.options.language;
        let after =
            |sentinel, is_on: bool| strip_prefix_ignoring_case(comment, sentinel).filter(|_| is_on);
        match comment.first()? {
            b'$' => after("$", language.openmp()),
            b'@' if self.options.dialect.accelerator_lines => {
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

    /// Obeys `!dir$ free` and `!dir$ fixed`.
    pub fn switch_form(&mut self, comment: &[u8]) -> Result<()> {
        let Some((free, fixed)) = self.options.dialect.form_directives else {
            return Ok(());
        };
        let Some(rest) = strip_prefix_ignoring_case(comment, "dir$") else {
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
