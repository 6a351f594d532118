//! An edit reaches its users in one build, also past libraries that have nothing to do.

use super::{Build, HEADER, NINJA, OLDEST, matrix, number, small_project};
use crate::space::{Space, constant, printing};
use fastrand::Rng;

/// The libraries that each one links.
const LINKS: [&[usize]; 9] = [&[], &[0], &[1], &[1], &[2, 3], &[], &[4, 5], &[4], &[6, 7]];

/// Library `i` has the constant `own<i>`. Its `sum<i>` adds that and the `sum` of each of `uses[i]`.
struct Layers {
    space: Space,
    own: Vec<u64>,
    uses: Vec<Vec<usize>>,
}

impl Layers {
    fn generate(random: &mut Rng) -> Self {
        let space = Space::new();
        let mut rules = HEADER.to_owned();
        let (mut reached, mut uses) = (Vec::<Vec<usize>>::new(), Vec::new());
        for (i, links) in LINKS.into_iter().enumerate() {
            rules += &format!("add_library(l{i} own{i}.f90 sum{i}.f90)\n");
            for j in links {
                // A pass cannot overtake a library that is linked under a condition.
                rules += &match random.u8(..5) {
                    0 => format!("target_link_libraries(l{i} $<$<BOOL:ON>:l{j}>)\n"),
                    _ => format!("target_link_libraries(l{i} l{j})\n"),
                };
            }
            let is_reached = |k: &usize| links.iter().any(|j| j == k || reached[*j].contains(k));
            reached.push((0..i).filter(is_reached).collect());
            let is_used = |j: &usize| match (i, *j) {
                (3, 0) | (8, 1..) => true,
                (..=3 | 8, _) => false,
                _ => random.u8(..3) == 0,
            };
            let used: Vec<_> = reached[i].iter().copied().filter(is_used).collect();
            let lines = String::from_iter(used.iter().map(|j| format!("use sum{j}, only: s{j}\n")));
            let terms = String::from_iter(used.iter().map(|j| format!(" + s{j}")));
            let body = format!(
                "{lines}use own{i}\nprivate\ninteger, parameter, public :: s{i} = n{terms}"
            );
            space.write(
                &format!("sum{i}.f90"),
                format!("module sum{i}\n{body}\nend\n"),
            );
            space.write(&format!("own{i}.f90"), constant(&format!("own{i}"), "n", 1));
            uses.push(used);
        }
        rules += "add_executable(p main.f90)\ntarget_link_libraries(p l8)\n";
        space.write("CMakeLists.txt", rules);
        space.write("main.f90", printing("sum8", "s8"));
        let own = vec![1; LINKS.len()];
        Self { space, own, uses }
    }

    fn sum(&self, i: usize) -> u64 {
        self.own[i] + self.uses[i].iter().map(|j| self.sum(*j)).sum::<u64>()
    }
}

matrix!(in_one_pass: oldest = OLDEST NINJA, multi = OLDEST MULTI, newest = NEWEST NINJA);
matrix!(in_two_passes: oldest = OLDEST NINJA, multi = OLDEST MULTI, newest = NEWEST NINJA);

fn in_one_pass(cmake: &'static str, generator: &'static str) {
    edit_each_library(cmake, generator, "-DFORTMOD_MODULES_FIRST=never");
}

fn in_two_passes(cmake: &'static str, generator: &'static str) {
    edit_each_library(cmake, generator, "-DFORTMOD_MODULES_FIRST=always");
}

/// FORTMOD_SEED chooses another project.
fn edit_each_library(cmake: &'static str, generator: &'static str, settings: &str) {
    let mut layers = Layers::generate(&mut Rng::with_seed(number("FORTMOD_SEED", 1)));
    Build::start(&layers.space, cmake, generator, settings);
    for i in 0..LINKS.len() {
        layers.own[i] += 1;
        let (space, name) = (&layers.space, format!("own{i}"));
        space.write(&format!("{name}.f90"), constant(&name, "n", layers.own[i]));
        let build = Build::new(space, cmake, generator);
        let run = build.build().ok();
        // No other library has a reason to compile this source.
        let run = run.lacks(&format!("own{}.f90", (i + 1) % LINKS.len()));
        assert_eq!(
            build.prints("p"),
            layers.sum(8).to_string(),
            "{}",
            run.output
        );
        build.does_nothing();
    }
}

matrix!(a_program_links_after_both_sides_of_a_diamond: ninja = OLDEST NINJA, multi = OLDEST MULTI);

/// Stock CMake 3.25 links `p` before `right`, and leaves main.f90 as it was.
fn a_program_links_after_both_sides_of_a_diamond(cmake: &'static str, generator: &'static str) {
    for link in [
        "middle",
        "$<$<BOOL:ON>:middle>",
        "$<TARGET_NAME:middle>",
        "debug middle optimized middle",
        "$<$<AND:$<NOT:$<PLATFORM_ID:Windows>>,$<STREQUAL:$<CONFIG>,$<CONFIG>>>:m;middle>",
    ] {
        let space = small_project(&format!(
            "foreach(name k middle left right)
  add_library(${{name}} ${{name}}.f90)
endforeach()
target_link_libraries(middle k)
target_link_libraries(left {link})
target_link_libraries(right {link})
add_executable(p main.f90)
target_link_libraries(p left right)"
        ));
        space.write("middle.f90", constant("middle", "i", 0));
        space.write("left.f90", constant("left", "i", 0));
        space.write("right.f90", "module right\n use k\nend\n");
        space.write("main.f90", printing("right", "n"));
        let build = Build::start(&space, cmake, generator, "-DFORTMOD_MODULES_FIRST=never");
        space.write("k.f90", constant("k", "n", 2));
        build.compiles(&["k.f90", "right.f90", "main.f90"]);
        assert_eq!(build.prints("p"), "2");
        build.does_nothing();
    }
}

#[test]
fn a_dependency_does_not_bring_the_libraries_of_its_interface() {
    let space = small_project(
        "add_library(broken EXCLUDE_FROM_ALL broken.F90)
add_library(k OBJECT k.f90)
target_link_libraries(k INTERFACE broken)
add_library(headers INTERFACE)
target_link_libraries(headers INTERFACE broken)
add_executable(p main.f90 $<TARGET_OBJECTS:k>)
add_dependencies(p headers)",
    );
    space.write("broken.F90", "#include \"missing.h\"\n#error\n");
    for passes in ["never", "always"] {
        let settings = format!("-DFORTMOD_MODULES_FIRST={passes}");
        assert_eq!(
            Build::start(&space, OLDEST, NINJA, &settings).prints("p"),
            "1"
        );
    }
}
