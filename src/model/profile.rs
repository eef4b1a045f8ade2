//! Where a native program's time went.

pub struct Profile {}
