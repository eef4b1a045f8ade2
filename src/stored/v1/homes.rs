//! Version 1 stores a routine's home as bare text. What kind of home that is follows from the
//! routines and modules that have it.

use foldhash::HashMap;
use ustr::Ustr;

use crate::model::{Home, Place};

/// The homes that are not files.
#[derive(Default)]
pub struct Homes(HashMap<Ustr, fn(Ustr) -> Home>);

impl Homes {
    pub fn add_module(&mut self, home: Ustr) {
        self.0.insert(home, Home::Module);
    }

    /// A method whose signature was not recorded has its line, its file, its name or nothing.
    pub fn add_method(&mut self, home: Ustr, symbol: Ustr, place: Option<Place>) {
        let is_its_place =
            |Place { file, line, .. }| home == file || home == format!("{file}:{line}");
        if !(home.is_empty() || home == symbol || place.is_some_and(is_its_place)) {
            self.0.insert(home, Home::Signature);
        }
    }

    /// Makes the home that `text` stood for. `renamed` is its text in the merged build.
    pub fn of(&self, text: Ustr, renamed: Ustr) -> Home {
        self.0.get(&text).map_or(Home::File(renamed), |kind| kind(renamed))
    }
}
