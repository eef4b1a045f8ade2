//! One finding for each routine that keeps values in memory for want of registers.

use crate::analyze::Report;
use crate::analyze::gpu::OPENCL_TWIN;
use crate::analyze::rules::Rule;
use crate::model::{Amount, Finding, Phrase, Remark, Routine, RoutineId, Severity, Span};
use crate::text::{compact, counted};

pub const RULE: Rule = Rule { name: "register-spills", tag: "spills", find };

const SAVED_REGISTER_BYTES: f64 = 64.0;

fn find(report: &Report) -> Vec<Finding> {
    let findings = report.routines().filter_map(|(id, routine)| {
        let variant = routine.variant();
        let title = |words: String| {
            let subject = Phrase::new(if routine.gpu.evidence.is_some() { "Kernel " } else { "" });
            let ending = if variant.is_empty() { String::new() } else { format!(" ({variant})") };
            subject.then(report.mention(routine.identity)).words(words + &ending)
        };
        match routine.metrics.value("VGPRSpill") {
            Some(vector) => from_resource_usage(id, routine, vector, title),
            None if routine.metrics.get("spill_store_bytes").is_some() => {
                from_ptxas(id, routine, title)
            }
            // Nothing calls the twin unless one kernel calls another.
            None if routine.identity.symbol.starts_with(OPENCL_TWIN) => None,
            None => from_allocator(id, routine, title),
        }
    });
    findings.collect()
}

/// AMDGPU's own totals. Scalar registers spill into vector ones, which is too cheap to report.
fn from_resource_usage(
    id: RoutineId,
    kernel: &Routine,
    vector: f64,
    title: impl Fn(String) -> Phrase,
) -> Option<Finding> {
    if vector == 0.0 {
        return None;
    }
    let budget = kernel.metrics.value("NumVGPR").zip(kernel.metrics.value("Occupancy")).map(
        |(registers, waves)| {
            Phrase::new(format!(
                "It has {} a thread, at an occupancy of {}",
                counted(registers as u64, "vector register"),
                counted(waves as u64, "wave")
            ))
        },
    );
    Some(Finding {
        rule: RULE.name,
        severity: Severity::Warning,
        routine: Some(id),
        place: kernel.place.filter(|place| place.line > 0),
        title: title(format!(" spills {}", counted(vector as u64, "vector register"))),
        reasons: budget.into_iter().collect(),
        priority: 1.0 - 0.15 / vector.sqrt(),
        figure: kernel
            .metrics
            .get("ScratchSize")
            .map(|scratch| format!("{scratch} of scratch a lane")),
        ..Finding::default()
    })
}

/// A device function's few spills save its caller's registers, and come with any call.
fn from_ptxas(
    id: RoutineId,
    routine: &Routine,
    title: impl Fn(String) -> Phrase,
) -> Option<Finding> {
    let stored = routine.metrics.get("spill_store_bytes").filter(|stored| stored.value > 0.0)?;
    let registers = routine.metrics.value("registers");
    let budget = registers.map(|registers| {
        Phrase::new(format!("It has {} a thread", counted(registers as u64, "register")))
    });
    let loaded = routine
        .metrics
        .get("spill_load_bytes")
        .map(|loaded| Phrase::new(format!("Its reloads read {loaded}")));
    Some(Finding {
        rule: RULE.name,
        severity: if registers.is_some() || stored.value > SAVED_REGISTER_BYTES {
            Severity::Warning
        } else {
            Severity::Note
        },
        routine: Some(id),
        place: routine.place.filter(|place| place.line > 0),
        title: title(format!(" spills {stored} of registers")),
        reasons: budget.into_iter().chain(loaded).collect(),
        priority: 1.0 - 0.3 / stored.value.sqrt(),
        figure: routine
            .metrics
            .get("stack_bytes")
            .map(|frame| format!("{frame} of stack a thread")),
        ..Finding::default()
    })
}

/// One of the register allocator's records, for a function or for a loop.
#[derive(Clone, Copy)]
struct Traffic<'r> {
    remark: &'r Remark,
    spills: u64,
    reloads: u64,
    /// Spills and reloads, each weighed by how often LLVM expects it to run in one call.
    cost: f64,
}

impl<'r> Traffic<'r> {
    fn all(routine: &'r Routine, name: &'static str) -> impl Iterator<Item = Self> {
        let records = routine.remarks.iter().filter(move |remark| remark.is("regalloc", name));
        let traffic = records.map(|remark| {
            let sum = |keys: &[&str]| {
                keys.iter().filter_map(|key| remark.message.number::<f64>(key)).sum::<f64>()
            };
            Traffic {
                remark,
                spills: sum(&["NumSpills", "NumFoldedSpills"]) as u64,
                reloads: sum(&["NumReloads", "NumFoldedReloads"]) as u64,
                cost: sum(&[
                    "TotalSpillsCost",
                    "TotalFoldedSpillsCost",
                    "TotalReloadsCost",
                    "TotalFoldedReloadsCost",
                ])
                .max(0.0),
            }
        });
        traffic.filter(|traffic| traffic.spills > 0)
    }

    fn words(&self) -> String {
        format!("{} and {}", counted(self.spills, "spill"), counted(self.reloads, "reload"))
    }
}

fn from_allocator(
    id: RoutineId,
    routine: &Routine,
    title: impl Fn(String) -> Phrase,
) -> Option<Finding> {
    let whole = Traffic::all(routine, "SpillReloadCopies").max_by_key(|traffic| traffic.spills)?;
    // A loop's record includes its inner loops, so the costliest is an outer one.
    let worst_loop =
        Traffic::all(routine, "LoopSpillReloadCopies").max_by(|a, b| a.cost.total_cmp(&b.cost));
    let reason = match worst_loop {
        Some(traffic) => match traffic.remark.place {
            Some(place) => Phrase::new("The loop at ").then(Span::Place(place)),
            None => Phrase::new("One loop"),
        }
        .words(format!(" has {}", traffic.words())),
        None => Phrase::new("No loop spills"),
    };
    let weight = worst_loop.unwrap_or(whole).remark.hotness.map(Amount::count);
    // A few spills in a large function are normal, so its size dilutes them.
    let density = routine
        .metrics
        .value("instructions")
        .map_or(0.05, |size| (whole.spills + whole.reloads) as f64 / size.max(1.0));
    let pressure = worst_loop.map_or(0.0, |traffic| (traffic.cost.ln_1p() / 10.0).min(1.0));
    Some(Finding {
        rule: RULE.name,
        severity: if worst_loop.is_some() { Severity::Warning } else { Severity::Note },
        routine: Some(id),
        place: routine.place.filter(|place| place.line > 0),
        title: title(format!(" runs out of registers: {}", whole.words())),
        reasons: vec![reason],
        weight,
        priority: 0.05 + 0.35 * pressure + 0.25 * (density * 5.0).min(1.0),
        figure: weight.map(|runs| format!("ran {} times", compact(runs.value))).or_else(|| {
            routine.metrics.get("stack_bytes").map(|frame| format!("{frame} of stack"))
        }),
        ..Finding::default()
    })
}
