//! An executable, both named as an input and found through a recording of it.
#![no_main]

use perfsite_fuzz::{fixture, run};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    run(&[("filter", data), ("profile", fixture!("profiled/perf.data"))])
});
