//! Runs the `perfsite` binary as a user would. `tests/fixtures/README.md` says where the
//! expected values come from.

mod cli;
mod config;
mod content;
mod damage;
mod gpu;
mod gpu_flops;
mod gpu_rules;
mod julia;
mod links;
mod llvm;
mod logs;
mod output;
mod project;
mod rules;
mod site;
mod sources;
mod sycl;
mod toolchain;
mod wasm;
mod wasm_pages;
