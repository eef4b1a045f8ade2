//! The pitfalls in `docs/limits.md` that no feature's own tests cover.

use serde_json::json;

use crate::llvm::inlined;
use crate::project::{Project, assert_contains, files, missed_loop, record};

#[test]
fn one_missed_loop_stands_out_among_ten_thousand_undefined_callees() {
    let undefined = |line| {
        let args = ["Callee: puts", "String: ' will not be inlined into '", "Caller: f"];
        record("Missed", "inline/NoDefinition", &format!("a.c:{}:1", 2 + line % 100), "f", &args)
    };
    let records = String::from_iter((0..10_000).map(undefined)) + &missed_loop("a.c:1:1", "g");
    let export = Project::new().write("a.opt.yaml", records).export(&[]);
    assert_eq!(export.one("findings", json!({}))["rule"], "loop-not-vectorized");
}

#[test]
fn a_symbol_is_demangled_or_stays_as_it_is() {
    let (constrained, junk) = ("_ZN2DB5Field6createIcQeqstT_Li1EEEvPKS2_m", "_Zjunk!");
    let records = missed_loop("a.c:1:1", constrained) + &missed_loop("a.c:2:1", junk);
    let export = Project::new().write("a.opt.yaml", records).export(&[]);
    let name = &export.one("routines", json!({ "symbol": constrained }))["name"];
    assert_contains(name.as_str().unwrap(), "DB::Field::create<char>");
    export.routine(junk);
}

/// Every build's check of its site refuses a name that starts with `_`, or that has `..` in it.
#[test]
fn odd_paths_and_names_give_plain_pages_inside_the_site() {
    let paths = ["D:\\src\\..\\a.cpp", "../../../up.c", "/", "..", "_deps/a.c", "vendor/con.c"];
    let places = paths.map(|path| format!("{path}:1:1"));
    let names = ["_Z3foov", "__init", "../../up", "nul", ".git", "a/b"];
    let project = Project::new();
    let records = places.iter().zip(names).map(|(place, name)| missed_loop(place, name));
    project.write("a.opt.yaml", String::from_iter(records)).build(&[]);
    let written = files(&project.path("..")).into_keys();
    let outside: Vec<_> = written.filter(|path| !path.starts_with("project/site")).collect();
    assert_eq!(outside, [std::path::Path::new("project/a.opt.yaml")]);
    project.export(&[]).source_page("D:/a.cpp");
}

#[test]
fn control_characters_reach_no_terminal_or_export() {
    let name = r#""f\e]0;title\a\x9b2J\r\n::error::x""#;
    let records = missed_loop("a\x1b[2J.c:1:1", name) + &inlined(name, "top", &[]);
    let project = Project::new();
    project.write("a.opt.yaml", records).write("b.opt.yaml", missed_loop("b.c:1:1", "old"));
    if cfg!(unix) {
        project.write("\x1b[2J.opt.yaml", "--- !Missed\n");
    }
    for command in [
        "build",
        "export --format folded",
        "check --baseline b.opt.yaml --routine f*",
        "check --baseline b.opt.yaml --routine f* --format markdown",
        "check --baseline b.opt.yaml --routine f* --format sarif",
    ] {
        let run = project.run(&command.split(' ').collect::<Vec<_>>());
        assert_contains(&run.stdout, "::error::x");
        for line in run.stdout.split('\n').chain(run.stderr.split('\n')) {
            assert!(
                !line.contains(char::is_control) && !line.starts_with("::"),
                "{command}: {line:?}"
            );
        }
    }
}
