//! A call that the hints describe as cold, and that the profile finds hot.

use itertools::Itertools;

use crate::analyze::profile::{Measured, percent};
use crate::analyze::{HOT_SHARE, Report};
use crate::model::{
    About, CallSite, Effect, Finding, Frequency, Grain, Hint, HintAt, Meaning, Phrase, RoutineId,
    Scope, Severity, Share, Subject, WasmFunction,
};
use crate::support::text::compact;

pub const NAME: &str = "wasm/cold-hint";
/// At most once in about a thousand calls of the caller.
const COLD: Frequency = Frequency(21);

pub fn find(report: &Report) -> Vec<Finding> {
    let Some(profile) = report.matched_profile() else { return Vec::new() };
    let hot = profile.wasm_calls().filter(|(.., share)| *share >= HOT_SHARE);
    hot.filter_map(|(caller, callee, share)| finding(caller, callee, share, profile, report))
        .collect()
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
    profile: &Measured,
    report: &Report,
) -> Option<Finding> {
    let (function, called) = (report.routine(caller).wasm()?, report.routine(callee).wasm()?);
    let sites =
        function.sites.iter().filter(|site| function.reached_by(site).contains(&called.index));
    let hints: Vec<_> = sites.map(|site| cold_hint(function, site)).collect::<Option<_>>()?;
    let &(hint, frequency) = hints.iter().max_by_key(|(_, frequency)| *frequency)?;
    let is_counted = frequency > Frequency::LOWEST && has_v8s_counts(function);
    if is_counted || function.module != called.module {
        return None;
    }

    let name = |id| report.mention(report.routine(id).identity);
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
    let go_between = go_between(caller, callee, report).filter(|_| !profile.is_unoptimized);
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
        scope: report.module_index(function).map(Scope::Module),
        place: hint.frames.first().map(|frame| frame.place),
        title: Phrase::new("The call from ")
            .then(name(caller))
            .words(" to ")
            .then(name(callee))
            .words(" is hot, and is hinted as cold"),
        reasons,
        share: Some(Share { value: share.min(1.0), grain: Grain::Code }),
        has_remedy: is_certain,
        about: Some(About::Name(report.routine(callee).identity.symbol)),
        hint: Some(HintAt {
            section: hint.section,
            function: Some(function.index),
            offset: Some(hint.offset),
        }),
        ..Finding::default()
    })
}

/// Another function that `caller` calls, not coldly, and that calls `callee`. A profile of
/// optimized code gives an inlined function's calls to the function that holds it.
fn go_between(caller: RoutineId, callee: RoutineId, report: &Report) -> Option<RoutineId> {
    let function = report.routine(caller).wasm()?;
    let (module, wanted) = (report.module_of(function)?, report.routine(callee).identity);
    let warm = function.sites.iter().filter(|site| cold_hint(function, site).is_none());
    let others =
        warm.filter_map(|site| report.find(*module.functions.get(site.callee? as usize)?, None));
    others.unique().find(|other| {
        *other != caller
            && report
                .routine(*other)
                .calls
                .iter()
                .any(|call| call.callee == Subject::Routine(wanted))
    })
}
