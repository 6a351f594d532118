//! Whole projects: fpm packages, linking, running, testing and installing.

mod commands;
mod dependencies;
mod discovery;
mod fpm;
mod fpm_faults;
mod fpm_variables;
mod git;
mod installing;
mod linking;

/// A module with one function, whose code a program has to link.
fn function(module: &str, uses: &str, value: &str) -> String {
    format!(
        "module {module}\n{uses}\ncontains\ninteger function {module}_value()\n{module}_value = {value}\nend function\nend module\n"
    )
}

/// An external subroutine that prints `text`.
fn saying(name: &str, text: &str) -> String {
    format!("subroutine {name}\nprint '(a)', '{text}'\nend\n")
}
