//! Gives each function of the source one number, however the debug information names its copies.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use regex::Regex;
use ustr::Ustr;

use super::SourceFunction;
use crate::analyze::Program;
use crate::analyze::stable::without_closure_numbers;
use crate::model::{OrderedMap, Place, openmp, spelling, symbols};
use crate::support::text::pattern;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    file: Ustr,
    name: Ustr,
    /// A constructor that the compiler wrote has the name of those that the user wrote.
    is_generated: bool,
    /// The closures of one function share a name, and only their first lines tell them apart.
    closure_line: Option<u32>,
}

pub struct Functions<'p> {
    program: &'p Program,
    /// The lines that were seen of each.
    found: OrderedMap<Key, BTreeSet<u32>>,
    /// The answers so far, by what the debug information says: a name, a file and a line.
    known: HashMap<(Ustr, Ustr, u32), usize>,
    names: HashMap<Ustr, Ustr>,
    /// By file and last name, those found that have more of a name than that.
    qualified: HashMap<(Ustr, &'static str), BTreeSet<Ustr>>,
    lines_of_types: HashMap<(Ustr, u32), bool>,
}

/// See [`SourceFunction::name`].
pub fn name_of(symbol: Ustr) -> Ustr {
    // A local class or a lambda has its function's parameters in its name.
    static PARAMETERS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\([^()]+\)::"));
    // To its author, a parallel region is a part of its function.
    let symbol = openmp::without_region(&symbol);
    // GCC calls a lambda's destructor `~<lambda>`, which is no template.
    let bare = spelling::bare(&symbol.replace("~<lambda>", "~{lambda}"));
    let bare = bare.replace(")const::", ")::");
    // Rust writes `f::<T>`, which leaves its colons behind.
    let bare = PARAMETERS.replace_all(&bare, "::").replace("::::", "::");
    let bare =
        bare.replace("operatornew", "operator new").replace("operatordelete", "operator delete");
    without_closure_numbers(bare.trim_end_matches("::")).into()
}

/// `f` of `a::b::f`.
pub fn last_name(name: Ustr) -> &'static str {
    symbols::last_part(name.as_str())
}

impl<'p> Functions<'p> {
    pub fn new(program: &'p Program) -> Self {
        let (found, known, names, qualified, lines_of_types) = Default::default();
        Functions { program, found, known, names, qualified, lines_of_types }
    }

    /// The function that has a line. `name` is its symbol, or with only line tables its last name.
    pub fn at(&mut self, name: Ustr, place: Place) -> usize {
        if let Some(index) = self.known.get(&(name, place.file, place.line)) {
            return *index;
        }
        let whole_name = self.whole_name(name, place);
        if last_name(whole_name) != whole_name.as_str() {
            self.qualified
                .entry((place.file, last_name(whole_name)))
                .or_default()
                .insert(whole_name);
        }
        let is_generated = self.is_of_a_type(place);
        let closure_line = self.program.first_line_of_closure(last_name(whole_name), place);
        let key = Key { file: place.file, name: whole_name, is_generated, closure_line };
        let entry = self.found.entry(key);
        let index = entry.index();
        entry.or_default().insert(place.line);
        self.known.insert((name, place.file, place.line), index);
        index
    }

    fn whole_name(&mut self, name: Ustr, place: Place) -> Ustr {
        // Fortran's symbols, its debug information and its parallel regions each spell a name their own way.
        let source = self.program.text_of(place.file);
        if let Some(procedure) = source.as_ref().and_then(|text| text.procedure_around(place.line))
        {
            return Ustr::from(&procedure.name);
        }
        let given = self.name_of(name);
        if last_name(given) != given.as_str() {
            return given;
        }
        let declared = self.program.declared_above(name, place).next();
        match declared {
            Some((_, identity)) => self.name_of(identity.symbol),
            None => self.found_around(name, place).unwrap_or(given),
        }
    }

    /// Whether a line defines only a type, so that its code is the compiler's own.
    pub fn is_of_a_type(&mut self, place: Place) -> bool {
        let source = || self.program.text_of(place.file);
        let look = || source().is_some_and(|text| text.defines_only_a_type(place.line));
        *self.lines_of_types.entry((place.file, place.line)).or_insert_with(look)
    }

    /// The whole name of a function that was seen already, and whose text holds this line too.
    fn found_around(&self, last: Ustr, place: Place) -> Option<Ustr> {
        let namesakes = self.qualified.get(&(place.file, last.as_str()))?;
        let own = self.program.text_of(place.file)?.lines_of_definition(place.line, &last)?;
        let closure_line = self.program.first_line_of_closure(&last, place);
        let is_here = |&name: &Ustr| {
            let key = Key { file: place.file, name, is_generated: false, closure_line };
            let lines = self.found.get(&key);
            lines.is_some_and(|lines| lines.range(own.clone()).next().is_some())
        };
        namesakes.iter().copied().find(is_here)
    }

    pub fn name_of(&mut self, symbol: Ustr) -> Ustr {
        *self.names.entry(symbol).or_insert_with(|| name_of(symbol))
    }

    /// By file and line, the function that has it.
    pub fn lines(&self) -> HashMap<(Ustr, u32), usize> {
        let functions = self.found.iter().enumerate();
        let lines = functions.flat_map(|(index, (key, lines))| {
            lines.iter().map(move |line| ((key.file, *line), index))
        });
        lines.collect()
    }

    pub fn finish(self) -> Vec<SourceFunction> {
        let found = self.found.into_iter().collect_vec().into_par_iter();
        found.map(|(key, lines)| describe(key, &lines, self.program)).collect()
    }
}

fn describe(key: Key, lines: &BTreeSet<u32>, program: &Program) -> SourceFunction {
    let Key { file, name, is_generated, closure_line } = key;
    let source = program.text_of(file).filter(|_| !is_generated);
    let texts = source.map_or(Vec::new(), |text| text.digests_of(lines, last_name(name)));
    let first = texts.first().map(|digest| &digest.line).or(lines.range(1..).next());
    let first = Place { file, line: first.copied().unwrap_or(0), column: 0 };
    let declared = program.declared_above(last_name(name).into(), first).next();
    let declared = declared.filter(|(line, _)| *line > 0);
    let start = closure_line.or(declared.map(|(line, _)| line));
    let place = Place { line: start.unwrap_or(first.line), ..first };
    SourceFunction {
        name,
        place,
        is_generated,
        texts: texts.into_iter().map(|digest| digest.value).sorted().dedup().collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::name_of;

    #[test]
    fn a_lambdas_destructor_has_a_readable_name() {
        assert_eq!(name_of("~<lambda>".into()), "~{lambda}");
        let of_clang = "_ZZ7lookupsRKSt6vectorIiSaIiEEEN3$_0D2Ev";
        assert_eq!(name_of(of_clang.into()), "lookups::$_::~$_");
    }
}
