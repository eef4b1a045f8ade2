//! Finds the measurements that `perfsite run` kept, and leaves out those that no longer hold.

use std::path::Path;

use itertools::Itertools;

use crate::config::Settings;
use crate::discover::public_path;
use crate::model::{Problem, ProblemKind};
use crate::read::profile::RawProfile;
use crate::read::profile::measurement::{Measurement, combine};
use crate::stored::measurement::{self, FILE_NAME, FOLDER};
use crate::support::{files, paths};

/// One profile of all that can be used, and a problem for each of the others.
pub fn find(settings: &Settings) -> (Option<RawProfile>, Vec<Problem>) {
    let (mut usable, mut problems) = (Vec::new(), Vec::new());
    let folders = bases(settings).flat_map(|base| {
        let folders = files::entries(&base.join(FOLDER)).map(|entry| entry.path()).sorted();
        folders.map(move |folder| (base, folder))
    });
    for (base, folder) in folders.unique_by(|(_, folder)| folder.file_name().map(ToOwned::to_owned))
    {
        let file = folder.join(FILE_NAME);
        let mut around = file.ancestors().take(3).map(|it| paths::relative(it, &settings.project));
        if !file.is_file() || around.any(|path| settings.exclude.is_match(path)) {
            continue;
        }
        match open(&file, base, settings) {
            Ok(measurement) => usable.push(measurement),
            Err((kind, reason)) => {
                problems.push(Problem::new(
                    public_path(&file, &settings.project).into(),
                    kind,
                    reason,
                ));
            }
        }
    }
    ((!usable.is_empty()).then(|| combine(&usable)), problems)
}

/// The folders that may hold `perfsite-run`. Inputs that are all single files, such as snapshots, get none.
fn bases(settings: &Settings) -> impl Iterator<Item = &Path> {
    let inputs = settings.inputs.iter().filter(|input| input.is_dir()).collect_vec();
    let own = (!inputs.is_empty() && !settings.is_baseline).then_some(&settings.base);
    inputs.into_iter().chain(own).map(|folder| folder.as_path()).unique()
}

fn open(
    file: &Path,
    base: &Path,
    settings: &Settings,
) -> Result<Measurement, (ProblemKind, String)> {
    let measurement = measurement::read(file, base).map_err(|error| {
        (ProblemKind::Damaged, format!("was left out, because {error}, or repeat `perfsite run`"))
    })?;
    match measurement.changed_program(&settings.project) {
        None => Ok(measurement),
        Some((program, change)) => {
            let (program, name) = (public_path(program, &settings.project), measurement.name);
            let reason = format!(
                "was left out, because {program} {change} since it was measured; repeat `perfsite run --name {name}`, or delete this file's folder"
            );
            Err((ProblemKind::Orphaned, reason))
        }
    }
}
