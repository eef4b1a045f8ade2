//! The functions of the standard libraries that end a program, or throw.

use crate::model::{spelling, symbols};

/// Why such a function is called.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    BadIndex,
    /// It reports a failed assertion, which may be about an index.
    Assertion,
    Other,
}

const C_NAMES: [&str; 12] = [
    "abort",
    "exit",
    "__assert_fail",
    "__stack_chk_fail",
    "__cxa_throw",
    "__cxa_rethrow",
    "_Unwind_Resume",
    "__clang_call_terminate",
    "longjmp",
    "_longjmp",
    "siglongjmp",
    "__longjmp_chk",
];
const LIBRARIES: [&str; 3] = ["core::", "alloc::", "std::"];
/// Parts of the last name in a path of one of those libraries. The first that fits counts.
const PARTS: [(&str, Failure); 13] = [
    ("panic_bounds_check", Failure::BadIndex),
    ("_index_fail", Failure::BadIndex),
    ("_index_len_fail", Failure::BadIndex),
    ("_index_order_fail", Failure::BadIndex),
    ("__throw_out_of_range", Failure::BadIndex),
    ("__glibcxx_assert_fail", Failure::Assertion),
    ("__libcpp_verbose_abort", Failure::Assertion),
    ("__throw_", Failure::Other),
    ("unwrap_failed", Failure::Other),
    ("expect_failed", Failure::Other),
    ("slice_error_fail", Failure::Other),
    ("handle_alloc_error", Failure::Other),
    ("handle_error", Failure::Other),
];
const RUSTS_PANICS: &str = "core::panicking::";

/// `None` for a function that may return.
pub fn of(symbol: &str) -> Option<Failure> {
    if C_NAMES.contains(&symbol) {
        return Some(Failure::Other);
    } else if symbol == "_gfortran_runtime_error_at" {
        // Within a loop, that is what `-fcheck=bounds` calls.
        return Some(Failure::BadIndex);
    }
    // Demangling every callee would be slow.
    let may_fit = symbol.contains("panicking") || PARTS.iter().any(|it| symbol.contains(it.0));
    let name = spelling::bare(&symbols::qualified(Some(symbol).filter(|_| may_fit)?));
    if !LIBRARIES.iter().any(|library| name.starts_with(library)) {
        return None;
    }
    let fitting = PARTS.iter().find(|(part, _)| symbols::last_part(&name).contains(part));
    fitting
        .map(|(_, failure)| *failure)
        .or(name.starts_with(RUSTS_PANICS).then_some(Failure::Other))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_standard_libraries_have_such_functions() {
        for (symbol, failure) in [
            ("_ZN4core9panicking18panic_bounds_check17h0123456789abcdefE", Some(Failure::BadIndex)),
            ("_ZN4core9panicking9panic_fmt17h0123456789abcdefE", Some(Failure::Other)),
            ("_ZN5alloc7raw_vec12handle_error17h0123456789abcdefE", Some(Failure::Other)),
            ("_ZSt24__throw_out_of_range_fmtPKcz", Some(Failure::BadIndex)),
            ("_ZSt20__throw_length_errorPKc", Some(Failure::Other)),
            ("_Z12handle_errori", None),
            ("_ZN3app12handle_error17h0123456789abcdefE", None),
            ("_ZN6Parser15on_unwrap_failedEv", None),
            ("_ZNSt6vectorI12handle_errorSaIS0_EE5clearEv", None),
        ] {
            assert_eq!(of(symbol), failure, "{symbol}");
        }
    }
}
