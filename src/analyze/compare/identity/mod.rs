//! Which input, routine and finding of one build is which of the other. No key holds a line
//! number, a checkout's path, or a number that a compiler hands out in order.

mod findings;
mod inputs;
mod path_end;
mod routines;

use foldhash::HashSet;
use ustr::Ustr;

use super::pairing::Pairing;
use super::side::Both;
use super::summary::Summary;

pub struct Pairings {
    pub scopes: Pairing,
    pub routines: Pairing,
    pub findings: Pairing,
    /// The inputs of the baseline that were written again and are whole, under whatever name.
    pub rebuilt: HashSet<Ustr>,
}

impl Pairings {
    pub fn of(builds: Both<&Summary>) -> Self {
        let scopes = inputs::pair_scopes(builds);
        let mut routines = routines::pair(builds, &scopes);
        let rebuilt = inputs::rebuilt(builds, &routines);
        routines::part_namesakes(builds, &mut routines, &rebuilt);
        let findings = findings::pair(builds, &scopes, &routines);
        Pairings { scopes, routines, findings, rebuilt }
    }
}
