//! A module with its newest hints moved to just before its code, where engines read them.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use wasmparser::{BinaryReader, BinaryReaderError, Parser};

use super::hint::Kind;
use super::loose::{self, Fit};
use super::{lines, lint, module, symbol_map};
use crate::discover::{hints_beside, is_loose_hints};
use crate::model::short_section;
use crate::support::{files, reads};

const HEADER_BYTES: usize = 8;
const CUSTOM_SECTION: u8 = 0;
const CODE_SECTION: u8 = 10;
const RECORD: &str = "record the final module with `node -r ./perfsite-wasm.cjs`, which \
    `perfsite init --wasm` writes";

pub struct Hinted {
    pub bytes: Vec<u8>,
    pub hints: usize,
    /// V8 reads all but branch hints only with a flag.
    pub needs_flag: bool,
    pub has_priorities: bool,
    /// The file that the hints came from, unless they are the module's own.
    pub from: Option<PathBuf>,
    /// By how many bytes the code has moved.
    pub code_shift: i64,
    pub symbol_map: Option<PathBuf>,
    /// The source map on disk, or why it cannot be used.
    pub source_map: Result<Option<PathBuf>, String>,
    /// The file name by which the module refers to its source map.
    pub source_map_name: Option<String>,
}

/// A section with its header, in the file that holds it.
struct Section {
    id: u8,
    /// `None` unless it holds hints that V8 reads.
    kind: Option<Kind>,
    range: Range<usize>,
}

/// `named` is a file of hints that the user chose. Measured priorities are added only on request:
/// V8 compiles and optimizes every function that has one before the module starts.
pub fn hinted(path: &Path, named: Option<&Path>, with_priorities: bool) -> Result<Hinted> {
    reads::note(path);
    let old = loose::load(path)?;
    ensure!(
        !Parser::is_component(&old),
        "it is a component; name the core module that the engine runs"
    );
    ensure!(Parser::is_core_wasm(&old), "it is not a wasm module");
    let (modules, error) = module::parse(&old);
    if let Some(error) = error {
        bail!("byte {}: {}; build the module again", error.offset(), error.message());
    }
    let module = modules.first().context("it is not a wasm module")?;
    let old_code_start = module.code_start.context("it has no code to give hints for")?;
    ensure!(!module.custom.contains_key("linking"), "it is an object file; link it first");

    let (from, measured) = measured_hints(path, named, &old)?.unzip();
    let bytes = with_hints(&old, measured.as_deref(), with_priorities)?;
    let (modules, _) = module::parse(&bytes);
    let new = modules.first().context("it is not a wasm module")?;
    let hints = checked_hints(new)?;
    ensure!(hints > 0 || from.is_some(), "it has no hints, and none are beside it; {RECORD}");
    ensure!(
        hints > 0,
        "it made no calls, so V8 measured only priorities; add them with --priorities"
    );
    let kinds = || new.sections.iter().filter(|it| !it.entries.is_empty()).map(|it| it.kind);
    Ok(Hinted {
        hints,
        needs_flag: kinds().any(|kind| kind.is_v8s() && kind != Kind::Branch),
        has_priorities: kinds().any(|kind| kind == Kind::Priority),
        from,
        code_shift: new.code_start.unwrap_or_default() as i64 - old_code_start as i64,
        symbol_map: symbol_map::beside(path),
        source_map: lines::fitting_source_map(module, path)
            .map(|found| found.map(|(path, _)| path)),
        source_map_name: lines::source_map_name(module),
        bytes,
    })
}

/// The file name of the source map that the module in a file refers to.
pub fn source_map_named_by(path: &Path) -> Option<String> {
    let bytes = loose::load(path).ok()?;
    lines::source_map_name(module::parse(&bytes).0.first()?)
}

/// The recorder's file for this module, or else the one file of V8's in its folder that fits it.
fn measured_hints(
    path: &Path,
    named: Option<&Path>,
    module: &[u8],
) -> Result<Option<(PathBuf, Vec<u8>)>> {
    let name = |file: &Path| file.file_name().unwrap_or_default().display().to_string();
    let load = |file: PathBuf| {
        reads::note(&file);
        let hints = loose::load(&file).with_context(|| format!("cannot read {}", name(&file)))?;
        anyhow::Ok((file, hints))
    };
    let fits = |hints: &[u8]| !hints.is_empty() && loose::fit(hints, module) != Fit::OtherCode;
    let chosen =
        named.map(Path::to_owned).or(Some(hints_beside(path)).filter(|file| file.is_file()));
    if let Some(file) = chosen {
        let (file, hints) = load(file)?;
        let is_whole = !hints.is_empty() && sections(&hints, 0).is_ok();
        ensure!(is_whole, "{} is empty or cut short; {RECORD}", name(&file));
        ensure!(
            fits(&hints),
            "the hints in {} are stale: they were measured on other code; {RECORD}",
            name(&file)
        );
        return Ok(Some((file, hints)));
    }

    let beside = path.parent().into_iter().flat_map(files::entries);
    let is_v8s = |file: &PathBuf| {
        let is_of_another_module = file.with_extension("wasm").is_file();
        is_loose_hints(&name(file)) && !is_of_another_module
    };
    let files = beside.map(|entry| entry.path()).filter(is_v8s).sorted();
    let (mut fitting, stale): (Vec<_>, Vec<_>) =
        files.map(load).process_results(|files| files.partition(|(_, hints)| fits(hints)))?;
    let names =
        |files: &[(PathBuf, Vec<u8>)]| files.iter().map(|(file, _)| name(file)).join(" and ");
    ensure!(fitting.len() <= 1, "{} fit it; name one of them after the module", names(&fitting));
    let has_own = sections(module, HEADER_BYTES)?.iter().any(|section| section.kind.is_some());
    ensure!(
        has_own || !fitting.is_empty() || stale.is_empty(),
        "the hints in {} are stale: they were measured on other code; {RECORD}",
        names(&stale)
    );
    Ok(fitting.pop())
}

fn sections(bytes: &[u8], start: usize) -> Result<Vec<Section>, BinaryReaderError> {
    let mut reader = BinaryReader::new(bytes, 0);
    reader.read_bytes(start)?;
    let mut sections = Vec::new();
    while !reader.eof() {
        let start = reader.current_position();
        let (id, mut content) = (reader.read_u8()?, reader.read_reader()?);
        let name = (id == CUSTOM_SECTION).then(|| content.read_unlimited_string()).transpose()?;
        let kind = name.and_then(Kind::of).filter(|kind| kind.is_v8s());
        sections.push(Section { id, kind, range: start..reader.current_position() });
    }
    Ok(sections)
}

/// Every section that is not one of V8's keeps its bytes and its order.
fn with_hints(module: &[u8], measured: Option<&[u8]>, with_priorities: bool) -> Result<Vec<u8>> {
    let own = sections(module, HEADER_BYTES)?;
    // V8 measures no branches, so those hints are never replaced by a recording.
    let is_kept = |section: &&Section| measured.is_none() || section.kind == Some(Kind::Branch);
    let mut hints =
        own.iter().filter(is_kept).map(|it| (it.kind, &module[it.range.clone()])).collect_vec();
    let measured = measured.unwrap_or_default();
    let is_wanted = |section: &Section| with_priorities || section.kind != Some(Kind::Priority);
    hints.extend(
        sections(measured, 0)?
            .into_iter()
            .filter(is_wanted)
            .map(|it| (it.kind, &measured[it.range])),
    );
    // Of two sections of one kind, the later was appended more recently.
    let newest =
        hints.into_iter().rev().filter(|(kind, _)| kind.is_some()).unique_by(|(kind, _)| *kind);
    let newest = newest.map(|(_, bytes)| bytes).collect_vec();

    let mut pieces = vec![&module[..HEADER_BYTES]];
    for section in own.into_iter().filter(|section| section.kind.is_none()) {
        if section.id == CODE_SECTION {
            pieces.extend(newest.iter().rev());
        }
        pieces.push(&module[section.range]);
    }
    Ok(pieces.concat())
}

/// The number of hints that V8 reads. Fails unless they are all where they were meant to be.
fn checked_hints(module: &module::Module) -> Result<usize> {
    let faults = lint::check(module).faults;
    for fault in faults.iter().filter(|fault| module.sections[fault.section].kind.is_v8s()) {
        let section = short_section(module.sections[fault.section].name.as_str());
        let rule = fault.lint.rule();
        if fault.shows_other_code() {
            bail!(
                "its {section} hints are stale: they were made for other code ({rule}); {RECORD}"
            );
        } else if fault.lint.loses_section() {
            bail!(
                "V8 would discard its {section} section ({rule}); `perfsite check` names the fault"
            );
        }
    }
    let read = module.sections.iter().filter(|section| section.kind.is_v8s());
    Ok(read.map(|section| section.entries.len()).sum())
}
