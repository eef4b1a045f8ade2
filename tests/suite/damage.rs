//! Files as people really save them, and as killed compilers leave them.

use std::io::Write;

use serde_json::json;

use crate::project::{Export, Project, assert_contains, fixture, message, missed_loop, record};

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn line_endings_encodings_and_gzip_change_nothing() {
    for path in [
        "llvm/edge/alias.opt.yaml",
        "llvm/edge/block.opt.yaml",
        "julia/trace-semantics/stderr.log",
        "julia/single-run/run.dispatch.jsonl",
        "julia/profile-text/stacks-1.10.folded",
        "gpu/nvcc/build.log",
        "gpu/every-remark/shapes.ll",
    ] {
        let name = path.rsplit('/').next().unwrap();
        let text = std::fs::read_to_string(fixture(path)).unwrap();
        let export = |name: &str, bytes: &[u8]| {
            let mut export = Project::new().write(name, bytes).export(&["--strict"]).0;
            // These hold a hash of the input's name.
            for list in ["routines", "runs"] {
                export[list]
                    .as_array_mut()
                    .unwrap()
                    .iter_mut()
                    .for_each(|it| it["page"] = json!(0));
            }
            export.to_string().replace(".gz", "")
        };
        let clean = export(name, text.as_bytes());
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(export(name, windows.as_bytes()), clean, "{path}");
        assert_eq!(export(name, &utf16), clean, "{path}");
        assert_eq!(export(&format!("{name}.gz"), &gzip(text.as_bytes())), clean, "{path}");
        if !name.ends_with(".yaml") && !name.ends_with(".ll") {
            assert_eq!(export(name, text.replace('\n', "\r").as_bytes()), clean, "{path}");
        }
    }
}

#[test]
fn a_record_that_another_tool_reformatted_is_read() {
    let reformatted = "--- !Missed\nArgs:\n- {String: loop not vectorized}\nDebugLoc:\n  Column: 3\n  File: a.c\n  Line: 7\nFunction: f\nName: MissedDetails\nPass: loop-vectorize\n";
    let export = |text: &str| Project::new().write("a.opt.yaml", text).export(&["--strict"]);
    let clean = export(&missed_loop("a.c:7:3", "f").repeat(3));
    assert_eq!(export(&reformatted.repeat(3)), clean);
    let tags_on_their_own_lines = reformatted.repeat(3).replace("--- !", "---\n!");
    assert_eq!(export(&tags_on_their_own_lines), clean);
    assert_eq!(export(&tags_on_their_own_lines["---\n".len()..].replace('\n', "\r\n")), clean);
}

#[test]
fn what_cannot_be_read_without_a_guess_names_its_cause() {
    let read = |path| std::fs::read_to_string(fixture(path)).unwrap();
    let unmarked = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let (records, ir) = (missed_loop("a.c:1:1", "g").repeat(2), read("gpu/every-remark/shapes.ll"));
    let inputs = [
        ("returns.opt.yaml", records.replace('\n', "\r").into(), "carriage returns"),
        ("returns.ll", ir.replace('\n', "\r").into(), "carriage returns"),
        ("untagged.opt.yaml", records.replace(" !Missed", "").into(), "keep the tags"),
        ("zeros.opt.yaml", vec![0; 4096], "not text"),
        ("wide.opt.yaml", unmarked(&records), "byte-order mark"),
        ("wide.log", unmarked(&read("gpu/nvcc/build.log")), "byte-order mark"),
        (
            "wide.dispatch.jsonl",
            unmarked(&read("julia/single-run/run.dispatch.jsonl")),
            "byte-order mark",
        ),
    ];
    let project = Project::new();
    for (name, bytes, _) in &inputs {
        project.write(name, bytes);
    }
    let export =
        project.write("a.opt.yaml", missed_loop("a.c:1:1", "f")).export(&[".", "wide.log"]);
    for (name, _, cause) in inputs {
        let problems = export.matching("problems", json!({ "path": name }));
        assert_contains(problems.into_iter().map(message).collect::<String>(), cause);
    }
}

#[test]
fn what_follows_a_torn_dump_or_function_is_kept() {
    let project = Project::new();
    project.write("a.log", "CodeInfo(\n1 ─ %1 = dyn\nprecompile(Tuple{typeof(Main.later)})\n");
    project.write("a.ll", "target triple = \"nvptx64-nvidia-cuda\"\ndefine void @torn() {\ndefine void @whole() {\n  ret void\n}\n");
    let export = project.export(&[]);
    assert_eq!(
        export.all("routines").iter().map(|routine| &routine["name"]).collect::<Vec<_>>(),
        ["whole", "Main.later"]
    );
    export.one("problems", json!({ "path": "a.log", "kind": "damaged", "line": 1 }));
    export.one("problems", json!({ "path": "a.ll", "kind": "damaged", "line": 2 }));
}

#[cfg(target_os = "linux")]
#[test]
fn a_pipe_or_a_broken_link_with_a_records_name_is_damage() {
    use std::os::unix::fs::symlink;

    let project = Project::new();
    project.write("a.opt.yaml", missed_loop("a.c:1:1", "f"));
    // A source, a database and a stranger's log are never waited for either.
    for pipe in ["pipe.opt.yaml", "a.c", "compile_commands.json", "other.log"] {
        rustix::fs::mkfifoat(rustix::fs::CWD, project.path(pipe), 0o644.into()).unwrap();
    }
    assert_eq!(project.run(&["build", "--strict"]).status, 1);
    for (link, target) in [("loop.opt.yaml", "loop.opt.yaml"), ("gone.opt.yaml", "x"), ("up", ".")]
    {
        symlink(target, project.path(link)).unwrap();
    }
    let export = project.export(&[]);
    assert_eq!(export.one("inputs", json!({}))["records"], 1);
    let damaged = export.matching("problems", json!({ "kind": "damaged" }));
    assert_eq!(
        damaged.iter().map(|problem| &problem["path"]).collect::<Vec<_>>(),
        ["gone.opt.yaml", "loop.opt.yaml", "pipe.opt.yaml"]
    );
}

#[cfg(unix)]
#[test]
fn an_unreadable_file_or_folder_is_listed() {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::os::unix::process::CommandExt;

    const NOBODY: u32 = 65_534;
    let project = Project::new();
    for path in ["a.opt.yaml", "b.opt.yaml", "shut/c.opt.yaml"] {
        project.write(path, missed_loop("a.c:1:1", "f"));
    }
    let allow =
        |path, mode| fs::set_permissions(project.path(path), Permissions::from_mode(mode)).unwrap();
    [("..", 0o755), ("b.opt.yaml", 0), ("shut", 0)]
        .into_iter()
        .for_each(|(path, mode)| allow(path, mode));
    // Root reads anything, and another user may not reach the build folder.
    let (built, program) = (env!("CARGO_BIN_EXE_perfsite"), project.path("../perfsite"));
    fs::hard_link(built, &program).or_else(|_| fs::copy(built, &program).map(drop)).unwrap();
    let mut command = std::process::Command::new(&program);
    if project.path("").metadata().unwrap().uid() == 0 {
        command.uid(NOBODY).gid(NOBODY);
    }
    let output =
        command.args(["export", "--strict"]).current_dir(project.path("")).output().unwrap();
    allow("shut", 0o755);
    assert_eq!(output.status.code(), Some(1));
    let export = Export(serde_json::from_slice(&output.stdout).unwrap());
    export.routine("f");
    for path in ["b.opt.yaml", "shut"] {
        assert_contains(message(export.one("problems", json!({ "path": path }))), "denied");
    }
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
fn a_file_that_only_a_torn_record_names_is_not_published() {
    let callee = "Callee: g\n    DebugLoc: { File: b.c, Line: 1, Column: 0 }";
    let whole = record("Missed", "inline/TooCostly", "b.c:1:1", "f", &[callee]);
    let torn = whole.trim_end_matches("...\n");
    for (call, is_published) in [(whole.as_str(), true), (torn, false)] {
        let project = Project::new();
        project.write("b.c", "int text_of_b;\n");
        project.write("a.opt.yaml", missed_loop("a.c:1:1", "f") + call).build(&[]);
        assert_eq!(project.publishes("text_of_b"), is_published);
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
    let problem = export.all("problems").last().unwrap();
    assert_contains(message(problem), "could not be read to its end");
    assert!(problem["line"].as_u64() > Some(1));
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

fn changed(bytes: &[u8], at: usize, step: usize) -> Vec<u8> {
    let mut changed = bytes.to_vec();
    changed[at] = [0xff, 0x7f, 0, b'9', b'"', b'\n'][at / step % 6];
    changed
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
        ("julia/fix-before/total_energy.code_typed_source.txt", 211),
        ("julia/profile-text/stacks-1.10.folded", 2503),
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
            project
                .write(format!("{folder}cut-{at}-{name}"), &bytes[..at])
                .write(format!("{folder}changed-{at}-{name}"), changed(&bytes, at, step));
        }
        let run =
            project.write("book.toml", "[perfsite]\nmax-pages = 50").run(&["build", "--strict"]);
        assert_eq!(run.status, 1, "{path}: {}", run.stderr);
    }
}

/// These have nothing that marks their end, so a cut is not always noticed.
#[test]
fn no_cut_or_changed_log_or_profile_panics() {
    let (project, step) = (Project::of("profile"), 101);
    let mut args = vec!["export".to_owned()];
    for path in ["gpu/nvcc/build.log", "gpu/flops-patch/sm_80.log", "profile/stacks.perf"] {
        let (bytes, name) = (std::fs::read(fixture(path)).unwrap(), path.replace('/', "-"));
        for at in (bytes.len() / 4..bytes.len()).step_by(step) {
            let names = ["cut", "changed"].map(|how| format!("{how}-{at}-{name}"));
            project.write(&names[0], &bytes[..at]).write(&names[1], changed(&bytes, at, step));
            if path.ends_with(".perf") {
                args.extend(names.map(|name| format!("--profile={name}")));
            }
        }
    }
    let run = project.run(&args.iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(run.status, 0, "{}", run.stderr);
}
