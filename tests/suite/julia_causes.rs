//! Why Julia dispatches, what that costs, and how far its sampled figures hold.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::guide_steps::succeed;
use crate::project::{Project, assert_contains, message, metrics};

const RECORD: &str = r#"julia --startup-file=no -e 'include("Perfsite/src/Perfsite.jl"); include("causes.jl")' \
    -e 'Perfsite.@record "run.dispatch.jsonl" counts=true ir=40 budget=1 workload()'"#;

/// The line's mark, what its finding advises, and the edit that follows that advice.
const ADVICE: [(&str, &str, &str, &str); 21] = [
    ("guarded", "a small union", "Entry; amount;", "Entry; amount::Union{Nothing, Float64};"),
    ("field", "`input::IOBuffer`", "input::IO #", "input::IOBuffer #"),
    ("namesake", "`x::Float64`", "Loose; x;", "Loose; x::Float64;"),
    ("one type", "`price::Union{", "Item; price;", "Item; price::Union{Float64, Int64};"),
    ("parameter", "a concrete type", "wrapper::Wrapper;", "wrapper::Wrapper{Float64};"),
    ("callee", "make its type a parameter", "Machine; state::Function;", "Machine{F}; state::F;"),
    ("circle", "a small union", "Link; next;", "Link; next::Union{Nothing, Link};"),
    (
        "many types",
        "`if x isa A`",
        "area(c.content)",
        "(x = c.content; x isa A ? area(x) : area(x))",
    ),
    (
        "many functions",
        "a branch each",
        "r.check(0.5)",
        "(f = r.check; f === sin ? sin(0.5) : f(0.5))",
    ),
    ("global", "Make it `const`", "scale = 2.5", "const scale = 2.5"),
    ("element", "the element type `A`", "shapes::Vector{Shape}", "shapes::Vector{A}"),
    ("function element", "Keep them in a tuple", "Function[sin, cos, tan]", "(sin, cos, tan)"),
    ("in a library", "a small union", "Shape[A(count)", "Union{A, B, C}[A(count)"),
    ("result", "`::Float64`", "setting(name) * 2.0", "setting(name)::Float64 * 2.0"),
    (
        "captured",
        "a typed `Ref`",
        "0.0\n    @noinline add(step) = (total +=",
        "Ref(0.0)\n    @noinline add(step) = (total[] +=",
    ),
    ("splat", "the whole collection", "max(values...)", "reduce(max, values)"),
    (
        "branches",
        "one type",
        "Int8[1] : n == 2 ? Int16[2] : n == 3 ? Int32[3] : n == 4 ? [n]",
        "[1.0]",
    ),
    ("varargs", "`parts::Vararg{Any, N}`", "parts...)", "parts::Vararg{Any, N}) where {N}"),
    ("function argument", "`given::F`", "relay(given, x) =", "relay(given::F, x) where {F} ="),
    (
        "type argument",
        "`kind::Type{T}`",
        "made_as(kind, n) =",
        "made_as(kind::Type{T}, n) where {T} =",
    ),
    ("nospecialize", "Remove `@nospecialize`", "@nospecialize(item)", "item"),
];

#[test]
#[ignore = "needs Julia 1.12"]
fn each_cause_is_named_with_its_declaration_and_its_advice_removes_it() {
    let project = Project::of("julia-causes");
    succeed(&project, &format!("perfsite init --julia\n{RECORD}"));
    let (export, source) = (project.export(&[]), project.read("causes.jl"));
    let line = |mark: &str| {
        source.lines().position(|line| line.ends_with(&format!("# {mark}"))).map(|at| at + 1)
    };
    let at = |rule: &str, mark: &str| {
        export.one("findings", json!({ "rule": rule, "file": "causes.jl", "line": line(mark) }))
    };
    for (mark, cause, seen) in [
        ("field", "The field `input::IO` of `Reader` is abstract", "IOBuffer"),
        ("namesake", "The field `x::Any` of `Loose` is abstract", "Float64"),
        ("global", "The global `scale` has no fixed type", "Float64"),
        ("element", "an element of `shapes::Vector{Shape}`", "A"),
        ("result", "The result of `setting` is inferred only as `Any`", "Float64"),
        ("captured", "The variable `total` is captured by a closure", "Float64"),
        ("callee", "The function in the field `state` of `Machine` is not inferred", "tick"),
    ] {
        let said = message(at("dynamic-dispatch", mark));
        assert_contains(said, cause);
        assert_contains(said, &format!("was always `{seen}`"));
        if let Some(declared) = line(&format!("declares {mark}")) {
            assert_contains(said, &format!("(causes.jl:{declared})"));
        }
    }
    assert_contains(message(at("dynamic-dispatch", "parameter")), "`wrapper::Wrapper` of `Holder`");
    for seen in ["`Float64`", "`Int64`"] {
        assert_contains(message(at("dynamic-dispatch", "one type")), seen);
    }
    assert_eq!(
        export.one("findings", json!({ "rule": "captured-variable" }))["part_of"],
        "dynamic-dispatch"
    );
    let wholes =
        ["field", "field again"].map(|mark| at("dynamic-dispatch", mark)["part_of"].is_null());
    assert_eq!(wholes.into_iter().sorted().collect_vec(), [false, true]);
    assert_eq!(at("allocation", "allocation")["severity"], "warning");
    assert_contains(
        message(at("dynamic-dispatch", "in a library")),
        "an element of `many::Vector{Shape}`",
    );
    assert_contains(message(at("dynamic-dispatch", "splat")), "The splat `values...`");
    for (mark, cause) in [
        ("varargs", "does not specialize `emit` on the varargs `parts`"),
        ("circle", "The field `next::Any` of `Link` is abstract"),
    ] {
        let declared = line(&format!("declares {mark}")).unwrap();
        assert_contains(
            message(at("dynamic-dispatch", mark)),
            &format!("{cause} (causes.jl:{declared})"),
        );
    }

    // The arrays have 99% of the line's bytes, and the boxed integer is a finding apart from them.
    let [arrays, boxes] = ["allocation", "boxing"].map(|rule| at(rule, "mixed"));
    assert!(arrays["part_of"].is_null() && !message(arrays).contains("Int64"), "{arrays}");
    assert!(20.0 * boxes["share"].as_f64().unwrap() <= arrays["share"].as_f64().unwrap());

    project.build(&[]);
    let names = project.select("methods.html", "tbody td:first-child a");
    let closure = format!("closure at causes.jl:{}", line("closure").unwrap());
    for name in ["Main.stretch", "(::Main.Polynomial)", &closure] {
        assert!(names.iter().any(|shown| shown == name), "{name} in {names:?}");
    }
    assert!(!names.iter().any(|name| name.contains('#') || name.contains("jl_gc")), "{names:?}");

    let mut fixed = source.clone();
    for (mark, advice, before, after) in ADVICE {
        assert_contains(message(at("dynamic-dispatch", mark)), advice);
        assert!(fixed.contains(before), "{before}");
        fixed = fixed.replacen(before, after, 1);
    }
    succeed(project.write("causes.jl", fixed), RECORD);
    let warnings = json!({ "rule": "dynamic-dispatch", "severity": "warning" });
    let export = project.export(&[]);
    assert_eq!(
        export.matching("findings", warnings).into_iter().map(message).collect_vec(),
        [""; 0]
    );
}

#[test]
fn findings_with_one_cause_are_one_and_carry_its_share() {
    let project = Project::of("julia/fix-before");
    let args = ["--path-map", "/srv/demo/project/fix-before=."];
    let export = project.export(&args);
    let wholes =
        export.all("findings").iter().filter(|it| it["part_of"].is_null() && !it["line"].is_null());
    let wholes = wholes.collect_vec();
    assert_eq!(wholes.iter().map(|it| &it["line"]).collect_vec(), [6, 11, 9]);
    assert_contains(
        message(wholes[0]),
        "The field `mass::Any` of `Particle` is abstract (workload.jl:3)",
    );

    // All of this run's dispatch, allocation and collection is on these lines.
    let lines = project.read("run.dispatch.jsonl");
    let records =
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect_vec();
    let time = |states: &[&str]| -> f64 {
        let samples = records.iter().filter(|it| states.iter().any(|state| it["state"] == *state));
        samples.filter_map(|it| it["ns"]["v"].as_f64()).sum()
    };
    let expected = time(&["dispatch", "alloc", "gc"]) / time(&["run", "dispatch", "alloc", "gc"]);
    let found: f64 = wholes.iter().map(|it| it["share"].as_f64().unwrap()).sum();
    assert!((found - expected).abs() < 0.01, "{found} against {expected}");

    project.build(&args);
    assert_contains(
        project.select(export.source_page("workload.jl"), "main").concat(),
        "shares of the sampled time",
    );
    let captions = project.select(export.page("total_energy"), "figcaption").concat();
    assert_contains(captions, "sampled time");
}

#[test]
fn each_run_leads_to_its_own_methods_and_ir() {
    let project = Project::of("julia");
    let args = ["fix-before", "fix-after", "--path-map", "/srv/demo/project=."];
    project.build(&args);
    let export = project.export(&args);
    for (run, is_fixed) in [("fix-before", false), ("fix-after", true)] {
        let recording = export.one("runs", json!({ "path": format!("{run}/run.dispatch.jsonl") }));
        let chart = project.read(&format!("site/{}", recording["page"].as_str().unwrap()));
        // The fix changes this method's signature, so each run has a page of its own for it.
        let methods = export.matching("routines", json!({ "name": "total_energy" }));
        assert_eq!(methods.len(), 2);
        for method in methods {
            let page = method["page"].as_str().unwrap();
            let is_its = method["file"] == format!("{run}/workload.jl");
            assert_eq!(chart.contains(page), is_its, "{run}: {method}");
            let has_box = project.select(page, "main").concat().contains("%new(Core.Box)");
            assert_eq!(has_box, is_its != is_fixed, "{run}: {method}");
        }
    }
}

#[test]
fn a_threads_states_are_shares_of_its_time() {
    let project = Project::of("julia/scheduler");
    project.build(&[]);
    let export = project.export(&[]);
    let labels = project.select(export.all("runs")[0]["page"].as_str().unwrap(), ".chart text");
    let shares =
        labels.iter().filter_map(|label| label.trim().strip_suffix('%')?.parse::<u32>().ok());
    // Each of the two threads has two states that are wide enough for a label.
    let totals = shares.tuples().map(|(running, sleeping)| running + sleeping).collect_vec();
    assert!(
        totals.len() == 2 && totals.iter().all(|total| (97..=101).contains(total)),
        "{labels:?}"
    );
}

#[test]
fn namesakes_and_closures_are_told_apart() {
    let project = Project::of("julia/known-truth");
    project.build(&["exact.dispatch.jsonl"]);
    let names = project.select("methods.html", "tbody td:first-child a");
    assert_eq!(
        names.iter().filter(|name| name.starts_with("Main.step(")).unique().count(),
        6,
        "{names:?}"
    );

    let project = Project::of("julia/fix-before");
    project.build(&[]);
    assert_contains(
        project.select("methods.html", "tbody").concat(),
        "closure in Main.total_energy",
    );
}

/// 100,000 objects of 32 bytes are sampled, and the buffers that hold the rest of 4.96 MB are not.
#[test]
fn what_no_sample_caught_is_not_claimed() {
    let counter = |name, unit, value| json!({ "t": "counter", "name": name, "unit": unit, "value": { "v": value, "q": "exact" } });
    let sampled = |value| json!({ "v": value, "q": "sampled", "n": 10_000 });
    let records = [
        json!({ "t": "header", "format": "perfsite-dispatch", "version": 1, "runs": 3 }),
        counter("alloc.bytes", "bytes", 4_960_000),
        counter("gc.pauses", "count", 0),
        counter("gc.time", "ns", 0),
        json!({ "t": "frame", "id": 1, "name": "work", "file": "w.jl", "line": 3 }),
        json!({ "t": "alloc", "stack": [1], "class": "object", "type": "Tok", "count": sampled(100_000), "bytes": sampled(3_200_000) }),
        json!({ "t": "end" }),
    ];
    let project = Project::new();
    let export = project.write("run.dispatch.jsonl", records.iter().join("\n")).export(&[]);
    let run = &export.all("runs")[0];
    assert_eq!(metrics(run, ["gc.time", "alloc.unsampled.bytes"]), [None, Some(1_760_000)]);
    assert!(run["metrics"]["alloc.object.bytes"]["error"].as_u64() >= Some(1_760_000));
    assert_contains(
        message(export.one("findings", json!({ "rule": "allocation" }))),
        "No sample caught another ≈ 1.8 MB",
    );
}

/// Three lines have 50, 30 and 20 of 100 samples. The second waits for a `SpinLock`.
fn timed_recording(dispatches: u64) -> String {
    let frame = |id, name, file, line| json!({ "t": "frame", "id": id, "name": name, "file": file, "line": line });
    let sample = |state, stack: &[u64], n: u64| json!({ "t": "sample", "state": state, "stack": stack, "ns": { "v": n * 1_000_000, "q": "sampled", "n": n } });
    let records = [
        json!({ "t": "header", "format": "perfsite-dispatch", "version": 1, "runs": 3 }),
        frame(1, "work", "w.jl", 2),
        frame(2, "work", "w.jl", 3),
        frame(3, "#scale#1", "w.jl", 5),
        frame(4, "lock", "./locks-mt.jl", 60),
        json!({ "t": "frame", "id": 5, "name": "jl_gc_alloc_", "native": true }),
        sample("run", &[1], 50 - dispatches),
        sample("dispatch", &[1], dispatches),
        sample("run", &[2, 4], 30),
        sample("run", &[3], 20),
        sample("alloc", &[5], 0),
        json!({ "t": "end" }),
    ];
    records.iter().join("\n")
}

#[test]
fn a_runs_overview_and_show_lead_with_its_lines() {
    let project = Project::new();
    project.write("w.jl", "function work()\n  first()\n  lock(L)\nend\nscale(; by) = by\n");
    project.write("run.dispatch.jsonl", timed_recording(10)).build(&[]);
    assert_eq!(project.select("index.html", "section .spot > b"), ["50.0%", "30.0%", "20.0%"]);
    assert_contains(
        &project.select("index.html", "main section")[0],
        "30% on waiting for a SpinLock",
    );
    assert!(!project.read("site/methods.html").contains("jl_gc_alloc_"));

    let shown = project.run(&["show", "work"]).stdout;
    assert_contains(&shown, "50% w.jl:2: first()");
    assert_contains(&shown, "10% on dispatch");
    assert_contains(project.run(&["show", "scale"]).stdout, "20% w.jl:5");
}

#[test]
fn a_line_of_two_runs_is_one_thing_to_fix() {
    let project = Project::new();
    project.write("a.dispatch.jsonl", timed_recording(10));
    let export = project.write("b.dispatch.jsonl", timed_recording(40)).export(&[]);
    let whole = export.one("findings", json!({ "rule": "dynamic-dispatch", "part_of": null }));
    assert_eq!((&whole["input"], &whole["share"]), (&json!("b.dispatch.jsonl"), &json!(0.4)));
    assert_contains(message(whole), "this finding in `a.dispatch.jsonl` too");
}

#[test]
fn a_stored_recordings_integer_boxes_have_their_tags() {
    let exact = |value| json!({ "v": value, "q": "exact" });
    let records = [
        json!({ "t": "header", "format": "perfsite-dispatch", "version": 1 }),
        json!({ "t": "frame", "id": 1, "name": "work", "file": "w.jl", "line": 3 }),
        json!({ "t": "alloc", "stack": [1], "class": "box_arg", "type": "Int64", "count": exact(100), "bytes": exact(800), "payload": exact(800) }),
        json!({ "t": "end" }),
    ];
    let project = Project::new();
    let export = project.write("run.dispatch.jsonl", records.iter().join("\n")).export(&[]);
    assert_eq!(metrics(&export.all("routines")[0], ["boxed_input_bytes"]), [Some(1600)]);
}

fn recorded(source: &str) -> Project {
    let project = Project::new();
    succeed(project.write("causes.jl", source), &format!("perfsite init --julia\n{RECORD}"));
    project
}

/// As if each input was typed at the prompt. `index` and `unique` both call `rehash!`, which dispatches
/// only for the second.
const TYPED_IN: &str = r#"
inputs = [
    "const WORDS, VALUES = string.(1:20_000), Any[1.0i for i in 1:3000]",
    "@noinline index(words) = foldl((d, word) -> setindex!(d, 1, word), words; init=Dict{String,Int}())",
    "@noinline distinct(values) = length(unique(values))",
    "@noinline ranked(values) = sort(values)",
    "workload() = Base.donotdelete(index(WORDS), distinct(VALUES), ranked(VALUES))",
]
foreach(((number, code),) -> include_string(Main, code, "REPL[$number]"), enumerate(inputs))
"#;

#[test]
#[ignore = "needs Julia 1.12"]
fn a_librarys_dispatch_goes_to_the_typed_in_lines_whose_types_cause_it() {
    let project = recorded(TYPED_IN);
    let export = project.export(&[]);
    let warnings = json!({ "rule": "dynamic-dispatch", "severity": "warning" });
    let warnings = export.matching("findings", warnings);
    let files = warnings.iter().map(|finding| finding["file"].as_str().unwrap()).sorted();
    assert_eq!(files.collect_vec(), ["REPL[3]", "REPL[4]"]);
    for finding in warnings {
        assert_contains(message(finding), "an element of `values::Vector{Any}`");
    }
    assert!(!project.build(&[]).stderr.contains("could not find"));
}

/// `weigh` and `scale` both start on line 1 of `string`, and the IR of `named` holds the project's folder.
const IN_STRINGS: &str = r#"
struct Part; mass; end
const PARTS, SIZES, NAMES = Part.(1.0:3000), [1.0, 2.0, 3.0], ["a", "b"]
const VALUES = Any[1.0i for i in 1:3000]
factor = 2.0
include_string(Main, "@noinline weigh(part) = (part.mass * 2.0)::Float64")
include_string(Main, "@noinline scale(i) = (factor * i)::Float64")
@noinline volume(a, b, c) = a * b * c
@noinline volumes() = foreach(_ -> Base.donotdelete(volume(SIZES...)), 1:3000)
@noinline tuples() = foreach(_ -> Base.donotdelete((NAMES...,)), 1:3000)
@noinline raised(values) = [value + 1.0 for value in values]
@noinline named(part) = (@__DIR__, part.mass + 1)
function workload()
    foreach(part -> Base.donotdelete(weigh(part), scale(2), named(part)), PARTS)
    Base.donotdelete(volumes(), tuples(), raised(VALUES))
end
"#;

#[test]
#[ignore = "needs Julia 1.12"]
fn strings_splats_and_comprehensions_get_their_own_causes() {
    let project = recorded(IN_STRINGS);
    let export = project.export(&["--strict"]);
    let said = |fields: Value| {
        let all = export.matching("findings", fields).into_iter();
        all.filter(|finding| finding["rule"] == "dynamic-dispatch").map(message).join("\n")
    };
    assert_contains(said(json!({ "routine": "Main.weigh" })), "The field `mass::Any`");
    assert_contains(said(json!({ "routine": "Main.scale" })), "The global `factor`");
    assert_contains(said(json!({ "routine": "Main.raised" })), "an element of `Vector{Any}`");
    let of_volumes = said(json!({ "file": "causes.jl", "line": 9 }));
    assert!(
        of_volumes.contains("Main.volume`") && !of_volumes.contains("Core.tuple"),
        "{of_volumes}"
    );
}

/// Each marked line dispatches for a reason of its own, and its value has one type.
const LOOKALIKES: &str = r#"module A
struct Node; value; end
step(node) = node.value + 1.0 # in A
end
module B
struct Node; value; end
step(node) = node.value + 1 # in B
end
function total(xs)
    count = 0
    foreach(x -> count += 1, xs) # count
end
function weigh(xs)
    mass = 0.0
    foreach(x -> mass += x, xs) # mass
end
struct Either; left; right; end
pick(pair, is_left) = (is_left ? pair.left : pair.right) * 2.0 # either
scale(table) = for (key, value) in table; Base.donotdelete(key * value); end # key
drain(queue) = while isready(queue); Base.donotdelete(take!(queue) * 2.0); end # queue
struct Lone; only; end
@generated function doubled(lone) # generated
    return :(lone.only * 2.0)
end
@noinline each(f::F, xs) where {F} = for x in xs; Base.donotdelete(f(x)); end
function workload()
    xs = rand(1000)
    each(A.step, A.Node.(xs)); each(B.step, B.Node.(1:1000))
    total(xs); weigh(xs); each(doubled, Lone.(xs))
    each(pair -> pick(pair, xs[1] < 2), Either.(xs, 2f0))
    scale(Dict{Any, Float64}(xs .=> xs))
    queue = Channel(1000); foreach(x -> put!(queue, x), xs); drain(queue)
    @sync for x in xs
        Threads.@spawn Base.donotdelete(sqrt(x)) # task
    end
end
"#;

#[test]
#[ignore = "needs Julia 1.12"]
fn a_cause_gets_no_type_that_another_held_and_a_task_is_no_warning() {
    let project = Project::new();
    let record = RECORD.replace("counts=true", "counts=true alloc_rate=1");
    succeed(project.write("causes.jl", LOOKALIKES), &format!("perfsite init --julia\n{record}"));
    let export = project.export(&[]);
    let at = |rule: &str, mark: &str| {
        let index = LOOKALIKES.lines().position(|line| line.ends_with(&format!("# {mark}")));
        export.one("findings", json!({ "rule": rule, "line": index.unwrap() + 1 }))
    };
    for (mark, words) in [
        ("in A", "was always `Float64`"),
        ("in B", "was always `Int64`"),
        ("count", "was always `Int64`"),
        ("mass", "was always `Float64`"),
        ("generated", "The field `only::Any` of `Lone`"),
        ("key", "the key type `Float64`"),
        ("queue", "Channel{Any}`, so it is known only as `Any`"),
    ] {
        assert_contains(message(at("dynamic-dispatch", mark)), words);
        assert!(at("dynamic-dispatch", mark)["part_of"].is_null(), "{mark}");
    }
    assert!(!message(at("dynamic-dispatch", "either")).contains("was always"));
    for rule in ["dynamic-dispatch", "boxing"] {
        assert_eq!(at(rule, "task")["severity"], "note");
    }
}
