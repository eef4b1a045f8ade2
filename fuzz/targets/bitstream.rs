//! Bitstream remarks, and the object file that holds their strings before LLVM 22.
#![no_main]

use perfsite_fuzz::{fixture, run};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (remarks, object): (&[u8], &[u8]) = match data.starts_with(b"RMRK") {
        true => (data, fixture!("llvm/clang19/signal.o")),
        false => (fixture!("llvm/clang19/signal.opt.bitstream"), data),
    };
    run(&[("signal.opt.bitstream", remarks), ("signal.o", object)])
});
