//! Names a build, and places it in its baseline's history.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use ustr::Ustr;
use xxhash_rust::xxh3::xxh3_64;

use super::terminal::Terminal;
use crate::analyze::history::{History, Order};
use crate::analyze::summary::Build;
use crate::analyze::{Baseline, Report};
use crate::config::Settings;
use crate::model::{Availability, Source};
use crate::site;
use crate::stored::baseline;
use crate::support::git::Repository;
use crate::support::text::counted;

/// Any comparison makes a history of this many builds, which it can make again.
const BUILDS_OF_A_COMPARISON: usize = 2;

/// `label` is from `--label`.
pub fn describe(project: &Path, label: Option<&str>) -> Build {
    let repository = Repository::around(project);
    let tag = repository.as_ref().and_then(|it| it.version_tag(&it.head()));
    let has_changes = repository.as_ref().and_then(Repository::has_changes);
    Build {
        commit: repository.as_ref().map(Repository::head),
        is_release: label.is_some() || tag.is_some() && has_changes != Some(true),
        label: label.map(str::to_owned).or(tag),
        has_changes,
    }
}

/// A snapshot keeps its own name, unless `--label` is given or its commit has since been tagged.
pub fn choose(here: Build, stored: Option<Build>, settings: &Settings) -> Build {
    let Some(stored) = stored else { return here };
    let is_of_this_commit = stored.commit_id() == here.commit_id();
    let lacks_its_tag = is_of_this_commit && stored.label.is_none() && here.label.is_some();
    if settings.label.is_some() || lacks_its_tag {
        let is_release = settings.label.is_some() || !stored.is_edited();
        return Build { label: here.label, is_release, ..stored };
    }
    stored
}

/// A snapshot's lines are those of its own commit, so it is not shown beside a file that has changed since.
pub fn withhold_changed_sources(
    here: &Build,
    stored: &Build,
    sources: &mut BTreeMap<Ustr, Source>,
    project: &Path,
    terminal: &Terminal,
) {
    let Some(repository) = Repository::around(project) else { return };
    let is_edited_since = here.is_edited() && !stored.is_edited();
    if stored.commit_id() == here.commit_id() && !is_edited_since {
        return;
    }
    let on_disk = sources.values().filter_map(|source| source.availability.found());
    // The edits of a build may have been committed since, so its commit does not tell its text.
    let commit = stored.commit_id().filter(|_| !stored.is_edited());
    let Some(changed) = commit.and_then(|commit| repository.changed_since(commit, on_disk)) else {
        return terminal.warn(&format!(
            "the snapshot is of {stored}, and another commit is checked out, so its lines may not fit the sources; check out its commit"
        ));
    };
    for source in sources.values_mut() {
        if source.availability.found().is_some_and(|file| changed.contains(file)) {
            source.availability =
                Availability::Refused("it is not the same as in the snapshot's commit");
        }
    }
    if !changed.is_empty() {
        let files = counted(changed.len(), "source file");
        terminal.warn(&format!(
            "left out the text of {files} that differed in the snapshot's commit, {stored}; check out that commit to show it"
        ));
    }
}

/// The site that this build replaces may be its baseline, and be of an older commit than its history has.
/// The newest commit's data then becomes the baseline, unless this build has branched off from the old one.
pub fn continue_from_latest(settings: &mut Settings) {
    let latest = settings.out.join(baseline::LATEST);
    let is_on_its_line = || {
        let newest = baseline::read(&latest).ok()??.summary.build.commit?;
        let repository = Repository::around(&settings.project)?;
        let head = repository.head();
        let is_later = head.id == newest.id || repository.is_ancestor(&newest, &head.id);
        let is_unedited = || repository.has_changes() != Some(true);
        Some(is_later || repository.is_ancestor(&head, &newest.id) && is_unedited())
    };
    if settings.baseline.as_ref() == Some(&settings.out) && is_on_its_line() == Some(true) {
        settings.baseline = Some(latest);
    }
}

/// Adds what the checkout knows: whether the baseline's history already has later commits, as it does
/// when two runs overtake each other, and whether the baseline's commit has since been tagged.
pub fn place(build: &Build, mut baseline: Baseline, project: &Path, is_newest: bool) -> Baseline {
    let repository = Repository::around(project);
    if let Some(repository) = &repository {
        notice_tag(&mut baseline, repository);
    }
    let builds: Vec<&Build> = match &baseline.history {
        Some(history) => history.entries.iter().map(|entry| &entry.build).collect(),
        None => vec![&baseline.summary.build],
    };
    let descends = |later: &&&Build| match (&repository, &build.commit, later.commit_id()) {
        (Some(repository), Some(commit), Some(later)) => repository.is_ancestor(commit, later),
        _ => false,
    };
    baseline.order = match builds.iter().rev().take_while(descends).count() {
        _ if is_newest => Order::Newest,
        0 => Order::Unknown,
        descendants => Order::Before(descendants),
    };
    baseline
}

fn notice_tag(baseline: &mut Baseline, repository: &Repository) -> Option<()> {
    let build = &mut Arc::get_mut(&mut baseline.summary)?.build;
    let commit = build.commit.as_ref().filter(|_| build.label.is_none() && !build.is_edited())?;
    (build.label, build.is_release) = (Some(repository.version_tag(commit)?), true);
    let history = baseline.history.as_mut()?;
    history.entries[history.own.entry].build = build.clone();
    Some(())
}

/// If the new site would drop the history of the one that it replaces, copies that beside the site.
/// Returns the copy, and whether it can be read.
pub fn keep_replaced_history(
    report: &Report,
    settings: &Settings,
) -> Result<Option<(PathBuf, bool)>> {
    let file = settings.out.join(baseline::FILE_NAME);
    let is_the_baseline = settings.baseline.as_ref().is_some_and(|it| file.starts_with(it));
    if is_the_baseline || !settings.out.join(site::HISTORY).exists() || !file.is_file() {
        return Ok(None);
    }
    let loses_little = |old: History| {
        let missing = old.builds_missing_from(report.history().unwrap_or(&History::default()));
        // Every build replaces the site's own.
        missing <= 1 || old.entries.len() <= BUILDS_OF_A_COMPARISON
    };
    let old = baseline::read(&file);
    let is_readable = old.is_ok();
    let is_dispensable =
        old.is_ok_and(|old| old.and_then(|old| old.history).is_none_or(loses_little));
    if is_dispensable {
        return Ok(None);
    }
    let bytes = std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
    let site = settings.out.file_name().unwrap_or_default().display();
    let copy = settings
        .out
        .with_file_name(format!("{site}-history-{:08x}.perfsite", xxh3_64(&bytes) as u32));
    super::save::update(&copy, |out| std::io::Write::write_all(out, &bytes))?;
    Ok(Some((copy, is_readable)))
}
