//! The longest chain of operations that a loop carries from each iteration to the next.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::region::Region;
use crate::model::{Operation, Registers};

/// The loop's usual path is run this often. The chain shows as the growth over the second half.
const ROUNDS: usize = 8;

#[derive(Default)]
pub struct Chain {
    /// For each iteration.
    pub cycles: f64,
    /// The instructions of one iteration, in the order in which they wait for each other.
    pub links: Vec<Link>,
}

impl Chain {
    /// The first of its dependent loads.
    pub fn first_load(&self) -> Option<usize> {
        self.links.iter().find(|link| link.waits_for == Input::Address).map(|link| link.position)
    }
}

#[derive(Clone, Copy)]
pub struct Link {
    pub position: usize,
    pub waits_for: Input,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    Register,
    /// It loads from an address that the link before it gave.
    Address,
    /// It loads what the link before it stored.
    Stored,
}

/// The cycles that an instruction takes, given what it waits for.
pub type Latency<'l> = &'l dyn Fn(Link) -> f64;

/// One instruction in one round.
struct Step {
    link: Link,
    round: usize,
    finish: f64,
    /// The step that it waited for longest.
    after: Option<usize>,
}

/// The instructions of one iteration that takes the most usual way at each branch. It passes once
/// through any inner loop on that way.
pub fn usual_path(region: &Region) -> Option<Vec<usize>> {
    let header = region.start().filter(|_| region.machine_loop.is_some())?;
    let choices = |from: usize| {
        let inside = region.code.successors(from).filter(|to| region.holds(*to));
        let times = |to: &usize| region.flow(from, *to).unwrap_or(region.count(*to).executed);
        inside.sorted_by_key(times).collect_vec()
    };
    let (mut path, mut seen) = (vec![(header, choices(header))], HashSet::default());
    loop {
        match path.last_mut()?.1.pop() {
            Some(next) if next == header => return Some(path.into_iter().map(|it| it.0).collect()),
            Some(next) if seen.insert(next) => path.push((next, choices(next))),
            Some(_) => {}
            None => _ = path.pop(),
        }
    }
}

/// Runs `path` on a processor that could start any number of instructions at once.
pub fn longest(region: &Region, path: &[usize], latency: Latency) -> Chain {
    let operations = path.iter().filter_map(|it| Some((*it, region.operation(*it)?))).collect_vec();
    let mut machine = Machine { written: region.written, ..Machine::default() };
    for round in 0..ROUNDS {
        operations
            .iter()
            .for_each(|(position, operation)| machine.run(*position, operation, round, latency));
    }

    let steps = &machine.steps;
    let (half, last_round) = (ROUNDS / 2 * operations.len(), (ROUNDS - 1) * operations.len());
    let growth =
        |index: usize| (steps[index].finish - steps[index - half].finish) / (ROUNDS / 2) as f64;
    let Some(slowest) = (last_round..steps.len()).max_by(|a, b| growth(*a).total_cmp(&growth(*b)))
    else {
        return Chain::default();
    };
    // The last rounds may also hold steps that only use the chain's result.
    let waited_for = std::iter::successors(Some(&steps[slowest]), |step| Some(&steps[step.after?]));
    let mut links =
        waited_for.filter(|step| step.round == ROUNDS / 2).map(|step| step.link).collect_vec();
    links.reverse();
    Chain { cycles: growth(slowest), links }
}

#[derive(Default)]
struct Machine {
    steps: Vec<Step>,
    /// The step that last wrote each register, and each address that is the same in every iteration.
    registers: HashMap<u32, usize>,
    memory: HashMap<(Registers, i64), usize>,
    /// The registers that the loop changes.
    written: Registers,
}

impl Machine {
    fn run(&mut self, position: usize, operation: &Operation, round: usize, latency: Latency) {
        let fixed = operation.access.filter(|access| access.registers & self.written == 0);
        let load = operation.access.filter(|access| access.is_read);
        let writers = |registers: Registers| {
            bits(registers).filter_map(|it| self.registers.get(&it).copied())
        };
        let stored = fixed
            .filter(|it| it.is_read)
            .and_then(|it| self.memory.get(&(it.registers, it.offset)));
        let inputs = itertools::chain!(
            writers(operation.reads).map(|step| (step, Input::Register)),
            writers(load.map_or(0, |it| it.registers)).map(|step| (step, Input::Address)),
            stored.map(|step| (*step, Input::Stored)),
        );
        let ways = inputs.map(|(before, waits_for)| {
            let link = Link { position, waits_for };
            Step {
                link,
                round,
                finish: self.steps[before].finish + latency(link),
                after: Some(before),
            }
        });
        let link = Link { position, waits_for: Input::Register };
        let at_once = Step { link, round, finish: 0.0, after: None };
        let step = ways.max_by(|a, b| a.finish.total_cmp(&b.finish)).unwrap_or(at_once);

        let index = self.steps.len();
        self.steps.push(step);
        self.registers.extend(bits(operation.writes).map(|register| (register, index)));
        self.memory
            .extend(fixed.filter(|it| it.is_written).map(|it| ((it.registers, it.offset), index)));
    }
}

fn bits(registers: Registers) -> impl Iterator<Item = u32> {
    let without_lowest = |rest: &Registers| Some(rest & rest.wrapping_sub(1));
    let rests = std::iter::successors(Some(registers), without_lowest);
    rests.take_while(|rest| *rest != 0).map(Registers::trailing_zeros)
}

/// Whether the address of the access at `position` is made from a value that the same iteration loaded
/// from an address that changes.
pub fn is_indirect(region: &Region, path: &[usize], position: usize) -> bool {
    let (mut loaded, written): (Registers, _) = (0, region.written);
    for (at, operation) in path.iter().filter_map(|it| Some((*it, region.operation(*it)?))) {
        if at == position {
            return operation.access.is_some_and(|access| access.registers & loaded != 0);
        }
        let loads = operation.access.is_some_and(|it| it.is_read && it.registers & written != 0);
        match loads || operation.reads & loaded != 0 {
            true => loaded |= operation.writes,
            false => loaded &= !operation.writes,
        }
    }
    false
}
