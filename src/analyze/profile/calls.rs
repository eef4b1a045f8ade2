//! How much of a function's own time each of its call sites caused.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use ustr::Ustr;

use super::{Measured, Reading};
use crate::analyze::Report;
use crate::analyze::occurrence::Occurrence;
use crate::model::{CallKind, CodeIndex, Identity, Profile, Role, Spot, spelling, symbols};

/// A call counts as having run if there is a sample within this many instructions of it.
const NEARBY_INSTRUCTIONS: u32 = 12;
/// Stacks are trusted if they miss the caller for no more than this part of a function's time.
const LOST_CALLERS: f64 = 0.1;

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
    /// Callees of functions that have no samples, and so may have callers that `sites` lacks.
    called_from_elsewhere: HashSet<Ustr>,
}

fn callee_at(site: CodeIndex, report: &Report) -> Option<&'static str> {
    let code = &report.built.functions[site.function as usize].code;
    let Role::Call(Some(callee)) = code.instructions[site.instruction as usize].role else {
        return None;
    };
    Some(symbols::without_suffix(callee.as_str()))
}

impl Measured {
    pub(super) fn charge_call(
        &mut self,
        caller: u32,
        callee: usize,
        share: f64,
        spots: &[Spot],
        report: &Report,
    ) {
        let callee = &self.functions[callee];
        self.calls.has_stacks = true;
        *self
            .calls
            .by_name
            .entry((self.function_of_spot[caller as usize], callee.bare_name))
            .or_default() += share;
        if let (Some(site), Some(name)) = (spots[caller as usize].code, callee.name)
            && callee_at(site, report) == Some(symbols::without_suffix(&name))
        {
            *self.calls.by_site.entry(site).or_default() += share;
        }
    }

    pub(super) fn complete_calls(&mut self, profile: &Profile, report: &Report) {
        for (function, built) in report.built.functions.iter().enumerate() {
            for instruction in 0..built.code.instructions.len() as u32 {
                let site = CodeIndex { function: function as u32, instruction };
                if let Some(callee) = callee_at(site, report) {
                    self.calls.sites.entry(callee).or_default().push(site);
                }
            }
        }
        let unsampled = report.routines().filter(|(id, routine)| {
            self.linked.contains(&routine.identity.symbol) && !self.has_samples(*id)
        });
        let calls = unsampled
            .flat_map(|(_, routine)| &routine.calls)
            .filter(|call| call.kind != CallKind::Inlined);
        self.calls.called_from_elsewhere =
            calls.filter_map(|call| Some(call.callee.routine()?.symbol)).collect();

        // A counted call includes what the callee calls, so only its part of all the calls is used.
        let mut own_by_name: HashMap<Ustr, f64> = HashMap::default();
        for (function, share) in self.functions.iter().zip(&self.own) {
            *own_by_name.entry(function.bare_name).or_default() += share;
        }
        let by_callee = profile
            .calls
            .iter()
            .into_group_map_by(|call| Ustr::from(&spelling::bare(&call.callee)));
        for (callee, calls) in by_callee.into_iter().sorted_by_key(|(callee, _)| *callee) {
            let (own, whole) = (
                own_by_name.get(&callee).unwrap_or(&0.0),
                calls.iter().map(|call| call.weight).sum::<f64>(),
            );
            for call in calls.into_iter().filter(|call| call.weight > 0.0) {
                let (spot, share) = (&profile.spots[call.site as usize], own * call.weight / whole);
                *self
                    .calls
                    .by_name
                    .entry((self.function_of_spot[call.site as usize], callee))
                    .or_default() += share;
                if let Some(site) = counted_site(spot, callee, report) {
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
        report: &Report,
    ) -> Vec<Reading> {
        let target = report.find(callee, copies.first().map(|copy| copy.routine));
        let Some(target) = target.filter(|target| self.has_samples(*target)) else {
            let reading =
                target.map_or(Reading::Absent, |target| self.without_samples(target, report));
            return vec![reading; copies.len()];
        };
        let whole: f64 = self.functions_of(target).map(|index| self.own[index]).sum();
        if !self.is_located(target) {
            return copies.iter().map(|copy| self.of_call_by_name(copy, callee, whole)).collect();
        }

        let all = self
            .calls
            .sites
            .get(symbols::without_suffix(&callee.symbol))
            .map_or(&[][..], Vec::as_slice);
        let of_copy = |copy: &Occurrence| {
            all.iter().copied().filter(|site| is_site_of(*site, copy, report)).collect_vec()
        };
        let ours = copies.iter().map(of_copy).collect_vec();
        let on_stacks = |sites: &[CodeIndex]| {
            sites
                .iter()
                .filter_map(|site| self.calls.by_site.get(site))
                .fold(0.0, |sum, share| sum + share)
        };
        if on_stacks(all) >= (1.0 - LOST_CALLERS) * whole {
            let reading = |(copy, sites): (&Occurrence, &Vec<CodeIndex>)| match sites.is_empty() {
                true if self.has_samples(copy.id) => Reading::Unknown,
                _ => Reading::Exact(on_stacks(sites)),
            };
            return copies.iter().zip(&ours).map(reading).collect();
        }

        // Without stacks, the callee's time is this call's if no other call of it ran. A callee
        // with a loop can be hot from a single call, in a function that has no samples.
        let nearby = |sites: &[CodeIndex]| sites.iter().map(|site| self.near(*site)).sum::<f64>();
        let has_loops = !report.built.loops_of(target).is_empty();
        let ours_only = ours.iter().flatten().copied().unique().collect_vec();
        let others = all.iter().copied().filter(|site| !ours_only.contains(site)).collect_vec();
        let may_have_other_callers = match has_loops {
            true => !others.is_empty() || self.calls.called_from_elsewhere.contains(&callee.symbol),
            false => nearby(&others) > 0.0,
        };
        let near_ours = nearby(&ours_only);
        let reading = |sites: &Vec<CodeIndex>| match may_have_other_callers || near_ours == 0.0 {
            true => Reading::Unknown,
            // The split between the copies only chooses the one to name. Their sum is measured.
            false => Reading::Exact(whole * nearby(sites) / near_ours),
        };
        ours.iter().map(reading).collect()
    }

    /// Without stacks, that is all of the callee's time, if the caller ran.
    fn of_call_by_name(&self, copy: &Occurrence, callee: Identity, whole: f64) -> Reading {
        if self.calls.by_name.is_empty() {
            return if self.has_samples(copy.id) {
                Reading::Function(whole)
            } else {
                Reading::Unknown
            };
        }
        let name = spelling::bare(&callee.symbol).into();
        let shares = self
            .functions_of(copy.id)
            .filter_map(|caller| self.calls.by_name.get(&(caller, name)).copied());
        shares.reduce(|sum, share| sum + share).map_or(Reading::Unknown, Reading::Function)
    }

    fn near(&self, site: CodeIndex) -> f64 {
        let around = site.instruction.saturating_sub(NEARBY_INSTRUCTIONS)
            ..=site.instruction + NEARBY_INSTRUCTIONS;
        let costs = around
            .filter_map(|instruction| self.instructions.get(&CodeIndex { instruction, ..site }));
        costs.map(|cost| cost.weight).sum()
    }
}

/// The instruction of a counted call. A profile of lines gives only one that is on its line.
fn counted_site(spot: &Spot, callee: Ustr, report: &Report) -> Option<CodeIndex> {
    let given = spot.code?;
    if !spot.is_by_line {
        return Some(given);
    }
    let (code, line) =
        (&report.built.functions[given.function as usize].code, spot.chain.first()?.place);
    let position = code.instructions.iter().position(|instruction| {
        matches!(instruction.role, Role::Call(Some(symbol))
            if code.chain(instruction).first().is_some_and(|frame| frame.place.is_on_line_of(line)) && callee == spelling::bare(&symbol))
    });
    Some(CodeIndex { instruction: position? as u32, ..given })
}

fn is_site_of(site: CodeIndex, copy: &Occurrence, report: &Report) -> bool {
    let function = &report.built.functions[site.function as usize];
    let frame = function.code.chain(&function.code.instructions[site.instruction as usize]).first();
    let is_at_place = frame.zip(copy.remark.place).is_some_and(|(frame, place)| {
        let has_both_columns = frame.place.column > 0 && place.column > 0;
        frame.place.is_on_line_of(place)
            && (!has_both_columns || frame.place.column == place.column)
    });
    function.routine == Some(copy.id) && is_at_place
}
