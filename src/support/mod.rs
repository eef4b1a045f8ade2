//! What several stages need. Nothing here knows the model.

pub mod files;
pub mod git;
pub mod limits;
pub mod lock;
pub mod paths;
pub mod reads;
pub mod text;
pub mod workspace;
pub mod yaml;
