//! Runs the commands of `docs/tutorial.md` in one shell, as a reader would.

#![cfg(target_os = "linux")]

use std::fs;

use serde_json::{Value, json};

use crate::guide_steps::shell;
use crate::project::{Project, assert_contains, files, fixture};

fn blocks(language: &str) -> Vec<&'static str> {
    let page = include_str!("../../docs/tutorial.md");
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

#[test]
#[ignore = "needs clang-22, make, valgrind and git"]
fn the_tutorial_ends_in_a_measured_fix_that_the_check_guards() {
    let project = Project::new();
    for (name, content) in files(&fixture("tutorial")) {
        project.write(format!("tests/fixtures/tutorial/{}", name.display()), content);
    }
    // The added line exports the trials.
    let commands = blocks("sh").concat() + "perfsite export -o ../fixed.json";
    let output = shell(&project, &commands, &[("MAKEFLAGS", "CC=clang-22")]);
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{printed}\n{}", String::from_utf8_lossy(&output.stderr));

    // The wave repeats every 240 of 48,000 samples a second, before the fix and after it.
    assert_eq!(
        printed.lines().filter(|line| line.ends_with(" Hz")).collect::<Vec<_>>(),
        ["200 Hz"; 3]
    );
    // Counts of instructions vary with the processor and the C library.
    let shown = blocks("text").concat();
    for line in shown.lines().filter(|line| !line.contains('%')) {
        assert_contains(&printed, line);
    }
    let patch = project.read("../pitch/before/patch/1.patch");
    assert_contains(patch, blocks("diff")[0]);
    assert_contains(fs::read_to_string(fixture("tutorial/pitch.c")).unwrap(), blocks("c")[0]);

    let export: Value = serde_json::from_str(&project.read("../fixed.json")).unwrap();
    let gain = &export["trials"][0];
    assert_eq!(
        json!([gain["rule"], gain["file"], gain["line"], gain["outcome"]]),
        json!(["loop-not-vectorized", "pitch.c", 10, "faster"])
    );
    // The loop is nearly the whole run, and a vector holds at least four floats.
    assert!(gain["change"].as_f64().unwrap() < -0.5, "{gain}");
    let [before, after] = ["before", "after"].map(|name| {
        let profile = project.read(&format!("../pitch/{name}.callgrind"));
        let total = profile.lines().find_map(|line| line.strip_prefix("totals: "));
        total.unwrap().parse::<f64>().unwrap()
    });
    let counted = after / before - 1.0;
    assert!((gain["change"].as_f64().unwrap() - counted).abs() < 0.01, "{gain}: {counted}");
}
