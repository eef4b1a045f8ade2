//! Two Julia recordings differ only where the code does, and not by chance or by the machine's load.

use serde_json::{Value, json};

use crate::project::{Project, Run, assert_contains};

/// A recording that is written by hand. Each line of `w.jl` is in the inlined method `work`, unless
/// a test says otherwise.
#[derive(Clone)]
struct Recording(Vec<Value>);

fn exact(value: u64) -> Value {
    json!({ "v": value, "q": "exact" })
}

/// So many samples, each of which stands for `step`.
fn sampled(samples: u64, step: u64) -> Value {
    json!({ "v": samples * step, "q": "sampled", "n": samples })
}

impl Recording {
    fn new() -> Self {
        let header =
            json!({ "t": "header", "format": "perfsite-dispatch", "version": 1, "runs": 3 });
        let frame = |line| json!({ "t": "frame", "id": line, "name": "work", "file": "w.jl", "line": line });
        Recording([header].into_iter().chain((1..20).map(frame)).collect())
    }

    fn with(mut self, record: Value) -> Self {
        self.0.push(record);
        self
    }

    fn counter(self, name: &str, unit: &str, value: u64) -> Self {
        self.with(json!({ "t": "counter", "name": name, "unit": unit, "value": exact(value) }))
    }

    fn times(self, wall_ms: u64, cpu_ms: u64) -> Self {
        self.counter("wall", "ns", wall_ms * 1_000_000).counter("cpu", "ns", cpu_ms * 1_000_000)
    }

    fn time(self, frame: u64, state: &str, samples: u64, step: u64) -> Self {
        self.with(json!({ "t": "sample", "state": state, "stack": [frame], "ns": sampled(samples, step) }))
    }

    /// A `step` of 1 is exact.
    fn allocations(self, frame: u64, class: &str, samples: u64, step: u64, size: u64) -> Self {
        let amount =
            |size| if step == 1 { exact(samples * size) } else { sampled(samples, step * size) };
        self.with(json!({ "t": "alloc", "stack": [frame], "class": class, "type": "T", "count": amount(1), "bytes": amount(size) }))
    }

    fn boxes(self, frame: u64, samples: u64, step: u64) -> Self {
        self.allocations(frame, "box_other", samples, step, 16)
    }

    /// The rest of the run's allocations, on line 1, which show how densely it was sampled.
    fn sampling(step: u64) -> Self {
        let recording = Recording::new().allocations(1, "object", 100_000 / step, step, 32);
        recording.counter("alloc.count", "count", 110_000).counter(
            "alloc.bytes",
            "bytes",
            3_500_000,
        )
    }

    /// The typed IR of `work` for one type, with so many dynamic calls on line 5.
    fn ir(self, argument: &str, calls: usize) -> Self {
        let call = "1 ─ %1 = dynamic f(x)::Any\n".repeat(calls);
        let text =
            format!("CodeInfo(\n    @ w.jl:5 within `work`\n{call}└──      return x\n) => Any");
        self.with(json!({ "t": "method", "id": 1, "name": "work", "scope": "Main", "file": "w.jl", "line": 1, "sig": "Tuple{typeof(work), Any}" }))
            .with(json!({ "t": "ir", "method": 1, "sig": format!("Tuple{{typeof(work), {argument}}}"), "text": text }))
    }

    fn text(&self) -> String {
        let lines = self.0.iter().map(|record| format!("{record}\n"));
        lines.chain([r#"{"t":"end"}"#.to_owned()]).collect()
    }
}

/// `after` with the site of `before` as its baseline, so that the stored data is tested too.
fn project(before: &Recording, after: &Recording) -> Project {
    let project = Project::new();
    project.write("run.dispatch.jsonl", before.text()).run(&["build", "-o", "../base"]);
    project.write("run.dispatch.jsonl", after.text());
    project
}

/// Each changed finding, figure and routine, in a few words.
fn changes(before: &Recording, after: &Recording) -> Vec<String> {
    let export = project(before, after).export(&["--baseline", "../base"]);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut changes = Vec::new();
    for finding in export.all("findings").iter().filter(|it| !it["change"].is_null()) {
        let (change, rule) = (text(&finding["change"]), text(&finding["rule"]));
        changes.push(format!("{change} {rule} {}", finding["line"]));
    }
    for (list, field) in [("metrics", "metric"), ("added", "name"), ("removed", "name")] {
        let entries = export.0["changes"][list].as_array().unwrap();
        changes.extend(entries.iter().map(|entry| format!("{list} {}", text(&entry[field]))));
    }
    changes
}

fn check(before: &Recording, after: &Recording, config: &str) -> Run {
    project(before, after).write("perfsite.toml", config).run(&["check", "--baseline", "../base"])
}

#[track_caller]
fn assert_alike(one: &Recording, other: &Recording) {
    assert_eq!([changes(one, other), changes(other, one)].concat(), [] as [&str; 0]);
}

#[track_caller]
fn assert_has(before: &Recording, after: &Recording, change: &str) {
    let changes = changes(before, after);
    assert!(changes.iter().any(|it| it == change), "{changes:?}");
}

#[test]
fn a_severity_does_not_flip_within_its_error() {
    let boxing = |samples| Recording::sampling(3).boxes(5, samples, 3);
    assert_alike(&boxing(30), &boxing(36));
    assert_has(&boxing(30), &boxing(300), "new boxing 5");
    let counted = |boxes| Recording::sampling(1).boxes(5, boxes, 1);
    assert_has(&counted(90), &counted(108), "new boxing 5");
}

#[test]
fn a_finding_does_not_flip_within_its_error_of_the_threshold() {
    let bytes = |samples| Recording::sampling(4).allocations(5, "object", samples, 4, 25);
    assert_alike(&bytes(90), &bytes(115));
    assert_has(&bytes(300), &bytes(90), "fixed allocation 5");

    let budget = "[[perfsite.budget]]\nrule = 'allocation'\nmax-growth = 0";
    assert_eq!([115, 300].map(|it| check(&bytes(90), &bytes(it), budget).status), [0, 1]);
}

#[test]
fn a_finding_needs_enough_samples_in_the_sparser_recording() {
    let counted = Recording::sampling(1).boxes(5, 200, 1);
    assert_alike(&counted, &Recording::sampling(100));
    assert_has(&counted, &Recording::sampling(2), "fixed boxing 5");
    assert_has(&Recording::sampling(1), &counted, "new boxing 5");

    let one_array = Recording::sampling(1).allocations(5, "object", 1, 1, 1_000_000);
    assert_alike(&one_array, &Recording::sampling(2));
}

#[test]
fn a_few_samples_on_another_line_do_not_hide_a_new_finding() {
    let before = Recording::sampling(100).boxes(3, 2, 100);
    assert_has(&before, &Recording::sampling(100).boxes(9, 90, 100), "new boxing 9");
}

#[test]
fn a_method_is_added_only_if_the_other_recording_would_have_seen_it() {
    let helper = json!({ "t": "frame", "id": 30, "name": "helper", "file": "w.jl", "line": 30 });
    let before = Recording::new().with(helper).times(1000, 1000).time(1, "run", 1000, 1_000_000);
    let after = |samples| before.clone().times(2000, 2000).time(30, "run", samples, 1_000_000);
    let is_added = |samples| changes(&before, &after(samples)).contains(&"added helper".to_owned());
    assert_eq!([12, 1000].map(is_added), [false, true]);

    let project = project(&before, &after(12));
    project.build(&["--baseline", "../base"]);
    let export = project.export(&[]);
    assert_eq!(project.select(export.page("helper"), "#changes"), [] as [&str; 0]);
}

#[test]
fn a_librarys_calls_are_the_same_on_whichever_line_samples_put_them() {
    let calls = |count| {
        let method = |id, name| json!({ "t": "method", "id": id, "name": name, "scope": "Base", "file": "array.jl", "line": id });
        Recording::new()
            .with(method(1, "sum"))
            .with(method(2, "+"))
            .with(json!({ "t": "frame", "id": 30, "name": "sum", "file": "./array.jl", "line": 1, "method": 1 }))
            .with(json!({ "t": "call", "site": [30], "callee": 2, "count": exact(count) }))
            .counter("dispatch.calls", "count", count)
    };
    let under = |line, count| {
        calls(count).with(
            json!({ "t": "sample", "state": "run", "stack": [line, 30], "ns": sampled(2, 1000) }),
        )
    };
    assert_alike(&under(5, 5000), &calls(5000));
    assert_has(&calls(10), &under(5, 5000), "new dynamic-dispatch 5");
}

#[test]
fn typed_ir_decides_where_samples_are_few() {
    let run = || Recording::new().time(1, "run", 1000, 1000);
    let dispatching = run().time(5, "dispatch", 12, 1000).ir("Int", 1);
    assert_alike(&dispatching, &run().ir("Int", 1));
    assert_alike(&dispatching, &run().ir("Float64", 0));
    assert_has(&dispatching, &run().ir("Int", 0), "fixed dynamic-dispatch 5");
    assert_has(&dispatching, &run().ir("Int", 0), "metrics dynamic_sites");
    assert_has(&run(), &run().time(5, "dispatch", 60, 1000), "new dynamic-dispatch 5");
}

#[test]
fn what_one_recording_did_not_measure_is_not_fixed() {
    let before = Recording::sampling(1).boxes(5, 5000, 1);
    let after = Recording::new().counter("alloc.count", "count", 110_000);
    assert_alike(&before, &after);
    assert_contains(check(&before, &after, "").stdout, "measured different things");
}

/// A run of one method, whose samples are stretched with the wall time.
fn timed(wall_ms: u64, cpu_ms: u64) -> Recording {
    Recording::new().times(wall_ms, cpu_ms).time(1, "run", 1000, wall_ms * 1000)
}

#[test]
fn a_busy_machine_is_no_gain_and_no_loss() {
    let (idle, busy) = (timed(1000, 1000), timed(4000, 1500));
    assert_alike(&idle, &busy);
    assert_contains(check(&busy, &idle, "").stdout, "The machine was busy");
    // Threads that had four processors now share two.
    assert_alike(&timed(250, 1000), &timed(500, 1000));

    let budget = "[[perfsite.budget]]\nmetric = 'wall'\nmax-growth = '10%'";
    let statuses = [&busy, &timed(4000, 4000)].map(|after| check(&idle, after, budget).status);
    assert_eq!(statuses, [0, 1]);
}

#[test]
fn cpu_time_shows_a_real_gain() {
    assert_eq!(changes(&timed(4000, 1000), &timed(300, 300)), ["metrics cpu"]);
    for metric in ["cpu", "wall", "time.run", "time_with_callees"] {
        assert_has(&timed(1000, 1000), &timed(300, 300), &format!("metrics {metric}"));
    }
}

#[test]
fn without_cpu_time_a_time_is_only_mentioned() {
    let wall = |seconds: u64| Recording::new().counter("wall", "ns", seconds * 1_000_000_000);
    assert_alike(&wall(4), &wall(1));
    assert_contains(check(&wall(4), &wall(1), "").stdout, "from 4.0 s to 1.0 s, which a busy");
}

#[test]
fn the_collectors_share_changes_only_with_the_garbage() {
    let run = |gc_ms: u64, bytes| {
        let run = timed(1000, 1000).counter("alloc.bytes", "bytes", bytes);
        run.counter("gc.pauses", "count", gc_ms / 10).counter("gc.time", "ns", gc_ms * 1_000_000)
    };
    assert_alike(&run(40, 8_000_000), &run(400, 8_000_100));
    assert_has(&run(40, 8_000_000), &run(400, 80_000_000), "new high-gc-share null");
}

#[test]
fn lock_conflicts_change_only_tenfold() {
    let conflicts = |count| Recording::new().counter("lock.conflicts", "count", count);
    assert_alike(&conflicts(0), &conflicts(30));
    assert_alike(&conflicts(60), &conflicts(400));
    assert_has(&conflicts(3), &conflicts(400), "new lock-contention null");
}

#[test]
fn folded_stacks_are_compared_as_shares() {
    let project = Project::new();
    let stacks = |scale: u32| {
        format!(
            "f at a.jl:1;ijl_apply_generic at gf.c:1 {}\nf at a.jl:2 {}\n",
            200 * scale,
            800 * scale
        )
    };
    project.write("before/a.folded", stacks(4)).write("after/a.folded", stacks(1));
    let export = project.export(&["after", "--baseline", "before"]);
    assert_eq!(export.0["changes"]["metrics"], json!([]));
}

#[test]
fn a_method_that_is_renamed_and_moved_keeps_its_findings() {
    let recording = |name: &str, start: u64| {
        let sig = format!("Tuple{{typeof({name})}}");
        Recording::sampling(1)
            .with(json!({ "t": "method", "id": 1, "name": name, "scope": "Main", "file": "m.jl", "line": start, "sig": sig }))
            .with(json!({ "t": "frame", "id": 30, "name": name, "file": "m.jl", "line": start + 2, "method": 1 }))
            .boxes(30, 50_000, 1)
    };
    let run = check(&recording("kinetic", 4), &recording("energy", 5), "");
    assert_eq!(run.stdout.lines().last(), Some("Passed: no new warnings"));
    assert_eq!(check(&Recording::sampling(1), &recording("energy", 5), "").status, 1);
}

#[test]
fn calls_that_were_counted_while_julia_compiled_fix_nothing() {
    let method = json!({ "t": "method", "id": 1, "name": "area", "scope": "Main", "file": "m.jl", "line": 1 });
    let before = Recording::new()
        .with(method)
        .with(json!({ "t": "call", "site": [5], "callee": 1, "count": exact(100_000) }))
        .counter("dispatch.calls", "count", 100_000);
    let total = json!({ "v": 3650, "q": "approx" });
    let mut after = Recording::new()
        .with(json!({ "t": "counter", "name": "dispatch.calls", "unit": "count", "value": total }));
    assert_has(&before, &after, "fixed dynamic-dispatch 5");
    after.0[0]["runs"] = 1.into();
    assert_eq!(changes(&before, &after), [""; 0]);
    assert_contains(check(&before, &after, "").stderr, "run the workload once before");
}

#[test]
fn a_method_that_one_recording_saw_only_inlined_keeps_its_findings_when_it_moves() {
    let declared = Recording::sampling(1)
        .with(json!({ "t": "method", "id": 1, "name": "pack", "scope": "Shop", "file": "m.jl", "line": 4, "sig": "Tuple{typeof(pack)}" }))
        .with(json!({ "t": "frame", "id": 30, "name": "pack", "file": "m.jl", "line": 6, "method": 1 }));
    let inlined = Recording::sampling(1)
        .with(json!({ "t": "frame", "id": 30, "name": "pack", "file": "m.jl", "line": 9 }));
    let run = check(&declared.boxes(30, 50_000, 1), &inlined.boxes(30, 50_000, 1), "");
    assert_eq!(run.stdout.lines().last(), Some("Passed: no new warnings"));
}
