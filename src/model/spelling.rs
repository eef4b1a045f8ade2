//! Profilers spell one function's name in many ways. These forms are the same for all of them.

use std::borrow::Cow;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use super::symbols;
use crate::support::text::pattern;

/// A number among a template's arguments, with its type: `(char)97`, `300ul`, or Rust's `4usize`
/// and `4: usize`.
static TYPED_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let suffix = r"(?i:ull|ul|ll|u|l)|(: )?[iu](size|\d+)";
    pattern(&format!(r"([<,] ?)(?:\([^()]*\))?(-?\d+)(?:{suffix})?\b"))
});
/// What tells two crates of one name apart.
static CRATE_HASH: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[[0-9a-f]{1,16}\]::"));

/// The digits of the hash that ends a name in Rust's legacy scheme.
const HASH_DIGITS: usize = 16;

/// perf may read a legacy Rust symbol as C++, which leaves `a::b$LT$T$GT$::h0123…`. That is made
/// a symbol again. Any other name comes back unchanged.
pub fn from_profiler(name: &str) -> String {
    let is_half_demangled = without_hash(name).is_some()
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_$.:".contains(&byte));
    if !is_half_demangled {
        return name.to_owned();
    }
    let parts: String = name.split("::").map(|part| format!("{}{part}", part.len())).collect();
    format!("_ZN{parts}E")
}

fn without_hash(name: &str) -> Option<&str> {
    let (path, hash) = name.rsplit_once("::h")?;
    (hash.len() == HASH_DIGITS && hash.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(path)
}

/// Rust's newer symbols spell a type's own method `<a::T>::f`, and its legacy ones `a::T::f`. This gives
/// the second. Any other name comes back unchanged, as does `<T as Trait>::f`.
pub fn without_type_brackets(name: &str) -> Cow<'_, str> {
    // A slice, a pointer or `dyn` needs its brackets.
    let is_path = |rest: &&str| {
        rest.starts_with(|it: char| it.is_alphabetic() || it == '_') && !rest.starts_with("dyn ")
    };
    let Some(rest) = name.strip_prefix('<').filter(is_path) else { return name.into() };
    let mut depth = 1;
    let end = with_only_brackets(rest).find(|character| {
        depth += opens(character);
        depth == 0
    });
    match end.and_then(|end| Some((&rest[..end], rest[end..].strip_prefix('>')?))) {
        Some((own, method)) if !own.contains(" as ") && method.starts_with("::") => {
            format!("{own}{method}").into()
        }
        _ => name.into(),
    }
}

/// A demangled name without what demanglers disagree on: return type, parameters, spaces, hashes, and
/// the types of numbers.
pub fn plain(name: &str) -> String {
    let name = symbols::qualified(name);
    let name =
        name.split(" [clone ").next().unwrap_or(&name).replace("(anonymous namespace)::", "");
    let name = TYPED_NUMBER.replace_all(without_hash(&name).unwrap_or(&name), "$1$2");
    let name = CRATE_HASH.replace_all(&name, "::");
    let name = without_type_brackets(&name);
    // A lambda's name starts with the whole signature of the method that it is in.
    let name = name.replace(" const::", "const::");
    let name = name.trim_end_matches([' ', '&']).trim_end_matches(" const");
    let name = match last_outside_brackets(name, '(').filter(|_| name.ends_with(')')) {
        Some(parameters) if !name[..parameters].ends_with("operator") => &name[..parameters],
        _ => name,
    };
    let start = last_outside_brackets(before_own_operator(name), ' ');
    // The spaces of Rust's `<T as Trait>` are the same in every spelling.
    let sides = name[start.map_or(0, |space| space + 1)..].split(" as ");
    sides.map(|side| side.replace(' ', "")).join(" as ")
}

/// The same text, with `_` for each `<` and `>` that is part of an operator and no bracket.
pub fn with_only_brackets(name: &str) -> Cow<'_, str> {
    static OPERATOR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\boperator ?(<=>|<<?|>>?)|->"));
    OPERATOR.replace_all(name, |found: &Captures| found[0].replace(['<', '>'], "_"))
}

/// An operator's name may have a space, as `operator new` has. One among a template's arguments does not count.
fn before_own_operator(name: &str) -> &str {
    if !name.contains("operator") {
        return name;
    }
    let (masked, mut depth) = (with_only_brackets(name), 0);
    let own = masked.char_indices().find(|&(at, character)| {
        depth += opens(character);
        depth == 0 && masked[at..].starts_with("operator")
    });
    own.map_or(name, |(at, _)| &name[..at])
}

fn last_outside_brackets(name: &str, wanted: char) -> Option<usize> {
    let mut depth = 0;
    with_only_brackets(name).rfind(|character| {
        depth -= opens(character);
        character == wanted && depth == 0
    })
}

/// 1 for a bracket that opens, and -1 for one that closes.
fn opens(character: char) -> i32 {
    i32::from("(<{[".contains(character)) - i32::from(")>}]".contains(character))
}

/// Without template arguments and tags. Rust's `<T as Trait>::f` keeps its outer brackets.
pub fn bare(name: &str) -> String {
    let name = plain(name);
    let outer = i32::from(name.starts_with('<'));
    let (mut depth, mut previous) = (0, ' ');
    let kept = name.chars().filter(|character| {
        let is_arrow = std::mem::replace(&mut previous, *character) == '-' && *character == '>';
        depth += i32::from(matches!(character, '<' | '['));
        let is_kept = depth <= outer;
        depth -= i32::from(matches!(character, '>' | ']') && !is_arrow);
        is_kept
    });
    let kept: String = kept.collect();
    // The bracket of `operator<` never closes.
    if depth == 0 { kept } else { name }
}

/// Whether it is a lambda, or a method of a class that is defined in a function, as in `f(int)::S::g`.
pub fn is_local(name: &str) -> bool {
    let has_function_as_scope = || {
        let scopes = bare(name);
        scopes.contains(")::") || scopes.contains(")const::")
    };
    // This is asked of many inlined functions, and few names have a bracket.
    symbols::is_lambda(name) || name.contains(')') && has_function_as_scope()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The spellings are those of perf, c++filt and rustfilt.
    #[test]
    fn a_profilers_spelling_meets_the_symbols() {
        for (symbol, spelled) in [
            ("_ZN3dsp6energyIfEET_PKS1_i", "dsp::energy<float>"),
            ("_ZN3dsp6energyIfEET_PKS1_i", "float dsp::energy<float>(float const*, int)"),
            ("_ZNK4geom4GridIfE5traceEv", "geom::Grid<float>::trace() const"),
            ("_ZN12_GLOBAL__N_13mixEi", "(anonymous namespace)::mix(int) [clone .cold]"),
            ("_ZNK1aclEi", "a::operator()(int) const"),
            ("_ZNK1aclEi", "a::operator()"),
            ("_ZN6slices4both17hefcecbb46c6d03afE", "slices::both::hefcecbb46c6d03af"),
            ("_RNvCskBB6tVf1v4y_6slices4both", "slices[efcecbb46c6d03af]::both"),
            ("_ZN3app3Acc3sum17hefcecbb46c6d03afE", "<app::Acc<fn() -> u8>>::sum"),
            ("scramble", "scramble.isra.0"),
        ] {
            assert_eq!(bare(symbol), bare(spelled), "{spelled}");
        }
        assert_ne!(bare("a::operator<"), bare("a::operator<<"));
        assert_eq!(bare("<a<u8, u8> as b>::next"), "<a as b>::next");
        assert_ne!(bare("<a as b>::next"), bare("<c as b>::next"));
    }

    #[test]
    fn an_operator_in_a_lambdas_name_does_not_cut_the_name() {
        for lambda in [
            "f()::{lambda()#1}::operator()() const::{lambda()#2}",
            "A::operator<(int)::{lambda()#1}",
        ] {
            let each = |count| plain(&format!("void each<{count}, {lambda}>(int)"));
            assert!(each(2).starts_with("each<2,"), "{}", each(2));
            assert_eq!(each(2), plain(&format!("each<2, {lambda}>")));
            assert_ne!(each(2), each(4));
        }
        let of_method = |method| bare(&format!("A::{method}() const::{{lambda()#1}}::operator()"));
        assert_ne!(of_method("size"), of_method("sum"));
        assert_ne!(of_method("size"), bare("A::size()::{lambda()#1}::operator()"));
        assert_eq!(
            plain("void solve<add_operator>(linear_operator<float>)"),
            "solve<add_operator>"
        );
        assert_eq!(plain("void* operator new<A>(unsigned long)"), "operatornew<A>");
    }

    #[test]
    fn a_templates_number_is_the_same_with_any_type() {
        for (symbol, spelled) in [
            ("_ZN1RIdLj300EE1fEv", "R<double, 300u>::f"),
            ("_Z1gILln3EEiv", "int g<-3l>()"),
            ("_Z1hILy5ELm6EEiv", "h<5ull, 6ul>"),
            ("_Z2ucILh200EEiv", "uc<(unsigned char)200>"),
            ("_Z2enIL1E1EEiv", "en<(E)1>"),
            ("_RINvCskBB6tVf1v4y_1a1fKj4_EB2_", "a[efcecbb46c6d03af]::f::<4: usize>"),
            ("_RINvCskBB6tVf1v4y_1a1fKj4_EB2_", "a::f::<4usize>"),
        ] {
            assert_eq!(plain(symbol), plain(spelled));
        }
        assert_ne!(plain("R<double, 300u>::f"), plain("R<double, 30u>::f"));
        assert_ne!(plain("f<vec2u>"), plain("f<vec2>"));
    }

    #[test]
    fn a_method_of_a_class_in_a_function_is_local() {
        assert!(is_local("work(std::vector<float> const&)::Stats::~Stats"));
        assert!(is_local("sum<int>(int)::Step::run"));
        assert!(is_local("Grid::trace() const::Step::run"));
        assert!(!is_local("(anonymous namespace)::Stats::~Stats"));
        assert!(!is_local("apply<main()::Step>"));
    }
}
