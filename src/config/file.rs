//! The config file as written, with its keys checked.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use super::launch::{self, StatedLaunch};
use super::selection::{self, Budget, Selector};
use super::{FILE_NAMES, strays};
use crate::support::text;

const KEYS: &[&str] = &[
    "inputs",
    "exclude",
    "out",
    "source-roots",
    "path-map",
    "baseline",
    "base-url",
    "repository-url",
    "max-pages",
    "max-megabytes",
    "budget",
    "ignore",
    "launch",
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct File {
    pub book: Book,
    pub perfsite: Table,
    #[serde(skip)]
    pub budgets: Vec<Budget>,
    #[serde(skip)]
    pub ignore: Vec<Selector>,
    #[serde(skip)]
    pub launches: Vec<StatedLaunch>,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Default, Deserialize)]
pub struct Book {
    pub title: Option<String>,
    pub description: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Table {
    pub inputs: Vec<PathBuf>,
    pub exclude: Vec<String>,
    pub out: Option<PathBuf>,
    pub baseline: Option<PathBuf>,
    pub source_roots: Vec<PathBuf>,
    pub path_map: PathMaps,
    pub base_url: Option<String>,
    pub repository_url: Option<String>,
    pub max_pages: Option<usize>,
    pub max_megabytes: Option<u64>,
    pub budget: Vec<toml::Spanned<selection::Table>>,
    pub ignore: Vec<toml::Spanned<selection::Table>>,
    pub launch: Vec<toml::Spanned<launch::Table>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a list such as [\"/ci/work=.\"], or a table of FROM = TO")]
pub enum PathMaps {
    List(Vec<String>),
    Table(std::collections::BTreeMap<String, String>),
}

impl Default for PathMaps {
    fn default() -> Self {
        PathMaps::List(Vec::new())
    }
}

/// The config of a folder, as a path from there. Settings in a second one would be lost without a word.
pub fn find(folder: &Path) -> Result<Option<PathBuf>> {
    let mut found = FILE_NAMES.into_iter().filter(|name| folder.join(name).is_file());
    let Some(first) = found.next() else { return Ok(None) };
    if let Some(other) = found.find(|name| has_settings(&folder.join(name))) {
        bail!("{other} has settings under [perfsite], but only {first} is read; move them there");
    }
    Ok(Some(first.into()))
}

fn has_settings(path: &Path) -> bool {
    let document = text::read_to_string(path).ok().and_then(|it| it.parse::<toml::Table>().ok());
    let ours = document.as_ref().and_then(|document| document.get("perfsite")?.as_table());
    ours.is_some_and(|table| !table.is_empty())
}

pub fn read(path: &Path) -> Result<File> {
    let source = text::read_to_string(path)?;
    let document = toml::de::DeTable::parse(&source)?;
    let line = |start: usize| source[..start].matches('\n').count() + 1;
    let check_keys = |table: &toml::de::DeTable, heading: &str, known: &[&str]| match table
        .keys()
        .find(|key| !known.contains(&key.get_ref().as_ref()))
    {
        Some(key) => {
            let (name, line) = (key.get_ref(), line(key.span().start));
            bail!(
                "line {line}: unknown key `{name}` under {heading}; {}",
                text::suggest(name, known, "keys")
            )
        }
        None => Ok(()),
    };
    if let Some(ours) =
        document.get_ref().get("perfsite").and_then(|table| table.get_ref().as_table())
    {
        check_keys(ours, "[perfsite]", KEYS)?;
        for (key, known) in [
            ("budget", selection::BUDGET_KEYS),
            ("ignore", selection::IGNORE_KEYS),
            ("launch", launch::KEYS),
        ] {
            let Some(value) = ours.get(key) else { continue };
            let heading = format!("[[perfsite.{key}]]");
            let tables = value.get_ref().as_array().with_context(|| {
                format!(
                    "line {}: `{key}` is a list of tables; start each with {heading}",
                    line(value.span().start)
                )
            })?;
            tables
                .iter()
                .filter_map(|table| table.get_ref().as_table())
                .try_for_each(|table| check_keys(table, &heading, known))?;
        }
    }
    let book = document.get_ref().get("book").and_then(|table| table.get_ref().as_table());
    let mut elsewhere = document.get_ref().keys().chain(book.into_iter().flat_map(|it| it.keys()));
    if let Some(key) = elsewhere.find(|key| KEYS.contains(&key.get_ref().as_ref())) {
        bail!(
            "line {}: `{}` belongs under [perfsite]; move it there",
            line(key.span().start),
            key.get_ref()
        );
    }
    let mut file: File = toml::from_str(&source)?;
    for (start, warning) in strays::find(document.get_ref(), path) {
        let name = path.file_name().unwrap_or_default().display();
        file.warnings.push(format!("{name}: line {}: {warning}", line(start)));
    }
    for table in std::mem::take(&mut file.perfsite.budget) {
        let line = line(table.span().start);
        file.budgets
            .push(Budget::of(table.into_inner(), line).with_context(|| format!("line {line}"))?);
    }
    for table in std::mem::take(&mut file.perfsite.ignore) {
        let line = line(table.span().start);
        file.ignore.push(
            Selector::ignore(table.into_inner(), line).with_context(|| format!("line {line}"))?,
        );
    }
    for table in std::mem::take(&mut file.perfsite.launch) {
        let line = line(table.span().start);
        let launch = StatedLaunch::of(table.into_inner(), line);
        file.launches.push(launch.with_context(|| format!("line {line}"))?);
    }
    Ok(file)
}
