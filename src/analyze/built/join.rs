//! Decides which of a function's loops each of the compiler's verdicts is about.
//!
//! A verdict has only a place. In the user's code that tells the loop. All uses of a library's loop
//! share their place, so those are told apart by what else is known, or not joined at all.

use foldhash::HashMap;
use itertools::Itertools;

use super::JoinedVerdict;
use super::sites::Site;
use super::written;
use crate::analyze::Program;
use crate::analyze::loops::SourceLoop;
use crate::analyze::occurrence::Occurrence;
use crate::model::{Cause, OrderedMap, Outcome, Place, RoutineId};

/// The line of `do` or `while (1)` has no code. Its loop's first line is at most this far below.
const LINES_BELOW_START: u32 = 12;

/// What the compiler said about the copies of one source loop in one routine.
pub struct Claim {
    source_loop: usize,
    routine: RoutineId,
    pub place: Place,
    pub is_library: bool,
    outcome: Outcome,
    /// Uses of a library's loop with the very same verdict are one remark, with a count.
    uses: u64,
    is_vectorized: bool,
    /// Some copy was unrolled away, and has left its lines in the loop around it.
    may_be_gone: bool,
    causes: Vec<Cause>,
    /// Other places that the records put in this loop: its obstacles, and the call that brought it.
    clues: Vec<Place>,
}

impl Claim {
    pub fn by_routine(
        loops: &[SourceLoop],
        is_wanted: impl Fn(RoutineId) -> bool,
        program: &Program,
    ) -> HashMap<RoutineId, Vec<Claim>> {
        let mut claims: HashMap<RoutineId, Vec<Claim>> = HashMap::default();
        for (index, source_loop) in loops.iter().enumerate() {
            // An outer loop can be unrolled without the vectorizer having looked at it.
            let unrolled = source_loop.unrolled.iter().filter(|copy| {
                !source_loop.was_considered()
                    && !source_loop.is_unrolled_away(copy.id)
                    && !copy.is_from_library(program)
            });
            let applied =
                source_loop.vectorized.iter().chain(unrolled).map(|copy| (copy, Outcome::Applied));
            let refused = source_loop.refused.iter().map(|copy| (copy, Outcome::Missed));
            let wanted = applied.chain(refused).filter(|(copy, _)| is_wanted(copy.id));
            for (copy, outcome) in wanted.unique_by(|(copy, outcome)| (copy.id, outcome.position()))
            {
                claims.entry(copy.id).or_default().extend(Claim::of(
                    index,
                    source_loop,
                    copy,
                    outcome,
                    program,
                ));
            }
        }
        claims
    }

    fn of(
        index: usize,
        source_loop: &SourceLoop,
        copy: &Occurrence,
        outcome: Outcome,
        program: &Program,
    ) -> Option<Self> {
        let place = copy.remark.place.filter(|place| place.line > 0)?;
        let obstacles =
            source_loop.obstacles_in(copy.id).iter().filter(|_| outcome == Outcome::Missed);
        let said = obstacles.clone().flat_map(|obstacle| &obstacle.said);
        let clues = said.filter_map(|said| said.remark.place).chain(copy.users_site(program));
        Some(Claim {
            source_loop: index,
            routine: copy.id,
            place,
            is_library: program.is_library(place),
            outcome,
            is_vectorized: outcome == Outcome::Applied && source_loop.was_considered(),
            uses: copy.remark.count,
            may_be_gone: source_loop.is_unrolled_away(copy.id),
            causes: obstacles.map(|obstacle| obstacle.cause).collect(),
            clues: clues.filter(|clue| *clue != place).unique().collect(),
        })
    }

    pub fn verdict(&self, loops: &[SourceLoop], program: &Program) -> JoinedVerdict {
        let words = loops[self.source_loop].words_in(self.routine, self.outcome, program);
        JoinedVerdict { source_loop: self.source_loop, outcome: self.outcome, words }
    }

    /// `None` if the site cannot be this loop.
    fn fit(&self, site: &Site) -> Option<Fit> {
        let traces = site.traces_on_line_of(self.place);
        let (is_control, has_column, depth) = traces
            .map(|trace| (trace.is_control, trace.place.column == self.place.column, trace.depth))
            .max()?;
        let starts_above = !self.is_library
            && site.place.is_in_file_of(self.place)
            && site.first_line < self.place.line;
        if !is_control && (self.may_be_gone || starts_above || !site.is_innermost) {
            return None;
        }
        let clues =
            self.clues.iter().filter(|clue| site.traces_on_line_of(**clue).next().is_some());
        let agrees_on_calls = self.causes.contains(&Cause::Call) == site.has_calls;
        Some(Fit {
            is_control,
            depth: if self.is_library { 0 } else { depth },
            has_column,
            clues: clues.count(),
            agreements: usize::from(self.is_vectorized == site.has_vectors)
                + usize::from(agrees_on_calls),
        })
    }
}

/// How well a claim fits a site. The strongest evidence comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    is_control: bool,
    /// A loop whose line is only the call of an inlined function is not that function's loop.
    depth: usize,
    has_column: bool,
    clues: usize,
    agreements: usize,
}

struct Pair {
    site: usize,
    claim: usize,
    fit: Fit,
}

/// For each site, its claim.
pub fn choose<'c>(
    sites: &[Site],
    claims: &'c [Claim],
    program: &Program,
) -> Vec<Option<&'c Claim>> {
    let by_line = (0..claims.len()).into_group_map_by(|claim| claims[*claim].place.line);
    let mut pairs = Vec::new();
    for (index, site) in sites.iter().enumerate() {
        for &claim in site.lines().filter_map(|line| by_line.get(&line)).flatten().sorted() {
            pairs.extend(claims[claim].fit(site).map(|fit| Pair { site: index, claim, fit }));
        }
    }
    let (inner, outer): (Vec<_>, Vec<_>) =
        pairs.into_iter().partition(|pair| sites[pair.site].is_innermost);
    let (librarys, users): (Vec<_>, Vec<_>) =
        inner.into_iter().partition(|pair| claims[pair.claim].is_library);

    let mut join =
        Join { sites, claims, chosen: vec![None; sites.len()], is_used: vec![false; claims.len()] };
    join.best_for_each_site(users);
    join.one_to_one(librarys);
    join.by_nearness(program);
    // The vectorizer sees only innermost loops, but later passes may split one in two levels.
    join.best_for_each_site(
        outer.into_iter().filter(|pair| !claims[pair.claim].is_library).collect(),
    );
    join.chosen.into_iter().map(|claim| Some(&claims[claim?])).collect()
}

struct Join<'j> {
    sites: &'j [Site],
    claims: &'j [Claim],
    chosen: Vec<Option<usize>>,
    is_used: Vec<bool>,
}

impl Join<'_> {
    fn set(&mut self, site: usize, claim: usize) {
        self.chosen[site] = Some(claim);
        self.is_used[claim] = true;
    }

    fn is_open(&self, pair: &Pair) -> bool {
        self.chosen[pair.site].is_none() && !self.is_used[pair.claim]
    }

    /// A loop of the user's may be in a function many times, so sites may share a claim.
    fn best_for_each_site(&mut self, mut pairs: Vec<Pair>) {
        pairs.retain(|pair| self.is_open(pair));
        for rivals in pairs.chunk_by(|a, b| a.site == b.site) {
            if let [best] = rivals.iter().max_set_by_key(|pair| pair.fit)[..] {
                self.set(best.site, best.claim);
            }
        }
    }

    /// Each use of a library's loop has a verdict of its own. The best fits are settled first.
    fn one_to_one(&mut self, mut pairs: Vec<Pair>) {
        pairs.sort_by_key(|pair| std::cmp::Reverse(pair.fit));
        for equals in pairs.chunk_by(|a, b| a.fit == b.fit) {
            let mut sites_of: OrderedMap<usize, Vec<usize>> = Default::default();
            for pair in equals.iter().filter(|pair| self.is_open(pair)) {
                sites_of.entry(pair.claim).or_default().push(pair.site);
            }
            let mut rivals_for: OrderedMap<Vec<usize>, Vec<usize>> = Default::default();
            sites_of
                .into_iter()
                .for_each(|(claim, sites)| rivals_for.entry(sites).or_default().push(claim));
            rivals_for.sort_by_key(|sites, _| sites.len());
            for (mut sites, rivals) in rivals_for {
                sites.retain(|site| self.chosen[*site].is_none());
                let sayings = rivals.iter().map(|claim| &self.claims[*claim]);
                // Verdicts that say the same are right in any order.
                let say_the_same = sayings.map(|claim| (claim.outcome, &claim.causes)).all_equal();
                let repeated = |&claim: &usize| (1..self.claims[claim].uses).map(move |_| claim);
                let uses = rivals
                    .iter()
                    .copied()
                    .chain(rivals.iter().flat_map(repeated))
                    .take(sites.len())
                    .collect_vec();
                if say_the_same && uses.len() == sites.len() {
                    sites.into_iter().zip(uses).for_each(|(site, claim)| self.set(site, claim));
                }
                // The others stay unjoined: a worse fit would only be a guess.
                rivals.into_iter().for_each(|claim| self.is_used[claim] = true);
            }
        }
    }

    /// For a loop whose own line has no code.
    fn by_nearness(&mut self, program: &Program) {
        let users = self.claims.iter().enumerate();
        let users =
            users.filter(|(_, claim)| !claim.is_library && !claim.may_be_gone).collect_vec();
        for (index, site) in self.sites.iter().enumerate() {
            if !site.is_innermost || self.chosen[index].is_some() {
                continue;
            }
            let above = users.iter().filter(|(position, claim)| {
                // A vector loop may have no line, while its scalar remainder has taken the verdict.
                let is_free = !self.is_used[*position] || claim.is_vectorized && site.has_vectors;
                let line = claim.place.line;
                let earliest = site.first_line.saturating_sub(LINES_BELOW_START);
                // A line that has code among the loop's own was already found not to fit.
                let is_in_body =
                    line > site.first_line && site.traces_on_line_of(claim.place).next().is_some();
                is_free
                    && site.place.is_in_file_of(claim.place)
                    && (earliest..=site.middle_line).contains(&line)
                    && !is_in_body
                    && written::may_reach(claim.place, site.middle_line, program)
            });
            self.chosen[index] =
                above.max_by_key(|(_, claim)| claim.place.line).map(|(claim, _)| *claim);
        }
    }
}
