//! GCC's JSON records, without their gzip.
#![no_main]

use perfsite_fuzz::run;

libfuzzer_sys::fuzz_target!(|data: &[u8]| run(&[("a.c.opt-record.json", data)]));
