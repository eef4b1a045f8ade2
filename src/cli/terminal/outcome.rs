//! The lines that sum up a report, after its site has been written.

use itertools::Itertools;

use crate::analyze::Report;
use crate::analyze::compare::left_out;
use crate::export::costs;
use crate::model::{Kind, Measure, Routine, WasmModule, dialect};
use crate::support::text::{self, counted};

const TOP_FINDINGS: usize = 3;
const TOP_COSTS: usize = 3;
const MODULES: usize = 3;

/// `recipe` is the path of the best gain's recipe.
pub fn what_was_found(report: &Report, recipe: &str) -> Vec<String> {
    let nouns = ["function", "kernel", "wasm function", "method"];
    let families = Kind::ALL.iter().zip(nouns).filter_map(|(kind, noun)| {
        let count = report
            .routines
            .iter()
            .filter(|routine| routine.kind() == *kind)
            .unique_by(|routine| routine.identity)
            .count();
        (count > 0).then(|| format!(", {}", counted(count, noun)))
    });
    let mut lines = vec![format!(
        "Read {}: {}{}",
        counted(report.inputs.len(), "file"),
        counted(report.totals.records, "record"),
        families.format("")
    )];
    lines.extend(crate::export::show::run_in_brief(report));
    lines.extend(crate::export::show::gpu_time_in_brief(report));
    lines.extend(crate::export::show::julia_time_in_brief(report));
    lines.extend(report.modules.iter().take(MODULES).filter_map(module_size));
    if let Some(best) = report.trials.list.first().filter(|trial| trial.gain().is_some()) {
        lines.push(format!(
            "The best gain is {}: {}. To keep it, see {recipe}",
            best.headline(),
            best.remedy
        ));
    }
    let has_profile = report.costs().is_some();
    let top = report.fix_first().iter().take(if has_profile { usize::MAX } else { TOP_FINDINGS });
    let top = top
        .take_while(|finding| {
            has_profile || finding.tried.gain.is_some() || !finding.severity.is_note()
        })
        .collect_vec();
    let is_unoptimized = report.runs.is_empty()
        && report.routines.iter().all(|routine| routine.kind() == Kind::Function)
        && report.totals.decisions.iter().all(|(pass, _)| dialect::runs_without_optimization(pass));
    lines.push(match (top.len(), report.findings.len()) {
        (_, 0) if report.routines.is_empty() && !report.trials.is_empty() => {
            "Only trials were found; for the findings too, build with `perfsite collect`".to_owned()
        }
        (_, 0)
            if report.routines.iter().all(Routine::has_no_records) && report.profile.is_some() =>
        {
            "No findings, since no records were found; see `perfsite init`".to_owned()
        }
        (_, 0) if report.routines.is_empty() && !report.gpu_time.rows.is_empty() => {
            "Only a trace was found; for findings too, name the build's folder or Triton's cache"
                .to_owned()
        }
        (_, 0) if is_unoptimized => {
            "No findings, and no optimizer's decisions: was it compiled with -O2?".to_owned()
        }
        (_, 0) => "No findings".to_owned(),
        (0, count) if has_profile => {
            format!("Of {}, none has both a remedy and 1% of the run", counted(count, "finding"))
        }
        (0, notes) => format!("No warnings; {}", counted(notes, "note")),
        (_, count) => format!("Fix first, of {}:", counted(count, "finding")),
    });
    for finding in top {
        let place = finding
            .place
            .map(|place| format!("{}:{}: ", place.file, place.line))
            .or(finding.scope.map(|scope| format!("{}: ", report.path_of(scope))))
            .unwrap_or_default();
        let figure =
            finding.figure.as_ref().map(|figure| format!(" ({figure})")).unwrap_or_default();
        lines.push(format!("  {place}{}{figure}", finding.title));
        lines.extend(finding.tried.sentences.first().map(|tried| format!("    {tried}")));
    }
    lines
}

fn module_size(module: &WasmModule) -> Option<String> {
    let size = module.size.as_ref()?;
    let [code, never_ran] =
        [size.code_bytes, size.never_ran_bytes].map(|it| Measure::Bytes.show(it as f64));
    let unused = size.never_ran.as_ref().map(|_| format!(", of which {never_ran} never ran"));
    let names = if size.has_names { "" } else { ", and no names" };
    let label = module.label();
    Some(format!("{label} has {code} of code{}{names}", unused.unwrap_or_default()))
}

pub fn what_changed(report: &Report) -> Vec<String> {
    let mut lines = Vec::from_iter(report.builds_in_words());
    if let Some(changes) = &report.changes {
        lines.push(format!("Since the baseline: {}", text::lower_first(&changes.headline())));
        let places = costs::places(&changes.costs(), TOP_COSTS, changes);
        lines.extend(costs::whole_run(changes).iter().chain(&places).map(|it| format!("  {it}")));
        let left_out = left_out::tally(changes.coverage.gaps());
        lines.extend(left_out.map(|tally| format!("  Left out: {tally}.")));
        lines.extend(changes.notices.iter().map(|notice| format!("  {notice}")));
    }
    if let Some(changes) = &report.since_release {
        let release = changes.before.build.short_name();
        lines.push(format!("Since {release}: {}", text::lower_first(&changes.headline())));
    }
    lines
}
