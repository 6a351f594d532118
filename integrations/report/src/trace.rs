//! The timelines in Chrome's Trace Event format, which Perfetto opens.

use crate::report::Report;
use serde_json::{Value, json};
use std::collections::HashSet;

/// Each timeline is a process, and each job one of its threads.
pub fn write(report: &Report) -> Value {
    let critical = HashSet::<usize>::from_iter(report.critical_path.iter().map(|step| step.file));
    let microseconds = |seconds: f64| (seconds * 1e6).round() as u64;
    let mut events = Vec::new();
    for (timeline, process) in report.timelines.iter().zip(1..) {
        events.push(json!({"ph": "M", "name": "process_name", "pid": process, "args": {"name": timeline.title}}));
        events.extend(timeline.spans.iter().map(|span| {
            let (name, category) = match span.file {
                Some(file) => (report.short(&report.files[file].source), if critical.contains(&file) { "critical path" } else { "compile" }),
                None => (span.output.as_str(), "other"),
            };
            json!({
                "ph": "X", "name": name, "cat": category, "pid": process, "tid": process * 100_000 + span.lane,
                "ts": microseconds(span.start), "dur": microseconds(span.seconds),
            })
        }));
    }
    json!({"traceEvents": events, "displayTimeUnit": "ms"})
}
