//! How Julia prints types, expressions and the names that it generates.

pub mod expression;
mod plain;
pub mod signature;

use itertools::Itertools;

pub use plain::plain_type;

/// The module and the name in `Main.step` or `Base.+`. Saved IR gives no module.
pub fn split_module(symbol: &str) -> (Option<&str>, &str) {
    match symbol.rsplit_once('.') {
        Some((module, name)) if !name.is_empty() => (Some(module), name),
        _ => (None, symbol),
    }
}

/// The file of code from `julia -e`, and of much that Julia generates.
pub const NO_FILE: &str = "none";
/// The file of code from `include_string`, unless that is given a name.
pub const OF_STRINGS: &str = "string";

/// What a method's name says about where it is written.
#[derive(Debug, PartialEq)]
pub enum Generated<'n> {
    /// `#f##0` is in `f`. `#12` does not say.
    Closure(Option<&'n str>),
    /// `#f#12` holds the body of an `f` that has keyword arguments.
    KeywordBody(&'n str),
}

impl<'n> Generated<'n> {
    /// `name` has no module.
    pub fn of(name: &'n str) -> Option<Self> {
        let rest = name.strip_prefix('#')?.trim_start_matches('#');
        let (function, numbers) = rest.split_once('#').unwrap_or((rest, ""));
        Some(match function {
            _ if function.bytes().all(|byte| byte.is_ascii_digit()) => Generated::Closure(None),
            _ if numbers.starts_with('#') => Generated::Closure(Some(function)),
            _ if numbers.is_empty() => return None,
            _ => Generated::KeywordBody(function),
        })
    }
}

/// A function's name without its module, from a symbol or from IR, as in `Geo.:(var"#area#3")`.
pub fn function_name(text: &str) -> String {
    let name = signature::callee_name(&[text]);
    readable(split_module(&name).1)
}

/// The function that a method is written in, which for most is its own.
pub fn outer_function(symbol: &str) -> &str {
    let name = split_module(symbol).1;
    match Generated::of(name) {
        Some(Generated::Closure(Some(function)) | Generated::KeywordBody(function)) => function,
        _ => name,
    }
}

/// The types in `Tuple{typeof(f), A, B}`, the function's first.
pub fn signature_types(signature: &str) -> Vec<&str> {
    let list = signature.strip_prefix("Tuple{").and_then(|list| signature::split_list(list).ok());
    list.map_or(Vec::new(), |(types, _)| types)
}

/// `K` and `V` of `Dict{K, V}`.
pub fn type_parameters(text: &str) -> Vec<&str> {
    let list = text.split_once('{').and_then(|(_, list)| signature::split_list(list).ok());
    list.map_or(Vec::new(), |(types, _)| types)
}

/// A method's symbol as its author would say it, as far as the symbol alone tells.
pub fn readable(symbol: &str) -> String {
    let (module, name) = split_module(symbol);
    let qualified = |function| module.into_iter().chain([function]).join(".");
    match Generated::of(name) {
        Some(Generated::Closure(Some(function))) => format!("closure in {}", qualified(function)),
        Some(Generated::Closure(None)) => "closure".to_owned(),
        Some(Generated::KeywordBody("_")) => "callable object".to_owned(),
        Some(Generated::KeywordBody(function)) => qualified(function),
        // Precompiled code has a numbered C function for each such call.
        None if symbol.starts_with("tojlinvoke") => "Julia's runtime".to_owned(),
        None => symbol.to_owned(),
    }
}

/// `Point` of `Geo.Point{Float64}`.
pub fn type_name(text: &str) -> &str {
    split_module(text.split(['{', ' ']).next().unwrap_or(text)).1
}
