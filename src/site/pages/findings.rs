//! The top findings across all rules, and every finding under its own rule.

use anyhow::Result;
use itertools::Itertools;
use minijinja::{Value, context};
use rayon::prelude::*;

use super::FINDINGS;
use crate::analyze::rules;
use crate::limits;
use crate::model::{Finding, Severity};
use crate::site::fragments::Rows;
use crate::site::page::Page;
use crate::site::rows;
use crate::site::{Site, paging, urls};
use crate::text::{counted, thousands};

pub fn write(site: &Site) -> Result<()> {
    let all = site.report.findings.iter().collect_vec();
    let by_rule = rules::names().map(|rule| {
        let findings = all.iter().copied().filter(|finding| finding.rule == rule).collect_vec();
        (rule, urls::findings(rule), findings)
    });
    let mut lists = by_rule.filter(|(.., findings)| !findings.is_empty()).collect_vec();
    lists.insert(0, ("All rules", FINDINGS.to_owned(), all));
    let choices: Value = (lists.iter())
        .map(|(label, page, findings)| context! { label => *label, page, count => thousands(findings.len() as u64) })
        .collect();

    lists.par_iter().try_for_each(|(label, path, findings)| {
        let page = Page::new(site, path, FINDINGS);
        let is_all = path == FINDINGS;
        let shown =
            if is_all { &findings[..findings.len().min(limits::TABLE_ROWS)] } else { findings };
        let rows: Vec<_> =
            shown.par_iter().map(|finding| rows::with_parts(&page, finding)).collect();
        let context = context! {
            title => if is_all { "Findings".to_owned() } else { format!("Findings: {label}") },
            summary => summary(findings),
            choices => choices.clone(),
            chosen => path,
            first_only => (shown.len() < findings.len()).then_some(shown.len()),
        };
        paging::write_list(&page, "findings.html", context, Rows::plain(&rows))
    })
}

fn summary(findings: &[&Finding]) -> String {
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
