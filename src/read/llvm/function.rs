//! What one record file says about one function.

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use crate::model::{
    Call, CallKind, Compiler, Fact, Family, Home, Identity, Metric, Place, Region, Remark, Routine,
    Subject, hasher,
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
        let routine = Routine::new(Family::Cpu(Compiler::Llvm), Identity::homeless(symbol), input);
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

    /// Turns the remark's numbers into metrics. True if it holds nothing else and can be dropped.
    fn take_numbers(&mut self, remark: &mut Remark) -> bool {
        let (metric, key) = match remark.fact {
            Fact::InstructionCount => (Metric::Instructions, "NumInstructions"),
            Fact::FrameSize => (Metric::StackBytes, "NumStackBytes"),
            Fact::InstructionMix => {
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
        self.routine.metrics.set_exact(metric, value);
        if let (Metric::Instructions, Some(entries)) = (metric, remark.hotness) {
            self.routine.metrics.set_exact(Metric::EntryCount, entries);
        }
        true
    }

    /// Identical basic blocks give identical records, so each count is multiplied by the repeats.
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
        let home = match declared {
            Some(place) => Some(place.file),
            None if is_unique_in_program(&routine.identity.symbol) => None,
            None => self.seen_in.or(Some(routine.input)),
        };
        routine.identity.home = home.map(Home::File);
        routine.opcodes = routine
            .opcodes
            .iter()
            .map(|(key, count)| (key["INST_".len()..].into(), *count))
            .collect();

        // AMDGPU allocates each class of registers in a run of its own, with its own record.
        for spills in routine.remarks.iter().filter_map(|remark| remark.spills(Region::Function)) {
            routine.metrics.add(Metric::Spills, Metric::Spills.exact(spills.stores));
        }
        routine.calls = inliner_calls(&routine.remarks);
        routine.calls.shrink_to_fit();
        routine.remarks.shrink_to_fit();
        routine
    }
}

/// C++ and Rust symbols are unique, unless they are `static` or in an anonymous namespace.
fn is_unique_in_program(symbol: &str) -> bool {
    let is_mangled = ["_Z", "_R", "?"].iter().any(|start| symbol.starts_with(start));
    is_mangled && !symbol.starts_with("_ZL") && !symbol.contains("_GLOBAL__N")
}

/// The calls that the inliner decided on. One refused at first and inlined later was inlined.
fn inliner_calls(remarks: &[Remark]) -> Vec<Call> {
    let decisions = remarks.iter().filter(|remark| matches!(remark.fact, Fact::Inlining(_)));
    let calls = decisions.filter_map(|remark| {
        let callee = Subject::Routine(remark.callee()?);
        let kind = if remark.fact.is_inlined() { CallKind::Inlined } else { CallKind::NotInlined };
        Some(Call { callee, kind, site: remark.place, amount: None })
    });
    (calls.sorted_by_key(|call| call.kind != CallKind::Inlined))
        .unique_by_with_hasher(|call| (call.callee, call.site), hasher())
        .collect()
}
