//! Finds the module and the function that each wasm frame of a profile is in.

use foldhash::HashSet;
use itertools::Itertools;
use rayon::prelude::*;
use ustr::Ustr;

use super::raw::{Address, Object, RawProfile};
use super::wasm_frames::{Spelled, spelled};
use crate::discover::Candidate;
use crate::model::{Builder, Home, Location, Problem, ProblemKind, spelling};
use crate::read::wasm::Outline;
use crate::support::paths;

#[derive(Default)]
pub struct WasmMatch {
    groups: Vec<Matched>,
    problems: Vec<Problem>,
}

/// The frames of one module.
struct Matched {
    /// The module's label.
    module: Ustr,
    /// The index of the function at each location.
    functions: Vec<(usize, u32)>,
    /// The frames are bare names, which the same source has when it is compiled for a CPU.
    may_be_native: bool,
}

struct WasmFrame {
    location: usize,
    spelled: Spelled<'static>,
    /// The byte of the module at which its function's code starts.
    start: Option<u64>,
}

/// From the weakest evidence to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    NamesOrIndices,
    /// Every function starts where the profile says, but for sections added before the code.
    MovedCode,
    SameCode,
}

struct Fit<'o> {
    outline: &'o Outline,
    evidence: Evidence,
    functions: Vec<(usize, u32)>,
}

impl WasmMatch {
    pub fn find(profile: &RawProfile, candidates: &[Candidate]) -> Self {
        let mut found = WasmMatch::default();
        let groups = frames_by_module(profile);
        if groups.is_empty() {
            return found;
        }
        let outlines: Vec<Outline> = candidates.par_iter().flat_map_iter(Outline::all_in).collect();
        for (file, frames) in groups {
            let may_be_native = file.is_none() && !frames.iter().any(|it| it.spelled.is_wasm);
            match choose(&frames, file, &outlines) {
                Ok(Fit { outline, functions, .. }) => {
                    found.groups.push(Matched { module: outline.label, functions, may_be_native })
                }
                Err(_) if may_be_native => {}
                Err(reason) => {
                    // V8 calls a module that came from a buffer by a hash.
                    let path =
                        file.filter(|file| file.contains(".wasm")).unwrap_or("A wasm module");
                    found.problems.push(Problem::new(path.into(), ProblemKind::Missing, reason));
                }
            }
        }
        found.problems.dedup();
        found
    }

    /// Makes each matched location name its routine, with the routine's home as its object.
    /// `native` are the symbols of the build's CPU functions.
    pub(super) fn apply(
        self,
        resolved: &mut [Location],
        native: &HashSet<Ustr>,
        builder: &mut Builder,
    ) {
        let native = std::cell::LazyCell::new(|| {
            native.iter().map(|symbol| spelling::bare(symbol)).collect::<HashSet<_>>()
        });
        for group in self.groups {
            let is_native = |target: &&Location| {
                target.function.is_some_and(|name| native.contains(&spelling::bare(&name)))
            };
            if group.may_be_native
                && resolved.iter().filter(is_native).count() >= group.functions.len()
            {
                continue;
            }
            let module = builder.modules().iter().find(|module| module.label() == group.module);
            for (location, index) in group.functions {
                let Some(identity) = module.and_then(|it| it.functions.get(index as usize)) else {
                    continue;
                };
                let target = &mut resolved[location];
                target.function = Some(identity.symbol);
                target.object = identity.home.map(Home::text);
                target.is_foreign = false;
            }
        }
        self.problems.into_iter().for_each(|problem| builder.add_problem(problem));
    }
}

/// By the profile's name for the module's file. Frames that name no module are all in one group.
fn frames_by_module(profile: &RawProfile) -> Vec<(Option<&'static str>, Vec<WasmFrame>)> {
    let frames = profile.locations.iter().enumerate().filter_map(|(location, given)| {
        let file = match given.object.map(|index| &profile.objects[index]) {
            Some(object) if object.path != Object::ANONYMOUS => Some(object.wasm_file()?),
            _ => None,
        };
        let start = match given.address {
            Some(Address::InFile(start)) if file.is_some() => Some(start),
            _ => None,
        };
        Some((file, WasmFrame { location, spelled: spelled(given.function?.as_str()), start }))
    });
    frames.into_group_map().into_iter().sorted_by_key(|(file, _)| *file).collect()
}

/// The error is the rest of a sentence about the profile's module.
fn choose<'o>(
    frames: &[WasmFrame],
    file: Option<&str>,
    outlines: &'o [Outline],
) -> Result<Fit<'o>, String> {
    let fits = outlines.iter().filter_map(|outline| {
        let fit = by_position(frames, outline).unwrap_or_else(|| by_spelling(frames, outline));
        // Unrelated modules share a few names, such as `malloc`.
        let needed = if file.is_some() { frames.len().div_ceil(2) } else { 1 };
        (fit.functions.len() >= needed).then_some(fit)
    });
    let best = fits.max_set_by_key(|fit| {
        let is_named =
            file.is_some_and(|file| file.starts_with(paths::file_name(&fit.outline.label)));
        (fit.evidence, fit.functions.len(), is_named)
    });
    if !best.iter().map(|fit| fit.outline.code_checksum).all_equal() {
        let modules = best.iter().map(|fit| fit.outline.label).take(3).join(", ");
        return Err(format!(
            "ran in the profile, whose frames fit several modules ({modules}); name only the one that ran"
        ));
    }
    // Of copies of the same code, the first that has the most to show is taken.
    let copies = best.into_iter().rev();
    copies
        .max_by_key(|fit| {
            (fit.outline.has_names(), fit.outline.has_own_hints, fit.outline.has_recorded_hints)
        })
        .ok_or_else(|| {
            "ran in the profile, but no module among the inputs has its code; name the .wasm file \
         that ran, or profile again if it was rebuilt"
                .to_owned()
        })
}

fn by_position<'o>(frames: &[WasmFrame], outline: &'o Outline) -> Option<Fit<'o>> {
    let shifted_by = |shift: i64| {
        let function = |frame: &WasmFrame| {
            let index = outline.starting_at(frame.start?.checked_add_signed(shift)?)?;
            outline
                .agrees(index, frame.spelled.name, frame.spelled.index)
                .then_some((frame.location, index))
        };
        frames.iter().map(function).collect::<Option<Vec<_>>>()
    };
    if let Some(functions) = shifted_by(0) {
        return Some(Fit { outline, evidence: Evidence::SameCode, functions });
    }
    let shift = frames.iter().find_map(|frame| {
        let index = frame.spelled.index.or_else(|| outline.named(frame.spelled.name?))?;
        outline.start_of(index)?.checked_signed_diff(frame.start?)
    })?;
    // Any module's function can be moved onto a single frame, so hints must explain that move.
    let is_telling =
        frames.iter().map(|frame| frame.start).unique().count() > 1 || outline.has_own_hints;
    let functions = shifted_by(shift).filter(|_| is_telling)?;
    Some(Fit { outline, evidence: Evidence::MovedCode, functions })
}

fn by_spelling<'o>(frames: &[WasmFrame], outline: &'o Outline) -> Fit<'o> {
    let function = |frame: &WasmFrame| {
        let Spelled { name, index, .. } = frame.spelled;
        // Where the positions show other code, an index may be another function's.
        let index =
            index.filter(|index| frame.start.is_none() && outline.agrees(*index, name, None));
        let index = index.or_else(|| outline.named(name?))?;
        outline.start_of(index).map(|_| (frame.location, index))
    };
    let functions = frames.iter().filter_map(function).collect();
    Fit { outline, evidence: Evidence::NamesOrIndices, functions }
}
