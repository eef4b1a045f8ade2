//! A function, kernel, wasm function or Julia method, for one target.

use ustr::Ustr;

use super::{
    Argument, Arithmetic, Call, Configuration, Dispatch, Gpu, Hint, Identity, KernelCode,
    KernelEvidence, Method, Metric, Metrics, OrderedMap, OrderedSet, Place, Remark, Signature,
    Tree, Vendor, WasmFunction, without_unit_hash,
};

/// An index into [`super::Model::routines`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RoutineId(pub usize);

/// What users are told that a routine is. A GPU's function is a kernel if anything shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Function,
    Kernel,
    Wasm,
    Method,
}

impl Kind {
    pub const ALL: [Kind; 4] = [Kind::Function, Kind::Kernel, Kind::Wasm, Kind::Method];

    pub fn name(self) -> &'static str {
        match self {
            Kind::Function => "function",
            Kind::Kernel => "kernel",
            Kind::Wasm => "wasm",
            Kind::Method => "method",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compiler {
    Llvm,
    Gcc,
    /// The function has no records. It is known only from a binary, or from its callers' records.
    Unknown,
}

/// What runs a routine, with the details that only its family has.
#[derive(Clone, Debug)]
pub enum Family {
    /// Records do not name the processor.
    Cpu(Compiler),
    Gpu(Box<Gpu>),
    Wasm(Box<WasmFunction>),
    Julia(Box<Method>),
}

#[derive(Clone, Debug)]
pub struct Routine {
    pub identity: Identity,
    pub family: Family,
    /// The folder or file that tells this copy from others whose numbers differ, or Triton's configuration.
    pub copy: Option<Ustr>,
    /// The first input that described it.
    pub input: Ustr,
    /// The formats of all the inputs that described it.
    pub formats: Vec<&'static str>,
    pub place: Option<Place>,
    /// Part of a toolchain or a dependency, so the user cannot edit it.
    pub library: bool,
    pub metrics: Metrics,
    /// Machine instructions by opcode.
    pub opcodes: OrderedMap<Ustr, u64>,
    pub remarks: Vec<Remark>,
    pub calls: Vec<Call>,
    pub trees: Vec<Tree>,
}

impl Routine {
    pub fn new(family: Family, identity: Identity, input: Ustr) -> Self {
        Routine {
            identity: Identity { symbol: without_unit_hash(identity.symbol), ..identity },
            family,
            copy: None,
            input,
            formats: Vec::new(),
            place: None,
            library: false,
            metrics: Metrics::default(),
            opcodes: OrderedMap::default(),
            remarks: Vec::new(),
            calls: Vec::new(),
            trees: Vec::new(),
        }
    }

    pub fn kind(&self) -> Kind {
        match &self.family {
            Family::Gpu(gpu) if gpu.evidence.is_some() => Kind::Kernel,
            Family::Cpu(_) | Family::Gpu(_) => Kind::Function,
            Family::Wasm(_) => Kind::Wasm,
            Family::Julia(_) => Kind::Method,
        }
    }

    pub fn is_on_cpu(&self) -> bool {
        matches!(self.family, Family::Cpu(_))
    }

    pub fn has_no_records(&self) -> bool {
        matches!(self.family, Family::Cpu(Compiler::Unknown))
    }

    pub fn is_on_gpu(&self) -> bool {
        matches!(self.family, Family::Gpu(_))
    }

    /// Whether a compiler made machine code of it, for a CPU or a GPU.
    pub fn is_native(&self) -> bool {
        self.is_on_cpu() || self.is_on_gpu()
    }

    pub fn gpu(&self) -> Option<&Gpu> {
        if let Family::Gpu(gpu) = &self.family { Some(gpu) } else { None }
    }

    pub fn gpu_mut(&mut self) -> Option<&mut Gpu> {
        if let Family::Gpu(gpu) = &mut self.family { Some(gpu) } else { None }
    }

    pub fn wasm(&self) -> Option<&WasmFunction> {
        if let Family::Wasm(function) = &self.family { Some(function) } else { None }
    }

    pub fn julia(&self) -> Option<&Method> {
        if let Family::Julia(method) = &self.family { Some(method) } else { None }
    }

    pub fn julia_mut(&mut self) -> Option<&mut Method> {
        if let Family::Julia(method) = &mut self.family { Some(method) } else { None }
    }

    /// The GPU that it was compiled for.
    pub fn target(&self) -> Option<Ustr> {
        self.gpu().map(|gpu| gpu.target)
    }

    pub fn kernel_evidence(&self) -> Option<KernelEvidence> {
        self.gpu()?.evidence
    }

    /// What kernel-info calls it, if that pass described it.
    pub fn info_name(&self) -> Option<Ustr> {
        self.gpu()?.info_name
    }

    /// `None` unless Triton compiled it.
    pub fn configuration(&self) -> Option<Configuration> {
        self.gpu()?.configuration
    }

    pub fn kernel_code(&self) -> &[KernelCode] {
        self.gpu().map_or(&[], |gpu| &gpu.code)
    }

    /// The SYCL kernel that this one wraps.
    pub fn rounds(&self) -> Option<Identity> {
        self.gpu()?.rounds
    }

    pub fn arithmetic(&self) -> Option<&Arithmetic> {
        self.gpu()?.arithmetic.as_ref()
    }

    /// Its own counted operations. The places have no column.
    pub fn flops_by_line(&self) -> OrderedMap<Place, f64> {
        let mut lines = OrderedMap::default();
        let sites = self
            .arithmetic()
            .into_iter()
            .flat_map(|work| &work.sites)
            .filter(|site| !site.is_memory);
        for (place, flops) in sites.filter_map(|site| site.place.zip(site.amount)) {
            *lines.entry(Place { column: 0, ..place }).or_default() += flops;
        }
        lines
    }

    /// The metrics that the compiler reported without a value.
    pub fn unknown_metrics(&self) -> &[Metric] {
        self.gpu().map_or(&[], |gpu| &gpu.unknown)
    }

    pub fn arguments(&self) -> &[Argument] {
        self.gpu().map_or(&[], |gpu| &gpu.arguments)
    }

    pub fn hints(&self) -> &[Hint] {
        self.wasm().map_or(&[], |wasm| &wasm.hints)
    }

    pub fn signatures(&self) -> &[Signature] {
        self.julia().map_or(&[], |method| &method.signatures)
    }

    pub fn dispatches(&self) -> &[Dispatch] {
        self.julia().map_or(&[], |method| &method.dispatches)
    }

    /// Where it is declared, and where the things said of it are.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        let remarks = self.remarks.iter().map(|remark| remark.place);
        let hints = self.hints().iter().flat_map(|hint| &hint.frames).map(|frame| frame.place);
        let julia = self.julia().into_iter().flat_map(|method| {
            let marked = method.ir.iter().flat_map(|ir| &ir.lines).map(|line| line.place);
            let timed = method.times.iter().map(|time| Some(time.site));
            method.allocations.iter().map(|made| made.site).chain(marked).chain(timed)
        });
        let in_code = self.kernel_code().iter().flat_map(|code| &code.instructions);
        remarks
            .chain(in_code.map(|instruction| instruction.place))
            .chain(self.calls.iter().map(|call| call.site))
            .chain(julia)
            .chain([self.place])
            .flatten()
            .chain(hints)
    }

    /// How much it spills, in whichever unit its compiler gives. `None` if that was not measured.
    pub fn spills(&self) -> Option<f64> {
        let on_gpu = [Metric::VectorSpills, Metric::SpillStoreBytes, Metric::SpillInstructions];
        let metrics = if self.is_on_gpu() { &on_gpu[..] } else { &[Metric::Spills] };
        metrics.iter().find_map(|metric| self.metrics.value(*metric))
    }

    /// How many distinct things the inputs say about it.
    pub fn record_count(&self) -> usize {
        self.remarks.len()
            + self.hints().len()
            + self.signatures().len()
            + self.arguments().len()
            + self.dispatches().len()
    }

    pub fn vendor(&self) -> Option<Vendor> {
        self.target().map(|target| Vendor::of(&target))
    }

    /// The target and copy, for a column's heading. Empty for a CPU function with one copy.
    pub fn variant(&self) -> String {
        itertools::join(self.target().iter().chain(&self.copy), " · ")
    }

    /// Takes in what another input says about the same code. Numbers are never added.
    pub(super) fn merge(&mut self, other: Routine) {
        if self.place.is_none_or(|place| place.line == 0) {
            // Without a place, whose code it is was only a guess.
            let was_guessed = self.place.is_none() && other.place.is_some();
            self.library = other.library || self.library && !was_guessed;
            self.place = other.place.or(self.place);
        }
        for (metric, amount) in other.metrics.iter() {
            self.metrics.set(metric, amount);
        }
        for format in other.formats {
            if !self.formats.contains(&format) {
                self.formats.push(format);
            }
        }
        if self.opcodes.is_empty() {
            self.opcodes = other.opcodes;
        }
        match (&mut self.family, other.family) {
            (Family::Gpu(ours), Family::Gpu(theirs)) => ours.merge(*theirs),
            (Family::Julia(ours), Family::Julia(theirs)) => ours.merge(*theirs),
            _ => {}
        }

        let known: OrderedMap<_, usize> = self
            .remarks
            .iter()
            .enumerate()
            .map(|(index, remark)| (remark.digest(), index))
            .collect();
        for remark in other.remarks {
            match known.get(&remark.digest()) {
                Some(&index) => self.remarks[index].add_repeat(&remark),
                None => self.remarks.push(remark),
            }
        }

        let edge = |call: &Call| (call.callee, call.kind, call.site);
        let mut known: OrderedSet<_> = self.calls.iter().map(edge).collect();
        self.calls.extend(other.calls.into_iter().filter(|call| known.insert(edge(call))));

        for tree in other.trees {
            match self.trees.iter_mut().find(|ours| ours.width == tree.width) {
                Some(ours) if ours.total() < tree.total() => *ours = tree,
                Some(_) => {}
                None => self.trees.push(tree),
            }
        }
    }
}
