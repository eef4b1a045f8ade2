//! GCC's `.opt-record.json.gz`.
//!
//! What it says of loops and calls is put in LLVM's words, so that rules are written once. Every
//! other record is a remark named `GccNote`.

mod calls;
mod json;
mod loops;
mod names;
mod record;
mod sums;
pub use loops::{REFUSED, is_about_outer_loop, reason_name, success};

use std::io;

use foldhash::HashMap;
use ustr::Ustr;

use super::head::{Head, Recognition};
use super::llvm::Functions;
use super::open;
use crate::discover::{Candidate, Origin};
use crate::model::{
    Cause, Compiler, Content, Fact, Family, Format, OrderedMap, Place, ProblemKind, Unit,
};
use crate::support::paths;
use calls::{Blamed, Decision};
use json::Stop;
use loops::Loops;
use names::Names;
use record::Record;

pub const FORMAT: Format = Format { name: "gcc-json", content: Content::Records(Compiler::Gcc) };

pub fn recognise(head: &Head) -> Option<Recognition> {
    let has_its_keys = head.first_line().starts_with('[')
        && ["\"generator\"", "\"optgroups\""].iter().all(|key| head.text.contains(key));
    (has_its_keys || head.name.ends_with(".opt-record.json")).then_some(Recognition::Ours)
}

pub fn read(file: &Candidate, origin: &Origin) -> io::Result<Unit> {
    let (text, unit) = (open::text(&file.disk)?, Unit::new(file.path, FORMAT));
    let mut compile = Compile {
        origin,
        functions: Functions::new(&unit.input),
        unit,
        files: HashMap::default(),
        names: Names::default(),
        loops: Loops::default(),
        starts: OrderedMap::default(),
        blamed: Blamed::default(),
        decisions: Vec::new(),
        unowned: Vec::new(),
    };
    let mut compiler = None;
    match json::read(text, &mut compiler, |record| compile.add(record)) {
        Ok(()) => {}
        Err(Stop::OtherVersion(version)) => compile.unit.problem(
            ProblemKind::Skipped,
            format!("is in version {version} of GCC's format, and only 1 is read; use GCC 12's -fsave-optimization-record, or clang's"),
        ),
        Err(Stop::Damage(at, cause)) => compile.unit.damaged(
            at,
            format!("{cause} (counting in the unpacked JSON), so later records are lost; compile this file again"),
        ),
    }
    compile.unit.input.compilation.compiler = compiler;
    Ok(compile.finish())
}

struct Compile<'o> {
    origin: &'o Origin<'o>,
    unit: Unit,
    files: HashMap<Ustr, Ustr>,
    functions: Functions,
    names: Names,
    loops: Loops,
    /// Fallback places for functions that no message names. The line is 0 if it is not known.
    starts: OrderedMap<Ustr, Place>,
    blamed: Blamed,
    /// `decisions` and `unowned` are handled at the end, once the functions' symbols are known.
    decisions: Vec<(Decision, Record)>,
    unowned: Vec<Record>,
}

impl Compile<'_> {
    fn add(&mut self, mut top: Record) {
        top.change_all(|record| self.count_and_resolve(record));
        self.names.learn(&top);
        if let Some(decision) = Decision::of(&top) {
            return self.decisions.push((decision, top));
        }
        let Some(function) = top.function else { return self.unowned.push(top) };
        self.note_start(function, &top);
        let Some(remarks) = self.loops.translate(&top) else {
            return self.add_notes(function, &top);
        };
        for remark in remarks {
            if let Some(call) = remark.place.filter(|_| remark.fact == Fact::Obstacle(Cause::Call))
            {
                self.blamed.entry(call).or_default().insert(function);
            }
            self.functions.add(function, remark);
        }
    }

    fn count_and_resolve(&mut self, record: &mut Record) {
        record.hide(self.origin.private());
        self.unit.input.count(record.kind, 1);
        if let Some(pass) = record.pass {
            *self.unit.input.by_pass.entry(pass).or_default() += 1;
        }
        // A star marks a symbol that the source spelled out with `asm`.
        if let Some(symbol) = record.function.and_then(|name| name.as_str().strip_prefix('*')) {
            record.function = Some(symbol.into());
        }
        for place in record.places_mut() {
            *place = place.filter(|place| place.line > 0 && !place.file.is_empty());
            if let Some(Place { file, .. }) = place {
                *file = *self.files.entry(*file).or_insert_with(|| self.origin.resolve(*file));
            }
        }
    }

    fn note_start(&mut self, function: Ustr, record: &Record) {
        let Some(place) = record.inlined_at().or(record.location) else { return };
        if record.is("scope", "lversion") && record.text().starts_with("=== analyze_blocks") {
            // This is the only record that GCC places at the function's own name.
            self.starts.insert(function, place);
        } else {
            self.starts.entry(function).or_insert(Place { line: 0, ..place });
        }
    }

    fn add_notes(&mut self, function: Ustr, top: &Record) {
        for note in top.all().filter_map(|record| record.note(&record.text())) {
            self.functions.add(function, note);
        }
    }

    /// For a record of a whole-file pass: the function that it is about, or else the file's name.
    fn likely_owner(&self, record: &Record) -> Ustr {
        let holder = record.inlining_chain.last().map(|link| (link.fndecl, None));
        match record.nodes().last().or(holder) {
            Some(node) => self.names.symbol(node),
            None => {
                let file = record.location.map_or(self.unit.input.path, |place| place.file);
                let name = paths::file_name(&file);
                name.split(".opt-record.").next().unwrap_or(name).into()
            }
        }
    }

    fn finish(mut self) -> Unit {
        for (symbol, place) in self.names.declarations().chain(std::mem::take(&mut self.starts)) {
            self.functions.declare(symbol, place);
        }
        calls::add_all(&self.decisions, &self.names, &self.blamed, &mut self.functions);
        for record in std::mem::take(&mut self.unowned) {
            self.add_notes(self.likely_owner(&record), &record);
        }
        self.unit.routines = self.functions.finish(self.origin);
        self.unit
            .routines
            .iter_mut()
            .for_each(|routine| routine.family = Family::Cpu(Compiler::Gcc));
        self.unit
    }
}
