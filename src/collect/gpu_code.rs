//! Saves the code of GPU binaries as text beside them, since `build` runs no disassembler.

use std::env;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use walkdir::DirEntry;

use super::{probes, records};
use crate::model::{Assembly, Vendor};
use crate::read::{self, Unpacked, saved_code};
use crate::support::{files, paths, text};

/// Where a compiler that runs with the program keeps its kernels: a variable, or else a folder in the home.
const CACHES: [(&str, &str); 2] =
    [("TRITON_CACHE_DIR", ".triton/cache"), ("CUPY_CACHE_DIR", ".cupy/kernel_cache")];

/// The Python packages that bring nvdisasm, by its path in them.
const IN_PACKAGES: [&str; 4] = [
    "nvidia/cu13/bin/nvdisasm",
    "nvidia/cuda_nvdisasm/bin/nvdisasm",
    "triton/backends/nvidia/bin/nvdisasm",
    "triton/third_party/cuda/bin/nvdisasm",
];

pub struct Saved {
    /// The files with a single GPU's code that are new or had no text, and the others.
    pub written: Vec<PathBuf>,
    pub kept: Vec<PathBuf>,
    /// Whether any of them is new.
    pub has_new: bool,
    pub notes: Vec<String>,
}

/// Takes each binary that was written since `started`. In the build's own folders, and in a cache
/// that a variable names, it also takes the older cubins and code objects that have no text yet.
pub fn save(folders: &[PathBuf], started: SystemTime) -> Saved {
    let named = ["TRITON_CACHE_DIR", "CUPY_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"].map(env::var_os);
    let own = folders.iter().cloned().chain(named.into_iter().flatten().map(PathBuf::from));
    let is_new = |file: &PathBuf| records::written_at(file) >= Some(started);
    let is_single =
        |file: &PathBuf| file.extension().is_some_and(|it| it == "cubin" || it == "hsaco");
    let own = binaries(own).filter(|file| is_new(file) || is_single(file));
    let all = own.chain(binaries(usual_caches()).filter(is_new)).unique().collect_vec();

    let (wanted, kept): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|file| is_new(file) || !has_text(file));
    let has_new = wanted.iter().any(|file| is_single(file) && is_new(file));
    let notes = save_all(wanted.clone());
    let [written, kept] = [wanted, kept].map(|files| files.into_iter().filter(is_single).collect());
    Saved { written, kept, has_new, notes }
}

/// Triton writes AMD's assembly itself.
fn has_text(binary: &Path) -> bool {
    saved_code::beside(binary).exists() || binary.with_extension("amdgcn").exists()
}

fn usual_caches() -> impl Iterator<Item = PathBuf> {
    let in_home = CACHES.into_iter().filter(|(variable, _)| env::var_os(variable).is_none());
    let in_home = in_home.filter_map(|(_, folder)| Some(env::home_dir()?.join(folder)));
    in_home.chain(caches_of_torch_compile())
}

/// Such a folder has its user's name, which a container's environment does not tell. Its owner does.
fn caches_of_torch_compile() -> Vec<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let folders = files::entries(&env::temp_dir())
        .filter(|entry| entry.file_name().to_string_lossy().starts_with("torchinductor_"))
        .filter(|entry| entry.metadata().is_ok_and(|folder| folder.uid() == user));
    folders.map(|entry| entry.path()).collect()
}

fn binaries(folders: impl Iterator<Item = PathBuf>) -> impl Iterator<Item = PathBuf> {
    let files = records::files_in(folders, &["site-packages"]);
    let files = files.filter(|it| read::may_have_gpu_code(&it.file_name().to_string_lossy()));
    files.map(DirEntry::into_path).filter(|file| !probes::is_probe(file))
}

/// Returns notes on what was not saved.
fn save_all(mut files: Vec<PathBuf>) -> Vec<String> {
    files.retain(|file| !file.with_extension("amdgcn").exists());
    let unpacked =
        files.into_par_iter().filter_map(|file| Some((read::unpack_gpu_code(&file).ok()?, file)));
    let unpacked: Vec<_> = unpacked.filter(|(images, _)| !images.is_empty()).collect();
    // An archive or a library repeats the code of its objects.
    let distinct =
        unpacked.iter().flat_map(|(images, _)| images).unique_by(|image| key(image)).collect_vec();
    let (mut texts, mut notes) = (HashMap::default(), Vec::new());
    for (vendor, images) in distinct.into_iter().into_group_map_by(|image| image.vendor) {
        let tool = Disassembler::of(vendor);
        let programs = tool.find();
        let made =
            images.par_iter().filter_map(|image| Some((key(image), tool.run(&programs, image)?)));
        let made: Vec<_> = made.collect();
        notes.extend(
            (made.len() < images.len())
                .then(|| tool.note(images.len() - made.len(), programs.is_empty())),
        );
        texts.extend(made);
    }
    for (images, file) in &unpacked {
        let machine_code =
            images.iter().filter_map(|image| Some((key(image), texts.get(&key(image))?.as_str())));
        let ptx = images
            .iter()
            .filter_map(|it| Some((saved_code::key(Assembly::Ptx, &it.bytes), it.ptx.as_deref()?)));
        let (all, target) = (machine_code.chain(ptx).collect_vec(), saved_code::beside(file));
        if all.is_empty() {
            _ = std::fs::remove_file(target);
        } else if let Err(error) =
            files::replace(&target, |out| saved_code::write(all.into_iter(), out))
        {
            notes.push(format!(
                "cannot write {}: {error}; its kernels' code is not shown",
                target.display()
            ));
        }
    }
    notes
}

fn key(image: &Unpacked) -> saved_code::Key {
    saved_code::key(Disassembler::of(image.vendor).assembly, &image.bytes)
}

struct Disassembler {
    assembly: Assembly,
    name: &'static str,
    flags: &'static [&'static str],
    /// A toolkit's variable and its usual folder, and the programs' folder in that.
    toolkit: [&'static str; 3],
    installing: &'static str,
}

impl Disassembler {
    fn of(vendor: Vendor) -> Self {
        match vendor {
            Vendor::Amd => Disassembler {
                assembly: Assembly::Amd,
                name: "llvm-objdump",
                flags: &["-d", "--symbolize-operands"],
                toolkit: ["ROCM_PATH", "/opt/rocm", "llvm/bin"],
                installing: "install LLVM",
            },
            _ => Disassembler {
                assembly: Assembly::Sass,
                name: "nvdisasm",
                flags: &["-c"],
                toolkit: ["CUDA_HOME", "/usr/local/cuda", "bin"],
                installing: "run `pip install nvidia-cuda-nvdisasm`",
            },
        }
    }

    /// Each that is installed, since an old one may not know a new GPU, nor a new one an old GPU.
    fn find(&self) -> Vec<PathBuf> {
        let [variable, usual, inside] = self.toolkit;
        let toolkit = PathBuf::from(env::var_os(variable).unwrap_or(usual.into())).join(inside);
        let path = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect_vec();
        // Debian adds the version, as in `llvm-objdump-22`.
        let version = |name: OsString| match name.to_str()?.strip_prefix(self.name)? {
            "" => Some(0),
            ending => ending.strip_prefix('-')?.parse::<u32>().ok(),
        };
        let entries = path.iter().chain([&toolkit]).flat_map(|folder| files::entries(folder));
        let found = entries.filter_map(|entry| Some((version(entry.file_name())?, entry.path())));
        let found =
            found.sorted_by_key(|(version, _)| std::cmp::Reverse(*version)).map(|(_, file)| file);
        let packaged =
            (self.assembly == Assembly::Sass).then(in_python_packages).unwrap_or_default();
        found
            .chain(packaged)
            .filter(|file| file.is_file())
            .unique_by(|file| paths::real(file))
            .collect()
    }

    fn run(&self, programs: &[PathBuf], image: &Unpacked) -> Option<String> {
        let file = tempfile::NamedTempFile::new().ok()?;
        std::fs::write(&file, &image.bytes).ok()?;
        programs.iter().find_map(|program| {
            let output = Command::new(program).args(self.flags).arg(file.path()).output().ok()?;
            output.status.success().then(|| text::from_utf8(&output.stdout).into_owned())
        })
    }

    fn note(&self, failed: usize, is_missing: bool) -> String {
        let Disassembler { name, installing, .. } = self;
        let (language, binaries) = (self.assembly.label(), text::counted(failed, "GPU image"));
        match is_missing {
            true => format!(
                "found no {name}, so the report will lack {language}; {installing}, and collect again"
            ),
            false => format!(
                "{name} could not read {binaries}, whose {language} the report will lack; upgrade it"
            ),
        }
    }
}

fn in_python_packages() -> Vec<PathBuf> {
    // The first entry is the working directory.
    const PRINT_PATH: &str = "import sys; print(*sys.path[1:], sep='\\n')";
    let output = Command::new("python3")
        .args(["-c", PRINT_PATH])
        .output()
        .map(|it| it.stdout)
        .unwrap_or_default();
    let folders = text::from_utf8(&output).into_owned();
    IN_PACKAGES
        .iter()
        .cartesian_product(folders.lines())
        .map(|(file, folder)| Path::new(folder).join(file))
        .collect()
}
