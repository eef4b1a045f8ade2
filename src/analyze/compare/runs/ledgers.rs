//! The two ledgers of a workload, with numbers for their functions, loops and calls that both share.

use std::cmp::Reverse;

use foldhash::HashSet;
use itertools::Itertools;
use ustr::Ustr;

use crate::analyze::compare::identity::path_end::path_end;
use crate::analyze::compare::pairing::Matcher;
use crate::analyze::compare::side::{Both, Side};
use crate::analyze::ledger::{Block, CallEntry, Ledger, SourceFunction, last_name};
use crate::analyze::stable::without_versions;
use crate::model::{OrderedMap, Place};

/// A function of either build or of both. It is an index into [`Ledgers::functions`].
pub type FunctionId = usize;
/// An index into [`Ledgers::regions`].
pub type RegionId = usize;

/// All the blocks of one source loop, or those that a function has outside its loops.
pub struct Region {
    pub owner: FunctionId,
    pub is_loop: bool,
    /// Indices into each ledger's blocks, the one that ran most first.
    pub blocks: Both<Vec<usize>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Callee {
    Users(FunctionId),
    /// By its last name, which is all that is known of an inlined one.
    Library(&'static str),
}

pub struct Ledgers<'l> {
    pub sides: Both<&'l Ledger>,
    pub functions: Vec<Both<Option<&'l SourceFunction>>>,
    pub regions: Vec<Region>,
    /// By caller and callee, the costliest first.
    pub calls: OrderedMap<(FunctionId, Callee), Both<Vec<&'l CallEntry>>>,
    /// For each function and each block of a ledger.
    ids: Both<Vec<FunctionId>>,
    region_ids: Both<Vec<RegionId>>,
    /// The owner, the digest and the size of each block, whether or not it ran.
    code: Both<HashSet<(FunctionId, u32, u32)>>,
}

impl<'l> Ledgers<'l> {
    pub fn of(sides: Both<&'l Ledger>) -> Self {
        let pairs = pair_functions(sides);
        let mut ids = sides.map(|ledger| vec![0; ledger.functions.len()]);
        for ((id, pair), side) in pairs.iter().enumerate().cartesian_product(Side::BOTH) {
            pair[side].iter().for_each(|index| ids[side][*index] = id);
        }
        let function = |side: Side, index: usize| &sides[side].functions[index];
        let code = |side: Side, block: &Block| (ids[side][block.owner], block.digest, block.size);
        let mut ledgers = Ledgers {
            sides,
            functions: pairs
                .iter()
                .map(|it| Both::of(|side| Some(function(side, it[side]?))))
                .collect(),
            regions: Vec::new(),
            calls: OrderedMap::default(),
            region_ids: sides.map(|ledger| vec![0; ledger.blocks.len()]),
            code: Both::of(|side| sides[side].blocks.iter().map(|it| code(side, it)).collect()),
            ids,
        };
        ledgers.regions = ledgers.pair_regions();
        for ((id, region), side) in ledgers.regions.iter().enumerate().cartesian_product(Side::BOTH)
        {
            region.blocks[side].iter().for_each(|block| ledgers.region_ids[side][*block] = id);
        }
        for side in Side::BOTH {
            for call in sides[side].calls.iter().sorted_by_key(|call| Reverse(call.cost)) {
                let of_library = Callee::Library(last_name(call.callee_name));
                let callee =
                    call.callee.map_or(of_library, |it| Callee::Users(ledgers.id(side, it)));
                let caller = ledgers.id(side, call.path[0]);
                ledgers.calls.entry((caller, callee)).or_default()[side].push(call);
            }
        }
        ledgers
    }

    pub fn id(&self, side: Side, function: usize) -> FunctionId {
        self.ids[side][function]
    }

    pub fn region_of(&self, side: Side, block: usize) -> RegionId {
        self.region_ids[side][block]
    }

    /// As this build has it, or else as the baseline did.
    pub fn latest(&self, id: FunctionId) -> (Side, &'l SourceFunction) {
        self.functions[id].latest().expect("a function comes from one of the ledgers")
    }

    pub fn name(&self, id: FunctionId) -> Ustr {
        self.latest(id).1.name
    }

    pub fn is_generated(&self, id: FunctionId) -> bool {
        self.latest(id).1.is_generated
    }

    /// An edit replaces a text. A text that is only added is of an overload that now runs too.
    pub fn is_edited(&self, id: FunctionId) -> bool {
        self.functions[id].zip().is_some_and(|both| {
            let has_own = |side: Side| {
                both[side].texts.iter().any(|text| !both[side.other()].texts.contains(text))
            };
            Side::BOTH.into_iter().all(has_own)
        })
    }

    /// Whether both builds have the source of a function, and it is the same.
    pub fn has_same_text(&self, id: FunctionId) -> bool {
        let known = self.functions[id].zip();
        known.is_some_and(|it| !it.before.texts.is_empty() && it.before.texts == it.after.texts)
    }

    /// Whether the other build has the code of a block too.
    pub fn is_in_both(&self, side: Side, block: &Block) -> bool {
        self.code[side.other()].contains(&(self.id(side, block.owner), block.digest, block.size))
    }

    pub fn blocks(&self, region: RegionId, side: Side) -> impl Iterator<Item = &'l Block> {
        self.regions[region].blocks[side].iter().map(move |index| &self.sides[side].blocks[*index])
    }

    /// A loop's iterations, or a function's calls.
    pub fn runs(&self, region: RegionId) -> Both<f64> {
        Both::of(|side| self.blocks(region, side).map(|block| block.runs as f64).sum())
    }

    /// The line of a loop in one build.
    pub fn place_of_loop(&self, region: RegionId, side: Side) -> Option<Place> {
        let block = self.blocks(region, side).next()?;
        Some(Place { line: block.loop_line?, ..self.sides[side].functions[block.owner].place })
    }

    pub fn place_of_call(&self, side: Side, call: &CallEntry) -> Place {
        let caller = self.sides[side].functions[call.path[0]].place;
        if call.line > 0 { Place { line: call.line, ..caller } } else { caller }
    }

    /// The calls of a function, by their caller.
    pub fn calls_of(
        &self,
        callee: FunctionId,
    ) -> impl Iterator<Item = (FunctionId, &Both<Vec<&'l CallEntry>>)> {
        let own = self.calls.iter().filter(move |(key, _)| key.1 == Callee::Users(callee));
        own.map(|((caller, _), calls)| (*caller, calls)).filter(move |it| it.0 != callee)
    }

    fn pair_regions(&self) -> Vec<Region> {
        let halves = Both::of(|side| self.halves(side));
        let mut matcher = Matcher::new(&halves, |half| half.lines_in);
        matcher.by(|half| half.lines_in.is_none().then_some(half.owner));
        matcher.by(|half| {
            (!self.is_edited(half.owner)).then_some((half.owner, half.lines_in, half.digest))
        });
        matcher.by_unique(|half| Some((half.owner, half.lines_in.and(Some(half.digest))?)));
        matcher.by(|half| Some((half.owner, half.lines_in?, half.siblings)));
        matcher.by(|half| half.lines_in.and(Some((half.owner, half.siblings))));
        matcher.by(|half| Some((half.owner, half.lines_in?)));
        matcher.by_unique(|half| half.lines_in.and(Some(half.owner)));
        let regions = matcher.finish().all().into_iter().filter_map(|pair| {
            let both = Both::of(|side| pair[side].map(|index| &halves[side][index]));
            let (_, half) = both.latest()?;
            let blocks = both.map(|half| half.map_or(Vec::new(), |half| half.blocks.clone()));
            Some(Region { owner: half.owner, is_loop: half.lines_in.is_some(), blocks })
        });
        regions.collect()
    }

    fn halves(&self, side: Side) -> Vec<HalfRegion> {
        let Ledger { functions, blocks, .. } = self.sides[side];
        let cost = |block: &Block| block.runs.saturating_mul(block.size.into());
        let mut by_line: OrderedMap<(usize, Option<u32>), Vec<usize>> = OrderedMap::default();
        for index in (0..blocks.len()).sorted_by_key(|index| Reverse(cost(&blocks[*index]))) {
            by_line.entry((blocks[index].owner, blocks[index].loop_line)).or_default().push(index);
        }
        let loops =
            by_line.keys().filter(|(_, line)| line.is_some()).counts_by(|(owner, _)| *owner);
        let halves = by_line.into_iter().map(|((owner, line), own)| HalfRegion {
            owner: self.id(side, owner),
            lines_in: line.map(|line| i64::from(line) - i64::from(functions[owner].place.line)),
            siblings: loops.get(&owner).copied().unwrap_or(0),
            digest: blocks[own[0]].digest,
            blocks: own,
        });
        halves.collect()
    }
}

/// A region as one build has it.
struct HalfRegion {
    owner: FunctionId,
    /// For a loop, its distance from the start of its function.
    lines_in: Option<i64>,
    /// How many loops that function has.
    siblings: usize,
    /// Of the block that ran most.
    digest: u32,
    blocks: Vec<usize>,
}

/// How often some calls were made, where they were not inlined.
pub fn count(calls: &[&CallEntry]) -> f64 {
    calls.iter().filter_map(|call| call.count).map(|count| count as f64).sum()
}

pub fn cost(calls: &[&CallEntry]) -> f64 {
    calls.iter().map(|call| call.cost as f64).sum()
}

fn pair_functions(sides: Both<&Ledger>) -> Vec<Both<Option<usize>>> {
    let functions = sides.map(|ledger| ledger.functions.iter().zip(costs(ledger)).collect_vec());
    let file = |function: &SourceFunction| path_end(function.place.file, 1);
    let mut matcher = Matcher::new(&functions, |(it, cost)| (Reverse(*cost), it.place));
    // The closures of a function share its name. Those that were not edited find each other first,
    // and the others go by their cost.
    matcher.by(|(it, _)| Some((it.place.file, it.name, it.is_generated, &it.texts)));
    matcher.by(|(it, _)| Some((it.place.file, it.name, it.is_generated)));
    matcher.by(|(it, _)| Some((it.place.file, it.name)));
    matcher.by(|(it, _)| Some((file(it), without_versions(&it.name))));
    // Where a function was inlined everywhere, only its last name may be known.
    matcher.by(|(it, _)| Some((file(it), last_name(it.name), &it.texts)));
    matcher.by_unique(|(it, _)| Some((file(it), last_name(it.name))));
    // It has moved to another file, or was renamed.
    matcher.by_unique(|(it, _)| Some(last_name(it.name)));
    matcher.by_unique(|(it, _)| Some(&it.texts).filter(|texts| !texts.is_empty()));
    matcher.finish().all()
}

/// By function, the instructions that ran in its code, wherever that was inlined.
fn costs(ledger: &Ledger) -> Vec<u64> {
    let mut costs = vec![0u64; ledger.functions.len()];
    for entry in ledger.blocks.iter().flat_map(|block| &block.entries) {
        costs[entry.path[0]] = costs[entry.path[0]].saturating_add(entry.executed);
    }
    costs
}
