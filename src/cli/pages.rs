//! Tells the exports where the site has its pages.

use ustr::Ustr;

use crate::export::Pages;
use crate::model::{RoutineId, Scope};
use crate::site::{self, Urls};

impl Pages for Urls {
    fn routine(&self, id: RoutineId) -> Option<&str> {
        Urls::routine(self, id)
    }

    fn source(&self, path: Ustr) -> Option<&str> {
        Urls::source(self, path)
    }

    fn scope(&self, scope: Scope) -> &str {
        Urls::scope(self, scope)
    }

    fn overview(&self) -> &str {
        site::OVERVIEW
    }

    fn changes(&self) -> &str {
        site::CHANGES
    }
}
