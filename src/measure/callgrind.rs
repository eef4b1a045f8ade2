//! Counts the workload's instructions, calls and jumps with valgrind's callgrind.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::runner::{Failure, Runner};
use super::valgrind_logs::{self, Logs};
use crate::read::profile::{self, RawProfile};
use crate::support::files;

pub const GIVES: &str =
    "exact counts of instructions, calls and iterations, and what limits each loop";
const INSTALL: &str = "install Debian's valgrind, or your system's";

/// The user's own settings for valgrind are left out. The simulated caches are the same on every
/// machine. A child of `fork` would count its parent's work again, so the counts are written out first.
const COUNT: &str = "valgrind --quiet --command-line-only=yes --vgdb=no --tool=callgrind \
    --trace-children=yes --fair-sched=try --demangle=no --separate-recs=1 \
    --dump-instr=yes --dump-line=no --collect-jumps=yes --dump-before=fork --dump-before=_Fork \
    --branch-sim=yes --cache-sim=yes --I1=32768,8,64 --D1=32768,8,64 --LL=2097152,16,64";
/// OpenMP's idle threads would spin while valgrind runs one thread at a time.
const WAIT_POLICY: &str = "OMP_WAIT_POLICY";

/// valgrind counts `rep movsb` and `rep stosb` once for each byte, so a `memcpy` would seem ten times
/// as costly from the size at which glibc uses them. With these settings, glibc keeps to its loops.
const WITHOUT_STRING_INSTRUCTIONS: &str =
    "glibc.cpu.x86_rep_movsb_threshold=0x7fffffff:glibc.cpu.x86_rep_stosb_threshold=0x7fffffff";

/// The variable for every workload whose instructions valgrind counts. The user's own settings win.
pub fn glibc_tunables() -> (&'static str, OsString) {
    const NAME: &str = "GLIBC_TUNABLES";
    let mut settings = OsString::from(WITHOUT_STRING_INSTRUCTIONS);
    if let Some(theirs) = std::env::var_os(NAME) {
        settings.extend([":".into(), theirs]);
    }
    (NAME, settings)
}

/// Programs run 40 to 200 times slower.
const SLOWDOWN: u32 = 100;
const START: Duration = Duration::from_secs(1);

/// The inner `Err` says why it cannot be used, and the way out.
pub fn find(runner: &Runner) -> Result<Result<(), String>> {
    let outcome = runner.run_other(&["valgrind", "--version"].map(OsString::from));
    runner.interrupt.check()?;
    Ok(match outcome {
        Ok(Ok(())) => Ok(()),
        Ok(Err(Failure(how))) => Err(format!("valgrind does not work; {INSTALL}: it {how}")),
        Err(_) => Err(format!("valgrind was not found; {INSTALL}")),
    })
}

/// A guess, from the time that one run spends outside the kernel.
pub fn duration(user: Duration) -> Duration {
    START + user * SLOWDOWN
}

/// The inner `Err` says why there are no counts. valgrind cannot run every program that works.
pub fn count(runner: &mut Runner) -> Result<Result<RawProfile, String>> {
    let (folder, logs) = (runner.path("counts"), Logs(runner.path("logs")));
    [&folder, &logs.0].into_iter().try_for_each(std::fs::create_dir)?;
    let pattern = valgrind_logs::for_each_process(&folder);
    runner.grace = valgrind_logs::GRACE;
    let mut words = COUNT.split_whitespace().map(OsString::from).collect_vec();
    words.extend([logs.flag(), format!("--callgrind-out-file={pattern}").into(), "--".into()]);
    let policy = std::env::var_os(WAIT_POLICY).unwrap_or("passive".into());
    if let Err(Failure(how)) = runner.run(&words, &[(WAIT_POLICY, policy), glibc_tunables()])? {
        return Ok(Err(format!(
            "valgrind cannot run every program: it lacks AVX-512, and an old one stumbles over DWARF 5, which --build avoids. Under it, the workload {how}{}",
            logs.last_errors()
        )));
    }
    if let Some(why) = logs.uncounted(&folder) {
        return Ok(Err(why));
    }

    let mut whole = RawProfile::default();
    for file in files::entries(&folder).map(|file| file.path()).sorted() {
        let part = profile::read_even_if_empty(&file).context("cannot read callgrind's output")?;
        whole.add(part, |cost| cost);
        whole.counts.merge_repeats();
    }
    Ok(match whole.problems.first() {
        Some(problem) => Err(format!("callgrind's output is not whole: {}", problem.message())),
        None if whole.counts.instructions.is_empty() => Err("callgrind wrote nothing".to_owned()),
        None => Ok(whole),
    })
}
