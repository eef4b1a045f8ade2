//! The files that Julia names. Base's are `./array.jl` in a frame, and `array.jl` elsewhere.

use ustr::Ustr;

use crate::discover::Origin;
use crate::model::Place;
use crate::model::julia_syntax::{NO_FILE, OF_STRINGS};
use crate::support::paths;

/// The closures that `@threads` and `@spawn` write are in the user's module, but in this file of Base's.
pub const OF_THREAD_MACROS: &str = "threadingconstructs.jl";

/// `may_be_base` is whether a relative path is Base's, and not the user's.
pub fn place(origin: &Origin, file: &str, line: u32, may_be_base: bool) -> Place {
    let may_be_base = may_be_base || file == OF_THREAD_MACROS;
    let is_base =
        file.starts_with("./") || may_be_base && !paths::is_absolute(&file.replace('\\', "/"));
    // A prompt or a notebook numbers its inputs, as in `REPL[2]`.
    let is_numbered = file.ends_with(']') && !paths::is_absolute(file);
    let is_typed_in =
        is_numbered || file.trim_start_matches("./") == OF_STRINGS || file == NO_FILE && !is_base;
    let file = if is_typed_in {
        origin.without_file(file.trim_start_matches("./"), "it was typed in, and is in no file")
    } else if is_base {
        origin.library_file("julia/base", file)
    } else {
        origin.resolve(Ustr::from(file))
    };
    Place { file, line, column: 0 }
}
