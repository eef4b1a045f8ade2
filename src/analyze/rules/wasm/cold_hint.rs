//! A call that the hints describe as cold, and that the profile finds hot.

use itertools::Itertools;

use crate::analyze::copies::FindingCost;
use crate::analyze::costs::{Costs, HOT_SHARE, percent};
use crate::analyze::{Evidence, Program};
use crate::model::{
    About, CallSite, Effect, Finding, Frequency, Hint, HintAt, Meaning, Phrase, RoutineId, Scope,
    Severity, Subject, WasmFunction,
};
use crate::support::text::compact;

pub const NAME: &str = "wasm/cold-hint";
/// At most once in about a thousand calls of the caller.
const COLD: Frequency = Frequency(21);

pub fn find(program: &Program, profile: &Costs) -> Vec<Finding> {
    let hot = profile.wasm_calls().filter(|(.., share)| *share >= HOT_SHARE);
    hot.filter_map(|(caller, callee, share)| finding(caller, callee, share, profile, program))
        .collect()
}

pub fn cost(finding: &Finding, evidence: Evidence) -> Option<FindingCost> {
    let Some(About::Name(symbol)) = finding.about else { return None };
    let (.., share) = evidence.costs?.wasm_calls().find(|(caller, callee, _)| {
        finding.routine == Some(*caller)
            && evidence.program.routine(*callee).identity.symbol == symbol
    })?;
    Some(FindingCost::exact(share))
}

/// The hint by which V8 takes a call to be cold.
fn cold_hint<'f>(function: &'f WasmFunction, site: &CallSite) -> Option<(&'f Hint, Frequency)> {
    function.hints_at(site.offset).iter().find_map(|hint| match hint.meaning {
        Meaning::Frequency(frequency) if frequency <= COLD && hint.effect == Effect::Used => {
            Some((hint, frequency))
        }
        _ => None,
    })
}

/// V8 gives each function that it measured the compilation priority 0, and a hint on every call.
fn has_v8s_counts(function: &WasmFunction) -> bool {
    let is_v8s = |hint: &Hint| matches!(hint.meaning, Meaning::Priority { compilation: 0, .. });
    function.hints_at(0).iter().any(is_v8s)
        && function.sites.iter().all(|site| !function.hints_at(site.offset).is_empty())
}

/// The profile does not tell one call of a function from another, so all of them must be cold.
fn finding(
    caller: RoutineId,
    callee: RoutineId,
    share: f64,
    profile: &Costs,
    program: &Program,
) -> Option<Finding> {
    let (function, called) = (program.routine(caller).wasm()?, program.routine(callee).wasm()?);
    let sites =
        function.sites.iter().filter(|site| function.reached_by(site).contains(&called.index));
    let hints: Vec<_> = sites.map(|site| cold_hint(function, site)).collect::<Option<_>>()?;
    let &(hint, frequency) = hints.iter().max_by_key(|(_, frequency)| *frequency)?;
    let is_counted = frequency > Frequency::LOWEST && has_v8s_counts(function);
    if is_counted || function.module != called.module {
        return None;
    }

    let name = |id| program.mention(program.routine(id).identity);
    let says = match frequency.rate() {
        None => "never to optimize it".to_owned(),
        Some(_) if frequency == Frequency::LOWEST => "that it never runs".to_owned(),
        Some(rate) => format!("that it runs at most once in {} calls", compact(0.5 / rate)),
    };
    let offset = hint.offset;
    let mut reasons = vec![Phrase::new(format!(
        "The hint at +{offset} says {says}, so V8 does not inline it early, but {} of the run was in this call",
        percent(share)
    ))];
    let go_between = go_between(caller, callee, program).filter(|_| !profile.is_unoptimized);
    let doubt = match go_between {
        Some(other) => Some(
            Phrase::new("The hint may be right: the call may be that of ")
                .then(name(other))
                .words(", if V8 inlined it"),
        ),
        None if frequency > Frequency::LOWEST => {
            Some(Phrase::new("The hint may be right, if the call is rare and takes long"))
        }
        None => None,
    };
    let is_certain = doubt.is_none();
    reasons.extend(doubt);
    reasons.push(Phrase::new(
        "Record the hints again on a workload like this one, and export the module",
    ));
    Some(Finding {
        rule: NAME,
        severity: if is_certain { Severity::Warning } else { Severity::Note },
        routine: Some(caller),
        scope: program.module_index(function).map(Scope::Module),
        place: hint.frames.first().map(|frame| frame.place),
        title: Phrase::new("The call from ")
            .then(name(caller))
            .words(" to ")
            .then(name(callee))
            .words(" is hot, and is hinted as cold"),
        reasons,
        has_remedy: is_certain,
        about: Some(About::Name(program.routine(callee).identity.symbol)),
        hint: Some(Box::new(HintAt {
            section: hint.section,
            function: Some(function.index),
            offset: Some(hint.offset),
        })),
        ..Finding::default()
    })
}

/// Another function that `caller` calls, not coldly, and that calls `callee`. A profile of
/// optimized code gives an inlined function's calls to the function that holds it.
fn go_between(caller: RoutineId, callee: RoutineId, program: &Program) -> Option<RoutineId> {
    let function = program.routine(caller).wasm()?;
    let (module, wanted) = (program.module_of(function)?, program.routine(callee).identity);
    let warm = function.sites.iter().filter(|site| cold_hint(function, site).is_none());
    let others =
        warm.filter_map(|site| program.find(*module.functions.get(site.callee? as usize)?, None));
    others.unique().find(|other| {
        *other != caller
            && program
                .routine(*other)
                .calls
                .iter()
                .any(|call| call.callee == Subject::Routine(wanted))
    })
}
