//! Julia recordings and folded stacks.
#![no_main]

use perfsite_fuzz::run;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    run(&[(if data.starts_with(b"{") { "run.dispatch.jsonl" } else { "stacks.folded" }, data)])
});
