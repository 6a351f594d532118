//! Edits that suit most free-form modules. The compiler decides whether one suits this module.

use fastrand::Rng;

/// Returns what it did and the new text. None if the source offers no place for the edit it drew.
pub fn apply(text: &str, serial: u64, random: &mut Rng) -> Option<(&'static str, String)> {
    let mut lines: Vec<String> = text.lines().map(String::from).collect();
    let plain: Vec<String> = lines
        .iter()
        .map(|line| line.trim().to_lowercase())
        .collect();
    let end = plain
        .iter()
        .position(|line| line.starts_with("end module"))?;
    let ends_type = |line: &String| line.starts_with("end type");
    let last_type = plain[..end].iter().rposition(ends_type).unwrap_or(0);
    let contains = (last_type..end).find(|at| plain[*at] == "contains");
    let declarations_end = contains.unwrap_or(end);
    // The first letter moves the name about in the compiler's sorted tables.
    let name = format!("{}_added_{serial}", random.lowercase());
    let mut pick = |range: std::ops::Range<usize>, wanted: &dyn Fn(&String) -> bool| {
        random.choice(range.filter(|at| wanted(&plain[*at])).collect::<Vec<_>>())
    };
    let type_end = pick(0..end, &ends_type);
    let procedure_end = pick(declarations_end..end, &|line| {
        line.starts_with("end subroutine")
    });
    let argument = pick(declarations_end..end, &|line| {
        line.contains("intent(out)") || line.contains("intent(inout)")
    });
    // The `contains` of the chosen type, if it has one.
    let bindings = type_end.and_then(|end| {
        let opens_type = |line: &String| line.starts_with("type") && !line.starts_with("type(");
        let start = plain[..end].iter().rposition(opens_type)?;
        (start..end).find(|at| plain[*at] == "contains")
    });
    let procedure = format!(
        "{}subroutine {name}(x)\nreal :: x\nx = {serial}\nend subroutine",
        if contains.is_some() { "" } else { "contains\n" }
    );
    let what = match random.u8(..8) {
        0 => {
            lines.insert(
                declarations_end,
                format!("integer, parameter, public :: {name} = {serial}"),
            );
            "unused constant"
        }
        1 => {
            lines.insert(declarations_end, format!("real, public :: {name}(3)"));
            "unused variable"
        }
        2 => {
            let access = ["public", "private"][random.usize(..2)];
            lines.insert(
                declarations_end,
                format!("type, {access} :: {name}\nreal, allocatable :: x(:)\nend type"),
            );
            "unused type"
        }
        3 => {
            lines.insert(end, procedure);
            lines.insert(declarations_end, format!("public :: {name}"));
            "unused procedure"
        }
        4 => {
            lines.insert(
                bindings.or(type_end)?,
                format!("integer :: {name} = {serial}"),
            );
            "component"
        }
        5 => {
            lines.insert(end, procedure);
            let opening = if bindings.is_some() { "" } else { "contains\n" };
            lines.insert(type_end?, format!("{opening}procedure, nopass :: {name}"));
            "binding"
        }
        6 => {
            let line = &mut lines[argument?];
            *line = match line.contains("(inout)") {
                true => line.replace("intent(inout)", "intent(out)"),
                false => line.replace("intent(out)", "intent(inout)"),
            };
            "intent"
        }
        _ => {
            lines.insert(
                procedure_end?,
                format!("if (command_argument_count() > {serial}) error stop"),
            );
            "body"
        }
    };
    Some((what, lines.join("\n") + "\n"))
}
