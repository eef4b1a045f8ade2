//! Runs the user's commands for `run` and `try`: their input, their end, and a folder to work in.

mod input;
mod interrupt;
mod job;
pub mod os;
pub mod scratch;

pub use input::Input;
pub use interrupt::Interrupt;
pub use job::{Ended, Job, check_confinement, wait_for};
