//! Puts together what the disassembler, the control flow and DWARF say about a function.

use object::Architecture;
use rayon::prelude::*;
use ustr::Ustr;

use super::debug::{DebugFile, Lines, NO_LINES, ThenAndNow};
use super::decoded::{Decoded, Extras, Flow};
use super::failures::Failure;
use super::program::{Program, Symbol};
use super::{arm, digest, flow, x86};
use crate::discover::Origin;
use crate::model::{Chain, CodeFrame, Instruction, MachineFunction, OrderedSet, Role};
use crate::support::limits;

/// How much code is searched for the call that a failed check leads to, after each jump.
const FAILURE_BYTES: usize = 96;
const FAILURE_JUMPS: usize = 3;

/// Which instructions get their source lines, besides the first.
pub enum Detail {
    /// Those in a loop.
    Loops,
    /// Also the calls, and the instructions that hold these addresses, which are in order.
    Sampled(Vec<u64>),
    /// Every instruction, which then also has its operation.
    All { with_text: bool },
}

/// One binary that is being read.
pub struct Reading<'r> {
    pub program: &'r Program<'r>,
    pub debug: &'r DebugFile,
    /// Its path in the report.
    pub name: Ustr,
    pub origin: &'r Origin<'r>,
    pub moved: Option<ThenAndNow<'r>>,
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

    fn decode(&self, code: &[u8], start: u64, extras: Extras) -> Option<Vec<Decoded>> {
        match self.program.architecture {
            Architecture::X86_64 => Some(x86::decode(code, start, self.program, extras)),
            Architecture::Aarch64 => Some(arm::decode(code, start, self.program, extras)),
            _ => None,
        }
    }

    /// The failure that the code at `address` leads to without any further choice. That code may lie
    /// in the function's cold part.
    fn failure_at(&self, mut address: u64) -> Option<Failure> {
        for _ in 0..FAILURE_JUMPS {
            let bytes = self.program.bytes_from(address);
            let bytes = &bytes[..bytes.len().min(FAILURE_BYTES)];
            let code = self.decode(bytes, address, Extras::default())?;
            match code.iter().find(|it| !matches!(it.flow, Flow::Next | Flow::Padding))?.flow {
                Flow::Jump(target) => address = target,
                Flow::Fail(failure) => return Some(failure),
                _ => return None,
            }
        }
        None
    }

    /// `ways` are the two addresses that a branch may lead to.
    fn is_bounds_check(&self, ways: [u64; 2], chain: &[CodeFrame]) -> bool {
        let is_indexing = chain.first().is_some_and(|frame| {
            // `ix` is `operator[]` in a mangled name.
            let is_subscript = |name: Ustr| name == "operator[]" || name.contains("ixE");
            frame.function.is_some_and(is_subscript)
        });
        ways.into_iter().any(|way| match self.failure_at(way) {
            Some(Failure::BadIndex) => true,
            Some(Failure::Assertion) => is_indexing,
            Some(Failure::Other) | None => false,
        })
    }

    fn function(
        &self,
        symbol: Symbol,
        detail: &Detail,
        lines: &mut Lines,
    ) -> Option<MachineFunction> {
        let bytes = self.program.code_of(symbol).filter(|it| it.len() <= limits::FUNCTION_BYTES)?;
        let extras = match *detail {
            Detail::All { with_text } => Extras { text: with_text, operation: true },
            _ => Extras::default(),
        };
        let code = self.decode(bytes, symbol.address, extras)?;
        let loops = flow::loops(&code);
        let ends: Vec<u64> =
            code.iter().skip(1).map(|next| next.address).chain([symbol.end]).collect();
        let mut chains = OrderedSet::from_iter([Chain::default()]);
        let parts = code.into_iter().zip(loops.instructions).zip(ends);
        let (mut last_loop, mut borrowed_row) = (None, 0..0);
        let instructions = parts.map(|((decoded, (in_loop, role)), end)| {
            let Decoded { address, flow, is_vector, uses_stack, shape, text, operation } = decoded;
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
            if std::mem::replace(&mut last_loop, in_loop) != in_loop {
                let row = in_loop.and_then(|_| lines.row(address));
                borrowed_row = row.filter(|row| row.start < address).unwrap_or_default();
            }
            let is_bounds_check = matches!(flow, Flow::Branch(target)
                if role.controls_loop() && self.is_bounds_check([target, end], &chains[chain as usize]));
            Instruction {
                address,
                chain,
                in_loop,
                role,
                targets: flow.targets().into(),
                ends_path: !flow.goes_on(),
                is_padding: flow == Flow::Padding,
                is_bounds_check,
                has_borrowed_line: borrowed_row.contains(&address),
                is_vector,
                uses_stack,
                shape,
                text,
                operation,
            }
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
            aliases: self.program.aliases_of(symbol).collect(),
            digest: Some(digest::of(symbol, bytes, self.program)),
            instructions,
            chains,
            loops: loops.outer,
            headers: loops.headers,
        })
    }
}
