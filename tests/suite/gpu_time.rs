//! Traces of a GPU, and the launches that the config states. `tile` has 4,000 B of shared memory and a
//! bound of 128 threads, and `dynamic` has neither.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::project::{Export, Project, assert_contains, message, metrics};

const HEADING: &str = "Start (ns),Duration (ns),CorrId,GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Reg/Trd,StcSMem (MB),\
    DymSMem (MB),Bytes (MB),Throughput (MB/s),SrcMemKd,DstMemKd,Device,Ctx,GreenCtx,Strm,Name\n";

fn project() -> Project {
    let project = Project::of("gpu-binaries/stored");
    std::fs::remove_file(project.path("kernels.hsaco")).unwrap();
    project
}

fn registers(project: &Project, kernel: &str) -> u64 {
    metrics(project.export(&[]).routine(kernel), ["registers"])[0].unwrap()
}

fn pytorch(project: &Project) -> String {
    let launch = |name: &str, microseconds: f64, block: [u32; 3], registers: u64, shared: u32| {
        json!({ "ph": "X", "cat": "kernel", "name": name, "dur": microseconds, "args":
            { "device": 1, "block": block, "registers per thread": registers, "shared memory": shared } })
    };
    let [dynamic, tile] = ["dynamic", "tile"].map(|kernel| registers(project, kernel));
    let events = [
        json!({ "ph": "X", "cat": "cpu_op", "name": "dynamic(float*) \"{[", "dur": 9e6 }),
        launch("dynamic(float*)", 600.0, [8, 8, 1], dynamic, 65_536),
        launch("dynamic(float*)", 100.0, [1024, 1, 1], dynamic, 0),
        launch("tile(float*, int)", 200.0, [128, 1, 1], tile, 4000),
        json!({ "ph": "X", "cat": "gpu_memcpy", "name": "Memcpy HtoD", "dur": 50, "args": {} }),
        launch("ampere_sgemm", 100.0, [256, 1, 1], 128, 0),
    ];
    let device = json!({ "id": 1, "name": "A100", "computeMajor": 8, "computeMinor": 0 });
    format!(
        "{{\"traceEvents\": [\n{}\n], \"deviceProperties\": [{device}]}}",
        events.iter().join(",\n")
    )
}

fn nsight(project: &Project) -> String {
    let row = |nanoseconds: u32, block: &str, registers: u64, shared: &str, name: &str| {
        format!(
            "1,{nanoseconds},2,1,1,1,{block},{registers},{shared},,,,,NVIDIA A100-SXM4-40GB (0),1,,7,\"{name}\"\n"
        )
    };
    let [dynamic, tile] = ["dynamic", "tile"].map(|kernel| registers(project, kernel));
    [
        format!("Processing [run.sqlite] with [cuda_gpu_trace.py]...\n{HEADING}"),
        row(600_000, "8,8,1", dynamic, "0.000,0.066", "dynamic(float *)"),
        row(100_000, "1024,1,1", dynamic, "0.000,0.000", "dynamic(float *)"),
        row(200_000, "128,1,1", tile, "0.004,0.000", "tile(float *, int)"),
        "1,50000,2,,,,,,,,,,4.194,1.0,Pinned,Device,NVIDIA A100 (0),1,,7,[CUDA memcpy Host-to-Device]\n".to_owned(),
        row(100_000, "256,1,1", 128, "0.000,0.000", "ampere_sgemm"),
    ]
    .concat()
}

fn with_trace(project: &Project, trace: impl AsRef<[u8]>) -> Export {
    project.write("../trace", trace).export(&["--profile", "../trace"])
}

fn shares(export: &Export) -> Vec<f64> {
    export.0["gpu_time"]["kernels"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["share"].as_f64().unwrap())
        .collect()
}

#[test]
fn a_trace_ranks_the_kernels_and_gives_each_its_costliest_launch() {
    let project = project();
    for trace in [
        pytorch(&project),
        nsight(&project),
        nsight(&project).replace(",128,", ",128.0,"),
        nsight(&project).replace(',', "\t").replace("*\t int", "*, int"),
        format!("\u{feff}{}", nsight(&project).replace('\n', "\r\n")),
    ] {
        let export = with_trace(&project, trace);
        assert_eq!(
            (shares(&export), &export.0["gpu_time"]["transfer_ns"]),
            (vec![0.7, 0.2, 0.1], &json!(50_000.0))
        );
        assert_eq!(export.0["problems"], json!([]));
        // 164 KiB hold two blocks of 65 KiB, each with two warps.
        let names =
            ["gpu_time", "launches", "launch_threads", "dynamic_shared_bytes", "resident_warps"];
        assert_eq!(
            metrics(export.routine("dynamic"), names),
            [700_000, 2, 64, 65_536, 4].map(Some)
        );
        assert_eq!(metrics(export.routine("tile"), ["dynamic_shared_bytes"]), [Some(0)]);
        let first = &export.all("findings")[0];
        assert_eq!(
            (&first["rule"], &first["routine"]),
            (&json!("low-occupancy"), &json!("dynamic"))
        );

        project.build(&["--profile", "../trace"]);
        assert_eq!(
            project.select("kernels.html", "tbody td:first-child a")[..2],
            ["dynamic", "tile"]
        );
        // 128 registers leave room for 16 of 64 warps.
        let foreign = &project.select("index.html", "#gpu-time tbody tr")[2];
        assert!(
            foreign.contains("ampere_sgemm not in the build") && foreign.contains("25%"),
            "{foreign}"
        );
    }
    project.run(&[
        "export",
        "--profile",
        "../trace",
        "--format",
        "snapshot",
        "-o",
        "../a.snapshot",
    ]);
    assert_eq!(shares(&project.export(&["../a.snapshot"])), [0.7, 0.2, 0.1]);
}

#[test]
fn a_launch_with_other_registers_is_of_another_build() {
    let project = project();
    let export = with_trace(
        &project,
        nsight(&project)
            .replace(&format!("128,1,1,{},", registers(&project, "tile")), "128,1,1,99,"),
    );
    assert_eq!(export.0["gpu_time"]["kernels"][1]["routines"], json!([]));
    assert_eq!(metrics(export.routine("tile"), ["gpu_time"]), [None]);
}

/// The compiler gives `plain` 8 registers and the others 24. The trace has 16 and 32.
#[test]
fn a_kernel_that_calls_the_driver_is_launched_with_more_registers() {
    let project = Project::of("gpu-binaries/driver-calls");
    let times = |export: &Export| {
        ["plain", "asserts", "prints", "allocates"]
            .map(|kernel| metrics(export.routine(kernel), ["gpu_time"])[0])
    };
    let trace = project.read("trace.csv");
    std::fs::remove_file(project.path("trace.csv")).unwrap();
    assert_eq!(times(&with_trace(&project, &trace)), [896, 928, 29_568, 13_248].map(Some));

    let of_another_build = with_trace(&project, trace.replace(",16,", ",32,"));
    let plain = &of_another_build.0["gpu_time"]["kernels"][3];
    assert_eq!((&plain["name"], &plain["routines"]), (&json!("plain"), &json!([])));
}

#[test]
fn a_cut_or_damaged_trace_is_a_problem_and_keeps_the_rest() {
    let project = project();
    for trace in [pytorch(&project), nsight(&project)] {
        let export = with_trace(&project, &trace[..trace.find("sgemm").unwrap()]);
        export.one("problems", json!({ "path": "trace", "kind": "damaged" }));
        assert_eq!(metrics(export.routine("tile"), ["gpu_time"]), [Some(200_000)]);

        let export = with_trace(&project, trace.replace("600", "6x0"));
        assert_eq!((export.all("problems").len(), shares(&export)), (1, vec![0.5, 0.25, 0.25]));
    }
    let unquoted = nsight(&project).replace("\"ampere_sgemm\"", "ampere_sgemm");
    let last = unquoted.lines().last().unwrap();
    for (end, problems) in [(last, 0), (last.strip_suffix("gemm").unwrap(), 1)] {
        assert_eq!(
            with_trace(&project, format!("{unquoted}{end}")).all("problems").len(),
            problems
        );
    }
    // The profiler itself writes both of these.
    let odd = pytorch(&project)
        .replace("\"block\"", "\"warps per SM\": inf, \"block\"")
        .replace("\\\"{[", "\"");
    assert_eq!(shares(&with_trace(&project, odd)), [0.7, 0.2, 0.1]);
}

#[test]
fn a_file_without_launches_is_refused_with_the_way_out() {
    let project = project();
    for (trace, way_out) in [
        ("Time (%),Total Time (ns),Instances,Name\n100.0,5,1,k\n", "--report cuda_gpu_trace"),
        ("{\"schemaVersion\": 1, \"traceEvents\": []}", "ProfilerActivity.CUDA"),
    ] {
        let run = project.write("../trace", trace).run(&["export", "--profile", "../trace"]);
        assert!(run.status == 2 && run.stderr.contains(way_out), "{}", run.stderr);
    }
}

#[test]
fn a_finding_that_only_a_trace_shows_is_not_new() {
    let project = project();
    project.build(&[]);
    project.write("../trace", pytorch(&project));
    let run = project.run(&["check", "--profile", "../trace", "--baseline", "site"]);
    assert_eq!(run.status, 0);
    assert!(!run.stdout.contains("resident_warps"), "{}", run.stdout);
}

#[test]
fn a_launch_with_other_parameters_is_of_another_overload() {
    let project = project();
    for (parameters, kernels) in [("const float *, int", 1), ("T1 *, int", 1), ("double *, int", 0)]
    {
        let export = with_trace(&project, nsight(&project).replace("float *, int", parameters));
        let routines = export.0["gpu_time"]["kernels"][1]["routines"].as_array().unwrap();
        assert_eq!(routines.len(), kernels, "{parameters}");
    }
}

#[test]
fn a_rounded_size_gives_a_launch_and_its_kernel_one_occupancy() {
    let project = project();
    // Two blocks of 81 KiB and 1 KiB of the system's just fill an A100's 164 KiB.
    let export = with_trace(&project, nsight(&project).replace("0.000,0.066", "0.000,0.083"));
    let launch = &export.0["gpu_time"]["kernels"][0]["launches"][0];
    assert_eq!(json!([launch["shared_bytes"], launch["resident_warps"]]), json!([81 << 10, 4]));
    assert_eq!(metrics(export.routine("dynamic"), ["resident_warps"]), [Some(4)]);
}

#[test]
fn the_config_states_a_launch() {
    let project = project();
    let stating = |launch: &str| {
        project.write("perfsite.toml", format!("[[perfsite.launch]]\n{launch}\n")).export(&[])
    };
    let export = stating("routine = \"dyn*\"\nthreads = 64\nshared-bytes = 65536");
    assert_eq!(metrics(export.routine("dynamic"), ["resident_warps"]), [Some(4)]);
    for (launch, need) in [
        (
            "routine = \"dynamic\"\nshared-bytes = 166913",
            "166,913 B of shared memory, and may have 166,912 B",
        ),
        ("routine = \"tile\"\nthreads = 256", "256 threads, and may have 128"),
    ] {
        let export = stating(launch);
        assert_contains(
            message(
                export.one("findings", json!({ "rule": "cannot-launch", "severity": "error" })),
            ),
            need,
        );
    }
    let at_the_most = stating("routine = \"dynamic\"\nshared-bytes = 166912");
    assert_eq!(
        at_the_most.matching("findings", json!({ "rule": "cannot-launch" })),
        [] as [&Value; 0]
    );

    project.write("perfsite.toml", "[[perfsite.launch]]\nroutine = \"tyle\"\nthreads = 32\n");
    assert_contains(project.run(&["export"]).stderr, "launch in line 1 fits no kernel");
    project.write("perfsite.toml", "[[perfsite.launch]]\nroutine = \"tile\"\nthread = 32\n");
    assert_contains(project.run(&["export"]).stderr, "line 3: unknown key `thread`");
}
