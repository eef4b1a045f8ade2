//! What a project's theme holds that has no effect on the site.

use std::path::Path;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::{BUNDLES, LAYOUTS, Theme, bundle_of};
use crate::model::{Position, Problem, ProblemKind};
use crate::support::text::pattern;
use crate::support::{paths, text};

static BLOCK_TAG: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?s)\{#.*?#\}|\{%[-+]?\s*(?:block\s+(?<name>\w+)|(?<end>endblock)|(?<extends>extends)\b)",
    )
});

impl Theme {
    /// Those of the project's additions that no layout, style or script names.
    pub(super) fn unused_files(&self, added: &[String]) -> impl Iterator<Item = Problem> {
        let is_named = |path: &str| {
            // `con.svg` is not named by `icon.svg`.
            let name = regex::escape(paths::file_name(path));
            // A layout is used by a tag such as `include`, and not by a link to a page of its name.
            let in_tag = if path.starts_with("layouts/") { r"\{%[^%]*" } else { "" };
            let name = Regex::new(&format!(r"{in_tag}(^|[^\w.-]){name}"));
            let names_it = |text: &str| name.as_ref().is_ok_and(|name| name.is_match(text));
            let mut assets = self.assets.iter().filter(|(other, _)| *other != path);
            let mut layouts = self
                .layouts
                .templates()
                .filter(|(own, _)| path.strip_prefix("layouts/") != Some(own));
            layouts.any(|(_, layout)| names_it(layout.source()))
                || assets.any(|(_, bytes)| str::from_utf8(bytes).is_ok_and(names_it))
        };
        let unused = added.iter().filter(move |path| bundle_of(path).is_none() && !is_named(path));
        unused.map(|path| {
            let reason =
                format!("is not used by any layout, style or script; {}", way_to_use(path));
            Problem::new(format!("theme/{path}").into(), ProblemKind::Skipped, reason)
        })
    }

    /// The blocks that replace nothing, as when a name is misspelt.
    pub(super) fn unused_blocks(&self) -> Vec<Problem> {
        let sources =
            self.layouts.templates().map(|(name, layout)| (name, layout.source().to_owned()));
        let sources = sources.sorted().collect_vec();
        let offered = sources.iter().flat_map(|(_, source)| {
            let replacing = replacing_blocks(source);
            blocks(source).filter(move |block| replacing.iter().all(|(name, _)| name != block))
        });
        let offered = offered.sorted().dedup().collect_vec();
        let mut problems = Vec::new();
        for (layout, source) in
            sources.iter().filter(|(name, _)| self.own_layouts.iter().any(|own| own == name))
        {
            for (block, line) in replacing_blocks(source) {
                if !offered.contains(&block) {
                    let way_out = text::suggest(block, &offered, "blocks");
                    let reason = format!(
                        "no layout has a block `{block}` to replace, so it is not shown; {way_out}"
                    );
                    let problem = Problem::new(
                        format!("theme/layouts/{layout}").into(),
                        ProblemKind::Skipped,
                        reason,
                    );
                    problems.push(Problem { at: Some(Position::Line(line as u64)), ..problem });
                }
            }
        }
        problems
    }
}

pub fn way_to_use(path: &str) -> String {
    let layouts = LAYOUTS.files().filter_map(|file| file.path().to_str()).sorted().collect_vec();
    match BUNDLES.iter().find(|(_, ending, _)| path.ends_with(ending)) {
        Some((folder, ..)) => format!("move it to theme/{folder} to have it on every page"),
        None if path.ends_with(".html") => format!(
            "include it in a layout, or give it a layout's name in theme/layouts/: {}",
            text::suggest(paths::file_name(path), &layouts, "layouts")
        ),
        None => "keep it in theme/assets/, and refer to it in a layout or a style".to_owned(),
    }
}

/// The blocks that a layout defines.
fn blocks(layout: &str) -> impl Iterator<Item = &str> {
    BLOCK_TAG.captures_iter(layout).filter_map(|tag| Some(tag.name("name")?.as_str()))
}

/// The outermost blocks of a layout that extends another, each with its line. They are shown only
/// where the other has a block of that name.
fn replacing_blocks(layout: &str) -> Vec<(&str, usize)> {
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
