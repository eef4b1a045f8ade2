//! Spills on a GPU, from a binary or from what its compiler printed.

use std::cmp::Reverse;

use foldhash::HashSet;
use itertools::Itertools;
use ustr::Ustr;

use super::RULE;
use crate::analyze::Program;
use crate::analyze::gpu::bounds;
use crate::analyze::rules::gpu::IN_TRITON;
use crate::model::{Fact, Finding, Metric, Phrase, Routine, RoutineId, Severity, Span, Work};
use crate::support::text::{counted, thousands};

const SAVED_REGISTER_BYTES: f64 = 64.0;
pub const ON_A_GPU: &str = "On a GPU";
/// What is left of the priority of spills that no loop repeats.
const OUTSIDE_LOOPS: f64 = 0.6;

/// Each function that lies inside a kernel's own code, with its target.
pub type InnerCallees = HashSet<(Ustr, Option<Ustr>)>;

pub fn inner_callees(program: &Program) -> InnerCallees {
    let gpus = program.routines.iter().filter_map(Routine::gpu);
    gpus.flat_map(|gpu| gpu.inner_callees.iter().map(|callee| (*callee, Some(gpu.target))))
        .collect()
}

pub fn finding(
    id: RoutineId,
    routine: &Routine,
    inner: &InnerCallees,
    program: &Program,
) -> Option<Finding> {
    let has = |metric| routine.metrics.has(metric);
    // A log gives a kernel and its callees figures of their own, while the cubin counts them together.
    let is_counted_by_cubin = has(Metric::SpillInstructions)
        && routine.gpu().is_some_and(|it| !it.inner_callees.is_empty());
    let (words, finding) = match routine.metrics.value(Metric::VectorSpills) {
        Some(vector) => of_amd(routine, vector)?,
        None if !has(Metric::SpillInstructions)
            && inner.contains(&(routine.identity.symbol, routine.target())) =>
        {
            return None;
        }
        None if has(Metric::SpillStoreBytes) && !is_counted_by_cubin => of_ptxas(routine)?,
        None => of_cubin(routine)?,
    };
    let mut finding = Finding {
        rule: RULE.name,
        routine: Some(id),
        place: routine.place.filter(|place| place.line > 0),
        title: super::title(routine, &words, program),
        section: Some(if routine.configuration().is_some() { IN_TRITON } else { ON_A_GPU }),
        ..finding
    };
    if let Some(cap) = bounds::register_cap(routine) {
        finding.reasons.splice(..finding.reasons.len().min(1), [cap]);
    }
    add_lines(&mut finding, routine);
    add_loops(&mut finding, routine);
    finding.reasons.extend(advice_for_triton(routine));
    Some(finding)
}

/// The end of a title, and a finding whose first reason says how many registers there are.
type Account = (String, Finding);

/// Scalar registers spill into vector ones, which is too cheap to report.
fn of_amd(kernel: &Routine, spilled: f64) -> Option<Account> {
    let registers = kernel.metrics.value(Metric::VectorRegisters);
    let budget = registers.zip(kernel.metrics.value(Metric::Waves)).map(|(registers, waves)| {
        let (registers, waves) =
            (counted(registers as u64, "vector register"), counted(waves as u64, "wave"));
        Phrase::new(format!("It has {registers} a thread, at an occupancy of {waves}"))
    });
    let finding = Finding {
        reasons: budget.into_iter().collect(),
        priority: 1.0 - 0.15 / spilled.sqrt(),
        figure: kernel
            .metrics
            .get(Metric::ScratchBytes)
            .map(|it| format!("{it} of scratch a lane")),
        ..Finding::default()
    };
    (spilled > 0.0)
        .then(|| (format!(" spills {}", counted(spilled as u64, "vector register")), finding))
}

fn of_cubin(routine: &Routine) -> Option<Account> {
    let count = routine.metrics.value(Metric::SpillInstructions).filter(|count| *count > 0.0)?;
    let words = format!(" has {}", counted(count as u64, "spill or reload instruction"));
    // Each register is stored once and loaded once.
    Some((words, on_nvidia(routine, 2.0 * count)))
}

fn of_ptxas(routine: &Routine) -> Option<Account> {
    let stored =
        routine.metrics.get(Metric::SpillStoreBytes).filter(|stored| stored.value > 0.0)?;
    let mut finding = on_nvidia(routine, stored.value);
    let loaded = routine.metrics.get(Metric::SpillLoadBytes);
    finding.reasons.extend(loaded.map(|loaded| Phrase::new(format!("Its reloads read {loaded}"))));
    Some((format!(" spills {stored} of registers"), finding))
}

/// A device function's few spills save its caller's registers, and come with any call.
fn on_nvidia(routine: &Routine, bytes: f64) -> Finding {
    let registers = routine.metrics.value(Metric::Registers);
    let budget = registers
        .map(|count| Phrase::new(format!("It has {} a thread", counted(count as u64, "register"))));
    let is_warning = registers.is_some() || bytes > SAVED_REGISTER_BYTES;
    Finding {
        severity: if is_warning { Severity::Warning } else { Severity::Note },
        reasons: budget.into_iter().collect(),
        priority: 1.0 - 0.3 / bytes.sqrt(),
        figure: routine
            .metrics
            .get(Metric::StackBytes)
            .map(|frame| format!("{frame} of stack a thread")),
        ..Finding::default()
    }
}

/// Moves a finding to the line with the most spills, if those have lines.
fn add_lines(finding: &mut Finding, routine: &Routine) {
    let marks = routine.remarks.iter().filter(|remark| remark.fact == Fact::SpillsAtLine);
    let lines = marks.filter_map(|mark| {
        Some((Reverse(mark.message.number::<u64>("NumInstructions")?), mark.place?))
    });
    let lines = lines.sorted().map(|(_, place)| place).unique().collect_vec();
    if let Some(&worst) = lines.first() {
        finding.place = Some(worst);
        finding.reasons.push(Phrase::new("They are at ").list(lines.into_iter().map(Span::Place)));
    }
}

fn add_loops(finding: &mut Finding, routine: &Routine) -> Option<()> {
    let code = routine.gpu()?.machine_code()?;
    let (all, inside) = (code.spills().count(), routine.metrics.get(Metric::SpillsInLoops)?);
    if all > 0 && inside.value == 0.0 {
        finding
            .reasons
            .push(Phrase::new("None is inside a loop, so each runs at most once in a thread"));
        finding.priority *= OUTSIDE_LOOPS;
    } else if all > 0 {
        let counts = code.loop_mixes().into_iter().map(|mix| mix.count(Work::Spill));
        let loops = counts
            .zip(&code.loops)
            .filter(|(count, _)| *count > 0)
            .sorted_by_key(|(count, _)| Reverse(*count));
        let places = loops.filter_map(|(_, it)| it.place).unique().collect_vec();
        let start = Phrase::new(format!(
            "Of its {} spills and reloads, {inside} are inside ",
            thousands(all as u64)
        ));
        finding.reasons.push(match places.len() {
            0 => start.words("a loop"),
            1 => start.words("the loop at ").then(Span::Place(places[0])),
            _ => start.words("the loops at ").list(places.into_iter().map(Span::Place)),
        });
    }
    Some(())
}

fn advice_for_triton(kernel: &Routine) -> Option<Phrase> {
    let words = kernel.configuration()?.words;
    Some(Phrase::with_backticks(
        match ["maxnreg", "waves_per_eu"].into_iter().find(|it| words.contains(it)) {
            Some("maxnreg") => "Raise `maxnreg`, or lower the block sizes",
            Some(_) => "Lower `waves_per_eu`, or the block sizes",
            None => "Lower the block sizes, or try another `num_warps`",
        },
    ))
}
