//! Version 1 of the baseline, and both versions of the snapshot. These types are the formats: never
//! rename or remove a field or a variant, and give any new field a default.

mod baseline;
pub mod compilation;
pub mod counted;
mod frames;
mod gpu;
mod homes;
pub mod julia;
mod measured;
pub mod mirror;
mod revisions;
mod routine;
mod snapshot;
pub mod summary;
pub mod values;
mod wasm;

pub use baseline::read_baseline;
pub use snapshot::{Problem, Snapshot};
