//! What one trial changes: the plan of one remedy, or those of several gains together.

use std::collections::BTreeMap;

use itertools::Itertools;
use ustr::Ustr;

use crate::model::{ExtraFlags, Language, TOGETHER, TriedFinding};
use crate::remedy::{Need, Plan, Sources, Training};
use crate::source::{self, Edit};
use crate::support::paths;

#[derive(Clone, Default)]
pub struct Change {
    pub plans: Vec<Plan>,
    /// The findings that suggested this change. Empty for a combined or a whole-build trial.
    pub findings: Vec<TriedFinding>,
}

impl Change {
    pub fn of(plan: Plan) -> Self {
        Change { plans: vec![plan], findings: Vec::new() }
    }

    /// A change for each distinct plan of the first `top` findings that have one. `candidates` has the
    /// needs of each finding, the hottest first.
    pub fn choose(
        candidates: Vec<(TriedFinding, Vec<Need>)>,
        top: usize,
        sources: &Sources,
    ) -> Vec<Change> {
        let mut changes: Vec<Change> = Vec::new();
        let mut room = top;
        for (finding, needs) in candidates {
            let mut is_first_to_offer = false;
            for plan in needs.iter().flat_map(|need| need.plans(sources)) {
                match changes.iter_mut().find(|known| known.plans[0].does_the_same_as(&plan)) {
                    Some(known) if known.findings.last() == Some(&finding) => {}
                    Some(known) => known.findings.push(finding.clone()),
                    None if room > 0 => {
                        changes.push(Change { plans: vec![plan], findings: vec![finding.clone()] });
                        is_first_to_offer = true;
                    }
                    None => {}
                }
            }
            // A finding whose remedies are all tried anyway takes no room.
            room -= usize::from(is_first_to_offer);
        }
        // This reads each finding's file now, so that an edit during the trials makes them stale.
        changes.iter().for_each(|change| _ = change.digests(sources));
        changes
    }

    /// `None` if two of them edit the same text, or each has an allocator.
    pub fn together<'c>(parts: impl Iterator<Item = &'c Change>) -> Option<Self> {
        let mut all = Change::default();
        for part in parts {
            let taken = all.edits();
            let clashes = part.edits().iter().any(|(file, edits)| {
                let others = taken.get(file).map_or(&[][..], Vec::as_slice);
                edits.iter().cartesian_product(others).any(|(edit, other)| edit.overlaps(other))
            });
            if clashes || all.flags().preload.and(part.flags().preload).is_some() {
                return None;
            }
            all.plans.extend_from_slice(&part.plans);
        }
        Some(all)
    }

    /// For the remedy of one loop, a change by which that loop never runs.
    pub fn without_loop(&self) -> Option<Self> {
        let [plan] = &self.plans[..] else { return None };
        let edits = Some(plan.edits_without_loop.clone()).filter(|edits| !edits.is_empty())?;
        Some(Change::of(Plan { edits, ..Plan::default() }))
    }

    pub fn is_promise(&self) -> bool {
        self.plans.iter().any(|plan| plan.is_promise)
    }

    pub fn title(&self) -> String {
        let each = self.plans.iter().map(|plan| &plan.title).join("; ");
        if self.plans.len() > 1 { format!("{TOGETHER}{each}") } else { each }
    }

    pub fn condition(&self) -> String {
        self.plans.iter().map(|plan| plan.condition).unique().join(" ")
    }

    pub fn has_flags(&self) -> bool {
        self.plans.iter().any(Plan::has_flags)
    }

    /// False for an allocator alone.
    pub fn changes_the_build(&self) -> bool {
        self.needs_clean_build() || self.paths().next().is_some()
    }

    /// Whether it may change the run although the machine code stays the same.
    pub fn may_change_more_than_code(&self) -> bool {
        self.plans.iter().any(|plan| plan.flags.preload.is_some() || !plan.files.is_empty())
    }

    fn edits(&self) -> BTreeMap<Ustr, Vec<Edit>> {
        let mut by_file: BTreeMap<Ustr, Vec<Edit>> = BTreeMap::new();
        for (file, edits) in self.plans.iter().flat_map(|plan| &plan.edits) {
            by_file.entry(*file).or_default().extend_from_slice(edits);
        }
        by_file
    }

    /// The new text of each file that it edits. `None` removes the file.
    pub fn files(&self, sources: &Sources) -> Vec<(Ustr, Option<Vec<u8>>)> {
        let edited = |(file, edits): (Ustr, Vec<Edit>)| {
            Some((file, Some(sources.get(file)?.edited(&edits))))
        };
        let whole = self.plans.iter().flat_map(|plan| plan.files.clone());
        self.edits().into_iter().filter_map(edited).chain(whole).collect()
    }

    pub fn edits_only_compiled_sources(&self) -> bool {
        self.paths().all(|path| Language::is_compiled_file(&path))
    }

    fn paths(&self) -> impl Iterator<Item = Ustr> {
        self.plans.iter().flat_map(|plan| plan.edits.keys().chain(plan.files.keys())).copied()
    }

    pub fn edits_a_hidden_file(&self) -> bool {
        self.paths().any(|path| paths::is_hidden(&path))
    }

    /// It is published, so it lacks the hidden files.
    pub fn patch(&self, sources: &Sources) -> Option<String> {
        let of_file = |(file, text): (Ustr, Option<Vec<u8>>)| {
            source::patch(
                &file,
                sources.get(file).as_ref().map(|it| &it.bytes[..]),
                text.as_deref(),
            )
        };
        let files = self.files(sources).into_iter().filter(|(path, _)| !paths::is_hidden(path));
        let patch: String = files.map(of_file).collect();
        (!patch.is_empty()).then_some(patch)
    }

    /// Of the files that it edits, and of the one that its first finding is in.
    pub fn digests(&self, sources: &Sources) -> BTreeMap<Ustr, String> {
        let found_at = self.findings.first().and_then(|finding| finding.places.first());
        sources.digests(self.paths().chain(found_at.map(|place| place.file)))
    }

    /// Its build also gets the flags of the other plans, as the measured build will.
    pub fn training(&self) -> Option<Training> {
        let mut training = self.plans.iter().find_map(|plan| plan.training.clone())?;
        let plain = self.plans.iter().filter(|plan| plan.training.is_none());
        plain.for_each(|plan| training.flags.extend(&plan.flags));
        Some(training)
    }

    pub fn flags(&self) -> ExtraFlags {
        let mut flags = ExtraFlags::default();
        self.plans.iter().for_each(|plan| flags.extend(&plan.flags));
        flags
    }

    /// A Makefile may not know who includes a header, and no build system sees our flags.
    pub fn needs_clean_build(&self) -> bool {
        ExtraFlags { preload: None, ..self.flags() } != ExtraFlags::default()
            || !self.edits_only_compiled_sources()
    }

    /// Cargo sees every edit, and keeps no object files that would show it.
    pub fn edits_only_rust(&self) -> bool {
        self.paths().all(|file| Language::of_file(&file) == Some(Language::Rust))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_training_builds_with_the_flags_of_the_other_gains() {
        let flags = |all: &str| ExtraFlags {
            clang: all.split(' ').map(String::from).collect(),
            ..ExtraFlags::default()
        };
        let training = Some(Training { flags: flags("-generate"), merge: None });
        let guided = Plan { training, flags: flags("-use"), ..Plan::default() };
        let plans = vec![guided, Plan { flags: flags("-O3"), ..Plan::default() }];
        let together = Change { plans, findings: Vec::new() };
        assert_eq!(together.training().unwrap().flags.clang, ["-generate", "-O3"]);
    }
}
