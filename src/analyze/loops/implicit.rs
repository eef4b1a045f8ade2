//! The loops that the compiler wrote itself, such as one that destroys the elements of an array.

use foldhash::HashMap;
use ustr::Ustr;

use crate::analyze::Program;
use crate::analyze::occurrence::Occurrence;
use crate::model::{Identity, Place, RoutineId, Toolchain, symbols};

/// The functions that compilers write to set up and destroy static objects.
const FOR_STATICS: [&str; 5] =
    ["__cxx_global_", "_GLOBAL__sub_", "__tcf_", "__static_initialization", "__dtor_"];

/// The callees that one routine calls at each place, gathered when first needed.
#[derive(Default)]
pub struct Callees(HashMap<RoutineId, HashMap<Place, Vec<Ustr>>>);

impl Callees {
    fn at(&mut self, copy: &Occurrence, place: Place) -> &[Ustr] {
        let by_place = self.0.entry(copy.id).or_insert_with(|| {
            let mut by_place: HashMap<Place, Vec<Ustr>> = HashMap::default();
            for (site, callee) in
                copy.routine.remarks.iter().filter_map(|it| it.place.zip(it.callee()))
            {
                by_place.entry(site).or_default().push(callee.symbol);
            }
            by_place
        });
        by_place.get(&place).map_or(&[], Vec::as_slice)
    }
}

/// `verdict` is the vectorizer's on one copy of a loop.
pub fn is_implicit(verdict: &Occurrence, callees: &mut Callees, program: &Program) -> bool {
    let Some(place) = verdict.remark.place else { return false };
    if is_for_statics(verdict.routine.identity, program) && !is_written(verdict, place, program) {
        return true;
    }
    // Such a loop has no keyword, so it and its calls have the place of the array.
    let mut callees = callees.at(verdict, place).iter();
    Toolchain::of(verdict.routine, Some(place)).is_c_or_cpp()
        && callees.any(|callee| is_special_member(&program.names.qualified(*callee)))
        && !is_at_keyword(place, program)
}

fn is_for_statics(function: Identity, program: &Program) -> bool {
    let name = program.names.qualified(function.symbol);
    FOR_STATICS.iter().any(|start| name.starts_with(start))
}

/// An initializer also holds the loops of the constructors, functions and lambdas that it inlines.
fn is_written(verdict: &Occurrence, place: Place, program: &Program) -> bool {
    let text = program.text_of(place.file);
    let is_in_a_function = || {
        verdict.written_in(program).is_some_and(|holder| !is_for_statics(holder, program))
            && text.as_ref().is_none_or(|text| text.function_around(place).is_some())
    };
    program.is_library(place)
        || text.as_ref().is_some_and(|text| text.loop_of_verdict(place).is_some())
        || is_in_a_function()
}

/// A range-based `for` also destroys its temporaries at its own place.
fn is_at_keyword(place: Place, program: &Program) -> bool {
    program.text_of(place.file).is_some_and(|text| text.has_loop_keyword_at(place))
}

/// Whether it is a constructor, a destructor or an assignment.
fn is_special_member(name: &str) -> bool {
    let bare = |part: &'_ str| part.split(['<', '[']).next().unwrap_or_default().to_owned();
    let member = symbols::last_part(name);
    let class = name.strip_suffix(member).and_then(|scope| scope.strip_suffix("::"));
    member.starts_with('~')
        || member == "operator="
        || class.is_some_and(|class| bare(symbols::last_part(class)) == bare(member))
}
