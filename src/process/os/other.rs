//! A system that can neither confine a command nor watch it. Its process group is still stopped.

use std::path::Path;
use std::process::Child;

use anyhow::{Result, bail};

use super::{Confinement, Observed};

pub const PAUSE: [&str; 0] = [];

pub fn confine_this_thread(_: &Confinement) -> Result<()> {
    bail!("only Linux can")
}

pub fn watch(_: &Child, _: Option<&Confinement>, _: &Path) -> Observed {
    Observed::default()
}

pub fn adopt_orphans() {}

pub fn await_descendants(_: std::time::Duration) {}

pub fn kill_descendants() {}

pub fn kill_leftovers(_: &str, _: &Path) {}

/// `nohup` takes the output away from the terminal.
pub fn ignores_hangup() -> bool {
    !std::io::IsTerminal::is_terminal(&std::io::stdout())
}
