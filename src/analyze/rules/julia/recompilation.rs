//! Methods that a trace saw compiled again, and runs that go on compiling after their warm-up.

use itertools::Itertools;

use super::{in_method, methods, runtime};
use crate::analyze::Program;
use crate::analyze::rules::{Comparing, Find, RestsOn, Rule};
use crate::model::{Amount, Finding, Measure, Metric, Phrase, Scope, Span};
use crate::support::text::counted;

pub const RULE: Rule = Rule {
    name: "recompilation",
    tag: "recompiled",
    revision: 1,
    find: Find::InRecords(find),
    cost: |finding, evidence| runtime::cost_of(Metric::RunCompileTime, finding, evidence),
    comparing: Comparing { rests_on: RestsOn::Total(Metric::RunCompileTime), ..Comparing::USUAL },
};

fn find(program: &Program) -> Vec<Finding> {
    let traced = methods(program).filter_map(|(id, routine, method)| {
        let again = method.signatures.iter().filter(|seen| seen.recompilations > 0).collect_vec();
        let times = again.iter().map(|seen| seen.recompilations).sum1::<u64>()?;
        let time = again.iter().map(|seen| seen.recompile_time).sum::<Option<f64>>();
        let time = time.map(|time| Amount::exact(time as u64, Measure::Nanoseconds));
        let signatures = again.iter().map(|seen| Span::Code(seen.text));
        Some(Finding {
            place: routine.place.filter(|place| place.line > 0),
            reasons: vec![
                Phrase::new("A new method or a redefinition invalidated its code for ")
                    .list(signatures),
            ],
            priority: 0.4,
            figure: Some(
                time.map_or_else(|| counted(times, "time"), |time| format!("{time} to recompile")),
            ),
            ..in_method(RULE.name, id, Phrase::new(" was compiled again"), time, program)
        })
    });
    let recorded = program.runs.iter().enumerate().filter(|(_, run)| run.is_warm).filter_map(|(index, run)| {
        let (time, percent) = runtime::large_share(run, Metric::RunCompileTime)?;
        Some(Finding {
            rule: RULE.name,
            scope: Some(Scope::Run(index)),
            title: Phrase::new(format!("Compiling takes {percent:.0}% of a run that was warmed up")),
            reasons: vec![Phrase::new("The workload makes new functions or types each time, or invalidates its own code")],
            weight: Some(Box::new(time)),
            figure: Some(time.to_string()),
            ..Finding::default()
        })
    });
    traced.chain(recorded).collect()
}
