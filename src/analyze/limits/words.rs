//! The evidence for a limit as a sentence, with the advice that suits that code.

use itertools::Itertools;

use super::advice;
use super::chain::{self, Input};
use super::decide::Limit;
use super::entries;
use super::processor::{CACHE_LINE_BYTES, MISSES};
use super::work::Work;
use crate::analyze::costs::is_allocators;
use crate::model::{MachineFunction, OperationKind, Phrase, Role, Span, spelling, symbols};
use crate::support::text::{compact, counted};

/// With fewer iterations for each entry, the branch that ends a loop is hard to predict.
const SHORT_LOOP: u64 = 32;
/// A callee with no more is worth inlining.
const SMALL_INSTRUCTIONS: usize = 24;

pub struct Explanation {
    pub evidence: Phrase,
    pub advice: Option<Phrase>,
}

pub fn explain(limit: Limit, work: &Work) -> Option<Explanation> {
    let (evidence, advice) = match limit {
        Limit::Memory => memory(work)?,
        Limit::Branches => branches(work)?,
        Limit::Division => division(work)?,
        Limit::Latency => latency(work),
        Limit::Calls => calls(work),
        Limit::Throughput => throughput(work),
    };
    Some(Explanation { evidence, advice: advice.map(Phrase::new) })
}

type Words = (Phrase, Option<&'static str>);

/// Adds " at a.c:12", if the instruction has a line.
fn at(phrase: Phrase, position: usize, work: &Work) -> Phrase {
    match work.region.line(position) {
        Some(line) => phrase.words(" at ").then(Span::Place(line)),
        None => phrase,
    }
}

fn each(work: &Work) -> &'static str {
    if work.region.machine_loop.is_some() { "iteration" } else { "call" }
}

/// A number for each iteration, without digits that say nothing.
fn rounded(number: f64) -> String {
    compact(if number < 10.0 { (number * 10.0).round() / 10.0 } else { number.round() })
}

fn whole_percent(part: f64) -> String {
    match 100.0 * part {
        ..1.0 => "under 1%".to_owned(),
        percent => format!("{:.0}%", percent.min(100.0)),
    }
}

fn memory(work: &Work) -> Option<Words> {
    // The samples choose between the accesses that miss. Without any, the misses alone do.
    const LEAST_WAIT: f64 = 0.01;
    let waited = |it| if work.is_timed() { work.region.part_after([it].into_iter()) } else { 0.0 };
    let worst = work.worst(|position| match work.in_misses(position, MISSES) {
        0.0 => 0.0,
        cycles => cycles * (waited(position) + LEAST_WAIT),
    })?;
    let [first, last] =
        work.misses(worst).map(|misses| whole_percent(misses / work.executed(worst)));
    let rates = format!(
        "misses the first cache in {first} of its runs and the last cache in {last} (simulated)"
    );
    // Misses of pushes and returns come with deep recursion, whose cost has other causes too.
    let access = work.region.operation(worst)?.access?;
    let noun = if access.is_read { "load" } else { "store" };
    let lead = at(Phrase::new(format!("It waits for memory: the {noun}")), worst, work);

    Some(if work.is_chained(worst) {
        // The first load of a node takes the miss, even if another one finds the next node.
        let how = if work.is_link(worst) { "is in" } else { "reads a node of" };
        let chain = "a chain of dependent loads, each of which gives the address of the next";
        (lead.words(format!(" {how} {chain}, and {rates}")), Some(advice::CHAINED_MISSES))
    } else if chain::is_indirect(work.region, &work.path, worst) {
        (
            lead.words(format!(" takes its address from another load, and {rates}")),
            Some(advice::INDIRECT_MISSES),
        )
    } else if work.is_in_order(worst) {
        let fetched = rounded(CACHE_LINE_BYTES * work.sum(|it| work.misses(it)[0]));
        (
            Phrase::new(format!(
                "It waits for memory: each iteration fetches {fetched} bytes that are not in the first cache (simulated)"
            )),
            Some(advice::STREAM),
        )
    } else {
        let used = work.bytes_used_of_line;
        let is_sparse = work.region.machine_loop.is_some() && used <= CACHE_LINE_BYTES / 3.0;
        let waste =
            format!(". It uses at most {} of the 64 bytes that each miss fetches", used.ceil());
        (
            lead.words(format!(" {rates}{}", if is_sparse { &waste } else { "" })),
            is_sparse.then_some(advice::SPARSE_ACCESSES),
        )
    })
}

fn branches(work: &Work) -> Option<Words> {
    let worst = work.worst(|position| work.mispredictions(position))?;
    let (region, is_indirect) = (work.region, work.is_indirect_jump(worst));
    let is_short = region
        .repeats()
        .zip(entries::of_machine_loop(region))
        .is_some_and(|(all, entries)| all < SHORT_LOOP.saturating_mul(entries));
    let is_librarys =
        region.code.chain(region.instruction(worst)).first().is_some_and(|it| it.library);
    let may_leave = region.code.successors(worst).any(|next| !region.holds(next));
    let (noun, advice) = match () {
        () if is_indirect => ("jump through a table or a pointer", Some(advice::DISPATCH)),
        () if may_leave => ("branch that ends it", is_short.then_some(advice::END_OF_SHORT_LOOP)),
        () if is_librarys => ("branch", None),
        () => ("branch", Some(advice::BRANCH_ON_DATA)),
    };
    let rate = whole_percent(work.mispredictions(worst) / work.executed(worst));
    let part = work.mispredictions(worst) / work.sum(|position| work.mispredictions(position));
    let lead = match part < 0.5 {
        true => format!("Several of its branches are hard to predict: the worst is the {noun}"),
        false => format!("It has a branch that is hard to predict: the {noun}"),
    };
    let joint = if part < 0.5 { ", which" } else { "" };
    let evidence = at(Phrase::new(lead), worst, work);
    Some((
        evidence.words(format!("{joint} is mispredicted in {rate} of its runs (simulated)")),
        advice,
    ))
}

fn division(work: &Work) -> Option<Words> {
    let divides = |position| work.is_kind(position, OperationKind::divides);
    let worst =
        work.worst(|position| if divides(position) { work.executed(position) } else { 0.0 })?;
    let operation = work.region.operation(worst)?;
    let kinds =
        work.region.positions.iter().filter_map(|it| Some(work.region.operation(*it)?.kind));
    let mut roots =
        kinds.filter(|kind| kind.divides()).map(|kind| kind == OperationKind::SquareRoot);
    let number = rounded(work.number(divides));
    let noun = match (roots.all_equal_value(), number == "1") {
        (Ok(true), true) => "square root",
        (Ok(true), false) => "square roots",
        (Ok(false), true) => "division",
        (Ok(false), false) => "divisions",
        (Err(_), _) => "divisions and square roots",
    };
    let example = if number == "1" { "," } else { ", such as the one" };
    let lead =
        format!("It waits for the divider: each {} has {number} {noun}{example}", each(work));

    let is_in_loop = work.region.machine_loop.is_some();
    let is_fixed =
        is_in_loop && operation.divisor != 0 && operation.divisor & work.region.written == 0;
    let advice = match operation.kind {
        OperationKind::Division if is_fixed => Some(advice::FIXED_INTEGER_DIVISOR),
        OperationKind::FloatDivision if is_fixed => Some(advice::FIXED_FLOAT_DIVISOR),
        _ => None,
    };
    Some((at(Phrase::new(lead), worst, work), advice))
}

/// What a loop's chain consists of, such as "2 multiplications and 1 load".
fn links(work: &Work) -> String {
    let nouns = work.chain.links.iter().flat_map(|link| {
        let load = (link.waits_for != Input::Register).then_some("load");
        let operation = match work.region.operation(link.position).map(|it| it.kind) {
            None | Some(OperationKind::Copy) => None,
            Some(OperationKind::Multiply | OperationKind::FloatMultiply) => Some("multiplication"),
            Some(OperationKind::FusedMultiplyAdd) => Some("fused multiply-add"),
            Some(OperationKind::FloatAdd) => Some("floating-point addition"),
            Some(OperationKind::SquareRoot) => Some("square root"),
            Some(kind) if kind.divides() => Some("division"),
            Some(_) => Some("short operation"),
        };
        load.into_iter().chain(operation)
    });
    let nouns = nouns.collect_vec();
    let counts = nouns
        .iter()
        .unique()
        .map(|noun| counted(nouns.iter().filter(|it| *it == noun).count(), noun));
    Phrase::default().list(counts.map(|count| Span::Words(count.into()))).to_string()
}

fn latency(work: &Work) -> Words {
    let all = &work.chain.links;
    let slowest = all
        .iter()
        .max_by(|a, b| work.latency(**a, [0.0; 2]).total_cmp(&work.latency(**b, [0.0; 2])));
    let lead = Phrase::new(format!(
        "Each iteration waits for the one before, through a chain of {}",
        links(work)
    ));
    let evidence = match slowest {
        Some(link) => at(lead, link.position, work),
        None => lead,
    };
    let only_adds = |kind| matches!(kind, OperationKind::FloatAdd | OperationKind::Copy);
    let advice = match () {
        () if work.chain.first_load().is_some() => advice::CHAIN_OF_LOADS,
        () if all.iter().any(|link| link.waits_for == Input::Stored) => {
            advice::CHAIN_THROUGH_MEMORY
        }
        () if all.iter().all(|link| work.is_kind(link.position, only_adds)) => {
            advice::CHAIN_OF_ADDITIONS
        }
        () => advice::OTHER_CHAIN,
    };
    (evidence, Some(advice))
}

fn calls(work: &Work) -> Words {
    let built = work.region.built;
    let instructions = rounded(work.instructions());
    let Some(worst) = work
        .region
        .machine_loop
        .and(work.worst(|it| f64::from(work.is_call(it)) * work.executed(it)))
    else {
        let evidence = format!(
            "Each call runs only {instructions} of its instructions, so calling it is much of the work"
        );
        let is_leaf = work.number(|position| work.is_call(position)) == 0.0;
        let mut code = built.functions.iter().flat_map(|function| &function.code.instructions);
        let can_be_inlined =
            is_leaf && code.any(|it| it.role == Role::Call(Some(work.region.code.symbol)));
        return (Phrase::new(evidence), can_be_inlined.then_some(advice::SMALL_FUNCTION));
    };
    let number = rounded(work.number(|position| work.is_call(position)));
    let noun = if number == "1" { "call" } else { "calls" };
    let lead = Phrase::new(format!(
        "It does little besides calling: each iteration makes {number} {noun} in {instructions} instructions"
    ));
    let lead = lead.words(if number == "1" { ", " } else { ", such as the one " });
    let Role::Call(Some(symbol)) = work.region.instruction(worst).role else {
        let advice = advice::CALL_THROUGH_POINTER;
        return (at(lead.words("through a pointer"), worst, work), Some(advice));
    };
    let is_small = |callee: &MachineFunction| {
        let makes_calls = callee.instructions.iter().any(|it| matches!(it.role, Role::Call(_)));
        callee.loops.is_empty() && !makes_calls && callee.instructions.len() <= SMALL_INSTRUCTIONS
    };
    let mut namesakes = built.functions.iter().map(|it| &it.code).filter(|it| it.symbol == symbol);
    let advice = match is_allocators(&spelling::bare(&symbol)) {
        true => Some(advice::ALLOCATION_IN_LOOP),
        false => namesakes.any(is_small).then_some(advice::SMALL_CALLEE),
    };
    (at(lead.words("to ").code(symbols::in_a_sentence(&symbol).as_str()), worst, work), advice)
}

fn throughput(work: &Work) -> Words {
    let instructions = rounded(work.instructions());
    let evidence = match work.is_timed() {
        true => {
            format!("The amount of work limits it: each iteration runs {instructions} instructions")
        }
        false => format!(
            "Each iteration runs {instructions} instructions, and the simulation shows little that would make them wait"
        ),
    };
    (Phrase::new(evidence), None)
}

/// What is certain of a loop whose limit is not known.
pub fn without_limit(work: &Work) -> Option<Phrase> {
    let load = work.chain.first_load()?;
    Some(at(
        Phrase::new("It carries a chain of dependent loads from each iteration to the next,"),
        load,
        work,
    ))
}
