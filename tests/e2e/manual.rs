//! The manual's commands, as they are written.
//!
//! A block of commands follows a comment that says what to do with it: `<!-- run in FOLDER -->` or
//! `<!-- not run: REASON -->`. `; prints: TEXT` after the folder names something that the output must
//! hold. A page's blocks for one folder run in order, in one copy of it.

use crate::space::*;
use std::collections::BTreeMap;

const RECIPES: &str = "docs/recipes.md";

/// Open MPI refuses root, as whom CI may run. Whatever a block installs stays in its copy.
const SETTINGS: &str = r#"
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
export OMPI_MCA_btl=self,vader GIT_ALLOW_PROTOCOL=file
export XDG_DATA_HOME=$PWD/../data PIP_TARGET=$PWD/../python R_LIBS=$(dirname "$PWD")
unset LD_LIBRARY_PATH
set -e
pip=$(command -v pip-for-recipes)
PATH=$(dirname "$(realpath "$pip")"):$PATH
"#;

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
    let mut names = Vec::new();
    for folder in ["docs", "docs/internals"] {
        for file in std::fs::read_dir(repository().join(folder)).unwrap() {
            names.push(format!("{folder}/{}", file.unwrap().file_name().display()));
        }
    }
    names.retain(|name| name.ends_with(".md"));
    names
}

/// The recipe that holds `words`.
fn recipe(words: &str) -> String {
    let mut recipes = blocks(RECIPES).into_iter().map(|block| block.text);
    recipes.find(|text| text.contains(words)).unwrap()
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
            // These two pass their arguments on.
            for words in commands
                .iter()
                .filter(|words| !["make", "cmake"].contains(&words[0]))
            {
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

/// Returns how many blocks have run.
fn run_as_written(pages: &[String]) -> usize {
    let (mut faults, mut count) = (Vec::new(), 0);
    for page in pages {
        let mut copies = BTreeMap::new();
        for block in blocks(page) {
            let comment = block.comment.unwrap_or_default();
            let Some(rest) = comment.strip_prefix("run in ") else {
                continue;
            };
            let (folder, expected) = rest.split_once("; prints: ").unwrap_or((rest, ""));
            let space = copies
                .entry(folder.to_owned())
                .or_insert_with(|| Space::from(folder));
            let run = space.sh(&format!("{SETTINGS}{}", block.text));
            if run.status != 0 || !run.output.contains(expected) {
                faults.push(format!(
                    "{}: {comment}\n{}\n{}",
                    block.place, block.text, run.output
                ));
            }
            count += 1;
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    count
}

#[test]
fn the_manuals_commands_run_as_written() {
    let mut pages = pages();
    pages.retain(|page| page != RECIPES);
    assert!(run_as_written(&pages) > 20);
}

#[test]
fn the_recipes_run_as_written() {
    assert!(run_as_written(&[RECIPES.to_owned()]) > 8);
}

#[test]
fn the_recipe_for_ci_hits_in_another_checkout() {
    let space = Space::new();
    space.copy_from("examples/recipes/cmake", "first");
    space.copy_from("examples/recipes/cmake", "second");
    let job = recipe("FORTMOD_CACHE_DIR");
    space
        .sh(&format!("set -e; cd first\n{job}"))
        .ok()
        .says("hits: 0\nmisses: 2");
    space.sh("cp -r first/.fortmod-cache second/").ok();
    space
        .sh(&format!("set -e; cd second\n{job}"))
        .ok()
        .says("hits: 2\nmisses: 0");
}

#[test]
fn editors_find_the_errors_of_the_latest_build() {
    let space = Space::from("examples/recipes/editor");
    let page = std::fs::read_to_string(repository().join(RECIPES)).unwrap();
    let command = page.lines().find(|line| line.starts_with("command! "));
    space.write("errors.vim", command.unwrap());
    space.edit("area.f90", "pi *", "first *");
    let watch = recipe("fortmod watch");
    space
        .sh(&format!(
            r#"set -m
            ({watch}) &
            trap 'kill -- -$!' EXIT
            wait_for() {{
              for _ in $(seq 600); do
                [[ $(grep -sc '^fortmod: watching' watch.log) -ge $1 ]] && return
                sleep 0.1
              done
              exit 1
            }}
            wait_for 1; sed -i s/first/second/ area.f90; wait_for 2"#
        ))
        .ok();

    let jump = r#"vim --clean -es -S errors.vim -c Errors -c 'call writefile([expand("%:p"), line(".")] + map(filter(getqflist(), "v:val.valid"), "v:val.text"), "found")' -c q"#;
    space.sh(jump).ok();
    space
        .sh("cat found")
        .says(&format!("{}\n4\n", space.path("area.f90").display()))
        .says("second")
        .lacks("first");

    let tasks: serde_json::Value = serde_json::from_str(&space.read(".vscode/tasks.json")).unwrap();
    let matcher = &tasks["tasks"][0]["problemMatcher"];
    for (pattern, lines) in [
        (&matcher["pattern"]["regexp"], "2"),
        (&matcher["background"]["beginsPattern"], "1"),
        (&matcher["background"]["endsPattern"], "2"),
    ] {
        space.write("pattern", pattern.as_str().unwrap());
        assert_eq!(
            space.output("grep -cPf pattern watch.log"),
            lines,
            "{pattern}"
        );
    }
}

/// As GitHub names a heading's anchor.
fn anchor(heading: &str) -> String {
    let mut name = heading.trim_start_matches('#').trim().to_lowercase();
    name.retain(|letter| letter.is_alphanumeric() || " -_".contains(letter));
    name.replace(' ', "-")
}

#[test]
fn every_link_leads_somewhere() {
    let mut faults = Vec::new();
    let tops = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(String::from);
    for page in pages().into_iter().chain(tops) {
        let path = repository().join(&page);
        let text = std::fs::read_to_string(&path).unwrap();
        for rest in text.split("](").skip(1) {
            let link = rest.split(')').next().unwrap();
            let (file, name) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                path.clone()
            } else {
                path.with_file_name(file)
            };
            let linked = std::fs::read_to_string(&target).unwrap_or_default();
            let has_anchor = name.is_empty()
                || linked
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == name);
            if !(link.contains("://") || (target.exists() && has_anchor)) {
                faults.push(format!("{page}: {link}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
