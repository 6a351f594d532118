//! `fortmod init`

use super::Status;
use crate::{
    arguments::{CompilerOptions, variable, working_folder},
    display,
};
use clap::Args;
use fortmod_probe::{Compiler, Invocation};
use fortmod_project::{
    config,
    init::{Choices, survey},
    project::{OutsideSymbols, fpm},
    settings::Settings,
};
use fortmod_scanner::{CompilerArgs, Diagnostic, modules::graph::Context, paths};
use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

#[derive(Args)]
pub struct Arguments {
    /// The project's folder
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// Leave out the files that match
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Print the text, and write no file
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    compiler: CompilerOptions,
    /// The compiler's flags, which go into the file. Their paths start at DIR
    #[arg(last = true, value_name = "FLAGS")]
    flags: Vec<String>,
}

pub fn run(arguments: &Arguments) -> Status {
    let root = arguments.folder.canonicalize();
    let root = root.map_err(Diagnostic::io("open the project folder", &arguments.folder))?;
    let path = root.join(config::FILE_NAME);
    if !arguments.print && path.symlink_metadata().is_ok() {
        let error = Diagnostic::unable(format!("{} exists already", display::shown(&path)));
        return Err(error
            .help("move it away, or pass --print to see what would be written")
            .into());
    }
    if config::is_fpm_package(&root) && !arguments.print {
        let help = "`fortmod build` needs no other file; to start afresh without it, run `fortmod init --print > fortmod.toml`";
        fpm::refuse_to_drop_manifest(&root, help)?;
    }
    let (compiler, flags) = arguments
        .compiler
        .compiler_and_flags(&arguments.flags, &working_folder()?)?;
    let options = arguments.compiler.options()?;
    let toolchain =
        Arc::new(Invocation::new(&compiler, &flags, &root, options.family)?.toolchain(&options)?);
    let survey = survey(
        &root,
        &arguments.exclude,
        &|more| {
            let args = CompilerArgs::parse(toolchain.family, &[&flags, more].concat(), &root)?;
            Context::new(toolchain.clone(), args, options.clone())
        },
        &|| {
            let settings = Settings {
                flags_folder: root.clone(),
                link_flags: flags.clone(),
                ..Settings::default()
            };
            OutsideSymbols::of(&settings, &compiler, toolchain.family, &[])
        },
    )?;
    let is_default = Compiler::default_for(&flags, &root).is_ok_and(|default| default == compiler);
    let named = arguments
        .compiler
        .compiler
        .clone()
        .or_else(|| variable("FC"));
    // A name stays one, so that each machine looks it up on its own PATH.
    let named = named.filter(|_| !is_default).map(|name| {
        match Path::new(&name).is_file() && name.contains('/') {
            true => paths::text(&compiler.words()[0]),
            false => name,
        }
    });
    let text = survey.to_toml(&Choices {
        compiler: named,
        flags: &arguments.flags,
        exclude: &arguments.exclude,
        options: &options,
    });
    display::show(&survey.warnings);
    for path in &survey.unused_c_sources {
        display::note(format_args!(
            "{} is left out, as no Fortran source needs a function from it",
            path.display()
        ));
    }
    if root.join(config::FPM_FILE_NAME).is_file() {
        display::note("fpm.toml is not read as long as there is a fortmod.toml");
    }
    if arguments.print {
        display::print(|out| out.write_all(text.as_bytes()))?;
    } else {
        let written = File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
        written.map_err(Diagnostic::io("write", &path))?;
        display::print(|out| writeln!(out, "wrote {}", display::shown(&path)))?;
    }
    Ok(0)
}
