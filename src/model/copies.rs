//! Decides which records of one function describe the same compile, and which are copies that differ.

use itertools::Itertools;
use ustr::Ustr;

use super::julia_syntax::split_module;
use super::{Compiler, Family, OrderedSet, Remark, Routine, lto};
use crate::support::{limits, paths};

pub fn add_copy(copies: &mut Vec<Routine>, mut routine: Routine) {
    lto::overrule_remainders(&mut routine);
    let latest = copies.iter_mut().rev().take(limits::COMPARED_COPIES);
    let same = latest.filter(|copy| is_same_copy(copy, &routine));
    match same.max_by_key(|copy| {
        (is_recorded(copy) || is_from_gcc(copy))
            .then(|| paths::shared_depth(&copy.input, &routine.input))
    }) {
        Some(copy) => lto::merge(copy, routine),
        None => copies.push(routine),
    }
}

/// A method from a recording belongs to that run, even if it was only seen on a stack.
fn is_recorded(routine: &Routine) -> bool {
    routine.julia().is_some_and(|method| method.run.is_some())
}

/// GCC's records have no metrics to compare, so its copies are told from LLVM's by the compiler.
fn is_from_gcc(routine: &Routine) -> bool {
    matches!(routine.family, Family::Cpu(Compiler::Gcc))
}

fn is_measured(routine: &Routine) -> bool {
    !routine.metrics.is_empty() || is_recorded(routine)
}

fn is_same_copy(known: &Routine, new: &Routine) -> bool {
    is_measured(known) == is_measured(new)
        && !is_recorded(new)
        && known.configuration() == new.configuration()
        && !known.metrics.contradicts(&new.metrics)
        && is_from_gcc(known) == is_from_gcc(new)
        && !(is_from_gcc(new) && is_another_build(known, new))
        && !(is_saved_ir(new) && folder(known) != folder(new))
}

/// IR that was saved in another folder may belong to another run.
fn folder(routine: &Routine) -> Option<&str> {
    routine.input.rsplit_once('/').map(|(folder, _)| folder)
}

/// Whether one source was compiled in two folders, and the compiler said different things, or twice,
/// and only once with the vectorizer.
fn is_another_build(known: &Routine, new: &Routine) -> bool {
    let said =
        |routine: &Routine| routine.remarks.iter().map(Remark::digest).collect::<OrderedSet<_>>();
    let has = |routine: &Routine, test: fn(&Remark) -> bool| routine.remarks.iter().any(test);
    let have_loops = || [known, new].iter().all(|it| has(it, Remark::is_in_every_gcc_loop));
    let has_other_vectorizer =
        || has(known, Remark::shows_a_vectorizer) != has(new, Remark::shows_a_vectorizer);
    let has_one_name = paths::file_name(&known.input) == paths::file_name(&new.input);
    known.input != new.input
        && (has_one_name && !said(new).is_subset(&said(known))
            || have_loops() && has_other_vectorizer())
}

/// Merges the copy without metrics (from before linking, or from a file that inlined every call)
/// into the measured copy from the nearest folder. If their inputs have the same file name, they
/// are two builds, such as Debug and Release, and stay apart.
pub fn fold_unmeasured(copies: &mut Vec<Routine>) {
    let Some(index) = copies.iter().position(|copy| !is_measured(copy) && !is_from_gcc(copy))
    else {
        return;
    };
    let stray = copies.remove(index);
    let nearness = |copy: &&mut Routine| paths::shared_depth(&copy.input, &stray.input);
    match copies.iter_mut().rev().filter(|copy| !is_from_gcc(copy)).max_by_key(nearness) {
        Some(nearest) if paths::file_name(&nearest.input) != paths::file_name(&stray.input) => {
            lto::merge(nearest, stray)
        }
        _ => copies.insert(index, stray),
    }
}

/// Names each copy by the first part of its input's path that the others do not share.
pub fn label(copies: &mut [Routine]) {
    let [first, others @ ..] = &*copies else { return };
    let depths = others.iter().map(|other| paths::shared_depth(&first.input, &other.input));
    let Some(shared) = depths.min() else { return };
    let parts = |copy: &Routine| copy.input.as_str().split('/').skip(shared);
    let folders_suffice = copies.iter().map(|copy| parts(copy).next()).all_unique();
    let crowded: Vec<Ustr> = copies.iter().map(|copy| copy.input).duplicates().collect();
    for (index, copy) in copies.iter_mut().enumerate() {
        let label = parts(copy).take(if folders_suffice { 1 } else { usize::MAX }).join("/");
        let label = if label.is_empty() { copy.input } else { label.into() };
        // One log may describe several compiles.
        let is_crowded = crowded.contains(&copy.input);
        copy.copy = Some(if is_crowded { format!("{label} #{}", index + 1).into() } else { label });
    }
}

pub fn is_saved_ir(routine: &Routine) -> bool {
    let has_module = || split_module(&routine.identity.symbol).0.is_some();
    routine.julia().is_some() && routine.identity.home.is_none() && !has_module()
}
