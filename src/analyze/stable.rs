//! Names without the numbers that a compiler hands out anew in each build.

use std::sync::LazyLock;

use regex::Regex;
use xxhash_rust::xxh3::xxh3_64;

use crate::model::{OpenMpSymbol, openmp, symbols};
use crate::support::text::pattern;

/// Julia's `#3`, Rust's `{closure#3}`, and C++'s `{lambda()#3}`, `$_3` and `'lambda3'`.
pub fn without_closure_numbers(name: &str) -> String {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(#|\$_|'lambda)\d+"));
    NUMBER.replace_all(name, "$1").into_owned()
}

/// Without the numbers in a namespace that names a release or the architectures of a build, as in
/// `cub::CUB_300001_SM_800_900::`, `absl::lts_20240116::`, `icu_72::`, `fmt::v10::` or `std::__1::`.
pub fn without_versions(name: &str) -> String {
    static VERSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)\b(v|[A-Za-z_]*_v?)\d\w*::"));
    VERSION.replace_all(name, "$1::").into_owned()
}

pub fn may_be_closure(name: &str) -> bool {
    name.contains(['#', '$', '{', '\''])
}

/// Turns `f<int>: Cause` into `f: Cause`, so that all instantiations of `f` have one key.
fn without_type_arguments(name: &str) -> String {
    match name.split_once('<').zip(name.rsplit_once('>')) {
        Some(((start, _), (_, end))) if !start.is_empty() => [start, end].concat(),
        _ => name.to_owned(),
    }
}

/// For the key of a finding's topic, or a part of it.
pub fn stable_about(about: &str) -> String {
    let about = stable(openmp::without_region_number(about));
    without_type_arguments(&without_closure_numbers(&about))
}

pub fn stable(symbol: &str) -> String {
    match OpenMpSymbol::parse(symbol) {
        Some(OpenMpSymbol { host, part, .. }) => format!("{host}_l{part}"),
        None => symbols::stable(symbol.split(".__uniq.").next().unwrap_or(symbol)),
    }
}

/// A digest of a symbol that is the same in every build. Baselines store it.
pub fn callee_key(symbol: &str) -> u32 {
    xxh3_64(stable(symbol).as_bytes()) as u32
}
