//! The formats that users keep, such as snapshots and a site's baseline data. Every version of each
//! opens in every later release. `docs/snapshots.md` says how they are used.
//!
//! The types here are the formats, as serde writes them in JSON, so that the model is free to change.
//! A field has the meaning and the unit of its twin in the model or the summary. An integer may need
//! all 64 bits, and an index that leads nowhere makes a file damaged.
//!
//! A new field needs a default, and readers pass over fields that they do not know. Any other change
//! needs a new version. Only the newest version is written. `tests/fixtures/stored/` holds files of
//! each released one, which the tests open.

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
