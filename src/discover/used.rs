//! Which of the files that were found went into the report.

use foldhash::HashSet;

use crate::config::Settings;
use crate::discover::Candidate;
use crate::model::{Availability, Builder, Source};
use crate::support::reads;

/// Keeps them from being written over. A candidate that held nothing, such as the last check's
/// `report.txt`, is not among them.
pub fn note_reads<'s>(
    settings: &Settings,
    candidates: &[Candidate],
    builder: &Builder,
    sources: impl Iterator<Item = &'s Source>,
) {
    let inputs = builder.inputs().iter().map(|input| input.path);
    let used: HashSet<_> = inputs.chain(builder.problems().iter().map(|it| it.path)).collect();
    let found = candidates.iter().filter(|file| used.contains(&file.path)).map(|file| &file.disk);
    let sources = sources.filter_map(|source| match &source.availability {
        Availability::Found(disk) | Availability::Withheld(disk) => Some(disk),
        _ => None,
    });
    let named = settings.inputs.iter().chain(&settings.profiles);
    named.chain(found).chain(sources).for_each(|file| reads::note(file));
}
