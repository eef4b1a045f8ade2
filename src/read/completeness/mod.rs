//! Whether the records still describe the build. A manifest of `perfsite collect` answers that for the
//! files that it lists. For the others, only what their objects prove is reported.

mod collected;
mod defined;
mod edited;
mod gone;
mod outdated;
mod undescribed;
mod unrecorded;

use std::path::{Path, PathBuf};

use itertools::Itertools;
use ustr::Ustr;

use super::objects::ObjectFacts;
use crate::discover::{Candidate, Origin, object_of};
use crate::model::{Content, Language, Problem, ProblemKind, Unit};
pub use collected::Collected;
use defined::Defined;
use gone::Orphans;
pub use unrecorded::problems as unrecorded;

/// Why a record file no longer describes the build.
type Flaw = (ProblemKind, String);

/// One record file, with what lies around it.
struct Compile<'c> {
    unit: &'c Unit,
    records: &'c Path,
    object: Option<PathBuf>,
    /// The functions of that object, if it is ELF.
    defined: Option<Vec<Defined>>,
    origin: &'c Origin<'c>,
    /// The user's files that the records name.
    sources: Vec<Ustr>,
}

pub struct Inspector<'i> {
    /// An earlier build is meant to be older than the sources.
    is_baseline: bool,
    collected: &'i Collected,
    orphans: Orphans,
}

impl<'i> Inspector<'i> {
    pub fn new(is_baseline: bool, collected: &'i Collected) -> Self {
        Inspector { is_baseline, collected, orphans: Orphans::default() }
    }

    /// Gives the unit back, with a problem if it is stale. One whose source may be gone is held
    /// until [`Inspector::finish`].
    pub fn inspect(
        &mut self,
        mut unit: Unit,
        records: &Path,
        facts: Option<ObjectFacts>,
        origin: &Origin,
    ) -> Option<Unit> {
        if !matches!(unit.input.content, Content::Records(_)) {
            return Some(unit);
        }
        unit.input.compilation = self.collected.compilation_of(records).or(unit.input.compilation);
        let places = unit.routines.iter().flat_map(|routine| routine.places());
        let files = places.map(|place| place.file).dedup().unique();
        let sources = files.filter(|file| !origin.is_library(*file)).collect();
        let object = object_of(records);
        let defined = object.as_deref().and_then(defined::functions);
        let compile = Compile { unit: &unit, records, object, defined, origin, sources };

        let listed = self.collected.flaw_of(records);
        if !self.is_baseline
            && let Some(orphan) = self.orphans.examine(&compile)
            && listed.is_none()
        {
            facts.into_iter().for_each(|facts| facts.add_to(&mut unit));
            self.orphans.hold(orphan, unit);
            return None;
        }
        let undescribed = if self.is_baseline { None } else { undescribed::functions(&compile) };
        let flaw = match listed {
            Some(flaw) => flaw.cloned(),
            None if self.is_baseline => outdated::flaw(&compile),
            None => outdated::flaw(&compile).or_else(|| edited::flaw(&compile)),
        };
        let is_of_another_compile = matches!(flaw, Some((ProblemKind::Outdated, _)));
        if let Some(facts) = facts.filter(|_| !is_of_another_compile) {
            facts.add_to(&mut unit);
        }
        if let Some(flaw) = flaw {
            report(flaw, &mut unit);
        }
        unit.input.undescribed = undescribed;
        Some(unit)
    }

    /// For a log that `collect` wrote, such as ptxas's.
    pub fn problem_of_log(&self, log: &Candidate) -> Option<Problem> {
        let (kind, reason) = self.collected.flaw_of(&log.disk)??;
        (*kind != ProblemKind::Orphaned).then(|| Problem::new(log.path, *kind, reason))
    }

    /// The units that were held. Those whose source is gone have only a problem left.
    pub fn finish(self) -> impl Iterator<Item = Unit> {
        self.orphans.release()
    }
}

impl Compile<'_> {
    /// The sources that are on disk, each with its path in the report.
    fn found_sources(&self) -> impl Iterator<Item = (Ustr, PathBuf)> {
        self.sources.iter().filter_map(|file| Some((*file, self.origin.on_disk(*file)?)))
    }
}

/// The records of a source that is gone are left out.
fn report((kind, reason): Flaw, unit: &mut Unit) {
    if kind == ProblemKind::Orphaned {
        unit.routines.clear();
        unit.problems.clear();
    }
    unit.problem(kind, reason);
}

/// rustc compiles a crate and not a file, so its sources are left out.
fn is_compiled_source(path: &str) -> bool {
    Language::is_compiled_file(path) && Language::of_file(path) != Some(Language::Rust)
}
