//! A small CMake project, made of features that are drawn from a seed.

use fastrand::Rng;
use std::fmt;

const FOLDERS: [&str; 9] = [
    "plain",
    "plain",
    "os=linux",
    "two words",
    "50%",
    "a,b",
    "x[1]",
    "prüfung",
    "issue#12",
];
const COMPILERS: [&str; 6] = [
    "gfortran",
    "gfortran",
    "gfortran",
    "env gfortran",
    "nice -n1 gfortran",
    "flang-22",
];
const POLICIES: [&str; 3] = ["3.10", "3.14", "3.25"];
const SETTINGS: [&str; 5] = [
    "-DFORTMOD_MODULES_FIRST=always",
    "-DCMAKE_BUILD_TYPE=Release",
    "-DCMAKE_Fortran_COMPILER_LAUNCHER=env",
    "-DFORTMOD_PRUNE=ON",
    "-DCMAKE_NINJA_FORCE_RESPONSE_FILE=ON",
];
const RULES: [&str; 7] = [
    "set(CMAKE_Fortran_COMPILE_OBJECT \"env LC_ALL=C ${CMAKE_Fortran_COMPILE_OBJECT}\")",
    "string(APPEND CMAKE_Fortran_COMPILE_OBJECT \" -DIN_RULE\")",
    "string(APPEND CMAKE_Fortran_COMPILE_OBJECT \" && touch <OBJECT>.built\")",
    "string(APPEND CMAKE_Fortran_PREPROCESS_SOURCE \" -DIN_PREPROCESSOR\")",
    "set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE env)",
    "set(CMAKE_Fortran_MODULE_DIRECTORY ${CMAKE_BINARY_DIR}/modules)",
    "set(CMAKE_Fortran_PREPROCESS ON)",
];
const TWO_STEPS: &str =
    "set(CMAKE_Fortran_COMPILE_OBJECT \"test -f <SOURCE>\" \"${CMAKE_Fortran_COMPILE_OBJECT}\")";
const CONDITIONS: &str = "#if defined(IN_RULE) && defined(IN_PREPROCESSOR)\n#define EXTRA 30
#elif defined(IN_RULE)\n#define EXTRA 20\n#elif defined(IN_PREPROCESSOR)\n#define EXTRA 10\n#else\n#define EXTRA 0\n#endif\n";

pub struct Project {
    /// Holds the sources and the build folders.
    pub folder: &'static str,
    pub compiler: &'static str,
    pub settings: String,
    pub files: Vec<(String, String)>,
    /// A file and its next text, which changes what the program prints.
    pub edit: (String, String),
}

struct Generator {
    random: Rng,
    files: Vec<(String, String)>,
    edits: Vec<(String, String)>,
    /// Module `mN` has the constant `vN`, which it works out from that of an earlier one.
    modules: usize,
}

impl Project {
    pub fn generate(seed: u64, is_for_make: bool) -> Self {
        let random = Rng::with_seed(seed);
        let mut generator = Generator {
            random,
            files: Vec::new(),
            edits: Vec::new(),
            modules: 0,
        };
        let mut top = format!(
            "cmake_minimum_required(VERSION {})\nproject(generated Fortran)\n",
            generator.one_of(&POLICIES)
        );
        top += "set(CMAKE_POSITION_INDEPENDENT_CODE ON)\n";
        top += &generator.some_of(&RULES, "\n");
        if is_for_make && generator.random.u8(..8) == 0 {
            top += &format!("{TWO_STEPS}\n");
        }
        // A source may name KNOB with no directive. It is a constant unless a macro replaces it.
        generator.file(
            "knobs.f90",
            "module knobs\n  integer, parameter :: knob = 1\nend module\n",
        );
        generator.file("spare.f90", "module spare\nend module\n");
        top += "add_library(knobs STATIC knobs.f90 spare.f90)\n";
        top += &generator.usage_and_install("knobs", "STATIC", &["knobs".into()]);
        let mut libraries = vec!["knobs".to_owned()];
        for number in 0..generator.random.usize(1..4) {
            top += &generator.library(&format!("lib{number}"), &libraries);
            libraries.push(format!("lib{number}"));
        }
        let each = |text: fn(usize) -> String| String::from_iter((0..generator.modules).map(text));
        let (uses, values) = (
            each(|n| format!("use m{n}, only: f{n}\n")),
            each(|n| format!(", f{n}()")),
        );
        generator.file(
            "main.f90",
            &format!("{uses}print '(*(i0,:,1x))'{values}\nend\n"),
        );
        top += &format!(
            "add_executable(p main.f90)\ntarget_link_libraries(p {})\n",
            libraries.join(" ")
        );
        // Each of these programs has its own version of one module.
        for n in 0..generator
            .random
            .usize(..3)
            .min(usize::from(is_for_make) * 2)
        {
            let text = format!(
                "module fixture\ninteger, parameter :: id = {n}\nend\nuse fixture\nprint *, id\nend\n"
            );
            generator.file(&format!("check{n}.f90"), &text);
            top += &format!("add_executable(check{n} check{n}.f90)\n");
        }
        top += "install(TARGETS p DESTINATION bin)\ninstall(EXPORT all DESTINATION cmake)\n";
        generator.file("CMakeLists.txt", &top);
        Self {
            folder: generator.one_of(&FOLDERS),
            compiler: generator.one_of(&COMPILERS),
            settings: generator.some_of(&SETTINGS, " "),
            edit: generator.random.choice(generator.edits).unwrap(),
            files: generator.files,
        }
    }
}

impl Generator {
    fn one_of(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.random.usize(..choices.len())]
    }

    fn some_of(&mut self, choices: &[&str], after_each: &str) -> String {
        let chosen = choices.iter().filter(|_| self.random.u8(..3) == 0);
        chosen
            .map(|choice| format!("{choice}{after_each}"))
            .collect()
    }

    fn file(&mut self, path: &str, text: &str) {
        self.files.push((format!("source/{path}"), text.into()));
    }

    /// A file that has the number 100 in its text, which an edit may change.
    fn editable_file(&mut self, path: &str, text: &str) {
        self.file(path, text);
        self.edits
            .push((format!("source/{path}"), text.replace("100", "200")));
    }

    /// Returns what the top directory needs for it.
    fn library(&mut self, name: &str, earlier: &[String]) -> String {
        let folder = if self.random.bool() {
            format!("{name}/")
        } else {
            String::new()
        };
        let (first, mut sources, mut rules) = (self.modules, Vec::new(), String::new());
        for _ in 0..self.random.usize(1..4) {
            let (source, own_rules) = self.source(&folder);
            sources.push(source);
            rules += &own_rules;
        }
        self.random.shuffle(&mut sources);
        let kind = self.one_of(&["STATIC", "SHARED", "OBJECT"]);
        rules += &format!("add_library({name} {kind} {})\n", sources.join(" "));
        let links = self
            .one_of(&["@", "@", "\"$<$<BOOL:ON>:@>\""])
            .replace('@', &earlier.join(";"));
        if self.random.u8(..4) > 0 {
            rules += &format!("target_link_libraries({name} PUBLIC {links})\n");
        } else {
            // It uses only constants of the others, so it need not link them.
            for other in earlier {
                let folders =
                    format!("\"$<TARGET_PROPERTY:{other},INTERFACE_INCLUDE_DIRECTORIES>\"");
                rules += &format!(
                    "add_dependencies({name} {other})\ntarget_include_directories({name} PRIVATE {folders})\n"
                );
            }
        }
        let choices = [
            format!("target_compile_definitions({name} PRIVATE KNOB=7)"),
            format!(
                "set_target_properties({name} PROPERTIES Fortran_MODULE_DIRECTORY ${{CMAKE_BINARY_DIR}}/of-{name})"
            ),
            format!("add_dependencies({name} knobs)"),
        ];
        rules += &self.some_of(&choices.each_ref().map(String::as_str), "\n");
        let modules: Vec<_> = (first..self.modules).map(|n| format!("m{n}")).collect();
        rules += &self.usage_and_install(name, kind, &modules);
        if folder.is_empty() {
            return rules;
        }
        self.file(&format!("{folder}CMakeLists.txt"), &rules);
        format!("add_subdirectory({name})\n")
    }

    fn usage_and_install(&mut self, name: &str, kind: &str, modules: &[String]) -> String {
        let files: Vec<_> = modules
            .iter()
            .map(|module| format!("\"${{folder}}/{module}.mod\""))
            .collect();
        let install = match self.random.u8(..3) {
            0 => format!("install(FILES {} DESTINATION include)", files.join(" ")),
            1 => format!(
                "install(DIRECTORY \"${{folder}}/\" DESTINATION {name} FILES_MATCHING PATTERN *.mod)"
            ),
            _ => String::new(),
        };
        let destination = if kind == "OBJECT" {
            ""
        } else {
            "DESTINATION lib"
        };
        format!(
            "get_target_property(folder {name} Fortran_MODULE_DIRECTORY)
if(NOT folder)\n  set(folder \"${{CMAKE_CURRENT_BINARY_DIR}}\")\nendif()
target_include_directories({name} PUBLIC \"$<BUILD_INTERFACE:${{folder}}>\")
install(TARGETS {name} EXPORT all {destination})\n{install}\n"
        )
    }

    /// Returns the entry for the list of sources, and the rules that come before it.
    fn source(&mut self, folder: &str) -> (String, String) {
        let n = self.modules;
        self.modules += 1;
        let used = (n > 0).then(|| self.random.usize(..n));
        let (uses, base) = used.map_or((String::new(), "0".into()), |m| {
            (format!("use m{m}, only: v{m}\n"), format!("v{m}"))
        });
        let module = |before: &str, value: &str| {
            let text = format!(
                "module m{n}\nuse knobs\n{uses}{before}integer, parameter :: v{n} = {base} + {value}
contains\ninteger function f{n}()\nf{n} = v{n}\nend function\nend module"
            );
            // This is both fixed and free form.
            String::from_iter(text.lines().map(|line| format!("      {line}\n")))
        };
        let property = |file: &str, setting| {
            format!("set_source_files_properties({file} PROPERTIES {setting})\n")
        };
        let lower = format!("m{n}.{}", self.one_of(&["f90", "f"]));
        let upper = format!("m{n}.{}", self.one_of(&["F90", "F"]));
        let (file, text, rules) = match self.random.u8(..10) {
            0 => (
                &upper,
                CONDITIONS.to_owned() + &module("", "100 + EXTRA"),
                String::new(),
            ),
            1 => (
                &upper,
                module("", "100 + OWN"),
                property(&upper, "COMPILE_DEFINITIONS OWN=5"),
            ),
            2 => (
                &upper,
                module("", "100 + KNOB"),
                property(&upper, "Fortran_PREPROCESS OFF"),
            ),
            3 => (
                &lower,
                module("", "100 + KNOB"),
                property(&lower, "Fortran_PREPROCESS ON"),
            ),
            4 => (
                &lower,
                module("", "100 + kind(1.0)"),
                property(&lower, "COMPILE_OPTIONS -fdefault-real-8"),
            ),
            5 => {
                self.editable_file(
                    &format!("{folder}m{n}.inc"),
                    &format!("      integer, parameter :: i{n} = 100\n"),
                );
                self.file(
                    &format!("{folder}{lower}"),
                    &module(&format!("include 'm{n}.inc'\n"), &format!("i{n}")),
                );
                return (format!("$<1:{lower}>"), String::new());
            }
            6 => {
                self.editable_file(&format!("{folder}m{n}.in"), &module("", "100"));
                let copy = format!(
                    "${{CMAKE_COMMAND}} -E copy \"${{CMAKE_CURRENT_SOURCE_DIR}}/m{n}.in\" {lower}"
                );
                let rule = format!(
                    "add_custom_command(OUTPUT {lower} DEPENDS m{n}.in COMMAND {copy} VERBATIM)\n"
                );
                return (lower, rule);
            }
            // The command declares only a stamp, and not the header that it writes.
            7 => {
                self.editable_file(
                    &format!("{folder}m{n}.in"),
                    &format!("      integer, parameter :: i{n} = 100\n"),
                );
                self.file(
                    &format!("{folder}{upper}"),
                    &module("", &format!("i{n}")).replace(
                        "      integer, p",
                        &format!("#include \"m{n}.h\"\n      integer, p"),
                    ),
                );
                let copy = format!(
                    "${{CMAKE_COMMAND}} -E copy \"${{CMAKE_CURRENT_SOURCE_DIR}}/m{n}.in\" m{n}.h"
                );
                let rules = format!(
                    "add_custom_command(OUTPUT m{n}.stamp DEPENDS m{n}.in COMMAND {copy} COMMAND touch m{n}.stamp VERBATIM)\n"
                ) + &property(
                    &upper,
                    "INCLUDE_DIRECTORIES \"${CMAKE_CURRENT_BINARY_DIR}\"",
                );
                return (format!("{upper} m{n}.stamp"), rules);
            }
            // A custom command compiles a module that it uses.
            8 => {
                self.editable_file(
                    &format!("{folder}c{n}.f90"),
                    &format!("module c{n}\ninteger, parameter :: i{n} = 100\nend\n"),
                );
                self.file(
                    &format!("{folder}{lower}"),
                    &module(&format!("use c{n}\n"), &format!("i{n}")),
                );
                let compile = format!(
                    "${{PLAIN_COMPILER}} -fsyntax-only \"${{CMAKE_CURRENT_SOURCE_DIR}}/c{n}.f90\""
                );
                let rules = format!(
                    "add_custom_command(OUTPUT c{n}.stamp DEPENDS c{n}.f90 COMMAND {compile} COMMAND touch c{n}.stamp VERBATIM)\n"
                ) + &property(
                    &lower,
                    "INCLUDE_DIRECTORIES \"${CMAKE_CURRENT_BINARY_DIR}\"",
                );
                return (format!("{lower} c{n}.stamp"), rules);
            }
            _ => (&lower, module("", "100 + KNOB"), String::new()),
        };
        self.editable_file(&format!("{folder}{file}"), &text);
        (file.clone(), rules)
    }
}

impl fmt::Display for Project {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "FC='{}' {}", self.compiler, self.settings)?;
        let mut rules = self
            .files
            .iter()
            .filter(|(path, _)| path.ends_with("CMakeLists.txt"));
        rules.try_for_each(|(path, text)| write!(f, "--- {path}\n{text}"))
    }
}
