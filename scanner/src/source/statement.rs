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

pub fn program(text: Cursor<'_>) -> Option<&str> {
    text.after("program")?.last_name()
}

/// The name, which may be empty.
pub fn block_data(text: Cursor<'_>) -> Option<&str> {
    optional_name(text.after("block")?.after("data")?)
}

/// `module procedure NAME`. In an interface block the same words mean something else.
pub fn separate_body(text: Cursor<'_>) -> Option<&str> {
    text.after("module")?.after("procedure")?.last_name()
}

pub fn entry(text: Cursor<'_>) -> Option<&str> {
    let mut text = text.after("entry")?;
    let name = text.name()?;
    text.group();
    suffix(text).map(|_| name)
}

fn optional_name(text: Cursor<'_>) -> Option<&str> {
    text.last_name().or(text.at_end().then_some(""))
}

pub struct Interface<'a> {
    /// The generic name or operator, which may be empty.
    pub generic: Cursor<'a>,
    pub is_abstract: bool,
}

pub fn interface(mut text: Cursor<'_>) -> Option<Interface<'_>> {
    let is_abstract = text.eat("abstract");
    let generic = text.after("interface")?;
    let mut rest = generic;
    if rest.name().is_some() {
        rest.group();
    }
    rest.at_end().then_some(Interface {
        generic,
        is_abstract,
    })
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
    } else if block_data(text).is_some() {
        return Some(End::BlockData);
    } else {
        return interface(text).map(|_| End::Interface);
    };
    optional_name(text).map(|_| end)
}

pub struct Subprogram<'a> {
    pub name: &'a str,
    /// Whether it has the prefix `module`.
    pub is_separate: bool,
    pub dummies: Cursor<'a>,
    /// The type before `function`, or nothing.
    pub prefix: Cursor<'a>,
    pub result: Option<&'a str>,
    /// What the parentheses after `bind` hold.
    pub binding: Option<Cursor<'a>>,
}

impl Subprogram<'_> {
    /// The name that C knows it by. None also where `name=` is empty or an expression.
    pub fn binding_label(&self) -> Option<String> {
        let options = self.binding?.after("c")?;
        if options.at_end() {
            return Some(self.name.into());
        }
        let value = options.after(",")?.after("name")?.after("=")?.rest();
        let [quote @ (b'"' | b'\''), label @ .., _] = value.trim_ascii_end() else {
            return None;
        };
        let label = label.trim_ascii();
        let is_one_constant = !label.is_empty() && !label.contains(quote);
        is_one_constant.then(|| String::from_utf8_lossy(label).into())
    }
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
    let (result, binding) = suffix(text)?;
    Some(Subprogram {
        name,
        is_separate,
        dummies,
        prefix: prefix.unwrap_or(nothing),
        result,
        binding,
    })
}

/// What follows the dummy arguments: the name in `result`, and what `bind` holds.
fn suffix(mut text: Cursor<'_>) -> Option<(Option<&str>, Option<Cursor<'_>>)> {
    let (mut result, mut binding) = (None, None);
    while !text.at_end() {
        match (text.name()?, text.group()?) {
            ("result", inside) => result = inside.last_name(),
            ("bind", inside) => binding = Some(inside),
            _ => return None,
        }
    }
    Some((result, binding))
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

#[cfg(test)]
mod tests {
    use super::*;

    fn text(statement: &str) -> Cursor<'_> {
        Cursor::new(statement.as_bytes())
    }

    #[test]
    fn assignments_to_variables_named_like_keywords_are_not_recognised() {
        assert!(use_statement(text("use = 1")).is_none());
        assert!(use_statement(text("user(1)=2")).is_none());
        assert!(module(text("modulex=1")).is_none());
        assert!(interface(text("interface(1) = 2")).is_none());
        assert!(end(text("endtype=1")).is_none());
        assert!(entry(text("entrya(1)=2")).is_none());
        assert!(subprogram(text("functionf(x)=x")).is_none());
    }

    #[test]
    fn a_heading_reads_the_same_with_and_without_blanks() {
        let heading = "pure real(kind(1d0)) module function f(a, b) result(r) bind(c)";
        for spelling in [heading, &heading.replace(' ', "")] {
            let found = subprogram(text(spelling)).unwrap();
            assert_eq!((found.name, found.result), ("f", Some("r")));
            assert!(found.is_separate && found.dummies.items().count() == 2);
        }
    }

    #[test]
    fn a_binding_label_is_known_only_if_it_is_one_constant() {
        for (binding, label) in [
            ("", None),
            ("bind(c)", Some("s")),
            ("bind( c , name = ' Big ' )", Some("Big")),
            ("bind(c,name='')", None),
            ("bind(c,name='a'//'b')", None),
            ("bind(c,name=prefix)", None),
        ] {
            let heading = format!("subroutine s(){binding}");
            let found = subprogram(text(&heading)).unwrap().binding_label();
            assert_eq!(found.as_deref(), label, "{binding}");
        }
    }
}
