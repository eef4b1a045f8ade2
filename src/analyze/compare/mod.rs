//! What changed since the baseline. `content/guide/changes.md` states the method for users.

mod causes;
mod chart;
mod figures;
mod identity;
mod notices;
mod pairing;
mod stable;
mod summary;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

pub use figures::{Figure, Owner, tolerance};
pub use summary::{FindingEntry, RoutineEntry, Summary};

use super::Report;
use crate::config::Selector;
use crate::model::{Amount, Finding, Phrase, RoutineId, Severity};
use causes::{Inlining, causes_first};
use pairing::{AFTER, BEFORE, Pairing};

pub struct Changes {
    pub before: Summary,
    pub after: Summary,
    /// How the two builds differ in kind, in sentences.
    pub notices: Vec<String>,
    /// Ranks in the report. A cause comes just before what it explains.
    pub new: Vec<usize>,
    fixed: Vec<Fixed>,
    /// The runs', then the user's routines', the largest share first.
    pub figures: Vec<Figure>,
    pub added: Vec<RoutineId>,
    /// Routines of the baseline whose input was built again without them.
    pub removed: Vec<usize>,
    /// Those whose input or target was not built this time. Their findings are not fixed.
    pub absent: Vec<usize>,
    scopes: Pairing,
    routines: Pairing,
    figures_by_owner: HashMap<Owner, Vec<usize>>,
    fixed_by_routine: HashMap<RoutineId, Vec<usize>>,
}

struct Fixed {
    /// An index into the baseline's findings.
    index: usize,
    cause: Option<Phrase>,
}

/// Marks the report's new findings, and gives it its changes.
pub fn run(report: &mut Report, before: Summary) {
    let after = Summary::of(report, true);
    let sides = [&before, &after];
    let scopes = identity::scopes(sides);
    let mut routines = identity::routines(sides, &scopes);
    let rebuilt = identity::rebuilt_inputs(sides, &routines);
    identity::part_namesakes(sides, &mut routines, &rebuilt);
    let findings = identity::findings(sides, &scopes, &routines);
    let targets: HashSet<_> = after.routines.iter().map(|routine| routine.target).collect();
    let (removed, absent) = routines.unpaired(BEFORE).sorted().partition(|&index| {
        let routine = &before.routines[index];
        match routine.scope {
            Some(scope) => scopes.partner(BEFORE, scope).is_some(),
            None => {
                rebuilt.contains(&routine.input)
                    && (routine.target.is_none() || targets.contains(&routine.target))
            }
        }
    });
    let mut changes = Changes {
        notices: notices::of(sides, &scopes),
        new: Vec::new(),
        fixed: Vec::new(),
        figures: Vec::new(),
        added: routines.unpaired(AFTER).sorted().map(RoutineId).collect(),
        removed,
        absent,
        before,
        after,
        scopes,
        routines,
        figures_by_owner: HashMap::default(),
        fixed_by_routine: HashMap::default(),
    };
    changes.added.retain(|id| !changes.after.routines[id.0].stands_for_a_file());
    changes.removed.retain(|&index| !changes.before.routines[index].stands_for_a_file());
    changes.find_figures(report.modules.len());
    changes.find_fixed(&findings, &report.ignore);
    changes.find_new(&findings, &mut report.findings);
    report.changes = Some(changes);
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
        self.routines.partner(AFTER, id.0).map(|index| &self.before.routines[index])
    }

    /// What a routine of the baseline is now.
    pub fn later(&self, index: usize) -> Option<RoutineId> {
        self.routines.partner(BEFORE, index).map(RoutineId)
    }

    /// A run's metric in the baseline. `scope` is an index into [`Summary::scopes`].
    pub fn earlier_in_run(&self, scope: usize, metric: &str) -> Option<Amount> {
        self.before.scopes[self.scopes.partner(AFTER, scope)?].metrics.get(metric)
    }

    pub fn figures_of(&self, owner: Owner) -> Vec<&Figure> {
        self.figures_by_owner
            .get(&owner)
            .into_iter()
            .flatten()
            .map(|&index| &self.figures[index])
            .collect()
    }

    pub fn fixed(&self) -> impl Iterator<Item = (&FindingEntry, Option<&Phrase>)> {
        (0..self.fixed.len()).map(|position| self.fixed_at(position))
    }

    pub fn fixed_in(
        &self,
        id: RoutineId,
    ) -> impl Iterator<Item = (&FindingEntry, Option<&Phrase>)> {
        self.fixed_by_routine
            .get(&id)
            .into_iter()
            .flatten()
            .map(|&position| self.fixed_at(position))
    }

    fn fixed_at(&self, position: usize) -> (&FindingEntry, Option<&Phrase>) {
        let Fixed { index, cause } = &self.fixed[position];
        (&self.before.findings[*index], cause.as_ref())
    }

    /// "1 new finding, 2 fixed, 5 changed figures"
    pub fn headline(&self) -> String {
        let counted = crate::text::counted;
        let parts = [
            (self.new.len(), "new finding"),
            (self.fixed.len(), "fixed finding"),
            (self.figures.len(), "changed figure"),
            (self.added.len(), "added routine"),
            (self.removed.len(), "removed routine"),
        ];
        let parts = parts
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, noun)| counted(count, noun));
        if self.is_empty() { "No change".to_owned() } else { parts.format(", ").to_string() }
    }

    fn find_figures(&mut self, modules: usize) {
        let mut figures = Vec::new();
        for (scope, run) in self.after.scopes.iter().enumerate().skip(modules) {
            let earlier = self.scopes.partner(AFTER, scope).map(|index| &self.before.scopes[index]);
            let owner = Owner::Run(scope - modules);
            figures.extend(
                earlier
                    .into_iter()
                    .flat_map(|old| figures::changed(owner, &old.metrics, &run.metrics)),
            );
        }
        for (index, routine) in self.after.routines.iter().enumerate() {
            let Some(old) = self.earlier(RoutineId(index)) else { continue };
            let [before, after] = [(&self.before, old), (&self.after, routine)]
                .map(|(summary, routine)| figures::with_counted_zero(summary, routine));
            figures.extend(figures::changed(Owner::Routine(RoutineId(index)), &before, &after));
        }
        figures.sort_by_cached_key(|figure| {
            let library = match figure.owner {
                Owner::Run(_) => None,
                Owner::Routine(id) => Some(self.after.routines[id.0].library),
            };
            (library, std::cmp::Reverse(figure.share().to_bits()))
        });
        for (index, figure) in figures.iter().enumerate() {
            self.figures_by_owner.entry(figure.owner).or_default().push(index);
        }
        self.figures = figures;
    }

    /// Whether a finding has no partner, or got worse. A warning that became a note is still
    /// there, unless it is dispatch that went down to a few calls.
    fn stands_alone(&self, pairs: &Pairing, side: usize, index: usize) -> bool {
        let sides = [&self.before, &self.after];
        let finding = &sides[side].findings[index];
        let is_alone = pairs.partner(side, index).is_none_or(|partner| {
            let other = sides[1 - side].findings[partner].severity;
            finding.severity < other
                && (side == AFTER
                    || other == Severity::Note && finding.rule.as_str() == "dynamic-dispatch")
        });
        is_alone && !figures::is_faint(finding.weight)
    }

    fn find_fixed(&mut self, pairs: &Pairing, ignore: &[Selector]) {
        let absent: HashSet<usize> = self.absent.iter().copied().collect();
        let is_in_damage = |finding: &FindingEntry| {
            let routine = finding
                .routine
                .and_then(|index| self.later(index))
                .map(|id| self.after.routines[id.0].input);
            let scope = finding
                .scope
                .and_then(|scope| self.scopes.partner(BEFORE, scope))
                .map(|scope| self.after.scopes[scope].label);
            routine.into_iter().chain(scope).any(|input| self.after.damaged.contains(&input))
        };
        let is_fixed = |&index: &usize| {
            let finding = &self.before.findings[index];

            self.stands_alone(pairs, BEFORE, index)
                && !finding.holders().any(|routine| absent.contains(&routine))
                && finding.scope.is_none_or(|scope| self.scopes.partner(BEFORE, scope).is_some())
                && !is_in_damage(finding)
                && !Selector::hides(ignore, &finding.rule, self.before.traits_of(finding))
        };
        let fixed =
            causes_first((0..self.before.findings.len()).filter(is_fixed).collect(), &self.before);
        let inlining = Inlining::of(&self.after);
        let with_cause = |index: usize| {
            let finding = &self.before.findings[index];
            let now = finding.routine.and_then(|routine| self.routines.partner(BEFORE, routine));
            Fixed {
                index,
                cause: inlining.blamed(finding, now).map(|callee| callee.words(" is now inlined")),
            }
        };
        self.fixed = fixed.into_iter().map(with_cause).collect();
        for (position, fixed) in self.fixed.iter().enumerate() {
            if let Some(id) =
                self.before.findings[fixed.index].routine.and_then(|index| self.later(index))
            {
                self.fixed_by_routine.entry(id).or_default().push(position);
            }
        }
    }

    fn find_new(&mut self, pairs: &Pairing, findings: &mut [Finding]) {
        let new = (0..findings.len()).filter(|&rank| self.stands_alone(pairs, AFTER, rank));
        self.new = causes_first(new.collect(), &self.after);
        let inlining = Inlining::of(&self.before);
        for &rank in &self.new {
            let entry = &self.after.findings[rank];
            let earlier = entry.routine.and_then(|routine| self.routines.partner(AFTER, routine));
            let callee =
                inlining.blamed(entry, earlier).map(|callee| callee.words(" is no longer inlined"));
            findings[rank].is_new = true;
            findings[rank].cause = callee.or_else(|| causes::grown_driver(entry, self));
        }
    }
}
