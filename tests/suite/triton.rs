//! Triton's cache, as Triton itself fills it.

use std::path::PathBuf;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::guide_steps::succeed;
use crate::project::{Export, Project, assert_contains, files, fixture, message, metrics};

const ONE_BLOCK: &str = "num_warps=4, num_stages=8, tile 64×64×64, f16";
const TOO_LARGE: &str = "num_warps=4, num_stages=8, tile 64×64×128, f16";
const SPILLING: &str = "num_warps=4, num_stages=2, tile 128×256×16, f16";
const AMD_ONE_GROUP: &str = "num_warps=4, num_stages=3, tile 64×64×128, f16";
const AMD_SPILLING: &str = "num_warps=4, num_stages=2, waves_per_eu=8, tile 128×128×32, f16";

fn configuration<'e>(export: &'e Export, words: &str) -> &'e Value {
    export.one("routines", json!({ "copy": words }))
}

fn finding<'e>(export: &'e Export, rule: &str, words: &str) -> &'e Value {
    let of_rule = export.matching("findings", json!({ "rule": rule })).into_iter();
    of_rule.filter(|it| message(it).contains(&format!("{words})"))).exactly_one().ok().unwrap()
}

/// The metadata that has this text.
fn metadata(project: &Project, text: &str) -> PathBuf {
    let has_it = |(file, bytes): &(PathBuf, Vec<u8>)| {
        file.ends_with("matmul.json") && String::from_utf8_lossy(bytes).contains(text)
    };
    project.path("cache").join(files(&project.path("cache")).into_iter().find(has_it).unwrap().0)
}

/// Compiling takes seconds, so one cache serves all of these.
#[test]
#[ignore = "needs Triton"]
fn a_cache_is_a_build_folder() {
    let project = Project::new();
    project.write("matmul.py", std::fs::read(fixture("gpu-binaries/matmul.py")).unwrap());
    succeed(&project, "TRITON_CACHE_DIR=$PWD/cache \"$TRITON_PYTHON\" matmul.py");
    each_configuration_has_its_true_figures(&project);
    without_tensor_cores_a_low_occupancy_is_a_warning(&project);
    a_trace_tells_the_configurations_apart(&project);
    collect_adds_sass_and_no_source_drops_all_code(&project);
    a_comparison_pairs_configurations_by_name(&project);
    damaged_metadata_leaves_the_rest(&project);
}

fn each_configuration_has_its_true_figures(project: &Project) {
    let export = project.export(&[]);
    let nvidia = |words| metrics(configuration(&export, words), ["shared_bytes", "resident_warps"]);
    // A stage holds two tiles of 2-byte elements.
    assert_eq!(nvidia(ONE_BLOCK), [Some(8 * 2 * 64 * 64 * 2), Some(4)]);
    assert_eq!(nvidia(TOO_LARGE), [Some(8 * 2 * 64 * 128 * 2), Some(0)]);
    assert_eq!(
        metrics(configuration(&export, AMD_ONE_GROUP), ["BytesLDS", "Occupancy"]),
        [Some(65_536), Some(1)]
    );
    assert_contains(message(finding(&export, "cannot-launch", TOO_LARGE)), "may have 232,448 B");
    for with_tensor_cores in [ONE_BLOCK, AMD_ONE_GROUP] {
        let low = finding(&export, "low-occupancy", with_tensor_cores);
        assert_eq!(low["severity"], "note");
        assert_contains(message(low), "time it before you lower `num_stages`");
    }

    let assembly =
        std::fs::read_to_string(metadata(project, "\"waves_per_eu\": 8").with_extension("amdgcn"))
            .unwrap();
    let spills = assembly
        .lines()
        .filter(|line| line.contains("Folded") && line.contains("scratch_"))
        .count();
    assert_eq!(
        metrics(configuration(&export, AMD_SPILLING), ["spill_instructions"]),
        [Some(spills as u64)]
    );
    let on_amd = finding(&export, "register-spills", AMD_SPILLING);
    assert!(on_amd["file"] == "matmul.py" && on_amd["line"].as_u64() > Some(10), "{on_amd}");
    for part in
        ["`waves_per_eu=8` leaves each thread 64 registers", "inside the loop at matmul.py:15"]
    {
        assert_contains(message(on_amd), part);
    }

    let ptx = &configuration(&export, SPILLING)["code"][0];
    assert_eq!((&ptx["language"], &ptx["loops"][0]["line"]), (&json!("ptx"), &json!(15)));
    // The 128 threads load 128×16 and 16×256 elements in an iteration, 8 at a time.
    assert_eq!(ptx["loops"][0]["mix"]["loads"], json!({ "16": (128 * 16 + 16 * 256) / 128 / 8 }));
    project.build(&[]);
    crate::links::check_site(&project.path("site"));
    assert!(project.publishes("wgmma.fence") && project.publishes("v_mfma"));
}

fn without_tensor_cores_a_low_occupancy_is_a_warning(project: &Project) {
    succeed(project, "cp -r cache ../plain; sed -i /wgmma.mma_async/d ../plain/*/matmul.ptx");
    let export = project.export(&["../plain"]);
    let low = finding(&export, "low-occupancy", ONE_BLOCK);
    assert_eq!(low["severity"], "warning");
    assert_contains(message(low), "Lower `num_stages`");
}

fn a_trace_tells_the_configurations_apart(project: &Project) {
    let launch = |shared: u32, microseconds: u32| {
        json!({ "ph": "X", "cat": "kernel", "name": "matmul", "dur": microseconds,
            "args": { "device": 0, "block": [128, 1, 1], "shared memory": shared } })
    };
    let device = json!({ "id": 0, "name": "H100", "computeMajor": 9, "computeMinor": 0 });
    let trace = json!({ "deviceProperties": [device], "traceEvents": [launch(131_072, 90), launch(24_576, 10)] });
    let export =
        project.write("../trace.json", trace.to_string()).export(&["--profile", "../trace.json"]);
    let times = [ONE_BLOCK, SPILLING, TOO_LARGE]
        .map(|it| metrics(configuration(&export, it), ["gpu_time"])[0]);
    assert_eq!(times, [Some(90_000), Some(10_000), None]);
    let ranked = export.matching("findings", json!({ "rule": "low-occupancy" }));
    assert_contains(message(ranked[0]), ONE_BLOCK);
}

fn collect_adds_sass_and_no_source_drops_all_code(project: &Project) {
    succeed(project, "PATH=$(dirname \"$TRITON_PYTHON\"):$PATH perfsite collect -- true");
    let export = project.export(&[]);
    let kernel = configuration(&export, SPILLING);
    let [all, in_loops] = metrics(kernel, ["spill_instructions", "spill_instructions_in_loops"]);
    assert!(Some(0) < in_loops && in_loops < all, "{kernel}");
    assert_eq!(kernel["code"][0]["mix"]["spills"].as_u64(), all);
    assert_contains(project.run(&["show", "matmul"]).stdout, "SASS of the loop at matmul.py:15");

    project.build(&["--no-source"]);
    assert!(
        ["wgmma.fence", "HGMMA", "v_mfma", "LDL.LU"].iter().all(|text| !project.publishes(text))
    );
    assert!(project.publishes("on tensor cores"));
}

/// The folders get other names, and one configuration gets the binary of another, which spills.
fn a_comparison_pairs_configurations_by_name(project: &Project) {
    let [from, to] = ["\"shared\": 24576", "\"shared\": 131072"]
        .map(|it| metadata(project, it).with_extension("cubin"));
    let upgrade = "perfsite build -q cache -o ../base; mkdir ../next
        for folder in cache/*; do cp -r $folder ../next/$(basename $folder | rev); done
        sed -i 's/\"triton_version\": \"[^\"]*\"/\"triton_version\": \"9.0\"/' ../next/*/matmul.json
        perfsite check ../next --source-root . --baseline ../base";
    succeed(project, upgrade);
    let folder: String =
        to.parent().unwrap().file_name().unwrap().to_str().unwrap().chars().rev().collect();
    std::fs::copy(from, project.path("../next").join(folder).join("matmul.cubin")).unwrap();
    let run = project.run(&["check", "../next", "--source-root", ".", "--baseline", "../base"]);
    let new = run.stdout.lines().filter(|line| line.contains("new warning")).collect_vec();
    assert!(run.status == 1 && new.len() == 1, "{}", run.stdout);
    assert!(new[0].contains(ONE_BLOCK) && new[0].ends_with("[register-spills]"), "{new:?}");
}

fn damaged_metadata_leaves_the_rest(project: &Project) {
    let file = metadata(project, "\"shared\": 131072");
    std::fs::write(&file, &std::fs::read(&file).unwrap()[..90]).unwrap();
    let export = project.export(&[]);
    assert!(
        export.one("problems", json!({ "kind": "damaged" }))["path"]
            .as_str()
            .unwrap()
            .ends_with("matmul.json")
    );
    let kernel = configuration(&export, "num_warps=?, tile 64×64×64, f16");
    assert!(matches!(
        metrics(kernel, ["registers", "shared_bytes", "resident_warps"]),
        [Some(_), None, None]
    ));
    assert_eq!(export.all("routines").len(), 5);

    let ptx = metadata(project, "\"shared\": 24576").with_extension("ptx");
    std::fs::write(&ptx, &std::fs::read(&ptx).unwrap()[..2000]).unwrap();
    assert_eq!(project.export(&[]).all("problems").len(), 2);
}
