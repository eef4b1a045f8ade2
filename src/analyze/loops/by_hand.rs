//! The loops that are written with vector intrinsics. The vectorizer refuses them as it does any other,
//! for a reason such as their control flow.

use foldhash::{HashMap, HashSet};
use ustr::Ustr;

use crate::analyze::Program;
use crate::analyze::occurrence::Occurrence;
use crate::model::{CallKind, Cause, Place, Remark, symbols};
use crate::source::{is_intrinsics_file, is_vector_intrinsic, is_vector_type};

pub struct Intrinsics<'p> {
    program: &'p Program,
    /// Where the records show one to be inlined.
    sites: HashSet<Place>,
}

impl<'p> Intrinsics<'p> {
    pub fn of(program: &'p Program) -> Self {
        let mut by_symbol: HashMap<Ustr, bool> = HashMap::default();
        let mut sites = HashSet::default();
        let calls = program.routines.iter().flat_map(|routine| &routine.calls);
        for call in calls.filter(|call| call.kind == CallKind::Inlined) {
            let Some((site, callee)) = call.site.zip(call.callee.routine()) else { continue };
            let is_intrinsic = by_symbol.entry(callee.symbol).or_insert_with(|| {
                is_vector_intrinsic(symbols::last_part(&program.names.qualified(callee.symbol)))
            });
            if *is_intrinsic {
                sites.insert(site);
            }
        }
        Intrinsics { program, sites }
    }

    /// `reasons` are those that the vectorizer gave for this copy.
    pub fn are_used_by<'r>(
        &self,
        copy: &Occurrence,
        mut reasons: impl Iterator<Item = &'r Remark>,
    ) -> bool {
        reasons.any(|reason| self.are_blamed_by(reason)) || self.are_written_in(copy)
    }

    /// This also finds those in a function that the loop inlines.
    fn are_blamed_by(&self, reason: &Remark) -> bool {
        let is_at_intrinsic = |place: Place| {
            let is_in_text = || {
                self.program.text_of(place.file).is_some_and(|it| it.has_vector_intrinsic_at(place))
            };
            self.sites.contains(&place)
                || reason.fact.cause() == Cause::Operation
                    && (is_intrinsics_file(&place.file) || is_in_text())
        };
        reason.place.is_some_and(is_at_intrinsic)
            || reason.message.args().iter().any(|arg| is_vector_type(&arg.value))
    }

    fn are_written_in(&self, copy: &Occurrence) -> bool {
        let program = self.program;
        let place = if copy.is_from_library(program) {
            copy.users_site(program)
        } else {
            copy.remark.place
        };
        let Some(place) = place else { return false };
        program.text_of(place.file).is_some_and(|text| {
            text.names_vector_intrinsic_near(place)
                && text.loop_of_verdict(place).is_some_and(|it| it.calls_vector_intrinsic())
        })
    }
}
