//! CuPy's cache as CuPy 14 wrote it, and what `collect` makes of the caches of Python's compilers.

use itertools::Itertools;
use serde_json::json;

use crate::guide_steps::{shell, succeed};
use crate::project::{Project, assert_contains, fixture, message, metrics};

const OF_TEMPLATE: &str = "cache/6224d298f667c439b9f2c4fef36d0951d743d833.cubin";

fn project() -> Project {
    Project::of("gpu-binaries/cupy")
}

#[test]
fn each_kernel_has_the_drivers_figures() {
    let project = project();
    let export = project.export(&["cache"]);
    assert_eq!((export.all("routines").len(), export.all("problems").len()), (3, 0));
    for row in project.read("driver.csv").lines().skip(1) {
        let (kernel, figures) = row.split_once(',').unwrap();
        assert_eq!(
            metrics(export.routine(kernel), ["registers", "stack_bytes", "shared_bytes"])[..],
            figures.split(',').map(|figure| figure.parse().ok()).collect_vec(),
            "{kernel}"
        );
    }
}

#[test]
fn a_kernels_source_is_the_copy_beside_its_cubin() {
    let project = project();
    let source = format!("{OF_TEMPLATE}.cu");
    assert_eq!(project.export(&["cache"]).routine("histogram<256>")["file"], source);
    project.build(&["cache"]);
    assert!(project.publishes("atomicAdd") && !project.publishes("/tmp/tmp"));
}

#[test]
fn a_source_that_was_not_saved_has_the_variable_as_its_way_out() {
    let project = project();
    std::fs::remove_file(project.path(format!("{OF_TEMPLATE}.cu"))).unwrap();
    assert!(!project.build(&["cache"]).stderr.contains("--source-root"));
    assert!(project.publishes("CuPy did not save it") && !project.publishes("/tmp/tmp"));
}

#[test]
fn a_file_that_is_cut_or_has_another_layout_is_a_problem_and_keeps_the_rest() {
    let project = project();
    let whole = std::fs::read(project.path(OF_TEMPLATE)).unwrap();
    let other_layout = [&whole[..40], b"\x93CUPY2", &whole[46..]].concat();
    let cuts = [44, 60, 100, 5000].map(|length| (&whole[..length], "cut short"));
    for (bytes, cause) in cuts.into_iter().chain([(&other_layout[..], "does not know")]) {
        let export = project.write(OF_TEMPLATE, bytes).export(&["cache"]);
        assert_contains(message(export.one("problems", json!({ "path": OF_TEMPLATE }))), cause);
        assert_eq!(export.all("routines"), [export.routine("reverse").clone()]);
    }
}

#[test]
#[ignore = "needs nvdisasm"]
fn collect_saves_the_code() {
    let project = project();
    succeed(&project, "perfsite collect -- true");
    let export = project.export(&["cache"]);
    assert!(export.all("routines").iter().all(|kernel| kernel["code"][0]["language"] == "sass"));
}

/// The command does what torch.compile does: it compiles a launcher in a temporary folder, and leaves a
/// kernel in a folder with the user's name.
#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn collect_finds_torchs_cache_without_a_users_name_and_does_not_miss_the_launcher() {
    let project = Project::new();
    let kernel = std::fs::read(fixture("gpu-binaries/driver-calls/calls.cubin"));
    project.write("../kernel", kernel.unwrap()).write(
        "train.sh",
        "mkdir $TMPDIR/launcher; cd $TMPDIR/launcher; echo 'int launch(int x) { return x; }' > main.c
        gcc -O3 -c main.c; cd ..; rm -r launcher
        [ -z \"$1\" ] || { mkdir torchinductor_user; cp ../kernel torchinductor_user/k.cubin; }",
    );
    let said = |argument: &str| {
        let setup = "mkdir -p ../tmp; export TMPDIR=$PWD/../tmp; unset USER";
        let line = format!("{setup}; perfsite collect -- sh train.sh {argument} 2>&1");
        String::from_utf8(shell(&project, &line, &[]).stdout).unwrap()
    };
    assert_contains(said(""), "compiled in a temporary folder");
    let with_kernel = said("kernel");
    assert_contains(&with_kernel, "torchinductor_user --open");
    assert!(!with_kernel.contains("temporary folder"), "{with_kernel}");
}
