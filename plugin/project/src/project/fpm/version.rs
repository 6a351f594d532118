//! The version of an fpm package.

use std::fmt;

/// One to three numbers. fpm writes it anew from those, so `2024.01` becomes `2024.1`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(Vec<u32>);

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        let numbers = text.trim().split('.').map(|part| part.parse().ok());
        let numbers: Vec<_> = numbers.collect::<Option<_>>()?;
        (numbers.len() <= 3).then_some(Self(numbers))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&Vec::from_iter(self.0.iter().map(u32::to_string)).join("."))
    }
}
