//! One macro, and the macros that a source starts with.

use crate::{
    CompilerArgs, TargetFacts,
    source::{
        lines::{Words, is_blank, skip_blanks, split_while},
        options::Options,
    },
    toolchain::{args::Argument, dialect::Preprocessor},
};
use std::{collections::BTreeMap, sync::Arc};

/// Stands where a traditional preprocessor removed a comment: it ends a name, and is not output.
pub const SEAM: u8 = 0;

pub type Name = Box<[u8]>;

#[derive(Debug, PartialEq, Eq)]
pub struct Macro {
    /// `None` for an object-like macro. That for `...` is `__VA_ARGS__`.
    pub parameters: Option<Vec<Name>>,
    pub is_variadic: bool,
    pub body: Box<[u8]>,
}

impl Macro {
    /// Reads the text after `#define`.
    pub fn parse(text: &[u8], words: Words) -> Option<(&[u8], Self)> {
        let is_space = |byte| is_blank(byte) || byte == SEAM;
        let (name, mut rest) = words.split(split_while(text, is_space).1);
        if !words.starts(*name.first()?) {
            return None;
        }
        let (mut parameters, mut is_variadic) = (None, false);
        if let Some(list) = rest.strip_prefix(b"(") {
            let (list, after) = split_while(list, |byte| byte != b')');
            rest = after.get(1..)?;
            let mut names = Vec::new();
            for parameter in list.split(|&byte| byte == b',') {
                let (name, dots) = words.split(split_while(parameter, is_space).1);
                is_variadic = skip_blanks(dots).starts_with(b"...");
                if !name.is_empty() {
                    names.push(name.into());
                } else if is_variadic {
                    names.push(b"__VA_ARGS__"[..].into());
                }
            }
            parameters = Some(names);
        }
        let body = split_while(rest, is_space).1;
        let end = body.iter().rposition(|&byte| !is_space(byte));
        let definition = Self {
            parameters,
            is_variadic,
            body: body[..end.map_or(0, |last| last + 1)].into(),
        };
        Some((name, definition))
    }
}

pub type Definitions = BTreeMap<Name, Arc<Macro>>;

/// The predefined macros, changed by `-D` and `-U`.
pub fn initial(options: &Options, facts: &TargetFacts, args: &CompilerArgs) -> Definitions {
    let mut definitions = Definitions::new();
    let define = |definitions: &mut Definitions, text: &str| {
        if let Some((name, definition)) =
            Macro::parse(text.as_bytes(), Words::of(options.dialect.preprocessor))
        {
            // In flang the first definition on the command line wins.
            if options.dialect.preprocessor != Preprocessor::Integrated
                || !definitions.contains_key(name)
            {
                definitions.insert(name.into(), Arc::new(definition));
            }
        }
    };
    for (since, text) in options.dialect.unlisted_macros {
        if options.language.version >= *since {
            define(&mut definitions, text);
        }
    }
    for text in &facts.macros {
        define(&mut definitions, text);
    }
    let by_flag = [
        options
            .dialect
            .openmp_macro
            .filter(|_| options.language.openmp()),
        options
            .dialect
            .openacc_macro
            .filter(|_| options.language.openacc),
    ];
    for text in by_flag.into_iter().flatten() {
        define(&mut definitions, text);
    }
    let again = args
        .arguments
        .iter()
        .filter(|argument| argument.option == "-U");
    let again = again.filter(|_| options.language.undefine_flag_wins);
    let is_switch = |argument: &Argument| {
        let mut switches = options.dialect.switches.iter();
        switches.any(|(flag, _)| argument.words == [*flag])
    };
    for argument in args.arguments.iter().chain(again) {
        let value = argument
            .value
            .as_deref()
            .map(|value| value.to_string_lossy());
        match (argument.option.as_str(), value.as_deref()) {
            // Intel's `-DD` is a flag of its own.
            ("-D", _) if is_switch(argument) => {}
            ("-D", Some(value)) => {
                let (name, body) = value.split_once('=').unwrap_or((value, "1"));
                define(&mut definitions, &format!("{name} {body}"));
            }
            ("-U", Some(name)) => drop(definitions.remove(name.as_bytes())),
            _ => {}
        }
    }
    definitions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_need_their_parenthesis_right_after_the_name() {
        let parse = |text: &str| {
            Macro::parse(text.as_bytes(), Words::of(Preprocessor::Separate)).map(|(_, found)| found)
        };
        let variadic = parse(" F( a , ...) a + 1 ").unwrap();
        assert_eq!(
            variadic.parameters,
            Some(vec![b"a"[..].into(), b"__VA_ARGS__"[..].into()])
        );
        assert!(variadic.is_variadic && *variadic.body == *b"a + 1");
        assert_eq!(parse("F (a)").unwrap().parameters, None);
        assert_eq!(parse("1F").or(parse("F(a")), None);
    }
}
