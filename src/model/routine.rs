//! A function, kernel, wasm function or Julia method, for one target.

use serde::{Deserialize, Serialize};
use ustr::Ustr;

use super::{
    Call, Dispatch, Gpu, Hint, Method, Metrics, OrderedMap, OrderedSet, Place, Remark, Signature,
    Tree, WasmFunction,
};

/// An index into [`super::Model::routines`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RoutineId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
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
    /// The identity before ThinLTO appended `.llvm.N` or GCC `.lto_priv.N`, if one did.
    pub fn before_renaming(self) -> Option<Identity> {
        memchr::memchr(b'.', self.symbol.as_bytes())?;
        let (symbol, _) =
            self.symbol.split_once(".llvm.").or(self.symbol.split_once(".lto_priv."))?;
        Some(Identity { symbol: symbol.into(), ..self })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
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
    /// GCC's records have no numbers, by which its copies could be told from LLVM's.
    #[serde(default)]
    pub from_gcc: bool,
    pub metrics: Metrics,
    /// Machine instructions by opcode.
    pub opcodes: OrderedMap<Ustr, u64>,
    pub remarks: Vec<Remark>,
    pub calls: Vec<Call>,
    /// Trees share frames, so a snapshot stores them in a table of its own.
    #[serde(skip)]
    pub trees: Vec<Tree>,
    pub gpu: Gpu,
    pub wasm: Option<Box<WasmFunction>>,
    pub julia: Option<Box<Method>>,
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
            from_gcc: false,
            metrics: Metrics::default(),
            opcodes: OrderedMap::default(),
            remarks: Vec::new(),
            calls: Vec::new(),
            trees: Vec::new(),
            gpu: Gpu::default(),
            wasm: None,
            julia: None,
        }
    }

    pub fn hints(&self) -> &[Hint] {
        self.wasm.as_ref().map_or(&[], |wasm| &wasm.hints)
    }

    pub fn julia_mut(&mut self) -> &mut Method {
        self.julia.get_or_insert_default()
    }

    pub fn signatures(&self) -> &[Signature] {
        self.julia.as_ref().map_or(&[], |method| &method.signatures)
    }

    pub fn dispatches(&self) -> &[Dispatch] {
        self.julia.as_ref().map_or(&[], |method| &method.dispatches)
    }

    /// Where it is declared, and where the things said of it are.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        let remarks = self.remarks.iter().map(|remark| remark.place);
        let hints = self.hints().iter().flat_map(|hint| &hint.frames).map(|frame| frame.place);
        let julia = self.julia.iter().flat_map(|method| {
            let marked = method.ir.iter().flat_map(|ir| &ir.lines).map(|line| line.place);
            method.allocations.iter().map(|made| made.site).chain(marked)
        });
        remarks
            .chain(self.calls.iter().map(|call| call.site))
            .chain(julia)
            .chain([self.place])
            .flatten()
            .chain(hints)
    }

    /// How many distinct things the inputs say about it.
    pub fn record_count(&self) -> usize {
        self.remarks.len()
            + self.hints().len()
            + self.signatures().len()
            + self.gpu.arguments.len()
            + self.dispatches().len()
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

        if let Some(method) = other.julia {
            self.julia_mut().merge(*method);
        }

        for tree in other.trees {
            match self.trees.iter_mut().find(|ours| ours.width == tree.width) {
                Some(ours) if ours.total() < tree.total() => *ours = tree,
                Some(_) => {}
                None => self.trees.push(tree),
            }
        }
    }
}
