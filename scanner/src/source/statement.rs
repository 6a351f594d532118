//! Recognises the statements that open and close program units, and `use`.
//!
//! Fortran reserves no word, so each function checks enough to rule out an assignment.

use super::{Nature, cursor::Cursor};

pub struct Use<'a> {
    pub module: &'a str,
    pub nature: Nature,
    pub has_only: bool,
    /// The `only` list or the renames.
    pub list: Cursor<'a>,
}

pub fn use_statement(text: Cursor<'_>) -> Option<Use<'_>> {
    let mut text = text.after("use")?;
    let mut nature = Nature::Unspecified;
    if text.eat(",") {
        nature = match text.name()? {
            "intrinsic" => Nature::Intrinsic,
            "non_intrinsic" => Nature::NonIntrinsic,
            _ => return None,
        };
    }
    text.eat("::");
    let module = text.name()?;
    if !text.at_end() {
        text.expect(",")?;
    }
    let only = text.after("only").and_then(|rest| rest.after(":"));
    Some(Use {
        module,
        nature,
        has_only: only.is_some(),
        list: only.unwrap_or(text),
    })
}

pub fn module(text: Cursor<'_>) -> Option<&str> {
    text.after("module")?.last_name()
}

pub struct Submodule<'a> {
    pub ancestor: &'a str,
    pub parent: Option<&'a str>,
    pub name: &'a str,
}

pub fn submodule(text: Cursor<'_>) -> Option<Submodule<'_>> {
    let mut text = text.after("submodule")?;
    let mut inside = text.group()?;
    Some(Submodule {
        ancestor: inside.name()?,
        parent: inside.after(":").and_then(Cursor::last_name),
        name: text.last_name()?,
    })
}

pub fn is_program(text: Cursor) -> bool {
    text.after("program").and_then(Cursor::last_name).is_some()
}

pub fn is_block_data(text: Cursor) -> bool {
    let rest = text.after("block").and_then(|rest| rest.after("data"));
    rest.is_some_and(is_optional_name)
}

fn is_optional_name(text: Cursor) -> bool {
    text.at_end() || text.last_name().is_some()
}

/// The generic name or operator of an `interface` statement, which may be empty.
pub fn interface(mut text: Cursor<'_>) -> Option<Cursor<'_>> {
    text.eat("abstract");
    let generic = text.after("interface")?;
    let mut rest = generic;
    if rest.name().is_some() {
        rest.group();
    }
    rest.at_end().then_some(generic)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Bare,
    Program,
    /// Of a module or submodule.
    Module,
    Procedure,
    BlockData,
    Interface,
    Type,
}

pub fn end(text: Cursor) -> Option<End> {
    let mut text = text.after("end")?;
    let end = if text.at_end() {
        End::Bare
    } else if text.eat_any(&["subroutine", "function", "procedure"]) {
        End::Procedure
    } else if text.eat_any(&["module", "submodule"]) {
        End::Module
    } else if text.eat("program") {
        End::Program
    } else if text.eat("type") {
        End::Type
    } else if is_block_data(text) {
        return Some(End::BlockData);
    } else {
        return interface(text).map(|_| End::Interface);
    };
    is_optional_name(text).then_some(end)
}

pub struct Subprogram<'a> {
    pub name: &'a str,
    /// Whether it has the prefix `module`.
    pub is_separate: bool,
    pub dummies: Cursor<'a>,
    /// The type before `function`, or nothing.
    pub prefix: Cursor<'a>,
    pub result: Option<&'a str>,
}

/// A `function` or `subroutine` statement.
pub fn subprogram(mut text: Cursor<'_>) -> Option<Subprogram<'_>> {
    const PREFIXES: &[&str] = &[
        "pure",
        "impure",
        "elemental",
        "recursive",
        "non_recursive",
        "simple",
    ];
    const CUDA_PREFIXES: &[&str] = &["attributes", "launch_bounds", "cluster_dims"];
    let (mut is_separate, mut prefix) = (false, None);
    let is_function = loop {
        let before = text;
        if text.eat("subroutine") && prefix.is_none() {
            break false;
        } else if text.eat("function") {
            break true;
        } else if text.eat("module") {
            is_separate = true;
        } else if text.eat_any(CUDA_PREFIXES) {
            text.group()?;
        } else if prefix.is_none() && type_specifier(&mut text).is_some() {
            prefix = Some(Cursor::new(
                &before.rest()[..before.rest().len() - text.rest().len()],
            ));
        } else if text.rest().len() != before.rest().len() || !text.eat_any(PREFIXES) {
            return None;
        }
    };
    let name = text.name()?;
    skip_star_length(&mut text);
    let nothing = Cursor::new(b"");
    let dummies = text.group().or((!is_function).then_some(nothing))?;
    // In fixed form, `real function s(10)` declares an array.
    if is_function && !dummies.items().all(|dummy| dummy.last_name().is_some()) {
        return None;
    }
    let mut result = None;
    while !text.at_end() {
        match (text.name()?, text.group()?) {
            ("result", inside) => result = inside.last_name(),
            ("bind", _) => {}
            _ => return None,
        }
    }
    Some(Subprogram {
        name,
        is_separate,
        dummies,
        prefix: prefix.unwrap_or(nothing),
        result,
    })
}

/// Takes a type such as `real(8)` or `class(t)`, and gives what its parentheses hold.
pub fn type_specifier<'a>(text: &mut Cursor<'a>) -> Option<Cursor<'a>> {
    const TYPES: &[&str] = &[
        "integer",
        "real",
        "complex",
        "logical",
        "character",
        "byte",
        "unsigned",
    ];
    let mut rest = *text;
    let inside = if rest.eat_any(&["type", "class"]) {
        rest.group()?
    } else {
        let is_double = rest.eat("double");
        let names = if is_double {
            &["precision", "complex"]
        } else {
            TYPES
        };
        rest.eat_any(names).then_some(())?;
        let star_length = skip_star_length(&mut rest);
        star_length
            .or_else(|| rest.group())
            .unwrap_or(Cursor::new(b""))
    };
    *text = rest;
    Some(inside)
}

fn skip_star_length<'a>(text: &mut Cursor<'a>) -> Option<Cursor<'a>> {
    text.expect("*")?;
    let group = text.group();
    text.skip_digits();
    group
}
