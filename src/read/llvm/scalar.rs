//! The three ways in which LLVM writes a string on one line.

use std::borrow::Cow;

/// `None` for anything that LLVM would not write, such as a quote that is never closed.
pub fn unquote(written: &str) -> Option<Cow<'_, str>> {
    match written.as_bytes().first()? {
        b'\'' => {
            let inner = written[1..].strip_suffix('\'')?;
            if !inner.contains('\'') {
                return Some(inner.into());
            }
            let is_escaped = inner.split("''").all(|part| !part.contains('\''));
            is_escaped.then(|| inner.replace("''", "'").into())
        }
        b'"' => unescape(written[1..].strip_suffix('"')?).map(Cow::Owned),
        b'[' | b'{' | b'&' | b'*' | b'!' | b'|' | b'>' | b'#' => None,
        _ => (!written.contains(" #")).then_some(written.into()),
    }
}

fn unescape(inner: &str) -> Option<String> {
    let mut text = String::with_capacity(inner.len());
    let mut rest = inner.chars();
    while let Some(character) = rest.next() {
        text.push(match character {
            '"' => return None,
            '\\' => match rest.next()? {
                '0' => '\0',
                'a' => '\x07',
                'b' => '\x08',
                't' | '\t' => '\t',
                'n' => '\n',
                'v' => '\x0b',
                'f' => '\x0c',
                'r' => '\r',
                'e' => '\x1b',
                'N' => '\u{85}',
                '_' => '\u{a0}',
                'L' => '\u{2028}',
                'P' => '\u{2029}',
                'x' => code_point(&mut rest, 2)?,
                'u' => code_point(&mut rest, 4)?,
                'U' => code_point(&mut rest, 8)?,
                literal @ (' ' | '"' | '/' | '\\') => literal,
                _ => return None,
            },
            plain => plain,
        });
    }
    Some(text)
}

fn code_point(rest: &mut std::str::Chars, digits: usize) -> Option<char> {
    let code = (0..digits).try_fold(0, |code, _| Some(code << 4 | rest.next()?.to_digit(16)?))?;
    char::from_u32(code)
}
