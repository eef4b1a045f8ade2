//! Profile-guided optimization, and the programs that it needs.

use super::build::Build;
use super::plan::{PROFILE_FOLDER, Plan, Training};
use crate::model::CompilerKind;
use crate::support::text::pattern;

/// Runs a line of the shell's where the build runs, and gives what it printed. `None` if it fails.
pub type Shell<'s> = &'s dyn Fn(&str) -> Option<String>;

const CONDITION: &str = "With PGO, code that the training did not run is made small and may get slower, so train on all that matters. Train again whenever the source or the compiler changes.";
/// rustup's component llvm-tools has it here.
const OF_RUSTUP: &str = "\"$(rustc --print target-libdir)/../bin/llvm-profdata\"";

/// `Err` is a sentence on what to install.
pub fn plan(build: &Build, shell: Shell) -> Result<Plan, String> {
    let merged = format!("{PROFILE_FOLDER}/merged.profdata");
    // A file that the training never reached, or that is edited later, would otherwise fail a build with -Werror.
    let (generate, using, merger) = match build.compiler {
        CompilerKind::Gcc => {
            let rest = "-fprofile-correction -Wno-missing-profile -Wno-coverage-mismatch";
            ("-fprofile-generate", format!("-fprofile-use={PROFILE_FOLDER} {rest}"), None)
        }
        CompilerKind::Clang => {
            let rest = "-Wno-profile-instr-unprofiled -Wno-backend-plugin";
            (
                "-fprofile-generate",
                format!("-fprofile-use={merged} {rest}"),
                Some(of_clang(build, shell)?),
            )
        }
        CompilerKind::Rustc => {
            ("-Cprofile-generate", format!("-Cprofile-use={merged}"), Some(of_rustc(build, shell)?))
        }
    };
    let training = Training {
        flags: build.flags(&format!("{generate}={PROFILE_FOLDER}")),
        merge: merger.map(|tool| format!("{tool} merge -o {merged} {PROFILE_FOLDER}/*.profraw")),
    };
    Ok(Plan {
        training: Some(training),
        flags: build.flags(&using),
        ..Plan::new("Use profile-guided optimization (PGO)".to_owned(), CONDITION)
    })
}

fn not_tried(why: &str) -> String {
    format!("Profile-guided optimization was not tried, since {why}.")
}

fn quoted_program(build: &Build) -> String {
    let path = build.program.to_string_lossy();
    shlex::try_quote(&path).unwrap_or_default().into_owned()
}

/// The major version of the LLVM that a command names.
fn llvm_of(command: &str, shell: Shell) -> Option<String> {
    let said = shell(command)?;
    Some(pattern(r"(?:LLVM|clang) version:? (\d+)").captures(&said)?[1].to_owned())
}

/// The words that start an llvm-profdata of the compiler's own LLVM, since each version has its own
/// format. They go into a recipe, and so hold no path of this machine.
fn merger(version: &str, beside_compiler: &str, shell: Shell) -> Option<String> {
    let candidates = [&format!("llvm-profdata-{version}"), "llvm-profdata", beside_compiler];
    let fits = |tool: &&str| {
        llvm_of(&format!("{tool} merge --version"), shell).is_some_and(|it| it == version)
    };
    candidates.into_iter().find(fits).map(str::to_owned)
}

fn of_clang(build: &Build, shell: Shell) -> Result<String, String> {
    let clang = quoted_program(build);
    let version = llvm_of(&format!("{clang} --version"), shell)
        .ok_or_else(|| not_tried("the compiler does not say which LLVM it has"))?;
    let links = format!(
        "echo 'int main() {{ return 0; }}' | {clang} -fprofile-generate -xc - -o \"$TMPDIR/instrumented\""
    );
    let beside = "\"$(clang -print-prog-name=llvm-profdata)\"";
    let (has_library, tool) = (shell(&links).is_some(), merger(&version, beside, shell));
    let missing = match (has_library, tool) {
        (true, Some(tool)) => return Ok(tool),
        (true, None) => format!("llvm-{version}"),
        (false, Some(_)) => format!("libclang-rt-{version}-dev"),
        (false, None) => format!("libclang-rt-{version}-dev and llvm-{version}"),
    };
    Err(not_tried(&format!(
        "it needs clang's profile library and the llvm-profdata of LLVM {version}. Install Debian's {missing}"
    )))
}

fn of_rustc(build: &Build, shell: Shell) -> Result<String, String> {
    let version = llvm_of(&format!("{} -vV", quoted_program(build)), shell)
        .ok_or_else(|| not_tried("rustc does not say which LLVM it has"))?;
    merger(&version, OF_RUSTUP, shell).ok_or_else(|| {
        not_tried(&format!(
            "it needs the llvm-profdata of LLVM {version}. Run `rustup component add llvm-tools`, or install Debian's llvm-{version}"
        ))
    })
}
