//! Modules with their DWARF, and V8's hint sections without a module.
#![no_main]

use perfsite_fuzz::{fixture, run};

libfuzzer_sys::fuzz_target!(|data: &[u8]| match data.starts_with(b"\0asm") {
    true => run(&[("a.wasm", data)]),
    false => run(&[
        ("compilation-hints-wasm-47127706.wasm-no-header", data),
        ("particles.wasm", fixture!("wasm/v8-generated/particles.wasm")),
    ]),
});
