use serde_json::json;

use crate::project::{Project, assert_contains, missed_loop};

const SECRET: &str = "swordfish";

fn found(project: &Project, args: &[&str]) -> Vec<String> {
    let export = project.export(args);
    export
        .matching("sources", json!({ "found": true }))
        .iter()
        .map(|source| source["path"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn a_moved_cmake_tree_finds_its_sources() {
    assert_eq!(
        found(&Project::of("llvm/cxx-cmake"), &["build"]),
        ["include/grid.hpp", "src/blur.cpp", "src/scale.cpp"]
    );
}

#[test]
fn the_compile_directory_comes_from_the_database() {
    let project = Project::new();
    let database = json!([{ "directory": project.path("lib"), "command": "cc -c util.c -o '../my build/util.o'" }]);
    project
        .write("util.c", "")
        .write("lib/util.c", "")
        .write("my build/util.opt.yaml", missed_loop("util.c:1:1", "f"));
    assert_eq!(found(&project, &[]), ["util.c"]);
    assert_eq!(
        found(project.write("compile_commands.json", database.to_string()), &[]),
        ["lib/util.c"]
    );
}

#[test]
fn spellings_of_one_file_join_and_namesakes_do_not() {
    let project = Project::new();
    project.write("a/main.c", "").write("b/main.c", "").write("inc/m.h", "");
    project.write(
        "a/main.opt.yaml",
        missed_loop("main.c:1:1", "f") + &missed_loop("../inc/m.h:1:1", "f"),
    );
    project.write(
        "b/main.opt.yaml",
        missed_loop("main.c:1:1", "g") + &missed_loop("gone\\..\\inc\\.\\m.h:1:1", "g"),
    );
    assert_eq!(found(&project, &[]), ["a/main.c", "b/main.c", "inc/m.h"]);
}

#[test]
fn a_path_from_another_machine_is_mapped_only_when_asked() {
    let project = Project::new();
    project.write("src/a.c", "").write("a.opt.yaml", missed_loop("D:\\ci\\src\\a.c:1:1", "f"));
    assert_contains(project.build(&[]).stderr, "try --path-map D:/ci=.");
    assert!(found(&project, &[]).is_empty());
    assert_eq!(found(&project, &["--path-map", "D:\\ci=."]), ["src/a.c"]);
}

#[test]
fn a_missing_source_keeps_its_remarks_and_says_where_it_looked() {
    let project = Project::new();
    project.write("build/a.opt.yaml", missed_loop("../src/a.c:7:3", "f")).build(&[]);
    let page =
        project.select_with_scripts(project.export(&[]).source_page("../src/a.c"), "body").concat();
    assert_contains(&page, "not found under build/, ./");
    assert_contains(&page, "7:3 loop-vectorize loop not vectorized");
}

#[test]
fn text_outside_the_roots_is_withheld_until_its_root_is_added() {
    let project = Project::new();
    project.write("../other/a.c", SECRET).write(".env", SECRET);
    let absolute = format!("{}:1:1", project.path("../other/a.c").display());
    project.write(
        "a.opt.yaml",
        [&absolute, "../other/a.c:1:1", ".env:1:1", "link.c:1:1"]
            .map(|place| missed_loop(place, "f"))
            .concat(),
    );
    #[cfg(unix)]
    std::os::unix::fs::symlink("../other/a.c", project.path("link.c")).unwrap();

    assert_contains(project.build(&[]).stderr, "--source-root");
    assert!(!project.publishes(SECRET));
    project.build(&["--source-root", "../other"]);
    assert!(project.publishes(SECRET));
    assert_eq!(found(&project, &["--source-root", "../other"]), ["a.c"]);
    project.build(&["--source-root", "../other", "--no-source"]);
    assert!(!project.publishes(SECRET));
}

#[test]
fn a_file_beside_the_project_has_one_name_however_it_is_recorded() {
    let project = Project::new();
    project.write("../other/a.h", "");
    let absolute = format!("{}:1:1", project.path("../other/a.h").display());
    project.write("a.opt.yaml", missed_loop(&absolute, "f"));
    project.write("b.opt.yaml", missed_loop("../other/a.h:2:1", "g"));
    let export = project.export(&[]);
    let paths: Vec<_> = export.all("sources").iter().map(|it| &it["path"]).collect();
    assert_eq!(paths, ["../other/a.h"]);
}

#[test]
fn without_a_config_or_repository_the_project_is_near_the_input() {
    let project = Project::new();
    project
        .write("../elsewhere/src/a.c", "")
        .write("../elsewhere/build/a.opt.yaml", missed_loop("src/a.c:1:1", "f"));
    assert_eq!(found(&project, &["../elsewhere/build"]), ["src/a.c"]);
}

#[test]
fn a_dependency_of_rusts_std_does_not_take_the_users_lib_rs() {
    let project = Project::new();
    let records = missed_loop("src/lib.rs:1:1", "_ZN5gimli4read17h0123456789abcdefE")
        + &missed_loop("src/lib.rs:1:1", "_ZN3app3run17h0123456789abcdefE");
    let export = project.write("src/lib.rs", "").write("app.lto.opt.yaml", records).export(&[]);
    assert_eq!(
        ["gimli::read", "app::run"].map(|name| &export.routine(name)["file"]),
        ["gimli/src/lib.rs", "src/lib.rs"]
    );
}

#[test]
fn a_cargo_dependency_does_not_take_the_users_lib_rs() {
    let project = Project::new();
    let lock = "[[package]]\nname = 'app'\n[[package]]\nname = 'fast-math'\nsource = 'git+https://example.org/x'";
    project.write("Cargo.lock", lock).write("src/lib.rs", "");
    project.write(
        "target/remarks/fast_math.1-cgu.0.opt.opt.yaml",
        missed_loop("src/lib.rs:1:1", "theirs"),
    );
    project.write(
        "target/remarks/app.2-cgu.0.opt.opt.yaml",
        missed_loop("src/lib.rs:2:1", "ours") + &missed_loop("src/raw/mod.rs:3:1", "ours"),
    );
    assert_eq!(project.build(&[]).stderr, "");
    let export = project.export(&[]);
    export.one(
        "findings",
        json!({ "routine": "theirs", "file": "fast_math/src/lib.rs", "severity": "note" }),
    );
    assert_eq!(found(&project, &[]), ["src/lib.rs"]);
}

#[test]
fn of_several_roots_the_one_that_holds_the_record_comes_first() {
    let project = Project::new();
    for folder in ["one", "two"] {
        project
            .write(format!("{folder}/u.c"), "")
            .write(format!("{folder}/u.opt.yaml"), missed_loop("u.c:1:1", folder));
    }
    assert_eq!(
        found(&project, &["--source-root", "one", "--source-root", "two"]),
        ["one/u.c", "two/u.c"]
    );
}

#[cfg(unix)]
#[test]
fn a_linked_build_folder_does_not_move_the_project() {
    let project = Project::new();
    project.write("a.c", "").write("../private/s.c", SECRET);
    project.write(
        "../scratch/a.opt.yaml",
        missed_loop("a.c:1:1", "f") + &missed_loop("private/s.c:1:1", "f"),
    );
    std::os::unix::fs::symlink("../scratch", project.path("build")).unwrap();
    assert_eq!(found(&project, &["build"]), ["a.c"]);
}

#[test]
fn a_source_that_is_not_utf8_or_has_changed_still_shows() {
    let project = Project::new();
    project
        .write("a.c", b"// gr\xFC\r\nfor (;;)\r\n")
        .write("a.opt.yaml", missed_loop("a.c:2:1", "f") + &missed_loop("a.c:9:1", "f"));
    project.build(&[]);
    let export = project.export(&[]);
    assert_eq!(
        project.select(export.source_page("a.c"), ".code > p"),
        ["1// gr\u{FFFD}", "2for (;;)", "9"]
    );
    assert_eq!(project.select(export.source_page("a.c"), "mark"), ["for"]);
    assert_contains(project.select(export.source_page("a.c"), ".notice").concat(), "past the end");
}

#[test]
fn rusts_standard_library_is_shown_once_it_is_a_source_root() {
    let project = Project::new();
    let rust = "../.rustup/stable/lib/rustlib/src/rust";
    let file = "library/core/src/slice/iter.rs";
    project.write(format!("{rust}/{file}"), "// the text of core");
    let installed = project.path(format!("{rust}/{file}")).canonicalize().unwrap();
    for recorded in [file, &format!("/rustc/59807616e/{file}"), installed.to_str().unwrap()] {
        project.write("a.opt.yaml", missed_loop(&format!("{recorded}:1:1"), "f"));
        assert_eq!(found(&project, &[]), [""; 0]);
        for root in [rust, &format!("{rust}/library"), "../.rustup/stable"] {
            let export = project.export(&["--source-root", root]);
            export.one("sources", json!({ "found": true }));
            // It is still not the user's to fix.
            export.one("findings", json!({ "severity": "note" }));
        }
    }
}
