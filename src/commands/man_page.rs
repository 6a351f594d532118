//! `fortmod man-page`

use super::Status;
use crate::{commands::Fortmod, display};
use clap::{Command, CommandFactory};
use clap_mangen::Man;
use std::io::{self, Write};

pub fn run() -> Status {
    let mut fortmod = Fortmod::command().disable_help_subcommand(true);
    fortmod.build();
    display::print(|out| {
        let page = Man::new(fortmod.clone());
        page.render_title(out)?;
        page.render_name_section(out)?;
        page.render_synopsis_section(out)?;
        page.render_options_section(out)?;
        describe_commands(&fortmod, out)
    })?;
    Ok(0)
}

/// One section for each command, where clap_mangen would write one page.
fn describe_commands(parent: &Command, out: &mut dyn Write) -> io::Result<()> {
    for command in parent.get_subcommands().filter(|each| !each.is_hide_set()) {
        let (page, mut text) = (Man::new(command.clone()), Vec::new());
        page.render_synopsis_section(&mut text)?;
        page.render_description_section(&mut text)?;
        page.render_options_section(&mut text)?;
        let name = command.get_bin_name().unwrap_or(command.get_name());
        let text = String::from_utf8_lossy(&text).replace("\n.SH ", "\n.SS ");
        write!(out, ".SH \"{}\"\n{text}", name.to_uppercase())?;
        describe_commands(command, out)?;
    }
    Ok(())
}
