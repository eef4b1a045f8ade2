//! Compiles a source again after the build, for records that the build itself could not keep.
//!
//! That is so if their folder was removed or is read-only, or if another compile wrote a file of the
//! same name: one of a second `util.c`, or that of the host's code or another GPU's after a GPU's.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use itertools::Itertools;
use rayon::prelude::*;
use rustix::fs::{Access, access};
use xxhash_rust::xxh3::xxh3_64;

use super::job::{Compiler, Job};
use super::records::GCC_ENDING;
use crate::support::paths;
use crate::support::text::counted;

/// For records that have no other place. It is made in the folder that holds the manifest.
const OWN_FOLDER: &str = "perfsite-records";

pub struct Recovery<'r> {
    /// The folder that holds the manifest.
    pub home: &'r Path,
    pub scratch: &'r Path,
    /// False if clang was not asked for records, because it might have failed to write them.
    pub has_clang_recorded: bool,
    /// The command wrote kernels as files of their own. Triton does, and compiles its launchers in a
    /// temporary folder. Nobody misses the records of those.
    pub has_kernels: bool,
}

pub fn is_writable(folder: &Path) -> bool {
    access(folder, Access::WRITE_OK).is_ok()
}

impl Recovery<'_> {
    /// The jobs whose records are now on disk, and notes for the user.
    pub fn run(&self, jobs: Vec<Job>) -> (Vec<Job>, Vec<String>) {
        let owners = jobs.iter().filter(|job| job.gpu.is_none());
        let writers = owners.map(|job| job.records.clone()).counts();
        let is_shared = |job: &Job| writers.get(&job.records).is_some_and(|count| *count > 1);
        // Several GPUs without a host leave a file that none of them owns.
        let has_one_owner = |job: &Job| writers.get(&job.records) == Some(&1);
        let is_lost = |job: &Job| {
            let is_clangs = matches!(job.command, Some(Compiler::ClangDriver(_)));
            let has_folder = job.records.parent().is_some_and(Path::exists);
            !has_folder
                || job.gpu.is_some()
                || is_shared(job)
                || is_clangs && !self.has_clang_recorded
        };
        let (lost, mut kept): (Vec<_>, Vec<_>) = jobs.into_iter().partition(is_lost);
        kept.retain(|job| job.records.is_file());

        // A source that the build removed was a check of the compiler, or was generated.
        let (lost, removed): (Vec<_>, Vec<_>) =
            lost.into_iter().partition(|job| job.source.is_file());
        let outcomes: Vec<_> = lost.par_iter().map(|job| self.compile_again(job)).collect();
        let mut notes = Vec::new();
        for (job, recovered) in lost.iter().zip(&outcomes) {
            match recovered {
                // The file has the records of either source or either GPU, or a mixture.
                Some(_) if !has_one_owner(job) => _ = fs::remove_file(&job.records),
                Some(_) => {}
                None => notes.push(format!(
                    "the records of {} were removed or written over, and it could not be compiled again; give its object a lasting name of its own",
                    paths::relative(&job.source, self.home)
                )),
            }
        }
        let recovered = outcomes.into_iter().flatten().collect_vec();
        if !recovered.is_empty() {
            let compiles = counted(recovered.len(), "compile");
            notes.push(format!("repeated {compiles} for records that the build could not keep"));
        } else if kept.is_empty() && !removed.is_empty() && !self.has_kernels {
            notes.push("the build compiled in a temporary folder, and removed the sources with their records; let it build in place".to_owned());
        }
        kept.extend(recovered);
        (kept, notes)
    }

    fn compile_again(&self, job: &Job) -> Option<Job> {
        let places = [job.records.parent(), job.object.as_deref().and_then(Path::parent)];
        let folder = places.into_iter().flatten().find(|folder| is_writable(folder));
        let folder = folder.map_or_else(|| self.home.join(OWN_FOLDER), Path::to_owned);
        let stem = self.stem(job)?;
        // Whatever else the compiler writes goes here.
        let work = tempfile::tempdir_in(self.scratch).ok()?;

        let (mut command, name) = match job.command.as_ref()? {
            Compiler::ClangDriver(words) => {
                let (mut clang, name) = (command_of(words)?, format!("{stem}.opt.yaml"));
                let records = work.path().join(&name);
                clang.args(["-c", "-Qunused-arguments", "-fsave-optimization-record=yaml"]);
                clang.arg(format!("-foptimization-record-file={}", records.display()));
                (clang, name)
            }
            Compiler::GccProper(words) => {
                let mut gcc = command_of(words)?;
                gcc.arg("-dumpbase").arg(work.path().join(format!("{stem}.c")));
                (gcc, format!("{stem}.c{GCC_ENDING}"))
            }
        };
        command.args(["-w", "-o"]).arg(work.path().join("out.o")).current_dir(&job.directory);
        command.stdin(Stdio::null()).output().ok().filter(|output| output.status.success())?;
        let records: PathBuf = folder.join(&name);
        fs::create_dir_all(&folder)
            .and_then(|()| fs::copy(work.path().join(&name), &records))
            .ok()?;
        Some(Job { records, ..job.clone() })
    }

    /// The same in each build, such as `util-3f2a9c1d` or `k-3f2a9c1d-gfx90a`.
    fn stem(&self, job: &Job) -> Option<String> {
        let files = [&job.source].into_iter().chain(&job.object);
        let digest = xxh3_64(files.map(|it| paths::relative(it, self.home)).join("\0").as_bytes());
        let gpu = job.gpu.iter().map(|gpu| format!("-{gpu}")).join("");
        Some(format!("{}-{:08x}{gpu}", job.source.file_stem()?.display(), digest as u32))
    }
}

fn command_of(words: &[String]) -> Option<Command> {
    let (program, args) = words.split_first()?;
    let mut command = Command::new(program);
    command.args(args);
    Some(command)
}
