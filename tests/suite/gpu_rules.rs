use itertools::Itertools;
use serde_json::json;

use crate::project::{Export, Project, assert_contains, message, record};

/// `routine:line` for each finding of a rule.
fn found(export: &Export, rule: &str) -> Vec<String> {
    let findings = export.matching("findings", json!({ "rule": rule }));
    findings
        .iter()
        .map(|finding| format!("{}:{}", finding["routine"].as_str().unwrap(), finding["line"]))
        .sorted()
        .collect()
}

#[test]
fn each_cost_is_one_finding_across_targets_and_is_on_its_kernels_page() {
    let project = Project::of("gpu/kernels");
    let inputs = ["hip-lto", "cuda-lto"];
    project.build(&inputs);
    let export = project.export(&inputs);
    let array =
        export.one("findings", json!({ "rule": "local-array", "routine": "smooth", "line": 23 }));
    assert_contains(message(array), "keeps `window` in scratch memory (gfx1100, gfx90a)");
    assert_eq!(found(&export, "unbounded-stack"), ["apply:42", "walk:37"]);
    assert_eq!(found(&export, "indirect-call"), ["apply:44"]);
    // NVPTX reports them in saxpy and smooth too.
    assert_eq!(found(&export, "flat-access"), ["pick:20", "walk:37"]);
    assert_eq!(
        [found(&export, "low-occupancy"), found(&export, "double-precision")].concat(),
        [""; 0]
    );

    let blur = project.select(export.page("blur"), ".finding").concat();
    ["window", "pick cannot tell which memory"]
        .into_iter()
        .for_each(|text| assert_contains(&blur, text));
    assert!(project.select(export.page("saxpy"), ".finding").is_empty());
    assert_contains(
        project.select(export.page("apply"), "tr").concat(),
        "Vector registers–unknownunknown",
    );
}

#[test]
fn low_occupancy_names_its_limit() {
    let export = Project::of("gpu/opencl-spills").export(&["clang-22"]);
    let finding = export.one("findings", json!({ "rule": "low-occupancy" }));
    assert_contains(
        message(finding),
        "`staged` has a low occupancy of 1 wave (amdgcn). The limit is its 32,768 B of shared memory",
    );
}

#[test]
fn doubles_are_reported_only_where_the_data_is_float() {
    let kernel = |name: &str, data: &str| {
        format!(
            "define ptx_kernel void @{name}(ptr %p) {{\n  %v = load {data}, ptr %p\n  %w = fmul double %d, 0.1\n  store {data} %v, ptr %p\n  ret void\n}}\n"
        )
    };
    let ir = format!(
        "target triple = \"nvptx64-nvidia-cuda\"\n{}{}",
        kernel("single", "float"),
        kernel("wide", "double")
    );
    let mix = |symbol, opcodes: &[&str]| {
        record("Analysis", "asm-printer/InstructionMix", "", symbol, opcodes)
    };
    let amd = [
        "INST_V_MUL_F64_e64: '1'",
        "INST_S_ENDPGM: '1'",
        "INST_V_CVT_F64_F32_e32: '1'",
        "INST_V_CVT_F32_F64_e32: '1'",
    ];
    let ptx = ["INST_mul.rn.f64: '1'", "INST_cvt: '2'"];
    let export = Project::new()
        .write("a.ll", ir)
        .write("b.opt.yaml", mix("_Z4back2Fl", &amd) + &mix("_Z6widensPf4Args", &amd[..3]))
        .write(
            "c-cuda-nvptx64-nvidia-cuda-sm_80.opt.yaml",
            mix("_Z5mixedPf", &ptx) + &mix("_Z4pureIdEvPT_", &ptx) + &mix("_Z4bothPfd", &ptx),
        )
        .export(&[]);
    assert_eq!(found(&export, "double-precision"), ["back:null", "mixed:null", "single:null"]);
}

#[test]
fn openmp_remarks_are_charged_to_their_kernel() {
    let project = Project::of("gpu/openmp");
    project.build(&[]);
    let export = project.export(&[]);
    assert_eq!(found(&export, "openmp-globalization"), ["audit_l15:18"]);
    assert_eq!(found(&export, "openmp-generic-mode"), ["audit_l15:16", "observe:2"]);
    assert!(project.publishes("a side effect keeps the kernel in generic mode"));
    assert_eq!(found(&project.export(&["build.log"]), "openmp-globalization"), ["heat.c:18"]);

    // Each device compile, and the link.
    let codes =
        |path: &str| export.one("inputs", json!({ "path": path }))["by_pass"]["openmp-opt"].clone();
    let files = [
        "heat-openmp-amdgcn-amd-amdhsa-gfx90a.opt.yaml",
        "heat-openmp-nvptx64-nvidia-cuda-sm_80.opt.yaml",
        "libheat.so.amdgcn.gfx90a.img.opt.ld.yaml",
    ];
    assert_eq!(files.map(codes), [10, 10, 3]);
}

#[test]
fn the_host_overwriting_its_devices_is_explained() {
    let project = Project::of("gpu/kernels");
    assert_contains(
        project.build(&["cuda-overwritten"]).stderr,
        "-Xarch_sm_80 -foptimization-record-file=",
    );
    assert_contains(project.select("inputs.html", "#problems").concat(), "overwrite");
    let with_log = project.build(&["cuda-overwritten", "cuda-lto/build.log"]);
    assert_contains(with_log.stderr, "overwrite");
    let export = project.export(&["cuda-overwritten"]);
    let stubs = export
        .all("routines")
        .iter()
        .filter(|routine| routine["name"].as_str().unwrap().contains("__device_stub__"));
    assert_eq!(
        (stubs.count(), export.matching("routines", json!({ "kind": "kernel" })).len()),
        (6, 0)
    );
    assert_eq!(project.export(&["cuda-lto", "hip-lto"]).0["problems"], json!([]));

    let compile = project.export(&["hip-lto/kernels-hip-amdgcn-amd-amdhsa-gfx90a.opt.yaml"]);
    let gaps = compile.all("problems").iter().map(message).join("\n");
    ["-Rpass=kernel-info", "--lto-partitions=1"]
        .into_iter()
        .for_each(|flag| assert_contains(&gaps, flag));
}

#[test]
fn overloads_are_ambiguous_and_never_picked_silently() {
    let info = |line: u32, text: &str| format!("k.cu:{line}:0: in function {text}\n");
    let properties = |line, name: &str| {
        info(line, &format!("'{name}', maxntidx = {line}"))
            + &info(line, &format!("'{name}', FlatAddrspaceAccesses = 0"))
    };
    let call = info(9, "'k', direct call to defined function, callee is 'f'");
    let project = Project::new();
    project
        .write("a.log", properties(1, "f") + &properties(2, "f") + &call + &properties(8, "k"))
        .build(&[]);
    let export = project.export(&[]);
    assert_eq!(export.matching("routines", json!({ "target": "nvptx64" })).len(), 3);
    assert_contains(
        project.select(export.page("k"), ".flame title").concat(),
        "f (ambiguous: 2 overloads)",
    );
}

#[test]
fn the_inliner_says_which_overload_a_site_calls() {
    let info = |place, symbol, text: &str| {
        record(
            "Passed",
            if text.contains("call") {
                "kernel-info/DirectCallToDefinedFunction"
            } else {
                "kernel-info/X"
            },
            place,
            symbol,
            &[&format!("String: \"in function {text}\"")],
        )
    };
    let records = [
        info("k.cu:1:0", "_ZN1a1fEv", "'f', Allocas = 0"),
        info("k.cu:2:0", "_ZN1b1fEv", "'f', Allocas = 0"),
        record(
            "Missed",
            "inline/NeverInline",
            "k.cu:9:3",
            "k",
            &["Callee: _ZN1b1fEv", "Caller: k"],
        ),
        info("k.cu:9:3", "k", "'k', direct call to defined function, callee is 'f'"),
        info("k.cu:8:0", "k", "'k', maxntidx = 64"),
    ];
    let project = Project::new();
    project.write("k.opt.yaml", records.concat()).build(&[]);
    let frames = project.select(project.export(&[]).page("k"), ".flame title").concat();
    assert!(frames.contains("b::f") && !frames.contains("ambiguous"), "{frames}");
}
