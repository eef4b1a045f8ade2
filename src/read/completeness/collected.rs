//! Looks up each record file in the manifests of `perfsite collect`.

use std::path::Path;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;

use super::Flaw;
use crate::discover::Locator;
use crate::model::{Compilation, FileState, ManifestEntry, Problem, ProblemKind};
use crate::read::digests;

const REBUILD: &str = "build from clean with `perfsite collect`";

pub struct Collected {
    /// For each record file that is still as `collect` left it.
    flaws: HashMap<&'static Path, Option<Flaw>>,
    compilations: HashMap<&'static Path, Compilation>,
    /// One for each deleted record file. Its path is the source's, and so may repeat.
    pub missing: Vec<Problem>,
}

impl Collected {
    pub fn check(entries: &[ManifestEntry], locator: &Locator) -> Self {
        let entries: Vec<_> =
            entries.iter().filter(|it| locator.is_crawled(it.records.disk())).collect();
        let texts = entries.iter().flat_map(|it| it.source.iter().chain(&it.headers));
        let texts = texts.map(FileState::disk).unique().collect_vec();
        let texts = texts.into_par_iter().filter_map(|it| Some((it, digests::of_source(it)?)));
        let texts: HashMap<&Path, u64> = texts.collect();
        let has_sources =
            entries.iter().filter_map(|it| it.source).any(|it| texts.contains_key(it.disk()));
        let outputs =
            entries.iter().filter_map(|it| Some(it.output()?.disk())).unique().collect_vec();
        let outputs = outputs.into_par_iter().filter_map(|it| Some((it, digests::of_object(it)?)));
        let now = Now { locator, texts, outputs: outputs.collect(), has_sources };

        let is_unchanged = |it: FileState| digests::of_bytes(it.disk()) == Some(it.digest);
        let known = entries.par_iter().filter(|entry| is_unchanged(entry.records));
        let mut flaws: HashMap<&Path, Option<Flaw>> = HashMap::default();
        let mut compilations = HashMap::default();
        for (entry, flaw) in known.map(|it| (it, now.flaw(it))).collect::<Vec<_>>() {
            let records = entry.records.disk();
            // If two manifests list the file, the one that fits is the later.
            if flaw.is_none() || !flaws.contains_key(records) {
                flaws.insert(records, flaw);
                compilations.insert(records, entry.compilation());
            }
        }

        let folders: HashSet<_> = flaws.keys().map(|records| records.parent()).collect();
        let is_missing = |entry: &&&ManifestEntry| {
            let records = entry.records.disk();
            // `make clean` removes the object too, or all records of a folder.
            let is_still_built = match entry.object {
                Some(object) => object.disk().exists(),
                None => folders.contains(&records.parent()),
            };
            is_still_built && !records.exists()
        };
        let missing = entries.iter().filter(is_missing).filter_map(|entry| now.missing(entry));
        Collected { missing: missing.collect(), flaws, compilations }
    }

    pub fn compilation_of(&self, records: &Path) -> Compilation {
        self.compilations.get(records).cloned().unwrap_or_default()
    }

    /// `None` for a file that no manifest knows.
    pub fn flaw_of(&self, records: &Path) -> Option<Option<&Flaw>> {
        self.flaws.get(records).map(Option::as_ref)
    }
}

/// The files as they are now.
struct Now<'n> {
    locator: &'n Locator<'n>,
    texts: HashMap<&'n Path, u64>,
    /// The digest of each object's or program's machine code.
    outputs: HashMap<&'n Path, u64>,
    /// Without any of its sources, a build folder has only been moved.
    has_sources: bool,
}

impl Now<'_> {
    fn flaw(&self, entry: &ManifestEntry) -> Option<Flaw> {
        let name = |file: &FileState| self.locator.seen_from_project(file.disk());
        // An earlier build is meant to be older than the sources.
        let is_current = self.has_sources && !self.locator.is_baseline();
        if let Some(source) = entry.source.filter(|it| is_current && !it.disk().exists()) {
            return Some(super::gone::flaw(&name(&source)));
        }
        let is_rebuilt =
            |it: &FileState| self.outputs.get(it.disk()).is_some_and(|now| *now != it.digest);
        if let Some(object) = entry.output().filter(is_rebuilt) {
            let reason =
                format!("is stale: {} was built again without records; {REBUILD}", name(&object));
            return Some((ProblemKind::Outdated, reason));
        }
        let is_edited =
            |it: &&FileState| self.texts.get(it.disk()).is_some_and(|now| *now != it.digest);
        let edited =
            entry.source.iter().chain(&entry.headers).find(is_edited).filter(|_| is_current)?;
        let reason =
            format!("is stale: {} was edited after it was written; {REBUILD}", name(edited));
        Some((ProblemKind::Edited, reason))
    }

    fn missing(&self, entry: &ManifestEntry) -> Option<Problem> {
        let source = entry.source.filter(|source| source.disk().exists())?;
        let [source, records] =
            [source, entry.records].map(|it| self.locator.seen_from_project(it.disk()));
        let reason = format!("was compiled and has no records: {records} is gone; {REBUILD}");
        Some(Problem::new(source.into(), ProblemKind::Unrecorded, reason))
    }
}
