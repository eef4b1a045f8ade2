//! For a terminal. A line that has a place starts with it, as a compiler's does.

use std::io::{self, Write};

use super::{owner_of, place_of};
use crate::analyze::check::Check;
use crate::analyze::compare::left_out::NOTHING_COMPARED;
use crate::export::costs;
use crate::model::Place;
use crate::support::limits;
use crate::support::text::{clip, counted, one_line};

/// Lists other than that of the failing findings are cut short, unless the user asked for them by name.
const LISTED: usize = 20;

pub fn write(check: &Check, is_narrowed: bool, mut out: impl Write) -> io::Result<()> {
    let report = check.report;
    let at = |place: Option<Place>| place.map_or(String::new(), |place| format!("{place}: "));
    let finding = |&rank: &usize| {
        let finding = &report.findings[rank];
        let new = if finding.is_new() { "new " } else { "" };
        let figure = finding.figure.as_ref().map_or(String::new(), |figure| format!(" ({figure})"));
        let place = at(place_of(finding, report));
        format!(
            "{place}{new}{}: {}{figure} [{}]",
            finding.severity.name(),
            finding.message(),
            finding.rule
        )
    };
    let breaches = check.breaches().map(|(line, breach)| {
        format!(
            "{}error: {}. [budget at line {line} of the config]",
            at(breach.place),
            breach.message
        )
    });
    let growths = check.growths.iter().map(|it| format!("{}error: {}.", at(it.place), it.message));
    let left_out =
        check.failing_left_out().map(|it| format!("{}error: {}.", at(it.place), it.message()));
    let nothing = check.fails_for_nothing_compared().then(|| format!("error: {NOTHING_COMPARED}"));
    let fixed = check.fixed.iter().map(|(finding, cause)| {
        let cause = cause.map_or(String::new(), |cause| format!(" {cause}."));
        format!("{}fixed: {}.{cause} [{}]", at(finding.place), finding.title, finding.rule)
    });
    let figures = check.figures.iter().map(|figure| {
        let (owner, difference) = (owner_of(figure, report), figure.difference());
        format!(
            "{owner}: {} {} → {}  {difference}",
            figure.metric.name(),
            figure.before,
            figure.after
        )
    });

    let room = if is_narrowed { usize::MAX } else { LISTED };
    let some = |lines: Vec<String>, noun: &str| {
        let more =
            (lines.len() > room).then(|| format!("and {}", counted(lines.len() - room, noun)));
        lines.into_iter().take(room).chain(more).collect::<Vec<_>>()
    };
    let accept = check.way_to_accept().map(|comment| {
        format!(
            "To accept a finding, put a comment such as `{comment}` on its line or the line above."
        )
    });
    let accept = accept.into_iter().chain(check.way_to_accept_a_loss().map(str::to_owned));
    let accept = accept.chain(check.way_to_accept_growth().map(|way| way.to_string()));
    let notes =
        check.caveats().into_iter().chain(accept).map(|note| format!("note: {note}")).collect();
    let paragraphs = [
        report.builds_in_words().into_iter().filter(|_| report.changes.is_some()).collect(),
        report.changes.iter().flat_map(costs::whole_run).collect(),
        report.changes.iter().flat_map(|it| costs::places(&check.costs, room, it)).collect(),
        growths.chain(breaches).chain(check.failing.iter().map(finding)).collect(),
        some(left_out.chain(nothing).collect(), "more such error"),
        some(check.others.iter().map(finding).collect(), "more finding"),
        some(fixed.collect(), "more fixed finding"),
        some(figures.collect(), "more changed figure"),
        notes,
    ];
    for lines in paragraphs.iter().filter(|lines| !lines.is_empty()) {
        lines.iter().try_for_each(|line| {
            writeln!(out, "{}", one_line(&clip(line, limits::MESSAGE_CHARS)))
        })?;
        writeln!(out)?;
    }
    writeln!(out, "{}", check.headline())
}
