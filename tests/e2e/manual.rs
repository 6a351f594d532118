//! The manual's commands, as they are written.
//!
//! A block of commands follows a comment that says what to do with it: `<!-- run in FOLDER -->` or
//! `<!-- not run: REASON -->`. A page's blocks for one folder run in order, in one copy of it.

use crate::space::*;
use std::collections::BTreeMap;

struct Block {
    /// The page and the line.
    place: String,
    /// The text of the comment before it.
    comment: Option<String>,
    text: String,
}

/// The blocks that are indented, or fenced as `sh`.
fn blocks(page: &str) -> Vec<Block> {
    let text = std::fs::read_to_string(repository().join(page)).unwrap();
    let mut lines = text.lines().zip(1..).peekable();
    let (mut blocks, mut comment, mut follows_blank) = (Vec::new(), None, true);
    while let Some((line, number)) = lines.next() {
        let body: Vec<_> = if let Some(language) = line.strip_prefix("```") {
            let body = lines
                .by_ref()
                .map(|(line, _)| line)
                .take_while(|line| *line != "```");
            body.filter(|_| language == "sh").collect()
        } else if line.starts_with("    ") && follows_blank {
            let more = std::iter::from_fn(|| lines.next_if(|(line, _)| line.starts_with("    ")));
            [line]
                .into_iter()
                .chain(more.map(|(line, _)| line))
                .map(|line| &line[4..])
                .collect()
        } else {
            if !line.is_empty() {
                comment = line
                    .strip_prefix("<!-- ")
                    .and_then(|rest| rest.strip_suffix(" -->"))
                    .map(String::from);
            }
            follows_blank = line.is_empty() || comment.is_some();
            continue;
        };
        blocks.push(Block {
            place: format!("{page}:{number}"),
            comment: comment.take(),
            text: body.join("\n"),
        });
    }
    blocks
}

fn pages() -> Vec<String> {
    let files = std::fs::read_dir(repository().join("docs")).unwrap();
    let names = files.map(|file| format!("docs/{}", file.unwrap().file_name().display()));
    names.filter(|name| name.ends_with(".md")).collect()
}

/// The words after each `fortmod` that starts a command, up to the compiler's own.
fn fortmod_commands(text: &str) -> Vec<Vec<&str>> {
    let commands = text.split(['\n', '|', ';', '(', ')']).map(|command| {
        let mut words = command
            .split_whitespace()
            .skip_while(|word| word.contains('='));
        let is_fortmod = words.next() == Some("fortmod");
        Vec::from_iter(
            words.take_while(|word| is_fortmod && !["--", "[--", "#", "&&"].contains(word)),
        )
    });
    commands
        .filter(|words| {
            words
                .first()
                .is_some_and(|word| !word.starts_with(['-', '[']))
        })
        .collect()
}

#[test]
fn every_command_in_the_manual_exists_and_is_run_or_excused() {
    let space = Space::new();
    let mut faults = Vec::new();
    for page in pages().iter().map(String::as_str).chain(["README.md"]) {
        for Block {
            place,
            comment,
            text,
        } in blocks(page)
        {
            let commands = fortmod_commands(&text);
            let is_synopsis = text.contains(" [");
            let is_marked = comment
                .is_some_and(|text| text.starts_with("run in ") || text.starts_with("not run: "));
            // The README's commands are run after an install, by a test of their own.
            if !(commands.is_empty() || is_synopsis || is_marked || page == "README.md") {
                faults.push(format!("{place}: no comment says whether to run this"));
            }
            // `make` passes its arguments on.
            for words in commands.iter().filter(|words| words[0] != "make") {
                let depth = if ["bundle", "cache"].contains(&words[0]) {
                    2
                } else {
                    1
                };
                let help = space
                    .fortmod(&format!(
                        "help {}",
                        words[..depth.min(words.len())].join(" ")
                    ))
                    .ok()
                    .stdout;
                let options = words
                    .iter()
                    .map(|word| word.trim_matches(['[', ']']))
                    .filter(|word| word.starts_with("--"));
                let options = options.filter_map(|option| option.split(['=', '[']).next());
                faults.extend(
                    options
                        .filter(|option| !help.contains(option))
                        .map(|option| format!("{place}: no option {option}")),
                );
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_manuals_commands_run_as_written() {
    let (mut faults, mut count) = (Vec::new(), 0);
    for page in pages() {
        let mut copies = BTreeMap::new();
        for Block {
            place,
            comment,
            text,
        } in blocks(&page)
        {
            if let Some(folder) = comment
                .as_deref()
                .and_then(|comment| comment.strip_prefix("run in "))
            {
                let space = copies
                    .entry(folder.to_owned())
                    .or_insert_with(|| Space::from(folder));
                // Open MPI refuses root, as whom CI may run.
                let settings = "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1";
                let run = space.sh(&format!("{settings} OMPI_MCA_btl=self,vader GIT_ALLOW_PROTOCOL=file; unset LD_LIBRARY_PATH; set -e\n{text}"));
                faults
                    .extend((run.status != 0).then(|| format!("{place}:\n{text}\n{}", run.output)));
                count += 1;
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(count > 10, "only {count} blocks are marked");
}
