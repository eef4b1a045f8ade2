//! An AMD code object: an ELF file whose note describes its kernels in MessagePack.

use foldhash::HashMap;
use gimli::{EndianSlice, LittleEndian};
use itertools::Itertools;
use object::{Object, ObjectKind, ObjectSection, ObjectSymbol};
use serde::Deserialize;
use ustr::Ustr;
use xxhash_rust::xxh3::xxh3_64;

use super::Reading;
use super::code_map::{CodeMap, Stretch};
use super::image::Elf;
use super::image::{Flaw, number};
use super::listings;
use super::users_lines::UsersLines;
use crate::model::{Amount, Assembly, Metric, Place, Quality, Routine, Width, Work};
use crate::read::gpu::code::{Function, Position};
use crate::support::limits;

const MACHINE: u64 = 224;
const METADATA_NOTE: u32 = 32;
/// Where a kernel's descriptor has the register `COMPUTE_PGM_RSRC1`, and two of its fields.
const RESOURCES_OFFSET: u64 = 48;
const VECTOR_BLOCKS: u64 = 0x3f;
const WGP_MODE: u64 = 1 << 29;

type Lines<'b> = addr2line::Context<EndianSlice<'b, LittleEndian>>;

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.kernels")]
    kernels: Vec<Kernel>,
    /// Such as `amdgcn-amd-amdhsa--gfx90a:xnack-`. Code objects before version 4 lack it.
    #[serde(rename = "amdhsa.target")]
    target: String,
}

#[derive(Deserialize)]
struct Kernel {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".vgpr_count")]
    vector_registers: u64,
    #[serde(rename = ".agpr_count")]
    accumulator_registers: Option<u64>,
    #[serde(rename = ".sgpr_count")]
    scalar_registers: u64,
    #[serde(rename = ".vgpr_spill_count")]
    vector_spills: Option<u64>,
    #[serde(rename = ".sgpr_spill_count")]
    scalar_spills: Option<u64>,
    #[serde(rename = ".private_segment_fixed_size")]
    scratch_bytes: u64,
    #[serde(rename = ".group_segment_fixed_size")]
    shared_bytes: u64,
    #[serde(rename = ".kernarg_segment_size")]
    parameter_bytes: u64,
    #[serde(rename = ".max_flat_workgroup_size")]
    launch_bound: Option<u64>,
    #[serde(rename = ".reqd_workgroup_size")]
    exact_size: Option<serde::de::IgnoredAny>,
    #[serde(rename = ".wavefront_size")]
    wave_size: u64,
    #[serde(rename = ".uses_dynamic_stack")]
    has_dynamic_stack: Option<bool>,
}

pub fn is_start(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x7fELF") && number(bytes, 18, 2) == Ok(MACHINE)
}

pub fn read(bytes: &[u8], reading: &Reading) -> Result<Vec<Routine>, Flaw> {
    let file = Elf::parse(bytes).map_err(|_| Flaw::Damaged)?;
    let symbols = file.symbols().chain(file.dynamic_symbols());
    let symbols: HashMap<_, _> = symbols.filter_map(|it| Some((it.name().ok()?, it))).collect();
    let lines = lines(&file);
    let mut routines = Vec::new();
    for note in notes(&file, bytes)? {
        let Metadata { kernels, target } =
            rmp_serde::from_slice(note).map_err(|_| Flaw::UnknownLayout)?;
        let target = Ustr::from(&target[target.find("gfx").ok_or(Flaw::UnknownLayout)?..]);
        let mut functions = reading.texts.functions(Assembly::Amd, &target, bytes);
        for kernel in kernels {
            let symbol = symbols.get(kernel.name.as_str());
            let digest = symbol.and_then(|symbol| code_of(symbol, &file)).map(xxh3_64);
            let mut routine = reading.routine(&kernel.name, target, true, digest);
            kernel.set_figures(&mut routine);
            let descriptor = symbols.get(format!("{}.kd", kernel.name).as_str());
            let descriptor = descriptor.and_then(|symbol| code_of(symbol, &file));
            if let Some(Ok(resources)) = descriptor.map(|it| number(it, RESOURCES_OFFSET, 4)) {
                kernel.set_reservation(resources, &target, &mut routine);
            }
            if let Some((address, size)) = symbol.map(|it| (it.address(), it.size())) {
                let map = lines
                    .as_ref()
                    .and_then(|lines| code_map(lines, address, size, reading))
                    .unwrap_or_default();
                routine.metrics.set_exact(Metric::CodeBytes, size);
                routine.place = map.start();
                routine.trees.extend(
                    map.chart(&routine, Width::CodeBytes, size, |bytes| bytes.end - bytes.start),
                );
                if let Some(function) = functions.remove(&kernel.name) {
                    let no_files = HashMap::default();
                    let mut lines =
                        UsersLines::new(&map, &no_files, &reading.inlined, reading.origin);
                    add_code(&mut routine, function, size, &mut lines);
                }
            }
            routines.push(routine);
        }
    }
    Ok(routines)
}

/// A code object counts the registers that were spilled. Only the text says where that happens.
fn add_code(kernel: &mut Routine, mut function: Function, size: u64, lines: &mut UsersLines) {
    // A disassembler also prints the padding after a function.
    function
        .statements
        .retain(|it| !matches!(it.position, Position::Offset(offset) if offset >= size));
    let is_guess = !function.marks_spills && kernel.metrics.value(Metric::VectorSpills) > Some(0.0);
    if !function.marks_spills && !is_guess {
        function
            .statements
            .iter_mut()
            .for_each(|it| _ = it.work.take_if(|work| *work == Work::Spill));
    }
    listings::add(kernel, Assembly::Amd, function, lines);
    let spills = kernel.kernel_code().iter().flat_map(|code| code.spills());
    let places = spills.map(|spill| spill.place).collect_vec();
    let quality = if is_guess { Quality::Estimated } else { Quality::Exact };
    kernel
        .metrics
        .set(Metric::SpillInstructions, Amount { quality, ..Amount::count(places.len() as u64) });
    listings::count_spills_in_loops(kernel, quality);
    listings::add_spill_remarks(kernel, places.into_iter().flatten());
}

fn code_of<'b>(symbol: &impl ObjectSymbol<'b>, file: &Elf<'b>) -> Option<&'b [u8]> {
    let section = file.section_by_index(symbol.section_index()?).ok()?;
    section.data_range(symbol.address(), symbol.size()).ok()?.filter(|code| !code.is_empty())
}

/// A link of several parts leaves a note for each.
fn notes<'b>(file: &Elf<'b>, bytes: &'b [u8]) -> Result<Vec<&'b [u8]>, Flaw> {
    use object::read::elf::SectionHeader;
    let mut found = Vec::new();
    for section in file.elf_section_table().iter() {
        let notes = section.notes(object::LittleEndian, bytes).map_err(|_| Flaw::Damaged)?;
        let notes = notes.into_iter().flat_map(|notes| notes.map_while(Result::ok));
        let ours = notes.filter(|it| {
            it.name() == b"AMDGPU" && it.n_type(object::LittleEndian).0 == METADATA_NOTE
        });
        found.extend(ours.map(|note| note.desc()));
    }
    if found.is_empty() { Err(Flaw::UnknownLayout) } else { Ok(found) }
}

impl Kernel {
    /// The compiler keeps a kernel to fewer waves by reserving registers that it does not use.
    fn set_reservation(&self, resources: u64, target: &str, routine: &mut Routine) {
        let starts_with = |starts: &[&str]| starts.iter().any(|start| target.starts_with(start));
        let block = match self.wave_size {
            _ if starts_with(&["gfx125"]) => 16,
            32 => 8,
            _ if starts_with(&["gfx90a", "gfx94", "gfx95", "gfx9-4"]) => 8,
            _ => 4,
        };
        let reserved = ((resources & VECTOR_BLOCKS) + 1) * block;
        if reserved > self.vector_registers.max(1).div_ceil(block).saturating_mul(block) {
            routine.metrics.set_exact(Metric::ReservedVectorRegisters, reserved);
        }
        if starts_with(&["gfx1"]) && !starts_with(&["gfx125"]) && resources & WGP_MODE == 0 {
            routine.metrics.set_exact(Metric::CuMode, 1);
        }
    }

    fn set_figures(&self, routine: &mut Routine) {
        let figures = [
            (Metric::VectorRegisters, Some(self.vector_registers)),
            (Metric::AccumulatorRegisters, self.accumulator_registers),
            (Metric::ScalarRegisters, Some(self.scalar_registers)),
            (Metric::VectorSpills, self.vector_spills),
            (Metric::ScalarSpills, self.scalar_spills),
            (Metric::ScratchBytes, Some(self.scratch_bytes)),
            (Metric::DynamicStack, self.has_dynamic_stack.map(u64::from)),
            (Metric::LdsBytes, Some(self.shared_bytes)),
            (Metric::ParameterBytes, Some(self.parameter_bytes)),
            (Metric::LeastWorkGroup, self.launch_bound.filter(|_| self.exact_size.is_some())),
            (Metric::MostWorkGroup, self.launch_bound),
            (Metric::WaveSize, Some(self.wave_size)),
        ];
        routine.metrics.set_known(figures);
        if self.has_dynamic_stack == Some(true) {
            let fixed = Metric::ScratchBytes.exact(self.scratch_bytes);
            routine
                .metrics
                .set(Metric::ScratchBytes, Amount { quality: Quality::AtLeast, ..fixed });
        }
    }
}

/// An object that is not linked has its addresses in relocations, and gets no lines.
fn lines<'b>(file: &Elf<'b>) -> Option<Lines<'b>> {
    let section = |id: gimli::SectionId| {
        let bytes = file.section_by_name(id.name()).and_then(|section| section.data().ok());
        Ok::<_, gimli::Error>(EndianSlice::new(bytes.unwrap_or_default(), LittleEndian))
    };
    let is_linked = file.kind() != ObjectKind::Relocatable;
    is_linked.then(|| Lines::from_dwarf(gimli::Dwarf::load(section).ok()?).ok())?
}

fn code_map(lines: &Lines, address: u64, size: u64, reading: &Reading) -> Option<CodeMap> {
    let mut map = CodeMap::default();
    for (start, length, _) in lines.find_location_range(address, address.checked_add(size)?).ok()? {
        let mut frames = lines.find_frames(start).skip_all_loads().ok()?;
        let frames = std::iter::from_fn(|| frames.next().ok()?).take(limits::INLINED_FRAMES);
        let levels = frames.filter_map(|frame| {
            let location = frame.location?;
            let line = location.line.filter(|line| *line > 0)?;
            let name =
                frame.function.and_then(|it| it.raw_name().ok().map(|name| Ustr::from(&name)));
            Some((
                name,
                Place { file: reading.origin.resolve(location.file?.into()), line, column: 0 },
            ))
        });
        let mut levels: Vec<_> = levels.collect();
        levels.reverse();
        if let (Some(own), Some(offset)) = (levels.first_mut(), start.checked_sub(address)) {
            own.0 = None;
            map.0.push(Stretch {
                bytes: offset..offset.saturating_add(length).min(size).max(offset),
                levels,
            });
        }
    }
    Some(map)
}
