//! Optimizations that LLVM's openmp-opt pass missed. Its remarks are attached to a kernel's
//! outlined parts, and the compile and the link may both report the same one.

use itertools::Itertools;

use crate::analyze::Program;
use crate::analyze::occurrence::{self, Occurrence};
use crate::analyze::rules::{Find, Rule};
use crate::model::{
    Fact, Finding, OpenMpFault, OpenMpSymbol, OrderedMap, Phrase, Severity, Span, Symptom,
};

pub const GLOBALIZATION: Rule = Rule {
    name: "openmp-globalization",
    tag: "globalized",
    revision: 1,
    find: Find::InRecords(globalization),
    ..Rule::USUAL
};
pub const GENERIC_MODE: Rule = Rule {
    name: "openmp-generic-mode",
    tag: "generic mode",
    revision: 1,
    find: Find::InRecords(generic_mode),
    ..Rule::USUAL
};

/// The remarks about these faults, each charged to the kernel that it is part of, if that is known.
fn remarks<'r>(
    program: &'r Program,
    faults: &'r [OpenMpFault],
) -> impl Iterator<Item = Occurrence<'r>> {
    program.routines().flat_map(move |(id, routine)| {
        let said = routine
            .remarks
            .iter()
            .filter(|remark| matches!(remark.fact, Fact::OpenMp(fault) if faults.contains(&fault)));
        said.map(move |remark| {
            let id = program.devices.kernels_reaching(id).exactly_one().unwrap_or(id);
            Occurrence { id, routine: program.routine(id), remark }
        })
    })
}

fn finding(
    rule: &'static str,
    said: &[Occurrence],
    program: &Program,
    ending: &str,
    reason: Phrase,
) -> Finding {
    let Occurrence { id, routine, remark } = said[0];
    // The routine may not be a kernel: a compile's records may hold only the outlined parts, and a
    // log names no function at all.
    let name = match OpenMpSymbol::parse(&routine.identity.symbol) {
        Some(region) if !region.part.is_empty() => {
            Phrase::new("The target region of ").code(crate::model::symbols::qualified(region.host))
        }
        _ if routine.is_on_cpu() => {
            Phrase::new("A kernel in ").then(program.mention(routine.identity))
        }
        _ => Phrase::default().then(program.mention(routine.identity)),
    };
    Finding {
        rule,
        severity: Severity::Warning,
        routine: Some(id),
        also_in: occurrence::other_holders(said).into(),
        place: remark.place,
        title: name.words(ending),
        reasons: vec![reason],
        priority: 0.75,
        ..Finding::default()
    }
}

fn globalization(program: &Program) -> Vec<Finding> {
    let mut by_place: OrderedMap<_, Vec<Occurrence>> = OrderedMap::default();
    for copy in remarks(program, &[OpenMpFault::SharedVariable, OpenMpFault::EscapingVariable]) {
        by_place
            .entry((copy.remark.fact, copy.remark.place.ok_or(copy.routine.identity)))
            .or_default()
            .push(copy);
    }
    let findings = by_place.values().map(|said| {
        let (symptom, ending, reason) = match said[0].remark.fact {
            Fact::OpenMp(OpenMpFault::SharedVariable) => (
                Symptom::SharedVariable,
                " keeps a variable in slow memory",
                "Threads may share it, so the runtime allocates it",
            ),
            _ => (
                Symptom::EscapingVariable,
                " cannot keep a variable on the stack",
                "This call may keep its address",
            ),
        };
        let reason = Phrase::new(reason).then(Span::Quote(said[0].remark.message.text().into()));
        Finding {
            symptoms: [symptom].into(),
            ..finding(GLOBALIZATION.name, said, program, ending, reason)
        }
    });
    findings.collect()
}

/// The line of the nearest target region at or above a remark. A log's remarks are grouped by
/// source file and not by function, so only this line tells their regions apart.
fn region_above(program: &Program, copy: Occurrence) -> Option<u32> {
    let place = copy.remark.place.filter(|_| copy.routine.is_on_cpu())?;
    let lines = program.routines.iter().filter_map(|routine| {
        let region = OpenMpSymbol::parse(&routine.identity.symbol)?;
        (routine.place?.file == place.file && region.line <= place.line).then_some(region.line)
    });
    lines.max()
}

fn generic_mode(program: &Program) -> Vec<Finding> {
    let mut by_region: OrderedMap<_, Vec<Occurrence>> = OrderedMap::default();
    for copy in remarks(program, &[OpenMpFault::GenericMode]) {
        let symbol = copy.routine.identity.symbol.as_str();
        let unnamed = || (symbol, region_above(program, copy).unwrap_or(0));
        let region =
            OpenMpSymbol::parse(symbol).map_or_else(unnamed, |region| (region.host, region.line));
        by_region.entry(region).or_default().push(copy);
    }
    let findings = by_region.values().map(|said| {
        let places = said.iter().filter_map(|copy| copy.remark.place).unique().map(Span::Place).collect_vec();
        let reason = Phrase::new("One thread runs the serial parts while the others wait, because of possible side effects");
        let reason = if places.is_empty() { reason } else { reason.words(" at ").list(places) };
        // At link time the remark is on the function that has the side effect, and the kernel that
        // calls it may be unknown.
        let routine = said[0].routine;
        let is_callee = routine.is_on_gpu() && OpenMpSymbol::parse(&routine.identity.symbol).is_none();
        let ending = if is_callee { " keeps a kernel in generic mode" } else { " is left in generic mode" };
        finding(GENERIC_MODE.name, said, program, ending, reason)
    });
    findings.collect()
}
