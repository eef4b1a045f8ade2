//! Makes one finding of those that one fix removes. The others stay as its parts, so that each line
//! keeps its mark, and a check still compares line by line.

use itertools::Itertools;

use super::{DISPATCH, cost_figure};
use crate::analyze::Report;
use crate::model::{Finding, Grain, OrderedMap, Phrase, Place, Scope, Share, Span};

/// Parts whose own figures are repeated in the whole.
const QUOTED: usize = 3;

pub fn group(findings: &mut [Finding], report: &Report) {
    let at_line = |finding: &Finding| Some((finding.scope, finding.place?));
    let causes: OrderedMap<_, _> =
        findings.iter().filter_map(|it| Some((at_line(it)?, it.same_cause?))).collect();
    let mut groups: OrderedMap<(Option<Scope>, Result<_, Place>), Vec<usize>> =
        OrderedMap::default();
    for (index, finding) in findings.iter().enumerate() {
        let is_own_method =
            report.holder(finding).is_some_and(|it| it.julia().is_some() && !it.library);
        if let Some(line) = at_line(finding).filter(|_| is_own_method && finding.about.is_none()) {
            groups
                .entry((line.0, causes.get(&line).copied().ok_or(line.1)))
                .or_default()
                .push(index);
        }
    }
    for mut members in groups.into_values().filter(|members| members.len() > 1) {
        members.sort_by_key(|&index| leadership(&findings[index]));
        let (leader, parts) = (members[0], &members[1..]);
        let all = members.iter().map(|&index| &findings[index]).collect_vec();
        let (share, summary) = (total_share(&all), summary(all[0], &all[1..]));

        let whole = &mut findings[leader];
        whole.reasons.extend(summary);
        whole.share = share;
        whole.figure = cost_figure(share, whole.own_figure.as_deref());
        let pointer = Phrase::new(format!("This is part of the {} finding at ", whole.rule));
        let (rule, pointer) =
            (whole.rule, whole.place.into_iter().map(Span::Place).fold(pointer, Phrase::then));
        for &part in parts {
            findings[part].part_of = Some(rule);
            findings[part].reasons.insert(0, pointer.clone());
        }
    }
}

/// The least leads. Dispatch comes before the boxes that it causes.
fn leadership(finding: &Finding) -> impl Ord + use<> {
    let size = (
        finding.share.map(|share| share.value.to_bits()),
        finding.weight.map(|weight| weight.value.to_bits()),
    );
    let kind =
        [DISPATCH, super::CAPTURE, super::BOXING].iter().position(|rule| *rule == finding.rule);
    (finding.severity.rank(), kind.unwrap_or(usize::MAX), std::cmp::Reverse(size), finding.place)
}

/// The findings of one line measure the same samples.
fn total_share(all: &[&Finding]) -> Option<Share> {
    let shares = all.iter().filter_map(|finding| Some((finding.place, finding.share?.value)));
    let by_line = shares.sorted_by(|a, b| b.1.total_cmp(&a.1)).unique_by(|(place, _)| *place);
    by_line.map(|(_, share)| share).sum1().map(|value| Share { value, grain: Grain::Code })
}

fn summary(whole: &Finding, parts: &[&Finding]) -> Vec<Phrase> {
    let elsewhere =
        parts.iter().filter_map(|part| part.place).filter(|place| Some(*place) != whole.place);
    let elsewhere = elsewhere.unique().map(Span::Place).collect_vec();
    let lines =
        (!elsewhere.is_empty()).then(|| Phrase::new("The same cause is at ").list(elsewhere));
    let here = parts.iter().filter(|part| part.place == whole.place);
    // On a line that boxes, the allocations are mostly those boxes again.
    let has_boxes =
        here.clone().chain([&whole]).any(|it| [super::BOXING, super::CAPTURE].contains(&it.rule));
    let here =
        here.filter(|part| !has_boxes || part.rule != super::ALLOCATION).take(QUOTED).map(|part| {
            let figure =
                part.own_figure.as_ref().map_or(String::new(), |figure| format!(" ({figure})"));
            Phrase::new("On this line ").and(part.title.clone()).words(figure)
        });
    lines.into_iter().chain(here).collect()
}
