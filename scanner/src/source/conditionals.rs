//! Which branch of each open conditional is taken: of `#if`, or of `!DIR$ IF`.

#[derive(Clone, Copy, PartialEq, Eq)]
enum Branch {
    Taken,
    /// No branch has been taken yet.
    Waiting,
    /// One was taken, or the whole conditional is skipped.
    Done,
}

#[derive(Default)]
pub struct Conditionals(Vec<Branch>);

impl Conditionals {
    /// Whether the current line is compiled.
    #[inline]
    pub fn is_active(&self) -> bool {
        matches!(self.0.last(), None | Some(Branch::Taken))
    }

    /// Whether the condition of the next branch counts.
    pub fn is_waiting(&self) -> bool {
        self.0.last() == Some(&Branch::Waiting)
    }

    pub fn open(&mut self, holds: bool) {
        self.0.push(match (self.is_active(), holds) {
            (false, _) => Branch::Done,
            (true, true) => Branch::Taken,
            (true, false) => Branch::Waiting,
        });
    }

    pub fn next_branch(&mut self, holds: bool) {
        if let Some(branch) = self.0.last_mut() {
            *branch = match (*branch, holds) {
                (Branch::Waiting, true) => Branch::Taken,
                (Branch::Waiting, false) => Branch::Waiting,
                _ => Branch::Done,
            };
        }
    }

    pub fn close(&mut self) {
        self.0.pop();
    }
}
