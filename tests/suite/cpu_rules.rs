use itertools::Itertools;
use serde_json::json;

use crate::project::{Project, assert_contains, message, missed_loop, record, size};

const LOOP: &str = "loop-not-vectorized";

fn causes() -> Project {
    let project = Project::of("cpu-rules");
    project.build(&[]);
    project
}

fn verdicts(project: &Project, routine: &str) -> Vec<String> {
    project.select(project.export(&[]).page(routine), ".loops > div")
}

#[test]
fn a_loop_and_the_call_that_blocks_it_are_one_warning() {
    let export = Project::of("llvm/diff").export(&["after"]);
    let warning = export.one("findings", json!({ "severity": "warning" }));
    assert_contains(message(warning), "`tone` is not vectorized, because `curve` was not inlined");
    assert_contains(message(warning), "`curve` is marked noinline");
}

#[test]
fn a_reload_names_the_store_that_forces_it() {
    let export = causes().export(&[]);
    // Where it stops the vectorizer, it is that finding's cause and not a second finding.
    let pad = export.one("findings", json!({ "routine": "pad" }));
    assert_eq!(pad["rule"], LOOP);
    assert_contains(message(pad), "because of the store at causes.c:8:33");
    let quote = export.one("findings", json!({ "rule": "aliased-load" }));
    assert_eq!((&quote["routine"], &quote["line"]), (&json!("quote"), &json!(13)));
    assert_contains(message(quote), "may be changed by the store at causes.c:15:12");
}

#[test]
fn a_dependence_links_to_the_other_access() {
    let export = causes().export(&[]);
    let smooth = export.one("findings", json!({ "routine": "smooth" }));
    assert_contains(message(smooth), "at causes.c:44:15; the other access is at causes.c:44:18");
}

#[test]
fn a_failed_pragma_is_one_warning_with_its_reasons_and_ranks_first() {
    let export = causes().export(&[]);
    let forced = export.one("findings", json!({ "routine": "forced", "severity": "warning" }));
    assert_contains(message(forced), "is not vectorized as its pragma asks. It calls `probe`");
    // This loop is vectorized, and the other pass's failure does not say otherwise.
    let split = export.one("findings", json!({ "routine": "split" }));
    assert_contains(message(split), "not distributed: memory operations are safe");
    assert_eq!(export.all("findings")[0]["rule"], "pragma-ignored");
}

#[test]
fn a_reason_that_has_no_verdict_is_not_given_to_the_next_loop() {
    let export = causes().export(&[]);
    let said = |line| message(export.one("findings", json!({ "rule": LOOP, "line": line })));
    assert!(said(33).contains("exit early") && !said(33).contains("reordered"));
    assert!(said(37).contains("reordered") && !said(37).contains("exit early"));
    let wide = Project::of("llvm/edge").export(&["alias.opt.yaml"]);
    assert_contains(message(wide.one("findings", json!({ "rule": LOOP }))), "pointers may overlap");
}

#[test]
fn a_frame_is_a_note_from_a_page_and_a_warning_when_large_or_recursive() {
    let export = causes().export(&[]);
    let frames = export.matching("findings", json!({ "rule": "large-stack-frame" }));
    assert_eq!(
        json!(frames.iter().map(|frame| [&frame["routine"], &frame["severity"]]).collect_vec()),
        json!([["large", "warning"], ["deep", "warning"], ["medium", "note"]])
    );
}

#[test]
fn one_verdict_holds_the_outcomes_of_all_copies() {
    let project = causes();
    let [far, near] = ["far", "near"].map(|routine| verdicts(&project, routine));
    assert_eq!([far.len(), near.len()], [1, 1]);
    // Each page starts with its own copy.
    assert_contains(&far[0], "48:3 vectorized 4 × 1 · not vectorized, unrolled 4 in near");
    assert!(near[0].starts_with("48:3 not vectorized") && near[0].ends_with(" in far"), "{near:?}");
    assert_eq!(verdicts(&project, "split"), ["28:3 vectorized 4 × 2"]);
}

#[test]
fn an_iterators_loop_is_shown_at_the_users_call() {
    let export = Project::of("llvm/rustc").export(&["remarks"]);
    let total =
        export.one("findings", json!({ "rule": LOOP, "routine": "slices::Window<T>::total" }));
    assert_eq!((&total["file"], &total["line"]), (&json!("src/lib.rs"), &json!(9)));
    assert_contains(message(total), "It is vectorized in 1 other place");
}

#[test]
fn a_vague_reason_at_a_call_that_was_not_inlined_blames_that_call() {
    let records = [
        record(
            "Missed",
            "inline/NeverInline",
            "a.c:8:14",
            "tone",
            &["Callee: curve", "Reason: function not inlinable"],
        ),
        record(
            "Analysis",
            "loop-vectorize/GccNote",
            "a.c:8:14",
            "tone",
            &["String: bad operation"],
        ),
        missed_loop("a.c:7:3", "tone"),
        record("Passed", "loop-vectorize/Vectorized", "a.c:12:3", "tone", &["VectorBytes: '16'"]),
        record("Missed", "loop-vectorize/GccNote", "a.c:15:3", "tone", &["String: an aside"]),
    ];
    let project = Project::new();
    project.write("a.opt.yaml", records.concat()).build(&[]);
    let export = project.export(&[]);
    assert_contains(
        message(export.one("findings", json!({ "severity": "warning" }))),
        "because `curve` was not inlined",
    );
    assert_eq!(verdicts(&project, "tone")[1..], ["12:3 vectorized, 16 bytes wide"]);
}

#[test]
fn instantiations_that_spill_in_one_loop_are_one_finding() {
    let records = (0..150).map(|index| {
        let function = format!("f{index}");
        let spills = |name: &str, place| {
            record("Missed", &format!("regalloc/{name}"), place, &function, &["NumSpills: '4'"])
        };
        spills("LoopSpillReloadCopies", "grid.h:7:3")
            + &spills("SpillReloadCopies", "grid.h:5:1")
            + &size("grid.h:5:0", &function, 90)
    });
    let export = Project::new().write("a.opt.yaml", String::from_iter(records)).export(&[]);
    let finding = export.one("findings", json!({}));
    assert_eq!(finding["line"], 7);
    assert_contains(message(finding), "and 146 more");
}

#[test]
fn without_a_profile_what_can_be_fixed_ranks_first() {
    let refused = |line: u32, reasons: &[&str]| {
        let (place, function) = (format!("a.c:{line}:1"), format!("f{line}"));
        let reasons = reasons.iter().map(|name| {
            record(
                "Analysis",
                &format!("loop-vectorize/{name}"),
                &place,
                &function,
                &["String: no"],
            )
        });
        String::from_iter(reasons) + &missed_loop(&place, &function)
    };
    let call = |line: u32, callee: &str, instructions| {
        let (site, caller) = (format!("a.c:{line}:1"), format!("f{line}"));
        let refusal = [&format!("Callee: {callee}"), "Cost: '230'", "Threshold: '225'"];
        record("Missed", "inline/TooCostly", &site, &caller, &refusal)
            + &record(
                "Analysis",
                "loop-vectorize/CantVectorizeLibcall",
                &site,
                &caller,
                &["String: no"],
            )
            + &size(&format!("b.c:{line}:0"), callee, instructions)
    };
    let records = [
        refused(1, &["NoInductionVariable"]),
        refused(2, &["CantIdentifyArrayBounds"]),
        call(3, "wide", 120),
        call(4, "narrow", 50),
        refused(5, &["CantReorderFPOps"]),
    ];
    let export = Project::new().write("a.opt.yaml", records.concat()).export(&[]);
    let order = export.all("findings").iter().map(|finding| finding["line"].as_u64().unwrap());
    let order = order.collect_vec();
    assert_eq!((order[..2].iter().sum::<u64>(), &order[2..]), (4 + 5, &[3, 2, 1][..]));
}

#[test]
fn every_remark_of_the_workloads_is_explained_and_an_unknown_one_is_quoted() {
    let project = Project::new();
    let names =
        std::fs::read_to_string(crate::project::fixture("cpu-rules/remark-names.txt")).unwrap();
    let records = names.lines().chain(["Missed novel/Idea"]).zip(1..).map(|(line, number)| {
        let (kind, name) = line.split_once(' ').unwrap();
        record(kind, name, &format!("a.c:{number}:1"), "f", &["String: its own words"])
    });
    project.write("a.opt.yaml", String::from_iter(records)).build(&[]);
    let page = project.export(&[]).source_page("a.c").to_owned();
    let remarks = project.select_with_scripts(&page, "#remarks").concat();
    assert_eq!(remarks.matches("In plain words").count(), names.lines().count());
    assert!(remarks.ends_with("novel its own words in f"), "{remarks}");
}

#[test]
fn a_functions_page_has_its_instruction_mix() {
    let mix = ["INST_MOV64rm: '2'", "INST_MOV32rr: '1'", "INST_ADD32rr: '1'"];
    let project = Project::new();
    let records =
        record("Analysis", "asm-printer/InstructionMix", "", "f", &mix) + &size("a.c:1:0", "f", 4);
    project.write("a.opt.yaml", records).build(&[]);
    let page = project.select(project.export(&[]).page("f"), "main").concat();
    assert_contains(page, "Instruction mix: MOV 75% · ADD 25%");
}

/// The vectorizer's refusal of the loop at `place`, for one reason.
fn refusal(reason: &str, at: &str, place: &str, function: &str) -> String {
    record("Analysis", &format!("loop-vectorize/{reason}"), at, function, &["String: no"])
        + &missed_loop(place, function)
}

#[test]
fn each_copy_of_a_loop_has_only_its_own_reasons_and_advice() {
    let records = [
        refusal("UnsafeDep", "a.c:7:5", "a.c:6:3", "serial"),
        refusal("CantReorderFPOps", "a.c:8:5", "a.c:6:3", "sum"),
        refusal("CantReorderFPOps", "a.c:8:5", "a.c:6:3", "total"),
        String::from_iter(["serial", "sum", "total"].map(|name| size("a.c:5:0", name, 9))),
    ];
    let project = Project::new();
    project.write("a.opt.yaml", records.concat()).write("run.folded", "serial 900\nsum 100\n");
    let (reordered, dependent) = ("may not be reordered", "may depend on what another writes");

    let export = project.export(&[]);
    let promising =
        message(export.one("findings", json!({ "routine": "sum", "severity": "warning" })));
    assert!(
        promising.contains("Allow reordering") && !promising.contains(dependent),
        "{promising}"
    );
    assert_contains(
        promising,
        "copies in `total`. Other reasons keep it from being vectorized in `serial`",
    );

    project.build(&[]);
    for (routine, own, other) in [("serial", dependent, reordered), ("sum", reordered, dependent)] {
        let page = project.select(export.page(routine), ".finding, .loops > div");
        assert_eq!(page.len(), 2);
        assert!(page.iter().all(|row| row.contains(own) && !row.contains(other)), "{page:?}");
    }

    let export = project.export(&["--profile", "run.folded"]);
    let hottest = export.one("findings", json!({ "routine": "serial" }));
    assert!(
        message(hottest).contains(dependent) && !message(hottest).contains("reorder"),
        "{hottest}"
    );
    assert_ne!(hottest["fix_first"], true);
}

/// A project whose one function `f` has `body` on its second line.
fn with_body(body: &str, records: &str) -> Project {
    let project = Project::new();
    project.write("a.c", format!("void f() {{\n{body}\n}}\n")).write("a.opt.yaml", records);
    project
}

#[test]
fn the_source_makes_a_general_reason_precise() {
    let (range, carried) = ("CantIdentifyArrayBounds", "NonReductionValueUsedOutsideLoop");
    for (reason, body, severity, words) in [
        (range, "out[i] = table[in[i]];", "warning", "mark that restrict"),
        (range, "out[in[i]]++;", "note", "an index that may repeat"),
        (carried, "if (m < in[i]) m = in[i];", "warning", "-ffinite-math-only"),
        (carried, "m = m * 31 + in[i];", "warning", "not a plain reduction"),
    ] {
        let records = refusal(reason, "a.c:2:1", "a.c:2:1", "f");
        let export = with_body(&format!("for (i = 0; i < n; i++) {body}"), &records).export(&[]);
        assert_contains(message(export.one("findings", json!({ "severity": severity }))), words);
    }
}

#[test]
fn a_loop_that_changes_its_bound_is_not_told_to_copy_it() {
    let store = "ClobberedBy: store\n    DebugLoc: { File: a.c, Line: 2, Column: 40 }";
    let kept = "licm/LoadWithLoopInvariantAddressInvalidated";
    let records = record("Missed", kept, "a.c:2:20", "f", &["String: no"])
        + &record("Missed", "gvn/LoadClobbered", "a.c:2:20", "f", &[store])
        + &refusal("UnsupportedUncountableLoop", "a.c:2:1", "a.c:2:1", "f");
    for (index, severity, words) in
        [("i", "warning", "Copy the value"), ("q->n++", "note", "changes its own bound")]
    {
        let body = format!("for (i = 0; i < q->n; i++) q->items[{index}] = 1;");
        let export = with_body(&body, &records).export(&[]);
        let only = export.one("findings", json!({}));
        assert_eq!(only["severity"], severity);
        assert_contains(message(only), words);
    }
}

#[test]
fn a_static_initializer_owns_only_the_loops_that_nobody_wrote() {
    let records = refusal("CantReorderFPOps", "a.c:2:1", "a.c:2:1", "_GLOBAL__sub_I_a.c");
    for (body, is_implicit) in [("for (;;) sum += *at++;", false), ("static T all[9];", true)] {
        let export = with_body(body, &records).export(&[]);
        let words = message(export.one("findings", json!({})));
        assert_eq!(words.contains("The compiler wrote this loop"), is_implicit, "{words}");
    }
}

#[test]
fn a_loop_of_intrinsics_is_vector_code() {
    let refused = refusal("CFGNotUnderstood", "a.c:2:1", "a.c:2:1", "f") + &size("a.c:1:0", "f", 9);
    let in_header = refusal("CantVectorizeStore", "/usr/lib/xmmintrin.h:9:1", "a.c:2:1", "f");
    for (call, records, is_vector) in [
        ("_mm_add_ps(a, b)", refused.clone(), true),
        ("wrapper(a, b)", in_header + &size("a.c:1:0", "f", 9), true),
        ("_mm_crc32_u8(a, b)", refused, false),
    ] {
        let project = with_body(&format!("for (;;) a = {call};"), &records);
        project.build(&[]);
        assert_eq!(
            verdicts(&project, "f") == ["2:1 vectorized by hand, with intrinsics"],
            is_vector
        );
        assert_eq!(project.export(&[]).all("findings").is_empty(), is_vector, "{call}");
    }
}
