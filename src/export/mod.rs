//! The report in formats for other programs.

mod changes;
pub mod check;
pub mod costs;
pub mod folded;
mod gpu;
mod history;
pub mod json;
mod metrics;
mod profile;
pub mod show;
pub mod source_map;
mod spots;
mod trials;

use ustr::Ustr;

use crate::model::{RoutineId, Scope};

/// Where the site has its pages, from its root. An export links to them.
pub trait Pages {
    /// `None` for a routine that has no page.
    fn routine(&self, id: RoutineId) -> Option<&str>;
    fn source(&self, path: Ustr) -> Option<&str>;
    fn scope(&self, scope: Scope) -> &str;
    fn overview(&self) -> &str;
    fn changes(&self) -> &str;
}
