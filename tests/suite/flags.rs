//! A build knows the compiler and the flags of each record file, and a comparison says how they changed.

use serde_json::{Value, json};

use crate::project::{Project, assert_contains};

const MANIFEST: &str = "perfsite.collected.json";
const BASELINE: &str = "site/baseline.perfsite";

/// What the baseline data of a new site says of each input.
fn compilations(project: &Project, args: &[&str]) -> Vec<Value> {
    project.build(args);
    let mut found = Vec::new();
    project.edit_baseline(BASELINE, |baseline| {
        let inputs = baseline["inputs"].as_array().unwrap();
        found.extend(inputs.iter().map(|input| input["compilation"].clone()));
    });
    found
}

fn notices(project: &Project, baseline: &str) -> Value {
    project.export(&["--baseline", baseline]).0["changes"]["notices"].clone()
}

fn collected_with(compiler: &str, flags: &[&str]) -> Project {
    let project = Project::of("stored/collected-1");
    let mut manifest: Value = serde_json::from_str(&project.read(MANIFEST)).unwrap();
    manifest["entries"][0]["compiler"] = json!(compiler);
    manifest["entries"][0]["flags"] = json!(flags);
    project.write(MANIFEST, manifest.to_string());
    project
}

#[test]
fn without_a_manifest_the_files_name_their_compiler() {
    let of = |case| compilations(&Project::of(case), &[]);
    assert_eq!(of("gcc/gcc12"), [json!({ "compiler": "GCC 12.2.0", "flags": null })]);
    assert_eq!(of("stored/collected-1"), [json!({ "compiler": "clang 22.1.8", "flags": null })]);
    assert_eq!(of("llvm/clang14"), [Value::Null]);
}

#[test]
fn a_change_is_a_notice_and_fails_no_check() {
    let before = collected_with("clang 19.1.7", &["-O3", "-fPIC"]);
    before.build(&[]);
    before.run(&["export", "--format", "snapshot", "-o", "a.snapshot"]);
    let after = collected_with("clang 22.1.0", &["-fPIC", "-O2", "-fno-inline"]);
    let expected = [
        "The compiler went from clang 19.1.7 to clang 22.1.0 in 1 file.",
        "The flags went from -O3 to -O2 -fno-inline in 1 file.",
    ];
    for baseline in ["site", "a.snapshot", "out"].map(|it| before.path(it)) {
        let baseline = baseline.to_str().unwrap();
        assert_eq!(notices(&after, baseline), json!(expected), "{baseline}");
        let check = after.run(&["check", "--baseline", baseline]);
        assert_eq!(check.status, 0, "{}", check.stdout);
        assert_contains(check.stdout, expected[1]);
    }
}

#[test]
fn flags_that_cannot_be_compared_give_no_notice() {
    let project = collected_with("clang 22.1.8", &["-O2"]);
    for (flags, expected) in [
        (json!({ "list": [], "source": "command" }), json!(["The flags gained -O2 in 1 file."])),
        (
            json!({ "list": ["-g", "-O2"], "source": "command" }),
            json!(["The flags lost -g in 1 file."]),
        ),
        (json!({ "list": [], "source": "debug-info" }), json!([])),
        (Value::Null, json!([])),
    ] {
        project.build(&[]);
        project.edit_baseline(BASELINE, |it| it["inputs"][0]["compilation"]["flags"] = flags);
        assert_eq!(notices(&project, "site"), expected);
    }
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
mod with_compilers {
    use super::*;
    use crate::guide_steps::shell;

    fn built(commands: &str) -> Value {
        let project = Project::new();
        project.write(
            "a.c",
            "static int g(int *a) { return *a; }\nint f(int *a) { return g(a) / a[1]; }",
        );
        project.write("src/main.rs", "fn main() { println!(\"{}\", std::env::args().count()) }");
        project.write("Cargo.toml", "[package]\nname = 'a'\n[profile.release]\npanic = 'abort'");
        let output = shell(&project, &format!("unset CARGO_TARGET_DIR RUSTFLAGS\n{commands}"), &[]);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        compilations(&project, &[]).remove(0)
    }

    #[test]
    #[ignore = "needs clang-22, gcc and cargo"]
    fn collect_keeps_the_builds_own_flags() {
        let flags = "-O2 -DNDEBUG -DKEY=1 -Wall -fno-inline -ffile-prefix-map=$PWD=. -c a.c";
        let of_c = json!(["-O2", "-DNDEBUG", "-fno-inline"]);
        for (command, name, expected) in [
            (format!("clang-22 {flags}"), "clang 22.", &of_c),
            (format!("gcc {flags}"), "GCC 1", &of_c),
            ("clang-22 -flto -c a.c -O1".to_owned(), "clang 22.", &json!(["-flto=full", "-O1"])),
            (
                "cargo build --release".to_owned(),
                "rustc 1.",
                &json!(["-C opt-level=3", "-C panic=abort"]),
            ),
        ] {
            let found = built(&format!("perfsite collect -- {command}"));
            assert_eq!(found["flags"], json!({ "list": expected, "source": "command" }));
            assert_contains(found["compiler"].as_str().unwrap(), name);
        }
    }

    #[test]
    #[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
    fn gccs_debug_information_has_its_flags() {
        let found = built("gcc -O3 -g -fno-inline -fsave-optimization-record -c a.c");
        assert_eq!(found["flags"]["source"], "debug-info");
        assert_contains(found["flags"]["list"].to_string(), r#"["-O3","-fno-inline""#);
    }
}
