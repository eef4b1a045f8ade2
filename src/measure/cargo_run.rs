//! `cargo run` as a workload. Cargo is asked what it would start, so that its own work is not measured.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};

/// Cargo starts this in place of the program. It gets a folder, and then the program's command.
const RUNNER: &str = r#"env -0 > "$0/variables" && printf '%s\0' "$@" > "$0/words""#;

const RUN: [&str; 2] = ["run", "r"];

/// A command, with the variables that Cargo would give it.
pub struct Started {
    pub words: Vec<OsString>,
    pub variables: Vec<(OsString, OsString)>,
}

/// The same command, changed to only build. `None` unless it is `cargo run`, `bench` or `test`.
pub fn only_building(words: &[OsString]) -> Option<Vec<OsString>> {
    with_runner(words, &[&RUN[..], &["bench", "test", "t"]].concat(), vec!["true"])
}

/// The same command, changed to describe the program in `folder`. `None` unless it is `cargo run`.
pub fn describing(words: &[OsString], folder: &Path) -> Option<Vec<OsString>> {
    with_runner(words, &RUN, vec!["sh", "-c", RUNNER, folder.to_str()?])
}

fn with_runner(words: &[OsString], commands: &[&str], runner: Vec<&str>) -> Option<Vec<OsString>> {
    let is_cargo = Path::new(words.first()?).file_name()? == "cargo";
    let is_option =
        |word: &OsString| word.as_bytes().starts_with(b"-") || word.as_bytes().starts_with(b"+");
    let command = 1 + words[1..].iter().position(|word| !is_option(word))?;
    if !is_cargo || !commands.iter().any(|it| words[command] == *it) {
        return None;
    }
    let runner = toml::Value::from(runner);
    let setting = ["--config".into(), format!("target.'cfg(all())'.runner = {runner}").into()];
    Some([&words[..=command], &setting, &words[command + 1..]].concat())
}

/// Reads that description.
pub fn started(folder: &Path) -> Result<Started> {
    let read = |name| {
        std::fs::read(folder.join(name))
            .context("Cargo has a runner of its own; name the program itself after --")
    };
    let (words, variables) = (read("words")?, read("variables")?);
    let text = |bytes: &[u8]| OsStr::from_bytes(bytes).to_owned();
    let variables = items(&variables).filter_map(|item| {
        let (name, value) = item.split_at(item.iter().position(|byte| *byte == b'=')?);
        Some((text(name), text(&value[1..])))
    });
    Ok(Started { words: items(&words).map(text).collect(), variables: variables.collect() })
}

/// Each item ends with a zero byte.
fn items(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.strip_suffix(b"\0").unwrap_or(bytes).split(|byte| *byte == 0)
}
