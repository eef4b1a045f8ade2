//! Types as people write them. Julia's runtime spells `Vector{Any}` as `Array{Any, 1}`.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::signature::split_list;
use super::{Generated, split_module};
use crate::support::text::pattern;

/// A longer type is left as it is, which also bounds the recursion.
const LONGEST: usize = 1000;
/// Base exports these, so no program needs to qualify them.
const EXPORTED: &str = "AbstractDict AbstractSet BitArray Complex Dict IdDict IOContext IOStream Irrational \
    Missing Rational Regex RegexMatch Set StepRange SubArray SubString UnitRange";

static MAIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bMain\."));

pub fn plain_type(text: &str) -> String {
    if let Some(plain) = closure(text).or_else(|| character(text)) {
        return plain;
    }
    let split = text.split_once('{').filter(|_| text.len() <= LONGEST);
    let Some((name, list)) = split else { return plain_name(text) };
    let Ok((parameters, length)) = split_list(list) else { return plain_name(text) };
    let bounds = &list[length..];
    let is_free = |parameter: &&str| bounds.split(" where ").any(|bound| bound == *parameter);
    let (name, parameters) = match (name, &parameters[..]) {
        ("Base.GenericIOBuffer", [_]) => return "IOBuffer".to_owned(),
        ("Array", [element, "1"]) => ("Vector", std::slice::from_ref(element)),
        ("Array", [element, "2"]) => ("Matrix", std::slice::from_ref(element)),
        other => other,
    };
    if !bounds.is_empty() && parameters.iter().all(is_free) {
        return plain_name(name);
    }
    let parameters = parameters.iter().map(|parameter| plain_type(parameter)).join(", ");
    format!("{}{{{parameters}}}{bounds}", plain_name(name))
}

/// The runtime prints `'d'` as `Char(0x64000000)`: its UTF-8 bytes from the left, which is no valid call.
fn character(text: &str) -> Option<String> {
    let digits = text.strip_prefix("Char(0x")?.strip_suffix(')')?;
    let bytes = u32::from_str_radix(digits, 16).ok()?.to_be_bytes();
    Some(format!("{:?}", std::str::from_utf8(&bytes).ok()?.chars().next()?))
}

fn plain_name(name: &str) -> String {
    let exported =
        name.strip_prefix("Base.").filter(|it| EXPORTED.split(' ').any(|own| own == *it));
    MAIN.replace_all(exported.unwrap_or(name), "").into_owned()
}

/// For the type of a closure, such as `Geo.var"#area##0#area##1"{Float64}`.
fn closure(text: &str) -> Option<String> {
    let name = text.split('{').next().filter(|name| !name.contains('('))?;
    let generated = split_module(name).1.strip_prefix("var\"")?.strip_suffix('"')?;
    Some(match Generated::of(generated)? {
        Generated::Closure(Some(function)) => format!("closure in {function}"),
        Generated::Closure(None) => "closure".to_owned(),
        // The type of an inner function that has a name is spelled like a keyword body.
        Generated::KeywordBody(function) => format!("closure {function}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_reads_as_it_is_written() {
        for (printed, written) in [
            ("Array{Array{Any, 1}, 2}", "Matrix{Vector{Any}}"),
            ("Base.Dict{String, Main.Token}", "Dict{String, Token}"),
            ("Base.RefValue{Int64}", "Base.RefValue{Int64}"),
            ("Array{T, 1} where T", "Vector"),
            ("Array{T, 1} where T<:Real", "Vector{T} where T<:Real"),
            ("Base.GenericIOBuffer{Memory{UInt8}}", "IOBuffer"),
            (r##"Geo.var"#area##0#area##1"{Float64}"##, "closure in area"),
            ("Main.AppMain.Point", "AppMain.Point"),
            ("Base.Val{Char(0x64000000)}", "Base.Val{'d'}"),
            ("Tuple{}", "Tuple{}"),
            ("Cut{Int", "Cut{Int"),
        ] {
            assert_eq!(plain_type(printed), written);
        }
    }
}
