//! Where in the source each loop of a function's machine code is.

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use super::written;
use crate::analyze::Program;
use crate::model::{CodeFrame, Instruction, MachineFunction, OrderedMap, Place, Role};

/// A loop is written in an inlined function if this much of its code came through one call. The
/// rest is what the optimizer moved into it.
const MOST_OF_A_LOOP: f64 = 0.75;

/// The machine loops that come from one place through one chain of inlined calls.
pub struct Site {
    /// Indices into [`MachineFunction::loops`].
    pub loops: Vec<u32>,
    /// The nearest line of the user's.
    pub place: Place,
    pub written_in: Option<Ustr>,
    /// How many inlined calls deep `place` is.
    pub depth: usize,
    /// The first line of its code in the function that `place` is in, and the median of those lines.
    pub first_line: u32,
    pub middle_line: u32,
    pub is_innermost: bool,
    pub has_vectors: bool,
    pub has_calls: bool,
    /// By line, every frame of its instructions. Those of its inner loops are left out.
    traces: HashMap<u32, Vec<Trace>>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Trace {
    pub place: Place,
    pub function: Option<Ustr>,
    /// The instruction is a branch that repeats or leaves the loop.
    pub is_control: bool,
    /// How many inlined calls deep it is.
    pub depth: usize,
}

impl Site {
    pub fn traces_on_line_of(&self, place: Place) -> impl Iterator<Item = &Trace> {
        let on_line = self.traces.get(&place.line).into_iter().flatten();
        on_line.filter(move |trace| trace.place.is_in_file_of(place))
    }

    pub fn lines(&self) -> impl Iterator<Item = u32> {
        self.traces.keys().copied()
    }

    fn add(&mut self, &Witness { chain, is_control }: &Witness) {
        for (depth, frame) in chain.iter().rev().enumerate() {
            let trace = Trace { place: frame.place, function: frame.function, is_control, depth };
            let on_line = self.traces.entry(frame.place.line).or_default();
            if !on_line.contains(&trace) {
                on_line.push(trace);
            }
        }
    }
}

/// An instruction whose lines tell where its loop is.
#[derive(Clone, Copy)]
struct Witness<'f> {
    chain: &'f [CodeFrame],
    is_control: bool,
}

/// A loop without any line is left out.
pub fn of(function: &MachineFunction, program: &Program) -> Vec<Site> {
    let mut bodies = vec![Vec::new(); function.loops.len()];
    for instruction in &function.instructions {
        if let Some(index) = instruction.in_loop {
            bodies[index as usize].push(instruction);
        }
    }
    let mut is_innermost = vec![true; bodies.len()];
    function.loops.iter().flatten().for_each(|outer| is_innermost[*outer as usize] = false);

    let mut sites = OrderedMap::default();
    for (index, (body, is_innermost)) in bodies.iter().zip(is_innermost).enumerate() {
        let all = witnesses(body, function, program);
        let Some(frames) = users_frames(&all) else { continue };
        let (place, depth) = (frames[0].place, frames.len() - 1);
        let beside = all.iter().filter_map(|it| frame_at(it.chain, depth));
        let beside = beside.filter(|frame| frame.function == frames[0].function);
        let lines = beside.map(|frame| frame.place.line).filter(|line| *line > 0);
        let lines = lines.sorted().collect_vec();
        let places = frames.iter().map(|frame| frame.place).collect_vec();
        // One statement of Fortran may be several loops, of which only one calls.
        let has_calls = body.iter().any(|it| matches!(it.role, Role::Call(_)));
        let site = sites.entry((places, is_innermost, has_calls)).or_insert_with(|| Site {
            loops: Vec::new(),
            place,
            written_in: frames[0].function,
            depth,
            first_line: place.line,
            middle_line: lines.get(lines.len() / 2).copied().unwrap_or(place.line),
            is_innermost,
            has_vectors: false,
            has_calls,
            traces: HashMap::default(),
        });
        site.loops.push(index as u32);
        site.first_line = site.first_line.min(lines.first().copied().unwrap_or(u32::MAX));
        site.has_vectors |= body.iter().any(|it| it.is_vector);
        all.iter().for_each(|witness| site.add(witness));
    }
    sites.into_values().collect()
}

fn frame_at(chain: &[CodeFrame], depth: usize) -> Option<&CodeFrame> {
    chain.iter().rev().nth(depth)
}

/// Leaves out the instructions whose line is of other code.
fn witnesses<'f>(
    body: &[&Instruction],
    function: &'f MachineFunction,
    program: &Program,
) -> Vec<Witness<'f>> {
    let has_line = |it: &&&Instruction| function.chain(it).iter().any(|it| it.place.line > 0);
    let best = body.iter().filter(has_line).min_set_by_key(|it| it.has_borrowed_line);
    let witness = |it: &&Instruction| Witness {
        chain: function.chain(it),
        is_control: it.role.controls_loop() && !it.has_borrowed_line,
    };
    let mut all = best.into_iter().map(witness).collect_vec();

    // GCC may give a counter that it makes up the line of an earlier loop, or of the function's head.
    let outermost = |it: &Witness| Some(it.chain.last()?.place);
    let tests = all.iter().filter(|it| it.is_control).filter_map(outermost).unique();
    let nest_of = |test: Place| Some((test.file, written::nest_around(test, program)?));
    let nests = tests.filter_map(nest_of).collect_vec();
    if !nests.is_empty() {
        let is_in_a_nest = |place: Place| {
            nests.iter().any(|(file, lines)| *file == place.file && lines.contains(&place.line))
        };
        all.retain(|it| outermost(it).is_some_and(is_in_a_nest));
    }
    all
}

/// The user's frame that a loop starts in, followed by the calls that it was inlined through.
fn users_frames<'f>(witnesses: &[Witness<'f>]) -> Option<&'f [CodeFrame]> {
    let all = witnesses.iter().map(|it| it.chain).collect_vec();
    let control = witnesses.iter().filter(|it| it.is_control).map(|it| it.chain).collect_vec();
    let depth = depth_of_loop(&all, if control.is_empty() { &all } else { &control });

    // The test of a loop is above its body, and a `break` is within it.
    let topmost = |chains: &[&'f [CodeFrame]]| {
        let from_depth =
            chains.iter().filter_map(|chain| chain.get(chain.len().checked_sub(depth + 1)?..));
        from_depth.filter(|frames| frames[0].place.line > 0).min_by_key(|frames| frames[0].place)
    };
    // A loop such as `for (;;)` has no test above its body, and starts where its code does.
    let is_above_body = |test: &&[CodeFrame]| {
        let lines = all.iter().filter_map(|chain| Some(frame_at(chain, depth)?.place.line));
        let above = lines.filter(|line| (1..test[0].place.line).contains(line)).count();
        above as f64 <= (1.0 - MOST_OF_A_LOOP) * all.len() as f64
    };
    let frames = topmost(&control).filter(is_above_body).or_else(|| topmost(&all))?;
    let users = frames.iter().position(|frame| frame.is_users());
    Some(&frames[users.unwrap_or(0)..])
}

/// How many inlined calls lead to the function that the loop is written in.
fn depth_of_loop(all: &[&[CodeFrame]], control: &[&[CodeFrame]]) -> usize {
    let is_in_one_call = |depth: &usize| {
        let call =
            |chain: &&[CodeFrame]| frame_at(chain, depth + 1).and(frame_at(chain, *depth)).copied();
        let Ok(Some(shared)) = control.iter().map(call).all_equal_value() else { return false };
        let within = all.iter().filter(|chain| call(chain) == Some(shared)).count();
        within as f64 >= MOST_OF_A_LOOP * all.len() as f64
    };
    (0..).take_while(is_in_one_call).count()
}
