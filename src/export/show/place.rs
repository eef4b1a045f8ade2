//! What the argument of `perfsite show` means.

use std::path::Path;

use anyhow::{Result, bail};
use itertools::Itertools;
use ustr::Ustr;

use crate::analyze::Report;
use crate::analyze::spots::Spot;
use crate::model::julia_syntax::readable;
use crate::model::{Place, RoutineId, openmp, spelling, symbols};
use crate::support::{paths, text};

/// How many candidates a message names.
const NAMED: usize = 8;

pub enum Meant<'r> {
    Line(Place),
    /// The costliest first. There is at least one.
    Routines(Vec<RoutineId>),
    /// A function that the build has no code of, by the spots that call it.
    Library(Vec<&'r Spot>),
}

pub fn find<'r>(typed: &str, report: &'r Report, project: &Path) -> Result<Meant<'r>> {
    match file_and_line(typed) {
        Some((file, line)) => {
            let file = source(file, report, project)?;
            let text = report.text_of(file);
            if line == 0 || text.is_some_and(|text| text.text_of_line(line).is_none()) {
                bail!("{file} has no line {line}; check the number");
            }
            Ok(Meant::Line(Place { file, line, column: 0 }))
        }
        None => {
            let (found, calls) = (routines(typed, report), calls_of_library(typed, report));
            // GCC's records also name a library's function that they only know the declaration of.
            let has_a_spot = |ids: &[RoutineId]| report.spots_of(ids).next().is_some();
            match found {
                Ok(ids) if calls.is_empty() || has_a_spot(&ids) => Ok(Meant::Routines(ids)),
                Err(error) if calls.is_empty() => {
                    line_of_inlined(typed, report).map(Meant::Line).ok_or(error)
                }
                _ => Ok(Meant::Library(calls)),
            }
        }
    }
}

/// Some text that is in a record of each function that holds the place's code. `None` for a name that
/// a symbol may spell in another way, such as an operator's.
pub fn text_in_records(typed: &str) -> Option<String> {
    // Not every line of a loop has a record, so the last digit is left open.
    if let Some((_, line)) = file_and_line(typed) {
        return (line >= 10).then(|| format!("Line: {}", line / 10));
    }
    let name = symbols::last_part(&spelling::bare(typed)).to_owned();
    let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    (is_word && !name.is_empty() && !name.starts_with("operator")).then_some(name)
}

/// From `a.c:12`, or from `a.c:12:5` as a compiler writes it.
fn file_and_line(typed: &str) -> Option<(&str, u32)> {
    let (start, last) = typed.trim_end_matches(':').rsplit_once(':')?;
    let number = last.parse().ok()?;
    let earlier = start.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?)));
    Some(earlier.unwrap_or((start, number)))
}

/// By its path from the working directory or the project, or else by the end of its path.
fn source(typed: &str, report: &Report, project: &Path) -> Result<Ustr> {
    let on_disk = dunce::canonicalize(typed).ok().map(|disk| paths::relative(&disk, project));
    let spellings = on_disk.into_iter().chain([typed.to_owned()]);
    if let Some(exact) =
        spellings.map(|path| Ustr::from(&path)).find(|path| report.sources.contains_key(path))
    {
        return Ok(exact);
    }
    let fitting = report.sources.values().filter(|source| Path::new(&source.path).ends_with(typed));
    match fitting.min_set_by_key(|source| source.library)[..] {
        [only] => Ok(only.path),
        [] => {
            let of_cargo =
                if typed.ends_with(".rs") { ", as a member of Cargo's `[workspace]`" } else { "" };
            bail!(
                "no record or sample is of the file `{typed}`; check its path, and that it was built through `perfsite run --build` or `perfsite collect`{of_cargo}"
            )
        }
        ref several => {
            let paths = several.iter().take(NAMED).map(|source| source.path).join(", ");
            bail!("`{typed}` fits several files; name one of {paths}")
        }
    }
}

fn calls_of_library<'r>(typed: &str, report: &'r Report) -> Vec<&'r Spot> {
    let bare = spelling::bare(typed);
    let is_it = |callee: &Ustr| ends_with_name(&spelling::bare(callee), &bare);
    report.spots.iter().filter(|spot| spot.callees.iter().any(is_it)).collect()
}

/// A function that was inlined everywhere may have no records, and is then known only by its spots.
fn line_of_inlined(typed: &str, report: &Report) -> Option<Place> {
    let bare = spelling::bare(typed);
    let is_it = |name: Ustr| {
        // The body of an `async fn` is a closure in it.
        let whole = spelling::bare(&name);
        let around = whole.rsplit_once("::").filter(|_| symbols::is_lambda(&name)).map(|it| it.0);
        ends_with_name(&whole, &bare) || around.is_some_and(|it| ends_with_name(it, &bare))
    };
    report.spots.iter().filter(|spot| spot.title.names().any(is_it)).find_map(|spot| spot.place)
}

/// Whether `whole` is `name`, with or without more scopes before it.
fn ends_with_name(whole: &str, name: &str) -> bool {
    whole.strip_suffix(name).is_some_and(|scopes| scopes.is_empty() || scopes.ends_with([':', '.']))
}

/// The routines that the name fits best: as a symbol, as a whole name, or without its scopes and
/// template arguments.
fn routines(typed: &str, report: &Report) -> Result<Vec<RoutineId>> {
    let (plain, bare) = (spelling::plain(typed), spelling::bare(typed));
    let own_name = symbols::last_part(&bare);
    let looseness = |id: RoutineId| {
        let identity = report.routine(id).identity;
        let is_method = report.routine(id).julia().is_some();
        let qualified = report.names.qualified(identity.symbol);
        // A function's name means its parallel regions too.
        let name = openmp::without_region(&qualified);
        let shown = report.names.of_routine(identity);
        let is_its_end = |whole: String| ends_with_name(&whole, &bare);
        match () {
            // A function's methods all fit its name alike, and a closure in it does not.
            () if is_method => {
                let written = [readable(&identity.symbol), shown.split('(').next()?.to_owned()];
                let fits = shown == typed
                    || !shown.starts_with("closure") && written.into_iter().any(is_its_end);
                fits.then_some(1)
            }
            () if identity.symbol == typed || symbols::as_written(&identity.symbol) == typed => {
                Some(0)
            }
            () if !name.contains(own_name) && shown != typed => None,
            () if shown == typed || spelling::plain(name) == plain => Some(1),
            () => is_its_end(spelling::bare(name)).then_some(2),
        }
    };
    let fitting =
        report.routines().filter_map(|(id, routine)| Some((id, (looseness(id)?, routine.library))));
    let best = fitting.min_set_by_key(|(_, fit)| *fit).into_iter().map(|(id, _)| id);
    let share = |id: &RoutineId| {
        report
            .costs()
            .map_or(0.0, |costs| costs.of_routine(*id))
            .max(report.gpu_time.share(report.gpu_time.at_most(*id)))
            .max(report.routine(*id).julia().and_then(|it| it.own_share()).unwrap_or(0.0))
            .to_bits()
    };
    let best = best.sorted_by_key(|id| std::cmp::Reverse(share(id))).collect_vec();
    if best.is_empty() {
        let names = report.routines().map(|(_, it)| report.names.of_routine(it.identity).as_str());
        let closest =
            names.max_by_key(|name| strsim::jaro(symbols::last_part(name), own_name).to_bits());
        let hint =
            closest.map_or(String::new(), |name| format!(", such as `{}`", text::clip(name, 200)));
        bail!("no routine is called `{typed}`; give FILE:LINE, or a routine's name{hint}");
    }
    Ok(best)
}
