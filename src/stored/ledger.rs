//! The workloads in a site's baseline data. These types are a part of its version 2: never rename or
//! remove a field, and give any new field a default.

use ustr::Ustr;

use super::v1::counted::{Conditions, Timing};
use super::v1::mirror::{Context, Stored, stored_struct};
use super::v1::summary::Title;
use super::v1::values::Place;
use crate::analyze::{ledger, summary};

stored_struct!(Workload for summary::WorkloadEntry {
    name: Option<Ustr>,
    timings: Vec<Timing>,
    conditions: Conditions,
    instructions: Option<u64>,
    ledger: Option<Ledger>,
});

stored_struct!(Ledger for ledger::Ledger {
    functions: Vec<Function>,
    blocks: Vec<Block>,
    calls: Vec<Call>,
    findings: Vec<(usize, usize)>,
});

stored_struct!(Function for ledger::SourceFunction {
    name: Ustr,
    place: Place,
    texts: Vec<u32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_generated: bool,
});

stored_struct!(Block for ledger::Block {
    owner: usize,
    routine: Option<usize>,
    loop_line: Option<u32>,
    outer: Option<usize>,
    digest: u32,
    size: u32,
    runs: u64,
    is_vectorized: Option<bool>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_serial_sum: bool,
    verdict: Option<Title>,
    entries: Vec<Entry>,
    listing: Vec<(String, u64)>,
});

stored_struct!(Entry for ledger::Entry {
    path: Vec<usize>,
    library: Option<Ustr>,
    executed: u64,
    on_vectors: u64,
    vector_bytes: u64,
    on_stack: u64,
});

stored_struct!(Call for ledger::CallEntry {
    path: Vec<usize>,
    line: u32,
    callee: Option<usize>,
    callee_name: Ustr,
    callee_key: u32,
    count: Option<u64>,
    cost: u64,
    block: usize,
    refusal: Option<Title>,
});

impl Stored<ledger::ListedInstruction> for (String, u64) {
    fn store(listed: &ledger::ListedInstruction) -> Self {
        (listed.text.clone(), listed.executed)
    }

    fn restore(self, _: &Context) -> ledger::ListedInstruction {
        ledger::ListedInstruction { text: self.0, executed: self.1 }
    }
}

impl Stored<ledger::RanFinding> for (usize, usize) {
    fn store(ran: &ledger::RanFinding) -> Self {
        (ran.finding, ran.function)
    }

    fn restore(self, _: &Context) -> ledger::RanFinding {
        ledger::RanFinding { finding: self.0, function: self.1 }
    }
}

impl Workload {
    pub fn withhold_machine_code(&mut self) {
        let blocks = self.ledger.iter_mut().flat_map(|ledger| &mut ledger.blocks);
        blocks.for_each(|block| block.listing.clear());
    }

    pub fn withhold_verdicts(&mut self) {
        let blocks = self.ledger.iter_mut().flat_map(|ledger| &mut ledger.blocks);
        blocks.for_each(|block| block.verdict = None);
    }
}
