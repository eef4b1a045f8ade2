//! An input's compiler and flags, as snapshots and baselines have them.

use serde::{Deserialize, Serialize};
use ustr::Ustr;

use super::mirror::{Context, Stored, stored_enum, stored_struct};
use crate::model;

#[derive(Default, Serialize, Deserialize)]
pub struct Compilation {
    compiler: Option<Ustr>,
    flags: Option<Flags>,
}

stored_struct!(Flags for model::Flags {
    list: Vec<Ustr>,
    source: FlagSource,
});

stored_enum!(FlagSource for model::FlagSource {
    Command = "command",
    DebugInfo = "debug-info",
});

impl Compilation {
    pub fn is_unknown(&self) -> bool {
        self.compiler.is_none() && self.flags.is_none()
    }
}

impl Stored<model::Compilation> for Compilation {
    fn store(model::Compilation { compiler, flags }: &model::Compilation) -> Self {
        Compilation { compiler: *compiler, flags: Stored::store(flags) }
    }

    fn restore(self, context: &Context) -> model::Compilation {
        model::Compilation { compiler: self.compiler, flags: self.flags.restore(context) }
    }
}
