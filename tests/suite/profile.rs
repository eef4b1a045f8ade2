//! The counts expected of the real profiles are those of `perf report -n --no-children`.

use std::io::Write;

use itertools::Itertools;
use serde_json::json;

use crate::project::{Export, Project, assert_contains, metrics, missed_loop, size};

const RECORDS: &str = "work.opt.yaml";
const ENERGY: &str = "dsp::energy<float>";

fn export(project: &Project, profile: &str) -> Export {
    project.export(&[RECORDS, "--profile", profile])
}

fn first_routines(export: &Export) -> Vec<&str> {
    export
        .all("findings")
        .iter()
        .take(2)
        .map(|finding| finding["routine"].as_str().unwrap())
        .collect()
}

#[test]
fn every_form_of_profile_gives_perfs_own_counts() {
    let project = Project::of("profile");
    for (file, histogram, energy) in
        [("stacks.perf", 11, 6), ("flat.perf", 12, 8), ("inlined.perf", 19, 2)]
    {
        let export = export(&project, file);
        for (name, samples) in [("histogram", histogram), (ENERGY, energy)] {
            // 400 samples a second.
            let expected = json!({ "value": samples * 2_500_000, "unit": "ns", "quality": "sampled", "samples": samples });
            assert_eq!(export.routine(name)["metrics"]["self_time"], expected, "{file}");
        }
        assert_eq!(export.routine("unused")["metrics"]["self_time"], json!(null));
    }
    let folded = export(&project, "stacks.folded");
    let names = ["self_samples", "total_samples"];
    assert_eq!(metrics(folded.routine("histogram"), names), [Some(11), Some(12)]);
    assert_eq!(metrics(folded.routine("main"), names), [None, Some(18)]);
}

#[test]
fn the_allocators_functions_are_one_row_outside_the_build() {
    let project = Project::of("profile");
    let stacks = "main;histogram 4\nmain;malloc 2\nmain;free 1\nmain;memcpy 1\n";
    project.write("heap.folded", stacks).build(&[RECORDS, "--profile", "heap.folded"]);
    assert_contains(project.select("index.html", ".time").concat(), "37.5% Allocator");
    assert_eq!(
        export(&project, "heap.folded").0["profile"]["outside"],
        json!([{ "name": "Allocator", "share": 0.375 }, { "name": "Other code", "share": 0.125 }])
    );
}

#[test]
fn samples_reorder_the_findings() {
    let project = Project::of("profile");
    assert_eq!(first_routines(&project.export(&[RECORDS])), [ENERGY, "unused"]);
    // The loop in `histogram` was inlined there, so the function's samples are not known to be its.
    let measured = export(&project, "stacks.perf");
    assert_eq!(first_routines(&measured), [ENERGY, "histogram"]);
    assert_eq!(measured.all("findings")[1]["share"], json!(null));
    project.write(
        "other.folded",
        "main;float dsp::energy<float>(float const*, int) 2\nmain;unused 7\n",
    );
    assert_eq!(first_routines(&export(&project, "other.folded")), ["unused", ENERGY]);
}

#[test]
fn the_site_says_what_matched_and_charts_it() {
    let project = Project::of("profile");
    let run = project.build(&[RECORDS, "--profile", "stacks.perf"]);
    // 17 of 20, and an interrupt in `histogram`.
    let summary = "85% of the profile's 20 samples matched functions of this build, and 5% more";
    assert_contains(run.stderr, summary);
    assert_contains(project.select("index.html", ".notice").concat(), summary);
    assert_contains(&project.select("index.html", ".finding")[0], "function: 30% of samples");
    assert_contains(
        project.select("index.html", ".notice").concat(),
        "only functions were sampled",
    );
    let export = export(&project, "stacks.perf");
    for page in ["index.html", export.page("histogram")] {
        assert_contains(&project.select(page, "figcaption")[0], "sampled time");
    }
}

#[test]
fn an_inlined_frame_counts_for_its_host_and_narrows_the_weight() {
    let project = Project::of("profile");
    for frame in ["tally_[i]", "tally"] {
        project.write("p.folded", format!("main;histogram;{frame} 30\nmain;histogram 70\n"));
        project.build(&[RECORDS, "--profile", "p.folded"]);
        assert_eq!(
            metrics(export(&project, "p.folded").routine("histogram"), ["self_samples"]),
            [Some(100)]
        );
        assert_contains(&project.select("findings.html", ".finding")[0], "30% of samples");
    }
}

#[test]
fn a_blocked_loop_weighs_its_callees_samples_too() {
    let project = Project::of("llvm/diff");
    project.write("p.folded", "main;tone 10\nmain;tone;curve 60\nmain;curve 30\n");
    project.build(&["after", "--profile", "p.folded"]);
    assert_contains(&project.select("index.html", ".finding")[0], "with callee: 70% of samples");
}

#[test]
fn samples_replace_the_counts_of_the_records() {
    let project = Project::of("llvm/c-pgo");
    let export = project.write("p.txt", "main;mean 1\n").export(&["--profile", "p.txt"]);
    assert_eq!(export.all("findings")[0]["routine"], "mean");
}

#[test]
fn namesakes_are_ranked_but_get_no_number() {
    let project = Project::new();
    let function = |file: &str, name| {
        size(&format!("{file}:1:0"), name, 9) + &missed_loop(&format!("{file}:2:1"), name)
    };
    project.write("a.opt.yaml", function("a.c", "idle"));
    project
        .write("b.opt.yaml", function("b.c", "step"))
        .write("c.opt.yaml", function("c.c", "step"));
    let run = project.write("p", "step 5\n").build(&["--profile", "p"]);
    assert_contains(run.stderr, "100% have a name that fits several functions");
    let export = project.export(&["--profile", "p"]);
    assert_eq!(first_routines(&export), ["step", "step"]);
    assert!(
        export.all("routines").iter().all(|routine| routine["metrics"]["self_samples"].is_null())
    );
}

#[test]
fn another_programs_profile_changes_nothing() {
    let project = Project::of("profile");
    let run = project.write("p", "start;spin 9\n").build(&[RECORDS, "--profile", "p"]);
    assert_contains(
        run.stderr,
        "0% of the profile's 9 samples matched functions of this build, so it ranks nothing",
    );
    assert_eq!(export(&project, "p"), project.export(&[RECORDS]));
}

#[test]
fn only_the_first_event_is_counted() {
    let project = Project::of("profile");
    let sample = |event: &str, name: &str| {
        format!("my app 7/8 [001] 1.5: 1000 {event}: 11ef {name}+0x7f (/bin/app)\n")
    };
    let samples = [
        sample("cpu_core/cycles/", "histogram"),
        sample("cache-misses:u", "unused"),
        sample("cpu_atom/cycles/", "histogram"),
    ];
    let run = project.write("p", samples.concat()).build(&[RECORDS, "--profile", "p"]);
    assert_contains(
        run.stderr,
        "100% of the profile's 2 samples matched functions of this build. Only its first event, cycles,",
    );
}

#[test]
fn a_profile_reads_the_same_however_it_was_saved() {
    let project = Project::of("profile");
    for file in ["stacks.folded", "stacks.perf", "flat.perf", "inlined.perf"] {
        let text = project.read(file);
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(text.as_bytes()).unwrap();
        project
            .write("saved/utf16", windows.encode_utf16().flat_map(u16::to_le_bytes).collect_vec());
        project.write("saved/crlf", windows).write("saved/p.gz", gzip.finish().unwrap());
        project.write("saved/spaces", text.replace('\t', "    "));
        project.write("saved/cr", text.replace('\n', "\r"));
        for saved in ["saved/cr", "saved/utf16", "saved/crlf", "saved/p.gz", "saved/spaces"] {
            assert_eq!(export(&project, saved), export(&project, file), "{file} as {saved}");
        }
    }
}

#[test]
fn a_bad_profile_names_the_file_and_the_way_out() {
    let project = Project::of("profile");
    for (content, words) in [
        ("PERFILE2\0\0", "its header is cut or damaged; record it again"),
        ("", "it holds no samples"),
        ("main;work 0\n", "it holds no samples"),
        ("\nmain;work NaN\n", "line 2 is not a sample; --profile takes folded stacks"),
    ] {
        let run = project.write("bad", content).run(&["export", "--profile", "bad"]);
        assert_eq!(run.status, 2);
        assert_contains(&run.stderr, "project/bad");
        assert_contains(&run.stderr, words);
    }
    project.write("cut", "main;histogram 4\nmain;hist");
    export(&project, "cut").one("problems", json!({ "path": "cut", "kind": "damaged", "line": 2 }));
    assert_eq!(project.run(&["export", "--strict", "--profile", "cut"]).status, 1);
}
