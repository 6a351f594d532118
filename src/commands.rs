//! One module for each command.

pub mod audit;
pub mod build;
pub mod bundle;
pub mod cache;
pub mod check;
pub mod cmake;
pub mod compile;
pub mod compilers;
pub mod completions;
pub mod doctor;
pub mod exec;
pub mod explain;
pub mod init;
pub mod install;
pub mod make;
pub mod man_page;
pub mod project;
pub mod project_arguments;
pub mod report;
pub mod run;
pub mod scan;
pub mod summary;
pub mod test;
pub mod tools;
pub mod visited;
pub mod watch;
pub mod wrapper;

use crate::arguments::Command;
use fortmod_scanner::Faults;

/// The exit status, or the faults that decide it.
pub type Status = Result<u8, Faults>;

pub fn run(command: Command) -> Status {
    match command {
        Command::Project(command) => project::run(*command),
        Command::Tools(command) => tools::run(command),
        Command::Compilers(command) => compilers::run(command),
        Command::Completions { shell } => completions::run(shell),
        Command::ManPage => man_page::run(),
        Command::Compile(arguments) => compile::run(&arguments),

        Command::CmakeDir(arguments) => cmake::print_folder(&arguments),
        Command::Cmake(arguments) => cmake::run(&arguments),
        Command::CmakeStep(step) => cmake::run_step(step),
        Command::Cache(command) => cache::run(&command),
    }
}
