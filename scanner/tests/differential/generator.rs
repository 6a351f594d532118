//! Makes a legal source from a seed: program units, with each `use` hidden in some way.

use crate::{
    common::oracle::{DEPENDENCIES, Files},
    layout::Layout,
};
use fortmod_scanner::Family;

/// The names are in lower case, so that fpp leaves them alone.
const DIRECTIVE_CONDITIONS: &[&str] = &[
    "defined(maybe)",
    "(two == 2 .and. .not. defined(_openmp))",
    "(two * 2 .lt. unset)",
    "DEFINED (__intel_offload)",
];

struct Generator {
    family: Family,
    layout: Layout,
    includes: Files,
    names: usize,
    uses: usize,
    /// Off in a source that is not preprocessed, and in a file that an `include` line names.
    has_macros: bool,
}

/// The files, and the flags to compile the first with.
pub fn generate(family: Family, seed: u64) -> (Files, Vec<&'static str>) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (is_fixed, has_macros) = (rng.bool(), rng.u32(..3) > 0);
    let mut flags = vec!["-Iinc", "-DTWO=2", "-DEMPTY="];
    flags.extend(
        ["-fopenmp", "-fopenacc", "-DMAYBE"]
            .into_iter()
            .filter(|_| rng.bool()),
    );
    if family == Family::Ifx {
        flags.retain(|flag| *flag != "-fopenacc");
    }
    let mut generator = Generator {
        family,
        layout: Layout { rng, is_fixed },
        includes: Vec::new(),
        names: 0,
        uses: 0,
        has_macros,
    };
    let mut text = generator.source();
    if generator.layout.one_in(5) {
        text = text.replace('\n', "\r\n");
    }
    if generator.layout.one_in(5) {
        text.truncate(text.trim_end().len());
    }
    // gfortran counts the mark's bytes as columns, and so rejects a tab after it in fixed form.
    if generator.layout.one_in(8) && !(is_fixed && text.starts_with('\t')) {
        text.insert(0, '\u{feff}');
    }
    let extension = [["f90", "F90"], ["f", "F"]][usize::from(is_fixed)][usize::from(has_macros)];
    generator
        .includes
        .insert(0, (format!("source.{extension}"), text.into()));
    (generator.includes, flags)
}

impl Generator {
    fn is_ifx(&self) -> bool {
        self.family == Family::Ifx
    }

    fn name(&mut self, stems: &[&str]) -> String {
        self.names += 1;
        format!("{}{}", self.layout.pick(stems), self.names)
    }

    /// The number of a module that no other statement uses, while there are any.
    fn dependency(&mut self) -> usize {
        self.uses += 1;
        self.uses.min(DEPENDENCIES - 1)
    }

    fn say(&mut self, text: &str) -> String {
        self.layout.statement(text, "")
    }

    fn source(&mut self) -> String {
        let count = self.layout.rng.usize(1..4);
        let main_at = self.layout.rng.usize(..2 * count);
        let unit = |index| match self.layout.rng.u32(..3) {
            _ if index == main_at => self.main_program(),
            0 => self.procedure(1),
            _ => self.module(),
        };
        (0..count).map(unit).collect()
    }

    fn end(&mut self, kind: &str, name: &str) -> String {
        let forms = [
            "end".into(),
            format!("end {kind}"),
            format!("end{kind} {name}"),
        ];
        let form = self.layout.rng.usize(..forms.len());
        self.say(&forms[form])
    }

    fn module(&mut self) -> String {
        let name = self.name(&["m", "procedure", "subroutine", "use_"]);
        let mut text = self.say(&format!("module {name}")) + &self.specification(1);
        let has_separate = self.layout.one_in(3);
        if has_separate {
            text += &(self.say("interface") + &self.say(&format!("module subroutine s{name}")));
            text += &(self.end("subroutine", &format!("s{name}")) + &self.say("end interface"));
        }
        if self.layout.one_in(2) {
            text += &(self.say("contains") + &self.procedure(1));
        }
        text += &self.end("module", &name);
        if has_separate {
            text += &(self.say(&format!("submodule ({name}) c{name}")) + &self.uses(1));
            text += &(self.say("contains") + &self.say(&format!("module procedure s{name}")));
            text += &(self.say("end procedure") + &self.end("submodule", &format!("c{name}")));
        }
        text
    }

    fn main_program(&mut self) -> String {
        let head = if self.layout.one_in(2) {
            self.say("program p")
        } else {
            String::new()
        };
        head + &self.specification(1) + &self.execution() + &self.say("end")
    }

    fn procedure(&mut self, depth: usize) -> String {
        let name = self.name(&["f", "function", "end"]);
        let (prefix, kind) = self.layout.pick(&[
            ("", "subroutine"),
            ("recursive ", "subroutine"),
            ("", "function"),
            ("real(kind(1d0)) ", "function"),
            ("character*(2) ", "function"),
        ]);
        let mut text = self.say(&format!("{prefix}{kind} {name}(x)"));
        text += &if depth == 0 {
            self.uses(0)
        } else {
            self.specification(depth - 1) + &self.execution()
        };
        text + &self.end(kind, &name)
    }

    fn specification(&mut self, depth: usize) -> String {
        let mut text = self.uses(2);
        let name = self.name(&["t"]);
        text += &match self.layout.rng.u32(..5) {
            0 => self.say(&format!(
                "character(*), parameter :: {name} = 'a''; use d40 ! x'"
            )),
            1 => {
                self.say(&format!("type {name}"))
                    + &self.say("integer use")
                    + &self.say("contains")
                    + &self.say("end type")
            }
            2 if depth > 0 => {
                self.say("interface") + &self.procedure(0) + &self.say("end interface")
            }
            _ => String::new(),
        };
        text
    }

    fn execution(&mut self) -> String {
        let decoy = self.layout.pick(&[
            "used40 = 1",
            "modulex = 2",
            "interface = 3",
            "contains = 4",
            "print *, 'use d40; &!'",
        ]);
        let mut text = self.say(decoy);
        if self.layout.one_in(3) {
            text += &(self.say("block") + &self.uses(0) + &self.say("end block"));
        }
        text
    }

    fn uses(&mut self, depth: usize) -> String {
        (0..self.layout.rng.u32(..3))
            .map(|_| self.hidden_use(depth))
            .collect()
    }

    fn use_statement(&mut self) -> String {
        let n = self.dependency();
        let head = self
            .layout
            .pick(&["use ", "use ", "use :: ", "use, non_intrinsic :: "]);
        let tails = [
            String::new(),
            // With an empty list, ifx does not even open the module's file.
            if self.is_ifx() {
                format!(", only: z{n} => v{n}")
            } else {
                ", only:".into()
            },
            format!(", only: v{n}"),
            format!(", w{n} => v{n}"),
        ];
        format!("{head}d{n}{}", tails[self.layout.rng.usize(..tails.len())])
    }

    fn hidden_use(&mut self, depth: usize) -> String {
        match self.layout.rng.u32(..10) {
            0 => {
                let both = format!("{}; {}", self.use_statement(), self.use_statement());
                self.say(&both)
            }
            1 => {
                let statement = self.use_statement();
                // flang 22 keeps the blanks of a conditional line in fixed form.
                match self.family == Family::Flang && self.layout.is_fixed {
                    true => format!("c$    {statement}\n"),
                    false => self.layout.statement(&statement, "!$"),
                }
            }
            2 if depth > 0 => self.include(depth - 1),
            3..=5 if depth > 0 && self.has_macros => {
                let (first, second) = (self.condition(3), self.condition(2));
                let [a, b, c] = [(); 3].map(|()| self.hidden_use(depth - 1));
                if self.is_ifx() && self.layout.one_in(2) {
                    return format!("#IF {first}\n{a}#ELIF {second}\n{b}      #ELSE\n{c}#ENDIF\n");
                }
                format!("#if {first}\n{a}# elif {second} /* why */\n{b}#else\n{c}#endif\n")
            }
            8 if depth > 0 && self.is_ifx() => {
                let [first, second] = [(); 2].map(|()| self.layout.pick(DIRECTIVE_CONDITIONS));
                let [a, b, c] = [(); 3].map(|()| self.hidden_use(depth - 1));
                format!(
                    "!DIR$ IF {first}\n{a}!dec$ else if {second}\n{b}!dir$ else\n{c}!DIR$ ENDIF\n"
                )
            }
            6 | 7 if self.has_macros => self.use_through_macro(),
            _ => {
                let statement = self.use_statement();
                self.say(&statement)
            }
        }
    }

    fn include(&mut self, depth: usize) -> String {
        let name = self.name(&["file"]) + ".h";
        let had_macros = self.has_macros;
        self.has_macros &= self.layout.one_in(2);
        let line = match self.has_macros {
            true => format!("#include \"{name}\"\n"),
            false => self.layout.plain(&format!("include '{name}'")),
        };
        let text = self.hidden_use(depth) + &self.layout.comment_line();
        self.has_macros = had_macros;
        self.includes.push((format!("inc/{name}"), text.into()));
        line
    }

    fn use_through_macro(&mut self) -> String {
        let (name, n) = (self.name(&["M_"]), self.dependency());
        let paste = if self.family == Family::Gfortran {
            "/**/"
        } else {
            " ## "
        };
        let (definition, line) = match self.layout.rng.u32(..6) {
            0 => (format!(" \\\n d{n}"), format!("use EMPTY {name}")),
            1 => (format!("(a, b) a{paste}b"), format!("use {name}(d,{n})")),
            2 => (
                "(a) use a".into(),
                format!("{name} (d{n}); use d{}", self.dependency()),
            ),
            3 => (
                "(a, b) b".into(),
                format!("use {name}((d40, 'x)'), {name}(,d{n}))"),
            ),
            4 => (
                format!(" {name}_\n#define {name}_(a) a"),
                format!("use {name}(d{n})"),
            ),
            _ => (
                format!(" d40\n#undef {name}\n#define {name} d{n}"),
                format!("use {name}"),
            ),
        };
        format!(
            "#define {name}{definition}\n{}#undef {name}\n",
            self.layout.plain(&line)
        )
    }

    fn condition(&mut self, depth: usize) -> String {
        const ATOMS: &[&str] = &[
            "0",
            "1",
            "2",
            "7",
            "0x10",
            "TWO",
            "MAYBE",
            "UNSET",
            "defined(MAYBE)",
            "defined EMPTY",
            "defined(_OPENMP)",
            "defined(__flang__)",
            "__GNUC__",
            "(9 - 3 - 1 == 5)",
        ];
        const OPERATORS: &[&str] = &[
            "+", "*", "&", "|", "^", "&&", "||", "==", "!=", "<", "<=", ">", ">=",
        ];
        const FORTRAN_OPERATORS: &[&str] = &[".and.", ".OR.", ".eqv.", ".neqv.", ".xor."];
        if depth == 0 {
            return match self.layout.pick(ATOMS) {
                // fpp has no hexadecimal numbers.
                "0x10" if self.is_ifx() => "010".into(),
                "__GNUC__" if self.is_ifx() => "__INTEL_OFFLOAD".into(),
                atom => atom.into(),
            };
        }
        let (a, b) = (self.condition(depth - 1), self.condition(depth - 1));
        match self.layout.rng.u32(..8) {
            0 => format!("{}({a})", self.layout.pick(&["!", "~"])),
            1 => format!("({a} ? {b} : {})", self.condition(0)),
            2 => format!("({a} {} 2)", self.layout.pick(&["/", "%"])),
            3 if self.is_ifx() => format!(".not. {a} {} {b}", self.layout.pick(FORTRAN_OPERATORS)),
            _ => match self.layout.pick(OPERATORS) {
                // fpp refuses a chain of comparisons.
                operator if self.is_ifx() && operator.contains(['<', '=', '>']) => {
                    format!("(({a}) {operator} ({b}))")
                }
                operator => format!("{a} {operator} {b}"),
            },
        }
    }
}
