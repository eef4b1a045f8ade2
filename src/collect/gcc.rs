//! GCC. Its driver looks in `COMPILER_PATH` for the compiler proper, and finds a link to perfsite.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::journal::{Entry, Journal};
use super::{nvcc, probes};

const VARIABLE: &str = "COMPILER_PATH";
const COMPILERS: [&str; 4] = ["cc1", "cc1plus", "f951", "lto1"];
const LINKS: &str = "perfsite-gcc";

pub fn prepare(build: &mut Command, scratch: &Path, perfsite: &Path) -> io::Result<()> {
    let links = links(scratch);
    std::fs::create_dir(&links)?;
    for name in COMPILERS {
        std::os::unix::fs::symlink(perfsite, links.join(name))?;
    }
    let folders = [links].into_iter().chain(other_folders());
    build.env(VARIABLE, env::join_paths(folders).map_err(io::Error::other)?);
    Ok(())
}

pub fn links(scratch: &Path) -> PathBuf {
    scratch.join(LINKS)
}

pub fn is_link(path: &Path) -> bool {
    path.iter().any(|part| part == LINKS)
}

pub fn compiler_name(program: &Path) -> Option<&'static str> {
    COMPILERS.into_iter().find(|name| program.ends_with(name))
}

fn other_folders() -> Vec<PathBuf> {
    let folders = env::var_os(VARIABLE);
    folders.iter().flat_map(env::split_paths).filter(|folder| !is_link(folder)).collect()
}

/// The real compiler with our flags, if this process was started as one of GCC's.
pub fn command(args: &[OsString], journal: &Journal) -> Option<Result<Command>> {
    let (started_as, args) = args.split_first()?;
    let name = compiler_name(Path::new(started_as))?;
    Some(real(name).map(|real| {
        let mut command = Command::new(real);
        command.args(args).args(flags(name, args, journal));
        command
    }))
}

/// The program that the driver would have run without perfsite.
pub fn real(name: &str) -> Result<PathBuf> {
    let driver = env::var_os("COLLECT_GCC").unwrap_or_else(|| "gcc".into());
    let mut ask = Command::new(&driver);
    ask.arg(format!("-print-prog-name={name}"));
    match &other_folders()[..] {
        [] => ask.env_remove(VARIABLE),
        folders => ask.env(VARIABLE, env::join_paths(folders)?),
    };
    let missing = || format!("{} has no {name}; install that language's GCC", driver.display());
    let answer = ask.output().with_context(missing)?;
    ensure!(answer.status.success(), missing());
    Ok(OsStr::from_bytes(answer.stdout.trim_ascii_end()).into())
}

/// What to add to the arguments of the compiler proper.
pub fn flags(name: &str, args: &[OsString], journal: &Journal) -> Vec<&'static str> {
    let has = |flag: &str| args.iter().any(|arg| arg == flag);
    let after = |flag: &str| args.iter().skip_while(|arg| *arg != flag).nth(1).map(Path::new);
    let here = env::current_dir().unwrap_or_default();
    // The compiler proper writes assembly to a temporary file. Only the driver knows the object.
    let options = env::var("COLLECT_GCC_OPTIONS").ok().and_then(|it| shlex::split(&it));
    let object = options.into_iter().flatten().skip_while(|option| option != "-o").nth(1);
    let object = object.map(|object| here.join(object));
    // GCC names its records after these two.
    let mut records = after("-dumpdir").unwrap_or(Path::new("")).as_os_str().to_owned();
    records.push(after("-dumpbase").unwrap_or(Path::new("")));
    let records = here.join(records);

    let is_discarded = object.as_deref() == Some(Path::new("/dev/null"));
    if has("-E") || has("-fsyntax-only") || is_discarded || probes::is_probe(&records) {
        return Vec::new();
    }
    if let Some(entry) = nvcc::kernels(args, object.as_deref(), &here) {
        journal.add(&entry);
    }
    // nvcc's temporary files would be in the records, under new names each time.
    if nvcc::is_generated(args) {
        return Vec::new();
    }
    if let Some(folder) = records.parent() {
        journal.add(&Entry::Folder(folder.to_owned()));
    }
    // `-g` keeps a level of 2 or 3, and raises a lower one.
    let lines = (name != "lto1" && !has("-g1")).then_some("-g");
    lines.into_iter().chain(["-fsave-optimization-record"]).collect()
}
