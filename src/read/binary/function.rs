//! Puts together what the disassembler, the control flow and DWARF say about a function.

use object::Architecture;
use rayon::prelude::*;
use ustr::Ustr;

use super::debug::{DebugFile, Lines, Moved, NO_LINES};
use super::decoded::{Decoded, Flow};
use super::program::{Program, Symbol};
use super::{arm, flow, x86};
use crate::discover::Origin;
use crate::model::{Chain, Instruction, MachineFunction, OrderedSet, Role};
use crate::support::limits;

/// Which instructions get their source lines, besides the first.
pub enum Detail {
    /// Those in a loop.
    Loops,
    /// Also the calls, and the instructions that hold these addresses, which are in order.
    Sampled(Vec<u64>),
    All {
        with_text: bool,
    },
}

/// One binary that is being read.
pub struct Reading<'r> {
    pub program: &'r Program<'r>,
    pub debug: &'r DebugFile,
    /// Its path in the report.
    pub name: Ustr,
    pub origin: &'r Origin<'r>,
    pub moved: Option<&'r Moved>,
}

impl Reading<'_> {
    /// The wanted functions, in their order. `None` for one whose code is not in the file.
    pub fn functions(&self, wanted: &[(Symbol, Detail)]) -> Vec<Option<MachineFunction>> {
        // Neighbours share a compilation unit, which each thread has to parse for itself.
        let share = wanted.len().div_ceil(rayon::current_num_threads()).max(1);
        let shares = wanted.par_chunks(share).flat_map_iter(|wanted| {
            let mut lines = self.debug.open(self.origin, self.moved).ok();
            let functions = wanted
                .iter()
                .map(|(symbol, detail)| self.function(*symbol, detail, lines.as_mut()?));
            functions.collect::<Vec<_>>()
        });
        shares.collect()
    }

    /// Finishes a sentence such as "gives no loops, because".
    pub fn why_no_lines(&self) -> String {
        match (self.debug.open(self.origin, None), self.program.architecture) {
            (Err(reason), _) => reason,
            (_, Architecture::X86_64 | Architecture::Aarch64) => NO_LINES.to_owned(),
            _ => "only x86-64 and AArch64 code is read".to_owned(),
        }
    }

    fn decode(&self, symbol: Symbol, with_text: bool) -> Option<Vec<Decoded>> {
        let code =
            self.program.code_of(symbol).filter(|code| code.len() <= limits::FUNCTION_BYTES)?;
        match self.program.architecture {
            Architecture::X86_64 => {
                Some(x86::decode(code, symbol.address, self.program, with_text))
            }
            Architecture::Aarch64 => {
                Some(arm::decode(code, symbol.address, self.program, with_text))
            }
            _ => None,
        }
    }

    fn function(
        &self,
        symbol: Symbol,
        detail: &Detail,
        lines: &mut Lines,
    ) -> Option<MachineFunction> {
        let code = self.decode(symbol, matches!(detail, Detail::All { with_text: true }))?;
        let loops = flow::loops(&code);
        let ends: Vec<u64> =
            code.iter().skip(1).map(|next| next.address).chain([symbol.end]).collect();
        let mut chains = OrderedSet::from_iter([Chain::default()]);
        let parts = code.into_iter().zip(loops.instructions).zip(ends);
        let instructions = parts.map(|((decoded, (in_loop, role)), end)| {
            let Decoded { address, flow, is_vector, uses_stack, text } = decoded;
            let role = if let Flow::Call(callee) = flow { Role::Call(callee) } else { role };
            let is_wanted = address == symbol.address
                || in_loop.is_some()
                || match detail {
                    Detail::Loops => false,
                    Detail::Sampled(sampled) => {
                        let next = sampled.get(sampled.partition_point(|sample| *sample < address));
                        matches!(role, Role::Call(_)) || next.is_some_and(|sample| *sample < end)
                    }
                    Detail::All { .. } => true,
                };
            let chain =
                if is_wanted { chains.insert_full(lines.chain(address)).0 as u32 } else { 0 };
            Instruction { address, chain, in_loop, role, is_vector, uses_stack, text }
        });
        let mut instructions: Vec<Instruction> = instructions.collect();
        if let Detail::Loops = detail {
            instructions
                .retain(|instruction| instruction.chain != 0 || instruction.in_loop.is_some());
            instructions.shrink_to_fit();
        }
        let (binary, chains) = (self.name, chains.into_iter().collect());
        Some(MachineFunction {
            binary,
            symbol: symbol.name,
            instructions,
            chains,
            loops: loops.outer,
        })
    }
}
