//! Whether a command line is a compile, and splitting one that holds several.

use crate::{JobOutput, Outcome, Request, ScriptJob, compile_one};
use fortmod_probe::Invocation;
use fortmod_scanner::{CompilerArgs, Result, Toolchain, files, toolchain::args::Argument};

pub enum Sources {
    /// One Fortran source and no link.
    One,
    /// Further inputs, or a link.
    Several,
}

/// None for a command that compiles no Fortran, or that the compiler is going to refuse.
pub fn count_sources(invocation: &Invocation) -> Option<Sources> {
    let (args, sources) = (&invocation.args, invocation.sources());
    let all_exist = sources
        .iter()
        .all(|(_, path)| args.working_folder.join(path).is_file());
    if sources.is_empty() || !all_exist || !invocation.analyses() {
        return None;
    }
    match (invocation.links(), sources.len()) {
        (false, 1) if invocation.inputs().count() == 1 || args.has("-o") => Some(Sources::One),
        // The compiler refuses one output for several sources.
        (false, _) if args.has("-o") => None,
        _ => Some(Sources::Several),
    }
}

/// Compiles the sources in order, each by itself, then leaves what remains to the compiler.
pub fn compile_each(
    request: &Request,
    toolchain: &Toolchain,
    args: &CompilerArgs,
) -> Result<Outcome> {
    let invocation = &request.invocation;
    let objects = files::scratch_folder()?;
    let sources: Vec<_> = invocation
        .sources()
        .iter()
        .map(|(index, _)| *index)
        .collect();
    let links = invocation.links();
    let mut outcome = Outcome::default();
    let mut rest = Vec::new();
    for (index, argument) in args.arguments.iter().enumerate() {
        if !sources.contains(&index) {
            let is_for_sources =
                argument.is_for_source_text() || args.names_module_folder(argument);
            rest.extend(
                argument
                    .words
                    .iter()
                    .filter(|_| !(links && is_for_sources))
                    .cloned(),
            );
            continue;
        }
        let belongs = |(other, argument): &(usize, &Argument)| {
            *other == index
                || !(argument.is_for_linker()
                    || argument.option == "-o"
                    || (argument.option == "-x" && *other > index))
        };
        let arguments = args
            .arguments
            .iter()
            .enumerate()
            .filter(belongs)
            .map(|(_, a)| a.clone());
        let mut single = CompilerArgs {
            arguments: arguments.collect(),
            ..args.clone()
        };
        if links {
            let object = objects.path().join(format!("{index}.o")).into_os_string();
            single = single.followed_by(&["-c".into(), "-o".into(), object.clone()])?;
            rest.push(object);
        }
        let Outcome {
            status,
            stdout,
            stderr,
            ..
        } = compile_one(request, toolchain, single)?.unwrap_or_default();
        outcome.append(&JobOutput {
            status,
            stdout,
            stderr,
        });
        if outcome.status != 0 {
            return Ok(outcome);
        }
    }
    if links || invocation.inputs().count() > sources.len() {
        let job = ScriptJob::new(
            invocation.compiler.with_arguments(&rest),
            &args.working_folder,
        );
        outcome.append(&job.run(&request.launcher)?);
    }
    Ok(outcome)
}
