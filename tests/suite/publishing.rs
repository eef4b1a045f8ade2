//! The zip, completions and `--open`.

use std::io::Read;

use crate::guide_steps::shell;
use crate::project::{Project, assert_contains, files, missed_loop};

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
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn open_hands_the_overview_to_the_browser() {
    let project = Project::of("llvm/c-pgo");
    project.write("browser", "#!/bin/sh\necho \"$1\" > opened\n");
    let commands = "chmod +x browser; BROWSER=$PWD/browser perfsite build -q --open; until [ -s opened ]; do sleep 0.1; done";
    succeed(&project, commands, &[]);
    assert_contains(project.read("opened"), "/project/site/index.html");
}
