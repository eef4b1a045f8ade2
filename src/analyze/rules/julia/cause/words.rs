//! What a finding says about each kind of cause. Each has a section in `dynamic-dispatch.md`.

use itertools::Itertools;

use super::trace::{Lost, Origin};
use super::{Cause, Context, captured_in};
use crate::model::julia_syntax::{outer_function, plain_type, split_module, type_name};
use crate::model::{Mark, Phrase, Place, Span};
use crate::support::{limits, text};

fn code(text: &str) -> Span {
    Span::Code(text::clip(&plain_type(text), limits::MESSAGE_CHARS / 8).as_ref().into())
}

pub fn describe(lost: &Lost, seen: &[&str], context: &Context) -> Cause {
    let (inferred, declared) = (lost.inferred, declaration(&lost.origin, context));
    let is_called = lost.position == Some(0);
    let only_seen =
        seen.iter().exactly_one().ok().filter(|_| !is_called).map(|only| plain_type(only));
    let (key, section, what, fix) = match &lost.origin {
        Origin::Field { name, owner } => {
            let owner = owner_of(name, *owner, context);
            let what = match is_called {
                true => Phrase::new("The function in the field ").code(*name),
                false => Phrase::new("The field ").then(code(&format!("{name}::{inferred}"))),
            };
            let what = owner
                .into_iter()
                .fold(what, |what, owner| what.words(" of ").code(type_name(owner)));
            let fix = match (&only_seen, is_called) {
                (Some(only), _) => Phrase::new("Declare it as ")
                    .then(code(&format!("{name}::{only}")))
                    .words(", or make its type a parameter of the struct"),
                (None, true) => Phrase::new(
                    "Make its type a parameter of the struct. If the function changes, keep a tag there and branch on it",
                ),
                (None, false) => Phrase::new(
                    "Give it a concrete type or a small union, or make its type a parameter of the struct",
                ),
            };
            let what = what.words(if is_called { " is not inferred" } else { " is abstract" });
            (format!("field {name} {:?}", owner.map(type_name)), "An abstract field", what, fix)
        }
        Origin::Global(qualified) => {
            let name = split_module(qualified).1;
            let what =
                Phrase::new(if is_called { "The function in the global " } else { "The global " })
                    .code(name)
                    .words(" has no fixed type");
            let typed = format!("{name}::{}", only_seen.as_deref().unwrap_or("T"));
            let fix = Phrase::new("Make it ")
                .code("const")
                .words(", declare it as ")
                .then(code(&typed))
                .words(", or pass it as an argument");
            (format!("global {qualified}"), "A global", what, fix)
        }
        Origin::Element { name, container, .. } => {
            let what = Phrase::new(if is_called {
                "The function is an element of "
            } else {
                "A value is an element of "
            });
            let what = match (name, container) {
                (Some(name), Some(container)) => what.then(code(&format!("{name}::{container}"))),
                (Some(only), None) | (None, Some(only)) => what.then(code(only)),
                (None, None) => what.words("a container"),
            };
            let fix = match &only_seen {
                Some(only) => Phrase::new("Give the container the element type ").then(code(only)),
                None => Phrase::new(
                    "Give the container a concrete element type or a small union, or keep a container for each type",
                ),
            };
            // Without a declaration, only the uses in one function are known to mean one container.
            let scope = declared.map_or_else(
                || captured_in(context.holder, context.report).to_string(),
                |place| place.to_string(),
            );
            (
                format!("element {name:?} {scope}"),
                "A container's element type",
                what.words(", so it is known only as ").then(code(inferred)),
                fix,
            )
        }
        Origin::Result(function) => {
            let what = Phrase::new("The result of ")
                .code(split_module(function).1)
                .words(" is inferred only as ")
                .then(code(inferred));
            let assertion = format!("::{}", only_seen.as_deref().unwrap_or("T"));
            let fix = Phrase::new("Make it return one type, or assert the type at the call with ")
                .then(code(&assertion));
            (format!("result {}", split_module(function).1), "A callee's result", what, fix)
        }
        Origin::Captured(name) => {
            let what = name
                .map_or(Phrase::new("A variable"), |name| Phrase::new("The variable ").code(name));
            let fix =
                Phrase::new("Use a loop in place of the closure, or keep the value in a typed ")
                    .code("Ref");
            let key = captured_in(context.holder, context.report).to_string();
            (
                key,
                "A captured variable",
                what.words(" is captured by a closure, which loses its type"),
                fix,
            )
        }
        Origin::Branches => {
            let what =
                Phrase::new("A variable gets values of several types, so it is inferred only as ")
                    .then(code(inferred));
            let key =
                format!("variable in {}", context.report.routine(context.holder).identity.symbol);
            (
                key,
                "A variable that changes type",
                what,
                Phrase::new("Give it one type from its first value on"),
            )
        }
    };
    let what = declared
        .into_iter()
        .fold(what, |what, place| what.words(" (").then(Span::Place(place)).words(")"));
    let what = match seen {
        [] => what,
        [only] => what.words(", and was always ").then(code(only)),
        several => what.words(", and was seen as ").list(several.iter().map(|text| code(text))),
    };
    Cause { key: key.into(), reasons: vec![what, fix], section }
}

/// For a field of an argument, the type among the method's that declares it.
fn owner_of<'c>(field: &str, known: Option<&'c str>, context: &'c Context) -> Option<&'c str> {
    let mut types = context.signature.iter().copied();
    let declaring = || types.find(|owner| context.declarations.field(owner, field).is_some());
    let only_argument = || context.signature.iter().copied().skip(1).exactly_one().ok();
    known.or_else(declaring).or_else(only_argument)
}

fn declaration(origin: &Origin, context: &Context) -> Option<Place> {
    let Context { declarations, report, .. } = context;
    match origin {
        Origin::Field { name, owner } => declarations.field(owner_of(name, *owner, context)?, name),
        Origin::Global(name) => declarations.global(split_module(name).1),
        Origin::Element { holder, .. } => declaration(holder.as_deref()?, context),
        Origin::Result(function) => declarations.function(split_module(function).1),
        Origin::Captured(_) => {
            let function = outer_function(report.routine(context.holder).identity.symbol.as_str());
            let around = super::methods(report)
                .filter(|(_, routine, _)| outer_function(&routine.identity.symbol) == function);
            let mut boxes =
                around.flat_map(|(.., method)| &method.ir).flat_map(|ir| ir.marked(Mark::Capture));
            boxes.find_map(|line| line.place)
        }
        Origin::Branches => None,
    }
}
