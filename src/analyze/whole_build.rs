//! The whole build as a tree of folders, files and routines.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use ustr::Ustr;

use super::Report;
use crate::model::{Amount, Metric, Routine, RoutineId, Stacks, Step, Subject, Tone, Tree, Width};
use crate::support::paths;

/// Deeper folders share one frame.
const FOLDER_LEVELS: usize = 4;
/// More would crowd the chart's switch. Each run has a page of its own too.
const TARGETS: usize = 4;
const RUNS: usize = 2;

/// Each tree with its name for the chart's switch.
pub fn trees(report: &Report, title: &str) -> Vec<(String, Tree)> {
    let top = report.fix_first().iter();
    let top: HashSet<_> =
        top.filter_map(|finding| Some(report.holder(finding)?.identity)).collect();
    // Folders that hold everything would only add rows.
    let own = report
        .routines
        .iter()
        .filter(|routine| !routine.library)
        .map(folder)
        .unique()
        .collect_vec();
    let shared = own.iter().map(|other| paths::shared_depth(own[0], other)).min().unwrap_or(0);
    let tree = |width, weight: &dyn Fn(RoutineId, &Routine) -> f64| {
        let mut stacks = Stacks::new(width, Subject::label(title));
        for (id, routine) in report.routines() {
            let weight = weight(id, routine);
            if weight > 0.0 {
                stacks.add(
                    &path_to(routine, shared, top.contains(&routine.identity)),
                    Amount::count(weight as u64),
                );
            }
        }
        stacks.into_trees().0
    };
    let named = |tree: Tree| (tree.width.words().0.to_owned(), tree);

    let mut trees = Vec::new();
    // Numbers are never added across targets, nor across the copies of one routine.
    let instructions = |routine: &Routine| routine.metrics.value(Metric::Instructions);
    let measured = || report.routines().filter(|(_, routine)| instructions(routine).is_some());
    let firsts: HashSet<_> = measured()
        .unique_by(|(_, routine)| (routine.identity, routine.target()))
        .map(|(id, _)| id)
        .collect();
    for target in measured().map(|(_, routine)| routine.target()).unique().sorted().take(TARGETS) {
        let weight =
            |id, routine: &Routine| match routine.target() == target && firsts.contains(&id) {
                true => instructions(routine).unwrap_or(0.0),
                false => 0.0,
            };
        let has_copies =
            measured().any(|(_, routine)| routine.target() == target && routine.copy.is_some());
        let note = has_copies
            .then(|| "A function with differing copies is drawn as its first copy.".into());
        let tree = tree(Width::Instructions, &weight).map(|tree| Tree { note, ..tree });
        trees.extend(tree.map(|tree| match target {
            Some(target) => (target.to_string(), tree),
            None => named(tree),
        }));
    }

    let mut findings: HashMap<RoutineId, f64> = HashMap::default();
    report
        .findings
        .iter()
        .filter_map(|finding| finding.routine)
        .for_each(|id| *findings.entry(id).or_default() += 1.0);
    trees.extend(
        tree(Width::Findings, &|id, _| findings.get(&id).copied().unwrap_or(0.0)).map(named),
    );
    trees.extend(tree(Width::Records, &|_, routine| routine.record_count() as f64).map(named));

    let timed = report
        .runs
        .iter()
        .filter_map(|run| run.trees.iter().find(|tree| tree.width == Width::Time));
    let timed = timed.take(RUNS).enumerate();
    let timed = timed.map(|(index, tree)| (format!("Julia run {}", index + 1), tree.clone()));
    let timed = timed.collect_vec();
    if trees.is_empty() && timed.is_empty() {
        trees.extend(tree(Width::Functions, &|_, _| 1.0).map(named));
    }
    // Where most routines have no instruction count, that chart would open on a corner of the build.
    if let Some(records) = trees.iter().position(|(_, tree)| tree.width == Width::Records)
        && !report.routines.iter().map(|routine| (routine.kind(), routine.target())).all_equal()
    {
        trees[..=records].rotate_right(1);
    }
    trees.splice(..0, timed);
    if let Some(profile) = report.costs() {
        let mut stacks = Stacks::new(profile.width(), Subject::label(title));
        for routine in &report.routines {
            if let Some(own) = routine.metrics.get(profile.metrics()[0]) {
                stacks.add(&path_to(routine, shared, top.contains(&routine.identity)), own);
            }
        }
        let note =
            Some("Only samples in this build's functions are drawn, each under its own.".into());
        let by_file = stacks.into_trees().0.map(|tree| named(Tree { note, ..tree }));
        let by_caller = profile.stacks.clone().map(|tree| ("Call stacks".to_owned(), tree));
        trees.splice(..0, by_file.into_iter().chain(by_caller));
    }
    trees
}

fn file(routine: &Routine) -> Ustr {
    routine.place.map_or(routine.input, |place| place.file)
}

fn folder(routine: &Routine) -> &'static str {
    file(routine).as_str().rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// Leaves out the first `shared` folders.
fn path_to(routine: &Routine, shared: usize, has_top_finding: bool) -> Vec<Step> {
    let step = |subject, tone| Step { subject, place: None, tone };
    let folders = folder(routine).splitn(shared + FOLDER_LEVELS, '/').skip(shared);
    let folders = match routine.library {
        true => vec!["(libraries)"],
        false => folders.filter(|name| !name.is_empty()).collect(),
    };
    let tone = if has_top_finding { Tone::Flagged } else { Tone::Code };
    (folders.into_iter().map(|name| step(Subject::label(name), Tone::Group)))
        .chain([
            step(Subject::File(file(routine)), Tone::File),
            step(Subject::Routine(routine.identity), tone),
        ])
        .collect()
}
