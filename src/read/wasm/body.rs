//! Walks a function's code, keeping the instructions that have a hint, make a call, or change how
//! often the code after them runs.

use ustr::Ustr;
use wasmparser::{BinaryReaderError, FunctionBody, Operator, VisitOperator, VisitSimdOperator};

/// The text format joins these to the rest of an instruction's name with a dot.
const NAMESPACES: [&str; 24] = [
    "i32", "i64", "f32", "f64", "v128", "i8x16", "i16x8", "i32x4", "i64x2", "f32x4", "f64x2",
    "local", "global", "memory", "table", "data", "elem", "ref", "struct", "array", "i31", "any",
    "extern", "atomic",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Call {
        callee: u32,
    },
    IndirectCall {
        type_index: u32,
    },
    Block,
    Loop,
    /// May carry a branch hint.
    Condition,
    /// Any other instruction after which the code runs an unknown number of times.
    Jump,
    Other,
}

#[derive(Clone, Copy)]
pub struct Instruction {
    /// From the start of the locals.
    pub offset: u32,
    pub role: Role,
    /// wasmparser's name, such as `visit_local_get`.
    visitor: &'static &'static str,
}

#[derive(Default)]
pub struct Body {
    /// In order of offset.
    pub instructions: Vec<Instruction>,
    pub conditions: u64,
    /// What ended the walk early.
    pub error: Option<BinaryReaderError>,
}

impl Body {
    /// `wanted` are the offsets to keep an instruction for, in order.
    pub fn walk(code: &FunctionBody, wanted: impl Iterator<Item = u32>) -> Body {
        let mut body = Body::default();
        body.error = body.read(code, wanted).err();
        body
    }

    fn read(
        &mut self,
        code: &FunctionBody,
        mut wanted: impl Iterator<Item = u32>,
    ) -> Result<(), BinaryReaderError> {
        let (start, mut operators) = (code.range().start, code.get_operators_reader()?);
        let mut next_wanted = wanted.next().unwrap_or(u32::MAX);
        let mut rate_has_ended = false;
        while !operators.eof() {
            let offset = (operators.original_position() - start) as u32;
            let (role, visitor) = operators.visit_operator(&mut Classifier)?;
            if role == Role::Other && offset < next_wanted {
                continue;
            }
            while next_wanted < offset {
                next_wanted = wanted.next().unwrap_or(u32::MAX);
            }
            self.conditions += u64::from(role == Role::Condition);
            // One jump makes the rate unknown, so later ones are skipped until a hint may set it.
            let ends_rate = matches!(role, Role::Loop | Role::Condition | Role::Jump);
            if offset == next_wanted || role.is_call() || ends_rate && !rate_has_ended {
                self.instructions.push(Instruction { offset, role, visitor });
                rate_has_ended = ends_rate && offset != next_wanted;
            }
        }
        Ok(())
    }

    /// The instruction at a wanted offset, if one starts there.
    pub fn at(&self, offset: u32) -> Option<Instruction> {
        let index =
            self.instructions.binary_search_by_key(&offset, |instruction| instruction.offset);
        index.ok().map(|index| self.instructions[index])
    }
}

impl Role {
    pub fn is_call(self) -> bool {
        matches!(self, Role::Call { .. } | Role::IndirectCall { .. })
    }

    /// Inlined into each visitor, where it is a constant.
    #[inline(always)]
    fn of(operator: &Operator) -> Role {
        use Operator::*;
        match *operator {
            Call { function_index } | ReturnCall { function_index } => {
                Role::Call { callee: function_index }
            }
            CallIndirect { type_index, .. }
            | ReturnCallIndirect { type_index, .. }
            | CallRef { type_index }
            | ReturnCallRef { type_index } => Role::IndirectCall { type_index },
            Block { .. } => Role::Block,
            Loop { .. } => Role::Loop,
            If { .. }
            | BrIf { .. }
            | BrOnNull { .. }
            | BrOnNonNull { .. }
            | BrOnCast { .. }
            | BrOnCastFail { .. }
            | BrOnCastDescEq { .. }
            | BrOnCastDescEqFail { .. } => Role::Condition,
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
        }
    }
}

impl Instruction {
    pub fn name(self) -> Ustr {
        // Cached, because nearly every hint is on a `call` and interning a string takes a lock.
        static CALL: std::sync::LazyLock<Ustr> = std::sync::LazyLock::new(|| "call".into());
        let name = &self.visitor["visit_".len()..];
        match name.split_once('_') {
            None if name == "call" => *CALL,
            Some((space, rest)) if NAMESPACES.contains(&space) => {
                format!("{space}.{}", rest.replace("atomic_", "atomic.")).into()
            }
            _ => name.into(),
        }
    }

    /// Whether the code after it runs an unknown number of times.
    pub fn ends_rate(self) -> bool {
        matches!(self.role, Role::Condition | Role::Jump)
            || self.visitor.starts_with("visit_return_call")
    }
}

/// A visitor is about twice as fast as reading each instruction into an [`Operator`].
struct Classifier;

macro_rules! classify {
    ($(@$proposal:ident $operator:ident $({ $($field:ident: $type:ty),* })? => $visitor:ident ($($arity:tt)*))*) => {
        $(fn $visitor(&mut self $($(, $field: $type)*)?) -> Self::Output {
            (Role::of(&Operator::$operator $({ $($field),* })?), &stringify!($visitor))
        })*
    };
}

impl<'a> VisitOperator<'a> for Classifier {
    type Output = (Role, &'static &'static str);

    fn simd_visitor(&mut self) -> Option<&mut dyn VisitSimdOperator<'a, Output = Self::Output>> {
        Some(self)
    }

    wasmparser::for_each_visit_operator!(classify);
}

impl<'a> VisitSimdOperator<'a> for Classifier {
    wasmparser::for_each_visit_simd_operator!(classify);
}
