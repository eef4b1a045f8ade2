//! Describes the blocks of machine code that a workload ran, and their neighbours that it did not.

use itertools::Itertools;

use super::{Block, Entry, ListedInstruction};
use crate::analyze::Evidence;
use crate::analyze::built::JoinedVerdict;
use crate::analyze::costs::CodeCounts;
use crate::analyze::loops::SourceLoop;
use crate::model::{Instruction, OrderedMap, Outcome, Phrase, Role, RoutineId, symbols};

/// A block keeps its disassembly if it has this share of the run, with what it asks of libraries.
const LISTED_SHARE: f64 = 0.0002;
/// A longer block keeps only the instructions that ran most.
const LISTED_INSTRUCTIONS: usize = 400;

/// An index into the built functions, and one of that function's loops.
pub type BlockKey = (usize, Option<u32>);

/// `owner_of` gives a block's function, and the line of its loop. The run has `total` instructions.
pub fn all<K>(
    mut entries: OrderedMap<BlockKey, OrderedMap<K, Entry>>,
    executed: &CodeCounts,
    total: u64,
    mut owner_of: impl FnMut(BlockKey) -> Option<(usize, Option<u32>)>,
    loops: &[SourceLoop],
    Evidence { program, built, .. }: Evidence,
) -> OrderedMap<BlockKey, Block> {
    let mut blocks = OrderedMap::default();
    for index in entries.keys().map(|key| key.0).sorted().dedup().collect_vec() {
        let function = &built.functions[index];
        let count = |position| executed.at(index, position).executed;
        let mut bodies: OrderedMap<Option<u32>, Vec<(&Instruction, u64)>> = OrderedMap::default();
        for (position, instruction) in function.code.instructions.iter().enumerate() {
            if !instruction.is_padding {
                bodies.entry(instruction.in_loop).or_default().push((instruction, count(position)));
            }
        }
        for (in_loop, body) in bodies {
            let Some((owner, loop_line)) = owner_of((index, in_loop)) else { continue };
            let entries = entries.swap_remove(&(index, in_loop)).unwrap_or_default();
            let entries = entries.into_values().collect_vec();
            let cost: f64 = entries.iter().map(|entry| entry.executed as f64).sum();
            let is_hot = cost >= LISTED_SHARE * total as f64;
            let built_loop = function.nest(in_loop).next().map(|it| &built.loops[it]);
            let verdict = built_loop.and_then(|found| found.verdict.as_ref());
            let start = in_loop.map_or(Some(0), |it| function.code.header_of(it));
            let routine = function.routine.filter(|id| !program.routine(*id).has_no_records());
            let block = Block {
                owner,
                routine: routine.map(|id| id.0),
                loop_line,
                outer: None,
                digest: body.iter().filter_map(|(it, _)| it.shape).fold(0, u32::wrapping_add),
                size: body.len() as u32,
                runs: start.map_or(0, count),
                is_vectorized: verdict.map(|verdict| verdict.outcome == Outcome::Applied),
                has_serial_sum: (verdict.zip(routine))
                    .is_some_and(|(it, id)| loops[it.source_loop].has_serial_sum(id)),
                verdict: verdict.filter(|_| is_hot).map(|it| with_reason(it, routine, loops)),
                entries,
                listing: if is_hot { listing(&body) } else { Vec::new() },
            };
            blocks.insert((index, in_loop), block);
        }
    }
    for (position, (index, in_loop)) in blocks.keys().copied().enumerate().collect_vec() {
        let outer = in_loop.map(|it| (index, built.functions[index].code.loops[it as usize]));
        blocks[position].outer = outer.and_then(|key| blocks.get_index_of(&key));
    }
    blocks
}

/// The verdict, with the compiler's own words for the hardest obstacle.
fn with_reason(
    verdict: &JoinedVerdict,
    routine: Option<RoutineId>,
    loops: &[SourceLoop],
) -> Phrase {
    let refused_in = routine.filter(|_| verdict.outcome == Outcome::Missed);
    let obstacle = refused_in.and_then(|id| loops[verdict.source_loop].obstacles_in(id).first());
    verdict.words.without_links().and(Phrase(obstacle.map(|it| it.quote()).into_iter().collect()))
}

fn listing(body: &[(&Instruction, u64)]) -> Vec<ListedInstruction> {
    let mut counts = body.iter().map(|(_, executed)| *executed).sorted().rev();
    // Instructions that ran equally often belong together, so the cut does not divide them.
    let first_left_out = counts.clone().nth(LISTED_INSTRUCTIONS);
    let least =
        first_left_out.map_or(0, |count| counts.next().unwrap_or(0).min(count.saturating_add(1)));
    let kept = body.iter().filter(|(_, executed)| *executed >= least).take(LISTED_INSTRUCTIONS);
    let listed = kept.map(|&(it, executed)| Some(ListedInstruction { text: text(it)?, executed }));
    listed.collect::<Option<_>>().unwrap_or_default()
}

/// With a name or a direction in place of an address of code.
fn text(instruction: &Instruction) -> Option<String> {
    let text = instruction.text.as_deref()?;
    let target = match (instruction.role, &instruction.targets[..]) {
        (Role::Call(Some(callee)), _) => symbols::names(&callee).1,
        (_, [target]) if *target <= instruction.address => "(back)".to_owned(),
        (_, [_]) => "(forward)".to_owned(),
        _ => return Some(text.to_owned()),
    };
    // The target is the last operand.
    let start = text.rfind([' ', '\t']).map_or(text.len(), |space| space + 1);
    Some(format!("{}{target}", &text[..start]))
}
