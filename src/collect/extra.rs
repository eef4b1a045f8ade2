//! Adds flags to a build that is otherwise left as it is, by the ways that `collect` uses. It can also
//! have the compilers say how they were run.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use ustr::Ustr;

use super::{CACHES_OFF, cargo, clang, clang_jobs, gcc, probes};
use crate::model::{CargoUse, Compile, CompilerKind, ExtraFlags, flags};

const FOR_RUSTC: &str = "PERFSITE_RUSTC_FLAGS";
const KEEPS_SYMBOLS: &str = "PERFSITE_KEEPS_SYMBOLS";
/// Names a file to which each run of GCC or rustc adds a line.
const COMPILES: &str = "PERFSITE_COMPILES";
const COMPILES_FILE: &str = "compiles";
const CLANGS_FOLDER: &str = "clang";
/// Under this name, perfsite stands in for rustc in every crate, and not only in the workspace's.
const RUSTC_LINK: &str = "perfsite-rustc";
/// As a linker takes them.
const STRIPPING: [&str; 4] = ["-s", "-S", "--strip-all", "--strip-debug"];

/// A line of that file: the compiler's name, its path, its flags, and Cargo's part.
type Line = (String, PathBuf, Vec<Ustr>, CargoUse);

impl ExtraFlags {
    /// `scratch` is an empty folder that lasts as long as the build. If there is a folder for
    /// `descriptions`, [`compiles`] can read it afterwards.
    pub fn add_to(
        &self,
        build: &mut Command,
        scratch: &Path,
        descriptions: Option<&Path>,
    ) -> io::Result<()> {
        let perfsite = env::current_exe()?;
        // A cache would not see these flags, and would answer with the old code.
        build.envs(CACHES_OFF);
        let (mut for_clang, mut not_for_clang) = (self.clang.clone(), Vec::new());
        if let Some(folder) = descriptions {
            for_clang.extend([
                clang::DESCRIBE.to_owned(),
                folder.join(CLANGS_FOLDER).display().to_string(),
            ]);
            build.env(COMPILES, folder.join(COMPILES_FILE));
        }
        if self.keeps_symbols {
            not_for_clang.extend(STRIPPING.map(|flag| format!("-Wl,{flag}")));
            not_for_clang.push("-s".to_owned());
            without_strip(build.env(KEEPS_SYMBOLS, "1"), scratch)?;
        }
        if !for_clang.is_empty() || self.keeps_symbols {
            clang::change(build, &for_clang, &not_for_clang);
        }
        // Every build gets the stand-in, so that their times can be compared.
        gcc::prepare(build.env(gcc::EXTRA_FLAGS, self.gcc.join(" ")), scratch, &perfsite)?;
        gcc::prepare_linker(scratch, &perfsite)?;

        // A wrapper of the workspace changes the names of its symbols. So every build has the one of
        // `collect`, and a profile of one build fits all.
        cargo::wrap(build.env(FOR_RUSTC, self.rustc.join(" ")), &perfsite);
        symlink(&perfsite, scratch.join(RUSTC_LINK))?;
        cargo::wrap_all(build, &scratch.join(RUSTC_LINK));
        let own = self.cargo_profile.and_then(|name| cargo::profile_in_variable(&name));
        let profiles = ["RELEASE", "BENCH"].into_iter().chain(own.as_deref());
        for (profile, (setting, value)) in itertools::iproduct!(profiles, &self.cargo) {
            build.env(format!("CARGO_PROFILE_{profile}_{setting}"), value);
        }
        Ok(())
    }
}

/// Puts a `strip` that does nothing first in the build's path.
fn without_strip(build: &mut Command, scratch: &Path) -> io::Result<()> {
    let program = scratch.join("strip");
    fs::write(&program, "#!/bin/sh\n")?;
    fs::set_permissions(program, Permissions::from_mode(0o755))?;
    let set = build.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, value)| value);
    let folders = [scratch.to_owned()].into_iter().chain(env::split_paths(set.unwrap_or_default()));
    let path = env::join_paths(folders).map_err(io::Error::other)?;
    build.env("PATH", path);
    Ok(())
}

/// What a build has written in its folder for descriptions.
pub fn compiles(folder: &Path) -> Vec<Compile> {
    let jobs = clang_jobs::read(&folder.join(CLANGS_FOLDER)).into_iter();
    let of_clang = jobs.filter(|job| !probes::is_probe(&job.records)).filter_map(|job| {
        Some(Compile {
            kind: CompilerKind::Clang,
            program: job.driver?,
            is_fortran: false,
            flags: job.flags?,
            cargo: CargoUse::default(),
        })
    });
    let text = fs::read_to_string(folder.join(COMPILES_FILE)).unwrap_or_default();
    let lines = text.lines().filter_map(|line| serde_json::from_str::<Line>(line).ok());
    let others = lines.map(|(name, program, flags, cargo)| Compile {
        kind: if name == "rustc" { CompilerKind::Rustc } else { CompilerKind::Gcc },
        program,
        is_fortran: name == "f951",
        flags,
        cargo,
    });
    of_clang.chain(others).collect()
}

fn describe(line: impl FnOnce() -> Line) {
    let Some(path) = env::var_os(COMPILES) else { return };
    let Ok(text) = serde_json::to_string(&line()) else { return };
    // One write of a whole line cannot mix with another compiler's.
    let file = File::options().create(true).append(true).open(path);
    _ = file.and_then(|mut file| file.write_all(format!("{text}\n").as_bytes()));
}

/// The arguments of this process with the flags, if it was started as one of GCC's programs.
pub fn with_gccs_flags(mut args: Vec<OsString>) -> Vec<OsString> {
    let flags = env::var(gcc::EXTRA_FLAGS).unwrap_or_default();
    let flags = flags.split_whitespace();
    match args.first().and_then(|program| gcc::program_name(Path::new(program))) {
        None => {}
        Some(gcc::LINKER) => {
            if env::var_os(KEEPS_SYMBOLS).is_some() {
                args.retain(|arg| !STRIPPING.iter().any(|flag| arg == flag));
            }
            // The driver would have added the library that writes the profile, before its own.
            if flags.into_iter().any(|flag| flag.starts_with("-fprofile-generate")) {
                let is_drivers =
                    |arg: &OsString| arg == "-lgcc" || arg == "-lgcc_s" || arg == "-lc";
                args.insert(
                    args.iter().position(is_drivers).unwrap_or(args.len()),
                    "-lgcov".into(),
                );
            }
        }
        Some("lto1") => args.extend(flags.filter(|flag| *flag != "-flto").map(OsString::from)),
        Some(name) => {
            let words = || args.iter().filter_map(|arg| arg.to_str());
            let base = words().skip_while(|word| *word != "-dumpbase").nth(1);
            let here = env::current_dir().unwrap_or_default();
            if base.is_some_and(|base| !probes::is_probe(&here.join(base))) {
                describe(|| {
                    (
                        name.to_owned(),
                        args[0].clone().into(),
                        flags::of_gcc(words()),
                        CargoUse::default(),
                    )
                });
            }
            args.extend(flags.map(OsString::from));
        }
    }
    args
}

/// rustc with the flags, if Cargo started this process in its place for any crate.
pub fn outer_rustc(args: &[OsString]) -> Option<Command> {
    let [started_as, compiler, rest @ ..] = args else { return None };
    if !Path::new(started_as).ends_with(RUSTC_LINK) {
        return None;
    }
    let mut command = cargo::outer_command(compiler);
    command.args(rest);
    let words = || rest.iter().filter_map(|arg| arg.to_str());
    // For a crate of the workspace, its wrapper comes before the compiler.
    let is_wrapped = words().next().is_some_and(|word| word.ends_with("rustc"));
    let program = PathBuf::from(if is_wrapped { &rest[0] } else { compiler });
    let flags = flags::of_rustc(words());
    let cargo = CargoUse {
        profile: words()
            .skip_while(|word| *word != "--out-dir")
            .nth(1)
            .and_then(cargo::own_profile),
        sets_rustflags: ["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS"]
            .iter()
            .any(|it| env::var_os(it).is_some()),
    };
    let compile = Compile { kind: CompilerKind::Rustc, program, is_fortran: false, flags, cargo };
    // Build scripts, macros and Cargo's own questions are not optimized, and get nothing.
    if compile.is_optimized() {
        command.args(env::var(FOR_RUSTC).unwrap_or_default().split_whitespace());
        describe(|| ("rustc".to_owned(), compile.program, compile.flags, cargo));
    }
    Some(command)
}

/// The real compiler, if this process was started in its place, and no records are wanted.
pub fn command(args: &[OsString]) -> Option<Result<Command>> {
    let of_gcc = || {
        env::var_os(gcc::EXTRA_FLAGS)?;
        let name = gcc::program_name(Path::new(args.first()?))?;
        Some((gcc::real(name).map(Command::new), &args[1..]))
    };
    let of_rustc = || {
        env::var_os(FOR_RUSTC)?;
        cargo::Wrapped::of(args).map(|wrapped| (Ok(wrapped.command()), wrapped.args))
    };
    let (compiler, args) = of_gcc().or_else(of_rustc)?;
    Some(compiler.map(|mut compiler| {
        compiler.args(args);
        compiler
    }))
}
