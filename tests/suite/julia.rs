use serde_json::json;

use crate::project::{Project, assert_contains, message, metrics};

#[test]
fn trace_records_are_counted() {
    let export = Project::of("julia").export(&[]);
    let input = |path: &str| export.one("inputs", json!({ "path": path, "format": "julia-trace" }));
    assert_eq!(input("trace-grammar/dispatch.log")["by_kind"], json!({ "dispatch": 144 }));
    assert_eq!(input("trace-grammar/compile.log")["by_kind"], json!({ "compile": 91 }));
    assert_eq!(input("trace-semantics/stderr.log")["records"], 6);
    assert_eq!(input("trace-mixed-stderr/stderr.log")["records"], 83);
    assert_eq!(input("trace-threads/dispatch.log")["records"], 306);
    assert_eq!(
        export.one("problems", json!({ "path": "trace-mixed-stderr/stderr.log" }))["line"],
        29
    );
    let torn = export.matching("problems", json!({ "path": "trace-threads/stderr.log" }));
    assert_eq!(
        torn.iter().map(|problem| &problem["line"]).collect::<Vec<_>>(),
        [219, 255, 299, 317, 381]
    );
    assert_eq!(export.all("problems").len(), 6);

    let threads = Project::of("julia/trace-threads").export(&["dispatch.log"]);
    assert_eq!(threads.routine("Main.work")["signatures"].as_array().unwrap().len(), 150);
}

#[test]
fn a_trace_gives_signatures_and_never_counts() {
    let project = Project::of("julia/trace-semantics");
    project.build(&[]);
    let export = project.export(&[]);
    let hot = export.routine("Main.t_hot");
    assert_eq!(
        hot["signatures"],
        json!(["Tuple{typeof(Main.t_hot), Int64}", "Tuple{typeof(Main.t_hot), Float64}"])
    );
    assert_eq!(hot["metrics"], json!({}));
    assert_contains(
        project.select(export.page("Main.t_hot"), "figcaption").concat(),
        "one for each signature seen; not calls or time",
    );
    assert_eq!(
        export
            .matching("findings", json!({ "rule": "dynamic-dispatch", "severity": "note" }))
            .len(),
        5
    );
}

#[test]
fn dispatches_are_charged_to_the_users_line() {
    let project = Project::of("julia/fix-before");
    let export = project.export(&["--path-map", "/srv/demo/project/fix-before=."]);
    let totals = metrics(&export.all("runs")[0], ["dispatch.calls", "alloc.count", "wall"]);
    assert_eq!(totals, [30_000_000, 40_010_000, 1_044_210_298].map(Some));
    assert_eq!(
        ["Base.*", "Base.+"].map(|name| metrics(export.routine(name), ["dispatch_calls"])[0]),
        [20_000_000, 10_000_000].map(Some)
    );
    let sites: Vec<_> = export
        .matching("findings", json!({ "rule": "dynamic-dispatch" }))
        .iter()
        .map(|finding| json!([finding["routine"], finding["file"], finding["line"]]))
        .collect();
    assert_eq!(
        sites,
        [
            json!(["Main.energy", "workload.jl", 6]),
            json!(["Main.#total_energy##0", "workload.jl", 11])
        ]
    );

    let after = Project::of("julia/fix-after").export(&[]);
    assert_eq!(metrics(&after.all("runs")[0], ["dispatch.calls", "alloc.count"]), [Some(0); 2]);
    assert_eq!(after.0["findings"], json!([]));
}

#[test]
fn methods_of_one_function_are_counted_apart() {
    let project = Project::of("julia/known-truth");
    let export = project.export(&["exact.dispatch.jsonl"]);
    let calls = |line| {
        metrics(
            export.one("routines", json!({ "name": "Main.step", "line": line })),
            ["dispatch_calls"],
        )[0]
    };
    assert_eq!([6, 7, 8, 9, 10, 11].map(calls), [4000, 2000, 1000, 1000, 1000, 1000].map(Some));
    assert_contains(
        message(export.one("findings", json!({ "rule": "dynamic-dispatch", "line": 18 }))),
        "6 methods",
    );

    // Several recordings are several runs.
    let all = project.export(&[]);
    let first = all.matching("routines", json!({ "name": "Main.step", "line": 6 }));
    let counts: Vec<_> =
        first.iter().filter_map(|method| metrics(method, ["dispatch_calls"])[0]).collect();
    assert_eq!(counts, [4000, 2_000_000]);
}

#[test]
fn without_counts_a_finding_has_sampled_time_and_no_count() {
    let project = Project::of("julia/known-truth");
    let export = project.export(&["no-counts.dispatch.jsonl"]);
    assert!(
        export.all("routines").iter().all(|method| method["metrics"]["dispatch_calls"].is_null())
    );
    assert_contains(
        message(export.one("findings", json!({ "rule": "dynamic-dispatch", "line": 18 }))),
        "no call counts",
    );
}

#[test]
fn a_run_has_its_counters_and_no_others() {
    let run = |case: &str| Project::of(&format!("julia/{case}")).export(&[]).all("runs")[0].clone();
    assert_eq!(
        metrics(&run("scheduler"), ["lock.conflicts", "gc.pauses", "task.running[worker]"]),
        [3, 2, 400_046_872].map(Some)
    );
    assert_eq!(metrics(&run("known-truth-1.10"), ["lock.conflicts"]), [None]);
    assert_eq!(metrics(&run("single-run"), ["dispatch.calls"]), [None]);
    assert_eq!(
        metrics(&run("fork-constructed"), ["box.inputs", "box.returns.size"]),
        [100_000, 1_600_000].map(Some)
    );

    let fork = Project::of("julia/fork-constructed").export(&[]);
    let counted = fork
        .all("routines")
        .iter()
        .map(|method| metrics(method, ["num_dynamic_dispatches", "dispatch_calls"]));
    assert_eq!(
        counted.filter(|counts| *counts != [None; 2]).collect::<Vec<_>>(),
        [[Some(40_000), None]]
    );
}

#[test]
fn the_time_chart_adds_up_to_the_samples() {
    let project = Project::of("julia/fix-before");
    let lines = project.read("run.dispatch.jsonl");
    let samples =
        lines.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let sampled: f64 = samples.filter_map(|line| line["ns"]["v"].as_f64()).sum();
    assert_eq!(project.folded(&[]).values().sum::<f64>(), sampled);
}

#[test]
fn a_cut_recording_is_kept_and_a_newer_one_refused() {
    let project = Project::of("julia/fix-before");
    let whole = project.read("run.dispatch.jsonl");
    project.write("run.dispatch.jsonl", &whole[..whole.find(r#"{"t":"alloc""#).unwrap() + 20]);
    let export = project.export(&["run.dispatch.jsonl"]);
    assert_eq!(export.matching("findings", json!({ "rule": "dynamic-dispatch" })).len(), 2);
    assert_contains(message(export.all("problems").last().unwrap()), "cut short");

    let run = project
        .write("run.dispatch.jsonl", whole.replace(r#""version":1"#, r#""version":2"#))
        .run(&["export", "run.dispatch.jsonl"]);
    assert_eq!(run.status, 2);
    assert_contains(run.stderr, "run.dispatch.jsonl: is a recording of version 2");
}
