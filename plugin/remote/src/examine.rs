//! The check of the connection in `fortmod doctor`.

use crate::Remote;
use fortmod_compile::{Caller, Request, Shortcuts};
use fortmod_probe::Invocation;
use fortmod_scanner::{Diagnostic, Options, Result, files};
use std::sync::Arc;

/// Says what the server does with these settings. None where no server is set. With remote
/// execution on, the compiler of `invocation` also has to compile a sample there.
pub fn examine(shortcuts: &Shortcuts, invocation: &Invocation) -> Result<Option<String>> {
    let Some(remote) = Remote::new(shortcuts)?.map(Arc::new) else {
        return Ok(None);
    };
    let capabilities = remote.session().check()?;
    let mut abilities = vec![
        match (shortcuts.remote_read_only, capabilities.accepts_results) {
            (true, _) => "serves results, and is sent none",
            (false, true) => "serves and accepts results",
            (false, false) => {
                "serves results, and accepts none from you: set FORTMOD_REMOTE_READ_ONLY=1"
            }
        },
    ];
    if shortcuts.remote_execute {
        compile_sample(&remote, invocation)?;
        abilities.push("it runs compiles with the same compiler");
    } else if capabilities.executes {
        abilities.push("FORTMOD_REMOTE_EXECUTE=1 would compile there");
    }
    Ok(Some(format!("{} {}", remote.address, abilities.join("; "))))
}

fn compile_sample(remote: &Arc<Remote>, invocation: &Invocation) -> Result<()> {
    let scratch = files::scratch_folder()?;
    let folder = fortmod_scanner::paths::real(scratch.path());
    files::write_atomically(&folder.join("sample.f90"), b"subroutine sample\nend\n")?;
    let sample = Invocation::new(
        &invocation.compiler,
        &["-c", "sample.f90"],
        &folder,
        Some(invocation.args.family),
    )?;
    let mut request = Request::new(sample, Options::default(), Caller::BuildFolder);
    request.shortcuts.remote_execute = true;
    request.executor = Some(remote.clone());
    fortmod_compile::compile(&request)?;
    let session = remote.session();
    if session.counts.borrow().executions > 0 {
        return Ok(());
    }
    Err(match session.warnings.take().pop() {
        Some(warning) => Diagnostic {
            help: warning.help,
            ..Diagnostic::fault(warning.message)
        },
        None => Diagnostic::fault(format!(
            "fortmod cannot run `{}` remotely",
            invocation.compiler
        ))
        .help("remote execution serves gfortran and flang"),
    })
}
