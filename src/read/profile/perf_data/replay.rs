//! Goes through the kernel's records in order of time, and turns each sample into a stack.

use std::path::Path;

use linux_perf_event_reader::constants::{
    PERF_CONTEXT_GUEST_KERNEL, PERF_CONTEXT_HV, PERF_CONTEXT_KERNEL, PERF_CONTEXT_MAX,
    PERF_CONTEXT_USER, PERF_RECORD_MISC_FORK_EXEC, PERF_RECORD_MISC_MMAP_BUILD_ID,
    PERF_RECORD_MISC_MMAP_DATA,
};
use linux_perf_event_reader::{
    CpuMode, EventRecord, Mmap2FileId, RawData, RawEventRecord, RecordParseInfo, RecordType,
    SampleFormat, SampleRecord,
};

use super::branches;
use super::header::{self, Header};
use super::processes::{Mapping, Processes};
use super::records::{Record, u64_at};
use super::unwind::Unwinder;
use crate::model::{Cost, StackTable, Weighing};
use crate::read::profile::perf_event;
use crate::read::profile::raw::{Address, Object, RawLocation, RawProfile};

/// A frame of a sample.
#[derive(Clone, Copy, PartialEq)]
enum UnwoundFrame {
    /// Nothing names the kernel's functions, so a run of them is one frame.
    Kernel,
    User(u64),
    Unknown,
}

pub struct Replay {
    pub header: Header,
    pub profile: RawProfile,
    pub processes: Processes,
    unwinder: Unwinder,
    /// The event that is being counted.
    event: Option<usize>,
    /// What the kernel reported as it went, and what perf summed up at the end. They overlap.
    lost_records: u64,
    lost_samples: u64,
}

impl Replay {
    pub fn new(header: Header, recording: &Path) -> Self {
        Replay {
            header,
            profile: RawProfile::default(),
            processes: Processes::default(),
            unwinder: Unwinder::new(recording),
            event: None,
            lost_records: 0,
            lost_samples: 0,
        }
    }

    pub fn lost(&self) -> u64 {
        self.lost_records.max(self.lost_samples)
    }

    pub fn has_unread_callers(&self) -> bool {
        self.event.is_some_and(|event| self.header.events[event].has_unread_callers)
    }

    /// `None` if the record is damaged.
    pub fn add(&mut self, record: &Record) -> Option<()> {
        let event = self.header.event_of(record)?;
        let is_code = record.misc & PERF_RECORD_MISC_MMAP_DATA == 0;
        match parse(record, self.header.events[event].layout)? {
            EventRecord::Sample(sample) => self.add_sample(event, &sample, &record.body),
            EventRecord::Mmap(map) if is_code => {
                let object = self.object(map.path, None);
                let end = map.address.saturating_add(map.length);
                self.processes.map(
                    map.pid,
                    map.address,
                    Mapping { end, offset: map.page_offset, object },
                );
            }
            EventRecord::Mmap2(map) if is_code => {
                let id = match map.file_id {
                    Mmap2FileId::BuildId(id) if !id.is_empty() => Some(id.into()),
                    _ => None,
                };
                let object = self.object(map.path, id);
                let end = map.address.saturating_add(map.length);
                self.processes.map(
                    map.pid,
                    map.address,
                    Mapping { end, offset: map.page_offset, object },
                );
            }
            // perf makes up a fork, with this flag, for each process that was already running.
            EventRecord::Fork(fork)
                if fork.pid != fork.ppid && record.misc & PERF_RECORD_MISC_FORK_EXEC == 0 =>
            {
                self.processes.fork(fork.ppid, fork.pid);
            }
            EventRecord::Comm(command) if command.is_execve => self.processes.clear(command.pid),
            EventRecord::Exit(exit) if exit.pid == exit.tid => self.processes.exit(exit.pid),
            EventRecord::Lost(lost) => {
                self.lost_records = self.lost_records.saturating_add(lost.count)
            }
            // With a flag, these are samples that a filter dropped on purpose.
            EventRecord::Raw(raw)
                if raw.record_type == RecordType::LOST_SAMPLES && raw.misc >> 15 == 0 =>
            {
                self.lost_samples = self.lost_samples.saturating_add(u64_at(&record.body, 0)?);
            }
            _ => {}
        }
        Some(())
    }

    fn object(&mut self, path: RawData, id: Option<Box<[u8]>>) -> usize {
        let path = header::string(&path.as_slice());
        let id = id.or_else(|| self.header.build_ids.get(&path).cloned());
        self.profile.object(Object::new(&path, id))
    }

    /// The event that counts is the first of the command line that has samples. Those of a later
    /// one may come earlier, and are then dropped.
    fn is_counted(&mut self, event: usize) -> bool {
        let name = self.header.events[event].name;
        if name == "dummy" {
            return false;
        }
        let counted = *self.event.get_or_insert(event);
        let is_same = self.header.events[counted].name == name;
        self.profile.has_other_events |= !is_same;
        if event < counted {
            self.event = Some(event);
            if !is_same {
                (self.profile.stacks, self.profile.weighing) = (StackTable::default(), None);
            }
        }
        is_same || event < counted
    }

    fn add_sample(&mut self, event: usize, sample: &SampleRecord, bytes: &[u8]) {
        if !self.is_counted(event) {
            return;
        }
        let event = &self.header.events[event];
        let period = sample.period.or(event.period);
        self.profile.weighing.get_or_insert_with(|| match period {
            Some(_) => perf_event::weighing(event.name),
            None => Weighing::Unstated,
        });
        let process = sample.pid.unwrap_or(-1);
        let branches = branches::call_stack(bytes, &event.layout);
        let frames = self.frames(sample, branches, process);
        let stack: Vec<u32> =
            frames.iter().rev().map(|frame| self.location(*frame, process)).collect();
        self.profile.stacks.add(&stack, Cost { weight: period.unwrap_or(1) as f64, samples: 1.0 });
    }

    /// Innermost first, and never empty.
    fn frames(
        &mut self,
        sample: &SampleRecord,
        branches: Option<Vec<u64>>,
        process: i32,
    ) -> Vec<UnwoundFrame> {
        let (mut has_kernel, chain) = split_callchain(sample);
        let mut user = branches.unwrap_or(chain);
        if let (true, Some(registers), Some((stack, used))) =
            (user.is_empty(), &sample.user_regs, sample.user_stack)
        {
            let (stack, memory) = (stack.as_slice(), self.processes.memory(process));
            let stack = stack.get(..used as usize).unwrap_or(&stack);
            user = self.unwinder.unwind(registers, stack, memory, &self.profile.objects);
        }
        // A chain starts where the program was, and a precise event knows that place better.
        let mut interrupted = user.first().copied();
        match sample.cpu_mode {
            CpuMode::User | CpuMode::Unknown if sample.ip.is_some() => {
                (has_kernel, interrupted) = (false, sample.ip);
            }
            CpuMode::Kernel | CpuMode::GuestKernel | CpuMode::Hypervisor => has_kernel = true,
            _ => {}
        }
        let callers = user.iter().skip(1).filter_map(|address| address.checked_sub(1));
        let mut frames = Vec::from_iter(has_kernel.then_some(UnwoundFrame::Kernel));
        frames.extend(interrupted.into_iter().chain(callers).map(UnwoundFrame::User));
        if frames.is_empty() {
            frames.push(UnwoundFrame::Unknown);
        }
        frames
    }

    fn location(&mut self, frame: UnwoundFrame, process: i32) -> u32 {
        let (object, address) = match frame {
            UnwoundFrame::Kernel => {
                (Some(self.profile.object(Object::new(Object::KERNEL, None))), None)
            }
            UnwoundFrame::User(address) => match self.processes.memory(process).find(address) {
                Some((object, offset)) => {
                    let is_file = self.profile.objects[object].is_file();
                    (Some(object), is_file.then_some(Address::InFile(offset)))
                }
                None => (None, None),
            },
            UnwoundFrame::Unknown => (None, None),
        };
        self.profile.location(RawLocation { object, address, ..RawLocation::default() })
    }
}

/// Whether the chain passes through the kernel, and its addresses in the program.
fn split_callchain(sample: &SampleRecord) -> (bool, Vec<u64>) {
    let (mut has_kernel, mut user) = (false, Vec::new());
    let mut context = PERF_CONTEXT_USER;
    let entries =
        sample.callchain.iter().flat_map(|chain| (0..).map_while(|index| chain.get(index)));
    for entry in entries {
        match context {
            _ if entry >= PERF_CONTEXT_MAX => context = entry,
            PERF_CONTEXT_USER => user.push(entry),
            PERF_CONTEXT_KERNEL | PERF_CONTEXT_GUEST_KERNEL | PERF_CONTEXT_HV => has_kernel = true,
            _ => {}
        }
    }
    (has_kernel, user)
}

/// The parser trusts two lengths, and would panic on them: a build id's, and a callchain's.
fn parse(record: &Record, layout: RecordParseInfo) -> Option<EventRecord<'_>> {
    let (kind, body, format) = (RecordType(record.kind), &record.body[..], layout.sample_format);
    let is_sound = match kind {
        RecordType::MMAP2 => {
            record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID == 0 || *body.get(32)? <= 20
        }
        RecordType::SAMPLE if format.contains(SampleFormat::CALLCHAIN) => {
            let fields_before = (format & header::FIXED_FIELDS).bits().count_ones();
            u64_at(body, 8 * fields_before as usize)? < body.len() as u64
        }
        _ => true,
    };
    is_sound.then(|| RawEventRecord::new(kind, record.misc, body.into(), layout).parse().ok())?
}
