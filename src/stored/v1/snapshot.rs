//! The lines of a snapshot. Each is an object with one key, which names its variant of [`Line`].
//!
//! A snapshot comes before analysis, so values that only analysis gives are valid but never written.
//! Examples are a routine's `copy` label and the tones of a comparison.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};

use anyhow::{Context as _, Result, bail, ensure};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use ustr::Ustr;

use super::compilation::Compilation;
use super::frames::{Restored, StoredFrame, Table, Tree};
use super::gpu::Launches;
use super::homes::Homes;
use super::julia::Run;
use super::measured::{Function, Profile};
use super::mirror::{Context, Stored, stored_enum, stored_struct};
use super::revisions;
use super::routine::Routine;
use super::values::InputPath;
use super::wasm::Module;
use crate::analyze::summary::Build;
use crate::model::{self, Model, Source};
use crate::read;
use crate::stored::container::{DAMAGED, compress, next_line};
use crate::support::git::Commit;

/// Lines that one thread compresses, or that all threads parse, at a time.
const BATCH: usize = 256;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Line {
    Readers(BTreeMap<Ustr, u32>),
    Input(Input),
    Problem(Problem),
    Source {
        path: Ustr,
        library: bool,
    },
    /// Trees know a frame by its position among these lines.
    Frame(StoredFrame),
    Module(Module),
    Run(Box<WithTrees<Run>>),
    Routine(Box<WithTrees<Routine>>),
    /// A function of a binary that was named as an input. Only version 2 has it.
    Code(Function),
    /// All profiles as one, with their addresses resolved. Only version 2 has it.
    Profile(Box<Profile>),
    /// How many lines came before. A file that was cut between gzip members lacks it.
    End(usize),
}

#[derive(Serialize, Deserialize)]
struct WithTrees<T> {
    data: T,
    trees: Vec<Tree>,
}

#[derive(Serialize, Deserialize)]
struct Input {
    path: InputPath,
    format: Ustr,
    records: u64,
    by_kind: BTreeMap<Ustr, u64>,
    by_pass: BTreeMap<Ustr, u64>,
    note: Option<Ustr>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    undescribed: Option<Vec<Ustr>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    code_bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "Compilation::is_unknown")]
    compilation: Compilation,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    launches: Vec<Launches>,
    /// Only the first input has these two. A line of their own would need a new version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    built_from: Option<Checkout>,
    /// The build's baseline data, in version 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    summary: Option<Box<RawValue>>,
}

#[derive(Serialize, Deserialize)]
struct Checkout {
    commit: String,
    time: i64,
    label: Option<String>,
    is_release: bool,
    has_changes: Option<bool>,
}

impl Input {
    fn store(input: &model::Input) -> Self {
        // Every field is named, so that a new one cannot be forgotten here.
        let model::Input {
            path,
            format,
            content: _,
            records,
            by_kind,
            by_pass,
            note,
            undescribed,
            code_bytes,
            compilation,
            launches,
        } = input.clone();
        let (path, format) = (InputPath(path), format.into());
        let compilation = Compilation::store(&compilation);
        Input {
            path,
            format,
            records,
            by_kind,
            by_pass,
            note,
            undescribed,
            code_bytes,
            compilation,
            launches: Stored::store(&launches),
            built_from: None,
            summary: None,
        }
    }

    fn restore(self, context: &Context) -> Option<model::Input> {
        let Input {
            path,
            format,
            records,
            by_kind,
            by_pass,
            note,
            undescribed,
            code_bytes,
            compilation,
            launches,
            built_from: _,
            summary: _,
        } = self;
        let compilation = compilation.restore(context);
        let input = model::Input::new(path.restore(context), read::format_named(&format)?);
        Some(model::Input {
            records,
            by_kind,
            by_pass,
            note,
            undescribed,
            code_bytes,
            compilation,
            launches: launches.restore(context),
            ..input
        })
    }
}

stored_struct!(Problem for model::Problem {
    path: InputPath,
    kind: ProblemKind,
    at: Option<Position>,
    reason: String,
});

stored_enum!(ProblemKind for model::ProblemKind {
    Damaged = "damaged",
    Skipped = "skipped",
    Missing = "missing",
    Unrecorded = "unrecorded",
    Outdated = "outdated",
    Edited = "edited",
    Orphaned = "orphaned",
    Rebuilt = "rebuilt",
});

stored_enum!(Position for model::Position {
    Line(number: u64) = "line",
    Byte(offset: u64) = "byte",
});

/// Every line but the last.
pub struct Snapshot(Vec<Line>);

impl Snapshot {
    pub fn of(model: &Model, sources: &BTreeMap<Ustr, Source>, build: Build) -> Self {
        let mut table = Table::default();
        let runs = model.runs.iter().map(|run| {
            Line::Run(WithTrees { data: Run::store(run), trees: table.store(&run.trees) }.into())
        });
        let runs = runs.collect_vec();
        let trees = model.routines.iter().map(|routine| table.store(&routine.trees)).collect_vec();

        let mut lines =
            Vec::from_iter(model.readers.clone().map(|readers| Line::Readers(readers.0)));
        let Build { commit, label, is_release, has_changes } = build;
        let mut checkout = commit.map(|Commit { id, time }| Checkout {
            commit: id,
            time,
            label,
            is_release,
            has_changes,
        });
        let store = |input| Input { built_from: checkout.take(), ..Input::store(input) };
        lines.extend(model.inputs.iter().map(store).map(Line::Input));
        lines.extend(model.problems.iter().map(|problem| Line::Problem(Problem::store(problem))));
        lines.extend(
            sources.values().map(|&Source { path, library, .. }| Line::Source { path, library }),
        );
        lines.extend(table.frames.into_iter().map(Line::Frame));
        lines.extend(model.modules.iter().map(|module| Line::Module(Module::store(module))));
        lines.extend(runs);
        lines.par_extend(model.routines.par_iter().zip(trees).map(|(routine, trees)| {
            Line::Routine(WithTrees { data: Routine::store(routine), trees }.into())
        }));
        lines.extend(model.code.iter().map(|function| Line::Code(Function::store(function))));
        lines.extend(
            model.profile.iter().map(|profile| Line::Profile(Profile::store(profile).into())),
        );
        Snapshot(lines)
    }

    /// `None` if it has no input to hold one.
    pub fn summary_mut(&mut self) -> Option<&mut Option<Box<RawValue>>> {
        self.0.iter_mut().find_map(|line| match line {
            Line::Input(input) => Some(&mut input.summary),
            _ => None,
        })
    }

    pub fn write(self, mut out: impl Write) -> io::Result<()> {
        let mut lines = self.0;
        lines.push(Line::End(lines.len()));
        let members = lines.par_chunks(BATCH).map(|lines| {
            let mut text = Vec::new();
            for line in lines {
                serde_json::to_writer(&mut text, line)?;
                text.push(b'\n');
            }
            compress(6, |out| out.write_all(&text))
        });
        members.collect::<io::Result<Vec<_>>>()?.iter().try_for_each(|member| out.write_all(member))
    }

    pub fn read(mut content: impl BufRead) -> Result<Self> {
        let mut lines = Vec::new();
        for batch in &std::iter::from_fn(|| next_line(&mut content).transpose()).chunks(BATCH) {
            let batch: Vec<String> = batch.try_collect()?;
            let parsed: Result<Vec<Line>, _> =
                batch.par_iter().map(|line| serde_json::from_str(line)).collect();
            lines.extend(parsed.context(DAMAGED)?);
        }
        ensure!(matches!(lines.pop(), Some(Line::End(count)) if count == lines.len()), DAMAGED);
        for line in &lines {
            if let Line::Input(Input { format, .. }) = line
                && read::format_named(format).is_none()
            {
                bail!(
                    "it has an input in the format `{format}`, which is unknown; upgrade perfsite"
                );
            }
        }
        Ok(Snapshot(lines))
    }

    pub fn inputs(&self) -> impl Iterator<Item = Ustr> {
        self.0.iter().filter_map(|line| match line {
            Line::Input(input) => Some(input.path.0),
            _ => None,
        })
    }

    /// `None` unless it was exported in a Git checkout.
    pub fn build(&self) -> Option<Build> {
        let checkout = self.0.iter().find_map(|line| match line {
            Line::Input(input) => input.built_from.as_ref(),
            _ => None,
        })?;
        Some(Build {
            commit: Some(Commit { id: checkout.commit.clone(), time: checkout.time }),
            label: checkout.label.clone(),
            is_release: checkout.is_release,
            has_changes: checkout.has_changes,
        })
    }

    /// Each source's path, and whether it is a library's.
    pub fn sources(&self) -> impl Iterator<Item = (Ustr, bool)> {
        self.0.iter().filter_map(|line| match *line {
            Line::Source { path, library } => Some((path, library)),
            _ => None,
        })
    }

    fn homes(&self) -> Homes {
        let mut homes = Homes::default();
        for line in &self.0 {
            match line {
                Line::Routine(routine) => routine.data.add_home(&mut homes),
                Line::Module(module) => {
                    let functions = module.functions.iter().filter_map(|function| function.home);
                    functions.dedup().for_each(|home| homes.add_module(home));
                }
                _ => {}
            }
        }
        homes
    }

    /// `rename` gives each input's path in the merged build. `None` if the lines do not fit together.
    pub fn into_model(self, rename: &(dyn Fn(Ustr) -> Ustr + Sync)) -> Option<Model> {
        let context = &Context { homes: self.homes(), rename };
        let mut model = Model { readers: Some(revisions::first_readers()), ..Model::default() };
        let (mut frames, mut runs, mut routines) = (Vec::new(), Vec::new(), Vec::new());
        for line in self.0 {
            match line {
                Line::Readers(readers) => model.readers = Some(revisions::restore(readers)),
                Line::Input(input) => model.inputs.push(input.restore(context)?),
                Line::Problem(problem) => model.problems.push(problem.restore(context)),
                Line::Source { .. } => {}
                Line::Frame(frame) => frames.push(frame),
                Line::Module(module) if module.is_consistent() => {
                    model.modules.push(module.restore(context))
                }
                Line::Run(run) => runs.push(*run),
                Line::Routine(routine) => routines.push(*routine),
                Line::Code(function) if function.is_consistent() => {
                    model.code.push(function.restore(context))
                }
                Line::Profile(profile) if profile.is_consistent() => {
                    model.profile = Some((*profile).restore(context))
                }
                Line::Module(_) | Line::Code(_) | Line::Profile(_) | Line::End(_) => return None,
            }
        }
        // A reader that had no part in it is as good as today's.
        let used: HashSet<Ustr> = model.inputs.iter().map(|input| input.format.into()).collect();
        if let Some(readers) = &mut model.readers {
            readers.0.retain(|format, _| used.contains(format));
            readers.0.extend(read::revisions().0.into_iter().filter(|(it, _)| !used.contains(it)));
        }
        let frames = Restored::of(frames, context)?;
        for WithTrees { data, trees } in runs {
            model.runs.push(data.restore(frames.trees(trees, context)?, context));
        }
        let restore = |WithTrees { data, trees }: WithTrees<Routine>| {
            data.restore(frames.trees(trees, context)?, context)
        };
        model.routines = routines.into_par_iter().map(restore).collect::<Option<_>>()?;
        let formats: HashMap<_, _> =
            model.inputs.iter().map(|input| (input.path, input.format)).collect();
        for routine in model.routines.iter_mut().filter(|routine| routine.formats.is_empty()) {
            routine.formats.extend(formats.get(&routine.input));
        }
        Some(model)
    }
}
