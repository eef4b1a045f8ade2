//! Parses inputs in parallel, and merges them in the order of their paths.
//!
//! Jobs move in waves: while one wave is parsed, the next is loaded and the last is merged. So
//! memory holds three waves however large the input is, and the order of merging is fixed.

use std::io;
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::completeness::{Collected, Inspector};
use super::foreign::{not_text, other_binary};
use super::head::{Head, Recognition};
use super::objects::ObjectFacts;
use super::reader::{Read, Reader};
use super::{julia, llvm, log, wasm};
use crate::discover::{Candidate, Locator, Origin, is_in_dsym};
use crate::model::{Builder, Content, Format, Problem, ProblemKind, Unit};

/// A step that one thread does alone.
type Job<'a> = Box<dyn FnOnce() -> Option<Parsed<'a>> + Send + 'a>;
type Jobs<'a> = Box<dyn Iterator<Item = Job<'a>> + Send + 'a>;

enum Parsed<'a> {
    Piece {
        of: &'a Candidate,
        format: Format,
        origin: Arc<Origin<'a>>,
        scanned: io::Result<llvm::Scanned>,
    },
    /// It comes just before the record file that it is about.
    Object(&'a Candidate, ObjectFacts),
    Unit(&'a Candidate, Box<Unit>),
    Log(&'a Candidate, Box<log::Log>),
    Problem(Problem),
}

pub fn read_all(
    readers: &[Reader],
    candidates: &[Candidate],
    locator: &Locator,
    collected: &Collected,
    builder: &mut Builder,
    progress: &(dyn Fn(u64) + Sync),
) {
    let wave_size = 4 * rayon::current_num_threads();
    let planner = Planner { readers, locator, joins: wasm::Joins::find(candidates), progress };
    // A dSYM says less than the files that it was made from, so those come first.
    let in_order = candidates.iter().sorted_by_key(|candidate| is_in_dsym(&candidate.disk));
    let mut jobs = in_order.flat_map(|candidate| planner.jobs_for(candidate));
    let mut merger = Merger {
        builder,
        locator,
        inspector: Inspector::new(locator.is_baseline(), collected),
        open: None,
        object: None,
        twins: llvm::Twins::default(),
        logs: Vec::new(),
    };
    let (mut loaded, mut parsed): (Vec<Job>, Vec<Parsed>) = (Vec::new(), Vec::new());
    loop {
        let load = || jobs.by_ref().take(wave_size).collect();
        let merge = || parsed.into_iter().for_each(|parsed| merger.merge(parsed));
        let parse = || loaded.into_par_iter().with_max_len(1).filter_map(|job| job()).collect();
        ((loaded, ()), parsed) = rayon::join(|| rayon::join(load, merge), parse);
        if loaded.is_empty() && parsed.is_empty() {
            return merger.finish();
        }
    }
}

/// Finds each file's reader, and makes the jobs that read it.
struct Planner<'a> {
    readers: &'a [Reader],
    locator: &'a Locator<'a>,
    joins: wasm::Joins,
    progress: &'a (dyn Fn(u64) + Sync),
}

impl Planner<'_> {
    fn jobs_for<'a>(&'a self, file: &'a Candidate) -> Jobs<'a> {
        self.plan(file)
            .unwrap_or_else(|problem| self.one_job(file, || Some(Parsed::Problem(problem))))
    }

    fn plan<'a>(&'a self, file: &'a Candidate) -> Result<Jobs<'a>, Problem> {
        let head = Head::of(file).map_err(|error| Problem::unreadable(file.path, &error))?;
        let recognise = |reader: &'a Reader| Some((reader, (reader.recognise)(&head)?));
        let refusal = |kind, reason| Err(Problem::new(file.path, kind, reason));
        let reader = match self.readers.iter().find_map(recognise) {
            Some((reader, Recognition::Ours)) => reader,
            Some((_, Recognition::Unsupported(reason))) => {
                return refusal(ProblemKind::Skipped, reason);
            }
            Some((_, Recognition::Damaged(reason))) => {
                return refusal(ProblemKind::Damaged, reason);
            }
            Some((_, Recognition::Foreign)) | None => {
                return Ok(self.one_job(file, || nothing_in(file).map(Parsed::Problem)));
            }
        };
        let origin = || self.locator.origin(&file.disk);
        let unreadable = |error| Parsed::Problem(Problem::unreadable(file.path, &error));
        let parsed = move |unit: io::Result<Unit>| {
            Some(unit.map_or_else(unreadable, |unit| Parsed::Unit(file, Box::new(unit))))
        };
        let jobs = match reader.read {
            Read::Whole(read) => self.one_job(file, move || parsed(read(file, &origin()))),
            Read::WithHints(read) => {
                self.one_job(file, move || parsed(read(file, &self.joins, &origin())))
            }
            Read::InPieces(cut) => {
                self.piece_jobs(file, reader.formats[0], cut(file, self.locator.focus())?)
            }
            Read::Log => self.one_job(file, move || match log::read(file, &origin()) {
                Ok(Some(log)) => Some(Parsed::Log(file, Box::new(log))),
                Ok(None) => nothing_in(file).map(Parsed::Problem),
                Err(error) => Some(unreadable(error)),
            }),
        };
        if !matches!(reader.formats[0].content, Content::Records(_)) {
            return Ok(jobs);
        }
        let of_object = move || Some(Parsed::Object(file, ObjectFacts::beside(&file.disk)?));
        Ok(Box::new(std::iter::once(Box::new(of_object) as Job).chain(jobs)))
    }

    fn one_job<'a>(
        &self,
        file: &Candidate,
        job: impl FnOnce() -> Option<Parsed<'a>> + Send + 'a,
    ) -> Jobs<'a> {
        (self.progress)(file.bytes);
        Box::new(std::iter::once(Box::new(job) as Job))
    }

    fn piece_jobs<'a>(
        &'a self,
        of: &'a Candidate,
        format: Format,
        pieces: llvm::Pieces,
    ) -> Jobs<'a> {
        let origin = Arc::new(self.locator.origin(&of.disk));
        // A gzipped file gives more bytes than it has.
        let mut unreported = of.bytes;
        Box::new(pieces.map(move |llvm::Piece { bytes, scan }| {
            (self.progress)(bytes.min(unreported));
            unreported = unreported.saturating_sub(bytes);
            let origin = origin.clone();
            Box::new(move || Some(Parsed::Piece { of, format, scanned: scan(&origin), origin }))
                as Job
        }))
    }
}

/// A file that holds nothing of ours is only worth a word if the user named it.
fn nothing_in(file: &Candidate) -> Option<Problem> {
    let head = file.named.then(|| Head::of(file).map(|head| head.text).unwrap_or_default())?;
    let reason = match julia::way_out(&head) {
        _ if head.starts_with("perfsite-baseline ") => {
            "is a site's baseline data; name it with --baseline, or as the only input"
        }
        Some(way_out) => way_out,
        None if julia::folded::is_folded(&head) && head.contains(';') => {
            "holds folded stacks of native code; name it with --profile"
        }
        None if head.contains("\"callFrame\"") => "is a profile; name it with --profile",
        None if let Some(what) = other_binary(file) => what,
        None if head.contains('\0') => not_text(&head),
        None => "holds no remarks, ptxas output, GPU IR, wasm module, Julia trace or recording",
    };
    Some(Problem::new(file.path, ProblemKind::Skipped, reason))
}

struct Merger<'b, 'a> {
    builder: &'b mut Builder,
    locator: &'a Locator<'a>,
    inspector: Inspector<'b>,
    /// The record file whose pieces are arriving.
    open: Option<llvm::RecordFile>,
    object: Option<(&'a Candidate, ObjectFacts)>,
    twins: llvm::Twins,
    logs: Vec<(&'a Candidate, log::Log)>,
}

impl<'a> Merger<'_, 'a> {
    fn merge(&mut self, parsed: Parsed<'a>) {
        match parsed {
            Parsed::Piece { of, format, origin, scanned } => {
                let mut file =
                    self.open.take().unwrap_or_else(|| llvm::RecordFile::new(of.path, format));
                let is_last = scanned.as_ref().map_or(true, |scanned| scanned.is_last);
                file.add(scanned);
                if !is_last {
                    self.open = Some(file);
                } else if file.is_foreign() {
                    nothing_in(of)
                        .into_iter()
                        .for_each(|problem| self.builder.add_problem(problem));
                } else {
                    let unit = self.inspect(file.finish(&origin), of, &origin);
                    let Some(mut unit) = unit else { return };
                    self.twins.leave_out(&mut unit, is_in_dsym(&of.disk), self.builder);
                    self.builder.add(unit);
                }
            }
            Parsed::Object(of, facts) => self.object = Some((of, facts)),
            Parsed::Unit(of, unit) => {
                let unit = self.inspect(*unit, of, &self.locator.origin(&of.disk));
                unit.into_iter().for_each(|unit| self.builder.add(unit));
            }
            Parsed::Log(candidate, log) => {
                self.inspector
                    .problem_of_log(candidate)
                    .into_iter()
                    .for_each(|it| self.builder.add_problem(it));
                self.logs.push((candidate, *log));
            }
            Parsed::Problem(problem) => self.builder.add_problem(problem),
        }
    }

    fn inspect(&mut self, unit: Unit, of: &Candidate, origin: &Origin) -> Option<Unit> {
        // The last record file may have been unreadable, and have left its object here.
        let object = self.object.take().filter(|(file, _)| file.disk == of.disk);
        self.inspector.inspect(unit, &of.disk, object.map(|(_, facts)| facts), origin)
    }

    fn finish(self) {
        self.inspector.finish().for_each(|unit| self.builder.add(unit));
        // With a focus, records are missing on purpose.
        if self.locator.focus().is_none() {
            let lost = llvm::rustc::lost_vectorizer(self.builder);
            lost.into_iter().for_each(|problem| self.builder.add_problem(problem));
        }
        let passes = self.logs.iter().flat_map(|(_, log)| log.passes()).collect();
        let recorded = log::Recorded::of(self.builder.routines(), &passes);
        let finish = |(candidate, log): (&Candidate, log::Log)| {
            log.finish(&recorded, &self.locator.origin(&candidate.disk))
        };
        let units: Vec<Unit> = self.logs.into_par_iter().map(finish).collect();
        units.into_iter().for_each(|unit| self.builder.add(unit));
    }
}
