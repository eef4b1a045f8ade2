//! Joins the vectorizer's reasons to what other passes said: the call that was not inlined, and
//! the store that forces a load.

use std::cell::OnceCell;
use std::ops::Deref;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::by_hand::Intrinsics;
use super::reloads::{self, Reload};
use super::written::{self, PreciseCauses};
use super::{SourceLoop, of_openmp};
use crate::analyze::Program;
use crate::analyze::occurrence::Occurrence;
use crate::model::{Cause, Fact, Phrase, Place, Remark, Routine, RoutineId, Span, Verdict};

/// The reasons that come to one cause.
#[derive(Clone)]
pub struct Obstacle<'r> {
    pub cause: Cause,
    pub said: Vec<Occurrence<'r>>,
    /// For a call: the inliner's remark at each site whose callee is known.
    pub refusals: Vec<Occurrence<'r>>,
    pub reloads: Vec<Reload<'r>>,
    /// The loop itself assigns to one of the values that it reloads.
    pub changes_reloaded_value: bool,
}

/// One for each cause, the hardest to remove first.
#[derive(Default)]
pub struct Obstacles<'r>(Vec<Obstacle<'r>>);

impl<'r> Obstacles<'r> {
    pub const NONE: &'static Obstacles<'static> = &Obstacles(Vec::new());

    pub fn has(&self, cause: Cause) -> bool {
        self.iter().any(|obstacle| obstacle.cause == cause)
    }

    /// The inliner's refusals of the calls among them, one for each callee.
    pub fn blocking_calls(&self) -> impl Iterator<Item = &Occurrence<'r>> {
        (self.iter().flat_map(|obstacle| &obstacle.refusals))
            .unique_by(|refusal| refusal.remark.callee().map(|callee| callee.symbol))
    }

    /// Whether both have the same causes at the same places.
    pub fn are_like(&self, other: &Self) -> bool {
        let outline = |obstacle: &Obstacle| {
            let places = obstacle.said.iter().map(|said| said.remark.place);
            (obstacle.cause, places.sorted().dedup().collect_vec())
        };
        self.iter().map(outline).eq(other.iter().map(outline))
    }

    fn add(&mut self, new: Obstacle<'r>) {
        if let Some(known) = self.0.iter_mut().find(|known| known.cause == new.cause) {
            known.said.extend(new.said);
            known.refusals.extend(new.refusals);
            known.reloads.extend(new.reloads);
            known.changes_reloaded_value |= new.changes_reloaded_value;
        } else {
            // Most loops have one, and a build may have a million loops.
            self.0.reserve_exact(1);
            self.0.push(new);
            self.0.sort_by_key(|obstacle| obstacle.cause.position());
        }
    }
}

impl<'r> Deref for Obstacles<'r> {
    type Target = [Obstacle<'r>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// One routine's remarks, arranged for look-up.
struct Evidence<'r> {
    /// By attempt.
    reasons: HashMap<u64, Vec<&'r Remark>>,
    refusals: HashMap<Place, Vec<&'r Remark>>,
    reloads: OnceCell<Vec<Reload<'r>>>,
}

impl<'r> Evidence<'r> {
    fn of(routine: &'r Routine) -> Self {
        let mut evidence = Evidence {
            reasons: HashMap::default(),
            refusals: HashMap::default(),
            reloads: OnceCell::new(),
        };
        for remark in &routine.remarks {
            if remark.fact.is_obstacle() && remark.attempt != 0 {
                evidence.reasons.entry(remark.attempt).or_default().push(remark);
            } else if let Some(site) = remark.place
                && matches!(remark.fact, Fact::Inlining(decision) if decision.is_refused())
            {
                evidence.refusals.entry(site).or_default().push(remark);
            }
        }
        evidence
    }

    fn reasons(&self, verdict: &'r Remark) -> impl Iterator<Item = &'r Remark> {
        let has_earlier_reasons = !matches!(verdict.fact, Fact::Verdict(Verdict::RefusedAtOnce(_)));
        let joined = self.reasons.get(&verdict.attempt).filter(|_| has_earlier_reasons);
        let own = (verdict.fact != Fact::Verdict(Verdict::NotVectorized)).then_some(verdict);
        joined.into_iter().flatten().copied().chain(own)
    }

    /// GCC calls a call without side effects just a bad operation, but gives its place.
    fn cause(&self, reason: &Remark, verdict: &Remark) -> Cause {
        let is_at_call =
            || reason.place != verdict.place && self.refusal_at(reason.place).is_some();
        match reason.fact.cause() {
            Cause::Unknown if is_at_call() => Cause::Call,
            cause => cause,
        }
    }

    /// All the calls of one macro share a place, and then no record says which is meant.
    fn refusal_at(&self, site: Option<Place>) -> Option<&'r Remark> {
        let refusals = self.refusals.get(&site?)?;
        let callees = refusals.iter().map(|refusal| {
            let callee = refusal.callee()?;
            Some(callee.before_renaming().unwrap_or(callee).symbol)
        });
        callees.dedup().exactly_one().ok()??;
        refusals.last().copied()
    }
}

/// Also moves the copies that use vector intrinsics to the vectorized ones, and drops those that the
/// compiler wrote for OpenMP. That may leave a loop without any copy.
pub fn fill(loops: &mut [SourceLoop], intrinsics: &Intrinsics, program: &Program) {
    /// Neighbouring loops share their routine and their source, which one thread then studies.
    const BATCH: usize = 128;
    loops.par_chunks_mut(BATCH).for_each(|batch| fill_batch(batch, intrinsics, program));
}

fn fill_batch<'r>(loops: &mut [SourceLoop<'r>], intrinsics: &Intrinsics, program: &Program) {
    let mut evidence: HashMap<RoutineId, Evidence> = HashMap::default();
    let mut precise = PreciseCauses::default();
    for source_loop in loops {
        let had_a_verdict = source_loop.was_considered();
        let refused = std::mem::take(&mut source_loop.refused);
        let has_one_holder = refused.iter().map(|copy| copy.id).all_equal();
        source_loop.refused.reserve_exact(refused.len());
        for copy in refused {
            let evidence = evidence.entry(copy.id).or_insert_with(|| Evidence::of(copy.routine));
            if intrinsics.are_used_by(&copy, evidence.reasons(copy.remark)) {
                source_loop.vectorized.push(copy);
                continue;
            }
            let reasons = evidence.reasons(copy.remark);
            if of_openmp::is_compilers_own(&copy, reasons, &source_loop.vectorized, program) {
                continue;
            }
            source_loop.refused.push(copy);
            for obstacle in obstacles_of(copy, evidence, &mut precise, program) {
                if !has_one_holder {
                    source_loop
                        .obstacles_by_routine
                        .entry(copy.id)
                        .or_default()
                        .add(obstacle.clone());
                }
                source_loop.obstacles.add(obstacle);
            }
        }
        if had_a_verdict && !source_loop.was_considered() {
            source_loop.unrolled.clear();
        }
    }
}

/// One for each reason that was given for a copy.
fn obstacles_of<'r>(
    copy: Occurrence<'r>,
    evidence: &Evidence<'r>,
    precise: &mut PreciseCauses,
    program: &Program,
) -> Vec<Obstacle<'r>> {
    let reasons = || evidence.reasons(copy.remark);
    let causes = reasons().map(|reason| evidence.cause(reason, copy.remark)).collect_vec();
    // A call may change anything, and without a counter there is no bound to reload.
    let may_be_reload = !causes.contains(&Cause::Call) && !causes.contains(&Cause::NoCounter);
    let mut obstacles = Vec::new();
    for (remark, cause) in reasons().zip(causes.iter().copied()) {
        // Beside a more precise reason, a vague one adds nothing.
        let is_precise_there =
            |other: &Remark| other.place == remark.place && other.fact.cause() != Cause::Unknown;
        if remark.fact == Fact::VagueObstacle
            && (cause == Cause::Unknown && causes.len() > 1 || reasons().any(is_precise_there))
        {
            continue;
        }
        // A loop that calls, walks a list or searches carries more than an extreme, and most loops do.
        let carries_more = cause == Cause::CarriedValue
            && [Cause::Call, Cause::NoCounter, Cause::EarlyExit, Cause::UnknownCount]
                .iter()
                .any(|it| causes.contains(it));
        let cause = if carries_more { cause } else { precise.of(cause, remark, &copy, program) };
        // All uses of a library's accessor share its line, so a load there may be another's.
        let mut reloads = match (cause, remark.place.filter(|place| !program.is_library(*place))) {
            (Cause::UnknownCount | Cause::UnknownRange, Some(place)) if may_be_reload => {
                reloads::on_line(evidence.reloads.get_or_init(|| reloads::of(copy.routine)), place)
            }
            _ => &[],
        };
        let changes_reloaded_value =
            reloads.iter().any(|reload| written::is_changed_by_loop(reload.load, &copy, program));
        // A loop that moves its own bound has an unknown count, whatever its pointers are.
        if changes_reloaded_value && cause == Cause::UnknownCount {
            reloads = &[];
        }
        let refusal = evidence.refusal_at(remark.place).filter(|_| cause == Cause::Call);
        obstacles.push(Obstacle {
            cause: if reloads.is_empty() { cause } else { Cause::Reload },
            said: vec![Occurrence { remark, ..copy }],
            refusals: Vec::from_iter(refusal.map(|remark| Occurrence { remark, ..copy })),
            reloads: reloads.to_vec(),
            changes_reloaded_value,
        });
    }
    obstacles
}

impl Obstacle<'_> {
    /// In plain words, with the other places that it was given for.
    pub fn summary(&self, loop_place: Option<Place>, program: &Program) -> Phrase {
        let callees = (self.refusals.iter())
            .filter_map(|refusal| refusal.remark.callee())
            .unique_by(|callee| program.names.plain(callee.symbol))
            .collect_vec();
        let phrase = match callees.is_empty() {
            true => Phrase::new(self.cause.words()),
            false => Phrase::new("It calls ")
                .list(callees.into_iter().map(|callee| program.mention(callee))),
        };
        if self.cause == Cause::Reload {
            let stores = self.reloads.iter().map(|reload| reload.store);
            let phrase =
                with_places(phrase, ", at ", self.reloads.iter().map(|reload| reload.load));
            return with_places(phrase, ", because of the store at ", stores);
        }
        if self.cause == Cause::UnknownCount && self.changes_reloaded_value {
            return phrase.words(", because it changes its own bound");
        }
        let places = self.said.iter().filter_map(|copy| copy.remark.place);
        let places = places.filter(|place| Some(*place) != loop_place);
        let is_named = |place: &Place| {
            self.refusals.is_empty()
                || self.refusals.iter().any(|call| call.remark.place == Some(*place))
        };
        let phrase = with_places(phrase, " at ", places.clone().filter(is_named));
        let phrase =
            with_places(phrase, ", and makes another call at ", places.filter(|it| !is_named(it)));
        let args = self.said.iter().flat_map(|copy| copy.remark.message.args());
        let others = args.filter(|arg| arg.key == "Location").filter_map(|arg| arg.place);
        with_places(phrase, "; the other access is at ", others.filter(|place| place.line > 0))
    }

    /// The compiler's own words.
    pub fn quote(&self) -> Span {
        let words = self.said.iter().map(|copy| {
            let words = copy.remark.message.text();
            // The summary links to that location, and the pragma that is offered seldom helps.
            let words = words.split(" Memory location is the same").next().unwrap_or_default();
            let lines = words.lines().map(|line| line.split(" Use #pragma").next().unwrap_or(line));
            let lines = lines.map(|line| {
                line.trim_start_matches("loop not vectorized: ").trim_end_matches(['.', ';'])
            });
            lines.collect_vec().join(". ")
        });
        Span::Quote(words.unique().take(QUOTES).join("; ").into())
    }
}

/// GCC quotes the statement, so its copies all differ.
const QUOTES: usize = 3;

fn with_places(phrase: Phrase, lead: &str, places: impl Iterator<Item = Place>) -> Phrase {
    let places = places.unique().map(Span::Place).collect_vec();
    if places.is_empty() { phrase } else { phrase.words(lead).list(places) }
}
