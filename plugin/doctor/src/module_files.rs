//! What the bytes of module files depend on: the time, the kind of run, and the target.

use crate::{
    Outcome, listed,
    trial::{Compile, MODULES, Trial},
};
use fortmod_compile::{Caller, Request};
use fortmod_probe::process::errors_in;
use fortmod_scanner::{Diagnostic, Layout, ModuleName, Options, Result, files, words::shell_words};
use std::time::Duration;

const SHAPES: &str = "      module shapes
      implicit none
      type square
      real :: side = 1.0
      end type
      contains
      real function area(shape)
      type(square), intent(in) :: shape
      area = shape%side**2
      end function
      end module
";

/// The bytes of the sample's module file, which is then removed.
fn written_module(trial: &Trial, compile: &Compile) -> Result<Vec<u8>> {
    let file = trial
        .context(compile)?
        .toolchain
        .naming()
        .module_file(&ModuleName::new("shapes"));
    if let Some(errors) = trial.run(compile)? {
        return Err(Diagnostic::fault(format!(
            "the compiler rejects a small module:\n{errors}"
        )));
    }
    let bytes = std::fs::read(trial.path(MODULES).join(&file));
    trial.take_module_files()?;
    bytes.map_err(|_| {
        Diagnostic::fault(format!(
            "`{}` wrote no {file} to the module folder",
            shell_words(&compile.invocation.words())
        ))
    })
}

fn compare(compile: &Compile, first: &[u8], second: &[u8], consequence: &str) -> Outcome {
    if first == second {
        return Outcome::Agrees("the same bytes".into());
    } else if compile.invocation.args.family.same_module(first, second) {
        return Outcome::Agrees("the same bytes after the header".into());
    }
    let at = first.iter().zip(second).take_while(|(a, b)| a == b).count();
    let near = |bytes: &[u8]| {
        bytes[at.saturating_sub(20)..bytes.len().min(at + 20)]
            .escape_ascii()
            .to_string()
    };
    compile.mismatch(&format!(
        "the two files differ from byte {at}, so {consequence}\n  {}\n  {}",
        near(first),
        near(second)
    ))
}

pub fn repeatable(trial: &Trial) -> Result<Outcome> {
    let compile = trial.prepare("sample.f90", SHAPES, &[])?;
    let first = written_module(trial, &compile)?;
    // A date in the file may count whole seconds.
    std::thread::sleep(Duration::from_secs(1));
    let second = written_module(trial, &compile)?;
    Ok(compare(
        &compile,
        &first,
        &second,
        "each compile of a module rebuilds its users",
    ))
}

pub fn syntax_only(trial: &Trial) -> Result<Outcome> {
    let Some(flag) = trial.conventions().syntax_only_flag else {
        return Ok(Outcome::Skipped(
            "fortmod never runs this family's front end alone".into(),
        ));
    };
    let whole = written_module(trial, &trial.prepare("sample.f90", SHAPES, &[])?)?;
    let compile = trial.prepare("sample.f90", SHAPES, &[flag])?;
    let front_end = written_module(trial, &compile)?;
    Ok(compare(
        &compile,
        &whole,
        &front_end,
        "modules first is not sound: set FORTMOD_MODULES_FIRST=never",
    ))
}

/// A module declares another name on each target, and its user needs exactly that name.
pub fn variants(trial: &Trial) -> Result<Outcome> {
    let flags = [trial.conventions().preprocess_flag];
    let prepare = |name, unit: &str| {
        let text = format!("#ifndef OWN_NAME\n#define OWN_NAME on_host\n#endif\n{unit}");
        trial.prepare_for_all_targets(name, &text, &flags)
    };
    let provider = prepare(
        "lanes.F90",
        "      module lanes\n      integer, parameter :: OWN_NAME = 1\n      end module\n",
    )?;
    let user = prepare(
        "user.F90",
        "      subroutine user()\n      use lanes, only: OWN_NAME\n      end subroutine\n",
    )?;
    let toolchain = provider.invocation.toolchain(trial.options)?;
    let devices: Vec<_> = toolchain.targets[1..]
        .iter()
        .map(|facts| &facts.target)
        .collect();
    if devices.is_empty() {
        return Ok(Outcome::Skipped(
            "these flags give no device a front-end run of its own".into(),
        ));
    }
    let mut options = Options {
        layout: Layout::Suffix,
        ..trial.options.clone()
    };
    for (index, device) in devices.iter().enumerate() {
        options.target_flags.push((
            device.name.clone(),
            vec![format!("-DOWN_NAME=on_device_{index}")],
        ));
    }
    for compile in [&provider, &user] {
        let request = Request::new(
            compile.invocation.clone(),
            options.clone(),
            Caller::Launcher,
        );
        match fortmod_compile::compile(&request)? {
            Some(outcome) if outcome.status == 0 => {}
            Some(outcome) => return Ok(compile.rejected(&errors_in(&outcome.stderr))),
            None => {
                return Ok(compile.mismatch("`fortmod compile` would pass this command through"));
            }
        }
    }
    let file = toolchain.naming().module_file(&ModuleName::new("lanes"));
    let mut written = Vec::new();
    for (index, facts) in toolchain.targets.iter().enumerate() {
        let name = Layout::Suffix
            .artifact(&file, &facts.target)
            .unwrap_or_default();
        let own = index
            .checked_sub(1)
            .map_or("on_host".into(), |device| format!("on_device_{device}"));
        if !String::from_utf8_lossy(&files::read(&trial.path(MODULES).join(&name))?).contains(&own)
        {
            return Ok(provider.mismatch(&format!(
                "{name} does not hold the declarations of {}",
                facts.target.name
            )));
        }
        written.push(name);
    }
    Ok(Outcome::Agrees(listed(written)))
}
