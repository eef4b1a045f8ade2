//! Finds the loops that a pragma keeps scalar. clang's records blame the cost model for those, in
//! the same words as for any other loop, so only the source tells.

use foldhash::{HashMap, HashSet};
use ustr::Ustr;

use crate::discover::Origin;
use crate::model::{Cause, Fact, Routine, Verdict, dialect};

pub fn mark_switched_off(routines: &mut [Routine], origin: &Origin) {
    let mut by_file: HashMap<Ustr, HashSet<u32>> = HashMap::default();
    for remark in routines.iter_mut().flat_map(|routine| &mut routine.remarks) {
        let blames_cost_model = remark.fact == Fact::Verdict(Verdict::Refused(Cause::NoGain));
        let Some(place) = remark.place.filter(|_| blames_cost_model) else { continue };
        let scalar_lines = by_file.entry(place.file).or_insert_with(|| {
            origin.source(place.file).map(|source| source.scalar_loops()).unwrap_or_default()
        });
        if scalar_lines.contains(&place.line) {
            remark.rename(dialect::SWITCHED_OFF.into());
        }
    }
}
