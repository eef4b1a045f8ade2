//! From what was read to what it means. Each stage has a type of its own, which no later stage
//! changes. [`run`] lists them.

pub mod budget;
pub mod built;
mod change_chart;
pub mod check;
pub mod compare;
mod copies;
pub mod costs;
pub mod flame;
pub mod gpu;
mod hidden;
pub mod history;
mod index;
pub mod julia_time;
pub mod ledger;
pub mod limits;
pub mod listing;
mod loops;
mod method_names;
mod names;
mod namesakes;
mod occurrence;
mod only_named;
mod optimization;
mod past;
mod program;
pub mod published;
mod rank;
mod refusal;
mod report;
mod row;
pub mod rules;
pub mod spots;
pub mod stable;
pub mod summary;
mod totals;
pub mod tried;
mod view;
mod whole_build;

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;
use ustr::Ustr;

use crate::config::{Selector, Settings, StatedLaunch};
use crate::model::{Model, Source};
use built::Built;
use costs::Costs;
pub use loops::{Holder, LoopVerdict};
pub use names::Names;
pub use past::Baseline;
use past::Past;
pub use program::Program;
pub use report::Report;
use row::Row;
use summary::{Build, Summary, WorkloadEntry};
pub use totals::Totals;
pub use view::FindingView;

/// What the analysis takes besides the build itself.
#[derive(Default)]
pub struct Options {
    /// The config's `[[perfsite.ignore]]`.
    pub ignore: Vec<Selector>,
    /// The config's `[[perfsite.launch]]`.
    pub launches: Vec<StatedLaunch>,
    pub build: Build,
    pub baseline: Option<Baseline>,
    /// Whether the summary gets the workloads. They take time, and only a comparison reads them.
    pub may_be_compared: bool,
}

/// What the compiler said, what it built, and what that cost when it ran.
#[derive(Clone, Copy)]
pub struct Evidence<'e> {
    pub program: &'e Program,
    pub built: &'e Built,
    /// `None` without a profile of this build.
    pub costs: Option<&'e Costs>,
}

pub fn run(mut model: Model, sources: BTreeMap<Ustr, Source>, options: Options) -> Report {
    let Options { ignore, launches, build, baseline, may_be_compared } = options;
    let mut trials = std::mem::take(&mut model.trials);
    trials.mark_taken_in(&model.inputs);
    trials.sort();

    let (program, code, profile) = Program::of(model, sources, &launches);
    let mut loops = loops::all(&program);
    let outer_loops = loops::take_outer(&mut loops, &program);
    let built = Built::of(code, &loops, &program);
    let costs = profile.as_ref().map(|profile| Costs::of(profile, &program, &built));
    let matched_costs = costs.as_ref().filter(|costs| costs.matches_any());
    let evidence = Evidence { program: &program, built: &built, costs: matched_costs };
    let spots = (profile.as_ref().zip(matched_costs))
        .map(|(profile, costs)| spots::all(profile, &program, &built, costs));
    let spots = spots.unwrap_or_default();

    // The findings, and a table beside them for each thing that is learnt about them later.
    let (by_rule, totals) =
        rayon::join(|| rules::run(evidence, &loops), || Totals::of(&program, &loops));
    let found = by_rule.iter().flatten().collect_vec();
    let finding_costs: Vec<_> =
        found.par_iter().map(|it| rules::cost_of(it, evidence, &spots).map(Box::new)).collect();
    let (shown, hidden) = hidden::split(Row::join(&found, &finding_costs), &ignore, &program);
    let groups = rules::group(&shown, &program);
    let ranked = rank::sorted(Row::with_groups(shown, &groups), evidence);
    let (ranked, tried) = tried::rerank(ranked, &trials.list);

    let listed = ranked.iter().map(|row| (row.finding, None));
    let listed = listed.chain(hidden.iter().map(|(row, why)| (row.finding, Some(*why))));
    let listed = listed.collect_vec();
    let workloads = profile.filter(|_| may_be_compared).map(|profile| {
        WorkloadEntry::all(&profile, &listed.iter().map(|it| it.0).collect_vec(), &loops, evidence)
    });
    let workloads = workloads.unwrap_or_default();
    let summary =
        Summary::of(evidence, [&loops, &outer_loops], listed, workloads, rules::revisions(), build);
    let summary = Arc::new(summary);
    let Past { changes, problems, histories, since_release } =
        Past::of(&summary, None, baseline, &ignore);

    let count = ranked.len();
    release_memory(count);
    let findings = view::all(&ranked, tried, changes.as_ref(), evidence);
    // What follows then takes their memory.
    drop((ranked, hidden, found));
    drop(by_rule);
    release_memory(count);
    let verdicts = loops::verdicts(&loops, &program);
    drop(loops);
    release_memory(count);
    let only_named = only_named::routines(&findings, &spots, &built, &program);
    let program = program.for_output(costs.as_ref().map(|costs| &costs.routines), only_named);
    let problems = [program.input_problems.clone(), problems].concat();
    Report {
        inlined_loops: built.inlined_loops(&program),
        program,
        built,
        profile: costs,
        spots,
        findings,
        verdicts,
        totals,
        trials,
        summary,
        changes,
        histories,
        since_release,
        is_published: false,
        ignore,
        problems,
    }
}

/// The allocator keeps freed memory for a second, and a stage's large table seldom fits into it.
/// Asking the system for it again takes time, so a build with few findings keeps it.
fn release_memory(findings: usize) {
    const MANY_FINDINGS: usize = 50_000;
    if findings > MANY_FINDINGS {
        mimalloc::collect(true);
    }
}

/// A misspelt rule would hide nothing, and would keep any budget.
pub fn check_rule_names(settings: &Settings) -> anyhow::Result<()> {
    let known: Vec<&str> = rules::names().collect();
    for selector in
        settings.ignore.iter().chain(settings.budgets.iter().map(|budget| &budget.selector))
    {
        if let Some(rule) =
            selector.rule.as_ref().filter(|rule| !known.iter().any(|name| rule.matches(name)))
        {
            let config = settings.config.clone().unwrap_or_default();
            let way_out = crate::support::text::suggest(&rule.text, &known, "rules");
            anyhow::bail!(
                "cannot use the config {}: line {}: unknown rule `{}`; {way_out}",
                config.display(),
                selector.line,
                rule.text
            );
        }
    }
    Ok(())
}
