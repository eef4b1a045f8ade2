//! Every format that `--profile` takes.
#![no_main]

use perfsite_fuzz::{fixture, run};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    run(&[("profile", data), ("work.opt.yaml", fixture!("profile/work.opt.yaml"))])
});
