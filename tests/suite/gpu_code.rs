//! A kernel's code, the lines and bounds of its spills, and AMD's occupancy, from real compilers.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::guide_steps::succeed;
use crate::project::{Export, Project, assert_contains, message, metrics};

const NVCC: &str = "nvcc -arch=sm_80";
const HIP: &str =
    "clang++-22 -x hip -nogpulib -nogpuinc -O2 --cuda-device-only --no-gpu-bundle-output -c";

/// Keeps `N` values alive through a loop.
const BODY: &str = r#"#define UNROLLED _Pragma("unroll") for (int i = 0; i < N; i++)
#define LOAD float v[N]; UNROLLED v[i] = p[i * n + THREAD];
#define TURN for (int r = 0; r < n; r++) UNROLLED v[i] = v[i] * v[(i + 7) % N] + 1;
#define STORE UNROLLED p[i * n + THREAD] = v[i];
#define BODY { LOAD TURN STORE }
"#;

fn cuda(text: &str) -> Project {
    let project = Project::new();
    project.write("k.cu", format!("{BODY}#define THREAD threadIdx.x\n{text}"));
    project
}

fn finding<'e>(export: &'e Export, rule: &str, routine: &str) -> &'e Value {
    export.one("findings", json!({ "rule": rule, "routine": routine }))
}

#[test]
#[ignore = "needs nvcc and nvdisasm"]
fn collect_saves_the_code_with_its_loops_and_its_mix() {
    let project = cuda(
        "#define N 48
        __global__ void __launch_bounds__(1024, 2) turning(float *p, int n) {
          LOAD
          TURN
          STORE
        }
        __global__ void mixed(const float4 *wide, const char *narrow, double *out) {
          __shared__ double sum;
          float4 w = wide[threadIdx.x];
          atomicAdd(&sum, w.x * w.y + w.z * w.w + narrow[threadIdx.x]);
          __syncthreads();
          atomicAdd(out, sum);
        }
        __global__ void inserting(int *table, int n) {
          _Pragma(\"unroll 1\") for (int i = 0; i < n; i++) atomicCAS(table + i, 0, i);
        }
        __global__ void retrying(float *p) {
          int seen = *(int *)p, expected;
          do seen = atomicCAS((int *)p, expected = seen, seen * 3); while (seen != expected);
        }",
    );
    succeed(
        &project,
        &format!(
            "perfsite collect -- {NVCC} -c k.cu; cuobjdump -sass -fun _Z7turningPfi k.o > ../sass"
        ),
    );
    // Its one loop ends with its last jump back, and all that it has on the stack is spilled.
    let sass = project.read("../sass");
    let jumps = regex::Regex::new(r"/\*(\w{4})\*/ +@!?P\d BRA 0x(\w+)").unwrap();
    let number = |digits: &str| u64::from_str_radix(digits, 16).unwrap();
    let body = jumps
        .captures_iter(&sass)
        .map(|it| number(&it[2])..=number(&it[1]))
        .filter(|it| !it.is_empty())
        .exactly_one()
        .ok()
        .unwrap();
    let spills = regex::Regex::new(r"/\*(\w{4})\*/ +(STL|LDL)").unwrap();
    let in_loop = spills.captures_iter(&sass).filter(|it| body.contains(&number(&it[1]))).count();

    let export = project.export(&[]);
    assert_eq!(
        metrics(export.routine("turning"), ["spill_instructions_in_loops"]),
        [Some(in_loop as u64)]
    );
    let spilling = message(finding(&export, "register-spills", "turning"));
    assert_contains(spilling, &format!("{in_loop} are inside the loop at k.cu:10"));
    assert_contains(spilling, "`__launch_bounds__(1024, 2)`, leaves each thread 32 registers");
    let [sass, ptx] = [0, 1].map(|index| &export.routine("mixed")["code"][index]["mix"]);
    assert_eq!([&sass["loads"], &ptx["loads"]], [&json!({ "16": 1, "1": 1 }); 2]);
    assert_eq!(
        [&sass["atomic_loops"], &sass["atomics"], &sass["double"], &ptx["atomics"]],
        [1, 1, 1, 2]
    );

    for language in [0, 1] {
        let loops =
            |kernel| export.routine(kernel)["code"][language]["mix"]["atomic_loops"].as_u64();
        assert_eq!(["inserting", "retrying"].map(loops), [Some(0), Some(1)]);
    }

    project.build(&[]);
    crate::links::check_site(&project.path("site"));
    assert!(project.publishes("ATOMS.CAST") && project.publishes("ld.param"));
    assert_contains(project.run(&["show", "k.cu:16"]).stdout, "ATOMS.CAST");
    project.run(&["export", "--format", "snapshot", "-o", "../a.snapshot"]);
    assert_eq!(
        project.export(&["../a.snapshot"]).routine("mixed")["code"],
        export.routine("mixed")["code"]
    );

    // The saved text is of the earlier build.
    succeed(&project, &format!("{NVCC} -maxrregcount=20 -c k.cu"));
    assert!(project.export(&[]).routine("mixed")["code"].is_null());
}

/// Without a GPU the launch fails, and the program goes on.
#[test]
#[ignore = "needs nvcc, perf and valgrind"]
fn a_run_finds_the_hosts_costly_line_in_a_source_of_nvcc() {
    let project = Project::new();
    project.write(
        "k.cu",
        "__global__ void fill(float *p) { *p = 1; }
        int main() {
          fill<<<1, 1>>>(nullptr);
          for (volatile int i = 0; i < 30000000; i = i + 1) {}
        }",
    );
    succeed(
        &project,
        &format!("perfsite run --build '{NVCC} -O2 k.cu -o app' -- ./app 2> ../said"),
    );
    let export = project.export(&[]);
    let first = &export.all("spots")[0];
    assert_eq!((&first["file"], &first["line"]), (&json!("k.cu"), &json!(4)));
    let said = project.read("../said");
    assert!(!said.contains("none from its kernels") && !said.contains("stub.c"), "{said}");
    assert!(!project.publishes("tmpxft"));
}

#[test]
#[ignore = "needs nvcc and nvdisasm"]
fn the_code_of_a_source_outside_the_project_is_not_published() {
    let project = Project::new();
    project
        .write("../k.cu", "__global__ void k(int *p) { *p = 0x5ec2e7; }")
        .write("perfsite.toml", "");
    succeed(&project, &format!("perfsite collect -- {NVCC} -c ../k.cu"));
    for (flags, is_published) in [(&[][..], false), (&["--source-root", ".."], true)] {
        project.build(flags);
        assert_eq!(project.publishes("0x5ec2e7"), is_published);
    }
}

#[test]
#[ignore = "needs nvcc"]
fn spills_are_the_users_and_a_chosen_occupancy_is_a_note() {
    let project = cuda(
        "#include <cub/block/block_radix_sort.cuh>
        #define N 100
        __global__ void __launch_bounds__(1024, 2) sorting(int *p) {
          __shared__ cub::BlockRadixSort<int, 1024, 8>::TempStorage storage;
          int keys[8];
          for (int i = 0; i < 8; i++) keys[i] = p[threadIdx.x * 8 + i];
          cub::BlockRadixSort<int, 1024, 8>(storage).Sort(keys);
          for (int i = 0; i < 8; i++) p[threadIdx.x * 8 + i] = keys[i];
        }
        __device__ __noinline__ void callee(float *p, int n) BODY
        __global__ void __launch_bounds__(1024) caller(float *p, int n) { callee(p, n); p[n] += 1; }
        __global__ void __launch_bounds__(256, 2) two(float *p, int n) BODY
        __global__ void __launch_bounds__(256, 1) one(float *p, int n) BODY
        __global__ void __launch_bounds__(256) unasked(float *p, int n) BODY
        __global__ void __maxnreg__(40) capped(float *p, int n) BODY",
    );
    succeed(
        &project,
        &format!("perfsite collect -- {NVCC} -c k.cu; mkdir ../alone; cp k.o ../alone"),
    );
    let export = project.export(&[]);
    let sorting = finding(&export, "register-spills", "sorting");
    assert_eq!((&sorting["file"], &sorting["line"]), (&json!("k.cu"), &json!(13)));
    let severities = ["two", "one", "unasked"]
        .map(|kernel| &finding(&export, "low-occupancy", kernel)["severity"]);
    assert_eq!(severities, ["note", "note", "warning"]);
    assert_contains(
        message(finding(&export, "register-spills", "capped")),
        "`__maxnreg__` leaves each thread 40",
    );

    let alone = project.export(&["../alone", "--source-root", "."]);
    let start = |export: &Export| {
        message(finding(export, "register-spills", "caller")).split(". ").take(2).join(". ")
    };
    assert_eq!(start(&export), start(&alone));
    assert_contains(start(&export), "`__launch_bounds__(1024)`, leaves each thread 64 registers");
    assert_eq!(export.matching("findings", json!({ "routine": "callee" })), [] as [&Value; 0]);
}

#[test]
#[ignore = "needs nvcc and nvdisasm"]
fn a_low_occupancy_is_a_note_with_tensor_cores_and_is_not_new_where_those_are_unknown() {
    let project = cuda(
        r#"__global__ void __launch_bounds__(64) multiplying(double *p) {
          __shared__ volatile double tile[5000];
          double a = tile[threadIdx.x], x = 0, y = 0;
          asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%2}, {%0, %1};" : "+d"(x), "+d"(y) : "d"(a));
          p[threadIdx.x] = x + y;
        }
        __global__ void __launch_bounds__(64) copying(double *p) {
          __shared__ volatile double tile[5000];
          p[threadIdx.x] = tile[threadIdx.x];
        }"#,
    );
    succeed(&project, &format!("perfsite collect -- {NVCC} -c k.cu; perfsite build -q -o ../base"));
    let severities = || {
        let export = project.export(&[]);
        ["multiplying", "copying"]
            .map(|it| finding(&export, "low-occupancy", it)["severity"].clone())
    };
    assert_eq!(severities(), ["note", "warning"]);

    succeed(&project, "rm k.o.perfsite-code; perfsite check --baseline ../base");
    assert_eq!(severities(), ["warning", "warning"]);

    succeed(&project, &format!("sed -i /mma.sync/d k.cu; perfsite collect -- {NVCC} -c k.cu"));
    let run = project.run(&["check", "--baseline", "../base"]);
    assert_eq!(run.status, 1);
    assert_contains(run.stdout, "new warning: `multiplying` has a low occupancy");
}

#[test]
#[ignore = "needs clang-22, lld-22 and llvm-22"]
fn amds_spills_are_the_same_from_its_assembly_and_from_a_disassembler() {
    let project = Project::new();
    let kernels = "#define THREAD __builtin_amdgcn_workitem_id_x()
        #define N 200
        __attribute__((global)) void turning(float *p, int n) {
          LOAD
          TURN
          STORE
        }
        __attribute__((global, amdgpu_flat_work_group_size(1, 256), amdgpu_waves_per_eu(1, 2))) void few(int *p) { *p = 1; }";
    project.write("k.hip", format!("{BODY}{kernels}"));
    let compile = format!("{HIP} -g --offload-arch=gfx90a k.hip");
    succeed(&project, &format!("perfsite collect -- {compile} -o k.hsaco"));
    let disassembled = project.export(&["k.hsaco"]);
    succeed(&project, &format!("{} -o k.s", compile.replace(" -c ", " -S ")));
    let marked = project.read("k.s").lines().filter(|line| line.contains("Folded")).count();
    let names = ["spill_instructions", "spill_instructions_in_loops"];
    let [all, in_loops] = metrics(disassembled.routine("turning"), names);
    assert!(all == Some(marked as u64) && Some(0) < in_loops && in_loops < all, "{all:?} {marked}");
    for export in [disassembled, project.export(&["k.hsaco"])] {
        assert_eq!(metrics(export.routine("turning"), names), [all, in_loops]);
        let spilling = message(finding(&export, "register-spills", "turning"));
        assert_contains(spilling, "1,024 threads, which is the default, leaves each thread 128");
        assert_contains(spilling, "inside the loop at k.hip:10");
        assert_eq!(finding(&export, "low-occupancy", "few")["severity"], "note");
    }
}

#[test]
#[ignore = "needs clang-22 and lld-22"]
fn amds_occupancy_is_clangs() {
    let mut random = fastrand::Rng::with_seed(34);
    let kernels = (0..120).map(|index| {
        let group = random.choice([32, 64, 96, 128, 192, 256, 320, 512, 640, 768, 1024]).unwrap();
        let waves = if group <= 256 && index % 5 == 0 { format!(", amdgpu_waves_per_eu(1, {})", random.u8(1..8)) } else { String::new() };
        let lds = random.choice([1, 1, 500, 2100, 4097, 9000, 13_000, 21_900, 33_000, 65_536]).unwrap();
        let (vector, scalar) = (random.u8(3..if group <= 256 { 250 } else { 60 }), random.u8(8..96));
        format!(
            "extern \"C\" __attribute__((global, amdgpu_flat_work_group_size(1, {group}){waves})) void k{index}(int *p) {{
              __attribute__((shared)) volatile char s[{lds}];
              s[p[0]] = 1; asm volatile(\"\" ::: \"v{vector}\", \"s{scalar}\"); p[0] = s[p[1]]; }}\n"
        )
    });
    let project = Project::new();
    project.write("k.hip", kernels.collect::<String>());
    let targets = [
        "gfx906",
        "gfx908",
        "gfx90a",
        "gfx942",
        "gfx950",
        "gfx1010",
        "gfx1030",
        "gfx1100",
        "gfx11-generic",
        "gfx1201",
        "gfx1250",
        "gfx1102 -mwavefrontsize64 -mcumode",
    ];
    let said = regex::Regex::new(r"(?s)Function Name: (\w+).*?waves/SIMD.: (\d+)").unwrap();
    let mut wrong = Vec::new();
    for target in targets {
        succeed(
            &project,
            &format!(
                "{HIP} --offload-arch={target} k.hip -o k.co -Rpass-analysis=kernel-resource-usage 2> ../log"
            ),
        );
        let (export, log) = (project.export(&["k.co"]), project.read("../log"));
        assert_eq!(said.captures_iter(&log).count(), 120);
        for found in said.captures_iter(&log) {
            let ours = metrics(
                export.routine(&found[1]),
                ["Occupancy", "NumVGPR", "NumSGPR", "BytesLDS", "amdgpu-flat-work-group-size[1]"],
            );
            wrong.extend(
                (ours[0] != found[2].parse().ok())
                    .then(|| format!("{target} {}: {}, not {ours:?}", &found[1], &found[2])),
            );
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
#[ignore = "needs clang-22 and lld-22"]
fn an_old_bundle_is_read_and_an_object_without_its_sections_is_a_problem() {
    let project = Project::new();
    project.write("k.hip", "extern \"C\" __attribute__((global)) void k(int *p) { *p = 1; }");
    let compile = "clang++-22 -x hip -nogpulib -nogpuinc -O2 --offload-arch=gfx90a -c k.hip";
    succeed(
        &project,
        &format!(
            "COMPRESSED_BUNDLE_FORMAT_VERSION=2 {compile} --cuda-device-only --offload-compress -o ../2.hipfb"
        ),
    );
    // Version 1 lacks the four bytes of its own length.
    let mut bundle = std::fs::read(project.path("../2.hipfb")).unwrap();
    bundle.splice(4..12, [1, 0, bundle[6], 0]);
    let export = project.write("1.hipfb", [&bundle[..], &[0; 9], &bundle].concat()).export(&[]);
    assert_eq!(
        (&export.routine("k")["target"], &export.0["problems"]),
        (&json!("gfx90a"), &json!([]))
    );

    project.write(
        "host.hip",
        std::fs::read(crate::project::fixture("gpu-binaries/kernels.hip")).unwrap(),
    );
    succeed(
        &project,
        &format!(
            "{} -o ../host.o; head -c -300 ../host.o > cut.o",
            compile.replace("k.hip", "host.hip")
        ),
    );
    assert_contains(
        message(project.export(&[]).one("problems", json!({ "path": "cut.o" }))),
        "cut short",
    );
}

#[test]
#[ignore = "needs nvcc and nvdisasm"]
fn the_machine_code_shows_a_stray_double_and_whose_array_is_on_the_stack() {
    let project = Project::new();
    project.write(
        "k.cu",
        "__global__ void stray(float *p) { *p = *p * 0.1 + 1.0; }
        __global__ void angle(float *p) { *p = sinf(*p) + cosf(2 * *p); }
        __global__ void counts(int *p) {
          int bins[32] = {};
          for (int i = 0; i < *p; i++) bins[p[i] % 32]++;
          *p = bins[*p % 32];
        }",
    );
    succeed(&project, &format!("perfsite collect -- {NVCC} -c k.cu"));
    let export = project.export(&[]);
    assert_eq!(export.one("findings", json!({ "rule": "double-precision" }))["routine"], "stray");
    assert_eq!(finding(&export, "local-array", "angle")["severity"], "note");
    let counts = finding(&export, "local-array", "counts");
    assert_eq!(counts["severity"], "warning");
    assert!((4..=6).contains(&counts["line"].as_u64().unwrap()), "{counts}");
}

#[test]
#[ignore = "needs nvcc and nvdisasm"]
fn spills_in_a_lambda_of_thrust_are_a_warning_and_outlast_a_templates_argument() {
    let source = |size: u32| {
        format!(
            "#include <thrust/execution_policy.h>
            #include <thrust/for_each.h>
            #include <thrust/iterator/counting_iterator.h>
            template <int N> __global__ void __launch_bounds__(1024) tiled(float *p, int n) BODY
            template __global__ void tiled<{size}>(float *, int);
            #define N 260
            void all(float *p, int n) {{
              thrust::for_each_n(thrust::device, thrust::counting_iterator<int>(0), n, [=] __device__(int) BODY);
            }}"
        )
    };
    let compile = format!("perfsite collect -- {NVCC} --extended-lambda -c k.cu");
    let project = cuda(&source(100));
    succeed(&project, &format!("{compile}; perfsite build -o ../base"));
    let export = project.export(&[]);
    let warnings = json!({ "rule": "register-spills", "severity": "warning", "file": "k.cu" });
    assert_eq!(export.matching("findings", warnings).len(), 2);

    succeed(project.write("k.cu", project.read("k.cu").replace("<100>", "<90>")), &compile);
    let run = project.run(&["check", "--baseline", "../base"]);
    assert_eq!(run.stdout.lines().last(), Some("Passed: no new warnings"));
}

#[test]
#[ignore = "needs clang-22 and lld-22"]
fn collect_gives_a_gpu_only_line_tables_since_more_changes_its_code() {
    let project = Project::new();
    project.write(
        "k.hip",
        "__attribute__((global)) void scale(float *a) { float kept = *a; *a = kept * 2; }",
    );
    let target = "--offload-arch=gfx90a -S -emit-llvm k.hip -o k.ll";
    succeed(&project, &format!("perfsite collect -- {HIP} {target}"));
    assert_contains(project.read("k.ll"), "emissionKind: LineTablesOnly");
}
