//! nvcc. ptxas prints its figures among the build's output, and names no source.
//!
//! nvcc ends each source by running GCC, while its PTX is still on disk. That tells which functions
//! the object holds, so each object gets a log of its own, which outlives an incremental build.

use std::collections::BTreeSet;
use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::job::{Job, absolute};
use super::journal::Entry;
use super::records::PTXAS_ENDING;
use crate::support::paths::{NVCC_TEMPORARY, nvcc_temporary};
use crate::support::text::counted;

const VARIABLE: &str = "NVCC_APPEND_FLAGS";
const HOST_SOURCE: &str = ".cudafe1.cpp";

/// Whether the build may run nvcc, and so whether its output must be read.
pub fn prepare(build: &mut Command) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut folders = env::split_paths(&path).chain(["/usr/local/cuda/bin".into()]);
    let mut words = [build.get_program()].into_iter().chain(build.get_args());
    let is_installed = folders.any(|folder| folder.join("nvcc").is_file())
        || ["CUDACXX", "CUDA_HOME", "CUDA_PATH"].iter().any(|name| env::var_os(name).is_some())
        || words.any(|word| word.to_string_lossy().contains("nvcc"));
    drop(words);
    if is_installed {
        let mut flags = env::var_os(VARIABLE).unwrap_or_default();
        // nvcc and ptxas warn of line tables beside full debug information.
        let has_debug = asks_for_debug(build);
        flags.push(if has_debug { " -Xptxas=-v" } else { " -lineinfo -Xptxas=-v" });
        build.env(VARIABLE, flags);
    }
    is_installed
}

/// Whether the command or a variable has `-G`. One in a makefile cannot be seen.
fn asks_for_debug(build: &Command) -> bool {
    let variables = ["CUDAFLAGS", "NVCCFLAGS", "NVCC_PREPEND_FLAGS", VARIABLE].map(env::var_os);
    let texts = build.get_args().map(ToOwned::to_owned).chain(variables.into_iter().flatten());
    let is_debug = |word: &str| word == "-G" || word == "--device-debug";
    let all = texts.map(|text| text.to_string_lossy().into_owned()).join(" ");
    // CMake's `-G` names a generator.
    let is_cmake = all.contains("cmake ") || Path::new(build.get_program()).ends_with("cmake");
    !is_cmake && all.split([' ', '=']).any(is_debug)
}

pub fn is_from_ptxas(line: &str) -> bool {
    line.starts_with("ptxas info") || line.contains(" bytes stack frame, ")
}

/// Whether GCC was given a source that nvcc wrote.
pub fn is_generated(args: &[String]) -> bool {
    args.iter().any(|arg| {
        arg.contains(NVCC_TEMPORARY) || arg.ends_with(HOST_SOURCE) || arg.ends_with("link.stub")
    })
}

/// The device functions of the CUDA source whose host code GCC is about to compile.
pub fn kernels(args: &[String], object: Option<&Path>, here: &Path) -> Option<Entry> {
    let host = here.join(args.iter().find(|arg| arg.ends_with(HOST_SOURCE))?);
    let own = owner(&host)?;
    let beside = host.parent()?.read_dir().ok()?.flatten().map(|entry| entry.path());
    let ptx = beside.filter(|file| {
        file.extension().is_some_and(|ending| ending == "ptx") && owner(file) == Some(own)
    });
    let texts = ptx.filter_map(|file| fs::read_to_string(file).ok()).collect_vec();
    let symbols = texts.iter().flat_map(|text| text.lines()).filter_map(defined);
    // When nvcc links too, the object is a temporary file.
    let object = object.filter(|object| !object.to_string_lossy().contains(NVCC_TEMPORARY));
    let mut log = object.map_or_else(|| here.join(own.1), Path::to_owned).into_os_string();
    log.push(PTXAS_ENDING);
    // The host's code is already preprocessed, and its markers name the source and then its headers.
    let host = fs::read(&host).unwrap_or_default();
    let host = String::from_utf8_lossy(&host);
    let mut files = host.lines().filter_map(marked_file).unique().map(|it| absolute(here, it));
    let job = Job {
        directory: here.to_owned(),
        source: files.next().unwrap_or_default(),
        also_read: files.collect(),
        object: object.map(Path::to_owned),
        records: log.into(),
        ..Job::default()
    };
    Some(Entry::Kernels { job, symbols: symbols.unique().map(str::to_owned).collect() })
}

/// The file in `# 12 "k.cu"`, unless a last flag of 3 marks it as the system's.
fn marked_file(line: &str) -> Option<&str> {
    let (file, flags) = line.strip_prefix("# ")?.split_once('"')?.1.rsplit_once('"')?;
    (!flags.contains('3')).then_some(file)
}

/// The run of nvcc and the source behind such a file as `tmpxft_00001a2b_00000000-6_k.compute_80.ptx`.
fn owner(file: &Path) -> Option<(&str, &str)> {
    let name = file.file_name()?.to_str()?;
    let name = name.strip_suffix(HOST_SOURCE).or(name.strip_suffix(".ptx"))?;
    let name = name.rsplit_once(".compute_").map_or(name, |(name, _)| name);
    Some(nvcc_temporary(name).unwrap_or(("", name)))
}

/// The name in `.visible .entry NAME(` or `.func  (.param .b32 func_retval0) NAME(`.
fn defined(line: &str) -> Option<&str> {
    let is_head = line.starts_with('.') && (line.contains(".entry ") || line.contains(".func "));
    let name = line.trim_end_matches(['(', ')']).rsplit(' ').next();
    name.filter(|_| is_head && !line.starts_with(".extern"))
}

/// What ptxas says of one kernel and the functions that it calls, or of one function alone.
struct Block<'a> {
    symbol: &'a str,
    lines: Vec<&'a str>,
}

impl Block<'_> {
    /// The figures name no function, so lines that parallel jobs mixed must not be believed.
    fn is_whole(&self) -> bool {
        let properties = format!("Function properties for {}", self.symbol);
        let rest = match &self.lines[..] {
            [entry, named, frame, used, rest @ ..] if entry.contains("entry function") => {
                let is_whole = named.ends_with(&properties) && frame.contains("stack frame");
                if !is_whole || !used.contains(": Used ") {
                    return false;
                }
                rest
            }
            lines => lines,
        };
        rest.chunks(2).all(|pair| {
            matches!(pair, [named, frame] if named.contains("properties") && frame.contains("stack frame"))
        })
    }
}

fn is_aside(line: &str) -> bool {
    line.contains("Compile time") || line.contains(": Overriding ")
}

fn blocks(printed: &[String]) -> Vec<Block<'_>> {
    let (mut blocks, mut is_open) = (Vec::<Block>::new(), false);
    for line in printed {
        let entry = line.split_once("entry function '").and_then(|(_, it)| it.split('\'').next());
        let function = line.split_once("Function properties for ").map(|(_, name)| name);
        if let Some(symbol) = entry.or(function.filter(|_| !is_open)) {
            blocks.push(Block { symbol, lines: Vec::new() });
            is_open = true;
        }
        if line.contains(" bytes gmem") {
            // Each run of ptxas starts with this line. It may come amid another job's block.
            is_open &= blocks.last().is_some_and(|block| !block.is_whole());
        } else if let Some(block) = blocks.last_mut().filter(|_| !is_aside(line)) {
            block.lines.push(line);
        }
    }
    blocks
}

/// Writes each object's log, and returns a note on whatever is in none.
pub fn write_logs(objects: &[(PathBuf, Vec<String>)], printed: &[String]) -> Result<Vec<String>> {
    let (whole, mixed): (Vec<_>, Vec<_>) = blocks(printed).into_iter().partition(Block::is_whole);
    let by_symbol = whole.iter().into_group_map_by(|block| block.symbol);
    let mut unclaimed: BTreeSet<&str> = by_symbol.keys().copied().collect();
    for (log, symbols) in objects {
        let own = symbols.iter().filter_map(|symbol| by_symbol.get(symbol.as_str())).flatten();
        let own = own.inspect(|block| _ = unclaimed.remove(block.symbol));
        let text = own.map(|block| block.lines.join("\n") + "\n").sorted().dedup().join("");
        if text.is_empty() {
            _ = fs::remove_file(log);
        } else if log.parent().is_some_and(Path::exists) {
            fs::write(log, text).with_context(|| format!("cannot write {}", log.display()))?;
        }
    }
    let mut notes = Vec::new();
    if !mixed.is_empty() {
        notes.push("parallel jobs mixed ptxas's lines, so some kernels are missing; clean, and build with Ninja or `make -O`".to_owned());
    }
    if !unclaimed.is_empty() {
        let kernels = counted(unclaimed.len(), "kernel");
        notes.push(format!(
            "found no object for {kernels} of ptxas; save a clean build's output to build.log"
        ));
    }
    if printed.is_empty() && objects.iter().any(|(_, symbols)| !symbols.is_empty()) {
        notes.push("nvcc ran, but ptxas's figures were not seen; put nvcc on PATH, and let the build print its output".to_owned());
    }
    Ok(notes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kernel(name: &str, registers: u32) -> [String; 4] {
        [
            format!("ptxas info    : Compiling entry function '{name}' for 'sm_80'"),
            format!("ptxas info    : Function properties for {name}"),
            "    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads".to_owned(),
            format!("ptxas info    : Used {registers} registers, 360 bytes cmem[0]"),
        ]
    }

    #[test]
    fn each_object_gets_its_own_kernels_and_never_mixed_lines() {
        let folder = tempfile::tempdir().unwrap();
        let objects = ["a", "b"].map(|name| (folder.path().join(name), vec![name.to_owned()]));
        let (a, b) = (kernel("a", 8), kernel("b", 9));
        assert_eq!(write_logs(&objects, &[&b[..], &a].concat()).unwrap(), [""; 0]);
        assert_eq!(fs::read_to_string(&objects[0].0).unwrap(), a.join("\n") + "\n");

        let notes = write_logs(&objects, &[&a[..3], &b[..3], &a[3..], &b[3..]].concat()).unwrap();
        assert!(notes[0].contains("mixed"));
        assert!(objects.iter().all(|(log, _)| !log.exists()));
    }
}
