//! The lines where a Julia run's time goes.

use itertools::Itertools;
use minijinja::{Value, context};

use super::spots::labelled;
use crate::analyze::costs::{HOT_SHARE, percent};
use crate::analyze::julia_time::{CostlyLine, totals};
use crate::model::{Phrase, Scope};
use crate::site::fragments::{Rows, SpotRow};
use crate::site::html::Html;
use crate::site::page::{Page, clip_name};
use crate::site::paging::Overflow;

/// The others have their lines on their source pages, and their charts on their own.
const RUNS: usize = 2;
const LINES: usize = 8;
const FINDINGS: usize = 2;

pub fn overview(page: &Page, overflow: &mut Overflow) -> Value {
    let report = page.site.report;
    let runs = report.longest_julia_runs(RUNS).into_iter().map(|(index, lines)| {
        let notable = lines.iter().take(LINES).take_while(|line| line.time.share >= HOT_SHARE);
        let (run, lines) = (&report.runs[index], &lines[..notable.count()]);
        let rows = lines.iter().map(|line| row(page, line)).collect_vec();
        context! {
            path => clip_name(&run.path),
            page => page.site.urls.scope(Scope::Run(index)),
            totals => totals(run),
            covered => percent(lines.iter().map(|line| line.time.share).sum::<f64>().min(1.0)),
            rows => overflow.rows(&|| "Where the time goes".to_owned(), Rows::plain(&rows)),
        }
    });
    runs.collect()
}

fn row(page: &Page, line: &CostlyLine) -> Html {
    let report = page.site.report;
    let (method, site) = (report.routine(line.method), line.time.site);
    let phrase = |phrase: &Phrase| page.phrase(phrase, Some(method));
    let findings = report.findings_on(line).take(FINDINGS).map(|finding| phrase(&finding.title));
    let source = page.site.listings.get(&site.file).and_then(|it| it.code(site.line, &[]));
    Html::of(&SpotRow {
        share: line.time.share,
        title: phrase(&Phrase::new("A line of ").then(report.mention(method.identity))),
        location: Some(page.location(site)),
        code: None,
        limit: None,
        source: source.map(|(code, _)| code.without_indent()),
        facts: line.parts().map(|parts| Html::text(&format!("{parts}."))),
        details: &labelled("Findings", findings).collect_vec(),
    })
}
