//! Every symbol of a report, demangled once.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use ustr::Ustr;

use crate::model::symbols;
use crate::model::{Kind, Routine, Subject};
use crate::support::paths;

#[derive(Clone, Copy)]
struct Name {
    qualified: Ustr,
    short: Ustr,
}

pub struct Names(HashMap<Ustr, Name>);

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
            symbols.insert(routine.identity.symbol);
            symbols
        });
        let symbols = symbols.reduce(HashSet::default, |mut all, more| {
            all.extend(more);
            all
        });
        let names = symbols.into_par_iter().map(|symbol| {
            let (qualified, short) = symbols::names(&symbol);
            (symbol, Name { qualified: qualified.into(), short: short.into() })
        });
        Names(names.collect())
    }

    /// Qualified, without parameters or suffix. Text that is not a symbol comes back unchanged.
    pub fn qualified(&self, symbol: Ustr) -> Ustr {
        self.0.get(&symbol).map_or(symbol, |name| name.qualified)
    }

    /// For lists and charts: long template arguments are left out, and a suffix is kept.
    pub fn short(&self, symbol: Ustr) -> Ustr {
        self.0.get(&symbol).map_or(symbol, |name| name.short)
    }

    pub fn of_subject(&self, subject: Subject) -> &'static str {
        match subject {
            Subject::Routine(identity) => self.short(identity.symbol).as_str(),
            Subject::File(path) => paths::file_name(path.as_str()),
            Subject::Label(label) => label.as_str(),
        }
    }
}
