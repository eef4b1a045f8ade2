//! Which of a profile's locations are the user's own code, and on which lines.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use ustr::Ustr;

use super::graph::{CallGraph, Node};
use crate::analyze::Program;
use crate::analyze::built::Built;
use crate::analyze::costs::Costs;
use crate::model::{
    CodeFrame, Location, OrderedMap, Place, Profile, Role, Routine, RoutineId, Span, StackTable,
    spelling, symbols,
};

/// A library's function counts as the user's if this much of its cost was inlined from their source.
const MOSTLY: f64 = 0.5;
/// A library's function with a smaller share of the run is not worth a search for its callers.
const NOTABLE_SHARE: f64 = 0.001;
/// The next line of the user's is looked for up through this many frames of libraries.
pub const LIBRARY_FRAMES: usize = 64;

pub struct Ownership<'o> {
    pub program: &'o Program,
    pub built: &'o Built,
    pub costs: &'o Costs,
    pub profile: &'o Profile,
    /// Those functions of libraries, such as the one that runs a thread's closure.
    adopted: HashSet<RoutineId>,
    /// The symbols that the profiled binaries hold.
    linked: HashSet<Ustr>,
}

impl<'o> Ownership<'o> {
    pub fn of(
        stacks: &StackTable,
        graph: &CallGraph,
        profile: &'o Profile,
        program: &'o Program,
        built: &'o Built,
        costs: &'o Costs,
    ) -> Self {
        let (adopted, linked) = (HashSet::default(), profile.linked.iter().copied().collect());
        let mut ownership = Ownership { program, built, costs, profile, adopted, linked };
        let mut weights: HashMap<RoutineId, [f64; 2]> = HashMap::default();
        for (location, cost) in stacks.innermost() {
            if let Some(routine) = ownership.routine(location) {
                let [users, whole] = weights.entry(routine).or_default();
                *whole += cost.weight;
                *users +=
                    if ownership.frames(location).next().is_some() { cost.weight } else { 0.0 };
            }
        }
        let notable = NOTABLE_SHARE * stacks.total().weight;
        let adopted = weights.into_iter().filter(|&(routine, [users, whole])| {
            let is_mostly_users = users >= MOSTLY * whole;
            let has_users_code = users > 0.0 && whole >= notable && !ownership.is_users(routine);
            is_mostly_users || has_users_code && ownership.runs_unasked(routine, stacks, graph)
        });
        ownership.adopted = adopted.map(|(routine, _)| routine).collect();
        ownership
    }

    /// Whether most of a routine's cost has no line of the user's among its callers, as in a pool of
    /// threads. Only the code that it inlined can then give that cost a place.
    fn runs_unasked(&self, routine: RoutineId, stacks: &StackTable, graph: &CallGraph) -> bool {
        let own =
            stacks.nodes().zip(0..).filter(|((_, at, _), _)| self.routine(*at) == Some(routine));
        let mut rising: OrderedMap<Node, f64> =
            own.map(|((.., cost), index)| (Node::Sampled(index), cost.weight)).collect();
        let (whole, mut asked) = (rising.values().sum::<f64>(), 0.0);
        for _ in 0..LIBRARY_FRAMES {
            for (node, weight) in std::mem::take(&mut rising) {
                for (caller, part) in graph.callers_of_group(node) {
                    match self.lines(graph.location(caller)).is_empty() {
                        true => *rising.entry(caller).or_default() += part * weight,
                        false => asked += part * weight,
                    }
                }
            }
        }
        asked < whole / 2.0
    }

    pub fn location(&self, location: u32) -> &'o Location {
        &self.profile.locations[location as usize]
    }

    /// What the instruction at a location does, if that is known.
    pub fn role(&self, location: u32) -> Option<Role> {
        Some(self.built.instruction(self.location(location).exact_code()?).role)
    }

    /// `None` if it is in no function of the build, or its name fits several.
    pub fn routine(&self, location: u32) -> Option<RoutineId> {
        self.costs.function(location).routines.iter().copied().exactly_one().ok()
    }

    /// The frames in the user's source, innermost first.
    pub fn frames(
        &self,
        location: u32,
    ) -> impl DoubleEndedIterator<Item = &'o CodeFrame> + use<'o> {
        self.location(location).chain.iter().filter(|frame| frame.is_users())
    }

    /// The function that one of a location's [`Ownership::lines`] is written in. It may have been inlined.
    pub fn written_in(&self, location: u32, line: usize) -> Option<Span> {
        let host = self.program.routine(self.routine(location)?);
        let Some(frame) = self.frames(location).nth(line) else {
            return Some(self.program.mention(host.identity));
        };
        Some(self.mention(frame.function?, frame.place, host))
    }

    /// A function from the debug information, as a link if it has a page.
    pub fn mention(&self, symbol: Ustr, place: Place, host: &Routine) -> Span {
        let own_name = spelling::bare(&self.program.names.qualified(host.identity.symbol));
        // The symbol of Fortran's main program does not hold its name.
        if own_name == "MAIN__" && self.is_in_one_procedure(place, host) {
            return Span::Routine { name: symbol, identity: host.identity };
        }
        let is_host = symbols::last_part(&own_name) == spelling::bare(&symbol)
            && host.place.is_some_and(|declared| declared.is_in_file_of(place));
        match self.program.find_written(symbol, place, Some(host)) {
            Some(routine) => self.program.mention(self.program.routine(routine).identity),
            None if is_host => self.program.mention(host.identity),
            None => Span::Code(symbols::in_a_sentence(&symbol).into()),
        }
    }

    fn is_in_one_procedure(&self, place: Place, routine: &Routine) -> bool {
        let (Some(text), Some(start)) = (self.program.text_of(place.file), routine.place) else {
            return false;
        };
        text.procedure_around(place.line).is_some_and(|it| it.lines.contains(&start.line))
    }

    pub fn is_users(&self, routine: RoutineId) -> bool {
        let found = self.program.routine(routine);
        !found.library && found.place.is_none_or(|place| !self.program.is_library(place))
    }

    /// Whether a profiled binary holds it. A call of its name may reach a system's library instead.
    pub fn is_loaded(&self, routine: RoutineId) -> bool {
        let symbol = self.program.routine(routine).identity.symbol;
        self.linked.contains(&symbol) || self.costs.is_located(routine)
    }

    /// The routine that is charged with the location's own cost, if it is the user's.
    pub fn owner(&self, location: u32) -> Option<RoutineId> {
        let routine = self.routine(location)?;
        let is_users = self.is_users(routine) || self.adopted.contains(&routine);
        (is_users || self.users_loop_around(location).is_some()).then_some(routine)
    }

    /// The line of the innermost loop that a location is in, if the user wrote that.
    fn users_loop_around(&self, location: u32) -> Option<Place> {
        let around = self.built.loop_around(self.location(location).code?)?;
        Some(self.built.loops[around].place).filter(|place| !self.program.is_library(*place))
    }

    /// The user's lines that a location is on, innermost first. Code that was merged from several lines
    /// has none, so the loop around it stands for it, or else its function's first line. Empty for a
    /// library's code.
    pub fn lines(&self, location: u32) -> Vec<Place> {
        let Some(routine) = self.routine(location) else { return Vec::new() };
        let lines = self.frames(location).map(|frame| frame.place).collect_vec();
        let around = || self.users_loop_around(location).or(self.program.routine(routine).place);
        let stand_in = (lines.is_empty() && self.is_users(routine)).then(around).flatten();
        lines.into_iter().chain(stand_in).map(|place| Place { column: 0, ..place }).collect()
    }
}
