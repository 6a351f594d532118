//! `fortmod doctor`: what fortmod makes of a compiler, held against what real compiles do.
//!
//! This crate is a part of `fortmod`, and its items are not an interface for other programs.
#![doc(hidden)]

mod closure;
mod facts;
mod module_files;
mod outputs;
mod samples;
mod search;
mod trial;

use fortmod_probe::Invocation;
use fortmod_scanner::{Options, Result};
use rayon::prelude::*;
pub use trial::Outcome;
use trial::{Trial, listed};

pub struct Report {
    /// What fortmod takes to be true of the compiler: (subject, value).
    pub facts: Vec<(String, String)>,
    pub checks: Vec<Check>,
}

pub struct Check {
    pub name: &'static str,
    pub outcome: Outcome,
}

type Examination = fn(&Trial) -> Result<Outcome>;

const EXAMINATIONS: &[(&str, Examination)] = &[
    ("module and submodule names", samples::names),
    ("output files", outputs::files),
    ("preprocessing by flag", samples::preprocessing_by_flag),
    ("preprocessing of .F90", |trial| {
        samples::preprocessing_by_name(trial, "sample.F90")
    }),
    ("preprocessing of .f90", |trial| {
        samples::preprocessing_by_name(trial, "sample.f90")
    }),
    ("directives in upper case", samples::upper_case_directives),
    ("-U before -D", samples::undefine_before_define),
    ("predefined macros", samples::macros),
    ("conditional lines", samples::conditional_lines),
    ("fixed-form line length", samples::line_length),
    ("!DIR$ IF", samples::directive_conditions),
    ("module search order", search::modules),
    ("include search order", |trial| {
        search::includes(trial, "      include 'part.inc'\n")
    }),
    ("#include search order", |trial| {
        search::includes(trial, "#include \"part.inc\"\n")
    }),
    ("modules that are passed on", closure::passed_on_change),
    ("further files that readers open", closure::opened_files),
    ("repeatable modules", module_files::repeatable),
    ("syntax-only modules", module_files::syntax_only),
    ("front-end runs", outputs::front_end_runs),
    ("one variant for each device", module_files::variants),
];

/// An error where the compiler cannot be asked, or compiles nothing with these flags.
pub fn examine(invocation: &Invocation, options: &Options) -> Result<Report> {
    let invocation = trial::without_files(invocation);
    let facts = facts::describe(&invocation, options)?;
    Trial::new(&invocation, options)?.make_sure_that_it_compiles()?;
    let check = |(name, examination): &(&'static str, Examination)| {
        let outcome = examination(&Trial::new(&invocation, options)?);
        Ok(Check {
            name,
            outcome: outcome.unwrap_or_else(|fault| Outcome::Mismatch(fault.message)),
        })
    };
    let checks = EXAMINATIONS.par_iter().map(check).collect::<Result<_>>()?;
    Ok(Report { facts, checks })
}

impl Report {
    pub fn mismatches(&self) -> usize {
        let is_mismatch = |check: &&Check| matches!(check.outcome, Outcome::Mismatch(_));
        self.checks.iter().filter(is_mismatch).count()
    }
}
