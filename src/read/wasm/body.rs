//! Walks a function's code, keeping the instructions that are hinted, call, or end a rate.

use ustr::Ustr;
use wasmparser::{BinaryReaderError, FunctionBody, Operator};

use super::section::Entry;

/// The text format joins these to the rest of an instruction's name with a dot.
const NAMESPACES: [&str; 24] = [
    "i32", "i64", "f32", "f64", "v128", "i8x16", "i16x8", "i32x4", "i64x2", "f32x4", "f64x2",
    "local", "global", "memory", "table", "data", "elem", "ref", "struct", "array", "i31", "any",
    "extern", "atomic",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Call,
    IndirectCall,
    Block,
    Loop,
    /// May carry a branch hint.
    Condition,
    /// Any other instruction after which the code runs an unknown number of times.
    Jump,
    Other,
}

pub struct Instruction {
    /// From the start of the locals.
    pub offset: u32,
    pub role: Role,
    pub callee: Option<usize>,
    /// wasmparser's name, such as `visit_local_get`.
    visitor: &'static str,
}

#[derive(Default)]
pub struct Body {
    /// In order of offset.
    pub instructions: Vec<Instruction>,
    pub error: Option<BinaryReaderError>,
}

impl Body {
    pub fn walk(code: &FunctionBody, hints: &[&Entry]) -> Body {
        let mut body = Body::default();
        body.error = body.read(code, hints).err();
        body
    }

    fn read(&mut self, code: &FunctionBody, hints: &[&Entry]) -> Result<(), BinaryReaderError> {
        let mut hinted: Vec<u32> = hints.iter().map(|entry| entry.offset).collect();
        hinted.sort_unstable();
        let mut operators = code.get_operators_reader()?;
        while !operators.eof() {
            let (operator, position) = operators.read_with_offset()?;
            let offset = (position - code.range().start) as u32;
            let (role, callee) = role(&operator);
            // Of several jumps in a row the first is enough to end the rate.
            let ends_rate = |role| matches!(role, Role::Loop | Role::Condition | Role::Jump);
            let rate_has_ended = || {
                let last = self.instructions.last();
                last.is_some_and(|last| matches!(last.role, Role::Condition | Role::Jump))
            };
            if matches!(role, Role::Call | Role::IndirectCall)
                || ends_rate(role) && !rate_has_ended()
                || hinted.binary_search(&offset).is_ok()
            {
                self.instructions.push(Instruction {
                    offset,
                    role,
                    callee,
                    visitor: visitor(&operator),
                });
            }
        }
        Ok(())
    }

    /// The instruction at a hinted offset, if one starts there.
    pub fn at(&self, offset: u32) -> Option<&Instruction> {
        let index =
            self.instructions.binary_search_by_key(&offset, |instruction| instruction.offset);
        index.ok().map(|index| &self.instructions[index])
    }
}

impl Instruction {
    pub fn name(&self) -> Ustr {
        let name = self.visitor.trim_start_matches("visit_");
        match name.split_once('_') {
            Some((space, rest)) if NAMESPACES.contains(&space) => format!("{space}.{rest}").into(),
            _ => name.into(),
        }
    }

    pub fn is_tail_call(&self) -> bool {
        self.visitor.starts_with("visit_return_call")
    }
}

fn role(operator: &Operator) -> (Role, Option<usize>) {
    use Operator::*;
    let role = match operator {
        Call { function_index } | ReturnCall { function_index } => {
            return (Role::Call, Some(*function_index as usize));
        }
        CallIndirect { .. } | ReturnCallIndirect { .. } | CallRef { .. } | ReturnCallRef { .. } => {
            Role::IndirectCall
        }
        Block { .. } => Role::Block,
        Loop { .. } => Role::Loop,
        If { .. }
        | BrIf { .. }
        | BrOnNull { .. }
        | BrOnNonNull { .. }
        | BrOnCast { .. }
        | BrOnCastFail { .. } => Role::Condition,
        Else
        | End
        | Br { .. }
        | BrTable { .. }
        | Return
        | Unreachable
        | Throw { .. }
        | ThrowRef
        | Rethrow { .. }
        | Catch { .. }
        | CatchAll
        | Delegate { .. } => Role::Jump,
        _ => Role::Other,
    };
    (role, None)
}

macro_rules! define_visitor_name {
    ($(@$proposal:ident $operator:ident $({ $($fields:tt)* })? => $visitor:ident ($($arity:tt)*))*) => {
        fn visitor(operator: &Operator) -> &'static str {
            match operator {
                $(Operator::$operator { .. } => stringify!($visitor),)*
                _ => "unknown",
            }
        }
    };
}
wasmparser::for_each_operator!(define_visitor_name);
