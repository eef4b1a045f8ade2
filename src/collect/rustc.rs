//! Runs rustc for one crate with records on, and with the build's own codegen units, LTO and stripping.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{env, fs};

use anyhow::{Context, Result};
use memchr::memmem;

use super::cargo::{Wrapped, own_profile};
use super::job::{Job, absolute};
use super::journal::{Entry, Journal, Variant};
use super::strip::Strip;
use super::{rustc_lto, rustc_sources};
use crate::discover::DOTTED_PATHS;
use crate::model::{compiler_in, flags};

/// A crate that gets records.
pub struct Crate<'a> {
    wrapped: &'a Wrapped<'a>,
    name: &'a str,
    /// Where rustc writes its outputs.
    out: PathBuf,
    /// Where its records go, such as `target/release/perfsite/app.app.bin.3f2a9c1d5e7b8a60`. The last
    /// part tells its variants apart, which differ in their features or flags.
    folder: PathBuf,
    /// What `rustc -V` prints.
    version: String,
}

impl<'a> Crate<'a> {
    /// `None` for a query, a build script's probe, `cargo check`, code that runs only during the
    /// build, and a debug build. Other unoptimized code gets records, by which a check tells it from
    /// code that was deleted.
    pub fn of(wrapped: &'a Wrapped<'a>) -> Option<Self> {
        let name = wrapped.after("--crate-name").next()?;
        // The tests of `lib.rs` and those of `main.rs` have one name.
        let test = if env::var_os("CARGO_BIN_NAME").is_some() { "bin-test" } else { "test" };
        let kind = wrapped.after("--crate-type").next().unwrap_or(test);
        let is_wanted = wrapped.words().any(|it| it.starts_with("--emit=") && it.contains("link"))
            && wrapped.setting("metadata").is_some()
            && !is_debug_build(wrapped)
            && !runs_in_the_build(wrapped);
        let out =
            std::path::absolute(wrapped.after("--out-dir").next().filter(|_| is_wanted)?).ok()?;
        // `out` is `PROFILE/deps`, or `PROFILE/build/PACKAGE/HASH/out` in Cargo's newer layout.
        let profile = out.ancestors().nth(if out.ends_with("out") { 4 } else { 1 })?;
        let package = env::var("CARGO_PKG_NAME").ok()?;
        let variant = wrapped
            .setting("extra-filename")
            .or(wrapped.setting("metadata"))?
            .trim_start_matches('-');
        let folder = profile.join("perfsite").join(format!("{package}.{name}.{kind}.{variant}"));
        Some(Crate { wrapped, name, out, folder, version: wrapped.ask(&["-V"]) })
    }

    pub fn compile(&self, journal: &Journal) -> Result<ExitStatus> {
        let cannot_write = || format!("cannot write in {}", self.folder.display());
        // An earlier compile may have had more units, whose files would stay.
        _ = fs::remove_dir_all(&self.folder);
        fs::create_dir_all(&self.folder).with_context(cannot_write)?;
        let is_optimized = is_optimized(self.wrapped);
        journal.add(&Entry::Crate(Variant { folder: self.folder.clone(), is_optimized }));
        let own_list = self.out.join(self.output_stem() + ".d");
        rustc_sources::prepare(self.wrapped, &self.folder, own_list).with_context(cannot_write)?;

        let mut rustc = self.wrapped.command();
        rustc.args(self.wrapped.args);
        self.add_flags(&mut rustc).with_context(cannot_write)?;
        // Code that is reused from the incremental cache writes no records. The cache also decides
        // how a crate is cut into units, so it is replaced and not switched off.
        let empty_cache = tempfile::tempdir_in(journal.scratch())?;
        if self.wrapped.setting("incremental").is_some() {
            rustc.arg(joined("-Cincremental=", empty_cache.path()));
        }
        let strip = Strip::of(self.wrapped, &self.out, &self.output_stem(), journal);
        rustc.args(strip.is_some().then_some("-Cstrip=none"));

        let status = if rustc_lto::is_needed(self.wrapped) {
            rustc_lto::run(rustc, self.wrapped, &self.folder, self.name)
        } else {
            rustc.status()
        };
        let status =
            status.with_context(|| format!("cannot run {}", self.wrapped.rustc.display()))?;
        if status.success() {
            strip.map(|strip| strip.apply(&self.folder, journal)).transpose()?;
            self.report(journal).with_context(cannot_write)?;
            rustc_sources::tie_to_records(&self.folder).with_context(cannot_write)?;
        }
        Ok(status)
    }

    fn add_flags(&self, rustc: &mut Command) -> std::io::Result<()> {
        // Set here and not for Cargo, so that build scripts still see a stable compiler.
        rustc.env("RUSTC_BOOTSTRAP", "1");
        rustc.arg("-Cremark=all").arg(joined("-Zremark-dir=", &self.folder));
        let is_stable = !self
            .version
            .split_whitespace()
            .any(|it| it.ends_with("-nightly") || it.ends_with("-dev"));
        if is_stable && env::var_os("RUSTC_BOOTSTRAP").is_none() {
            // That variable must not let `#![feature]` pass.
            rustc.arg("-Zallow-features=");
        }
        // It would also switch to the symbol names of nightly Rust.
        if self.wrapped.setting("symbol-mangling-version").is_none() && self.has_legacy_symbols() {
            rustc.args(["-Zunstable-options", "-Csymbol-mangling-version=legacy"]);
        }
        if matches!(self.wrapped.setting("debuginfo"), None | Some("0" | "none")) {
            rustc.arg("-Cdebuginfo=1");
        }
        // A scope would also narrow the build's own remapping.
        let has_remapping = self.wrapped.words().any(|word| word.contains("remap-path"));
        if !has_remapping && self.wrapped.has_option("--remap-path-scope") {
            rustc.args(["--remap-path-prefix==.", "--remap-path-scope=debuginfo"]);
            fs::write(self.folder.join(DOTTED_PATHS), "")?;
        }
        Ok(())
    }

    /// Whether this rustc, as the build runs it, writes symbols that start with `_ZN`.
    fn has_legacy_symbols(&self) -> bool {
        let probe = self.folder.join("probe.rs");
        let mut rustc = Command::new(self.wrapped.rustc);
        rustc
            .args(["--crate-type=lib", "--emit=llvm-ir=-", "--out-dir"])
            .args([&self.folder, &probe]);
        let printed = fs::write(&probe, "pub fn f() {}").and_then(|()| rustc.output());
        _ = fs::remove_file(probe);
        printed.is_ok_and(|printed| memmem::find(&printed.stdout, b"@_ZN5probe1f").is_some())
    }

    /// Such as `app-3f2a9c1d5e7b8a60`.
    fn output_stem(&self) -> String {
        [self.name, self.wrapped.setting("extra-filename").unwrap_or_default()].concat()
    }

    /// Gives the journal a job for each record file.
    fn report(&self, journal: &Journal) -> std::io::Result<()> {
        let directory = env::current_dir()?;
        let sources = rustc_sources::all(&self.folder).into_iter();
        let mut sources = sources.map(|path| absolute(&directory, path));
        let (source, also_read): (_, Vec<_>) =
            (sources.next().unwrap_or_default(), sources.collect());
        let mut has_records = false;
        for file in self.folder.read_dir()?.flatten() {
            let records = file.path();
            if records.extension().is_none_or(|ending| ending != "yaml") {
                continue;
            }
            if has_places(&records)? {
                let (directory, source, also_read) =
                    (directory.clone(), source.clone(), also_read.clone());
                journal.add(&Entry::Compiled(Job {
                    directory,
                    source,
                    also_read,
                    records,
                    compiler: compiler_in(&self.version),
                    flags: Some(flags::of_rustc(self.wrapped.words())),
                    ..Job::default()
                }));
                has_records = true;
            } else {
                // It is empty, or of the allocator's shim, or of a dependency that LTO compiled without lines.
                fs::remove_file(records)?;
            }
        }
        // An empty file tells a later `perfsite build` that the crate had no code.
        if !has_records && self.wrapped.setting("linker-plugin-lto").is_none() {
            fs::write(self.folder.join(format!("{}.empty-cgu.0.opt.yaml", self.name)), "")?;
        }
        Ok(())
    }
}

fn is_optimized(wrapped: &Wrapped) -> bool {
    wrapped.setting("opt-level").is_some_and(|level| level != "0")
}

/// Whether it is at level 0 in a profile that does not come from `release`, which by default switches
/// the assertions off.
fn is_debug_build(wrapped: &Wrapped) -> bool {
    let is_other_profile = wrapped.after("--out-dir").any(|out| own_profile(out).is_some());
    !is_optimized(wrapped) && is_other_profile && wrapped.setting("debug-assertions") != Some("off")
}

/// Whether it is a build script, a procedural macro, or the unit tests of such a macro.
pub fn runs_in_the_build(wrapped: &Wrapped) -> bool {
    wrapped.after("--crate-name").any(|name| name.starts_with("build_script_"))
        || wrapped.after("--crate-type").any(|kind| kind == "proc-macro")
        || wrapped.after("--extern").any(|name| name == "proc_macro")
}

fn has_places(records: &Path) -> std::io::Result<bool> {
    for line in BufReader::new(File::open(records)?).split(b'\n') {
        if line?.starts_with(b"DebugLoc:") {
            return Ok(true);
        }
    }
    Ok(false)
}

fn joined(flag: &str, path: &Path) -> OsString {
    let mut joined = OsString::from(flag);
    joined.push(path);
    joined
}
