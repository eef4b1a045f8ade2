//! The report in formats for other programs.

pub mod archive;
mod changes;
pub mod check;
pub mod folded;
pub mod json;
