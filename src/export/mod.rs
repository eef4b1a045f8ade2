//! The report in formats for other programs.

pub mod folded;
pub mod json;
