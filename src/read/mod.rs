//! Bytes to model. A new format is a reader in this folder and a row in [`READERS`].

mod binary;
mod completeness;
pub mod digests;
mod foreign;
mod gcc;
mod gpu;
pub mod gzip;
mod head;
mod julia;
mod lines;
mod llvm;
mod log;
mod objects;
mod open;
pub mod profile;
mod reader;
mod steady;
mod wasm;
mod waves;
mod wording;

use std::path::Path;

use itertools::Itertools;
use rayon::prelude::*;

use crate::discover::{Candidate, LOOSE_HINTS, Locator, NameMatch};
use crate::model::{Builder, Format, ManifestEntry, Revisions};
pub use binary::unstripped_name;
pub use gpu::binary::{Unpacked, has_name as may_have_gpu_code, unpack as unpack_gpu_code};
pub use gpu::code::saved as saved_code;
pub use log::as_record;
use reader::{Name, Read, Reader};
pub use wasm::{Hinted, hinted, source_map_named_by};

/// A file goes to the first reader that recognises it.
const READERS: &[Reader] = &[
    Reader {
        formats: &[wasm::MODULE],
        revision: 4,
        names: &[Name::Ending(".wasm")],
        recognise: wasm::recognise_module,
        read: Read::WithHints(wasm::read),
    },
    Reader {
        formats: &[gpu::binary::CUDA, gpu::binary::AMD],
        revision: 2,
        names: &[Name::Built],
        recognise: gpu::binary::recognise,
        read: Read::Whole(gpu::binary::read),
    },
    Reader {
        formats: &[binary::FORMAT],
        revision: 1,
        names: &[],
        recognise: binary::recognise,
        read: Read::Whole(binary::read),
    },
    Reader {
        formats: &[wasm::LOOSE],
        revision: 1,
        names: &[Name::Ending(LOOSE_HINTS)],
        recognise: wasm::recognise_loose_hints,
        read: Read::WithHints(|file, joins, _| joins.read(file)),
    },
    Reader {
        formats: &[llvm::bitstream::FORMAT],
        revision: 1,
        names: &[Name::Containing(".opt."), Name::InDsym],
        recognise: llvm::bitstream::recognise,
        read: Read::InPieces(|file, _| llvm::bitstream::pieces(file)),
    },
    Reader {
        formats: &[gcc::FORMAT],
        revision: 1,
        names: &[Name::Containing(".opt-record.json")],
        recognise: gcc::recognise,
        read: Read::Whole(gcc::read),
    },
    Reader {
        formats: &[gpu::ir::FORMAT],
        revision: 1,
        names: &[Name::Ending(".ll")],
        recognise: gpu::ir::recognise,
        read: Read::Whole(gpu::ir::read),
    },
    Reader {
        formats: &[llvm::yaml::FORMAT],
        revision: 1,
        names: &[
            Name::Containing(".opt."),
            Name::Containing("opt.ld."),
            Name::Containing(".thin."),
            Name::Ending(".optrpt"),
        ],
        recognise: llvm::yaml::recognise,
        read: Read::InPieces(llvm::yaml::pieces),
    },
    Reader {
        formats: &[julia::recording::FORMAT],
        revision: 1,
        names: &[Name::Ending(".jsonl")],
        recognise: julia::recording::recognise,
        read: Read::Whole(julia::recording::read),
    },
    Reader {
        formats: &[julia::folded::FORMAT],
        revision: 1,
        names: &[Name::Ending(".folded")],
        recognise: julia::folded::recognise,
        read: Read::Whole(julia::folded::read),
    },
    // This one takes any file, so it stays last.
    Reader {
        formats: &[log::BUILD_LOG, log::JULIA_TRACE, log::JULIA_IR],
        revision: 1,
        names: &[
            Name::Ending(".log"),
            Name::Ending(".txt"),
            Name::Ending(".out"),
            Name::Ending(".err"),
        ],
        recognise: log::recognise,
        read: Read::Log,
    },
];

/// Reads every candidate into `builder`, telling `progress` of each share of bytes done.
pub fn all(
    candidates: &[Candidate],
    manifests: &[ManifestEntry],
    locator: &Locator,
    builder: &mut Builder,
    progress: &(dyn Fn(u64) + Sync),
) {
    let collected = completeness::Collected::check(manifests, locator);
    waves::read_all(READERS, candidates, locator, &collected, builder, progress);
    let unrecorded =
        collected.missing.into_iter().chain(completeness::unrecorded(candidates, locator));
    unrecorded.unique_by(|problem| problem.path).for_each(|problem| builder.add_problem(problem));
    if !candidates.is_empty() {
        builder.add_readers(revisions());
    }
}

/// Whether a file of this name is worth opening. The crawl asks this of every file.
pub fn match_name(path: &Path) -> Option<NameMatch> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // macOS keeps a file's attributes in one of this name, on other systems' disks and in archives.
    if name.starts_with("._") {
        return None;
    }
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    let patterns = READERS.iter().flat_map(|reader| reader.names);
    let matches = patterns.filter_map(|pattern| pattern.matches(name, path));
    matches.max_by_key(|found| *found == NameMatch::Records)
}

/// Drops the objects and libraries that have no GPU code, which are nearly all, after a look at their headers.
pub fn without_host_code(candidates: Vec<Candidate>) -> Vec<Candidate> {
    let is_wanted = |file: &Candidate| {
        file.is_expected() || !gpu::binary::has_name(&file.path) || gpu::binary::is_in(&file.disk)
    };
    candidates.into_par_iter().filter(is_wanted).collect()
}

pub fn format_named(name: &str) -> Option<Format> {
    let formats = READERS.iter().flat_map(|reader| reader.formats).chain([&profile::GPU_TRACE]);
    formats.copied().find(|format| format.name == name)
}

/// The revision of each format's reader.
pub fn revisions() -> Revisions {
    let of_reader =
        |reader: &'static Reader| reader.formats.iter().map(|it| (it.name, reader.revision));
    READERS.iter().flat_map(of_reader).collect()
}
