//! What clang compiled. Each run of its driver writes a file, with a line for each compile. That is
//! an entry of a `compile_commands.json`, with its comma.

use std::fs;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use itertools::Itertools;
use serde::Deserialize;

use super::job::{self, Compiler, Job, absolute};
use crate::model::flags;
use crate::support::files;

const LANGUAGES: [&str; 8] =
    ["-xc", "-xc++", "-xc++-module", "-xobjective-c", "-xobjective-c++", "-xcuda", "-xhip", "-xcl"];
/// With one of these, no code is made.
const WITHOUT_CODE: [&str; 5] = ["-E", "-fsyntax-only", "--precompile", "--analyze", "-emit-ast"];
const GPU_TARGETS: [&str; 2] = ["--target=amdgcn", "--target=nvptx"];

#[derive(Clone, Deserialize)]
struct Fragment {
    directory: PathBuf,
    file: String,
    output: String,
    /// The driver, the language, the file, `-o` and the output, and then the flags.
    arguments: Vec<String>,
}

/// The earliest first.
pub fn read(folder: &Path) -> Vec<Job> {
    let files = files::entries(folder)
        .sorted_by_cached_key(|file| file.metadata().and_then(|it| it.modified()).ok());
    let texts = files.filter_map(|file| fs::read_to_string(file.path()).ok()).collect_vec();
    let lines = texts.iter().flat_map(|text| text.lines());
    let fragments =
        lines.filter_map(|it| serde_json::from_str::<Fragment>(it.strip_suffix(',')?).ok());
    let fragments = with_final_outputs(fragments.collect());
    let (of_gpus, of_hosts): (Vec<_>, Vec<_>) =
        fragments.into_iter().filter(Fragment::makes_code).partition(|it| it.gpu().is_some());

    let mut jobs = of_hosts.iter().map(Fragment::job).collect_vec();
    let writers = of_gpus.iter().map(|it| (it.job().records, it.gpu())).into_group_map();
    for fragment in &of_gpus {
        let is_its_host =
            |it: &&Fragment| (&it.directory, &it.file) == (&fragment.directory, &fragment.file);
        let hosts = of_hosts.iter().filter(is_its_host).collect_vec();
        jobs.extend(hosts.iter().filter_map(|host| host.job_on_gpu(fragment)));
        if hosts.is_empty() {
            let job = fragment.job();
            let is_shared = writers[&job.records].iter().any(|gpu| *gpu != fragment.gpu());
            jobs.push(Job { gpu: fragment.gpu().filter(|_| is_shared).map(str::to_owned), ..job });
        }
    }
    jobs
}

/// With OpenMP, clang compiles the host's code to temporary bitcode, and describes a second step from
/// that to the object. The records are named after the object.
fn with_final_outputs(mut fragments: Vec<Fragment>) -> Vec<Fragment> {
    let is_second_step = |it: &&Fragment| it.has("-xir") && !it.directory.join(&it.file).exists();
    let steps = fragments.iter().filter(is_second_step);
    let outputs: HashMap<_, _> = steps.map(|it| (it.file.clone(), it.output.clone())).collect();
    for fragment in &mut fragments {
        if let Some(object) = outputs.get(&fragment.output) {
            fragment.output.clone_from(object);
        }
    }
    fragments
}

impl Fragment {
    fn has(&self, flag: &str) -> bool {
        self.arguments.iter().any(|arg| arg == flag)
    }

    /// Without these the driver links too, and the object is a temporary file.
    fn keeps_its_output(&self) -> bool {
        self.has("-c") || self.has("-S")
    }

    fn makes_code(&self) -> bool {
        let is_object = self.output.ends_with(".o") || self.output.ends_with(".obj");
        self.arguments.get(1).is_some_and(|language| LANGUAGES.contains(&language.as_str()))
            && !WITHOUT_CODE.iter().any(|flag| self.has(flag))
            && (self.keeps_its_output() || is_object || self.gpu().is_some())
            && !matches!(self.output.rsplit_once('/'), Some((folder, _)) if folder.ends_with("/dev"))
    }

    /// Such as `gfx90a` or `sm_80`.
    fn gpu(&self) -> Option<&str> {
        let target = self.arguments.last()?;
        GPU_TARGETS.iter().find(|start| target.starts_with(*start))?;
        ["-mcpu=", "-march="].iter().find_map(|flag| job::values(&self.arguments, flag).last())
    }

    /// When the driver links too, it passes the program's name on as `-dumpdir app-`.
    fn program(&self) -> Option<PathBuf> {
        let prefix = job::values(&self.arguments, "-dumpdir").last();
        let name = prefix.filter(|_| !self.keeps_its_output())?.strip_suffix('-')?;
        Some(absolute(&self.directory, if name == "a" { job::DEFAULT_PROGRAM } else { name }))
    }

    fn job(&self) -> Job {
        let is_cl = self.arguments.iter().any(|arg| arg.starts_with("/clang:"));
        let named = job::values(&self.arguments, "-foptimization-record-file=").last();
        let format = job::values(&self.arguments, "-fsave-optimization-record=").last();
        let named_after = match self.keeps_its_output() && !is_cl {
            true => Path::new(&self.output),
            false => Path::new(self.file.rsplit('/').next().unwrap_or_default()),
        };
        let records = named_after.with_extension(format!("opt.{}", format.unwrap_or("yaml")));
        let command = job::without(&self.arguments, &["-o", "-dumpdir"]);
        // The driver ends each description with the target, whether or not the build names one.
        let typed = self.arguments.iter().dropping_back(1).map(String::as_str);
        Job {
            driver: self.arguments.first().map(|driver| self.directory.join(driver)),
            flags: (!is_cl).then(|| flags::of_clang(typed)),
            object: self.keeps_its_output().then(|| absolute(&self.directory, &self.output)),
            program: self.program(),
            records: absolute(&self.directory, named.map_or(records, PathBuf::from)),
            command: (!is_cl).then_some(Compiler::ClangDriver(command)),
            ..Job::of_c_compiler(&self.directory, &self.file, &self.arguments)
        }
    }

    /// The part of this compile that is for a GPU. `None` if its records have a file of their own.
    fn job_on_gpu(&self, on_gpu: &Fragment) -> Option<Job> {
        let (host, gpu) = (self.job(), on_gpu.gpu()?);
        let with_hosts_output = Fragment { output: self.output.clone(), ..on_gpu.clone() };
        if !self.keeps_its_output() || with_hosts_output.job().records != host.records {
            return None;
        }
        // The GPU's flags are as the driver has translated them, so only its choice of target is undone.
        let mut command = job::without(&on_gpu.arguments, &["-o", "-dumpdir"]);
        let choices = ["--target=", "--offload-arch=", "-mcpu=", "-march="];
        command.retain(|arg| !choices.iter().any(|choice| arg.starts_with(choice)));
        command.extend(self.arguments.last().cloned());
        command.extend(["--offload-device-only".to_owned(), format!("--offload-arch={gpu}")]);
        // AMD's registers are recorded only if they are printed too.
        command.push("-Rpass-analysis=kernel-resource-usage".to_owned());
        Some(Job {
            gpu: Some(gpu.to_owned()),
            command: Some(Compiler::ClangDriver(command)),
            ..host
        })
    }
}
