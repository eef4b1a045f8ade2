//! Chooses the line at which an instruction is shown: for a library's code, the user's call.

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use super::code_map::CodeMap;
use crate::discover::Origin;
use crate::model::Place;
use crate::read::gpu::code::RecordedLine;

/// For the instructions of one routine.
pub struct UsersLines<'l> {
    pub origin: &'l Origin<'l>,
    map: &'l CodeMap,
    /// What the binary's own line table made of the paths that it has.
    files: &'l HashMap<Ustr, Ustr>,
    /// What Triton's IR says of inlined calls.
    inlined: &'l [Vec<RecordedLine>],
    known: HashMap<Vec<Place>, Option<Place>>,
}

impl<'l> UsersLines<'l> {
    pub fn new(
        map: &'l CodeMap,
        files: &'l HashMap<Ustr, Ustr>,
        inlined: &'l [Vec<RecordedLine>],
        origin: &'l Origin<'l>,
    ) -> Self {
        UsersLines { origin, map, files, inlined, known: HashMap::default() }
    }

    pub fn at_offset(&mut self, offset: u64) -> Option<Place> {
        self.choose(self.map.lines_at(offset))
    }

    pub fn of_chain(&mut self, chain: &[RecordedLine]) -> Option<Place> {
        self.choose(self.resolve(chain))
    }

    fn resolve(&self, chain: &[RecordedLine]) -> Vec<Place> {
        let path =
            |file| self.files.get(&file).copied().unwrap_or_else(|| self.origin.resolve(file));
        chain.iter().map(|&(file, line)| Place { file: path(file), line, column: 0 }).collect()
    }

    /// `chain` has the outermost line first.
    fn choose(&mut self, chain: Vec<Place>) -> Option<Place> {
        if let Some(known) = self.known.get(&chain) {
            return *known;
        }
        let outermost = || {
            chain.first().copied().filter(|it| !self.origin.is_library(it.file) && self.exists(*it))
        };
        let chosen =
            self.innermost(&chain).or_else(|| self.only_call_of(*chain.last()?)).or_else(outermost);
        self.known.insert(chain, chosen);
        chosen
    }

    /// In the project, or in the routine's own file.
    fn innermost(&self, chain: &[Place]) -> Option<Place> {
        let own = self.map.start().map(|place| place.file);
        let is_users = |file| {
            Some(file) == own
                || self.origin.on_disk(file).is_some() && !self.origin.is_library(file)
        };
        chain.iter().copied().rfind(|place| is_users(place.file) && self.exists(*place))
    }

    fn only_call_of(&self, line: Place) -> Option<Place> {
        let may_be =
            self.inlined.iter().filter(|chain| chain.last().is_some_and(|it| it.1 == line.line));
        let chains =
            may_be.map(|chain| self.resolve(chain)).filter(|chain| chain.last() == Some(&line));
        chains.map(|chain| self.innermost(&chain)).all_equal_value().ok()?
    }

    /// Triton gives some of libdevice's code a line past the end of the caller's file.
    fn exists(&self, place: Place) -> bool {
        self.origin
            .source(place.file)
            .is_none_or(|text| text.text_of_line(place.line).is_some_and(|it| !it.is_empty()))
    }
}
