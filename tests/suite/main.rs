//! Runs the `perfsite` binary as a user would. `tests/fixtures/README.md` says where the
//! expected values come from.

mod cli;
mod config;
mod content;
mod damage;
mod gpu;
mod julia;
mod links;
mod llvm;
mod output;
mod project;
mod rules;
mod site;
mod sources;
mod toolchain;
mod wasm;
