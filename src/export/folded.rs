//! Folded stacks, `root;callee;leaf 12`, for flamegraph.pl, inferno and speedscope.

use std::io::{self, Write};

use foldhash::HashSet;
use itertools::Itertools;

use crate::analyze::Report;
use crate::analyze::flame::{self, Budget};
use crate::model::{Kind, OrderedMap, RoutineId, Subject, Tree, Width};
use crate::support::{limits, text};

const BUDGET: Budget =
    Budget { frames: limits::FOLDED_FRAMES, depth: limits::FOLDED_DEPTH, narrowest: 0.0 };

/// `has_page` is asked only about wasm functions.
pub fn write(
    report: &Report,
    has_page: &dyn Fn(RoutineId) -> bool,
    mut out: impl Write,
) -> io::Result<()> {
    let roots = roots(report, has_page);
    // Viewers add up equal stacks, so weights that must not be added get a first frame of their own.
    let is_mixed = !roots.iter().map(|(variant, tree)| (variant, tree.width)).all_equal();
    for (variant, tree) in roots {
        let heading = format!("[{} {variant}", tree.width.words().0).trim_end().to_owned() + "]";
        let nodes = flame::expand(tree, BUDGET);
        let mut stacks: Vec<String> = Vec::with_capacity(nodes.len());
        let mut weights: OrderedMap<String, f64> = OrderedMap::default();
        for node in &nodes {
            let name = match node.subject {
                Subject::Routine(identity) => frame_name(&report.names.qualified(identity.symbol)),
                subject => frame_name(report.names.of_subject(subject)),
            };
            let stack = match node.parent {
                Some(parent) => format!("{};{name}", stacks[parent]),
                None if is_mixed => format!("{};{name}", frame_name(&heading)),
                None => name,
            };
            if node.own > 0.0 {
                *weights.entry(stack.clone()).or_default() += node.own;
            }
            stacks.push(stack);
        }
        for (stack, weight) in weights {
            // Twelve digits drop the noise of multiplying rates.
            writeln!(out, "{stack} {}", format!("{weight:.11e}").parse().unwrap_or(weight))?;
        }
    }
    Ok(())
}

/// The format cannot escape `;`, so a name such as `[T; 4]` gets the full-width one.
fn frame_name(name: &str) -> String {
    text::one_line(&text::clip(name, limits::MESSAGE_CHARS)).replace(';', "；")
}

/// The first chart of each run, and of each routine that is not part of another's.
fn roots<'r>(report: &'r Report, has_page: &dyn Fn(RoutineId) -> bool) -> Vec<(String, &'r Tree)> {
    // A wasm function without a page has only a size, so all the weights of its chart are guesses.
    let charted =
        report.routines().filter(|(id, routine)| routine.kind() != Kind::Wasm || has_page(*id));
    let charted = charted.map(|(_, routine)| routine).collect_vec();
    let mut inner = HashSet::default();
    for routine in &charted {
        let frames = routine
            .trees
            .iter()
            .take(1)
            .flat_map(|tree| &tree.roots)
            .flat_map(|root| &root.branches);
        let callees = frames.filter(|branch| branch.frame.tone != crate::model::Tone::Recursive);
        let callees = callees.filter_map(|branch| branch.frame.subject.routine());
        inner.extend(
            callees
                .filter(|callee| *callee != routine.identity)
                .map(|callee| (routine.target(), callee)),
        );
    }
    let has_kernels: HashSet<_> = report
        .routines
        .iter()
        .filter(|routine| routine.kind() == Kind::Kernel)
        .map(|kernel| kernel.target())
        .collect();
    let routines = charted.into_iter().filter_map(|routine| {
        let tree = routine.trees.first()?;
        let is_outer = !inner.contains(&(routine.target(), routine.identity));
        let is_root = match routine.kind() {
            Kind::Kernel => true,
            Kind::Function if has_kernels.contains(&routine.target()) => false,
            Kind::Function => is_outer || !routine.metrics.is_empty(),
            Kind::Wasm => is_outer,
            Kind::Method => tree.width == Width::Signatures,
        };
        is_root.then(|| (routine.variant(), tree))
    });
    let runs = report.runs.iter().filter_map(|run| Some((String::new(), run.trees.first()?)));
    routines.chain(runs).collect()
}
