//! Cargo. It starts perfsite in place of rustc for the workspace's crates.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use ustr::Ustr;

use crate::support::text;

const WRAPPER: &str = "RUSTC_WORKSPACE_WRAPPER";
/// Cargo starts this one for all crates, and gives it the other as its compiler.
const OUTER_WRAPPER: &str = "RUSTC_WRAPPER";
/// The wrapper that the user had set, which ours then runs.
const THEIR_WRAPPER: &str = "PERFSITE_RUSTC_WRAPPER";
const THEIR_OUTER_WRAPPER: &str = "PERFSITE_OUTER_RUSTC_WRAPPER";

pub fn wrap(build: &mut Command, perfsite: &Path) {
    let here = folder_of(build);
    let theirs = wrapper(WRAPPER, &here).filter(|it| it != perfsite && !is_cache(it));
    build.envs(theirs.map(|theirs| (THEIR_WRAPPER, theirs)));
    // sccache would take perfsite for a C compiler. An empty value also overrides Cargo's config.
    if wrapper(OUTER_WRAPPER, &here).is_some_and(|it| is_cache(&it)) {
        build.env(OUTER_WRAPPER, "");
    }
    // Cargo keeps a wrapper's artifacts apart, so the first run compiles the workspace again.
    build.env(WRAPPER, perfsite);
}

/// Has Cargo start `link` for every crate, dependencies too.
pub fn wrap_all(build: &mut Command, link: &Path) {
    let theirs = wrapper(OUTER_WRAPPER, &folder_of(build)).filter(|it| !is_cache(it));
    build.envs(theirs.map(|theirs| (THEIR_OUTER_WRAPPER, theirs))).env(OUTER_WRAPPER, link);
}

/// The profile that writes to a folder such as `target/dist/deps`, unless that is `release` or `bench`.
pub fn own_profile(output_folder: &str) -> Option<Ustr> {
    let is_inside =
        |it: &&Path| ["deps", "examples", "build"].iter().any(|name| it.ends_with(name));
    match Path::new(output_folder).ancestors().find(is_inside)?.parent()?.file_name()?.to_str()? {
        "release" => None,
        "debug" => Some("dev".into()),
        name => Some(name.into()),
    }
}

/// How a variable spells a profile. `None` for a name such as `release-lto`, whose variables Cargo
/// would take for a malformed `lto` of `release`. That profile gets only what it inherits.
pub fn profile_in_variable(name: &str) -> Option<String> {
    const KEYS: [&str; 6] = ["LTO", "DEBUG", "STRIP", "PANIC", "RPATH", "INCREMENTAL"];
    let spelling = name.to_uppercase().replace('-', "_");
    let is_ambiguous = spelling.split('_').skip(1).any(|word| KEYS.contains(&word));
    (!is_ambiguous).then_some(spelling)
}

/// What Cargo would have started in place of that link.
pub fn outer_command(compiler: &OsStr) -> Command {
    through_wrapper(THEIR_OUTER_WRAPPER, compiler)
}

/// Starts the compiler through the wrapper that `variable` names, if it names one.
fn through_wrapper(variable: &str, compiler: &OsStr) -> Command {
    let Some(theirs) = env::var_os(variable) else { return Command::new(compiler) };
    let mut command = Command::new(theirs);
    command.arg(compiler);
    command
}

fn folder_of(build: &Command) -> PathBuf {
    build.get_current_dir().map_or_else(|| env::current_dir().unwrap_or_default(), Path::to_owned)
}

fn is_cache(wrapper: &Path) -> bool {
    wrapper.file_stem().is_some_and(|name| name == "sccache")
}

/// A wrapper as Cargo would find it: in a variable, or else in the nearest config that sets it.
fn wrapper(variable: &str, here: &Path) -> Option<PathBuf> {
    if let Some(set) =
        env::var_os(variable).or_else(|| env::var_os(format!("CARGO_BUILD_{variable}")))
    {
        return (!set.is_empty()).then(|| set.into());
    }
    let home = env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cargo")));
    let key = variable.to_lowercase().replace('_', "-");
    let mut folders = here.ancestors().map(|folder| folder.join(".cargo")).chain(home);
    let wrapper = folders.find_map(|folder| {
        let config = ["config", "config.toml"]
            .iter()
            .find_map(|it| text::read_to_string(&folder.join(it)).ok())?;
        let config: toml::Table = config.parse().ok()?;
        let value = config.get("build")?.get(&key)?.as_str()?;
        // A path starts at the folder above `.cargo`, and a bare name is looked for in `PATH`.
        Some(if value.contains('/') { folder.parent()?.join(value) } else { value.into() })
    });
    wrapper.filter(|wrapper| !wrapper.as_os_str().is_empty())
}

/// A run of rustc that Cargo asked this process for.
pub struct Wrapped<'a> {
    pub rustc: &'a Path,
    pub args: &'a [OsString],
}

impl<'a> Wrapped<'a> {
    pub fn of(args: &'a [OsString]) -> Option<Self> {
        let [_, rustc, args @ ..] = args else { return None };
        // Cargo names the compiler first, where a user would name one of perfsite's commands.
        let path = Path::new(rustc);
        let is_rustc = path.file_name()?.to_string_lossy().contains("rustc")
            || path.is_absolute()
            || env::var_os("RUSTC").as_ref() == Some(rustc);
        is_rustc.then_some(Wrapped { rustc: path, args })
    }

    /// Without the arguments. It goes through the user's own wrapper, if there is one.
    pub fn command(&self) -> Command {
        through_wrapper(THEIR_WRAPPER, self.rustc.as_os_str())
    }

    /// What rustc itself prints with these arguments. It is empty if that fails.
    pub fn ask(&self, args: &[&str]) -> String {
        let answer = Command::new(self.rustc).env("RUSTC_BOOTSTRAP", "1").args(args).output();
        answer.map_or(String::new(), |answer| String::from_utf8_lossy(&answer.stdout).into_owned())
    }

    /// Whether this release of rustc has a flag.
    pub fn has_option(&self, flag: &str) -> bool {
        let help: &[&str] = if flag.starts_with("-Z") { &["-Zhelp"] } else { &["--help", "-v"] };
        self.ask(help).contains(flag.trim_start_matches(['-', 'Z']))
    }

    pub fn words(&self) -> impl DoubleEndedIterator<Item = &'a str> + Clone {
        self.args.iter().filter_map(|arg| arg.to_str())
    }

    /// The value after each `flag`.
    pub fn after(&self, flag: &'a str) -> impl Iterator<Item = &'a str> {
        let pairs = self.words().zip(self.words().skip(1));
        pairs.filter(move |(word, _)| *word == flag).map(|(_, value)| value)
    }

    /// The last value of `-C name=value`, which is empty for a bare name.
    pub fn setting(&self, name: &str) -> Option<&'a str> {
        let pairs = self.words().zip(self.words().skip(1));
        let settings = pairs.filter_map(|(before, word)| match before {
            "-C" | "--codegen" => Some(word),
            _ => word.strip_prefix("-C"),
        });
        let settings = settings.map(|setting| setting.split_once('=').unwrap_or((setting, "")));
        settings.filter(|(key, _)| key.replace('_', "-") == name).last().map(|(_, value)| value)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_profile_whose_name_ends_like_a_setting_gets_no_variable() {
        let spellings =
            ["my-dist", "lto", "release-lto", "dist_debug"].map(super::profile_in_variable);
        assert_eq!(spellings, [Some("MY_DIST".into()), Some("LTO".into()), None, None]);
    }
}
