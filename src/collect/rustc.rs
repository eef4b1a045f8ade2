//! Cargo. It starts perfsite in place of rustc for the workspace's crates.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::journal::{Entry, Journal};

const WRAPPER: &str = "RUSTC_WORKSPACE_WRAPPER";
/// The wrapper that the user had set, which ours then runs.
const THEIR_WRAPPER: &str = "PERFSITE_RUSTC_WRAPPER";

const CHANGED: &str = "Rust was compiled with one codegen unit and without LTO, which would lose \
    the vectorizer's records; its machine code may differ from your usual build's";
const HAS_LTO: &str = "a Cargo profile kept LTO on, so the vectorizer's records are missing; set \
    CARGO_PROFILE_<NAME>_LTO=off";

pub fn wrap(build: &mut Command, perfsite: &Path) {
    if let Some(theirs) = env::var_os(WRAPPER).filter(|it| !it.is_empty() && it != perfsite) {
        build.env(THEIR_WRAPPER, theirs);
    }
    // Cargo keeps a wrapper's artifacts apart, so the first run compiles the workspace again.
    build.env(WRAPPER, perfsite);
}

pub fn prepare(build: &mut Command, args: &[OsString], perfsite: &Path) {
    wrap(build, perfsite);
    // Only Cargo can switch LTO off, since it compiles dependencies to bitcode alone for it.
    let words = args.iter().filter_map(|arg| arg.to_str()).flat_map(|arg| arg.split([' ', '=']));
    let named = words.skip_while(|word| *word != "--profile").nth(1);
    // Cargo rejects a setting for a profile that does not exist.
    let is_cargo = Path::new(build.get_program()).ends_with("cargo");
    for profile in ["release", "bench"].into_iter().chain(named.filter(|_| is_cargo)) {
        build.env(format!("CARGO_PROFILE_{}_LTO", profile.to_uppercase().replace('-', "_")), "off");
    }
}

/// rustc with our flags, if this process was started as its wrapper.
pub fn command(args: &[OsString], journal: &Journal) -> Option<Result<Command>> {
    let (mut command, args) = wrapped(args)?;
    Some(match Arguments(args).records_folder() {
        Some(folder) => {
            add_flags(&mut command, &Arguments(args), &folder, journal).map(|()| command)
        }
        None => {
            command.args(args);
            Ok(command)
        }
    })
}

/// What this process wraps, and the arguments for it.
pub fn wrapped(args: &[OsString]) -> Option<(Command, &[OsString])> {
    let [_, rustc, args @ ..] = args else { return None };
    // Cargo names the compiler first, where a user would name one of perfsite's commands.
    let path = Path::new(rustc);
    let is_rustc = path.file_name()?.to_string_lossy().contains("rustc")
        || path.is_absolute()
        || env::var_os("RUSTC").as_ref() == Some(rustc);
    is_rustc.then(|| {
        let theirs = env::var_os(THEIR_WRAPPER);
        let mut command = Command::new(theirs.as_ref().unwrap_or(rustc));
        command.args(theirs.is_some().then_some(rustc));
        (command, args)
    })
}

fn add_flags(
    rustc: &mut Command,
    args: &Arguments,
    folder: &Path,
    journal: &Journal,
) -> Result<()> {
    // The files' names change with the crate's features, so the old ones would stay.
    _ = fs::remove_dir_all(folder);
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    journal.add(&Entry::Folder(folder.to_owned()));

    // Code that is reused from the incremental cache writes no records.
    let mut rest = args.0.iter().peekable();
    while let Some(arg) = rest.next() {
        let is_cache = |next: &&OsString| next.as_encoded_bytes().starts_with(b"incremental=");
        if arg != "-C" || rest.next_if(is_cache).is_none() {
            rustc.arg(arg);
        }
    }
    let mut remark_dir = OsString::from("-Zremark-dir=");
    remark_dir.push(folder);
    // Set here and not for Cargo, so that build scripts still see a stable compiler.
    rustc.env("RUSTC_BOOTSTRAP", "1");
    rustc.args(["-Cremark=all", "-Ccodegen-units=1", "-Cstrip=none"]).arg(remark_dir);
    if matches!(args.setting("debuginfo"), None | Some("0" | "none")) {
        rustc.arg("-Cdebuginfo=1");
    }
    let has_lto = args.setting("lto").is_some_and(|lto| !matches!(lto, "off" | "no" | "false"))
        || args.setting("linker-plugin-lto").is_some();
    journal.note(if has_lto { HAS_LTO } else { CHANGED });
    Ok(())
}

struct Arguments<'a>(&'a [OsString]);

impl Arguments<'_> {
    fn words(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().filter_map(|arg| arg.to_str())
    }

    fn after(&self, flag: &str) -> Option<&OsString> {
        self.0.iter().skip_while(|arg| *arg != flag).nth(1)
    }

    /// The last value of `-C name=value`, which is empty for a bare name.
    fn setting(&self, name: &str) -> Option<&str> {
        self.words().rev().find_map(|word| {
            let word = word.strip_prefix("-C").unwrap_or(word);
            let (key, value) = word.split_once('=').unwrap_or((word, ""));
            let is_crate = self.after("--crate-name").is_some_and(|it| it == word);
            (key == name && !is_crate).then_some(value)
        })
    }

    /// `None` for a query, a build script's probe, `cargo check`, code that runs only during the
    /// build, and code that is not optimized.
    fn records_folder(&self) -> Option<PathBuf> {
        let name = self.after("--crate-name")?.to_str()?;
        let kind = self.after("--crate-type").and_then(|kind| kind.to_str()).unwrap_or("test");
        let is_wanted = self.words().any(|it| it.starts_with("--emit=") && it.contains("link"))
            && self.setting("metadata").is_some()
            && self.setting("opt-level").is_some_and(|level| level != "0")
            && !name.starts_with("build_script_")
            && kind != "proc-macro";
        let out = std::path::absolute(self.after("--out-dir").filter(|_| is_wanted)?).ok()?;
        let package = env::var("CARGO_PKG_NAME").ok()?;
        // `out` is such a folder as `target/release/deps`.
        Some(out.parent()?.join("perfsite").join(format!("{package}.{name}.{kind}")))
    }
}
