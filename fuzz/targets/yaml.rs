//! LLVM's YAML records.
#![no_main]

use perfsite_fuzz::run;

libfuzzer_sys::fuzz_target!(|data: &[u8]| run(&[("a.opt.yaml", data)]));
