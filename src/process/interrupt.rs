//! Notices a signal, so that perfsite can stop its children and remove its temporary folder before it ends.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use anyhow::{Context, Result, bail};
use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

use super::os;

#[derive(Clone)]
pub struct Interrupt {
    /// The one that asked perfsite to stop, or 0.
    signal: Arc<AtomicUsize>,
    /// From then on, a signal ends the process at once.
    has_stopped: Arc<AtomicBool>,
}

impl Interrupt {
    pub fn watch() -> Result<Self> {
        let flag = Arc::new(AtomicUsize::new(0));
        let has_stopped = Arc::new(AtomicBool::new(false));
        let hangup = (!os::ignores_hangup()).then_some(SIGHUP);
        for signal in
            [SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2].into_iter().chain(hangup)
        {
            signal_hook::flag::register_usize(signal, flag.clone(), signal as usize)
                .and_then(|_| {
                    signal_hook::flag::register_conditional_default(signal, has_stopped.clone())
                })
                .context("cannot watch for an interrupt")?;
        }
        Ok(Interrupt { signal: flag, has_stopped })
    }

    /// Lets a signal end the process again, and also one that has come already.
    pub fn stop_watching(&self) {
        self.has_stopped.store(true, Ordering::SeqCst);
        if let Some(signal) = self.signal() {
            _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    }

    pub fn signal(&self) -> Option<i32> {
        Some(self.signal.load(Ordering::Relaxed) as i32).filter(|signal| *signal != 0)
    }

    pub fn check(&self) -> Result<()> {
        if self.signal().is_some() {
            bail!("interrupted");
        }
        Ok(())
    }
}
