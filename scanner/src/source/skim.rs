//! Skips the comments and statements that cannot matter, at the speed of finding line ends.
//!
//! On meeting anything unusual it goes back to the start of the statement, and leaves that to
//! the other stages. So it decides how fast a scan is, and never what the scan finds.

mod fixed;
mod free;
mod sieve;

use super::{lines::Lines, reader::Reader, reader_state::Skimmed};
use crate::{Result, toolchain::dialect::Form};

/// Whether a comment, after its first character, is sure to hold no sentinel.
#[inline]
pub fn is_plain(comment: &[u8]) -> bool {
    !matches!(
        comment,
        [b'$' | b'@', ..] | [_, _, b'$', ..] | [_, _, _, b'$', ..]
    )
}

impl Reader<'_> {
    /// `is_active` is false in a branch of `#if` that is turned off, and `separate_pass` says
    /// whether a preprocessor sees the comments too.
    pub fn skim(
        &mut self,
        lines: &mut Lines,
        skimmed: &mut Skimmed,
        is_active: bool,
        separate_pass: bool,
    ) -> Result<()> {
        let rest = lines.rest();
        // While a header is recorded, each line has to show that it is no code.
        let may_skim = self.skims && self.recording.is_none();
        if !may_skim || rest.len() >= skimmed.stopped_at || rest.starts_with(b"#") {
            return Ok(());
        }
        match self.kind.form {
            _ if !is_active => lines.advance(free::inactive_length(rest)),
            _ if !self.is_selected() => {}
            Form::Fixed => self.skim_fixed(lines, &mut skimmed.quiet, separate_pass)?,
            Form::Free if self.joiner.is_continued => {}
            Form::Free => {
                let length = self.dispensable_length(rest, separate_pass);
                skimmed.stopped_at = rest.len() - length;
                lines.advance(free::statement_start(&rest[..length]));
            }
        }
        Ok(())
    }
}
