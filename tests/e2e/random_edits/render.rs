//! The model as Fortran. Every entity that one module uses of another reaches the output.

use super::model::{Import, Model, Module};
use std::collections::BTreeMap;

/// In an order in which the plain compiler can take them.
pub fn sources(model: &Model) -> Vec<String> {
    let modules = model
        .modules
        .iter()
        .map(|module| format!("m{}.F90", module.id));
    let submodules = model
        .modules
        .iter()
        .filter(|module| module.has_submodule)
        .map(|module| format!("s{}.f90", module.id));
    modules
        .chain(submodules)
        .chain(["legacy.f".into(), "main.f90".into()])
        .collect()
}

pub fn files(model: &Model) -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    files.insert(
        "config.h".into(),
        format!("#define SETTING {}\n", model.macro_value),
    );
    for module in &model.modules {
        let n = module.id;
        files.insert(format!("m{n}.F90"), module_text(model, module));
        files.insert(
            format!("m{n}.inc"),
            format!(
                "integer, parameter :: included{n} = {}\n",
                module.included_value
            ),
        );
        if module.has_submodule {
            let (parent, value) = (known_name(model, n), module.submodule_value);
            let text = format!(
                "submodule ({parent}) s{n}\ncontains\nmodule procedure separate{n}\nseparate{n} = {value} + c{n}\nend procedure\nend submodule\n"
            );
            files.insert(format!("s{n}.f90"), text);
        }
    }
    let (first, n) = (known_name(model, model.modules[0].id), model.modules[0].id);
    let legacy = format!(
        "      SUBROUTINE LEGACY\n      USE {first}\n      PRINT *, C {n}, F{n}(2)\n      CALLSET{n}\n      END\n"
    );
    files.insert("legacy.f".into(), legacy);
    files.insert("main.f90".into(), main_text(model));
    files
}

fn known_name(model: &Model, id: usize) -> String {
    format!("m{id}_{}", model.known_spellings[id])
}

fn when(condition: bool, text: impl Into<String>) -> String {
    if condition {
        text.into() + "\n"
    } else {
        String::new()
    }
}

fn main_text(model: &Model) -> String {
    let each = |line: &dyn Fn(usize) -> String| {
        model
            .modules
            .iter()
            .map(|module| line(module.id) + "\n")
            .collect::<String>()
    };
    format!(
        "program main\n{}implicit none\ninteger :: seen\ncall legacy\n{}seen = 0\n!$omp target map(tofrom: seen)\n{}!$omp end target\nprint *, seen\nend program\n",
        each(&|n| format!("use {}, only: report{n}, d{n}", known_name(model, n))),
        each(&|n| format!("call report{n}")),
        each(&|n| format!("seen = seen * 17 + d{n}")),
    )
}

/// What a module does with one that it imports, as (use statement, term of its constant, statements).
fn usage(model: &Model, user: usize, o: usize, style: Import) -> (String, String, String) {
    let other = model.modules.iter().find(|module| module.id == o);
    let separate = if other.is_some_and(|module| module.has_submodule) {
        format!(", separate{o}")
    } else {
        String::new()
    };
    let name = known_name(model, o);
    let (statement, constant) = match style {
        Import::Whole => (format!("use {name}"), format!("c{o}")),
        Import::Renaming => (
            format!("use {name}, r{user}_{o} => e{o}"),
            format!("r{user}_{o}"),
        ),
        Import::Only => (
            format!(
                "use {name}, only: c{o}, d{o}, k{o}, t{o}, f{o}, g{o}, set{o}, x{o}, e{o}, q{o}, b{o}, operator(+){separate}"
            ),
            format!("c{o}"),
        ),
    };
    let statements = format!(
        "block\ntype(t{o}) :: left, right\nclass(t{o}), allocatable :: any\nallocate(any)\n\
         print *, any%bound(), any%low(), any%high(), left\ncall set{o}\nright%v = 5\nleft = left + right\n\
         print *, left%v, storage_size(left), left%bound(), kind(1.0_k{o}), f{o}(3) + f{o}(3), g{o}(1), x{o}, q{o}, b{o}{}\nend block\n",
        if separate.is_empty() {
            String::new()
        } else {
            format!("{separate}()")
        },
    );
    (statement + "\n", format!(" + {constant}"), statements)
}

fn module_text(model: &Model, m: &Module) -> String {
    let n = m.id;
    let usages: Vec<_> = m
        .imports
        .iter()
        .map(|(other, style)| usage(model, n, *other, *style))
        .collect();
    let mut text = "! a comment\n".repeat(m.comments.into())
        + &when(n.is_multiple_of(2), "#include \"config.h\"");
    text += &format!("module m{n}_{}\n", m.spelling);
    text.extend(usages.iter().map(|usage| usage.0.as_str()));
    text += &when(m.uses_ieee, "use, intrinsic :: ieee_arithmetic");
    text += "implicit none\n";
    let public = format!(
        "c{n}, d{n}, e{n}, k{n}, t{n}, f{n}, g{n}, set{n}, x{n}, q{n}, b{n}, report{n}, operator(+)"
    );
    text += &when(
        m.private_by_default,
        format!(
            "private\npublic :: {public}{}",
            if m.has_submodule {
                format!(", separate{n}")
            } else {
                String::new()
            }
        ),
    );
    text += &when(m.hides_constant, format!("private :: e{n}"));
    text += &declarations(
        m,
        &usages
            .iter()
            .map(|usage| usage.1.as_str())
            .collect::<String>(),
    );
    text += &format!("contains\n{}", procedures(m));
    let statements: String = usages.iter().map(|usage| usage.2.as_str()).collect();
    text + &format!(
        "subroutine report{n}\ncall set{n}\nprint *, c{n}, e{n}, sqrt(16.0), local{n}\n{statements}end subroutine\nend module\n"
    )
}

fn declarations(m: &Module, imported_terms: &str) -> String {
    let n = m.id;
    let setting = if n.is_multiple_of(2) { "SETTING" } else { "0" };
    let from_below: String = m
        .imports
        .iter()
        .take(1)
        .map(|(other, _)| format!(" + d{other}"))
        .collect();
    let spares: String = (0..m.spare_constants)
        .map(|i| format!("integer, parameter :: a_spare{n}_{i} = {i}\n"))
        .collect();
    [
        format!("include 'm{n}.inc'\n{spares}"),
        format!("integer, parameter :: c{n} = {} + included{n}{imported_terms}\n", m.constant),
        format!("integer, parameter :: e{n} = {setting}, local{n} = {n}, k{n} = {}\n", if m.wide_kind { 8 } else { 4 }),
        format!("#if defined DEVICE || defined __INTEL_OFFLOAD\ninteger, parameter :: d{n} = 8 + {}{from_below}\n#else\ninteger, parameter :: d{n} = 1\n#endif\n", m.device_constant),
        when(m.takes_local_name, format!("integer, parameter :: local{} = 99", n + 1)),
        format!("type t{n}\ninteger :: pad({}) = 7\ninteger :: v = {}\ncontains\n", m.padding + 1, m.default_value),
        format!("procedure :: bound => {}{n}\n", if m.other_binding { "second" } else { "first" }),
        format!("procedure :: low => first{n}, high => second{n}\n"),
        (0..m.more_bindings).map(|i| format!("procedure :: more{i} => first{n}\n")).collect(),
        when(m.finalised, format!("final :: finish{n}")) + "end type\n",
        when(m.spare_type, format!("type spare_type{n}\nreal, allocatable :: values(:)\nend type")),
        when(m.private_components > 0, format!("type, private :: hidden{n}\nreal, allocatable :: values(:)\ninteger :: more({}) = 1\nend type\ntype(hidden{n}) :: state{n}", m.private_components)),
        when(m.defined_output > 1, format!("interface write(formatted)\nmodule procedure show{}_{n}\nend interface", m.defined_output)),
        when(m.spare_variable, format!("real :: spare_variable{n}(3)")),
        format!("integer :: calls{n} = 0, gap{n}({}), x{n}, q{n}, cells{n}(4), own{n}\n", m.common_gap + 1),
        format!("common /block{n}/ gap{n}, x{n}\n"),
        // ifx 2026.2 loses the equivalence of a variable that also arrives through a private module.
        format!("#ifndef __INTEL_COMPILER\nequivalence (q{n}, cells{n}({}))\n#endif\n", m.equivalent_to + 1),
        format!("integer, bind(c, name='label{n}_{}') :: b{n}\n", m.binding_label),
        when(m.thread_private, format!("!$omp threadprivate(own{n})")),
        when(m.declare_target, format!("!$omp declare target(calls{n})")),
        format!("interface g{n}\nmodule procedure {}{n}\nend interface\n", if m.generic_for_reals { "also_real" } else { "f" }),
        format!("interface operator(+)\nmodule procedure {}{n}\nend interface\n", if m.other_operator { "product" } else { "total" }),
        when(m.defined_assignment, format!("interface assignment(=)\nmodule procedure assign{n}\nend interface")),
        when(m.captures_intrinsic, format!("interface sqrt\nmodule procedure root{n}\nend interface")),
        when(m.has_submodule, format!("interface\nmodule integer function separate{n}()\nend function\nend interface")),
    ]
    .concat()
}

fn procedures(m: &Module) -> String {
    let n = m.id;
    let combine = |name: &str, operator: char| {
        format!(
            "type(t{n}) function {name}{n}(a, b)\ntype(t{n}), intent(in) :: a, b\n{name}{n}%v = a%v {operator} b%v\nend function\n"
        )
    };
    let show = |style: u8| {
        format!(
            "subroutine show{style}_{n}(x, unit, kind, sizes, status, message)\nclass(t{n}), intent(in) :: x\n\
             integer, intent(in) :: unit, sizes(:)\ncharacter(*), intent(in) :: kind\ninteger, intent(out) :: status\n\
             character(*), intent(inout) :: message\nwrite (unit, '(i0)', iostat=status) x%v + {style}\nend subroutine\n"
        )
    };
    let bound = |name: &str, add: u8| {
        format!(
            "integer function {name}{n}(self)\nclass(t{n}), intent(in) :: self\n{name}{n} = self%v + {add}\nend function\n"
        )
    };
    [
        format!("integer function f{n}(i)\ninteger, {} :: i\n", if m.by_value { "value" } else { "intent(in)" }),
        // Without this line gfortran marks the function as implicitly pure.
        when(m.body_counts_calls, format!("calls{n} = 1")),
        format!("f{n} = i * {}\nend function\n", m.factor + 1),
        format!("real function also_real{n}(i)\ninteger, intent(in) :: i\nalso_real{n} = i / 4.0\nend function\n"),
        combine("total", '+') + &combine("product", '*') + &bound("first", 10) + &bound("second", 20) + &show(2) + &show(3),
        format!("subroutine assign{n}(a, b)\ntype(t{n}), intent(inout) :: a\ntype(t{n}), intent(in) :: b\na%v = b%v + 100\nend subroutine\n"),
        format!("subroutine finish{n}(a)\ntype(t{n}), intent(inout) :: a\nprint *, 'final'\nend subroutine\n"),
        format!("real function root{n}(x)\nreal, intent(in) :: x\nroot{n} = x + {n}\nend function\n"),
        format!("subroutine set{n}\ngap{n} = -1\nx{n} = 3\ncells{n} = [1, 2, 3, 4]\nb{n} = 6\nown{n} = 1\nend subroutine\n"),
        when(m.spare_procedure, format!("subroutine spare_procedure{n}(x)\nreal :: x(:)\nx = 0\nend subroutine")),
        when(m.uses_class_star, format!("subroutine anything{n}\nclass(*), allocatable :: x\nallocate(x, source=1)\nend subroutine")),
    ]
    .concat()
}
