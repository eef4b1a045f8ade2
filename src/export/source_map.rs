//! A wasm module's source map, after the module's code has moved.

use anyhow::{Context, Result};
use serde_json::Value;
use sourcemap::vlq::{generate_vlq_segment, parse_vlq_segment};

/// The map has one line, whose columns are bytes of the module. Each is stored as its distance from
/// the one before, so changing the first moves them all.
pub fn shifted(map: &str, bytes: i64) -> Result<String> {
    let mut map: Value = serde_json::from_str(map)?;
    let mappings = map["mappings"].as_str().context("it has no mappings")?;
    let (first, rest) = mappings.split_at(mappings.find([',', ';']).unwrap_or(mappings.len()));
    if !first.is_empty() {
        let mut fields = parse_vlq_segment(first)?;
        let column = fields.first_mut().context("its first segment is empty")?;
        *column =
            column.checked_add(bytes).filter(|it| *it >= 0).context("it starts before the code")?;
        map["mappings"] = Value::from(generate_vlq_segment(&fields)? + rest);
    }
    Ok(map.to_string())
}
