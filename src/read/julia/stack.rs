//! A stack of a Julia run, and what happened below it.

use ustr::Ustr;

use crate::model::{Amount, Class, Identity, Place, State};

/// A frame, with its file resolved.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct MethodFrame {
    pub name: Ustr,
    pub place: Option<Place>,
    /// An inlined frame has none.
    pub method: Option<Identity>,
    /// Which specialization of a library's method it is, if the recording says.
    pub instance: Option<u64>,
    pub is_users: bool,
    pub is_native: bool,
}

/// What happened below a stack's last frame.
#[derive(Clone, Copy)]
pub enum Event {
    Sample(State),
    Call {
        callee: Identity,
        signature: Option<Ustr>,
    },
    /// The stack's amount is its bytes.
    Allocation {
        class: Class,
        type_name: Ustr,
        callee: Option<Identity>,
        count: Amount,
    },
}

pub struct Stack {
    /// Outermost first. A call has only its chain of inlined frames; other events have them all.
    pub frames: Vec<MethodFrame>,
    pub event: Event,
    pub amount: Amount,
}
