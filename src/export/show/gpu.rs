//! A kernel's code as text, and where a GPU's time goes.

use itertools::Itertools;

use crate::analyze::Report;
use crate::analyze::costs::percent;
use crate::analyze::gpu::occupancy;
use crate::model::{GpuInstruction, KernelCode, Measure, Metric, Place, Routine, RoutineId, Work};
use crate::support::limits;
use crate::support::text::{self, counted};

const LOOPS: usize = 4;
const TOP_KERNELS: usize = 5;

/// For the terminal, after a build.
pub fn time_in_brief(report: &Report) -> Vec<String> {
    let time = &report.gpu_time;
    let rows = time.rows.iter().take(TOP_KERNELS).map(|row| {
        let name = match row.kernels[..] {
            [] => format!("`{}`, not of this build", row.short_name()),
            [only] => format!(
                "{} ({})",
                report.mention(report.routine(only).identity),
                report.routine(only).variant()
            ),
            [first, ..] => report.mention(report.routine(first).identity).to_string(),
        };
        let cost = format!(
            "{} in {}",
            Measure::Nanoseconds.show(row.nanoseconds),
            counted(row.count, "launch")
        );
        format!("  {:>6}  {name}: {cost}", percent(time.share(row.nanoseconds)))
    });
    let title = (!time.rows.is_empty()).then(|| "Where the GPU's time goes:".to_owned());
    title.into_iter().chain(rows).collect()
}

pub fn occupancy(kernel: &Routine) -> Option<String> {
    let found = occupancy::as_launched(kernel)?;
    Some(match found.warps {
        0 => format!("Cannot be launched, for its {}", found.limit),
        _ => format!("Occupancy: ≈ {:.0}%, limited by {}", found.percent(), found.limit),
    })
}

/// A Triton kernel has many configurations, so each gets only its main figures.
pub fn is_shown(metric: Metric, routine: &Routine) -> bool {
    use Metric::*;
    routine.configuration().is_none()
        || matches!(
            metric,
            GpuTime
                | Registers
                | VectorRegisters
                | SharedBytes
                | LdsBytes
                | VectorSpills
                | SpillInstructions
                | SpillsInLoops
        )
}

/// Of these kernels, the one with most time, or else with most spills, that has code at `line`.
pub fn kernel_with_code(
    kernels: impl Iterator<Item = RoutineId>,
    line: Option<Place>,
    report: &Report,
) -> Option<&Routine> {
    let has_code = |id: &RoutineId| {
        report
            .routine(*id)
            .kernel_code()
            .first()
            .is_some_and(|code| code.instructions.iter().any(|it| is_on(it, line)))
    };
    let weight = |id: &RoutineId| {
        (
            report.gpu_time.at_most(*id).to_bits(),
            report.routine(*id).spills().map(f64::to_bits),
            std::cmp::Reverse(*id),
        )
    };
    kernels.filter(has_code).max_by_key(weight).map(|id| report.routine(id))
}

fn is_on(instruction: &GpuInstruction, line: Option<Place>) -> bool {
    line.is_none_or(|line| instruction.place.is_some_and(|place| place.is_on_line_of(line)))
}

/// At most `room` lines: the mix, the main loops, and then the instructions of `line` or else of the main loop.
pub fn code(kernel: &Routine, line: Option<Place>, room: usize) -> Vec<String> {
    let summary = |code: &KernelCode| {
        let (language, loops) = (code.assembly.label(), counted(code.loops.len(), "loop"));
        format!("{language} for {}: {loops} · {}", kernel.variant(), code.mix().with_total())
    };
    let mut lines = kernel.kernel_code().iter().map(summary).collect_vec();
    let Some(code) = kernel.kernel_code().first() else { return lines };
    let main = code.main_loops(LOOPS).collect_vec();
    lines.extend(
        main.iter()
            .map(|(index, mix)| format!("  {}: {}", loop_name(code, *index), mix.with_total())),
    );

    let main_loop = main.first().map(|(index, _)| *index).filter(|_| line.is_none());
    let is_wanted = |it: &&GpuInstruction| {
        is_on(it, line) && main_loop.is_none_or(|index| it.in_loop == Some(index))
    };
    let wanted =
        code.instructions.iter().filter(is_wanted).filter(|it| !it.text.is_empty()).collect_vec();
    if !wanted.is_empty() {
        let part = main_loop
            .map(|index| text::lower_first(&loop_name(code, index)))
            .or(line.map(|_| "this line".to_owned()));
        lines.push(format!(
            "{}{}:",
            code.assembly.label(),
            part.map_or(String::new(), |it| format!(" of {it}"))
        ));
        lines.extend(instructions(&wanted, room.saturating_sub(lines.len())));
    }
    lines
}

fn loop_name(code: &KernelCode, index: u32) -> String {
    code.loops[index as usize]
        .place
        .map_or("A loop".to_owned(), |place| format!("The loop at {}", place.short()))
}

/// If not all fit, it starts a little before the first spill.
fn instructions(all: &[&GpuInstruction], room: usize) -> Vec<String> {
    const BEFORE_A_SPILL: usize = 3;
    let count = if all.len() <= room { all.len() } else { room.saturating_sub(1) };
    let first_spill = all.iter().position(|it| it.work == Some(Work::Spill)).unwrap_or(0);
    let start = first_spill.saturating_sub(BEFORE_A_SPILL).min(all.len() - count);
    let mut last_place = None;
    let rows = all[start..start + count].iter().map(|instruction| {
        let label = instruction.label.as_ref().map_or(String::new(), |label| format!("{label}: "));
        let text = format!("{label}{}", text::clip(&instruction.text, limits::NAME_CHARS));
        let place = instruction.place.filter(|place| last_place.replace(*place) != Some(*place));
        let spill = (instruction.work == Some(Work::Spill)).then(|| "spill".to_owned());
        format!("  {text:<56} {}", spill.into_iter().chain(place.map(Place::short)).join("  "))
            .trim_end()
            .to_owned()
    });
    let more = (count < all.len())
        .then(|| format!("  … and {} more, which the kernel's page has", all.len() - count));
    rows.chain(more).collect()
}
