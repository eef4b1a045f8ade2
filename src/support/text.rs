//! Text in and out: decoding, numbers in words, and cutting to size.

use std::borrow::Cow;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::reads;

/// Turns a stream with a byte-order mark into UTF-8 without one. Other bytes pass unchanged.
pub fn decode(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Gives what `String::from_utf8_lossy` gives. It is faster on ASCII, so use it for records and sources.
pub fn from_utf8(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}

/// Reads a file that a person edits, such as the config.
pub fn read_to_string(path: &Path) -> io::Result<String> {
    io::read_to_string(decode(reads::open(path)?))
}

/// `1234567` as `1,234,567`.
pub fn thousands(number: u64) -> String {
    let mut digits = itoa::Buffer::new().format(number).to_owned();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

/// `1 loop`, `2,048 loops`, `2 launches`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    let ending = match count {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    [&thousands(count), " ", noun, ending].concat()
}

/// A number short enough for a table: `0.125`, `93.4`, `48,210`, `30.0 M`.
pub fn compact(number: f64) -> String {
    let rounded = |steps: f64| ((number * steps).round() / steps).to_string();
    match number {
        ..0.0 => format!("-{}", compact(-number)),
        // Most numbers are whole, and integers print several times faster.
        ..1e6 if number == number as u64 as f64 => thousands(number as u64),
        ..0.001 => format!("{number:.1e}"),
        ..10.0 => rounded(1e3),
        ..1e3 => rounded(10.0),
        ..1e6 => thousands(number.round() as u64),
        ..1e9 => format!("{:.1} M", number / 1e6),
        ..1e12 => format!("{:.1} G", number / 1e9),
        _ => format!("{number:.1e}"),
    }
}

/// For a sentence that goes on from a colon.
pub fn lower_first(sentence: &str) -> String {
    let mut characters = sentence.chars();
    let mut lowered = String::with_capacity(sentence.len());
    lowered.extend(characters.next().into_iter().flat_map(char::to_lowercase));
    lowered + characters.as_str()
}

pub fn upper_first(words: &str) -> String {
    let mut characters = words.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

/// The way out of a name that is not among the `known`, which are called `plural`.
pub fn suggest(name: &str, known: &[&str], plural: &str) -> String {
    match known.iter().map(|known| (strsim::damerau_levenshtein(known, name), known)).min() {
        Some((distance, nearest)) if distance <= name.len() / 2 => {
            format!("did you mean `{nearest}`?")
        }
        _ => format!("the {plural} are {}", known.join(", ")),
    }
}

/// The first `chars` characters, with an ellipsis if there were more.
pub fn clip(text: &str, chars: usize) -> Cow<'_, str> {
    if text.len() <= chars {
        return text.into();
    }
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// Spells out control characters, so that input cannot drive a terminal or break a line.
pub fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line
}

/// Compiles a pattern written in this crate. Tests compile each of them, so it does not panic.
pub fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("a pattern in perfsite's own source")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_magnitude() {
        let shown = [0.0, 0.125, 1.0, 93.44, 100.0, 48210.0, 3e7, 2.2e12, 4.7e-10].map(compact);
        assert_eq!(
            shown,
            ["0", "0.125", "1", "93.4", "100", "48,210", "30.0 M", "2.2e12", "4.7e-10"]
        );
    }

    #[test]
    fn clipping_counts_characters() {
        assert_eq!(clip("größe", 5), "größe");
        assert_eq!(clip("größe", 3), "grö…");
    }
}
