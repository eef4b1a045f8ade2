//! Rows that scripts load on demand. They are classic scripts, since `fetch` fails on `file://`.

use std::io::Write;
use std::ops::Range;

use anyhow::Result;
use data_encoding::BASE64;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use super::fragments::Packed;
use super::html::Html;
use super::output::Output;
use super::parts;

/// The most JSON in one script. Even if it did not compress, its base64 would stay under 1 MB.
const PART_BYTES: usize = 700_000;
const BATCH_ROWS: usize = 20_000;
/// A fast compression level. Rows repeat so much that any level packs them well.
const LEVEL: u32 = 2;
/// The markup of one page is shorter, and needs a closer search.
const PAGE_LEVEL: u32 = 6;

/// Deflated, in base64.
fn pack(text: &str, level: u32) -> String {
    let mut packed = ZlibEncoder::new(Vec::new(), Compression::new(level));
    // Writing to memory cannot fail.
    _ = packed.write_all(text.as_bytes());
    BASE64.encode(&packed.finish().unwrap_or_default())
}

/// The same markup, deflated inside its page unless it is short.
pub fn packed(markup: Html) -> Html {
    const WORTH_PACKING: usize = 1_000;
    if markup.len() < WORTH_PACKING {
        markup
    } else {
        Html::of(&Packed { base64: &pack(markup.as_str(), PAGE_LEVEL) })
    }
}

/// Writes `data/NAME-1.js` and as many more as the rows need, for `loadRows` in `site.js`.
pub fn write(output: &Output, name: &str, rows: &[impl Serialize + Sync]) -> Result<()> {
    // A list may be as large as the rest of the report, so only a batch of it is held as JSON.
    let batches = rows.par_chunks(BATCH_ROWS).map(|batch| {
        let rows: Vec<String> = batch.iter().map(serde_json::to_string).try_collect()?;
        let parts = parts::split(rows.iter().map(|row| row.len() + 1), usize::MAX, PART_BYTES);
        let packed = |range: Range<usize>| pack(&format!("[{}]", rows[range].join(",")), LEVEL);
        Ok(parts.into_par_iter().map(packed).collect())
    });
    let mut parts = batches.collect::<Result<Vec<Vec<String>>>>()?.concat();
    if parts.is_empty() {
        parts.push(pack("[]", LEVEL));
    }
    parts.iter().enumerate().try_for_each(|(index, packed)| {
        let script = format!("perfsiteData({},\"{packed}\");\n", parts.len());
        output.write(&format!("data/{name}-{}.js", index + 1), script)
    })
}
