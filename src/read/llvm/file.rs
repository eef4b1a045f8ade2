//! Folds the chunks of one record file, in order, into its routines.

use std::io;

use foldhash::HashMap;
use ustr::Ustr;

use super::function::Function;
use super::inlining::Inlining;
use super::scanned::{Entry, STRAY, Scanned};
use crate::discover::Origin;
use crate::model::{
    Format, Identity, OrderedMap, Outcome, Place, Position, Problem, ProblemKind, Remark, Routine,
    Tree, Unit, Width,
};
use crate::read::gpu;

pub struct RecordFile {
    unit: Unit,
    lines: u64,
    /// Whether all the damage is text outside records.
    only_strays: bool,
    functions: OrderedMap<Ustr, Function>,
    /// From `Callee` and `Caller` arguments.
    declarations: HashMap<Ustr, Place>,
    inlining: Inlining,
    /// The vectorizer gives its reasons just before its verdict, often on other lines.
    reasons: Vec<(Ustr, Remark)>,
}

impl RecordFile {
    pub fn new(path: Ustr) -> Self {
        RecordFile {
            unit: Unit::new(path, Format::LlvmYaml),
            lines: 0,
            only_strays: true,
            functions: OrderedMap::default(),
            declarations: HashMap::default(),
            inlining: Inlining::default(),
            reasons: Vec::new(),
        }
    }

    pub fn add(&mut self, scanned: io::Result<Scanned>) {
        let scanned = match scanned {
            Ok(scanned) => scanned,
            Err(error) => {
                return self.unit.problems.push(Problem::unreadable(self.unit.input.path, &error));
            }
        };
        for (line, reason) in scanned.damage {
            self.only_strays &= reason == STRAY;
            self.unit.damaged(Position::Line(self.lines + line + 1), reason);
        }
        self.lines += scanned.lines;
        for Entry { remark, .. } in &scanned.entries {
            self.unit.input.count(remark.kind, remark.count);
            *self.unit.input.by_pass.entry(remark.pass).or_default() += remark.count;
            if remark.pass.ends_with("inline") {
                self.note_declarations(remark);
            }
        }
        for index in scanned.order {
            let Entry { function, remark, is_ordered } = &scanned.entries[index];
            match is_ordered {
                true => self.add_in_order(*function, Remark { count: 1, ..remark.clone() }),
                false => self.function(*function).add(remark.clone()),
            }
        }
    }

    /// Whether the file has text, and none of it is or starts a record.
    pub fn is_foreign(&self) -> bool {
        let is_stray = |problem: &Problem| problem.at.is_some();
        self.unit.input.records == 0 && self.only_strays && self.unit.problems.iter().any(is_stray)
    }

    fn function(&mut self, symbol: Ustr) -> &mut Function {
        self.functions.entry(symbol).or_insert_with(|| Function::new(symbol, self.unit.input.path))
    }

    fn note_declarations(&mut self, remark: &Remark) {
        for arg in remark.message.args() {
            if let Some(place) = arg.place.filter(|place| place.line > 0) {
                self.declarations.entry(arg.value).or_insert(place);
            }
        }
    }

    fn add_in_order(&mut self, function: Ustr, mut remark: Remark) {
        if remark.pass.ends_with("inline") {
            self.inlining.add(function, &remark);
            return self.function(function).add(remark);
        }
        // Under `#pragma clang loop vectorize(enable)` the reasons have an empty pass.
        if remark.pass.is_empty() {
            remark.pass = "loop-vectorize".into();
        }
        if self.reasons.last().is_some_and(|(earlier, _)| *earlier != function) {
            self.release_reasons(0);
        }
        // `AllDisabled` is about a loop that gets no verdict.
        if remark.outcome == Outcome::Info && remark.name != "AllDisabled" {
            return self.reasons.push((function, remark));
        }
        remark.attempt =
            Remark::attempt(remark.place, self.reasons.iter().map(|(_, reason)| reason));
        self.release_reasons(remark.attempt);
        self.function(function).add(remark);
    }

    fn release_reasons(&mut self, attempt: u64) {
        for (function, reason) in std::mem::take(&mut self.reasons) {
            self.function(function).add(Remark { attempt, ..reason });
        }
    }

    pub fn finish(mut self, origin: &Origin) -> Unit {
        self.release_reasons(0);
        let RecordFile { mut unit, functions, declarations, mut inlining, .. } = self;
        let routines: OrderedMap<Ustr, Routine> = (functions.into_iter())
            .map(|(symbol, function)| (symbol, function.finish(declarations.get(&symbol).copied())))
            .collect();

        let roots: Vec<usize> = routines.keys().map(|symbol| inlining.snapshot(*symbol)).collect();
        let frames = inlining.into_frames(|symbol| match routines.get(&symbol) {
            Some(routine) => (routine.identity, routine.place),
            None => {
                let place = declarations.get(&symbol).copied();
                (Identity { symbol, home: place.map(|place| place.file) }, place)
            }
        });
        for (mut routine, root) in routines.into_values().zip(roots) {
            routine.trees.push(Tree::new(Width::Bodies, frames[root].clone()));
            routine.library = match routine.place {
                Some(place) => origin.is_library(place.file),
                None => {
                    ["__clang_", "__rust"].iter().any(|made| routine.identity.symbol.contains(made))
                }
            };
            unit.routines.push(routine);
        }
        gpu::describe(&mut unit);

        // rustc's allocator shim never has locations.
        let is_shim = |routine: &Routine| routine.identity.symbol.contains("__rust");
        let has_remarks =
            unit.routines.iter().any(|routine| !routine.remarks.is_empty() && !is_shim(routine));
        if has_remarks && unit.routines.iter().all(|routine| routine.place.is_none()) {
            unit.problem(
                ProblemKind::Missing,
                "has no source locations; compile with -g (rustc: -Cdebuginfo=1) to see remarks beside the code",
            );
        }
        unit
    }
}
