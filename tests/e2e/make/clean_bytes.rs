//! The promise of `fortmod make`: after any edit and under any `-j`, each object, archive and program
//! has the bytes of a clean serial build. The Makefiles are generated, and right only for such a build.

use super::*;
use crate::random_edits::number;
use fastrand::Rng;

/// Ways to make the library of part `N` from its module `mN` and its procedure `sN`.
const LIBRARIES: &[&str] = &[
    "libN.a: mN.o sN.o\n\tar r $@ $^\n%N.o: %N.F90\n\t$(FC) $(FLAGS) -c $<\n",
    "libN.a: mN.F90 sN.F90\n\t$(FC) $(FLAGS) -c $?\n\tar r $@ $(?:.F90=.o)\n",
    "libN.a: mN.F90 sN.F90\n\t$(FC) $(FLAGS) -c $^\n\tar r $@ mN.o sN.o\n",
    "libN.a: mN.o sN.o\n\tar r $@ $^\n%N.o: workN/%N.f90\n\tcd workN && $(FC) $(FLAGS) -I.. -J.. -c $*N.f90 -o ../$@\n\
     workN/%N.f90: %N.F90\n\tmkdir -p workN; cpp -traditional -P -I. $(filter -D%,$(FLAGS)) $< >$@\n\
     .PRECIOUS: workN/%N.f90\n",
    "libN.a: mN.o sN.o\n\tar r $@ $^\nsN.o: sN.F90\n\t$(FC) $(FLAGS) -c $<\n\
     mN.o: madeN.f90\n\t$(FC) $(FLAGS) -c $< -o $@\nmadeN.f90: mN.fypp\n\tfypp $< $@\n",
];
/// Ways to reach a library that has a folder and a Makefile of its own, each with its goal.
const SUB_MAKES: &[(&str, &str)] = &[
    (
        "pN/libN.a",
        "pN/libN.a: $(wildcard pN/*.F90)\n\t$(MAKE) -C pN\n",
    ),
    ("partN", ".PHONY: partN\npartN:\n\tcd pN && make\n"),
    (
        "partN againN",
        ".PHONY: partN againN\npartN againN:\n\t$(MAKE) -C pN\n",
    ),
];
const PARTS: usize = 3;

/// The files of a part. Each holds one `@`, for a number that edits change.
const FILES: &[(&str, &str)] = &[
    (
        "mN.F90",
        "module mN\n#include \"kN.h\"\ninteger, parameter :: k = K + @\nend module\n",
    ),
    ("kN.h", "#define K @\n"),
    (
        "mN.fypp",
        "#:include \"kN.inc\"\nmodule mN\ninteger, parameter :: k = ${K}$ + @\nend module\n",
    ),
    ("kN.inc", "#:set K = @\n"),
    (
        "sN.F90",
        "subroutine sN\nuse mN\ninclude 'jN.h'\nprint *, k, j, LEVEL, @\nend subroutine\n",
    ),
    ("jN.h", "integer, parameter :: j = @\n"),
];

/// Writes the project to `driven`. Returns its editable files, as paths and texts.
fn project(space: &Space, rng: &mut Rng) -> Vec<(String, String)> {
    let (mut goals, mut rules, mut links, mut files) =
        (String::new(), String::new(), String::new(), Vec::new());
    let (mut uses, mut calls, mut search) = (String::new(), String::new(), String::new());
    for part in 0..PARTS {
        // `N` stands alone only in names, not in words such as PHONY.
        let named = |text: &str| {
            text.replace("PHONY", "\0")
                .replace('N', &part.to_string())
                .replace('\0', "PHONY")
        };
        let library = named(rng.choice(LIBRARIES).unwrap());
        let folder = if let Some((goal, rule)) = SUB_MAKES.get(rng.usize(..SUB_MAKES.len() + 2)) {
            space.write(
                &named("driven/pN/Makefile"),
                format!("FC = gfortran\n{library}"),
            );
            goals += &named(&format!("{goal} "));
            rules += &named(rule);
            named("pN")
        } else {
            goals += &named("libN.a ");
            rules += &library;
            ".".into()
        };
        let link = if rng.bool() {
            format!("-L{folder} -lN ")
        } else {
            format!("{folder}/libN.a ")
        };
        links += &named(&link);
        search += &format!("-I{folder} ");
        uses += &named("use mN, only: kN => k\n");
        calls += &named("call sN\nprint *, kN\n");
        files.extend(
            FILES
                .iter()
                .map(|(name, text)| (format!("driven/{folder}/{}", named(name)), named(text))),
        );
    }
    files.push((
        "driven/main.f90".into(),
        format!("{uses}{calls}print *, @\nend\n"),
    ));
    space.write(
        "driven/Makefile",
        format!(
            "FC = gfortran\nall: {goals}app\n{rules}app: main.o\n\t$(FC) -o $@ main.o {links}\n\
             main.o: main.f90\n\t$(FC) $(FLAGS) {search}-c $<\n"
        ),
    );
    files
        .iter()
        .for_each(|(path, text)| space.write(path, text.replace('@', "0")));
    space.sh("cp -r driven sources").ok();
    files
}

fn keeps_the_promise(seed: u64) {
    let (space, mut rng) = (Space::new(), Rng::with_seed(seed));
    let files = project(&space, &mut rng);
    use_make(&space, MAKES[seed as usize % MAKES.len()]);
    let (mut level, mut optimisation, mut history) = (0, 0, String::new());
    for _ in 0..6 {
        let arguments = format!("FLAGS='-O{optimisation} -DLEVEL={level}'");
        let build = || run(&space, &format!("-C driven -j4 {arguments}")).ok();
        history += &format!("{arguments}\n{}", build().output);
        space
            .sh(&format!(
                "rm -rf clean && cp -r sources clean && make -C clean {arguments}"
            ))
            .ok();
        let [driven, clean] = ["driven", "clean"].map(|folder| {
            space.output(&format!(
                "cd {folder}; find . -name '*.[oa]' -o -name app | sort | xargs md5sum"
            ))
        });
        let makefiles = || space.output("find sources -name Makefile | xargs tail -n+1");
        assert_eq!(driven, clean, "seed {seed}\n{}\n{history}", makefiles());
        let again = build();
        assert!(
            !again.output.contains("gfortran -"),
            "seed {seed}\n{}\n{history}{}",
            makefiles(),
            again.output
        );

        for _ in 0..rng.usize(1..4) {
            match rng.usize(..8) {
                0 => level = 1 - level,
                1 => optimisation = 1 - optimisation,
                _ => {
                    let (path, text) = rng.choice(&files).unwrap();
                    let text = text.replace('@', &rng.u8(..3).to_string());
                    space.write(path, &text);
                    space.write(&path.replace("driven", "sources"), &text);
                    history += &format!("wrote {path}\n");
                    if rng.usize(..3) == 0 {
                        space.sh(&format!("touch -d 2020-01-01 {path}")).ok();
                        history += "and gave it an old date\n";
                    }
                }
            }
        }
    }
}

/// FORTMOD_SEED and FORTMOD_MAKEFILES choose a longer run.
#[test]
fn every_build_has_the_bytes_of_a_clean_serial_one() {
    let first = number("FORTMOD_SEED").unwrap_or(0);
    (first..first + number("FORTMOD_MAKEFILES").unwrap_or(6)).for_each(keeps_the_promise);
}
