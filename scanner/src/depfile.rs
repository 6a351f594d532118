//! Reads and writes depfiles: the rules, in Make's syntax, that compilers and CMake write.

use std::path::Path;

/// The (targets, prerequisites) of each rule.
pub fn rules(text: &str) -> Vec<(Vec<String>, Vec<String>)> {
    let joined = text.replace("\\\n", " ").replace("$(EQUALS)", "=");
    let rule = |line: &str| {
        let words = make_words(line);
        let colon = words.iter().position(Option::is_none)?;
        let is_end = |word: &String| word == ";" || word == "|";
        let targets: Vec<_> = words[..colon].iter().flatten().cloned().collect();
        let inputs = words[colon..]
            .iter()
            .flatten()
            .take_while(|word| !is_end(word));
        let is_rule = !targets.iter().any(|word| word == "=" || word == ".PHONY");
        is_rule.then(|| (targets, inputs.cloned().collect()))
    };
    let lines = joined.lines().filter(|line| !line.starts_with(['\t', '#']));
    lines.filter_map(rule).collect()
}

/// None stands for a colon that ends the targets.
fn make_words(line: &str) -> Vec<Option<String>> {
    let (mut words, mut word) = (Vec::new(), String::new());
    let mut characters = line.chars().chain([' ']).peekable();
    while let Some(character) = characters.next() {
        let is_colon =
            character == ':' && characters.peek().is_some_and(|next| " \t".contains(*next));
        match character {
            '\\' => word.push(
                characters
                    .next_if(|next| " #:;%=".contains(*next))
                    .unwrap_or('\\'),
            ),
            '$' => word.push(characters.next_if_eq(&'$').unwrap_or('$')),
            _ if is_colon || character == ' ' || character == '\t' => {
                words.extend((!word.is_empty()).then(|| Some(std::mem::take(&mut word))));
                words.extend(is_colon.then_some(None));
            }
            _ => word.push(character),
        }
    }
    words
}

/// A depfile of one rule, as Ninja and Make read it.
pub fn write<'a>(target: &Path, prerequisites: impl IntoIterator<Item = &'a Path>) -> Vec<u8> {
    let mut rule = Vec::new();
    push_name(&mut rule, target);
    rule.push(b':');
    for path in prerequisites {
        rule.push(b' ');
        push_name(&mut rule, path);
    }
    rule.push(b'\n');
    rule
}

fn push_name(rule: &mut Vec<u8>, path: &Path) {
    for &byte in path.as_os_str().as_encoded_bytes() {
        match byte {
            b' ' | b'#' => rule.push(b'\\'),
            b'$' => rule.push(b'$'),
            _ => {}
        }
        rule.push(byte);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_come_back_as_they_were_written() {
        let names = ["a b.c", "/x/it's$#.h"];
        let text = super::write("a b.o".as_ref(), names.map(AsRef::as_ref));
        let rules = super::rules(str::from_utf8(&text).unwrap());
        assert_eq!(
            rules,
            [(vec!["a b.o".into()], names.map(String::from).into())]
        );
    }

    #[test]
    fn rules_are_read_as_make_reads_them() {
        let text = "# a: b\nX = a: b\nk.o k.mod: /a\\ b.f90 \\\n /c$$\\#:d.h /e$(EQUALS) | o\n\tcc a: b\nm : k.o ; @:\n";
        let rules = super::rules(text);
        let flat: Vec<_> = rules
            .iter()
            .map(|(a, b)| (a.join(","), b.join(",")))
            .collect();
        let expected = [("k.o,k.mod", "/a b.f90,/c$#:d.h,/e="), ("m", "k.o")];
        assert_eq!(flat, expected.map(|(a, b)| (a.to_owned(), b.to_owned())));
    }
}
