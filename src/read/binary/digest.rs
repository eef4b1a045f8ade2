//! A digest of a function's machine code that stays the same when a link moves the function, its
//! callees or its data.

use iced_x86::{Decoder, DecoderOptions};
use object::Architecture;
use xxhash_rust::xxh3::Xxh3;

use super::program::{Program, Symbol};
use super::x86;
use crate::model::symbols;

/// AArch64's `b` and `bl` have these five bits, and a distance in the lower 26.
const ARM_JUMP: (u32, u32) = (0x7c00_0000, 0x1400_0000);
const ARM_DISTANCE_BITS: u32 = 26;

/// `code` is the function's bytes. An address that is not recognised stays in the digest, so equal
/// code may get two digests.
pub fn of(function: Symbol, code: &[u8], program: &Program) -> u64 {
    let mut digest = Digest { hasher: Xxh3::new(), function, program };
    match program.architecture {
        Architecture::X86_64 => digest.add_x86(code),
        _ => digest.add_arm(code),
    }
    digest.hasher.digest()
}

struct Digest<'d> {
    hasher: Xxh3,
    function: Symbol,
    program: &'d Program<'d>,
}

impl Digest<'_> {
    fn add_x86(&mut self, code: &[u8]) {
        let mut decoder = Decoder::with_ip(64, code, self.function.address, DecoderOptions::NONE);
        while decoder.can_decode() {
            let start = decoder.position();
            let instruction = decoder.decode();
            let bytes = &code[start..decoder.position()];
            let offsets = decoder.get_constant_offsets(&instruction);

            let is_jump = instruction.near_branch_target() != 0;
            let (offset, size) = if instruction.is_ip_rel_memory_operand() {
                self.add_data(
                    instruction.ip_rel_memory_address(),
                    instruction.memory_size().size(),
                );
                (offsets.displacement_offset(), offsets.displacement_size())
            } else if is_jump && self.add_target(instruction.near_branch_target()) {
                (offsets.immediate_offset(), offsets.immediate_size())
            } else {
                (0, 0)
            };
            self.hasher.update(bytes.get(..offset).unwrap_or_default());
            self.hasher.update(bytes.get(offset + size..).unwrap_or_default());
        }
    }

    fn add_arm(&mut self, code: &[u8]) {
        for (word, address) in code.as_chunks().0.iter().zip((self.function.address..).step_by(4)) {
            let mut word = u32::from_le_bytes(*word);
            let spare_bits = u32::BITS - ARM_DISTANCE_BITS;
            let distance = (word << spare_bits) as i32 >> spare_bits;
            let target = address.wrapping_add_signed(4 * i64::from(distance));
            if word & ARM_JUMP.0 == ARM_JUMP.1 && self.add_target(target) {
                word >>= ARM_DISTANCE_BITS;
            }
            self.hasher.update(&word.to_le_bytes());
        }
    }

    /// Adds the name of the other function that a jump or a call leads into. False if there is none.
    fn add_target(&mut self, target: u64) -> bool {
        let inside = self.program.function_at(target).map(|it| (it.name, target - it.address));
        let through_stub = || match self.program.architecture {
            Architecture::X86_64 => Some((x86::callee(target, self.program)?, 0)),
            _ => None,
        };
        let is_own = (self.function.address..self.function.end).contains(&target);
        let Some((name, offset)) = inside.or_else(through_stub).filter(|_| !is_own) else {
            return false;
        };
        self.hasher.update(symbols::without_suffix(&name).as_bytes());
        self.hasher.update(&offset.to_le_bytes());
        true
    }

    /// A constant that is loaded counts as a part of the code, since another value is no mere move.
    fn add_data(&mut self, address: u64, size: usize) {
        let program = self.program;
        match program.function_in_slot(address).or(program.function_starting_at(address)) {
            Some(name) => self.hasher.update(symbols::without_suffix(&name).as_bytes()),
            // The loader fills it with an address.
            None if program.is_slot(address) => {}
            None => self.hasher.update(program.bytes_from(address).get(..size).unwrap_or_default()),
        }
    }
}
