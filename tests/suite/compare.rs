//! `--baseline`: only real changes are reported.

use serde_json::{Value, json};

use crate::project::{Export, Project, assert_contains, files, fixture, missed_loop, record, size};

/// Compares `after/` with `before/`.
fn compare(project: &Project) -> Export {
    project.export(&["after", "--baseline", "before"])
}

fn of_records(before: &[String], after: &[String]) -> Export {
    compare(
        Project::new()
            .write("before/a.opt.yaml", before.concat())
            .write("after/a.opt.yaml", after.concat()),
    )
}

/// The change, rule, routine and line of each finding that changed.
fn changed(export: &Export) -> Vec<Value> {
    let changed = export.all("findings").iter().filter(|finding| !finding["change"].is_null());
    changed
        .map(|finding| {
            json!([finding["change"], finding["rule"], finding["routine"], finding["line"]])
        })
        .collect()
}

fn figure(export: &Export, owner: Value, metric: &str) -> Option<[u64; 2]> {
    let figures = export.0["changes"]["metrics"].as_array().unwrap();
    let figure =
        figures.iter().find(|figure| figure["routine"] == owner && figure["metric"] == metric)?;
    Some(["before", "after"].map(|side| figure[side]["value"].as_u64().unwrap()))
}

fn names(export: &Export, list: &str) -> Vec<String> {
    let routines = export.0["changes"][list].as_array().unwrap().iter();
    routines.map(|routine| routine["name"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn assert_no_change(export: &Export) {
    assert_eq!(changed(export), [] as [Value; 0]);
    let none = json!({ "notices": [], "metrics": [], "added": [], "removed": [], "not_in_this_build": [] });
    assert_eq!(export.0["changes"], none);
}

#[test]
fn a_call_that_is_no_longer_inlined_explains_the_loop() {
    let project = Project::of("llvm/diff");
    let export = compare(&project);
    let new = export.one("findings", json!({ "change": "new", "severity": "warning" }));
    assert_eq!(
        json!([new["rule"], new["routine"], new["cause"]]),
        json!(["loop-not-vectorized", "tone", "`curve` is no longer inlined."])
    );
    assert_eq!(figure(&export, json!("tone"), "instructions"), Some([43, 23]));
    assert!(!json!([changed(&export), export.0["changes"]]).to_string().contains("checksum"));

    let back = project.export(&["before", "--baseline", "after"]);
    assert_eq!(
        back.one("findings", json!({ "change": "fixed", "severity": "warning" }))["cause"],
        "`curve` is now inlined."
    );
}

#[test]
fn a_baseline_is_a_folder_a_snapshot_a_site_or_a_zip() {
    let project = Project::of("llvm/diff");
    project.build(&["before", "--zip", "v1.zip"]);
    project.run(&["export", "before", "--format", "snapshot", "-o", "v1.snapshot"]);
    let expected = compare(&project);
    for baseline in ["v1.snapshot", "site", "v1.zip", "site/baseline.perfsite"] {
        assert_eq!(project.export(&["after", "--baseline", baseline]), expected, "{baseline}");
    }
    // A crawl leaves the baseline out, and a site may be the baseline of its own replacement.
    assert_eq!(project.export(&["--baseline", "before"]), expected);
    assert_contains(project.build(&["after", "--baseline", "site"]).stdout, "Since the baseline: ");
}

#[test]
fn a_bad_baseline_is_refused_by_name() {
    let project = Project::of("llvm/diff");
    project.build(&["before", "--zip", "v1.zip"]);
    let [data, zip] =
        ["site/baseline.perfsite", "v1.zip"].map(|file| std::fs::read(project.path(file)).unwrap());
    project.write("cut.perfsite", &data[..data.len() - 3]).write("cut.zip", &zip[..zip.len() / 2]);
    project
        .write("newer.perfsite", [b"perfsite-baseline 9", &data[19..]].concat())
        .write("empty/a.txt", "");
    std::fs::remove_file(project.path("site/baseline.perfsite")).unwrap();
    for (baseline, why) in [
        ("cut.perfsite", "damaged"),
        ("cut.zip", "damaged"),
        ("newer.perfsite", "upgrade perfsite"),
        ("empty", "holds no records"),
        ("site", "build that site again"),
        ("absent", "check the path"),
    ] {
        let run = project.run(&["check", "after", "--baseline", baseline]);
        assert_eq!(run.status, 2);
        assert_contains(&run.stderr, baseline);
        assert_contains(&run.stderr, why);
    }
}

#[test]
fn every_fixture_is_unchanged_in_another_checkout_with_its_lines_moved() {
    let (old, new) = (Project::of(""), Project::new());
    let line = regex::bytes::Regex::new(r"(Line: )([1-9]\d*)(, )").unwrap();
    for (path, bytes) in files(&fixture("")) {
        // The other cases have a log or a bitstream of the same compile, whose lines would have to move too.
        let cases = [
            "llvm/c-pgo",
            "llvm/cxx-cmake",
            "llvm/diff",
            "llvm/rustc",
            "llvm/lto-thin",
            "cpu-rules",
        ];
        let is_cpu_yaml = cases.iter().any(|case| path.starts_with(case))
            && path.extension().is_some_and(|ending| ending == "yaml");
        let moved = line.replace_all(&bytes, |found: &regex::bytes::Captures| {
            format!(
                "Line: {}, ",
                str::from_utf8(&found[2]).unwrap().parse::<u64>().unwrap() + u64::from(is_cpu_yaml)
            )
        });
        new.write(path, moved);
    }
    old.run(&["build"]);
    for baseline in [old.path(""), old.path("site")] {
        assert_no_change(&new.export(&["--baseline", baseline.to_str().unwrap()]));
    }
}

#[test]
fn numbers_that_compilers_hand_out_are_no_change() {
    for (before, after) in [
        ("_ZN6slices4both17hefcecbb46c6d03afE", "_ZN6slices4both17h0123456789abcdefE"),
        ("_RNvCskBB6tVf1v4y_6slices4both", "_RNvCs1234abcd_6slices4both"),
        ("mix.llvm.123", "mix.llvm.456"),
        ("_ZL3mixi.__uniq.11", "_ZL3mixi.__uniq.22"),
        ("__omp_offloading_fe00_9e6658_step_l9", "__omp_offloading_802_1234_step_l12"),
    ] {
        let records = |symbol, line: u32| {
            [
                size(&format!("a.c:{line}:0"), symbol, 5),
                missed_loop(&format!("a.c:{}:3", line + 2), symbol),
            ]
        };
        assert_no_change(&of_records(&records(before, 9), &records(after, 12)));
    }
}

#[test]
fn julias_closure_numbers_and_lines_are_no_change() {
    let project = Project::new();
    let recording =
        std::fs::read_to_string(fixture("julia/fix-before/run.dispatch.jsonl")).unwrap();
    let renumbered = recording.replace("##0", "##7").replace("\"line\":11", "\"line\":14");
    assert!(renumbered.contains("##7") && renumbered.contains("\"line\":14"));
    assert_no_change(&compare(
        project.write("before/a.jsonl", recording).write("after/b.jsonl", renumbered),
    ));
}

#[test]
fn renumbered_wasm_functions_are_no_change() {
    use wasm_encoder::{
        CodeSection, CustomSection, Function, FunctionSection, Module, TypeSection,
    };
    // Nameless functions of so many `nop`s. The one with 3 has a hint on its first, which is a fault.
    let module = |lengths: [usize; 3]| {
        let (mut types, mut functions, mut code) =
            (TypeSection::new(), FunctionSection::new(), CodeSection::new());
        types.ty().function([], []);
        for length in lengths {
            functions.function(0);
            code.function(Function::new([]).raw([vec![1; length], vec![0x0b]].concat()));
        }
        let hinted = lengths.iter().position(|&length| length == 3).unwrap() as u8;
        let hints = CustomSection {
            name: "metadata.code.branch_hint".into(),
            data: vec![1, hinted, 1, 1, 1, 1].into(),
        };
        let mut module = Module::new();
        module.section(&types).section(&functions).section(&hints).section(&code);
        module.finish()
    };
    let export = compare(
        Project::new()
            .write("before/a.wasm", module([1, 2, 3]))
            .write("after/a.wasm", module([3, 1, 2])),
    );
    export.one("findings", json!({ "rule": "wasm/wrong-instruction" }));
    assert_no_change(&export);
}

#[test]
fn a_file_that_was_not_compiled_is_not_fixed() {
    let unit = |file: &str, function: &str| {
        let line = function.len();
        size(&format!("{file}:{line}:0"), function, 5)
            + &missed_loop(&format!("{file}:{line}:3"), function)
    };
    let project = Project::new();
    project
        .write("before/x/util.opt.yaml", unit("x/util.c", "kept") + &unit("x/util.c", "deleted"));
    project.write("before/y/util.opt.yaml", unit("y/util.c", "skipped"));
    let export = compare(project.write("after/x/util.opt.yaml", unit("x/util.c", "kept")));
    assert_eq!(changed(&export), [json!(["fixed", "loop-not-vectorized", "deleted", 7])]);
    assert_eq!(
        [names(&export, "removed"), names(&export, "not_in_this_build")],
        [["deleted"], ["skipped"]]
    );
}

#[test]
fn fixing_one_loop_does_not_hide_breaking_another() {
    let vectorized = |place| {
        record("Passed", "loop-vectorize/Vectorized", place, "f", &["VectorizationFactor: '4'"])
    };
    let export = of_records(
        &[size("a.c:1:0", "f", 5), missed_loop("a.c:2:3", "f"), vectorized("a.c:5:3")],
        &[size("a.c:1:0", "f", 5), vectorized("a.c:2:3"), missed_loop("a.c:5:3", "f")],
    );
    assert_eq!(
        changed(&export),
        [
            json!(["new", "loop-not-vectorized", "f", 5]),
            json!(["fixed", "loop-not-vectorized", "f", 2])
        ]
    );
}

#[test]
fn spills_that_move_into_a_loop_are_not_fixed() {
    let spills = |name: &str, place| {
        record(
            "Missed",
            &format!("regalloc/{name}SpillReloadCopies"),
            place,
            "f",
            &["NumSpills: '5'"],
        )
    };
    let (start, whole) = (size("a.c:1:0", "f", 50), spills("", "a.c:1:1"));
    let export =
        of_records(&[start.clone(), whole.clone()], &[start, whole, spills("Loop", "a.c:3:3")]);
    assert_eq!(changed(&export), [json!(["new", "register-spills", "f", 3])]);
}

#[test]
fn julias_dispatches_go_to_zero() {
    let export = Project::of("julia").export(&["fix-after", "--baseline", "fix-before"]);
    assert_eq!(figure(&export, Value::Null, "dispatch.calls"), Some([30_000_000, 0]));
    assert_eq!(
        export.matching("findings", json!({ "change": "fixed", "rule": "dynamic-dispatch" })).len(),
        2
    );
    assert_eq!(export.matching("findings", json!({ "change": "new" })), [] as [&Value; 0]);
}

#[test]
fn sampled_numbers_change_only_past_their_error() {
    let stacks = |lookup: u32| {
        format!(
            "main at a.jl:1;ijl_apply_generic at gf.c:1 {lookup}\nmain at a.jl:2 {}\n",
            1000 - lookup
        )
    };
    let in_lookup = |after| {
        let export = compare(
            Project::new()
                .write("before/a.folded", stacks(100))
                .write("after/a.folded", stacks(after)),
        );
        figure(&export, Value::Null, "samples.in_apply_generic")
    };
    // The error of the difference is the root of the sum: 14.5 and 17.3.
    assert_eq!([110, 200].map(in_lookup), [None, Some([100, 200])]);
}

#[test]
fn a_kernels_spills_grow_between_compilers() {
    let export = Project::of("gpu/opencl-spills").export(&["clang-22", "--baseline", "clang-19"]);
    assert_eq!(figure(&export, json!("squeezed"), "VGPRSpill"), Some([161, 180]));
    assert_eq!(changed(&export), [] as [Value; 0]);
}

#[test]
fn the_order_of_a_logs_targets_is_no_change() {
    let kernel = |(registers, spills): (u32, u32)| {
        let figures = [
            "Function Name: k".to_owned(),
            format!("    VGPRs: {registers}"),
            format!("    VGPRs Spill: {spills}"),
        ];
        let remark =
            |it| format!("k.cl:1:1: remark: {it} [-Rpass-analysis=kernel-resource-usage]\n");
        figures.map(remark).concat()
    };
    let before = [(32, 247), (104, 0)].map(kernel).concat();
    let of_log = |after: [(u32, u32); 2]| {
        let after = after.map(kernel).concat();
        compare(Project::new().write("before/a.log", &before).write("after/a.log", after))
    };
    assert_no_change(&of_log([(104, 0), (32, 247)]));
    let spilling = of_log([(104, 9), (32, 247)]);
    assert_eq!(changed(&spilling), [json!(["new", "register-spills", "k", 1])]);
    assert_eq!(figure(&spilling, json!("k"), "VGPRSpill"), Some([0, 9]));
}

#[test]
fn different_targets_and_runtimes_are_named() {
    let notice = |case: &str, after: &str, before: &str| {
        Project::of(case).export(&[after, "--baseline", before]).0["changes"]["notices"].to_string()
    };
    let runtimes = notice("julia", "known-truth/exact.dispatch.jsonl", "known-truth-1.10");
    assert_contains(runtimes, "Julia 1.10.4 before, and Julia 1.12.5 now");
    let mix =
        |opcode| [record("Analysis", "asm-printer/InstructionMix", "a.c:1:0", "f", &[opcode])];
    let cpus = of_records(&mix("INST_ADD64rr: '2'"), &mix("INST_ADDXrr: '2'"));
    assert_contains(cpus.0["changes"]["notices"].to_string(), "different targets");
    let ptxas = |target| {
        format!(
            "ptxas info    : Compiling entry function 'k' for '{target}'\nptxas info    : Used 20 registers\n"
        )
    };
    let export = compare(
        Project::new().write("before/a.log", ptxas("sm_80")).write("after/a.log", ptxas("sm_90")),
    );
    assert_contains(export.0["changes"]["notices"].to_string(), "sm_80 before, and sm_90 now");
    assert_eq!(names(&export, "added"), [] as [&str; 0]);
}

#[test]
fn the_site_shows_changes_on_their_page_the_overview_and_the_routines() {
    let project = Project::of("llvm/diff");
    project.build(&["after", "--baseline", "before"]);
    let export = compare(&project);
    for page in ["changes.html", "index.html", export.page("tone")] {
        assert_contains(project.select(page, ".finding").concat(), "curve is no longer inlined");
        assert_contains(project.select(page, "tr").concat(), "4323−20");
    }
    assert_eq!(project.select(export.page("checksum"), "#changes"), [] as [&str; 0]);
    // `tone` lost 20 instructions with its vectors, which is no gain. `curve` has 4 of its own now.
    let frames = project.select("changes.html", "figure:first-of-type svg title");
    assert_eq!(frames[2..], ["tone: 20 (83%)", "curve: 4 (17%)"]);
    assert_eq!(
        [".shrunk", ".grown"].map(|class| project
            .select("changes.html", &format!("figure:first-of-type {class}"))
            .len()),
        [0, 2]
    );
    project.build(&["after"]);
    assert!(!project.path("site/changes.html").exists());
}

#[test]
fn typed_ir_is_shown_before_and_after() {
    let project = Project::of("julia");
    let args =
        ["fix-after/energy.code_typed.txt", "--baseline", "fix-before/energy.code_typed.txt"];
    project.build(&args);
    let sides = project.select(project.export(&args).page("energy"), ".sides > div");
    assert_eq!(
        sides.iter().map(|ir| ir.contains("dynamic (0.5 * %1)")).collect::<Vec<_>>(),
        [true, false]
    );
    project.build(&[&args[..], &["--no-source"]].concat());
    assert!(!project.publishes("mul_float"));
}

#[test]
fn a_closure_added_above_another_leaves_it_unchanged() {
    let closure = |number: u32, line: u32| {
        let symbol = format!("'_ZZ1fvENK3$_{number}clEv'");
        size(&format!("a.cc:{line}:0"), &symbol, 57)
            + &missed_loop(&format!("a.cc:{line}:9"), &symbol)
    };
    let export =
        of_records(&[closure(0, 3)], &[size("a.cc:3:0", "'_ZZ1fvENK3$_0clEv'", 38), closure(1, 4)]);
    assert_eq!(changed(&export), [] as [Value; 0]);
    assert_eq!((&export.0["changes"]["metrics"], names(&export, "added").len()), (&json!([]), 1));
}

#[test]
fn a_loop_that_gains_an_obstacle_is_neither_new_nor_fixed() {
    let reason = |name: &str| {
        record("Analysis", &format!("loop-vectorize/{name}"), "a.c:3:5", "f", &["String: no"])
    };
    let unit = |reasons: &[&str]| {
        [
            size("a.c:1:0", "f", 5),
            reasons.iter().map(|name| reason(name)).collect(),
            missed_loop("a.c:2:3", "f"),
        ]
    };
    let export = of_records(
        &unit(&["CantReorderFPOps"]),
        &unit(&["TooManyUncountableEarlyExits", "NoInductionVariable", "UnsafeDep"]),
    );
    assert_eq!(export.one("findings", json!({}))["severity"], "note");
    assert_eq!(changed(&export), [] as [Value; 0]);
}

#[test]
fn a_static_namesake_or_a_cut_file_fixes_nothing() {
    let unit = |file: &str, functions: &[&str]| -> String {
        let each = functions.iter().zip(1..).map(|(name, line)| {
            size(&format!("{file}:{line}:0"), name, 5)
                + &missed_loop(&format!("{file}:{line}:3"), name)
        });
        each.collect()
    };
    let (project, whole) = (Project::new(), unit("b.c", &["helper", "roots", "other"]));
    project.write("before/b.opt.yaml", &whole).write("after/z.opt.yaml", unit("z.c", &["helper"]));
    let new = [json!(["new", "loop-not-vectorized", "helper", 1])];
    assert_eq!(changed(&compare(&project)), new);
    assert_eq!(
        changed(&compare(project.write("after/b.opt.yaml", &whole[..whole.len() / 4]))),
        new
    );
    assert_contains(
        project.run(&["check", "after", "--baseline", "before", "--format", "markdown"]).stdout,
        "1 damaged input",
    );
}

#[test]
fn a_callee_that_thin_lto_renamed_still_blocks_its_loop() {
    let project = Project::of("llvm/diff");
    let records = project.read("after/tone.opt.yaml");
    let refusal =
        records.split_inclusive("...\n").find(|record| record.contains("NeverInline")).unwrap();
    project.write("after/app.opt.ld.yaml.thin.1.yaml", refusal.replace("curve", "curve.llvm.7"));
    assert_eq!(
        compare(&project).one("findings", json!({ "change": "new", "severity": "warning" }))["cause"],
        "`curve` is no longer inlined."
    );
}
