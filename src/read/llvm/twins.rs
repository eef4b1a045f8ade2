//! One compile may be described by a YAML file, a bitstream file and a dSYM. It counts once.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use ustr::Ustr;

use crate::model::{Builder, Identity, Remark, Routine, Unit};
use crate::support::text::counted;

/// A format's name, and whether the file is a dSYM's.
type Form = (&'static str, bool);

/// The forms that each symbol has been taken from.
#[derive(Default)]
pub struct Twins(HashMap<Ustr, Vec<(Form, Identity)>>);

impl Twins {
    /// Leaves out the functions of which a file in another form has said the same.
    pub fn leave_out(&mut self, unit: &mut Unit, is_in_dsym: bool, builder: &Builder) {
        let form = (unit.input.format, is_in_dsym);
        let described = unit.routines.len();
        unit.routines.retain(|routine| {
            let taken = self.0.entry(routine.identity.symbol).or_default();
            // A function without a place has its record file as its home, so its identity differs
            // between forms and only the symbol can be compared.
            let twins = taken.iter().filter(|(other, identity)| {
                *other != form && (*identity == routine.identity || routine.place.is_none())
            });
            let copies = twins.flat_map(|(_, identity)| builder.copies(*identity, routine));
            let is_new = !is_covered(routine, &copies.collect_vec());
            let source = (form, routine.identity);
            if is_new && !taken.contains(&source) {
                taken.push(source);
            }
            is_new
        });
        if unit.routines.len() < described {
            let repeated = counted(described - unit.routines.len(), "function");
            unit.input.note =
                Some(format!("Repeats another file for {repeated}, counted once.").into());
        }
    }
}

fn is_covered(routine: &Routine, copies: &[&Routine]) -> bool {
    let has_its_numbers = |copy: &&Routine| {
        !copy.metrics.contradicts(&routine.metrics)
            && routine.metrics.iter().all(|(metric, _)| copy.metrics.has(metric))
    };
    if !copies.iter().any(has_its_numbers) {
        return false;
    }
    // YAML loses whether a long value ended in a newline.
    let said = |remark: &Remark| {
        (remark.place, remark.message.text().replace('\n', ""), remark.hotness.is_some())
    };
    let known: HashSet<_> = copies.iter().flat_map(|copy| &copy.remarks).map(said).collect();
    routine.remarks.iter().all(|remark| known.contains(&said(remark)))
}
