use serde_json::json;

use crate::gpu::{KERNELS, RESOURCES, kernels, on};
use crate::project::{Project, assert_contains, message, metrics};

#[test]
fn a_log_beside_its_record_files_adds_nothing() {
    for case in [
        "kernels/hip-lto",
        "kernels/cuda-lto",
        "opencl-spills/clang-22",
        "opencl-spills/clang-19",
        "openmp",
        "every-remark",
    ] {
        let (parent, folder) = case.split_once('/').unwrap_or((case, "."));
        let project = Project::of(&format!("gpu/{parent}"));
        let both = project.export(&[folder]);
        assert!(!both.matching("inputs", json!({ "format": "build-log" })).is_empty());
        let records =
            project.write("book.toml", "[perfsite]\nexclude = ['*.log']").export(&[folder]);
        for list in ["routines", "findings"] {
            assert_eq!(both.0[list], records.0[list], "{case}");
        }
    }
}

#[test]
fn targets_that_follow_each_other_are_kept_apart() {
    let project = Project::of("gpu/kernels");
    project.build(&["hip-lto/build.log"]);
    let export = project.export(&["hip-lto/build.log"]);
    assert_eq!(export.all("inputs")[0]["by_pass"]["kernel-info"], 350);
    assert_eq!([kernels(&export, "amdgcn #1"), kernels(&export, "amdgcn #2")], [KERNELS; 2]);
    assert_eq!(
        metrics(on(&export, "amdgcn #1", "blur"), RESOURCES),
        [36, 22, 80, 16, 2048].map(Some)
    );
    assert_eq!(
        metrics(on(&export, "amdgcn #2", "blur"), RESOURCES),
        [40, 14, 80, 8, 2048].map(Some)
    );
    assert_eq!(
        metrics(on(&export, "amdgcn #2", "scale<double>"), ["NumVGPR", "DirectCalls"]),
        [Some(3), Some(1)]
    );
    assert_contains(project.select(export.page("blur"), ".flame title").concat(), "pick");
}

#[test]
fn each_spelling_is_read() {
    let cuda = Project::of("gpu/kernels").export(&["cuda-lto/build.log"]);
    assert_eq!(cuda.all("inputs")[0]["by_pass"]["kernel-info"], 163);
    assert_eq!(metrics(on(&cuda, "nvptx64", "smooth"), ["FlatAddrspaceAccesses"]), [Some(32)]);

    let project = Project::of("gpu/opencl-spills");
    let stamped = project
        .read("clang-22/build.log")
        .lines()
        .map(|line| format!("2026-01-02T03:04:05.6789012Z {line}\n"))
        .collect::<String>();
    project.write("ci.log", stamped);
    for (log, spills) in [
        ("clang-22/build.log", 180),
        ("clang-22/colour.log", 180),
        ("ci.log", 180),
        ("clang-19/build.log", 161),
    ] {
        let export = project.export(&[log]);
        assert_eq!(
            metrics(
                export.one("routines", json!({ "name": "squeezed", "file": "matmul.cl" })),
                ["VGPRSpill"]
            ),
            [Some(spills)]
        );
        assert_eq!(
            metrics(export.routine("staged"), ["Occupancy", "BytesLDS"]),
            [Some(1), Some(32768)]
        );
    }
    let unplaced = Project::of("gpu/every-remark").export(&["opt.log"]);
    assert_eq!(
        metrics(unplaced.routine("shapes"), ["Invokes", "maxclusterrank"]),
        [Some(4), Some(8)]
    );
}

#[test]
fn resources_that_only_the_log_has_join_the_record_files_kernel() {
    let project = Project::of("gpu/kernels");
    for target in ["gfx90a", "gfx1100"] {
        let link = format!("hip-lto/kernels-hip-amdgcn-amd-amdhsa-{target}.out.opt.ld.yaml");
        let records = project.read(&link);
        project.write(
            link,
            records
                .split_inclusive("\n...\n")
                .filter(|record| !record.contains("kernel-resource-usage"))
                .collect::<String>(),
        );
    }
    let export = project.export(&["hip-lto"]);
    assert_eq!(
        ["gfx90a", "gfx1100"].map(|target| metrics(on(&export, target, "blur"), ["NumVGPR"])),
        [[Some(14)], [Some(22)]]
    );
    assert_eq!(export.matching("routines", json!({ "kind": "kernel" })).len(), 12);
}

#[test]
fn ptxas_joins_the_record_files_by_symbol() {
    let project = Project::of("gpu/kernels");
    let export =
        project.write("book.toml", "[perfsite]\nexclude = ['**/rdc.log']").export(&["cuda-ptxas"]);
    for (name, registers) in
        [("saxpy", [10, 10]), ("blur", [26, 24]), ("tree", [28, 30]), ("apply", [26, 28])]
    {
        assert_eq!(
            ["sm_80", "sm_90"].map(|target| metrics(on(&export, target, name), ["registers"])[0]),
            registers.map(Some)
        );
    }
    let blur = on(&export, "sm_80", "blur");
    assert_eq!(
        (metrics(blur, ["shared_bytes", "stack_bytes", "barriers"]), &blur["file"]),
        ([2048, 64, 1].map(Some), &json!("kernels.cu"))
    );
    assert_eq!(
        metrics(
            on(&export, "sm_80", "walk"),
            ["stack_bytes", "spill_store_bytes", "spill_load_bytes"]
        ),
        [Some(40); 3]
    );
    assert_contains(message(&export.all("problems")[0]), "-foffload-lto -Rpass=kernel-info");

    let separate = project.export(&["cuda-ptxas/rdc.log"]);
    assert_eq!(
        ["smooth", "blur"].map(|name| metrics(on(&separate, "sm_80", name), ["stack_bytes"])[0]),
        [Some(72), Some(0)]
    );
}

#[test]
fn ptxas_names_the_target_of_kernel_info_lines() {
    let project = Project::of("gpu/kernels");
    let export = project
        .write("all.log", project.read("cuda-lto/build.log") + &project.read("cuda-ptxas/rdc.log"))
        .export(&["all.log"]);
    assert_eq!(kernels(&export, "sm_80"), KERNELS);
    let saxpy = export.one("routines", json!({ "symbol": "_Z5saxpyfPKfPf", "line": 15 }));
    assert_eq!(metrics(saxpy, ["maxntidx", "registers"]), [Some(256), Some(10)]);
}

#[test]
fn an_nvcc_log_alone_gives_registers_spills_and_occupancy() {
    let project = Project::of("gpu/nvcc");
    project.build(&[]);
    let export = project.export(&[]);
    for (name, registers, warps) in [
        ("copy", [8, 10], [64, 64]),
        ("tile", [9, 14], [32, 40]),
        ("wide", [168, 254], [8, 8]),
        ("bounded", [64, 64], [32, 32]),
    ] {
        let both = |metric| {
            ["sm_80", "sm_90"].map(|target| metrics(on(&export, target, name), [metric])[0])
        };
        assert_eq!(
            (both("registers"), both("resident_warps")),
            (registers.map(Some), warps.map(Some)),
            "{name}"
        );
    }
    assert_eq!(on(&export, "sm_80", "wide")["metrics"]["resident_warps"]["quality"], "estimated");
    let spills =
        export.matching("findings", json!({ "rule": "register-spills", "routine": "bounded" }));
    assert_contains(message(spills[0]), "1,008 B");
    assert_contains(message(spills[1]), "812 B");
    assert_contains(
        message(export.one("findings", json!({ "rule": "low-occupancy", "routine": "wide" }))),
        "the limit is its registers",
    );
    assert_contains(project.select(export.page("wide"), "tr").concat(), "1024cannot launch");
    assert_contains(
        project.select(export.page("tile"), "tr").concat(),
        "25632 of 64 · shared memory40 of 64 · shared memory",
    );
}

#[test]
fn ordinary_remarks_ptxas_and_a_trace_share_a_log() {
    let log = "[1/2] Building a.o
a.c:8:14: remark: 'curve' not inlined into 'tone' because it should never be inlined (cost=never): noinline function attribute [-Rpass-missed=inline]
a.c:9:3: warning: unused variable 'x' [-Wunused-variable]
a.c:8:14: remark: loop not vectorized: call instruction cannot be vectorized [-Rpass-analysis=loop-vectorize]
a.c:7:3: remark: loop not vectorized [-Rpass-missed=loop-vectorize]
a.c:2:9: remark: 'x' inlined into 'top' with (cost=5, threshold=225) at callsite a:1:9 @ top:2:3; [-Rpass=inline]
ptxas info    : Compiling entry function 'k' for 'sm_86'
ptxas info    : Used 40 registers
precompile(Tuple{typeof(Main.f), Int64})
";
    let project = Project::new();
    let export = project.write("build.log", log).export(&[]);
    assert_eq!(
        export.all("inputs")[0]["by_kind"],
        json!({ "Missed": 2, "Analysis": 1, "Passed": 1, "ptxas": 1, "dispatch": 1 })
    );
    assert_contains(
        message(export.one("findings", json!({ "rule": "loop-not-vectorized", "line": 7 }))),
        "It contains a call at a.c:8:14",
    );
    export.one("findings", json!({ "rule": "call-not-inlined", "routine": "tone", "line": 8 }));
    assert!(project.folded(&[]).contains_key("[Inlining];top;a;x"));
    assert_eq!(metrics(export.routine("k"), ["resident_warps"]), [Some(48)]);
}

/// The resource lines of an AMD kernel.
fn usage(place: &str, symbol: &str, waves: u32) -> String {
    let lines = [
        format!("Function Name: {symbol}"),
        format!("    Occupancy [waves/SIMD]: {waves}"),
        "    LDS Size [bytes/block]: 0".to_owned(),
    ];
    lines
        .map(|line| format!("{place}:1: remark: {line} [-Rpass-analysis=kernel-resource-usage]\n"))
        .concat()
}

#[test]
fn a_kernel_that_two_files_share_is_not_a_second_target() {
    let log = [("t.h:1", "shared"), ("x.cu:4", "x"), ("t.h:1", "shared"), ("y.cu:4", "y")];
    let log = log.map(|(place, symbol)| usage(place, symbol, 8)).concat();
    let export = Project::new().write("build.log", log).export(&[]);
    assert_eq!(export.all("routines").len(), 3);
    assert_eq!(kernels(&export, "amdgcn").len(), 3);
}

#[test]
fn four_waves_are_low_only_on_a_target_that_holds_sixteen() {
    for (most, findings) in [(8, 0), (16, 1)] {
        let log = usage("a.cu:1", "big", 4) + &usage("a.cu:2", "small", most);
        let export = Project::new().write("build.log", log).export(&[]);
        assert_eq!(export.matching("findings", json!({ "rule": "low-occupancy" })).len(), findings);
    }
}

#[test]
fn each_generic_region_in_a_log_is_a_finding() {
    let region = |line: u32| {
        let remark = "remark: Value has potential side effects preventing SPMD-mode execution. [OMP121] [-Rpass-analysis=openmp-opt]";
        usage(&format!("a.c:{line}"), &format!("__omp_offloading_fe00_9e_f_l{line}"), 8)
            + &format!("a.c:{}:1: {remark}\na.c:{}:1: {remark}\n", line + 1, line + 2)
    };
    let export = Project::new().write("build.log", region(8) + &region(12)).export(&[]);
    let findings = export.matching("findings", json!({ "rule": "openmp-generic-mode" }));
    assert_eq!(Vec::from_iter(findings.iter().map(|finding| &finding["line"])), [9, 13]);
}

#[test]
fn progress_meters_and_web_spaces_change_nothing() {
    for (case, name) in [("gpu/nvcc", "build.log"), ("gpu/kernels", "hip-lto/build.log")] {
        let project = Project::of(case);
        let (log, clean) = (project.read(name), project.export(&[name]));
        for saved in [
            log.replace('\n', "\n[1/2] a.o\r"),
            log.replace('\n', "\r"),
            log.replace(' ', "\u{a0}"),
        ] {
            assert_eq!(
                project.write(name, saved).export(&[name]).0["routines"],
                clean.0["routines"]
            );
        }
    }
}

#[test]
fn namesakes_in_one_log_have_different_labels() {
    let compile = |registers: u32| {
        [
            "0 bytes gmem",
            "Compiling entry function 'k' for 'sm_80'",
            &format!("Used {registers} registers"),
        ]
        .map(|said| format!("ptxas info    : {said}\n"))
        .concat()
    };
    let export = Project::new().write("build.log", compile(10) + &compile(250)).export(&[]);
    let labels = Vec::from_iter(export.all("routines").iter().map(|routine| &routine["copy"]));
    assert_eq!(labels, ["build.log #1", "build.log #2"]);
}
