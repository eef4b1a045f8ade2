//! The rules about a module's hints.

mod cold_hint;
mod faults;

use super::Rule;
use crate::model::Lint;
pub use cold_hint::NAME as COLD_HINT;
use faults::STALE;

pub const RULES: &[Rule] = &[
    Rule { name: STALE, tag: "stale", revision: 2, find: faults::find },
    Rule { name: COLD_HINT, tag: "wasm", revision: 1, find: cold_hint::find },
];

/// The guide's page for one of these rules.
pub fn guide(rule: &str) -> Option<&'static str> {
    match Lint::ALL.iter().find(|lint| lint.rule() == rule) {
        Some(lint) if lint.loses_section() => Some("wasm-lost-sections"),
        Some(_) => Some("wasm-unused-hints"),
        None if rule == STALE => Some("wasm-stale"),
        None => (rule == COLD_HINT).then_some("wasm-cold-hint"),
    }
}
