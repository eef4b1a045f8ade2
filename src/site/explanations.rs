//! What remarks mean in plain words, and which are noise.

use crate::model::Remark;

/// Remarks that come by the thousand and seldom lead to a fix. They are listed last, and a
/// routine's page only points to their lines.
pub fn is_noise(remark: &Remark) -> bool {
    match remark.pass.as_str() {
        _ if remark.name == "GccNote" => true,
        "gvn" | "licm" | "TTI" | "size-info" | "stack-frame-layout" | "sdagisel" => true,
        "argpromotion" | "deadargelim" | "shrink-wrap" => true,
        "tailcallelim" => remark.name != "tailcall-recursion",
        "loop-vectorize" => remark.name == "InterleavingNotBeneficial",
        "inline" => remark.name == "NoDefinition",
        "kernel-info" => remark.message.arg("Inst").is_some(),
        "slp-vectorizer" => remark.name == "NotPossible" || remark.name.ends_with("NotBeneficial"),
        "regalloc" => remark.message.args().first().is_some_and(|first| first.key == "NumVRCopies"),
        _ => false,
    }
}

/// `None` leaves the compiler's own text to speak.
pub fn remark(remark: &Remark) -> Option<&'static str> {
    Some(match (remark.pass.as_str(), remark.name.as_str()) {
        ("gvn", "LoadClobbered") => {
            "a load is repeated, since a store or call in between may change its value"
        }
        ("gvn", "LoadElim" | "LoadPRE") => "a load was replaced by a value already at hand",
        ("licm", "LoadWithLoopInvariantAddressInvalidated") => {
            "a load stays in its loop, since the loop may change its value"
        }
        ("licm", "LoadWithLoopInvariantAddressCondExecuted") => {
            "a load stays in its loop, since it does not always run"
        }
        ("licm", "Hoisted" | "InstSunk" | "PromoteLoopAccessesToScalar") => {
            "work was moved out of a loop"
        }
        ("inline", "Inlined" | "AlwaysInline") => "a call was replaced by the callee's code",
        ("inline", "TooCostly") => "the callee is too large to inline here",
        ("inline", "NeverInline") => "the callee cannot be inlined",
        ("inline", "NoDefinition") => "the callee is in another file, so only LTO could inline it",
        ("loop-vectorize", "Vectorized") => "a loop handles several elements at once",
        ("loop-vectorize", "MissedDetails") => "a loop handles one element at a time",
        ("loop-vectorize", "Interleaved") => "a loop overlaps several iterations, without vectors",
        ("loop-vectorize", "InterleavingNotBeneficial") => {
            "overlapping a loop's iterations would gain nothing"
        }
        ("loop-vectorize", "CantVectorizeInstruction") => {
            "one of a loop's operations has no vector form"
        }
        ("loop-vectorize", _) => return remark.obstacle(),
        ("loop-unroll", "FullyUnrolled") => "a loop was replaced by copies of its body",
        ("loop-unroll", "PartialUnrolled") => "a loop's body was repeated to save branches",
        ("loop-unroll", "Peeled") => "a loop's first iterations were moved in front of it",
        ("transform-warning", _) => "a pragma could not be carried out",
        ("loop-delete", "Invariant" | "NeverExecutes") => "a loop that has no effect was removed",
        ("loop-idiom", "ProcessLoopStridedStore") => "a loop became a call of memset",
        ("loop-idiom", "ProcessLoopStoreOfLoopLoad") => "a loop became a call of memcpy or memmove",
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
        ("argpromotion", "ArgumentPromoted") => "a pointer argument now passes the value itself",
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
        ("TTI", "DontUnroll") => "a loop with a call in it is not worth unrolling",
        ("regalloc", _) => "values moved between registers, or to the stack and back",
        ("kernel-resource-usage", _) => {
            "unknown: the value depends on code that is not in this file"
        }
        ("kernel-info", "Alloca") => "a variable that stays on the stack, in off-chip memory",
        ("kernel-info", "FlatAddrspaceAccess") => {
            "the kind of memory is found at run time; NVIDIA's later passes remove many"
        }
        ("kernel-info", "DirectCall") => {
            "a call of an intrinsic, or of a function in another module"
        }
        ("openmp-opt", code) => return openmp(code),
        _ => return None,
    })
}

fn openmp(code: &str) -> Option<&'static str> {
    Some(match code {
        "OMP100" | "OMP101" | "OMP102" | "OMP132" | "OMP133" => {
            "the worker threads keep their general state machine"
        }
        "OMP110" => "a variable that threads share was put on the stack, which is good",
        "OMP111" => "a variable that threads share was put in shared memory, which is good",
        "OMP112" => "a variable that threads share stays in slow memory that the runtime allocates",
        "OMP113" => "a call may keep a variable's address, so it cannot go on the stack",
        "OMP120" => "all threads now run the kernel from its start (SPMD mode), which is good",
        "OMP121" => {
            "a side effect keeps the kernel in generic mode, where one thread runs the serial parts"
        }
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

/// A success worth a badge beside its line.
pub fn badge(remark: &Remark) -> Option<String> {
    remark.loop_success()
}
