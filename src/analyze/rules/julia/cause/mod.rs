//! Why a line of Julia dispatches, out of its typed IR.

mod advice;
mod declarations;
mod statements;
mod trace;
mod words;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use ustr::Ustr;

use super::methods;
use crate::analyze::Program;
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
}

/// A line of the source, in a run or else in saved IR.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Line {
    run: Option<Ustr>,
    place: Place,
    method: Option<RoutineId>,
}

impl Line {
    fn new(run: Option<Ustr>, place: Place, method: RoutineId) -> Self {
        Line { run, place, method: super::needs_its_method(place).then_some(method) }
    }
}

pub struct Causes(HashMap<Line, Cause>);

/// What the words for one lost type are made from.
struct Context<'c> {
    program: &'c Program,
    declarations: &'c Declarations,
    /// The types of the specialization whose IR it is.
    signature: Vec<&'c str>,
    /// The method that the line is written in.
    holder: RoutineId,
    /// The method whose IR it is.
    compiled: RoutineId,
}

/// A line that dispatches, and each type that it lacks, with the types that were seen in its place.
struct Traced<'t> {
    line: Line,
    context: Context<'t>,
    lost: Vec<(Lost<'t>, Vec<&'static str>)>,
}

impl Traced<'_> {
    /// Tells one value of one run from the others. A function's captured variables are one cause.
    fn key<'l>(&self, lost: &Lost<'l>) -> (Option<Ustr>, Ustr, Option<&'l str>) {
        let variable = match lost.origin {
            Origin::Captured { name, .. } => name,
            _ => None,
        };
        (self.line.run, words::describe(lost, &[], &self.context).key, variable)
    }
}

impl Causes {
    pub fn of(program: &Program) -> Self {
        let dumps = methods(program).flat_map(|(id, _, method)| {
            method.ir.iter().map(move |ir| (id, ir, Statements::of(ir)))
        });
        // The code that ran says most, and the code that dispatched most comes first.
        let rank =
            |ir: &TypedIr| ir.facts.as_ref().and_then(|facts| facts.rank).unwrap_or(u32::MAX);
        let dumps = dumps.sorted_by_key(|(_, ir, _)| rank(ir)).collect_vec();
        if dumps.is_empty() {
            return Causes(HashMap::default());
        }
        let declarations = Declarations::of(program);
        let traced = trace_lines(&dumps, &declarations, program);

        // What one line saw is not all that a field held, so each cause gathers from all its lines.
        let seen_by_cause = traced
            .iter()
            .flat_map(|line| line.lost.iter().map(|(lost, seen)| (line.key(lost), seen)))
            .into_group_map();
        let causes = traced.iter().filter_map(|line| {
            let described = line.lost.iter().map(|(lost, here)| {
                let anywhere = seen_by_cause[&line.key(lost)].iter().copied().flatten();
                let seen = here.iter().chain(anywhere).copied().unique().collect_vec();
                words::describe(lost, &seen, &line.context)
            });
            Some((line.line, first_with_others(described)?))
        });
        Causes(causes.collect())
    }

    pub fn at(&self, run: Option<Ustr>, place: Option<Place>, method: RoutineId) -> Option<&Cause> {
        self.0.get(&Line::new(run, place?, method))
    }
}

/// A line that is in the IR of several methods is traced in the first that shows a cause.
fn trace_lines<'t>(
    dumps: &'t [(RoutineId, &TypedIr, Statements<'t>)],
    declarations: &'t Declarations,
    program: &'t Program,
) -> Vec<Traced<'t>> {
    let made = methods(program).flat_map(|(id, _, method)| {
        let placed = method.dispatches.iter().filter_map(|made| Some((made.site?, made)));
        placed.map(move |(site, made)| (Line::new(method.run, site, id), (id, made)))
    });
    let made = made.into_group_map();
    let (mut traced, mut explained) = (Vec::new(), HashSet::default());
    for (id, ir, statements) in dumps {
        let routine = program.routine(*id);
        let run = routine.julia().and_then(|method| method.run);
        // IR that was saved without its lines can only be about the method's one line that dispatches.
        let sites = routine.dispatches().iter().filter_map(|made| made.site);
        let only_site = sites.unique().exactly_one().ok();
        let by_line =
            statements.all.iter().filter_map(|it| Some((it.line.place.or(only_site)?, it)));
        for (place, on_line) in by_line.into_group_map() {
            let line = Line::new(run, place, *id);
            if explained.contains(&line) {
                continue;
            }
            let (holders, made): (Vec<_>, Vec<_>) =
                made.get(&line).into_iter().flatten().copied().unzip();
            let lost = lost_on_line(&on_line, &made, statements, declarations);
            if !lost.is_empty() {
                let holder = holders.first().copied().unwrap_or(*id);
                let signature = types_of(ir, *id, program);
                let context = Context { program, declarations, signature, holder, compiled: *id };
                explained.insert(line);
                traced.push(Traced { line, context, lost });
            }
        }
    }
    traced.sort_by_key(|traced| traced.line);
    traced
}

fn lost_on_line<'t>(
    on_line: &[&'t Statement<'t>],
    made: &[&Dispatch],
    statements: &'t Statements<'t>,
    declarations: &'t Declarations,
) -> Vec<(Lost<'t>, Vec<&'static str>)> {
    let trace = || Trace::new(statements, declarations);
    let is_dynamic =
        |it: &&Statement| it.line.mark == Some(Mark::Dynamic) || it.is_dynamic_invoke();
    let calls = on_line.iter().copied().filter(is_dynamic).collect_vec();
    // A run shows dispatch on a line that has none in its IR when a library makes the calls.
    if calls.is_empty()
        && made.iter().any(|made| made.through.is_some() || made.signature.is_none())
    {
        let lost = on_line.iter().flat_map(|call| trace().of_library_call(call));
        // A container without a name is mostly a copy of one that has a name, as in `sort(values)`.
        let lost = lost
            .max_set_by_key(|lost| matches!(lost.origin, Origin::Element { name: Some(_), .. }));
        return lost.into_iter().map(|lost| (lost, Vec::new())).collect();
    }
    let own = calls.iter().flat_map(|call| {
        let all = trace().of_call(call);
        let with_types = all.iter().map(|lost| {
            // The types of an operand that has several sources do not tell what each of them held.
            let is_shared =
                all.iter().any(|it| it.position == lost.position && it.origin != lost.origin);
            (lost.clone(), if is_shared { Vec::new() } else { seen(call, lost, &calls, made) })
        });
        with_types.collect_vec()
    });
    // A lost type costs more than a call that is only indirect.
    own.sorted_by_key(|(lost, _)| matches!(lost.origin, Origin::Indirect(_))).collect()
}

/// The key of the variables that a function's closures capture.
pub fn captured_in(method: RoutineId, program: &Program) -> Ustr {
    let method = program.routine(method);
    let file = method.place.map(|place| place.file);
    format!("captured in {} of {file:?}", outer_function(&method.identity.symbol)).into()
}

fn types_of(ir: &TypedIr, method: RoutineId, program: &Program) -> Vec<&'static str> {
    let signature = ir.signature.or(program.routine(method).identity.signature());
    signature.map_or(Vec::new(), |signature| signature_types(signature.as_str()))
}

fn first_with_others(described: impl Iterator<Item = Cause>) -> Option<Cause> {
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
    // A method with varargs or keywords has other types than the call, so this one's is not known.
    let at_position = |types: Vec<&'static str>| match types.len() == call.operands.len() + 1 {
        true => types.get(lost.position?).copied(),
        false => lost.position.map(|_| "Any"),
    };
    let others = lost.is_tested.then_some("Any");
    let types = signatures.filter_map(at_position).chain(others).unique().collect_vec();
    // Counts are by line, so two calls of one function there cannot be told apart.
    let has_twin = on_line.iter().filter(|other| other.head == call.head).count() > 1;
    let is_sure = !has_twin || types.len() == 1;
    if is_sure && !matches!(lost.origin, Origin::Branches) { types } else { Vec::new() }
}
