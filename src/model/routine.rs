//! A function, kernel, wasm function or Julia method, for one target.

use ustr::Ustr;

use super::{
    Call, CallKind, Gpu, Hint, Metrics, OrderedMap, OrderedSet, Place, Remark, Tree, WasmFunction,
};

/// An index into [`super::Model::routines`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RoutineId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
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

/// Names a routine whatever its target or copy. Routines of one identity share a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Identity {
    pub symbol: Ustr,
    /// Tells namesakes apart: a function's file, a wasm function's module, a method's
    /// signature. `None` means whichever routine has this symbol.
    pub home: Option<Ustr>,
}

/// With `-fgpu-rdc`, clang ends a static kernel's symbol with a hash of the command line. Its file
/// tells it from its namesakes just as well, and is the same in every build.
pub fn without_unit_hash(symbol: Ustr) -> Ustr {
    let name = symbol.trim_end_matches(|digit: char| digit.is_ascii_hexdigit());
    let name = name.strip_suffix(".intern.").or_else(|| name.strip_suffix("__intern__"));
    name.map_or(symbol, Ustr::from)
}

impl Identity {
    /// The identity before ThinLTO appended `.llvm.N`, if it did.
    pub fn before_renaming(self) -> Option<Identity> {
        let (symbol, _) = self.symbol.split_once(".llvm.")?;
        Some(Identity { symbol: symbol.into(), ..self })
    }
}

#[derive(Clone, Debug)]
pub struct Routine {
    pub kind: Kind,
    pub identity: Identity,
    /// A GPU architecture, or just its vendor's. Records do not name a CPU.
    pub target: Option<Ustr>,
    /// The folder or file that tells this copy from others whose numbers differ.
    pub copy: Option<Ustr>,
    /// The first input that described it.
    pub input: Ustr,
    pub place: Option<Place>,
    /// Part of a toolchain or a dependency, so the user cannot edit it.
    pub library: bool,
    pub metrics: Metrics,
    /// Machine instructions by opcode.
    pub opcodes: OrderedMap<Ustr, u64>,
    pub remarks: Vec<Remark>,
    pub calls: Vec<Call>,
    pub trees: Vec<Tree>,
    pub gpu: Gpu,
    pub wasm: Option<Box<WasmFunction>>,
    pub signatures: Vec<Signature>,
}

/// The argument types that a Julia method was seen with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub text: Ustr,
    /// False when it is only known to have been compiled.
    pub dispatched: bool,
}

impl Routine {
    pub fn new(kind: Kind, identity: Identity, input: Ustr) -> Self {
        Routine {
            kind,
            identity: Identity { symbol: without_unit_hash(identity.symbol), ..identity },
            target: None,
            copy: None,
            input,
            place: None,
            library: false,
            metrics: Metrics::default(),
            opcodes: OrderedMap::default(),
            remarks: Vec::new(),
            calls: Vec::new(),
            trees: Vec::new(),
            gpu: Gpu::default(),
            wasm: None,
            signatures: Vec::new(),
        }
    }

    pub fn hints(&self) -> &[Hint] {
        self.wasm.as_ref().map_or(&[], |wasm| &wasm.hints)
    }

    /// Where it is declared, and where its remarks, calls and hints are.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        let remarks = self.remarks.iter().map(|remark| remark.place);
        let hints = self.hints().iter().flat_map(|hint| &hint.frames).map(|frame| frame.place);
        remarks
            .chain(self.calls.iter().map(|call| call.site))
            .chain([self.place])
            .flatten()
            .chain(hints)
    }

    /// How many distinct things the inputs say about it.
    pub fn record_count(&self) -> usize {
        let sites = self.calls.iter().filter(|call| call.kind == CallKind::Dispatched).count();
        self.remarks.len()
            + self.hints().len()
            + self.signatures.len()
            + self.gpu.arguments.len()
            + sites
    }

    /// `amdgcn`, `nvptx64` or `gpu`; `None` for code that is not a GPU's.
    pub fn vendor(&self) -> Option<&'static str> {
        self.target.map(|target| super::gpu::vendor(&target))
    }

    /// The target and copy, for a column's heading. Empty for a CPU function with one copy.
    pub fn variant(&self) -> String {
        itertools::join(self.target.iter().chain(&self.copy), " · ")
    }

    /// Takes in what another input says about the same code. Numbers are never added.
    pub(super) fn merge(&mut self, other: Routine) {
        if self.place.is_none_or(|place| place.line == 0) {
            self.place = other.place.or(self.place);
            self.library |= other.library;
        }
        for (name, amount) in other.metrics.iter() {
            self.metrics.set(name, amount);
        }
        if self.opcodes.is_empty() {
            self.opcodes = other.opcodes;
        }
        self.gpu.merge(other.gpu);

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

        let mut known: OrderedSet<_> = self.signatures.iter().copied().collect();
        self.signatures.extend(other.signatures.into_iter().filter(|seen| known.insert(*seen)));

        for tree in other.trees {
            match self.trees.iter_mut().find(|ours| ours.width == tree.width) {
                Some(ours) if ours.total() < tree.total() => *ours = tree,
                Some(_) => {}
                None => self.trees.push(tree),
            }
        }
    }
}
