//! The parts of a binary besides its debug information: symbols, code and the ways between them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use foldhash::HashMap;
use itertools::Itertools;
use object::{
    Architecture, BinaryFormat, FileKind, Object, ObjectKind, ObjectSection, ObjectSegment,
    ObjectSymbol, ObjectSymbolTable, RelocationTarget, SymbolKind,
};
use ustr::Ustr;

use crate::model::{ProblemKind, without_unit_hash};

#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    pub name: Ustr,
    pub address: u64,
    pub end: u64,
}

/// Why a file gives no program, with the way out.
pub struct Refusal {
    pub kind: ProblemKind,
    pub reason: String,
}

/// What a slot of the global offset table holds once the program is loaded.
enum Slot {
    Address(u64),
    Import(Ustr),
}

pub struct Program<'b> {
    pub architecture: Architecture,
    /// The ELF build id or the Mach-O UUID.
    pub id: Option<Vec<u8>>,
    /// The name of a separate debug file, and its checksum.
    pub debug_link: Option<(&'b [u8], u32)>,
    pub has_own_dwarf: bool,
    /// The lowest address of the loaded image.
    pub base: u64,
    /// By address. Aliases are adjacent, with the name to show first.
    symbols: Vec<Symbol>,
    /// Each segment's address, its offset in the file, and its bytes.
    segments: Vec<(u64, u64, &'b [u8])>,
    slots: HashMap<u64, Slot>,
}

pub fn has_magic(path: &Path) -> bool {
    let mut start = [0; 16];
    let kind = File::open(path)
        .and_then(|mut file| file.read_exact(&mut start))
        .map(|()| FileKind::parse(&start[..]));
    matches!(
        kind,
        Ok(Ok(FileKind::Elf32 | FileKind::Elf64 | FileKind::MachO64 | FileKind::MachOFat32))
    )
}

impl<'b> Program<'b> {
    pub fn parse(bytes: &'b [u8]) -> Result<Self, Refusal> {
        let skipped =
            |reason: &str| Err(Refusal { kind: ProblemKind::Skipped, reason: reason.to_owned() });
        if matches!(FileKind::parse(bytes), Ok(FileKind::MachOFat32 | FileKind::MachOFat64)) {
            return skipped(
                "is a universal binary; take out the architecture that ran with `lipo -thin`",
            );
        }
        let file = object::File::parse(bytes).map_err(|error| Refusal {
            kind: ProblemKind::Damaged,
            reason: format!("is damaged or cut short ({error}); link it again"),
        })?;
        if file.kind() == ObjectKind::Relocatable {
            return skipped(
                "is an object file, whose addresses are not final; name the program that it is linked into",
            );
        }
        let segments = file.segments().filter_map(|segment| {
            Some((
                segment.address(),
                segment.file_range().0,
                segment.data().ok().filter(|data| !data.is_empty())?,
            ))
        });
        let segments = segments.collect_vec();
        let lowest =
            segments.iter().map(|(address, offset, _)| address.saturating_sub(*offset)).min();
        let mut program = Program {
            architecture: file.architecture(),
            id: id(&file),
            debug_link: file.gnu_debuglink().ok().flatten(),
            has_own_dwarf: file.has_debug_symbols(),
            base: if file.format() == BinaryFormat::Elf {
                lowest.unwrap_or(0)
            } else {
                image_base(&file, lowest)
            },
            symbols: Vec::new(),
            segments,
            slots: slots(&file),
        };
        program.add_symbols(&file);
        Ok(program)
    }

    /// The id alone, which is quicker. The outer `None` is for a file that cannot be parsed.
    pub fn id_of(bytes: &[u8]) -> Option<Option<Vec<u8>>> {
        object::File::parse(bytes).ok().map(|file| id(&file))
    }

    /// A stripped program gets most of its symbols from its debug file.
    pub fn add_symbols(&mut self, file: &object::File) {
        let defined = file.symbols().chain(file.dynamic_symbols());
        let defined =
            defined.filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition());
        self.symbols.extend(defined.filter_map(|symbol| {
            let name = symbol.name().ok()?;
            let name =
                if file.format() == BinaryFormat::MachO { name.strip_prefix('_')? } else { name };
            let section = file.section_by_index(symbol.section_index()?).ok()?;
            // Mach-O and hand-written assembly give no sizes. The next symbol then ends the function.
            let end = match symbol.size() {
                0 => section.address().checked_add(section.size())?,
                size => symbol.address().checked_add(size)?,
            };
            Some(Symbol { name: without_unit_hash(name.into()), address: symbol.address(), end })
        }));
        self.symbols.retain(|symbol| symbol.address < symbol.end);
        self.prefer_names(|_| false);
        self.symbols.dedup_by_key(|symbol| (symbol.address, symbol.name));
        let mut next = u64::MAX;
        for aliases in self.symbols.chunk_by_mut(|a, b| a.address == b.address).rev() {
            let end = aliases.iter().map(|symbol| symbol.end).fold(next, u64::min);
            aliases.iter_mut().for_each(|symbol| symbol.end = end);
            next = aliases[0].address;
        }
    }

    /// Of several names for one function, shows one that `is_known`, or else the plainest.
    pub fn prefer_names(&mut self, is_known: impl Fn(Ustr) -> bool) {
        // Compilers define a constructor's base variant, `C2`, and make `C1` its alias.
        self.symbols.sort_by_cached_key(|symbol| {
            let name = symbol.name;
            (symbol.address, !is_known(name), name.len(), std::cmp::Reverse(name))
        });
    }

    /// Every name, aliases included.
    pub fn symbols(&self) -> &[Symbol] {
        &self.symbols
    }

    /// Every function once.
    pub fn functions(&self) -> impl Iterator<Item = Symbol> {
        self.symbols.chunk_by(|a, b| a.address == b.address).map(|aliases| aliases[0])
    }

    pub fn aliases_of(&self, function: Symbol) -> impl Iterator<Item = Ustr> {
        let first = self.symbols.partition_point(|symbol| symbol.address < function.address);
        let there =
            self.symbols[first..].iter().take_while(move |it| it.address == function.address);
        // GCC's `f.localalias` and a version such as `f@@V1` are only other spellings of a function.
        let is_spelling = |name: &Ustr| name.contains(".localalias") || name.contains('@');
        there
            .map(|symbol| symbol.name)
            .filter(move |name| *name != function.name && !is_spelling(name))
    }

    pub fn function_at(&self, address: u64) -> Option<Symbol> {
        let after = self.symbols.partition_point(|symbol| symbol.address <= address);
        let start = self.symbols[..after].last().filter(|symbol| address < symbol.end)?.address;
        Some(self.symbols[self.symbols.partition_point(|symbol| symbol.address < start)])
    }

    pub fn address_of_offset(&self, offset: u64) -> Option<u64> {
        self.segments.iter().find_map(|&(address, start, bytes)| {
            address.checked_add(
                offset.checked_sub(start).filter(|within| *within < bytes.len() as u64)?,
            )
        })
    }

    /// From an address to the end of its segment. Empty if nothing is there.
    pub fn bytes_from(&self, address: u64) -> &'b [u8] {
        let mut rests = self.segments.iter().filter_map(|&(start, _, bytes)| {
            bytes.get(usize::try_from(address.checked_sub(start)?).ok()?..)
        });
        rests.find(|rest| !rest.is_empty()).unwrap_or_default()
    }

    pub fn code_of(&self, function: Symbol) -> Option<&'b [u8]> {
        self.bytes_from(function.address)
            .get(..usize::try_from(function.end - function.address).ok()?)
    }

    pub fn function_starting_at(&self, address: u64) -> Option<Ustr> {
        self.function_at(address)
            .filter(|symbol| symbol.address == address)
            .map(|symbol| symbol.name)
    }

    /// The symbols that the loader looks up for it.
    pub fn imports(&self) -> impl Iterator<Item = Ustr> {
        self.slots.values().filter_map(|slot| match slot {
            Slot::Import(name) => Some(*name),
            Slot::Address(_) => None,
        })
    }

    pub fn is_slot(&self, address: u64) -> bool {
        self.slots.contains_key(&address)
    }

    /// The function that a call through a slot of the global offset table reaches.
    pub fn function_in_slot(&self, slot: u64) -> Option<Ustr> {
        match self.slots.get(&slot)? {
            Slot::Address(address) => self.function_starting_at(*address),
            Slot::Import(name) => Some(*name),
        }
    }
}

fn id(file: &object::File) -> Option<Vec<u8>> {
    let uuid = || file.mach_uuid().ok().flatten().map(Vec::from);
    file.build_id().ok().flatten().map(Vec::from).or_else(uuid)
}

/// PE states its base. Mach-O's is that of its first segment with any bytes.
fn image_base(file: &object::File, lowest: Option<u64>) -> u64 {
    match file.relative_address_base() {
        0 => lowest.unwrap_or(0),
        stated => stated,
    }
}

fn slots(file: &object::File) -> HashMap<u64, Slot> {
    let imports = file.dynamic_symbol_table();
    let slots =
        file.dynamic_relocations().into_iter().flatten().filter_map(|(slot, relocation)| {
            let content = match relocation.target() {
                RelocationTarget::Symbol(index) => {
                    Slot::Import(imports.as_ref()?.symbol_by_index(index).ok()?.name().ok()?.into())
                }
                _ => Slot::Address(relocation.addend() as u64),
            };
            Some((slot, content))
        });
    slots.collect()
}
