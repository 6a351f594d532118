//! Sources whose modules show how they were read. Each is valid in both source forms.

use crate::{
    Outcome,
    trial::{Compile, Trial},
};
use fortmod_scanner::{Result, toolchain::family::Variants};
use std::collections::BTreeMap;

/// Sources test these most, so each is checked even where fortmod expects it to be undefined.
#[rustfmt::skip]
const COMMON_MACROS: &[&str] = &[
    "_OPENMP", "_OPENACC", "_CUDA", "__GFORTRAN__", "__flang__", "__FLANG", "__INTEL_COMPILER",
    "__INTEL_LLVM_COMPILER", "__INTEL_OFFLOAD", "__NVCOMPILER", "__PGI", "_CRAYFTN", "NAGFOR",
    "__LFORTRAN__", "__linux__", "__unix__", "__APPLE__", "__x86_64__", "__aarch64__",
];

const BRANCHES: &str = "\
#if CHOICE == 2
      module first_branch
      end module
#else
      module second_branch
      end module
#endif
";

pub fn empty_module(name: &str) -> String {
    format!("      module {name}\n      end module\n")
}

fn must_compile(trial: &Trial, compile: &Compile) -> Result<Outcome> {
    Ok(trial
        .compare(compile)?
        .unwrap_or_else(|errors| compile.rejected(&errors)))
}

/// For a sample that a compiler is free to reject. Nothing can then be built wrongly.
fn may_compile(trial: &Trial, compile: &Compile) -> Result<Outcome> {
    Ok(trial
        .compare(compile)?
        .unwrap_or_else(|_| Outcome::Skipped("the compiler rejects such a source".into())))
}

pub const SUBMODULE: &str = "      module Base
      interface
      module subroutine act()
      end subroutine
      end interface
      end module
      submodule (Base) Part
      contains
      module subroutine act()
      end subroutine
      end submodule
";

pub fn names(trial: &Trial) -> Result<Outcome> {
    must_compile(trial, &trial.prepare("sample.f90", SUBMODULE, &[])?)
}

pub fn preprocessing_by_flag(trial: &Trial) -> Result<Outcome> {
    let flags = [trial.conventions().preprocess_flag, "-DCHOICE=2"];
    must_compile(trial, &trial.prepare("sample.f90", BRANCHES, &flags)?)
}

pub fn preprocessing_by_name(trial: &Trial, name: &str) -> Result<Outcome> {
    may_compile(trial, &trial.prepare(name, BRANCHES, &["-DCHOICE=2"])?)
}

pub fn upper_case_directives(trial: &Trial) -> Result<Outcome> {
    let text = format!(
        "#IFDEF NEVER_DEFINED\n{}#ENDIF\n{}",
        empty_module("guarded"),
        empty_module("always")
    );
    let flags = [trial.conventions().preprocess_flag];
    may_compile(trial, &trial.prepare("sample.F90", &text, &flags)?)
}

pub fn undefine_before_define(trial: &Trial) -> Result<Outcome> {
    let flags = [
        trial.conventions().preprocess_flag,
        "-UCHOICE",
        "-DCHOICE=2",
    ];
    may_compile(trial, &trial.prepare("sample.F90", BRANCHES, &flags)?)
}

/// Each macro that is defined gives a module, and so does each that has the expected number.
/// Where the driver gives devices their own files, those show the devices' macros too.
pub fn macros(trial: &Trial) -> Result<Outcome> {
    let flags = [trial.conventions().preprocess_flag];
    let prepare = |text: &str| {
        if trial.conventions().variants == Variants::WrittenByDriver {
            trial.prepare_for_all_targets("sample.F90", text, &flags)
        } else {
            trial.prepare("sample.F90", text, &flags)
        }
    };
    let context = trial.context(&prepare("")?)?;
    let mut definitions = Vec::new();
    for facts in &context.toolchain.targets {
        definitions.extend(facts.macros.iter().cloned());
        let added = facts.complete(&context.args)?;
        let added = added.values("-D").map(|text| text.to_string_lossy());
        definitions.extend(added.map(|text| text.replacen('=', " ", 1)));
    }
    let mut numbers: BTreeMap<String, Option<u32>> = COMMON_MACROS
        .iter()
        .map(|name| (name.to_string(), None))
        .collect();
    for definition in definitions {
        let (name, body) = definition.split_once(' ').unwrap_or((&definition, ""));
        if name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            numbers.insert(name.into(), body.parse().ok());
        }
    }
    let mut text = empty_module("macros");
    for (index, (name, number)) in numbers.iter().enumerate() {
        let short = &name[..name.len().min(36)];
        text += &format!(
            "#ifdef {name}\n{}",
            empty_module(&format!("has{index}_{short}"))
        );
        if let Some(number) = number {
            text += &format!(
                "#if {name} == {number}\n{}#endif\n",
                empty_module(&format!("is{index}_{short}_{number}"))
            );
        }
        text += "#endif\n";
    }
    Ok(match must_compile(trial, &prepare(&text)?)? {
        Outcome::Agrees(_) => Outcome::Agrees(format!("{} names", numbers.len())),
        other => other,
    })
}

/// With the user's flags, and then with OpenMP turned on.
pub fn conditional_lines(trial: &Trial) -> Result<Outcome> {
    let text = empty_module("always") + "!$    module with_openmp\n!$    end module\n";
    let as_given = must_compile(trial, &trial.prepare("sample.f90", &text, &[])?)?;
    let openmp = &trial.conventions().syntax.runtime_flags[..1];
    Ok(
        match (
            as_given,
            may_compile(trial, &trial.prepare("sample.f90", &text, openmp)?)?,
        ) {
            (Outcome::Agrees(without), Outcome::Agrees(with)) => {
                Outcome::Agrees(format!("{without}; with {}: {with}", openmp[0]))
            }
            (Outcome::Agrees(_), mismatch @ Outcome::Mismatch(_)) => mismatch,
            (as_given, _) => as_given,
        },
    )
}

pub fn line_length(trial: &Trial) -> Result<Outcome> {
    let text = format!(
        "      module {:>59}_and_beyond\n      end module\n",
        "to_column_72"
    );
    may_compile(trial, &trial.prepare("sample.f", &text, &[])?)
}

pub fn directive_conditions(trial: &Trial) -> Result<Outcome> {
    let text = format!(
        "!DIR$ IF DEFINED (NEVER_DEFINED)\n{}!DIR$ ENDIF\n{}",
        empty_module("guarded"),
        empty_module("always")
    );
    may_compile(trial, &trial.prepare("sample.f90", &text, &[])?)
}
