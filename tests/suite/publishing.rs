//! The zip, completions, `--open`, an installed binary, and the workflows that `init` writes.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::PathBuf;

use serde_yaml::Value;

use crate::guide_steps::shell;
use crate::project::{Project, assert_contains, files, missed_loop, repository};

#[test]
fn the_zip_holds_the_site_and_is_the_same_each_time() {
    let zips = [(); 2].map(|()| {
        let project = Project::of("llvm/c-pgo");
        assert_contains(project.build(&["--zip", "out/report.zip"]).stderr, "SOURCE_DATE_EPOCH");
        let bytes = std::fs::read(project.path("out/report.zip")).unwrap();
        let mut archive = zip::ZipArchive::new(std::io::Cursor::new(&bytes)).unwrap();
        let site = files(&project.path("site"));
        assert_eq!(archive.len(), site.len());
        for (path, content) in site {
            let mut entry = archive.by_name(path.to_str().unwrap()).unwrap();
            assert_eq!(entry.last_modified().unwrap().year(), 1980);
            let mut unpacked = Vec::new();
            entry.read_to_end(&mut unpacked).unwrap();
            assert_eq!(unpacked, content);
        }
        for refused in ["site/report.zip", "histo.opt.yaml"] {
            assert_eq!(project.run(&["build", "--zip", refused]).status, 2, "{refused}");
        }
        bytes
    });
    assert_eq!(zips[0], zips[1]);
}

#[test]
fn source_date_epoch_dates_the_zip() {
    let project = Project::of("llvm/c-pgo");
    let date = |seconds: &str| {
        let mut build = std::process::Command::new(env!("CARGO_BIN_EXE_perfsite"));
        build.args(["build", "--zip=a.zip"]).env("SOURCE_DATE_EPOCH", seconds);
        build.current_dir(project.path("")).output().unwrap().status.success().then(|| {
            let zip = std::fs::File::open(project.path("a.zip")).unwrap();
            let mut zip = zip::ZipArchive::new(zip).unwrap();
            zip.by_name("index.html").unwrap().last_modified().unwrap().to_string()
        })
    };
    assert_eq!(date("1700000000").unwrap(), "2023-11-14 22:13:20");
    assert_eq!(date("0").unwrap(), "1980-01-01 00:00:00");
    assert_eq!(date("yesterday"), None);
}

#[test]
#[ignore = "needs git and unzip"]
fn the_commit_dates_the_zip_in_every_kind_of_checkout() {
    let commands = r#"
        unset SOURCE_DATE_EPOCH
        date() {
            (cd "$1"; perfsite build -q --zip a.zip; TZ=EST5 unzip -oq a.zip -d out; stat -c %Y out/index.html)
        }
        git init -q; git add .
        GIT_COMMITTER_DATE="1700000001 +0900" git -c user.name=a -c user.email=a@example.org commit -qm a
        date .
        git gc -q; date .
        git worktree add -q ../worktree; date ../worktree
        git clone -q --depth 1 "file://$PWD" ../clone; git -C ../clone checkout -q --detach; date ../clone
        cmp a.zip ../clone/a.zip"#;
    assert_eq!(succeed(&Project::of("llvm/c-pgo"), commands, &[]), "1700000001\n".repeat(4));
}

#[test]
fn sarif_has_paths_from_the_repositorys_root_and_githubs_line_hashes() {
    let project = Project::new();
    let config = "[perfsite]\nsource-roots = ['../lib']";
    project.write("app/perfsite.toml", config);
    let files = ["own.c", "rooted.c", "../other/withheld.c", "gone.c", "../.git/config"];
    let loops = files.map(|file| missed_loop(&format!("{file}:2:1"), file));
    project.write("app/a.opt.yaml", loops.concat());
    for file in ["app/own.c", "lib/rooted.c", "other/withheld.c", ".git/config"] {
        project.write(file, " a\nb\n  \t\tc\n d");
    }
    let log = project.run(&["check", "--config=app/perfsite.toml", "--format=sarif"]).stdout;
    let log: serde_json::Value = serde_json::from_str(&log).unwrap();
    let results = log["runs"][0]["results"].as_array().unwrap().iter().map(|result| {
        assert!(result["partialFingerprints"]["perfsite/v1"].is_string());
        let uri = &result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"];
        (uri.as_str().unwrap(), result["partialFingerprints"]["primaryLocationLineHash"].as_str())
    });
    // What the tests of github/codeql-action expect for that line.
    let hash = Some("54703d4cd895b18:1");
    assert_eq!(
        itertools::sorted(results).collect::<Vec<_>>(),
        [
            (".git/config", None),
            ("app/gone.c", None),
            ("app/own.c", hash),
            ("lib/rooted.c", hash),
            ("other/withheld.c", hash),
        ]
    );
}

#[test]
fn completions_and_help_know_the_flags() {
    let project = Project::new();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert_contains(project.run(&["completions", shell]).stdout, "baseline");
    }
    assert_contains(project.run(&["--help"]).stdout, "perfsite check --baseline site");
}

#[test]
fn a_copied_theme_changes_nothing() {
    let project = Project::of("llvm/c-pgo");
    project.run(&["init"]);
    project.build(&[]);
    let built_in = files(&project.path("site"));
    project.run(&["init", "--theme"]);
    assert_contains(project.read("theme/layouts/base.html"), "<!doctype html>");
    project.build(&[]);
    assert!(files(&project.path("site")) == built_in);
}

fn succeed(project: &Project, commands: &str, variables: &[(&str, &str)]) -> String {
    let output = shell(project, commands, variables);
    assert!(output.status.success(), "{commands}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs a shell"]
fn open_hands_the_overview_to_the_browser() {
    let project = Project::of("llvm/c-pgo");
    project.write("browser", "#!/bin/sh\necho \"$1\" > opened\n");
    let commands = "chmod +x browser; BROWSER=$PWD/browser perfsite build -q --open; until [ -s opened ]; do sleep 0.1; done";
    succeed(&project, commands, &[]);
    assert_contains(project.read("opened"), "/project/site/index.html");
}

/// Serves a folder's `baseline.perfsite` on loopback, or 404 while there is none.
fn serve(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}/repo", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let request: Vec<_> = BufReader::new(&stream)
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty())
                .collect();
            let file = std::fs::read(folder.join("baseline.perfsite"))
                .ok()
                .filter(|_| request[0].contains(" /repo/baseline.perfsite "));
            let (status, body) = file.map_or((404, Vec::new()), |body| (200, body));
            write!(stream, "HTTP/1.0 {status} .\r\nContent-Length: {}\r\n\r\n", body.len())
                .unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    address
}

/// A CMake project, with the workflow that a flag of `init` writes.
fn cmake_project(flag: &str, workflow: &str) -> (Project, Value) {
    let project = Project::new();
    project.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(tone C)\nadd_library(tone tone.c)\n",
    );
    project.run(&["init", flag]);
    assert_eq!(project.read(workflow).matches("# EDIT").count(), 2);
    let workflow = serde_yaml::from_str(&project.read(workflow)).unwrap();
    (project, workflow)
}

fn check_out(project: &Project, version: &str) {
    project.write(
        "tone.c",
        std::fs::read(crate::project::fixture(&format!("llvm/diff/{version}/tone.c"))).unwrap(),
    );
    succeed(project, "rm -rf build", &[]);
}

#[test]
#[ignore = "needs actionlint, CMake, clang-22 and curl"]
fn the_github_workflow_publishes_checks_and_attaches() {
    let (project, workflow) = cmake_project("--github", ".github/workflows/perfsite.yml");
    succeed(&project, "actionlint .github/workflows/perfsite.yml", &[]);
    let (temp, pages) = (project.path("../temp"), project.path("../pages"));
    let site = serve(pages.clone());
    // `../release` holds what GitHub would say of v2.
    let gh = r#"gh() { case $2 in
        list) echo v1 ;;
        download) cp ../v1.zip "$7" ;;
        view) cat ../release || { echo "release not found" >&2; return 1; } ;;
        create) [ "$5" = --draft ] && cp "$4" ../draft.zip ;;
        upload) grep -q false ../release && cp "$4" ../uploaded.zip ;;
    esac; }"#;
    let status = |event: &str, ref_type: &str, version: &str| {
        check_out(&project, version);
        let context = [("github.event_name", event), ("github.ref_type", ref_type)];
        let applies =
            |owner: &&Value| owner["if"].as_str().is_none_or(|test| holds(test, &context));
        let jobs = workflow["jobs"].as_mapping().unwrap().values().filter(applies);
        let steps = jobs.flat_map(|job| job["steps"].as_sequence().unwrap()).filter(applies);
        let scripts = steps
            .filter_map(|step| step["run"].as_str())
            .filter(|run| !run.contains("cargo install"));
        let scripts: String =
            scripts.map(|run| format!("(set -a; . \"$GITHUB_ENV\"; {run}\n)\n")).collect();
        let start = r#"rm -rf "$RUNNER_TEMP"; mkdir "$RUNNER_TEMP"; export GITHUB_ENV=$RUNNER_TEMP/env GITHUB_STEP_SUMMARY=$RUNNER_TEMP/summary; touch "$GITHUB_ENV""#;
        let variables = [
            ("RUNNER_TEMP", temp.to_str().unwrap()),
            ("SITE", &site),
            ("TAG", "v2"),
            ("CC", "clang-22"),
            ("no_proxy", "127.0.0.1"),
        ];
        shell(&project, &format!("{gh}\n{start}\n{scripts}"), &variables).status.code().unwrap()
    };

    assert_eq!(status("push", "branch", "before"), 0);
    succeed(&project, "mv ../temp/site ../pages; mv ../temp/perfsite-report.zip ../v1.zip", &[]);
    assert_eq!(status("pull_request", "branch", "before"), 0);
    assert_eq!(status("pull_request", "branch", "after"), 1);
    assert_contains(project.read("../temp/summary"), "`curve` is no longer inlined");

    let attached = || ["../draft.zip", "../uploaded.zip"].map(|zip| project.path(zip).exists());
    assert_eq!(attached(), [false, false]);
    assert_eq!(status("push", "tag", "after"), 0);
    let draft = std::fs::File::open(project.path("../draft.zip")).unwrap();
    zip::ZipArchive::new(draft).unwrap().by_name("changes.html").unwrap();
    for (is_immutable, is_uploaded) in [("true", false), ("false", true)] {
        project.write("../release", is_immutable);
        assert_eq!(status("push", "tag", "after"), 0);
        assert_eq!(attached(), [true, is_uploaded]);
    }
}

/// A workflow's `if`, made of comparisons with `&&` and `||`.
fn holds(test: &str, context: &[(&str, &str)]) -> bool {
    let compare = |comparison: &str| {
        let [name, operator, value] = comparison.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{comparison}")
        };
        context.contains(&(name, value.trim_matches('\''))) == (operator == "==")
    };
    test.split(" || ").any(|all| all.split(" && ").all(compare))
}

#[test]
fn gitlabs_jobs_never_make_a_pipeline_without_the_projects_own() {
    let written = |project: &Project, name| -> Value {
        project.run(&["init", "--gitlab"]);
        serde_yaml::from_str(&project.read(name)).unwrap()
    };
    // GitLab drops a pipeline that has only this stage, and accepts it whatever `stages` lists.
    let own = "stages: [verify]\nunit: { stage: verify, script: [make test] }\n";
    let included = written(Project::new().write(".gitlab-ci.yml", own), "perfsite.gitlab-ci.yml");
    assert_eq!(included[".perfsite"]["stage"], ".post");
    for (name, job) in included.as_mapping().unwrap().iter().skip(1) {
        assert!(job["extends"] == ".perfsite" && job["stage"].is_null(), "{name:?}");
    }
    // With `workflow:rules`, a job without rules runs in a merge request's pipeline.
    let alone = written(&Project::new(), ".gitlab-ci.yml");
    assert!(alone[".perfsite"]["stage"].is_null());
    assert_eq!(alone["workflow"]["rules"][1]["when"], "always");
}

#[test]
#[ignore = "needs CMake, clang-22 and curl"]
fn the_gitlab_pipeline_publishes_and_checks() {
    let (project, pipeline) = cmake_project("--gitlab", ".gitlab-ci.yml");
    let site = serve(project.path("public"));
    let status = |job: &str, version: &str| {
        check_out(&project, version);
        let lists = [&pipeline[".perfsite"]["before_script"], &pipeline[job]["script"]];
        let lines = lists
            .into_iter()
            .flat_map(|list| list.as_sequence().unwrap())
            .map(|line| line.as_str().unwrap());
        let script =
            itertools::join(["cargo() { :; }; apt-get() { :; }"].into_iter().chain(lines), "\n");
        shell(
            &project,
            &script,
            &[("CI_PAGES_URL", &site), ("CC", "clang-22"), ("no_proxy", "127.0.0.1")],
        )
        .status
        .code()
        .unwrap()
    };
    let jobs = [
        ("pages", "before"),
        ("perfsite-check", "before"),
        ("perfsite-check", "after"),
        ("perfsite-release", "after"),
    ];
    assert_eq!(jobs.map(|(job, version)| status(job, version)), [0, 0, 1, 0]);
}

#[test]
#[ignore = "compiles perfsite again"]
fn installed_from_its_package_it_builds_a_site_and_writes_every_starter() {
    let (installed, built) = (Project::of("llvm/c-pgo"), Project::of("llvm/c-pgo"));
    // A folder of its own, so that the binary under test is not replaced meanwhile.
    let target = concat!(env!("CARGO_TARGET_TMPDIR"), "/package");
    let commands = r#"
        (cd "$REPOSITORY" && cargo package --locked --allow-dirty --no-verify --quiet)
        mkdir ../unpacked && tar xzmf "$CARGO_TARGET_DIR"/package/perfsite-*.crate -C ../unpacked
        cargo install --locked --debug --quiet --path ../unpacked/perfsite-* --root ../installed
        rm -r ../unpacked && ../installed/bin/perfsite $INIT && ../installed/bin/perfsite build"#;
    let init = "init --github --gitlab --theme --julia --cmake --cargo";
    succeed(
        &installed,
        commands,
        &[
            ("REPOSITORY", repository().to_str().unwrap()),
            ("CARGO_TARGET_DIR", target),
            ("CARGO_PROFILE_DEV_DEBUG", "false"),
            ("INIT", init),
        ],
    );
    built.run(&init.split(' ').collect::<Vec<_>>());
    built.build(&[]);
    assert!(files(&installed.path("")) == files(&built.path("")));
}
