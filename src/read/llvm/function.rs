//! What one record file says about one function.

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use crate::model::{
    Amount, Call, CallKind, Identity, Kind, Measure, Outcome, Place, Remark, Routine, Subject,
};
use crate::read::gpu;

pub struct Function {
    routine: Routine,
    /// Positions in the routine's remarks, by digest.
    positions: HashMap<u64, usize>,
    /// The first file that a remark named, for when no record gives the declaration.
    seen_in: Option<Ustr>,
}

impl Function {
    pub fn new(symbol: Ustr, input: Ustr) -> Self {
        let routine = Routine::new(Kind::Function, Identity { symbol, home: None }, input);
        Function { routine, positions: HashMap::default(), seen_in: None }
    }

    /// Records that hold one number become metrics; the rest are kept as remarks.
    pub fn add(&mut self, mut remark: Remark) {
        self.seen_in = self.seen_in.or(remark.place.map(|place| place.file));
        remark.place = remark.place.filter(|place| place.line > 0);
        if self.take_numbers(&mut remark) {
            return;
        }
        let next = self.routine.remarks.len();
        match *self.positions.entry(remark.digest()).or_insert(next) {
            known if known < next => self.routine.remarks[known].add_repeat(&remark),
            _ => self.routine.remarks.push(remark),
        }
    }

    fn declared_at(&mut self, place: Option<Place>) {
        let place = place.filter(|place| place.line > 0).map(|place| Place { column: 0, ..place });
        self.routine.place = self.routine.place.or(place);
    }

    /// True if the remark says nothing more.
    fn take_numbers(&mut self, remark: &mut Remark) -> bool {
        let (name, key, measure) = match (remark.pass.as_str(), remark.name.as_str()) {
            ("asm-printer", "InstructionCount") => {
                ("instructions", "NumInstructions", Measure::Count)
            }
            ("prologepilog", "StackSize") => ("stack_bytes", "NumStackBytes", Measure::Bytes),
            ("asm-printer", "InstructionMix") => {
                self.add_opcodes(remark);
                return true;
            }
            _ => {
                let is_taken = gpu::take_numbers(&mut self.routine, remark);
                if is_taken {
                    self.declared_at(remark.place);
                }
                return is_taken;
            }
        };
        let Some(value) = remark.message.number(key) else { return false };
        self.declared_at(remark.place);
        self.routine.metrics.set(name, Amount::exact(value, measure));
        if let ("instructions", Some(entries)) = (name, remark.hotness) {
            self.routine.metrics.set("entry_count", Amount::count(entries));
        }
        true
    }

    /// Equal blocks give equal records, so repeats count here.
    fn add_opcodes(&mut self, remark: &Remark) {
        for arg in remark.message.args().iter().filter(|arg| arg.key.starts_with("INST_")) {
            let count = arg.value.parse::<u32>().map_or(0, u64::from).saturating_mul(remark.count);
            let sum = self.routine.opcodes.entry(arg.key).or_default();
            *sum = sum.saturating_add(count);
        }
    }

    pub fn finish(self, declaration: Option<Place>) -> Routine {
        let mut routine = self.routine;
        let declared = routine.place.or(declaration.map(|place| Place { column: 0, ..place }));
        routine.place = declared.or(self.seen_in.map(|file| Place { file, line: 0, column: 0 }));
        routine.identity.home = match declared {
            Some(place) => Some(place.file),
            None if is_unique_in_program(&routine.identity.symbol) => None,
            None => self.seen_in.or(Some(routine.input)),
        };
        routine.opcodes = routine
            .opcodes
            .iter()
            .map(|(key, count)| (key["INST_".len()..].into(), *count))
            .collect();

        // AMDGPU allocates each class of registers in a run of its own, with its own record.
        let allocations =
            routine.remarks.iter().filter(|remark| remark.is("regalloc", "SpillReloadCopies"));
        for remark in allocations {
            let spills = remark.message.number("NumSpills").unwrap_or(0);
            routine.metrics.add("spills", Amount::count(spills));
        }
        routine.calls = inliner_calls(&routine.remarks);
        routine.calls.shrink_to_fit();
        routine.remarks.shrink_to_fit();
        routine
    }
}

/// C++ and Rust names are, unless they are `static` or in an anonymous namespace.
fn is_unique_in_program(symbol: &str) -> bool {
    let is_mangled = ["_Z", "_R", "?"].iter().any(|start| symbol.starts_with(start));
    is_mangled && !symbol.starts_with("_ZL") && !symbol.contains("_GLOBAL__N")
}

/// The calls that the inliner decided on. One refused at first and inlined later was inlined.
fn inliner_calls(remarks: &[Remark]) -> Vec<Call> {
    let decisions = remarks.iter().filter(|remark| remark.pass.ends_with("inline"));
    let calls = decisions.filter_map(|remark| {
        let callee = Subject::Routine(remark.message.arg("Callee")?.identity());
        let kind = if remark.outcome == Outcome::Applied {
            CallKind::Inlined
        } else {
            CallKind::NotInlined
        };
        Some(Call { callee, kind, site: remark.place, amount: None })
    });
    (calls.sorted_by_key(|call| call.kind != CallKind::Inlined))
        .unique_by(|call| (call.callee, call.site))
        .collect()
}
