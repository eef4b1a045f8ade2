//! What tells functions of one name apart in a list.

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use ustr::Ustr;

use crate::analyze::Report;
use crate::model::{Routine, symbols};

/// By symbol, the parameters of each function whose name another has too.
pub struct Overloads(HashMap<Ustr, String>);

impl Overloads {
    pub fn of(report: &Report) -> Self {
        let native = report.routines.iter().filter(|routine| routine.is_native());
        let symbols = native.map(|routine| routine.identity.symbol).unique();
        let by_name = symbols.into_group_map_by(|symbol| report.names.short(*symbol));
        let shared =
            by_name.into_values().filter(|symbols| symbols.len() > 1).flatten().collect_vec();
        let parameters =
            |symbol: Ustr| symbols::parameters(&symbol, &report.names.qualified(symbol));
        Overloads(shared.into_par_iter().map(|symbol| (symbol, parameters(symbol))).collect())
    }

    /// Empty if its name is its own.
    pub fn parameters(&self, routine: &Routine) -> &str {
        self.0.get(&routine.identity.symbol).map_or("", String::as_str)
    }
}
