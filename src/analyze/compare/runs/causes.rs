//! Why the instructions of a place changed. Each test asks whether one cause accounts for most of the
//! change, and the first that passes gives the answer.

use foldhash::HashSet;
use itertools::Itertools;
use ustr::Ustr;

use super::askers;
use super::inlining::Flip;
use super::ledgers::{self, Callee, FunctionId, Ledgers, RegionId};
use super::places::{Booked, CALL_INSTRUCTIONS, Place, sum};
use crate::analyze::compare::side::{Both, Side};
use crate::analyze::ledger::{CallEntry, last_name, name_of};
use crate::analyze::summary::Summary;
use crate::model::{Metric, OrderedMap, symbols};

/// A cause must account for this part of a place's change.
pub const MOST: f64 = 0.5;
/// One of several functions that share a change is named if it has this part.
pub const NAMED_PART: f64 = 0.1;
/// "The same code" must account for this part, since any edit leaves some code as it was.
const NEARLY_ALL: f64 = 0.8;
/// Code that ran less than this part as much in one build is put to another use by an edit.
const HARDLY_ANY: f64 = 0.001;
/// A region with a smaller part of the change is not looked at.
const NOTABLE_PART: f64 = 0.02;
/// Two counts of calls or iterations are alike if they differ by less than this part.
const AS_OFTEN: f64 = 0.002;
/// The call itself, its arguments, and the registers that are saved around it.
const BARE_CALL_INSTRUCTIONS: f64 = 25.0;
/// Code works on vectors if this part of its instructions does.
const VECTOR_PART: f64 = 0.15;
/// No vector instruction does the work of more scalar ones.
const MOST_LANES: f64 = 64.0;
/// Code with wide vectors has narrow instructions too, so a mean this many times as wide is enough.
const WIDER: f64 = 1.2;
/// Two blocks of one unedited loop are the same code if their sizes differ by less than this part.
const SIMILAR_SIZE: f64 = 0.15;

/// A cause, with its evidence. Each is as true of a gain as of a loss, with the builds changing sides.
pub enum Cause<'l> {
    Inlining(&'l Flip<'l>),
    /// The widths in bytes, where both builds have vectors.
    Vectorization(Option<Both<f64>>),
    /// Both builds have vectors, and one sums them one element at a time.
    SerialSum,
    /// The accesses to the stack frame.
    Spills(Both<f64>),
    Work,
    Source,
    Other,
}

/// What one function asks of one function of a library.
pub struct LibraryUse<'l> {
    pub caller: FunctionId,
    pub name: Ustr,
    pub cost: Both<f64>,
    pub calls: Both<f64>,
    /// Only those in the place. An inlined function may make the same calls in others.
    pub sites: Both<Vec<&'l CallEntry>>,
}

pub struct Examination<'e, 'l> {
    pub ledgers: &'l Ledgers<'l>,
    pub builds: Both<&'l Summary>,
    pub place: &'e Place<'l>,
    pub growth: f64,
    /// The build in which the place costs more.
    pub costly: Side,
    /// Each with its growth. Those that changed as the place did come first, by size.
    pub regions: Vec<(RegionId, f64)>,
    /// Where the place's entries are.
    paths: HashSet<(Side, RegionId, &'l [usize])>,
    /// Both builds are known to have other compilers or flags.
    has_other_tools: bool,
}

impl<'e, 'l> Examination<'e, 'l> {
    pub fn new(
        place: &'e Place<'l>,
        ledgers: &'l Ledgers<'l>,
        builds: Both<&'l Summary>,
        has_other_tools: bool,
    ) -> Self {
        let growth = place.executed().growth();
        let mut regions: OrderedMap<RegionId, f64> = OrderedMap::default();
        for booked in &place.entries {
            *regions.entry(booked.region).or_default() += sum([booked], |it| it.executed).growth();
        }
        let along = |region: &(RegionId, f64)| growth.signum() * region.1;
        let regions = regions.into_iter().sorted_by(|a, b| along(b).total_cmp(&along(a))).collect();
        let costly = Side::with_more(growth);
        let paths =
            place.entries.iter().map(|it| (it.side, it.region, &it.entry.path[..])).collect();
        Examination { ledgers, builds, place, growth, costly, regions, paths, has_other_tools }
    }

    /// The region with most of the change.
    pub fn lead(&self) -> RegionId {
        self.regions[0].0
    }

    pub fn cause(&self) -> Cause<'l> {
        let vectors = self.candidates().find_map(|regions| self.vectorization(&regions));
        let is_edited = self.edited().next().is_some();
        // What a call costs beyond itself may as well come from an edit, or from other flags.
        let is_only_a_call = (is_edited || self.has_other_tools) && vectors.is_none();
        let per_call = if is_only_a_call { BARE_CALL_INSTRUCTIONS } else { CALL_INSTRUCTIONS };
        let flips = self.place.flips.iter().copied().filter(|flip| flip.side() == self.costly);
        let flips = flips.collect_vec();
        let calls: f64 = flips.iter().map(|flip| flip.calls.abs()).sum();

        if let Some(flip) = flips.first().filter(|_| self.growth.abs() <= per_call * calls) {
            Cause::Inlining(flip)
        } else if let Some(cause) = vectors {
            cause
        } else if self.is_work() {
            Cause::Work
        } else if let Some(cause) = self.candidates().find_map(|regions| self.spills(&regions)) {
            cause
        } else if is_edited || self.added_or_removed().is_some() {
            Cause::Source
        } else if let Some(flip) = flips.into_iter().find(|flip| self.is_the_only_difference(flip))
        {
            Cause::Inlining(flip)
        } else {
            Cause::Other
        }
    }

    fn is_work(&self) -> bool {
        // An edit may change only a constant, which leaves the same instructions.
        let owner = self.ledgers.regions[self.lead()].owner;
        let is_other_constant =
            self.runs_as_often() && self.main_library().is_none() && self.ledgers.is_edited(owner);
        // Another compiler may peel iterations off a loop, and leave the rest of it as it was.
        let may_be_peeled =
            self.has_other_tools && !askers::is_asked_from_above(self.lead(), self.ledgers);
        self.work() / self.growth >= NEARLY_ALL && !is_other_constant && !may_be_peeled
            || self.has_begun_or_ceased_to_run()
    }

    pub fn has_other_vectors(&self) -> bool {
        self.candidates().any(|regions| self.vectorization(&regions).is_some())
    }

    /// The spills that the compiler counted in the routine of the lead region, if they changed.
    pub fn recorded_spills(&self) -> Option<Both<f64>> {
        let spills = Both::of(|side| {
            let routine = self.ledgers.blocks(self.lead(), side).next()?.routine?;
            self.builds[side].routines[routine].metrics.value(Metric::Spills)
        });
        spills.zip().filter(|spills| spills.growth() != 0.0)
    }

    /// The edited functions that have a notable part of the place's instructions, or whose arguments
    /// it copies.
    pub fn edited(&self) -> impl Iterator<Item = FunctionId> {
        let notable = self.place.entries.iter().filter(|booked| {
            booked.entry.executed as f64 >= NOTABLE_PART * NOTABLE_PART * self.growth.abs()
        });
        let inlined = notable.flat_map(|Booked { side, entry, .. }| {
            let path = entry.path.iter().map(|function| self.ledgers.id(*side, *function));
            path.take_while(|id| !self.place.functions.contains(id))
        });
        let all = self.place.functions.iter().copied().chain(inlined);
        all.chain(self.receivers_of_copies()).unique().filter(|id| self.ledgers.is_edited(*id))
    }

    /// The call of a function that the compiler wrote, if that has most of the change, and its caller.
    pub fn main_generated_call(&self) -> Option<(FunctionId, &'l CallEntry)> {
        let ledgers = self.ledgers;
        let calls = ledgers.calls.iter().filter(|((caller, callee), _)| {
            matches!(callee, Callee::Users(id) if ledgers.is_generated(*id))
                && !ledgers.is_generated(*caller)
                && self.place.functions.contains(caller)
        });
        let part = |calls: &Both<Vec<&CallEntry>>| {
            Both::of(|side| ledgers::cost(&calls[side])).growth() / self.growth
        };
        let ((caller, _), calls) = calls.max_by(|a, b| part(a.1).total_cmp(&part(b.1)))?;
        let call = askers::changed_call(calls, self.costly)?;
        (part(calls) >= MOST).then_some((*caller, call))
    }

    /// The caller copies an argument that is passed by value, so the edit may be in a function that
    /// the same line calls.
    fn receivers_of_copies(&self) -> Vec<FunctionId> {
        let Some((caller, copy)) = self.main_generated_call() else { return Vec::new() };
        let on_its_line = self.ledgers.calls.iter().filter(|((from, _), calls)| {
            *from == caller && calls[self.costly].iter().any(|call| call.line == copy.line)
        });
        let users = on_its_line.filter_map(|((_, callee), _)| match callee {
            Callee::Users(id) => Some(*id),
            Callee::Library(_) => None,
        });
        users.collect()
    }

    pub fn notable_regions(&self) -> impl Iterator<Item = RegionId> {
        let notable = self.regions.iter().filter(|(region, growth)| {
            // A loop that the other build lacks may be all that it had in place of the costly one.
            let is_only_here = self.ledgers.runs(*region)[self.costly] == 0.0;
            growth.abs() >= NOTABLE_PART * self.growth.abs()
                || is_only_here && growth.abs() * MOST_LANES >= self.growth.abs()
        });
        notable.map(|(region, _)| *region)
    }

    /// The sets of regions to look for a cause in. Each has most of the change.
    fn candidates(&self) -> impl Iterator<Item = Vec<RegionId>> {
        let lead = (self.regions[0].1 / self.growth >= MOST).then(|| vec![self.lead()]);
        lead.into_iter().chain([self.notable_regions().collect()])
    }

    /// The place's own instructions in some regions, without those of libraries.
    fn own(&self, regions: &[RegionId]) -> Vec<&'e Booked<'l>> {
        let own = self.place.entries.iter().filter(|booked| booked.entry.library.is_none());
        own.filter(|booked| regions.contains(&booked.region)).collect()
    }

    fn vectorization(&self, regions: &[RegionId]) -> Option<Cause<'l>> {
        let mut own = self.own(regions);
        self.vectorization_of(&own, regions).or_else(|| {
            // A template's instances share their loop, and one that stays as it was would hide another's loss.
            own.retain(|it| !self.ledgers.is_in_both(it.side, it.block));
            self.vectorization_of(&own, regions)
        })
    }

    fn vectorization_of(&self, own: &[&Booked], regions: &[RegionId]) -> Option<Cause<'l>> {
        let (costly, cheap) = (self.costly, self.costly.other());
        let executed = sum(own.iter().copied(), |it| it.executed);
        let on_vectors = sum(own.iter().copied(), |it| it.on_vectors);
        let bytes = sum(own.iter().copied(), |it| it.vector_bytes);
        let uses_vectors = |side: Side| on_vectors[side] >= VECTOR_PART * executed[side];
        let is_in_a_loop = regions.iter().any(|it| self.ledgers.regions[*it].is_loop);
        // Outside loops, an edit explains other instructions better.
        let may_explain = (is_in_a_loop || self.edited().next().is_none())
            && uses_vectors(cheap)
            && executed.growth() / self.growth >= MOST
            && executed.growth().abs() <= MOST_LANES * on_vectors[cheap];
        if !may_explain {
            return None;
        }
        // Scalar floating point has some instructions that look like vector code.
        let has_verdict = |side: Side, verdict: bool| {
            let said = own.iter().copied().filter(|it| it.block.is_vectorized == Some(verdict));
            sum(said, |it| it.executed)[side] >= MOST * executed[side]
        };
        // The vectors of a loop that the compiler refused are those of the code that it called, such as
        // a hash table's. An edit has then replaced that code.
        let verdicts = own.iter().filter(|it| it.side == cheap).map(|it| it.block.is_vectorized);
        let are_all_refused = verdicts.flatten().all_equal_value().is_ok_and(|is_done| !is_done);
        if are_all_refused && self.edited().next().is_some() {
            return None;
        }
        let is_refused_now = has_verdict(cheap, true) && has_verdict(costly, false);
        let in_serial_sums =
            sum(own.iter().copied().filter(|it| it.block.has_serial_sum), |it| it.executed);
        let has_serial_sum = |side: Side| in_serial_sums[side] >= MOST * executed[side];
        let widths = Both::of(|side| bytes[side] / on_vectors[side]);
        if has_serial_sum(costly) && has_verdict(cheap, true) && !has_serial_sum(cheap) {
            Some(Cause::SerialSum)
        } else if is_refused_now || on_vectors[costly] <= MOST * on_vectors[cheap] {
            Some(Cause::Vectorization(None))
        } else {
            let registers = widths.map(register_bytes);
            let is_narrower = uses_vectors(costly)
                && widths[cheap] >= WIDER * widths[costly]
                && registers[cheap] > registers[costly];
            is_narrower.then_some(Cause::Vectorization(Some(registers)))
        }
    }

    fn spills(&self, regions: &[RegionId]) -> Option<Cause<'l>> {
        let (own, costly, cheap) = (self.own(regions), self.costly, self.costly.other());
        let on_stack = sum(own.iter().copied(), |it| it.on_stack);
        let others = sum(own.iter().copied(), |it| it.executed.saturating_sub(it.on_stack));
        // Where the other instructions grew too, as many accesses to the stack are no surprise.
        let expected = on_stack[cheap] * (others[costly] / others[cheap]).max(1.0);
        let is_most =
            on_stack[costly] - expected >= MOST * self.growth.abs() && others[cheap] > 0.0;

        // Unoptimized code keeps its variables there, and so does one whose address is taken.
        let heaviest =
            own.iter().filter(|it| it.side == costly).max_by_key(|it| it.entry.on_stack)?;
        let holder = heaviest.block.routine.map(|index| &self.builds[costly].routines[index])?;
        let may_spill =
            !holder.is_unoptimized() && holder.metrics.value(Metric::Spills) != Some(0.0);
        (is_most && may_spill).then_some(Cause::Spills(on_stack))
    }

    /// The growth that comes from running the same code more or less often.
    fn work(&self) -> f64 {
        let (mut explained, mut different) = (0.0, 0.0);
        for &(region, _) in &self.regions {
            let own = self.own(&[region]).into_iter();
            let (same, other): (Vec<_>, Vec<_>) =
                own.partition(|booked| self.ledgers.is_in_both(booked.side, booked.block));
            let [same, other] = [same, other].map(|entries| sum(entries, |it| it.executed));
            // The same instructions may do another job, as a loop that retries an atomic update does.
            let has_other_use = self.ledgers.is_edited(self.ledgers.regions[region].owner)
                && same[self.costly.other()] < HARDLY_ANY * same[self.costly];
            match has_other_use {
                true => different += same[self.costly],
                false => explained += same.growth(),
            }
            match self.similar_runs(region) {
                Some(runs) => explained += other.before * runs.growth() / runs.before,
                None => different += other.before.max(other.after),
            }
        }
        let own = sum(&self.place.entries, |it| if it.library.is_none() { it.executed } else { 0 });
        let is_same_code = different <= (1.0 - NEARLY_ALL) * own[self.costly];
        let more_calls = self.libraries().into_iter().filter(|library| {
            let LibraryUse { caller, cost, calls, .. } = *library;
            let fewest = calls.before.min(calls.after);
            // A block's digest does not show which function it calls.
            let is_new_call = fewest == 0.0 && self.ledgers.is_edited(caller);
            !is_new_call && calls.growth() * cost.growth().signum() > (1.0 - NEARLY_ALL) * fewest
        });
        let in_libraries: f64 = more_calls.map(|library| library.cost.growth()).sum();
        explained + if is_same_code { in_libraries } else { 0.0 }
    }

    /// How often a region ran, if it is the same code but for what the code around it changed.
    fn similar_runs(&self, region: RegionId) -> Option<Both<f64>> {
        let blocks = Both::of(|side| self.ledgers.blocks(region, side).next()).zip()?;
        let (sizes, runs) = (blocks.map(|block| f64::from(block.size)), self.ledgers.runs(region));
        let is_similar = sizes.growth().abs() <= SIMILAR_SIZE * sizes.before
            && self.ledgers.has_same_text(self.ledgers.regions[region].owner)
            && !self.has_other_tools;
        // Other code may also need more iterations for the same work, as with wider elements.
        let is_asked_for = askers::is_asked_from_above(region, self.ledgers);
        (is_similar && is_asked_for && runs.before > 0.0).then_some(runs)
    }

    /// Each function of a library that the place calls.
    fn libraries(&self) -> Vec<LibraryUse<'l>> {
        let mut by_call: OrderedMap<(FunctionId, Ustr), Vec<&Booked>> = OrderedMap::default();
        for booked in &self.place.entries {
            if let Some(name) = booked.entry.library {
                let caller = self.ledgers.id(booked.side, booked.entry.path[0]);
                by_call.entry((caller, name)).or_default().push(booked);
            }
        }
        let libraries = by_call.into_iter().map(|((caller, name), entries)| {
            let everywhere = self.ledgers.calls.get(&(caller, Callee::Library(last_name(name))));
            let sites: Both<Vec<_>> = Both::of(|side| {
                let sites = everywhere.iter().flat_map(|sites| &sites[side]).copied();
                sites.filter(|call| self.has_call(side, call)).collect()
            });
            let calls = Both::of(|side| ledgers::count(&sites[side]));
            LibraryUse { caller, name, cost: sum(entries, |it| it.executed), calls, sites }
        });
        libraries.collect()
    }

    fn has_call(&self, side: Side, call: &CallEntry) -> bool {
        self.paths.contains(&(side, self.ledgers.region_of(side, call.block), &call.path))
    }

    /// The call of a library that has most of the change, if one has.
    pub fn main_library(&self) -> Option<LibraryUse<'l>> {
        let part = |library: &LibraryUse| library.cost.growth() / self.growth;
        let main = self.libraries().into_iter().max_by(|a, b| part(a).total_cmp(&part(b)));
        main.filter(|library| part(library) >= MOST && !library.name.is_empty())
    }

    /// The functions of libraries that have most of the change between them, the largest part first.
    pub fn main_libraries(&self) -> Vec<Ustr> {
        let mut parts: OrderedMap<Ustr, f64> = OrderedMap::default();
        for library in self.libraries().into_iter().filter(|it| !it.name.is_empty()) {
            *parts.entry(library.name).or_default() += library.cost.growth() / self.growth;
        }
        parts.retain(|_, part| *part >= NAMED_PART);
        parts.sort_by(|_, a, _, b| b.total_cmp(a));
        let have_most = parts.values().sum::<f64>() >= MOST;
        parts.into_keys().filter(|_| have_most).collect()
    }

    /// Whether the lead region runs about as often as before.
    pub fn runs_as_often(&self) -> bool {
        let runs = self.ledgers.runs(self.lead());
        runs.growth().abs() < AS_OFTEN * runs.before
    }

    /// The instructions of each run of the lead region, if it runs about as often as before.
    pub fn instructions_per_run(&self) -> Option<Both<f64>> {
        let runs = self.ledgers.runs(self.lead());
        let executed = sum(self.own(&[self.lead()]), |it| it.executed);
        // Far more than the whole change has only moved to another region.
        let is_the_change = (MOST..=1.0 / MOST).contains(&(executed.growth() / self.growth));
        (self.runs_as_often() && is_the_change)
            .then(|| Both::of(|side| executed[side] / runs[side]))
    }

    /// Whether the lead region also has notable code of other places, such as functions that it inlines.
    pub fn shares_its_region(&self) -> bool {
        let own = sum(self.own(&[self.lead()]), |it| it.executed);
        Side::BOTH.into_iter().any(|side| {
            let entries = self.ledgers.blocks(self.lead(), side).flat_map(|block| &block.entries);
            let whole: f64 =
                entries.filter(|it| it.library.is_none()).map(|it| it.executed as f64).sum();
            own[side] < (1.0 - NOTABLE_PART) * whole
        })
    }

    /// Whether both builds have the function, only one run used it, and it replaces no other.
    pub fn has_begun_or_ceased_to_run(&self) -> bool {
        let function = self.place.functions[0];
        self.ledgers.functions[function].zip().is_none()
            && self.growth.abs() >= NEARLY_ALL * self.place.executed()[self.costly]
            && self.is_in_both_sources(function)
    }

    /// The first of the place's functions that only one build's source has.
    pub fn added_or_removed(&self) -> Option<FunctionId> {
        self.place
            .functions
            .iter()
            .copied()
            .find(|id| !self.ledgers.is_generated(*id) && !self.is_in_both_sources(*id))
    }

    /// A function that did not run is in no ledger, but its build's records know of it.
    fn is_in_both_sources(&self, function: FunctionId) -> bool {
        let name = last_name(self.ledgers.name(function));
        // Fortran's compilers add `_` to the name of a procedure outside a module.
        let is_fortrans = |symbol: &Ustr| symbols::as_written(symbol).trim_end_matches('_') == name;
        let is_it = |symbol: &Ustr| {
            symbol.contains(name) && (last_name(name_of(*symbol)) == name || is_fortrans(symbol))
        };
        Side::BOTH.into_iter().all(|side| {
            let Summary { routines, callees, .. } = self.builds[side];
            self.ledgers.functions[function][side].is_some()
                || routines.iter().map(|routine| &routine.symbol).chain(callees).any(is_it)
        })
    }

    /// Whether the place is the callee, and has the same text, compiler and flags in both builds. Its
    /// code then differs by what it knew of its caller's arguments. A small change may be mere chance.
    fn is_the_only_difference(&self, flip: &Flip) -> bool {
        let function = self.place.functions[0];
        flip.callee == Callee::Users(function)
            && self.ledgers.has_same_text(function)
            && !self.has_other_tools
            && self.growth.abs() >= (1.0 - NEARLY_ALL) * self.place.executed()[self.costly]
    }
}

/// The width of the registers that code uses, from the mean width of its vector instructions.
fn register_bytes(mean: f64) -> f64 {
    (mean / WIDER).log2().ceil().exp2()
}
