//! Appends the scan to each target's `build.make`.
//!
//! The scan remakes a makefile that `build.make` includes. So it runs before any object is made,
//! also for `make TARGET/fast`, and Make hands it the commands with their variables expanded.

use crate::{
    VERSION,
    command::HookedCommand,
    objects::Objects,
    shell::FirstCommand,
    tree::{Target, Tree},
};
use fortmod_scanner::{Diagnostic, Digest, Result, files, paths, words::shell_words};
use serde::{Deserialize, Serialize};
use std::{collections::HashSet, fs, path::Path, time::SystemTime};

const HEADING: &[u8] = b"\n# Added by fortmod.\n";
/// Every command names these, so their values are handed over once.
pub const SHARED_VARIABLES: [&str; 3] = ["Fortran_DEFINES", "Fortran_INCLUDES", "Fortran_FLAGS"];

/// Follows an object's name in that of the target which writes its modules first.
pub const FIRST_PASS: &str = ".fortmod-first";

/// A `build.make` as CMake wrote it.
#[derive(Serialize, Deserialize)]
struct Original {
    digest: Digest,
    modified: SystemTime,
}

/// An object's name and the launcher's arguments, both in Make's syntax.
struct Recipe<'a> {
    name: &'a [u8],
    arguments: &'a [u8],
}

fn recipes(makefile: &[u8]) -> Vec<Recipe<'_>> {
    let (mut recipes, mut name) = (Vec::new(), None);
    for line in makefile.split(|byte| *byte == b'\n') {
        if !line.starts_with(b"\t") {
            name = memchr::memmem::find(line, b": ").map(|end| &line[..end]);
        } else if let Some(arguments) = HookedCommand::find_in(line)
            && let Some(name) = name.take()
        {
            recipes.push(Recipe { name, arguments });
        }
    }
    recipes
}

pub fn replace(text: &[u8], old: &str, new: &[u8]) -> Vec<u8> {
    let (mut result, mut start) = (Vec::new(), 0);
    for at in memchr::memmem::find_iter(text, old) {
        result.extend([&text[start..at], new].concat());
        start = at + old.len();
    }
    result.extend(&text[start..]);
    result
}

/// Hooks each target that has Fortran objects, and returns those.
pub fn hook_all(tree: &Tree, binary: &Path) -> Result<Objects> {
    files::create_folder(&tree.state("make"))?;
    let listing = fs::read_to_string(tree.state("two-passes")).unwrap_or_default();
    let with_two_passes: HashSet<_> = listing.split(';').collect();
    let mut objects = Objects::default();
    for target in tree.targets()? {
        let whole = files::read(&target.folder.join("build.make"))?;
        let text = &whole[..memchr::memmem::find(&whole, HEADING).unwrap_or(whole.len())];
        let recipes = recipes(text);
        if recipes.is_empty() {
            continue;
        }
        let flags = Digest::of_file(&target.folder.join("flags.make"))?;
        for Recipe { arguments, .. } in recipes {
            let words = FirstCommand::of(&replace(arguments, "$$", b"$")).literal_words();
            let object =
                HookedCommand::from_words(words.unwrap_or_default(), &target.binary_folder)?
                    .object()?;
            objects.add(&object, Digest::of_value(&(arguments, flags)), None);
        }
        let has_two_passes = with_two_passes.contains(&*target.name);
        let scan = scan_rules(tree, &target, text, binary, has_two_passes)?;
        let mut hooked = [text, HEADING, &scan].concat();
        if has_two_passes {
            hooked.extend(first_pass_prerequisites(text));
        }
        if hooked != whole {
            replace_keeping_date(&target, text, &hooked)?;
        }
    }
    Ok(objects)
}

/// Gives each object's first pass all that CMake makes the object itself depend on.
fn first_pass_prerequisites(makefile: &[u8]) -> Vec<u8> {
    let objects: HashSet<_> = recipes(makefile).iter().map(|recipe| recipe.name).collect();
    let copy = |line: &[u8]| {
        let (name, rest) = line.split_at(memchr::memmem::find(line, b": ")?);
        objects
            .contains(name)
            .then(|| [name, FIRST_PASS.as_bytes(), rest].concat())
    };
    makefile
        .split_inclusive(|byte| *byte == b'\n')
        .filter_map(copy)
        .flatten()
        .collect()
}

fn scan_rules(
    tree: &Tree,
    target: &Target,
    makefile: &[u8],
    binary: &Path,
    has_two_passes: bool,
) -> Result<Vec<u8>> {
    let phony = makefile
        .split(|byte| *byte == b'\n')
        .filter_map(|line| line.strip_prefix(b".PHONY : "));
    let mut prefixes = phony.filter_map(|name| name.strip_suffix(b"depend"));
    let prefix = prefixes
        .find(|prefix| prefix.ends_with(b".dir/"))
        .ok_or_else(|| {
            Diagnostic::unable(format!(
                "{}/build.make has no rule `depend`",
                target.folder.display()
            ))
            .help("this version of CMake needs a newer fortmod, or a Ninja generator")
        })?;
    let line = |key: &str, values: &[&[u8]]| {
        [b"\t", key.as_bytes(), b"\t", &values.join(&b'\t'), b"\n"].concat()
    };
    let literal = |text: &[u8]| replace(text, "$", b"$$");
    let folder = tree.relative(&target.folder).as_os_str().as_encoded_bytes();
    let mut rules = [
        b"define fortmod_commands\n".into(),
        line(
            "folder",
            &[
                &literal(folder),
                &literal(prefix),
                if has_two_passes { b"2" } else { b"1" },
            ],
        ),
    ]
    .concat();
    for name in SHARED_VARIABLES {
        rules.extend(line(name, &[format!("$({name})").as_bytes()]));
    }
    for Recipe { name, arguments } in recipes(makefile) {
        let keep = |text: Vec<u8>, name: &&str| {
            replace(
                &text,
                &format!("$({name})"),
                format!("$$({name})").as_bytes(),
            )
        };
        rules.extend(line(
            "object",
            &[
                &literal(name),
                &SHARED_VARIABLES.iter().fold(arguments.into(), keep),
            ],
        ));
    }
    // These names have no character that Make treats specially, whatever the target's folder has.
    let stem = format!("CMakeFiles/fortmod/make/{:.16}", Digest::of(folder));
    let command = shell_words(&[
        &paths::text(binary),
        "cmake",
        "scan-target",
        "--state",
        &stem,
    ])
    .replace('$', "$$");
    let scan = format!(
        "endef\nifeq ($(filter %/depend %/clean,$(MAKECMDGOALS)),)\ninclude {stem}.make\nifndef MAKE_RESTARTS\n\
         {stem}.make: cmake_force\n\t$(file >{stem}.commands,$(fortmod_commands))\n\t@{command}\nendif\nendif\n"
    );
    Ok([rules, scan.into()].concat())
}

/// The link depends on `build.make`, which CMake writes anew once it differs from CMake's text.
fn replace_keeping_date(target: &Target, original: &[u8], hooked: &[u8]) -> Result<()> {
    let path = target.folder.join("build.make");
    let (digest, memory) = (Digest::of(original), target.folder.join("fortmod.original"));
    let modified = match files::load_state::<Original>(&memory, VERSION) {
        Some(last) if last.digest == digest => Ok(last.modified),
        _ => path.metadata().and_then(|file| file.modified()),
    };
    let modified = modified.map_err(Diagnostic::io("read", &path))?;
    files::save_state(&memory, VERSION, &Original { digest, modified })?;
    files::write_atomically(&path, hooked)?;
    let dated = fs::File::open(&path).and_then(|file| file.set_modified(modified));
    dated.map_err(Diagnostic::io("write", &path))
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_launcher_line_belongs_to_the_rule_above_it() {
        let text = b"a\\ b/k.o: flags.make\na\\ b/k.o: /k.f90\n\t@echo x\n\tcd a && /f cmake compile O C -- C\n\n\
                     c.o: /c.c\n\tcc -c /c.c\n";
        let found: Vec<_> = super::recipes(text)
            .iter()
            .map(|recipe| (recipe.name, recipe.arguments))
            .collect();
        assert_eq!(found, [(&b"a\\ b/k.o"[..], &b"O C -- C"[..])]);
    }
}
