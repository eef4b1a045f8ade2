//! One piece of source is compiled again in every function that it is inlined into, and in
//! every instantiation. A rule reports it once.

use std::cmp::Reverse;
use std::hash::Hash;

use foldhash::HashSet;
use itertools::Itertools;
use ustr::Ustr;

use crate::analyze::Program;
use crate::model::{
    ChartFrame, Identity, OrderedMap, Phrase, Place, Remark, Routine, RoutineId, Subject, Width,
};
use crate::model::{dialect, spelling};

const FRAMES_SEARCHED: usize = 5_000;
/// A frame with more branches than this is searched through its sorted declarations.
const WIDE_FRAME: usize = 16;

/// A remark about one compiled copy of some code, with the routine that holds that copy.
#[derive(Clone, Copy)]
pub struct Occurrence<'r> {
    pub id: RoutineId,
    pub routine: &'r Routine,
    pub remark: &'r Remark,
}

/// Groups the remarks that `select` gives a key for, by that key and their place. Each group
/// starts with the copy that a finding should name.
pub fn group_copies<'r, K: Hash + Eq>(
    program: &'r Program,
    select: impl Fn(&Routine, &Remark) -> Option<K>,
) -> impl Iterator<Item = Vec<Occurrence<'r>>> {
    let mut groups: OrderedMap<_, Vec<Occurrence>> = OrderedMap::default();
    for (id, routine) in program.routines() {
        for remark in &routine.remarks {
            let Some(key) = select(routine, remark) else { continue };
            // Each use of a library's loop is another loop to the user, so it stays with their function.
            let is_shared =
                remark.place.is_some_and(|place| routine.library || !program.is_library(place));
            let owner = (!is_shared)
                .then(|| routine.place.filter(|place| place.line > 0).ok_or(routine.identity));
            let owner = owner.map(|owner| (owner, remark.attempt, inlined_at(remark)));
            let group = groups.entry((key, remark.place, owner));
            // Most groups have one copy, and a build may have a million groups.
            group.or_insert_with(|| Vec::with_capacity(1)).push(Occurrence { id, routine, remark });
        }
    }
    groups.into_values().map(|mut copies| {
        copies.sort_by_cached_key(|copy| {
            let symbol = copy.routine.identity.symbol;
            (
                copy.routine.library,
                copy.distance(),
                Reverse(copy.remark.hotness),
                program.names.qualified(symbol),
            )
        });
        copies
    })
}

impl Occurrence<'_> {
    /// The function whose source holds the remark: of the routine and all that was inlined into
    /// it, the one that starts last before that line. `None` if no record declares it.
    pub fn written_in(&self, program: &Program) -> Option<Identity> {
        self.declaration(program).map(|(_, identity)| identity)
    }

    /// That function, with its first line, which its instantiations share.
    pub fn declaration(&self, program: &Program) -> Option<(Place, Identity)> {
        let place = self.remark.place?;
        let inlining = self.routine.trees.iter().filter(|tree| tree.width == Width::Bodies);
        let is_wide = |frame: &ChartFrame| frame.branches.len() > WIDE_FRAME;
        let is_before = |start: &Place| start.file == place.file && start.line <= place.line;
        // A lambda or a local class starts inside its function, and may have ended before the line.
        let is_local = |identity: Identity| {
            identity != self.routine.identity
                && spelling::is_local(&program.names.qualified(identity.symbol))
        };
        let roots = inlining.flat_map(|tree| &tree.roots);
        let frames = roots.flat_map(|root| root.with_descendants_of(|frame| !is_wide(frame)));
        let mut best = None;
        for frame in frames.take(FRAMES_SEARCHED) {
            let below = if is_wide(frame) { frame.declarations() } else { &[] };
            let end = below.partition_point(|(start, _)| *start <= Place { column: 0, ..place });
            let nearest = below[..end].iter().rev().take_while(|(start, _)| is_before(start));
            let nearest = nearest.copied().find(|(_, identity)| !is_local(*identity));
            for (start, identity) in frame.declaration().into_iter().chain(nearest) {
                let own = Some((start.line, identity == self.routine.identity, identity));
                if is_before(&start) && own > best && !is_local(identity) {
                    best = own;
                }
            }
        }
        best.map(|(line, _, identity)| (Place { line, column: 0, ..place }, identity))
    }

    /// Whether the remark is about a library's code inside the user's function.
    pub fn is_from_library(&self, program: &Program) -> bool {
        self.remark.place.is_some_and(|place| !self.routine.library && program.is_library(place))
    }

    /// The remark's place, unless that is a library's. Then it is the user's call, or else the
    /// first of `related` that is the user's, or else the start of their function.
    pub fn users_place(
        &self,
        mut related: impl Iterator<Item = Place>,
        program: &Program,
    ) -> Option<Place> {
        if !self.is_from_library(program) {
            return self.remark.place;
        }
        self.users_site(program)
            .or_else(|| related.find(|place| !program.is_library(*place)))
            .or(self.routine.place.filter(|place| place.line > 0))
            .or(self.remark.place)
    }

    /// For a library's code, the user's call that it was inlined through, if the records show it.
    pub fn users_site(&self, program: &Program) -> Option<Place> {
        let named = inlined_at(self.remark).filter(|site| !program.is_library(*site));
        named.or_else(|| self.is_from_library(program).then(|| self.users_call(program))?)
    }

    /// Whether the remark is about code that is written in another function than its routine.
    pub fn is_inlined_code(&self, program: &Program) -> bool {
        let has_places =
            self.routine.place.is_some_and(|start| start.line > 0) && self.remark.place.is_some();
        let is_outside = has_places && self.distance() == u32::MAX;
        is_outside
            || inlined_at(self.remark).is_some()
            || self.written_in(program).is_some_and(|holder| holder != self.routine.identity)
    }

    /// The user's one call that brought the code in, if the records show just one.
    fn users_call(&self, program: &Program) -> Option<Place> {
        let holder = Subject::Routine(self.written_in(program)?);
        let inlining = self.routine.trees.iter().filter(|tree| tree.width == Width::Bodies);
        let branches = inlining.flat_map(|tree| &tree.roots).flat_map(|root| &root.branches);
        let callees = branches
            .map(|branch| &*branch.frame)
            .filter(|callee| below(callee).any(|frame| frame.subject == holder));
        // A frame with no width of its own is a function that the call was only written in.
        let callees = callees.filter_map(|callee| below(callee).find(|frame| frame.own > 0.0));
        let callees: HashSet<_> =
            callees.filter_map(|callee| Some(callee.subject.routine()?.symbol)).collect();
        let inlinings = self.routine.remarks.iter().filter(|remark| {
            remark.fact.is_inlined()
                && remark.callee().is_some_and(|callee| callees.contains(&callee.symbol))
        });
        let sites = inlinings.filter_map(|inlining| {
            let site = inlining.place.filter(|site| !program.is_library(*site));
            site.or_else(|| outermost_site(inlining, self.routine.place?))
        });
        sites.unique().exactly_one().ok()
    }

    /// The qualified name of the function that the code is written in, as far as the records show.
    pub fn source_function(&self, program: &Program) -> Ustr {
        program.names.qualified(self.written_in(program).unwrap_or(self.routine.identity).symbol)
    }

    /// "The loop in f", for a remark about a loop.
    pub fn loop_name(&self, program: &Program) -> Phrase {
        let name = program.mention(self.routine.identity);
        match self.written_in(program) {
            _ if self.is_from_library(program) => Phrase::new("A loop in ").then(name),
            Some(_) if self.is_past_its_function(program) => Phrase::new("A loop in ").then(name),
            Some(holder)
                if holder != self.routine.identity && self.is_in_loopless_function(program) =>
            {
                Phrase::new("A loop in ").then(name)
            }
            Some(holder) if holder != self.routine.identity => Phrase::new("The loop in ")
                .then(program.mention(holder))
                .words(", inlined into ")
                .then(name)
                .words(","),
            _ if inlined_at(self.remark).is_some() => {
                Phrase::new("A loop inlined into ").then(name)
            }
            Some(_) => Phrase::new("The loop in ").then(name),
            None => Phrase::new("A loop in ").then(name),
        }
    }

    /// A link's records lack what was inlined before it, so the nearest function that they name may
    /// have ended above the loop.
    fn is_past_its_function(&self, program: &Program) -> bool {
        let last_line = || {
            let (start, _) = self.declaration(program)?;
            Some(*program.text_of(start.file)?.function_around(start)?.lines().end())
        };
        let input = self.routine.input;
        (dialect::is_of_link(&input) || dialect::is_of_gccs_link(&input))
            && self.remark.place.zip(last_line()).is_some_and(|(place, last)| place.line > last)
    }

    /// GCC may put a verdict on any statement of a loop, even on one of a helper that was inlined into it.
    fn is_in_loopless_function(&self, program: &Program) -> bool {
        let Some(place) = self.remark.place else { return false };
        program.text_of(place.file).is_some_and(|text| {
            !text.has_loop_keyword_at(place)
                && text.function_around(place).is_some_and(|function| !function.has_a_loop())
        })
    }

    /// Lines from the start of the routine. The function that the code is written in is nearest.
    fn distance(&self) -> u32 {
        match (self.routine.place, self.remark.place) {
            (Some(start), Some(place)) if start.file == place.file && start.line <= place.line => {
                place.line - start.line
            }
            _ => u32::MAX,
        }
    }
}

/// A frame and those under it, each once.
pub fn below(root: &ChartFrame) -> impl Iterator<Item = &ChartFrame> {
    root.with_descendants().take(FRAMES_SEARCHED)
}

/// GCC names the call in the routine itself that the remark's code came through.
pub fn inlined_at(remark: &Remark) -> Option<Place> {
    remark.message.arg("InlinedAt")?.place.filter(|place| place.line > 0)
}

/// The last frame of `at callsite a:1:2 @ b:3:4`, whose line counts from the caller's `start`.
fn outermost_site(inlining: &Remark, start: Place) -> Option<Place> {
    let last = |key| inlining.message.args().iter().rfind(|arg| arg.key == key)?.value.parse().ok();
    let line = start.line.checked_add(last("Line")?).filter(|_| start.line > 0)?;
    Some(Place { line, column: last("Column")?, ..start })
}

pub fn other_holders(copies: &[Occurrence]) -> Vec<RoutineId> {
    copies.iter().map(|copy| copy.id).unique().skip(1).collect()
}

/// Names the other routines that hold a copy, if there are any.
pub fn elsewhere(copies: &[Occurrence], program: &Program) -> Option<Phrase> {
    let identities = copies.iter().map(|copy| copy.routine.identity);
    let others =
        identities.unique_by(|identity| program.names.short(identity.symbol)).skip(1).collect_vec();
    let mentions = others.iter().map(|identity| program.mention(*identity));
    (!others.is_empty()).then(|| Phrase::new("The same goes for its copies in ").list(mentions))
}
