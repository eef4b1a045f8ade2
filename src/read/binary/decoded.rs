//! What a disassembler says of one instruction, for either architecture.

use ustr::Ustr;
use xxhash_rust::xxh3::xxh3_64;

use super::failures::{self, Failure};
use crate::model::Operation;

pub struct Decoded {
    pub address: u64,
    pub flow: Flow,
    pub is_vector: bool,
    pub uses_stack: bool,
    pub shape: Option<u32>,
    pub text: Option<Box<str>>,
    pub operation: Option<Operation>,
}

impl Decoded {
    /// All that finding loops takes.
    pub fn bare(address: u64, flow: Flow) -> Self {
        Decoded {
            address,
            flow,
            is_vector: false,
            uses_stack: false,
            shape: None,
            text: None,
            operation: None,
        }
    }
}

/// Baselines store sums of these, so it is of the name and not of a disassembler's number for it.
pub fn shape_of(mnemonic: impl std::fmt::Debug) -> u32 {
    xxh3_64(format!("{mnemonic:?}").as_bytes()) as u32
}

/// The parts of [`Decoded`] that take time to make.
#[derive(Clone, Copy, Default)]
pub struct Extras {
    pub text: bool,
    pub operation: bool,
}

/// Where control goes after an instruction.
#[derive(Clone, Debug, PartialEq)]
pub enum Flow {
    Next,
    /// It does nothing, and may only be there to align what follows.
    Padding,
    /// With the callee's symbol, if that is known.
    Call(Option<Ustr>),
    Jump(u64),
    /// To this address, or else to the next instruction.
    Branch(u64),
    /// To one of these. Empty if the table could not be read.
    Switch(Vec<u64>),
    /// A return or a trap.
    Stop,
    /// A call that never returns.
    Fail(Failure),
}

impl Flow {
    /// A call that never returns ends its block. Going on to the next would invent loops.
    pub fn of_call(callee: Option<Ustr>) -> Flow {
        callee.and_then(|callee| failures::of(&callee)).map_or(Flow::Call(callee), Flow::Fail)
    }

    /// The addresses that it may jump to.
    pub fn targets(&self) -> &[u64] {
        match self {
            Flow::Jump(target) | Flow::Branch(target) => std::slice::from_ref(target),
            Flow::Switch(targets) => targets,
            _ => &[],
        }
    }

    /// Whether the next instruction may run after it.
    pub fn goes_on(&self) -> bool {
        matches!(self, Flow::Next | Flow::Padding | Flow::Call(_) | Flow::Branch(_))
    }
}
