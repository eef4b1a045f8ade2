//! Every current compiler's records of one source, whose functions are named after their faults.

use serde_json::json;

use crate::project::{Export, Project, assert_contains, message, metrics, record};

const CLANGS: [&str; 5] = ["clang15", "clang17", "clang20", "clang22", "clang23"];
const GCCS: [&str; 5] = ["gcc12", "gcc13", "gcc14", "gcc15", "gcc16"];

const BRANCH: &str = "cannot be turned into a select";
const CARRIED: &str = "carries a value";
const DEPENDENCE: &str = "may depend on what another writes";
const EARLY_EXIT: &str = "can exit early";
const NO_GAIN: &str = "expects no gain";
const UNKNOWN_COUNT: &str = "number of iterations is not known";

/// Each function, with words of the cause that it was written to have.
const CAUSES: [(&str, &str); 17] = [
    ("float_order", "may not be reordered"),
    ("errno_call", "may set errno"),
    ("overlap", "pointers may overlap"),
    ("reload", "loads its bound"),
    ("one_address", "writes to one address"),
    ("small_call", "It calls `curve`"),
    ("no_gain", NO_GAIN),
    ("unknown_count", UNKNOWN_COUNT),
    ("unknown_range", "range of a memory access"),
    ("dependence", DEPENDENCE),
    ("early_exit", EARLY_EXIT),
    ("carried_value", CARRIED),
    ("volatile_access", "volatile access"),
    ("no_counter", "has no counter"),
    ("scatter", "index that may repeat"),
    ("operation", "long double"),
    ("switched_off", "pragma or flag"),
];

/// What a compiler says instead. `Some(None)` means that it vectorizes the loop.
fn difference(function: &str, compiler: &str) -> Option<Option<&'static str>> {
    let is_gcc = compiler.starts_with("gcc");
    let version: u32 = compiler[compiler.len() - 2..].parse().unwrap();
    Some(Some(match (function, is_gcc, version) {
        // GCC keeps the order of a sum in vectors, widens bytes, and does not know clang's pragma.
        ("float_order" | "no_gain" | "switched_off", true, _) => return Some(None),
        // GCC tests for errno inline, and stops at that branch as at the one around a store.
        ("errno_call" | "one_address", true, _) => BRANCH,
        // GCC has no record of the load that stays. From 16, an unknown count is an early exit.
        ("reload", true, ..16) => UNKNOWN_COUNT,
        ("reload", true, _) => EARLY_EXIT,
        // GCC 16 goes on without a count, and stops at the value that the loop carries.
        ("unknown_count", true, 16..) => CARRIED,
        ("no_counter", true, 16..) => "unhandled relevant PHI",
        // These have one message for all accesses that may conflict.
        ("unknown_range" | "scatter", true, _) | ("one_address" | "scatter", false, ..20) => {
            DEPENDENCE
        }
        // These keep the last result in a register, and report that.
        ("dependence", false, ..20) => CARRIED,
        // GCC leaves this reason out of its records, and keeps only that of its last attempt.
        ("overlap", true, _) => "cannot vectorize part of it",
        // These no longer say where the call is.
        ("small_call", true, 15..) => "It contains a call",
        // These have no word for an early exit.
        ("early_exit", false, ..20) => UNKNOWN_COUNT,
        ("early_exit", true, ..14) => BRANCH,
        // clang 23 could vectorize the search, and all could split a long double, but at a loss.
        ("early_exit", false, 23) | ("operation", false, _) => NO_GAIN,
        // These stop at their first reason.
        ("no_counter", true, _) | ("no_counter", false, ..22) => UNKNOWN_COUNT,
        _ => return None,
    }))
}

fn loop_findings(export: &Export, function: &str) -> Vec<String> {
    let findings =
        export.matching("findings", json!({ "rule": "loop-not-vectorized", "routine": function }));
    findings.into_iter().map(|finding| message(finding).to_owned()).collect()
}

#[test]
fn each_compiler_gives_each_cause_or_a_known_difference() {
    let project = Project::of("compilers");
    for compiler in CLANGS.into_iter().chain(GCCS) {
        let export = project.export(&[compiler]);
        for (function, cause) in CAUSES {
            let found = loop_findings(&export, function);
            let is_right = match difference(function, compiler).unwrap_or(Some(cause)) {
                Some(words) => found.len() == 1 && found[0].contains(words),
                None => found.is_empty(),
            };
            assert!(is_right, "{compiler}, {function}: {found:?}");
        }
    }
}

/// GCC records no costs, loads, spills, frames or failed pragmas, so it has none of these.
#[test]
fn each_clang_gives_a_warning_of_each_other_rule() {
    let project = Project::of("compilers");
    for compiler in CLANGS {
        let export = project.export(&[compiler]);
        for rule in [
            "call-not-inlined",
            "register-spills",
            "aliased-load",
            "pragma-ignored",
            "large-stack-frame",
        ] {
            export.one(
                "findings",
                json!({ "rule": rule, "routine": rule.replace('-', "_"), "severity": "warning" }),
            );
        }
        export.one("findings", json!({ "routine": "errno_call", "severity": "warning" }));
    }
}

#[test]
fn a_loop_that_can_exit_early_is_a_note() {
    let project = Project::of("spellings/early-exit");
    for compiler in ["clang20", "clang22", "gcc16"] {
        let export = project.export(&[compiler]);
        for line in [3, 10] {
            assert_contains(
                message(export.one("findings", json!({ "line": line, "severity": "note" }))),
                EARLY_EXIT,
            );
        }
    }
}

#[test]
fn a_loop_that_a_flag_or_a_pragma_keeps_scalar_is_a_note() {
    let project = Project::of("spellings/switched-off");
    for (build, loops) in [("flag", 2), ("pragma", 1)] {
        let export = project.export(&[build]);
        assert_eq!(export.all("findings").len(), loops);
        for finding in export.all("findings") {
            assert_eq!(finding["severity"], "note");
            assert_contains(message(finding), "A pragma or flag turns vectorization off");
        }
    }
}

#[test]
fn older_names_of_spills_are_read() {
    let export = Project::of("spellings/old-spill-names").export(&[]);
    assert_eq!(metrics(export.routine("relax"), ["spills"]), [Some(3)]);
    export.one("findings", json!({ "rule": "register-spills", "severity": "warning" }));
}

#[test]
fn a_reason_of_a_future_compiler_is_quoted() {
    for tag in ["Analysis", "Missed"] {
        let said = record(
            tag,
            "loop-vectorize/SomethingNew",
            "a.c:2:3",
            "f",
            &["String: 'loop not vectorized: it is Tuesday'"],
        );
        let export = Project::new().write("a.opt.yaml", said).export(&[]);
        assert_contains(
            message(export.one("findings", json!({ "line": 2 }))),
            "(\"it is Tuesday\")",
        );
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_loop_that_gcc_leaves_only_at_o2_names_the_flag() {
    let project = Project::new();
    project.write(
        "a.c",
        "int sum(int *v, int n) { int s = 0; for (int i = 0; i < n; i++) s += v[i]; return s; }",
    );
    let findings_at = |flags: &[&str]| {
        let mut gcc = std::process::Command::new("gcc");
        gcc.args(flags)
            .args(["-g", "-fsave-optimization-record", "-c", "a.c"])
            .current_dir(project.path(""));
        assert!(gcc.status().unwrap().success());
        loop_findings(&project.export(&[]), "sum")
    };
    assert_contains(
        findings_at(&["-O2"]).concat(),
        "Compile with -O3, or with -fvect-cost-model=dynamic",
    );
    assert_eq!(findings_at(&["-O2", "-fvect-cost-model=dynamic"]), [""; 0]);
}
