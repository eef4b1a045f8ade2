//! Resolves the locations of a profile that lie in one executable or library.

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use ustr::Ustr;

use super::addresses::{Addresses, Target};
use super::locate::{self, Search};
use super::raw::{Object, RawLocation};
use crate::config::Settings;
use crate::discover::Locator;
use crate::model::{CodeIndex, Location, MachineFunction, Problem, ProblemKind};
use crate::read::binary::{DebugFile, Detail, Program, Reading, Symbol};
use crate::support::{limits, paths};

/// A function keeps its disassembly, and what each instruction does, if this share of the run is in it
/// or in the functions that it calls itself.
const HOT_SHARE: f64 = 0.005;
/// A binary with less of the run than this gets no problem for being absent.
const NOTABLE_SHARE: f64 = 0.01;
/// A binary is another build if more of the sampled addresses than this do not fit it.
const MISFITS: f64 = 0.02;

/// The same for a profile of lines, whose tool may give a few instructions another line than we do.
const MISPLACED_LINES: f64 = 0.2;

/// How many functions are looked up to tell whether a binary is of this build.
const WITNESSES: usize = 16;

const OTHER_BUILD: &str = "it is not the build that was profiled; record the profile again";
const STRIPPED: &str = "it has no symbols; profile a build that is not stripped";
const IN_PLACE_OF_OURS: &str = "ran in place of this build's own functions, which were therefore not measured; run the build's program, and name the folder of its libraries in LD_LIBRARY_PATH";
const ABSENT: &str =
    "it was not found; name it as an input, or say where it is with --path-map FROM=TO";

/// One location as the profile gave it, and what is being made of it.
pub struct Sampled<'s> {
    pub given: RawLocation,
    /// The share of the run that ends there. It is 0 for a location that is only a caller.
    pub share: f64,
    /// The share of the run in the own code of what is called there.
    pub in_callee: f64,
    /// Its share of the instructions that were counted, in the workload where that is largest.
    pub counted: f64,
    /// False for an instruction that only has counts.
    pub needs_line: bool,
    pub location: &'s mut Location,
}

/// Gathers what the binaries of one profile give.
pub struct Resolver<'r> {
    pub settings: &'r Settings,
    pub locator: &'r Locator<'r>,
    /// The symbols that the records describe.
    pub known: &'r HashSet<Ustr>,
    /// Each of those that the user wrote, with the name of its source file.
    pub declared: &'r HashSet<(Ustr, &'static str)>,
    pub functions: Vec<MachineFunction>,
    pub linked: Vec<Ustr>,
    /// Those of the `known` symbols that some binary leaves to the loader.
    pub imported: HashSet<Ustr>,
    pub lookalikes: Vec<Lookalike>,
    pub problems: Vec<Problem>,
}

/// A binary from elsewhere that has many of the build's functions, such as the system's copy of a library.
pub struct Lookalike {
    path: Ustr,
    shared: Vec<Ustr>,
}

impl Lookalike {
    /// `None` unless some binary asks the loader for one of those functions, and no binary of the build
    /// that ran has it.
    pub fn problem(&self, imported: &HashSet<Ustr>, linked: &[Ustr]) -> Option<Problem> {
        let is_replaced = |name: &Ustr| imported.contains(name) && !linked.contains(name);
        let problem = || Problem::new(self.path, ProblemKind::Missing, IN_PLACE_OF_OURS);
        self.shared.iter().any(is_replaced).then(problem)
    }
}

impl Resolver<'_> {
    /// `strays` are the locations that name no object, as perf prints those of a clone. The ones
    /// that fit this binary move to `sampled`.
    pub fn resolve<'s>(
        &mut self,
        object: &Object,
        sampled: &mut Vec<Sampled<'s>>,
        strays: &mut Vec<Sampled<'s>>,
    ) {
        let recorded = locate::recorded_path(object);
        let search = locate::find(object, self.settings);
        let path = if let Search::Found(path, _) = &search { path } else { &recorded };
        let is_under_a_root = locate::is_under_a_root(path, self.settings);
        let is_systems = locate::is_systems(path) && !is_under_a_root;
        // A system's library that cannot be read is not matched by name: its `read` is not the user's.
        let is_foreign =
            is_systems && locate::is_library(path) && !matches!(search, Search::Found(..));
        sampled.iter_mut().for_each(|sampled| sampled.location.is_foreign = is_foreign);
        let outcome = match &search {
            Search::Found(path, bytes) => self.read(path, bytes, &recorded, sampled, strays),
            Search::OtherBuild => Err(self.other_build()),
            Search::Unreadable(error) => {
                Err((ProblemKind::Missing, format!("it cannot be read: {error}")))
            }
            Search::Nothing => Err((ProblemKind::Missing, ABSENT.to_owned())),
        };
        let Err((kind, reason)) = outcome else { return };
        if kind == ProblemKind::Rebuilt {
            // The profile's own lines are those of an earlier source.
            sampled.iter_mut().for_each(|sampled| sampled.location.chain = Default::default());
        }
        if let Some(Ok(mut program)) = locate::in_perfs_cache(object).as_deref().map(Program::parse)
        {
            program.prefer_names(|name| self.known.contains(&name));
            let targets = targets(&program, sampled);
            name_functions(sampled, &targets);
        }
        if !is_systems && share_of(sampled) >= NOTABLE_SHARE {
            let gives = match sampled
                .iter()
                .filter(|sampled| sampled.share > 0.0)
                .map(|sampled| &sampled.location)
            {
                locations if locations.clone().any(|location| !location.chain.is_empty()) => {
                    "no loops"
                }
                locations if locations.clone().any(|location| location.function.is_some()) => {
                    "functions only"
                }
                _ => "no names or lines",
            };
            let reason = format!("gives the profile {gives}, because {reason}");
            self.problems.push(Problem::new(self.shown(path), kind, reason));
        }
    }

    /// A measurement of `run` has been held against its programs' identities, and is never stale here.
    fn other_build(&self) -> (ProblemKind, String) {
        let is_named = !self.settings.profiles.is_empty();
        (if is_named { ProblemKind::Rebuilt } else { ProblemKind::Missing }, OTHER_BUILD.to_owned())
    }

    fn shown(&self, path: &Path) -> Ustr {
        self.locator.origin(path).private().hide(&paths::with_slashes(path)).as_ref().into()
    }

    /// `Err` says why the binary gives no lines. It may still have given names.
    fn read<'s>(
        &mut self,
        path: &Path,
        bytes: &[u8],
        recorded: &Path,
        sampled: &mut Vec<Sampled<'s>>,
        strays: &mut Vec<Sampled<'s>>,
    ) -> Result<(), (ProblemKind, String)> {
        let mut program = Program::parse(bytes)
            .map_err(|refusal| (refusal.kind, format!("it {}", refusal.reason)))?;
        let debug = DebugFile::find(path, &mut program);
        program.prefer_names(|name| self.known.contains(&name));
        if !locate::is_systems(path) {
            let mut addresses = Addresses::new(&program);
            sampled
                .extend(strays.extract_if(.., |stray| {
                    matches!(addresses.find(&stray.given), Target::At(..))
                }));
        }
        let targets = targets(&program, sampled);
        let linked = program
            .symbols()
            .iter()
            .map(|symbol| symbol.name)
            .filter(|name| self.known.contains(name))
            .collect_vec();
        self.imported.extend(program.imports().filter(|name| self.known.contains(name)));
        let may_publish = locate::is_under_a_root(path, self.settings);
        let (origin, moved) = (self.locator.origin(path), paths::moved_folder(recorded, path));
        let reading = Reading {
            program: &program,
            debug: &debug,
            name: self.shown(path),
            origin: &origin,
            moved,
        };
        if !may_publish && !self.is_of_build(path, &linked, &reading) {
            name_functions(sampled, &targets);
            sampled.iter_mut().for_each(|sampled| sampled.location.is_foreign = true);
            if share_of(sampled) >= NOTABLE_SHARE {
                self.lookalikes.extend(self.lookalike(&reading));
            }
            return Ok(());
        }

        let wanted = wanted_functions(sampled, &targets, may_publish);
        let functions = reading.functions(&wanted);
        let starts = wanted.iter().map(|(symbol, _)| symbol.address);
        let mut functions: BTreeMap<u64, MachineFunction> = starts
            .zip(functions)
            .filter_map(|(start, function)| Some((start, function?)))
            .collect();
        if wanted.is_empty() && linked.is_empty() {
            return Err((ProblemKind::Missing, STRIPPED.to_owned()));
        } else if is_another_build(sampled, &targets, &functions)
            || has_other_lines(sampled, &targets, &functions)
        {
            return Err(self.other_build());
        }
        name_functions(sampled, &targets);
        self.linked.extend(linked);
        functions.retain(|_, function| function.start().is_some());
        if functions.is_empty() && !wanted.is_empty() {
            return Err((ProblemKind::Missing, reading.why_no_lines()));
        }
        self.place(sampled, &targets, functions);
        Ok(())
    }

    /// Whether a binary from outside the project holds its code, as an installed copy does. Any program
    /// has some common names, so a function must also come from the same source file.
    fn is_of_build(&self, path: &Path, linked: &[Ustr], reading: &Reading) -> bool {
        // Every program has a `main`, and often in a `main.c`.
        let shared: HashSet<&Ustr> = linked.iter().filter(|name| **name != "main").collect();
        let symbols = reading.program.symbols();
        let has_enough =
            2 * linked.len() >= self.known.len().min(symbols.len()) || !locate::is_systems(path);
        if shared.is_empty() || !has_enough {
            return false;
        }
        let users = self.users_symbols();
        let witnesses =
            symbols.iter().filter(|it| shared.contains(&it.name) && users.contains(&it.name));
        let wanted = witnesses.take(WITNESSES).map(|it| (*it, Detail::Sampled(Vec::new())));
        let functions = reading.functions(&wanted.collect_vec()).into_iter().flatten();
        let sources =
            functions.filter_map(|it| Some((it.symbol, it.start()?.place.file))).collect_vec();
        let is_declared = |(symbol, file): &(Ustr, Ustr)| {
            self.declared.contains(&(*symbol, paths::file_name(file.as_str())))
        };
        // Without a line table, the names are all that there is to go by.
        sources.iter().any(is_declared) || sources.is_empty() && !locate::is_systems(path)
    }

    /// Those that could tell this build from another program, so not `main`.
    fn users_symbols(&self) -> HashSet<Ustr> {
        self.declared.iter().map(|(symbol, _)| *symbol).filter(|symbol| *symbol != "main").collect()
    }

    /// `None` unless the user wrote half of its functions, or it has half of the user's.
    fn lookalike(&self, reading: &Reading) -> Option<Lookalike> {
        let users = self.users_symbols();
        let names = reading.program.symbols().iter().map(|symbol| symbol.name);
        let shared = names.filter(|name| users.contains(name)).collect_vec();
        let fewest = users.len().min(reading.program.functions().count());
        (2 * shared.len() >= fewest).then_some(Lookalike { path: reading.name, shared })
    }

    /// Gives each location its instruction. `functions` are by their addresses.
    fn place(
        &mut self,
        sampled: &mut [Sampled],
        targets: &[Target],
        functions: BTreeMap<u64, MachineFunction>,
    ) {
        let indices: HashMap<u64, usize> =
            functions.keys().copied().zip(self.functions.len()..).collect();
        self.functions.extend(functions.into_values());
        for (Sampled { location, .. }, target) in sampled.iter_mut().zip(targets) {
            let (Target::At(symbol, _) | Target::Within(symbol)) = target else { continue };
            let Some(&index) = indices.get(&symbol.address) else { continue };
            let function = &self.functions[index];
            let instruction = match target {
                Target::At(_, address) => instruction_at(function, *address),
                _ => instruction_for_line(function, location),
            };
            let Some(instruction) = instruction else { continue };
            location.code =
                Some(CodeIndex { function: index as u32, instruction: instruction as u32 });
            location.is_by_line = matches!(target, Target::Within(_));
            if !location.is_by_line {
                location.chain = function.chain(&function.instructions[instruction]).into();
            }
        }
    }
}

fn share_of(sampled: &[Sampled]) -> f64 {
    sampled.iter().map(|sampled| sampled.share).sum()
}

fn targets(program: &Program, sampled: &[Sampled]) -> Vec<Target> {
    let mut addresses = Addresses::new(program);
    sampled.iter().map(|sampled| addresses.find(&sampled.given)).collect()
}

fn name_functions(sampled: &mut [Sampled], targets: &[Target]) {
    for (sampled, target) in sampled.iter_mut().zip(targets) {
        if let Target::At(symbol, _) | Target::Within(symbol) = target {
            sampled.location.function = Some(symbol.name);
        }
    }
}

/// In the order of their addresses.
fn wanted_functions(
    sampled: &[Sampled],
    targets: &[Target],
    may_publish: bool,
) -> Vec<(Symbol, Detail)> {
    let located = sampled.iter().zip(targets).filter_map(|(sampled, target)| match *target {
        Target::At(symbol, address) => Some((symbol, Some(address), sampled)),
        Target::Within(symbol) => Some((symbol, None, sampled)),
        Target::Unknown | Target::Misfit => None,
    });
    let located =
        located.sorted_by_key(|(symbol, address, _)| (symbol.address, *address)).collect_vec();
    let wanted = located.chunk_by(|a, b| a.0.address == b.0.address).map(|in_function| {
        let share: f64 = in_function.iter().map(|(.., it)| it.share + it.in_callee).sum();
        let counted: f64 = in_function.iter().map(|(.., it)| it.counted).sum();
        let is_hot = share >= HOT_SHARE || counted >= limits::COUNTED_IN_DETAIL;
        let addresses =
            in_function.iter().filter(|(.., it)| it.needs_line).map(|(_, address, _)| *address);
        let detail = match addresses.collect() {
            None => Detail::All { with_text: false },
            Some(_) if is_hot => Detail::All { with_text: may_publish },
            Some(addresses) => Detail::Sampled(addresses),
        };
        (in_function[0].0, detail)
    });
    wanted.collect()
}

/// Not every profile has a build id. But a sample is always at the start of an instruction, and
/// in another build that is so only by chance.
fn is_another_build(
    sampled: &[Sampled],
    targets: &[Target],
    functions: &BTreeMap<u64, MachineFunction>,
) -> bool {
    let innermost = sampled.iter().zip(targets).filter(|(sampled, _)| sampled.share > 0.0);
    let fits = innermost.filter_map(|(_, target)| match target {
        Target::At(symbol, address) => {
            let instructions = &functions.get(&symbol.address)?.instructions;
            Some(
                instructions
                    .binary_search_by_key(address, |instruction| instruction.address)
                    .is_ok(),
            )
        }
        Target::Misfit => Some(false),
        Target::Within(_) | Target::Unknown => None,
    });
    let fits = fits.collect_vec();
    fits.iter().filter(|fits| !**fits).count() as f64 > MISFITS * fits.len() as f64
}

/// Whether much of the run is on lines that its functions do not have, as after an edit.
fn has_other_lines(
    sampled: &[Sampled],
    targets: &[Target],
    functions: &BTreeMap<u64, MachineFunction>,
) -> bool {
    let (mut whole, mut misplaced) = (0.0, 0.0);
    for (Sampled { share, location, .. }, target) in sampled.iter().zip(targets) {
        if let Target::Within(symbol) = target
            && let Some(function) =
                functions.get(&symbol.address).filter(|function| function.start().is_some())
            && location.chain.first().is_some_and(|frame| frame.place.line > 0)
        {
            whole += share;
            misplaced +=
                if instruction_for_line(function, location).is_none() { *share } else { 0.0 };
        }
    }
    misplaced > MISPLACED_LINES * whole
}

fn instruction_at(function: &MachineFunction, address: u64) -> Option<usize> {
    function
        .instructions
        .partition_point(|instruction| instruction.address <= address)
        .checked_sub(1)
}

/// Of the instructions of a location's line, the one in the deepest loop, where most of its cost is.
fn instruction_for_line(function: &MachineFunction, location: &Location) -> Option<usize> {
    let line = location.chain.first()?.place;
    let on_line = function.instructions.iter().enumerate().filter(|(_, instruction)| {
        function.chain(instruction).first().is_some_and(|frame| frame.place.is_on_line_of(line))
    });
    on_line
        .max_by_key(|(_, instruction)| function.nest(instruction.in_loop).count())
        .map(|(index, _)| index)
}
