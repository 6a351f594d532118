//! The command line, with one module for each command. It is a promise to users' scripts: add to it,
//! and change nothing.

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

use clap::{Parser, Subcommand};
use fortmod_scanner::Faults;

#[derive(Parser)]
#[command(version, about, args_override_self = true)]
pub struct Fortmod {
    #[command(subcommand)]
    pub command: Command,
}

// `defer` builds only the chosen command's options, which saves time in every compile. It would
// take the doc comment of an `Args` type for the command's summary, so those have plain comments.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    #[command(flatten)]
    Project(Box<project::Command>),
    #[command(flatten)]
    Tools(tools::Command),
    #[command(flatten)]
    Compilers(compilers::Command),
    /// Compile with one module file per target; a launcher for any build system
    Compile(compile::Arguments),
    /// Run CMake, with the hook added when it configures
    Cmake(cmake::Arguments),
    /// Print the folder of the CMake files
    CmakeDir(cmake::FolderArguments),
    /// The steps of a CMake build
    #[command(subcommand, hide = true)]
    CmakeStep(cmake::Step),
    /// Look at or empty the compile cache
    Cache(cache::Arguments),
    /// Print the script that completes fortmod's arguments in a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    ManPage,
}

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

/// The program's arguments. `compile` may be left out before `[OPTIONS] -- FC ARGS`, because Meson
/// takes a compiler's second word for a program unless it starts with a dash.
pub fn words() -> Vec<std::ffi::OsString> {
    let mut words: Vec<_> = std::env::args_os().collect();
    let starts_with_option =
        (words.get(1)).is_some_and(|word| word.as_encoded_bytes().starts_with(b"--"));
    if starts_with_option && words.iter().any(|word| word == "--") {
        words.insert(1, "compile".into());
    }
    words
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn each_command_keeps_its_own_summary_when_its_options_are_built() {
        let summaries = |command: &clap::Command| {
            let commands = command
                .get_subcommands()
                .filter(|each| each.get_name() != "help");
            Vec::from_iter(commands.map(|each| each.get_about().cloned()))
        };
        let mut command = super::Fortmod::command();
        let listed = summaries(&command);
        command.build();
        assert_eq!(summaries(&command), listed);
    }
}
