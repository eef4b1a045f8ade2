//! How to keep a gain without perfsite: the lines for the user's own build, and PGO's steps as a script.
//!
//! A recipe is Markdown, and is published. So it holds none of the user's commands, and no path of this machine.

use itertools::Itertools;

use super::build::{Build, BuildSystem};
use super::plan::{PROFILE_FOLDER, Plan, Training};
use crate::model::ExtraFlags;

/// The script's lines that name the profile's folder, and its function that builds with more flags.
const BUILD_WITH_OTHERS: &str = r#"top=$(cd "$(dirname "$0")" && pwd -P)
profile=$top/pgo-profile
trap '[ $? = 0 ] || rm -f "$top/pgo.flags"' EXIT
build_with() {
  echo "$1" > "$top/pgo.flags"
  # A build does not notice other flags, so its sources are made to look new.
  find "$top" \( -iname '*.c' -o -name '*.cc' -o -name '*.cpp' -o -name '*.cxx' -o -iname '*.f' \
    -o -iname '*.f[0-9][0-9]' -o -name CMakeLists.txt \) -exec touch {} +
  sh -c "$build"
}"#;
const BUILD_WITH_CARGO: &str = r#"# Cargo splits flags at spaces, so the profile is kept outside the project.
profile=$(mktemp -d)
trap 'rm -rf "$profile"' EXIT
own_flags=${RUSTFLAGS:-}
build_with() {
  # Cargo adds this variable to build.rustflags. If your config has rustflags under [target],
  # use CARGO_TARGET_<TRIPLE>_RUSTFLAGS instead.
  export CARGO_BUILD_RUSTFLAGS="$1"
  [ -z "$own_flags" ] || export RUSTFLAGS="$own_flags $1"
  sh -c "$build"
}"#;

/// `None` if the plans only edit the source. `build` is `None` if its compilers are not known.
pub fn of(plans: &[Plan], build: Option<&Build>) -> Option<String> {
    let mut flags = ExtraFlags::default();
    plans.iter().filter(|plan| plan.training.is_none()).for_each(|plan| flags.extend(&plan.flags));
    let guided = plans.iter().find_map(|plan| Some((plan.training.as_ref()?, &plan.flags)));
    let system = build.map_or(BuildSystem::Other, |build| build.system);
    let sets_rustflags = build.is_some_and(|build| build.cargo.sets_rustflags);

    let mut steps = Vec::new();
    let for_c = [&flags.clang, &flags.gcc].into_iter().flatten().join(" ");
    match system {
        BuildSystem::Cargo => steps.extend(for_cargo(&flags, sets_rustflags)),
        _ if for_c.is_empty() && guided.is_none() => {}
        BuildSystem::CMake => steps.push(for_cmake(&for_c, guided.is_some())),
        BuildSystem::Make => {
            let has_fortran = build.is_some_and(|build| build.has_fortran);
            steps.push(for_make(&for_c, guided.is_some(), has_fortran));
        }
        BuildSystem::Other => {
            let all = with_hook(&for_c, guided.map(|_| "$(cat pgo.flags)"));
            steps.push(block(
                "Add these flags to the end of every command that compiles or links:",
                "",
                &all,
            ));
        }
    }
    if let (BuildSystem::CMake | BuildSystem::Make, Some(level)) = (system, level_in(&for_c)) {
        steps.push(format!(
            "The last level in a command counts, so also change any -O2 or -Os in your own build files to {level}."
        ));
    }
    match guided {
        Some((training, using)) => steps.push(script(training, using, system)),
        None if !steps.is_empty() => steps.push("Build everything again, from clean.".to_owned()),
        None => {}
    }
    steps.extend(flags.preload.map(with_allocator));
    (!steps.is_empty()).then(|| steps.join("\n\n") + "\n")
}

fn block(lead: &str, language: &str, lines: &str) -> String {
    format!("{lead}\n\n```{language}\n{lines}\n```")
}

fn level_in(flags: &str) -> Option<&str> {
    flags.split(' ').find(|flag| flag.starts_with("-O"))
}

/// `hook` is where the script's flags go.
fn with_hook(flags: &str, hook: Option<&str>) -> String {
    flags.split_whitespace().chain(hook).join(" ")
}

fn for_cargo(flags: &ExtraFlags, sets_rustflags: bool) -> Vec<String> {
    let mut steps = Vec::new();
    if !flags.cargo.is_empty() {
        let mut lines = flags.cargo.iter().map(|(setting, value)| {
            let quote = if value.parse::<u32>().is_ok() { "" } else { "\"" };
            format!("{} = {quote}{value}{quote}", setting.to_lowercase().replace('_', "-"))
        });
        let profile = flags.cargo_profile.map_or("release", |name| name.as_str());
        let table = format!("[profile.{profile}]\n{}", lines.join("\n"));
        steps.push(block(
            "Set this in the `Cargo.toml` at the root of your workspace:",
            "toml",
            &table,
        ));
    }
    if sets_rustflags && !flags.rustc.is_empty() {
        let lead = "Add this to the `RUSTFLAGS` that your build sets, which replaces the flags in Cargo's config:";
        steps.push(block(lead, "", &flags.rustc.join(" ")));
    } else if !flags.rustc.is_empty() {
        let table = format!("[build]\nrustflags = {:?}", flags.rustc);
        steps.push(block("Add this to `.cargo/config.toml`. If that has `rustflags` already, under `[build]` or `[target]`, add the flag to those instead:", "toml", &table));
    }
    steps
}

fn for_cmake(flags: &str, is_guided: bool) -> String {
    const READING: &str = "if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/pgo.flags)
  file(READ pgo.flags PGO)
  separate_arguments(PGO UNIX_COMMAND \"${PGO}\")
endif()
";
    let all = with_hook(flags, is_guided.then_some("${PGO}"));
    let reading = if is_guided { READING } else { "" };
    let lines = format!("{reading}add_compile_options({all})\nadd_link_options({all})");
    block("Add this to your top `CMakeLists.txt`, just after `project()`:", "cmake", &lines)
}

/// The flags go with the compiler's name, since many a Makefile links without `LDFLAGS`.
fn for_make(flags: &str, is_guided: bool, has_fortran: bool) -> String {
    let all = with_hook(flags, is_guided.then_some("$(PGO)"));
    let variables = [("CC", "CFLAGS"), ("CXX", "CXXFLAGS"), ("FC", "FFLAGS")];
    let variables = &variables[..if has_fortran { 3 } else { 2 }];
    const READING: &str = "export PGO ?= $(shell cat $(firstword $(wildcard pgo.flags ../pgo.flags ../../pgo.flags) /dev/null))";
    let mut lines = Vec::from_iter(is_guided.then(|| READING.to_owned()));
    lines.extend(variables.iter().map(|(name, _)| format!("override {name} += {all}")));
    // The last level counts, so it must also come after the Makefile's own.
    if let Some(level) = level_in(flags) {
        lines.extend(variables.iter().map(|(_, name)| format!("override {name} += {level}")));
    }
    let lead = "Add this to the end of each `Makefile` that compiles or links. A rule that names its compiler in another way needs the same flags.";
    block(lead, "make", &lines.join("\n"))
}

fn script(training: &Training, using: &ExtraFlags, system: BuildSystem) -> String {
    let text = |flags: &ExtraFlags| {
        let all = [&flags.clang, &flags.gcc, &flags.rustc].into_iter().flatten().join(" ");
        // Make and CMake read quotes, which keep a path with spaces whole.
        let reads_quotes = matches!(system, BuildSystem::Make | BuildSystem::CMake);
        all.replace(PROFILE_FOLDER, if reads_quotes { "'$profile'" } else { "$profile" })
    };
    let (building, afterwards) = match system {
        BuildSystem::Cargo => (
            BUILD_WITH_CARGO,
            "A build without this script has no PGO, so it is your build command from now on. Any `RUSTFLAGS` must be set before the script, and not in BUILD.",
        ),
        _ => (
            BUILD_WITH_OTHERS,
            "Later builds keep using its profile, until you remove `pgo.flags`.",
        ),
    };
    let merge =
        training.merge.iter().map(|line| line.replace(PROFILE_FOLDER, "\"$profile\"") + "\n");
    let (generating, using, merge) = (text(&training.flags), text(using), merge.format(""));
    let lines = format!(
        r#"set -eu
build=$1 training=$2
{building}

build_with "{generating}"
rm -rf "$profile"
sh -c "$training"
[ -d "$profile" ] || {{ echo "There is no profile, so the flags did not reach the compiler." >&2; exit 1; }}
{merge}build_with "{using}""#
    );
    let lead = format!(
        "Save this as `pgo.sh` in the project's top folder, and run `sh pgo.sh 'BUILD' 'TRAINING'`, where those are your build command and a command that runs the program on typical input. {afterwards}"
    );
    block(&lead, "sh", &lines)
}

fn with_allocator(library: &str) -> String {
    let lead = "Run the program with this set. To link the allocator instead should gain as much, but was not measured.";
    block(lead, "sh", &format!("export LD_PRELOAD={library}"))
}
