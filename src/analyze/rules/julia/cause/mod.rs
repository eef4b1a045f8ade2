//! Why a line of Julia dispatches, out of its typed IR.

mod declarations;
mod statements;
mod trace;
mod words;

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use super::methods;
use crate::analyze::Report;
use crate::model::julia_syntax::{outer_function, signature_types, split_module};
use crate::model::{Dispatch, Mark, Phrase, Place, RoutineId, TypedIr};
use declarations::Declarations;
use statements::{Statement, Statements};
use trace::{Lost, Origin, Trace};

/// Further causes that one line names.
const OTHERS: usize = 2;

pub struct Cause {
    /// The same for every line that has this cause.
    pub key: Ustr,
    /// What it is, how to fix it, and then the line's other causes.
    pub reasons: Vec<Phrase>,
    /// The heading in the guide.
    pub section: &'static str,
    /// The types that the value had on this line.
    seen: Vec<&'static str>,
}

/// By run and line.
pub struct Causes(HashMap<(Option<Ustr>, Place), Cause>);

/// By run and cause, the types that were seen on any of its lines.
type Seen = HashMap<(Option<Ustr>, Ustr), Vec<&'static str>>;

/// What the words for one lost type are made from.
struct Context<'c> {
    report: &'c Report,
    declarations: &'c Declarations,
    /// The types of the specialization whose IR it is.
    signature: Vec<&'c str>,
    /// The method that the line is written in.
    holder: RoutineId,
    run: Option<Ustr>,
    seen_anywhere: &'c Seen,
}

impl Causes {
    pub fn of(report: &Report) -> Self {
        if methods(report).all(|(.., method)| method.ir.is_empty()) {
            return Causes(HashMap::default());
        }
        // What one line saw is not all that a field held, so the lines of each cause are gathered first.
        let (declarations, mut seen) = (Declarations::of(report), Seen::default());
        let by_line = Causes::find(report, &declarations, &seen).0.into_iter();
        for ((run, _), cause) in by_line.sorted_by_key(|(line, _)| *line) {
            seen.entry((run, cause.key)).or_default().extend(cause.seen);
        }
        Causes::find(report, &declarations, &seen)
    }

    fn find(report: &Report, declarations: &Declarations, seen_anywhere: &Seen) -> Self {
        let mut causes = Causes(HashMap::default());
        let dumps = methods(report)
            .flat_map(|(id, _, method)| method.ir.iter().map(move |ir| (id, method.run, ir)));
        let made = methods(report).flat_map(|(id, _, method)| {
            method
                .dispatches
                .iter()
                .filter_map(move |made| Some(((method.run, made.site?), (id, made))))
        });
        let made = made.into_group_map();
        for (id, run, ir) in dumps {
            let statements = Statements::of(ir);
            let calls = statements.all.iter().filter(|it| it.line.mark == Some(Mark::Dynamic));
            // IR that was saved without its lines can only be about the method's one line that dispatches.
            let sites = report.routine(id).dispatches().iter().filter_map(|made| made.site);
            let only_site = sites.unique().exactly_one().ok();
            for (place, calls) in calls
                .filter_map(|call| Some((call.line.place.or(only_site)?, call)))
                .into_group_map()
            {
                if causes.0.contains_key(&(run, place)) {
                    continue;
                }
                let (holders, made): (Vec<_>, Vec<_>) =
                    made.get(&(run, place)).into_iter().flatten().copied().unzip();
                let holder = holders.first().copied().unwrap_or(id);
                let context = Context {
                    report,
                    declarations,
                    run,
                    seen_anywhere,
                    signature: types_of(ir, id, report),
                    holder,
                };
                causes.0.extend(
                    of_line(&calls, &statements, &made, &context)
                        .map(|cause| ((run, place), cause)),
                );
            }
        }
        causes
    }

    pub fn at(&self, run: Option<Ustr>, place: Option<Place>) -> Option<&Cause> {
        self.0.get(&(run, place?))
    }
}

/// The key of the variables that a function's closures capture.
pub fn captured_in(method: RoutineId, report: &Report) -> Ustr {
    format!("captured in {}", outer_function(&report.routine(method).identity.symbol)).into()
}

fn types_of(ir: &TypedIr, method: RoutineId, report: &Report) -> Vec<&'static str> {
    let signature = ir.signature.or(report.routine(method).identity.signature());
    signature.map_or(Vec::new(), |signature| signature_types(signature.as_str()))
}

fn of_line(
    calls: &[&Statement],
    statements: &Statements,
    made: &[&Dispatch],
    context: &Context,
) -> Option<Cause> {
    let lost = calls.iter().flat_map(|call| {
        let lost = Trace::of_call(call, statements, context.declarations);
        lost.into_iter().map(move |lost| (*call, lost))
    });
    let described = lost.map(|(call, lost)| {
        let (here, key) =
            (seen(call, &lost, calls, made), words::describe(&lost, &[], context).key);
        let elsewhere = context.seen_anywhere.get(&(context.run, key)).into_iter().flatten();
        let all = here.iter().chain(elsewhere).copied().unique().collect_vec();
        Cause { seen: here, ..words::describe(&lost, &all, context) }
    });
    let mut distinct = described.unique_by(|cause| cause.key);
    let mut main = distinct.next()?;
    let others = distinct.take(OTHERS).filter_map(|other| other.reasons.into_iter().next());
    main.reasons
        .extend(others.map(|reason| Phrase::new("Another cause on this line: ").and(reason)));
    Some(main)
}

/// The types that a value had in the counted calls, the most frequent first.
fn seen(
    call: &Statement,
    lost: &Lost,
    on_line: &[&Statement],
    made: &[&Dispatch],
) -> Vec<&'static str> {
    let function = split_module(call.head).1;
    let is_its = |made: &&&Dispatch| {
        let callee = made.callee.routine().map(|callee| split_module(callee.symbol.as_str()).1);
        made.through.is_none() && (callee == Some(function) || on_line.len() == 1)
    };
    let most_first =
        made.iter().filter(is_its).sorted_by(|a, b| b.amount.value.total_cmp(&a.amount.value));
    let signatures = most_first.filter_map(|made| Some(signature_types(made.signature?.as_str())));
    let fitting = signatures.filter(|types| types.len() == call.operands.len() + 1);
    let types =
        fitting.filter_map(|types| types.get(lost.position?).copied()).unique().collect_vec();
    // Counts are by line, so two calls of one function there cannot be told apart.
    let has_twin = on_line.iter().filter(|other| other.head == call.head).count() > 1;
    let is_sure = !has_twin || types.len() == 1;
    if is_sure && !matches!(lost.origin, Origin::Branches) { types } else { Vec::new() }
}
