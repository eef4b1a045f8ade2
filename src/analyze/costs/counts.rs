//! How often each instruction and jump of the build's machine code ran.

use foldhash::{HashMap, HashSet};

use crate::analyze::built::Built;
use crate::model::{CodeIndex, Count, Counts, Profile, Role};

#[derive(Default)]
pub struct CodeCounts {
    instructions: HashMap<CodeIndex, Count>,
    /// By the jump and the instruction that it leads to.
    jumps: HashMap<(CodeIndex, u32), u64>,
    /// The functions that have any count. valgrind may take another path than the processor did.
    functions: HashSet<u32>,
    has_jumps: bool,
    pub is_simulated: bool,
}

impl CodeCounts {
    /// `counted` is of the whole profile, or of one of its workloads.
    pub fn of(counted: &Counts, profile: &Profile, built: &Built) -> Self {
        let code_at = |location: u32| {
            let location = &profile.locations[location as usize];
            location.exact_code()
        };
        let mut counts = CodeCounts {
            has_jumps: !counted.jumps.is_empty(),
            is_simulated: counted.is_simulated,
            ..CodeCounts::default()
        };
        for (location, count) in &counted.instructions {
            if let Some(code) = code_at(*location) {
                *counts.instructions.entry(code).or_default() += *count;
                counts.functions.insert(code.function);
            }
        }
        for jump in &counted.jumps {
            if let (Some(from), Some(to)) = (code_at(jump.from), code_at(jump.to)) {
                let taken = counts.jumps.entry((from, to.instruction)).or_default();
                *taken = taken.saturating_add(jump.taken);
            }
        }

        // callgrind adds what a stub for a shared library does to the call that went through it.
        let mut calls: HashMap<CodeIndex, u64> = HashMap::default();
        for call in counted.calls.iter().filter(|call| !call.is_of_loader()) {
            if let Some(site) = code_at(call.site) {
                let made = calls.entry(site).or_default();
                *made = made.saturating_add(call.count);
            }
        }
        for (site, made) in calls {
            let instruction = built.instruction(site);
            if let (Role::Call(Some(_)), Some(count)) =
                (instruction.role, counts.instructions.get_mut(&site))
            {
                *count = Count { executed: count.executed.min(made), mispredictions: 0, ..*count };
            }
        }
        counts
    }

    /// Whether a function's instructions were counted, so that one without a count did not run.
    pub fn covers(&self, function: usize) -> bool {
        self.functions.contains(&(function as u32))
    }

    pub fn at(&self, function: usize, position: usize) -> Count {
        self.instructions.get(&CodeIndex::new(function, position)).copied().unwrap_or_default()
    }

    /// How often control went from one instruction to a successor. `None` if jumps were not counted.
    pub fn flow(&self, function: usize, from: usize, to: usize, built: &Built) -> Option<u64> {
        let code = &built.functions[function].code;
        let (instruction, executed) = (&code.instructions[from], self.at(function, from).executed);
        let taken = |to: usize| {
            self.jumps.get(&(CodeIndex::new(function, from), to as u32)).copied().unwrap_or(0)
        };
        let mut others = code.successors(from).filter(|other| *other != to);
        match others.next() {
            None if instruction.targets.is_empty() || instruction.ends_path => Some(executed),
            _ if !self.has_jumps => None,
            other if to == from + 1 && !instruction.ends_path => {
                Some(executed.saturating_sub(other.map_or(0, taken)))
            }
            _ => Some(taken(to)),
        }
    }
}
