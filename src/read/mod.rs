//! Bytes to model. Inputs are parsed in parallel and merged in the order of their paths.

mod gcc;
mod gpu;
mod julia;
mod lines;
mod llvm;
mod log;
pub mod profile;
mod sniff;
mod wasm;
mod wording;

use std::io;
use std::iter::once;
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use crate::discover::{Candidate, Locator, Origin, is_in_dsym};
use crate::limits;
use crate::model::{Builder, Format, Problem, ProblemKind, Unit};
use sniff::Content;

/// A step that one thread does alone.
enum Job<'a> {
    Chunk { of: &'a Candidate, origin: Arc<Origin<'a>>, chunk: io::Result<llvm::Chunk> },
    Piece { of: &'a Candidate, origin: Arc<Origin<'a>>, piece: llvm::bitstream::Piece },
    Whole(&'a Candidate, Format),
    Report(Problem),
}

enum Parsed<'a> {
    Chunk {
        of: &'a Candidate,
        format: Format,
        origin: Arc<Origin<'a>>,
        scanned: io::Result<llvm::Scanned>,
    },
    Unit(Box<Unit>),
    Log(&'a Candidate, Box<log::Log>),
    Problem(Problem),
}

/// Reads every candidate into `builder`, telling `progress` of each share of bytes done.
///
/// Jobs move in waves: while one wave is parsed, the next is loaded and the last is merged. So
/// memory holds three waves however large the input, and the merge order is fixed.
pub fn all(
    candidates: &[Candidate],
    locator: &Locator,
    builder: &mut Builder,
    progress: &(dyn Fn(u64) + Sync),
) {
    let wave_size = 4 * rayon::current_num_threads();
    // A dSYM says less than the files that it was made from, so those come first.
    let in_turn = candidates.iter().sorted_by_key(|candidate| is_in_dsym(&candidate.disk));
    let mut jobs = in_turn.flat_map(|candidate| jobs_for(candidate, locator, progress));
    let joins = wasm::Joins::find(candidates);
    let mut merger =
        Merger { builder, open: None, twins: llvm::Twins::default(), logs: Vec::new() };
    let (mut loaded, mut parsed) = (Vec::new(), Vec::new());
    loop {
        ((loaded, ()), parsed) = rayon::join(
            || {
                rayon::join(
                    || jobs.by_ref().take(wave_size).collect::<Vec<_>>(),
                    || parsed.into_iter().for_each(|parsed| merger.merge(parsed)),
                )
            },
            || {
                loaded
                    .into_par_iter()
                    .with_max_len(1)
                    .filter_map(|job| parse(job, locator, &joins))
                    .collect()
            },
        );
        if loaded.is_empty() && parsed.is_empty() {
            return merger.finish(locator);
        }
    }
}

fn jobs_for<'a>(
    candidate: &'a Candidate,
    locator: &'a Locator,
    progress: &'a (dyn Fn(u64) + Sync),
) -> Box<dyn Iterator<Item = Job<'a>> + Send + 'a> {
    let report = |kind, reason| Job::Report(Problem::new(candidate.path, kind, reason));
    let job = match sniff::identify(candidate) {
        Ok(Content::Ours(Format::LlvmYaml)) => match sniff::open_text(&candidate.disk) {
            Ok(text) => {
                let origin = Arc::new(locator.origin(&candidate.disk));
                let mut unreported = candidate.bytes;
                return Box::new(llvm::Chunks::new(text, limits::CHUNK_BYTES).map(move |chunk| {
                    let share = chunk.as_ref().map_or(0, |chunk| chunk.bytes.len() as u64);
                    progress(share.min(unreported));
                    unreported = unreported.saturating_sub(share);
                    Job::Chunk { of: candidate, origin: origin.clone(), chunk }
                }));
            }
            Err(error) => Job::Report(Problem::unreadable(candidate.path, &error)),
        },
        Ok(Content::Ours(Format::LlvmBitstream)) => match llvm::bitstream::open(candidate) {
            Ok(pieces) => {
                let origin = Arc::new(locator.origin(&candidate.disk));
                progress(candidate.bytes);
                let job = move |piece| Job::Piece { of: candidate, origin: origin.clone(), piece };
                return Box::new(pieces.into_iter().map(job));
            }
            Err(problem) => Job::Report(problem),
        },
        Ok(Content::Ours(format)) => Job::Whole(candidate, format),
        Ok(Content::Foreign) => {
            progress(candidate.bytes);
            return Box::new(nothing_in(candidate).map(Job::Report).into_iter());
        }
        Ok(Content::Unsupported(way_out)) => report(ProblemKind::Skipped, way_out),
        Ok(Content::Damaged(way_out)) => report(ProblemKind::Damaged, way_out),
        Err(error) => Job::Report(Problem::unreadable(candidate.path, &error)),
    };
    progress(candidate.bytes);
    Box::new(once(job))
}

fn parse<'a>(job: Job<'a>, locator: &Locator, joins: &wasm::Joins) -> Option<Parsed<'a>> {
    match job {
        Job::Chunk { of, origin, chunk } => {
            let scanned = chunk.map(|chunk| llvm::scan(&chunk, &origin));
            Some(Parsed::Chunk { of, format: Format::LlvmYaml, origin, scanned })
        }
        Job::Piece { of, origin, piece } => {
            let scanned = Ok(piece.scan(&origin));
            Some(Parsed::Chunk { of, format: Format::LlvmBitstream, origin, scanned })
        }
        Job::Whole(candidate, format) => match read_whole(candidate, format, locator, joins) {
            Ok(Some(parsed)) => Some(parsed),
            Ok(None) => nothing_in(candidate).map(Parsed::Problem),
            Err(error) => Some(Parsed::Problem(Problem::unreadable(candidate.path, &error))),
        },
        Job::Report(problem) => Some(Parsed::Problem(problem)),
    }
}

/// A file that holds nothing of ours is only worth a word if the user named it.
fn nothing_in(candidate: &Candidate) -> Option<Problem> {
    candidate.named.then(|| {
        Problem::new(candidate.path, ProblemKind::Skipped, sniff::explain_nothing(candidate))
    })
}

fn read_whole<'a>(
    candidate: &'a Candidate,
    format: Format,
    locator: &Locator,
    joins: &wasm::Joins,
) -> io::Result<Option<Parsed<'a>>> {
    let Candidate { disk, path, .. } = candidate;
    let (text, origin) = (|| sniff::open_text(disk), || locator.origin(disk));
    let unit = match format {
        Format::Wasm => wasm::read(candidate, joins, &origin())?,
        Format::WasmHints => joins.read(candidate)?,
        Format::GccJson => gcc::read(text()?, *path, &origin()),
        Format::LlvmIr => gpu::ir::read(text()?, *path, &origin())?,
        Format::JuliaRecording => julia::read_recording(text()?, *path, &origin()),
        Format::JuliaFolded => julia::folded::read(text()?, *path, &origin()),
        _ => {
            return Ok(log::read(text()?, *path, &origin())
                .map(|log| Parsed::Log(candidate, Box::new(log))));
        }
    };
    Ok(Some(Parsed::Unit(Box::new(unit))))
}

struct Merger<'b> {
    logs: Vec<(&'b Candidate, log::Log)>,
    builder: &'b mut Builder,
    /// The record file whose chunks are arriving.
    open: Option<llvm::RecordFile>,
    twins: llvm::Twins,
}

impl<'b> Merger<'b> {
    fn finish(self, locator: &Locator) {
        let lost = llvm::rustc::lost_vectorizer(self.builder);
        lost.into_iter().for_each(|problem| self.builder.add_problem(problem));
        self.add_logs(locator);
    }

    fn add_logs(self, locator: &Locator) {
        let passes = self.logs.iter().flat_map(|(_, log)| log.passes()).collect();
        let recorded = log::Recorded::of(self.builder.routines(), &passes);
        let finish = |(candidate, log): (&Candidate, log::Log)| {
            log.finish(&recorded, &locator.origin(&candidate.disk))
        };
        let units: Vec<Unit> = self.logs.into_par_iter().map(finish).collect();
        units.into_iter().for_each(|unit| self.builder.add(unit));
    }

    fn merge(&mut self, parsed: Parsed<'b>) {
        match parsed {
            Parsed::Chunk { of, format, origin, scanned } => {
                let mut file =
                    self.open.take().unwrap_or_else(|| llvm::RecordFile::new(of.path, format));
                let is_last = scanned.as_ref().map_or(true, |scanned| scanned.is_last);
                file.add(scanned);
                if is_last && file.is_foreign() {
                    nothing_in(of)
                        .into_iter()
                        .for_each(|problem| self.builder.add_problem(problem));
                } else if is_last {
                    let mut unit = file.finish(&origin);
                    self.twins.leave_out(&mut unit, (format, is_in_dsym(&of.disk)), self.builder);
                    self.builder.add(unit);
                } else {
                    self.open = Some(file);
                }
            }
            Parsed::Unit(unit) => self.builder.add(*unit),
            Parsed::Log(candidate, log) => self.logs.push((candidate, *log)),
            Parsed::Problem(problem) => self.builder.add_problem(problem),
        }
    }
}
