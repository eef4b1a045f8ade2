//! What a remark says, whichever compiler wrote it. Rules and pages match on these, and
//! `dialect/` finds them from the compilers' names.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fact {
    /// The vectorizer's decision on a loop.
    Verdict(Verdict),
    /// One reason for the verdict that follows it.
    Obstacle(Cause),
    /// An instruction has no vector form. LLVM often says this after a more precise reason.
    VagueObstacle,
    /// The vectorizer passed over a loop, which gets no verdict.
    LoopSkipped,
    Unrolled(Extent),
    /// An outer loop was unrolled, and the copies of its inner loop were fused.
    Jammed(Extent),
    PragmaIgnored(Request),
    /// A call is in a loop, and kept that loop from being unrolled.
    CallInLoop,
    Inlining(Decision),
    /// Values went to the stack for want of registers.
    Spills(Region),
    /// A load from a fixed address stays in its loop.
    LoadKeptInLoop,
    /// A load is repeated, because of a store or a call before it.
    LoadClobbered,
    /// A load was replaced by a value that was at hand.
    LoadReplaced,
    MovedOutOfLoop {
        is_load: bool,
    },
    InstructionCount,
    InstructionMix,
    FrameSize,
    /// On a GPU, a variable stays in the thread's stack.
    StackVariable,
    /// On a GPU, the kind of memory that an access goes to is found at run time.
    FlatAccess,
    OpenMp(OpenMpFault),
    /// A cubin marks some of this line's instructions as spills or reloads.
    SpillsAtLine,
    /// ptxas says that it had to compile something in a slow way.
    PerformanceLoss,
    ArgumentRemoved,
    /// No rule reads it.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verdict {
    Vectorized,
    /// Only the obstacles before it say why.
    NotVectorized,
    /// A refusal that gives a cause itself, besides the obstacles before it.
    Refused(Cause),
    /// The vectorizer gave up at the loop's start. The obstacles before it are another loop's.
    RefusedAtOnce(Cause),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    Full,
    Partial,
}

/// What a pragma asked to be done to its loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Request {
    Vectorize,
    Interleave,
    Distribute,
    UnrollAndJam,
    Unroll,
    Other,
}

/// What the inliner did with a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Decision {
    Inlined,
    /// An attribute demanded it.
    AlwaysInlined,
    TooCostly,
    NeverInlined,
    /// The callee's code is in another file.
    NoDefinition,
    /// For any other reason.
    Refused,
    /// The remark is only information.
    Considered,
}

impl Decision {
    pub fn is_inlined(self) -> bool {
        matches!(self, Decision::Inlined | Decision::AlwaysInlined)
    }

    pub fn is_refused(self) -> bool {
        !self.is_inlined() && self != Decision::Considered
    }
}

/// The code that a count of spills covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Region {
    Function,
    /// With the loops inside it.
    Loop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OpenMpFault {
    /// Threads may share a variable, so the runtime allocates it.
    SharedVariable,
    /// A call may keep a variable's address, so it cannot move to the stack.
    EscapingVariable,
    /// A side effect keeps a kernel in generic mode.
    GenericMode,
}

/// Why a loop is not vectorized: the compilers' many reasons, as the few that have their own fix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    FloatOrder,
    /// No remark says this. It is the maximum or minimum behind some of `CarriedValue`.
    FloatExtreme,
    Errno,
    Overlap,
    /// No remark says this. It is what lies behind some of `UnknownCount` and `UnknownRange`.
    Reload,
    OneAddress,
    Call,
    NoGain,
    /// GCC has a stricter cost model at `-O2`.
    CheapOnly,
    UnknownCount,
    UnknownRange,
    Dependence,
    Scatter,
    EarlyExit,
    Branch,
    CarriedValue,
    Switch,
    Volatile,
    Operation,
    NoCounter,
    Disabled,
    Unknown,
}

impl Fact {
    /// Why the vectorizer refused a loop, if this fact says so.
    pub fn cause(self) -> Cause {
        match self {
            Fact::Obstacle(cause)
            | Fact::Verdict(Verdict::Refused(cause) | Verdict::RefusedAtOnce(cause)) => cause,
            Fact::LoopSkipped => Cause::Disabled,
            _ => Cause::Unknown,
        }
    }

    /// Whether it is a reason that belongs to a verdict.
    pub fn is_obstacle(self) -> bool {
        matches!(self, Fact::Obstacle(_) | Fact::VagueObstacle | Fact::LoopSkipped)
    }

    pub fn is_inlined(self) -> bool {
        matches!(self, Fact::Inlining(decision) if decision.is_inlined())
    }
}
