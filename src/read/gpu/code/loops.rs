//! Makes a kernel's code of its statements: finds its loops, and gives each instruction its line.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::{Control, Position, Statement, is_in_label, parts};
use crate::model::{Assembly, GpuInstruction, GpuLoop, KernelCode, Place, Role, Work};
use crate::read::binary::decoded::{Decoded, Flow};
use crate::read::binary::flow;

/// A longer loop around a compare-and-swap does other work, and is no retry.
const RETRY_INSTRUCTIONS: usize = 40;

pub fn assemble(
    assembly: Assembly,
    statements: Vec<Statement>,
    mut place_of: impl FnMut(Position) -> Option<Place>,
) -> KernelCode {
    let targets = targets(&statements);
    let decoded =
        statements.iter().zip(&targets).zip(0..).map(|((statement, targets), address)| {
            Decoded::bare(address, flow_of(statement.control, targets))
        });
    let found = flow::loops(&decoded.collect_vec());
    let mut in_loops = found.instructions.iter().map(|(in_loop, _)| *in_loop).collect_vec();
    put_callees_in_their_callers_loops(&statements, &targets, &mut in_loops);

    let jumped_to: HashSet<(usize, &str)> = targets.iter().flatten().copied().collect();
    let labels = statements.iter().enumerate().map(|(index, statement)| {
        let used = statement.labels.iter().filter(|label| jumped_to.contains(&(index, label)));
        used.cloned().reduce(|all, label| format!("{all}: {label}").into())
    });
    let labels = labels.collect_vec();
    let retried = retried(&statements, &in_loops);
    let instructions = itertools::izip!(statements, labels, &in_loops, 0..).map(
        |(statement, label, in_loop, index)| {
            let work = match statement.work {
                Some(Work::AtomicLoop) if !retried.contains(&index) => Some(Work::Atomic),
                work => work,
            };
            let place = place_of(statement.position);
            GpuInstruction { label, text: statement.text, place, in_loop: *in_loop, work }
        },
    );
    let instructions = instructions.collect_vec();

    // A loop is at the line of its last jump back, or else at its first line.
    let mut loops = found.outer.iter().map(|&outer| GpuLoop { outer, place: None }).collect_vec();
    for (instruction, (in_loop, role)) in instructions.iter().zip(&found.instructions) {
        let (Some(index), Some(place)) = (in_loop, instruction.place) else { continue };
        let known = &mut loops[*index as usize].place;
        if known.is_none() || *role == Role::BackEdge {
            *known = Some(place);
        }
    }
    KernelCode { assembly, instructions, loops, is_public: true }
}

/// The compare-and-swaps in a short loop that goes on to test what they returned.
fn retried(statements: &[Statement], in_loops: &[Option<u32>]) -> HashSet<usize> {
    let sizes = in_loops.iter().flatten().counts();
    let swaps = statements.iter().positions(|statement| statement.work == Some(Work::AtomicLoop));
    let is_retried = |index: &usize| {
        let (_, opcode, operands) = parts(&statements[*index].text);
        // In SASS, a predicate comes before the result.
        let result =
            operands.split(", ").find(|operand| !operand.starts_with('P')).unwrap_or_default();
        let mut later = (*index + 1..statements.len())
            .take(RETRY_INSTRUCTIONS)
            .filter(|it| in_loops[*it] == in_loops[*index]);
        let tests_it = |later: usize| {
            let (_, opcode, operands) = parts(&statements[later].text);
            ["setp", "SETP", "_cmp"].iter().any(|it| opcode.contains(it))
                && operands.split(", ").any(|it| it.trim_end_matches(".reuse") == result)
        };
        in_loops[*index].is_some_and(|own| sizes[&own] <= RETRY_INSTRUCTIONS)
            && (opcode.contains(".SPIN") || result != "RZ" && later.any(tests_it))
    };
    swaps.filter(is_retried).collect()
}

/// For each statement, the statements that it may go to, with their labels.
fn targets(statements: &[Statement]) -> Vec<Vec<(usize, &str)>> {
    let mut defined: HashMap<&str, Vec<usize>> = HashMap::default();
    for (index, statement) in statements.iter().enumerate() {
        statement.labels.iter().for_each(|label| defined.entry(label).or_default().push(index));
    }
    let each = statements.iter().enumerate().map(|(index, statement)| {
        if matches!(statement.control, Control::Next | Control::Stop) {
            return Vec::new();
        }
        // PTX's inline assembly defines its labels again at each use.
        let nearest = |word| {
            let all = defined.get(word)?;
            let after = all.partition_point(|it| *it <= index);
            let around = all[after.saturating_sub(1)..].iter().take(2);
            Some((*around.min_by_key(|it| it.abs_diff(index))?, word))
        };
        statement.text.split(|letter| !is_in_label(letter)).filter_map(nearest).collect()
    });
    each.collect()
}

fn flow_of(control: Control, targets: &[(usize, &str)]) -> Flow {
    let addresses = targets.iter().map(|(index, _)| *index as u64).collect_vec();
    match (control, &addresses[..]) {
        (Control::Stop, _) => Flow::Stop,
        (Control::Jump, _) => Flow::Switch(addresses),
        (Control::Branch | Control::Call, [target, ..]) => Flow::Branch(*target),
        _ => Flow::Next,
    }
}

/// ptxas puts a function that it did not inline after its caller, under a label that starts with `$`.
fn put_callees_in_their_callers_loops(
    statements: &[Statement],
    targets: &[Vec<(usize, &str)>],
    in_loops: &mut [Option<u32>],
) {
    let starts_a_function = |it: &Statement| it.labels.iter().any(|label| label.starts_with('$'));
    let mut moved = HashSet::default();
    for call in statements.iter().positions(|statement| statement.control == Control::Call) {
        let (Some(around), Some(&(start, _))) = (in_loops[call], targets[call].first()) else {
            continue;
        };
        if moved.insert(start) {
            let length =
                1 + statements[start + 1..].iter().take_while(|it| !starts_a_function(it)).count();
            in_loops[start..start + length]
                .iter_mut()
                .for_each(|own| _ = own.get_or_insert(around));
        }
    }
}
