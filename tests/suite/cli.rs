use crate::project::{Project, assert_contains};

#[test]
fn the_summary_says_what_was_read_what_to_fix_and_what_to_open() {
    let project = Project::of("llvm/c-pgo");
    let run = project.build(&[]);
    assert_contains(&run.stdout, "Read 1 file: 124 records");
    assert_contains(
        &run.stdout,
        "histo.c:17: The loop in `tally` is not vectorized (ran 2.0 M times)",
    );
    assert_contains(&run.stdout, "Open site/index.html");
    let quiet = project.build(&["-q"]);
    assert_eq!(quiet.stdout + &quiet.stderr, "");
}

#[test]
fn finding_nothing_exits_2_with_the_flags_to_use() {
    let with_empty_module = Project::new();
    with_empty_module.write("empty.wasm", b"\0asm\x01\0\0\0");
    for project in [Project::new(), with_empty_module] {
        let run = project.run(&["build"]);
        assert_eq!(run.status, 2);
        for flag in
            ["-fsave-optimization-record", "-Zremark-dir", "-Rpass=kernel-info", "--trace-dispatch"]
        {
            assert_contains(&run.stderr, flag);
        }
        assert!(!project.path("site").exists());
    }
    assert_eq!(
        [&["build", "absent"], &["build", "--unknown"], &["export", "-j0"]]
            .map(|args| Project::new().run(args).status),
        [2; 3]
    );
}

#[test]
fn export_writes_the_same_to_a_file() {
    let project = Project::of("llvm/c-pgo");
    assert_eq!(project.run(&["export", "-o", "report.json"]).stdout, "");
    assert_eq!(project.read("report.json"), project.run(&["export"]).stdout);
    assert_eq!(project.export(&[]).0["schema"], 1);
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let project = Project::of("llvm");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_perfsite"));
    assert!(
        command
            .arg("export")
            .current_dir(project.path(""))
            .stdout(writer)
            .output()
            .unwrap()
            .status
            .success()
    );
}

#[test]
fn init_writes_a_project_that_builds_and_overwrites_nothing() {
    let project = Project::of("llvm/c-pgo");
    assert_eq!(project.run(&["init"]).status, 0);
    assert_eq!(project.build(&[]).stderr, "");
    assert_eq!(project.select("index.html", "header b"), ["project"]);

    project.write("book.toml", "# mine").write("content/index.md", "mine");
    assert_contains(project.run(&["init"]).stdout, "Kept book.toml");
    assert_eq!([project.read("book.toml"), project.read("content/index.md")], ["# mine", "mine"]);
}
