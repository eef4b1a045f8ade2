//! The JSON export. Scripts depend on these names: add fields, and never change one.
//! `docs/reference.md` lists them.

use std::collections::BTreeMap;
use std::io::{self, Write};

use itertools::Itertools;
use serde::Serialize;
use ustr::Ustr;

use super::Pages;
use super::metrics::Metrics;
use crate::analyze::summary::{FindingEntry, Summary};
use crate::analyze::{FindingView, Report};
use crate::model::{self, Effect, Granularity, KernelEvidence, Kind, Position, RoutineId};

pub const SCHEMA: u32 = 1;

#[derive(Serialize)]
struct Document<'r> {
    schema: u32,
    build: serde_json::Value,
    inputs: Vec<Input<'r>>,
    sources: Vec<Source<'r>>,
    routines: Vec<Routine<'r>>,
    runs: Vec<Run<'r>>,
    findings: Vec<Finding>,
    problems: Vec<Problem>,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    compared: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    left_out: Option<Vec<serde_json::Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<super::profile::Profile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    workloads: Option<Vec<super::spots::Workload>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    spots: Option<Vec<super::spots::Spot>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trials: Option<Vec<serde_json::Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gpu_time: Option<serde_json::Value>,
    history: Vec<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    since_release: Option<serde_json::Value>,
}

#[derive(Serialize)]
struct Input<'r> {
    path: Ustr,
    format: &'static str,
    records: u64,
    by_kind: &'r BTreeMap<Ustr, u64>,
    by_pass: &'r BTreeMap<Ustr, u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<Ustr>,
}

#[derive(Serialize)]
struct Source<'r> {
    path: Ustr,
    /// True only if its text may be published.
    found: bool,
    page: Option<&'r str>,
}

#[derive(Serialize)]
struct Routine<'r> {
    kind: &'static str,
    name: Ustr,
    symbol: Ustr,
    target: Option<Ustr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    copy: Option<Ustr>,
    file: Option<Ustr>,
    line: Option<u32>,
    /// `None` if it has only a row, as past `max-pages`. Library functions may share one.
    page: Option<&'r str>,
    metrics: Metrics<'r>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    kind_is_guessed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    identical_code: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<Vec<Argument>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    code: Vec<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hints: Option<Vec<Hint>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    call_sites: Option<Vec<CallSite>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    compilation_hint: Option<Tiering>,
    #[serde(skip_serializing_if = "Option::is_none")]
    module: Option<Ustr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    signatures: Option<Vec<Ustr>>,
}

#[derive(Serialize)]
struct Argument {
    index: u32,
    name: Ustr,
    description: Ustr,
    r#type: Ustr,
    size: Option<u64>,
    removed: bool,
}

#[derive(Serialize)]
struct Hint {
    section: Ustr,
    offset: u32,
    instruction: Option<Ustr>,
    /// In hex.
    payload: String,
    used_by_v8: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    frames: Vec<SourceFrame>,
}

#[derive(Serialize)]
struct SourceFrame {
    function: Option<Ustr>,
    file: Ustr,
    line: u32,
    column: u32,
}

#[derive(Serialize)]
struct CallSite {
    offset: u32,
    callee: Option<u32>,
    rate: f64,
    basis: &'static str,
}

#[derive(Serialize)]
struct Tiering {
    payload: String,
    strategy: u8,
    baseline_tier: u8,
    top_tier: u8,
}

#[derive(Serialize)]
struct HintAt {
    section: Ustr,
    function_index: Option<u32>,
    offset: Option<u32>,
}

#[derive(Serialize)]
struct Run<'r> {
    path: Ustr,
    page: &'r str,
    metrics: Metrics<'r>,
}

#[derive(Serialize)]
pub struct Finding {
    rule: &'static str,
    severity: &'static str,
    routine: Option<Ustr>,
    target: Option<Ustr>,
    file: Option<Ustr>,
    line: Option<u32>,
    column: Option<u32>,
    message: String,
    change: Option<&'static str>,
    /// A commit, or outside Git a label.
    first_seen: Option<String>,
    /// It is 0 if its code has no samples, and `None` if that was not measured.
    share: Option<f64>,
    /// Where only functions were sampled.
    #[serde(skip_serializing_if = "Option::is_none")]
    function_share: Option<f64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    fix_first: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<Ustr>,
    #[serde(flatten)]
    hint: Option<HintAt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    part_of: Option<&'static str>,
}

#[derive(Serialize)]
struct Problem {
    path: Ustr,
    kind: &'static str,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<u64>,
}

pub fn write(report: &Report, pages: &dyn Pages, mut out: impl Write) -> io::Result<()> {
    let inputs = report.inputs.iter().map(|input| Input {
        path: input.path,
        format: input.format,
        records: input.records,
        by_kind: &input.by_kind,
        by_pass: &input.by_pass,
        note: input.note,
    });
    let sources = report.sources.values().map(|source| Source {
        path: source.path,
        found: source.availability.found().is_some(),
        page: pages.source(source.path),
    });
    let changes = report.changes.as_ref();
    let gone = changes
        .into_iter()
        .flat_map(|all| all.fixed().map(|(finding, cause)| fixed(finding, cause, &all.before)));
    let document = Document {
        schema: SCHEMA,
        build: super::history::build(report),
        inputs: inputs.collect(),
        sources: sources.collect(),
        routines: report.routines().map(|(id, _)| routine(id, report, pages)).collect(),
        runs: report
            .runs
            .iter()
            .enumerate()
            .map(|(index, run)| Run {
                path: run.path,
                page: pages.scope(model::Scope::Run(index)),
                metrics: Metrics(&run.metrics),
            })
            .collect(),
        findings: report
            .findings
            .iter()
            .flat_map(|found| with_parts(found, report))
            .chain(gone)
            .collect(),
        changes: changes.and_then(|changes| {
            super::changes::of(report, changes.figures.iter(), &changes.costs())
        }),
        compared: super::changes::compared(report),
        left_out: changes
            .map(|it| it.coverage.left_out.iter().map(super::changes::left_out).collect()),
        problems: report.problems.iter().map(problem).collect(),
        profile: super::profile::of(report),
        workloads: super::spots::workloads(report),
        spots: super::spots::all(report),
        trials: (!report.trials.is_empty()).then(|| super::trials::of(report)),
        gpu_time: super::gpu::time(report),
        history: super::history::all(report),
        since_release: super::history::since_release(report),
    };
    serde_json::to_writer_pretty(&mut out, &document)?;
    writeln!(out)
}

fn routine<'r>(id: RoutineId, report: &'r Report, pages: &'r dyn Pages) -> Routine<'r> {
    let routine = report.routine(id);
    let hints = routine.hints().iter().map(|hint| Hint {
        section: hint.section,
        offset: hint.offset,
        instruction: hint.instruction,
        payload: hint.hex(),
        used_by_v8: hint.effect == Effect::Used,
        frames: (hint.frames.iter())
            .map(|model::SourceFrame { function, place }| SourceFrame {
                function: function.map(|symbol| report.names.qualified(symbol)),
                file: place.file,
                line: place.line,
                column: place.column,
            })
            .collect(),
    });
    let wasm = routine.wasm();
    let site = |&model::CallSite { offset, callee, rate, basis }| CallSite {
        offset,
        callee,
        rate,
        basis: basis.name(),
    };
    let arguments = routine.arguments().iter().map(|argument| Argument {
        index: argument.index,
        name: argument.name,
        description: argument.description,
        r#type: argument.type_name,
        size: argument.bytes,
        removed: argument.removed,
    });
    let signatures = routine.signatures().iter().map(|signature| signature.text).unique();
    Routine {
        kind: routine.kind().name(),
        name: report.names.qualified(routine.identity.symbol),
        symbol: routine.identity.symbol,
        target: routine.target(),
        copy: routine.copy,
        file: routine.place.map(|place| place.file),
        line: routine.place.map(|place| place.line).filter(|&line| line > 0),
        page: pages.routine(id),
        metrics: Metrics(&routine.metrics),
        code: super::gpu::code(routine),
        kind_is_guessed: routine.kernel_evidence() == Some(KernelEvidence::NobodyCallsIt),
        identical_code: report.changes.as_ref().and_then(|it| it.has_identical_code(id)),
        arguments: (!routine.arguments().is_empty()).then(|| arguments.collect()),
        index: routine.wasm().map(|wasm| wasm.index),
        hints: (routine.kind() == Kind::Wasm).then(|| hints.collect()),
        call_sites: wasm.map(|wasm| wasm.sites.iter().map(site).collect()),
        compilation_hint: wasm.and_then(|wasm| wasm.tiering).map(|tiering| {
            let [strategy, baseline_tier, top_tier] = tiering.fields();
            Tiering { payload: format!("{:02x}", tiering.0), strategy, baseline_tier, top_tier }
        }),
        module: wasm.map(|wasm| wasm.module),
        signatures: (routine.kind() == Kind::Method).then(|| signatures.collect()),
    }
}

fn with_parts(whole: &FindingView, report: &Report) -> impl Iterator<Item = Finding> {
    let parts = whole.parts.iter().map(|part| Finding {
        part_of: Some(whole.rule),
        change: whole.is_new().then_some("new"),
        ..finding(part, report)
    });
    [finding(whole, report)].into_iter().chain(parts)
}

pub fn finding(finding: &FindingView, report: &Report) -> Finding {
    let routine = report.holder(finding);
    let input = finding.scope.map(|scope| report.path_of(scope));
    Finding {
        rule: finding.rule,
        severity: finding.severity.name(),
        routine: routine.map(|routine| report.names.qualified(routine.identity.symbol)),
        target: routine.and_then(|routine| routine.target()),
        file: finding.place.map(|place| place.file).or(input),
        line: finding.place.map(|place| place.line),
        column: finding.place.map(|place| place.column).filter(|&column| column > 0),
        message: finding.message(),
        change: finding.is_new().then_some("new"),
        first_seen: report.first_seen(finding).reference().map(str::to_owned),
        share: finding
            .share
            .filter(|share| share.granularity != Granularity::Function)
            .map(|share| share.value),
        function_share: finding
            .share
            .filter(|share| share.granularity != Granularity::Code)
            .map(|share| share.value),
        fix_first: (report.costs().is_some() || finding.tried.gain.is_some())
            && report.fix_first().iter().any(|first| std::ptr::eq(first, finding)),
        cause: finding.change.as_ref().and_then(|it| Some(format!("{}.", it.cause.as_ref()?))),
        input,
        hint: finding.hint.as_deref().map(|&model::HintAt { section, function, offset }| HintAt {
            section,
            function_index: function,
            offset,
        }),
        part_of: finding.part_of,
    }
}

/// A finding of the baseline, at the place that it had there.
pub fn fixed(finding: &FindingEntry, cause: Option<&model::Phrase>, baseline: &Summary) -> Finding {
    let routine = baseline.holder(finding);
    let input = finding.scope.map(|scope| baseline.scopes[scope].label);
    Finding {
        rule: finding.rule.as_str(),
        severity: finding.severity.name(),
        routine: routine.map(|routine| routine.name),
        target: routine.and_then(|routine| routine.target),
        file: finding.place.map(|place| place.file).or(input),
        line: finding.place.map(|place| place.line),
        column: finding.place.map(|place| place.column).filter(|&column| column > 0),
        message: format!("{}.", finding.title),
        change: Some("fixed"),
        first_seen: None,
        share: None,
        function_share: None,
        fix_first: false,
        cause: cause.map(|cause| format!("{cause}.")),
        input,
        hint: None,
        part_of: None,
    }
}

fn problem(problem: &model::Problem) -> Problem {
    let (line, offset) = match problem.at {
        Some(Position::Line(line)) => (Some(line), None),
        Some(Position::Byte(offset)) => (None, Some(offset)),
        None => (None, None),
    };
    Problem {
        path: problem.path,
        kind: problem.kind.name(),
        message: problem.message(),
        line,
        offset,
    }
}
