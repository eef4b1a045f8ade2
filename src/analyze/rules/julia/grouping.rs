//! Makes one finding of those that one fix removes. The others stay as its parts, so that each line
//! keeps its mark, and a check still compares line by line.

use itertools::Itertools;

use super::{ALLOCATION, DISPATCH, cost};
use crate::analyze::Program;
use crate::analyze::row::{Groups, Membership, Row};
use crate::model::{Finding, Granularity, OrderedMap, Phrase, Scope, Share, Span};

/// Parts whose own figures are repeated in the whole.
const QUOTED: usize = 3;

pub fn group(rows: &[Row], program: &Program) -> Groups {
    let line_of = |finding: &Finding| {
        let place = finding.place?;
        Some((finding.scope, (place, finding.routine.filter(|_| super::needs_its_method(place)))))
    };
    let with_cause = rows.iter().filter_map(|row| line_of(row.finding).zip(row.finding.same_cause));
    let causes: OrderedMap<_, _> = with_cause.collect();

    // Lines with a known cause are grouped by it. The findings of any other line are a group.
    let mut members_by_cause: OrderedMap<_, Vec<Row>> = OrderedMap::default();
    // Objects stay when the dispatch on their line is gone.
    let may_share_a_fix =
        |row: &&Row| row.finding.about.is_none() && row.finding.rule != ALLOCATION;
    for row in rows.iter().filter(may_share_a_fix) {
        let method =
            program.routine_of(row.finding).filter(|it| it.julia().is_some() && !it.library);
        if let Some((scope, line)) = method.and(line_of(row.finding)) {
            let cause = causes.get(&(scope, line)).copied().ok_or(line);
            members_by_cause.entry((scope, cause)).or_default().push(*row);
        }
    }

    let mut groups = Groups::default();
    for mut members in members_by_cause.into_values().filter(|members| members.len() > 1) {
        members.sort_by_key(leadership);
        let whole = members[0].finding;
        for part in &members[1..] {
            groups.insert(
                part.id,
                Membership::Part { whole_rule: whole.rule, whole_place: whole.place },
            );
        }
        let share = total_share(&members);
        let figure = cost::figure(share.map_or(0.0, |share| share.value), whole);
        let summary = summary(whole, &members[1..].iter().map(|part| part.finding).collect_vec());
        groups.insert(members[0].id, Membership::Whole { share, figure, summary });
    }
    join_runs(rows, &mut groups, program);
    groups
}

/// A line that has a finding in several runs is one thing to fix. The run with the largest share leads.
fn join_runs(rows: &[Row], groups: &mut Groups, program: &Program) {
    let mut by_line: OrderedMap<_, Vec<_>> = OrderedMap::default();
    for row in rows.iter().map(|row| Row { group: groups.get(&row.id), ..*row }) {
        let Finding { rule, place: Some(place), scope: Some(Scope::Run(run)), .. } = *row.finding
        else {
            continue;
        };
        if row.part_of().is_none() && row.finding.about.is_none() {
            by_line.entry((rule, place)).or_default().push((leadership(&row), run, row.id));
        }
    }
    for ((whole_rule, place), mut alike) in by_line {
        alike.sort();
        let (_, leading_run, leader) = alike[0];
        let others = alike.iter().filter(|(_, run, _)| *run != leading_run).collect_vec();
        if others.is_empty() {
            continue;
        }
        for (.., id) in &others {
            groups.insert(*id, Membership::Part { whole_rule, whole_place: Some(place) });
        }
        let runs = others.iter().map(|(_, run, _)| Span::Code(program.runs[*run].path)).unique();
        let row = rows[leader];
        let whole = groups.entry(leader).or_insert_with(|| {
            let figure = cost::figure(row.share().map_or(0.0, |share| share.value), row.finding);
            Membership::Whole { share: row.share(), figure, summary: Vec::new() }
        });
        if let Membership::Whole { summary, .. } = whole {
            summary.push(Phrase::new("The line has this finding in ").list(runs).words(" too"));
        }
    }
}

/// The least leads. Dispatch comes before the boxes that it causes.
fn leadership(row: &Row) -> impl Ord + use<> {
    let finding = row.finding;
    let size = (
        row.share().map(|share| share.value.to_bits()),
        finding.weight.as_deref().map(|weight| weight.value.to_bits()),
    );
    let kind =
        [DISPATCH, super::CAPTURE, super::BOXING].iter().position(|rule| *rule == finding.rule);
    (finding.severity.rank(), kind.unwrap_or(usize::MAX), std::cmp::Reverse(size), finding.place)
}

/// A dispatch has its boxes in its share, so only the largest of each line counts.
fn total_share(members: &[Row]) -> Option<Share> {
    let shares = members.iter().filter_map(|row| Some((row.finding.place, row.share()?.value)));
    let by_line = shares.sorted_by(|a, b| b.1.total_cmp(&a.1)).unique_by(|(place, _)| *place);
    let value = by_line.map(|(_, share)| share).sum1()?;
    Some(Share { value, granularity: Granularity::Code })
}

fn summary(whole: &Finding, parts: &[&Finding]) -> Vec<Phrase> {
    let elsewhere =
        parts.iter().filter_map(|part| part.place).filter(|place| Some(*place) != whole.place);
    let elsewhere = elsewhere.unique().map(Span::Place).collect_vec();
    let lines =
        (!elsewhere.is_empty()).then(|| Phrase::new("The same cause is at ").list(elsewhere));
    let here = parts.iter().filter(|part| part.place == whole.place);
    let here = here.take(QUOTED).map(|part| {
        let figure = part.figure.as_ref().map_or(String::new(), |figure| format!(" ({figure})"));
        Phrase::new("On this line ").and(part.title.clone()).words(figure)
    });
    lines.into_iter().chain(here).collect()
}
