//! A profile as its file gives it, before any binary is opened. Every format fills one of these.

use ustr::Ustr;

use crate::model::{Cost, Counts, OrderedSet, Problem, StackTable, Unit, Weighing, Workload};

/// An executable or a library that the profile names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Object {
    /// As it was on the machine that ran it. [`Object::KERNEL`] stands for the operating system.
    pub path: Ustr,
    /// An ELF build id or a Mach-O UUID.
    pub id: Option<Box<[u8]>>,
}

impl Object {
    pub const KERNEL: &str = "[kernel]";
    /// Memory that no file backs, where a JIT puts its code.
    pub const ANONYMOUS: &str = "[anonymous]";
    pub const JAVASCRIPT: &str = "[JavaScript]";
    /// V8 itself, such as its garbage collector.
    pub const ENGINE: &str = "[V8]";
    /// Comes before the profile's name for a module.
    const WASM: &str = "[wasm] ";

    /// From a path as a profiler spells it. Whatever is not a file gets a name in brackets.
    pub fn new(path: &str, id: Option<Box<[u8]>>) -> Self {
        let starts_with = |starts: &[&str]| starts.iter().any(|start| path.starts_with(start));
        let (path, id) = if starts_with(&["[kernel", "[guest.kernel"]) {
            (Object::KERNEL, None)
        } else if path.is_empty()
            || starts_with(&["//anon", "[anon", "/anon_hugepage", "/dev/zero", "/memfd:", "/SYSV"])
            || path.starts_with("/tmp/perf-") && path.ends_with(".map")
        {
            (Object::ANONYMOUS, None)
        } else {
            (path.strip_suffix(" (deleted)").unwrap_or(path), id)
        };
        Object { path: path.into(), id }
    }

    pub fn wasm(file: &str) -> Self {
        Object { path: [Object::WASM, file].concat().into(), id: None }
    }

    pub fn wasm_file(&self) -> Option<&'static str> {
        self.path.as_str().strip_prefix(Object::WASM)
    }

    /// What the report calls it, if it is code that V8 ran.
    pub fn part_of_engine(&self) -> Option<Ustr> {
        match self.path.as_str() {
            Object::JAVASCRIPT => Some("JavaScript".into()),
            Object::ENGINE => Some("V8".into()),
            _ => self.wasm_file().map(|_| "Other WebAssembly".into()),
        }
    }

    pub fn is_file(&self) -> bool {
        !self.path.starts_with('[')
    }
}

/// Where an instruction is in its object. A caller's lies inside the call instruction: it is the
/// return address less one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    /// From the start of the file.
    InFile(u64),
    /// As the symbol table and a disassembly give it.
    Linked(u64),
    /// From the lowest address of the loaded image.
    InImage(u64),
    /// From the start of the function that the location names. Loading moves a function by whole
    /// pages, so `start_in_page` tells it from its namesakes, and from another build's.
    InFunction { offset: u64, start_in_page: Option<u16> },
}

/// One frame of a stack, with whatever the profile says about it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RawLocation {
    /// An index into [`RawProfile::objects`].
    pub object: Option<usize>,
    pub address: Option<Address>,
    /// A symbol, or a name that the profiler has demangled.
    pub function: Option<Ustr>,
    /// The profiler says that this function was inlined into the frame before it.
    pub is_inlined: bool,
    /// A file as the profile spells it, and a line.
    pub line: Option<(Ustr, u32)>,
}

#[derive(Default)]
pub struct RawProfile {
    /// `None` until the first sample.
    pub weighing: Option<Weighing>,
    /// The profile has further events, which were left out.
    pub has_other_events: bool,
    /// V8 ran its WebAssembly without optimizing it.
    pub is_unoptimized: bool,
    pub objects: OrderedSet<Object>,
    pub locations: OrderedSet<RawLocation>,
    /// Its frames are indices into `locations`.
    pub stacks: StackTable,
    pub counts: Counts,
    pub workloads: Vec<Workload>,
    pub problems: Vec<Problem>,
    /// Those of the files that are a GPU's traces.
    pub traces: Vec<Unit>,
}

impl RawProfile {
    pub fn object(&mut self, object: Object) -> usize {
        self.objects.insert_full(object).0
    }

    pub fn location(&mut self, location: RawLocation) -> u32 {
        self.locations.insert_full(location).0 as u32
    }

    /// Adds another file's profile, whose stacks then cost what `reweigh` says.
    pub fn add(&mut self, mut part: RawProfile, reweigh: impl Fn(Cost) -> Cost) {
        self.has_other_events |= part.has_other_events;
        self.is_unoptimized |= part.is_unoptimized;
        self.problems.append(&mut part.problems);
        self.traces.append(&mut part.traces);
        let RawProfile { objects, locations, stacks, counts, .. } = self;
        let mut renumber = part.renumbering(objects, locations, |_, location| location);
        stacks.add_all(&part.stacks, &mut renumber, reweigh);
        counts.add(&part.counts, renumber);
    }

    /// Gives the index of each of our locations among those of another profile, and adds it there
    /// with its object when it is first asked for. `adapt` may change it on the way.
    pub fn renumbering<'r>(
        &'r self,
        objects: &'r mut OrderedSet<Object>,
        locations: &'r mut OrderedSet<RawLocation>,
        adapt: impl Fn(Option<&Object>, RawLocation) -> RawLocation + 'r,
    ) -> impl FnMut(u32) -> u32 + 'r {
        let mut renumbered = vec![None; self.locations.len()];
        move |index| {
            *renumbered[index as usize].get_or_insert_with(|| {
                let location = self.locations[index as usize];
                let own = location.object.map(|index| &self.objects[index]);
                let object = own.map(|own| objects.insert_full(own.clone()).0);
                locations.insert_full(RawLocation { object, ..adapt(own, location) }).0 as u32
            })
        }
    }
}

/// `work` and 31 of `work+0x1f`.
pub fn split_offset(symbol: &str) -> (&str, Option<u64>) {
    let split = symbol.rsplit_once("+0x").and_then(|(name, offset)| Some((name, hex(offset)?)));
    split.map_or((symbol, None), |(name, offset)| (name, Some(offset)))
}

pub fn hex(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

/// Profilers call a function without a symbol by its address, or by a placeholder.
pub fn function_name(name: &str) -> Option<Ustr> {
    let is_address = name.strip_prefix("0x").and_then(hex).is_some();
    (!is_address && !matches!(name, "" | "???" | "[unknown]")).then(|| name.into())
}
