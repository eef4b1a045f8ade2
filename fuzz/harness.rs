//! What the targets share.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;
use std::sync::LazyLock;

use flate2::Compression;
use flate2::write::GzEncoder;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Pages take far longer than reading, so one input in this many gets a site. A hash picks them:
/// the fuzzer would breed any trait that mutants inherit.
const SITE_EVERY: u64 = 256;

/// One thread, with the stack that the program gives each of its own.
static THREAD: LazyLock<ThreadPool> =
    LazyLock::new(|| ThreadPoolBuilder::new().num_threads(1).stack_size(64 << 20).build().unwrap());

/// The bytes of a file in `tests/fixtures`.
#[macro_export]
macro_rules! fixture {
    ($path:literal) => {
        include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/", $path))
    };
}

/// Runs perfsite on files with these names and contents.
pub fn run(files: &[(&str, &[u8])]) {
    let folder = tempfile::tempdir().unwrap();
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(files);
    THREAD.install(|| perfsite::fuzz(folder.path(), files, hash.is_multiple_of(SITE_EVERY)));
}

/// A snapshot or baseline with this JSON. Mutating the gzip itself would only test its checksum.
pub fn stored(heading: &str, json: &[u8]) -> Vec<u8> {
    let mut file = GzEncoder::new(format!("{heading}\n").into_bytes(), Compression::none());
    file.write_all(json).unwrap();
    file.finish().unwrap()
}
