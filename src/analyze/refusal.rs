//! Why the inliner kept a call, and what inlining it would be worth.

use crate::analyze::Program;
use crate::model::{CallKind, Decision, Fact, Identity, Metric, Phrase, Remark, Routine, Span};

/// LLVM's threshold for a call that it expects to be rare.
const COLD_THRESHOLD: i64 = 45;
/// The size in instructions of a callee that just misses LLVM's usual threshold. The recorded
/// cost cannot tell, since the inliner stops adding up there.
const SMALL_CALLEE: f64 = 60.0;

/// Inlining a callee of this many instructions saves little beside what it does.
const LARGE_CALLEE: f64 = 300.0;

/// LLVM's and GCC's words for a weak function, or one that a shared library exports.
const INTERPOSABLE: &str = "interposable";
const GCC_INTERPOSABLE: &str = "function body can be overwritten at link time";

const TOO_COSTLY: &str = "Its cost passes the threshold";
const MARKED: &str = "It is marked noinline";

#[derive(Default)]
pub struct Callee {
    /// In instructions.
    pub size: Option<f64>,
    pub is_large: bool,
    /// A large callee is taken to do both.
    calls: bool,
    loops: bool,
    never_returns: bool,
}

impl Callee {
    /// Whether inlining it would leave only straight code.
    pub fn is_simple(&self) -> bool {
        !self.calls && !self.loops
    }

    /// From 0 to 1. A call is much of what a small callee costs, unless that does more.
    pub fn gain(&self) -> f64 {
        let halvings =
            i32::from(self.calls) + i32::from(self.loops) + 3 * i32::from(self.never_returns);
        self.size.map_or(0.4, |size| (SMALL_CALLEE / size).min(1.0)) * 0.5_f64.powi(halvings)
    }
}

#[derive(Clone, Copy)]
pub struct Refusal<'r> {
    remark: &'r Remark,
    pub callee: Identity,
}

impl<'r> Refusal<'r> {
    /// A callee whose code is in another file is left out: that is most calls, and is expected.
    pub fn of(remark: &'r Remark) -> Option<Self> {
        let Fact::Inlining(decision) = remark.fact else { return None };
        let is_refusal = decision.is_refused() && decision != Decision::NoDefinition;
        Some(Refusal { remark, callee: is_refusal.then(|| remark.callee())?? })
    }

    pub fn looks_rare(&self) -> bool {
        self.remark.message.number::<i64>("Threshold").is_some_and(|limit| limit <= COLD_THRESHOLD)
    }

    /// What the records say of the callee, if it has any.
    pub fn inspect(&self, caller: &Routine, program: &Program) -> Callee {
        let Some(callee) = program.find(self.callee, Some(caller)) else {
            return Callee::default();
        };
        let callee = program.routine(callee);
        let has = |part: &str| callee.opcodes.keys().any(|opcode| opcode.contains(part));
        let size = callee.metrics.value(Metric::Instructions);
        let is_large = size.is_some_and(|size| size >= LARGE_CALLEE);
        Callee {
            size,
            is_large,
            calls: is_large || callee.calls.iter().any(|call| call.kind != CallKind::Inlined),
            loops: is_large || callee.remarks.iter().any(Remark::is_from_vectorizer),
            never_returns: !is_large && has("CALL") && !has("RET") && !has("TAIL"),
        }
    }

    /// Whether `always_inline` on the callee would overturn it.
    pub fn yields_to_an_attribute(&self) -> bool {
        matches!(self.section(), TOO_COSTLY | MARKED)
    }

    /// The heading of its reason in the guide.
    pub fn section(&self) -> &'static str {
        let message = &self.remark.message;
        let reason =
            message.arg("Reason").map_or_else(|| message.text(), |reason| reason.value.to_string());
        match reason.as_str() {
            _ if self.remark.fact == Fact::Inlining(Decision::TooCostly)
                || message.arg("Threshold").is_some() =>
            {
                TOO_COSTLY
            }
            "noinline function attribute" | "noinline call site attribute" => MARKED,
            // GCC's words for that attribute.
            "function not inlinable" => MARKED,
            "conflicting attributes" => "It has other CPU features than its caller",
            INTERPOSABLE | GCC_INTERPOSABLE => "It may be replaced at link time",
            _ if reason == "varargs" || reason.starts_with("recursive") => {
                "It is recursive, or takes variable arguments"
            }
            _ => "Other reasons",
        }
    }

    /// The reason, about the callee by its `name` or else as "it"; and whether that reason is
    /// neither deliberate nor inherent.
    pub fn why(&self, name: Option<Span>) -> (Phrase, bool) {
        let message = &self.remark.message;
        if let (Some(cost), Some(threshold)) =
            (message.number::<i64>("Cost"), message.number::<i64>("Threshold"))
        {
            let figures = format!(" is at least {cost}, against a threshold of {threshold}");
            let ending = if self.looks_rare() { " for a call that looks rare" } else { "" };
            let subject =
                name.map_or(Phrase::new("Its cost"), |name| Phrase::new("The cost of ").then(name));
            return (subject.words(figures + ending), !self.looks_rare());
        }
        let reason =
            message.arg("Reason").map_or_else(|| message.text(), |reason| reason.value.to_string());
        let (words, is_fixable) = match reason.as_str() {
            "noinline function attribute" | "noinline call site attribute" => {
                ("is marked noinline", false)
            }
            "conflicting attributes" => {
                ("is compiled for other CPU features or options than its caller", true)
            }
            INTERPOSABLE | GCC_INTERPOSABLE => {
                ("may be replaced by another definition at link time", true)
            }
            "varargs" => ("takes a variable number of arguments", false),
            recursive if recursive.starts_with("recursive") => ("is recursive", false),
            // GCC gives no figures.
            _ if self.remark.fact == Fact::Inlining(Decision::TooCostly) => ("is too large", true),
            _ => ("was refused by the inliner", false),
        };
        let subject = name.map_or(Phrase::new("It"), |name| Phrase::default().then(name));
        (subject.words(format!(" {words}")).then(Span::Quote(reason.into())), is_fixable)
    }
}
