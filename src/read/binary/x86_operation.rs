//! What an instruction of x86-64 reads, writes and computes.

use iced_x86::{Instruction, InstructionInfo, Mnemonic, OpAccess, OpKind, Register};

use crate::model::{Access, Operation, OperationKind, Registers};

const FLAGS: Registers = 1 << 31;
/// A callee keeps only `rbx`, `rsp`, `rbp` and `r12` to `r15`.
const CHANGED_BY_CALL: Registers = !0xf038;

pub fn of(instruction: &Instruction, effects: &InstructionInfo, is_vector: bool) -> Operation {
    let operands = || (0..instruction.op_count()).map(|operand| instruction.op_register(operand));
    let access = access(instruction, effects);
    let named = operands().fold(0, |all, register| all | bit(register));
    let only_in_address = access.map_or(0, |access| access.registers & !named);

    let mut reads = if instruction.rflags_read() == 0 { 0 } else { FLAGS };
    let mut writes = if instruction.rflags_modified() == 0 { 0 } else { FLAGS };
    // The processor tracks the stack pointer apart, so that nothing waits for a push.
    for used in effects.used_registers().iter().filter(|used| used.register() != Register::RSP) {
        // A register that may keep its value passes that on, as if it had been read.
        if used.access() != OpAccess::Write {
            reads |= bit(used.register());
        }
        if is_write(used.access()) {
            writes |= bit(used.register());
        }
    }
    if instruction.is_call_near() || instruction.is_call_near_indirect() {
        (reads, writes) = (0, CHANGED_BY_CALL);
    }
    let widest = operands().filter(|it| it.is_vector_register()).map(Register::size).max();
    let kind = kind(instruction);
    let is_division = matches!(kind, OperationKind::Division | OperationKind::FloatDivision);
    Operation {
        kind,
        divisor: operands().next_back().filter(|_| is_division).map_or(0, bit),
        reads: reads & !only_in_address,
        writes,
        access,
        vector_bytes: widest.filter(|_| is_vector).unwrap_or(0) as u8,
    }
}

/// The general registers come first, then the masks, the flags and the vectors.
fn bit(register: Register) -> Registers {
    let whole = register.full_register();
    match whole {
        _ if whole.is_gpr64() => 1 << whole.number(),
        _ if whole.is_k() => 1 << (16 + whole.number()),
        _ if whole.is_zmm() => 1 << (32 + whole.number()),
        _ => 0,
    }
}

fn is_write(access: OpAccess) -> bool {
    use OpAccess::*;
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}

fn access(instruction: &Instruction, effects: &InstructionInfo) -> Option<Access> {
    let operand =
        (0..instruction.op_count()).find(|it| instruction.op_kind(*it) == OpKind::Memory)?;
    let how = effects.op_access(operand);
    // `lea` and `nop` have an address, and access nothing.
    (!matches!(how, OpAccess::None | OpAccess::NoMemAccess)).then(|| Access {
        registers: bit(instruction.memory_base()) | bit(instruction.memory_index()),
        offset: instruction.memory_displacement64() as i64,
        bytes: instruction.memory_size().size().min(u8::MAX.into()) as u8,
        is_read: !matches!(how, OpAccess::Write | OpAccess::CondWrite),
        is_written: is_write(how),
    })
}

/// The thousand mnemonics fall into few families, which their names tell best.
fn kind(instruction: &Instruction) -> OperationKind {
    let name = format!("{:?}", instruction.mnemonic()).to_lowercase();
    let is_x87 = name.starts_with('f');
    let name = name.strip_prefix('v').unwrap_or(&name);
    let starts_with = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    let is_float = ["ss", "sd", "ps", "pd"].iter().any(|end| name.ends_with(end));
    let is_atomic = instruction.has_lock_prefix()
        || instruction.mnemonic() == Mnemonic::Xchg && instruction.op0_kind() == OpKind::Memory;
    let is_microcoded = is_x87
        || instruction.is_string_instruction()
        || starts_with(&[
            "syscall", "pause", "cpuid", "rd", "gather", "pgather", "pcmpistr", "pcmpestr",
        ])
        || name.ends_with("fence");
    match name {
        _ if is_atomic || is_microcoded => OperationKind::Unpredictable,
        "div" | "idiv" => OperationKind::Division,
        _ if starts_with(&["div"]) => OperationKind::FloatDivision,
        _ if starts_with(&["sqrt"]) => OperationKind::SquareRoot,
        // Extending a narrow value takes a cycle, unless a load does it.
        "movzx" | "movsx" | "movsxd" if instruction.op1_kind() != OpKind::Memory => {
            OperationKind::Simple
        }
        _ if starts_with(&["mov", "push", "nop"]) || name == "pop" => OperationKind::Copy,
        _ if starts_with(&["cvt", "round", "rcp", "rsqrt"]) => OperationKind::FloatOther,
        _ if is_float && starts_with(&["add", "sub", "hadd"]) => OperationKind::FloatAdd,
        _ if is_float && starts_with(&["mul", "dp"]) => OperationKind::FloatMultiply,
        _ if is_float && starts_with(&["fm", "fnm"]) => OperationKind::FusedMultiplyAdd,
        _ if is_float && starts_with(&["min", "max"]) => OperationKind::FloatOther,
        _ if starts_with(&["mul", "imul", "pmul", "pmadd", "crc32", "pclmul", "aes"]) => {
            OperationKind::Multiply
        }
        _ => OperationKind::Simple,
    }
}
