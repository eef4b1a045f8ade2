//! `perfsite export --format wasm`: a module with its hints in place, and its source map.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::save;
use super::terminal::{Terminal, typed};
use crate::config::Settings;
use crate::discover::is_loose_hints;
use crate::export::source_map;
use crate::read::{self, Hinted};
use crate::support::files;
use crate::support::text::{self, counted};

const FLAGS: &str = "V8 reads them only with a flag: `node --experimental-wasm-compilation-hints`, or `chromium --js-flags=--wasm-compilation-hints`";
const SLOW_START: &str =
    "its priorities make V8 compile more before the first call, which can double the time to start";

pub fn run(
    out: Option<&Path>,
    with_priorities: bool,
    settings: &Settings,
    terminal: &Terminal,
) -> Result<()> {
    let (hints, modules): (Vec<&PathBuf>, Vec<&PathBuf>) =
        settings.inputs.iter().partition(|input| is_loose_hints(&input.to_string_lossy()));
    let module = match modules[..] {
        [module] if module.is_file() && hints.len() <= 1 => module,
        _ => bail!("name one module, as in `perfsite export app.wasm --format wasm -o out.wasm`"),
    };
    let out = out.filter(|out| *out != Path::new("-"));
    if out.is_none() && std::io::stdout().is_terminal() {
        bail!("a module is not text; name a file with -o");
    }
    let hinted = read::hinted(module, hints.first().map(|file| file.as_path()), with_priorities)
        .with_context(|| format!("cannot add hints to {}", typed(module)))?;
    terminal.clear();
    save::to_stream_or_file(out, |out| out.write_all(&hinted.bytes))?;

    let from = hinted.from.as_deref().unwrap_or(module);
    terminal.note(&format!(
        "put {} from {} before the code",
        counted(hinted.hints, "hint"),
        typed(from)
    ));
    if hinted.needs_flag {
        terminal.note(FLAGS);
        terminal.note(&format!(
            "to see whether they pay: perfsite try --hints {} -- WORKLOAD",
            typed(module)
        ));
    }
    if hinted.has_priorities {
        terminal.note(SLOW_START);
    }
    let moved = format!("the code has moved by {} bytes", hinted.code_shift);
    let out = out.filter(|out| out.is_file());
    match (&hinted.source_map, out) {
        (Ok(Some(map)), Some(out)) => write_source_map(map, &hinted, out, terminal)?,
        (Ok(None), _) => {}
        _ if hinted.code_shift == 0 => {}
        (Ok(Some(_)), None) => terminal.warn(&format!(
            "{moved}, so the source map no longer fits; write to a file with -o to get an adjusted one"
        )),
        (Err(reason), _) => terminal.warn(&format!("{moved}, and the source map was not adjusted, because {reason}")),
    }
    if let Some((names, out)) = hinted.symbol_map.zip(out) {
        let (copy, names) = (out.with_added_extension("symbols"), std::fs::read(names)?);
        save::to_file(&copy, "-o", |out| out.write_all(&names))?;
        terminal.note(&format!("copied the symbol map to {}", typed(&copy)));
    }
    Ok(())
}

/// The map gets the name that the module refers to it by, unless that is the old map or another
/// module's.
fn write_source_map(old: &Path, hinted: &Hinted, out: &Path, terminal: &Terminal) -> Result<()> {
    let map = text::read_to_string(old).map_err(anyhow::Error::from);
    let map = map.and_then(|map| source_map::shifted(&map, hinted.code_shift));
    let map = map.with_context(|| format!("cannot adjust the source map {}", typed(old)))?;
    let named = hinted.source_map_name.as_ref().map(|name| out.with_file_name(name));
    // The module chooses that name, so it must not be able to choose any file.
    let is_usable = |file: &PathBuf| {
        file != out
            && file.extension().is_some_and(|ending| ending == "map")
            && save::check_is_free(file, "-o").is_ok()
            && !is_another_modules(file, out)
    };
    let usable = named.clone().filter(is_usable);
    let file = usable.clone().unwrap_or_else(|| out.with_added_extension("map"));
    save::to_file(&file, "-o", |out| out.write_all(map.as_bytes()))?;
    terminal.note(&format!("wrote the adjusted source map to {}", typed(&file)));
    if let (Some(name), None) = (&hinted.source_map_name, usable) {
        terminal.warn(&format!(
            "{} still refers to the source map {name}; serve {} under that name",
            typed(out),
            typed(&file)
        ));
    }
    Ok(())
}

/// Whether the map exists, and a module beside `own` refers to it.
fn is_another_modules(map: &Path, own: &Path) -> bool {
    let Ok(map) = std::path::absolute(map) else { return false };
    let beside = map.parent().into_iter().flat_map(files::entries).map(|entry| entry.path());
    let mut others = beside.filter(|file| {
        file.extension().is_some_and(|ending| ending == "wasm")
            && file.file_name() != own.file_name()
    });
    let uses_map = |module: PathBuf| {
        read::source_map_named_by(&module).is_some_and(|name| module.with_file_name(name) == map)
    };
    map.exists() && others.any(uses_map)
}
