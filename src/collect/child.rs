//! Runs the build, and passes on its output, the signals meant for it, and how it ended.

use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;

/// How long to wait for output after the build ends. A server that it started may hold the pipe.
const LAST_OUTPUT: Duration = Duration::from_secs(2);
/// A line is searched only this far, so that output without newlines cannot fill the memory.
const LINE_BYTES: usize = 1 << 20;

type Filter = fn(&str) -> bool;

/// Also returns the lines of output that `keep` accepts. Without it, the build writes straight to
/// our streams, and so still sees a terminal.
pub fn run(mut build: Command, keep: Option<Filter>) -> Result<(ExitStatus, Vec<String>)> {
    if keep.is_some() {
        build.stdout(Stdio::piped()).stderr(Stdio::piped());
    }
    let mut child = build.spawn().with_context(|| {
        let name = build.get_program().display();
        format!("cannot run `{name}`; name a program, and use `sh -c '...'` for a shell's line")
    })?;
    // Handlers come after the start, so that the build inherits what `nohup` ignores.
    let mut signals =
        SignalsInfo::<WithOrigin>::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])
            .context("cannot pass signals on to the build")?;
    let (handle, pid) = (signals.handle(), Pid::from_child(&child));
    thread::spawn(move || {
        // A terminal's Ctrl-C has no sender, and has reached the build already.
        let sent = signals.forever().filter(|it| it.process.is_some() || it.signal == SIGHUP);
        for signal in sent.filter_map(|origin| Signal::from_named_raw(origin.signal)) {
            _ = kill_process(pid, signal);
        }
    });

    let (sender, receiver) = mpsc::channel();
    if let (Some(keep), Some(out), Some(err)) = (keep, child.stdout.take(), child.stderr.take()) {
        let (first, second) = (sender.clone(), sender.clone());
        thread::spawn(move || relay(out, io::stdout(), keep, &first));
        thread::spawn(move || relay(err, io::stderr(), keep, &second));
    }
    drop(sender);
    let status = child.wait().context("cannot wait for the build")?;
    handle.close();
    let kept = std::iter::from_fn(|| receiver.recv_timeout(LAST_OUTPUT).ok());
    Ok((status, kept.flatten().collect()))
}

/// Copies bytes as they come. Sends a list for each piece, even an empty one, as a sign of life.
fn relay(mut from: impl Read, mut to: impl Write, keep: Filter, kept: &Sender<Vec<String>>) {
    let (mut buffer, mut line) = (vec![0; 1 << 16], Vec::new());
    loop {
        let piece = match from.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => return,
            Ok(length) => &buffer[..length],
        };
        // Returning closes the pipe, which the build then meets as it would have met ours.
        if to.write_all(piece).and_then(|()| to.flush()).is_err() {
            return;
        }
        let mut lines = Vec::new();
        for part in piece.split_inclusive(|byte| *byte == b'\n') {
            if line.len() < LINE_BYTES {
                line.extend(part);
            }
            if part.ends_with(b"\n") {
                let text = String::from_utf8_lossy(&line);
                lines.extend(keep(&text).then(|| text.trim_end().to_owned()));
                line.clear();
            }
        }
        _ = kept.send(lines);
    }
}

/// The build's exit status. If a signal ended it, the same signal ends this process, which is
/// how a shell knows to stop a script at Ctrl-C.
pub fn exit_like(status: ExitStatus) -> ExitCode {
    if let Some(signal) = status.signal() {
        _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
}
