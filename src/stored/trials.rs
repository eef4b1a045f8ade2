//! `perfsite.trials.json`. It is one JSON object, and these types are its format: never rename or
//! remove a field, and give any new field a default.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Component, Path};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use ustr::Ustr;

use super::heading::Heading;
use crate::discover::public_path;
use crate::model::{
    Content, Format, GainPlace, Input, Place, Position, Price, Problem, ProblemKind, Trial,
    TrialMeasure, TrialOutcome, TrialResult, Trials, TriedFinding, source_digest,
};
use crate::support::{paths, reads, text};

pub const FILE_NAME: &str = "perfsite.trials.json";
const FORMAT: Format = Format { name: "trials", content: Content::Other };
const MARK: &str = "perfsite-trials";
const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Document {
    format: String,
    version: u32,
    notes: Vec<String>,
    trials: Vec<StoredTrial>,
}

#[derive(Serialize, Deserialize)]
struct StoredResult {
    outcome: String,
    change: Option<f64>,
    interval: Option<[f64; 2]>,
    detail: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    log: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Price")]
struct StoredPrice {
    size_bytes: [Option<u64>; 2],
    peak_bytes: [Option<u64>; 2],
    build_ns: [Option<u64>; 2],
    processors: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct SomePrice(#[serde(with = "StoredPrice")] Price);

#[derive(Serialize, Deserialize)]
struct StoredPlace {
    routine: Ustr,
    place: Option<(Ustr, u32)>,
    change: f64,
    cause: String,
    message: String,
}

#[derive(Serialize, Deserialize)]
struct StoredTrial {
    remedy: String,
    condition: String,
    patch: Option<String>,
    recipe: Option<String>,
    measure: String,
    #[serde(flatten)]
    result: StoredResult,
    by_time: Option<StoredResult>,
    #[serde(default)]
    upper_estimate: bool,
    price: Option<SomePrice>,
    #[serde(default)]
    places: Vec<StoredPlace>,
    #[serde(default)]
    flags: Vec<Ustr>,
    workload: Option<String>,
    findings: Vec<StoredFinding>,
    sources: BTreeMap<Ustr, String>,
}

#[derive(Serialize, Deserialize)]
struct StoredFinding {
    rule: Ustr,
    routine: Option<Ustr>,
    /// The finding's topic, with `: ` between its parts.
    about: Option<Ustr>,
    /// Each is a file, a line and a column.
    places: Vec<(Ustr, u32, u32)>,
}

pub fn has_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with(".trials.json") && !name.starts_with("._")
}

pub fn write(trials: &Trials, mut out: impl Write) -> io::Result<()> {
    let document = Document {
        format: MARK.to_owned(),
        version: VERSION,
        notes: trials.notes.clone(),
        trials: trials.list.iter().cloned().map(store).collect(),
    };
    serde_json::to_writer_pretty(&mut out, &document)?;
    writeln!(out)
}

/// Also finds which are stale. Their paths start at `project`.
pub fn read(file: &Path, project: &Path) -> Result<(Input, Trials), Problem> {
    let path = Ustr::from(&public_path(file, project));
    let refusal = |kind, why: &str| Problem::new(path, kind, why);
    let damaged = |error: serde_json::Error| Problem {
        at: Some(Position::Line(error.line() as u64)),
        ..refusal(
            ProblemKind::Damaged,
            &format!("{error}; delete the file, and run `perfsite try` again"),
        )
    };
    let json = text::read_to_string(file).map_err(|error| Problem::unreadable(path, &error))?;
    let heading: Heading = serde_json::from_str(&json).map_err(damaged)?;
    if heading.format != MARK || heading.version > VERSION {
        return Err(refusal(
            ProblemKind::Skipped,
            "is of another format or a later release; upgrade perfsite",
        ));
    }
    let mut document: Document = serde_json::from_str(&json).map_err(damaged)?;
    if document.version == 1 {
        document.trials.iter_mut().for_each(upgrade_from_version_1);
    }
    let list: Option<Vec<Trial>> =
        document.trials.into_iter().map(|it| restore(it, project)).collect();
    let unknown =
        "has an unknown outcome or measure; delete the file, and run `perfsite try` again";
    let list = list.ok_or_else(|| refusal(ProblemKind::Damaged, unknown))?;

    let mut input = Input::new(path, FORMAT);
    list.iter().for_each(|trial| input.count(trial.result.outcome.name().into(), 1));
    Ok((input, Trials { notes: document.notes, list }))
}

/// Version 1 kept a failed build's commands with its errors, and it called a promise `faster` even
/// when its own `detail` said that the result was not compared.
fn upgrade_from_version_1(trial: &mut StoredTrial) {
    const PROMISES: [&str; 4] =
        ["Allow the loop", "Promise that", "Override the cost model", "`-fno-math-errno`"];
    if let Some(log) = &mut trial.result.log {
        let is_of_compiler = |line: &&str| {
            let is_quoted_source = line
                .trim_start()
                .trim_start_matches(|it: char| it.is_ascii_digit())
                .trim_start()
                .starts_with("| ");
            line.starts_with("error") || line.contains(": error: ") || is_quoted_source
        };
        *log = log.lines().filter(is_of_compiler).join("\n");
    }
    trial.result.log.take_if(|log| log.is_empty());
    let is_promise = PROMISES.iter().any(|words| trial.remedy.contains(words));
    let is_uncompared =
        trial.result.detail.as_ref().is_some_and(|it| it.contains("only its exit status"));
    if trial.result.outcome == TrialOutcome::Faster.name() && is_promise && is_uncompared {
        trial.result.outcome = TrialOutcome::Unchecked.name().to_owned();
    }
}

fn store_result(
    TrialResult { outcome, change, interval, detail, log }: TrialResult,
) -> StoredResult {
    StoredResult { outcome: outcome.name().to_owned(), change, interval, detail, log }
}

fn restore_result(stored: StoredResult) -> Option<TrialResult> {
    let StoredResult { outcome, change, interval, detail, log } = stored;
    let outcome = TrialOutcome::ALL.into_iter().find(|it| it.name() == outcome)?;
    Some(TrialResult { outcome, change, interval, detail, log })
}

fn store(trial: Trial) -> StoredTrial {
    let places =
        trial.places.into_iter().map(|GainPlace { routine, place, change, cause, message }| {
            StoredPlace {
                routine,
                place: place.map(|it| (it.file, it.line)),
                change,
                cause,
                message,
            }
        });
    let findings =
        trial.findings.into_iter().map(|TriedFinding { rule, routine, about, places }| {
            let places =
                places.iter().map(|place| (place.file, place.line, place.column)).collect();
            StoredFinding { rule, routine, about, places }
        });
    StoredTrial {
        remedy: trial.remedy,
        condition: trial.condition,
        patch: trial.patch,
        measure: trial.measure.name().to_owned(),
        result: store_result(trial.result),
        by_time: trial.by_time.map(store_result),
        upper_estimate: trial.is_upper_estimate,
        recipe: trial.recipe,
        price: trial.price.map(SomePrice),
        places: places.collect(),
        flags: trial.flags,
        workload: trial.workload,
        findings: findings.collect(),
        sources: trial.sources,
    }
}

fn restore(trial: StoredTrial, project: &Path) -> Option<Trial> {
    let places =
        trial.places.into_iter().map(|StoredPlace { routine, place, change, cause, message }| {
            let place = place.map(|(file, line)| Place { file, line, column: 0 });
            GainPlace { routine, place, change, cause, message }
        });
    let measures = [TrialMeasure::Time, TrialMeasure::Instructions];
    let findings =
        trial.findings.into_iter().map(|StoredFinding { rule, routine, about, places }| {
            let places =
                places.iter().map(|&(file, line, column)| Place { file, line, column }).collect();
            TriedFinding { rule, routine, about, places }
        });
    Some(Trial {
        findings: findings.collect(),
        remedy: trial.remedy,
        condition: trial.condition,
        patch: trial.patch,
        measure: measures.into_iter().find(|it| it.name() == trial.measure)?,
        result: restore_result(trial.result)?,
        by_time: trial.by_time.and_then(restore_result),
        is_upper_estimate: trial.upper_estimate,
        recipe: trial.recipe,
        price: trial.price.map(|price| price.0),
        places: places.collect(),
        flags: trial.flags,
        workload: trial.workload,
        is_stale: !trial.sources.iter().all(|(path, digest)| is_unchanged(path, digest, project)),
        sources: trial.sources,
    })
}

fn is_unchanged(path: &str, digest: &str, project: &Path) -> bool {
    let is_inside = Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
    let file = paths::real(&project.join(path));
    reads::note(&file);
    is_inside
        && file.is_file()
        && std::fs::read(file).is_ok_and(|text| source_digest(&text) == digest)
}
