//! Julia's `--trace-dispatch` logs and `.dispatch.jsonl` recordings.

mod line;
mod methods;
mod recording;
mod signature;
mod trace;

pub use recording::read as read_recording;
pub use trace::Trace;

const STANDARD_MODULES: [&str; 22] = [
    "Base",
    "Core",
    "Compiler",
    "Artifacts",
    "Dates",
    "Distributed",
    "InteractiveUtils",
    "Libdl",
    "LinearAlgebra",
    "Logging",
    "Markdown",
    "Mmap",
    "Pkg",
    "Printf",
    "Profile",
    "REPL",
    "Random",
    "Serialization",
    "Sockets",
    "SparseArrays",
    "Test",
    "TOML",
];

/// Whether a qualified name is part of Julia. Core's types are printed without a module.
fn is_standard(name: &str) -> bool {
    name.split_once('.').is_none_or(|(module, _)| STANDARD_MODULES.contains(&module))
}
