//! A function that was inlined everywhere may have no record of its own, although findings name it
//! or a hot loop is written in it.

use foldhash::HashSet;
use itertools::Itertools;
use ustr::Ustr;

use super::built::Built;
use super::spots::Spot;
use super::{FindingView, Program};
use crate::model::{
    ChartFrame, Compiler, Fact, Family, Identity, Place, Routine, Subject, Tree, Width, symbols,
};

/// A routine for each such function that a record gives the place of, so that it gets a page.
pub fn routines(
    findings: &[FindingView],
    spots: &[Spot],
    built: &Built,
    program: &Program,
) -> Vec<Routine> {
    let unknown = |finding: &FindingView| {
        let near = finding.routine.map(|id| program.routine(id));
        finding.named().filter(|named| program.find(*named, near).is_none()).collect_vec()
    };
    let mut wanted: HashSet<Identity> = findings.iter().flat_map(unknown).collect();
    let hot_loops = spots.iter().filter_map(|spot| Some(&built.loops[spot.built_loop?]));
    let homeless = hot_loops.filter(|found| found.home(program).is_none());
    let mut homes =
        homeless.filter_map(|found| Some((found.written_in?, found.place))).collect_vec();
    let mut added = Vec::new();
    for caller in &program.routines {
        if wanted.is_empty() && homes.is_empty() {
            break;
        }
        let decisions = caller.remarks.iter().filter(|it| matches!(it.fact, Fact::Inlining(_)));
        for callee in decisions.filter_map(|remark| remark.message.arg("Callee")) {
            let Some(place) = callee.place.filter(|place| place.line > 0) else { continue };
            let identity = callee.identity();
            // With only line tables, the debug information has a function's last name and no symbol.
            let is_home = |(name, of_loop): &mut (Ustr, Place)| {
                let last_name =
                    || symbols::last_part(&program.names.qualified(identity.symbol)) == *name;
                of_loop.file == place.file
                    && of_loop.line >= place.line
                    && (identity.symbol == *name || last_name())
            };
            let has_hot_loop = homes.extract_if(.., is_home).count() > 0;
            let is_new_home = has_hot_loop
                && program.find(identity, Some(caller)).is_none()
                && added.iter().all(|it: &Routine| it.identity != identity);
            if wanted.remove(&identity) || is_new_home {
                let frame = ChartFrame::new(Subject::Routine(identity), 1.0, Vec::new());
                added.push(Routine {
                    place: Some(Place { column: 0, ..place }),
                    library: program.is_library(place),
                    trees: vec![Tree::new(Width::Bodies, frame.into())],
                    ..Routine::new(Family::Cpu(Compiler::Unknown), identity, caller.input)
                });
            }
        }
    }
    added
}
