//! What a project's theme holds that has no effect on the site.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::support::paths;

static BLOCK_TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?s)\{#.*?#\}|\{%[-+]?\s*(?:block\s+(?<name>\w+)|(?<end>endblock)|(?<extends>extends)\b)",
    )
    .expect("it is valid")
});

/// The blocks that a layout defines.
pub fn blocks(layout: &str) -> impl Iterator<Item = &str> {
    BLOCK_TAG.captures_iter(layout).filter_map(|tag| Some(tag.name("name")?.as_str()))
}

/// The outermost blocks of a layout that extends another, each with its line. They are shown only
/// where the other has a block of that name.
pub fn replacing_blocks(layout: &str) -> Vec<(&str, usize)> {
    let (mut found, mut depth, mut extends) = (Vec::new(), 0, false);
    for tag in BLOCK_TAG.captures_iter(layout) {
        extends |= tag.name("extends").is_some();
        depth -= i32::from(tag.name("end").is_some());
        if let Some(name) = tag.name("name") {
            if extends && depth == 0 {
                found.push((name.as_str(), layout[..name.start()].matches('\n').count() + 1));
            }
            depth += 1;
        }
    }
    found
}

/// mdBook keeps its theme in the same folder, and people keep notes there.
pub fn is_meant_for_others(path: &str, project: &Path) -> bool {
    let name = paths::file_name(path).to_lowercase();
    let is_mdbooks = name.ends_with(".hbs")
        || ["src/SUMMARY.md", "theme/index.hbs", "theme/head.hbs"]
            .iter()
            .any(|it| project.join(it).is_file());
    is_mdbooks || ["readme", "license"].iter().any(|start| name.starts_with(start))
}
