//! One finding for each source loop whose machine code still checks an index.

use itertools::Itertools;

use crate::analyze::Evidence;
use crate::analyze::copies::FindingCost;
use crate::analyze::costs::{HOT_SHARE, percent};
use crate::analyze::rules::{Comparing, Find, Requires, Rule};
use crate::model::{About, Finding, Language, OrderedMap, Phrase, Place, Severity, Span};
use crate::support::text::counted;

pub const RULE: Rule = Rule {
    name: "bounds-check",
    tag: "bounds",
    revision: 1,
    find: Find::InCode(find),
    cost,
    comparing: Comparing {
        follows_source: true,
        severity_is_an_estimate: true,
        requires: Requires::Profile,
        // Two copies of an inlined loop may get one line, and so one finding.
        is_unreported_in: |checks, other| checks.severity.is_note() && !other.findings.is_empty(),
        ..Comparing::USUAL
    },
};

/// A check is a comparison and a jump.
const INSTRUCTIONS_OF_CHECK: f64 = 2.0;
/// Removing the checks is worth advising if they are this much of a loop.
const NOTABLE_PART: f64 = 0.15;

/// One copy of a loop that has checks.
struct CheckedLoop {
    /// An index into the built loops.
    index: usize,
    lines: Vec<Place>,
    checks: usize,
    instructions: usize,
    share: f64,
}

fn find(evidence: Evidence) -> Vec<Finding> {
    let Evidence { program, built, .. } = evidence;
    let mut by_place: OrderedMap<_, Vec<CheckedLoop>> = OrderedMap::default();
    let with_checks = built.functions.iter().flat_map(|function| {
        let checks = function.code.instructions.iter().filter(|it| it.is_bounds_check);
        checks.filter_map(|check| function.nest(check.in_loop).next())
    });
    let users = with_checks.unique().filter(|index| !program.is_library(built.loops[*index].place));
    for checked in users.filter_map(|index| CheckedLoop::of(index, evidence)) {
        let place = Place { column: 0, ..built.loops[checked.index].place };
        by_place.entry(place).or_default().push(checked);
    }
    by_place.into_iter().map(|(place, copies)| finding(place, copies, evidence)).collect()
}

impl CheckedLoop {
    /// `None` if its main version has no check. One in the remainder of a vector loop costs nothing.
    fn of(index: usize, Evidence { built, costs, .. }: Evidence) -> Option<Self> {
        let versions = built.parts_of(index).into_iter().map(|(function, machine_loop)| {
            let code = &built.functions[function].code;
            let body = code
                .instructions
                .iter()
                .positions(|it| it.in_loop == Some(machine_loop))
                .collect_vec();
            let weights =
                body.iter().filter_map(|it| Some(costs?.of_instruction(function, *it).weight));
            (weights.fold(0.0, |sum, weight| sum + weight), code, body)
        });
        let versions = versions.collect_vec();
        let share = versions.iter().map(|(share, ..)| share).sum();
        let (_, code, body) =
            versions.into_iter().max_by_key(|(share, _, body)| (share.to_bits(), body.len()))?;
        let checks = body
            .iter()
            .map(|it| &code.instructions[*it])
            .filter(|it| it.is_bounds_check)
            .collect_vec();
        let lines =
            checks.iter().filter_map(|check| code.line_of(check)).sorted().dedup().collect();
        (!checks.is_empty()).then_some(CheckedLoop {
            index,
            lines,
            checks: checks.len(),
            instructions: body.len(),
            share,
        })
    }
}

fn finding(
    place: Place,
    mut copies: Vec<CheckedLoop>,
    Evidence { program, built, .. }: Evidence,
) -> Finding {
    copies.sort_by(|a, b| b.share.total_cmp(&a.share));
    let (lead, found) = (&copies[0], &built.loops[copies[0].index]);
    let routine = program.routine(found.routine);
    let part = (INSTRUCTIONS_OF_CHECK * lead.checks as f64 / lead.instructions as f64).min(1.0);
    let is_hot = copies.iter().map(|copy| copy.share).sum::<f64>() >= HOT_SHARE;
    let is_warning = is_hot && part >= NOTABLE_PART;

    let checks = counted(lead.checks, "bounds check");
    let title = Phrase::new("The loop in ")
        .then(program.mention(routine.identity))
        .words(format!(" has {checks}"));
    let size =
        Phrase::new(format!("Its machine code has {}", counted(lead.instructions, "instruction")));
    let lines = lead.lines.iter().copied().map(Span::Place);
    let size = if lead.lines.is_empty() {
        size
    } else {
        size.words(", and checks an index at ").list(lines)
    };
    let advice = match Language::of_file(&place.file) {
        Some(Language::Rust) => {
            "If the range is known before the loop, slice to it there, or use an iterator"
        }
        _ => {
            "If the range is known before the loop, check it there, and access the elements without a check"
        }
    };
    let holders = copies.iter().map(|copy| built.loops[copy.index].routine).unique();
    Finding {
        rule: RULE.name,
        severity: if is_warning { Severity::Warning } else { Severity::Note },
        routine: Some(found.routine),
        also_in: holders.skip(1).collect(),
        place: Some(place),
        title,
        reasons: [size].into_iter().chain(is_warning.then(|| Phrase::new(advice))).collect(),
        has_remedy: is_warning,
        priority: NOTABLE_PART * part,
        about: Some(About::Name(
            program.names.plain(found.written_in.unwrap_or(routine.identity.symbol)),
        )),
        ..Finding::default()
    }
}

fn cost(finding: &Finding, evidence: Evidence) -> Option<FindingCost> {
    let (built, costs, place) = (evidence.built, evidence.costs?, finding.place?);
    let holders = finding.routine.iter().chain(&finding.also_in);
    let loops = holders.flat_map(|routine| built.loops_of(*routine).iter().copied());
    let measured = loops.filter(|it| {
        built.loops[*it].place.is_on_line_of(place) && costs.of_built_loop(*it).is_some()
    });
    let share: f64 = measured.filter_map(|it| Some(CheckedLoop::of(it, evidence)?.share)).sum1()?;
    let figure = match share {
        0.0 => format!("this loop: no {}", costs.unit()),
        _ => format!("this loop: {} of {}", percent(share), costs.unit()),
    };
    Some(FindingCost { figure: Some(figure), ..FindingCost::exact(share) })
}
