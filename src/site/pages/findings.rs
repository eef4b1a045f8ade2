//! The top findings across all rules, and every finding under its own rule.

use anyhow::Result;
use itertools::Itertools;
use minijinja::{Value, context};
use rayon::prelude::*;

use crate::analyze::FindingView;
use crate::analyze::{Report, rules};
use crate::model::Severity;
use crate::site::fragments::Rows;
use crate::site::list::{self, Facet};
use crate::site::page::Page;
use crate::site::rows;
use crate::site::urls::FINDINGS;
use crate::site::vocabulary::family_of;
use crate::site::{Site, paging, urls};
use crate::support::text::{counted, thousands};

pub fn write(site: &Site) -> Result<()> {
    let all = &site.report.findings;
    // These pages lie in one folder, so they can share their rows, and one copy for the script.
    let first = Page::new(site, FINDINGS, FINDINGS);
    let mut rows: Vec<_> =
        all.par_iter().map(|finding| rows::with_parts(&first, finding)).collect();
    let list = list::publish(&first, Rows::plain(&rows), &facets(site.report))?;

    let top = rows[paging::list_parts(Rows::plain(&rows))[0].clone()].to_vec();
    let mut lists = vec![("All rules", FINDINGS.to_owned(), (0..all.len()).collect_vec(), top)];
    for rule in rules::names() {
        let ranks = all.iter().positions(|finding| finding.rule == rule).collect_vec();
        let shown = ranks.iter().map(|&rank| std::mem::take(&mut rows[rank])).collect_vec();
        lists.extend((!ranks.is_empty()).then(|| (rule, urls::findings(rule), ranks, shown)));
    }
    let choices: Value = (lists.iter())
        .map(|(label, page, ranks, _)| context! { label => *label, page, count => thousands(ranks.len() as u64) })
        .collect();

    lists.par_iter().try_for_each(|(label, path, ranks, shown)| {
        let is_all = path == FINDINGS;
        let context = context! {
            title => if is_all { "Findings".to_owned() } else { format!("Findings: {label}") },
            summary => summary(&ranks.iter().map(|&rank| &all[rank]).collect_vec()),
            choices => choices.clone(),
            chosen => path,
            first_only => (shown.len() < ranks.len()).then_some(shown.len()),
            list => list.clone(),
            preset => (!is_all).then_some(*label),
        };
        paging::write_list(&Page { path, ..first }, "findings.html", context, Rows::plain(shown))
    })
}

fn facets(report: &Report) -> [Facet<'static>; 4] {
    let facet = |name, is_menu, value: &dyn Fn(&FindingView) -> &'static str| Facet {
        name,
        is_menu,
        values: report.findings.iter().map(value).collect(),
    };
    let file = |finding: &FindingView| {
        let of_scope = || finding.scope.map(|scope| report.path_of(scope));
        finding.place.map(|place| place.file).or_else(of_scope).unwrap_or_default().as_str()
    };
    [
        facet("rule", true, &|finding| finding.rule),
        facet("family", true, &|finding| family_of(report, finding)),
        facet("file", false, &file),
        facet("severity", true, &|finding| finding.severity.name()),
    ]
}

fn summary(findings: &[&FindingView]) -> String {
    let count = |severity: Severity| {
        counted(
            findings.iter().filter(|finding| finding.severity == severity).count(),
            severity.name(),
        )
    };
    let has_errors = findings.iter().any(|finding| finding.severity == Severity::Error);
    let errors = if has_errors { count(Severity::Error) + ", " } else { String::new() };
    format!("{errors}{} and {}", count(Severity::Warning), count(Severity::Note))
}
