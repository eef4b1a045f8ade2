//! LLVM's bitstream format. Each fixture has a YAML twin from the same compile.

use std::fs;

use serde_json::{Value, json};

use crate::project::{Export, Project, assert_contains, fixture, message, missed_loop};

const YAML: &str = "signal.opt.yaml";
const BITSTREAM: &str = "signal.opt.bitstream";
const DSYM: &str = "libsignal.dylib.dSYM";

/// The offsets of the top-level blocks, whose second word is their length.
fn blocks(file: &[u8]) -> Vec<usize> {
    let next = |at: &usize| {
        let words = u32::from_le_bytes(file[at + 4..at + 8].try_into().unwrap());
        Some(at + 8 + 4 * words as usize).filter(|next| *next < file.len())
    };
    std::iter::successors(Some(4), next).collect()
}

/// All that is shown of the functions: their numbers, findings, inlining and counted remarks.
fn shown(project: &Project, inputs: &[&str]) -> impl PartialEq + std::fmt::Debug + use<> {
    project.build(inputs);
    let export = project.export(inputs);
    let remarks = project.select(export.source_page("signal.c"), "main");
    assert_contains(remarks.concat(), "clampf");
    (export.0["routines"].clone(), export.0["findings"].clone(), project.folded(inputs), remarks)
}

#[test]
fn records_are_counted_as_written() {
    for (case, input, counts) in [
        ("llvm/clang22", BITSTREAM, [72, 7, 17, 47]),
        ("llvm/clang19", BITSTREAM, [59, 4, 13, 42]),
        ("llvm/clang19", DSYM, [46, 4, 10, 32]),
    ] {
        let export = Project::of(case).export(&[input, "--strict"]);
        let read = export.one("inputs", json!({ "format": "llvm-bitstream" }));
        let kinds = &read["by_kind"];
        let found = [&read["records"], &kinds["Passed"], &kinds["Missed"], &kinds["Analysis"]];
        assert_eq!(found.map(Value::as_u64), counts.map(Some), "{case} {input}");
    }
}

#[test]
fn both_container_versions_give_what_yaml_gives() {
    for case in ["llvm/clang19", "llvm/clang22"] {
        let project = Project::of(case);
        assert_eq!(shown(&project, &[BITSTREAM]), shown(&project, &[YAML]), "{case}");
    }
}

#[test]
fn one_compile_in_several_formats_counts_once() {
    for case in ["llvm/clang19", "llvm/clang22"] {
        let project = Project::of(case);
        assert_eq!(shown(&project, &[]), shown(&project, &[YAML]), "{case}");
        let export = project.export(&[]);
        assert_contains(
            export.one("inputs", json!({ "path": YAML }))["note"].to_string(),
            "5 functions",
        );
    }
}

#[test]
fn another_compile_in_another_format_is_kept() {
    let project = Project::of("llvm/clang22");
    project.write(YAML, fs::read(fixture("llvm/clang14/signal.opt.yaml")).unwrap());
    assert_eq!(project.export(&[]).matching("routines", json!({ "name": "gain" })).len(), 2);
}

#[test]
fn a_dsym_alone_has_its_reasons_and_inlining_in_order() {
    let project = Project::of("llvm/clang19");
    assert_eq!(project.folded(&[DSYM]), project.folded(&[YAML]));
    let export = project.export(&[DSYM]);
    for (line, reason) in [(13, "unsafe dependent memory"), (25, "report")] {
        let finding =
            export.one("findings", json!({ "rule": "loop-not-vectorized", "line": line }));
        assert_contains(message(finding), reason);
    }
}

#[test]
fn a_universal_object_has_a_table_for_each_architecture() {
    let project = Project::of("llvm/clang19");
    let object = fs::read(project.path("signal.o")).unwrap();
    let replaced = |bytes: &[u8], from: &str, to: &str| {
        let mut bytes = bytes.to_vec();
        for at in memchr::memmem::find_iter(&bytes.clone(), from) {
            bytes[at..at + to.len()].copy_from_slice(to.as_bytes());
        }
        bytes
    };
    let arm = replaced(&object, "signal.opt.", "si-arm.opt.");
    let x86 = replaced(&replaced(&object, "signal.opt.", "si-x86.opt."), "energy", "vigour");
    project.write("si.o", [arm, x86].concat());
    for (name, function) in [("si-arm.opt.bitstream", "energy"), ("si-x86.opt.bitstream", "vigour")]
    {
        project.write(name, fs::read(project.path(BITSTREAM)).unwrap());
        project.export(&[name, "--strict"]).routine(function);
    }
}

/// Exports some bytes as `signal.opt.bitstream`, beside a record that keeps the run going.
fn export_of(case: &str, change: impl FnOnce(&Project, &mut Vec<u8>)) -> Export {
    let project = Project::of(case);
    let mut bytes = fs::read(project.path(BITSTREAM)).unwrap();
    change(&project, &mut bytes);
    project.write(BITSTREAM, bytes).write("a.opt.yaml", missed_loop("a.c:1:1", "f"));
    project.export(&[BITSTREAM, "a.opt.yaml"])
}

fn records(export: &Export) -> &Value {
    &export.one("inputs", json!({ "path": BITSTREAM }))["records"]
}

#[test]
fn version_0_without_its_object_names_the_flag_that_helps() {
    let export =
        export_of("llvm/clang19", |project, _| fs::remove_file(project.path("signal.o")).unwrap());
    let problem = export.one("problems", json!({ "path": BITSTREAM, "kind": "skipped" }));
    assert_contains(message(problem), "-fsave-optimization-record=yaml");
}

#[test]
fn a_later_container_version_is_not_guessed_at() {
    // The version follows a 3-bit id at the start of the second block.
    let export = export_of("llvm/clang22", |_, bytes| {
        let at = blocks(bytes)[1] + 8;
        bytes[at] ^= 3 << 3;
    });
    assert_contains(message(export.one("problems", json!({ "kind": "skipped" }))), "version 2");
}

#[test]
fn an_empty_file_is_normal() {
    let export = export_of("llvm/clang22", |_, bytes| bytes.clear());
    assert_eq!((records(&export), export.all("problems")), (&json!(0), &[][..]));
}

#[test]
fn a_cut_file_keeps_its_whole_records_if_their_strings_survive() {
    for (case, words) in [("llvm/clang19", "cut short"), ("llvm/clang22", "string table")] {
        let mut cut = 0;
        let export = export_of(case, |_, bytes| {
            cut = blocks(bytes)[2 + 20];
            bytes.truncate(cut + 10);
        });
        let problem = message(export.one("problems", json!({ "kind": "damaged" })));
        assert_contains(problem, &format!("byte {cut}: "));
        assert_contains(problem, words);
        if case == "llvm/clang19" {
            assert_eq!(records(&export), 20);
        }
    }
}

#[test]
fn damage_to_one_record_loses_no_other() {
    // Its header, a length past the end of the file, a length inside the file, and its content.
    for (offset, byte) in [(0, 0xff), (7, 0x7f), (5, 0x01), (8, 0xff)] {
        let mut start = 0;
        let export = export_of("llvm/clang22", |_, bytes| {
            start = blocks(bytes)[2 + 5];
            bytes[start + offset] = byte;
        });
        assert_eq!(records(&export), 71, "{offset}");
        let problem = export.one("problems", json!({ "kind": "damaged" }));
        assert_contains(message(problem), &format!("byte {start}: "));
    }
}
