//! Types as Julia's traces print them: `Tuple{typeof(Main.f), Main.Tag{:var"a, b}"}}`.

use std::ops::ControlFlow;

const QUOTE: &str = "var\"";

#[derive(Debug, PartialEq)]
pub enum Unfinished {
    /// The text ends inside `var"..."`, which may hold a newline.
    InQuote,
    Unbalanced,
}

/// Splits the bracketed list that `text` starts in, at its own commas. Also returns the length
/// up to and including the closing bracket.
pub fn split_list(text: &str) -> Result<(Vec<&str>, usize), Unfinished> {
    let (mut parts, mut start, mut at) = (Vec::new(), 0, 0);
    let mut closers = Vec::new();
    while let Some(&byte) = text.as_bytes().get(at) {
        match byte {
            b'"' => {
                at += quoted_length(&text[at + 1..]).ok_or(match text[..=at].ends_with(QUOTE) {
                    true => Unfinished::InQuote,
                    false => Unfinished::Unbalanced,
                })?
            }
            b'{' => closers.push(b'}'),
            b'(' => closers.push(b')'),
            b',' | b'}' if closers.is_empty() => {
                parts.push(text[start..at].trim());
                start = at + 1;
                if byte == b'}' {
                    return Ok((parts, start));
                }
            }
            b'}' | b')' if closers.pop() != Some(byte) => break,
            _ => {}
        }
        at += 1;
    }
    Err(Unfinished::Unbalanced)
}

/// The length of a quoted text, with its closing quote.
fn quoted_length(text: &str) -> Option<usize> {
    let found = text.bytes().enumerate().try_fold(false, |is_escaped, (at, byte)| match byte {
        b'"' if !is_escaped => ControlFlow::Break(at + 1),
        _ => ControlFlow::Continue(byte == b'\\' && !is_escaped),
    });
    found.break_value()
}

/// The qualified name of what a signature's types call.
pub fn callee_name(types: &[&str]) -> String {
    let callee = match types {
        ["typeof(Core.kwcall)", _, callee, ..] | [callee, ..] => callee,
        [] => "",
    };
    let function = callee.strip_prefix("typeof(").and_then(|rest| rest.strip_suffix(')'));
    let mut rest = function.or(callee.strip_prefix("Type{")).unwrap_or(callee);
    let mut name = String::new();
    loop {
        // An operator is written `Base.:(+)`.
        rest = rest.strip_prefix(":(").unwrap_or(rest);
        let length = match rest.strip_prefix(QUOTE).and_then(quoted_length) {
            Some(length) => {
                name.push_str(&rest[QUOTE.len()..QUOTE.len() + length - 1]);
                QUOTE.len() + length
            }
            None => match rest.chars().next() {
                None | Some('{' | '}' | ')' | ' ') => return name,
                Some(character) => {
                    name.push(character);
                    character.len_utf8()
                }
            },
        };
        rest = &rest[length..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_callee_gets_its_name() {
        for (types, name) in [
            ("typeof(Main.∇²), Int64}", "Main.∇²"),
            (r#"typeof(Main.var"odd name, (really)"), Int64}"#, "Main.odd name, (really)"),
            ("typeof(Base.:(+)), Main.Poly, Main.Poly}", "Base.+"),
            (r#"typeof(Base.:(var"==")), Main.Poly}"#, "Base.=="),
            (
                "typeof(Core.kwcall), NamedTuple{(:by,), Tuple{Int64}}, typeof(Main.scale)}",
                "Main.scale",
            ),
            ("Type{Geo.Circle{T} where T}, Float64}", "Geo.Circle"),
            ("Main.Poly, Float64}", "Main.Poly"),
            (r##"Main.var"#adder##0#adder##1"{Int64}, Int64}"##, "Main.#adder##0#adder##1"),
            (r#"typeof(Main.id), Main.Tag{:var"q\"}) # recompile"}}"#, "Main.id"),
        ] {
            let (parts, length) = split_list(types).unwrap();
            assert_eq!((callee_name(&parts).as_str(), length), (name, types.len()));
        }
    }
}
