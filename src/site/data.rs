//! Rows that scripts load on demand. They are classic scripts, since `fetch` fails on `file://`.

use std::io::Write;

use anyhow::Result;
use data_encoding::BASE64;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use rayon::prelude::*;
use serde::Serialize;

use super::fragments::Packed;
use super::html::Html;
use super::output::Output;
use super::parts;

/// The most JSON in one script. Even if it did not compress, its base64 would stay under 1 MB.
const PART_BYTES: usize = 700_000;
const BATCH_ROWS: usize = 10_000;
/// A fast compression level. Rows repeat so much that any level packs them well.
const LEVEL: u32 = 2;
/// The markup of one page is shorter, and needs a closer search.
const PAGE_LEVEL: u32 = 6;

/// The texts joined, deflated, and in base64.
fn pack(texts: &[&[u8]], level: u32) -> String {
    let mut packed = ZlibEncoder::new(Vec::new(), Compression::new(level));
    // Writing to memory cannot fail.
    texts.iter().for_each(|text| _ = packed.write_all(text));
    BASE64.encode(&packed.finish().unwrap_or_default())
}

/// The same markup, deflated inside its page unless it is short.
pub fn packed(markup: Html) -> Html {
    const WORTH_PACKING: usize = 1_000;
    if markup.len() < WORTH_PACKING {
        markup
    } else {
        Html::of(&Packed { base64: &pack(&[markup.as_str().as_bytes()], PAGE_LEVEL) })
    }
}

/// Writes `data/NAME-1.js` and as many more as `count` rows need, for `loadRows` in `site.js`.
pub fn write<Row: Serialize>(
    output: &Output,
    name: &str,
    count: usize,
    row: impl Fn(usize) -> Row + Sync,
) -> Result<()> {
    // A list may be as large as the rest of the report, so only a batch of it is held unpacked.
    let batches = (0..count.div_ceil(BATCH_ROWS).max(1)).into_par_iter().map(|batch| {
        let start = batch * BATCH_ROWS;
        pack_in_parts((start..count.min(start + BATCH_ROWS)).map(&row))
    });
    let batches = batches.collect::<Result<Vec<_>>>()?;
    let parts: usize = batches.iter().map(Vec::len).sum();
    batches.iter().flatten().enumerate().try_for_each(|(index, packed)| {
        let script = format!("perfsiteData({parts},\"{packed}\");\n");
        output.write(&format!("data/{name}-{}.js", index + 1), script)
    })
}

/// Each part is a list in JSON. There is at least one.
fn pack_in_parts(rows: impl Iterator<Item = impl Serialize>) -> Result<Vec<String>> {
    let (mut json, mut bounds) = (Vec::new(), vec![0]);
    for row in rows {
        serde_json::to_writer(&mut json, &row)?;
        json.push(b',');
        bounds.push(json.len());
    }
    let sizes = bounds.windows(2).map(|row| row[1] - row[0]);
    let parts = parts::split(sizes, usize::MAX, PART_BYTES).into_par_iter().map(|rows| {
        let rows = &json[bounds[rows.start]..bounds[rows.end]];
        pack(&[b"[", rows.strip_suffix(b",").unwrap_or(rows), b"]"], LEVEL)
    });
    Ok(parts.collect())
}
