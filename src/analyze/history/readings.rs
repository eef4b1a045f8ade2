//! The figures that a history keeps of one build.

use itertools::Itertools;
use ustr::Ustr;
use xxhash_rust::xxh3::xxh3_64;

use super::series::{Quantity, Reading};
use crate::analyze::summary::{RoutineEntry, Summary, WorkloadEntry};
use crate::model::{Kind, Metric, Metrics, OrderedMap, Quality, Timing};
use crate::support::paths;

const OF_JULIA_RUNS: [Metric; 3] = [Metric::CpuTime, Metric::RunDispatches, Metric::AllocBytes];
const OF_ROUTINES: [Metric; 12] = [
    Metric::MethodTime,
    Metric::DispatchCalls,
    Metric::BoxedReturnBytes,
    Metric::Instructions,
    Metric::CodeBytes,
    Metric::Registers,
    Metric::VectorRegisters,
    Metric::Waves,
    Metric::Spills,
    Metric::VectorSpills,
    Metric::SpillInstructions,
    Metric::SpillStoreBytes,
];

/// A reading, and the series that it belongs to.
pub struct Taken {
    pub quantity: Quantity,
    pub subject: Option<Ustr>,
    pub is_rough: bool,
    pub reading: Reading,
}

impl Taken {
    fn exact(quantity: Quantity, subject: Option<Ustr>, value: u64, basis: u32) -> Self {
        Taken { quantity, subject, is_rough: false, reading: Reading { value, basis } }
    }

    fn of_metric(metric: Metric, subject: Option<Ustr>, metrics: &Metrics) -> Option<Self> {
        let amount = metrics.get(metric).filter(|amount| amount.measure == metric.measure())?;
        let taken = Taken::exact(Quantity::Metric(metric), subject, amount.value.round() as u64, 0);
        Some(Taken { is_rough: amount.quality != Quality::Exact, ..taken })
    }
}

pub fn of_build(summary: &Summary) -> Vec<Taken> {
    let mut all = summary.workloads.iter().flat_map(of_workload).collect_vec();
    for run in &summary.scopes {
        let of_run = |metric| Taken::of_metric(metric, Some(run.label), &run.metrics);
        all.extend(OF_JULIA_RUNS.into_iter().filter_map(of_run));
    }
    all.extend(code_sizes(summary));
    // Without records, no rule could have found anything.
    if !summary.routines.is_empty() {
        let shown = summary.findings.iter().filter(|finding| finding.hidden_by.is_none());
        let notes = shown.clone().filter(|finding| finding.severity.is_note()).count();
        all.push(Taken::exact(Quantity::Warnings, None, (shown.count() - notes) as u64, 0));
        all.push(Taken::exact(Quantity::Notes, None, notes as u64, 0));
    }
    all
}

fn command_of(workload: &WorkloadEntry) -> u32 {
    workload.conditions.command.unwrap_or(0).into()
}

fn of_workload(workload: &WorkloadEntry) -> Vec<Taken> {
    let command = command_of(workload);
    let on_this_machine = command ^ workload.conditions.machine.unwrap_or(0);
    let median = |figure: fn(&Timing) -> u64| {
        (!workload.timings.is_empty()).then(|| Timing::median(&workload.timings, figure))
    };
    let figures = [
        (Quantity::Executed, workload.instructions, command),
        (Quantity::CpuTime, median(Timing::cpu_ns), on_this_machine),
        (Quantity::Elapsed, median(|run| run.wall_ns), on_this_machine),
        (Quantity::PeakMemory, median(|run| run.peak_bytes), command),
    ];
    let measured = figures.into_iter().filter_map(|(quantity, value, basis)| {
        Some(Taken::exact(quantity, workload.name, value?, basis))
    });
    measured.collect()
}

/// The target or the module whose size a routine counts for. It is `None` for the CPU.
pub fn sized_with(routine: &RoutineEntry, summary: &Summary) -> Option<Ustr> {
    let module = routine.scope.filter(|_| routine.kind == Kind::Wasm);
    routine.target.or(module.map(|scope| summary.scopes[scope].label))
}

/// One for each target and module, since sizes are never added across those.
fn code_sizes(summary: &Summary) -> Vec<Taken> {
    let basis = completeness(summary);
    let first_copies =
        summary.routines.iter().unique_by(|it| (it.symbol, it.place, it.target, it.scope));
    let mut sums: OrderedMap<_, u64> = OrderedMap::default();
    for routine in first_copies {
        for metric in [Metric::Instructions, Metric::CodeBytes] {
            if let Some(size) = routine.metrics.value(metric) {
                let sum = sums.entry((metric, sized_with(routine, summary))).or_default();
                *sum = sum.saturating_add(size as u64);
            }
        }
    }
    // GCC's records have no sizes, but its objects do.
    if !sums.contains_key(&(Metric::Instructions, None)) {
        let objects = summary.inputs.iter().filter_map(|input| input.code_bytes);
        sums.extend(
            objects.reduce(u64::saturating_add).map(|sum| ((Metric::CodeBytes, None), sum)),
        );
    }
    let sizes = sums.into_iter();
    sizes
        .map(|((metric, of), sum)| Taken::exact(Quantity::Metric(metric), of, sum, basis))
        .collect()
}

/// Changes when records are lost or a reader is revised, which alters a sum with no change in the code.
fn completeness(summary: &Summary) -> u32 {
    let formats = summary.inputs.iter().filter_map(|input| input.format).unique();
    let revisions: u32 =
        formats.filter_map(|format| summary.readers.get(format)).fold(0, u32::wrapping_add);
    let lack_an_object = summary.inputs.iter().filter(|it| it.is_gccs && it.code_bytes.is_none());
    let flaws = summary.problems.len() + lack_an_object.count();
    revisions ^ ((flaws as u32) << 16)
}

/// A list for each of the summary's routines.
pub fn of_routines(summary: &Summary) -> Vec<Vec<Taken>> {
    let mut all = summary.routines.iter().map(|_| Vec::new()).collect_vec();
    let counted = summary.workloads.iter().filter_map(|it| Some((it, it.ledger.as_ref()?)));
    for (workload, ledger) in counted.clone() {
        let mut executed: OrderedMap<usize, u64> = OrderedMap::default();
        for block in &ledger.blocks {
            let Some(routine) = block.routine else { continue };
            let sum = executed.entry(routine).or_default();
            *sum = block.entries.iter().fold(*sum, |sum, entry| sum.saturating_add(entry.executed));
        }
        for (routine, count) in executed {
            all[routine].push(Taken::exact(
                Quantity::Executed,
                workload.name,
                count,
                command_of(workload),
            ));
        }
    }
    // A sampled time differs in every build, so it is kept only where there is no count.
    let sampled = (counted.count() == 0).then_some(Metric::SelfTime);
    for (routine, taken) in summary.routines.iter().zip(&mut all) {
        let metrics = sampled.into_iter().chain(OF_ROUTINES);
        taken.extend(metrics.filter_map(|metric| Taken::of_metric(metric, None, &routine.metrics)));
    }
    all
}

/// Equal for one routine in any two builds, unless it was renamed or moved.
pub fn key_of(routine: &RoutineEntry) -> u64 {
    let file = routine.place.map(|place| Ustr::from(paths::file_name(&place.file)));
    let parts = [routine.signature, routine.target, routine.copy, file];
    let parts = parts.iter().map(|part| part.unwrap_or_default()).join("\0");
    xxh3_64(format!("{}\0{parts}", routine.stable_symbol()).as_bytes())
}
