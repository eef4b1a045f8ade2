//! GPU IR, beside the records of the same kernels.
#![no_main]

use perfsite_fuzz::{fixture, run};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let records = fixture!("gpu/flops-ir/poly-cuda-nvptx64-nvidia-cuda-sm_80.opt.yaml");
    run(&[("poly-sm_80.ll", data), ("poly-sm_80.opt.yaml", records)])
});
