//! What to do about each cause of a scalar loop, in the code's own language.
//!
//! Advice never changes what a loop computes, unless it names the condition under which it does not.

use crate::model::{Cause, Language, Toolchain};

impl Cause {
    pub fn advice(self, toolchain: Toolchain) -> Option<&'static str> {
        let specific = match (toolchain.language, toolchain.is_gcc) {
            (Language::Rust, _) => self.in_rust(),
            (Language::Other, _) => None,
            (_, true) => self.with_gcc().or(self.with_restrict(toolchain.language)),
            (_, false) => self.with_clang().or(self.with_restrict(toolchain.language)),
        };
        specific.or(self.in_any_language())
    }

    fn in_rust(self) -> Option<&'static str> {
        Some(match self {
            Cause::FloatOrder => {
                "If other rounding is acceptable, sum into several accumulators over chunks_exact"
            }
            Cause::Overlap | Cause::UnknownRange => {
                "Move the loop into a function that takes the output as a &mut slice, so that nothing can overlap it"
            }
            Cause::EarlyExit => {
                "If the exit is a bounds check, use iterators, or slice to the length first"
            }
            Cause::NoGain => "Allow wider vectors with -Ctarget-cpu, or give the values one width",
            _ => return None,
        })
    }

    fn with_gcc(self) -> Option<&'static str> {
        Some(match self {
            Cause::FloatOrder => {
                "Allow reordering with -fassociative-math -fno-signed-zeros -fno-trapping-math, if other rounding is acceptable"
            }
            Cause::Overlap => "If they never overlap, say so with #pragma GCC ivdep",
            _ => return None,
        })
    }

    fn with_clang(self) -> Option<&'static str> {
        Some(match self {
            Cause::FloatOrder => {
                "Allow reordering with #pragma clang fp reassociate(on), if other rounding is acceptable"
            }
            Cause::Overlap => {
                "If they never overlap, say so with #pragma clang loop vectorize(assume_safety)"
            }
            _ => return None,
        })
    }

    fn with_restrict(self, language: Language) -> Option<&'static str> {
        (self == Cause::UnknownRange).then_some(match language {
            Language::Cpp => "If it only reads through an index, and nothing overlaps the output, mark that __restrict",
            _ => "If it only reads through an index, and nothing overlaps the output, mark that restrict",
        })
    }

    /// A dependence and an unknown count have none: they are mostly prefix sums and searches.
    fn in_any_language(self) -> Option<&'static str> {
        Some(match self {
            Cause::FloatOrder => "Allow reordering here, if other rounding is acceptable",
            Cause::Errno => "Compile with -fno-math-errno, if nothing reads errno after it",
            Cause::Overlap | Cause::UnknownRange => {
                "If its arrays never overlap, tell the compiler so"
            }
            Cause::Reload => {
                "Copy the value into a local variable before the loop, if the loop never changes it"
            }
            Cause::OneAddress => {
                "Keep the value in a local variable, and store it after the loop, if nothing else reads it meanwhile"
            }
            Cause::Call => "Let the call be inlined",
            Cause::CheapOnly => "Compile with -O3, or with -fvect-cost-model=dynamic",
            Cause::NoGain => "Allow wider vectors, or give the values one width",
            Cause::CarriedValue => "Move what depends on the last iteration to a loop of its own",
            Cause::Volatile => "If one reading will do, make that access once, outside the loop",
            _ => return None,
        })
    }

    /// The heading of its section in the guide.
    pub fn section(self) -> &'static str {
        match self {
            Cause::Overlap => "Its pointers may overlap",
            Cause::Reload => "It loads its bound or an address again",
            Cause::Call => "It calls a function",
            Cause::NoGain => "The cost model expects no gain",
            Cause::UnknownCount => "Its number of iterations is not known",
            Cause::CarriedValue => "It carries a value between iterations",
            cause => cause.words(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cause_has_a_section() {
        use Cause::*;
        let guide = include_str!("../../../content/guide/loop-not-vectorized.md");
        let causes = [
            FloatOrder,
            Errno,
            Overlap,
            Reload,
            OneAddress,
            Call,
            NoGain,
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
        ];
        for cause in causes {
            assert!(guide.contains(&format!("\n## {}\n", cause.section())), "{cause:?}");
        }
    }
}
