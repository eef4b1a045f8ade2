//! Landlock confines, `ptrace` watches, and `/proc` lists the processes.

mod confine;
mod processes;
mod system_calls;
mod trace;

pub use confine::confine_this_thread;
pub use processes::{
    adopt_orphans, await_descendants, ignores_hangup, kill_descendants, kill_leftovers,
};
pub use trace::{PAUSE, watch};
