//! Version 1 of both formats. These types are the formats: never rename or remove a field or a
//! variant, and give any new field a default.

mod baseline;
mod first_release;
mod frames;
mod gpu;
mod homes;
mod julia;
mod measured;
mod mirror;
mod routine;
mod snapshot;
mod values;
mod wasm;

pub use baseline::{read_baseline, write_baseline};
pub use snapshot::Snapshot;
