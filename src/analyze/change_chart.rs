//! The changes as trees of files and routines, coloured by their direction.

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use super::Report;
use super::compare::{Changes, Owner};
use super::summary::RoutineEntry;
use crate::model::{
    Amount, Metric, OrderedMap, RoutineId, Stacks, Step, Subject, Tone, Tree, Width,
};

const SIZES: [(Metric, Width); 2] = [
    (Metric::Instructions, Width::InstructionsChanged),
    (Metric::DispatchCalls, Width::DispatchesChanged),
];
/// The most charts to draw. More would crowd the control that switches between them.
const CHARTS: usize = 5;
const JUDGED: &str = "A routine with a new warning is red, and one with a fixed warning green, whatever its size did.";

/// A routine of this build, or one that only the baseline has.
type Who<'c> = (Subject, &'c RoutineEntry);

pub fn trees(changes: &Changes, report: &Report) -> Vec<(String, Tree)> {
    let now = |id: RoutineId| {
        (Subject::Routine(report.routine(id).identity), &changes.after.routines[id.0])
    };
    let gone = |index: usize| {
        let routine = &changes.before.routines[index];
        (Subject::Label(routine.shown_name()), routine)
    };
    let figures = || {
        changes.figures.iter().filter_map(|figure| match figure.owner {
            Owner::Routine(id) => Some((now(id), figure)),
            Owner::Run(_) | Owner::Profile => None,
        })
    };

    // Scalar code is smaller than vector code, so findings say more than a size does.
    let fixed = changes
        .fixed()
        .filter(|(it, _)| !it.severity.is_note())
        .filter_map(|(it, _)| changes.later(it.routine?));
    let holder_of_new = |rank: &usize| changes.after.findings[*rank].routine.map(RoutineId);
    let failing = changes.new.keys().filter(|rank| report.findings[**rank].is_regression());
    let lost = changes.new.values().flat_map(|new| &new.losses).flat_map(|loss| {
        changes.later(loss.routines.before).into_iter().chain([RoutineId(loss.routines.after)])
    });
    let worse = failing.filter_map(holder_of_new).chain(lost);
    let judged = fixed.map(|id| (id, Tone::Shrunk)).chain(worse.map(|id| (id, Tone::Grown)));
    let judged: HashMap<_, Tone> =
        judged.map(|(id, tone)| ((now(id).0, now(id).1.target), tone)).collect();

    // Numbers are never added across targets, copies or runs.
    let mut charts: OrderedMap<(Width, Option<Ustr>, Option<Ustr>), Stacks> = OrderedMap::default();
    let mut add = |width: Width, (subject, routine): Who, by: f64| {
        let apart =
            if width == Width::Changes { (None, None) } else { (routine.target, routine.copy) };
        let stacks = charts
            .entry((width, apart.0, apart.1))
            .or_insert_with(|| Stacks::new(width, Subject::label("Changes")));
        let file = routine.place.map_or(routine.input, |place| place.file);
        let by_size = if by > 0.0 { Tone::Grown } else { Tone::Shrunk };
        let steps = [
            (Subject::File(file), Tone::Group),
            (subject, judged.get(&(subject, routine.target)).copied().unwrap_or(by_size)),
        ];
        stacks.add(
            &steps.map(|(subject, tone)| Step { subject, place: None, tone }),
            Amount::count(by.abs() as u64),
        );
    };

    for (metric, width) in SIZES {
        let whole = |who: Who<'_>, sign: f64| Some(sign * who.1.metrics.value(metric)?);
        let changed = figures().filter(|(_, figure)| figure.metric == metric);
        changed.for_each(|(who, figure)| add(width, who, figure.after.value - figure.before.value));
        let one_sided = changes
            .added
            .iter()
            .map(|id| (now(*id), 1.0))
            .chain(changes.removed.iter().map(|index| (gone(*index), -1.0)));
        one_sided
            .filter_map(|(who, sign)| Some((who, whole(who, sign)?)))
            .for_each(|(who, by)| add(width, who, by));
    }
    figures()
        .for_each(|(who, figure)| add(Width::Changes, who, if figure.grew() { 1.0 } else { -1.0 }));
    let new = changes.new.keys().filter_map(holder_of_new);
    new.chain(changes.added.iter().copied()).for_each(|id| add(Width::Changes, now(id), 1.0));
    let fixed = changes.fixed().filter_map(|(finding, _)| finding.routine);
    for index in fixed.chain(changes.removed.iter().copied()) {
        add(Width::Changes, changes.later(index).map_or_else(|| gone(index), now), -1.0);
    }

    let trees = charts.into_iter().filter_map(|((width, target, copy), stacks)| {
        let name = [width.words().0]
            .into_iter()
            .chain([target, copy].into_iter().flatten().map(|part| part.as_str()))
            .join(" ");
        Some((name, Tree { note: Some(JUDGED.into()), ..stacks.into_trees().0? }))
    });
    let (counted, sized): (Vec<_>, Vec<_>) =
        trees.partition(|(_, tree)| tree.width == Width::Changes);
    let profiles = changes.profiles().into_iter().flat_map(|profiles| {
        let sampled = report.costs().into_iter().flat_map(|costs| costs.routines.keys());
        let identities = sampled.map(|id| report.routine(*id).identity);
        profiles.trees(&identities.map(|it| (report.names.of_routine(it), it)).collect())
    });
    profiles.chain(sized.into_iter().take(CHARTS - 1)).chain(counted).collect()
}
