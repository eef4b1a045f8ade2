//! Where in the source each loop of a function's machine code is.

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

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
    /// The first line of its code in the function that `place` is in.
    pub first_line: u32,
    pub is_innermost: bool,
    pub has_vectors: bool,
    pub has_calls: bool,
    /// By line, every frame of its instructions. Those of its inner loops are left out.
    traces: HashMap<u32, Vec<Trace>>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Trace {
    pub place: Place,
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

    fn add(&mut self, instruction: &Instruction, chain: &[CodeFrame]) {
        self.has_vectors |= instruction.is_vector;
        self.has_calls |= matches!(instruction.role, Role::Call(_));
        for (depth, frame) in chain.iter().rev().enumerate() {
            let trace =
                Trace { place: frame.place, is_control: instruction.role.controls_loop(), depth };
            let on_line = self.traces.entry(frame.place.line).or_default();
            if !on_line.contains(&trace) {
                on_line.push(trace);
            }
        }
    }
}

/// A loop without any line is left out.
pub fn of(function: &MachineFunction) -> Vec<Site> {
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
        let Some(frames) = users_frames(body, function) else { continue };
        let place = frames[0].place;
        let places = frames.iter().map(|frame| frame.place).collect_vec();
        let site = sites.entry((places, is_innermost)).or_insert_with(|| Site {
            loops: Vec::new(),
            place,
            written_in: frames[0].function,
            first_line: place.line,
            is_innermost,
            has_vectors: false,
            has_calls: false,
            traces: HashMap::default(),
        });
        site.loops.push(index as u32);
        for instruction in body {
            let chain = function.chain(instruction);
            site.add(instruction, chain);
            let beside = frame_at(chain, frames.len() - 1)
                .filter(|frame| frame.function == frames[0].function);
            let line = beside.map(|frame| frame.place.line).filter(|line| *line > 0);
            site.first_line = site.first_line.min(line.unwrap_or(u32::MAX));
        }
    }
    sites.into_values().collect()
}

fn frame_at(chain: &[CodeFrame], depth: usize) -> Option<&CodeFrame> {
    chain.iter().rev().nth(depth)
}

/// The user's frame that a loop starts in, followed by the calls that it was inlined through.
fn users_frames<'f>(
    body: &[&Instruction],
    function: &'f MachineFunction,
) -> Option<&'f [CodeFrame]> {
    let chains = |only_control: bool| {
        let chosen =
            body.iter().filter(|instruction| !only_control || instruction.role.controls_loop());
        let chains = chosen.map(|instruction| function.chain(instruction));
        chains.filter(|chain| chain.iter().any(|frame| frame.place.line > 0)).collect_vec()
    };
    let (all, control) = (chains(false), chains(true));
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
