//! Finds the callers in a sample of `perf record --call-graph dwarf`, which has only the registers
//! and a copy of the top of the stack. The rest is in the `.eh_frame` of the files that ran.

use std::ops::Range;
use std::path::{Path, PathBuf};

use framehop::aarch64::{CacheAarch64, PtrAuthMask, UnwindRegsAarch64, UnwinderAarch64};
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, FrameAddress, Module, Unwinder as _};
use linux_perf_event_reader::Regs;
use linux_perf_event_reader::constants::{
    PERF_REG_ARM64_LR, PERF_REG_ARM64_PC, PERF_REG_ARM64_SP, PERF_REG_ARM64_X29, PERF_REG_X86_BP,
    PERF_REG_X86_IP, PERF_REG_X86_SP,
};
use object::{Architecture, Object as _, ObjectSection, ObjectSegment, ReadCache};

use super::processes::Memory;
use super::records::u64_at;
use crate::model::{OrderedMap, OrderedSet};
use crate::read::profile::raw::Object;
use crate::support::{limits, reads};

pub struct Unwinder {
    /// The recording's folder. A program that was copied along with it is found there.
    folder: PathBuf,
    /// By object. `None` if its file cannot be used.
    tables: OrderedMap<usize, Option<Table>>,
    x86_cache: CacheX86_64,
    arm_cache: CacheAarch64,
}

impl Unwinder {
    pub fn new(recording: &Path) -> Self {
        Unwinder {
            folder: recording.parent().unwrap_or(recording).to_owned(),
            tables: OrderedMap::default(),
            x86_cache: CacheX86_64::new(),
            arm_cache: CacheAarch64::new(),
        }
    }

    /// The instruction that was running, and then each return address that can be found.
    pub fn unwind(
        &mut self,
        registers: &Regs,
        stack: &[u8],
        memory: &Memory,
        objects: &OrderedSet<Object>,
    ) -> Vec<u64> {
        let Some((mut address, top, mut registers)) = start(registers) else { return Vec::new() };
        let mut read_stack = |address: u64| {
            let offset = address.checked_sub(top).and_then(|offset| offset.try_into().ok());
            offset.and_then(|offset| u64_at(stack, offset)).ok_or(())
        };
        let mut addresses = vec![address];
        while addresses.len() < limits::FOLDED_DEPTH
            && let is_caller = addresses.len() > 1
            && let Some((object, offset)) = memory.find(address - u64::from(is_caller))
            && let Some(table) = self
                .tables
                .entry(object)
                .or_insert_with(|| Table::find(&objects[object], &self.folder, &registers))
            && let Some(frame) = table.frame(offset, is_caller)
        {
            let caller = match (&table.rules, &mut registers) {
                (Rules::X86(rules), Registers::X86(registers)) => {
                    rules.unwind_frame(frame, registers, &mut self.x86_cache, &mut read_stack)
                }
                (Rules::Arm(rules), Registers::Arm(registers)) => {
                    rules.unwind_frame(frame, registers, &mut self.arm_cache, &mut read_stack)
                }
                _ => break,
            };
            match caller {
                Ok(Some(caller @ 1..)) if memory.find(caller - 1).is_some() => address = caller,
                _ => break,
            }
            addresses.push(address);
        }
        addresses
    }
}

enum Registers {
    X86(UnwindRegsX86_64),
    Arm(UnwindRegsAarch64),
}

/// The instruction pointer, the stack pointer, and the registers that unwinding changes.
fn start(registers: &Regs) -> Option<(u64, u64, Registers)> {
    // x86 has no register of that number.
    if let Some(pc) = registers.get(PERF_REG_ARM64_PC) {
        let [lr, sp, fp] =
            [PERF_REG_ARM64_LR, PERF_REG_ARM64_SP, PERF_REG_ARM64_X29].map(|id| registers.get(id));
        // Above the 48 bits of an address, a return address may carry a signature.
        let mask = PtrAuthMask::from_max_known_address((1 << 48) - 1);
        let registers = UnwindRegsAarch64::new_with_ptr_auth_mask(mask, lr?, sp?, fp?);
        return Some((pc, sp?, Registers::Arm(registers)));
    }
    let [ip, sp, bp] =
        [PERF_REG_X86_IP, PERF_REG_X86_SP, PERF_REG_X86_BP].map(|id| registers.get(id));
    Some((ip?, sp?, Registers::X86(UnwindRegsX86_64::new(ip?, sp?, bp?))))
}

enum Rules {
    X86(UnwinderX86_64<Vec<u8>>),
    Arm(UnwinderAarch64<Vec<u8>>),
}

/// One file's rules. They go by its linked addresses, so every process can share them.
struct Table {
    rules: Rules,
    /// Each segment's place in the file, and its linked address.
    segments: Vec<(Range<u64>, u64)>,
}

impl Table {
    fn find(object: &Object, folder: &Path, registers: &Registers) -> Option<Table> {
        if !object.is_file() {
            // Without rules, frame pointers are followed. The vDSO and most JITs keep them.
            let rules = match registers {
                Registers::X86(_) => Rules::X86(UnwinderX86_64::new()),
                Registers::Arm(_) => Rules::Arm(UnwinderAarch64::new()),
            };
            return Some(Table { rules, segments: vec![(0..u64::MAX, 0)] });
        }
        let (path, id) = (Path::new(&object.path), object.id.as_deref());
        Table::read(path, id).or_else(|| Table::read(&folder.join(path.file_name()?), Some(id?)))
    }

    /// `None` unless the file has that id. A piped, compressed or cut recording may state none.
    fn read(path: &Path, id: Option<&[u8]>) -> Option<Table> {
        // Opening a pipe or a device could block.
        let bytes = ReadCache::new(path.is_file().then(|| reads::open(path).ok())??);
        let file = object::File::parse(&bytes).ok()?;
        if id.is_some() && file.build_id().ok()? != id {
            return None;
        }
        let span = |start: u64, size: u64| start..start.saturating_add(size);
        let segments = file.segments().map(|segment| {
            let (offset, size) = segment.file_range();
            (span(offset, size), segment.address())
        });
        let segments: Vec<_> = segments.collect();
        let base = segments.iter().map(|(_, address)| *address).min()?;
        let place = |name| file.section_by_name(name).map(|part| span(part.address(), part.size()));
        let content = |name| Some(file.section_by_name(name)?.data().ok()?.to_vec());
        let sections = ExplicitModuleSectionInfo {
            base_svma: base,
            text_svma: place(".text"),
            got_svma: place(".got"),
            eh_frame_svma: place(".eh_frame"),
            eh_frame: content(".eh_frame"),
            eh_frame_hdr_svma: place(".eh_frame_hdr"),
            eh_frame_hdr: content(".eh_frame_hdr"),
            ..ExplicitModuleSectionInfo::default()
        };
        let module = Module::new(String::new(), base..u64::MAX, base, sections);
        let mut rules = match file.architecture() {
            Architecture::X86_64 => Rules::X86(UnwinderX86_64::new()),
            Architecture::Aarch64 => Rules::Arm(UnwinderAarch64::new()),
            _ => return None,
        };
        match &mut rules {
            Rules::X86(rules) => rules.add_module(module),
            Rules::Arm(rules) => rules.add_module(module),
        }
        Some(Table { rules, segments })
    }

    /// A caller's offset is that of its return address less one.
    fn frame(&self, offset: u64, is_caller: bool) -> Option<FrameAddress> {
        let (in_file, start) =
            self.segments.iter().find(|(in_file, _)| in_file.contains(&offset))?;
        let linked = start.checked_add(offset - in_file.start)?;
        match is_caller {
            true => FrameAddress::from_return_address(linked.checked_add(1)?),
            false => Some(FrameAddress::from_instruction_pointer(linked)),
        }
    }
}
