//! A cubin: the ELF file with the code for one of NVIDIA's architectures.

use std::ops::Range;
use std::sync::atomic::Ordering;

use foldhash::HashMap;
use itertools::Itertools;
use object::read::elf::{ElfSection64, ElfSymbol64};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationTarget, SymbolKind};
use ustr::Ustr;
use xxhash_rust::xxh3::Xxh3;

use super::code_map::CodeMap;
use super::cubin_info::{self as info, Attributes};
use super::image::{Elf, Flaw, number};
use super::listings;
use super::users_lines::UsersLines;
use super::{Reading, cubin_lines};
use crate::model::{Amount, Assembly, Measure, Metric, Routine, Width, Work};
use crate::read::gpu::code::{self, Function, Position};

type Section<'b, 'f> = ElfSection64<'b, 'f, LittleEndian>;
type Symbol<'b, 'f> = ElfSymbol64<'b, 'f, LittleEndian>;

const MACHINE: u64 = 190;
const RELOCATABLE: u64 = 1;
const IS_KERNEL: u8 = 0x10;
const UNKNOWN_STACK: u64 = u32::MAX as u64;
/// From sm_90 on, a kernel's shared memory includes what the system reserves for each block.
pub const RESERVED_SHARED_BYTES: u64 = 1024;
/// The earliest toolkit that is known to mark spills.
const MARKS_SPILLS: u64 = 129;
/// The length of the marks has 16 bits, so ptxas loses them by this many at a time.
const MARKS_LOST_AT_ONCE: usize = 8192;
/// The limit of a kernel that has none of its own.
const MOST_REGISTERS: u64 = 255;
/// The low 12 bits of `STL` and `LDL`, from sm_70 on.
const STACK_OPCODES: [u64; 2] = [0x387, 0x983];

pub fn is_start(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x7fELF") && number(bytes, 18, 2) == Ok(MACHINE)
}

struct Cubin<'b, 'f> {
    sections: HashMap<&'b str, Section<'b, 'f>>,
    architecture: u64,
    /// By an attribute's kind and a symbol's index.
    figures: HashMap<(u8, u64), u64>,
    reserves_shared: bool,
    has_barriers_in_flags: bool,
    /// Its PTX shows that the stack holds nothing but spills.
    has_no_local_variables: bool,
}

pub fn read(bytes: &[u8], suffix: Option<&str>, reading: &Reading) -> Result<Vec<Routine>, Flaw> {
    if !is_start(bytes) {
        return Err(Flaw::UnknownLayout);
    }
    let (abi, flags) = (number(bytes, 8, 1)?, number(bytes, 48, 4)?);
    let (architecture, is_for_one) = match abi {
        7 => (flags & 0xff, flags & 0x800 != 0),
        8 => (flags >> 8 & 0xff, flags & 0x8 != 0),
        _ => return Err(Flaw::UnknownLayout),
    };
    let file = Elf::parse(bytes).map_err(|_| Flaw::Damaged)?;
    let is_unlinked = number(bytes, 16, 2)? == RELOCATABLE;
    // CUDA 12.4 reserves shared memory on sm_90 too, but has no such symbol.
    let has_reserved_symbol = file.symbol_by_name(".nv.reservedSmem.offset0").is_some();
    let mut cubin = Cubin {
        sections: file
            .sections()
            .filter_map(|section| Some((section.name().ok()?, section)))
            .collect(),
        architecture,
        figures: HashMap::default(),
        reserves_shared: !is_unlinked && (architecture == 90 || has_reserved_symbol),
        has_barriers_in_flags: abi == 7,
        has_no_local_variables: false,
    };
    let attributes = cubin.attributes(".nv.info")?;
    for kind in [info::REGISTERS, info::FRAME_BYTES, info::STACK_BYTES] {
        let pairs = attributes.all(kind).filter_map(|pair| pair.iter().copied().collect_tuple());
        cubin.figures.extend(pairs.map(|(symbol, figure)| ((kind, symbol), figure)));
    }
    let is_for_one = is_for_one
        || cubin.attributes(".nv.compat")?.first(info::IS_FOR_ONE_ARCHITECTURE) == Some(1);
    let target = Ustr::from(&format!(
        "sm_{architecture}{}",
        suffix.unwrap_or(if is_for_one { "a" } else { "" })
    ));

    let functions = file.symbols().filter(|it| it.kind() == SymbolKind::Text && it.is_definition());
    let (inner, outer): (Vec<_>, Vec<_>) =
        functions.partition(|it| it.name().is_ok_and(|name| name.starts_with('$')));
    let inner = inner.into_iter().into_group_map_by(|symbol| symbol.section_index());
    let mut table = cubin_lines::read(&file, reading);
    let ptx = reading.texts.text(Assembly::Ptx, &target, bytes);
    cubin.has_no_local_variables =
        reading.is_tritons && ptx.is_some_and(|it| !it.contains("__local_depot"));
    let own_ptx = cubin.sections.get(".nv_debug_ptx_txt").and_then(|it| it.data().ok());
    let least_blocks: HashMap<_, _> =
        code::least_blocks(own_ptx.or(ptx.map(str::as_bytes)).unwrap_or_default()).collect();
    let mut texts =
        [Assembly::Sass, Assembly::Ptx].map(|it| (it, reading.texts.functions(it, &target, bytes)));

    let routines = outer.iter().map(|symbol| {
        let name = symbol.name().map_err(|_| Flaw::Damaged)?;
        let is_kernel = symbol.elf_symbol().st_other.0 & IS_KERNEL != 0;
        let mut routine = reading.routine(name, target, is_kernel, cubin.digest(name, &file));
        let mut map = table.maps.remove(&symbol.index().0).unwrap_or_default();
        let callees =
            name_callees(&mut map, inner.get(&symbol.section_index()).map_or(&[], Vec::as_slice));
        routine.gpu_mut().into_iter().for_each(|gpu| gpu.inner_callees.clone_from(&callees));
        let spills = cubin.describe(&mut routine, name, symbol.index().0 as u64, &map, reading)?;
        if let Some(blocks) = least_blocks.get(name) {
            routine.metrics.set_exact(Metric::LeastBlocks, *blocks);
        }

        let mut lines = UsersLines::new(&map, &table.files, &reading.inlined, reading.origin);
        for (assembly, functions) in &mut texts {
            if let Some(function) = functions.remove(name) {
                listings::add(&mut routine, *assembly, with_spills(function, &spills), &mut lines);
            }
        }
        if let Some(all) = routine.metrics.get(Metric::SpillInstructions) {
            listings::count_spills_in_loops(&mut routine, all.quality);
        }
        let spill_lines = spills.iter().filter_map(|offset| lines.at_offset(*offset));
        listings::add_spill_remarks(&mut routine, spill_lines);
        if is_unlinked && is_kernel {
            routine.mark_unlinked();
        }
        Ok(routine)
    });
    routines.collect()
}

/// `spills` are offsets, in order.
fn with_spills(mut function: Function, spills: &[u64]) -> Function {
    for statement in &mut function.statements {
        if matches!(statement.position, Position::Offset(it) if spills.binary_search(&it).is_ok()) {
            statement.work = Some(Work::Spill);
        }
    }
    function
}

/// A device function that was not inlined lies inside its kernel, as `$KERNEL$FUNCTION`.
fn name_callees(map: &mut CodeMap, callees: &[Symbol]) -> Vec<Ustr> {
    let mut names = Vec::new();
    for callee in callees {
        let name = callee.name().ok().and_then(|name| name.rsplit('$').next()).map(Ustr::from);
        let start = map.0.partition_point(|stretch| stretch.bytes.start < callee.address());
        let inside = map.0[start..]
            .iter_mut()
            .take_while(|it| it.bytes.start.saturating_sub(callee.address()) < callee.size());
        inside.filter_map(|stretch| stretch.levels.first_mut()).for_each(|level| level.0 = name);
        // The others are ptxas's own helpers, such as that for a division.
        names.extend(
            name.filter(|name| !name.starts_with("__cuda_") && !name.starts_with("__internal")),
        );
    }
    names
}

impl Cubin<'_, '_> {
    fn attributes(&self, section: &str) -> Result<Attributes, Flaw> {
        let bytes = self
            .sections
            .get(section)
            .map(|it| it.data())
            .transpose()
            .map_err(|_| Flaw::Damaged)?;
        Attributes::parse(bytes.unwrap_or_default())
    }

    /// Of a function's instructions, of the symbols that they refer to, and of the constants that
    /// the compiler has put in a bank of the function's own.
    fn digest(&self, name: &str, file: &Elf) -> Option<u64> {
        let code = self.sections.get(format!(".text.{name}").as_str())?;
        let mut hasher = Xxh3::new();
        hasher.update(code.data().ok()?);
        for (offset, relocation) in code.relocations() {
            if let RelocationTarget::Symbol(index) = relocation.target() {
                hasher.update(&offset.to_le_bytes());
                hasher.update(file.symbol_by_index(index).ok()?.name_bytes().ok()?);
            }
        }
        if let Some(constants) = self.sections.get(format!(".nv.constant2.{name}").as_str()) {
            hasher.update(constants.data().ok()?);
        }
        Some(hasher.digest())
    }

    /// Before sm_70 an instruction has 8 bytes, and every fourth is a control word.
    fn instructions(&self, bytes: Range<u64>) -> u64 {
        let before = |offset: u64| match self.architecture {
            70.. => offset / 16,
            _ => offset / 8 - (offset / 8).div_ceil(4),
        };
        before(bytes.end) - before(bytes.start)
    }

    /// The offsets of the instructions that use the stack.
    fn stack_accesses(&self, code: &Section) -> Option<Vec<u64>> {
        let bytes = code.data().ok().filter(|_| self.architecture >= 70)?;
        let uses_stack = |offset: &u64| {
            number(bytes, *offset, 2).is_ok_and(|it| STACK_OPCODES.contains(&(it & 0xfff)))
        };
        Some((0..bytes.len() as u64).step_by(16).filter(uses_stack).collect())
    }

    /// Returns the offsets of its spills, in order.
    fn describe(
        &self,
        routine: &mut Routine,
        name: &str,
        symbol: u64,
        map: &CodeMap,
        reading: &Reading,
    ) -> Result<Vec<u64>, Flaw> {
        let code =
            self.sections.get(format!(".text.{name}").as_str()).ok_or(Flaw::UnknownLayout)?;
        let own = self.attributes(&format!(".nv.info.{name}"))?;
        let figure = |kind| self.figures.get(&(kind, symbol)).copied();
        let stack = figure(info::STACK_BYTES).or(figure(info::FRAME_BYTES));
        let pairs = own.all(info::ANNOTATIONS).flat_map(|numbers| numbers.iter().tuples());
        let marked = pairs
            .filter(|(kind, _)| **kind == info::SPILL_OR_RELOAD)
            .map(|(_, offset)| *offset)
            .sorted()
            .collect_vec();
        // A device function also saves its caller's registers, and those stores have no mark.
        let marks_all =
            routine.kernel_evidence().is_some() && own.first(info::TOOLKIT) >= Some(MARKS_SPILLS);
        let is_complete = !marked.is_empty() || stack == Some(0) || marks_all;
        let on_stack = (stack != Some(0)).then(|| self.stack_accesses(code)).flatten();
        let has_lost_marks = is_complete
            && on_stack.as_ref().is_some_and(|all| all.len() >= marked.len() + MARKS_LOST_AT_ONCE);
        let spills = match (is_complete, has_lost_marks) {
            (true, false) => Some(marked),
            (true, true) => on_stack,
            // Older toolkits mark no spills.
            (false, _) => on_stack.filter(|_| self.has_no_local_variables),
        };
        reading.toolkit.fetch_max(own.first(info::TOOLKIT).unwrap_or(0), Ordering::Relaxed);

        let mut figures = vec![
            (Metric::StackBytes, stack.filter(|bytes| *bytes != UNKNOWN_STACK)),
            (Metric::DynamicStack, (stack == Some(UNKNOWN_STACK)).then_some(1)),
            (Metric::SpillInstructions, spills.as_ref().map(|it| it.len() as u64)),
            (Metric::Instructions, Some(self.instructions(0..code.size()))),
            (Metric::CodeBytes, Some(code.size())),
        ];
        if routine.kernel_evidence().is_some() {
            let shared =
                self.sections.get(format!(".nv.shared.{name}").as_str()).map_or(0, |it| it.size());
            let reserved = if self.reserves_shared { RESERVED_SHARED_BYTES } else { 0 };
            let in_flags = code.elf_section_header().sh_flags.get(LittleEndian).0 >> 20 & 0x1f;
            let barriers = own.first(info::BARRIERS).unwrap_or(if self.has_barriers_in_flags {
                in_flags
            } else {
                0
            });
            figures.extend([
                (Metric::Registers, Some(figure(info::REGISTERS).ok_or(Flaw::UnknownLayout)?)),
                (Metric::SharedBytes, Some(shared.saturating_sub(reserved))),
                (Metric::Barriers, Some(barriers)),
                (
                    Metric::RegisterLimit,
                    own.first(info::REGISTER_LIMIT).filter(|it| *it < MOST_REGISTERS),
                ),
                (Metric::ParameterBytes, own.first(info::PARAMETER_BYTES).or(Some(0))),
            ]);
            let bound = own.all(info::LAUNCH_BOUND).chain(own.all(info::EXACT_LAUNCH_BOUND)).next();
            figures.extend(
                Metric::LAUNCH_BOUNDS
                    .into_iter()
                    .zip(bound.unwrap_or_default().iter().copied().map(Some)),
            );
        }
        routine.metrics.set_known(figures);
        if let Some(gpu) = routine.gpu_mut() {
            gpu.calls_driver = Some(own.first(info::EXTERNAL_CALLEES).is_some());
        }
        if let Some(all) = spills.as_ref().filter(|_| has_lost_marks) {
            let count = Amount::estimated(all.len() as f64, Measure::Count);
            routine.metrics.set(Metric::SpillInstructions, count);
        }

        routine.place = map.start();
        routine.trees.extend(
            map.chart(routine, Width::Instructions, code.size(), |bytes| self.instructions(bytes)),
        );
        Ok(spills.unwrap_or_default())
    }
}
