//! Names for Julia's methods that a reader can place and tell apart.

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use crate::model::julia_syntax::{Generated, plain_type, signature_types, split_module};
use crate::model::{Identity, Kind, Routine};
use crate::support::text::clip;

const TYPES_CHARS: usize = 40;

pub fn of(routines: &[Routine]) -> HashMap<Identity, Ustr> {
    let methods = routines.iter().filter(|routine| routine.kind() == Kind::Method);
    let methods = methods.unique_by(|method| method.identity);
    let mut names = methods.map(|method| (method, readable(&method.identity.symbol))).collect_vec();
    tell_apart(&mut names, argument_types);
    tell_apart(&mut names, |method| Some(format!(", line {}", method.place?.line)));
    names.into_iter().map(|(method, name)| (method.identity, name.into())).collect()
}

pub fn readable(symbol: &str) -> String {
    let (module, name) = split_module(symbol);
    let qualified = |function| module.into_iter().chain([function]).join(".");
    match Generated::of(name) {
        Some(Generated::Closure(Some(function))) => format!("closure in {}", qualified(function)),
        Some(Generated::Closure(None)) => {
            module.map_or("closure".to_owned(), |module| format!("closure in {module}"))
        }
        Some(Generated::KeywordBody(function)) => format!("{} with keywords", qualified(function)),
        None => symbol.to_owned(),
    }
}

/// Appends a `detail` to the names that several methods of one run have.
fn tell_apart(names: &mut [(&Routine, String)], detail: impl Fn(&Routine) -> Option<String>) {
    let key = |method: &Routine, name: &str| (method.input, name.to_owned());
    let counts = names.iter().map(|(method, name)| key(method, name)).counts();
    for (method, name) in names.iter_mut().filter(|(method, name)| counts[&key(method, name)] > 1) {
        name.extend(detail(method));
    }
}

fn argument_types(method: &Routine) -> Option<String> {
    if Generated::of(split_module(&method.identity.symbol).1).is_some() {
        return None;
    }
    let types = signature_types(method.identity.signature()?.as_str());
    let arguments = types.get(1..)?.iter().map(|text| plain_type(text)).join(", ");
    Some(format!("({})", clip(&arguments, TYPES_CHARS)))
}
