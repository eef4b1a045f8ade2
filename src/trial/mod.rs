//! `perfsite try`: builds and measures remedies in a copy of the project.

mod bench;
mod caches;
mod cargo;
mod change;
mod code;
mod commands;
mod diagnosis;
mod harness;
pub mod hints;
mod listing;
mod measure;
mod reference;
mod relocation;
mod results;
mod runner;
mod search;
mod tools;
mod tree;
mod verdict;
mod workspace;

pub use bench::{Bench, Recording};
pub use change::Change;
pub use commands::Commands;
pub use measure::IsEnough;
pub use runner::{OutOfTime, Permissions, Runner};
pub use search::{Combination, Search};
