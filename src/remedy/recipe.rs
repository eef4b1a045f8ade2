//! How to keep a gain without perfsite: the lines for the user's own build, and PGO's steps as a script.
//!
//! A recipe is Markdown, and is published. So it holds none of the user's commands, and no path of this machine.

use itertools::Itertools;

use super::build::{Build, BuildSystem};
use super::plan::{PROFILE_FOLDER, Plan, Training};
use crate::model::ExtraFlags;

/// Makes the build compile everything again, since it does not notice other flags by itself.
const TOUCH_SOURCES: &str = r"find . \( -iname '*.c' -o -name '*.cc' -o -name '*.cpp' -o -name '*.cxx' -o -iname '*.f' -o -iname '*.f[0-9][0-9]' -o -name CMakeLists.txt \) -exec touch {} +";

/// `None` if the plans only edit the source. `build` is `None` if its compilers are not known.
pub fn of(plans: &[Plan], build: Option<&Build>) -> Option<String> {
    let mut flags = ExtraFlags::default();
    plans.iter().filter(|plan| plan.training.is_none()).for_each(|plan| flags.extend(&plan.flags));
    let guided = plans.iter().find_map(|plan| Some((plan.training.as_ref()?, &plan.flags)));
    let system = build.map_or(BuildSystem::Other, |build| build.system);

    let mut steps = Vec::new();
    let for_c = [&flags.clang, &flags.gcc].into_iter().flatten().join(" ");
    match system {
        BuildSystem::Cargo => steps.extend(for_cargo(&flags)),
        _ if for_c.is_empty() && guided.is_none() => {}
        BuildSystem::CMake => steps.push(for_cmake(&for_c, guided.is_some())),
        BuildSystem::Make => {
            let has_fortran = build.is_some_and(|build| build.has_fortran);
            steps.push(for_make(&for_c, guided.is_some(), has_fortran));
        }
        BuildSystem::Other => {
            let all = with_hook(&for_c, guided.map(|_| "$PGO"));
            steps.push(block(
                "Add these flags to the end of every command that compiles or links:",
                "",
                &all,
            ));
        }
    }
    match guided {
        Some((training, using)) => steps.push(script(training, using, &flags, system)),
        None if !steps.is_empty() => steps.push("Build everything again, from clean.".to_owned()),
        None => {}
    }
    steps.extend(flags.preload.map(with_allocator));
    (!steps.is_empty()).then(|| steps.join("\n\n") + "\n")
}

fn block(lead: &str, language: &str, lines: &str) -> String {
    format!("{lead}\n\n```{language}\n{lines}\n```")
}

/// `hook` is where the script's flags go.
fn with_hook(flags: &str, hook: Option<&str>) -> String {
    flags.split_whitespace().chain(hook).join(" ")
}

fn for_cargo(flags: &ExtraFlags) -> Vec<String> {
    let mut steps = Vec::new();
    if !flags.cargo.is_empty() {
        let mut lines = flags.cargo.iter().map(|(setting, value)| {
            let quote = if value.parse::<u32>().is_ok() { "" } else { "\"" };
            format!("{} = {quote}{value}{quote}", setting.to_lowercase().replace('_', "-"))
        });
        let table = format!("[profile.release]\n{}", lines.join("\n"));
        steps.push(block(
            "Set this in the `Cargo.toml` at the root of your workspace:",
            "toml",
            &table,
        ));
    }
    if !flags.rustc.is_empty() {
        let table = format!("[build]\nrustflags = {:?}", flags.rustc);
        steps.push(block("Set this in `.cargo/config.toml`:", "toml", &table));
    }
    steps
}

fn for_cmake(flags: &str, is_guided: bool) -> String {
    let all = with_hook(flags, is_guided.then_some("${PGO}"));
    let reading =
        if is_guided { "separate_arguments(PGO UNIX_COMMAND \"$ENV{PGO}\")\n" } else { "" };
    let lines = format!("{reading}add_compile_options({all})\nadd_link_options({all})");
    block("Add this to your top `CMakeLists.txt`, just after `project()`:", "cmake", &lines)
}

/// The flags go with the compiler's name, since many a Makefile links without `LDFLAGS`.
fn for_make(flags: &str, is_guided: bool, has_fortran: bool) -> String {
    let all = with_hook(flags, is_guided.then_some("$(PGO)"));
    let variables = [("CC", "CFLAGS"), ("CXX", "CXXFLAGS"), ("FC", "FFLAGS")];
    let variables = &variables[..if has_fortran { 3 } else { 2 }];
    let mut lines =
        variables.iter().map(|(name, _)| format!("override {name} += {all}")).collect_vec();
    // The last level counts, so it must also come after the Makefile's own.
    if let Some(level) = flags.split(' ').find(|flag| flag.starts_with("-O")) {
        lines.extend(variables.iter().map(|(_, name)| format!("override {name} += {level}")));
    }
    block(
        "Add this to the end of each `Makefile` that compiles or links:",
        "make",
        &lines.join("\n"),
    )
}

fn script(
    training: &Training,
    using: &ExtraFlags,
    others: &ExtraFlags,
    system: BuildSystem,
) -> String {
    let text = |flags: &ExtraFlags| {
        let all = [&flags.clang, &flags.gcc, &flags.rustc].into_iter().flatten().join(" ");
        all.replace(PROFILE_FOLDER, "$profile")
    };
    let build_with = |flags: &ExtraFlags| match system {
        // The variable takes the place of the flags in Cargo's config.
        BuildSystem::Cargo => {
            let all = others.rustc.iter().cloned().chain([text(flags)]).join(" ");
            format!("export RUSTFLAGS=\"$own_flags {all}\"\nsh -c \"$1\"")
        }
        _ => format!("export PGO=\"{}\"\ntouch_sources\nsh -c \"$1\"", text(flags)),
    };
    let preparation = match system {
        BuildSystem::Cargo => "own_flags=${RUSTFLAGS:-}".to_owned(),
        _ => format!("touch_sources() {{\n  {TOUCH_SOURCES}\n}}"),
    };
    let merge =
        training.merge.iter().map(|line| line.replace(PROFILE_FOLDER, "\"$profile\"") + "\n");
    let lines = format!(
        "set -eu\nprofile=$PWD/pgo-profile\n{preparation}\n\n{}\nrm -rf \"$profile\"\nsh -c \"$2\"\n{}\n{}",
        build_with(&training.flags),
        merge.format(""),
        build_with(using)
    );
    let lead = "Save this as `pgo.sh`. From now on, build with `sh pgo.sh 'BUILD' 'TRAINING'`, where those are your build command and a command that runs the program on typical input:";
    block(lead, "sh", &lines)
}

fn with_allocator(library: &str) -> String {
    let lead = "Run the program with this set. To link the allocator instead should gain as much, but was not measured.";
    block(lead, "sh", &format!("export LD_PRELOAD={library}"))
}
