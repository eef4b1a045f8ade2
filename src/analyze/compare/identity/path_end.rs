//! Two checkouts have the same files under different folders, so paths are compared by their ends.

use ustr::Ustr;

/// How many of a path's last parts are compared: first all of them, and then ever fewer.
pub const PATH_ENDS: [usize; 5] = [usize::MAX, 4, 3, 2, 1];

pub fn path_end(path: Ustr, parts: usize) -> &'static str {
    let path = path.as_str();
    path.rmatch_indices('/').nth(parts - 1).map_or(path, |(slash, _)| &path[slash + 1..])
}
