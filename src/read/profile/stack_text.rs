//! Folded stacks and `perf script` text, which are told apart by their first sample.

use std::io::Read;

use anyhow::{Result, bail};

use super::folded;
use super::perf_script::{self, PerfScript};
use super::raw::RawProfile;
use crate::model::{Position, Unit, Weighing};
use crate::read::lines::Lines;
use crate::support::text;

pub const FORMATS: &str = "--profile takes folded stacks (`main;work 12`), perf.data, the output \
    of `perf script` or callgrind, samply's JSON, a .cpuprofile, PyTorch's trace, or the GPU trace of Nsight Systems as CSV";

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Folded,
    Perf,
}

/// Of several events, the one that weighs as `wanted` is read, or else the first.
pub fn read(text: impl Read, wanted: Option<Weighing>, unit: &mut Unit) -> Result<RawProfile> {
    let mut profile = RawProfile::default();
    let mut lines = Lines::new(text);
    let (mut bytes, mut syntax, mut perf) = (Vec::new(), None, PerfScript::new(wanted));
    let (mut first_damage, mut damaged) = (None, 0_u64);
    while lines.read_into(&mut bytes) {
        let text = String::from_utf8_lossy(&bytes);
        let line = text.trim_end();
        if line.starts_with('#') {
            continue;
        }
        syntax = syntax.or_else(|| recognise(line));
        let is_understood = match syntax {
            Some(Syntax::Perf) => perf.add(line, &mut profile),
            _ if line.is_empty() => true,
            Some(Syntax::Folded) => folded::add(line, &mut profile),
            None => false,
        };
        if !is_understood {
            first_damage.get_or_insert(lines.number);
            damaged += 1;
        }
    }
    perf.end_sample(&mut profile);
    lines.finish(unit);
    if profile.stacks.total().weight <= 0.0 || syntax == Some(Syntax::Perf) && !perf.has_frames {
        match (unit.problems.first(), first_damage) {
            (Some(problem), _) => bail!("it {}", problem.reason),
            (_, Some(line)) => bail!("line {line} is not a sample; {FORMATS}"),
            _ => bail!("it holds no samples with a function's name; {FORMATS}"),
        }
    }
    if let Some(line) = first_damage {
        let skipped = text::counted(damaged, "line");
        unit.damaged(
            Position::Line(line),
            format!("not a sample, so {skipped} skipped; {FORMATS}"),
        );
    }
    Ok(profile)
}

fn recognise(line: &str) -> Option<Syntax> {
    match (perf_script::is_timed_header(line), folded::split(line).is_some()) {
        (false, true) => Some(Syntax::Folded),
        (true, _) => Some(Syntax::Perf),
        _ => perf_script::starts_sample(line).then_some(Syntax::Perf),
    }
}
