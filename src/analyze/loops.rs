//! Gathers the vectorizer's verdicts on the copies of each source loop.

use itertools::Itertools;

use super::Report;
use super::rules::{Copy, group_copies};
use crate::model::{Outcome, Remark};

pub struct SourceLoop<'r> {
    pub vectorized: Vec<Copy<'r>>,
    pub refused: Vec<Copy<'r>>,
}

/// GPU code is left out: its threads are its lanes, and nobody expects its loops to vectorize.
pub fn all(report: &Report) -> Vec<SourceLoop<'_>> {
    let groups = group_copies(report, |routine, remark| {
        (routine.target.is_none() && is_verdict(remark)).then_some(())
    });
    let split = |copies: Vec<_>| {
        copies.into_iter().partition(|copy: &Copy| copy.remark.name == "Vectorized")
    };
    groups.map(split).map(|(vectorized, refused)| SourceLoop { vectorized, refused }).collect_vec()
}

/// A refusal by the cost model comes with a second record about interleaving, which is not one.
fn is_verdict(remark: &Remark) -> bool {
    remark.pass == "loop-vectorize"
        && remark.outcome != Outcome::Info
        && !remark.name.starts_with("Interleaving")
}

pub fn is_reason(remark: &Remark) -> bool {
    remark.pass == "loop-vectorize"
        && remark.outcome == Outcome::Info
        && !remark.name.starts_with("Interleaving")
}
