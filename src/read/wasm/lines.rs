//! From a position in a module to source lines, through DWARF or a source map on disk.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use gimli::{AttributeValue, EndianSlice, LittleEndian};
use sourcemap::{DecodedMap, Token};
use ustr::Ustr;
use wasmparser::{BinaryReader, FunctionBody};

use super::body::Body;
use super::module::Module;
use crate::discover::Origin;
use crate::model::{Place, SourceFrame};
use crate::read::open;
use crate::support::{limits, paths, reads, text};

/// How many of a source map's segments are sampled to check that it matches the code.
const SEGMENTS_TRIED: usize = 64;
/// A function's entry, its abstract origin, and the declaration of that.
const LINKED_ENTRIES: usize = 3;
const SOURCE_MAP: &str = "sourceMappingURL";

type Dwarf<'a> = addr2line::Context<EndianSlice<'a, LittleEndian>>;

pub struct Lines<'a> {
    table: Table<'a>,
    origin: &'a Origin<'a>,
    files: HashMap<String, Ustr>,
}

enum Table<'a> {
    Dwarf { context: Box<Dwarf<'a>>, code_start: u64 },
    Map(Box<sourcemap::SourceMap>),
}

/// The path or URL that a custom section holds, without any query.
fn address(module: &Module, section: &str) -> Option<String> {
    let name = BinaryReader::new(module.custom.get(section)?, 0).read_unlimited_string().ok()?;
    let name = name.split(['?', '#']).next()?.replace('\\', "/");
    Some(percent_encoding::percent_decode_str(&name).decode_utf8_lossy().into_owned())
}

pub fn source_map_name(module: &Module) -> Option<String> {
    address(module, SOURCE_MAP).map(|address| paths::file_name(&address).to_owned())
}

/// The file that a custom section names. For a URL, only the last part is used, as the name of a
/// file beside the module. Nothing is ever fetched.
fn named_file(module: &Module, section: &str, disk: &Path) -> Option<PathBuf> {
    let name = address(module, section)?;
    let relative = Some(&*name).filter(|name| !name.contains(':') && !name.starts_with('/'));
    let mut places =
        relative.into_iter().chain([paths::file_name(&name)]).map(|name| disk.with_file_name(name));
    places.find(|place| place.is_file())
}

/// The bytes of the module that holds this one's DWARF, if it names one.
pub fn external_dwarf(module: &Module, disk: &Path) -> Option<Vec<u8>> {
    open::read_whole(reads::open(named_file(module, "external_debug_info", disk)?).ok()?).ok()
}

impl<'a> Lines<'a> {
    /// `debug` is the module itself, or its [`external_dwarf`]. `Err` says why the debug
    /// information that the module has or names cannot be used.
    pub fn open(
        module: &Module,
        debug: &Module<'a>,
        disk: &Path,
        origin: &'a Origin<'a>,
    ) -> Result<Option<Self>, String> {
        let Some(code_start) = module.code_start else { return Ok(None) };
        let table = if debug.custom.contains_key(".debug_info") {
            let section = |id: gimli::SectionId| {
                Ok(EndianSlice::new(
                    debug.custom.get(id.name()).copied().unwrap_or_default(),
                    LittleEndian,
                ))
            };
            let context = gimli::Dwarf::load(section).and_then(addr2line::Context::from_dwarf);
            let context = context.map_err(|error| {
                format!("its DWARF cannot be read ({error}); compile it again with -g")
            })?;
            Table::Dwarf { context: Box::new(context), code_start }
        } else if let Some((path, mut map)) = fitting_source_map(module, disk)? {
            // AssemblyScript gives its sources a made-up folder, which is named after the module.
            let root = map.get_source_root().and_then(|root| root.strip_prefix("./"));
            let is_made_up = |root: &str| {
                source_map_name(module) == Some(format!("{root}.wasm.map"))
                    && !path.with_file_name(root).is_dir()
            };
            if root.is_some_and(is_made_up) {
                map.set_source_root(None::<&str>);
            }
            Table::Map(Box::new(map))
        } else if module.custom.contains_key("external_debug_info") {
            return Err("the file with its DWARF is not beside it; copy it there".to_owned());
        } else {
            return Ok(None);
        };
        Ok(Some(Lines { table, origin, files: HashMap::default() }))
    }

    /// Innermost first.
    pub fn frames(&mut self, code: &FunctionBody, offset: u32) -> Box<[SourceFrame]> {
        let (start, mut frames) = (code.range().start, Vec::new());
        let position = start + u64::from(offset);
        let (files, origin) = (&mut self.files, self.origin);
        let mut place =
            |file: &str, line, column| Place { file: resolved(file, files, origin), line, column };
        match &self.table {
            Table::Dwarf { context, code_start } => {
                let mut found = context.find_frames(position - code_start).skip_all_loads().ok();
                let found = std::iter::from_fn(|| found.as_mut()?.next().ok()?);
                frames.extend(found.take(limits::INLINED_FRAMES).filter_map(|frame| {
                    let at = frame.location?;
                    let function = frame.function.and_then(|name| {
                        Some(Ustr::from(&origin.private().hide(&name.raw_name().ok()?)))
                    });
                    Some(SourceFrame {
                        function,
                        place: place(at.file?, at.line?, at.column.unwrap_or(0)),
                    })
                }));
            }
            // A wasm source map has a single line, whose columns are byte offsets in the module.
            Table::Map(map) => {
                let segment = map.lookup_token(0, position as u32);
                let segment = segment.filter(|segment| u64::from(segment.get_dst_col()) >= start);
                frames.extend(segment.and_then(|segment| {
                    let (line, column) = segment.get_src();
                    let place =
                        place(segment.get_source()?, line.checked_add(1)?, column.checked_add(1)?);
                    Some(SourceFrame { function: None, place })
                }));
            }
        }
        frames.retain(|frame| frame.place.line > 0);
        frames.into()
    }

    /// The symbol that DWARF gives a function.
    pub fn name(&self, code: &FunctionBody) -> Option<String> {
        let Table::Dwarf { context, code_start } = &self.table else { return None };
        let function = outermost(context, code.range().start - code_start)?.function?;
        Some(function.raw_name().ok()?.into_owned())
    }

    /// Where a function starts in the source.
    pub fn declaration(&mut self, code: &FunctionBody, name: Option<&str>) -> Option<Place> {
        let start = code.range().start;
        let first = match &self.table {
            Table::Dwarf { context, code_start } => {
                if let Some((file, line)) = declared(context, start - code_start) {
                    let file = resolved(&file, &mut self.files, self.origin);
                    return Some(Place { file, line, column: 0 });
                }
                // With only a table of lines, the first that has code is the nearest.
                let [low, high] = [start, code.range().end].map(|position| position - code_start);
                let mut rows = context.find_location_range(low, high).ok()?;
                rows.find(|(.., at)| at.line.is_some_and(|line| line > 0))?.0.saturating_sub(low)
            }
            Table::Map(map) => {
                let mut segments = map.tokens();
                segments.seek(0, (start as u32).saturating_sub(1));
                let position = |segment: &Token| u64::from(segment.get_dst_col());
                let mut own = segments.take_while(|it| code.range().contains(&position(it)));
                let first = own.next()?;
                // The function may start with code that was inlined from another file.
                let declared = name.and_then(|name| {
                    std::iter::once(first).chain(own).find(|it| is_in_named_file(it, name))
                });
                position(&declared.unwrap_or(first)) - start
            }
        };
        Some(Place { column: 0, ..self.frames(code, first as u32).last()?.place })
    }
}

/// AssemblyScript names the function `run` of `assembly/index.ts` as `assembly/index/run`.
fn is_in_named_file(segment: &Token, function: &str) -> bool {
    let stem = segment.get_source().and_then(|file| file.strip_suffix(".ts"));
    stem.and_then(|stem| function.strip_prefix(stem)).is_some_and(|rest| rest.starts_with('/'))
}

fn resolved(file: &str, known: &mut HashMap<String, Ustr>, origin: &Origin) -> Ustr {
    let earlier = known.get(file).copied();
    earlier.unwrap_or_else(|| *known.entry(file.to_owned()).or_insert(origin.resolve(file.into())))
}

/// The function at an address, and not one that was inlined into it.
fn outermost<'c, 'a>(
    context: &'c Dwarf<'a>,
    address: u64,
) -> Option<addr2line::Frame<'c, EndianSlice<'a, LittleEndian>>> {
    let mut frames = context.find_frames(address).skip_all_loads().ok()?;
    std::iter::from_fn(|| frames.next().ok()?).last()
}

/// The file and the line that declare the function at an address.
fn declared(context: &Dwarf, address: u64) -> Option<(String, u32)> {
    let unit = context.find_dwarf_and_unit(address).skip_all_loads()?;
    let outermost = outermost(context, address)?;
    // A method, or a function that is also inlined, leaves what is the same to another entry.
    let entries = std::iter::successors(unit.entry(outermost.dw_die_offset?).ok(), |entry| {
        let links = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
        match links.into_iter().find_map(|link| entry.attr_value(link))? {
            AttributeValue::UnitRef(offset) => unit.entry(offset).ok(),
            _ => None,
        }
    });
    let value =
        |name| entries.clone().take(LINKED_ENTRIES).find_map(|entry| entry.attr_value(name));
    let line =
        value(gimli::DW_AT_decl_line)?.udata_value()?.try_into().ok().filter(|it| *it > 0)?;
    let AttributeValue::FileIndex(index) = value(gimli::DW_AT_decl_file)? else { return None };
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    let text = |name| Some(unit.attr_string(name).ok()?.to_string_lossy().into_owned());
    let root = unit.comp_dir.map(|folder| folder.to_string_lossy().into_owned());
    // Folder 0 is the compilation's own.
    let folder = file.directory(header).filter(|_| file.directory_index() > 0).and_then(text);
    let path: PathBuf = [root, folder, text(file.path_name())].into_iter().flatten().collect();
    Some((path.to_string_lossy().into_owned(), line))
}

/// The map that the module names, or else the one named after it, as `perfsite export` may write.
pub fn fitting_source_map(
    module: &Module,
    disk: &Path,
) -> Result<Option<(PathBuf, sourcemap::SourceMap)>, String> {
    let beside = Some(disk.with_added_extension("map"))
        .filter(|path| path.is_file() && module.ordinal.is_none());
    let absent =
        "its source map is not beside it, and perfsite follows no address; copy the map there";
    let mut refusal = module.custom.contains_key(SOURCE_MAP).then(|| absent.to_owned());
    for path in named_file(module, SOURCE_MAP, disk).into_iter().chain(beside) {
        match source_map(module, &path) {
            Ok(map) => return Ok(Some((path, map))),
            Err(reason) => refusal = Some(reason),
        }
    }
    refusal.map_or(Ok(None), Err)
}

fn source_map(module: &Module, path: &Path) -> Result<sourcemap::SourceMap, String> {
    let name = path.file_name().unwrap_or_default().display();
    let unreadable = |error: &dyn std::fmt::Display| {
        format!("its source map {name} cannot be read ({error}); write it again")
    };
    let bytes = reads::open(path)
        .and_then(|file| open::read_whole(text::decode(file)))
        .map_err(|error| unreadable(&error))?;
    // The module may name any file, so the parser's error, which quotes it, is not shown.
    let Ok(DecodedMap::Regular(map)) = sourcemap::decode_slice(&bytes) else {
        return Err(unreadable(&"it is faulty, or is not a plain source map"));
    };
    if !fits(&map, module) {
        return Err(format!(
            "its source map {name} does not match its code. A section added before the code moves every position; \
             add hints with `perfsite export --format wasm`, which adjusts the map"
        ));
    }
    Ok(map)
}

/// Whether nearly all of a sample of the map's segments start an instruction or border a function.
fn fits(map: &sourcemap::SourceMap, module: &Module) -> bool {
    let step = (map.get_token_count() as usize).div_ceil(SEGMENTS_TRIED).max(1);
    let is_good = |position: u64| {
        let Some(code) =
            module.bodies.get(module.bodies.partition_point(|code| code.range().end < position))
        else {
            return module.is_cut;
        };
        match position.checked_sub(code.range().start) {
            // The size that comes before a body takes up to five bytes.
            None => code.range().start - position <= 5,
            Some(offset) => {
                let offset = offset as u32;
                offset == 0
                    || position == code.range().end
                    || Body::walk(code, [offset].into_iter()).at(offset).is_some()
            }
        }
    };
    let verdicts: Vec<bool> = map
        .tokens()
        .step_by(step)
        .map(|segment| is_good(u64::from(segment.get_dst_col())))
        .collect();
    10 * verdicts.iter().filter(|is_good| !**is_good).count() <= verdicts.len()
}
