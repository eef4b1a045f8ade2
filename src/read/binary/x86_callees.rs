//! rustc calls another crate's function through a slot, and often loads that into a register first.
//! Such a call has one callee, although it looks like one through a pointer.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};
use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind};
use itertools::Itertools;

/// How many instructions are searched for the loads of one call.
const SEARCHED: usize = 1000;

pub struct Loads<'l> {
    instructions: &'l [Instruction],
    /// By address, the indices of the instructions that jump there.
    jumps: OnceCell<HashMap<u64, Vec<usize>>>,
}

impl<'l> Loads<'l> {
    pub fn new(instructions: &'l [Instruction]) -> Self {
        Loads { instructions, jumps: OnceCell::new() }
    }

    /// The load that fills the register of the call at `index`, if every way there has one of the same slot.
    pub fn for_call(&self, index: usize) -> Option<&'l Instruction> {
        let call =
            Some(&self.instructions[index]).filter(|it| it.op0_kind() == OpKind::Register)?;
        let mut effects = InstructionInfoFactory::new();
        let (mut pending, mut seen, mut loads) =
            (self.before(index)?, HashSet::default(), Vec::new());
        while let Some(position) = pending.pop() {
            if !seen.insert(position) {
                continue;
            }
            let instruction = &self.instructions[position];
            let writes_it = effects.info(instruction).used_registers().iter().any(|used| {
                used.register().full_register() == call.op0_register()
                    && !matches!(used.access(), OpAccess::Read | OpAccess::CondRead)
            });
            if writes_it {
                let is_load = instruction.mnemonic() == Mnemonic::Mov
                    && instruction.is_ip_rel_memory_operand();
                loads.push(is_load.then_some(instruction)?);
            } else if position == 0 || seen.len() > SEARCHED {
                return None;
            } else {
                pending.extend(self.before(position)?);
            }
        }
        loads.into_iter().unique_by(|load| load.ip_rel_memory_address()).exactly_one().ok()
    }

    /// The instructions that can run just before one. `None` if only a jump table leads there.
    fn before(&self, index: usize) -> Option<Vec<usize>> {
        use FlowControl::*;
        let jumps = self.jumps.get_or_init(|| {
            let all = self.instructions.iter().enumerate();
            let jumps = all.filter(|(_, it)| {
                matches!(it.flow_control(), ConditionalBranch | UnconditionalBranch)
            });
            jumps
                .map(|(from, it)| (it.near_branch_target(), from))
                .into_group_map()
                .into_iter()
                .collect()
        });
        let above = index.checked_sub(1).filter(|above| {
            matches!(
                self.instructions[*above].flow_control(),
                Next | ConditionalBranch | Call | IndirectCall
            )
        });
        let instruction = &self.instructions[index];
        let ways = jumps.get(&instruction.ip()).into_iter().flatten().copied().chain(above);
        let is_padding = instruction.mnemonic() == Mnemonic::Nop;
        Some(ways.collect_vec()).filter(|ways| !ways.is_empty() || is_padding)
    }
}

#[cfg(test)]
mod tests {
    use iced_x86::{Decoder, DecoderOptions};

    use super::*;

    fn slot_of_last_call(code: &[&[u8]]) -> Option<u64> {
        let bytes = code.concat();
        let instructions = Decoder::new(64, &bytes, DecoderOptions::NONE).into_iter().collect_vec();
        let call = instructions.iter().rposition(|it| it.mnemonic() == Mnemonic::Call)?;
        Some(Loads::new(&instructions).for_call(call)?.ip_rel_memory_address())
    }

    #[test]
    fn a_register_that_only_a_slot_fills_has_one_callee() {
        // mov 0x100(%rip), %rbx; call *%rbx; mov (%rax), %rbx; jne back by a number of bytes
        let (load, call, other) = (b"\x48\x8b\x1d\0\x01\0\0", b"\xff\xd3", b"\x48\x8b\x18");
        assert_eq!(slot_of_last_call(&[load, call, b"\x75\xfc"]), Some(0x107));
        assert_eq!(slot_of_last_call(&[load, call, other, b"\x75\xf9"]), None);
        assert_eq!(slot_of_last_call(&[b"\x75\x07", load, call]), None);
        // jmp over a case of a jump table, which is one `cld`, or over padding
        assert_eq!(slot_of_last_call(&[load, b"\xeb\x01\xfc", call]), None);
        assert_eq!(slot_of_last_call(&[load, b"\xeb\x01\x90", call]), Some(0x107));
    }
}
