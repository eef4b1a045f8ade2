//! One finding for each source loop that the vectorizer gave up on, with its reasons.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;
use smallvec::SmallVec;

use super::heat::Heat;
use super::weight::Weight;
use super::{CALL, LOOP, Survey, needs};
use crate::analyze::copies::{self, Account, Copies, CopyCost, FindingCost, Found, Nouns};
use crate::analyze::costs::CodeShare;
use crate::analyze::loops::{Obstacle, Obstacles, SourceLoop};
use crate::analyze::occurrence::{self, Occurrence};
use crate::analyze::optimization::Vectorizer;
use crate::analyze::refusal::{Callee, Refusal};
use crate::analyze::rules::{Comparing, Find, OtherBuild, Rule};
use crate::analyze::summary::{FindingEntry, InputEntry, Summary};
use crate::analyze::{Evidence, Program};
use crate::model::{
    About, Cause, Fact, Finding, Identity, Language, Phrase, Place, Request, RoutineId, Severity,
    Span, Symptom, Toolchain,
};
use crate::remedy::Need;
use crate::support::text::counted;

pub const RULE: Rule = Rule {
    name: LOOP,
    tag: "vectorize",
    revision: 6,
    find: Find::WithCopies(find),
    comparing: Comparing {
        follows_source: true,
        severity_is_an_estimate: true,
        reports_lost_vectors: true,
        follows_from,
        is_unreported_in,
        ..Comparing::USUAL
    },
    ..Rule::USUAL
};

/// Where the vectorizer did not run, every loop is scalar without a word. GCC 11 does not run it at
/// `-O2`, and its records do not show that, so a change of compiler has to.
fn is_unreported_in(finding: &FindingEntry, other: &OtherBuild) -> bool {
    // An inner loop that is a `memset` in the other build is paired with the loop around it.
    let own = finding.in_loop.map(|index| &other.own_summary.loops[index]);
    if other.same_loop.is_some_and(|it| it.is_outer && !own.is_some_and(|own| it.may_hold(own))) {
        return true;
    }
    // With a profile, GCC says nothing about a loop that never ran.
    let is_trained = |build: &Summary| build.inputs.iter().any(InputEntry::is_gccs_with_a_profile);
    if other.same_loop.is_none() && is_trained(other.summary) && !is_trained(other.own_summary) {
        return true;
    }
    let has = |wanted| other.summary.routines.iter().any(|it| it.vectorizer == Some(wanted));
    let compilers = [other.summary, other.own_summary]
        .map(|build| build.inputs.iter().find_map(|input| input.compilation.compiler));
    let has_other_compiler = matches!(compilers, [Some(one), Some(another)] if one != another);
    match other.routine.and_then(|routine| routine.vectorizer) {
        Some(vectorizer) => vectorizer == Vectorizer::Skipped,
        None => !has(Vectorizer::Ran) && (has(Vectorizer::Skipped) || has_other_compiler),
    }
}

/// With this many, or one that is harder than this, a loop is a note unless its records count it as hot.
const MANY_OBSTACLES: usize = 3;
const LEAST_CHANCE: f64 = 0.1;

const WITH_CALLEE: Nouns =
    Nouns { measured: "this loop and its callee", function: "function with callee" };

fn find<'p>(survey: &Survey<'p>) -> Vec<Found<'p>> {
    let forced = forced_loops(survey.program);
    let refused = survey.loops.iter().enumerate().filter(|(_, it)| !it.refused.is_empty());
    let found = refused.collect_vec().into_par_iter().map(|(index, source_loop)| {
        let first = &source_loop.refused[0];
        let scalar = ScalarLoop::new(index, source_loop, survey.program);
        let mut finding = scalar.finding(&survey.heat, survey.program);
        // The pragma's own warning gives the same reasons.
        if first.remark.place.is_some_and(|place| forced.contains(&place)) {
            (finding.severity, finding.has_remedy) = (Severity::Note, false);
        }
        Found { finding, copies: Some(Box::new(scalar)) }
    });
    found.collect()
}

fn follows_from(scalar_loop: &FindingEntry, cause: &FindingEntry) -> bool {
    cause.rule == CALL && cause.blames.iter().any(|callee| scalar_loop.blames.contains(callee))
}

/// A source loop with at least one copy that was refused.
struct ScalarLoop<'p> {
    index: usize,
    source_loop: &'p SourceLoop<'p>,
    /// The refused ones, with the most promising first.
    copies: Vec<Occurrence<'p>>,
    /// One for each copy.
    promises: SmallVec<[Promise; 8]>,
}

/// What can be done about the copies in one routine.
#[derive(Clone, Copy)]
struct Promise {
    is_warning: bool,
    has_remedy: bool,
}

impl Copies for ScalarLoop<'_> {
    fn all(&self) -> &[Occurrence<'_>] {
        &self.copies
    }

    fn title(&self, lead: usize, program: &Program) -> Phrase {
        let title = self.all()[lead].loop_name(program).words(" is not vectorized");
        let obstacles = self.obstacles(lead);
        match (&obstacles[..], refusals(obstacles).exactly_one()) {
            ([_], Ok(refusal)) => title
                .words(", because ")
                .then(program.mention(refusal.callee))
                .words(" was not inlined"),
            _ => title,
        }
    }

    fn place(&self, lead: usize, program: &Program) -> Option<Place> {
        self.source_loop.place_of(&self.all()[lead], program)
    }

    /// A loop's share includes the small callees that block it. The time in a large one is not the
    /// loop's to gain.
    fn measure(&self, evidence: Evidence) -> (Vec<CopyCost>, Nouns) {
        let of_copy = |copy: &Occurrence| {
            CopyCost::of_loops(copy, &evidence.built.refused_loops(copy.id, self.index), evidence)
        };
        let mut costs = self.all().iter().map(of_copy).collect_vec();
        let mut nouns = copies::LOOP;
        for (call, called) in self.time_in_small_callees(evidence) {
            let holder = self.all().iter().position(|copy| copy.id == call.id);
            if let Some(CodeShare::Exact(share) | CodeShare::Function(share)) =
                holder.map(|index| &mut costs[index].share)
                && called > 0.0
            {
                *share += called;
                nouns = WITH_CALLEE;
            }
        }
        (costs, nouns)
    }

    fn account(&self, lead: usize, program: &Program) -> Option<Account> {
        Some(self.account_of(lead, program))
    }

    fn has_remedy(&self, lead: usize) -> bool {
        self.promise(lead).has_remedy
    }

    fn own_reason(
        &self,
        copy: usize,
        lead: usize,
        _: Option<&FindingCost>,
        program: &Program,
    ) -> Option<Phrase> {
        if self.obstacles(copy).are_like(self.obstacles(lead)) {
            return None;
        }
        let reasons = self.account_of(copy, program).reasons.into_iter();
        let joined = reasons.reduce(|all, next| all.words(". ").and(next));
        Some(joined.unwrap_or_else(|| Phrase::new("The compiler gave no reason")))
    }

    fn reasons(&self, order: &[usize], _: Option<&FindingCost>, program: &Program) -> Vec<Phrase> {
        let leading = self.obstacles(order[0]);
        let (alike, unlike): (Vec<_>, Vec<_>) = (order.iter().map(|index| self.copies[*index]))
            .partition(|copy| self.source_loop.obstacles_in(copy.id).are_like(leading));
        let unlike = unlike.iter().map(|copy| copy.routine.identity);
        let unlike = unlike.unique_by(|identity| program.names.short(identity.symbol));
        let unlike = unlike.map(|identity| program.mention(identity)).collect_vec();
        let with_other_reasons = (!unlike.is_empty())
            .then(|| Phrase::new("Other reasons keep it from being vectorized in ").list(unlike));
        let vectorized = &self.source_loop.vectorized;
        let with_vectors = vectorized.first().map(|copy| {
            let variant = copy.routine.copy.map_or(String::new(), |label| format!(" ({label})"));
            let places = counted(vectorized.len(), "other place");
            let phrase = Phrase::new(format!("It is vectorized in {places}, such as in "));
            phrase.then(program.mention(copy.routine.identity)).words(variant)
        });
        let with_same_reasons = occurrence::elsewhere(&alike, program);
        [with_same_reasons, with_other_reasons, with_vectors].into_iter().flatten().collect()
    }

    fn needs(&self, lead: usize, Evidence { program, .. }: Evidence) -> Vec<Need> {
        let mut all = Vec::new();
        for obstacle in self.obstacles(lead).iter() {
            all.push(needs::of_obstacle(obstacle, self.source_loop, program));
        }
        let calls = self.obstacles(lead).blocking_calls();
        all.extend(calls.filter_map(|call| needs::of_refused_call(call, program)));
        all
    }
}

impl<'p> ScalarLoop<'p> {
    fn new(index: usize, source_loop: &'p SourceLoop<'p>, program: &Program) -> Self {
        let promises = promises(source_loop, program);
        let mut copies = source_loop.refused.clone();
        copies.sort_by_key(|copy| (!promises[&copy.id].is_warning, !promises[&copy.id].has_remedy));
        let promises = copies.iter().map(|copy| promises[&copy.id]).collect();
        ScalarLoop { index, source_loop, copies, promises }
    }

    fn obstacles(&self, copy: usize) -> &Obstacles<'p> {
        self.source_loop.obstacles_in(self.copies[copy].id)
    }

    fn promise(&self, copy: usize) -> Promise {
        self.promises[copy]
    }

    /// Each blocking call of a small callee, with the share of the run that it causes there.
    fn time_in_small_callees(&self, evidence: Evidence) -> Vec<(Occurrence<'p>, f64)> {
        let Evidence { program, built, costs: Some(costs) } = evidence else { return Vec::new() };
        let calls = self.source_loop.obstacles.iter().flat_map(|obstacle| &obstacle.refusals);
        let mut by_callee: BTreeMap<Identity, Vec<Occurrence>> = BTreeMap::new();
        for call in calls.unique_by(|call| (call.id, call.remark.place, call.remark.callee())) {
            let Some(refusal) = Refusal::of(call.remark) else { continue };
            if refusal.inspect(call.routine, program).is_simple() {
                by_callee.entry(refusal.callee).or_default().push(*call);
            }
        }
        let mut times = Vec::new();
        for (callee, calls) in by_callee {
            // A profile of functions has one figure for all of a routine's calls.
            let mut counted = HashSet::default();
            for (call, share) in calls.iter().zip(costs.of_calls(&calls, callee, program, built)) {
                let site = matches!(share, CodeShare::Exact(_)).then_some(call.remark.place);
                if counted.insert((call.id, site)) {
                    times.push((*call, share.value()));
                }
            }
        }
        times
    }

    fn account_of(&self, index: usize, program: &Program) -> Account {
        let (source_loop, copy, obstacles) =
            (self.source_loop, self.copies[index], self.obstacles(index));
        let mut phrases = reasons(source_loop, copy.id, program);
        if self.promise(index).is_warning {
            let advice = obstacles.iter().filter_map(|why| advice(why, source_loop, program));
            phrases.extend(advice.unique().take(2).map(Phrase::new));
        }
        if source_loop.is_implicit {
            phrases.insert(0, Phrase::new("The compiler wrote this loop itself"));
        }
        if let Some(place) = copy.remark.place.filter(|_| copy.is_from_library(program)) {
            let origin = Phrase::new("The loop is inlined from a library, at ");
            phrases.push(origin.then(Span::Place(place)));
        }
        let count = (!obstacles.is_empty()).then(|| counted(obstacles.len(), "obstacle"));
        Account {
            reasons: phrases,
            figure: Weight::of(&[copy]).figure.or(count),
            section: Some(first_cause(obstacles).section()),
        }
    }

    fn finding(&self, heat: &Heat, program: &Program) -> Finding {
        let ScalarLoop { source_loop, copies, .. } = self;
        let (first, weight, own) = (copies[0], Weight::of(copies), self.obstacles(0));
        let Promise { is_warning, has_remedy } = self.promise(0);
        let Account { reasons, figure, section } = self.account_of(0, program);
        let discount = if source_loop.vectorized.is_empty() { 1.0 } else { 0.6 };
        // What tells the finding apart is of all copies, so that it stays when another one leads.
        let (function, all) =
            (source_loop.refused[0].source_function(program), &source_loop.obstacles);
        Finding {
            rule: RULE.name,
            severity: if is_warning { Severity::Warning } else { Severity::Note },
            routine: Some(first.id),
            also_in: occurrence::other_holders(copies).into(),
            place: self.place(0, program),
            source_loop: Some(self.index),
            title: self.title(0, program),
            reasons,
            weight: weight.amount.map(Box::new),
            has_remedy,
            priority: discount * least_chance(own, program) * heat.of_copies(copies)
                / own.len().max(1) as f64,
            figure: weight.figure.or(figure),
            about: Some(About::Loop { function, cause: first_cause(all) }),
            symptoms: all.iter().map(|why| Symptom::Obstacle(why.cause)).collect(),
            blames: blames(source_loop).into(),
            section,
            ..Finding::default()
        }
    }
}

fn first_cause(obstacles: &Obstacles) -> Cause {
    obstacles.first().map_or(Cause::Unknown, |why| why.cause)
}

/// The loops that a pragma wanted vectorized in vain.
fn forced_loops(program: &Program) -> HashSet<Place> {
    let remarks = program.routines.iter().flat_map(|routine| &routine.remarks);
    let failures = remarks.filter(|remark| remark.fact == Fact::PragmaIgnored(Request::Vectorize));
    failures.filter_map(|remark| remark.place).collect()
}

/// The sites of the calls that a loop's warning names.
pub fn blamed_calls(loops: &[SourceLoop], program: &Program) -> HashSet<Place> {
    let mut sites = HashSet::default();
    for blocked in loops.iter().filter(|source_loop| source_loop.has(Cause::Call)) {
        let promises = promises(blocked, program);
        let refusals = blocked.obstacles.iter().flat_map(|call| &call.refusals);
        let named = refusals.filter(|refusal| promises[&refusal.id].is_warning);
        sites.extend(named.filter_map(|refusal| refusal.remark.place));
    }
    sites
}

/// The callees that block a loop, whether or not the compiler had their code.
pub fn blames(source_loop: &SourceLoop) -> Vec<Identity> {
    source_loop.obstacles.blocking_calls().filter_map(|call| call.remark.callee()).collect()
}

/// Each obstacle in one routine with the compiler's words, then why the calls among them were not inlined.
pub fn reasons(source_loop: &SourceLoop, routine: RoutineId, program: &Program) -> Vec<Phrase> {
    let place = source_loop.refused.first().and_then(|copy| copy.remark.place);
    let own = source_loop.obstacles_in(routine);
    let obstacles = own.iter().map(|why| why.summary(place, program).then(why.quote()));
    // Instantiations of one template that are refused alike are named once.
    let refusals = refusals(own)
        .unique_by(|refusal| (program.names.plain(refusal.callee.symbol), refusal.why(None).0));
    let refusals = refusals.map(|refusal| refusal.why(Some(program.mention(refusal.callee))).0);
    obstacles.chain(refusals.take(2)).collect()
}

fn refusals<'r>(obstacles: &Obstacles<'r>) -> impl Iterator<Item = Refusal<'r>> {
    obstacles.blocking_calls().filter_map(|call| Refusal::of(call.remark))
}

/// From 0 to 1. Inlining only frees a loop of a callee that is small and does nothing else.
fn chance(obstacle: &Obstacle, program: &Program) -> f64 {
    let of_calls = obstacle.refusals.iter().map(|call| {
        let callee = Refusal::of(call.remark).map(|refusal| refusal.inspect(call.routine, program));
        callee.filter(Callee::is_simple).map_or(0.05, |callee| 0.9 * callee.gain())
    });
    let first = obstacle.said[0];
    let is_rust = Toolchain::of(first.routine, first.remark.place).language == Language::Rust;
    let is_every_callee_known = obstacle.refusals.len() == obstacle.said.len();
    match obstacle.cause {
        // A log, and GCC's records, often leave the callee unknown.
        Cause::Call if obstacle.refusals.is_empty() && first.routine.opcodes.is_empty() => {
            LEAST_CHANCE
        }
        Cause::Call if is_every_callee_known => of_calls.fold(1.0, f64::min),
        Cause::Call => 0.05,
        // In Rust an early exit is mostly a bounds check. In other languages it is a search.
        Cause::EarlyExit if is_rust => 0.5,
        cause => cause.chance(),
    }
}

fn advice(why: &Obstacle, source_loop: &SourceLoop, program: &Program) -> Option<&'static str> {
    needs::of_obstacle(why, source_loop, program).advice()
}

/// That of the hardest obstacle.
fn least_chance(obstacles: &Obstacles, program: &Program) -> f64 {
    let chances = obstacles.iter().map(|obstacle| chance(obstacle, program));
    chances.reduce(f64::min).unwrap_or(Cause::Unknown.chance())
}

/// Every obstacle must go. One may be a long shot, but a loop with two is serial by its nature.
fn has_remedy(obstacles: &Obstacles, source_loop: &SourceLoop, program: &Program) -> bool {
    let long_shots = obstacles.iter().filter(|why| chance(why, program) <= LEAST_CHANCE).count();
    !obstacles.is_empty()
        && long_shots <= 1
        && obstacles.iter().all(|why| advice(why, source_loop, program).is_some())
}

/// For each routine with a refused copy.
fn promises(source_loop: &SourceLoop, program: &Program) -> HashMap<RoutineId, Promise> {
    let is_hot = Weight::of(&source_loop.refused).is_hot;
    let promise = |routine: RoutineId| {
        let obstacles = source_loop.obstacles_in(routine);
        let is_within_reach =
            obstacles.len() < MANY_OBSTACLES && least_chance(obstacles, program) >= LEAST_CHANCE;
        let is_warning = !source_loop.is_unrolled_away(routine)
            && !source_loop.is_implicit
            && !obstacles.has(Cause::Disabled)
            && (is_within_reach || is_hot);
        Promise {
            is_warning,
            has_remedy: is_warning && has_remedy(obstacles, source_loop, program),
        }
    };
    source_loop.refused.iter().map(|copy| (copy.id, promise(copy.id))).collect()
}
