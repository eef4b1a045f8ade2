//! A function that jumps to another as its last step leaves no frame in a sampled stack. callgrind
//! counts such a jump as a call, so its counts tell which line went on to a library.

use foldhash::{HashMap, HashSet};

use super::ownership::Ownership;
use crate::model::{Identity, Place, Role, RoutineId};

/// The counted jumps out of each function, whichever of its compiled copies ran.
pub struct LastSteps(HashMap<Identity, Vec<Jump>>);

struct Jump {
    from: RoutineId,
    line: Place,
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
            let site = code.location(call.site);
            let role =
                site.code.filter(|_| !site.is_by_line).map(|it| code.built.instruction(it).role);
            if role.is_some_and(|role| !matches!(role, Role::Call(_)))
                && let Some(from) = code.routine(call.site)
                && let Some(&line) = code.lines(call.site).first()
            {
                let to =
                    call.target.and_then(|it| code.routine(it)).filter(|it| code.is_users(*it));
                let jump = Jump { from, line, to: to.map(identity), weight: call.weight };
                jumps.entry(identity(from)).or_default().push(jump);
            }
        }
        LastSteps(jumps)
    }

    /// Where a call of `function` leaves the user's code by jumps alone. Empty if none was counted.
    pub fn exits(&self, function: Identity) -> Vec<Exit> {
        let (mut exits, mut seen) = (Vec::new(), HashSet::from_iter([function]));
        // A function may have other callers too, so no jump counts for more than the one that led to it.
        let mut waiting = vec![(function, f64::INFINITY)];
        while let Some((function, most)) = waiting.pop() {
            for &Jump { from, line, to, weight } in self.0.get(&function).into_iter().flatten() {
                let weight = weight.min(most);
                match to {
                    None => exits.push(Exit { routine: from, line, part: weight }),
                    Some(next) => waiting.extend(seen.insert(next).then_some((next, weight))),
                }
            }
        }
        let whole: f64 = exits.iter().map(|exit| exit.part).sum();
        exits.iter_mut().for_each(|exit| exit.part /= whole);
        exits
    }
}
