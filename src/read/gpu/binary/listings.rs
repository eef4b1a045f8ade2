//! Gives a kernel its code as text, and its spills their lines.

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use super::super::code::{self, Function, Position};
use super::users_lines::UsersLines;
use crate::model::{
    Amount, Assembly, Message, Metric, Place, Quality, Remark, Routine, Vendor, dialect,
};
use crate::read::wording::arg;

/// The routine must have its place.
pub fn add(routine: &mut Routine, assembly: Assembly, function: Function, lines: &mut UsersLines) {
    let Function { statements, chains, .. } = function;
    let mut of_chains = HashMap::default();
    let mut code = code::assemble(assembly, statements, |position| match position {
        Position::Offset(offset) => lines.at_offset(offset),
        Position::Chain(index) => {
            *of_chains.entry(&chains[index]).or_insert_with(|| lines.of_chain(&chains[index]))
        }
        Position::Unknown => None,
    });
    code.is_public = routine.place.is_none_or(|place| !lines.origin.is_withheld(place.file));
    if let Some(gpu) = routine.gpu_mut() {
        gpu.code.push(code);
    }
}

/// Counts the spills in a routine's machine code that are inside a loop.
pub fn count_spills_in_loops(routine: &mut Routine, quality: Quality) {
    let Some(code) = routine.gpu().and_then(|gpu| gpu.machine_code()) else { return };
    let count = code.spills().filter(|spill| spill.in_loop.is_some()).count();
    routine.metrics.set(Metric::SpillsInLoops, Amount { quality, ..Amount::count(count as u64) });
}

/// `lines` has an entry for each spill.
pub fn add_spill_remarks(routine: &mut Routine, lines: impl Iterator<Item = Place>) {
    let pass =
        if routine.vendor() == Some(Vendor::Amd) { dialect::AMD_ASSEMBLY } else { dialect::PTXAS };
    for (count, place) in lines.sorted().dedup_with_count() {
        let message = Message::new(&[
            arg("NumInstructions", &count.to_string()),
            arg("String", " of this line's instructions spill or reload a register"),
        ]);
        let [kind, pass, name] = ["Missed", pass, dialect::SPILLS_AT_LINE].map(Ustr::from);
        routine.remarks.push(Remark::new(kind, pass, name, Some(place), message));
    }
}
