//! AArch64.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Opcode, Operand, SIMDSizeCode};

use super::decoded::{Decoded, Extras, Flow, shape_of};
use super::program::Program;

const FRAME_POINTER: u16 = 29;
const STACK_POINTER: u16 = 31;
const NOP: u32 = 0xd503_201f;

pub fn decode(code: &[u8], start: u64, program: &Program, extras: Extras) -> Vec<Decoded> {
    let words = code.as_chunks::<4>().0;
    let instructions: Vec<Option<Instruction>> = words
        .iter()
        .map(|word| InstDecoder::default().decode(&mut U8Reader::new(word)).ok())
        .collect();
    let has_frame_pointer = instructions.iter().flatten().any(|instruction| {
        matches!(
            instruction.operands,
            [Operand::RegisterOrSP(_, FRAME_POINTER), Operand::RegisterOrSP(_, STACK_POINTER), ..]
        )
    });
    let decoded = words.iter().zip(instructions).zip((start..).step_by(4)).map(
        |((word, instruction), address)| {
            let word = u32::from_le_bytes(*word);
            let operands = || instruction.iter().flat_map(|instruction| instruction.operands);
            let target = operands().find_map(|operand| match operand {
                Operand::PCOffset(distance) => Some(address.wrapping_add_signed(distance)),
                _ => None,
            });
            let is_in_frame = |operand| match operand {
                Operand::RegPreIndex(base, _, false) => {
                    base == STACK_POINTER || base == FRAME_POINTER && has_frame_pointer
                }
                _ => false,
            };
            let newer = newer_branch(word, address);
            Decoded {
                address,
                flow: match instruction {
                    _ if word == NOP => Flow::Padding,
                    _ if let Some((_, target)) = newer => Flow::Branch(target),
                    Some(instruction) => flow(instruction.opcode, target, program),
                    None => Flow::Next,
                },
                is_vector: is_scalable_vector(word) || operands().any(is_vector),
                uses_stack: operands().any(is_in_frame),
                shape: (instruction.map(|it| it.opcode))
                    .filter(|opcode| word != NOP && *opcode != Opcode::B)
                    .map(shape_of),
                text: extras.text.then(|| match newer {
                    Some((name, target)) => {
                        format!(".inst {word:#010x} ({name} {target:#x})").into()
                    }
                    None => text(instruction, word, target).into(),
                }),
                operation: None,
            }
        },
    );
    decoded.collect()
}

fn flow(opcode: Opcode, target: Option<u64>, program: &Program) -> Flow {
    use Opcode::*;
    match (opcode, target) {
        (B, Some(target)) => Flow::Jump(target),
        (Bcc(_) | CBZ | CBNZ | TBZ | TBNZ, Some(target)) => Flow::Branch(target),
        (BL, Some(target)) => Flow::of_call(program.function_starting_at(target)),
        (BLR | BLRAA | BLRAAZ | BLRAB | BLRABZ, _) => Flow::Call(None),
        (BR | BRAA | BRAAZ | BRAB | BRABZ, _) => Flow::Switch(Vec::new()),
        (RET | RETAA | RETAB | BRK | UDF, _) => Flow::Stop,
        _ => Flow::Next,
    }
}

/// The name and the target of a conditional branch that the disassembler does not know: Armv9.6's
/// compare-and-branch, or Armv8.8's consistent branch.
fn newer_branch(word: u32, address: u64) -> Option<(&'static str, u64)> {
    let (name, distance_bits) = match word {
        _ if word >> 25 & 0b11_1111 == 0b11_1010 => ("cb", 9),
        _ if word >> 24 == 0b0101_0100 && word & 1 << 4 != 0 => ("bc", 19),
        _ => return None,
    };
    // The distance is a signed number of instructions, from bit 5 up.
    let distance = (word << (32 - 5 - distance_bits)) as i32 >> (32 - distance_bits);
    Some((name, address.wrapping_add_signed(4 * i64::from(distance))))
}

fn is_vector(operand: Operand) -> bool {
    matches!(
        operand,
        Operand::SIMDRegister(SIMDSizeCode::Q, _)
            | Operand::SIMDRegisterElements(..)
            | Operand::SIMDRegisterGroup(..)
    )
}

/// The disassembler does not know SVE, which has a group of encodings to itself.
fn is_scalable_vector(word: u32) -> bool {
    word >> 25 & 0b1111 == 0b0010
}

fn text(instruction: Option<Instruction>, word: u32, target: Option<u64>) -> String {
    let Some(instruction) = instruction else { return format!(".inst {word:#010x}") };
    let text = instruction.to_string();
    // The disassembler writes a target as `$+0x1c`. A listing has addresses, so it needs one too.
    match (text.split_once('$'), target) {
        (Some((start, _)), Some(target)) if instruction.opcode != Opcode::ADRP => {
            format!("{start}{target:#x}")
        }
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn newer_branches_have_the_targets_that_llvm_gives() {
        for (word, branch) in [
            (0x74e2_3f81, Some(("cb", 0xff0))),  // cbne
            (0xf522_9fe3, Some(("cb", 0x13fc))), // cblt
            (0x74c2_a001, Some(("cb", 0xc00))),  // cbbeq
            (0x54ff_ffd0, Some(("bc", 0xff8))),  // bc.eq
            (0x54ff_ffc0, None),                 // b.eq
            (0x3400_0040, None),                 // cbz
        ] {
            assert_eq!(newer_branch(word, 0x1000), branch, "{word:#x}");
        }
    }
}
