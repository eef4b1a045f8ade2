//! A log and a record file of one build count once, and the record file wins.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use ustr::Ustr;

use super::blocks::Block;
use crate::model::{Compiler, Family, Identity, Metric, Place, Remark, Routine, Vendor};
use crate::read::gpu;

/// A column of 0 in a record is 1 in clang's log, so only lines are compared.
type Line = Option<(Ustr, u32)>;

fn line(place: Option<Place>) -> Line {
    place.filter(|place| place.line > 0).map(|place| (place.file, place.line))
}

/// What the record files say.
#[derive(Default)]
pub struct Recorded<'r> {
    texts: HashMap<Line, HashSet<String>>,
    on_gpu: HashMap<Line, Vec<&'r Routine>>,
    framed: HashSet<Ustr>,
}

impl<'r> Recorded<'r> {
    /// Only the passes that some log has are looked at.
    pub fn of(routines: impl Iterator<Item = &'r Routine>, passes: &HashSet<Ustr>) -> Self {
        let mut recorded = Recorded::default();
        let has_unknown_pass = passes.contains(&"unknown".into());
        for routine in routines.take_while(|_| !passes.is_empty()) {
            for remark in routine
                .remarks
                .iter()
                .filter(|remark| has_unknown_pass || passes.contains(&remark.pass))
            {
                recorded.texts.entry(line(remark.place)).or_default().insert(remark.message.text());
            }
            if routine.is_on_gpu() {
                recorded.on_gpu.entry(line(routine.place)).or_default().push(routine);
            }
            recorded
                .framed
                .extend(routine.metrics.get(Metric::StackBytes).map(|_| routine.identity.symbol));
        }
        recorded
    }

    /// Whether a record file has this remark. Texts match by prefix, since a log cuts some messages
    /// short and clang adds advice to others. Records without a line are searched too, because a
    /// log prints those at the start of their function.
    pub fn says(&self, remark: &Remark) -> bool {
        if let Some(function) = remark.message.arg("Function") {
            return self.framed.contains(&function.value);
        }
        let recorded =
            [line(remark.place), None].into_iter().dedup().filter_map(|line| self.texts.get(&line));
        let text = remark.message.text();
        recorded.flat_map(|texts| texts.iter()).any(|theirs| {
            let more = text.strip_prefix(theirs.as_str()).or_else(|| theirs.strip_prefix(&text));
            more.is_some_and(|more| {
                !more.starts_with(|next: char| next.is_alphanumeric() || next == ':')
            })
        })
    }

    /// Returns `None` if a record file already covers the block. A block that adds to a recorded
    /// function takes that function's symbol and target. A block with different numbers is from
    /// another build, and is kept as it is.
    pub fn reconcile(&self, mut block: Block, input: Ustr) -> Option<Block> {
        let mut logged =
            Routine::new(Family::Cpu(Compiler::Llvm), Identity::homeless(block.symbol), input);
        let listed = block
            .remarks
            .iter()
            .filter(|remark| !gpu::take_numbers(&mut logged, &mut (*remark).clone()))
            .collect_vec();
        let twins = self.on_gpu.get(&line(block.place)).into_iter().flatten().filter(|routine| {
            let is_named =
                routine.identity.symbol == block.symbol || routine.info_name() == Some(block.name);
            let vendor = routine.vendor().unwrap_or(Vendor::Unknown);
            is_named
                && (vendor == block.vendor || [vendor, block.vendor].contains(&Vendor::Unknown))
                && !routine.metrics.contradicts(&logged.metrics)
        });
        let twins = twins.collect_vec();
        let covers = |twin: &&Routine| {
            logged.metrics.iter().all(|(metric, _)| {
                twin.metrics.has(metric) || twin.unknown_metrics().contains(&metric)
            })
        };
        if twins.iter().copied().any(covers) && listed.iter().all(|remark| self.says(remark)) {
            return None;
        }
        let shares_a_number =
            |twin: &Routine| logged.metrics.iter().any(|(metric, _)| twin.metrics.has(metric));
        // Prefer a routine that shares a metric: a link's records have numbers, a compile's none.
        let measured = twins.iter().copied().filter(|twin| shares_a_number(twin)).collect_vec();
        let candidates = if measured.is_empty() && !block.has_siblings { twins } else { measured };
        if let Ok(twin) =
            candidates.into_iter().unique_by(|twin| (twin.identity, twin.target())).exactly_one()
        {
            (block.symbol, block.target) = (twin.identity.symbol, twin.target()?);
            block.remarks.retain(|remark| !self.says(remark));
        }
        Some(block)
    }
}
