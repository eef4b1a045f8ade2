use serde_json::json;

use crate::project::{Project, assert_contains, location, metrics, record, size};

#[test]
fn records_are_counted_as_written() {
    let export = Project::of("llvm").export(&[]);
    let cmake = "cxx-cmake/build/CMakeFiles/geom.dir/src";
    let slices = "slices.f0040b55f5118aa0-cgu.0";
    for (path, total, [passed, missed, analysis]) in [
        ("c-pgo/histo.opt.yaml", 124, [16, 40, 67]),
        (&format!("{cmake}/blur.cpp.opt.yaml"), 124, [54, 36, 34]),
        (&format!("{cmake}/scale.cpp.opt.yaml"), 237, [99, 78, 60]),
        ("clang14/signal.opt.yaml", 71, [8, 16, 46]),
        ("clang19/signal.opt.yaml", 59, [4, 13, 42]),
        ("clang22/signal.opt.yaml", 72, [7, 17, 47]),
        ("lto-thin/main.opt.yaml", 6, [1, 5, 0]),
        ("lto-thin/mix.opt.yaml", 2, [0, 2, 0]),
        ("lto-thin/app-opt.ld.yaml", 0, [0, 0, 0]),
        ("lto-thin/app-opt.ld.yaml.thin.1.yaml", 19, [5, 7, 7]),
        ("lto-thin/app-opt.ld.yaml.thin.2.yaml", 14, [0, 5, 9]),
        ("lto-full/main.opt.yaml", 12, [4, 6, 2]),
        ("lto-full/mix.opt.yaml", 3, [0, 3, 0]),
        ("lto-full/app-opt.ld.yaml", 39, [4, 24, 11]),
        (&format!("rustc/remarks/{slices}.codegen.opt.yaml"), 96, [0, 4, 92]),
        (&format!("rustc/remarks/{slices}.opt.opt.yaml"), 35, [26, 8, 1]),
        (&format!("rustc/remarks-v0/{slices}.opt.opt.yaml"), 35, [26, 8, 1]),
        (&format!("rustc/remarks-default-cgus/{slices}.opt.opt.yaml"), 27, [24, 3, 0]),
        ("diff/before/tone.opt.yaml", 27, [3, 3, 21]),
        ("diff/after/tone.opt.yaml", 29, [3, 4, 22]),
        ("no-debug-info/signal.opt.yaml", 72, [7, 17, 47]),
        ("no-debug-info/without-g.opt.yaml", 72, [7, 17, 47]),
        ("odd-paths/größe 計算.opt.yaml", 14, [2, 1, 11]),
        ("edge/edge.opt.yaml", 140, [12, 74, 53]),
        ("edge/alias.opt.yaml", 27, [0, 19, 7]),
        ("edge/a,b.opt.yaml", 4, [0, 1, 3]),
        ("edge/block.opt.yaml", 9, [0, 1, 8]),
        ("edge/empty.opt.yaml", 0, [0, 0, 0]),
        ("truncated/signal.opt.yaml", 6, [3, 3, 0]),
    ] {
        let input = export.one("inputs", json!({ "path": path, "format": "llvm-yaml" }));
        let kinds = ["Passed", "Missed", "Analysis"]
            .map(|kind| input["by_kind"][kind].as_u64().unwrap_or(0));
        assert_eq!(
            (input["records"].as_u64(), kinds),
            (Some(total), [passed, missed, analysis]),
            "{path}"
        );
    }
    for (path, kind) in [
        ("c-pgo/histo.opt.yaml", "AnalysisFPCommute"),
        ("edge/alias.opt.yaml", "AnalysisAliasing"),
        ("edge/edge.opt.yaml", "Failure"),
    ] {
        assert_eq!(export.one("inputs", json!({ "path": path }))["by_kind"][kind], 1);
    }
    assert_eq!(
        export.one("problems", json!({ "kind": "damaged" }))["path"],
        "truncated/signal.opt.yaml"
    );
}

#[test]
fn a_function_has_its_place_and_numbers() {
    let export = Project::of("llvm/diff/after").export(&[]);
    let tone = export.one(
        "routines",
        json!({ "name": "tone", "kind": "function", "file": "tone.c", "line": 6, "target": null }),
    );
    assert_eq!(
        metrics(tone, ["instructions", "stack_bytes", "spills"]),
        [Some(23), Some(40), Some(0)]
    );
    assert_eq!(
        tone["metrics"]["stack_bytes"],
        json!({ "value": 40, "unit": "bytes", "quality": "exact" })
    );
    assert_eq!(metrics(export.routine("curve"), ["instructions", "spills"]), [Some(4), Some(0)]);
}

#[test]
fn statics_stay_apart_and_an_inline_function_is_one() {
    let project = Project::new();
    for file in ["a", "b"] {
        let records = size(&format!("{file}.c:3:0"), "helper", 5)
            + &size("shared.h:1:0", "_Z6sharedv", 7)
            + &size("", "bare", 2);
        project.write(format!("{file}.opt.yaml"), records);
    }
    let export = project.export(&[]);
    let count = |name| export.matching("routines", json!({ "name": name })).len();
    assert_eq!(["helper", "bare", "shared"].map(count), [2, 2, 1]);
    assert_eq!(metrics(export.routine("shared"), ["instructions"]), [Some(7)]);
}

#[test]
fn copies_whose_numbers_differ_are_labelled_and_never_summed() {
    let project = Project::new();
    project
        .write("build/Debug/a.opt.yaml", size("a.c:1:0", "f", 90))
        .write("build/Release/a.opt.yaml", size("a.c:1:0", "f", 12));
    project.build(&[]);
    let export = project.export(&[]);
    for (copy, instructions) in [("Debug", 90), ("Release", 12)] {
        assert_eq!(
            metrics(export.one("routines", json!({ "copy": copy })), ["instructions"]),
            [Some(instructions)]
        );
    }
    assert_eq!(project.select(export.page("f"), "th"), ["", "Debug", "Release"]);
    assert_contains(&project.select("index.html", ".flame title")[0], ": 90 ");
}

#[test]
fn a_function_inlined_away_in_release_does_not_join_its_debug_copy() {
    let project = Project::new();
    let hoisted = record("Passed", "licm/Hoisted", "a.c:2:1", "f", &["String: hoisting"]);
    let export = project
        .write("Debug/a.opt.yaml", size("a.c:1:0", "f", 90))
        .write("Release/a.opt.yaml", hoisted)
        .export(&[]);
    assert_eq!(export.one("routines", json!({ "copy": "Release" }))["metrics"], json!({}));
}

#[test]
fn a_static_that_thin_lto_renamed_is_one_function() {
    let project = Project::new();
    project.write(
        "a.opt.yaml",
        record("Passed", "licm/Hoisted", "a.c:2:1", "f", &["String: hoisting"]),
    );
    let export =
        project.write("app-opt.ld.yaml.thin.1.yaml", size("a.c:1:0", "f.llvm.123", 9)).export(&[]);
    assert_eq!(export.routine("f")["symbol"], "f.llvm.123");
}

#[test]
fn the_stages_of_one_compile_are_one_function() {
    Project::of("llvm/lto-full")
        .export(&[])
        .one("routines", json!({ "name": "main", "file": "main.c" }));
    let export = Project::of("llvm/rustc").export(&["remarks-v0"]);
    export.one("routines", json!({ "name": "slices::gather", "file": "src/lib.rs", "line": 14 }));
}

#[test]
fn what_was_inlined_into_a_callee_comes_with_it() {
    let stacks = Project::of("llvm/edge").folded(&["edge.opt.yaml"]);
    let chain: Vec<_> = stacks
        .iter()
        .filter(|(stack, _)| stack.starts_with("chain"))
        .map(|(stack, weight)| (stack.as_str(), *weight))
        .collect();
    assert_eq!(
        chain,
        [
            ("chain", 1.0),
            ("chain;middle", 1.0),
            ("chain;middle;apply", 1.0),
            ("chain;middle;apply;twice", 1.0)
        ]
    );
}

/// `frames` are the callsite chain, innermost first.
pub fn inlined(callee: &str, caller: &str, frames: &[(&str, u32)]) -> String {
    let mut args = vec![
        format!("Callee: {callee}"),
        format!("Caller: {caller}"),
        "String: ' at callsite '".to_owned(),
    ];
    for (name, line) in frames {
        args.extend([
            format!("String: {name}"),
            "String: ':'".into(),
            format!("Line: '{line}'"),
            "String: ':'".into(),
            "Column: '1'".into(),
        ]);
    }
    record(
        "Passed",
        "inline/Inlined",
        "a.c:1:1",
        caller,
        &args.iter().map(String::as_str).collect::<Vec<_>>(),
    )
}

#[test]
fn a_later_inline_goes_under_its_callsite_chain() {
    let records = [
        inlined("_Z1av", "top", &[("top", 1)]),
        // Without -g the frame has the bare name.
        inlined("x", "top", &[("a", 2), ("top", 1)]),
        inlined("x", "top", &[("a", 2), ("top", 1)]),
        // Too late for the copy in `top`.
        inlined("y", "_Z1av", &[("a", 3)]),
    ];
    let project = Project::new();
    let stacks = project.write("a.opt.yaml", records.concat()).folded(&[]);
    assert_eq!(
        Vec::from_iter(stacks),
        [("top".to_owned(), 1.0), ("top;a".to_owned(), 1.0), ("top;a;x".to_owned(), 2.0)]
    );
}

#[test]
fn repeats_are_one_row_with_a_count() {
    let clobbered = |by: &str| {
        let store = format!("ClobberedBy: store\n    {}", location(by).trim_end());
        record("Missed", "gvn/LoadClobbered", "a.c:1:14", "f", &["String: 'clobbered by '", &store])
    };
    let project = Project::new();
    project
        .write("a.c", "one\ntwo\n")
        .write("a.opt.yaml", clobbered("a.c:1:19").repeat(9) + &clobbered("a.c:2:3"))
        .build(&[]);
    let rows =
        project.select_with_scripts(project.export(&[]).source_page("a.c"), "#remarks > div");
    assert_eq!(
        rows,
        ["1:14 gvn clobbered by store at 1:19 ×9", "1:14 gvn clobbered by store at 2:3"]
    );
}

#[test]
fn an_unknown_tag_and_a_record_without_a_place_are_shown() {
    let project = Project::new();
    project
        .write(
            "a.opt.yaml",
            record("Invented", "new/Thing", "a.c:0:0", "f", &["String: seen anyway"]),
        )
        .build(&[]);
    assert_contains(
        project.select(project.export(&[]).page("f"), ".remarks").concat(),
        "seen anyway",
    );

    let export = Project::of("llvm/no-debug-info").export(&[]);
    assert_contains(
        crate::project::message(export.one("problems", json!({ "path": "signal.opt.yaml" }))),
        "compile with -g",
    );
}

#[test]
fn the_link_adds_its_verdicts_to_the_functions_of_the_compiles() {
    for case in ["llvm/lto-full", "llvm/lto-thin"] {
        let export = Project::of(case).export(&["--strict"]);
        let mut names = export.all("routines").iter().map(|routine| routine["name"].as_str());
        assert!(itertools::Itertools::all_unique(&mut names), "{case}");
        assert!(metrics(export.routine("main"), ["instructions"])[0].is_some(), "{case}");
        assert_eq!(export.0["problems"], json!([]));
    }
}

#[test]
fn rustcs_default_codegen_units_name_the_flag_that_helps() {
    let project = Project::of("llvm/rustc");
    // A crate without loops has lost nothing.
    project.write("plain/a.1-cgu.0.opt.opt.yaml", inlined("g", "f", &[("f", 1)]));
    let export = project.export(&["--strict"]);
    let problem = export.one("problems", json!({}));
    assert_contains(problem["path"].to_string(), "remarks-default-cgus/");
    assert_contains(crate::project::message(problem), "-Ccodegen-units=1");
}

#[test]
fn a_loop_that_full_lto_vectorizes_is_no_finding() {
    let project = Project::of("llvm/lto-full");
    assert!(project.export(&[]).matching("findings", json!({ "line": 8 })).is_empty());
    let before_link = project.export(&["main.opt.yaml"]);
    before_link.one("findings", json!({ "rule": "loop-not-vectorized", "line": 8 }));
}
