//! Runs the `perfsite` binary as a user would. `tests/fixtures/README.md` says where the
//! expected values come from.

mod advice;
mod bitstream;
mod check;
mod cli;
mod compare;
mod config;
mod content;
mod cpu_rules;
mod damage;
mod gcc;
mod gpu;
mod gpu_flops;
mod gpu_rules;
mod guide_steps;
mod julia;
mod julia_inputs;
mod leaks;
mod limits;
mod links;
mod llvm;
mod logs;
mod output;
mod pitfalls;
mod profile;
mod project;
mod publishing;
mod recipes;
mod rules;
mod site;
mod snapshots;
mod sources;
mod sycl;
mod toolchain;
mod wasm;
mod wasm_pages;
