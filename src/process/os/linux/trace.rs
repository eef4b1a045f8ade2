//! Follows a command and all its children, to see what neither its status nor its output shows: a
//! write that was refused, and a crash inside a script or a pipeline.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Child;

use nix::sys::ptrace::{self, Event, Options};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid, waitpid};
use nix::unistd::Pid;
use procfs::process::{MMPermissions, MMapPath, Process};

use super::system_calls::{self, Effect};
use crate::process::os::{Confinement, Observed, StoppedWrite};
use crate::support::limits;

/// Words to put before a command, which make it wait until `watch` is ready.
pub const PAUSE: [&str; 4] = ["sh", "-c", "kill -STOP $$; exec \"$@\"", "sh"];

const CRASHES: [Signal; 6] = [
    Signal::SIGSEGV,
    Signal::SIGBUS,
    Signal::SIGILL,
    Signal::SIGFPE,
    Signal::SIGABRT,
    Signal::SIGTRAP,
];

struct Tracer<'t> {
    confinement: Option<&'t Confinement>,
    /// The folder that holds the build's own programs.
    built: &'t Path,
    /// Each live process that has started a program.
    programs: HashMap<Pid, Program>,
    observed: Observed,
}

struct Program {
    name: String,
    is_built: bool,
}

/// Watches `child`, which began with `PAUSE`, until it ends or can no longer be followed. The caller
/// still has to wait for it.
pub fn watch(child: &Child, confinement: Option<&Confinement>, built: &Path) -> Observed {
    let root = Pid::from_raw(child.id() as i32);
    let mut tracer =
        Tracer { confinement, built, programs: HashMap::new(), observed: Observed::default() };
    // When the thread that traces ends, the kernel lets each process go on untraced.
    let outcome = std::thread::scope(|scope| scope.spawn(|| tracer.follow(root)).join());
    Observed { is_complete: matches!(outcome, Ok(Ok(()))), ..tracer.observed }
}

impl Tracer<'_> {
    /// Fails where tracing is forbidden, and at a real-time signal, which `nix` cannot pass on.
    fn follow(&mut self, root: Pid) -> nix::Result<()> {
        // An event is only looked at. One that is not handled then takes its ordinary course.
        let events = WaitPidFlag::WEXITED | WaitPidFlag::WSTOPPED | WaitPidFlag::WNOWAIT;
        waitid(Id::Pid(root), events)?;
        let options = Options::PTRACE_O_TRACESYSGOOD
            | Options::PTRACE_O_TRACEEXEC
            | Options::PTRACE_O_TRACEEXIT
            | Options::PTRACE_O_TRACEFORK
            | Options::PTRACE_O_TRACEVFORK
            | Options::PTRACE_O_TRACECLONE;
        let seized = ptrace::seize(root, options);
        kill(root, Signal::SIGCONT)?;
        seized?;

        // Resuming fails for a process that has been killed meanwhile, whose end is the next event.
        loop {
            let event = match waitid(Id::All, events) {
                Err(nix::Error::EINTR) => continue,
                event => event?,
            };
            match event {
                WaitStatus::PtraceSyscall(process) => {
                    self.check_call(process);
                    _ = ptrace::syscall(process, None);
                }
                WaitStatus::PtraceEvent(process, signal, 0) => _ = ptrace::syscall(process, signal),
                WaitStatus::PtraceEvent(process, _, kind) => {
                    if kind == Event::PTRACE_EVENT_EXEC as i32 {
                        self.note_program(process);
                    } else if kind == Event::PTRACE_EVENT_EXIT as i32 {
                        self.note_libraries(process);
                    }
                    _ = ptrace::syscall(process, None);
                }
                _ => {
                    let Some(process) = event.pid() else { continue };
                    let has_stopped = matches!(event, WaitStatus::Stopped(..));
                    if process == root && !has_stopped {
                        return Ok(());
                    }
                    self.note_end(process, event);
                    waitpid(process, Some(WaitPidFlag::WUNTRACED | WaitPidFlag::WNOHANG))?;
                }
            }
        }
    }

    fn check_call(&mut self, process: Pid) {
        let Some(confinement) = self.confinement else { return };
        for (effect, path) in system_calls::changes(process) {
            if confinement.allows(&path) {
                continue;
            }
            // A process that is killed at the start of a call does not make it.
            let is_killed = effect == Effect::SetMetadata && kill(process, Signal::SIGKILL).is_ok();
            self.observed.has_killed |= is_killed;
            if is_killed || self.observed.stopped_writes.len() < limits::STOPPED_WRITES {
                let is_folder = effect == Effect::MakeFolder || path.is_dir();
                self.observed.stopped_writes.insert(StoppedWrite { path, is_folder });
            }
        }
    }

    fn note_program(&mut self, process: Pid) {
        let file = fs::read_link(format!("/proc/{process}/exe")).unwrap_or_default();
        let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let is_built = file.starts_with(self.built);
        self.observed.has_run_built |= is_built;
        self.programs.insert(process, Program { name, is_built });
    }

    fn note_libraries(&mut self, process: Pid) {
        if !self.programs.get(&process).is_some_and(|program| program.is_built) {
            return;
        }
        let maps = Process::new(process.as_raw()).and_then(|process| process.maps());
        for map in maps.into_iter().flatten().filter(|it| it.perms.contains(MMPermissions::EXECUTE))
        {
            if let MMapPath::Path(file) = map.pathname
                && !file.starts_with(self.built)
            {
                self.observed.other_libraries.insert(file);
            }
        }
    }

    fn note_end(&mut self, process: Pid, end: WaitStatus) {
        match (end, self.programs.remove(&process)) {
            (WaitStatus::Signaled(_, signal, _), Some(Program { name, .. }))
                if CRASHES.contains(&signal) =>
            {
                self.observed.crash.get_or_insert(format!("`{name}` crashed with {signal}"));
            }
            (WaitStatus::Exited(_, code), Some(Program { name, is_built: true })) if code != 0 => {
                self.observed.failure.get_or_insert(format!("`{name}` ended with status {code}"));
            }
            _ => {}
        }
    }
}
