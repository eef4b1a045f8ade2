//! The remarks that no rule reads: what they mean in plain words, and which are noise.

use super::GCC_NOTE;
use crate::model::{Decision, Fact, Remark};

impl Remark {
    /// Whether remarks like it come by the thousand and seldom lead to a fix. They are listed last,
    /// and a routine's page only points to their lines.
    pub fn is_noise(&self) -> bool {
        let first_key = || self.message.args().first().map(|first| first.key.as_str());
        match self.pass.as_str() {
            _ if self.name == GCC_NOTE || self.fact == Fact::Inlining(Decision::NoDefinition) => {
                true
            }
            "gvn" | "licm" | "TTI" | "size-info" | "stack-frame-layout" | "sdagisel" => true,
            "argpromotion" | "deadargelim" | "shrink-wrap" => true,
            "tailcallelim" => self.name != "tailcall-recursion",
            "loop-vectorize" => self.name == "InterleavingNotBeneficial",
            "kernel-info" => self.message.arg("Inst").is_some(),
            "slp-vectorizer" => self.name == "NotPossible" || self.name.ends_with("NotBeneficial"),
            // The remark counts only copies between registers, and no spills.
            "regalloc" => first_key() == Some("NumVRCopies"),
            _ => false,
        }
    }

    /// Plain words for a remark whose fact has none. `None` leaves the compiler's text to speak.
    pub fn gloss(&self) -> Option<&'static str> {
        Some(match (self.pass.as_str(), self.name.as_str()) {
            ("licm", "LoadWithLoopInvariantAddressCondExecuted") => {
                "a load stays in its loop, since it does not always run"
            }
            ("loop-vectorize", "Interleaved") => {
                "a loop overlaps several iterations, without vectors"
            }
            ("loop-vectorize", "InterleavingNotBeneficial") => {
                "overlapping a loop's iterations would gain nothing"
            }
            ("loop-unroll", "Peeled") => "a loop's first iterations were moved in front of it",
            ("transform-warning", _) => "a pragma could not be carried out",
            ("loop-delete", "Invariant" | "NeverExecutes") => {
                "a loop that has no effect was removed"
            }
            ("loop-idiom", "ProcessLoopStridedStore") => "a loop became a call of memset",
            ("loop-idiom", "ProcessLoopStoreOfLoopLoad") => {
                "a loop became a call of memcpy or memmove"
            }
            ("loop-idiom", "recognizeAndInsertStrLen") => "a loop became a call of strlen",
            ("loop-idiom", "LoopMayAccessLoad" | "LoopMayAccessStore") => {
                "a copying loop did not become one memcpy, since it may use that memory otherwise"
            }
            ("loop-idiom", "SizeStrideUnequal") => {
                "a copying loop did not become one memcpy, since it leaves gaps"
            }
            ("slp-vectorizer", "NotPossible") => {
                "neighbouring operations cannot be joined into a vector"
            }
            ("slp-vectorizer", "NotBeneficial" | "HorSLPNotBeneficial") => {
                "joining neighbouring operations into a vector would gain nothing"
            }
            ("slp-vectorizer", "StoresVectorized" | "VectorizedList") => {
                "neighbouring operations were joined into a vector"
            }
            ("slp-vectorizer", "VectorizedHorizontalReduction") => {
                "a chain of sums or the like was done in a vector"
            }
            ("argpromotion", "ArgumentPromoted") => {
                "a pointer argument now passes the value itself"
            }
            ("argpromotion" | "deadargelim", "ArgumentRemoved") => "an unused argument was removed",
            ("deadargelim", "ReturnValueRemoved") => "a result that no caller uses was removed",
            ("instcombine", "simplify-libcalls") => {
                "a call of the C library was replaced by simpler code"
            }
            ("tailcallelim", "tailcall-recursion") => "a function's call of itself became a loop",
            ("tailcallelim", "tailcall-readnone") => "a call may reuse its caller's stack frame",
            ("shrink-wrap", "UnsupportedIrreducibleCFG") => {
                "registers are saved on every path, since a loop has several entries"
            }
            ("regalloc", _) => "values moved between registers, or to the stack and back",
            ("kernel-resource-usage", _) => {
                "unknown: the value depends on code that is not in this file"
            }
            ("kernel-info", "DirectCall") => {
                "a call of an intrinsic, or of a function in another module"
            }
            ("openmp-opt", code) => return openmp(code),
            _ => return None,
        })
    }
}

fn openmp(code: &str) -> Option<&'static str> {
    Some(match code {
        "OMP100" | "OMP101" | "OMP102" | "OMP132" | "OMP133" => {
            "the worker threads keep their general state machine"
        }
        "OMP110" => "a variable that threads share was put on the stack, which is good",
        "OMP111" => "a variable that threads share was put in shared memory, which is good",
        "OMP120" => "all threads now run the kernel from its start (SPMD mode), which is good",
        "OMP130" => "the worker threads' state machine was removed, which is good",
        "OMP131" => "the worker threads' state machine was specialized, which is good",
        "OMP140" => "a function could not be made internal, so less is known about it",
        "OMP150" => "parallel regions were merged",
        "OMP160" => "a parallel region without effect was removed",
        "OMP170" => "equal runtime calls share one",
        "OMP180" => "a runtime call was replaced by its value",
        "OMP190" => "a needless barrier was removed",
        _ => return None,
    })
}
