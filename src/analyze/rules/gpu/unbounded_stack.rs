//! A stack with no static bound, for which the runtime reserves a guess.

use itertools::Itertools;

use super::{Sight, across_targets, is_positive};
use crate::analyze::Report;
use crate::analyze::rules::Rule;
use crate::model::{Finding, Phrase, Routine};

pub const RULE: Rule = Rule { name: "unbounded-stack", tag: "stack", find };

const PRIORITY: f64 = 0.8;

fn sight(place: Option<crate::model::Place>, title: &str) -> Sight {
    Sight::warning(
        place,
        Phrase::new(title),
        Phrase::new("The runtime reserves a guess for the stack, which can overflow"),
        PRIORITY,
    )
}

fn find(report: &Report) -> Vec<Finding> {
    let recursive =
        report.devices.recursive.iter().map(|(id, call)| (*id, call.site)).into_group_map();
    across_targets(report, RULE.name, |id, routine| {
        let recursion = recursive
            .get(&id)
            .map(|sites| sight(sites.iter().copied().min().flatten(), " is recursive"));
        [recursion, dynamic_alloca(routine), unexplained(routine)].into_iter().flatten()
    })
}

/// An alloca of no size is printed as dynamic too, but is not counted in `AllocasDyn`.
fn dynamic_alloca(routine: &Routine) -> Option<Sight> {
    let mut allocas = routine.remarks.iter().filter(|remark| {
        remark.is("kernel-info", "Alloca") && remark.message.arg("Bytes").is_none()
    });
    is_positive(routine, "AllocasDyn").then(|| {
        sight(allocas.find_map(|alloca| alloca.place), " has a stack variable of dynamic size")
    })
}

fn unexplained(routine: &Routine) -> Option<Sight> {
    (is_positive(routine, "DynamicStack") && routine.gpu.info_name.is_none()).then(|| {
        let mut sight = sight(None, " has a stack of unknown size");
        sight.reasons.push(Phrase::new("The cause is recursion, an indirect or external call, or a variable of dynamic size; kernel-info says which"));
        sight
    })
}
