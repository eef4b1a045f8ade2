//! The evidence for a limit as a sentence, and the advice whose condition holds in that code.

use itertools::Itertools;

use super::chain::{self, Input};
use super::decide::Limit;
use super::processor::{CACHE_LINE_BYTES, MISSES};
use super::work::Work;
use crate::analyze::built::Built;
use crate::analyze::costs::is_allocators;
use crate::model::{MachineFunction, OperationKind, Phrase, Role, Span, spelling, symbols};
use crate::support::text::{compact, counted};

/// With fewer iterations for each entry, the branch that ends a loop is hard to predict.
const SHORT_LOOP: u64 = 32;
/// In instructions.
const SMALL_CALLEE: usize = 24;

pub struct Explanation {
    pub evidence: Phrase,
    pub advice: Option<Phrase>,
}

pub fn explain(limit: Limit, work: &Work) -> Option<Explanation> {
    let built = work.region.built;
    let (evidence, advice) = match limit {
        Limit::Memory => memory(work)?,
        Limit::Branches => branches(work)?,
        Limit::Division => division(work)?,
        Limit::Latency => latency(work),
        Limit::Calls => calls(work, built),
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
        let chained =
            " is in a chain of dependent loads, each of which gives the address of the next";
        let advice = "Put the items that are visited in turn next to each other, or follow several chains in one loop";
        (lead.words(format!("{chained}, and {rates}")), Some(advice))
    } else if chain::is_indirect(work.region, &work.path, worst) {
        let advice = "Make that data smaller, visit it in the order of its addresses, or prefetch it some iterations ahead";
        (lead.words(format!(" takes its address from another load, and {rates}")), Some(advice))
    } else if work.is_in_order(worst) {
        let fetched = rounded(CACHE_LINE_BYTES * work.sum(|it| work.misses(it)[0]));
        let advice = "Move fewer bytes: use smaller types, or do more with each block of data while it is in the cache";
        (
            Phrase::new(format!(
                "It waits for memory: each iteration fetches {fetched} bytes that are not in the first cache (simulated)"
            )),
            Some(advice),
        )
    } else {
        let used = work.bytes_used_of_line;
        let is_sparse = work.region.machine_loop.is_some() && used <= CACHE_LINE_BYTES / 3.0;
        let advice = "If the order is free, visit the data as it lies in memory. Otherwise make it smaller, or pack the parts that are used together";
        let waste =
            format!(". It uses at most {} of the 64 bytes that each miss fetches", used.ceil());
        (
            lead.words(format!(" {rates}{}", if is_sparse { &waste } else { "" })),
            is_sparse.then_some(advice),
        )
    })
}

fn branches(work: &Work) -> Option<Words> {
    let worst = work.worst(|position| work.mispredictions(position))?;
    let (region, is_indirect) = (work.region, work.is_indirect_jump(worst));
    let is_short = region
        .repeats()
        .zip(region.entries())
        .is_some_and(|(all, entries)| all < SHORT_LOOP.saturating_mul(entries));
    let is_librarys =
        region.code.chain(region.instruction(worst)).first().is_some_and(|it| it.library);
    let may_leave = region.code.successors(worst).any(|next| !region.holds(next));
    let (noun, advice) = match () {
        () if is_indirect => ("jump through a table or a pointer", Some("Handle the items of one kind together, or do more for each jump")),
        () if may_leave => ("branch that ends it", is_short.then_some("Its runs are short: handle a fixed number of items at a time, or join many short runs into one")),
        () if is_librarys => ("branch", None),
        () => ("branch", Some("If both ways are short and safe to run, compute both and select one; or order the data so that equal cases come together")),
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
        OperationKind::Division if is_fixed => Some(
            "The divisor does not change in this loop: make it a constant or a power of two, or multiply by a reciprocal that is worked out before the loop",
        ),
        OperationKind::FloatDivision if is_fixed => Some(
            "The divisor does not change in this loop: multiply by its reciprocal, if a different last digit is acceptable",
        ),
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
    Phrase::default().list(counts.map(Span::Words)).to_string()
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
        () if work.chain.first_load().is_some() => {
            "These are dependent loads. If there are several such chains, follow them in one loop"
        }
        () if all.iter().any(|link| link.waits_for == Input::Stored) => {
            "The value goes through memory each time. If nothing else reads it meanwhile, keep it in a local variable"
        }
        () if all.iter().all(|link| work.is_kind(link.position, only_adds)) => {
            "If only the total matters and its last digits may change, add into several partial sums"
        }
        () => "If there are several independent inputs, work on two or more of them in one loop",
    };
    (evidence, Some(advice))
}

fn calls(work: &Work, built: &Built) -> Words {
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
        return (
            Phrase::new(evidence),
            can_be_inlined.then_some("Let its callers inline it, or give it many items at a time"),
        );
    };
    let number = rounded(work.number(|position| work.is_call(position)));
    let noun = if number == "1" { "call" } else { "calls" };
    let lead = Phrase::new(format!(
        "It does little besides calling: each iteration makes {number} {noun} in {instructions} instructions"
    ));
    let lead = lead.words(if number == "1" { ", " } else { ", such as the one " });
    let Role::Call(Some(symbol)) = work.region.instruction(worst).role else {
        let advice =
            "If the callee is mostly the same, call it directly, or choose it outside the loop";
        return (at(lead.words("through a pointer"), worst, work), Some(advice));
    };
    let is_small = |callee: &MachineFunction| {
        let makes_calls = callee.instructions.iter().any(|it| matches!(it.role, Role::Call(_)));
        callee.loops.is_empty() && !makes_calls && callee.instructions.len() <= SMALL_CALLEE
    };
    let mut namesakes = built.functions.iter().map(|it| &it.code).filter(|it| it.symbol == symbol);
    let advice = match is_allocators(&spelling::bare(&symbol)) {
        true => Some("Allocate once outside the loop, and use that memory again"),
        false => {
            namesakes.any(is_small).then_some("The callee is small: let the compiler inline it")
        }
    };
    (at(lead.words("to ").code(symbols::names(&symbol).1.as_str()), worst, work), advice)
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
