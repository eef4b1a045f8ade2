//! What each cause of a scalar loop means, and how hard it is to remove.

use crate::model::Cause;

impl Cause {
    /// A loop lists its obstacles in this order: roughly the hardest to remove first, and then the two
    /// that come with most others and say less.
    pub fn position(self) -> u8 {
        match self {
            Cause::Disabled => 0,
            Cause::NoCounter => 1,
            Cause::Operation => 2,
            Cause::Volatile => 3,
            Cause::Switch => 4,
            Cause::Branch => 5,
            Cause::EarlyExit => 6,
            Cause::Scatter => 7,
            Cause::Dependence => 8,
            Cause::UnknownRange => 9,
            Cause::UnknownCount => 10,
            Cause::NoGain | Cause::CheapOnly => 11,
            Cause::Call => 12,
            Cause::OneAddress => 13,
            Cause::Reload => 14,
            Cause::Overlap => 15,
            Cause::Errno => 16,
            Cause::FloatExtreme => 17,
            Cause::FloatOrder => 18,
            Cause::Unknown => 19,
            Cause::CarriedValue => 20,
        }
    }

    /// A sentence about the loop.
    pub fn words(self) -> &'static str {
        match self {
            Cause::FloatOrder => "Its floating-point operations may not be reordered",
            Cause::FloatExtreme => "Its floating-point maximum or minimum may depend on the order",
            Cause::Errno => "It calls a math function that may set errno",
            Cause::Overlap => {
                "Its pointers may overlap, and checking them at run time costs too much"
            }
            Cause::Reload => "It loads its bound or an address again in every iteration",
            Cause::OneAddress => "Every iteration writes to one address",
            Cause::Call => "It contains a call",
            Cause::CheapOnly => "At -O2, GCC vectorizes only loops that leave no iterations over",
            Cause::NoGain => "The cost model expects no gain on this target",
            Cause::UnknownCount => "Its number of iterations is not known when it starts",
            Cause::UnknownRange => "The range of a memory access is unknown",
            Cause::Dependence => "One iteration may depend on what another writes",
            Cause::Scatter => "It writes through an index that may repeat",
            Cause::EarlyExit => "It can exit early",
            Cause::Branch => "A branch in it cannot be turned into a select",
            Cause::CarriedValue => {
                "It carries a value between iterations that is not a plain reduction"
            }
            Cause::Switch => "It contains a switch",
            Cause::Volatile => "It makes an atomic or volatile access",
            Cause::Operation => {
                "It works on a type that has no vector form, or is a vector already"
            }
            Cause::NoCounter => "It has no counter",
            Cause::Disabled => "A pragma or flag turns vectorization off",
            Cause::Unknown => "The compiler cannot vectorize part of it",
        }
    }

    /// From 0 to 1: a judgement of how often a small change removes it.
    pub fn chance(self) -> f64 {
        match self {
            Cause::FloatOrder | Cause::FloatExtreme | Cause::Errno => 0.9,
            Cause::Overlap | Cause::Reload => 0.8,
            Cause::OneAddress | Cause::CheapOnly => 0.6,
            Cause::Call => 0.4,
            // In real code these are mostly histograms and sums that must be serial.
            Cause::UnknownRange | Cause::CarriedValue => 0.1,
            // These are mostly searches and prefix sums, which no change keeps the result of.
            Cause::UnknownCount | Cause::Dependence => 0.05,
            Cause::NoGain | Cause::Volatile | Cause::Unknown => 0.1,
            Cause::EarlyExit | Cause::Branch | Cause::Switch | Cause::Operation => 0.05,
            Cause::NoCounter | Cause::Scatter => 0.02,
            Cause::Disabled => 0.0,
        }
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
            FloatExtreme,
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
