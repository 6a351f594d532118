//! What a module file holds of the modules that it uses. If it only names them, it stays the same
//! when they change, and its readers open their files too.

use crate::{
    Outcome, listed,
    trial::{MODULES, Trial},
};
use fortmod_scanner::{
    Diagnostic, ModuleName, Result, files,
    modules::{imports::Imports, lookup::SearchPath},
};

/// Each is used in the way that its name says. `distant` is used by `whole`.
const USED: [&str; 5] = ["distant", "whole", "listed", "renamed", "local"];

const MIDDLE: &str = "      module middle
      use whole
      use listed, only: of_listed
      use renamed, only: other => of_renamed
      contains
      subroutine inner()
      use local
      end subroutine
      end module
";

const USER: &str = "      subroutine user(total)
      use middle
      implicit none
      integer :: total
      total = of_distant + of_whole + of_listed + other
      call inner()
      end subroutine
";

/// Compiles the used modules, with `value` for the constant of `distant`, and then `middle`.
fn build_middle(trial: &Trial, value: u8) -> Result<()> {
    let module = |name: &str| {
        let (uses, value) = match name {
            "distant" => ("", value),
            "whole" => ("      use distant\n", 0),
            _ => ("", 0),
        };
        format!(
            "      module {name}\n{uses}      integer, parameter :: of_{name} = {value}\n      end module\n"
        )
    };
    for (name, text) in [
        ("used.f90", &*USED.map(module).concat()),
        ("middle.f90", MIDDLE),
    ] {
        trial.must_run(&trial.prepare(name, text, &[])?)?;
    }
    Ok(())
}

pub fn passed_on_change(trial: &Trial) -> Result<Outcome> {
    let compile = trial.prepare("middle.f90", MIDDLE, &[])?;
    let toolchain = trial.context(&compile)?.toolchain;
    let file = toolchain.naming().module_file(&ModuleName::new("middle"));
    let with_value = |value| {
        build_middle(trial, value)?;
        files::read(&trial.path(MODULES).join(&file))
    };
    let stays = (toolchain.family).same_module(&with_value(1)?, &with_value(2)?);
    Ok(if !stays {
        Outcome::Agrees(format!("{file} changes with a module that it passes on"))
    } else if trial.conventions().module_format.only_names_its_needs() {
        Outcome::Agrees(format!(
            "{file} stays the same, so its users depend on what it passes on"
        ))
    } else {
        compile.mismatch(&format!(
            "{file} stays the same when a module that it passes on changes, so its users are not rebuilt"
        ))
    })
}

/// A reader fails on a file that is spoilt, if it opens it.
pub fn opened_files(trial: &Trial) -> Result<Outcome> {
    build_middle(trial, 1)?;
    let user = trial.prepare("user.f90", USER, &[])?;
    trial.must_run(&user)?;
    let context = trial.context(&user)?;
    let (toolchain, scans) = (&context.toolchain, context.scanner.scan(&user.source)?);
    let host = &toolchain.targets[0];
    let search = SearchPath::new(&context.args, host, &user.source)?;
    let predicted = Imports::gather(toolchain, host, &search, &scans[0].requires)?.all;

    let mut opened = Vec::new();
    for name in USED {
        let file = toolchain.naming().module_file(&ModuleName::new(name));
        let path = trial.path(MODULES).join(&file);
        let contents = files::read(&path)?;
        let write =
            |bytes: &[u8]| std::fs::write(&path, bytes).map_err(Diagnostic::io("write", &path));
        write(b"This is no module file.\n")?;
        if trial.run(&user)?.is_some() {
            opened.push(file);
        }
        write(&contents)?;
    }
    let is_predicted = |file: &&String| predicted.iter().any(|import| import.file == **file);
    let missed: Vec<_> = opened.iter().filter(|file| !is_predicted(file)).collect();
    Ok(if missed.is_empty() {
        Outcome::Agrees(listed(opened))
    } else {
        user.mismatch(&format!(
            "opened through `middle`, but not predicted: {}",
            listed(missed)
        ))
    })
}
