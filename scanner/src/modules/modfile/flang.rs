//! flang's module file: a checksum, the checksums of the modules that it needs, then Fortran text
//! with one statement on each line.

use crate::ModuleName;

const MAGIC: &str = "\u{feff}!mod$ v1 sum:";
const NEED: &str = "!need$ ";
/// Starts the last line of a variant that fortmod published.
const TIE: &str = "!fortmod host:";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FlangModule {
    pub checksum: u64,
    pub needs: Vec<Need>,
    pub body: String,
    /// In a device's variant, the checksum of the host file that it was written with.
    pub host_checksum: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Need {
    pub checksum: u64,
    pub intrinsic: bool,
    pub name: ModuleName,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A name that comes from another module.
    Use,
    Constant,
    Variable,
    Type,
    Procedure,
    Generic,
    /// An attribute statement, such as `private::x`.
    Attribute,
    /// Storage association, directives, and whatever else is not known to concern one name only.
    Other,
}

/// A statement or block at the top level of a module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declaration<'a> {
    pub kind: Kind,
    /// Empty for `Kind::Other`.
    pub name: &'a str,
    /// Whole lines, without the last line end.
    pub text: &'a str,
}

impl FlangModule {
    /// None for any other format or version.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (sum, mut rest) = str::from_utf8(bytes)
            .ok()?
            .strip_prefix(MAGIC)?
            .split_once('\n')?;
        let mut needs = Vec::new();
        while let Some(need) = rest.strip_prefix(NEED) {
            let (line, after) = need.split_once('\n')?;
            let mut fields = line.split(' ');
            needs.push(Need {
                checksum: u64::from_str_radix(fields.next()?, 16).ok()?,
                intrinsic: fields.next()? == "i",
                name: ModuleName::new(fields.next()?),
            });
            rest = after;
        }
        let (body, tie) = match rest.trim_end().rsplit_once(TIE) {
            Some((body, tie)) if body.ends_with('\n') => {
                (body, Some(u64::from_str_radix(tie, 16).ok()?))
            }
            _ => (rest, None),
        };
        Some(Self {
            host_checksum: tie,
            checksum: u64::from_str_radix(sum, 16).ok()?,
            needs,
            body: body.into(),
        })
    }

    /// The file for these needs and this body. Updates `checksum`, which is FNV-1a of both.
    pub fn seal(&mut self) -> Vec<u8> {
        let mut contents = String::new();
        for Need {
            checksum,
            intrinsic,
            name,
        } in &self.needs
        {
            let nature = if *intrinsic { 'i' } else { 'n' };
            contents += &format!("{NEED}{checksum:016x} {nature} {name}\n");
        }
        contents += &self.body;
        contents.extend(self.host_checksum.map(|sum| format!("{TIE}{sum:016x}\n")));
        let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        self.checksum = contents.bytes().fold(0xcbf2_9ce4_8422_2325, mix);
        format!("{MAGIC}{:016x}\n{contents}", self.checksum).into_bytes()
    }

    /// A submodule's parent, which the compiler reads although no need names it.
    pub fn parent(&self) -> Option<ModuleName> {
        Some(ModuleName::new(
            self.body.strip_prefix("submodule(")?.split_once(')')?.0,
        ))
    }

    /// Together these hold every line but the first, the module's `contains` and its `end`.
    pub fn declarations(&self) -> Vec<Declaration<'_>> {
        let mut declarations = Vec::new();
        let mut rest = self.body.split_once('\n').map_or("", |(_, rest)| rest);
        while !rest.is_empty() {
            let text;
            (text, rest) = rest.split_at(block_length(rest));
            let text = text.trim_end_matches('\n');
            if text != "contains" && text != "end" {
                let (kind, name) = classify(text);
                declarations.push(Declaration { kind, name, text });
            }
        }
        declarations
    }
}

/// The length of the statement or the block with which `text` starts.
fn block_length(text: &str) -> usize {
    let (mut length, mut depth) = (0, 0);
    for line in text.split_inclusive('\n') {
        length += line.len();
        let line = line.trim_end();
        if type_name(line).is_some() || opens_interface(line) || procedure_name(line).is_some() {
            depth += 1;
        } else if matches!(line, "end" | "end type" | "end interface") {
            depth -= 1;
        }
        if depth <= 0 {
            break;
        }
    }
    length
}

fn classify(text: &str) -> (Kind, &str) {
    let mut lines = text.lines();
    let first = lines.next().unwrap_or_default();
    let named = |kind, name| {
        if is_name(name) {
            (kind, name)
        } else {
            (Kind::Other, "")
        }
    };
    if let Some(name) = type_name(first) {
        named(Kind::Type, name)
    } else if let Some(name) = procedure_name(first) {
        named(Kind::Procedure, name)
    } else if let Some(name) = first.strip_prefix("interface ") {
        named(Kind::Generic, name)
    } else if opens_interface(first) {
        named(
            Kind::Procedure,
            lines.next().and_then(procedure_name).unwrap_or_default(),
        )
    } else if let Some((_, local, _)) = use_parts(first) {
        named(Kind::Use, local)
    } else if let Some((head, entity)) = first.split_once("::").filter(|_| !first.starts_with('!'))
    {
        let kind = match leading_name(head) {
            "private" | "intrinsic" | "volatile" | "asynchronous" => Kind::Attribute,
            "procedure" if !head.contains(",pointer") => Kind::Procedure,
            _ if head.contains(",parameter") => Kind::Constant,
            _ => Kind::Variable,
        };
        let name = leading_name(entity);
        // `private::operator(+)` is about no entity called `operator`.
        named(
            kind,
            if kind == Kind::Attribute {
                entity
            } else {
                name
            },
        )
    } else {
        (Kind::Other, "")
    }
}

/// For `use m,only:local=>remote`: (m, local, remote).
pub fn use_parts(line: &str) -> Option<(&str, &str, &str)> {
    let rest = line
        .strip_prefix("use ")
        .or_else(|| line.strip_prefix("use,intrinsic::"))?;
    let (module, item) = rest.split_once(",only:")?;
    let (local, remote) = item.split_once("=>").unwrap_or((item, item));
    Some((module, local, remote))
}

fn opens_interface(line: &str) -> bool {
    line == "interface" || line == "abstract interface" || line.starts_with("interface ")
}

fn type_name(line: &str) -> Option<&str> {
    let is_definition = line.starts_with("type::") || line.starts_with("type,");
    is_definition.then(|| line.split_once("::").map(|(_, rest)| leading_name(rest)))?
}

fn procedure_name(line: &str) -> Option<&str> {
    if line.contains("::") || line.starts_with('!') || opens_interface(line) {
        return None;
    }
    let mut words = line
        .split(' ')
        .skip_while(|word| !matches!(*word, "function" | "subroutine"));
    words.nth(1).map(leading_name)
}

pub fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '@')
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(is_name_character)
}

fn leading_name(text: &str) -> &str {
    text.split(|c| !is_name_character(c))
        .next()
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sealing_gives_the_checksum_that_flang_writes() {
        let written = "\u{feff}!mod$ v1 sum:c88621422b3d4754\nmodule k\ninteger(4),parameter::lanes=8_4\nend\n";
        assert_eq!(
            FlangModule::parse(written.as_bytes()).unwrap().seal(),
            written.as_bytes()
        );
    }

    #[test]
    fn blocks_nest_and_get_their_names() {
        let body = "module a\nuse k,only:l=>lanes\nprivate::l\ntype,private::t\ninteger(4)::v\n\
            contains\nprocedure::f\nend type\ntype(t)::x\ninterface operator(+)\nprocedure::f\n\
            end interface\ncommon/b/x\ncontains\npure function f(g)\ninterface\nsubroutine g()\n\
            end\nend interface\nend\nend\n";
        let module = FlangModule {
            checksum: 0,
            host_checksum: None,
            needs: Vec::new(),
            body: body.into(),
        };
        let found: Vec<_> = module
            .declarations()
            .iter()
            .map(|d| (d.kind, d.name))
            .collect();
        use Kind::*;
        let expected = [
            (Use, "l"),
            (Attribute, "l"),
            (Type, "t"),
            (Variable, "x"),
            (Other, ""),
            (Other, ""),
            (Procedure, "f"),
        ];
        assert_eq!(found, expected);
    }
}
