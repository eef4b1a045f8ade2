//! Every symbol of a report, demangled once.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;
use ustr::Ustr;

use super::{method_names, namesakes};
use crate::model::symbols;
use crate::model::{Finality, Identity, Kind, Routine, Subject};
use crate::support::paths;

#[derive(Clone, Copy)]
struct Name {
    qualified: Ustr,
    short: Ustr,
    /// The same before it was told from its namesakes, so that no other name affects it.
    plain: Ustr,
}

/// By symbol, and for Julia's methods, of which many have one symbol, by identity.
pub struct Names(HashMap<Ustr, Name>, HashMap<Identity, Ustr>);

impl Names {
    pub fn of(routines: &[Routine]) -> Self {
        let compiled = routines.par_iter().filter(|routine| routine.kind() != Kind::Method);
        let symbols = compiled.fold(HashSet::default, |mut symbols, routine| {
            let values = routine
                .remarks
                .iter()
                .flat_map(|remark| remark.message.args())
                .map(|arg| arg.value);
            symbols.extend(values.filter(|value| value.starts_with(['_', '?'])));
            symbols.extend(
                routine.calls.iter().filter_map(|call| Some(call.callee.routine()?.symbol)),
            );
            let frames = routine.hints().iter().flat_map(|hint| &hint.frames);
            symbols.extend(frames.filter_map(|frame| frame.function));
            // A binary's chart has functions that no call or remark names.
            let charts = routine.trees.iter().filter(|_| routine.finality() != Finality::Said);
            let frames =
                charts.flat_map(|tree| &tree.roots).flat_map(|root| root.with_descendants());
            symbols.extend(frames.filter_map(|frame| Some(frame.subject.routine()?.symbol)));
            symbols.insert(routine.identity.symbol);
            symbols
        });
        let symbols = symbols.reduce(HashSet::default, |mut all, more| {
            all.extend(more);
            all
        });
        let names = symbols.into_par_iter().map(|symbol| {
            let (qualified, short) = symbols::names(&symbol);
            (
                symbol,
                Name {
                    qualified: qualified.into(),
                    short: Ustr::from(&short),
                    plain: short.into(),
                },
            )
        });
        let mut names = Names(names.collect(), method_names::of(routines));
        names.tell_namesakes_apart();
        names
    }

    fn tell_namesakes_apart(&mut self) {
        let shortened = self.0.values().filter(|name| name.short.contains('…'));
        let groups = shortened.map(|name| (name.short, name.qualified.as_str())).into_group_map();
        let renamed = groups.into_par_iter().flat_map_iter(|(short, mut alike)| {
            alike.sort_unstable();
            alike.dedup();
            let distinct = namesakes::tell_apart(&short, &alike);
            alike
                .into_iter()
                .zip(distinct)
                .map(move |(qualified, name)| ((short, Ustr::from(qualified)), Ustr::from(&name)))
        });
        let renamed: HashMap<_, _> = renamed.collect();
        for name in self.0.values_mut() {
            name.short = renamed.get(&(name.short, name.qualified)).copied().unwrap_or(name.short);
        }
    }

    /// The short name as it is in any build.
    pub fn plain(&self, symbol: Ustr) -> Ustr {
        self.0.get(&symbol).map_or(symbol, |name| name.plain)
    }

    /// Qualified, without parameters or suffix. Text that is not a symbol comes back unchanged.
    pub fn qualified(&self, symbol: Ustr) -> Ustr {
        self.0.get(&symbol).map_or(symbol, |name| name.qualified)
    }

    /// For lists and charts: long template arguments are left out, and a suffix is kept.
    pub fn short(&self, symbol: Ustr) -> Ustr {
        self.0.get(&symbol).map_or(symbol, |name| name.short)
    }

    /// The short name, which for a method says what its symbol does not.
    pub fn of_routine(&self, identity: Identity) -> Ustr {
        self.1.get(&identity).copied().unwrap_or_else(|| self.short(identity.symbol))
    }

    pub fn of_subject(&self, subject: Subject) -> &'static str {
        match subject {
            Subject::Routine(identity) => self.of_routine(identity).as_str(),
            Subject::File(path) => paths::file_name(path.as_str()),
            Subject::Label(label) => label.as_str(),
        }
    }
}
