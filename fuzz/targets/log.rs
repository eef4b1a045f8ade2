//! Text logs: remarks, ptxas, Julia traces and typed IR.
#![no_main]

use perfsite_fuzz::run;

libfuzzer_sys::fuzz_target!(|data: &[u8]| run(&[("build.log", data)]));
