//! What changed since the baseline. `content/guide/changes.md` states the method for users.

mod causes;
mod chart;
mod figures;
mod identity;
mod notices;
mod pairing;
mod side;
mod stable;
mod summary;
mod upgrade;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

pub use figures::{Figure, Owner, tolerance};
use side::Both;
pub use summary::{FindingEntry, NthLoop, RoutineEntry, ScopeEntry, Summary};

use super::Report;
use crate::config::Selector;
use crate::model::{Amount, Finding, Metric, Phrase, RoutineId};
use crate::support::text::counted;
use causes::{Inlining, causes_first};
use identity::Pairings;
use side::Side;
use upgrade::Upgrade;

/// A log always gives these for the GPU code that it describes, and record files may not.
const FROM_LOGS: [Metric; 3] =
    [Metric::Registers, Metric::SpillStoreBytes, Metric::VectorRegisters];

pub struct Changes {
    pub before: Summary,
    pub after: Summary,
    /// How the two builds differ in kind, in sentences.
    pub notices: Vec<String>,
    /// Ranks in the report. A cause comes just before what it explains.
    pub new: Vec<usize>,
    fixed: Vec<Fixed>,
    /// The findings that only one build has, where an upgrade of perfsite may be the reason.
    pub not_compared: Both<Vec<usize>>,
    /// The runs' come first, and then those of the user's routines, the largest change first.
    pub figures: Vec<Figure>,
    /// The routines and runs whose figures an upgrade of perfsite may have changed.
    reread: HashSet<Owner>,
    pub added: Vec<RoutineId>,
    /// Routines of the baseline whose input was built again without them.
    pub removed: Vec<usize>,
    /// Those whose input or target was not built this time, or whose log is gone. Their findings
    /// are not fixed.
    pub absent: Vec<usize>,
    /// The baseline's findings that this build has no input for, although their source is still there.
    pub unseen: Vec<usize>,
    pairs: Pairings,
    figures_by_owner: HashMap<Owner, Vec<usize>>,
    fixed_by_routine: HashMap<RoutineId, Vec<usize>>,
}

struct Fixed {
    /// An index into the baseline's findings.
    index: usize,
    cause: Option<Phrase>,
}

/// Marks the report's new findings, and gives it its changes. `exists` tells whether a source file
/// of the baseline is still in the project.
pub fn run(report: &mut Report, before: Summary, exists: &dyn Fn(&str) -> bool) {
    let after = Summary::of(report, true);
    let builds = Both { before: &before, after: &after };
    let pairs = Pairings::of(builds);
    let upgrade = Upgrade::new(builds, &pairs, report);

    let mut not_compared = Both::<Vec<usize>>::default();
    let mut one_sided = Both::of(|side| {
        let findings = &builds[side].findings;
        let one_sided =
            (0..findings.len()).filter(|&index| is_only_on(side, index, builds, &pairs));
        let comparable;
        (comparable, not_compared[side]) =
            one_sided.partition(|&index| upgrade.can_compare(side, &findings[index]));
        comparable
    });
    // The ignored findings come after the ranked ones.
    one_sided.after.retain(|&rank| rank < report.findings.len());

    let mut notices = notices::of(builds, &pairs.scopes);
    notices.extend(notices::of_upgrade(&after, &not_compared.after));
    let reread = upgrade.reread(report.modules.len());
    let (mut removed, mut absent) = split_missing_routines(builds, &pairs);
    absent.extend(without_their_log(builds, &pairs));
    removed.retain(|&index| !before.routines[index].stands_for_a_file());
    let added = pairs
        .routines
        .unpaired(Side::After)
        .filter(|&index| !after.routines[index].stands_for_a_file());

    let mut changes = Changes {
        notices,
        new: causes_first(one_sided.after, &after),
        fixed: Vec::new(),
        not_compared,
        figures: Vec::new(),
        reread,
        added: added.map(RoutineId).collect(),
        removed,
        absent,
        unseen: Vec::new(),
        before,
        after,
        pairs,
        figures_by_owner: HashMap::default(),
        fixed_by_routine: HashMap::default(),
    };
    changes.find_figures(report.modules.len());
    changes.find_fixed(one_sided.before, &report.ignore, exists);
    changes.mark_new(&mut report.findings);
    report.changes = Some(changes);
}

/// Whether a finding has no partner, or is worse than its partner. A warning that became a note is
/// still there, unless it is dispatch that went down to a few calls.
fn is_only_on(side: Side, index: usize, builds: Both<&Summary>, pairs: &Pairings) -> bool {
    let finding = &builds[side].findings[index];
    let is_alone = pairs.findings.partner(side, index).is_none_or(|partner| {
        let other = builds[side.other()].findings[partner].severity;
        let is_dispatch_fixed = other.is_note() && finding.rule == "dynamic-dispatch";
        finding.severity.is_worse_than(other) && (side == Side::After || is_dispatch_fixed)
    });
    is_alone && !figures::is_faint(finding.weight)
}

/// The baseline's routines that this build lacks: those that were removed, and those that were
/// not built this time.
fn split_missing_routines(builds: Both<&Summary>, pairs: &Pairings) -> (Vec<usize>, Vec<usize>) {
    let targets: HashSet<_> = builds.after.routines.iter().map(|routine| routine.target).collect();
    pairs.routines.unpaired(Side::Before).partition(|&index| {
        let routine = &builds.before.routines[index];
        let is_target_built = routine.target.is_none() || targets.contains(&routine.target);
        match routine.scope {
            Some(scope) => pairs.scopes.partner(Side::Before, scope).is_some(),
            None => pairs.rebuilt.contains(&routine.input) && is_target_built,
        }
    })
}

/// The baseline's routines that a record file still describes, while the log that had their
/// figures is missing or empty, as after an incremental build.
fn without_their_log(builds: Both<&Summary>, pairs: &Pairings) -> Vec<usize> {
    if builds.before.inputs.iter().all(|input| pairs.rebuilt.contains(input)) {
        return Vec::new();
    }
    let has_lost_figures = |index: &usize| {
        let Some(now) = pairs.routines.partner(Side::Before, *index) else { return false };
        let (earlier, now) =
            (&builds.before.routines[*index].metrics, &builds.after.routines[now].metrics);
        FROM_LOGS.into_iter().any(|metric| earlier.has(metric) && !now.has(metric))
    };
    (0..builds.before.routines.len()).filter(has_lost_figures).collect()
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.new.is_empty()
            && self.fixed.is_empty()
            && self.figures.is_empty()
            && self.added.is_empty()
            && self.removed.is_empty()
    }

    /// The routine as it was in the baseline.
    pub fn earlier(&self, id: RoutineId) -> Option<&RoutineEntry> {
        self.pairs.routines.partner(Side::After, id.0).map(|index| &self.before.routines[index])
    }

    /// What a routine of the baseline is now.
    pub fn later(&self, index: usize) -> Option<RoutineId> {
        self.pairs.routines.partner(Side::Before, index).map(RoutineId)
    }

    pub fn can_compare_figures(&self, owner: Owner) -> bool {
        !self.reread.contains(&owner)
    }

    /// A run's metric in the baseline. `scope` is an index into [`Summary::scopes`].
    pub fn earlier_in_run(&self, scope: usize, metric: Metric) -> Option<Amount> {
        self.before.scopes[self.pairs.scopes.partner(Side::After, scope)?].metrics.get(metric)
    }

    pub fn figures_of(&self, owner: Owner) -> Vec<&Figure> {
        let indices = self.figures_by_owner.get(&owner).into_iter().flatten();
        indices.map(|&index| &self.figures[index]).collect()
    }

    pub fn fixed(&self) -> impl Iterator<Item = (&FindingEntry, Option<&Phrase>)> {
        (0..self.fixed.len()).map(|position| self.fixed_at(position))
    }

    pub fn fixed_in(
        &self,
        id: RoutineId,
    ) -> impl Iterator<Item = (&FindingEntry, Option<&Phrase>)> {
        let positions = self.fixed_by_routine.get(&id).into_iter().flatten();
        positions.map(|&position| self.fixed_at(position))
    }

    fn fixed_at(&self, position: usize) -> (&FindingEntry, Option<&Phrase>) {
        let Fixed { index, cause } = &self.fixed[position];
        (&self.before.findings[*index], cause.as_ref())
    }

    /// "1 new finding, 2 fixed findings, 5 changed figures"
    pub fn headline(&self) -> String {
        let parts = [
            (self.new.len(), "new finding"),
            (self.fixed.len(), "fixed finding"),
            (self.figures.len(), "changed figure"),
            (self.added.len(), "added routine"),
            (self.removed.len(), "removed routine"),
        ];
        let parts = parts.into_iter().filter(|(count, _)| *count > 0);
        let parts = parts.map(|(count, noun)| counted(count, noun));
        if self.is_empty() { "No change".to_owned() } else { parts.format(", ").to_string() }
    }

    fn find_figures(&mut self, modules: usize) {
        let mut figures = Vec::new();
        for (scope, run) in self.after.scopes.iter().enumerate().skip(modules) {
            let owner = Owner::Run(scope - modules);
            let earlier = self.pairs.scopes.partner(Side::After, scope);
            let Some(earlier) = earlier.filter(|_| self.can_compare_figures(owner)) else {
                continue;
            };
            figures.extend(figures::changed(
                owner,
                &self.before.scopes[earlier].metrics,
                &run.metrics,
            ));
        }
        for (routine, id) in self.after.routines.iter().zip((0..).map(RoutineId)) {
            let Some(old) =
                self.earlier(id).filter(|_| self.can_compare_figures(Owner::Routine(id)))
            else {
                continue;
            };
            let before = figures::with_counted_zero(&self.before, old);
            let after = figures::with_counted_zero(&self.after, routine);
            figures.extend(figures::changed(Owner::Routine(id), &before, &after));
        }
        figures.sort_by_cached_key(|figure| {
            let library = figure.owner.routine().map(|id| self.after.routines[id.0].library);
            (library, std::cmp::Reverse(figure.share().to_bits()))
        });
        for (index, figure) in figures.iter().enumerate() {
            self.figures_by_owner.entry(figure.owner).or_default().push(index);
        }
        self.figures = figures;
    }

    /// Whether this build has all the inputs, whole, that could have shown a finding of the baseline.
    fn could_have_seen(&self, finding: &FindingEntry, absent: &HashSet<usize>) -> bool {
        let routine = finding.routine.and_then(|index| self.later(index));
        let scope = finding.scope.and_then(|scope| self.pairs.scopes.partner(Side::Before, scope));
        let mut inputs = (routine.map(|id| self.after.routines[id.0].input).into_iter())
            .chain(scope.map(|scope| self.after.scopes[scope].label));
        !finding.holders().any(|routine| absent.contains(&routine))
            && scope.is_some() == finding.scope.is_some()
            && !inputs.any(|input| self.after.damaged.contains(&input))
    }

    /// `gone` are the baseline's findings that this build lacks.
    fn find_fixed(
        &mut self,
        mut gone: Vec<usize>,
        ignore: &[Selector],
        exists: &dyn Fn(&str) -> bool,
    ) {
        let absent: HashSet<usize> = self.absent.iter().copied().collect();
        gone.retain(|&index| {
            let finding = &self.before.findings[index];
            let is_ignored = Selector::hides(ignore, &finding.rule, self.before.traits_of(finding));
            !is_ignored
        });
        let (gone, mut unseen): (Vec<_>, Vec<_>) = gone
            .into_iter()
            .partition(|&index| self.could_have_seen(&self.before.findings[index], &absent));
        unseen.retain(|&index| {
            let finding = &self.before.findings[index];
            let is_still_built = finding.routine.and_then(|routine| self.later(routine)).is_some();
            is_still_built || finding.place.is_some_and(|place| exists(&place.file))
        });
        self.unseen = unseen;
        let inlining = Inlining::of(&self.after);
        for index in causes_first(gone, &self.before) {
            let finding = &self.before.findings[index];
            let now = finding.routine.and_then(|routine| self.later(routine));
            let callee = inlining.blamed(finding, now.map(|id| id.0));
            if let Some(id) = now {
                self.fixed_by_routine.entry(id).or_default().push(self.fixed.len());
            }
            self.fixed
                .push(Fixed { index, cause: callee.map(|callee| callee.words(" is now inlined")) });
        }
    }

    fn mark_new(&self, findings: &mut [Finding]) {
        let inlining = Inlining::of(&self.before);
        for &rank in &self.new {
            let entry = &self.after.findings[rank];
            let earlier =
                entry.routine.and_then(|routine| self.pairs.routines.partner(Side::After, routine));
            let callee =
                inlining.blamed(entry, earlier).map(|callee| callee.words(" is no longer inlined"));
            let figures = || Some(self.figures_of(Owner::Routine(RoutineId(entry.routine?))));
            findings[rank].is_new = true;
            findings[rank].cause = callee.or_else(|| causes::grown_driver(entry, &figures()?));
        }
    }
}
