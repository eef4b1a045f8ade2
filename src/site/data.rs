//! Rows that scripts load on demand. They are classic scripts, since `fetch` fails on `file://`.

use std::io::Write;

use anyhow::Result;
use data_encoding::BASE64;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use rayon::prelude::*;
use serde::Serialize;

use super::output::Output;
use super::paging;

/// The most JSON in one script. Even if it did not compress, its base64 would stay under 1 MB.
const PART_BYTES: usize = 700_000;
/// A fast compression level. Rows repeat so much that any level packs them well.
const LEVEL: u32 = 2;

/// Writes `data/NAME-1.js` and as many more as the rows need, for `loadRows` in `site.js`.
pub fn write(output: &Output, name: &str, rows: &[impl Serialize + Sync]) -> Result<()> {
    let rows: Vec<String> = rows.par_iter().map(serde_json::to_string).collect::<Result<_, _>>()?;
    let parts = paging::split(rows.iter().map(|row| row.len() + 1), usize::MAX, PART_BYTES);
    parts.par_iter().enumerate().try_for_each(|(index, range)| {
        let mut packed = ZlibEncoder::new(Vec::new(), Compression::new(LEVEL));
        write!(packed, "[{}]", rows[range.clone()].join(","))?;
        let packed = BASE64.encode(&packed.finish()?);
        let script = format!("perfsiteData({},\"{packed}\");\n", parts.len());
        output.write(&format!("data/{name}-{}.js", index + 1), script)
    })
}
