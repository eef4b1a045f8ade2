//! An object that was made again without its records, as by a hit in a compiler cache.

use std::path::Path;
use std::time::{Duration, SystemTime};

use foldhash::HashSet;

use super::{Compile, modified};
use crate::model::{Metric, Routine};
use crate::read::binary::ObjectFile;
use crate::support::paths;

/// The assembler expands a few of the instructions that LLVM counts, and drops a few.
const COUNT_SLACK: f64 = 3.0;
const COUNT_SLACK_SHARE: f64 = 0.1;
/// A copy reaches the files of one folder within this time.
const COPY_TIME: Duration = Duration::from_secs(10);

pub fn reason(compile: &Compile) -> Option<String> {
    let object = compile.object.as_deref()?;
    let is_older = modified(compile.records)? < modified(object)?;
    let is_outdated = is_older
        && (was_made_after_an_edit(compile, object).is_some() || has_other_code(compile, object));
    is_outdated.then(|| {
        let name = paths::file_name(&paths::with_slashes(object)).to_owned();
        format!("is stale: it is older than {name}, which was built again without records, as on a hit in ccache; build from clean with `perfsite collect`")
    })
}

/// `Some` if the records were written, then a source changed, and then the object was made.
fn was_made_after_an_edit(compile: &Compile, object: &Path) -> Option<()> {
    let created = |path: &Path| path.metadata().ok()?.created().ok();
    let recorded = modified(compile.records)?;
    // A file that is younger than its own time was unpacked, or its time was set.
    created(compile.records).is_none_or(|created| created <= recorded).then_some(())?;
    let built: SystemTime = created(object).into_iter().chain(modified(object)).min()?;

    let mut sources = compile.found_sources().map(|(_, disk)| disk);
    let is_edited = |source: &Path| {
        modified(source).is_some_and(|edited| {
            let was_there = created(source).is_some_and(|created| created < recorded);
            recorded < edited && edited <= built && (was_there || recorded + COPY_TIME < edited)
        })
    };
    sources.any(|source| is_edited(&source)).then_some(())
}

/// Only LLVM's records count instructions.
fn has_other_code(compile: &Compile, object: &Path) -> bool {
    let on_cpu = compile.unit.routines.iter().filter(|routine| routine.is_on_cpu());
    let counted = on_cpu.filter_map(|it| Some((it, it.metrics.value(Metric::Instructions)?)));
    let counted: Vec<(&Routine, f64)> = counted.collect();
    let file = (!counted.is_empty()).then(|| ObjectFile::read(object)).flatten();
    let Some(built) = file.as_ref().and_then(ObjectFile::instruction_counts) else { return false };

    let differs = |(routine, said): &(&Routine, f64)| {
        let count = built.get(routine.identity.symbol.as_str()).filter(|count| **count > 0);
        let slack = COUNT_SLACK.max(COUNT_SLACK_SHARE * said);
        count.is_some_and(|count| (*count as f64 - said).abs() > slack) && is_countable(routine)
    };
    let said: HashSet<&str> = counted.iter().map(|(it, _)| it.identity.symbol.as_str()).collect();
    let shares_no_function = !built.is_empty() && !built.keys().any(|name| said.contains(name));
    shares_no_function || counted.iter().any(differs)
}

/// False if the function may hold something that LLVM counts as one instruction, and that becomes
/// many or none.
fn is_countable(routine: &Routine) -> bool {
    const PSEUDO: [&str; 7] = ["INLINEASM", "TLS", "BARRIER", "PATCHABLE", "SAN", "NOOP", "nop"];
    let is_pseudo = |opcode: &str| {
        opcode.is_empty() || opcode.starts_with('#') || PSEUDO.iter().any(|it| opcode.contains(it))
    };
    !routine.opcodes.keys().any(|opcode| is_pseudo(opcode))
}
