//! One finding for each call in the source that the inliner refused.

use foldhash::HashSet;
use itertools::Itertools;

use super::heat::Heat;
use super::weight::Weight;
use super::{CALL, Survey, loop_not_vectorized, needs};
use crate::analyze::copies::{Copies, CopyCost, FindingCost, Found, Nouns};
use crate::analyze::costs::CodeShare;
use crate::analyze::occurrence::{self, Occurrence, group_copies};
use crate::analyze::refusal::Refusal;
use crate::analyze::rules::{Comparing, Find, OtherBuild, Requires, Rule};
use crate::analyze::summary::FindingEntry;
use crate::analyze::{Evidence, Program};
use crate::model::{About, CallKind, Finding, Phrase, Place, Routine, Severity};
use crate::remedy::Need;
use crate::support::text::counted;

pub const RULE: Rule = Rule {
    name: CALL,
    tag: "inline",
    revision: 1,
    find: Find::WithCopies(find),
    comparing: Comparing {
        requires: Requires::InlinersRefusals,
        follows_source: true,
        severity_is_an_estimate: true,
        is_unreported_in,
        ..Comparing::USUAL
    },
    ..Rule::USUAL
};

fn find<'p>(survey: &Survey<'p>) -> Vec<Found<'p>> {
    let &Survey { program, loops, ref heat } = survey;
    let mut inlined = HashSet::default();
    for (id, routine) in program.routines() {
        let calls = routine.calls.iter().filter(|call| call.kind == CallKind::Inlined);
        for (site, callee) in
            calls.filter_map(|call| Some((call.site, call.callee.routine()?.symbol)))
        {
            inlined.extend([(Some(id), site, callee), (None, site, callee)]);
        }
    }
    let blamed = loop_not_vectorized::blamed_calls(loops, program);
    // The instantiations of a template share their declaration.
    let groups = group_copies(program, |routine, remark| {
        let (refusal, callee) = Refusal::of(remark).zip(remark.message.arg("Callee"))?;
        // A link leaves that out for a callee from another unit.
        let elsewhere = || {
            let found =
                program.find_symbol(refusal.callee.symbol, remark.place?.file, Some(routine))?;
            program.routine(found).place
        };
        Some(callee.place.or_else(elsewhere).ok_or(callee.value))
    });
    let mut found = Vec::new();
    for copies in groups {
        let mut call = RefusedCall::default();
        for copy in copies {
            let Some(refusal) = Refusal::of(copy.remark) else { continue };
            // A refusal can be overturned later, in the same function or in one that it is inlined into.
            let is_final = has_own_code(copy.routine) || copy.remark.place.is_none();
            let overturned_in = is_final.then_some(copy.id);
            if !inlined.contains(&(overturned_in, copy.remark.place, refusal.callee.symbol)) {
                call.copies.push(copy);
                call.refusals.push(refusal);
                call.parts_of_loops.push(heat.part_of_loop(&copy));
            }
        }
        if !call.copies.is_empty() {
            let finding = call.finding(heat, &blamed, program);
            found.push(Found { finding, copies: Some(Box::new(call)) });
        }
    }
    found
}

fn has_own_code(routine: &Routine) -> bool {
    !routine.metrics.is_empty()
}

/// The call of a function whose code is in another file is no finding.
fn is_unreported_in(call: &FindingEntry, other: &OtherBuild) -> bool {
    let (Some(routine), [callee]) = (other.routine, &call.blames[..]) else { return false };
    let is_reported = other.findings.iter().any(|there| there.blames.contains(callee));
    !is_reported && routine.called.contains(&callee.callee)
}

/// One call in the source. Each list has an entry for each copy.
#[derive(Default)]
struct RefusedCall<'p> {
    copies: Vec<Occurrence<'p>>,
    refusals: Vec<Refusal<'p>>,
    /// See [`Heat::part_of_loop`].
    parts_of_loops: Vec<f64>,
}

impl Copies for RefusedCall<'_> {
    fn all(&self) -> &[Occurrence<'_>] {
        &self.copies
    }

    fn title(&self, lead: usize, program: &Program) -> Phrase {
        let [callee, caller] = [self.refusals[lead].callee, self.copies[lead].routine.identity]
            .map(|it| program.mention(it));
        let title = Phrase::default().then(callee).words(" is not inlined into ").then(caller);
        if self.is_in_loop(lead) { title.words(", in a loop") } else { title }
    }

    fn place(&self, lead: usize, _: &Program) -> Option<Place> {
        self.copies[lead].remark.place
    }

    fn measure(&self, Evidence { program, built, costs }: Evidence) -> (Vec<CopyCost>, Nouns) {
        let shares = match costs {
            Some(costs) => costs.of_calls(&self.copies, self.refusals[0].callee, program, built),
            None => vec![CodeShare::Absent; self.copies.len()],
        };
        let nouns = Nouns { measured: "this call, in the callee's own code", function: "callee" };
        (shares.into_iter().map(CopyCost::new).collect(), nouns)
    }

    fn reasons(&self, order: &[usize], _: Option<&FindingCost>, program: &Program) -> Vec<Phrase> {
        let mut reasons = vec![self.refusals[order[0]].why(None).0];
        let first_in_loop = order.iter().find(|index| self.is_in_loop(**index));
        if let Some(&other) = first_in_loop.filter(|index| **index != order[0]) {
            let holder = program.mention(self.copies[other].routine.identity);
            reasons.push(Phrase::new("Its copy in ").then(holder).words(" is in a loop"));
        }
        let in_order = order.iter().map(|index| self.copies[*index]).collect_vec();
        reasons.extend(occurrence::elsewhere(&in_order, program));
        reasons
    }

    fn needs(&self, lead: usize, evidence: Evidence) -> Vec<Need> {
        Vec::from_iter(needs::of_refused_call(&self.copies[lead], evidence.program))
    }
}

impl RefusedCall<'_> {
    fn is_in_loop(&self, copy: usize) -> bool {
        self.parts_of_loops[copy] > 0.0
    }

    fn finding(&self, heat: &Heat, blamed: &HashSet<Place>, program: &Program) -> Finding {
        let (copies, refusal) = (&self.copies[..], self.refusals[0]);
        let Occurrence { id, routine, remark } = copies[0];
        let body = refusal.inspect(routine, program);
        let in_loops = (0..copies.len()).filter(|index| self.is_in_loop(*index));
        let in_loops = in_loops.map(|index| copies[index]).collect_vec();
        let (_, is_fixable) = refusal.why(None);
        let weight = Weight::of(copies);

        let is_users = remark.place.is_none_or(|site| !program.is_library(site));
        let runs_often = weight.is_hot || !in_loops.is_empty() && weight.amount.is_none();
        // The loop's own warning already says this.
        let is_blamed = remark.place.is_some_and(|site| blamed.contains(&site));
        let may_help = is_fixable && is_users && !body.is_large && !is_blamed;
        // Inlining pays in the copies that are in a loop, and costs space in all of them.
        let in_loop_share = self.parts_of_loops.iter().sum::<f64>() / copies.len() as f64;
        let likely_copies = if in_loops.is_empty() { copies } else { &in_loops };
        let likelihood = heat.of_copies(likely_copies) * (0.1 + 0.9 * in_loop_share);
        let size = body.size.map(|size| format!("callee: {}", counted(size as u64, "instruction")));
        Finding {
            rule: RULE.name,
            severity: if may_help && runs_often { Severity::Warning } else { Severity::Note },
            routine: Some(id),
            also_in: occurrence::other_holders(copies).into(),
            place: remark.place,
            title: self.title(0, program),
            weight: weight.amount.map(Box::new),
            // The time of a callee that loops or calls is in its work, and inlining does not save that.
            has_remedy: may_help && body.is_simple(),
            priority: 0.9 * body.gain() * likelihood * if is_fixable { 1.0 } else { 0.3 },
            figure: weight.figure.or(size),
            about: Some(About::Name(program.names.qualified(refusal.callee.symbol))),
            blames: [refusal.callee].into(),
            section: Some(refusal.section()),
            ..Finding::default()
        }
    }
}
