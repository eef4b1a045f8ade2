//! `perfsite collect`: runs a build with records on, through variables that its compilers read.
//!
//! clang takes its flags from one. GCC and Cargo are told to start perfsite in place of the
//! compiler, and that process adds the flags and runs the real one.

mod cargo;
mod child;
mod clang;
mod clang_jobs;
mod extra;
mod gcc;
pub mod gpu_code;
mod job;
mod journal;
mod manifest;
mod nvcc;
mod probes;
mod records;
mod recovery;
mod relocated;
mod rustc;
mod rustc_earlier;
mod rustc_lto;
mod rustc_sources;
mod rustc_variants;
mod strip;
mod versions;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result, anyhow};
use itertools::Itertools;
use tempfile::TempDir;

use crate::support::paths;
pub use child::exit_like;
pub use extra::compiles;
use job::Job;
use journal::{Entry, Journal};
use records::Records;
pub use records::{named_folders, words_of_line};
use recovery::{Recovery, is_writable};

/// A cache hit restores the object and not the records. A cache does not see our flags either, so
/// it must store nothing. An older sccache knows only `RECACHE`, which still stores.
const CACHES_OFF: [(&str, &str); 4] = [
    ("CCACHE_DISABLE", "1"),
    ("BUILDCACHE_DISABLE", "true"),
    ("SCCACHE_NO_CACHE", "1"),
    ("SCCACHE_RECACHE", "1"),
];

/// What a build left behind.
pub struct Outcome {
    pub status: ExitStatus,
    /// The record files that it wrote.
    pub written: Vec<PathBuf>,
    /// Those of earlier builds that it left alone.
    pub kept: Vec<PathBuf>,
    /// How many object files it wrote, with records or without.
    pub objects: usize,
    /// Settings that were changed, and records that were missed.
    pub notes: BTreeSet<String>,
    /// The variables that were set for the build.
    pub variables: Vec<OsString>,
}

impl Outcome {
    /// A kernel's binary is all the record that Triton and CuPy leave.
    fn add(&mut self, saved: gpu_code::Saved) {
        self.notes.extend(saved.notes);
        self.written.extend(saved.written);
        self.kept.extend(saved.kept);
    }
}

const NO_SCRATCH: &str = "cannot write to the temporary folder; set TMPDIR to another";

/// Runs `program` in the working directory, which is `here`.
pub fn run(program: &OsString, args: &[OsString], here: &Path) -> Result<Outcome> {
    let perfsite = std::env::current_exe().context("cannot find perfsite's own file")?;
    let scratch = scratch_folder().context(NO_SCRATCH)?;
    let scratch = scratch.path();
    let mut folders = records::folders(here, args);
    // When clang links too, it writes its records in its working directory.
    let has_clang_recorded = folders.iter().all(|folder| !folder.is_dir() || is_writable(folder));

    let mut build = Command::new(program);
    build.args(args).envs(CACHES_OFF);
    let journal = Journal::start(&mut build, scratch).context(NO_SCRATCH)?;
    let clangs_jobs = scratch.join("clang-jobs");
    std::fs::create_dir(&clangs_jobs).context(NO_SCRATCH)?;
    let _devices = clang::prepare(&mut build, scratch, &clangs_jobs, has_clang_recorded)
        .context(NO_SCRATCH)?;
    gcc::prepare(&mut build, scratch, &perfsite).context(NO_SCRATCH)?;
    gcc::prepare_linker(scratch, &perfsite).context(NO_SCRATCH)?;
    relocated::prepare(&build, &folders, scratch, &perfsite).context(NO_SCRATCH)?;
    cargo::wrap(&mut build, &perfsite);
    let has_nvcc = nvcc::prepare(&mut build);

    let variables = build.get_envs().map(|(name, _)| name.to_owned()).collect();
    let before = Records::find(&folders);
    let started = std::fs::metadata(scratch).and_then(|it| it.modified()).context(NO_SCRATCH)?;
    let (status, printed) = child::run(build, has_nvcc.then_some(nvcc::is_from_ptxas))?;

    let mut jobs = clang_jobs::read(&clangs_jobs);
    let (mut notes, mut logs) = (BTreeSet::new(), Vec::new());
    let (mut crates, mut of_tools) = (Vec::new(), Vec::new());
    for entry in journal.entries() {
        match entry {
            Entry::Folder(folder) => folders.push(folder),
            Entry::Crate(variant) => crates.push(variant),
            Entry::UsedByTool(lists) => of_tools.extend(lists),
            Entry::Compiled(job) => jobs.push(job),
            Entry::Note(note) => _ = notes.insert(note),
            Entry::Kernels { job, symbols } => {
                logs.push((job.records.clone(), symbols));
                jobs.push(job);
            }
        }
    }
    notes.extend(nvcc::write_logs(&logs, &printed)?);
    rustc_variants::keep_current(&crates, &of_tools);
    folders.extend(crates.iter().filter_map(|it| Some(it.folder.parent()?.to_owned())));
    let mut jobs = distinct(jobs);
    let home = home(here, !jobs.is_empty())?;
    // A build that was interrupted must end at once, and one that failed will be run again.
    let kernels = status.success().then(|| gpu_code::save(&folders, started));
    if let Some(kernels) = &kernels {
        let has_kernels = kernels.has_new;
        let recovery = Recovery { home: &home, scratch, has_clang_recorded, has_kernels };
        let (recovered, more_notes) = recovery.run(jobs);
        jobs = recovered;
        notes.extend(more_notes);
    }
    // A compile that failed may have left the records of an earlier one.
    jobs.retain(|job| records::written_at(&job.records) >= Some(started));
    versions::add(&mut jobs);
    notes.extend(manifest::update_all(&home, &jobs));

    let mut after = Records::find(&folders);
    after.add(jobs.into_iter().map(|job| job.records));
    let objects = after.objects_since(&before).filter(|file| !probes::is_probe(file)).count();
    let (written, kept) = after.split_since(&before, started);
    let (noise, written): (Vec<_>, _) =
        written.into_iter().partition(|file| probes::is_probe(file));
    noise.iter().for_each(|file| _ = std::fs::remove_file(file));
    let mut outcome = Outcome { status, written, kept, objects, notes, variables };
    if let Some(kernels) = kernels {
        outcome.add(kernels);
    }
    Ok(outcome)
}

/// Lets a Cargo that `command` starts use what `collect` built. Without this it would build the
/// program again, with no records and no line table.
pub fn keep_cargos_build(command: &mut Command, scratch: &Path) -> std::io::Result<()> {
    Journal::start(command, scratch)?;
    cargo::wrap(command, &std::env::current_exe()?);
    Ok(())
}

/// clang's edits are separated by spaces, so its path must have none.
fn scratch_folder() -> std::io::Result<TempDir> {
    let usual = std::env::temp_dir();
    let is_plain = usual.to_str().is_some_and(|path| !path.contains([' ', '\\', '#', '"']));
    let parent = if is_plain { std::path::absolute(usual)? } else { "/tmp".into() };
    tempfile::Builder::new().prefix("perfsite-").tempdir_in(parent)
}

/// The folder for the manifest: the working directory, or else a new one that outlasts this run.
fn home(here: &Path, is_needed: bool) -> Result<PathBuf> {
    if is_writable(here) || !is_needed {
        return Ok(paths::real(here));
    }
    let folder = tempfile::Builder::new().prefix("perfsite-collected-").tempdir();
    Ok(paths::real(&folder.context(NO_SCRATCH)?.keep()))
}

/// The last run of each compile, without the build system's own checks.
fn distinct(mut jobs: Vec<Job>) -> Vec<Job> {
    jobs.retain(|job| !probes::is_probe(&job.records) && !probes::is_probe(&job.source));
    for job in &mut jobs {
        job.object.take_if(|object| !object.is_file());
    }
    let identity =
        |job: &Job| (job.source.clone(), job.records.clone(), job.object.clone(), job.gpu.clone());
    jobs.into_iter().rev().unique_by(identity).collect()
}

/// Runs the compiler that a build started this process in place of, and gives its status. It mostly
/// becomes that compiler, and does not return. `None` if there is none.
pub fn stand_in() -> Result<Option<ExitStatus>> {
    let args = extra::with_gccs_flags(std::env::args_os().collect());
    if let Some(rustc) = extra::outer_rustc(&args) {
        return Err(exec(rustc));
    }
    let Some(journal) = Journal::of_build() else {
        return extra::command(&args).map_or(Ok(None), |compiler| Err(exec(compiler?)));
    };
    if let Some(gcc) = gcc::command(&args, &journal).or_else(|| relocated::command(&args, &journal))
    {
        return Err(exec(gcc?));
    }
    let Some(wrapped) = cargo::Wrapped::of(&args) else { return Ok(None) };
    if let Some(recorded) = rustc::Crate::of(&wrapped) {
        return recorded.compile(&journal).map(Some);
    }
    if rustc::runs_in_the_build(&wrapped) {
        journal.add(&Entry::UsedByTool(rustc_sources::used_lists(&wrapped)));
    }
    let mut rustc = wrapped.command();
    rustc.args(wrapped.args);
    Err(exec(rustc))
}

/// Becomes the compiler, and so returns only if that cannot be started.
fn exec(mut compiler: Command) -> anyhow::Error {
    let error = compiler.exec();
    let name = compiler.get_program().display();
    anyhow!("cannot run {name}: {error}; check that the build works without perfsite")
}
