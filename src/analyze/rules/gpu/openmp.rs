//! What openmp-opt could not do. Its remarks sit on a kernel's outlined parts, and repeat between
//! the compile and the link.

use itertools::Itertools;

use crate::analyze::Report;
use crate::analyze::rules::{Copy, Rule, copies};
use crate::model::{Finding, OpenMpSymbol, OrderedMap, Phrase, Severity, Span};

pub const GLOBALIZATION: Rule =
    Rule { name: "openmp-globalization", tag: "globalized", find: globalization };
pub const GENERIC_MODE: Rule =
    Rule { name: "openmp-generic-mode", tag: "generic mode", find: generic_mode };

/// The remarks with these codes, each charged to the kernel that it is part of, if that is known.
fn remarks<'r>(report: &'r Report, codes: &'r [&str]) -> impl Iterator<Item = Copy<'r>> {
    report.routines().flat_map(move |(id, routine)| {
        let said = routine
            .remarks
            .iter()
            .filter(|remark| remark.pass == "openmp-opt" && codes.contains(&remark.name.as_str()));
        said.map(move |remark| {
            let kernel = report
                .devices
                .reached_by
                .get(&id)
                .and_then(|kernels| kernels.iter().exactly_one().ok());
            let id = kernel.copied().unwrap_or(id);
            Copy { id, routine: report.routine(id), remark }
        })
    })
}

fn finding(
    rule: &'static str,
    said: &[Copy],
    report: &Report,
    ending: &str,
    reason: Phrase,
) -> Finding {
    let Copy { id, routine, remark } = said[0];
    // A compile file may have only the outlined parts, and a log no function at all.
    let name = match OpenMpSymbol::parse(&routine.identity.symbol) {
        Some(region) if !region.part.is_empty() => {
            Phrase::new("The target region of ").code(crate::symbols::qualified(region.host))
        }
        _ if routine.target.is_none() => {
            Phrase::new("A kernel in ").then(report.mention(routine.identity))
        }
        _ => Phrase::default().then(report.mention(routine.identity)),
    };
    Finding {
        rule,
        severity: Severity::Warning,
        routine: Some(id),
        also_in: copies::other_holders(said),
        place: remark.place,
        title: name.words(ending),
        reasons: vec![reason],
        priority: 0.75,
        ..Finding::default()
    }
}

fn globalization(report: &Report) -> Vec<Finding> {
    let mut by_place: OrderedMap<_, Vec<Copy>> = OrderedMap::default();
    for copy in remarks(report, &["OMP112", "OMP113"]) {
        by_place
            .entry((copy.remark.name, copy.remark.place.ok_or(copy.routine.identity)))
            .or_default()
            .push(copy);
    }
    let findings = by_place.values().map(|said| {
        let (ending, reason) = match said[0].remark.name.as_str() {
            "OMP112" => (
                " keeps a variable in slow memory",
                "Threads may share it, so the runtime allocates it",
            ),
            _ => (" cannot keep a variable on the stack", "This call may keep its address"),
        };
        finding(
            GLOBALIZATION.name,
            said,
            report,
            ending,
            Phrase::new(reason).then(Span::Quote(said[0].remark.message.text())),
        )
    });
    findings.collect()
}

/// A log files its remarks under their source file, so the pragma above tells regions apart.
fn region_above(report: &Report, copy: Copy) -> Option<u32> {
    let place = copy.remark.place.filter(|_| copy.routine.target.is_none())?;
    let lines = report.routines.iter().filter_map(|routine| {
        let region = OpenMpSymbol::parse(&routine.identity.symbol)?;
        (routine.place?.file == place.file && region.line <= place.line).then_some(region.line)
    });
    lines.max()
}

fn generic_mode(report: &Report) -> Vec<Finding> {
    let mut by_region: OrderedMap<_, Vec<Copy>> = OrderedMap::default();
    for copy in remarks(report, &["OMP121"]) {
        let symbol = copy.routine.identity.symbol.as_str();
        let unnamed = || (symbol, region_above(report, copy).unwrap_or(0));
        let region =
            OpenMpSymbol::parse(symbol).map_or_else(unnamed, |region| (region.host, region.line));
        by_region.entry(region).or_default().push(copy);
    }
    let findings = by_region.values().map(|said| {
        let places = said.iter().filter_map(|copy| copy.remark.place).unique().map(Span::Place).collect_vec();
        let reason = Phrase::new("One thread runs the serial parts while the others wait, because of possible side effects");
        let reason = if places.is_empty() { reason } else { reason.words(" at ").list(places) };
        // At link time the remark is on the function with the side effect, whose kernel may be unknown.
        let routine = said[0].routine;
        let is_callee = routine.target.is_some() && OpenMpSymbol::parse(&routine.identity.symbol).is_none();
        let ending = if is_callee { " keeps a kernel in generic mode" } else { " is left in generic mode" };
        finding(GENERIC_MODE.name, said, report, ending, reason)
    });
    findings.collect()
}
