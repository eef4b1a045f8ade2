//! Files as people really save them, and as killed compilers leave them.

use std::io::Write;

use serde_json::json;

use crate::project::{Project, assert_contains, fixture, message, missed_loop};

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn line_endings_encodings_and_gzip_change_nothing() {
    for path in [
        "llvm/edge/edge.opt.yaml",
        "llvm/edge/block.opt.yaml",
        "julia/trace-grammar/dispatch.log",
        "julia/fix-before/run.dispatch.jsonl",
    ] {
        let name = path.rsplit('/').next().unwrap();
        let text = std::fs::read_to_string(fixture(path)).unwrap();
        let export = |name: &str, bytes: &[u8]| {
            let mut export = Project::new().write(name, bytes).export(&["--strict"]).0;
            // These hold a hash of the input's name.
            export["routines"]
                .as_array_mut()
                .unwrap()
                .iter_mut()
                .for_each(|routine| routine["page"] = json!(0));
            export.to_string().replace(".gz", "")
        };
        let clean = export(name, text.as_bytes());
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(export(name, windows.as_bytes()), clean, "{path}");
        assert_eq!(export(name, &utf16), clean, "{path}");
        assert_eq!(export(&format!("{name}.gz"), &gzip(text.as_bytes())), clean, "{path}");
    }
}

#[test]
fn a_record_that_another_tool_reformatted_is_read() {
    let reformatted = "--- !Missed\nArgs:\n- {String: loop not vectorized}\nDebugLoc:\n  Column: 3\n  File: a.c\n  Line: 7\nFunction: f\nName: MissedDetails\nPass: loop-vectorize\n";
    let export = |text: &str| Project::new().write("a.opt.yaml", text).export(&["--strict"]);
    assert_eq!(export(&reformatted.repeat(2)), export(&missed_loop("a.c:7:3", "f").repeat(2)));
}

#[test]
fn whole_records_around_a_torn_one_are_kept_and_its_line_is_named() {
    let [first, second, third] = ["f", "g", "h"].map(|function| missed_loop("a.c:1:1", function));
    let torn = second.replace("loop not vectorized\n...\n", "'cut in a str");
    for between in [format!("{torn}\n"), torn, "make: *** [all] Error 1\n".to_owned()] {
        let project = Project::new();
        let export = project.write("a.opt.yaml", format!("{first}{between}{third}")).export(&[]);
        assert_eq!(
            export.all("routines").iter().map(|routine| &routine["name"]).collect::<Vec<_>>(),
            ["f", "h"]
        );
        export.one("problems", json!({ "path": "a.opt.yaml", "line": 9 }));

        assert_contains(project.build(&["-q"]).stderr, "warning: a.opt.yaml: line 9: ");
        assert_contains(project.select("inputs.html", "#problems").concat(), "line 9");
        assert_eq!(
            ["build", "export"].map(|command| project.run(&[command, "--strict"]).status),
            [1, 1]
        );
    }
}

#[test]
fn records_after_a_long_run_of_garbage_are_kept() {
    let export = Project::new()
        .write("a.opt.yaml", "\0".repeat(70_000) + &missed_loop("a.c:1:1", "f"))
        .export(&[]);
    export.routine("f");
    export.one("problems", json!({ "kind": "damaged", "line": 1 }));
}

#[test]
fn a_cut_archive_keeps_its_start() {
    let archive = gzip(&std::fs::read(fixture("llvm/edge/edge.opt.yaml")).unwrap());
    let export = Project::new().write("a.opt.yaml.gz", &archive[..archive.len() / 2]).export(&[]);
    assert!(
        export.all("inputs")[0]["records"]
            .as_u64()
            .is_some_and(|records| (1..140).contains(&records))
    );
    assert_contains(
        message(export.all("problems").last().unwrap()),
        "could not be read to its end",
    );
}

#[test]
fn a_format_that_is_not_read_names_the_flag_that_helps() {
    let project = Project::of("llvm/clang22");
    let export = project.write("a.opt.yaml-strtab", "--- !Missed\nPass: 0\n").export(&["--strict"]);
    assert_contains(
        message(export.one("problems", json!({ "path": "a.opt.yaml-strtab" }))),
        "-fsave-optimization-record=yaml",
    );
}

#[test]
fn other_files_are_passed_over_unless_named() {
    let project = Project::new();
    project
        .write("a.opt.yaml", missed_loop("a.c:1:1", "f"))
        .write("records", missed_loop("a.c:1:1", "g"));
    project
        .write("CMakeLists.txt", "project(a)")
        .write("a.out", b"\x7fELF\xff")
        .write("data.jsonl", "{}")
        .write("x.opt.yaml", "a: 1");
    project.write("old.log.gz", "not an archive");
    project.write("node_modules/b.opt.yaml", missed_loop("a.c:1:1", "h"));
    let export = project.export(&[]);
    assert_eq!((export.all("inputs").len(), export.all("problems").len()), (1, 0));

    let export = project.export(&["records", "CMakeLists.txt", "records"]);
    assert_eq!(export.one("inputs", json!({}))["records"], 1);
    export.one("problems", json!({ "path": "CMakeLists.txt" }));
}

/// One run takes all the variants of a file, so that this stays quick.
#[test]
fn no_cut_or_changed_byte_panics() {
    for (path, step) in [
        ("wasm/basic/basic.wasm", 1),
        ("llvm/clang22/signal.opt.bitstream", 7),
        ("llvm/clang19/libsignal.dylib.dSYM/Contents/Resources/Remarks/libsignal.dylib", 5),
        ("gcc/profile/chain.c.opt-record.json.gz", 997),
        ("julia/known-truth/exact.dispatch.jsonl", 23),
        ("julia/trace-semantics/stderr.log", 2),
        ("gpu/flops-ir/poly-cuda-nvptx64-nvidia-cuda-sm_80.ll", 97),
        ("gpu/kernels/hip-lto/kernels-hip-amdgcn-amd-amdhsa-gfx90a.opt.yaml", 61),
    ] {
        let (project, name) = (Project::new(), path.rsplit('/').next().unwrap());
        let folder = if path.contains(".dSYM") { "Resources/Remarks/" } else { "" };
        let bytes = match path.ends_with(".gz") {
            true => crate::gcc::unpacked(path).into_bytes(),
            false => std::fs::read(fixture(path)).unwrap(),
        };
        for at in (0..bytes.len()).step_by(step) {
            let mut changed = bytes.clone();
            changed[at] = [0xff, 0x7f, 0, b'9', b'"', b'\n'][at / step % 6];
            project
                .write(format!("{folder}cut-{at}-{name}"), &bytes[..at])
                .write(format!("{folder}changed-{at}-{name}"), changed);
        }
        let run =
            project.write("book.toml", "[perfsite]\nmax-pages = 50").run(&["build", "--strict"]);
        assert_eq!(run.status, 1, "{path}: {}", run.stderr);
    }
}
