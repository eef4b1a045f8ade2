//! The little that analysis takes from the text of a source.

use std::fs::File;
use std::io::Read;

use foldhash::HashSet;
use itertools::Itertools;
use rayon::prelude::*;
use ustr::Ustr;

use super::Report;
use crate::model::{Availability, Finding, Place};
use crate::support::{limits, text};

/// A comment that holds this and a rule's name accepts a finding on its line or the next.
pub const ACCEPTING: &str = "perfsite: ignore";

/// `None` if the source is not on disk.
pub fn read(file: Ustr, report: &Report) -> Option<String> {
    let (Availability::Found(disk) | Availability::Withheld(disk)) =
        &report.sources.get(&file)?.availability
    else {
        return None;
    };
    let mut bytes = Vec::new();
    text::decode(File::open(disk).ok()?).take(limits::SOURCE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(text::from_utf8(&bytes).into_owned())
}

/// Sets `is_accepted` on the findings that a comment names.
pub fn mark_accepted(findings: &mut [Finding], report: &Report) {
    let places = |finding: &Finding| {
        let start = report.holder(finding).and_then(|routine| routine.place);
        let anchored = finding.anchor.as_ref().and_then(|anchor| anchor.place);
        finding.place.or(start).into_iter().chain(anchored)
    };
    let files = findings.iter().flat_map(places).map(|place| place.file).unique().collect_vec();
    let in_file = |file: Ustr| {
        let text = read(file, report).filter(|text| text.contains(ACCEPTING)).unwrap_or_default();
        let lines = text.lines().zip(1..);
        let rules = lines.flat_map(|(line, number)| {
            rules_named(line).map(move |rule| (file, number, Ustr::from(rule)))
        });
        rules.collect_vec()
    };
    let accepted: HashSet<(Ustr, u32, Ustr)> =
        files.into_par_iter().flat_map_iter(in_file).collect();
    if accepted.is_empty() {
        return;
    }
    for finding in findings {
        let names = |place: Place| {
            let lines = [place.line, place.line.saturating_sub(1)];
            lines
                .into_iter()
                .any(|line| accepted.contains(&(place.file, line, finding.rule.into())))
        };
        finding.is_accepted = places(finding).any(names);
    }
}

/// The rules in `// perfsite: ignore a-rule, another-rule: a reason`.
fn rules_named(line: &str) -> impl Iterator<Item = &str> {
    let is_in_name = |it: char| it.is_ascii_alphanumeric() || "-/".contains(it);
    let listed = line.split(ACCEPTING).skip(1).flat_map(|rest| rest.split(','));
    listed.filter_map(move |item| item.trim_start().split(|it| !is_in_name(it)).next())
}

/// Whether `for`, `while`, `do` or `loop` starts at this column, counted from 1.
pub fn starts_a_loop(line: &str, column: u32) -> bool {
    let rest = line.get((column as usize).saturating_sub(1)..).unwrap_or_default();
    let word = rest.split(|it: char| !it.is_alphanumeric() && it != '_').next();
    matches!(word, Some("for" | "while" | "do" | "loop"))
}
