//! What only WebAssembly has: modules, their hints, and the faults in those.

use ustr::Ustr;

use super::{Identity, Place};

/// A core module.
#[derive(Debug, Default)]
pub struct WasmModule {
    pub path: Ustr,
    /// Which of a component's core modules it is, from 0.
    pub ordinal: Option<u32>,
    /// The `.wasm-no-header` file of hints from V8 that was matched to this module.
    pub joined: Option<Ustr>,
    /// By index. Imported functions come first.
    pub functions: Vec<Identity>,
    pub imported: u32,
    pub sections: Vec<HintSection>,
    pub direct_calls: Coverage,
    pub indirect_calls: Coverage,
    pub branches: Coverage,
    pub faults: Vec<Fault>,
    /// `None` for a module that is cut short, or that a stored file has without it.
    pub size: Option<ModuleSize>,
}

/// What takes a module's bytes.
#[derive(Clone, Debug)]
pub struct ModuleSize {
    pub code_bytes: u64,
    pub data_bytes: u64,
    /// Names, DWARF, hints and the like, which an engine does not need.
    pub custom_bytes: u64,
    /// The code of the functions that each file declares, the most first. Empty without source lines.
    pub by_file: Vec<FileBytes>,
    /// The indices of the functions that did not run in the recording. `None` without one.
    pub never_ran: Option<Vec<u32>>,
    pub never_ran_bytes: u64,
    /// It has a name section or a symbol map.
    pub has_names: bool,
}

#[derive(Clone, Debug)]
pub struct FileBytes {
    /// `None` for the functions that have no source line.
    pub file: Option<Ustr>,
    pub functions: u64,
    pub bytes: u64,
}

impl WasmModule {
    /// The path, and which module of a component. Its functions have this as their home.
    pub fn label(&self) -> Ustr {
        Self::label_of(self.path, self.ordinal)
    }

    pub fn label_of(path: Ustr, ordinal: Option<u32>) -> Ustr {
        ordinal.map_or(path, |ordinal| format!("{path}#{ordinal}").into())
    }
}

/// How many instructions of a kind there are, and how many of them have a hint that is not stale.
#[derive(Clone, Copy, Debug, Default)]
pub struct Coverage {
    pub all: u64,
    pub hinted: u64,
}

#[derive(Clone, Debug)]
pub struct HintSection {
    pub name: Ustr,
    /// The byte offset of its content, in the file that holds it.
    pub position: u64,
    pub bytes: u64,
    /// `None` if it is malformed or a duplicate.
    pub hints: Option<u64>,
    pub follows_code: bool,
    /// What V8 does with a hint in it that has no fault of its own.
    pub effect: Effect,
}

/// `instr_freq` for `metadata.code.instr_freq`.
pub fn short_section(name: &str) -> &str {
    name.strip_prefix("metadata.code.").unwrap_or(name)
}

/// What V8 does with a hint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Used,
    /// It is meant for another tool.
    NotRead,
    Unused(Lint),
    /// A fault somewhere in its section makes V8 discard all of it.
    Lost(Lint),
    /// The code was rewritten after its section was made.
    Stale,
    /// The module is cut short or damaged, so no engine loads it.
    NotLoaded,
}

#[derive(Clone, Debug, Default)]
pub struct WasmFunction {
    /// The [`WasmModule::label`].
    pub module: Ustr,
    pub index: u32,
    /// Its type, as in `(param i32) (result i32)`.
    pub signature: Ustr,
    /// In order of offset.
    pub hints: Vec<Hint>,
    /// In order of offset.
    pub sites: Vec<CallSite>,
    /// Its byte in the old `compilationHints` section.
    pub tiering: Option<Tiering>,
    /// `None` for an import, or past the place where the file is cut.
    pub code: Option<Code>,
}

impl WasmFunction {
    pub fn hints_at(&self, offset: u32) -> &[Hint] {
        let rest = &self.hints[self.hints.partition_point(|hint| hint.offset < offset)..];
        &rest[..rest.partition_point(|hint| hint.offset == offset)]
    }

    /// The functions that a call is known to reach: its callee, or the targets that its hint lists.
    pub fn reached_by(&self, site: &CallSite) -> impl Iterator<Item = u32> {
        self.shares_of(site).map(|(callee, _)| callee)
    }

    /// Each of those with its percentage of the call.
    pub fn shares_of(&self, site: &CallSite) -> impl Iterator<Item = (u32, u32)> {
        let listed = self.hints_at(site.offset).iter().flat_map(|hint| match &hint.meaning {
            Meaning::Targets(targets) if hint.effect != Effect::Stale => &targets[..],
            _ => &[],
        });
        site.callee.map(|callee| (callee, 100)).into_iter().chain(listed.copied())
    }

    /// Whether a hint is the 1 that V8 writes for a call that it did not count.
    pub fn is_unmeasured(&self, hint: &Hint) -> bool {
        let site = || self.sites.binary_search_by_key(&hint.offset, |site| site.offset).ok();
        hint.meaning == Meaning::Frequency(Frequency::LOWEST)
            && hint.effect != Effect::Stale
            && site().is_some_and(|index| self.sites[index].basis != Basis::Hint)
    }
}

/// What it takes to disassemble one function.
#[derive(Clone, Debug)]
pub struct Code {
    /// From the locals to the last `end`.
    pub body: Box<[u8]>,
    pub local_names: Vec<(u32, Ustr)>,
}

#[derive(Clone, Debug)]
pub struct Hint {
    pub section: Ustr,
    /// From the start of the function's locals; 0 means the whole function.
    pub offset: u32,
    /// `None` when no instruction starts at the offset.
    pub instruction: Option<Ustr>,
    pub payload: Box<[u8]>,
    pub meaning: Meaning,
    pub effect: Effect,
    /// Innermost first; the others are the calls that it was inlined through.
    pub frames: Box<[SourceFrame]>,
}

impl Hint {
    pub fn hex(&self) -> String {
        self.payload.iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SourceFrame {
    /// `None` for lines from a source map, which has no function names.
    pub function: Option<Ustr>,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Meaning {
    Likely(bool),
    Frequency(Frequency),
    /// Function indices, with percentages.
    Targets(Box<[(u32, u32)]>),
    /// A lower number means that the function is compiled sooner, or is hotter.
    Priority {
        compilation: u32,
        optimization: Option<u32>,
    },
    /// The older form of priority. A higher `hotness` is hotter, and 0 means that it runs once.
    Order {
        order: u32,
        hotness: Option<u32>,
    },
    /// The older frequency: calls for each call of the caller, on a decimal scale.
    InlineRate(f64),
    Inline(bool),
    RemovableIfUnused,
    Idempotent,
    CalledFromJs,
    TraceMark(u64),
    Unknown,
    Invalid,
}

impl Meaning {
    /// The optimization priority of a function that is not worth optimizing.
    pub const RUNS_ONCE: u32 = 127;
}

/// A valid byte of `instr_freq`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Frequency(pub u8);

impl Frequency {
    pub const NEVER: Frequency = Frequency(0);
    /// The lowest range of rates, which includes code that never ran.
    pub const LOWEST: Frequency = Frequency(1);
    /// The highest range of rates, which has no upper end.
    pub const HIGHEST: Frequency = Frequency(64);

    /// The least number of runs per call of the function; the range ends at twice that. `None` for
    /// 0 and 127, which mean "never optimize" and "always optimize" and are not counts.
    pub fn rate(self) -> Option<f64> {
        (Self::LOWEST..=Self::HIGHEST).contains(&self).then(|| 2f64.powi(i32::from(self.0) - 32))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Tiering(pub u8);

impl Tiering {
    /// The strategy, the baseline tier and the top tier, each from 0 to 3.
    pub fn fields(self) -> [u8; 3] {
        [0, 2, 4].map(|shift| self.0 >> shift & 3)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct CallSite {
    pub offset: u32,
    /// `None` for an indirect call.
    pub callee: Option<u32>,
    /// How often it runs per call of the function, at the low end of its range.
    pub rate: f64,
    pub basis: Basis,
}

/// Where a call's rate comes from. V8 itself uses only `Hint`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    Hint,
    /// From the hint at this earlier offset, with no branch in between.
    Inherited(u32),
    /// No branch comes before it, so it runs once per call of the function.
    Entry,
    /// The rate is unknown, and is assumed to be 1.
    Assumed,
}

impl Basis {
    pub fn name(self) -> &'static str {
        match self {
            Basis::Hint => "hint",
            Basis::Inherited(_) => "inherited",
            Basis::Entry => "entry",
            Basis::Assumed => "assumed",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub lint: Lint,
    /// An index into [`WasmModule::sections`].
    pub section: usize,
    pub function: Option<u32>,
    pub offset: Option<u32>,
    /// What is wrong, as the end of a sentence about the section or the hint.
    pub detail: Ustr,
    /// It breaks no rule and costs nothing. An example is a frequency on a `loop`.
    pub is_harmless: bool,
}

impl Fault {
    /// Whether the hint cannot have been made for this code.
    pub fn shows_other_code(&self) -> bool {
        !self.is_harmless && (self.lint.is_misplacement() || self.lint.loses_one_target())
    }
}

macro_rules! lints {
    ($($lint:ident $name:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)] pub enum Lint { $($lint),* }

        impl Lint {
            pub const ALL: &[Lint] = &[$(Lint::$lint),*];

            pub fn rule(self) -> &'static str {
                match self { $(Lint::$lint => concat!("wasm/", $name)),* }
            }
        }
    };
}

lints! {
    Malformed "malformed"
    FunctionOrder "function-order"
    OffsetOrder "offset-order"
    BadLength "bad-length"
    BadValue "bad-value"
    TargetsOver100 "targets-over-100"
    PriorityOffset "priority-offset"
    PriorityLayout "priority-layout"
    DuplicateSection "duplicate-section"
    AfterCode "after-code"
    LegacySection "legacy-section"
    FunctionImport "function-import"
    FunctionRange "function-range"
    OffsetPastEnd "offset-past-end"
    OffsetMidInstruction "offset-mid-instruction"
    WrongInstruction "wrong-instruction"
    FreqNotOnCall "freq-not-on-call"
    TargetsWithoutFreq "targets-without-freq"
    FreqWithoutTargets "freq-without-targets"
    TargetRange "target-range"
    TargetSignature "target-signature"
}

impl Lint {
    /// Whether V8 discards the whole section for it.
    pub fn loses_section(self) -> bool {
        use Lint::*;
        matches!(
            self,
            Malformed
                | FunctionOrder
                | OffsetOrder
                | BadLength
                | BadValue
                | TargetsOver100
                | PriorityOffset
                | PriorityLayout
        )
    }

    /// Whether the hint misses the function or instruction that it was made for.
    pub fn is_misplacement(self) -> bool {
        use Lint::*;
        matches!(
            self,
            FunctionImport
                | FunctionRange
                | OffsetPastEnd
                | OffsetMidInstruction
                | WrongInstruction
                | FreqNotOnCall
        )
    }

    /// Whether V8 skips one of a call's targets, and still uses the rest of the hint.
    pub fn loses_one_target(self) -> bool {
        matches!(self, Lint::TargetRange | Lint::TargetSignature)
    }
}
