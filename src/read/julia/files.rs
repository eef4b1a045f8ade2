//! The files that Julia names. Base's are `./array.jl` in a frame, and `array.jl` elsewhere.

use ustr::Ustr;

use crate::discover::Origin;
use crate::model::Place;
use crate::support::paths;

/// `may_be_base` is whether a relative path is Base's, and not the user's.
pub fn place(origin: &Origin, file: &str, line: u32, may_be_base: bool) -> Place {
    let is_base =
        file.starts_with("./") || may_be_base && !paths::is_absolute(&file.replace('\\', "/"));
    let file = if is_base {
        origin.library_file("julia/base", file)
    } else {
        origin.resolve(Ustr::from(file))
    };
    Place { file, line, column: 0 }
}
