//! What is set up once for the whole process.

use crate::display;
use fortmod_scanner::{Diagnostic, environment::variable};
use rustix::process::{Resource, getrlimit};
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

/// glibc reserves this much address space for each thread that allocates.
const ADDRESS_SPACE_PER_THREAD: u64 = 128 << 20;

/// Login nodes have many cores, and limit each process with `ulimit -v`. Without a limit no thread
/// is started here, as most commands need none.
pub fn fit_threads_to_limits() {
    let Some(limit) = getrlimit(Resource::As).current else {
        return;
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    // Half is left for the work itself.
    let threads = cores.min((limit / 2 / ADDRESS_SPACE_PER_THREAD) as usize);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.max(1));
    drop(
        if threads > 1 {
            pool
        } else {
            pool.use_current_thread()
        }
        .build_global(),
    );
}
