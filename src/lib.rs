//! Turns optimization records, WebAssembly hints and Julia dispatch logs into a static site.
//!
//! The command line is the product's interface, so [`run`] is all that this crate exports.
//! `docs/architecture.md` describes the stages.

mod analyze;
mod cli;
#[cfg(any(target_os = "linux", target_os = "macos"))]
mod collect;
mod config;
mod discover;
mod export;
#[cfg(any(target_os = "linux", target_os = "macos"))]
mod measure;
mod model;
#[cfg(any(target_os = "linux", target_os = "macos"))]
mod process;
mod read;
mod remedy;
mod site;
mod source;
mod stored;
mod support;
#[cfg(any(target_os = "linux", target_os = "macos"))]
mod trial;

#[cfg(fuzzing)]
pub use cli::fuzzing::fuzz;
pub use cli::run;
