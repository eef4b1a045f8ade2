//! Julia's recordings, traces, typed IR and folded stacks.

mod calls_from_c;
mod counters;
mod files;
pub mod folded;
mod ir;
mod line;
mod methods;
pub mod recording;

mod stack;
mod statement;
mod trace;

pub use ir::Dumps;

pub use trace::Trace;

/// What to save in place of Julia output that perfsite does not read.
pub fn way_out(head: &str) -> Option<&'static str> {
    if head.contains("MethodInstance for ") && head.contains("Body") {
        Some(
            "is @code_warntype output, which shows unstable types and not dispatch; save `@code_typed debuginfo=:source f(x)` instead",
        )
    } else if head.contains("Overhead ╎") || head.contains("Count  Overhead") {
        Some(
            "is Profile.print output, whose rows are cut to the screen; record with Perfsite.@record (see `perfsite init --julia`), or save folded stacks instead",
        )
    } else {
        None
    }
}

const STANDARD_MODULES: &str = "Base Core Compiler ArgTools Artifacts Base64 CRC32c Dates Distributed Downloads \
    FileWatching InteractiveUtils JuliaSyntaxHighlighting LibCURL LibGit2 Libdl LinearAlgebra Logging Markdown Mmap \
    NetworkOptions Pkg Printf Profile REPL Random SHA Serialization SharedArrays Sockets SparseArrays Statistics \
    StyledStrings TOML Tar Test UUIDs Unicode";

/// Whether a qualified name is part of Julia. Core's types are printed without a module.
fn is_standard(name: &str) -> bool {
    name.split_once('.')
        .is_none_or(|(module, _)| STANDARD_MODULES.split(' ').any(|standard| standard == module))
}
