//! Tables that perfsite does not read, though they were probably meant for it.

use std::path::Path;

use toml::de::DeTable;

const OURS: [&str; 2] = ["book", "perfsite"];
/// `[package.metadata.perfsite]` is as deep as tools put their settings.
const DEPTH: usize = 3;

/// A warning for each, with the byte where it starts. Other tools share a `book.toml`, so there only
/// near misses count.
pub fn find(document: &DeTable, file: &Path) -> Vec<(usize, String)> {
    let is_all_ours = file.file_name().is_some_and(|name| name == "perfsite.toml");
    let mut strays = Vec::new();
    for (key, value) in document {
        let name = key.get_ref().as_ref();
        let mut pending = vec![(vec![name], key.span().start, value.get_ref())];
        let earlier = strays.len();
        while let Some((path, start, value)) = pending.pop().filter(|_| name != "perfsite") {
            if let Some(meant) = meant_by(&path).filter(|_| value.is_table() || value.is_array()) {
                strays.push((
                    start,
                    format!("`{}` is ignored; did you mean {meant}?", path.join(".")),
                ));
            } else if let Some(table) = value.as_table().filter(|_| path.len() < DEPTH) {
                pending.extend(table.iter().map(|(key, value)| {
                    ([&path[..], &[key.get_ref()]].concat(), key.span().start, value.get_ref())
                }));
            }
        }
        if is_all_ours && !OURS.contains(&name) && strays.len() == earlier {
            let warning = format!("`{name}` is ignored; the tables are [book] and [perfsite]");
            strays.push((key.span().start, warning));
        }
    }
    strays.sort();
    strays
}

fn meant_by(path: &[&str]) -> Option<&'static str> {
    let last = path.last()?.to_lowercase();
    // The first letter keeps out words such as `website`.
    let is_near = |ours: &str, edits| {
        last.get(..1) == ours.get(..1) && strsim::damerau_levenshtein(&last, ours) <= edits
    };
    match path {
        _ if is_near("perfsite", 3) => Some("[perfsite]"),
        _ if is_near("budget", 2) => Some("[[perfsite.budget]]"),
        // Other tools have an `ignore` in their own tables.
        [_] | ["book", _] if is_near("ignore", 1) => Some("[[perfsite.ignore]]"),
        [_] if is_near("launch", 2) => Some("[[perfsite.launch]]"),
        [name] if *name != "book" && is_near("book", 1) => Some("[book]"),
        _ => None,
    }
}
