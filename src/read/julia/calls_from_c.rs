//! All splats are made by one C function, so only a call's callee tells which line it is of.

use foldhash::HashSet;
use itertools::Itertools;
use ustr::Ustr;

use super::stack::{Event, MethodFrame, Stack};
use crate::model::julia_syntax::split_module;
use crate::model::{Identity, Mark, OrderedMap, Place, Routine};

/// A few samples may stray to a line nearby.
const NEARLY_ALL: f64 = 0.9;

pub struct CallsFromC {
    /// Each line of the user's, with every function that a sample or typed IR shows it calling.
    known: HashSet<(Option<Place>, &'static str)>,
    /// The lines among those whose callee was counted as called from C.
    explained: HashSet<Option<Place>>,
}

fn bare(function: Ustr) -> &'static str {
    split_module(function.as_str()).1
}

/// Each line that a method's IR has a splat on, with the function that gets it.
fn splats_in(method: &Routine) -> impl Iterator<Item = (Option<Place>, &'static str)> {
    let dumps = method.julia().into_iter().flat_map(|method| &method.ir);
    dumps.flat_map(|ir| ir.marked(Mark::Dynamic)).filter_map(|line| {
        let function = line.text.split_once("_apply_iterate(")?.1.split(", ").nth(1)?;
        Some((line.place, bare(function.into())))
    })
}

impl CallsFromC {
    pub fn of<'r>(stacks: &[Stack], methods: impl Iterator<Item = &'r Routine>) -> Self {
        let pairs = stacks.iter().flat_map(|stack| stack.frames.iter().tuple_windows());
        let from_users = pairs.filter(|(caller, _)| caller.is_users);
        let sampled = from_users
            .filter_map(|(caller, callee)| Some((caller.place, bare(callee.method?.symbol))));
        let known: HashSet<_> = sampled.chain(methods.flat_map(splats_in)).collect();
        let counted = stacks.iter().filter_map(|stack| match stack.event {
            Event::Call { callee, .. } if stack.frames.first()?.is_native => {
                Some(bare(callee.symbol))
            }
            _ => None,
        });
        let counted: HashSet<&str> = counted.collect();
        let explained = known.iter().filter(|(_, callee)| counted.contains(callee));
        CallsFromC { explained: explained.map(|(line, _)| *line).collect(), known }
    }

    /// Those of the `lines` in the C function that call `callee`. A callee that nothing shows gets the
    /// line that has nearly all of the samples that are left, or else none.
    pub fn lines_calling<'l>(
        &self,
        callee: Identity,
        lines: &'l OrderedMap<MethodFrame, f64>,
    ) -> Vec<(&'l MethodFrame, &'l f64)> {
        let seen = lines
            .iter()
            .filter(|(line, _)| self.known.contains(&(line.place, bare(callee.symbol))));
        let seen = seen.collect_vec();
        if !seen.is_empty() {
            return seen;
        }
        let left =
            lines.iter().filter(|(it, _)| lines.len() == 1 || !self.explained.contains(&it.place));
        let samples: f64 = left.clone().map(|(_, samples)| samples).sum();
        left.filter(|(_, own)| **own >= NEARLY_ALL * samples).collect()
    }
}
