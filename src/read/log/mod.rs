//! Text logs, in which remarks, ptxas and Julia's traces and IR may be mixed with any other output.

mod blocks;
mod gcc;
mod prefix;
mod remark;
mod twins;

use std::io;

use ustr::Ustr;

use super::gpu::{self, ptxas::Ptxas};
use super::head::{Head, Recognition};
use super::julia::{Dumps, Trace};
use super::lines::Lines;
use super::llvm::Functions;
use super::open;
use crate::discover::{Candidate, Origin};
use crate::model::{Compiler, Content, Family, Format, OrderedMap, Remark, Routine, Unit};
use crate::support::paths;
use remark::Diagnostic;
pub use remark::as_record;
pub use twins::Recorded;

pub const BUILD_LOG: Format = Format { name: "build-log", content: Content::Log };
pub const JULIA_TRACE: Format = Format { name: "julia-trace", content: Content::Log };
pub const JULIA_IR: Format = Format { name: "julia-ir", content: Content::Log };

/// Any file may be a log, since our lines may start anywhere in one.
pub fn recognise(_: &Head) -> Option<Recognition> {
    Some(Recognition::Ours)
}

/// A parsed log. Its remarks are added after the record files, which take priority over it.
pub struct Log {
    unit: Unit,
    remarks: Vec<Remark>,
    ptxas: Vec<Routine>,
}

/// `None` if the text holds nothing of ours.
pub fn read(file: &Candidate, origin: &Origin) -> io::Result<Option<Log>> {
    let (text, mut unit) = (open::text(&file.disk)?, Unit::new(file.path, BUILD_LOG));
    let (mut trace, mut ptxas, mut remarks) = (Trace::default(), Ptxas::default(), Vec::new());
    let (mut dumps, mut gcc) = (Dumps::default(), gcc::Lines::default());
    let (mut lines, mut bytes) = (Lines::new(text), Vec::new());
    while lines.read_into(&mut bytes) {
        let mut whole = String::from_utf8_lossy(&bytes);
        if whole.contains('\x1b') {
            whole = anstream::adapter::strip_str(&whole).to_string().into();
        }
        // A log that was copied from a web page has non-breaking spaces.
        if whole.contains('\u{a0}') {
            whole = whole.replace('\u{a0}', " ").into();
        }
        let line = prefix::strip(&whole);
        if dumps.add_line(line, lines.number, origin, &mut unit) {
            continue;
        }
        let public = origin.private().hide(line);
        trace.add_line(&public, lines.number);
        ptxas.add_line(&public, &mut unit);
        let Some(diagnostic) = Diagnostic::of(line) else { continue };
        if let Some(remark) = diagnostic.remark(origin) {
            remarks.push(remark);
        } else if let Some(said) =
            gcc.add(|| diagnostic.place(origin), &origin.private().hide(diagnostic.said))
        {
            remarks.extend(said);
        }
    }
    remarks.extend(gcc.finish());
    for remark in &remarks {
        unit.input.count(remark.kind, 1);
        *unit.input.by_pass.entry(remark.pass).or_default() += 1;
    }
    let before_trace = unit.input.records;
    trace.finish(&mut unit);
    let is_only_ir = before_trace == unit.input.records;
    dumps.finish(&mut unit);
    let holds_ours = unit.input.records > 0 || is_only_ir && !unit.problems.is_empty();
    lines.finish(&mut unit);
    let ptxas = ptxas.finish(&mut unit);
    if remarks.is_empty() && ptxas.is_empty() {
        unit.input.format = if is_only_ir { JULIA_IR.name } else { JULIA_TRACE.name };
    }
    Ok(holds_ours.then_some(Log { unit, remarks, ptxas }))
}

impl Log {
    pub fn passes(&self) -> impl Iterator<Item = Ustr> {
        self.unit.input.by_pass.keys().copied()
    }

    /// Leaves out whatever the record files say too.
    pub fn finish(self, recorded: &Recorded, origin: &Origin) -> Unit {
        let Log { mut unit, remarks, ptxas } = self;
        let path = unit.input.path;
        let (blocks, others) = blocks::gather(remarks, &ptxas, &mut unit);

        let mut targets: OrderedMap<Ustr, Functions> = OrderedMap::default();
        for block in blocks.into_iter().filter_map(|block| recorded.reconcile(block, path)) {
            let functions =
                targets.entry(block.target).or_insert_with(|| Functions::new(&unit.input));
            block.remarks.into_iter().for_each(|remark| functions.add(block.symbol, remark));
        }
        for (target, functions) in targets {
            let mut routines = functions.finish(origin);
            gpu::describe(&mut routines, target);
            unit.routines.append(&mut routines);
        }

        // Most lines do not name their function, and are filed under their source file.
        let mut functions = Functions::new(&unit.input);
        for remark in others.into_iter().filter(|remark| !recorded.says(remark)) {
            let named = ["Caller", "Function"].iter().find_map(|key| remark.message.arg(key));
            let file = || paths::file_name(&remark.place.map_or(path, |place| place.file)).into();
            functions.add(named.map_or_else(file, |function| function.value), remark);
        }
        let mut files = functions.finish(origin);
        // A GPU's line that belongs to no block does not make its whole file GPU code.
        for file in &mut files {
            let is_gccs = file.remarks.iter().any(gcc::is_verdict);
            file.family = Family::Cpu(if is_gccs { Compiler::Gcc } else { Compiler::Llvm });
        }
        unit.routines.append(&mut files);
        unit.routines.extend(ptxas);
        unit
    }
}
