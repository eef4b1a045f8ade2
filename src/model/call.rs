//! Edges between routines.

use ustr::Ustr;

use super::{Amount, Identity, OrderedMap, Place};

/// What a call reaches, or a flame frame stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    Routine(Identity),
    File(Ustr),
    /// Anything without a page, such as a folder or "(indirect call)".
    Label(Ustr),
}

impl Subject {
    pub fn label(text: &str) -> Self {
        Subject::Label(text.into())
    }

    pub fn indirect() -> Self {
        Subject::label("(indirect call)")
    }

    pub fn routine(self) -> Option<Identity> {
        match self {
            Subject::Routine(identity) => Some(identity),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CallKind {
    Inlined,
    /// The inliner refused it. Later passes may still have removed it.
    NotInlined,
    /// It is in the final code.
    Called,
    Dispatched,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub callee: Subject,
    pub kind: CallKind,
    pub site: Option<Place>,
    /// Julia: calls, or time spent dispatching. Wasm: calls for each call of the caller.
    /// GPU: calls in the profile.
    pub amount: Option<Amount>,
}

impl Call {
    /// Joins the calls of one callee from one place, as an unrolled loop has, adding their amounts.
    pub fn by_site(calls: impl IntoIterator<Item = Call>) -> Vec<Call> {
        let mut distinct: OrderedMap<_, Call> = OrderedMap::default();
        for call in calls {
            let amount = call.amount;
            let add = |known: &mut Call| {
                known.amount = known.amount.zip(amount).map(|(sum, more)| sum.plus(more))
            };
            distinct.entry((call.callee, call.kind, call.site)).and_modify(add).or_insert(call);
        }
        distinct.into_values().collect()
    }
}
