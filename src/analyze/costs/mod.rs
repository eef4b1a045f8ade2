//! What a run cost: a profile's weight on each function, line, loop and instruction.
//!
//! The costs know no finding, so a page can lead with them where there is none.

mod callees;
mod calls;
mod charts;
mod counts;
mod matching;
mod outside;
mod shares;
mod summary;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use ustr::Ustr;

use super::Program;
use super::built::{Built, BuiltLoop};
use super::program::RoutineCost;
use crate::model::{
    CodeIndex, Cost, Location, OrderedMap, Place, Profile, RoutineId, Tree, Weighing, Workload,
};
use calls::Calls;
pub use counts::CodeCounts;
pub use matching::Function;
pub use outside::{Outside, is_allocators};
pub use shares::CodeShare;
pub use summary::percent;

/// With less of the run than this, nothing is worth fixing first.
pub const HOT_SHARE: f64 = 0.01;

/// All its weights are shares of the whole profile, from 0 to 1.
pub struct Costs {
    pub weighing: Weighing,
    /// The call stacks of the whole profile.
    pub stacks: Option<Tree>,
    /// The figures and the chart of each routine that ran.
    pub routines: OrderedMap<RoutineId, RoutineCost>,
    /// By file and line.
    pub lines: OrderedMap<(Ustr, u32), LineShare>,
    /// The same with all that a line calls. Empty if the profile has no call stacks.
    pub lines_with_callees: HashMap<(Ustr, u32), f64>,
    pub instructions: HashMap<CodeIndex, Cost>,
    pub counts: CodeCounts,
    /// Empty for a profile that `--profile` named.
    pub workloads: Vec<Workload>,
    /// V8 ran its WebAssembly without optimizing it.
    pub is_unoptimized: bool,
    /// By caller and callee, the share of a call between wasm functions, with all that it calls.
    wasm_calls: OrderedMap<(RoutineId, RoutineId), f64>,
    /// For each of the built loops.
    loops: Vec<LoopShare>,
    total: Cost,
    has_other_events: bool,
    has_lost_callers: bool,
    functions: Vec<Function>,
    function_of_location: Vec<usize>,
    functions_of: HashMap<RoutineId, Vec<usize>>,
    /// For each function, its own code with all that was inlined into it.
    own: Vec<f64>,
    /// The part of that in an inlined function, by bare name, where the profiler named those.
    inlined: HashMap<(usize, Ustr), f64>,
    /// Code from outside the build, while a function of the build was calling it.
    below: f64,
    calls: Calls,
    /// The routines that the profiled program holds.
    linked: HashSet<RoutineId>,
    /// The profile gave lines and no addresses for these.
    by_line: HashSet<RoutineId>,
}

#[derive(Clone, Copy, Default)]
pub struct LineShare {
    /// Where the line is the innermost frame.
    pub own: f64,
    /// Also the code that was inlined at it.
    pub with_inlined: f64,
}

#[derive(Clone, Copy)]
struct LoopShare {
    routine: RoutineId,
    whole: f64,
    /// Without its inner loops.
    own: f64,
    on_stack: f64,
}

impl Costs {
    /// The functions of `profile` have moved to `built`.
    pub fn of(profile: &Profile, program: &Program, built: &Built) -> Self {
        let (functions, function_of_location) =
            matching::functions(&profile.locations, program, built);
        let mut functions_of: HashMap<RoutineId, Vec<usize>> = HashMap::default();
        for (index, function) in functions.iter().enumerate() {
            function
                .routines
                .iter()
                .for_each(|id| functions_of.entry(*id).or_default().push(index));
        }
        let unsampled =
            |it: &BuiltLoop| LoopShare { routine: it.routine, whole: 0.0, own: 0.0, on_stack: 0.0 };
        let mut measured = Costs {
            routines: OrderedMap::default(),
            weighing: profile.weighing,
            stacks: None,
            lines: OrderedMap::default(),
            lines_with_callees: HashMap::default(),
            instructions: HashMap::default(),
            counts: CodeCounts::of(&profile.counts, profile, built),
            workloads: profile.workloads.clone(),
            loops: built.loops.iter().map(unsampled).collect(),
            total: profile.stacks.total(),
            has_other_events: profile.has_other_events,
            is_unoptimized: profile.is_unoptimized,
            wasm_calls: OrderedMap::default(),
            has_lost_callers: profile.stacks.is_cut,
            own: vec![0.0; functions.len()],
            functions,
            function_of_location,
            functions_of,
            inlined: HashMap::default(),
            below: 0.0,
            calls: Calls::default(),
            linked: linked_without_namesakes(profile, program),
            by_line: HashSet::default(),
        };
        let mut costs = vec![Cost::default(); profile.locations.len()];
        for (stack, cost) in profile.stacks.iter() {
            let cost = Cost { weight: cost.weight / measured.total.weight, ..cost };
            measured.charge_functions(&stack, cost.weight, &profile.locations, built);
            measured.charge_wasm_calls(&stack, cost.weight);
            costs[stack[stack.len() - 1] as usize] += cost;
        }
        for (location, cost) in
            profile.locations.iter().zip(costs).filter(|(_, cost)| cost.weight > 0.0)
        {
            measured.charge_lines(location, cost.weight);
            measured.charge_code(location, cost, built);
        }
        measured.find_callers(program, built);
        if measured.calls.has_stacks {
            measured.lines_with_callees = callees::shares_of_lines(profile);
        } else {
            measured.charge_counted_calls(profile, built);
        }
        measured.draw(profile, program);
        measured.add_counted_events(profile);
        measured
    }

    pub fn total(&self) -> Cost {
        self.total
    }

    /// The distinct functions that the profile's locations lie in.
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// An index into [`Costs::functions`].
    pub fn function_index(&self, location: u32) -> usize {
        self.function_of_location[location as usize]
    }

    pub fn of_instruction(&self, function: usize, position: usize) -> Cost {
        self.instructions.get(&CodeIndex::new(function, position)).copied().unwrap_or_default()
    }

    pub fn function(&self, location: u32) -> &Function {
        &self.functions[self.function_of_location[location as usize]]
    }

    /// The depths in `stack` of the last frame that is a function of its own, and of its caller.
    fn host_and_caller(&self, stack: &[u32], locations: &[Location]) -> (usize, Option<usize>) {
        let (mut host, mut caller) = (0, None);
        for (depth, &location) in stack.iter().enumerate().skip(1) {
            let (function, outer) = (self.function(location), self.function(stack[host]));
            // Folding tools may drop the mark, but a function with no code cannot have been called.
            let has_no_code = function.routines.is_empty() || outer.has_code && !function.has_code;
            let looks_inlined = function.was_inlined && has_no_code && !outer.routines.is_empty();
            if !locations[location as usize].is_inlined && !looks_inlined {
                (host, caller) = (depth, Some(host));
            }
        }
        (host, caller)
    }

    fn charge_functions(
        &mut self,
        stack: &[u32],
        share: f64,
        locations: &[Location],
        built: &Built,
    ) {
        let (depth, caller) = self.host_and_caller(stack, locations);
        let host = self.function_of_location[stack[depth] as usize];
        self.own[host] += share;
        if let Some(caller) = caller {
            self.charge_call(stack[caller], host, share, locations, built);
        }
        let is_of_build = |location: &u32| !self.function(*location).routines.is_empty();
        if !is_of_build(&stack[depth]) && stack.iter().any(is_of_build) {
            self.below += share;
        }
        let inlined = stack[depth + 1..].iter().map(|location| self.function(*location).bare_name);
        for name in inlined.unique().collect_vec() {
            *self.inlined.entry((host, name)).or_default() += share;
        }
    }

    fn charge_wasm_calls(&mut self, stack: &[u32], share: f64) {
        let in_wasm = stack
            .iter()
            .map(|location| self.function(*location))
            .map(|function| function.routines.first().copied().filter(|_| function.is_wasm));
        let calls = in_wasm.tuple_windows().filter_map(|(caller, callee)| caller.zip(callee));
        for call in calls.unique().collect_vec() {
            *self.wasm_calls.entry(call).or_default() += share;
        }
    }

    /// Each caller and callee, with their share.
    pub fn wasm_calls(&self) -> impl Iterator<Item = (RoutineId, RoutineId, f64)> {
        self.wasm_calls.iter().map(|(&(caller, callee), &share)| (caller, callee, share))
    }

    fn charge_lines(&mut self, location: &Location, share: f64) {
        let lines = location.chain.iter().map(|frame| (frame.place.file, frame.place.line));
        for (depth, line) in lines.unique().enumerate().filter(|(_, (_, line))| *line > 0) {
            let shares = self.lines.entry(line).or_default();
            shares.with_inlined += share;
            if depth == 0 {
                shares.own += share;
            }
        }
    }

    fn charge_code(&mut self, location: &Location, cost: Cost, built: &Built) {
        let Some(code) = location.code else { return };
        let function = &built.functions[code.function as usize];
        let instruction = &function.code.instructions[code.instruction as usize];
        *self.instructions.entry(code).or_default() += cost;
        if location.is_by_line {
            self.by_line.extend(function.routine);
        }
        for (depth, index) in function.nest(instruction.in_loop).enumerate() {
            if depth == 0 {
                self.loops[index].own += cost.weight;
            }
            self.loops[index].whole += cost.weight;
            if instruction.uses_stack {
                self.loops[index].on_stack += cost.weight;
            }
        }
    }

    fn functions_of(&self, routine: RoutineId) -> impl Iterator<Item = usize> {
        self.functions_of.get(&routine).into_iter().flatten().copied()
    }

    /// The share of the functions that pass `test`.
    fn share_where(&self, test: impl Fn(&Function) -> bool) -> f64 {
        let chosen = self.functions.iter().zip(&self.own).filter(|(function, _)| test(function));
        chosen.fold(0.0, |sum, (_, share)| sum + share)
    }

    /// Whether it is a profile of this build. Any other ranks nothing.
    pub fn matches_any(&self) -> bool {
        !self.functions_of.is_empty()
    }

    /// The share of a routine's own code. A name that fits several routines counts for none.
    pub fn of_routine(&self, routine: RoutineId) -> f64 {
        let certain =
            self.functions_of(routine).filter(|index| self.functions[*index].routines.len() == 1);
        certain.fold(0.0, |sum, index| sum + self.own[index])
    }

    /// The routines with samples in their own code, the hottest first.
    pub fn hottest_routines(&self) -> Vec<(RoutineId, f64)> {
        hottest_first(self.functions_of.keys().sorted().map(|id| (*id, self.of_routine(*id))))
    }

    /// The indices of the built loops with samples, the hottest first.
    pub fn hottest_loops(&self) -> Vec<(usize, f64)> {
        hottest_first(self.loops.iter().map(|share| share.whole).enumerate())
    }

    /// Whether nearly all of a loop's time is in its inner loops, so that it adds nothing to a list of them.
    pub fn only_holds_others(&self, index: usize) -> bool {
        self.loops[index].own < 0.2 * self.loops[index].whole
    }

    pub fn hottest_lines(&self) -> Vec<(Place, f64)> {
        let lines = self
            .lines
            .iter()
            .map(|(&(file, line), share)| (Place { file, line, column: 0 }, share.own));
        hottest_first(lines.sorted_by_key(|(place, _)| *place))
    }
}

/// A symbol that several functions have, such as `main`, does not say which of them was linked.
fn linked_without_namesakes(profile: &Profile, program: &Program) -> HashSet<RoutineId> {
    let identities = program
        .routines
        .iter()
        .filter(|routine| routine.is_on_cpu())
        .map(|routine| routine.identity);
    let shared: HashSet<Ustr> =
        identities.unique().map(|identity| identity.symbol).duplicates().collect();
    let linked: HashSet<&Ustr> = profile.linked.iter().filter(|it| !shared.contains(it)).collect();
    let held = program.routines().filter(|(_, routine)| linked.contains(&routine.identity.symbol));
    held.map(|(id, _)| id).collect()
}

fn hottest_first<T>(shares: impl Iterator<Item = (T, f64)>) -> Vec<(T, f64)> {
    // The parts of a whole can add up to a little more than 1.
    let sampled =
        shares.filter(|(_, share)| *share > 0.0).map(|(item, share)| (item, share.min(1.0)));
    sampled.sorted_by(|(_, a), (_, b)| b.total_cmp(a)).collect()
}
