//! Words the change of one place, with its cause in the first sentence.

use itertools::Itertools;
use ustr::Ustr;

use super::askers::{self, Asker, Line};
use super::causes::{Cause, Examination, LibraryUse, MOST, NAMED_PART};
use super::inlining::Flip;
use super::ledgers::{Callee, FunctionId};
use super::places;
use crate::analyze::compare::side::{Both, Side};
use crate::model::{OrderedMap, Phrase, Place, RoutineId, Span};
use crate::support::text::compact;

/// The machine code of at most this many loops of a place is compared.
const LISTED_REGIONS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CostCause {
    Inlining,
    Vectorization,
    Spills,
    Work,
    Source,
    Other,
}

impl CostCause {
    pub fn name(self) -> &'static str {
        match self {
            CostCause::Inlining => "inlining",
            CostCause::Vectorization => "vectorization",
            CostCause::Spills => "spills",
            CostCause::Work => "work",
            CostCause::Source => "source",
            CostCause::Other => "other",
        }
    }
}

/// A place whose instructions changed.
pub struct CostChange {
    /// The function of the source. For a change of inlining, that is the caller.
    pub name: Ustr,
    /// Its line is of the baseline if this build has no such code.
    pub line: Option<Line>,
    /// The routines of this build that hold its machine code.
    pub routines: Vec<RoutineId>,
    pub executed: Both<f64>,
    pub cause: CostCause,
    /// The first gives the cause.
    pub sentences: Vec<Phrase>,
    /// The function that is inlined in only one build.
    pub callee: Option<Ustr>,
    /// The user's functions that are now inlined here, each with its first line in the baseline and
    /// the calls that this saves.
    pub now_inlined: Vec<(Ustr, Place, f64)>,
    /// The line that asks for more or less of the same work.
    pub asker: Option<Line>,
    /// For each loop that changed notably, or the rest of a function, its blocks in each ledger.
    pub code: Vec<(Phrase, Both<Vec<usize>>)>,
}

impl CostChange {
    /// `None` if this build has no such line.
    pub fn place(&self) -> Option<Place> {
        self.line.filter(|(side, _)| *side == Side::After).map(|(_, place)| place)
    }

    /// "+900.0 M instructions (200.0 M to 1.1 G)"
    pub fn figures(&self) -> String {
        let Both { before, after } = self.executed.map(compact);
        format!("{} instructions ({before} to {after})", signed(self.executed.growth()))
    }

    pub fn message(&self) -> String {
        self.sentences.iter().join(". ") + "."
    }

    /// For what no function of the user's ran or asked for.
    pub fn outside(executed: Both<f64>) -> Self {
        let words = "The change is in code that no line of the project asks for, such as the start of the program, or another program";
        CostChange {
            name: "(other code)".into(),
            line: None,
            routines: Vec::new(),
            executed,
            cause: CostCause::Other,
            sentences: vec![Phrase::new(words)],
            callee: None,
            now_inlined: Vec::new(),
            asker: None,
            code: Vec::new(),
        }
    }
}

pub fn signed(growth: f64) -> String {
    format!("{}{}", if growth < 0.0 { "−" } else { "+" }, compact(growth.abs()))
}

/// `tools` are the sentences about its compiler and its flags.
pub fn change(seen: &Examination, tools: Vec<Phrase>) -> CostChange {
    let (ledgers, function) = (seen.ledgers, seen.place.functions[0]);
    let (side, source) = ledgers.latest(function);
    let holders = seen.place.entries.iter().filter(|booked| booked.side == Side::After);
    let holders = holders.sorted_by_key(|booked| std::cmp::Reverse(booked.entry.executed));
    let mut change = CostChange {
        name: source.name,
        line: seen.own_loop().or(Some((side, source.place))),
        routines: holders.filter_map(|it| it.block.routine).unique().map(RoutineId).collect(),
        sentences: Vec::new(),
        code: seen.code(),
        now_inlined: seen.now_inlined(),
        ..CostChange::outside(seen.place.executed())
    };
    let cause = seen.cause();
    if let (Cause::Work | Cause::Source | Cause::Other, Some(library)) =
        (&cause, seen.main_library())
        && !ledgers.is_generated(library.caller)
        && let Some(line) = askers::changed_line(&library.sites, ledgers)
        && (line.0 == Side::After || side == Side::Before)
    {
        (change.name, change.line) = (ledgers.name(library.caller), Some(line));
    }
    if let (Cause::Source | Cause::Other, Side::After) = (&cause, seen.costly)
        && let Some((caller, call)) = seen.main_generated_call()
    {
        let line = (Side::After, ledgers.place_of_call(Side::After, call));
        (change.name, change.line) = (ledgers.name(caller), Some(line));
    }
    match cause {
        Cause::Inlining(flip) => seen.word_inlining(flip, &mut change),
        Cause::Vectorization(widths) => seen.word_vectorization(widths, &mut change),
        Cause::SerialSum => seen.word_serial_sum(&mut change),
        Cause::Spills(accesses) => seen.word_spills(accesses, &mut change),
        Cause::Work => seen.word_work(&mut change),
        Cause::Source => seen.word_source(&mut change),
        Cause::Other => seen.word_other(&mut change),
    }
    if !matches!(cause, Cause::Inlining(_)) {
        let flips = seen.place.flips.iter().filter(|flip| flip.side() == seen.costly);
        change.sentences.extend(flips.take(1).map(|flip| seen.flip(flip)));
    }
    if !matches!(cause, Cause::Source | Cause::Work) {
        change.sentences.extend(seen.edits());
    }
    change.sentences.extend(tools);
    change
}

/// A line of the baseline cannot be a link.
fn at(phrase: Phrase, (side, place): Line) -> Phrase {
    match side {
        Side::After => phrase.then(Span::Place(place)),
        Side::Before => phrase.words(format!("the baseline's {place}")),
    }
}

fn times(runs: Both<f64>, noun: &str) -> String {
    let Both { before, after } = runs.map(compact);
    format!("from {before} to {after} {noun}")
}

/// Ends a sentence about the code at `own_line`.
fn because(&Asker { line, is_loop, runs, through, .. }: &Asker, own_line: Option<Line>) -> Phrase {
    let how_often = match (is_loop, runs.before, runs.after) {
        (false, ..) => format!(" went {}", times(runs, "calls")),
        // The other build may have unrolled the loop away, so 0 would not be true.
        (true, 0.0, now) => format!(" now runs {} iterations", compact(now)),
        (true, earlier, 0.0) => format!(" had {} iterations before", compact(earlier)),
        (true, ..) => format!(" went {}", times(runs, "iterations")),
    };
    let lead = Phrase::new(if is_loop { ", because the loop at " } else { ", because " });
    let subject = match through.filter(|call| ![Some(line), own_line].contains(&Some(*call))) {
        _ if Some(line) == own_line => Phrase::new(": it"),
        Some(call) => at(at(lead, line).words(", with its call at "), call).words(","),
        None => at(lead, line),
    };
    subject.words(how_often)
}

impl Examination<'_, '_> {
    fn is_loss(&self) -> bool {
        self.costly == Side::After
    }

    fn name(&self) -> Ustr {
        self.ledgers.name(self.place.functions[0])
    }

    /// The loop with most of the change, if that is written in the place's function.
    fn own_loop(&self) -> Option<Line> {
        let is_own = self.ledgers.regions[self.lead()].owner == self.place.functions[0];
        let lines = Both::of(|side| self.ledgers.place_of_loop(self.lead(), side));
        let has_function = self.ledgers.functions[self.place.functions[0]].after.is_some();
        lines.latest().filter(|(side, _)| is_own && (*side == Side::After || !has_function))
    }

    /// "The loop in `f`", or "`f`".
    fn subject(&self) -> Phrase {
        Phrase::new(if self.own_loop().is_some() { "The loop in " } else { "" }).code(self.name())
    }

    /// "`g`", or "`g`, inlined into `f`,". The copies of a function may be in several places.
    fn copy_of(&self, function: FunctionId) -> Phrase {
        let name = Phrase::default().code(self.ledgers.name(function));
        match self.place.functions.contains(&function) {
            true => name,
            false => name.words(", inlined into ").code(self.name()).words(","),
        }
    }

    fn callee_name(&self, flip: &Flip) -> Ustr {
        match flip.callee {
            Callee::Users(id) => self.ledgers.name(id),
            Callee::Library(_) => flip.site.callee_name,
        }
    }

    fn now_inlined(&self) -> Vec<(Ustr, Place, f64)> {
        let saving = self.place.flips.iter().filter(|flip| flip.calls < 0.0);
        let callees = saving.filter_map(|flip| match flip.callee {
            Callee::Users(id) => {
                self.ledgers.functions[id].before.map(|it| (it.name, it.place, -flip.calls))
            }
            Callee::Library(_) => None,
        });
        callees.collect()
    }

    fn flip(&self, flip: &Flip) -> Phrase {
        let how =
            if flip.calls > 0.0 { " is no longer inlined into " } else { " is now inlined into " };
        let (callee, caller) = (self.callee_name(flip), self.ledgers.name(flip.caller));
        // GCC splits a function to inline only its start, and may also inline one into itself.
        let lead = if callee == caller { "Some code of " } else { "" };
        Phrase::new(lead).code(callee).words(how).code(caller)
    }

    fn word_inlining(&self, flip: &Flip, change: &mut CostChange) {
        let (side, caller) = self.ledgers.latest(flip.caller);
        let site =
            flip.site_now.map(|call| (Side::After, self.ledgers.place_of_call(Side::After, call)));
        (change.cause, change.callee) = (CostCause::Inlining, Some(self.callee_name(flip)));
        (change.name, change.line) = (caller.name, site.or(Some((side, caller.place))));

        let calls = compact(flip.calls.abs());
        let verb = if self.is_loss() { "adds" } else { "saves" };
        change.sentences.push(self.flip(flip).words(format!(", which {verb} {calls} calls")));
        change.sentences.extend(flip.site.refusal.clone().filter(|_| self.is_loss()));
        let others = self.place.flips.iter().filter(|other| other.side() == flip.side());
        let others = others.map(|other| self.callee_name(other)).unique().skip(1).collect_vec();
        if !others.is_empty() {
            change
                .sentences
                .push(Phrase::new("The same goes for ").list(others.into_iter().map(Span::Code)));
        }
        if self.has_other_vectors() {
            let how = if self.is_loss() { "lost its vectors" } else { "gained vectors" };
            change.sentences.push(Phrase::new(format!("With that, the loop {how}")));
        }
    }

    fn word_vectorization(&self, widths: Option<Both<f64>>, change: &mut CostChange) {
        change.cause = CostCause::Vectorization;
        change.sentences.push(self.subject().words(match widths {
            Some(Both { before, after }) => {
                let how = if self.is_loss() { "narrower" } else { "wider" };
                format!(" has {how} vectors, of {after:.0} bytes in place of {before:.0}")
            }
            None if self.is_loss() => " lost its vectors".to_owned(),
            None => " now works on vectors".to_owned(),
        }));
        // Of a template's instances, the one that changed has the verdict that matters.
        let blocks = Both::of(|side| {
            let copies = self.ledgers.blocks(self.lead(), side);
            copies.find_or_first(|block| !self.ledgers.is_in_both(side, block))
        });
        let Both { before, after } = blocks.map(|block| block?.verdict.clone());
        let is_passed_over = blocks.zip().is_some_and(|it| it.after.is_vectorized == Some(true))
            && self.is_loss()
            && widths.is_none();
        if is_passed_over {
            let words = "The compiler's records still call it vectorized, but the run took scalar instructions";
            change.sentences.push(Phrase::new(words));
        } else if before != after {
            change
                .sentences
                .extend(before.map(|it| Phrase::new("The compiler's verdict was: ").and(it)));
            change.sentences.extend(after.map(|it| Phrase::new("Its verdict now: ").and(it)));
        }
    }

    fn word_serial_sum(&self, change: &mut CostChange) {
        change.cause = CostCause::Vectorization;
        change.sentences.push(self.subject().words(match self.is_loss() {
            true => " now sums one element at a time, since GCC may not reorder its sum",
            false => " now sums on vectors, and no longer one element at a time",
        }));
    }

    fn word_spills(&self, accesses: Both<f64>, change: &mut CostChange) {
        change.cause = CostCause::Spills;
        let how = if self.is_loss() { " has new spills" } else { " spills less" };
        let figures = times(accesses, "reads and writes of its stack frame");
        change.sentences.push(self.subject().words(format!("{how}: it went {figures}")));
        // The whole function may have fewer, and those in hotter code.
        let agrees = |spills: &Both<f64>| (spills.growth() > 0.0) == self.is_loss();
        change.sentences.extend(self.recorded_spills().filter(agrees).map(|spills| {
            Phrase::new(format!(
                "The register allocator went {} in its function",
                times(spills, "spills")
            ))
        }));
    }

    fn word_work(&self, change: &mut CostChange) {
        change.cause = CostCause::Work;
        let often = if self.is_loss() { "more often" } else { "less often" };
        let has_sites = |it: &LibraryUse| Side::BOTH.iter().any(|side| !it.sites[*side].is_empty());
        let (first, asker) = match self.main_library().filter(has_sites) {
            Some(LibraryUse { caller, name, sites, .. }) => (
                self.copy_of(caller).words(" calls ").code(name).words(format!(" {often}")),
                askers::of_library(caller, &sites, self.ledgers),
            ),
            None if self.runs_as_often() => {
                let way = if self.is_loss() { "longer" } else { "shorter" };
                let words = format!(
                    " is the same code and runs as often, but its data takes it a {way} way each time"
                );
                return change.sentences.push(self.subject().words(words));
            }
            None => (
                self.subject().words(match (self.has_begun_or_ceased_to_run(), self.is_loss()) {
                    (true, true) => " now runs, and did not in the baseline".to_owned(),
                    (true, false) => " no longer runs".to_owned(),
                    (false, _) => format!(" is the same code, and runs {often}"),
                }),
                askers::of_region(self.lead(), self.ledgers),
            ),
        };
        let function = asker.as_ref().map_or(self.place.functions[0], |asker| asker.function);
        change.asker = asker.as_ref().map(|asker| asker.line);
        change.sentences.push(first.and(match asker {
            Some(asker) => because(&asker, change.line),
            // Only a library calls it.
            None if self.ledgers.regions[self.lead()].is_loop => Phrase::default(),
            None => {
                Phrase::new(format!(": it went {}", times(self.ledgers.runs(self.lead()), "calls")))
            }
        }));
        if self.ledgers.is_edited(function) {
            change
                .sentences
                .push(Phrase::default().code(self.ledgers.name(function)).words(" was edited"));
        } else if let Some((caller, line)) =
            askers::edited_caller(function, self.growth.signum(), self.ledgers)
        {
            let caller = Phrase::default().code(self.ledgers.name(caller));
            change.sentences.push(at(caller.words(" was edited, and leads here from "), line));
        }
    }

    fn word_source(&self, change: &mut CostChange) {
        change.cause = CostCause::Source;
        if let Some(function) = self.added_or_removed() {
            let how = if self.ledgers.functions[function].after.is_some() {
                " is new"
            } else {
                " is gone"
            };
            change.sentences.push(Phrase::default().code(self.ledgers.name(function)).words(how));
        }
        change.sentences.extend(self.edits());
        change.sentences.extend(self.detail());
    }

    fn word_other(&self, change: &mut CostChange) {
        let way = if self.is_loss() { "more" } else { "fewer" };
        let unknown = format!(" runs {way} instructions, and no single cause accounts for that");
        change.sentences.push(self.subject().words(unknown));
        change.sentences.extend(self.detail());
        if self.place.functions.iter().all(|id| self.ledgers.has_same_text(*id)) {
            change.sentences.push(Phrase::new("Its own text was not edited"));
        }
    }

    fn edits(&self) -> Option<Phrase> {
        let edited = self.edited().map(|id| Span::Code(self.ledgers.name(id))).collect_vec();
        let verb = if edited.len() == 1 { " was edited" } else { " were edited" };
        (!edited.is_empty()).then(|| Phrase::default().list(edited).words(verb))
    }

    /// Where in the place most of the change is: in a library, or in each run of its own code.
    fn detail(&self) -> Option<Phrase> {
        if let Some(generated) = self.mostly_generated() {
            let words = ", which the compiler wrote for a type";
            return Some(Phrase::new("Most of the change is in ").list(generated).words(words));
        }
        let Some(LibraryUse { caller, name, calls, .. }) = self.main_library() else {
            let libraries = self.main_libraries().into_iter().map(Span::Code).collect_vec();
            if !libraries.is_empty() {
                return Some(Phrase::new("Most of the change is in ").list(libraries));
            }
            let run = if self.ledgers.regions[self.lead()].is_loop {
                "iteration of the loop"
            } else {
                "call"
            };
            let each = self.instructions_per_run()?.map(|count| (10.0 * count).round() / 10.0);
            let part = if self.shares_its_region() { "Its own part of each" } else { "Each" };
            return Some(Phrase::new(format!("{part} {run} went {}", times(each, "instructions"))));
        };
        let lead = Phrase::new("Most of the change is in ").code(name);
        let who = match self.place.functions.contains(&caller) {
            true => Phrase::new("it"),
            false => Phrase::default().code(self.name()),
        };
        Some(match calls.growth() {
            0.0 if calls.after == 0.0 => lead,
            0.0 => lead.words(", which ").and(who).words(" calls as often as before"),
            _ => lead.words(", where ").and(who).words(format!(" went {}", times(calls, "calls"))),
        })
    }

    /// The functions that the compiler wrote, if they have most of the change.
    fn mostly_generated(&self) -> Option<Vec<Span>> {
        let mut growths: OrderedMap<Ustr, f64> = OrderedMap::default();
        for booked in &self.place.entries {
            let mut path = booked.entry.path.iter().map(|it| self.ledgers.id(booked.side, *it));
            if let Some(id) = path.rfind(|id| self.ledgers.is_generated(*id)) {
                let growth = places::sum([booked], |entry| entry.executed).growth();
                *growths.entry(self.ledgers.name(id)).or_default() += growth / self.growth;
            }
        }
        let notable = growths.iter().filter(|(_, part)| **part >= NAMED_PART);
        let names = notable.map(|(name, _)| Span::Code(*name)).collect_vec();
        Some(names).filter(|names| !names.is_empty() && growths.values().sum::<f64>() >= MOST)
    }

    fn code(&self) -> Vec<(Phrase, Both<Vec<usize>>)> {
        let regions = self.notable_regions().take(LISTED_REGIONS).map(|id| {
            let region = &self.ledgers.regions[id];
            let owner = self.ledgers.name(region.owner);
            let heading = match Both::of(|side| self.ledgers.place_of_loop(id, side)).latest() {
                Some(line) => at(Phrase::new("Loop in ").code(owner).words(" at "), line),
                None => Phrase::default().code(owner).words(", outside its loops"),
            };
            (heading, Both::of(|side| region.blocks[side].clone()))
        });
        regions.collect()
    }
}
