//! The outcome of `perfsite check`, in each of its formats.

mod checkout;
pub mod github;
pub mod json;
mod line_hash;
pub mod markdown;
pub mod sarif;
pub mod text;

use crate::analyze::FindingView;
use crate::analyze::Report;
use crate::analyze::compare::{Figure, Owner};
use crate::model::Place;

/// A finding without a line is at its routine, or at its module or recording.
fn place_of(finding: &FindingView, report: &Report) -> Option<Place> {
    let input = finding.scope.map(|scope| report.path_of(scope));
    let holder = report.holder(finding);
    let file = input.or(holder.map(|routine| routine.input)).map(|file| Place {
        file,
        line: 0,
        column: 0,
    });
    finding.place.or(holder.and_then(|routine| routine.place)).or(file)
}

/// The routine with its target, or the run.
fn owner_of(figure: &Figure, report: &Report) -> String {
    match figure.owner {
        Owner::Run(index) => report.runs[index].path.to_string(),
        Owner::Profile => "The whole run".to_owned(),
        Owner::Routine(id) => {
            let routine = report.routine(id);
            let name = report.names.of_routine(routine.identity);
            format!("{name} {}", routine.variant()).trim_end().to_owned()
        }
    }
}
