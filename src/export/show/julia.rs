//! A Julia run's costs as text.

use itertools::Itertools;

use crate::analyze::Report;
use crate::analyze::costs::percent;
use crate::analyze::julia_time::{CostlyLine, totals};

const LINES_IN_BRIEF: usize = 5;

/// For the end of `perfsite build`.
pub fn time_in_brief(report: &Report) -> Vec<String> {
    let Some((index, lines)) = report.longest_julia_runs(1).pop() else { return Vec::new() };
    let run = &report.runs[index];
    let rows = lines.iter().take(LINES_IN_BRIEF).map(|line| {
        let method = report.names.of_routine(report.routine(line.method).identity);
        format!("  {:>5} {}: `{method}`", percent(line.time.share), line.time.site)
    });
    [format!("Where the time goes in {} ({}):", run.path, totals(run))]
        .into_iter()
        .chain(rows)
        .collect()
}

/// Each line with its share, its source and its parts. It names its run if there are several.
pub fn lines(lines: &[CostlyLine], report: &Report) -> Vec<String> {
    let described = lines.iter().flat_map(|line| {
        let site = line.time.site;
        let run =
            (report.runs.len() > 1).then(|| format!(" in {}", report.routine(line.method).input));
        let source = report
            .text_of(site.file)
            .and_then(|text| Some(text.text_of_line(site.line)?.trim().to_owned()));
        let heading =
            format!("  {:>5} {site}{}", percent(line.time.share), run.unwrap_or_default());
        let first = [heading].into_iter().chain(source).join(": ");
        [first].into_iter().chain(line.parts().map(|parts| format!("        {parts}.")))
    });
    described.collect()
}
