//! A cubin's line table. It is DWARF's, with one sequence for each function and an opcode of NVIDIA's
//! own for inlined calls.

use std::path::Path;

use foldhash::HashMap;
use gimli::{
    DebugLine, DebugLineOffset, EndianSlice, LineInstruction, LineProgramHeader, LineRow,
    LittleEndian, Reader,
};
use object::{Object, ObjectSection, RelocationTarget};
use ustr::Ustr;

use super::Reading;
use super::code_map::{CodeMap, Level, Stretch};
use super::image::Elf;
use super::image::number;
use crate::model::Place;
use crate::support::{limits, paths};

/// Its operands are the row of the call, counted from 1 in the sequence, and the callee's name.
const INLINED_CALL: gimli::DwLne = gimli::DwLne(0x90);

type Slice<'b> = EndianSlice<'b, LittleEndian>;

#[derive(Default)]
pub struct Table {
    /// By the index of a function's symbol.
    pub maps: HashMap<usize, CodeMap>,
    /// The report's path for each recorded one.
    pub files: HashMap<Ustr, Ustr>,
}

/// What cannot be read is left out.
pub fn read(file: &Elf, reading: &Reading) -> Table {
    let mut read = Table::default();
    let Some(table) = with_symbols(file) else { return read };
    let names =
        file.section_by_name(".debug_str").and_then(|it| it.data().ok()).unwrap_or_default();
    let (lines, mut offset) = (DebugLine::new(&table, LittleEndian), 0);
    while let Ok(program) = lines.program(DebugLineOffset(offset), 8, None, None) {
        let header = program.header().clone();
        // The header ends with where this table's names start.
        let names_start = number(&table, (offset + 6 + header.header_length()) as u64, 4);
        let names = names_start.ok().and_then(|start| names.get(start as usize..)).unwrap_or(names);
        let (recorded, resolved): (Vec<_>, Vec<_>) = files(&header, reading).into_iter().unzip();
        add_sequences(program, &resolved, names, &mut read.maps);
        read.files.extend(recorded.into_iter().zip(resolved));
        offset += 4 + header.unit_length();
    }
    read
}

/// Every sequence starts at 0, and only a relocation says whose it is. This puts the index of that
/// symbol in the upper half of the address.
fn with_symbols(file: &Elf) -> Option<Vec<u8>> {
    let section = file.section_by_name(".debug_line")?;
    let mut table = section.data().ok()?.to_vec();
    for (offset, relocation) in section.relocations() {
        let RelocationTarget::Symbol(symbol) = relocation.target() else { continue };
        let before = table.get((offset as usize).checked_sub(3)?..offset as usize)?;
        if before == [0, 9, gimli::DW_LNE_set_address.0] {
            let address = (symbol.0 as u64) << 32 | u64::from(relocation.addend() as u32);
            table.get_mut(offset as usize..)?.get_mut(..8)?.copy_from_slice(&address.to_le_bytes());
        }
    }
    Some(table)
}

/// As recorded and as resolved, in the order of their numbers, from 1.
fn files(header: &LineProgramHeader<Slice>, reading: &Reading) -> Vec<(Ustr, Ustr)> {
    let text = |value| match value {
        Some(gimli::AttributeValue::String(text)) => Slice::to_string_lossy(&text).into_owned(),
        _ => String::new(),
    };
    let files = header.file_names().iter();
    files
        .map(|file| {
            let path = Path::new(&text(file.directory(header))).join(text(Some(file.path_name())));
            let recorded = paths::with_slashes(&path).into();
            (recorded, reading.source(recorded, file.size()))
        })
        .collect()
}

fn add_sequences(
    mut program: gimli::IncompleteLineProgram<Slice>,
    files: &[Ustr],
    names: &[u8],
    maps: &mut HashMap<usize, CodeMap>,
) {
    let header = program.header().clone();
    let (mut instructions, mut row) = (header.instructions(), LineRow::new(&header));
    let mut rows: Vec<(u64, Vec<Level>)> = Vec::new();
    let mut inlined: Option<(usize, Ustr)> = None;
    while let Ok(Some(instruction)) = instructions.next_instruction(&header) {
        if let LineInstruction::UnknownExtended(INLINED_CALL, operands) = instruction {
            inlined = inlined_call(operands, names);
        }
        if row.execute(instruction, &mut program) != Ok(true) {
            continue;
        }
        let (symbol, offset) = ((row.address() >> 32) as usize, u64::from(row.address() as u32));
        if let Some((start, levels)) =
            rows.last().filter(|(start, levels)| *start < offset && !levels.is_empty())
        {
            maps.entry(symbol)
                .or_default()
                .0
                .push(Stretch { bytes: *start..offset, levels: levels.clone() });
        }
        let file = (row.file_index() as usize).checked_sub(1).and_then(|index| files.get(index));
        let place = file.zip(row.line()).map(|(&file, line)| Place {
            file,
            line: line.get() as u32,
            column: 0,
        });
        let outer =
            inlined.and_then(|(call, _)| rows.get(call)).map_or(&[][..], |(_, levels)| levels);
        let outer = outer.iter().copied().take(limits::INLINED_FRAMES);
        let levels =
            outer.chain(place.map(|place| (inlined.map(|(_, name)| name), place))).collect();
        rows.push((offset, levels));
        if row.end_sequence() {
            (rows, inlined) = (Vec::new(), None);
        }
        row.reset(&header);
    }
}

/// The index of the call's row, and the callee. `None` where the function's own code goes on.
fn inlined_call(mut operands: Slice, names: &[u8]) -> Option<(usize, Ustr)> {
    let call = (operands.read_uleb128().ok()? as usize).checked_sub(1)?;
    let name = names.get(operands.read_uleb128().ok()? as usize..)?;
    let name =
        std::ffi::CStr::from_bytes_until_nul(name.get(..limits::SYMBOL_BYTES).unwrap_or(name))
            .ok()?;
    Some((call, name.to_str().ok()?.into()))
}
