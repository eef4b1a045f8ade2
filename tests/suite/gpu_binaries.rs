//! Kernels from cubins and code objects, against the vendors' own tools, and from logs that mislead.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::guide_steps::succeed;
use crate::project::{Export, Project, assert_contains, message, metrics, missed_loop};

const NVCC: &str = "nvcc -Wno-deprecated-gpu-targets";
const HIP: &str =
    "clang++-22 -x hip -nogpulib -nogpuinc -O2 -g --offload-arch=gfx90a --offload-arch=gfx1100";

fn sources() -> Project {
    let project = Project::new();
    for name in
        ["kernels.cu", "kernels.hip", "sort.cu", "nvlink/a.cu", "nvlink/b.cu", "launch-bound/k.cu"]
    {
        project.write(
            name.rsplit('/').next().unwrap(),
            std::fs::read(crate::project::fixture("gpu-binaries").join(name)).unwrap(),
        );
    }
    project
}

fn kernels(export: &Export) -> Vec<&Value> {
    export.matching("routines", json!({ "kind": "kernel" }))
}

/// Checks every kernel's registers, stack and shared memory, and returns how many there are.
#[track_caller]
fn compare_with_cuobjdump(project: &Project, file: &str) -> usize {
    succeed(project, &format!("cuobjdump -res-usage {file} > ../usage"));
    let pattern = r"arch = (\w+)|Function (\S+):\s+REG:([1-9]\d*) STACK:(\d+) SHARED:(\d+)";
    let (usage, mut target, mut expected) =
        (project.read("../usage"), String::new(), BTreeSet::new());
    for found in regex::Regex::new(pattern).unwrap().captures_iter(&usage) {
        if let Some(architecture) = found.get(1) {
            target = architecture.as_str().to_owned();
            continue;
        }
        let [registers, stack, shared] =
            [3, 4, 5].map(|group| found[group].parse::<u64>().unwrap());
        // cuobjdump counts what the system reserves from sm_90 on, and ptxas does not.
        let reserved =
            if ["sm_9", "sm_1"].iter().any(|it| target.starts_with(it)) { 1024 } else { 0 };
        expected.insert((
            found[2].to_owned(),
            target.clone(),
            [registers, stack, shared.saturating_sub(reserved)].map(Some),
        ));
    }
    let export = project.export(&[file]);
    assert_eq!(export.0["problems"], json!([]));
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let read = kernels(&export).into_iter().map(|it| {
        (
            text(&it["symbol"]),
            text(&it["target"]),
            metrics(it, ["registers", "stack_bytes", "shared_bytes"]),
        )
    });
    assert_eq!(read.collect::<BTreeSet<_>>(), expected, "{file}");
    expected.len()
}

#[test]
#[ignore = "needs nvcc and cuobjdump"]
fn figures_equal_cuobjdumps_in_every_container() {
    let project = sources();
    let targets = ["60", "80", "90a", "100f", "120"]
        .map(|it| format!("-gencode arch=compute_{it},code=sm_{it}"))
        .join(" ");
    succeed(
        &project,
        &format!(
            "{NVCC} {targets} -Xcompiler -fPIC -c kernels.cu -o plain.o
            {NVCC} -arch=sm_90 -Xfatbin -compress-all -c kernels.cu -o lz4.o
            {NVCC} -arch=sm_90 -compress-mode=size -Xfatbin -compress-all -fatbin kernels.cu -o zstd.fatbin
            {NVCC} -arch=sm_75 -Xcompiler -fPIC -c k.cu
            ar rc both.a plain.o k.o; g++ -shared plain.o k.o -o libboth.so.1"
        ),
    );
    let files = ["plain.o", "lz4.o", "zstd.fatbin", "both.a", "libboth.so.1"];
    assert_eq!(files.map(|file| compare_with_cuobjdump(&project, file)), [25, 5, 5, 26, 26]);
    // The crawl finds them all, and each kernel is there once for each target.
    let export = project.export(&[]);
    assert_eq!((export.all("inputs").len(), kernels(&export).len()), (6, 31));

    // It fills its multiprocessor at its own bound, and would not at the usual block size.
    assert_eq!(
        metrics(export.routine("bigtile"), ["resident_warps", "maxntidx"]),
        [Some(32), Some(1024)]
    );
    assert_eq!(export.matching("findings", json!({ "routine": "bigtile" })), [] as [&Value; 0]);
}

#[test]
#[ignore = "needs nvcc and cuobjdump"]
fn cubs_kernels_have_distinct_names_and_rank_below_the_users() {
    let project = sources();
    succeed(&project, &format!("{NVCC} -arch=sm_80 -c sort.cu; {NVCC} -arch=sm_80 -c kernels.cu"));
    let count = compare_with_cuobjdump(&project, "sort.o");
    project.build(&[]);
    let names = project.select("kernels.html", "tbody td:first-child a");
    assert!(count > 8 && names.len() == count + 5 && names.iter().all_unique(), "{names:#?}");
    assert!(names[..5].iter().all(|name| !name.starts_with("cub")), "{names:#?}");
}

#[test]
#[ignore = "needs nvcc and nvdisasm"]
fn spills_are_at_their_lines_and_a_log_joins_the_same_page() {
    let project = sources();
    succeed(
        &project,
        &format!(
            "{NVCC} -arch=sm_80 -lineinfo -Xptxas -v -cubin kernels.cu 2> build.log; nvdisasm -g kernels.cubin > ../code"
        ),
    );
    let code = project.read("../code");
    let code = code.split("\n.text.").find(|code| code.starts_with("_Z8squeezed")).unwrap();
    let lines = code.split("\", line ").skip(1).map(|part| {
        let line: u64 =
            part.split(|it: char| !it.is_ascii_digit()).next().unwrap().parse().unwrap();
        (line, part.matches(" STL").count() + part.matches(" LDL").count())
    });
    let spills = lines.into_grouping_map().sum();

    let export = project.export(&[]);
    let kernel = export.routine("squeezed");
    assert_eq!(
        metrics(kernel, ["spill_instructions"]),
        [Some(spills.values().sum::<usize>() as u64)]
    );
    assert!(metrics(kernel, ["spill_store_bytes"])[0] > Some(0));
    let (worst, most) = spills.iter().max_by_key(|(_, count)| **count).unwrap();
    export
        .one("findings", json!({ "rule": "register-spills", "file": "kernels.cu", "line": worst }));

    project.build(&[]);
    let remarks = project.select_with_scripts(export.source_page("kernels.cu"), "#remarks");
    assert!(remarks.concat().contains(&format!("{most} of this line")));
    let stacks = project.folded(&[]).into_keys().collect_vec();
    for stack in ["tile;near;kernels.cu:7", "tile;far;kernels.cu:3", "tile;kernels.cu:13"] {
        assert!(stacks.iter().any(|it| it.ends_with(stack)), "{stack} in {stacks:#?}");
    }
    assert!(!project.publishes("ld.param") && !project.publishes("-arch sm_80"));
    project.run(&["export", "--format", "snapshot", "-o", "../a.snapshot"]);
    assert_eq!(
        project.export(&["../a.snapshot", "--source-root", "."]).0["findings"],
        export.0["findings"]
    );
}

#[test]
#[ignore = "needs nvcc and cuobjdump"]
fn a_linked_files_figures_replace_an_objects_and_a_logs() {
    let project = sources();
    succeed(
        &project,
        &format!("{NVCC} -arch=sm_90 -rdc=true -Xptxas -v -c a.cu b.cu 2> build.log"),
    );
    let figures = |inputs: &[&str]| {
        let export = project.export(inputs);
        let kernel = export.routine("apply");
        (
            metrics(kernel, ["registers", "shared_bytes", "resident_warps"]),
            kernel["metrics"]["registers"]["quality"].clone(),
        )
    };
    for inputs in [&["a.o"], &["build.log"], &["."]] {
        assert_eq!(figures(inputs), ([Some(24), Some(0), None], json!("at_least")), "{inputs:?}");
    }
    succeed(
        &project,
        &format!("{NVCC} -arch=sm_90 -dlink a.o b.o -o linked.o -Xnvlink -v 2>> build.log"),
    );
    compare_with_cuobjdump(&project, "linked.o");
    for inputs in [&["build.log"], &["."]] {
        assert_eq!(
            figures(inputs),
            ([Some(254), Some(44_000), Some(8)], json!("exact")),
            "{inputs:?}"
        );
    }
}

#[test]
#[ignore = "needs clang-22 and lld-22"]
fn records_that_two_gpus_wrote_to_one_file_are_given_to_neither() {
    let project = sources();
    let compile =
        format!("{HIP} --cuda-device-only -fsave-optimization-record -c kernels.hip -o k.co");
    let targets_with_records = |compile: &str| {
        succeed(&project, compile);
        let export = project.export(&[]);
        let recorded =
            kernels(&export).into_iter().filter(|it| it["metrics"]["instructions"].is_object());
        recorded.map(|it| it["target"].as_str().unwrap().to_owned()).unique().collect_vec()
    };
    assert_eq!(targets_with_records(&compile), ["amdgcn"]);
    assert_eq!(targets_with_records(&compile.replace("--offload-arch=gfx90a", "")), ["gfx1100"]);
}

#[test]
#[ignore = "needs clang-22, lld-22 and llvm-22"]
fn amds_figures_equal_readelfs_and_the_waves_the_compilers() {
    let project = sources();
    succeed(
        &project,
        &format!(
            "{HIP} -c kernels.hip -o plain.o -Rpass-analysis=kernel-resource-usage 2> build.log
            {HIP} -c kernels.hip -o packed.o --offload-compress
            for target in gfx90a gfx1100; do
                {} --offload-arch=$target -c kernels.hip --cuda-device-only --no-gpu-bundle-output \
                    -o $target.hsaco -Rpass-analysis=kernel-resource-usage 2> ../$target.log
                llvm-readelf-22 --notes $target.hsaco | sed -n '/^amdhsa.kernels/,/^\\.\\.\\./p' > ../$target.yaml
            done",
            HIP.split(" --offload").next().unwrap()
        ),
    );
    let ours = ["NumVGPR", "NumSGPR", "VGPRSpill", "ScratchSize", "BytesLDS", "parameter_bytes"];
    let theirs = [
        ".vgpr_count",
        ".sgpr_count",
        ".vgpr_spill_count",
        ".private_segment_fixed_size",
        ".group_segment_fixed_size",
        ".kernarg_segment_size",
    ];
    for target in ["gfx90a", "gfx1100"] {
        let notes: Value =
            serde_yaml::from_str(&project.read(&format!("../{target}.yaml"))).unwrap();
        let said = project.export(&[&format!("../{target}.log")]);
        for file in ["plain.o", "packed.o", &format!("{target}.hsaco")] {
            let export = project.export(&[file]);
            for kernel in notes["amdhsa.kernels"].as_array().unwrap() {
                let read = export.one(
                    "routines",
                    json!({ "symbol": kernel[".name"], "target": target, "file": "kernels.hip" }),
                );
                assert_eq!(metrics(read, ours), theirs.map(|key| kernel[key].as_u64()));
                let remark = said.one("routines", json!({ "symbol": kernel[".name"] }));
                assert_eq!(metrics(read, ["Occupancy"]), metrics(remark, ["Occupancy"]), "{read}");
            }
        }
    }
    let export = project.export(&[]);
    assert_eq!(
        kernels(&export).iter().map(|it| it["page"].as_str()).counts().into_values().collect_vec(),
        [2; 3]
    );
    project.build(&[]);
    assert_contains(&project.select(export.page("blur"), "tbody tr")[0], "Occupancy100%100%");
}

#[test]
fn nvlinks_figures_replace_ptxass() {
    let export = Project::of("gpu-binaries/nvlink").export(&[]);
    let names = ["registers", "shared_bytes", "stack_bytes", "resident_warps"];
    assert_eq!(metrics(export.routine("apply"), names), [254, 44_000, 232, 8].map(Some));
}

#[test]
fn a_mixed_log_gives_no_kernel_anothers_figures() {
    let project = Project::of("gpu-binaries/ptxas-parallel");
    for (log, problems) in [("clean.log", 0), ("mixed.log", 1)] {
        let export = project.export(&[log]);
        let (mut known, all) = (0, kernels(&export));
        for kernel in &all {
            let expected =
                if kernel["name"].as_str().unwrap().starts_with("k0") { 44_000 } else { 128 };
            let [shared] = metrics(kernel, ["shared_bytes"]);
            assert!(shared.is_none_or(|shared| shared == expected), "{kernel}");
            known += usize::from(shared.is_some());
        }
        assert_eq!((all.len(), export.all("problems").len()), (120, problems));
        assert!(known == 120 || problems == 1 && known > 90, "{known}");
    }
}

#[test]
fn mixed_remarks_of_one_template_give_no_figures() {
    let remark =
        |text: &str| format!("k.hip:3:1: remark: {text} [-Rpass-analysis=kernel-resource-usage]\n");
    let lines = [
        "Function Name: a",
        "Function Name: b",
        "VGPRs: 90",
        "VGPRs: 7",
        "VGPRs Spill: 0",
        "VGPRs Spill: 0",
        "Function Name: c",
        "VGPRs: 5",
        "VGPRs Spill: 0",
    ];
    let export = Project::new().write("build.log", lines.map(remark).concat()).export(&[]);
    assert_eq!(
        ["a", "b", "c"].map(|name| metrics(export.routine(name), ["NumVGPR"])),
        [[None], [None], [Some(5)]]
    );
    assert_contains(message(export.one("problems", json!({}))), "parallel jobs");
}

#[test]
fn ptxass_warning_of_a_loss_is_a_finding() {
    let export = Project::of("gpu-binaries/wgmma").export(&[]);
    let finding = export.one("findings", json!({ "routine": "tile", "severity": "warning" }));
    assert_contains(
        message(finding),
        "Potential Performance Loss: wgmma.mma_async instructions are serialized",
    );
}

#[test]
fn a_layout_that_is_not_known_is_a_problem_and_host_code_is_none() {
    let project = Project::of("gpu-binaries/stored");
    let whole = std::fs::read(project.path("kernels.fatbin")).unwrap();
    project
        .write("a.opt.yaml", missed_loop("a.c:1:1", "f"))
        .write("notes.o", "no object")
        .write("empty.so", "");
    let export = project.export(&[]);
    assert_eq!((&export.0["problems"], kernels(&export).len()), (&json!([]), 5 + 3));

    let later = [&whole[..4], &[2, 0], &whole[6..]].concat();
    for (bytes, kind) in [(&later[..], "skipped"), (&whole[..whole.len() - 9], "damaged")] {
        project
            .write("kernels.fatbin", bytes)
            .export(&[])
            .one("problems", json!({ "path": "kernels.fatbin", "kind": kind }));
    }
}

const SPILLING: &str = "static __global__ void k(float *o, int n) {
    float r[SIZE];
    _Pragma(\"unroll\") for (int i = 0; i < SIZE; i++) r[i] = o[i * 64 + threadIdx.x];
    for (int s = 0; s < n; s++) _Pragma(\"unroll\") for (int i = 0; i < SIZE; i++) r[i] *= r[(i + 7) % SIZE];
    _Pragma(\"unroll\") for (int i = 0; i < SIZE; i++) o[i * 64 + threadIdx.x] = r[i];
}
void LAUNCH(float *o) { k<<<1, 1>>>(o, 1); }\n";

#[test]
#[ignore = "needs nvcc"]
fn a_library_does_not_absorb_another_kernel_or_another_build() {
    let project = Project::new();
    project.write("a.cu", SPILLING).write("b.cu", SPILLING);
    let compile = format!("{NVCC} -arch=sm_80 -lineinfo -Xcompiler -fPIC -c");
    succeed(
        &project,
        &format!(
            "{compile} -DSIZE=100 -DLAUNCH=a -maxrregcount=32 a.cu
            {compile} -DSIZE=2 -DLAUNCH=a a.cu -o small.o; g++ -shared small.o -o liba.so
            {compile} -DSIZE=2 -DLAUNCH=b b.cu; g++ -shared b.o -o libb.so
            {compile} -DSIZE=2 -DLAUNCH=b -rdc=true b.cu -o apart.o
            ar rc both.a b.o a.o; head -c -2000 both.a > cut.a"
        ),
    );
    for (library, pages) in [("liba.so", 1), ("libb.so", 2)] {
        let export = project.export(&["a.o", library]);
        let spill = |kernel: &&Value| metrics(kernel, ["spill_instructions"])[0] > Some(0);
        assert_eq!(kernels(&export).iter().map(spill).sorted().collect_vec(), [false, true]);
        assert_eq!(kernels(&export).iter().map(|it| it["page"].as_str()).unique().count(), pages);
    }
    assert_eq!(kernels(&project.export(&["apart.o"]))[0]["name"], "k");
    assert_contains(message(&project.export(&["cut.a"]).all("problems")[0]), "cut short");
}

#[test]
fn nvlinks_figures_are_read_as_it_means_them() {
    let of_target = |(target, shared)| {
        format!(
            "nvlink warning : Stack size for entry function 'f' cannot be statically determined (target: {target})
nvlink info    : Function properties for 'f': (target: {target})
nvlink info    : used 24 registers, used 1 barriers, 0 stack, {shared} bytes smem, 0 bytes lmem (target: {target})\n"
        )
    };
    let project = Project::new();
    let log = [("sm_80", 12_000), ("sm_90", 13_024), ("sm_120", 12_000)].map(of_target).concat();
    let export = project.write("build.log", log).export(&[]);
    let figures =
        kernels(&export).into_iter().map(|it| metrics(it, ["shared_bytes", "stack_bytes"]));
    assert_eq!(figures.collect_vec(), [[Some(12_000), None]; 3]);
    assert_eq!(export.matching("findings", json!({ "rule": "unbounded-stack" })).len(), 1);
}

#[test]
#[ignore = "needs nvcc, clang-22 and lld"]
fn only_the_kernel_that_was_edited_has_other_machine_code() {
    let nvidia = format!("{NVCC} -arch=sm_80 -cubin kernels.cu");
    let amd = format!("{HIP} -c kernels.hip");
    for (build, source, (old, new), edited, untouched) in [
        (nvidia, "kernels.cu", ("given[5]", "given[6]"), "dynamic", "tile"),
        (amd, "kernels.hip", ("tile[3]", "tile[4]"), "blur", "tiled"),
    ] {
        let project = sources();
        succeed(&project, &format!("{build}; perfsite build -q -o ../base"));
        project.write(source, format!("\n\n{}", project.read(source).replace(old, new)));
        succeed(&project, &format!("{build}; perfsite build -q --baseline ../base"));

        let export = project.export(&["--baseline", "../base"]);
        let other = export.matching("routines", json!({ "identical_code": false }));
        assert_eq!(other.iter().map(|it| &it["name"]).dedup().collect_vec(), [edited]);
        let listed = project.select("changes.html", "#machine-code tbody a");
        assert_eq!(listed.iter().dedup().collect_vec(), [edited]);
        let page = export.matching("routines", json!({ "name": untouched }))[0]["page"].as_str();
        let said = project.select(page.unwrap(), "#changes").concat();
        assert_contains(said, "machine code is identical");
    }
}
