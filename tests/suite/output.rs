use std::process::Command;

use crate::project::{Project, assert_contains, files, missed_loop};

fn project() -> Project {
    let project = Project::new();
    project.write("build/a.opt.yaml", missed_loop("a.c:1:1", "old"));
    project
}

#[test]
fn a_site_is_replaced_whole_and_never_crawled() {
    let project = project();
    project
        .write("content/index.md", "[log](d.txt)")
        .write("content/d.txt", "precompile(Tuple{typeof(Main.f)})")
        .build(&[]);
    project.write("build/a.opt.yaml", missed_loop("a.c:1:1", "fresh")).build(&[]);
    assert!(project.publishes("fresh") && !project.publishes("function/old"));
    assert_eq!(project.export(&[]).all("inputs").len(), 2);
}

#[test]
fn a_folder_that_holds_anything_else_is_refused() {
    let project = project();
    project.write("docs/mine.txt", "mine").build(&[]);
    project.write("site/CNAME", "example.org");
    let before = files(&project.path(""));
    for (out, reason) in [
        ("docs", "mine.txt, which perfsite did not write"),
        ("site", "CNAME, which perfsite did not write"),
        ("docs/mine.txt", "is a file"),
        ("build", "holds the project or an input"),
        (".", "holds the project or an input"),
        ("..", "holds the project or an input"),
    ] {
        let run = project.run(&["build", "build", "-o", out]);
        assert_eq!(run.status, 2);
        assert_contains(run.stderr, reason);
    }
    assert_eq!(project.run(&["export", "-o", "build/a.opt.yaml"]).status, 2);
    assert_eq!(files(&project.path("")), before);
}

#[test]
fn an_empty_folder_is_used_and_a_killed_builds_remains_are_removed() {
    let project = project();
    std::fs::create_dir(project.path("site")).unwrap();
    project.write(".site.perfsite-new/file/d.txt", "precompile(Tuple{typeof(Main.left_behind)})");
    project.write(".site.perfsite-new/half.html", "").build(&[]);
    assert!(!project.publishes("left_behind"));
    assert!(
        !project.path(".site.perfsite-new").exists() && !project.path("site/half.html").exists()
    );
}

#[test]
fn a_build_that_finds_nothing_leaves_the_old_site() {
    let project = project();
    project.build(&[]);
    assert_eq!(project.write("build/a.opt.yaml", "").run(&["build"]).status, 2);
    assert!(project.publishes("function/old"));
}

#[cfg(unix)]
#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_failed_write_leaves_the_old_site() {
    let project = project();
    project.build(&[]);
    let before = files(&project.path(""));
    let limited =
        format!("trap '' XFSZ; ulimit -f 4; exec '{}' build", env!("CARGO_BIN_EXE_perfsite"));
    let output =
        Command::new("sh").args(["-c", &limited]).current_dir(project.path("")).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_contains(String::from_utf8(output.stderr).unwrap(), "left as it was");
    assert_eq!(files(&project.path("")), before);
}

#[cfg(unix)]
#[test]
fn builds_at_once_do_not_mix_their_pages() {
    let project = project();
    project.write("other/a.opt.yaml", missed_loop("a.c:1:1", "fresh"));
    std::thread::scope(|threads| {
        for input in ["build", "other", "build", "other"] {
            let project = &project;
            threads.spawn(move || assert_eq!(project.run(&["build", input]).status, 0));
        }
    });
    crate::links::check_site(&project.path("site"));
    assert_ne!(project.publishes("function/old"), project.publishes("function/fresh"));
}

#[test]
fn a_killed_build_leaves_the_old_site_or_the_new_one() {
    let project = project();
    project.write("other/a.opt.yaml", missed_loop("a.c:1:1", "fresh"));
    let sites = ["other", "build"].map(|input| {
        assert_eq!(project.run(&["build", input]).status, 0);
        files(&project.path("site"))
    });
    // Each appears at a later moment of the build. The manifest comes just before the swap.
    for sign in ["", "assets", "function", "perfsite.manifest"] {
        let mut build = Command::new(env!("CARGO_BIN_EXE_perfsite"));
        let mut build =
            build.args(["build", "-q", "other"]).current_dir(project.path("")).spawn().unwrap();
        let sign = project.path(".site.perfsite-new").join(sign);
        while !sign.exists() && build.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        build.kill().and_then(|()| build.wait()).unwrap();
        assert!(sites.contains(&files(&project.path("site"))), "{sign:?}");
    }
    assert_eq!(project.run(&["build", "build"]).status, 0);
    assert!(
        files(&project.path("site")) == sites[1] && !project.path(".site.perfsite-new").exists()
    );
}

#[test]
fn a_site_that_was_moved_aside_comes_back_if_the_next_build_fails() {
    let project = project();
    project.build(&[]);
    std::fs::rename(project.path("site"), project.path(".site.perfsite-old")).unwrap();
    assert_eq!(project.write("theme/layouts/base.html", "{{ gone }}").run(&["build"]).status, 2);
    assert!(project.publishes("function/old"));
}

#[cfg(unix)]
#[test]
fn a_link_in_the_way_is_not_written_through() {
    let project = project();
    project.write("../precious/a.txt", "mine");
    for (link, target) in [
        (".site.perfsite-new", "../precious"),
        (".site.perfsite-old", "../precious"),
        ("a.zip.perfsite-new", "../precious/a.txt"),
        ("a.json.perfsite-new", "../precious/a.txt"),
    ] {
        std::os::unix::fs::symlink(target, project.path(link)).unwrap();
    }
    project.build(&["--zip", "a.zip"]);
    assert_eq!(project.run(&["export", "-o", "a.json"]).status, 0);
    assert_eq!(files(&project.path("../precious")), [("a.txt".into(), b"mine".into())].into());
}

#[cfg(unix)]
#[test]
fn no_command_writes_over_what_it_reads() {
    let project = Project::of("wasm/binaryen");
    project
        .write("build/a.opt.yaml", missed_loop("a.c:1:1", "f"))
        .write("build/torn.log", "a.c:1:1: remark: x\ra.c:2:1: remark: y")
        .write("build/compile_commands.json", "[]")
        .write("../old/a.opt.yaml", missed_loop("a.c:1:1", "f"))
        .write("a.c", "int f;")
        .write("run.stacks", "main;f 3\n")
        .write("content/index.md", "Hello")
        .write("book.toml", "");
    project.build(&["--zip", "v1.zip"]);
    project.run(&["export", "--format=snapshot", "-o", "v1.snapshot"]);
    std::os::unix::fs::symlink("v1.zip", project.path("link.zip")).unwrap();
    let before = files(&project.path(".."));
    for command in [
        "check --baseline v1.snapshot -o v1.snapshot",
        "check --baseline v1.zip -o link.zip",
        "check --baseline site -o site/baseline.perfsite",
        "check --baseline ../old -o ../old/a.opt.yaml",
        "check -o book.toml",
        "export -o a.c",
        "export -o build/torn.log",
        "export -o annotated.wasm.map",
        "export -o build/compile_commands.json",
        "export --profile run.stacks -o run.stacks",
        "export v1.snapshot --format snapshot -o v1.snapshot",
        "build --baseline link.zip --zip v1.zip",
        "build --baseline site -o site",
        "build --zip content/index.md",
    ] {
        let run = project.run(&command.split(' ').collect::<Vec<_>>());
        assert_eq!(run.status, 2, "{command}");
        assert_contains(run.stderr, "choose another");
        let after = files(&project.path(".."));
        let is_kept = |(path, bytes)| after.get(path) == Some(bytes);
        assert!(before.iter().all(is_kept), "{command}");
    }
    // The crawl opens a file of this name, and finds nothing in it.
    for _ in 0..2 {
        assert_eq!(project.run(&["check", "-o", "report.txt"]).status, 0);
    }
    assert_contains(project.build(&["--baseline", "site"]).stdout, "Since the baseline");
}

#[cfg(unix)]
#[test]
fn a_zip_in_the_site_is_refused_through_a_link_before_the_first_build() {
    let project = project();
    for (link, target) in [("public", "next"), ("next", "site"), ("a.zip", "site/a.zip")] {
        std::os::unix::fs::symlink(target, project.path(link)).unwrap();
    }
    for zip in ["public/a.zip", "a.zip"] {
        assert_contains(project.run(&["build", "--zip", zip]).stderr, "is inside the site");
    }
}

#[cfg(unix)]
#[test]
fn a_wait_for_a_lock_is_announced() {
    use std::io::{BufRead, BufReader};

    let project = project();
    for args in [&["build", "-q"][..], &["export", "-q", "-o", "a.json"]] {
        let folder = std::fs::File::open(project.path("")).unwrap();
        folder.lock().unwrap();
        let mut run = Command::new(env!("CARGO_BIN_EXE_perfsite"));
        let run = run.args(args).current_dir(project.path("")).stderr(std::process::Stdio::piped());
        let mut run = run.spawn().unwrap();
        let said = BufReader::new(run.stderr.take().unwrap()).lines().next().unwrap().unwrap();
        assert_contains(said, "waiting for another program");
        folder.unlock().unwrap();
        assert!(run.wait().unwrap().success());
    }
}
