//! A snapshot holds the model before analysis. Several of them merge into one build.
//!
//! It also holds the summary, for use as a baseline. Analysis reads the sources, and by then they have changed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use foldhash::HashSet;
use itertools::Itertools;
use rayon::prelude::*;
use ustr::Ustr;

use super::container::{Container, DAMAGED};
use super::v1::mirror::{Context as Restoring, Stored};
use super::{v1, v2};
use crate::analyze::summary::{Build, Summary};
use crate::discover::{Candidate, is_in_dsym};
use crate::model::{Content, Model, Source};
use crate::read::gzip;

const CONTAINER: Container = Container { name: "perfsite-snapshot", version: 2 };

/// The snapshots that were named, as one.
#[derive(Default)]
pub struct Merged {
    pub model: Model,
    /// Each source's path, and whether it is a library's.
    pub sources: Vec<(Ustr, bool)>,
    /// `None` unless all of them name the same commit.
    pub build: Option<Build>,
}

/// A snapshot that is yet to be written. Analysis consumes the model, so this is made first.
pub struct Draft(v1::Snapshot);

impl Draft {
    pub fn of(model: &Model, sources: &BTreeMap<Ustr, Source>, build: Build) -> Self {
        Draft(v1::Snapshot::of(model, sources, build))
    }

    pub fn add_summary(&mut self, summary: &Summary) -> serde_json::Result<()> {
        if let Some(slot) = self.0.summary_mut() {
            *slot = Some(serde_json::value::to_raw_value(&v2::borrowing(summary))?);
        }
        Ok(())
    }

    pub fn write(self, mut out: impl Write) -> io::Result<()> {
        out.write_all(CONTAINER.heading().as_bytes())?;
        self.0.write(out)
    }
}

/// `None` if the path is not a whole snapshot with a summary. [`read_all`] then says what is wrong with it.
pub fn summary(path: &Path) -> Option<Summary> {
    let json = path.is_file().then(|| open(path))?.ok()?.summary_mut()?.take()?;
    let stored: v2::Baseline = serde_json::from_str(json.get()).ok()?;
    Some(stored.restore(&Restoring::unchanged())).filter(Summary::is_consistent)
}

/// A file that is cut short counts too, by its name or by what is left of its first line.
pub fn is_snapshot(candidate: &Candidate) -> bool {
    let heading = format!("{} ", CONTAINER.name);
    let mut start = Vec::new();
    if !candidate.named {
        return false;
    } else if let Ok(content) = unpacked(&candidate.disk) {
        _ = content.take(heading.len() as u64).read_to_end(&mut start);
    }
    let is_named_so = candidate.path.trim_end_matches(".gz").ends_with(".snapshot");
    heading.as_bytes().starts_with(&start) && (is_named_so || !start.is_empty())
}

/// CI systems and people gzip what they store.
fn unpacked(path: &Path) -> io::Result<impl Read + Send + use<>> {
    gzip::unpack_if_packed(BufReader::new(File::open(path)?))
}

/// One damaged snapshot fails them all, since a part of the build would be missing.
pub fn read_all(files: &[Candidate]) -> Result<Merged> {
    let refusal = |file: &Candidate| {
        format!(
            "cannot use the snapshot {}",
            if file.path == "." { file.disk.display().to_string() } else { file.path.to_string() }
        )
    };
    let snapshots: Vec<_> =
        files.par_iter().map(|file| open(&file.disk).with_context(|| refusal(file))).collect();
    let snapshots: Vec<v1::Snapshot> = snapshots.into_iter().try_collect()?;
    let shared: HashSet<Ustr> =
        snapshots.iter().flat_map(v1::Snapshot::inputs).duplicates().collect();

    let builds: Option<Vec<Build>> = snapshots.iter().map(v1::Snapshot::build).collect();
    let of_one_commit = builds.filter(|builds| builds.iter().map(Build::commit_id).all_equal());
    let build = of_one_commit.into_iter().flatten().max_by_key(Build::is_edited);

    let mut merged = Merged { build, ..Merged::default() };
    for (file, snapshot) in files.iter().zip(snapshots) {
        merged.sources.extend(snapshot.sources());
        let part = snapshot.into_model(&|path| set_apart(path, file.path, &shared));
        merged.model.append(part.context(DAMAGED).with_context(|| refusal(file))?);
    }
    sort_as_read(&mut merged.model);
    Ok(merged)
}

fn open(path: &Path) -> Result<v1::Snapshot> {
    match CONTAINER.open(unpacked(path)?)? {
        (1 | 2, content) => v1::Snapshot::read(content),
        (newer, _) => Err(CONTAINER.too_new(newer)),
    }
}

/// Each leg of a CI matrix may have a `build/a.opt.yaml`. Such a path becomes
/// `SNAPSHOT/build/a.opt.yaml`.
fn set_apart(path: Ustr, snapshot: Ustr, shared: &HashSet<Ustr>) -> Ustr {
    // A module in a component is called `PATH#NUMBER`.
    let is_shared = |input: &str| Ustr::from_existing(input).is_some_and(|it| shared.contains(&it));
    let input = path.split('#').next().unwrap_or(&path);
    if !shared.is_empty() && (is_shared(input) || shared.contains(&path)) {
        format!("{snapshot}/{path}").into()
    } else {
        path
    }
}

/// Puts the parts in the order in which reading the whole build would meet them.
fn sort_as_read(Model { inputs, routines, modules, runs, .. }: &mut Model) {
    let logs = inputs.iter().filter(|input| input.content == Content::Log);
    let logs: HashSet<Ustr> = logs.map(|input| input.path).collect();
    routines.sort_by_key(|routine| {
        (logs.contains(&routine.input), is_in_dsym(routine.input.as_str()), routine.input)
    });
    modules.sort_by_key(|module| module.path);
    runs.sort_by_key(|run| run.path);
}
