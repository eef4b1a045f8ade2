//! The scanner against serde_yaml, and reading in chunks against reading whole.

use std::fmt::Write;
use std::path::Path;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::chunks::Chunks;
use super::scanner::Scanner;
use super::yaml::{FORMAT, scan};
use super::{Record, RecordFile, reformatted};
use crate::config::{Overrides, Settings};
use crate::discover::Locator;
use crate::model::{Arg, Place, Unit};

fn fixture(path: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(path);
    std::fs::read_to_string(path).unwrap()
}

fn scanned(text: &str) -> Option<Record> {
    let mut record = Record::empty();
    Scanner::default().record(text, &mut record, |arg| arg).map(|_| record)
}

/// Quotes a string as LLVM's YAML writer does.
fn quote(text: &str) -> String {
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-^. ".contains(letter))
        && !text.ends_with(' ')
        && !["true", "false", "null"].contains(&text.to_lowercase().as_str());
    if is_plain {
        return text.to_owned();
    }
    if text.chars().all(|letter| (' '..='~').contains(&letter)) {
        return format!("'{}'", text.replace('\'', "''"));
    }
    let escaped = text.chars().map(|letter| match letter {
        '"' | '\\' => format!("\\{letter}"),
        '\n' => "\\n".to_owned(),
        '\x1b' => "\\e".to_owned(),
        '\u{85}' => "\\N".to_owned(),
        '\u{a0}' => "\\_".to_owned(),
        '\u{2028}' => "\\L".to_owned(),
        '\0'..' ' | '\x7f' => format!("\\x{:02X}", u32::from(letter)),
        '\u{feff}' => "\\uFEFF".to_owned(),
        _ => letter.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

fn write_record(record: &Record) -> String {
    let field = |indent: &str, key: &str, value: &str| {
        format!("{indent}{:16} {value}\n", format!("{key}:"))
    };
    let place = |indent: &str, place: Option<Place>| {
        let Some(Place { file, line, column }) = place else { return String::new() };
        let wrap = |wraps: bool| if wraps { format!("\n{indent}{:19}", "") } else { String::new() };
        let (first, second) = (wrap(line % 3 == 0), wrap(column % 4 == 0));
        field(
            indent,
            "DebugLoc",
            &format!("{{ File: {}, {first}Line: {line}, {second}Column: {column} }}", quote(&file)),
        )
    };
    let mut text = format!("--- !{}\n", record.tag);
    text += &field("", "Pass", &quote(&record.pass));
    text += &field("", "Name", &quote(&record.name));
    text += &place("", record.place);
    text += &field("", "Function", &quote(&record.function));
    text +=
        &record.hotness.map_or(String::new(), |hotness| field("", "Hotness", &hotness.to_string()));
    text += if record.args.is_empty() { "" } else { "Args:\n" };
    for arg in &record.args {
        write!(
            text,
            "{}{}",
            field("  - ", &quote(&arg.key), &quote(&arg.value)),
            place("    ", arg.place)
        )
        .unwrap();
    }
    text + "...\n"
}

fn any_text() -> impl Strategy<Value = ustr::Ustr> {
    let awkward = "([ a-z'\",:#{}|\\\\\n\t\x1b\u{85}\u{a0}\u{2028}\u{feff}é計😀-]|Line: 1|\\.\\.\\.|--- !){0,12}";
    prop_oneof!["[a-zA-Z_][a-zA-Z0-9_. -]{0,20}", "[ -~]{0,30}", awkward]
        .prop_map(|text: String| text.into())
}

fn any_place() -> impl Strategy<Value = Option<Place>> {
    proptest::option::of(
        (any_text(), any::<u32>(), 0..200u32).prop_map(|(file, line, column)| Place {
            file,
            line,
            column,
        }),
    )
}

fn any_record() -> impl Strategy<Value = Record> {
    let arg = ("String|Callee|INST_[A-Za-z0-9@;{.]{0,20}", any_text(), any_place());
    let args = vec(arg.prop_map(|(key, value, place)| Arg { key: key.into(), value, place }), 0..6);
    let head = ("Passed|Missed|AnalysisFPCommute|Invented", any_text(), any_text(), any_text());
    (head, any_place(), any::<Option<u64>>(), args).prop_map(
        |((tag, pass, name, function), place, hotness, args)| Record {
            tag: tag.into(),
            pass,
            name,
            place,
            function,
            hotness,
            args,
        },
    )
}

fn read(text: &[u8], chunk_bytes: usize) -> Unit {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/llvm/edge");
    let settings = Settings::load(Overrides::default(), &folder).unwrap();
    let locator = Locator::new(&settings, &[]);
    let origin = locator.origin(&folder.join("a.opt.yaml"));
    let mut file = RecordFile::new("a.opt.yaml".into(), FORMAT);
    for chunk in Chunks::new(text, chunk_bytes) {
        file.add(chunk.map(|chunk| scan(&chunk, None, &origin)));
    }
    file.finish(&origin)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::with_cases(200) })]

    #[test]
    fn the_scanner_agrees_with_serde_yaml(records in vec(any_record(), 5)) {
        for record in records {
            let text = write_record(&record);
            prop_assert_eq!(reformatted::record(&text), Some(record.clone()), "serde_yaml on {}", text);
            prop_assert_eq!(scanned(&text), Some(record), "the scanner on {}", text);
        }
    }

    /// Real records, so that inlining and the vectorizer's reasons cross the chunks' edges.
    #[test]
    fn reading_in_chunks_equals_reading_whole(
        chunk_bytes in 1..3000usize,
        repeat in (0..20_000usize, 0..20_000usize),
        tear in (0..20_000usize, 0..300usize),
    ) {
        let mut text = fixture("llvm/edge/edge.opt.yaml").into_bytes();
        text.truncate(40_000);
        text.extend_from_within(repeat.0..repeat.0 + repeat.1);
        text.drain(tear.0..tear.0 + tear.1);
        let whole = read(&text, text.len() + 1);
        prop_assert!(whole.input.records > 50);
        prop_assert_eq!(format!("{:?}", read(&text, chunk_bytes)), format!("{whole:?}"));
    }
}

#[test]
fn the_scanner_reads_real_records_as_serde_yaml_does() {
    for path in [
        "llvm/edge/edge.opt.yaml",
        "llvm/odd-paths/größe 計算.opt.yaml",
        "llvm/cxx-cmake/build/CMakeFiles/geom.dir/src/scale.cpp.opt.yaml",
        "gpu/kernels/cuda-lto/libk.so.nvptx64.sm_80.img.opt.ld.yaml",
    ] {
        for text in fixture(path).split_inclusive("\n...\n") {
            assert_eq!(
                scanned(text).expect(text),
                reformatted::record(text).expect(text),
                "{path}"
            );
        }
    }
}

/// YAML libraries end the name at the comma.
#[test]
fn a_comma_in_a_file_name_is_not_quoted() {
    let text = fixture("llvm/edge/a,b.opt.yaml");
    let first = text.split_inclusive("\n...\n").next().unwrap();
    assert_eq!(scanned(first).unwrap().place.unwrap().file, "a,b.c");
}

/// YAML libraries take the first line's extra spaces for indentation.
#[test]
fn a_block_loses_exactly_six_spaces() {
    let text = fixture("llvm/edge/block.opt.yaml");
    let value = scanned(&text).unwrap().args[2].value;
    assert!(value.starts_with("  switch i32 %4, label %7 [\n    i32 1, label %5\n"), "{value}");
}

#[test]
fn a_file_cut_at_any_byte_keeps_its_whole_records() {
    let text = fixture("llvm/truncated/signal.opt.yaml");
    for length in (0..1500).filter(|&length| text.is_char_boundary(length)) {
        let (cut, unit) = (&text[..length], read(&text.as_bytes()[..length], 700));
        assert_eq!(unit.input.records, cut.matches("\n...").count() as u64, "{length}");
        assert_eq!(
            unit.problems.is_empty(),
            cut.is_empty() || cut.trim_end().ends_with("\n..."),
            "{length}"
        );
    }
}
