//! Copies the reports of releases into the site, as many as its host has room for.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rayon::prelude::*;
use walkdir::WalkDir;

use super::output::{self, Output};
use crate::analyze::history::History;
use crate::config::Settings;
use crate::discover::SITE_MARKER;
use crate::support::{limits, paths, text};

pub const FOLDER: &str = "releases";
/// An archive of the site takes up to this much more for each file.
const BYTES_FOR_A_FILE: u64 = 1_024;
/// What the folders and the list of files may need, as a part of a limit.
const SPARE_PART: u64 = 50;

pub struct ReleaseReport {
    /// The name of its folder.
    pub name: String,
    disk: PathBuf,
}

impl ReleaseReport {
    pub fn page(&self) -> String {
        format!("{FOLDER}/{}/index.html", self.name)
    }
}

/// The name of the folder that holds the report with this label.
pub fn folder_name(label: &str) -> String {
    label.replace(|letter: char| !letter.is_ascii_alphanumeric() && !"._+-".contains(letter), "-")
}

/// The sites in the folder that `--releases` names. The newest in the history come first.
pub fn find(settings: &Settings, history: Option<&History>) -> Result<Vec<ReleaseReport>> {
    let Some(folder) = &settings.releases else { return Ok(Vec::new()) };
    let mut reports = Vec::new();
    for entry in
        fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?
    {
        let entry = entry?;
        let (name, disk) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        if name.starts_with('.') || !entry.file_type()?.is_dir() {
            continue;
        }
        ensure!(
            disk.join(SITE_MARKER).is_file(),
            "{} is not a site of perfsite's; move it out of the folder of releases",
            disk.display()
        );
        let plain = folder_name(&name);
        ensure!(
            name == plain,
            "{} cannot be part of an address; rename it to {plain}",
            disk.display()
        );
        reports.push(ReleaseReport { name, disk });
    }
    let builds = history.iter().flat_map(|history| &history.entries).map(|entry| &entry.build);
    let labels = builds.filter_map(|build| build.label.as_deref()).map(folder_name).collect_vec();
    reports.sort_by_cached_key(|it| {
        (labels.iter().rposition(|label| *label == it.name), it.name.clone())
    });
    reports.reverse();
    Ok(reports)
}

/// A report that is left out keeps its address, where `stand_in` writes why. Returns a warning for each reason.
pub fn copy(
    reports: &[ReleaseReport],
    output: &Output,
    settings: &Settings,
    stand_in: &dyn Fn(&ReleaseReport, &str) -> Result<()>,
) -> Result<Vec<String>> {
    let (most_bytes, most_files) =
        (settings.max_megabytes.saturating_mul(1_000_000), limits::SITE_FILES);
    let mut left_out = Vec::new();
    for report in reports {
        let marker = report.disk.join(SITE_MARKER);
        let listed = text::read_to_string(&marker)
            .with_context(|| format!("cannot read {}", marker.display()))?;
        let files = files_of(&report.disk, &listed)?;
        let (written, written_bytes) = output.extent();
        let count = (written + files.len()) as u64;
        let bytes =
            written_bytes + files.iter().map(|file| file.1).sum::<u64>() + count * BYTES_FOR_A_FILE;
        let reason = if !settings.with_source && !output::is_without_source(&listed) {
            "it holds source code, and this site is built with --no-source"
        } else if bytes > most_bytes - most_bytes / SPARE_PART
            || count > most_files - most_files / SPARE_PART
        {
            "the site has no room for it within max-megabytes and 200,000 files"
        } else {
            files.par_iter().try_for_each(|(name, _)| {
                let file = report.disk.join(name);
                let content =
                    fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
                output.write(&format!("{FOLDER}/{}/{name}", report.name), content)
            })?;
            continue;
        };
        stand_in(report, reason)?;
        left_out.push((reason, report.name.as_str()));
    }
    let by_reason = left_out.into_iter().into_group_map().into_iter().sorted();
    let warning = |(reason, names): (&str, Vec<&str>)| {
        format!("left out the report of {}, because {reason}", names.join(", "))
    };
    Ok(by_reason.map(warning).collect())
}

/// The files that perfsite wrote there and their list, with their sizes. A link is never followed.
fn files_of(site: &Path, listed: &str) -> Result<Vec<(String, u64)>> {
    let listed: foldhash::HashSet<&str> = listed.lines().chain([SITE_MARKER]).collect();
    let mut files = Vec::new();
    for entry in WalkDir::new(site) {
        let entry = entry?;
        let name = paths::relative(entry.path(), site);
        if entry.file_type().is_file() && listed.contains(name.as_str()) {
            files.push((name, entry.metadata()?.len()));
        }
    }
    Ok(files)
}
