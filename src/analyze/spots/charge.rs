//! Charges each part of the run to one place in the user's source.

use itertools::Itertools;
use ustr::Ustr;

use super::graph::{CallGraph, Node};
use super::last_steps::{Exit, LastSteps};
use super::ownership::Ownership;
use crate::model::{Location, OrderedMap, Place, Role, RoutineId, StackTable, symbols};

/// Cost is followed up through at most this many frames of libraries, which also ends any circle.
const LIBRARY_FRAMES: usize = 1000;
/// A smaller part of the run is not followed.
pub const NEGLIGIBLE: f64 = 1e-9;

/// What is charged.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Account {
    /// An index into the built loops.
    Loop(usize),
    /// The code outside loops, of a group of the call graph.
    Functions(usize),
    Call(Place),
}

/// A part of an account's cost.
pub struct Charge {
    /// The user's frame that it is in, or that asked for it.
    pub node: Node,
    pub routine: RoutineId,
    pub share: f64,
    /// For a call, the function that was called, if it has a name.
    pub callee: Option<Ustr>,
    pub spent: Spent,
    /// The stack has no frame for `routine`, so `node` is its caller's.
    pub is_frame_missing: bool,
}

/// Where the processor was.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Spent {
    OutsideKernel,
    /// In the kernel, which a library entered.
    InKernelForLibrary,
    /// In the kernel, entered from the frame itself, as by a page fault.
    InKernel,
}

/// Cost from outside the user's code, on its way up to the frame that asked for it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Rising {
    node: Node,
    /// The function of the frame below, and the binary that has it.
    callee: Option<Ustr>,
    object: Option<Ustr>,
    spent: Spent,
}

/// Shares are of the weight of `stacks`, which are those that `graph` was made from.
pub fn all(
    stacks: &StackTable,
    graph: &CallGraph,
    code: &Ownership,
) -> OrderedMap<Account, Vec<Charge>> {
    let mut accounts: OrderedMap<Account, Vec<Charge>> = OrderedMap::default();
    let mut rising: OrderedMap<Rising, f64> = OrderedMap::default();
    let lift = |rising: &mut OrderedMap<Rising, f64>, node: Node, spent: Spent, share: f64| {
        let &Location { function: callee, object, .. } = code.location(graph.location(node));
        for (node, part) in graph.callers(node) {
            *rising.entry(Rising { node, callee, object, spent }).or_default() += part * share;
        }
    };

    let total = stacks.total().weight;
    for ((_, location, cost), index) in
        stacks.nodes().zip(0..).filter(|((.., cost), _)| cost.weight > 0.0)
    {
        let (node, share) = (Node::Sampled(index), cost.weight / total);
        if let Some(routine) = code.owner(location) {
            let around = code.location(location).code.and_then(|it| code.built.loop_around(it));
            let account = around.map_or(Account::Functions(graph.group(location)), Account::Loop);
            accounts.entry(account).or_default().push(Charge::own(node, routine, share));
        } else if code.costs.function(location).routines.len() < 2 {
            let is_in_kernel =
                code.location(location).object.is_some_and(|it| it == Location::KERNEL);
            let spent = if is_in_kernel { Spent::InKernel } else { Spent::OutsideKernel };
            lift(&mut rising, node, spent, share);
        }
    }
    let last_steps = LastSteps::of(code);
    for _ in 0..LIBRARY_FRAMES {
        for (cost, share) in std::mem::take(&mut rising).into_iter().filter(|it| it.1 >= NEGLIGIBLE)
        {
            match asking_lines(cost, share, graph, &last_steps, code) {
                Some(lines) => {
                    for (line, charge) in lines {
                        accounts.entry(Account::Call(line)).or_default().push(charge);
                    }
                }
                None if cost.spent == Spent::InKernel => {
                    lift(&mut rising, cost.node, Spent::InKernelForLibrary, share)
                }
                None => lift(&mut rising, cost.node, cost.spent, share),
            }
        }
    }
    accounts
}

/// The parts of a whole can add up to a little more than 1.
pub fn share_of(charges: &[Charge]) -> f64 {
    charges.iter().map(|charge| charge.share).sum::<f64>().min(1.0)
}

impl Charge {
    fn own(node: Node, routine: RoutineId, share: f64) -> Self {
        Charge {
            node,
            routine,
            share,
            callee: None,
            spent: Spent::OutsideKernel,
            is_frame_missing: false,
        }
    }
}

/// `None` if the frame is a library's too.
fn asking_lines(
    cost: Rising,
    share: f64,
    graph: &CallGraph,
    last_steps: &LastSteps,
    code: &Ownership,
) -> Option<Vec<(Place, Charge)>> {
    let location = graph.location(cost.node);
    let (line, routine) = (*code.lines(location).first()?, code.routine(location)?);
    let Rising { node, callee, object, spent } = cost;
    let charge = Charge { callee, spent, ..Charge::own(node, routine, share) };

    let role = code.role(location).filter(|_| spent != Spent::InKernel);
    let Some(Role::Call(Some(called))) = role else {
        return Some(vec![(line, charge)]);
    };
    // A function that jumps to a library as its last step has no frame. Nor has the caller of a
    // leaf, in a stack that was walked by frame pointers.
    let skipped = code.program.find_symbol(called, line.file, Some(code.program.routine(routine)));
    let skipped =
        skipped.filter(|id| code.is_users(*id) && code.is_loaded(*id) && callee != Some(called));
    // Nothing runs below a function that calls nothing, so this is the stub that leads to it.
    let may_be_a_stub = callee.is_none() && object == code.location(location).object;
    if may_be_a_stub && skipped.is_some_and(|id| calling_lines(id, code).next().is_none()) {
        let stub = format!("{}@plt", symbols::in_a_sentence(&called));
        return Some(vec![(line, Charge { callee: Some(stub.into()), ..charge })]);
    }
    let mut exits = skipped
        .map_or(Vec::new(), |id| last_steps.exits(code.program.routine(id).identity, callee));
    if exits.is_empty() {
        exits.extend(skipped.and_then(|id| likely_exit(id, code)));
    }
    if exits.is_empty() {
        // The name that the source uses says more than that of the variant that the library chose.
        return Some(vec![(line, Charge { callee: Some(called), ..charge })]);
    }
    let charges = exits.into_iter().map(|Exit { routine, line, part }| {
        (line, Charge { routine, share: part * share, is_frame_missing: true, ..charge })
    });
    Some(charges.collect())
}

/// Where the counts do not tell, it is the line of a routine's calls, if they share one, or else its first line.
fn likely_exit(routine: RoutineId, code: &Ownership) -> Option<Exit> {
    let only = calling_lines(routine, code).dedup().exactly_one().ok().flatten();
    let only = only.filter(|it| !code.program.is_library(*it));
    let line = only.or(code.program.routine(routine).place)?;
    Some(Exit { routine, line: Place { column: 0, ..line }, part: 1.0 })
}

/// The line of each call that a routine makes, and of each jump out of it.
fn calling_lines(routine: RoutineId, code: &Ownership) -> impl Iterator<Item = Option<Place>> {
    let functions =
        code.built.functions_of(routine).iter().map(|it| &code.built.functions[*it].code);
    functions.flat_map(|function| {
        let calls = function.instructions.iter().filter(|instruction| {
            let leaves = instruction.targets.iter().any(|it| function.position_of(*it).is_none());
            matches!(instruction.role, Role::Call(_)) || leaves && instruction.ends_path
        });
        calls.map(|call| function.line_of(call))
    })
}
