//! Changes that a machine can make to try out a finding's advice.

use ustr::Ustr;

use super::{Place, Toolchain};

/// A function, by the line that defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Definition {
    /// As the report shows it.
    pub name: Ustr,
    pub place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Remedy {
    Inline(Definition),
    KeepOut(Definition),
    Loop { permit: Permit, place: Place, within: Option<Definition> },
    Flag(Flag),
}

/// What a loop is told that it may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Permit {
    Reorder,
    AssumeNoOverlap,
    IgnoreCost,
}

/// A setting of the whole build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flag {
    NoMathErrno,
    O3,
    WiderVectors,
    Lto,
}

/// A remedy that a rule offers for one of its findings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Proposal {
    pub remedy: Remedy,
    pub toolchain: Toolchain,
}

impl Flag {
    /// For clang and GCC.
    pub fn of_c(self) -> &'static str {
        match self {
            Flag::NoMathErrno => "-fno-math-errno",
            Flag::O3 => "-O3",
            Flag::WiderVectors => "-mavx2",
            Flag::Lto => "-flto",
        }
    }

    /// As a Cargo user sets it. Rust's math never sets errno.
    pub fn of_rust(self) -> Option<&'static str> {
        match self {
            Flag::NoMathErrno => None,
            Flag::O3 => Some("opt-level = 3"),
            Flag::WiderVectors => Some("-Ctarget-feature=+avx2"),
            Flag::Lto => Some("lto = \"fat\""),
        }
    }
}

impl Proposal {
    /// A sentence without its full stop.
    pub fn words(&self) -> String {
        match self.remedy {
            Remedy::Inline(callee) => format!("Force `{}` inline", callee.name),
            Remedy::KeepOut(callee) => format!("Keep `{}` from being inlined", callee.name),
            Remedy::Loop { permit, place, .. } => {
                let which = format!("the loop at {}", Place { column: 0, ..place });
                match permit {
                    Permit::Reorder => format!("Allow {which} to reorder its sum"),
                    Permit::AssumeNoOverlap => {
                        format!("Promise that the pointers of {which} do not overlap")
                    }
                    Permit::IgnoreCost => format!("Override the cost model for {which}"),
                }
            }
            Remedy::Flag(flag) => {
                let of_rust = flag.of_rust().filter(|_| !self.toolchain.is_c_or_cpp());
                format!("Build everything with `{}`", of_rust.unwrap_or(flag.of_c()))
            }
        }
    }

    /// What the user must know before taking it. One workload's output cannot show this.
    pub fn condition(&self) -> &'static str {
        match self.remedy {
            Remedy::Inline(_) => {
                "Every caller gets a copy, so the program grows. Check that nothing needs the function to stay a call."
            }
            Remedy::KeepOut(_) => {
                "Every caller now makes a call, and loses what its constant arguments saved. Check your other workloads."
            }
            Remedy::Loop { permit: Permit::Reorder, .. } => {
                "Floating-point results may round differently, so that must be acceptable for every input."
            }
            Remedy::Loop { permit: Permit::AssumeNoOverlap, .. } => {
                "No iteration may write what another reads or writes, for any caller and any input. If one does, the result is wrong and nothing says so. Sums may also be reordered."
            }
            Remedy::Loop { permit: Permit::IgnoreCost, .. } => {
                "It may be slower on another processor or with shorter loops. clang may also reorder floating-point sums in it."
            }
            Remedy::Flag(Flag::NoMathErrno) => "No code may read errno after a math function.",
            Remedy::Flag(Flag::O3) => {
                "The program grows, and code with undefined behaviour may act differently."
            }
            Remedy::Flag(Flag::WiderVectors) => {
                "The program then runs only on processors with AVX2."
            }
            Remedy::Flag(Flag::Lto) => {
                "Linking takes longer, and static libraries then need the same compiler to link."
            }
        }
    }
}
