//! How much of a function's own time each of its call sites caused.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use ustr::Ustr;

use super::{CodeShare, Costs, Function};
use crate::analyze::Program;
use crate::analyze::built::Built;
use crate::analyze::occurrence::Occurrence;
use crate::model::{
    CallKind, CodeIndex, Identity, Instruction, Location, Profile, Role, RoutineId, Weighing,
    spelling, symbols,
};

/// A call counts as having run if there is a sample within this many instructions of it.
const NEARBY_INSTRUCTIONS: u32 = 12;
/// Stacks are trusted if they show the caller for this part of a function's time.
const FOUND_CALLERS: f64 = 0.5;
/// A call through a pointer may reach any function. Such calls are ruled out only if they have
/// less than this part of the samples that are around a direct call.
const POINTER_CALLS: f64 = 0.25;

#[derive(Default)]
pub struct Calls {
    pub has_stacks: bool,
    /// By the caller's function and the callee's bare name.
    by_name: HashMap<(usize, Ustr), f64>,
    /// Only where the instruction does call that function. A stack that was walked without frame
    /// pointers skips callers.
    by_site: HashMap<CodeIndex, f64>,
    /// The direct calls in the profile's machine code, by the callee's symbol without its suffix.
    sites: HashMap<&'static str, Vec<CodeIndex>>,
    /// By the callee's function, its time under calls through a pointer.
    through_pointers: HashMap<usize, f64>,
    near_pointer_calls: f64,
    /// By callee, the callers that the records name and `sites` lacks: those that jump to it as
    /// their last step, and those whose code was not read since they have no samples.
    unseen_callers: HashMap<Ustr, Vec<RoutineId>>,
}

impl Calls {
    fn sites_of(&self, callee: Ustr) -> &[CodeIndex] {
        self.sites.get(symbols::without_suffix(&callee)).map_or(&[], Vec::as_slice)
    }
}

impl Costs {
    pub(super) fn charge_call(
        &mut self,
        caller: u32,
        callee: usize,
        share: f64,
        locations: &[Location],
        built: &Built,
    ) {
        let Function { name, bare_name, .. } = self.functions[callee];
        self.calls.has_stacks = true;
        *self
            .calls
            .by_name
            .entry((self.function_of_location[caller as usize], bare_name))
            .or_default() += share;
        let (Some(site), Some(name)) = (locations[caller as usize].code, name) else { return };
        match built.instruction(site).role {
            Role::Call(Some(called))
                if symbols::without_suffix(&called) == symbols::without_suffix(&name) =>
            {
                *self.calls.by_site.entry(site).or_default() += share;
            }
            Role::Call(None) => *self.calls.through_pointers.entry(callee).or_default() += share,
            _ => {}
        }
    }

    pub(super) fn find_callers(&mut self, program: &Program, built: &Built) {
        let (mut through_pointers, mut seen) = (Vec::new(), HashSet::default());
        for (machine, function) in built.functions.iter().zip(0..) {
            for (Instruction { role, .. }, instruction) in machine.code.instructions.iter().zip(0..)
            {
                let site = CodeIndex { function, instruction };
                match role {
                    Role::Call(Some(callee)) => {
                        let callee = symbols::without_suffix(callee.as_str());
                        self.calls.sites.entry(callee).or_default().push(site);
                        seen.insert((machine.routine, callee));
                    }
                    Role::Call(None) => through_pointers.push(site),
                    _ => {}
                }
            }
        }
        self.calls.near_pointer_calls = self.near(&through_pointers, built);
        for (id, routine) in program.routines().filter(|(id, _)| self.linked.contains(id)) {
            let calls = routine.calls.iter().filter(|call| call.kind != CallKind::Inlined);
            for callee in calls.filter_map(|call| Some(call.callee.routine()?.symbol)) {
                if !seen.contains(&(Some(id), symbols::without_suffix(callee.as_str()))) {
                    self.calls.unseen_callers.entry(callee).or_default().push(id);
                }
            }
        }
    }

    pub(super) fn charge_counted_calls(&mut self, profile: &Profile, built: &Built) {
        // A counted call includes what the callee calls, so only its part of all the calls is used.
        let mut own_by_name: HashMap<Ustr, f64> = HashMap::default();
        for (function, share) in self.functions.iter().zip(&self.own) {
            *own_by_name.entry(function.bare_name).or_default() += share;
        }
        let by_callee = profile
            .counts
            .calls
            .iter()
            .into_group_map_by(|call| Ustr::from(&spelling::bare(&call.callee)));
        for (callee, calls) in by_callee.into_iter().sorted_by_key(|(callee, _)| *callee) {
            let (own, whole) = (
                own_by_name.get(&callee).unwrap_or(&0.0),
                calls.iter().map(|call| call.weight).sum::<f64>(),
            );
            for call in calls.into_iter().filter(|call| call.weight > 0.0) {
                let (location, share) =
                    (&profile.locations[call.site as usize], own * call.weight / whole);
                *self
                    .calls
                    .by_name
                    .entry((self.function_of_location[call.site as usize], callee))
                    .or_default() += share;
                if let Some(site) = counted_site(location, callee, built) {
                    *self.calls.by_site.entry(site).or_default() += share;
                }
            }
        }
    }

    /// For each copy of one call in the source, the time in the callee's own code that it caused.
    pub fn of_calls(
        &self,
        copies: &[Occurrence],
        callee: Identity,
        program: &Program,
        built: &Built,
    ) -> Vec<CodeShare> {
        let target = program.find(callee, copies.first().map(|copy| copy.routine));
        let Some(target) = target.filter(|target| self.has_samples(*target)) else {
            let reading = target.map_or(CodeShare::Absent, |target| self.without_samples(target));
            return vec![reading; copies.len()];
        };
        let whole: f64 = self.functions_of(target).map(|index| self.own[index]).sum();
        if !self.is_located(target) {
            return copies.iter().map(|copy| self.of_call_by_name(copy, callee, whole)).collect();
        }

        let all = self.calls.sites_of(callee.symbol);
        let ours = self.sites_of_copies(all, copies, built);
        let through_pointers: f64 = self
            .functions_of(target)
            .filter_map(|index| self.calls.through_pointers.get(&index))
            .sum();
        let has_callers = matches!(self.weighing, Weighing::Counted(_))
            || ours.iter().any(|sites| self.on_stacks(sites) > 0.0)
            || self.on_stacks(all) + through_pointers >= FOUND_CALLERS * whole;
        if has_callers {
            let reading = |(copy, sites): (&Occurrence, &Vec<CodeIndex>)| match sites.is_empty() {
                true if self.has_samples(copy.id) => CodeShare::Unknown,
                _ => CodeShare::Exact(self.on_stacks(sites)),
            };
            return copies.iter().zip(&ours).map(reading).collect();
        }
        if !self.are_the_only_callers(&ours.concat(), target, program, built) {
            return vec![CodeShare::Unknown; copies.len()];
        }
        // Their sum is measured, so the copy with most samples around its call takes it.
        let heat = |sites: &Vec<CodeIndex>| (!sites.is_empty(), self.near(sites, built).to_bits());
        let lead = ours.iter().map(heat).position_max();
        (0..copies.len())
            .map(|index| CodeShare::Exact(if Some(index) == lead { whole } else { 0.0 }))
            .collect()
    }

    /// Divides the calls of one function among the copies of a record at their place.
    fn sites_of_copies(
        &self,
        sites: &[CodeIndex],
        copies: &[Occurrence],
        built: &Built,
    ) -> Vec<Vec<CodeIndex>> {
        let mut of_copies = vec![Vec::new(); copies.len()];
        for &site in sites {
            let holder = built.functions[site.function as usize].routine;
            let here = copies.iter().positions(|copy| is_at_place_of(site, copy, built));
            let own = here.clone().find(|index| Some(copies[*index].id) == holder);
            let inlined = || here.clone().find(|index| !self.has_samples(copies[*index].id));
            // GCC tells of a call only in the function that it is written in, even if that is inlined.
            if let Some(index) = own.or_else(inlined) {
                of_copies[index].push(site);
            }
        }
        of_copies
    }

    fn on_stacks(&self, sites: &[CodeIndex]) -> f64 {
        sites
            .iter()
            .filter_map(|site| self.calls.by_site.get(site))
            .fold(0.0, |sum, share| sum + share)
    }

    /// Without stacks, a callee's time is that of some calls only if nothing else can have caused it.
    fn are_the_only_callers(
        &self,
        ours: &[CodeIndex],
        callee: RoutineId,
        program: &Program,
        built: &Built,
    ) -> bool {
        let symbol = program.routine(callee).identity.symbol;
        let others = self
            .calls
            .sites_of(symbol)
            .iter()
            .copied()
            .filter(|site| !ours.contains(site))
            .collect_vec();
        let unseen = self.calls.unseen_callers.get(&symbol).map_or(&[][..], Vec::as_slice);
        let near_ours = self.near(ours, built);
        if ours.is_empty() || self.calls.near_pointer_calls > POINTER_CALLS * near_ours {
            return false;
        } else if others.is_empty() && unseen.is_empty() {
            return true;
        }
        // A callee with a loop can be hot from one call, which leaves no samples around it.
        let needs_many_calls = built.loops_of(callee).is_empty();
        let has_run = |caller: &RoutineId| {
            let calls_of_it = self.calls.sites_of(program.routine(*caller).identity.symbol);
            self.has_samples(*caller) || self.near(calls_of_it, built) > 0.0
        };
        needs_many_calls
            && near_ours > 0.0
            && self.near(&others, built) == 0.0
            && !unseen.iter().any(has_run)
    }

    /// Without stacks, that is all of the callee's time, if the caller ran.
    fn of_call_by_name(&self, copy: &Occurrence, callee: Identity, whole: f64) -> CodeShare {
        if self.calls.by_name.is_empty() {
            return if self.has_samples(copy.id) {
                CodeShare::Function(whole)
            } else {
                CodeShare::Unknown
            };
        }
        let name = spelling::bare(&callee.symbol).into();
        let shares = self
            .functions_of(copy.id)
            .filter_map(|caller| self.calls.by_name.get(&(caller, name)).copied());
        shares.reduce(|sum, share| sum + share).map_or(CodeShare::Unknown, CodeShare::Function)
    }

    /// The share of the instructions around some calls, as far as they are in the same loops.
    fn near(&self, sites: &[CodeIndex], built: &Built) -> f64 {
        let around = sites.iter().flat_map(|&site| {
            let range = site.instruction.saturating_sub(NEARBY_INSTRUCTIONS)
                ..=site.instruction + NEARBY_INSTRUCTIONS;
            let sampled = range.filter_map(move |instruction| {
                self.instructions.get_key_value(&CodeIndex { instruction, ..site })
            });
            sampled.filter(move |(code, _)| {
                built.instruction(**code).in_loop == built.instruction(site).in_loop
            })
        });
        around.fold(0.0, |sum, (_, cost)| sum + cost.weight)
    }
}

/// The instruction of a counted call. A profile of lines gives only one that is on its line.
fn counted_site(location: &Location, callee: Ustr, built: &Built) -> Option<CodeIndex> {
    let given = location.code?;
    if !location.is_by_line {
        return Some(given);
    }
    let (code, line) =
        (&built.functions[given.function as usize].code, location.chain.first()?.place);
    let position = code.instructions.iter().position(|instruction| {
        matches!(instruction.role, Role::Call(Some(symbol))
            if code.chain(instruction).first().is_some_and(|frame| frame.place.is_on_line_of(line)) && callee == spelling::bare(&symbol))
    });
    Some(CodeIndex { instruction: position? as u32, ..given })
}

fn is_at_place_of(site: CodeIndex, copy: &Occurrence, built: &Built) -> bool {
    let function = &built.functions[site.function as usize];
    let frame = function.code.chain(&function.code.instructions[site.instruction as usize]).first();
    frame.zip(copy.remark.place).is_some_and(|(frame, place)| {
        let has_both_columns = frame.place.column > 0 && place.column > 0;
        frame.place.is_on_line_of(place)
            && (!has_both_columns || frame.place.column == place.column)
    })
}
