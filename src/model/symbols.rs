//! Readable names for Itanium, Rust, MSVC, OpenMP and SYCL symbols.

use std::fmt;

use cpp_demangle::DemangleOptions;
use msvc_demangler::DemangleFlags;

use super::{OpenMpSymbol, openmp};
use crate::support::{limits, text};

/// What optimizers append to the name of a copy.
const SUFFIXES: [&str; 10] = [
    ".llvm.",
    ".lto_priv.",
    ".cold",
    ".specialized.",
    ".__uniq.",
    ".constprop.",
    ".isra.",
    ".part.",
    ".internalized",
    "_$_internalized",
];
/// Names up to this long keep their template arguments in lists and charts.
const SHORT_NAME_BYTES: usize = 48;

/// Without parameters or suffix. Text that is not a symbol comes back unchanged.
pub fn qualified(symbol: &str) -> String {
    let (base, _) = split_suffix(symbol);
    demangle(base, false).unwrap_or_else(|| base.to_owned())
}

/// The qualified name, and one for lists and charts: without long template arguments, but with
/// the suffix.
pub fn names(symbol: &str) -> (String, String) {
    let symbol = without_cuda_prefix(symbol);
    let (base, suffix) = split_suffix(symbol);
    let mut qualified = qualified(symbol);
    // A SYCL kernel's name may be declared in place, deep inside a function and its lambdas.
    if symbol.starts_with("_ZTSZ") {
        let (function, last) = (qualified.split('(').next().unwrap_or(""), last_part(&qualified));
        qualified =
            if last.starts_with('{') { format!("{function}::{last}") } else { last.to_owned() };
    }
    let short = if qualified == base { base.to_owned() } else { shorten(&qualified) };
    // These only make a private name unique.
    let is_noise = [".llvm.", ".__uniq.", ".lto_priv."].iter().any(|it| suffix.starts_with(it));
    let suffix = if is_noise { "" } else { suffix };
    (qualified, short + suffix)
}

/// For a sentence about a profile. Its function may have no symbol, but only a name with all of its
/// template arguments, as an inlined one has where the debug information holds only lines.
pub fn in_a_sentence(function: &str) -> String {
    shorten(&names(function).1)
}

/// What follows the qualified name on a routine's own page: its parameters, then its suffix.
pub fn parameters(symbol: &str, qualified: &str) -> String {
    let (base, suffix) = split_suffix(without_cuda_prefix(symbol));
    let whole = demangle(base, true).unwrap_or_default();
    let parameters = whole.split_once(qualified).map_or("", |(_, parameters)| parameters);
    format!("{parameters} {suffix}").trim().to_owned()
}

/// A symbol of C or Fortran as its source has it. gfortran writes `__module_MOD_name`.
pub fn as_written(symbol: &str) -> &str {
    let function = openmp::without_region(symbol);
    function.split_once("_MOD_").filter(|_| symbol.starts_with("__")).map_or(function, |it| it.1)
}

/// `c<d::e>` of `a::b::c<d::e>`.
pub fn last_part(name: &str) -> &str {
    let mut depth = 0;
    let separator = name.as_bytes().windows(2).rposition(|pair| {
        depth += i32::from(matches!(pair[1], b'>' | b')' | b'}'))
            - i32::from(matches!(pair[1], b'<' | b'(' | b'{'));
        pair == b"::" && depth <= 0
    });
    separator.map_or(name, |at| &name[at + 2..])
}

pub fn is_lambda(name: &str) -> bool {
    let last = last_part(name);
    last.contains("{closure")
        || last.starts_with("operator()") && (name.contains("{lambda") || name.contains("::$_"))
}

/// rustc writes these for a `#[global_allocator]`. They have its line in the user's source, but they
/// are the allocator's code.
pub fn is_allocator_shim(symbol: &str) -> bool {
    let name = without_suffix(symbol);
    ["__rust_alloc", "__rust_alloc_zeroed", "__rust_realloc", "__rust_dealloc"]
        .iter()
        .any(|shim| name.ends_with(shim))
}

/// The same in every build of one source: no hashes, and no OpenMP device or inode numbers.
pub fn stable(symbol: &str) -> String {
    let symbol = without_cuda_prefix(symbol);
    let symbol = symbol.split(".llvm.").next().unwrap_or(symbol);
    match (OpenMpSymbol::parse(symbol), rustc_demangle::try_demangle(symbol)) {
        (Some(OpenMpSymbol { host, line, part }), _) => format!("{host}_l{line}{part}"),
        (_, Ok(path)) => format!("{path:#}"),
        _ => symbol.to_owned(),
    }
}

/// With `-rdc`, nvcc names a static function `__nv_static_LENGTH_TAG_SYMBOL`. The tag has a hash of the file's path.
fn without_cuda_prefix(symbol: &str) -> &str {
    let tagged = symbol.strip_prefix("__nv_static_").and_then(|rest| rest.split_once('_'));
    let rest =
        tagged.and_then(|(length, rest)| rest.get(length.parse().ok()?..)?.strip_prefix('_'));
    rest.unwrap_or(symbol)
}

/// For a copy that `target_clones` made for newer processors, such as `f.avx2`, the function's own symbol.
pub fn cloned_for_a_target(symbol: &str) -> Option<&str> {
    let (function, target) = symbol.split_once('.')?;
    let is_target = ["avx", "sse", "fma", "arch_", "_M"].iter().any(|it| target.starts_with(it));
    is_target.then_some(function)
}

/// The symbol of the function that a clone or a renamed copy was made from.
pub fn without_suffix(symbol: &str) -> &str {
    split_suffix(symbol).0
}

fn split_suffix(symbol: &str) -> (&str, &str) {
    if memchr::memchr2(b'.', b'$', symbol.as_bytes()).is_none() {
        return (symbol, "");
    }
    let known = SUFFIXES.iter().filter_map(|suffix| symbol.find(suffix));
    // Rust's legacy scheme writes `::` as `..`, and has one name with a dot: `{{vtable.shim}}`.
    let is_lone = |&at: &usize| {
        !symbol[..at].ends_with('.')
            && !["..", ".shim$"].iter().any(|it| symbol[at..].starts_with(it))
    };
    let is_mangled = symbol.starts_with("_Z") || symbol.starts_with("_R");
    let any_dot = symbol.match_indices('.').map(|(at, _)| at).filter(|_| is_mangled);
    let start = known.chain(any_dot).filter(|&at| at > 0).filter(is_lone).min();
    symbol.split_at(start.unwrap_or(symbol.len()))
}

fn demangle(symbol: &str, with_parameters: bool) -> Option<String> {
    if symbol.len() > limits::SYMBOL_BYTES {
        return None;
    }
    if let Some(OpenMpSymbol { host, line, part }) = OpenMpSymbol::parse(symbol) {
        let host = itanium(host, false).unwrap_or_else(|| host.to_owned());
        return Some(format!("{host}_l{line}{}", part.replace("_debug__", "")));
    }
    if symbol.starts_with('?') {
        let name_only = DemangleFlags::NAME_ONLY | DemangleFlags::NO_MS_KEYWORDS;
        let flags = DemangleFlags::llvm()
            | if with_parameters { DemangleFlags::COMPLETE } else { name_only };
        return msvc_demangler::demangle(symbol, flags).ok();
    }
    // Parameters may refer back to a module, so without it only the name is right.
    let in_module = || itanium(&without_modules(symbol).filter(|_| !with_parameters)?, false);
    rust(symbol).or_else(|| itanium(symbol, with_parameters)).or_else(in_module)
}

/// `_Z3hotv` of `_ZW1m3hotv`, since the demangler does not know the modules of C++20.
fn without_modules(symbol: &str) -> Option<String> {
    let mut rest = symbol.strip_prefix("_Z")?.trim_start_matches(['N', 'V', 'K', 'R', 'O', 'L']);
    let mut plain = symbol[..symbol.len() - rest.len()].to_owned();
    loop {
        let part = rest.trim_start_matches(['W', 'P']);
        let name = part.trim_start_matches(|it: char| it.is_ascii_digit());
        let Ok(length) = part[..part.len() - name.len()].parse::<usize>() else { break };
        let after = name.get(length..)?;
        if !rest.starts_with('W') {
            plain += &rest[..rest.len() - after.len()];
        }
        rest = after;
    }
    // A template's arguments may refer back too, and would then be read as other types.
    let refers_back = rest.starts_with('I') && text::pattern("S[0-9A-Z]*_").is_match(rest);
    (plain.len() + rest.len() < symbol.len() && !refers_back).then(|| plain + rest)
}

/// A legacy name is also valid Itanium, and only its hash says that it is Rust's.
fn rust(symbol: &str) -> Option<String> {
    let has_hash = symbol
        .len()
        .checked_sub(20)
        .and_then(|at| symbol.get(at..))
        .is_some_and(|end| end.starts_with("17h"));
    let is_rust = symbol.starts_with("_R") || symbol.starts_with("_ZN") && has_hash;
    Some(format!("{:#}", rustc_demangle::try_demangle(symbol).ok().filter(|_| is_rust)?))
}

fn itanium(symbol: &str, with_parameters: bool) -> Option<String> {
    // The demangler would also read a plain name such as `f` as a type.
    let parse = || cpp_demangle::Symbol::with_tail(symbol).ok();
    let (parsed, unread) = symbol.starts_with("_Z").then(parse)??;
    // It cannot read some of GCC's return types, such as that of `std::swap`, but the name comes first.
    if with_parameters && !unread.is_empty() {
        return None;
    }
    let options = DemangleOptions::new().no_return_type();
    let mut text = Bounded(String::new());
    parsed
        .structured_demangle(
            &mut text,
            &if with_parameters { options } else { options.no_params() },
        )
        .ok()?;
    // A SYCL kernel is named after a type's typeinfo name.
    Some(text.0.strip_prefix("typeinfo name for ").unwrap_or(&text.0).to_owned())
}

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > limits::DEMANGLED_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}

/// `std::vector<int, std::allocator<int> >::push_back` as `std::vector<…>::push_back`.
fn shorten(name: &str) -> String {
    if name.len() <= SHORT_NAME_BYTES {
        return name.to_owned();
    }
    let mut short = String::new();
    let mut depth = 0;
    let mut previous = ' ';
    for character in name.chars() {
        let after_operator =
            || short.trim_end_matches(['<', ' ']).ends_with("operator") && previous != ' ';
        // Rust's `<T as Trait>::f` starts with a bracket that holds no arguments.
        let opens = character == '<' && (depth > 0 || !short.is_empty() && !after_operator());
        match (opens, character, depth) {
            (true, ..) => depth += 1,
            (_, '>', 1..) if previous != '-' => {
                depth -= 1;
                short.push_str(if depth == 0 { "<…>" } else { "" });
            }
            (_, _, 0) => short.push(character),
            _ => {}
        }
        previous = character;
    }
    if depth == 0 { short.replace("__cxx11::", "") } else { name.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Expected names are llvm-cxxfilt's and llvm-undname's, less the parameters, hashes and modules.
    #[test]
    fn every_scheme_is_demangled() {
        for (symbol, qualified, rest) in [
            ("main", "main", ""),
            ("f", "f", ""),
            ("_ZNK4geom4GridIfE5traceEv", "geom::Grid<float>::trace", "() const"),
            ("_Z5scaleIfEvPT_S0_", "scale<float>", "(float*, float)"),
            ("_ZL3mixi.llvm.1234", "mix", "(int) .llvm.1234"),
            ("scramble.cold.1", "scramble", ".cold.1"),
            ("_GLOBAL__sub_I_gmock.cc", "_GLOBAL__sub_I_gmock.cc", ""),
            ("_ZN6slices4both17hefcecbb46c6d03afE", "slices::both", ""),
            (
                "_ZN29_$LT$a..cold$u20$as$u20$b$GT$1f17hefcecbb46c6d03afE.llvm.7",
                "<a::cold as b>::f",
                ".llvm.7",
            ),
            (
                "_ZN4core3ops8function6FnOnce40call_once$u7b$$u7b$vtable.shim$u7d$$u7d$17h030177abb6b24892E",
                "core::ops::function::FnOnce::call_once{{vtable.shim}}",
                "",
            ),
            ("_RNvCskBB6tVf1v4y_6slices4both", "slices::both", ""),
            ("?g@@YAHH@Z", "g", "(int)"),
            ("?size@Grid@geom@@QEBAHXZ", "geom::Grid::size", "(void) const"),
            ("_ZTS4FillIfE", "Fill<float>", ""),
            ("__omp_offloading_fe00_9e6658__Z4stepPd_l9", "step_l9", ""),
            ("_ZW1m3hotPKji", "hot", ""),
            ("_ZNK4geomW3libW4core4Grid5traceEv", "geom::Grid::trace", ""),
            ("_ZNKRW1m4Grid4sizeEv", "Grid::size &", ""),
            ("_ZW1m3sumIS_4GridEvT_", "_ZW1m3sumIS_4GridEvT_", ""),
            ("_Zjunk", "_Zjunk", ""),
            (
                "_ZSt4swapI3RecENSt9enable_ifIXsrSt6__and_IJSt6__not_ISt15__is_tuple_likeIT_EESt21is_move_constructibleIS5_ESt18is_move_assignableIS5_EEE5valueEvE4typeERS5_SF_",
                "std::swap<Rec>",
                "",
            ),
        ] {
            assert_eq!(names(symbol).0, qualified);
            assert_eq!(parameters(symbol, qualified), rest, "{symbol}");
        }
    }

    #[test]
    fn a_sentence_shortens_a_name_with_or_without_a_symbol() {
        let closure = "{closure#1}<(&str, alloc::borrow::Cow<str>), site::search::{closure_env#6}>";
        assert_eq!(in_a_sentence(closure), "{closure#1}<…>");
        assert_eq!(in_a_sentence("sum<f32>"), "sum<f32>");
        assert_eq!(
            in_a_sentence("_ZNSt6vectorIlSaIlEE9push_backERKl"),
            "std::vector<…>::push_back"
        );
    }

    #[test]
    fn only_template_arguments_are_shortened() {
        for (long, short) in [
            (
                "std::vector<std::pair<int, long>, std::allocator<int> >::push_back",
                "std::vector<…>::push_back",
            ),
            (
                "std::basic_ostream<char, std::char_traits<char> >::operator<<",
                "std::basic_ostream<…>::operator<<",
            ),
            ("std::operator<< <std::char_traits<char>, a_long_type_name>", "std::operator<< <…>"),
            (
                "<core::slice::Iter<fn() -> u8> as core::iter::Iterator>::fold",
                "<core::slice::Iter<…> as core::iter::Iterator>::fold",
            ),
        ] {
            assert_eq!(shorten(long), short);
        }
    }
}
