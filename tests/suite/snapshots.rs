//! Snapshots, and the stored files of released versions.

use serde_json::{Value, json};

use crate::project::{Project, assert_contains, files, fixture, metrics, missed_loop, size};

fn snapshot(project: &Project, inputs: &[&str], file: &str) {
    let run = project.run(&[&["export", "--format", "snapshot", "-o", file], inputs].concat());
    assert_eq!(run.status, 0, "{}", run.stderr);
}

#[test]
fn a_snapshot_gives_the_same_site_as_its_records() {
    let project = Project::of("");
    snapshot(&project, &[], "all.snapshot");
    assert_eq!(project.export(&["all.snapshot"]), project.export(&[]));
    project.run(&["build", "-o", "../direct"]);
    project.run(&["build", "all.snapshot", "-o", "../stored"]);
    let [direct, stored] = ["../direct", "../stored"].map(|site| files(&project.path(site)));
    // These say where a missing source was looked for, which was beside its record.
    let is_compared = |path: &&std::path::PathBuf| {
        !path.starts_with("source") && !path.starts_with("inputs.html")
    };
    assert_eq!(
        direct.keys().filter(is_compared).find(|path| direct.get(*path) != stored.get(*path)),
        None
    );
}

#[test]
fn the_parts_of_a_build_merge_into_the_whole() {
    for case in [
        "llvm/cxx-cmake",
        "llvm/lto-thin",
        "llvm/lto-full",
        "gpu/flops-ir",
        "julia/fix-before",
        "wasm/lint",
    ] {
        let project = Project::of(case);
        let whole = project.export(&[]);
        let inputs = whole
            .all("inputs")
            .iter()
            .filter(|input| input["records"] != 0 || input["format"] == "wasm");
        let inputs: Vec<&str> = inputs.map(|input| input["path"].as_str().unwrap()).collect();
        let odd: Vec<&str> = inputs.iter().copied().skip(1).step_by(2).collect();
        snapshot(&project, &inputs.iter().copied().step_by(2).collect::<Vec<_>>(), "z.snapshot");
        snapshot(&project, &odd, "a.snapshot");
        let merged = project.export(&["z.snapshot", "a.snapshot"]);
        for list in ["routines", "findings", "runs"] {
            assert_eq!(merged.0[list], whole.0[list], "{case} {list}");
        }
    }
}

#[test]
fn the_legs_of_a_matrix_stay_apart() {
    let project = Project::of("wasm/basic");
    project
        .write("run.jsonl", std::fs::read(fixture("julia/fix-before/run.dispatch.jsonl")).unwrap());
    for (leg, instructions) in [("linux", 5), ("macos", 7)] {
        snapshot(project.write("a.opt.yaml", size("a.c:1:0", "f", instructions)), &[], leg);
    }
    project.build(&["linux", "macos"]);
    let export = project.export(&["linux", "macos"]);
    let copy = |leg| {
        metrics(export.one("routines", json!({ "name": "f", "copy": leg })), ["instructions"])[0]
    };
    assert_eq!(["linux", "macos"].map(copy), [Some(5), Some(7)]);
    export.one("runs", json!({ "path": "macos/run.jsonl" }));
    export.one("routines", json!({ "name": "main", "module": "linux/basic.wasm" }));
}

#[test]
fn a_damaged_or_newer_snapshot_is_refused_by_name() {
    let project = Project::of("llvm/c-pgo");
    snapshot(&project, &[], "good");
    let good = std::fs::read(project.path("good")).unwrap();
    let flipped = |at: usize| [&good[..at], &[good[at] ^ 4], &good[at + 1..]].concat();
    let cuts =
        (18..good.len()).step_by(good.len() / 12).map(|end| (good[..end].to_vec(), "damaged"));
    let flips = [40, good.len() / 2, good.len() - 6].map(|at| (flipped(at), "damaged"));
    let newer = ([b"perfsite-snapshot 3", &good[19..]].concat(), "version 3");
    for (bytes, why) in cuts.chain(flips).chain([newer]) {
        let run = project.write("bad", bytes).run(&["export", "good", "bad"]);
        assert_eq!(run.status, 2);
        assert_contains(&run.stderr, "snapshot bad: ");
        assert_contains(&run.stderr, why);
    }
}

/// Never write these fixtures again: users have files like them.
#[test]
fn what_version_1_stored_still_opens_whole() {
    let project = Project::of("stored/v1");
    let (export, expected) = (project.export(&["build.snapshot"]), project.read("figures.json"));
    let expected: Value = serde_json::from_str(&expected).unwrap();
    for routine in expected["routines"].as_array().unwrap() {
        let key = json!({ "symbol": routine["symbol"], "target": routine["target"], "file": routine["file"] });
        let is_whole = |now: &&Value| {
            routine["metrics"]
                .as_object()
                .unwrap()
                .iter()
                .all(|(name, value)| &now["metrics"][name]["value"] == value)
        };
        assert!(export.matching("routines", key).iter().any(is_whole), "{routine}");
    }
    assert_eq!(
        export.all("inputs").iter().map(|input| input["records"].as_u64().unwrap()).sum::<u64>(),
        expected["records"]
    );
    project.build(&["build.snapshot"]);
    let compared = project.export(&["build.snapshot", "--baseline", "baseline.perfsite"]);
    assert!(compared.all("findings").iter().all(|finding| finding["change"].is_null()));
    for list in ["added", "removed", "not_in_this_build", "metrics"] {
        assert_eq!(compared.0["changes"][list], json!([]), "{list}");
    }
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    let mut encoder = flate2::read::GzEncoder::new(bytes, flate2::Compression::fast());
    std::io::Read::read_to_end(&mut encoder, &mut packed).unwrap();
    packed
}

#[test]
fn a_check_never_passes_without_a_file_that_was_named() {
    let project = Project::new();
    project
        .write("a.opt.yaml", size("a.c:1:1", "f", 9))
        .write("b.opt.yaml", size("b.c:1:1", "g", 9));
    snapshot(&project, &["a.opt.yaml"], "a.snapshot");
    let whole = std::fs::read(project.path("a.snapshot")).unwrap();
    let packed = gzipped(&whole);
    let check =
        |name: &str, bytes: &[u8]| project.write(name, bytes).run(&["check", "b.opt.yaml", name]);

    for (name, bytes) in [("leg.snapshot", &whole), ("leg", &whole), ("leg.gz", &packed)] {
        for length in [0, 1, 2, 10, 17, 18, 19, 20, bytes.len() / 2, bytes.len() - 1] {
            let run = check(name, &bytes[..length]);
            assert_eq!(run.status, 2, "{name} of {length} bytes");
            assert_contains(run.stderr, name);
        }
        assert_eq!(check(name, bytes).status, 0);
        project.export(&[name]).routine("f");
    }
    for (name, bytes) in [
        ("leg.snapshot", "<html>Not Found</html>"),
        ("build.log", "make: Nothing to be done for 'all'."),
        ("c.opt.yaml-strtab", "REMARKS"),
    ] {
        assert_contains(check(name, bytes.as_bytes()).stderr, "error: cannot check without");
    }
    for name in ["c.opt.yaml", "c.opt.bitstream"] {
        assert_eq!(check(name, b"").status, 0, "{name}");
    }
    // Nor can the loss hide in a merged snapshot.
    let merge = ["export", "a.snapshot", "leg.snapshot", "--format=snapshot", "-o", "all.snapshot"];
    assert_contains(project.write("leg.snapshot", "").run(&merge).stderr, "it is empty");
}

#[test]
#[ignore = "needs gcc and clang-22"]
fn what_only_a_source_rules_out_is_not_fixed_since_a_build_without_it() {
    // Each compiler refuses a loop of its own that merges the threads' products.
    let source = "int f(int n, int *x) {\n  int s = 1;\n#pragma omp parallel for reduction(*:s)
  for (int i = 0; i < n; i++)\n    s *= x[i];\n  return s;\n}\n";
    for compiler in ["gcc", "clang-22"] {
        let (project, loops) = (Project::new(), json!({ "rule": "loop-not-vectorized" }));
        let collect = format!("perfsite collect -- {compiler} -O3 -fopenmp -c a.c");
        crate::guide_steps::succeed(project.write("a.c", source), &collect);
        crate::guide_steps::succeed(&project, "mkdir ../old; cp a.*opt* ../old");
        crate::guide_steps::succeed(project.write("a.c", format!("\n{source}")), &collect);
        assert_eq!(project.export(&[]).matching("findings", loops).len(), 0, "{compiler}");
        let run = project.run(&["check", "--baseline", "../old"]);
        assert_eq!(run.stdout.lines().last(), Some("Passed: no new warnings"), "{compiler}");
    }
}

#[test]
fn a_snapshot_remembers_what_its_sources_accepted() {
    let (project, function) = (Project::new(), size("a.c:1:0", "f", 5));
    let scalar = |line: u32| missed_loop(&format!("a.c:{line}:3"), "f");
    let accepted = "void f() {\n  for (;;) {} // perfsite: ignore loop-not-vectorized\n\n";
    project
        .write("a.c", format!("{accepted}}}\n"))
        .write("a.opt.yaml", function.clone() + &scalar(2));
    snapshot(&project, &[], "../base.snapshot");

    project.write("a.c", format!("{accepted}  for (;;) {{}}\n}}\n"));
    project.write("a.opt.yaml", function + &scalar(2) + &scalar(4));
    let budget = "[[perfsite.budget]]\nrule = 'loop-not-vectorized'\nmax-growth = 0";
    let run =
        project.write("perfsite.toml", budget).run(&["check", "--baseline", "../base.snapshot"]);
    assert_contains(run.stdout, "went from 0 to 1");
}
