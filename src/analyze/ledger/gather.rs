//! Books each counted instruction to its block and its functions.

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use super::blocks::{self, BlockKey};
use super::calls::{CallKey, Calls};
use super::functions::Functions;
use super::{Entry, Ledger, RanFinding};
use crate::analyze::Evidence;
use crate::analyze::costs::CodeCounts;
use crate::analyze::loops::SourceLoop;
use crate::analyze::spots::charge::{self, Account};
use crate::analyze::spots::graph::CallGraph;
use crate::analyze::spots::ownership::Ownership;
use crate::model::{CodeFrame, CodeIndex, Counts, Finding, OrderedMap, Place, Profile, Role};
use crate::support::limits;

/// The width of a vector where the instruction set's are not told apart.
const USUAL_VECTOR_BYTES: u64 = 16;

/// `counts` are of one of the profile's workloads. `None` if they are of no code of the user's.
pub fn of(
    counts: &Counts,
    profile: &Profile,
    findings: &[&Finding],
    loops: &[SourceLoop],
    evidence: Evidence,
) -> Option<Ledger> {
    let Evidence { program, built, costs } = evidence;
    let (stacks, total) = (counts.stacks(), counts.executed());
    let costs = costs.filter(|_| total > 0)?;
    let graph = CallGraph::of(&stacks, &stacks, counts, costs);
    let code = Ownership::of(&stacks, &graph, profile, program, built, costs);
    let mut books = Books::new(&code, counts);

    let (mut entries, mut calls) = (Entries::default(), Calls::default());
    for (&location, count) in counts.instructions.iter().filter(|(_, it)| it.executed > 0) {
        let Some(site) = code.owner(location).and_then(|_| books.site(location)) else { continue };
        let (entry, instruction) =
            (entry_of(&mut entries, &site, None), built.instruction(site.code));
        entry.executed = entry.executed.saturating_add(count.executed);
        if instruction.is_vector {
            let width = instruction.operation.map(|it| it.vector_bytes.into());
            let bytes = count.executed.saturating_mul(width.unwrap_or(USUAL_VECTOR_BYTES));
            entry.on_vectors = entry.on_vectors.saturating_add(count.executed);
            entry.vector_bytes = entry.vector_bytes.saturating_add(bytes);
        }
        if instruction.uses_stack {
            entry.on_stack = entry.on_stack.saturating_add(count.executed);
        }
        books.add_inlined_calls(&site, count.executed, &mut calls);
    }

    let accounts = charge::all(&stacks, &graph, &code);
    let of_libraries = accounts.iter().filter(|(account, _)| matches!(account, Account::Call(_)));
    for charge in of_libraries.flat_map(|(_, charges)| charges) {
        let Some(site) = books.site(graph.location(charge.node)) else { continue };
        let library = books.functions.name_of(charge.callee.unwrap_or_default());
        let entry = entry_of(&mut entries, &site, Some(library));
        entry.executed =
            entry.executed.saturating_add((charge.share * total as f64).round() as u64);
    }
    books.add_counted_calls(counts, &mut calls);

    // The blocks add the lines of loops that never ran.
    let lines = books.functions.lines();
    let executed = CodeCounts::of(counts, profile, built);
    let blocks = blocks::all(entries, &executed, total, |key| books.owner_of(key), loops, evidence);
    let ran = findings.iter().enumerate().filter_map(|(finding, found)| {
        Some(RanFinding { finding, function: books.function_that_ran(found, &lines)? })
    });
    let (findings, calls) = (ran.collect(), calls.finish(&blocks, total, program));
    let blocks = blocks.into_values().collect();
    let ledger = Ledger { functions: books.functions.finish(), blocks, calls, findings };
    (!ledger.blocks.is_empty()).then_some(ledger)
}

/// By block, and then by path and library.
pub type Entries = OrderedMap<BlockKey, OrderedMap<(Vec<usize>, Option<Ustr>), Entry>>;

fn entry_of<'e>(entries: &'e mut Entries, site: &Site, library: Option<Ustr>) -> &'e mut Entry {
    let empty = || Entry { path: site.path.clone(), library, ..Entry::default() };
    entries.entry(site.block).or_default().entry((site.path.clone(), library)).or_insert_with(empty)
}

/// An instruction, and where it is booked.
struct Site<'s> {
    code: CodeIndex,
    block: BlockKey,
    chain: &'s [CodeFrame],
    /// See [`Entry::path`].
    path: Vec<usize>,
}

struct Books<'b> {
    code: &'b Ownership<'b>,
    functions: Functions<'b>,
    /// For each function of machine code that ran, the source function that it stands for.
    homes: HashMap<usize, usize>,
    /// Those whose every instruction has its line in any build that runs them as much. Samples may
    /// have given lines to others, and chance must not decide where an instruction is booked.
    is_detailed: Vec<bool>,
}

impl<'b> Books<'b> {
    fn new(code: &'b Ownership<'b>, counts: &Counts) -> Self {
        let mut executed = vec![0.0; code.built.functions.len()];
        let mut outermost: OrderedMap<(usize, Option<Ustr>), (Place, f64)> = OrderedMap::default();
        for (&location, count) in &counts.instructions {
            let Some(index) = code.location(location).code else { continue };
            executed[index.function as usize] += count.executed as f64;
            if let Some(frame) = code.frames(location).next_back() {
                let key = (index.function as usize, frame.function);
                outermost.entry(key).or_insert((frame.place, 0.0)).1 += count.executed as f64;
            }
        }
        let least = limits::COUNTED_IN_DETAIL * counts.executed() as f64;
        let mut books = Books {
            code,
            functions: Functions::new(code.program),
            homes: HashMap::default(),
            is_detailed: executed.iter().map(|count| *count >= least).collect(),
        };
        for index in executed.iter().positions(|count| *count > 0.0) {
            let function = &code.built.functions[index].code;
            if let Some(start) = function.start().filter(|start| !start.library) {
                let name = start.function.unwrap_or(function.symbol);
                books.homes.insert(index, books.functions.at(name, start.place));
            }
        }
        // A library's function stands for the function of the user's that has most of its cost.
        let costliest_first = outermost.into_iter().sorted_by(|a, b| b.1.1.total_cmp(&a.1.1));
        for ((index, name), (place, _)) in costliest_first {
            let home = || books.functions.at(name.unwrap_or_default(), place);
            books.homes.entry(index).or_insert_with(home);
        }
        books
    }

    fn function_of(&mut self, frame: &CodeFrame) -> Option<usize> {
        frame.function.filter(|_| frame.is_users()).map(|name| self.functions.at(name, frame.place))
    }

    /// The function that a block is booked to, and the line of its loop.
    fn owner_of(&mut self, (index, in_loop): BlockKey) -> Option<(usize, Option<u32>)> {
        let Ownership { program, built, .. } = *self.code;
        let found = built.functions[index].nest(in_loop).next().map(|it| &built.loops[it]);
        // A library's loop may have only the line of a type whose values it copies.
        let users = found.filter(|found| {
            !program.is_library(found.place) && !self.functions.is_of_a_type(found.place)
        });
        match users.and_then(|found| Some((found.written_in?, found.place))) {
            Some((name, place)) => Some((self.functions.at(name, place), Some(place.line))),
            None => Some((*self.homes.get(&index)?, None)),
        }
    }

    /// `None` if the location is in no function of the user's.
    fn site(&mut self, location: u32) -> Option<Site<'b>> {
        let found = self.code.location(location);
        let code = found.exact_code()?;
        let instruction = self.code.built.instruction(code);
        let block = (code.function as usize, instruction.in_loop);
        let has_lines = self.is_detailed[block.0]
            || instruction.in_loop.is_some()
            || matches!(instruction.role, Role::Call(_));
        let chain = if has_lines { &found.chain[..] } else { &[] };

        let (owner, _) = self.owner_of(block)?;
        let mut path =
            chain.iter().filter_map(|frame| self.function_of(frame)).dedup().collect_vec();
        // The optimizer may move an instruction into a loop from the function around it.
        path.truncate(path.iter().position(|it| *it == owner).unwrap_or(0));
        path.push(owner);
        Some(Site { code, block, chain, path })
    }

    /// Adds some cost at a site to each call that the site was inlined through.
    fn add_inlined_calls(&mut self, site: &Site, cost: u64, calls: &mut Calls) {
        for (inner, outer) in site.chain.iter().tuple_windows() {
            let Some((caller, symbol)) = self.function_of(outer).zip(inner.function) else {
                continue;
            };
            let callee = self.function_of(inner);
            // The user's function is not a library's only because one instruction has no line.
            if callee.is_none() && !inner.library {
                continue;
            }
            let above = site.path.iter().skip_while(|it| **it != caller).skip(1);
            let key = CallKey {
                block: site.block,
                path: [caller].iter().chain(above).copied().collect(),
                line: outer.place.line,
                callee,
                callee_name: self.functions.name_of(symbol),
                is_inlined: true,
            };
            calls.add(key, symbol, 0, cost);
        }
    }

    fn add_counted_calls(&mut self, counts: &Counts, calls: &mut Calls) {
        for call in counts.calls.iter().filter(|call| !call.is_of_loader()) {
            let Some(site) = self.site(call.site) else { continue };
            let target = call.target.filter(|target| self.code.owner(*target).is_some());
            let target = target.and_then(|target| self.code.location(target).code);
            let callee = target.and_then(|it| self.homes.get(&(it.function as usize))).copied();
            // The name that the source uses says more than that of the variant that a library chose.
            let symbol = match self.code.built.instruction(site.code).role {
                Role::Call(Some(called)) if callee.is_none() => called,
                _ => call.callee,
            };
            self.add_inlined_calls(&site, call.weight as u64, calls);
            let key = CallKey {
                block: site.block,
                path: site.path,
                line: self.code.frames(call.site).next().map_or(0, |frame| frame.place.line),
                callee,
                callee_name: self.functions.name_of(symbol),
                is_inlined: false,
            };
            calls.add(key, symbol, call.count, call.weight as u64);
        }
    }

    /// A finding is about the code of its line, or else about the whole of its routine.
    fn function_that_ran(
        &self,
        finding: &Finding,
        lines: &HashMap<(Ustr, u32), usize>,
    ) -> Option<usize> {
        let Ownership { program, built, .. } = *self.code;
        let mut holders = finding.routine.iter().chain(&finding.also_in);
        let home = holders.find_map(|routine| {
            built.functions_of(*routine).iter().find_map(|index| self.homes.get(index))
        })?;
        let declared = program.routine_of(finding)?.place;
        let own_line = finding.place.filter(|place| {
            !program.is_library(*place) && !declared.is_some_and(|it| it.is_on_line_of(*place))
        });
        own_line.map_or(Some(home), |place| lines.get(&(place.file, place.line))).copied()
    }
}
