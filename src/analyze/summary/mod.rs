//! The facts about one build that a comparison works from. Every site stores its summary, so that a
//! later build can name the site as its baseline.

mod build;
mod costs;
mod entries;
mod gather;
mod loops;
mod workloads;

use foldhash::HashSet;
use itertools::Itertools;
use ustr::Ustr;
use xxhash_rust::xxh3::xxh3_64;

pub use super::optimization::{Optimization, Vectorizer};
pub use super::stable;
use crate::config::{Selector, Traits};
use crate::model::julia_syntax::plain_type;
use crate::model::{Kind, Problem, ProblemKind, Revisions};
use crate::support::paths;
pub use build::Build;
pub use costs::{CostSummary, FrameShare, LoopShare};
pub use entries::{Blame, Callee, FindingEntry, HiddenBy, InputEntry, RoutineEntry, ScopeEntry};
pub use loops::{LoopCopy, LoopEntry};
pub use workloads::WorkloadEntry;

pub struct Summary {
    pub build: Build,
    /// The rules and the readers of the release that made it.
    pub rules: Revisions,
    pub readers: Revisions,
    pub inputs: Vec<InputEntry>,
    /// The records that are damaged, stale or missing.
    pub problems: Vec<Problem>,
    /// `GCC`, `LLVM` or both, where there are optimization records.
    pub compilers: Vec<Ustr>,
    /// The commonest on the CPU, which no record names.
    pub opcodes: Vec<Ustr>,
    /// The symbol of each function that a routine calls or inlines. Entries know these by their keys.
    pub callees: Vec<Ustr>,
    /// The modules, and then the runs.
    pub scopes: Vec<ScopeEntry>,
    pub routines: Vec<RoutineEntry>,
    pub loops: Vec<LoopEntry>,
    /// In rank order, and then the hidden ones.
    pub findings: Vec<FindingEntry>,
    pub costs: Option<CostSummary>,
    pub workloads: Vec<WorkloadEntry>,
}

impl Summary {
    /// False for stored data that was changed by hand.
    pub fn is_consistent(&self) -> bool {
        let scopes = self.routines.iter().map(|routine| routine.scope);
        let mut scopes = scopes.chain(self.findings.iter().map(|finding| finding.scope)).flatten();
        let copies = self.loops.iter().flat_map(|entry| &entry.copies).map(|copy| copy.routine);
        let mut routines = self.findings.iter().flat_map(FindingEntry::holders).chain(copies);
        let mut loops = self.findings.iter().filter_map(|finding| finding.in_loop);
        let mut ledgers = self.workloads.iter().filter_map(|workload| workload.ledger.as_ref());
        scopes.all(|scope| scope < self.scopes.len())
            && routines.all(|routine| routine < self.routines.len())
            && loops.all(|index| index < self.loops.len())
            && self.costs.as_ref().is_none_or(CostSummary::is_consistent)
            && ledgers.all(|ledger| ledger.is_consistent(self.routines.len()))
    }

    /// Such as `clang 22.1.0` and `Julia 1.12.5`. Where no version is known, it is `LLVM` or `GCC`.
    pub fn compiler_versions(&self) -> Vec<Ustr> {
        let versions = self.inputs.iter().filter_map(|input| input.compilation.compiler);
        let mut all = versions.sorted().dedup().collect_vec();
        if all.is_empty() {
            all.clone_from(&self.compilers);
        }
        all.extend(self.scopes.iter().filter_map(|scope| scope.runtime).unique());
        all
    }

    /// The workloads that `perfsite run` measured.
    pub fn measured(&self) -> Vec<&WorkloadEntry> {
        self.workloads.iter().filter(|workload| workload.name.is_some()).collect()
    }

    pub fn paths_with(&self, kinds: &[ProblemKind]) -> HashSet<Ustr> {
        self.problems.iter().filter(|it| kinds.contains(&it.kind)).map(|it| it.path).collect()
    }

    /// The inputs of which a part was lost, and the record files that are empty.
    pub fn damaged_inputs(&self) -> HashSet<Ustr> {
        let mut damaged = self.paths_with(&[ProblemKind::Damaged]);
        damaged.extend(self.inputs.iter().filter(|input| input.is_empty).map(|input| input.path));
        damaged
    }

    /// How many of the scopes are modules.
    pub fn modules(&self) -> usize {
        self.scopes.iter().take_while(|scope| scope.kind == Kind::Wasm).count()
    }

    /// Whether any Julia method allocates mutable objects of this type.
    pub fn has_objects_of(&self, type_name: Ustr) -> bool {
        let mut objects = self.routines.iter().flat_map(|routine| &routine.objects);
        let wanted = plain_type(&type_name);
        objects.any(|object| plain_type(object) == wanted)
    }

    pub fn holder(&self, finding: &FindingEntry) -> Option<&RoutineEntry> {
        finding.routine.map(|index| &self.routines[index])
    }

    pub fn traits_of_routine(&self, routine: &RoutineEntry) -> Traits<'static> {
        let scope = routine.scope.map(|scope| self.scopes[scope].label);
        Traits {
            routine: Some(routine.name.as_str()),
            file: routine.place.map(|place| place.file).or(scope).map(|file| file.as_str()),
            target: routine.target.map(|target| target.as_str()),
        }
    }

    /// The finding's own file, with the name and target of its routine.
    pub fn traits_of(&self, finding: &FindingEntry) -> Traits<'static> {
        let holder = self.holder(finding).map(|routine| self.traits_of_routine(routine));
        // A routine that only a profile knows has no entry, but the title names it.
        let named = || finding.title.names().next().filter(|_| finding.scope.is_none());
        let holder = holder.unwrap_or_else(|| Traits {
            routine: named().map(|name| name.as_str()),
            ..Traits::default()
        });
        let scope = finding.scope.map(|scope| self.scopes[scope].label.as_str());
        let file = finding.place.map(|place| place.file.as_str()).or(holder.file).or(scope);
        Traits { file, ..holder }
    }

    /// Whether `takes` accepts the finding as it is, or as part of a routine that holds it, and
    /// neither `ignore` nor a comment hides it there.
    pub fn selects(
        &self,
        finding: &FindingEntry,
        takes: &dyn Fn(Traits) -> bool,
        ignore: &[Selector],
    ) -> bool {
        let own = self.traits_of(finding);
        let holders = finding.holders().map(|index| self.traits_of_routine(&self.routines[index]));
        !finding.is_accepted()
            && [own].into_iter().chain(holders).any(|traits| {
                takes(traits)
                    && !Selector::hides(ignore, &finding.rule, Traits { file: own.file, ..traits })
            })
    }
}

impl FindingEntry {
    /// Equal in every build, for findings of one kind in one routine.
    pub fn fingerprint(&self, summary: &Summary) -> u64 {
        let routine = summary.holder(self).map(RoutineEntry::stable_symbol).unwrap_or_default();
        let file = paths::file_name(summary.traits_of(self).file.unwrap_or(""));
        let about = stable::stable_about(&self.topic.key().unwrap_or_default());
        xxh3_64([&self.rule, routine.as_str(), file, &about].join("\0").as_bytes())
    }
}
