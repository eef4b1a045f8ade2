//! A function that jumps to another as its last step leaves no frame in a sampled stack. callgrind
//! counts such a jump as a call, so its counts tell which line went on to a library.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use ustr::Ustr;

use super::ownership::Ownership;
use crate::model::{Identity, Place, Role, RoutineId};

/// The counted jumps out of each function, whichever of its compiled copies ran.
pub struct LastSteps(HashMap<Identity, Vec<Jump>>);

#[derive(Clone, Copy)]
struct Jump {
    from: RoutineId,
    line: Place,
    callee: Ustr,
    /// `None` for a library's function.
    to: Option<Identity>,
    /// The instructions that ran after it, until its routine's caller went on.
    weight: f64,
}

/// A line that jumps to a library.
pub struct Exit {
    pub routine: RoutineId,
    pub line: Place,
    /// Its part of what all the exits cost.
    pub part: f64,
}

impl LastSteps {
    pub fn of(code: &Ownership) -> Self {
        let calls = code.profile.counts.calls.iter();
        let calls = calls.filter(|call| call.weight > 0.0 && !call.is_of_loader());
        let mut jumps: HashMap<Identity, Vec<Jump>> = HashMap::default();
        let identity = |id: RoutineId| code.program.routine(id).identity;
        for call in calls {
            if code.role(call.site).is_some_and(|role| !matches!(role, Role::Call(_)))
                && let Some(from) = code.routine(call.site)
                && let Some(&line) = code.lines(call.site).first()
            {
                let to =
                    call.target.and_then(|it| code.routine(it)).filter(|it| code.is_users(*it));
                let jump = Jump {
                    from,
                    line,
                    callee: call.callee,
                    to: to.map(identity),
                    weight: call.weight,
                };
                jumps.entry(identity(from)).or_default().push(jump);
            }
        }
        LastSteps(jumps)
    }

    /// The lines on which a call of `function` may have jumped to a library's `callee`. Empty if none was
    /// counted, or if nothing tells which of several it was.
    pub fn exits(&self, function: Identity, callee: Option<Ustr>) -> Vec<Exit> {
        let mut jumps = self.to_libraries(function);
        if !jumps.iter().map(|jump| jump.line).all_equal() {
            let is_counted = jumps.iter().any(|jump| Some(jump.callee) == callee);
            jumps.retain(|jump| match callee {
                Some(callee) if !is_counted => {
                    without_variant(&jump.callee) == without_variant(&callee)
                }
                _ => Some(jump.callee) == callee,
            });
        }
        let whole: f64 = jumps.iter().map(|jump| jump.weight).sum();
        let exit =
            |jump: Jump| Exit { routine: jump.from, line: jump.line, part: jump.weight / whole };
        jumps.into_iter().map(exit).collect()
    }

    /// Where a call of `function` leaves the user's code by jumps alone.
    fn to_libraries(&self, function: Identity) -> Vec<Jump> {
        let (mut found, mut seen) = (Vec::new(), HashSet::from_iter([function]));
        // A function may have other callers too, so no jump counts for more than the one that led to it.
        let mut waiting = vec![(function, f64::INFINITY)];
        while let Some((function, most)) = waiting.pop() {
            for &jump in self.0.get(&function).into_iter().flatten() {
                let weight = jump.weight.min(most);
                match jump.to {
                    None => found.push(Jump { weight, ..jump }),
                    Some(next) => waiting.extend(seen.insert(next).then_some((next, weight))),
                }
            }
        }
        found
    }
}

/// `memcpy` of `__memcpy_avx2`. glibc chooses the variant by the processor, and valgrind simulates another.
fn without_variant(symbol: &str) -> &str {
    let parts = symbol.strip_prefix("__").and_then(|name| name.split_once('_'));
    parts.map_or(symbol, |(function, _)| function)
}
