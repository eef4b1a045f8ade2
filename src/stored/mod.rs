//! The formats that users keep, such as snapshots and a site's baseline data. Every version of each
//! opens in every later release. `docs/snapshots.md` describes them.
//!
//! Each version has a folder with its own types, so that the model is free to change.

pub mod baseline;
mod container;
mod heading;
mod history;
mod ledger;
pub mod manifest;
pub mod measurement;
pub mod snapshot;
#[cfg(test)]
mod tests;
pub mod trials;
mod v1;
mod v2;
