//! What the bytes of module files depend on: the time, the kind of run, and the target.

use crate::{
    Outcome, listed,
    samples::SUBMODULE,
    trial::{Compile, ModuleFiles, Trial, rejection},
};
use fortmod_compile::{Caller, Phase, Request};
use fortmod_probe::process::errors_in;
use fortmod_scanner::{Layout, ModuleName, Options, Result};
use std::{collections::BTreeMap, time::Duration};

const NOT_IN_TWO_PASSES: &str = "modules first is not sound: set FORTMOD_MODULES_FIRST=never";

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

/// A header may hold sizes and counts beside the time, so there are modules of many sizes.
fn sample() -> String {
    let module = |count: usize| {
        let constant = |index| format!("      integer, parameter :: n{index} = 1\n");
        let constants: String = (0..count).map(constant).collect();
        format!("      module of_{count}\n{constants}      end module\n")
    };
    let sized: String = (0..12).map(module).collect();
    [SHAPES, SUBMODULE, &sized].concat()
}

/// The sample's module files, which are then removed.
fn written_modules(trial: &Trial, compile: &Compile) -> Result<ModuleFiles> {
    trial.must_run(compile)?;
    trial.take_module_files()
}

fn compare(compile: &Compile, [first, second]: [&ModuleFiles; 2], consequence: &str) -> Outcome {
    let [names, others] = [first, second].map(|files| listed(files.keys()));
    if first.is_empty() || names != others {
        return compile.mismatch(&format!(
            "the two runs write other files, so {consequence}\n  {names}\n  {others}"
        ));
    } else if first == second {
        return Outcome::Agrees("the same bytes".into());
    }
    let family = compile.invocation.args.family;
    let mut pairs = first.iter().zip(second.values());
    let Some(((name, first), second)) =
        pairs.find(|((_, first), second)| !family.same_module(first, second))
    else {
        return Outcome::Agrees("the same bytes, but for the time".into());
    };
    let at = first.iter().zip(second).take_while(|(a, b)| a == b).count();
    let near = |bytes: &[u8]| {
        bytes[at.saturating_sub(20)..bytes.len().min(at + 20)]
            .escape_ascii()
            .to_string()
    };
    compile.mismatch(&format!(
        "the two copies of {name} differ from byte {at}, so {consequence}\n  {}\n  {}",
        near(first),
        near(second)
    ))
}

pub fn repeatable(trial: &Trial) -> Result<Outcome> {
    let compile = trial.prepare_for_all_targets("sample.f90", &sample(), &[])?;
    let first = written_modules(trial, &compile)?;
    // A date in the file may count whole seconds.
    std::thread::sleep(Duration::from_secs(1));
    let second = written_modules(trial, &compile)?;
    Ok(compare(
        &compile,
        [&first, &second],
        "each compile of a module rebuilds its users",
    ))
}

pub fn syntax_only(trial: &Trial) -> Result<Outcome> {
    let Some(flag) = trial.conventions().syntax_only_flag else {
        return Ok(Outcome::Skipped(
            "fortmod never runs this family's front end alone".into(),
        ));
    };
    let whole = written_modules(trial, &trial.prepare("sample.f90", &sample(), &[])?)?;
    let compile = trial.prepare("sample.f90", &sample(), &[flag])?;
    let front_end = written_modules(trial, &compile)?;
    Ok(compare(&compile, [&whole, &front_end], NOT_IN_TWO_PASSES))
}

/// A module declares another name on each target, and its user needs exactly that name. The first
/// pass of modules first has to write the same variants.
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
    if !toolchain.has_devices() {
        return Ok(Outcome::Skipped(
            "these flags give no device a front-end run of its own".into(),
        ));
    }
    let layout = toolchain.family.layout(Layout::Suffix);
    let file = toolchain.naming().module_file(&ModuleName::new("lanes"));
    let mut options = Options {
        layout,
        ..trial.options.clone()
    };
    // Devices that share a file get the same name.
    let mut declared = BTreeMap::from([(file.clone(), "on_host".to_string())]);
    for (index, facts) in toolchain.targets[1..].iter().enumerate() {
        let variant = layout.artifact(&file, &facts.target).unwrap_or_default();
        let name = (declared.entry(variant)).or_insert(format!("on_device_{index}"));
        let flags = vec![format!("-DOWN_NAME={name}")];
        (options.target_flags).push((facts.target.name.clone(), flags));
    }
    let run = |compile: &Compile, phase| {
        let request = Request {
            phase,
            ..Request::new(
                compile.invocation.clone(),
                options.clone(),
                Caller::Launcher,
            )
        };
        match fortmod_compile::compile(&request)? {
            Some(outcome) if outcome.status == 0 => Ok(()),
            Some(outcome) => Err(compile.fault(&rejection(&errors_in(&outcome.stderr)))),
            None => Err(compile.fault("`fortmod compile` would pass this command through")),
        }
    };
    run(&provider, Phase::Whole)?;
    run(&user, Phase::Whole)?;
    let whole = trial.take_module_files()?;
    for (file, name) in &declared {
        let text = whole
            .get(file)
            .map(|contents| contents.to_ascii_lowercase());
        if !String::from_utf8_lossy(&text.unwrap_or_default()).contains(name) {
            return Ok(provider.mismatch(&format!("{file} does not declare {name}")));
        }
    }
    run(&provider, Phase::Modules)?;
    let first_pass = trial.take_module_files()?;
    Ok(
        match compare(&provider, [&whole, &first_pass], NOT_IN_TWO_PASSES) {
            Outcome::Agrees(_) => Outcome::Agrees(listed(declared.keys())),
            other => other,
        },
    )
}
