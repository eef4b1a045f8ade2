//! What a comparison needs to know of a rule. It knows no rule in any other way.

use crate::analyze::summary::{FindingEntry, LoopEntry, RoutineEntry, Summary};
use crate::model::Metric;

#[derive(Clone, Copy)]
pub struct Comparing {
    /// A finding is about a piece of source, and stays the same whichever routine holds that. Otherwise
    /// it is about a compiled routine, as spills are.
    pub follows_source: bool,
    /// Its severity estimates what a fix would gain. That may rise when the code gets better, so a note
    /// that becomes a warning is not new.
    pub severity_is_an_estimate: bool,
    /// A warning that becomes a note counts as fixed.
    pub is_fixed_as_note: bool,
    /// This rule reports a loop that is no longer vectorized.
    pub reports_lost_vectors: bool,
    pub requires: Requires,
    pub rests_on: RestsOn,
    /// The figures whose growth can bring it about.
    pub drivers: &'static [Metric],
    /// Whether it follows from another finding of its routine, when both came or went together.
    pub follows_from: fn(&FindingEntry, cause: &FindingEntry) -> bool,
    /// Whether the other build has the same problem, in a form that the rule does not report.
    pub is_unreported_in: fn(&FindingEntry, &OtherBuild) -> bool,
}

/// What a build must have for the rule to find anything in it.
#[derive(Clone, Copy)]
pub enum Requires {
    Nothing,
    /// For code on a CPU. GCC's records and most logs have nothing for it.
    LlvmRecords,
    /// With LTO, GCC's inliner runs in a step of the link that writes no records.
    InlinersRefusals,
    Profile,
}

/// The measurement behind a finding of a Julia run, which must differ for the finding to be a change.
#[derive(Clone, Copy)]
pub enum RestsOn {
    /// None, since the same code always gives the same finding.
    Records,
    /// A line's sampled allocations, or their bytes. Less than `least` gives no finding.
    Allocations { least: f64 },
    /// Sampled allocations of a `Core.Box`, or its mark in typed IR.
    Captures,
    /// Counted dynamic calls, or else time samples in method lookup.
    Dispatches,
    /// One of the run's totals.
    Total(Metric),
}

/// The build that lacks a finding, as it is at one routine that holds the finding.
pub struct OtherBuild<'o> {
    pub summary: &'o Summary,
    /// The build that has the finding.
    pub own_summary: &'o Summary,
    pub routine: Option<&'o RoutineEntry>,
    /// That routine's findings of the same rule.
    pub findings: &'o [&'o FindingEntry],
    pub same_loop: Option<&'o LoopEntry>,
}

impl Comparing {
    pub const USUAL: Comparing = Comparing {
        follows_source: false,
        severity_is_an_estimate: false,
        is_fixed_as_note: false,
        reports_lost_vectors: false,
        requires: Requires::Nothing,
        rests_on: RestsOn::Records,
        drivers: &[],
        follows_from: |_, _| false,
        is_unreported_in: |_, _| false,
    };
}
