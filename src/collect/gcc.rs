//! GCC. Its driver looks in `COMPILER_PATH` for the compiler proper, and finds a link to perfsite.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use xxhash_rust::xxh3::xxh3_64;

use super::job::{self, Compiler, Job, absolute};
use super::journal::{Entry, Journal};
use super::{nvcc, probes, records};
use crate::model::flags::of_gcc;
use crate::support::paths;

const VARIABLE: &str = "COMPILER_PATH";
/// Those that a trial adds, with spaces between them.
pub const EXTRA_FLAGS: &str = "PERFSITE_GCC_FLAGS";
const COMPILERS: [&str; 4] = ["cc1", "cc1plus", "f951", "lto1"];
/// The driver links through this.
pub const LINKER: &str = "collect2";
/// The flags of the compiler proper whose value is a file that it writes, or a name for one.
const OUTPUTS: [&str; 12] = [
    "-o",
    "-MD",
    "-MMD",
    "-MF",
    "-MT",
    "-MQ",
    "-dumpdir",
    "-dumpbase",
    "-dumpbase-ext",
    "-auxbase",
    "-auxbase-strip",
    "-aux-info",
];
const RECORD: &str = "-fsave-optimization-record";
/// Level 1 has the lines and the inlined calls, and takes far less time than `-g`.
const LINE_TABLES: &str = "-g1";
/// What `-g` implies and level 1 does not. Without these, the verdict on a loop may have another line, or none.
const STATEMENT_MARKS: [&str; 2] = ["-gstatement-frontiers", "-fvar-tracking-assignments"];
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

/// Also stands in for the linker, since `cc obj/*` must not link the records.
pub fn prepare_linker(scratch: &Path, perfsite: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(perfsite, links(scratch).join(LINKER))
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

/// The same, or the linker's.
pub fn program_name(program: &Path) -> Option<&'static str> {
    compiler_name(program).or(program.ends_with(LINKER).then_some(LINKER))
}

fn other_folders() -> Vec<PathBuf> {
    let folders = env::var_os(VARIABLE);
    folders.iter().flat_map(env::split_paths).filter(|folder| !is_link(folder)).collect()
}

/// The real compiler with our flags, if this process was started as one of GCC's.
pub fn command(args: &[OsString], journal: &Journal) -> Option<Result<Command>> {
    let (started_as, args) = args.split_first()?;
    let name = program_name(Path::new(started_as))?;
    Some(remembered_real(name, journal).map(|real| {
        let mut command = Command::new(&real);
        if name == LINKER {
            command.args(args.iter().filter(|arg| !records::is_compilers(Path::new(arg))));
        } else {
            command.args(args).args(flags(&real, args, journal));
        }
        command
    }))
}

/// Asking the driver takes as long as a short compile, so its answer is kept as a link.
fn remembered_real(name: &str, journal: &Journal) -> Result<PathBuf> {
    let question = ["COLLECT_GCC", "PATH", VARIABLE].map(env::var_os);
    let link =
        journal.scratch().join(format!("{name}-{:x}", xxh3_64(format!("{question:?}").as_bytes())));
    if let Ok(known) = link.read_link() {
        return Ok(known);
    }
    let real = real(name)?;
    // A driver that is named by a relative path may be another one in another folder.
    let driver = question[0].as_deref().map(Path::new);
    if driver.is_some_and(|it| it.is_absolute() || it.iter().count() == 1) {
        _ = std::os::unix::fs::symlink(&real, link);
    }
    Ok(real)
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

/// What to add to the arguments of the compiler proper. The journal gets its job.
pub fn flags(program: &Path, args: &[OsString], journal: &Journal) -> Vec<&'static str> {
    let args: Vec<String> = args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect();
    let has = |flag: &str| args.iter().any(|arg| arg == flag);
    let after =
        |flag: &str| args.iter().skip_while(|arg| *arg != flag).nth(1).map_or("", String::as_str);
    let here = env::current_dir().unwrap_or_default();
    // The compiler proper writes assembly to a temporary file. Only the driver knows the object.
    let options =
        env::var("COLLECT_GCC_OPTIONS").ok().and_then(|it| shlex::split(&it)).unwrap_or_default();
    let output = options.iter().skip_while(|option| *option != "-o").nth(1);
    let output = output.map(|output| absolute(&here, output));
    let name = [after("-dumpdir"), after("-dumpbase"), records::GCC_ENDING].concat();
    let records = absolute(&here, name);

    let is_device =
        |it: &PathBuf| it.parent() == Some("/dev".as_ref()) || it.starts_with("/dev/fd");
    if has("-E")
        || has("-fsyntax-only")
        || output.iter().any(is_device)
        || probes::is_probe(&records)
    {
        return Vec::new();
    }
    if let Some(entry) = nvcc::kernels(&args, output.as_deref(), &here) {
        journal.add(&entry);
    }
    // nvcc's temporary files would be in the records, under new names each time. The lines are the source's.
    if nvcc::is_generated(&args) {
        return Vec::from_iter((!has_line_tables(&args)).then_some(LINE_TABLES));
    }
    if let Some(folder) = records.parent() {
        journal.add(&Entry::Folder(folder.to_owned()));
    }
    if program.ends_with("lto1") {
        // GCC does not support split DWARF with LTO, and writes unusable lines if it is asked to.
        return [RECORD]
            .into_iter()
            .chain(has("-gsplit-dwarf").then_some("-gno-split-dwarf"))
            .collect();
    }

    let mut flags = Vec::new();
    if !has_line_tables(&args) {
        flags.push(LINE_TABLES);
        // A build may refuse them to save memory, and they would change the selective scheduler's code.
        let refusals = ["-gno-statement-frontiers", "-fno-var-tracking", "-fselective-scheduling"];
        if !args.iter().any(|arg| refusals.iter().any(|start| arg.starts_with(start))) {
            flags.extend(STATEMENT_MARKS);
        }
        // A header that was precompiled without it is passed over, which must not be an error.
        flags.extend(
            args.iter().any(|it| it.ends_with("invalid-pch")).then_some("-Wno-invalid-pch"),
        );
    }
    // Many a valgrind gives up on DWARF 5 that is split.
    let names_a_version = args.iter().any(|arg| arg.starts_with("-gdwarf-"));
    flags.extend((has("-gsplit-dwarf") && !names_a_version).then_some("-gdwarf-4"));
    if args.iter().any(|arg| arg.starts_with("--output-pch")) {
        return flags;
    }
    flags.push(RECORD);

    let mut command = job::without(&args, &OUTPUTS);
    let inputs = job::without(&command, &["-include", "-imacros"]);
    if let Some(source) = inputs.iter().find(|it| !it.starts_with('-') && Path::new(it).is_file()) {
        let default_object =
            || absolute(&here, Path::new(paths::file_name(source)).with_extension("o"));
        let keeps_object = options.iter().any(|option| option == "-c");
        let links = !keeps_object && !options.iter().any(|option| option == "-S");
        command.retain(|arg| arg != "-MP");
        command.insert(0, program.to_string_lossy().into_owned());
        command.extend(flags.iter().map(|flag| flag.to_string()));
        let extra = env::var(EXTRA_FLAGS).unwrap_or_default();
        journal.add(&Entry::Compiled(Job {
            object: keeps_object.then(|| output.clone().unwrap_or_else(default_object)),
            program: links.then(|| output.unwrap_or_else(|| here.join(job::DEFAULT_PROGRAM))),
            records,
            flags: (!options.is_empty()).then(|| {
                of_gcc(options.iter().map(String::as_str).chain(extra.split_whitespace()))
            }),
            command: Some(Compiler::GccProper(command)),
            ..Job::of_c_compiler(&here, source, &args)
        }));
    }
    flags
}

/// The last of `-g`, `-gLEVEL`, `-ggdbLEVEL` and `-gdwarf` decides.
fn has_line_tables(args: &[String]) -> bool {
    let mut levels = args.iter().rev().filter_map(|arg| match arg.strip_prefix("-g")? {
        "0" | "gdb0" => Some(false),
        "" | "1" | "2" | "3" | "gdb" | "gdb1" | "gdb2" | "gdb3" | "dwarf" => Some(true),
        other => other.starts_with("dwarf-").then_some(true),
    });
    levels.next().unwrap_or(false)
}
