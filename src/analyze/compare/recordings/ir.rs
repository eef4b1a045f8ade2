//! What typed IR shows of a change. It is exact, but samples decide which of a method's
//! specializations a recording saves, so only the same specialization is compared.

use std::collections::BTreeMap;

use crate::analyze::summary::RoutineEntry;
use crate::analyze::summary::stable::without_closure_numbers;
use crate::model::{Mark, TypedIr};

pub fn has_mark(method: &RoutineEntry, mark: Mark) -> bool {
    method.ir.iter().any(|ir| ir.marked(mark).next().is_some())
}

pub fn has_more_marks(method: &RoutineEntry, other: &RoutineEntry, mark: Mark) -> bool {
    let shared = in_both(method, other);
    shared.iter().any(|(own, other)| own.marked(mark).count() > other.marked(mark).count())
}

pub fn has_the_same_specializations(method: &RoutineEntry, other: &RoutineEntry) -> bool {
    by_signature(method).keys().eq(by_signature(other).keys())
}

/// `None` if no specialization was saved in both.
pub fn has_other_ir(method: &RoutineEntry, other: &RoutineEntry) -> Option<bool> {
    let shared = in_both(method, other);
    let differs = shared.iter().any(|(own, other)| !statements(own).eq(statements(other)));
    (!shared.is_empty()).then_some(differs)
}

fn statements(ir: &TypedIr) -> impl Iterator<Item = &str> {
    ir.lines.iter().map(|line| line.text.as_str()).filter(|text| !text.contains(" within `"))
}

fn in_both<'r>(
    method: &'r RoutineEntry,
    other: &'r RoutineEntry,
) -> Vec<(&'r TypedIr, &'r TypedIr)> {
    let others = by_signature(other);
    let own = by_signature(method).into_iter();
    own.filter_map(|(signature, ir)| Some((ir, *others.get(&signature)?))).collect()
}

/// Specializations that differ only in a closure cannot be told apart, and are left out.
fn by_signature(method: &RoutineEntry) -> BTreeMap<String, &TypedIr> {
    let mut groups: BTreeMap<String, Vec<&TypedIr>> = BTreeMap::new();
    for ir in &method.ir {
        let signature = without_closure_numbers(&ir.signature.unwrap_or_default());
        groups.entry(signature).or_default().push(ir);
    }
    let alone = groups.into_iter().filter(|(_, group)| group.len() == 1);
    alone.map(|(signature, group)| (signature, group[0])).collect()
}
