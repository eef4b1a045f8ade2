use itertools::Itertools;
use serde_json::{Value, json};

use crate::project::{Project, assert_contains, message, metrics};

fn column(kernel: &Value, field: &str) -> Value {
    kernel["arguments"].as_array().unwrap().iter().map(|argument| argument[field].clone()).collect()
}

#[test]
fn icpx_kernels_have_their_arguments_and_removals() {
    let project = Project::of("gpu/sycl-icpx");
    project.build(&[]);
    let export = project.export(&[]);
    assert_eq!(
        export
            .matching(
                "routines",
                json!({ "kind": "kernel", "target": "spir64", "file": "args.cpp" })
            )
            .len(),
        5
    );
    for (fields, count, bytes, removed) in [
        (json!({ "name": "Filter" }), 8, 80, vec![2, 3, 5]),
        (json!({ "copy": "rounded range", "page": export.page("Filter") }), 9, 88, vec![3, 4, 6]),
        (json!({ "name": "Fill<float>" }), 5, 36, vec![1, 2]),
        (json!({ "name": "Trace" }), 19, 148, vec![1, 2, 3, 5, 8, 11, 12, 16]),
        (json!({ "line": 39 }), 2, 16, vec![1]),
    ] {
        let kernel = export.one("routines", fields);
        assert_eq!(metrics(kernel, ["arguments", "argument_bytes"]), [Some(count), Some(bytes)]);
        assert_eq!(
            column(kernel, "removed")
                .as_array()
                .unwrap()
                .iter()
                .positions(|removed| removed == true)
                .collect_vec(),
            removed
        );
    }
    assert_eq!(metrics(export.routine("Filter"), ["argument_bytes_used"]), [Some(56)]);
    let stacks = project.folded(&[]);
    let accessor =
        stacks.iter().filter(|(stack, _)| stack.contains(";Filter;in;")).map(|(_, bytes)| bytes);
    assert_eq!(accessor.sum::<f64>(), 32.0);
    assert_contains(
        message(
            export.one("problems", json!({ "path": "small-sycl-spir64-unknown-unknown.optrpt" })),
        ),
        "not read",
    );
}

#[test]
fn the_spelling_of_pr_3730_is_read() {
    let export = Project::of("gpu/sycl-3730").export(&[]);
    let kernel = export.routine("Amplify");
    assert_eq!(
        column(kernel, "name"),
        json!(["struct Gain", "out", "step", "in", "in", "in", "in", "count", "lut", "smp"])
    );
    assert_eq!(column(kernel, "size"), json!([4, 8, 2, 8, 8, 8, 8, 4, 20, 8]));
    let step = json!({ "index": 2, "name": "step", "description": "decomposed struct/class", "type": "short", "size": 2, "removed": false });
    assert_eq!(kernel["arguments"][2], step);
}

#[test]
fn the_older_spelling_has_no_sizes_and_never_shows_the_wrapper() {
    let project = Project::of("gpu/sycl-before-3730");
    project.build(&[]);
    let export = project.export(&[]);
    let kernel = export.routine("Amplify");
    assert_eq!(column(kernel, "type"), json!(["struct Gain", "Compiler generated", "int"]));
    assert_eq!(column(kernel, "description"), json!(["base class", "nested pointer", ""]));
    assert_eq!(
        (column(kernel, "size"), metrics(kernel, ["argument_bytes"])),
        (json!([null, null, null]), [None])
    );
    assert!(!project.publishes("__wrapper_class"));
}

#[test]
fn a_large_argument_block_is_a_finding() {
    let project = Project::of("gpu/sycl-3730");
    assert_eq!(project.export(&[]).0["findings"], json!([]));
    let export = project
        .write("amplify.opt.yaml", project.read("amplify.opt.yaml").replace("'20'", "'2000'"))
        .export(&[]);
    assert_contains(
        message(
            export.one("findings", json!({ "rule": "large-arguments", "severity": "warning" })),
        ),
        "`lut`, with 2,000 B",
    );
}
