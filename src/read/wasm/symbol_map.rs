//! The names that Emscripten's `--emit-symbol-map` and `wasm-opt --symbolmap` save beside a module.
//!
//! ```text
//! 1537:sqlite3VdbeExec
//! 1538:blur\28float*\2c\20int\29
//! ```

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::module::Module;
use crate::support::{reads, text};

/// Emscripten adds `.symbols` to the name of its output, which is mostly the script.
const ENDINGS: [&str; 6] =
    ["wasm.symbols", "js.symbols", "mjs.symbols", "cjs.symbols", "html.symbols", "symbols"];

pub fn beside(module: &Path) -> Option<PathBuf> {
    ENDINGS.into_iter().map(|ending| module.with_extension(ending)).find(|path| path.is_file())
}

/// The error says why the map beside the module at `disk` is not used, or is in doubt.
pub fn add_names(module: &mut Module, disk: &Path) -> Result<(), String> {
    let Some(path) = beside(disk).filter(|_| module.ordinal.is_none()) else { return Ok(()) };
    let name = path.file_name().unwrap_or_default().display();
    let refusal = |why: String| {
        format!(
            "its symbol map {name} is not used, because {why}; link again with --emit-symbol-map"
        )
    };
    reads::note(&path);
    let map = text::read_to_string(&path).map_err(|error| refusal(error.to_string()))?;
    let mut names = HashMap::default();
    for (line, number) in map.lines().flat_map(|line| line.split('\r')).map(str::trim).zip(1..) {
        match line
            .split_once(':')
            .and_then(|(index, name)| Some((index.parse::<u32>().ok()?, name)))
        {
            _ if line.is_empty() => {}
            Some((index, name)) if (index as usize) < module.function_count() => {
                names.insert(index, unescaped(name));
            }
            Some((index, _)) => {
                return Err(refusal(format!("it names function {index}, which this module lacks")));
            }
            None => return Err(refusal(format!("line {number} is not like `12:main`"))),
        }
    }
    // A map lists every function, though one that is written by hand may leave out the imports.
    let defined = names.keys().filter(|index| **index as usize >= module.imported()).count();
    let all = module.function_count() - module.imported();
    names.retain(|_, name| !name.is_empty());
    module.mapped_names = names;
    if defined < all {
        return Err(format!(
            "its symbol map {name} names only {defined} of its {all} functions, so those names may be another build's; link again with --emit-symbol-map"
        ));
    }
    Ok(())
}

/// Binaryen writes a byte such as a space as `\20`.
fn unescaped(name: &str) -> String {
    let as_in_a_url = name.replace('%', "%25").replace('\\', "%");
    percent_encoding::percent_decode_str(&as_in_a_url).decode_utf8_lossy().into_owned()
}
