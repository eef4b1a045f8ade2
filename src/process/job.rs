//! Runs a build or a workload, and stops all that it started when it ends, when its time is up or
//! when the user interrupts.

use std::fs::File;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};

use super::interrupt::Interrupt;
use super::os::{self, Confinement, Observed};
use crate::support::limits;

const POLL: Duration = Duration::from_millis(50);
/// Until the first output, if that is timed.
const CLOSE_POLL: Duration = Duration::from_micros(250);

/// How to run a command.
pub struct Job<'j> {
    /// The files for its standard output and its standard error, which may be the same.
    pub streams: [&'j Path; 2],
    pub limit: Duration,
    /// What it started may go on for this long after its end.
    pub grace: Duration,
    pub confinement: Option<&'j Confinement>,
    /// To watch it, the folder of the build's own programs. The command must begin with `os::PAUSE`.
    pub watched: Option<&'j Path>,
    pub times_first_output: bool,
    pub interrupt: &'j Interrupt,
}

pub struct Ended {
    /// `None` if it was stopped for taking too long, or for printing without end.
    pub status: Option<ExitStatus>,
    pub time: Duration,
    /// From its start until it wrote to its standard output, if that was asked for.
    pub first_output: Option<Duration>,
    pub observed: Observed,
}

impl Ended {
    pub fn is_success(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }
}

impl Job<'_> {
    pub fn run(&self, mut command: Command) -> Result<Ended> {
        self.interrupt.check()?;
        let [out, errors] = self.streams;
        let stdout = File::create(out)?;
        let stderr = if errors == out { stdout.try_clone()? } else { File::create(errors)? };
        command.stdout(stdout).stderr(stderr).process_group(0);
        let (child, started) = start(command, self.confinement)?;
        let leader = Pid::from_child(&child);

        let (sender, receiver) = mpsc::channel::<()>();
        let mut first_output = None;
        let (ended, is_stopped) = thread::scope(|scope| {
            // Only a thread that waits sees the very moment of the end. It then drops the sender.
            let waiter = scope.spawn(move || {
                let _sender = sender;
                let observed = self.watched.map(|built| os::watch(&child, self.confinement, built));
                let status = wait_for(&child).ok();
                let observed = observed.unwrap_or_default();
                Ended { status, time: started.elapsed(), first_output: None, observed }
            });
            let is_stopped = loop {
                let is_awaited = self.times_first_output && first_output.is_none();
                let waited = receiver.recv_timeout(if is_awaited { CLOSE_POLL } else { POLL });
                if is_awaited && out.metadata().is_ok_and(|printed| printed.len() > 0) {
                    first_output = Some(started.elapsed());
                }
                if waited != Err(mpsc::RecvTimeoutError::Timeout) {
                    os::await_descendants(self.grace);
                    break false;
                }
                if self.must_stop(started) {
                    _ = kill_process(leader, Signal::KILL);
                    break true;
                }
            };
            _ = kill_process_group(leader, Signal::KILL);
            (waiter.join(), is_stopped)
        });
        os::kill_descendants();
        self.interrupt.check()?;
        let ended = ended.map_err(|_| anyhow!("cannot wait for the command"))?;
        Ok(Ended { status: ended.status.filter(|_| !is_stopped), first_output, ..ended })
    }

    fn must_stop(&self, started: Instant) -> bool {
        let is_flooded =
            |file: &&Path| file.metadata().is_ok_and(|it| it.len() > limits::WORKLOAD_OUTPUT_BYTES);
        started.elapsed() > self.limit
            || self.streams.iter().any(is_flooded)
            || self.interrupt.signal().is_some()
    }
}

/// Also reaps each adopted process that ends meanwhile. To a script that waits for a daemon's end, it
/// would otherwise seem to run for ever.
pub fn wait_for(child: &Child) -> std::io::Result<ExitStatus> {
    loop {
        let ended = retry_on_intr(|| wait(WaitOptions::empty()))?;
        if let Some((_, status)) = ended.filter(|(id, _)| *id == Pid::from_child(child)) {
            return Ok(ExitStatus::from_raw(status.as_raw()));
        }
    }
}

/// Fails if this system cannot confine a command.
pub fn check_confinement() -> Result<()> {
    on_own_thread(|| os::confine_this_thread(&Confinement::to(std::iter::empty(), false)))
}

/// Also returns the moment of the start.
fn start(mut command: Command, confinement: Option<&Confinement>) -> Result<(Child, Instant)> {
    on_own_thread(move || {
        confinement.map_or(Ok(()), os::confine_this_thread)?;
        let started = Instant::now();
        let child = command.spawn();
        let name = command.get_program().display();
        Ok((child.with_context(|| format!("cannot run `{name}`"))?, started))
    })
}

/// Confinement lasts as long as the thread that it was put on.
fn on_own_thread<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let outcome = thread::scope(|scope| scope.spawn(work).join());
    outcome.unwrap_or_else(|_| Err(anyhow!("cannot start a thread")))
}
