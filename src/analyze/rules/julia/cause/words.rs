//! What a finding says about each kind of cause. Each has a section in `dynamic-dispatch.md`.

use itertools::Itertools;

use super::advice::{self, Declared, Seen, code};
use super::trace::{Lost, Origin, Unspecialized};
use super::{Cause, Context, captured_in};
use crate::model::julia_syntax::{
    function_name, outer_function, plain_type, split_module, type_name,
};
use crate::model::{IrArgument, Mark, Phrase, Place, RoutineId, Span};

/// What is said of a cause before its link and the types that were seen.
struct Words {
    /// The same for every line that has this cause.
    key: String,
    section: &'static str,
    what: Phrase,
    fix: Option<Phrase>,
}

pub fn describe(lost: &Lost, seen: &[&str], context: &Context) -> Cause {
    let seen = Seen::of(seen, lost.position == Some(0), context.declarations);
    let declared = declaration(&lost.origin, context);
    let Words { key, section, what, fix } = words(lost, declared, &seen, context);
    let what = declared
        .into_iter()
        .fold(what, |what, place| what.words(" (").then(Span::Place(place)).words(")"));
    let types = seen.types.iter().map(|text| code(without_typeof(text)));
    let what = match seen.types.len() {
        0 => what,
        1 if seen.is_all => what.words(", and was always ").list(types).words(" in these calls"),
        _ => what.words(", and was seen as ").list(types),
    };
    Cause { key: key.into(), reasons: [what].into_iter().chain(fix).collect(), section }
}

fn without_typeof(text: &str) -> &str {
    text.strip_prefix("typeof(").and_then(|name| name.strip_suffix(')')).unwrap_or(text)
}

fn words(lost: &Lost, declared: Option<Place>, seen: &Seen, context: &Context) -> Words {
    let inferred = plain_type(lost.inferred);
    let method = context.program.routine(context.holder).identity.symbol;
    let (key, section, what, fix) = match lost.origin {
        Origin::Field { name, owner } => return field(name, owner, &inferred, seen, context),
        Origin::Argument(given, kind) => return argument(given, kind, context),
        Origin::Global(qualified) => {
            let name = split_module(qualified).1;
            let start = if seen.is_called { "The function in the global " } else { "The global " };
            let what = Phrase::new(start).code(name).words(" has no fixed type");
            (format!("global {qualified}"), "A global", what, advice::global(name, seen))
        }
        Origin::Element { name, container, .. } => {
            let value = if seen.is_called { "The function" } else { "A value" };
            let what = Phrase::new(format!("{value} is an element of "));
            let what = match name
                .map(str::to_owned)
                .into_iter()
                .chain(container.map(plain_type))
                .join("::")
            {
                unnamed if unnamed.is_empty() => what.words("a container"),
                typed => what.then(code(&typed)),
            };
            let what = what.words(", so it is known only as ").then(code(&inferred));
            // Without a declaration, only the uses in one function are known to mean one container.
            let scope = declared.map_or_else(|| method.to_string(), |place| place.to_string());
            let key = format!("element {name:?} {scope}");
            let fix = advice::element(container, &inferred, seen, context.declarations);
            (key, "A container's element type", what, fix)
        }
        Origin::Result { function, method: place } => {
            let what = Phrase::new("The result of ").code(function_name(function));
            let what = what.words(" is inferred only as ").then(code(&inferred));
            let scope = place.map_or_else(|| method.to_string(), |place| place.to_string());
            (format!("result {function} {scope}"), "A callee's result", what, advice::result(seen))
        }
        Origin::Captured { name, .. } => {
            let what = name
                .map_or(Phrase::new("A variable"), |name| Phrase::new("The variable ").code(name));
            let what = what.words(" is captured by a closure, which loses its type");
            // Since Julia 1.12, a nameless closure's symbol tells its function.
            let tells_function = outer_function(&method) != split_module(&method).1;
            let maker = if tells_function { None } else { box_maker(context) };
            let boxing_method = maker.map_or(context.holder, |(method, _)| method);
            let key = captured_in(boxing_method, context.program).to_string();
            (key, "A captured variable", what, advice::captured())
        }
        Origin::Splat(name) => {
            let what = name.map_or(Phrase::new("A splat"), |name| {
                Phrase::new("The splat ").code(format!("{name}..."))
            });
            let what = what.words(" gives a number of arguments that is known only at run time");
            (format!("splat {name:?} in {method}"), "A splat", what, advice::splat())
        }
        Origin::Branches => {
            let what =
                Phrase::new("A variable gets values of several types, so it is inferred only as ");
            let fix = Phrase::new("Give it one type from its first value on");
            let key = format!("variable in {method}");
            (key, "A variable that changes type", what.then(code(&inferred)), fix)
        }
        Origin::Indirect(function) => {
            let what = Phrase::new("Every type is inferred, but Julia compiled no direct call of ");
            return Words {
                key: format!("indirect {function} in {method}"),
                section: "A call whose types are known",
                what: what.code(function_name(function)),
                fix: None,
            };
        }
    };
    Words { key, section, what, fix: Some(fix) }
}

fn field(name: &str, owner: Option<&str>, inferred: &str, seen: &Seen, context: &Context) -> Words {
    let owner = owner_of(name, owner, context);
    let what = match seen.is_called {
        true => Phrase::new("The function in the field ").code(name),
        false => Phrase::new("The field ").then(code(&format!("{name}::{inferred}"))),
    };
    let what = owner
        .into_iter()
        .fold(what, |what, it| what.words(" of ").then(code(type_name(&plain_type(it)))));
    let field = owner.and_then(|owner| context.declarations.field(owner, name));
    let declared = match (owner, field) {
        (Some(owner), Some(field)) if field.is_parameter => Declared::AsParameter(owner),
        (Some(owner), None) if context.declarations.is_foreign(owner) => Declared::Elsewhere,
        _ => Declared::Plainly,
    };
    // An edit of the declaration mends all types of a struct. Any other fix mends only one.
    let mended = match declared {
        Declared::Plainly => owner.map(|it| type_name(it).to_owned()),
        _ => owner.map(plain_type),
    };
    Words {
        key: format!("field {name} {mended:?} {:?}", field.map(|it| it.place)),
        section: "An abstract field",
        what: what.words(match inferred {
            _ if seen.is_called => " is not inferred",
            "DataType" => " may hold any type",
            _ => " is abstract",
        }),
        fix: Some(advice::field(name, inferred, declared, seen)),
    }
}

fn argument(given: &IrArgument, kind: Unspecialized, context: &Context) -> Words {
    let method = context.program.routine(context.compiled).identity;
    let (subject, reason) = match kind {
        Unspecialized::Varargs => ("the varargs", ""),
        Unspecialized::Function => ("the function", ", which it only passes on"),
        Unspecialized::Type => ("the type", ", which it only passes on"),
        Unspecialized::OnRequest => ("the argument", ", as its declaration asks"),
    };
    let what = Phrase::new("Julia does not specialize ").code(function_name(&method.symbol));
    Words {
        key: format!("argument {} of {method:?}", given.name),
        section: "An argument that Julia does not specialize on",
        what: what.words(format!(" on {subject} ")).code(given.name).words(reason),
        fix: Some(advice::argument(given, kind)),
    }
}

/// For a field of an argument, the one type among the method's in which that field is not concrete.
fn owner_of<'c>(field: &str, known: Option<&'c str>, context: &'c Context) -> Option<&'c str> {
    let is_open =
        |owner: &&str| context.declarations.field(owner, field).is_some_and(|it| !it.is_concrete);
    let declaring =
        || context.signature.iter().copied().filter(is_open).unique().exactly_one().ok();
    known.or_else(declaring)
}

fn declaration(origin: &Origin, context: &Context) -> Option<Place> {
    let declarations = context.declarations;
    match origin {
        Origin::Field { name, owner } => {
            Some(declarations.field(owner_of(name, *owner, context)?, name)?.place)
        }
        Origin::Global(name) => declarations.global(name),
        Origin::Element { holder, .. } => declaration(holder.as_deref()?, context),
        Origin::Result { method, .. } => *method,
        Origin::Captured { made, .. } => made.or_else(|| box_maker(context)?.1),
        Origin::Argument(..) => context.program.routine(context.compiled).place,
        Origin::Splat(_) | Origin::Branches | Origin::Indirect(_) => None,
    }
    .filter(|place| place.line > 0)
}

/// The method whose IR makes both a box and the closure whose IR is traced, with the box's line if it
/// makes no other.
fn box_maker(context: &Context) -> Option<(RoutineId, Option<Place>)> {
    let closure = Some(type_name(context.signature.first()?)).filter(|name| name.contains('#'))?;
    let makers = super::methods(context.program).filter_map(|(id, _, method)| {
        let mut boxing = method.ir.iter().filter(|ir| ir.marked(Mark::Capture).next().is_some());
        let ir = boxing.find(|ir| ir.lines.iter().any(|line| line.text.contains(closure)))?;
        Some((id, ir.marked(Mark::Capture).filter_map(|line| line.place).unique().collect_vec()))
    });
    // A caller that it is inlined into also has the boxes of others.
    let (id, places) = makers.min_by_key(|(_, places)| places.len())?;
    Some((id, places.into_iter().exactly_one().ok()))
}
