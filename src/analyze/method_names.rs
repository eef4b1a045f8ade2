//! Names for Julia's methods that read as their author wrote them, and can be told apart.

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use crate::model::julia_syntax::signature::callee_name;
use crate::model::julia_syntax::{
    Generated, plain_type, readable, signature_types, split_module, type_name, type_parameters,
};
use crate::model::{Identity, Kind, Place, Routine};
use crate::support::text::clip;

const TYPES_CHARS: usize = 40;
const KEYWORD_CALL: &str = "typeof(Core.kwcall)";

pub fn of(routines: &[Routine]) -> HashMap<Identity, Ustr> {
    let methods = routines.iter().filter(|routine| routine.kind() == Kind::Method);
    let methods = methods.unique_by(|method| method.identity).collect_vec();
    let placed = methods.iter().filter_map(|method| Some((start(method)?, *method)));
    let on_one_line = placed.into_group_map();
    let named = methods.iter().map(|method| {
        let siblings = start(method).and_then(|place| on_one_line.get(&place));
        (*method, name(method, siblings.map_or(&[], Vec::as_slice)))
    });
    let mut names = named.collect_vec();
    tell_apart(&mut names, argument_types);
    tell_apart(&mut names, |method| Some(format!(", line {}", start(method)?.line)));
    let with_roles = names.into_iter().map(|(method, name)| (method.identity, name.whole().into()));
    with_roles.collect()
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Name {
    function: String,
    /// What a method that Julia made for keyword arguments does.
    role: &'static str,
}

impl Name {
    fn whole(self) -> String {
        self.function + self.role
    }
}

fn start(method: &Routine) -> Option<Place> {
    method.place.filter(|place| place.line > 0)
}

fn generated(method: &Routine) -> Option<Generated<'static>> {
    Generated::of(split_module(method.identity.symbol.as_str()).1)
}

/// Julia makes three methods of one that has keyword arguments, all on its line. The one with the
/// author's code gets the plain name, and the two that lead to it say so.
fn name(method: &Routine, siblings: &[&Routine]) -> Name {
    let is_body = |it: &&Routine| matches!(generated(it), Some(Generated::KeywordBody(_)));
    let function = match (generated(method), start(method)) {
        (Some(Generated::Closure(None)), Some(place)) => {
            Some(format!("closure at {}", place.short()))
        }
        (Some(Generated::KeywordBody("_")), _) => siblings.iter().find_map(|it| callable(it)),
        _ => callable(method).or_else(|| extended(method)),
    };
    let role = match generated(method) {
        Some(Generated::KeywordBody(_)) => "",
        _ if types(method).first() == Some(&KEYWORD_CALL) => " (sorts keywords)",
        None if siblings.iter().any(is_body) => " (fills in keywords)",
        _ => "",
    };
    Name { function: function.unwrap_or_else(|| readable(&method.identity.symbol)), role }
}

/// `(::Poly)`, for a method that is called on an object and has the name of its type.
fn callable(method: &Routine) -> Option<String> {
    let symbol = method.identity.symbol.as_str();
    let called = *positional_types(method).first()?;
    let is_object = !called.starts_with("typeof(") && type_name(called) == split_module(symbol).1;
    is_object.then(|| format!("(::{symbol})"))
}

/// `Base.+`, for a method that one module adds to the function of another.
fn extended(method: &Routine) -> Option<String> {
    let types = positional_types(method);
    let function = callee_name(&types);
    let is_its = split_module(&function).1 == split_module(&method.identity.symbol).1;
    (is_its && !method.library && types.first()?.starts_with("typeof(")).then_some(function)
}

fn types(method: &Routine) -> Vec<&'static str> {
    method.identity.signature().map_or(Vec::new(), |signature| signature_types(signature.as_str()))
}

/// The function's type and its arguments', without what Julia puts before them for keywords.
fn positional_types(method: &Routine) -> Vec<&'static str> {
    let mut types = types(method);
    let start = match generated(method) {
        Some(Generated::KeywordBody(function)) => types.iter().position(|it| {
            let own = it.strip_prefix("typeof(").and_then(|it| it.strip_suffix(')'));
            own.is_some_and(|own| split_module(own).1 == function)
        }),
        _ if types.first() == Some(&KEYWORD_CALL) => Some(2),
        _ => Some(0),
    };
    types.split_off(start.unwrap_or(usize::MAX).min(types.len()))
}

/// Appends a `detail` to the names that several methods of one run have.
fn tell_apart(names: &mut [(&Routine, Name)], detail: impl Fn(&Routine) -> Option<String>) {
    let key = |method: &Routine, name: &Name| (method.input, name.clone());
    let counts = names.iter().map(|(method, name)| key(method, name)).counts();
    for (method, name) in names.iter_mut().filter(|(method, name)| counts[&key(method, name)] > 1) {
        name.function.extend(detail(method));
    }
}

fn argument_types(method: &Routine) -> Option<String> {
    if matches!(generated(method), Some(Generated::Closure(_))) {
        return None;
    }
    let own_module = split_module(&method.identity.symbol).0.map(|module| format!("{module}."));
    let arguments = positional_types(method).get(1..)?.iter().map(|it| argument(it)).join(", ");
    let arguments = own_module.map_or(arguments.clone(), |own| arguments.replace(&own, ""));
    Some(format!("({})", clip(&arguments, TYPES_CHARS)))
}

/// The runtime prints a row of equal types as `Vararg{Any, 4}`.
fn argument(text: &str) -> String {
    match (type_name(text), &type_parameters(text)[..]) {
        ("Vararg", [each, count]) if let Ok(count) = count.parse::<u8>() => {
            std::iter::repeat_n(plain_type(each), count.into()).join(", ")
        }
        ("Vararg", [each, ..]) => format!("{}...", plain_type(each)),
        _ => plain_type(text).split(" where ").next().unwrap_or_default().to_owned(),
    }
}
