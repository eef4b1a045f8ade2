//! One finding for each loop that loads a value again and again, since a store may change it.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::heat::Heat;
use super::weight::Weight;
use super::{Survey, needs};
use crate::analyze::copies::{self, Account, Copies, CopyCost, Found, Nouns};
use crate::analyze::loops::reloads::{self, Reload};
use crate::analyze::loops::{SourceLoop, is_changed_by_loop};
use crate::analyze::occurrence::{self, Occurrence};
use crate::analyze::rules::{Comparing, Find, OtherBuild, Requires, Rule};
use crate::analyze::summary::FindingEntry;
use crate::analyze::{Evidence, Program};
use crate::model::{About, Cause, Finding, OrderedMap, Phrase, Place, RoutineId, Severity, Span};
use crate::remedy::{Need, Target};
use crate::support::text::counted;

pub const RULE: Rule = Rule {
    name: "aliased-load",
    tag: "aliasing",
    revision: 2,
    find: Find::WithCopies(find),
    comparing: Comparing {
        follows_source: true,
        severity_is_an_estimate: true,
        requires: Requires::LlvmRecords,
        is_unreported_in,
        ..Comparing::USUAL
    },
    ..Rule::USUAL
};

/// No record says where a loop ends. What is further from its start is taken to be outside it.
const LOOP_LINES: u32 = 20;
/// In a longer loop, a load is a small part of the work.
const SHORT_LOOP_LINES: u32 = 8;

/// A call costs more than a load, and a load that stops the vectorizer is in that rule's finding.
const COVERED_BY: [Cause; 2] = [Cause::Call, Cause::Reload];

fn find<'p>(survey: &Survey<'p>) -> Vec<Found<'p>> {
    let &Survey { program, loops, ref heat } = survey;
    let mut starts: OrderedMap<RoutineId, Vec<(Place, usize)>> = OrderedMap::default();
    for (index, source_loop) in loops.iter().enumerate() {
        for copy in source_loop.refused.iter().chain(&source_loop.vectorized) {
            starts
                .entry(copy.id)
                .or_default()
                .extend(copy.remark.place.map(|place| (place, index)));
        }
    }
    let mut by_loop: HashMap<usize, Vec<(RoutineId, Reload)>> = HashMap::default();
    for (id, mut starts) in starts {
        starts.sort_unstable();
        let loop_of = |place: Place| {
            let before = starts.partition_point(|(start, _)| *start <= place);
            let (start, index) = starts[before.checked_sub(1)?];
            (start.file == place.file && place.line - start.line <= LOOP_LINES).then_some(index)
        };
        if !starts.iter().any(|(_, index)| is_candidate(&loops[*index])) {
            continue;
        }
        for reload in reloads::of(program.routine(id)) {
            if let Some(index) = loop_of(reload.load)
                && loop_of(reload.store) == Some(index)
                && is_candidate(&loops[index])
                && !program.is_library(reload.load)
            {
                by_loop.entry(index).or_default().push((id, reload));
            }
        }
    }
    let mut found = Vec::new();
    for (index, source_loop) in loops.iter().enumerate() {
        let Some(mut reloads) = by_loop.remove(&index) else { continue };
        reloads.retain(|(id, reload)| !is_moving_bound(reload.load, *id, source_loop, program));
        let holders: HashSet<RoutineId> = reloads.iter().map(|(id, _)| *id).collect();
        let copies = source_loop.refused.iter().filter(|copy| holders.contains(&copy.id));
        let repeated =
            RepeatedLoads { index, source_loop, copies: copies.copied().collect(), reloads };
        if let Some(finding) = repeated.finding(heat, program) {
            found.push(Found { finding, copies: Some(Box::new(repeated)) });
        }
    }
    found
}

fn is_candidate(source_loop: &SourceLoop) -> bool {
    source_loop.vectorized.is_empty() && !COVERED_BY.into_iter().any(|it| source_loop.has(it))
}

/// A bound that the loop itself changes has to be read again.
fn is_moving_bound(
    load: Place,
    id: RoutineId,
    source_loop: &SourceLoop,
    program: &Program,
) -> bool {
    source_loop.refused.iter().find(|copy| copy.id == id).is_some_and(|copy| {
        copy.remark.place.is_some_and(|start| start.is_on_line_of(load))
            && is_changed_by_loop(load, copy, program)
    })
}

fn is_unreported_in(_: &FindingEntry, other: &OtherBuild) -> bool {
    other.same_loop.is_some_and(|there| COVERED_BY.into_iter().any(|cause| there.has(cause)))
}

struct RepeatedLoads<'p> {
    index: usize,
    source_loop: &'p SourceLoop<'p>,
    copies: Vec<Occurrence<'p>>,
    reloads: Vec<(RoutineId, Reload<'p>)>,
}

impl Copies for RepeatedLoads<'_> {
    fn all(&self) -> &[Occurrence<'_>] {
        &self.copies
    }

    fn title(&self, lead: usize, program: &Program) -> Phrase {
        let ending =
            format!(" repeats {} from a fixed address", counted(self.loads(lead).len(), "load"));
        self.copies[lead].loop_name(program).words(ending)
    }

    fn place(&self, lead: usize, _: &Program) -> Option<Place> {
        self.loads(lead).first().copied()
    }

    fn account(&self, lead: usize, program: &Program) -> Option<Account> {
        let reasons = self.reasons_of(lead);
        Some(Account { reasons, figure: self.weight(program).figure, section: None })
    }

    /// The records only guess that a load is in the loop. If the built loop lacks it, it has no share.
    fn measure(&self, evidence: Evidence) -> (Vec<CopyCost>, Nouns) {
        let mut costs = Vec::new();
        for copy in &self.copies {
            let mut with_load = Vec::new();
            for (_, reload) in self.reloads.iter().filter(|(id, _)| *id == copy.id) {
                with_load.extend(evidence.built.loops_with(copy.id, reload.load, |_| true));
            }
            let mut loops = evidence.built.refused_loops(copy.id, self.index);
            loops.retain(|index| with_load.contains(index));
            costs.push(CopyCost { place: None, ..CopyCost::of_loops(copy, &loops, evidence) });
        }
        (costs, copies::LOOP)
    }

    fn needs(&self, lead: usize, evidence: Evidence) -> Vec<Need> {
        vec![self.need(lead, evidence.program)]
    }
}

impl RepeatedLoads<'_> {
    fn loads(&self, copy: usize) -> Vec<Place> {
        self.places(copy, |reload| reload.load)
    }

    fn stores(&self, copy: usize) -> Vec<Place> {
        self.places(copy, |reload| reload.store)
    }

    /// Distinct, and in order.
    fn places(&self, copy: usize, place: fn(&Reload) -> Place) -> Vec<Place> {
        let own = self.reloads.iter().filter(|(id, _)| *id == self.copies[copy].id);
        own.map(|(_, reload)| place(reload)).sorted().dedup().collect()
    }

    fn need(&self, lead: usize, program: &Program) -> Need {
        let copy = &self.copies[lead];
        let is_independent = !self.source_loop.has(Cause::Dependence)
            && !self.source_loop.has(Cause::Scatter)
            && !self.loads(lead).into_iter().any(|load| is_changed_by_loop(load, copy, program));
        let loop_place = needs::loop_place(self.source_loop, program).filter(|_| is_independent);
        needs::at(copy, Target::RepeatedLoad { loop_place })
    }

    /// It is the same for any loop, so the source is not read for it.
    fn advice(&self, copy: usize) -> Option<&'static str> {
        needs::at(&self.copies[copy], Target::RepeatedLoad { loop_place: None }).advice()
    }

    fn reasons_of(&self, copy: usize) -> Vec<Phrase> {
        let [loads, stores] =
            [self.loads(copy), self.stores(copy)].map(|it| it.into_iter().map(Span::Place));
        let reason = Phrase::new("What is loaded at ").list(loads);
        let reason = reason.words(" may be changed by the store at ").list(stores);
        [reason].into_iter().chain(self.advice(copy).map(Phrase::new)).collect()
    }

    fn weight(&self, program: &Program) -> Weight {
        let said = self.reloads.iter().map(|&(id, Reload { remark, .. })| Occurrence {
            id,
            routine: program.routine(id),
            remark,
        });
        Weight::of(&said.collect_vec())
    }

    fn finding(&self, heat: &Heat, program: &Program) -> Option<Finding> {
        let RepeatedLoads { source_loop, copies, .. } = self;
        let first = copies.first()?;
        let (loads, weight) = (self.loads(0), self.weight(program));
        let last_line = loads.iter().chain(&self.stores(0)).map(|place| place.line).max()?;
        let lines = last_line.saturating_sub(first.remark.place?.line);
        let is_warning = (lines <= SHORT_LOOP_LINES || weight.is_hot) && !source_loop.is_implicit;
        // In a list walk or a search, other loads take the time, so to hoist this one gains little.
        let is_counted = !source_loop.has(Cause::NoCounter) && !source_loop.has(Cause::EarlyExit);
        Some(Finding {
            rule: RULE.name,
            severity: if is_warning { Severity::Warning } else { Severity::Note },
            routine: Some(first.id),
            also_in: occurrence::other_holders(copies).into(),
            place: self.place(0, program),
            source_loop: Some(self.index),
            title: self.title(0, program),
            has_remedy: is_warning && self.advice(0).is_some(),
            reasons: self.reasons_of(0),
            weight: weight.amount.map(Box::new),
            priority: (0.4 + 0.1 * loads.len().min(3) as f64)
                * heat.of_copies(copies)
                * if is_counted { 1.0 } else { 0.6 }
                / (1.0 + f64::from(lines) / f64::from(LOOP_LINES)),
            figure: weight.figure,
            about: Some(About::Name(first.source_function(program))),
            ..Finding::default()
        })
    }
}
