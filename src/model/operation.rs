//! What an instruction does, as far as that decides how fast a loop can run.

/// One bit for each register. Only which bits two sets share has a meaning.
pub type Registers = u64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operation {
    pub kind: OperationKind,
    /// Without the registers that only make up an address.
    pub reads: Registers,
    pub writes: Registers,
    /// For a division, the register that it divides by.
    pub divisor: Registers,
    pub access: Option<Access>,
    /// The width of its vectors, or 0.
    pub vector_bytes: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OperationKind {
    /// A move, a load or a store.
    Copy,
    /// Arithmetic of one cycle, a comparison or a jump.
    Simple,
    Multiply,
    FloatAdd,
    FloatMultiply,
    FusedMultiplyAdd,
    /// Any other work on floating point, such as a maximum or a conversion.
    FloatOther,
    Division,
    FloatDivision,
    SquareRoot,
    /// Its cost cannot be told from the code: an atomic, a string instruction, a system call.
    Unpredictable,
}

impl OperationKind {
    /// Whether it is floating-point arithmetic that needs no divider.
    pub fn is_of_floats(self) -> bool {
        use OperationKind::*;
        matches!(self, FloatAdd | FloatMultiply | FusedMultiplyAdd | FloatOther)
    }

    pub fn divides(self) -> bool {
        use OperationKind::*;
        matches!(self, Division | FloatDivision | SquareRoot)
    }
}

/// An operand in memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Access {
    /// Its address is made of these and `offset`.
    pub registers: Registers,
    pub offset: i64,
    pub bytes: u8,
    pub is_read: bool,
    pub is_written: bool,
}
