//! The value of an `#if` expression whose macros have been expanded.

use super::{
    lines::{is_word, skip_blanks, split_while, strip_prefix_ignoring_case},
    with_stack,
};

pub const MAX_NESTING: usize = 500;

#[derive(Debug, PartialEq, Eq)]
pub enum Fault {
    Malformed,
    TooDeep,
}

/// Whose rules an expression follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    C,
    Flang,
    /// As `Flang`, but `1 && 2` is 0.
    FlangWithBitwiseLogic,
    /// Intel's: 32 bits, no octal numbers, and an order of its own.
    Fpp,
}

pub fn evaluate(text: &[u8], arithmetic: Arithmetic) -> Result<bool, Fault> {
    let mut parser = Parser {
        rest: text,
        arithmetic,
        depth: 0,
    };
    Ok(parser.expression(0)?.bits != 0)
}

#[derive(Clone, Copy)]
struct Value {
    bits: i64,
    is_unsigned: bool,
}

impl From<i64> for Value {
    fn from(bits: i64) -> Self {
        let is_unsigned = false;
        Self { bits, is_unsigned }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operator {
    Power,
    Times,
    Divide,
    Remainder,
    Add,
    Subtract,
    ShiftLeft,
    ShiftRight,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Equal,
    Unequal,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
    Equivalent,
    Inequivalent,
    Select,
    Comma,
}

use Operator::*;

/// Longer spellings come before their prefixes.
#[rustfmt::skip]
const OPERATORS: &[(&str, Operator)] = &[
    ("&&", And), ("||", Or), ("==", Equal), ("!=", Unequal), ("/=", Unequal), ("**", Power),
    ("<<", ShiftLeft), (">>", ShiftRight), ("<=", AtMost), (">=", AtLeast), ("<", Less),
    (">", Greater), ("*", Times), ("/", Divide), ("%", Remainder), ("+", Add), ("-", Subtract),
    ("&", BitAnd), ("^", BitXor), ("|", BitOr), ("?", Select), (",", Comma),
    (".lt.", Less), (".le.", AtMost), (".gt.", Greater), (".ge.", AtLeast), (".eq.", Equal),
    (".ne.", Unequal), (".and.", And), (".a.", And), (".or.", Or), (".o.", Or),
    (".eqv.", Equivalent), (".neqv.", Inequivalent), (".xor.", Inequivalent), (".x.", Inequivalent),
];

const UNARY: u8 = 15;

impl Operator {
    /// The operator's precedence, and the least that an operator in its right operand must have.
    fn binding(self, arithmetic: Arithmetic) -> (u8, u8) {
        // flang has its own order, and groups most operators from the right: `8 - 2 - 1` is 7.
        let (c, flang) = match self {
            Power => (14, (13, 13)),
            Times | Divide | Remainder => (13, (12, 12)),
            Add | Subtract => (12, (11, 11)),
            ShiftLeft | ShiftRight => (11, (10, 11)),
            Less | AtMost | Greater | AtLeast => (10, (6, 7)),
            Equal | Unequal => (9, (6, 7)),
            BitAnd => (8, (9, 9)),
            BitXor => (7, (8, 8)),
            BitOr => (6, (7, 7)),
            And => (4, (4, 4)),
            Or => (3, (3, 3)),
            Equivalent | Inequivalent => (2, (2, 3)),
            Select => return (1, 1),
            Comma => (0, (0, 0)),
        };
        match (arithmetic, self) {
            (Arithmetic::Flang | Arithmetic::FlangWithBitwiseLogic, _) => flang,
            (Arithmetic::Fpp, Power) => (c, c),
            (Arithmetic::Fpp, BitAnd | BitXor | BitOr) => (6, 7),
            (Arithmetic::Fpp, Equivalent | Inequivalent) => (5, 6),
            (Arithmetic::C | Arithmetic::Fpp, _) => (c, c + 1),
        }
    }
}

struct Parser<'a> {
    rest: &'a [u8],
    arithmetic: Arithmetic,
    depth: usize,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        let rest = strip_prefix_ignoring_case(skip_blanks(self.rest), token);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), Fault> {
        self.eat(token).then_some(()).ok_or(Fault::Malformed)
    }

    /// In flang a true comparison is -1.
    fn truth(&self, holds: bool) -> Value {
        match self.arithmetic {
            Arithmetic::C | Arithmetic::Fpp => i64::from(holds).into(),
            Arithmetic::Flang | Arithmetic::FlangWithBitwiseLogic => (-i64::from(holds)).into(),
        }
    }

    fn narrowed(&self, value: Value) -> Value {
        if self.arithmetic == Arithmetic::Fpp {
            return i64::from(value.bits as i32).into();
        }
        value
    }

    fn expression(&mut self, least: u8) -> Result<Value, Fault> {
        with_stack(|| self.operations(least))
    }

    fn operations(&mut self, least: u8) -> Result<Value, Fault> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(Fault::TooDeep);
        }
        let mut left = self.operand()?;
        loop {
            self.rest = skip_blanks(self.rest);
            if matches!(self.rest, [] | [b')', ..]) {
                break;
            }
            let spelled = |(text, _): &&(&str, Operator)| {
                strip_prefix_ignoring_case(self.rest, text).is_some()
            };
            let Some(&(text, operator)) = OPERATORS.iter().find(spelled) else {
                break;
            };
            let (precedence, right_least) = operator.binding(self.arithmetic);
            if precedence < least {
                break;
            }
            self.rest = &self.rest[text.len()..];
            left = if operator == Select {
                let chosen = self.expression(0)?;
                self.expect(":")?;
                let other = self.expression(right_least)?;
                Value {
                    bits: if left.bits != 0 {
                        chosen.bits
                    } else {
                        other.bits
                    },
                    is_unsigned: chosen.is_unsigned || other.is_unsigned,
                }
            } else {
                let right = self.expression(right_least)?;
                self.narrowed(self.apply(operator, left, right))
            };
        }
        self.depth -= 1;
        Ok(left)
    }

    fn operand(&mut self) -> Result<Value, Fault> {
        self.rest = skip_blanks(self.rest);
        let (&first, rest) = self.rest.split_first().ok_or(Fault::Malformed)?;
        let is_fpp = self.arithmetic == Arithmetic::Fpp;
        if is_word(first) {
            let word;
            (word, self.rest) = split_while(self.rest, is_word);
            return if first.is_ascii_digit() {
                number(word, !is_fpp).map(|value| self.narrowed(value))
            } else {
                Ok(0.into())
            };
        } else if self.eat(".not.") {
            let operand = self.expression(if is_fpp { UNARY } else { 6 })?;
            return Ok(self.truth(operand.bits == 0));
        } else if self.eat(".true.") {
            return Ok(self.truth(true));
        } else if self.eat(".false.") {
            return Ok(self.truth(false));
        }
        self.rest = rest;
        match first {
            b'(' => {
                let value = self.expression(0)?;
                self.expect(")").map(|()| value)
            }
            b'\'' => self.character(),
            b'!' => Ok(i64::from(self.expression(UNARY)?.bits == 0).into()),
            b'+' | b'-' | b'~' => {
                let mut value = self.expression(UNARY)?;
                match first {
                    b'-' => value.bits = value.bits.wrapping_neg(),
                    b'~' => value.bits = !value.bits,
                    _ => {}
                }
                Ok(value)
            }
            _ => Err(Fault::Malformed),
        }
    }

    /// A C character constant, after its opening quote.
    fn character(&mut self) -> Result<Value, Fault> {
        let mut bits = 0i64;
        loop {
            let (byte, rest) = match self.rest {
                [b'\'', rest @ ..] => {
                    self.rest = rest;
                    return Ok(bits.into());
                }
                [b'\\', b'n', rest @ ..] => (b'\n', rest),
                [b'\\', b't', rest @ ..] => (b'\t', rest),
                [b'\\', b'r', rest @ ..] => (b'\r', rest),
                [b'\\', b'x', rest @ ..] => escaped_number(rest, 16),
                [b'\\', b'0'..=b'7', ..] => escaped_number(&self.rest[1..], 8),
                [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (*byte, rest),
                [] => return Err(Fault::Malformed),
            };
            (bits, self.rest) = (bits << 8 | i64::from(byte), rest);
        }
    }

    fn apply(&self, operator: Operator, left: Value, right: Value) -> Value {
        let (a, b) = (left.bits, right.bits);
        let is_shift = matches!(operator, ShiftLeft | ShiftRight);
        let is_unsigned = left.is_unsigned || (right.is_unsigned && !is_shift);
        let widen = |n: i64| {
            if is_unsigned {
                i128::from(n as u64)
            } else {
                n.into()
            }
        };
        let (wide_a, wide_b) = (widen(a), widen(b));
        let bits = match operator {
            Less => return self.truth(wide_a < wide_b),
            AtMost => return self.truth(wide_a <= wide_b),
            Greater => return self.truth(wide_a > wide_b),
            AtLeast => return self.truth(wide_a >= wide_b),
            Equal => return self.truth(a == b),
            Unequal => return self.truth(a != b),
            Equivalent => return self.truth((a == 0) == (b == 0)),
            Inequivalent => return self.truth((a == 0) != (b == 0)),
            And if self.arithmetic == Arithmetic::FlangWithBitwiseLogic => a & b,
            Or if self.arithmetic == Arithmetic::FlangWithBitwiseLogic => a | b,
            And => return i64::from(a != 0 && b != 0).into(),
            Or => return i64::from(a != 0 || b != 0).into(),
            Select | Comma => return right,
            BitAnd => a & b,
            BitOr => a | b,
            BitXor => a ^ b,
            Add => a.wrapping_add(b),
            Subtract => a.wrapping_sub(b),
            Times => a.wrapping_mul(b),
            // Division by zero is legal in an operand that `&&`, `||` or `?` skips.
            Divide => wide_a.checked_div(wide_b).unwrap_or(0) as i64,
            Remainder => wide_a.checked_rem(wide_b).unwrap_or(0) as i64,
            Power => u32::try_from(b).map_or(i64::from(a == 1), |b| a.wrapping_pow(b)),
            ShiftLeft | ShiftRight => {
                let count = b.unsigned_abs().min(64);
                let goes_left = (operator == ShiftLeft) == (b >= 0);
                (if goes_left {
                    wide_a << count
                } else {
                    wide_a >> count
                }) as i64
            }
        };
        Value { bits, is_unsigned }
    }
}

fn digits_value(digits: &[u8], radix: u32) -> u64 {
    let values = digits.iter().filter_map(|&d| char::from(d).to_digit(radix));
    values.fold(0, |sum: u64, digit| {
        sum.wrapping_mul(radix.into()).wrapping_add(digit.into())
    })
}

fn escaped_number(text: &[u8], radix: u32) -> (u8, &[u8]) {
    let (digits, rest) = split_while(text, |byte| char::from(byte).is_digit(radix));
    (digits_value(digits, radix) as u8, rest)
}

fn number(word: &[u8], has_octal: bool) -> Result<Value, Fault> {
    let (radix, word) = match word {
        [b'0', b'x' | b'X', rest @ ..] => (16, rest),
        [b'0', b'b' | b'B', rest @ ..] => (2, rest),
        [b'0', ..] if has_octal => (8, word),
        _ => (10, word),
    };
    let (digits, suffix) = split_while(word, |byte| char::from(byte).is_digit(radix));
    if !suffix.iter().all(|byte| b"uUlL".contains(byte)) {
        return Err(Fault::Malformed);
    }
    Ok(Value {
        bits: digits_value(digits, radix) as i64,
        is_unsigned: suffix.iter().any(|byte| b"uU".contains(byte)),
    })
}

#[cfg(test)]
mod tests {
    use super::{Arithmetic::*, *};

    #[test]
    fn each_preprocessor_has_its_own_arithmetic() {
        for (text, expected) in [
            ("8 - 2 - 1 == 5", [true, false, false]),
            ("(1 < 2) == 1", [true, false, false]),
            ("1 && 2", [true, true, false]),
            ("0 && 1 / 0", [false; 3]),
            ("-1 < 0u", [false; 3]),
            ("UNKNOWN + 0x10 == 020", [true; 3]),
        ] {
            let found =
                [C, Flang, FlangWithBitwiseLogic].map(|each| evaluate(text.as_bytes(), each));
            assert_eq!(found, expected.map(Ok), "{text}");
        }
    }

    #[test]
    fn bad_expressions_are_faults() {
        assert_eq!(evaluate(b"(1", C), Err(Fault::Malformed));
        assert_eq!(evaluate(&[b'('; MAX_NESTING + 1], C), Err(Fault::TooDeep));
    }
}
