//! The one place that knows what compilers call their passes and remarks. When a compiler renames
//! one, add the new spelling beside the old, and raise the revision of each reader that meets it.
//!
//! The names are LLVM's. The readers of GCC's records and of logs give their remarks these names.

mod glossary;

use super::{
    Cause, Decision, Extent, Fact, Message, OpenMpFault, Outcome, Region, Remark, Request, Verdict,
};

/// Our names for two reasons that LLVM has none for.
pub const CHEAP_ONLY: &str = "GccCheapCostModel";
/// Our name for GCC's refusal of a loop that is too short to gain from vectors.
pub const FEW_ITERATIONS: &str = "GccFewIterations";
pub const SWITCHED_OFF: &str = "SwitchedOffByPragma";
/// Put before the name of a refusal, or of its reason, if another stage of LTO vectorized the loop.
pub const OVERRULED: &str = "OverruledByLto:";
/// The key of an argument by which `perfsite collect` marks a record that another file has too.
pub const REPEATED: &str = "RepeatedByPerfsite";
/// How `perfsite collect` ends the name of the records of rustc's link-time stage.
pub const RUSTC_LTO_ENDING: &str = ".lto-cgu.0.opt.yaml";

/// Whether a record file is of LLVM's link-time stage. clang calls that `app-opt.ld.yaml`.
pub fn is_of_link(records: &str) -> bool {
    records.ends_with(RUSTC_LTO_ENDING) || records.contains("opt.ld.")
}

/// The same for GCC, which writes a file for each part of the program.
pub fn is_of_gccs_link(records: &str) -> bool {
    records.contains(".ltrans")
}

/// Our names for what ptxas says in a log, and marks in a cubin.
pub const PTXAS: &str = "ptxas";
pub const PERFORMANCE_LOSS: &str = "PotentialPerformanceLoss";
/// The pass of what is read from an AMD kernel's assembly.
pub const AMD_ASSEMBLY: &str = "amdgcn";
pub const SPILLS_AT_LINE: &str = "SpillsAtLine";

pub const VECTORIZER: &str = "loop-vectorize";
/// The name of a record of GCC's that has no counterpart among LLVM's.
pub const GCC_NOTE: &str = "GccNote";

/// A remark's three names, as the compiler wrote them.
#[derive(Clone, Copy)]
pub struct Label<'l> {
    pub kind: &'l str,
    pub pass: &'l str,
    pub name: &'l str,
}

impl Label<'_> {
    pub(super) fn outcome(self) -> Outcome {
        match (self.kind, self.pass) {
            // These write `Passed` for what is only information.
            (_, "kernel-info" | "sycl" | "TTI") => Outcome::Info,
            ("Passed", _) => Outcome::Applied,
            ("Missed" | "Failure", _) => Outcome::Missed,
            _ => Outcome::Info,
        }
    }

    pub(super) fn fact(self, message: &Message) -> Fact {
        if let Some(request) = self.ignored_request() {
            return Fact::PragmaIgnored(request);
        }
        let is_of_a_load = || message.arg("Inst").is_some_and(|moved| moved.value == "load");
        match (self.pass, self.name) {
            (pass, _) if is_vectorizer(pass) => self.vectorizers_fact(message),
            (pass, _) if pass.ends_with("inline") => Fact::Inlining(self.decision()),
            ("loop-unroll", "FullyUnrolled") => Fact::Unrolled(Extent::Full),
            ("loop-unroll", "PartialUnrolled") => Fact::Unrolled(Extent::Partial),
            ("loop-unroll-and-jam", "FullyUnrolled") => Fact::Jammed(Extent::Full),
            ("loop-unroll-and-jam", "PartialUnrolled") => Fact::Jammed(Extent::Partial),
            ("TTI", "DontUnroll") => Fact::CallInLoop,
            ("regalloc", "SpillReloadCopies" | "SpillReload") => Fact::Spills(Region::Function),
            ("regalloc", "LoopSpillReloadCopies" | "LoopSpillReload") => Fact::Spills(Region::Loop),
            ("gvn", "LoadClobbered") => Fact::LoadClobbered,
            ("gvn", "LoadElim" | "LoadPRE") => Fact::LoadReplaced,
            ("licm", "LoadWithLoopInvariantAddressInvalidated") => Fact::LoadKeptInLoop,
            ("licm", "Hoisted") => Fact::MovedOutOfLoop { is_load: is_of_a_load() },
            ("licm", "PromoteLoopAccessesToScalar") => Fact::MovedOutOfLoop { is_load: true },
            ("licm", "InstSunk") => Fact::MovedOutOfLoop { is_load: false },
            ("asm-printer", "InstructionCount") => Fact::InstructionCount,
            ("asm-printer", "InstructionMix") => Fact::InstructionMix,
            ("prologepilog" | "prolog-epilog", "StackSize") => Fact::FrameSize,
            ("deadargelim", "ArgumentRemoved") => Fact::ArgumentRemoved,
            (PTXAS, PERFORMANCE_LOSS) => Fact::PerformanceLoss,
            (PTXAS | AMD_ASSEMBLY, SPILLS_AT_LINE) => Fact::SpillsAtLine,
            ("kernel-info", "Alloca") => Fact::StackVariable,
            ("kernel-info", "FlatAddrspaceAccess") => Fact::FlatAccess,
            ("openmp-opt", "OMP112") => Fact::OpenMp(OpenMpFault::SharedVariable),
            ("openmp-opt", "OMP113") => Fact::OpenMp(OpenMpFault::EscapingVariable),
            ("openmp-opt", "OMP121") => Fact::OpenMp(OpenMpFault::GenericMode),
            _ => Fact::Other,
        }
    }

    fn ignored_request(self) -> Option<Request> {
        if self.outcome() != Outcome::Missed {
            return None;
        }
        Some(match (self.pass, self.name) {
            (_, "FailedRequestedVectorization") => Request::Vectorize,
            (_, "FailedRequestedInterleaving") => Request::Interleave,
            (_, "FailedRequestedDistribution") => Request::Distribute,
            (_, "FailedRequestedUnrollAndJamming") => Request::UnrollAndJam,
            (_, "FailedRequestedUnrolling") => Request::Unroll,
            // The unroller refuses some counts itself, and then no `Failure` follows.
            ("loop-unroll", name) if name.contains("Directed") => Request::Unroll,
            ("transform-warning", _) => Request::Other,
            _ => return None,
        })
    }

    fn vectorizers_fact(self, message: &Message) -> Fact {
        let cause = cause(self.name, message);
        match (self.name, self.outcome()) {
            // A refusal by the cost model comes with a second record, about interleaving.
            (name, _) if name.starts_with("Interleaving") => Fact::Other,
            (name, _) if name.starts_with(OVERRULED) => Fact::Other,
            _ if self.kind == "Failure" => Fact::Other,
            ("Vectorized", _) => Fact::Verdict(Verdict::Vectorized),
            ("MissedDetails", _) => Fact::Verdict(Verdict::NotVectorized),
            // clang 22 gives these reasons with no verdict after them.
            ("TooManyMemoryRuntimeChecks" | "PotentiallyFaultingLoadsNotSupported", _) => {
                Fact::Verdict(Verdict::RefusedAtOnce(cause))
            }
            (name, _) if name.starts_with("UncountableEarlyExit") => {
                Fact::Verdict(Verdict::RefusedAtOnce(cause))
            }
            ("AllDisabled", _) => Fact::LoopSkipped,
            ("CantVectorizeInstruction", _) => Fact::VagueObstacle,
            (_, Outcome::Info) => Fact::Obstacle(cause),
            (GCC_NOTE, _) => Fact::Other,
            _ => Fact::Verdict(Verdict::Refused(cause)),
        }
    }

    fn decision(self) -> Decision {
        match (self.outcome(), self.name) {
            (Outcome::Applied, "AlwaysInline") => Decision::AlwaysInlined,
            (Outcome::Applied, _) => Decision::Inlined,
            (Outcome::Missed, "TooCostly") => Decision::TooCostly,
            (Outcome::Missed, "NeverInline") => Decision::NeverInlined,
            (Outcome::Missed, "NoDefinition") => Decision::NoDefinition,
            (Outcome::Missed, _) => Decision::Refused,
            (Outcome::Info, _) => Decision::Considered,
        }
    }
}

/// Under `#pragma clang loop vectorize(enable)` the vectorizer's reasons have an empty pass.
fn is_vectorizer(pass: &str) -> bool {
    pass == VECTORIZER || pass.is_empty()
}

/// Whether the pass says something even at `-O0`.
pub fn runs_without_optimization(pass: &str) -> bool {
    pass == "sdagisel"
}

/// By LLVM's name for an opcode, which is a mnemonic in some releases.
pub fn is_jump(opcode: &str) -> bool {
    matches!(opcode.trim(), "JMP_1" | "JMP_4" | "jmp" | "B" | "b" | "PseudoBR" | "j")
}

pub fn is_call(opcode: &str) -> bool {
    matches!(opcode.trim(), "CALL64pcrel32" | "CALLpcrel32" | "callq" | "BL" | "bl" | "PseudoCALL")
}

/// Whether it loads or stores. A mnemonic such as `movl` does not say, and is taken to.
pub fn uses_memory(opcode: &str) -> bool {
    const STARTS: [&str; 9] = ["mov", "LDR", "LDUR", "STR", "STUR", "ldr", "ldur", "str", "stur"];
    // x86's names end in their operands, as in `MOV32mr`, `ADD32rm` and `MOVSX64rm32`.
    let is_x86_name = opcode.starts_with(char::is_uppercase);
    is_x86_name && ["rm", "mr", "mi"].iter().any(|operands| opcode.contains(operands))
        || STARTS.iter().any(|start| opcode.trim().starts_with(start))
}

/// Whether the pass vectorizes loops or straight code.
pub fn makes_vectors(pass: &str) -> bool {
    pass.ends_with("-vectorize")
}

fn cause(name: &str, message: &Message) -> Cause {
    let says = |words| message.args().iter().any(|arg| arg.value.contains(words));
    match name {
        "CantReorderFPOps" => Cause::FloatOrder,
        "CantReorderMemOps" | "TooManyMemoryRuntimeChecks" | "CantCheckMemDepsAtRunTime" => {
            Cause::Overlap
        }
        "CantVectorizeLibcall" if says("-fno-math-errno") => Cause::Errno,
        "CantVectorizeLibcall" | "CantVectorizeCall" | "GccCall" => Cause::Call,
        "CantVectorizeStoreToLoopInvariantAddress" => Cause::OneAddress,
        "VectorizationNotBeneficial" | FEW_ITERATIONS => Cause::NoGain,
        "CantComputeNumberOfIterations" | "UnsupportedUncountableLoop" => Cause::UnknownCount,
        "CantIdentifyArrayBounds" => Cause::UnknownRange,
        "UnsafeDep" if says("indirect dependence") => Cause::Scatter,
        "UnsafeDep" | "UnsafeMemDep" => Cause::Dependence,
        "NoCFGForSelect" | "CFGNotUnderstood" | "LoopContainsUnsupportedTerminator" => {
            Cause::Branch
        }
        "NonReductionValueUsedOutsideLoop" => Cause::CarriedValue,
        "LoopContainsUnsupportedSwitch" | "LoopContainsSwitch" => Cause::Switch,
        "NonSimpleLoad" | "NonSimpleStore" | "GccVolatile" => Cause::Volatile,
        "CantVectorizeInstructionReturnType" | "CantVectorizeStore" => Cause::Operation,
        "NoInductionVariable" | "NoIntegerInductionVariable" => Cause::NoCounter,
        "MissedExplicitlyDisabled" | "MissedForceOnly" | SWITCHED_OFF => Cause::Disabled,
        CHEAP_ONLY => Cause::CheapOnly,
        exit if exit.contains("EarlyExit") || exit.contains("PotentiallyFaulting") => {
            Cause::EarlyExit
        }
        _ => Cause::Unknown,
    }
}

/// The figures of a [`Fact::Spills`]. A folded spill or reload is part of another instruction.
#[derive(Clone, Copy)]
pub struct Spills {
    pub stores: u64,
    pub folded_stores: Option<u64>,
    /// Folded ones included.
    pub reloads: u64,
    /// All of those, each weighed by how often LLVM expects it to run in one call.
    pub cost: f64,
}

/// How a vectorized loop reduces floating-point values to one. Only GCC's records say.
#[derive(Clone, Copy, PartialEq)]
pub enum Sum {
    /// One element at a time, since it may not be reordered.
    Serial,
    Reordered,
}

impl Sum {
    /// A verdict has an empty argument of this key, so that snapshots keep it.
    pub fn key(self) -> &'static str {
        match self {
            Sum::Serial => "SerialSum",
            Sum::Reordered => "ReorderedSum",
        }
    }
}

impl Remark {
    pub fn has_sum(&self, sum: Sum) -> bool {
        self.message.arg(sum.key()).is_some()
    }

    pub fn is_from_vectorizer(&self) -> bool {
        is_vectorizer(&self.pass)
    }

    /// A reason that we do not know, with no verdict after it. Each release of LLVM adds some.
    pub fn stands_for_a_verdict(&self) -> bool {
        self.fact == Fact::Obstacle(Cause::Unknown)
            && self.attempt == 0
            && self.message.text().starts_with("loop not vectorized")
    }

    /// Whether a compiler says this at `-O0` too.
    pub fn comes_without_optimization(&self) -> bool {
        runs_without_optimization(&self.pass)
            || matches!(
                self.pass.as_str(),
                "stack-frame-layout" | "size-info" | "annotation-remarks"
            )
            || self.fact == Fact::Inlining(Decision::AlwaysInlined)
            || self.says_nothing_was_optimized()
    }

    /// LLVM's inliner gives this reason for the calls in a function with `optnone`.
    pub fn says_caller_is_unoptimized(&self) -> bool {
        self.message.arg("Reason").is_some_and(|reason| reason.value == "optnone attribute")
    }

    /// From `-O2` on, GCC looks for straight code to vectorize in every function, and says so.
    pub fn is_in_every_gcc_function(&self) -> bool {
        self.name == GCC_NOTE && self.pass == "slp"
    }

    /// From `-O1` on, GCC looks for code to move out of every loop, and says so.
    pub fn is_in_every_gcc_loop(&self) -> bool {
        self.name == GCC_NOTE && self.pass == "lim"
    }

    /// Whether GCC split a loop, or made a call such as `memset` of it.
    pub fn says_distributed(&self) -> bool {
        self.name == GCC_NOTE && self.pass == "ldist" && self.kind == "success"
    }

    /// Whether it shows that a loop vectorizer ran, even if on no loop.
    pub fn shows_a_vectorizer(&self) -> bool {
        self.pass == "vect" || self.is_from_vectorizer()
    }

    /// GCC's only record at `-O0`.
    pub fn says_nothing_was_optimized(&self) -> bool {
        self.name == GCC_NOTE && self.message.text().contains("function inlining: 0->0 ")
    }

    /// Whether its text may hold a constant, an instruction with its operands, or inline assembly.
    pub fn prints_code(&self) -> bool {
        // A log may name no pass.
        let phrases = [" in favor of ", "FastISel ", " to inline assembly"];
        let says = |words: &&str| self.message.args().iter().any(|arg| arg.value.contains(words));
        self.fact == Fact::LoadReplaced
            || matches!(self.pass.as_str(), "sdagisel" | "lower-matrix-intrinsics")
            || self.pass.starts_with("gisel-")
            || phrases.iter().any(says)
    }

    /// Whether it only says that a pragma failed. Another remark may say why.
    pub fn is_bare_failure(&self) -> bool {
        self.kind == "Failure"
    }

    /// These have an empty pass, as the vectorizer's reasons do, so only their text tells.
    pub fn says_why_not_distributed(&self) -> bool {
        self.outcome == Outcome::Info && self.message.text().starts_with("loop not distributed")
    }

    /// Whether it comes from a pass that runs only on loops.
    pub fn shows_a_loop(&self) -> bool {
        self.pass == "licm"
            || self.fact == Fact::Spills(Region::Loop)
            || self.message.arg("Pass").is_some_and(|pass| pass.value == "Loop Strength Reduction")
    }

    pub fn spills(&self, region: Region) -> Option<Spills> {
        let count = |key| self.message.number::<u64>(key);
        let costs = [
            "TotalSpillsCost",
            "TotalFoldedSpillsCost",
            "TotalReloadsCost",
            "TotalFoldedReloadsCost",
        ];
        let costs = costs.into_iter().filter_map(|key| self.message.number::<f64>(key));
        let reloads = ["NumReloads", "NumFoldedReloads"].into_iter().filter_map(count);
        (self.fact == Fact::Spills(region)).then(|| Spills {
            stores: count("NumSpills").unwrap_or(0),
            folded_stores: count("NumFoldedSpills"),
            reloads: reloads.fold(0, u64::saturating_add),
            cost: costs.sum::<f64>().max(0.0),
        })
    }
}
