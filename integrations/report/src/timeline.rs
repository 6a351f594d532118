//! When each step of a build runs.

use serde::Serialize;

#[derive(Serialize)]
pub(crate) struct Timeline {
    pub title: String,
    pub spans: Vec<Span>,
}

#[derive(Serialize)]
pub(crate) struct Span {
    /// Indexes `files`. None for a step that compiles no Fortran.
    pub file: Option<usize>,
    /// What such a step writes.
    pub output: String,
    pub start: f64,
    pub seconds: f64,
    pub lane: usize,
}

/// To the millisecond, as Ninja's log has it.
pub(crate) fn rounded(seconds: f64) -> f64 {
    (seconds * 1000.0).round() / 1000.0 + 0.0
}

impl Timeline {
    /// Puts each span into the first lane that is free.
    pub fn new(title: String, mut spans: Vec<Span>) -> Self {
        spans.sort_by(|a, b| a.start.total_cmp(&b.start));
        let mut ends = Vec::<f64>::new();
        for span in &mut spans {
            let end = rounded(span.start + span.seconds);
            span.start = rounded(span.start);
            span.seconds = rounded(end - span.start);
            span.lane = ends
                .iter()
                .position(|end| *end <= span.start)
                .unwrap_or(ends.len());
            ends.resize(ends.len().max(span.lane + 1), 0.0);
            ends[span.lane] = end;
        }
        Self { title, spans }
    }
}
