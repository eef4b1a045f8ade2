//! What tells functions of one name apart in a list.

use std::borrow::Cow;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use ustr::Ustr;

use crate::analyze::Report;
use crate::model::{Routine, hasher, symbols};

/// By symbol, the parameters of each function whose name another has too.
pub struct Overloads(HashMap<Ustr, String>);

impl Overloads {
    pub fn of(report: &Report) -> Self {
        let native = report.routines.iter().filter(|routine| routine.is_native());
        let symbols = native.map(|routine| routine.identity.symbol).unique_with_hasher(hasher());
        let by_name =
            symbols.into_group_map_by_with_hasher(|symbol| report.names.short(*symbol), hasher());
        let shared =
            by_name.into_values().filter(|symbols| symbols.len() > 1).flatten().collect_vec();
        let parameters =
            |symbol: Ustr| symbols::parameters(&symbol, &report.names.qualified(symbol));
        Overloads(shared.into_par_iter().map(|symbol| (symbol, parameters(symbol))).collect())
    }

    /// Also for a function whose name is its own, which is then demangled.
    pub fn parameters_of_any(&self, symbol: Ustr, qualified: Ustr) -> Cow<'_, str> {
        let known = self.0.get(&symbol).map(Cow::from);
        known.unwrap_or_else(|| symbols::parameters(&symbol, &qualified).into())
    }

    /// Empty if its name is its own.
    pub fn parameters(&self, routine: &Routine) -> &str {
        self.0.get(&routine.identity.symbol).map_or("", String::as_str)
    }
}
