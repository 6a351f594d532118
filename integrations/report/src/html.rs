//! The report as one page that needs no other file.

use crate::{report::Report, text::last_build_sentences};
use serde_json::json;

pub fn write(report: &Report) -> String {
    let data = json!({"report": report, "timelines": report.timelines, "lastBuild": last_build_sentences(report)});
    // Inside a script element only `<` can start markup, and JSON has it only in strings.
    let data = data.to_string().replace('<', "\\u003c");
    format!(
        include_str!("html/page.html"),
        style = include_str!("html/page.css"),
        script = include_str!("html/page.js"),
        data = data,
    )
}
