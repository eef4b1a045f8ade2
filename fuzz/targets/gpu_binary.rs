//! A cubin, a fat binary, a code object or a bundle, alone or in a host's file.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| perfsite_fuzz::run(&[("kernels.o", data)]));
