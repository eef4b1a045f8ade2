//! An upgrade of perfsite never fails a check on unchanged code.
//!
//! The baselines in `stored/` are those of earlier releases. Other releases are imitated by editing
//! today's baseline into what a release with other rules or readers would have written.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::project::{Project, Run, assert_contains, files, fixture, missed_loop, record, size};

const BASELINE: &str = "site/baseline.perfsite";
const LOOPS: &str = "loop-not-vectorized";

fn check_with_released(project: &Project, baseline: &str, more: &[&str]) -> Run {
    let baseline = fixture(&format!("stored/v1-upgrade/{baseline}.perfsite"));
    project.run(&[&["check", "--baseline", baseline.to_str().unwrap()], more].concat())
}

#[test]
fn a_released_baseline_passes_on_unchanged_code() {
    for (case, baseline, more) in [
        ("llvm/diff/before", "diff-before", &[][..]),
        ("llvm/diff", "../27ad3a6/before", &["before"]),
        ("gcc/gcc12", "gcc12", &[]),
        ("julia/fix-after", "fix-after", &[]),
        ("llvm/rustc", "rustc", &["remarks"]),
        ("profile", "profiled", &["--profile", "stacks.perf"]),
        ("stored/v1-variants", "../v1-variants/baseline", &["all.snapshot"]),
    ] {
        let run = check_with_released(&Project::of(case), baseline, more);
        let outcome = run.stdout.lines().last().and_then(|line| line.split("; left out").next());
        assert_eq!(
            (run.status, outcome),
            (0, Some("Passed: no new warnings")),
            "{case}: {}",
            run.stdout
        );
    }
}

#[test]
fn a_released_baseline_catches_a_regression_of_a_rule_that_was_not_revised() {
    for (case, baseline, rule) in [
        ("llvm/diff/after", "../27ad3a6/before", LOOPS),
        ("julia/fix-before", "fix-after", "dynamic-dispatch"),
    ] {
        let run = check_with_released(&Project::of(case), baseline, &[]);
        assert_eq!(run.status, 1, "{case}: {}", run.stdout);
        assert!(
            run.stdout.lines().any(|line| line.contains("new warning") && line.contains(rule)),
            "{}",
            run.stdout
        );
    }
}

/// What each rule and reader gives for each case of the fixtures, by `NAME REVISION CASE`.
fn results_by_revision() -> BTreeMap<String, String> {
    let project = Project::of("");
    project.run(&["build"]);
    let mut results: BTreeMap<String, Vec<String>> = BTreeMap::new();
    project.edit_baseline(BASELINE, |baseline| {
        let mut add = |revisions: &str, name: &Value, input: &Value, result: Value| {
            let (name, case) =
                (name.as_str().unwrap(), input.as_str().unwrap().split('/').take(2).join("/"));
            let key = format!("{name} {} {case}", baseline[revisions][name]);
            results.entry(key).or_default().push(result.to_string());
        };
        let entry =
            |list: &str, index: &Value| index.as_u64().map(|it| &baseline[list][it as usize]);
        for routine in baseline["routines"].as_array().unwrap() {
            let result = ["symbol", "target", "place", "metrics", "remarks"].map(|it| &routine[it]);
            for format in routine["formats"].as_array().unwrap() {
                add("readers", format, &routine["input"], json!(result));
            }
        }
        for finding in baseline["findings"].as_array().unwrap() {
            let routine = entry("routines", &finding["routine"]);
            let scope = entry("scopes", &finding["scope"]).map(|scope| &scope["label"]);
            let result = ["severity", "place", "topic"].map(|field| &finding[field]);
            let input = routine.map(|routine| &routine["input"]).or(scope).unwrap();
            add("rules", &finding["rule"], input, json!([routine.map(|it| &it["symbol"]), result]));
        }
    });
    let digest =
        |all: Vec<String>| xxhash_rust::xxh3::xxh3_64(all.iter().sorted().join("\n").as_bytes());
    results.into_iter().map(|(key, all)| (key, format!("{:016x}", digest(all)))).collect()
}

/// After raising a revision, or changing a case, run this with `BLESS=1` to renew the digests. For a
/// changed case, first delete its lines from the file.
#[test]
fn a_rule_or_reader_that_gives_other_results_has_another_revision() {
    let (file, today) = (fixture("revisions.txt"), results_by_revision());
    let text = std::fs::read_to_string(&file).unwrap();
    let known: BTreeMap<&str, &str> =
        text.lines().filter_map(|line| line.rsplit_once(' ')).collect();
    let is_current = |key: &str| {
        let name_and_revision = key.rsplit_once(' ').unwrap().0.to_owned() + " ";
        today.keys().any(|other| other.starts_with(&name_and_revision))
    };
    for (key, digest) in known.iter().filter(|(key, _)| is_current(key)) {
        let now = today.get(*key).map(String::as_str);
        assert_eq!(now, Some(*digest), "{key}: the results have changed, so raise that revision");
    }
    if std::env::var_os("BLESS").is_some() {
        let lines = today.iter().map(|(key, digest)| format!("{key} {digest}\n"));
        return std::fs::write(file, String::from_iter(lines)).unwrap();
    }
    let unknown = today.keys().filter(|key| !known.contains_key(key.as_str())).collect_vec();
    assert!(
        unknown.is_empty(),
        "{unknown:?} are new; if a revision or a case is, run with BLESS=1"
    );
}

fn vectorized(place: &str, function: &str) -> String {
    record("Passed", "loop-vectorize/Vectorized", place, function, &["String: vectorized loop"])
}

/// `f` has a scalar loop and one that `is_broken` or not. `g` has a scalar loop. There are no
/// sizes, as in GCC's records.
fn write_records(project: &Project, is_broken: bool) {
    let second = if is_broken { missed_loop("a.c:5:3", "f") } else { vectorized("a.c:5:3", "f") };
    project.write(
        "a.opt.yaml",
        [missed_loop("a.c:2:3", "f"), second, missed_loop("a.c:9:3", "g")].concat(),
    );
}

fn write_frame(project: &Project, bytes: u32) -> &Project {
    let bytes = format!("NumStackBytes: '{bytes}'");
    let frame = record("Analysis", "prologepilog/StackSize", "a.c:1:0", "f", &[&bytes]);
    project.write("a.opt.yaml", size("a.c:1:0", "f", 10) + &frame)
}

/// A project whose baseline is what `edit` makes of today's.
fn upgraded_from(edit: impl FnOnce(&mut Value)) -> Project {
    let project = Project::new();
    write_records(&project, false);
    project.build(&[]);
    project.edit_baseline(BASELINE, edit);
    project
}

/// The status, and the lines of the new and of the fixed findings.
fn outcome(project: &Project) -> (i32, Vec<u64>, Vec<u64>) {
    let run = project.run(&["check", "--baseline", "site", "--format", "json"]);
    let json: Value = serde_json::from_str(&run.stdout).unwrap();
    let lines = |change: &str| {
        let findings = json["findings"].as_array().unwrap().iter();
        findings
            .filter(|finding| finding["change"] == change)
            .map(|finding| finding["line"].as_u64().unwrap())
            .collect()
    };
    (run.status, lines("new"), lines("fixed"))
}

fn findings(baseline: &mut Value) -> &mut Vec<Value> {
    baseline["findings"].as_array_mut().unwrap()
}

#[test]
fn a_revised_rule_is_not_compared() {
    let revisions: [fn(&mut Vec<Value>); 3] = [
        // It found less.
        |findings| findings.retain(|finding| finding["place"]["line"] != 9),
        // It found nothing.
        |findings| findings.clear(),
        // It made one finding of both, under another key.
        |findings| {
            findings.retain(|finding| finding["place"]["line"] != 9);
            findings[0]["also_in"] = json!([1]);
            findings[0]["topic"]["name"] = "both".into();
        },
    ];
    for (index, revise) in revisions.into_iter().enumerate() {
        let project = upgraded_from(|baseline| revise(findings(baseline)));
        assert_eq!(outcome(&project).0, 1, "revision {index} must matter");

        project.edit_baseline(BASELINE, |baseline| baseline["rules"][LOOPS] = 99.into());
        assert_eq!(outcome(&project), (0, vec![], vec![]), "revision {index}");
        assert_contains(
            project.run(&["check", "--baseline", "site"]).stdout,
            "Another release of perfsite made the baseline",
        );
    }
}

#[test]
fn a_new_rule_is_not_compared_and_the_others_still_are() {
    let project = upgraded_from(|baseline| {
        findings(baseline).clear();
        baseline["rules"].as_object_mut().unwrap().remove(LOOPS);
    });
    project
        .write("perfsite.toml", format!("[[perfsite.budget]]\nrule = '{LOOPS}'\nmax-growth = 0"));
    assert_eq!(outcome(&project), (0, vec![], vec![]));

    let frame =
        record("Analysis", "prologepilog/StackSize", "a.c:8:0", "g", &["NumStackBytes: '65536'"]);
    project.write("a.opt.yaml", project.read("a.opt.yaml") + &frame);
    assert_eq!(outcome(&project), (1, vec![8], vec![]));
}

#[test]
fn a_rule_that_is_gone_fixes_nothing() {
    let project = upgraded_from(|baseline| {
        let mut retired = findings(baseline)[0].clone();
        retired["rule"] = "retired".into();
        findings(baseline).push(retired);
        baseline["rules"]["retired"] = 1.into();
    });
    assert_eq!(outcome(&project), (0, vec![], vec![]));
}

#[test]
fn a_format_that_the_baseline_could_not_read_is_not_compared() {
    let project = upgraded_from(|_| ());
    for (path, bytes) in files(&fixture("gcc/profile")) {
        project.write(path, bytes);
    }
    assert_eq!(outcome(&project).0, 1);
    project.edit_baseline(BASELINE, |baseline| {
        _ = baseline["readers"].as_object_mut().unwrap().remove("gcc-json")
    });
    assert_eq!(outcome(&project), (0, vec![], vec![]));

    write_records(&project, true);
    assert_eq!(outcome(&project), (1, vec![5], vec![]));
}

#[test]
fn a_figure_that_a_revised_reader_corrects_has_not_grown() {
    let project = Project::new();

    write_frame(&project, 8);
    project
        .write("perfsite.toml", "[[perfsite.budget]]\nmetric = 'stack_bytes'\nmax-growth = 0")
        .build(&[]);
    write_frame(&project, 64);
    assert_eq!(outcome(&project).0, 1);
    project.edit_baseline(BASELINE, |baseline| baseline["readers"]["llvm-yaml"] = 99.into());
    assert_eq!(outcome(&project).0, 0);
}

#[test]
fn a_new_format_may_add_to_routines_that_the_baseline_has() {
    let project = Project::new();
    project.write("a.opt.yaml", size("a.c:1:0", "f", 9)).build(&[]);
    project.write(
        "build.log",
        "a.c:1:0: remark: 65536 stack bytes in function 'f' [-Rpass-analysis=prologepilog]\n",
    );
    assert_eq!(project.export(&[]).all("routines").len(), 1);
    assert_eq!(outcome(&project).0, 1);
    project.edit_baseline(BASELINE, |baseline| {
        _ = baseline["readers"].as_object_mut().unwrap().remove("build-log")
    });
    assert_eq!(outcome(&project).0, 0);
}

#[test]
fn a_growth_that_could_not_be_compared_is_not_called_met() {
    let project = Project::new();
    write_frame(&project, 100).build(&[]);
    let budget = "[[perfsite.budget]]\nmetric = 'stack_bytes'\nmax-growth = '1%'";
    write_frame(project.write("perfsite.toml", budget), 200);
    assert_eq!(project.run(&["check", "--baseline", "site"]).status, 1);

    project.edit_baseline(BASELINE, |baseline| baseline["readers"]["llvm-yaml"] = 99.into());
    let said = project.run(&["check", "--baseline", "site"]).stdout;
    assert_contains(said, "Passed: no new warnings; left out: the growth in 1 budget");
}
