//! Accesses whose kind of memory is found at run time. On NVPTX kernel-info runs before most of
//! them are resolved, so only AMD's are reported.

use itertools::Itertools;

use super::{Sight, across_targets};
use crate::analyze::rules::Rule;
use crate::model::{Phrase, Routine, Span};
use crate::text::compact;

pub const RULE: Rule = Rule {
    name: "flat-access",
    tag: "flat access",
    find: |report| across_targets(report, RULE.name, |_, routine| look(routine)),
};

fn look(routine: &Routine) -> Option<Sight> {
    let count = routine.metrics.value("FlatAddrspaceAccesses").filter(|count| *count > 0.0)?;
    routine.vendor().filter(|vendor| *vendor == "amdgcn")?;
    let accesses =
        routine.remarks.iter().filter(|remark| remark.is("kernel-info", "FlatAddrspaceAccess"));
    let places = accesses.filter_map(|access| access.place).sorted().dedup().collect_vec();
    let reason = Phrase::new(
        "Whether a pointer is to global, shared or scratch memory is tested on each access",
    );
    let mut sight = Sight::warning(
        places.first().copied(),
        Phrase::new(" cannot tell which memory it accesses"),
        reason,
        0.45 - 0.15 / count,
    );
    if places.len() > 1 {
        sight
            .reasons
            .push(Phrase::new("The accesses are at ").list(places.into_iter().map(Span::Place)));
    }
    Some(Sight { figure: Some(format!("{} flat", compact(count))), ..sight })
}
