//! Folded stacks and `perf script` text, for `--profile`.

mod folded;
mod perf;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::lines::Lines;
use super::open;
use crate::discover::PrivateFolders;
use crate::model::{Content, Format, Position, Profile, Unit};
use perf::PerfScript;

const FORMAT: Format = Format { name: "profile", content: Content::Other };
const FORMATS: &str =
    "--profile takes folded stacks (`main;work 12`) or the output of `perf script`";

/// `None` if no file is named. The samples of several files are added up.
pub fn read(paths: &[PathBuf], project: &Path) -> Result<Option<Profile>> {
    let mut profile = Profile::default();
    for path in itertools::Itertools::unique(paths.iter()) {
        read_into(&mut profile, path)
            .with_context(|| format!("cannot use the profile {}", path.display()))?;
    }
    let private = PrivateFolders::new(project);
    for (mut stack, samples) in std::mem::take(&mut profile.stacks) {
        stack.iter_mut().for_each(|(name, _)| private.hide_in(name));
        profile.add(stack, samples.count, samples.nanoseconds);
    }
    Ok((!paths.is_empty()).then_some(profile))
}

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Folded,
    Perf,
}

fn read_into(profile: &mut Profile, path: &Path) -> Result<()> {
    ensure!(!path.is_dir(), "it is a folder; {FORMATS}");
    let mut lines = Lines::new(open::text(path)?);
    // Only its problems are kept. They go on the site, so they do not name the folder.
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut unit = Unit::new(name.as_ref().into(), FORMAT);
    let before = profile.samples();
    let (mut bytes, mut syntax, mut perf) = (Vec::new(), None, PerfScript::default());
    let (mut first_damage, mut damaged) = (None, 0_u64);
    while lines.read_into(&mut bytes) {
        if lines.number == 1 && bytes.starts_with(b"PERFILE") {
            bail!("it is perf's binary format; convert it with `perf script -i {name} > perf.txt`");
        }
        let text = String::from_utf8_lossy(&bytes);
        let line = text.trim_end();
        if line.starts_with('#') {
            continue;
        }
        syntax = syntax.or_else(|| recognise(line));
        let is_understood = match syntax {
            Some(Syntax::Perf) => perf.add(line, profile),
            _ if line.is_empty() => true,
            Some(Syntax::Folded) => folded::add(line, profile),
            None => false,
        };
        if !is_understood {
            first_damage.get_or_insert(lines.number);
            damaged += 1;
        }
    }
    perf.end_sample(profile);
    lines.finish(&mut unit);
    if profile.samples() <= before || syntax == Some(Syntax::Perf) && !perf.has_frames {
        if let (Some((event, true)), false) = (profile.event, perf.has_frames) {
            bail!(
                "it has no named samples of {event}, the first event; give profiles of one event"
            );
        }
        match (unit.problems.first(), first_damage) {
            (Some(problem), _) => bail!("it {}", problem.reason),
            (_, Some(line)) => bail!("line {line} is not a sample; {FORMATS}"),
            _ => bail!("it holds no samples with a function's name; {FORMATS}"),
        }
    }
    if let Some(line) = first_damage {
        let skipped = crate::support::text::counted(damaged, "line");
        unit.damaged(
            Position::Line(line),
            format!("not a sample, so {skipped} skipped; {FORMATS}"),
        );
    }
    profile.problems.append(&mut unit.problems);
    Ok(())
}

fn recognise(line: &str) -> Option<Syntax> {
    match (perf::is_timed_header(line), folded::split(line).is_some()) {
        (false, true) => Some(Syntax::Folded),
        (true, _) => Some(Syntax::Perf),
        _ => perf::starts_sample(line).then_some(Syntax::Perf),
    }
}

/// `work` of `work+0x1f`.
fn without_offset(symbol: &str) -> &str {
    let split = symbol.rsplit_once("+0x").filter(|(_, offset)| is_hex(offset));
    split.map_or(symbol, |(name, _)| name)
}

fn is_hex(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
