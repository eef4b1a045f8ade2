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

#[test]
fn calls_from_a_library_or_from_c_reach_the_users_code() {
    let lines = [
        r#"{"t":"header","format":"perfsite-dispatch","version":1}"#,
        r#"{"t":"method","id":1,"name":"g","scope":"Main","file":"/w/a.jl","line":5}"#,
        r#"{"t":"method","id":2,"name":"sum","scope":"Base","file":"reduce.jl","line":1}"#,
        r#"{"t":"method","id":3,"name":"total","scope":"Main","file":"/w/a.jl","line":9}"#,
        r#"{"t":"frame","id":1,"name":"jl_f__apply_iterate","native":true}"#,
        r#"{"t":"frame","id":2,"name":"sum","file":"./reduce.jl","line":2,"method":2}"#,
        r#"{"t":"frame","id":3,"name":"total","file":"/w/a.jl","line":10,"method":3}"#,
        r#"{"t":"call","site":[1],"callee":1,"count":{"v":5000,"q":"exact"}}"#,
        r#"{"t":"call","site":[2],"callee":2,"count":{"v":999,"q":"exact"}}"#,
        r#"{"t":"sample","state":"run","stack":[3,2],"ns":{"v":1000,"q":"sampled","n":1}}"#,
    ];
    let project = Project::new();
    let listed = project
        .write("a.jsonl", lines.join("\n") + "\n")
        .run(&["check", "--routine", "Main.*"])
        .stdout;
    assert_contains(
        &listed,
        "a.jl:5: warning: `Main.g` is entered by dynamic dispatch from `jl_f__apply_iterate`",
    );
    assert_contains(&listed, "(5,000 calls)");
    // One sample does not prove that no other line leads there.
    assert_contains(listed.lines().find(|line| line.contains("a.jl:10")).unwrap(), "(≈ 999 calls)");
}

#[test]
fn only_calls_that_run_and_dispatch_are_findings_in_unlabelled_ir() {
    let split = |of: &str| {
        format!(
            "1 ─ %1 = Base.getfield(p, :m)::{of}\n│   %2 = (isa)(%1, Int64)::Bool\n2 ─ %3 = invoke Main.f(%1::Int64)::Any\n3 ─ %4 = Main.f(%1)::Any"
        )
    };
    for (statements, findings) in [
        (split("Any"), 1),
        (split("Union{Nothing, Int64}"), 0),
        ("1 ─ %1 = Main.ArgumentError(x)::Any\n│        Main.throw(%1)::Union{}\n└──      unreachable".to_owned(), 0),
    ] {
        let export = Project::new().write("f.txt", format!("CodeInfo(\n{statements}\n) => Any\n")).export(&[]);
        assert_eq!(export.all("findings").len(), findings, "{statements}");
    }
    let unoptimized =
        "CodeInfo(\n1 ─      (s = 0.0)::Core.Const(0.0)\n│   %2 = (s + x)::Float64\n) => Float64\n";
    assert_contains(
        Project::new().write("f.txt", unoptimized).run(&["export"]).stderr,
        "optimize=false",
    );
}

#[test]
fn a_folded_frame_has_its_name_file_and_line_in_any_spelling() {
    for (stack, file) in [
        ("total at w.jl:16;ijl_apply_generic 50", "w.jl"),
        ("total (/my code/w.jl:16);ijl_apply_generic\t50", "/my code/w.jl"),
        ("total [w.jl:16];ijl_apply_generic 50.0", "w.jl"),
        ("total@w.jl:16;ijl_apply_generic 50", "w.jl"),
        ("total:w.jl:16;ijl_apply_generic 50", "w.jl"),
        ("w.jl:total:16;ijl_apply_generic 50", "w.jl"),
        ("total (REPL[1]:16);ijl_apply_generic 50", "REPL[1]"),
    ] {
        let export = Project::new().write("a.folded", stack).export(&[]);
        export.one("findings", json!({ "routine": "total", "file": file, "line": 16 }));
    }
}
