//! Turns optimization records, WebAssembly hints and Julia dispatch logs into a static site.
//!
//! The command line is the product's interface, so [`run`] is all that this crate exports.
//! `docs/architecture.md` describes the stages.

mod analyze;
mod cli;
mod config;
mod disassembly;
mod discover;
mod export;
#[cfg(fuzzing)]
mod fuzzing;
mod gzip;
mod limits;
mod lock;
mod model;
mod paths;
#[cfg(test)]
mod properties;
mod read;
mod site;
mod stored;
mod symbols;
mod text;
mod yaml;

pub use cli::run;
#[cfg(fuzzing)]
pub use fuzzing::fuzz;
