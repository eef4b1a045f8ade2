//! Typed IR, folded stacks, compile traces and boxes. Expected values are the samples' own.

use serde_json::{Value, json};

use crate::project::{Export, Project, assert_contains, message, metrics};

fn dynamic_sites(export: &Export) -> u64 {
    export.all("routines").iter().filter_map(|method| metrics(method, ["dynamic_sites"])[0]).sum()
}

#[test]
fn typed_ir_has_its_dynamic_calls_and_its_box() {
    let project = Project::of("julia/ir-constructs");
    for file in ["code_typed-1.12.txt", "code_typed_source-1.12.txt", "code_typed-1.10.txt"] {
        let export = project.export(&[file]);
        assert_eq!(export.one("inputs", json!({ "format": "julia-ir" }))["records"], 12, "{file}");
        for name in ["static_call", "union_split", "any_but_static"] {
            assert_eq!(
                metrics(export.routine(name), ["dynamic_sites"]),
                [Some(0)],
                "{file} {name}"
            );
        }
        export.one("findings", json!({ "rule": "captured-variable" }));
        if file.contains("1.12") {
            assert_eq!(dynamic_sites(&export), 6 + 2, "{file}");
        }
    }
}

#[test]
fn ir_is_named_by_its_annotations_then_a_heading_then_its_file() {
    let project = Project::of("julia/fix-before");
    let name = |file| project.export(&[file]).one("routines", json!({}))["name"].clone();
    let (plain, annotated) =
        (project.read("energy.code_typed.txt"), project.read("total_energy.code_typed_source.txt"));
    project
        .write("a.txt", format!("# heading\n{annotated}"))
        .write("b.txt", format!("# heading\n{plain}"));
    assert_eq!(
        ["a.txt", "b.txt", "energy.code_typed.txt"].map(name),
        ["total_energy", "heading", "energy"]
    );
}

#[test]
fn a_methods_page_marks_its_ir_unless_source_is_left_out() {
    let project = Project::of("julia/fix-before");
    project.build(&[]);
    let export = project.export(&[]);
    let marked = project.select(export.page("Main.energy"), "pre.dynamic");
    assert_eq!(marked.len(), 2);
    assert_contains(&marked[0], "(0.5 * %1)::Any");
    assert_eq!(project.select(export.page("total_energy"), "pre.captured").len(), 1);
    project.build(&["--no-source"]);
    assert!(!project.publishes("mul_float"));
}

#[test]
fn folded_stacks_give_samples_and_those_in_method_lookup() {
    let project = Project::of("julia/profile-text");
    for (file, samples) in [("stacks-1.12.folded", [724, 206]), ("stacks-1.10.folded", [496, 171])]
    {
        project.build(&[file]);
        let export = project.export(&[file]);
        assert_eq!(
            metrics(&export.all("runs")[0], ["samples", "samples.in_apply_generic"]),
            samples.map(Some)
        );
        assert_eq!(project.folded(&[file]).values().sum::<f64>(), samples[0] as f64);
    }
}

#[test]
fn text_that_is_not_read_says_what_to_save_instead() {
    let project = Project::of("julia");
    for (file, way_out) in [
        ("ir-constructs/code_warntype-1.12.txt", "@code_typed"),
        ("ir-constructs/code_warntype-color-1.12.txt", "@code_typed"),
        ("profile-text/tree-by-thread-1.12.txt", "Perfsite.@record"),
        ("profile-text/tree-by-thread-1.10.txt", "Perfsite.@record"),
        ("profile-text/tree-C-80-columns-1.12.txt", "Perfsite.@record"),
    ] {
        let run = project.run(&["export", file]);
        assert_eq!(run.status, 2);
        assert_contains(run.stderr.lines().next().unwrap(), way_out);
    }
    assert_eq!(Project::of("julia/profile-text").export(&[]).0["problems"], json!([]));
}

#[test]
fn a_compile_trace_gives_times_and_recompiles() {
    let export = Project::of("julia/trace-grammar").export(&["compile.log"]);
    let times =
        export.all("routines").iter().filter_map(|method| metrics(method, ["compile_time"])[0]);
    assert_eq!((times.sum::<u64>() as f64 / 1e5).round(), 19062.0);
    assert_eq!(
        export.one("findings", json!({ "rule": "recompilation" }))["routine"],
        "Main.caller"
    );
}

#[test]
fn a_trace_without_timings_goes_by_its_name_and_says_so() {
    let project = Project::new();
    let line = "precompile(Tuple{typeof(Main.f), Int64})\n";
    let export = project.write("compile.log", line).write("dispatch.log", line).export(&[]);
    for kind in ["compile", "dispatch"] {
        let input = export.one("inputs", json!({ "path": format!("{kind}.log") }));
        assert_eq!(input["by_kind"], json!({ kind: 1 }));
        assert_contains(input["note"].as_str().unwrap(), "name");
    }
}

#[test]
fn boxes_are_counted_by_class_with_their_quality() {
    let run = |case: &str, file: &str| Project::of(case).export(&[file]).all("runs")[0].clone();
    let counts = ["alloc.box_arg.count", "alloc.box_return.count", "alloc.object.count"];
    let quality = |run: &Value| run["metrics"][counts[1]]["quality"].clone();

    let exact = run("julia/known-truth", "exact.dispatch.jsonl");
    assert_eq!((metrics(&exact, counts), quality(&exact)), ([Some(10_000); 3], json!("exact")));
    assert_eq!(
        metrics(&exact, ["alloc.box_arg.payload", "alloc.box_return.payload"]),
        [240_000, 160_000].map(Some)
    );
    let sampled = run("julia/known-truth", "sampled.dispatch.jsonl");
    assert_eq!(metrics(&sampled, counts), [4_902_000, 5_019_000, 4_936_500].map(Some));
    assert_eq!(
        (metrics(&sampled, ["dispatch.calls"]), quality(&sampled)),
        ([Some(5_000_000)], json!("sampled"))
    );
    let uncounted = run("julia/known-truth", "no-counts.dispatch.jsonl");
    assert_eq!(
        metrics(&uncounted, [counts[0], "alloc.box_other.count"]).map(|count| count.is_some()),
        [false, true]
    );
    let old = run("julia/known-truth-1.10", "run.dispatch.jsonl");
    assert_eq!(metrics(&old, [counts[1], "alloc.unknown.count"]), [2_022_600, 4_035_600].map(Some));
}

fn run_page(project: &Project) -> String {
    project.build(&[]);
    let page = std::fs::read_dir(project.path("site/run")).unwrap().next().unwrap().unwrap();
    format!("run/{}", page.file_name().display())
}

#[test]
fn the_run_page_shows_threads_tasks_and_the_forks_counters() {
    let project = Project::of("julia/scheduler");
    let page = run_page(&project);
    let rows = project.select(&page, "tr");
    let task = |name| rows.iter().find(|row| row.starts_with(name)).unwrap();
    assert_contains(task("worker"), "400.0 ms");
    assert_contains(task("napper"), "411.");
    let labels = project.select(&page, "svg.chart text");
    assert_eq!(labels.iter().filter(|label| label.contains("Thread")).count(), 2);
    assert_eq!(
        project.export(&[]).one("findings", json!({ "rule": "lock-contention" }))["severity"],
        "note"
    );

    let fork = Project::of("julia/fork-constructed");
    assert_contains(fork.select(&run_page(&fork), "main").concat(), "100,000");
    let run = fork.export(&[]).all("runs")[0].clone();
    let recorded = fork.read("constructed.dispatch.jsonl");
    let names = run["metrics"].as_object().unwrap().keys();
    assert_eq!(
        names
            .filter(|name| name.starts_with("sched.") && recorded.contains(&format!("\"{name}\"")))
            .count(),
        8
    );
    assert_eq!(metrics(&run, ["box.inputs.size", "box.returns"]), [2_400_000, 100_000].map(Some));
}

#[test]
fn a_large_share_of_gc_names_the_line_that_allocates_most() {
    // 123 of 1,044 ms.
    let export = Project::of("julia/fix-before").export(&[]);
    let finding = message(export.one("findings", json!({ "rule": "high-gc-share" })));
    assert_contains(finding, "12%");
    assert_contains(finding, "workload.jl:6");
}
