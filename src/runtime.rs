//! What is set up once for the whole process.

use crate::display;
use fortmod_scanner::{Diagnostic, environment::variable};
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

/// Logs to standard error what the filter in FORTMOD_LOG lets through.
pub fn start_log() {
    let Some(filter) = variable("FORTMOD_LOG") else {
        return;
    };
    match filter.parse::<Targets>() {
        Ok(targets) => tracing_subscriber::registry()
            .with(fmt::layer().with_writer(std::io::stderr))
            .with(targets)
            .init(),
        Err(cause) => {
            let warning = Diagnostic::warning(format!(
                "FORTMOD_LOG holds `{filter}`, which is no filter: {cause}"
            ));
            display::show(&[warning.help("write `debug`, or `fortmod_compile=debug`")]);
        }
    }
}
