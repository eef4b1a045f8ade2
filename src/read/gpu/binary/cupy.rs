//! A file in CuPy's cache: a checksum, then the names of template instances if it has any, and then
//! the GPU's code.

use std::path::Path;

use object::{LittleEndian, ReadRef, U32};
use ustr::Ustr;

use crate::discover::Origin;
use crate::support::paths;

const CHECKSUM_DIGITS: u64 = 40;
/// After this come the number of names, and each name with its length before it.
const NAMES_MAGIC: &[u8] = b"\x93CUPYNE\0";
const NOT_SAVED: &str =
    "CuPy did not save it; empty the cache, and run again with CUPY_CACHE_SAVE_CUDA_SOURCE=1";

/// Where the code starts, or where the file ends too soon. `None` if the file is not CuPy's.
pub fn start_of_code<'b>(file: impl ReadRef<'b>) -> Option<u64> {
    let mut at = 0;
    let checksum = file.read_bytes(&mut at, CHECKSUM_DIGITS).ok()?;
    if !checksum.iter().all(u8::is_ascii_hexdigit) {
        return None;
    }
    if file.read_bytes(&mut at, NAMES_MAGIC.len() as u64) != Ok(NAMES_MAGIC) {
        return Some(CHECKSUM_DIGITS);
    }
    let next_number =
        |at: &mut u64| file.read::<U32<LittleEndian>>(at).map(|it| it.get(LittleEndian));
    for _ in 0..next_number(&mut at).unwrap_or(0) {
        let Ok(name_length) = next_number(&mut at) else { break };
        at += u64::from(name_length);
    }
    Some(at)
}

/// CuPy compiles a source in a temporary folder, under the hash that names its cubin. This gives the
/// copy that `CUPY_CACHE_SAVE_CUDA_SOURCE` puts beside the cubin. `None` for any other source.
pub fn saved_source(cubin: &Path, recorded: &str, origin: &Origin) -> Option<Ustr> {
    let (hash, name) = (cubin.file_stem()?.to_str()?, paths::file_name(recorded));
    let copy = cubin.with_added_extension("cu");
    name.starts_with(hash).then(|| match copy.is_file() {
        true => origin.resolve(paths::with_slashes(&copy).into()),
        false => origin.without_file(name, NOT_SAVED),
    })
}
