use serde_json::json;

use crate::project::{Project, assert_contains, message, missed_loop, record, size};

const LOOP: &str = "loop-not-vectorized";

#[test]
fn a_loop_is_joined_to_the_call_that_blocks_it() {
    let project = Project::of("llvm/diff");
    assert_eq!(project.export(&["before"]).0["findings"], json!([]));

    let after = project.export(&["after"]);
    let finding = after.one("findings", json!({ "rule": LOOP, "severity": "warning", "routine": "tone", "file": "after/tone.c", "line": 7 }));
    assert_contains(
        message(finding),
        "It calls `curve` at after/tone.c:8:14 (\"call instruction cannot be vectorized\")",
    );
    assert_contains(
        message(
            after.one(
                "findings",
                json!({ "rule": "call-not-inlined", "routine": "tone", "line": 8 }),
            ),
        ),
        "noinline",
    );
}

#[test]
fn each_loop_gets_its_own_reasons_and_the_hottest_ranks_first() {
    let export = Project::of("llvm/c-pgo").export(&[]);
    let loops = export.matching("findings", json!({ "rule": LOOP }));
    let expected = [
        ("tally", "cannot identify array bounds"),
        // Its own copy never ran; the one in `main` did.
        ("fill", "could not be identified as reduction"),
        ("total", "vectorization is not beneficial"),
        ("mean", "reorder floating-point operations"),
        ("never_called", "call instruction cannot be vectorized"),
    ];
    assert_eq!(loops.len(), expected.len());
    for (index, (finding, (routine, reason))) in loops.iter().zip(expected).enumerate() {
        assert_eq!(finding["routine"], routine);
        assert_contains(message(finding), reason);
        assert!(!message(finding).contains(expected[(index + 1) % expected.len()].1));
    }
}

#[test]
fn reasons_with_an_empty_pass_belong_to_the_vectorizer() {
    let export = Project::of("llvm/edge").export(&["edge.opt.yaml"]);
    assert_contains(
        message(export.one("findings", json!({ "rule": LOOP, "routine": "forced" }))),
        "It calls `probe`",
    );
}

#[test]
fn instantiations_of_one_loop_are_one_finding() {
    let project = Project::new();
    let records = (0..150).map(|index| missed_loop("grid.h:5:3", &format!("f{index}")));
    assert_eq!(
        project.write("a.opt.yaml", String::from_iter(records)).export(&[]).all("findings").len(),
        1
    );
}

#[test]
fn a_library_loop_stays_with_each_function_that_uses_it() {
    let uses = |function, line| {
        size(&format!("a.cpp:{line}:0"), function, 9)
            + &missed_loop("/usr/include/c++/12/algo.h:5:3", function)
    };
    let own = size("/usr/include/c++/12/algo.h:4:0", "sort", 9)
        + &missed_loop("/usr/include/c++/12/algo.h:5:3", "sort");
    let project = Project::new();
    let export = project.write("a.opt.yaml", own + &uses("f", 1) + &uses("g", 7)).export(&[]);
    let found: Vec<_> = export
        .all("findings")
        .iter()
        .map(|finding| json!([finding["routine"], finding["severity"]]))
        .collect();
    assert_eq!(found, [json!(["f", "warning"]), json!(["g", "warning"]), json!(["sort", "note"])]);
}

#[test]
fn a_refusal_is_a_finding_unless_it_was_overturned_or_the_callee_is_elsewhere() {
    let refusal = |name: &str, line: u32, callee: &str| {
        record(
            "Missed",
            &format!("inline/{name}"),
            &format!("a.c:{line}:1"),
            "f",
            &[&format!("Callee: {callee}"), "Cost: '400'", "Threshold: '225'"],
        )
    };
    let overturned = record("Passed", "inline/Inlined", "a.c:2:1", "f", &["Callee: later"]);
    let records = [
        refusal("TooCostly", 2, "later"),
        overturned,
        refusal("TooCostly", 3, "large"),
        refusal("NoDefinition", 4, "puts"),
    ];
    let project = Project::new();
    let export = project.write("a.opt.yaml", records.concat()).export(&[]);
    assert_contains(
        message(export.one("findings", json!({}))),
        "`large` is not inlined into `f`. Its cost is at least 400",
    );
}

#[test]
fn spills_in_a_loop_are_a_warning() {
    let spills = |name: &str, function, count: &str| {
        record("Missed", &format!("regalloc/{name}"), "a.c:1:1", function, &[count])
    };
    let records = [
        spills("LoopSpillReloadCopies", "hot", "NumSpills: '2'"),
        spills("SpillReloadCopies", "hot", "NumSpills: '5'"),
        spills("SpillReloadCopies", "flat", "NumSpills: '1'"),
        spills("SpillReloadCopies", "copies", "NumVRCopies: '9'"),
    ];
    let project = Project::new();
    let export = project.write("a.opt.yaml", records.concat()).export(&[]);
    assert_eq!(export.all("findings").len(), 2);
    assert_contains(
        message(export.one(
            "findings",
            json!({ "rule": "register-spills", "routine": "hot", "severity": "warning" }),
        )),
        "5 spills",
    );
    export.one("findings", json!({ "routine": "flat", "severity": "note" }));
    assert_eq!(export.routine("hot")["metrics"]["spills"]["value"], 5);
}

#[test]
fn one_rule_does_not_fill_the_top() {
    let hot_loop = |line| {
        missed_loop(&format!("a.c:{line}:1"), "f")
            .replace("Args:", "Hotness:         1000000\nArgs:")
    };
    let project = Project::of("gpu/opencl-spills/clang-22");
    let export = project.write("a.opt.yaml", String::from_iter((1..20).map(hot_loop))).export(&[]);
    let rules: Vec<_> = export.all("findings")[..6]
        .iter()
        .map(|finding| finding["rule"].as_str().unwrap())
        .collect();
    assert_eq!(rules, [LOOP, LOOP, LOOP, "register-spills", "low-occupancy", LOOP]);
}

#[test]
fn a_call_is_only_placed_in_a_loop_when_its_site_has_no_other() {
    let refusal = |line: u32, callee: &str| {
        let callee = format!("Callee: {callee}");
        record(
            "Missed",
            "inline/TooCostly",
            &format!("a.c:{line}:1"),
            "f",
            &[&callee, "Cost: '400'", "Threshold: '225'"],
        )
    };
    let blamed = |line: u32| {
        record(
            "Analysis",
            "loop-vectorize/CantVectorizeLibcall",
            &format!("a.c:{line}:1"),
            "f",
            &["String: call"],
        )
    };
    let records =
        [refusal(1, "alone"), refusal(2, "retry"), refusal(2, "abort"), blamed(1), blamed(2)];
    let export = Project::new().write("a.opt.yaml", records.concat()).export(&[]);
    assert_contains(
        message(export.one("findings", json!({ "severity": "warning" }))),
        "`alone` is not inlined into `f`, in a loop",
    );
}

#[test]
fn two_loops_from_one_library_line_are_two_findings_in_the_users_file() {
    let iterator = "library/core/src/slice/iter/macros.rs:180:9";
    let reason = |name: &str, place| {
        record(
            "Analysis",
            &format!("loop-vectorize/{name}"),
            place,
            "f",
            &[&format!("String: {name}")],
        )
    };
    let records = [
        reason("CantReorderFPOps", "lib.rs:5:7"),
        missed_loop(iterator, "f"),
        reason("UnsafeDep", iterator),
        missed_loop(iterator, "f"),
        size("lib.rs:3:0", "f", 9),
    ];
    let export = Project::new().write("a.opt.yaml", records.concat()).export(&[]);
    let said = |line| message(export.one("findings", json!({ "file": "lib.rs", "line": line })));
    assert!(said(5).contains("CantReorderFPOps") && !said(5).contains("UnsafeDep"));
    assert!(said(3).contains("UnsafeDep") && said(3).contains(iterator));
}
