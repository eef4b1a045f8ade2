//! A cubin: the ELF file with the code for one of NVIDIA's architectures.

use std::ops::Range;

use foldhash::HashMap;
use itertools::Itertools;
use object::read::elf::{ElfSection64, ElfSymbol64};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationTarget, SymbolKind};
use ustr::Ustr;
use xxhash_rust::xxh3::Xxh3;

use super::code_map::CodeMap;
use super::cubin_info::{self as info, Attributes};
use super::image::{Elf, Flaw, number};
use super::{Reading, cubin_lines};
use crate::model::{Message, Metric, Remark, Routine, Width, dialect};
use crate::read::wording::arg;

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
    let mut cubin = Cubin {
        sections: file
            .sections()
            .filter_map(|section| Some((section.name().ok()?, section)))
            .collect(),
        architecture,
        figures: HashMap::default(),
        reserves_shared: !is_unlinked && file.symbol_by_name(".nv.reservedSmem.offset0").is_some(),
        has_barriers_in_flags: abi == 7,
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
    let mut maps = cubin_lines::read(&file, reading.origin);
    let routines = outer.iter().map(|symbol| {
        let name = symbol.name().map_err(|_| Flaw::Damaged)?;
        let is_kernel = symbol.elf_symbol().st_other.0 & IS_KERNEL != 0;
        let mut routine = reading.routine(name, target, is_kernel, cubin.digest(name, &file));
        let mut map = maps.remove(&symbol.index().0).unwrap_or_default();
        name_callees(&mut map, inner.get(&symbol.section_index()).map_or(&[], Vec::as_slice));
        cubin.describe(&mut routine, name, symbol.index().0 as u64, &map, reading)?;
        if is_unlinked && is_kernel {
            routine.mark_unlinked();
        }
        Ok(routine)
    });
    routines.collect()
}

/// A device function that was not inlined lies inside its kernel, as `$KERNEL$FUNCTION`.
fn name_callees(map: &mut CodeMap, callees: &[Symbol]) {
    for callee in callees {
        let name = callee.name().ok().and_then(|name| name.rsplit('$').next()).map(Ustr::from);
        let start = map.0.partition_point(|stretch| stretch.bytes.start < callee.address());
        let inside = map.0[start..]
            .iter_mut()
            .take_while(|it| it.bytes.start.saturating_sub(callee.address()) < callee.size());
        inside.filter_map(|stretch| stretch.levels.first_mut()).for_each(|level| level.0 = name);
    }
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

    fn describe(
        &self,
        routine: &mut Routine,
        name: &str,
        symbol: u64,
        map: &CodeMap,
        reading: &Reading,
    ) -> Result<(), Flaw> {
        let code =
            self.sections.get(format!(".text.{name}").as_str()).ok_or(Flaw::UnknownLayout)?;
        let own = self.attributes(&format!(".nv.info.{name}"))?;
        let figure = |kind| self.figures.get(&(kind, symbol)).copied();
        let stack = figure(info::STACK_BYTES).or(figure(info::FRAME_BYTES));
        let pairs = own.all(info::ANNOTATIONS).flat_map(|numbers| numbers.iter().tuples());
        let spills = pairs
            .filter(|(kind, _)| **kind == info::SPILL_OR_RELOAD)
            .map(|(_, offset)| *offset)
            .collect_vec();
        // A device function also saves its caller's registers, and those stores have no mark.
        let marks_all =
            routine.kernel_evidence().is_some() && own.first(info::TOOLKIT) >= Some(MARKS_SPILLS);
        let knows_spills = !spills.is_empty() || stack == Some(0) || marks_all;

        let mut figures = vec![
            (Metric::StackBytes, stack.filter(|bytes| *bytes != UNKNOWN_STACK)),
            (Metric::DynamicStack, (stack == Some(UNKNOWN_STACK)).then_some(1)),
            (Metric::SpillInstructions, knows_spills.then_some(spills.len() as u64)),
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
                (Metric::ParameterBytes, own.first(info::PARAMETER_BYTES).or(Some(0))),
            ]);
            let bound = own.all(info::LAUNCH_BOUND).chain(own.all(info::EXACT_LAUNCH_BOUND)).next();
            figures.extend(
                Metric::LAUNCH_BOUNDS
                    .into_iter()
                    .zip(bound.unwrap_or_default().iter().copied().map(Some)),
            );
        }
        for (metric, value) in figures {
            value.into_iter().for_each(|value| routine.metrics.set_exact(metric, value));
        }

        routine.place = map.start();
        routine.trees.extend(
            map.chart(routine, Width::Instructions, code.size(), |bytes| self.instructions(bytes)),
        );
        let lines = spills
            .iter()
            .filter_map(|offset| map.line_at(*offset, |it| !reading.origin.is_library(it.file)));
        for (count, place) in lines.sorted().dedup_with_count() {
            let message = Message::new(&[
                arg("NumInstructions", &count.to_string()),
                arg("String", " of this line's instructions spill or reload a register"),
            ]);
            let [kind, pass, name] =
                ["Missed", dialect::PTXAS, dialect::SPILLS_AT_LINE].map(Ustr::from);
            routine.remarks.push(Remark::new(kind, pass, name, Some(place), message));
        }
        Ok(())
    }
}
