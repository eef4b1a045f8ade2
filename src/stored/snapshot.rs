//! The model before analysis, as lines of JSON. `docs/snapshots.md` describes the format.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use foldhash::HashSet;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use ustr::Ustr;

use super::frames::{self, StoredFrame, StoredTree, Table};
use super::{Container, DAMAGED, compress, next_line};
use crate::discover::{Candidate, is_in_dsym};
use crate::model::{
    Format, Input, Kind, Model, Problem, Routine, Run, Source, Subject, WasmModule,
};

const CONTAINER: Container = Container { name: "perfsite-snapshot", version: 1 };
/// Lines that one thread compresses, or parses, at a time.
const BATCH: usize = 256;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Line {
    Input(Input),
    Problem(Problem),
    Source {
        path: Ustr,
        library: bool,
    },
    Frame(StoredFrame),
    Module(WasmModule),
    Run(Box<WithTrees<Run>>),
    Routine(Box<WithTrees<Routine>>),
    /// How many lines came before. A file cut between gzip members lacks it.
    End(usize),
}

#[derive(Serialize, Deserialize)]
struct WithTrees<T> {
    data: T,
    trees: Vec<StoredTree>,
}

/// The snapshots that were named, as one.
#[derive(Default)]
pub struct Merged {
    pub model: Model,
    /// Each source's path, and whether it is a library's.
    pub sources: Vec<(Ustr, bool)>,
}

pub fn write(
    model: Model,
    sources: &BTreeMap<Ustr, Source>,
    mut out: impl Write,
) -> io::Result<()> {
    let Model { inputs, routines, modules, runs, problems } = model;
    let mut table = Table::default();
    let runs = runs
        .into_iter()
        .map(|data| Line::Run(WithTrees { trees: table.store(&data.trees), data }.into()))
        .collect_vec();
    let routines = routines
        .into_iter()
        .map(|data| Line::Routine(WithTrees { trees: table.store(&data.trees), data }.into()))
        .collect_vec();
    let mut lines = (inputs.into_iter().map(Line::Input))
        .chain(problems.into_iter().map(Line::Problem))
        .chain(
            sources
                .values()
                .map(|source| Line::Source { path: source.path, library: source.library }),
        )
        .chain(table.frames.into_iter().map(Line::Frame))
        .chain(modules.into_iter().map(Line::Module))
        .chain(runs)
        .chain(routines)
        .collect_vec();
    lines.push(Line::End(lines.len()));

    let members = lines.par_chunks(BATCH).map(|lines| {
        let mut text = Vec::new();
        for line in lines {
            serde_json::to_writer(&mut text, line)?;
            text.push(b'\n');
        }
        compress(6, |out| out.write_all(&text))
    });
    out.write_all(CONTAINER.heading().as_bytes())?;
    members.collect::<io::Result<Vec<_>>>()?.iter().try_for_each(|member| out.write_all(member))
}

pub fn is_snapshot(candidate: &Candidate) -> bool {
    candidate.named && File::open(&candidate.disk).is_ok_and(|file| CONTAINER.is_in(file))
}

/// One damaged snapshot fails them all, since a part of the build would be missing.
pub fn read_all(files: &[Candidate]) -> Result<Merged> {
    let refusal = |file: &Candidate| format!("cannot use the snapshot {}", file.path);
    let parts: Vec<_> =
        files.par_iter().map(|file| lines(&file.disk).with_context(|| refusal(file))).collect();
    let parts: Vec<Vec<Line>> = parts.into_iter().try_collect()?;
    let inputs = parts.iter().flatten().filter_map(|line| match line {
        Line::Input(input) => Some(input.path),
        _ => None,
    });
    let shared: HashSet<Ustr> = inputs.duplicates().collect();
    let mut merged = Merged::default();
    for (file, lines) in files.iter().zip(parts) {
        merged
            .add(lines, &Renaming { shared: &shared, snapshot: file.path })
            .context(DAMAGED)
            .with_context(|| refusal(file))?;
    }
    // The order in which reading the whole build meets them.
    let Model { inputs, routines, modules, runs, .. } = &mut merged.model;
    let is_log = |input: &&Input| {
        matches!(input.format, Format::BuildLog | Format::JuliaTrace | Format::JuliaIr)
    };
    let logs: HashSet<Ustr> = inputs.iter().filter(is_log).map(|input| input.path).collect();
    routines.sort_by_key(|routine| {
        (logs.contains(&routine.input), is_in_dsym(Path::new(&*routine.input)), routine.input)
    });
    modules.sort_by_key(|module| module.path);
    runs.sort_by_key(|run| run.path);

    Ok(merged)
}

fn lines(path: &Path) -> Result<Vec<Line>> {
    let (mut content, mut lines) = (CONTAINER.open(File::open(path)?)?, Vec::new());
    for batch in &std::iter::from_fn(|| next_line(&mut content).transpose()).chunks(BATCH) {
        let batch: Vec<String> = batch.try_collect()?;
        let parsed: Result<Vec<Line>, _> =
            batch.par_iter().map(|line| serde_json::from_str(line)).collect();
        lines.extend(parsed.context(DAMAGED)?);
    }
    ensure!(matches!(lines.pop(), Some(Line::End(count)) if count == lines.len()), DAMAGED);
    Ok(lines)
}

/// The legs of a CI matrix each have a `build/a.opt.yaml`. Those become `SNAPSHOT/build/a.opt.yaml`.
struct Renaming<'r> {
    shared: &'r HashSet<Ustr>,
    snapshot: Ustr,
}

impl Renaming<'_> {
    fn path(&self, path: &mut Ustr) {
        // A module's label and its functions' homes may go on after a `#`.
        let input = path.split('#').next().map(Ustr::from);
        if !self.shared.is_empty()
            && input.into_iter().chain([*path]).any(|input| self.shared.contains(&input))
        {
            *path = format!("{}/{path}", self.snapshot).into();
        }
    }

    fn subject(&self, subject: &mut Subject) {
        if let Subject::Routine(identity) = subject {
            identity.home.iter_mut().for_each(|home| self.path(home));
        }
    }

    fn routine(&self, routine: &mut Routine) {
        self.path(&mut routine.input);
        routine.julia.iter_mut().flat_map(|method| &mut method.run).for_each(|run| self.path(run));
        routine.wasm.iter_mut().for_each(|wasm| self.path(&mut wasm.module));
        routine.identity.home.iter_mut().for_each(|home| self.path(home));
        if routine.kind == Kind::Wasm {
            routine.calls.iter_mut().for_each(|call| self.subject(&mut call.callee));
        }
    }
}

impl Merged {
    /// `None` if an index leads nowhere.
    fn add(&mut self, lines: Vec<Line>, renaming: &Renaming) -> Option<()> {
        let (stored, lines): (Vec<_>, Vec<_>) =
            lines.into_iter().partition_map(|line| match line {
                Line::Frame(mut frame) => {
                    renaming.subject(&mut frame.subject);
                    itertools::Either::Left(frame)
                }
                line => itertools::Either::Right(line),
            });
        let frames = frames::restore(stored)?;
        for line in lines {
            match line {
                Line::Input(mut input) => {
                    renaming.path(&mut input.path);
                    self.model.inputs.push(input);
                }
                Line::Problem(mut problem) => {
                    renaming.path(&mut problem.path);
                    self.model.problems.push(problem);
                }
                Line::Source { path, library } => self.sources.push((path, library)),
                Line::Module(mut module) => {
                    module
                        .faults
                        .iter()
                        .all(|fault| fault.section < module.sections.len())
                        .then_some(())?;
                    renaming.path(&mut module.path);
                    module
                        .functions
                        .iter_mut()
                        .flat_map(|function| &mut function.home)
                        .for_each(|home| renaming.path(home));
                    self.model.modules.push(module);
                }
                Line::Run(stored) => {
                    let WithTrees { mut data, trees } = *stored;
                    renaming.path(&mut data.path);
                    self.model
                        .runs
                        .push(Run { trees: frames::restore_trees(trees, &frames)?, ..data });
                }
                Line::Routine(stored) => {
                    let WithTrees { mut data, trees } = *stored;
                    renaming.routine(&mut data);
                    self.model
                        .routines
                        .push(Routine { trees: frames::restore_trees(trees, &frames)?, ..data });
                }
                Line::Frame(_) | Line::End(_) => return None,
            }
        }
        Some(())
    }
}
