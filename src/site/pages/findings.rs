//! The top findings across all rules, and every finding under its own rule.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use itertools::Itertools;
use minijinja::{Value, context};
use rayon::prelude::*;

use crate::analyze::FindingView;
use crate::analyze::{Report, rules};
use crate::model::Severity;
use crate::site::list::{self, Facet};
use crate::site::page::Page;
use crate::site::rows;
use crate::site::urls::FINDINGS;
use crate::site::vocabulary::family_of;
use crate::site::{Site, paging, urls};
use crate::support::text::{counted, thousands};

pub fn write(site: &Site) -> Result<()> {
    let all = &site.report.findings;
    // These pages lie in one folder, so they can share one copy of the rows for the script.
    let first = Page::new(site, FINDINGS, FINDINGS);
    // All rows together may be larger than the report, so each is rendered again for its page.
    let row = |rank: usize| rows::with_parts(&first, &all[rank]);
    let sizes = all.iter().map(|_| AtomicUsize::new(0)).collect_vec();
    let measured_row = |rank: usize| {
        let row = row(rank);
        sizes[rank].store(row.len(), Relaxed);
        row
    };
    let list = list::publish(&first, all.len(), measured_row, &facets(site.report))?;

    let by_rule = rules::names().map(|rule| {
        let ranks = all.iter().positions(|finding| finding.rule == rule).collect_vec();
        (rule, urls::findings(rule), ranks)
    });
    let mut lists = by_rule.filter(|(.., ranks)| !ranks.is_empty()).collect_vec();
    lists.insert(0, ("All rules", FINDINGS.to_owned(), (0..all.len()).collect()));
    let choices: Value = (lists.iter())
        .map(|(label, page, ranks)| context! { label => *label, page, count => thousands(ranks.len() as u64) })
        .collect();

    lists.par_iter().try_for_each(|(label, path, ranks)| {
        let is_all = path == FINDINGS;
        let parts = paging::list_parts(ranks.iter().map(|rank| sizes[*rank].load(Relaxed)));
        let shown = if is_all { &parts[..1] } else { &parts };
        let context = context! {
            title => if is_all { "Findings".to_owned() } else { format!("Findings: {label}") },
            summary => summary(&ranks.iter().map(|&rank| &all[rank]).collect_vec()),
            choices => choices.clone(),
            chosen => path,
            first_only => (shown.len() < parts.len()).then_some(parts[0].end),
            list => list.clone(),
            preset => (!is_all).then_some(*label),
        };
        paging::write_parts(&Page { path, ..first }, "findings.html", context, shown, |range| {
            ranks[range].iter().map(|rank| row(*rank)).collect_vec().iter().collect()
        })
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
