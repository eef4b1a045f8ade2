//! What a report knows of its commit, and the branches in which the workflows keep the history.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::guide_steps::{shell, succeed};
use crate::project::{Export, Project, assert_contains, missed_loop, size};

/// `commit N` commits records in which `f` has N instructions.
pub const GIT: &str = r#"export GIT_AUTHOR_NAME=Author GIT_AUTHOR_EMAIL=author@example.org GIT_CONFIG_GLOBAL=/dev/null
export GIT_COMMITTER_NAME=Author GIT_COMMITTER_EMAIL=author@example.org
commit() { sed -i "s/'[0-9]*'$/'$1'/" a.opt.yaml; git add -A; git commit -qm "$1"; }
"#;

fn repository() -> Project {
    let project = Project::new();
    project
        .write("a.opt.yaml", size("a.c:1:0", "f", 1))
        .write("a.c", "void f(void) {}\n")
        .write(".gitignore", "site\n");
    project.run(&["init", "--github"]);
    git(
        &project,
        "git init -q -b main; commit 100; git init -q --bare ../remote; git remote add origin \"file://$PWD/../remote\"; git push -q origin main",
    );
    project
}

#[track_caller]
fn git(project: &Project, commands: &str) -> String {
    let output = shell(project, &format!("{GIT}{commands}"), &[]);
    assert!(output.status.success(), "{commands}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[test]
#[ignore = "needs git"]
fn a_report_names_its_commit_and_its_tag_and_sees_the_changes_that_git_sees() {
    let project = repository();
    git(
        &project,
        "git tag latest; git tag v1; git tag v1.2-rc.1; git tag -a v1.2 -m a; git pack-refs --all",
    );
    let build = project.export(&[]).0["build"].take();
    assert_eq!(build["commit"], git(&project, "git rev-parse HEAD"));
    assert_eq!(
        build["date"],
        git(&project, "TZ=UTC git log -1 --date=format-local:%FT%TZ --format=%cd")
    );
    assert_eq!((&build["label"], &build["release"]), (&json!("v1.2"), &json!(true)));

    for edit in [
        "touch a.c new.c",
        "sed -i s/void/VOID/ a.c",
        "echo >> a.c; git add a.c",
        "touch b.c; git add b.c",
        "rm a.c",
        "ln -s a.c link; git add link; git commit -qm a; touch -h link",
        "git config core.autocrlf true; rm a.c; git checkout a.c; touch a.c",
    ] {
        git(&project, &format!("git reset -q --hard; git clean -qf; {edit}"));
        let is_dirty = project.export(&[]).0["build"]["dirty"].clone();
        assert_eq!(is_dirty, !git(&project, "git status --porcelain -uno").is_empty(), "{edit}");
    }
}

#[test]
#[ignore = "needs git"]
fn a_step_links_to_its_commit_and_nothing_names_an_author() {
    let project = repository();
    project.build(&[]);
    let earlier = git(&project, "git rev-parse HEAD");
    let commit = git(&project, "commit 200; git rev-parse HEAD");
    project.build(&["--baseline", "site", "--repository-url", "https://example.org/us/tone.git"]);
    let page = project.read("site/history.html");
    assert_contains(&page, &format!("\"https://example.org/us/tone/commit/{commit}\""));
    assert_contains(&page, &format!("\"https://example.org/us/tone/blob/{commit}/a.c#L1\""));
    assert_contains(
        &page,
        &format!("\"https://example.org/us/tone/compare/{earlier}...{commit}\""),
    );
    assert!(!project.publishes("/blob/HEAD/"));
    assert!(!project.publishes("Author") && !project.publishes("author@"));
}

#[test]
#[ignore = "needs git"]
fn a_tag_that_is_added_after_the_build_makes_it_a_release() {
    let project = repository();
    project.build(&[]);
    git(&project, "git tag v5.0; commit 101; git tag nightly");
    project.build(&["--baseline", "site"]);
    git(&project, "commit 102");
    let export = project.export(&["--baseline", "site"]);
    assert_eq!(export.0["since_release"]["release"]["label"], "v5.0");
}

#[test]
#[ignore = "needs git"]
fn a_snapshot_keeps_the_name_of_its_own_commit() {
    let project = repository();
    let first = git(&project, "git tag v1.0; git rev-parse HEAD");
    project.run(&["export", "--format", "snapshot", "-o", "../old.snapshot"]);
    assert_eq!(project.build(&["../old.snapshot", "-q"]).stderr, "");

    project.write("a.c", "// An edit.\n");
    project.run(&["export", "--format", "snapshot", "-o", "../edited.snapshot"]);
    assert!(!project.build(&["../old.snapshot"]).stdout.contains("uncommitted"));
    git(&project, "git checkout -q a.c");
    assert_contains(project.build(&["../edited.snapshot"]).stdout, "with uncommitted changes");

    git(&project, "commit 200; git tag v2.0");
    let build = project.export(&["../old.snapshot"]).0["build"].take();
    assert_eq!((&build["label"], &build["commit"]), (&json!("v1.0"), &json!(first)));
    assert_contains(project.build(&["../edited.snapshot"]).stderr, "may not fit the sources");
    assert_contains(project.build(&["--baseline", "../old.snapshot"]).stdout, "baseline is v1.0");
}

#[test]
#[ignore = "needs git"]
fn a_snapshot_is_not_shown_beside_a_file_that_has_changed_since() {
    let project = Project::new();
    let records = missed_loop("src/same.c:1:1", "f") + &missed_loop("src/edited.c:1:1", "g");
    project.write("a.opt.yaml", records).write(".gitignore", "site\n");
    project.write("src/same.c", "SAME_TEXT\n").write("src/edited.c", "FIRST_TEXT\n");
    git(&project, "git init -q; git add .; git commit -qm first");
    project.run(&["export", "--format", "snapshot", "-o", "old.snapshot"]);
    project.write("src/edited.c", "LATER_TEXT\n");

    for step in ["true", "git commit -qam later"] {
        git(&project, step);
        assert_contains(project.build(&["old.snapshot"]).stderr, "the text of 1 source file");
        assert!(project.publishes("SAME_TEXT"));
        assert!(!project.publishes("LATER_TEXT"));
    }
}

#[test]
#[ignore = "needs git"]
fn a_second_edit_leaves_the_entry_of_the_first_alone() {
    let project = repository();
    project.build(&[]);
    for edit in ["sed -i s/100/200/ a.opt.yaml", "git stash -q", "sed -i s/100/900/ a.opt.yaml"] {
        git(&project, edit);
        project.build(&["--baseline", "site"]);
    }
    let history = project.export(&["site"]);
    let sizes = history.all("history").iter().map(|entry| &entry["figures"][0]["value"]);
    assert_eq!(sizes.collect_vec(), [100, 200, 900]);
}

/// Gives the records a warning in a new function.
fn add_warning(project: &Project, function: &str) {
    let records = project.read("b.opt.yaml") + &missed_loop(&format!("{function}.c:1:1"), function);
    project.write("b.opt.yaml", records);
}

fn repository_with_a_site() -> Project {
    let project = repository();
    git(project.write("b.opt.yaml", missed_loop("b.c:1:1", "b")), "commit 100");
    project.build(&[]);
    project
}

/// For each entry, how many warnings each of its steps adds.
fn warning_steps(export: &Export) -> Vec<Vec<i64>> {
    let added = |step: &Value| step["after"].as_i64().unwrap() - step["before"].as_i64().unwrap();
    let steps = export.all("history").iter().map(|entry| entry["steps"].as_array().unwrap());
    steps.map(|it| it.iter().filter(|it| it["metric"] == "warnings").map(added).collect()).collect()
}

fn first_seen(export: &Export, function: &str) -> Value {
    export.one("findings", json!({ "routine": function }))["first_seen"].clone()
}

#[test]
#[ignore = "needs git"]
fn a_visit_to_an_old_commit_changes_no_later_date() {
    let project = repository_with_a_site();
    add_warning(&project, "g");
    let brought_it = git(&project, "commit 100; git rev-parse HEAD");
    for step in ["true", "git checkout -q HEAD~", "git checkout -q main; touch README; commit 100"]
    {
        git(&project, step);
        project.build(&["--baseline", "site"]);
    }
    let export = project.export(&["site"]);
    assert_eq!(first_seen(&export, "g"), brought_it);
    assert_eq!(warning_steps(&export), [vec![], vec![1], vec![]]);
}

#[test]
#[ignore = "needs git"]
fn an_edit_of_an_old_commit_is_compared_with_that_commit() {
    let project = repository_with_a_site();
    for step in ["git tag v1; commit 200", "git checkout -q v1"] {
        git(&project, step);
        project.build(&["--baseline", "site"]);
    }
    add_warning(&project, "g");
    assert_contains(project.build(&["--baseline", "site"]).stdout, "the baseline is v1");
}

#[test]
#[ignore = "needs git"]
fn an_edit_counts_for_the_commit_that_keeps_it_and_for_no_other() {
    let project = repository_with_a_site();
    for (function, decision) in [("dropped", "git checkout -q .; touch README"), ("kept", "true")] {
        add_warning(&project, function);
        project.build(&["--baseline", "site"]);
        git(&project, &format!("{decision}; commit 100"));
        project.build(&["--baseline", "site"]);
    }
    let export = project.export(&["site"]);
    assert_eq!(warning_steps(&export), [vec![], vec![1], vec![], vec![1], vec![]]);
    assert_eq!(first_seen(&export, "kept"), git(&project, "git rev-parse HEAD"));
}

#[test]
#[ignore = "needs git"]
fn a_comparison_of_two_releases_repeats_no_step_between_them() {
    let project = repository_with_a_site();
    project.build(&["-o", "../v1", "--label", "v1"]);
    add_warning(&project, "g");
    for step in ["commit 100", "touch README; commit 100"] {
        git(&project, step);
        project.build(&["--baseline", "site"]);
    }
    project.build(&["-o", "../v2", "--label", "v2", "--baseline", "../v1"]);
    let export = project.export(&["../v2", "--baseline", "site"]);
    assert_eq!(warning_steps(&export), [vec![], vec![1], vec![]]);
}

/// `start NAME REVISION` is a workflow's first job, in a shallow clone of its own. `finish NAME` is its second.
const JOBS: &str = r#"export DEFAULT_BRANCH=main
start() (
    id=$(git rev-parse "$2"); rm -rf "../$1"; git init -q "../$1"; cd "../$1"
    git remote add origin "file://$PWD/../remote"; git fetch -q --depth 1 origin "$id"; git checkout -q "$id"
    bash perfsite-history.sh fetch "$PWD.history"
    baseline=$(ls "$PWD.history"/* 2>/dev/null || true)
    perfsite build -q ${baseline:+--baseline "$baseline"} ${3:+--label "$3"}
)
finish() (cd "../$1"; bash perfsite-history.sh record site/baseline.perfsite "${2:-}")
push() { commit "$1"; git push -qf origin main; }
stored() { git --git-dir ../remote show perfsite-history:baseline.perfsite > ../stored.perfsite; }
"#;

fn jobs(project: &Project, commands: &str) -> String {
    git(project, &format!("{JOBS}{commands}"))
}

/// The size in each stored entry, with `*` for a step and then its label.
fn stored(project: &Project) -> String {
    jobs(project, "stored");
    let entry = |entry: &Value| {
        let step = if entry["steps"] == json!([]) { "" } else { "*" };
        format!("{}{step}{}", entry["figures"][0]["value"], entry["label"].as_str().unwrap_or(""))
    };
    project.export(&["../stored.perfsite"]).all("history").iter().map(entry).join(" ")
}

#[test]
#[ignore = "needs git"]
fn runs_that_cross_keep_each_cause_and_say_that_the_site_is_out_of_date() {
    let project = repository();
    jobs(&project, "start a HEAD; finish a");
    let undone = "push 200; push 100; start a HEAD~; start b HEAD; finish b; finish a";
    assert_eq!(jobs(&project, undone), "newest\novertaken");
    let in_order = "push 300; push 301; start a HEAD~; start b HEAD; finish a; finish b";
    assert_eq!(jobs(&project, in_order), "newest\nincomplete");
    assert_eq!(
        jobs(&project, "push 400; start a HEAD; finish a; start a HEAD; finish a"),
        "newest\nnewest"
    );
    assert_contains(project.read("../a/site/index.html"), "this commit made a step: +32.9%");

    let page = project.read("../a/site/history.html");
    for cause in ["from 100 to 200 instructions", "from 200 to 100 instructions"] {
        assert_contains(&page, cause);
    }
    assert!(!page.contains("never compared"));
}

#[test]
#[ignore = "needs git"]
fn after_a_force_push_back_the_next_commit_is_compared_with_what_was_kept() {
    let project = repository();
    jobs(&project, "start a HEAD; finish a; push 900; start a HEAD; finish a");
    jobs(&project, "git reset -q --hard HEAD~; git push -qf origin main; start a HEAD; finish a");
    jobs(&project, "push 150; start a HEAD; finish a");
    assert_eq!(stored(&project), "100 900* 100* 150*");
    assert_contains(project.read("../a/site/history.html"), "from 100 to 150 instructions");

    let behind = "git checkout -qb topic HEAD~; commit 5; DEFAULT_BRANCH=main bash perfsite-history.sh fork-point";
    assert_eq!(git(&project, behind), git(&project, "git rev-parse main~"));
}

#[test]
#[ignore = "needs git"]
fn no_order_of_runs_loses_an_entry() {
    let project = repository();
    assert_eq!(jobs(&project, "start a HEAD; finish a"), "newest");
    // The later of two pushes finishes first.
    let overtaking = "push 200; push 201; start a HEAD~; start b HEAD; finish b; finish a";
    assert_eq!(jobs(&project, overtaking), "newest\novertaken");
    assert_eq!(stored(&project), "100 200* 201");

    // Three finish at once.
    jobs(
        &project,
        "push 300; push 400; push 401; start a HEAD~2; start b HEAD~; start c HEAD
        finish c & c=$!; finish b & b=$!; finish a; wait $b; wait $c",
    );
    assert_eq!(stored(&project), "100 200* 201 300* 400* 401");

    // An old run and the last one are run again, and an old commit gets a tag.
    let again = "start a HEAD~3; finish a; start a HEAD; finish a; start a HEAD~ v1; finish a v1";
    assert_eq!(jobs(&project, again), "overtaken\nnewest\novertaken");
    assert_eq!(stored(&project), "100 200* 201 300* 400*v1 401");
    assert_eq!(
        project.export(&["../stored.perfsite"]).0["since_release"]["release"]["label"],
        "v1"
    );

    jobs(&project, "git reset -q --hard HEAD~3; push 202; start a HEAD; finish a");
    // A release of another branch is no part of this one's history.
    jobs(
        &project,
        "git checkout -qb old HEAD~2; commit 7; git push -q origin old; start a HEAD v0; finish a v0",
    );
    assert_eq!(stored(&project), "100 200* 201 300* 400*v1 401 202*");
    assert_eq!(git(&project, "git --git-dir ../remote rev-list --count perfsite-history"), "1");
}

#[test]
#[ignore = "needs git"]
fn a_failure_changes_nothing_and_a_new_start_is_announced() {
    let project = repository();
    let attempt = |commands: &str| {
        let output = shell(
            &project,
            &format!("{GIT}{JOBS}sleep() {{ :; }}; export -f sleep\n{commands}"),
            &[],
        );
        (output.status.success(), String::from_utf8(output.stderr).unwrap())
    };
    assert_contains(attempt("start a HEAD; finish a").1, "a new history starts here");
    jobs(&project, "push 200; start a HEAD");

    let refuse =
        "printf '#!/bin/sh\\nexit 1' > ../remote/hooks/update; chmod +x ../remote/hooks/update";
    for (fault, repair, message) in [
        ("mv ../remote ../away", "mv ../away ../remote", "cannot ask the remote"),
        (refuse, "rm ../remote/hooks/update", "cannot push to perfsite-history"),
    ] {
        let (has_passed, log) = attempt(&format!("{fault}; finish a"));
        assert!(!has_passed);
        assert_contains(log, message);
        succeed(&project, repair);
        assert_eq!(stored(&project), "100");
    }
    jobs(&project, "finish a");
    assert_eq!(stored(&project), "100 200*");

    let damage = "git clone -qb perfsite-history ../remote ../damaged; cd ../damaged
        truncate -s -9 baseline.perfsite; git commit -qam a; git push -q; git rev-parse HEAD";
    let damaged = git(&project, damage);
    let (has_passed, log) = attempt("finish a");
    assert!(!has_passed);
    assert_contains(log, "damaged or cut short");
    assert_eq!(git(&project, "git --git-dir ../remote rev-parse perfsite-history"), damaged);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn the_last_release_is_the_one_before_by_version() {
    let project = Project::new();
    project.run(&["init", "--gitlab"]);
    git(&project, "mkdir -p r/{v1.9,v1.10-rc1,v1.10,v2.0}");
    for (tag, last) in
        [("v1.10", "r/v1.10-rc1"), ("v1.10.1", "r/v1.10"), ("v3", "r/v2.0"), ("v1.0", "")]
    {
        assert_eq!(git(&project, &format!("bash perfsite-history.sh last-release r {tag}")), last);
    }
}
