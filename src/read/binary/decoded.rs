//! What a disassembler says of one instruction, for either architecture.

use ustr::Ustr;

pub struct Decoded {
    pub address: u64,
    pub flow: Flow,
    pub is_vector: bool,
    pub uses_stack: bool,
    /// Only if it was asked for.
    pub text: Option<Box<str>>,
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
}

impl Flow {
    /// A call that never returns ends its block. Going on to the next would invent loops.
    pub fn of_call(callee: Option<Ustr>) -> Flow {
        const NAMES: [&str; 9] = [
            "abort",
            "exit",
            "__assert_fail",
            "__stack_chk_fail",
            "__cxa_throw",
            "__cxa_rethrow",
            "_Unwind_Resume",
            "__clang_call_terminate",
            "longjmp",
        ];
        /// Parts of the mangled names of C++'s and Rust's standard libraries.
        const PARTS: [&str; 6] = [
            "__throw_",
            "4core9panicking",
            "unwrap_failed",
            "expect_failed",
            "_index_fail",
            "handle_error",
        ];
        let never_returns = |name: Ustr| {
            let is_mangled = name.starts_with("_Z") || name.starts_with("_R");
            NAMES.contains(&name.as_str())
                || is_mangled && PARTS.iter().any(|part| name.contains(part))
        };
        if callee.is_some_and(never_returns) { Flow::Stop } else { Flow::Call(callee) }
    }
}
