//! From an address to its source line and the calls that it was inlined through.
//!
//! addr2line finds split DWARF (`.dwo` and `.dwp`) and a dSYM by itself. A separate ELF debug file
//! is found here.

use std::ops::Range;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use data_encoding::HEXLOWER;
use foldhash::HashMap;
use object::Object;
use ustr::Ustr;

use super::program::Program;
use crate::discover::Origin;
use crate::model::{Chain, CodeFrame, Place};
use crate::read::{digests, open};
use crate::support::{files, limits, paths, reads};

pub const NO_LINES: &str = "it has no line table; compile with -g (Cargo: debug = 1), do not strip it, and keep any debug file or dSYM beside it";
const UNSTRIPPED: &str = "unstripped";
const SYSTEM_DEBUG_FILES: &str = "/usr/lib/debug";

/// The file that holds a program's DWARF, which may be the program itself.
pub struct DebugFile(PathBuf);

impl DebugFile {
    /// Also gives the program the symbols that were stripped from it.
    pub fn find(path: &Path, program: &mut Program) -> Self {
        let places =
            if program.has_own_dwarf { Vec::new() } else { separate_places(path, program) };
        let separate =
            places.into_iter().filter(|place| place != path && place.is_file()).find(|place| {
                let Ok(bytes) = reads::open(place).and_then(open::read_whole) else { return false };
                let Ok(file) = object::File::parse(&*bytes) else { return false };
                let is_its_own = match (program.id.as_deref(), file.build_id().ok().flatten()) {
                    _ if place.extension().is_some_and(|ending| ending == UNSTRIPPED) => true,
                    (Some(ours), Some(theirs)) => ours == theirs,
                    _ => program.debug_link.is_some_and(|(_, sum)| sum == crc32fast::hash(&bytes)),
                };
                if is_its_own {
                    program.add_symbols(&file);
                }
                is_its_own
            });
        DebugFile(separate.unwrap_or_else(|| path.to_owned()))
    }

    /// Each thread opens its own. `Err` says why there are no lines.
    pub fn open<'o>(
        &self,
        origin: &'o Origin<'o>,
        moved: Option<ThenAndNow<'o>>,
    ) -> Result<Lines<'o>, String> {
        let loader = Loader::new(&self.0).map_err(|error| {
            format!("its debug information cannot be read ({error}); link it again")
        })?;
        Ok(Lines { loader, origin, moved, files: HashMap::default(), names: HashMap::default() })
    }
}

/// What `perfsite collect` calls its copy of a program from before that was stripped. The name is a
/// digest of the stripped one, so a copy is never taken for another build's.
pub fn unstripped_name(stripped: &Path) -> Option<String> {
    Some(format!("{:016x}.{UNSTRIPPED}", digests::of_bytes(stripped)?))
}

/// `collect` keeps its copy in `target/PROFILE/perfsite/CRATE`. The program is in `target/PROFILE` or a
/// little below, unless the build has copied it elsewhere in the project.
fn unstripped_places(path: &Path) -> Vec<PathBuf> {
    let mut crates = Vec::new();
    for folder in path.ancestors().skip(1) {
        let profiles = files::entries(&folder.join("target")).map(|it| it.path());
        for profile in profiles.chain([folder.to_owned()]) {
            crates.extend(files::entries(&profile.join("perfsite")));
        }
    }
    let Some(name) = crates.first().and_then(|_| unstripped_name(path)) else { return Vec::new() };
    crates.iter().map(|folder| folder.path().join(&name)).collect()
}

/// Where GDB would look, `NAME.debug`, and the folders of `perfsite collect`.
fn separate_places(path: &Path, program: &Program) -> Vec<PathBuf> {
    let folder = path.parent().unwrap_or(path);
    let mut places = vec![path.with_added_extension("debug")];
    if let Some((name, _)) = program.debug_link {
        let name = String::from_utf8_lossy(name);
        places.extend(
            [folder.to_owned(), folder.join(".debug")]
                .map(|folder| folder.join(paths::file_name(&name))),
        );
    }
    if let Some([first, rest @ ..]) = program.id.as_deref() {
        let by_id = format!(".build-id/{first:02x}/{}.debug", HEXLOWER.encode(rest));
        places.push(Path::new(SYSTEM_DEBUG_FILES).join(by_id));
    }
    places.extend(unstripped_places(path));
    places
}

/// A folder of the machine that built the program, and where that folder is now.
pub type ThenAndNow<'m> = (&'m Path, &'m Path);

pub struct Lines<'o> {
    loader: Loader,
    origin: &'o Origin<'o>,
    moved: Option<ThenAndNow<'o>>,
    /// Each file's path in the report, and whether it is a library's.
    files: HashMap<String, (Ustr, bool)>,
    names: HashMap<String, Ustr>,
}

impl Lines<'_> {
    /// The addresses of the line table's row that holds an address.
    pub fn row(&self, address: u64) -> Option<Range<u64>> {
        let mut rows = self.loader.find_location_range(address, address.checked_add(1)?).ok()?;
        let (start, length, _) = rows.next()?;
        Some(start..start.saturating_add(length))
    }

    /// Empty where the debug information has nothing, or is damaged.
    pub fn chain(&mut self, address: u64) -> Chain {
        let Lines { loader, origin, moved, files, names } = self;
        let mut frames = loader.find_frames(address).ok();
        let frames = std::iter::from_fn(|| frames.as_mut()?.next().ok()?);
        let frames = frames.take(limits::INLINED_FRAMES).filter_map(|frame| {
            let location = frame.location?;
            let (file, library) = remembered(files, location.file?, |recorded| {
                // `-ffile-prefix-map=$PWD=.` turns an absolute path into `./src/a.c`, which is then
                // wrongly joined to the compiler's directory.
                let file =
                    match recorded.rsplit_once("/./").filter(|_| !paths::is_absolute(recorded)) {
                        Some((directory, file)) => origin.resolve_from(directory, file),
                        None => origin.resolve(followed(recorded, *moved)),
                    };
                (file, origin.is_library(file))
            });
            let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
            let function = name.map(|name| {
                remembered(names, &name, |name| Ustr::from(&origin.private().hide(name)))
            });
            let place = Place {
                file,
                line: location.line.unwrap_or(0),
                column: location.column.unwrap_or(0),
            };
            Some(CodeFrame::new(function, place, library))
        });
        frames.collect()
    }
}

fn remembered<T: Copy>(
    known: &mut HashMap<String, T>,
    key: &str,
    find: impl FnOnce(&str) -> T,
) -> T {
    known.get(key).copied().unwrap_or_else(|| *known.entry(key.to_owned()).or_insert(find(key)))
}

/// A source that has moved together with its program is looked for at its new place.
fn followed(recorded: &str, moved: Option<ThenAndNow>) -> Ustr {
    let now =
        moved.and_then(|(from, to)| Some(to.join(Path::new(recorded).strip_prefix(from).ok()?)));
    now.filter(|path| path.is_file())
        .map_or(recorded.into(), |path| paths::with_slashes(&path).into())
}
