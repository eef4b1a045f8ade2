//! Finds the routines that a profiler's name for a function can mean.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use ustr::Ustr;

use crate::analyze::Report;
use crate::model::symbols;
use crate::model::{CallKind, Identity, Metric};

/// From the strictest match to the loosest.
#[derive(Default)]
pub struct Matcher {
    by_symbol: HashMap<Ustr, Vec<Candidate>>,
    by_name: HashMap<String, Vec<Candidate>>,
    by_bare_name: HashMap<String, Vec<Candidate>>,
    /// The bare names of functions that were inlined somewhere.
    inlined: HashSet<String>,
}

/// A routine, and whether the records show code of its own.
type Candidate = (Identity, bool);

pub struct Match {
    /// Several if the name cannot tell overloads, instantiations or static functions apart.
    pub routines: Vec<Identity>,
    pub has_code: bool,
    pub was_inlined: bool,
    pub bare_name: Ustr,
}

impl Matcher {
    pub fn new(report: &Report) -> Self {
        let mut matcher = Matcher::default();
        let mut inlined = HashSet::default();
        for routine in report.routines.iter().filter(|routine| routine.is_on_cpu()) {
            let candidate = (routine.identity, routine.metrics.has(Metric::Instructions));
            let name = plain(&report.names.qualified(routine.identity.symbol));
            matcher.by_symbol.entry(routine.identity.symbol).or_default().push(candidate);
            matcher.by_bare_name.entry(bare(&name)).or_default().push(candidate);
            matcher.by_name.entry(name).or_default().push(candidate);
            let calls = routine.calls.iter().filter(|call| call.kind == CallKind::Inlined);
            inlined.extend(calls.filter_map(|call| Some(call.callee.routine()?.symbol)));
        }
        matcher.inlined = inlined
            .into_iter()
            .map(|symbol| bare(&plain(&report.names.qualified(symbol))))
            .collect();
        matcher
    }

    pub fn find(&self, frame: Ustr) -> Match {
        let name = plain(&symbols::qualified(&frame));
        let bare_name = bare(&name);
        let candidates = (self.by_symbol.get(&frame))
            .or_else(|| self.by_name.get(&name))
            .or_else(|| self.by_bare_name.get(&bare_name));
        let candidates = candidates.into_iter().flatten().max_set_by_key(|(_, has_code)| *has_code);
        Match {
            has_code: candidates.iter().any(|(_, has_code)| *has_code),
            routines: candidates.iter().map(|(identity, _)| *identity).unique().collect(),
            was_inlined: self.inlined.contains(&bare_name),
            bare_name: bare_name.into(),
        }
    }
}

pub fn bare_name(symbol: Ustr) -> Ustr {
    bare(&plain(&symbols::qualified(&symbol))).into()
}

/// A demangled name without what demanglers disagree on: return type, parameters, spaces and hash.
fn plain(name: &str) -> String {
    let name = name.split(" [clone ").next().unwrap_or(name).replace("(anonymous namespace)::", "");
    let is_hash =
        |hash: &str| hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
    let name =
        name.rsplit_once("::h").filter(|(_, hash)| is_hash(hash)).map_or(&*name, |(path, _)| path);
    let name = name.trim_end_matches([' ', '&']).trim_end_matches(" const");
    let name = match last_outside_brackets(name, '(').filter(|_| name.ends_with(')')) {
        Some(parameters) if !name[..parameters].ends_with("operator") => &name[..parameters],
        _ => name,
    };
    let start = last_outside_brackets(name.split("operator").next().unwrap_or(name), ' ');
    name[start.map_or(0, |space| space + 1)..].replace(' ', "")
}

fn last_outside_brackets(name: &str, wanted: char) -> Option<usize> {
    let mut depth = 0;
    name.rfind(|character| {
        depth += i32::from(matches!(character, ')' | '>' | '}' | ']'));
        depth -= i32::from(matches!(character, '(' | '<' | '{' | '['));
        character == wanted && depth == 0
    })
}

/// Without template arguments and tags. Rust's `<T as Trait>::f` keeps its outer brackets.
fn bare(name: &str) -> String {
    let outer = i32::from(name.starts_with('<'));
    let mut depth = 0;
    let kept = name.chars().filter(|character| {
        depth += i32::from(matches!(character, '<' | '['));
        let is_kept = depth <= outer;
        depth -= i32::from(matches!(character, '>' | ']'));
        is_kept
    });
    let kept: String = kept.collect();
    // The bracket of `operator<` never closes.
    if depth == 0 { kept } else { name.to_owned() }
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
            ("scramble", "scramble.isra.0"),
        ] {
            assert_eq!(bare_name(symbol.into()), bare_name(spelled.into()), "{spelled}");
        }
        assert_ne!(bare_name("a::operator<".into()), bare_name("a::operator<<".into()));
        assert_ne!(bare_name("<a as b>::next".into()), bare_name("<c as b>::next".into()));
    }
}
