//! One finding for each line of Julia that makes a `Core.Box`.

use super::{cost, in_method, many, methods};
use crate::analyze::Program;
use crate::analyze::rules::{Comparing, Find, RestsOn, Rule};
use crate::model::{Amount, Class, Finding, Mark, OrderedMap, Phrase, RoutineId, Severity};

pub const RULE: Rule = Rule {
    name: "captured-variable",
    tag: "Core.Box",
    revision: 1,
    find: Find::InRecords(find),
    cost: cost::of_captures,
    comparing: Comparing { rests_on: RestsOn::Captures, ..Comparing::USUAL },
};

fn find(program: &Program) -> Vec<Finding> {
    // Keyed by line, since a recording and saved IR may give the same method different names.
    let mut sites: OrderedMap<_, (RoutineId, Option<Amount>)> = OrderedMap::default();
    for (id, _, method) in methods(program) {
        for made in method.allocations.iter().filter(|made| made.class == Class::Capture) {
            let (holder, count) = sites.entry(made.site.ok_or(id)).or_insert((id, None));
            if *holder == id {
                *count = Some(count.map_or(made.count, |count| count.plus(made.count)));
            }
        }
    }
    for (id, _, method) in methods(program) {
        for line in method.ir.iter().flat_map(|ir| ir.marked(Mark::Capture)) {
            sites.entry(line.place.ok_or(id)).or_insert((id, None));
        }
    }
    let findings = sites.into_iter().map(|(site, (id, count))| Finding {
        // One box slows every use of its variable, so even a single one matters.
        severity: Severity::Warning,
        place: site.ok(),
        reasons: vec![Phrase::new("A closure captures a variable that is assigned again, so its type is lost wherever it is used")],
        priority: 0.7,
        same_cause: Some(super::cause::captured_in(id, program)),
        figure: count.map(|count| many(count, "box", "boxes")),
        ..in_method(RULE.name, id, Phrase::new(" keeps a captured variable in a ").code("Core.Box"), count, program)
    });
    findings.collect()
}
