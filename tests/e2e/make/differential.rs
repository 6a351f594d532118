//! Plain Make and `fortmod make` on generated Makefiles that are full of effects. Both must leave the
//! same files, and run each command as often. Every effect adds a line of its own to one log.

use super::*;
use fastrand::Rng;

/// `@` stands for the effect's name.
const WHILE_READING: &[&str] = &[
    "$(shell echo @ >>$(LOG))",
    "@ := $(shell echo @ | tee -a $(LOG))",
    "@ != echo @ >>$(LOG)",
    "$(file >>$(LOG),@)",
    "$(call file,>>$(LOG),@)",
    "$(eval $$(file >>$(LOG),@))",
    "$(eval include $(dir $(LOG))effect.mk)",
    "export @ = $(shell echo @ >>$(LOG))",
    "@ = $(shell echo @ >>$(LOG))$(error never expanded)",
    "ifeq ($(wildcard @.done),)\n$(shell touch @.done)\nFIRST += @\nendif",
    "$(shell false; echo @ >>$(LOG))",
    "$(shell echo @ $${BASH_VERSION:+bash} $$- >>$(LOG))",
    "FLAGS += $(shell echo @ >>$(LOG); echo -O0)",
    "FLAGS += `echo @ >>$(LOG); echo -O0`",
    "c.o: FLAGS += $(shell echo @ >>$(LOG))",
    "-include @.mk\n@.mk: ; echo @ >>$(LOG); echo 'FIRST += remade' >@.mk",
];
const IN_A_RECIPE: &[&str] = &[
    "echo @ $(FIRST) >>$(LOG)",
    "+echo @ >>$(LOG)",
    "$(shell echo @ >>$(LOG))",
    "$(file >>$(LOG),@)",
    "${file >@.txt,$(FIRST)}cat @.txt >>$(LOG)",
    "-false; echo @ $$- >>$(LOG)",
    "echo @ >>$(LOG); $(MAKE) -sf $(dir $(LOG))effect.mk nothing",
    "$(SHELL) -c 'echo @ >>$(LOG)'",
];
const SHELLS: &[&str] = &[
    "",
    "SHELL = /bin/sh",
    "SHELL := /bin/bash\n.SHELLFLAGS := -eu -o pipefail -c",
    "SHELL = /usr/bin/env bash\n.SHELLFLAGS += -e",
    ".SHELLFLAGS = -ec",
    "override SHELL = bash",
    ".POSIX:",
    "%.o: .SHELLFLAGS = -uc\ndue: SHELL = bash\nidle: override .SHELLFLAGS = -ec",
];
const LOGGING_SHELL: &str = "SHELL = $(dir $(LOG))logging";
const OBJECT_LISTS: &[&str] = &[
    "SOURCES = c.f90 b.f90 a.f90",
    "SOURCES := $(shell ls -r *.f90)",
    "SOURCES = $(shell ls -r *.f90; echo list >>$(LOG))",
];
const SUB_MAKES: &[&str] = &[
    "$(MAKE) -C @",
    "cd @ && make",
    "for d in @; do echo loop >>$(LOG); $(MAKE) -C $$d; done",
    "$(MAKE) -C `echo found >>$(LOG); echo @`",
];

struct Generator {
    rng: Rng,
    effects: usize,
}

impl Generator {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        self.rng.choice(choices).unwrap()
    }

    fn effects(&mut self, choices: &[&'static str], indent: &str) -> String {
        let mut text = String::new();
        for _ in 0..self.rng.usize(1..5) {
            self.effects += 1;
            let effect = self
                .pick(choices)
                .replace('@', &format!("e{}", self.effects));
            text += &format!("{indent}{effect}\n");
        }
        text
    }

    /// It builds the chain in serial order. Its rule `idle` is never due.
    fn makefile(&mut self, has_sub_makes: bool) -> String {
        let (shell, objects) = if self.rng.usize(..5) == 0 {
            (LOGGING_SHELL, OBJECT_LISTS[0])
        } else {
            (self.pick(SHELLS), self.pick(OBJECT_LISTS))
        };
        let mut text = format!(
            ".DEFAULT_GOAL = all\nFC = gfortran\n{}{shell}\n{objects}\n{}\
             all: prog due idle\n.PHONY: all due\n\
             prog: $(SOURCES:.f90=.o)\n\t$(FC) -o $@ $^\n\
             %.o: %.f90\n\t$(FC) $(FLAGS) -c $<\n{}\
             due:\n{}\
             idle:\n\t$(file >$@,overwritten)$(shell rm results)$(error not due)\n{}",
            self.effects(WHILE_READING, ""),
            self.effects(WHILE_READING, ""),
            self.effects(IN_A_RECIPE, "\t"),
            self.effects(IN_A_RECIPE, "\t"),
            self.effects(IN_A_RECIPE, "\t"),
        );
        if has_sub_makes {
            let [due, idle] = ["sub", "unused"].map(|it| self.pick(SUB_MAKES).replace('@', it));
            text +=
                &format!("all: sub/all unused/idle\nsub/all:\n\t{due}\nunused/idle:\n\t{idle}\n");
        }
        text
    }
}

/// Lays out the same project in `plain` and in `driven`.
fn project(seed: u64) -> Space {
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        effects: 0,
    };
    let space = chain("");
    for folder in ["plain", "plain/sub", "plain/unused"] {
        space.write(
            &format!("{folder}/Makefile"),
            generator.makefile(folder == "plain"),
        );
        let files = format!("cp *.f90 {folder}; echo mine | tee {folder}/idle >{folder}/results");
        space.sh(&files).ok();
    }
    space.write("plain/effect.mk", "$(file >>$(LOG),included)\nnothing: ;\n");
    space.script("plain/logging", "echo shell >>$LOG; exec sh \"$@\"");
    space.sh("cp -a plain driven").ok();
    space
}

fn agree(seed: u64) {
    let space = project(seed);
    let version = MAKES[seed as usize % MAKES.len()];
    use_make(&space, version);
    let edit = "sed -i 's/one = 1/one = 5/' c.f90 sub/c.f90; touch *.f90 sub/*.f90";
    for (before, arguments) in [
        (":", ""),
        (":", "-j4"),
        (edit, ""),
        (":", "-n"),
        (":", "due"),
    ] {
        let [plain, driven] =
            [("plain", "make"), ("driven", "fortmod make")].map(|(folder, make)| {
                let start = format!("PATH=$PWD/../bin:$PATH; cd {folder}; export LOG=$PWD/log");
                let run = space.sh(&format!("{start}; {before}; {make} {arguments}"));
                let files = "find . -type f ! -name log | sort | xargs md5sum; sort log | uniq -c";
                (
                    run.status,
                    space.output(&format!("cd {folder}; {files}")),
                    run.output,
                )
            });
        let context = || {
            let makefiles = space.output("tail -n+1 plain/Makefile plain/sub/Makefile");
            format!(
                "seed {seed}, {version} {arguments}\n{makefiles}\n{}\n{}",
                plain.2, driven.2
            )
        };
        assert_eq!((plain.0, driven.0), (0, 0), "{}", context());
        let [plain, driven] = [&plain.1, &driven.1].map(|it| BTreeSet::from_iter(it.lines()));
        let differences = Vec::from_iter(plain.symmetric_difference(&driven));
        assert!(differences.is_empty(), "{differences:#?}\n{}", context());
    }
    assert_eq!(space.output("driven/prog; driven/sub/prog"), "7\n7");
}

/// FORTMOD_SEED and FORTMOD_MAKEFILES choose a longer run.
#[test]
fn plain_make_and_fortmod_make_have_the_same_effects() {
    let number = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let first = number("FORTMOD_SEED", 0);
    (first..first + number("FORTMOD_MAKEFILES", 24)).for_each(agree);
}
