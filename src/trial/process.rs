//! Runs a build or a workload, and stops all that it started when time is up or the user interrupts.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

const POLL: Duration = Duration::from_millis(50);
/// A program that prints this much is taken to be in an endless loop.
const OUTPUT_BYTES: u64 = 4 << 30;

/// The signal that asked perfsite to stop, or 0.
#[derive(Clone)]
pub struct Interrupt(Arc<AtomicUsize>);

pub struct Ended {
    /// `None` if it was stopped for taking too long.
    pub status: Option<ExitStatus>,
    pub time: Duration,
}

impl Ended {
    pub fn is_success(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }
}

impl Interrupt {
    pub fn watch() -> Result<Self> {
        let flag = Arc::new(AtomicUsize::new(0));
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register_usize(signal, flag.clone(), signal as usize)
                .context("cannot watch for an interrupt")?;
        }
        Ok(Interrupt(flag))
    }

    pub fn signal(&self) -> Option<i32> {
        Some(self.0.load(Ordering::Relaxed) as i32).filter(|signal| *signal != 0)
    }

    pub fn check(&self) -> Result<()> {
        if self.signal().is_some() {
            bail!("interrupted");
        }
        Ok(())
    }
}

/// Standard output goes to `out`, and standard error to `errors`, which may be the same file.
pub fn run(
    mut command: Command,
    [out, errors]: [&Path; 2],
    limit: Duration,
    interrupt: &Interrupt,
) -> Result<Ended> {
    interrupt.check()?;
    let stdout = File::create(out)?;
    let stderr = if errors == out { stdout.try_clone()? } else { File::create(errors)? };
    command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).process_group(0);
    let started = Instant::now();
    let mut child = command
        .spawn()
        .with_context(|| format!("cannot run `{}`", command.get_program().display()))?;
    let group = Pid::from_child(&child);
    let (sender, receiver) = mpsc::channel();
    // Only a thread that waits sees the very moment of the end.
    let waiter = std::thread::spawn(move || _ = sender.send((child.wait(), started.elapsed())));
    let ended = loop {
        if let Ok((status, time)) = receiver.recv_timeout(POLL) {
            break Ended { status: status.ok(), time };
        }
        let is_flooding = [out, errors]
            .iter()
            .any(|file| file.metadata().is_ok_and(|it| it.len() > OUTPUT_BYTES));
        if started.elapsed() > limit || is_flooding || interrupt.signal().is_some() {
            break Ended { status: None, time: started.elapsed() };
        }
    };
    _ = kill_process_group(group, Signal::KILL);
    _ = waiter.join();
    interrupt.check()?;
    Ok(ended)
}
