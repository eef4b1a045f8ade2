//! The names that `samply record --unstable-presymbolicate` writes beside its profile.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use ustr::Ustr;

use super::tables::Library;
use crate::model::{OrderedMap, ProblemKind, Unit};
use crate::read::open;
use crate::support::reads;

/// The function at each address of each of the profile's libraries.
pub type Names = OrderedMap<(usize, usize), Ustr>;

#[derive(Deserialize)]
struct Sidecar {
    string_table: Vec<String>,
    data: Vec<Symbols>,
}

#[derive(Deserialize)]
struct Symbols {
    debug_name: String,
    debug_id: String,
    symbol_table: Vec<Symbol>,
    /// An address, and its row of `symbol_table`.
    known_addresses: Vec<(usize, usize)>,
}

/// It also has lines and inlined calls, but those of only one of the function's addresses.
#[derive(Deserialize)]
struct Symbol {
    symbol: usize,
}

pub fn read(profile: &Path, libraries: &[Library], unit: &mut Unit) -> Names {
    // The second is where it is once `profile.json.gz` has been unpacked.
    let paths = [profile.with_extension("syms.json"), profile.with_extension("json.syms.json")];
    let Some(path) = paths.iter().find(|path| path.is_file()) else { return Names::default() };
    reads::note(path);
    names(path, libraries).unwrap_or_else(|error| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let reason = format!("its names in {name} cannot be read: {error}; record it again");
        unit.problem(ProblemKind::Damaged, reason);
        Names::default()
    })
}

fn names(path: &Path, libraries: &[Library]) -> Result<Names> {
    let sidecar: Sidecar = serde_json::from_slice(&open::read_whole(open::text(path)?)?)?;
    // One id has dashes and the other has not. Both may go on with an age.
    let key = |name: &str, id: &str| {
        let digits: String = id.chars().filter(char::is_ascii_hexdigit).take(32).collect();
        (name.to_owned(), digits.to_ascii_lowercase())
    };
    let mut by_library: OrderedMap<_, _> =
        sidecar.data.iter().map(|data| (key(&data.debug_name, &data.debug_id), data)).collect();
    let mut names = Names::default();
    for (index, library) in libraries.iter().enumerate() {
        let key = key(&library.debug_name, &library.breakpad_id);
        let Some(symbols) = by_library.swap_remove(&key) else { continue };
        names.extend(symbols.known_addresses.iter().filter_map(|&(address, row)| {
            let name = sidecar.string_table.get(symbols.symbol_table.get(row)?.symbol)?;
            Some(((index, address), name.as_str().into()))
        }));
    }
    Ok(names)
}
