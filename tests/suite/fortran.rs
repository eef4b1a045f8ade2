//! Runs of Fortran, which has symbols of its own and no grammar here.

#![cfg(target_os = "linux")]

use serde_json::json;

use crate::guide_steps::succeed;
use crate::project::{Export, Project, assert_contains, message};

const KERNEL: &str = "module kernels
contains
  subroutine axpy(n, x, y)
    integer, intent(in) :: n
    real, intent(in) :: x(n)
    real, intent(inout) :: y(n)
    y = y * 0.5 + x
  end subroutine
end module
";
const MAIN: &str = "program heat
  use kernels
  real :: x(2000), y(2000)
  x = 1.5; y = 2
  do k = 1, 3000
    call axpy(2000, x, y)
    !$omp parallel do
    do i = 1, 2000
      x(i) = x(i) * y(i)
    end do
  end do
  print *, y(3)
end program
";

/// The export of a run with `kernel` and `flags[1]`, against one with the usual kernel and `flags[0]`.
fn compared(kernel: &str, flags: [&str; 2]) -> Export {
    let project = Project::new();
    project.write("main.f90", MAIN);
    for (text, flags, out) in [(KERNEL, flags[0], "../base"), (kernel, flags[1], "site")] {
        let build = format!("gfortran -O3 {flags} kernel.f90 main.f90 -o app");
        let run = format!("OMP_NUM_THREADS=1 perfsite run -q --build '{build}' -o {out} -- ./app");
        succeed(project.write("kernel.f90", text), &run);
    }
    project.export(&["--baseline", "../base"])
}

#[test]
#[ignore = "needs gfortran and valgrind"]
fn an_edit_is_a_cause_and_the_main_program_has_its_name() {
    let export = compared(&KERNEL.replace("0.5 + x", "0.5 + x * x * x * x * y"), ["", ""]);
    let cost = &export.0["changes"]["costs"][0];
    assert_eq!(json!([cost["routine"], cost["cause"]]), json!(["kernels::axpy", "source"]));
    let of_main = export.matching("spots", json!({ "kind": "loop", "file": "main.f90" }));
    assert_eq!(of_main[0]["title"], "Loop in `heat`");
}

#[test]
#[ignore = "needs gfortran and valgrind"]
fn the_copy_of_a_loop_for_odd_strides_is_no_finding() {
    let export = compared(&KERNEL.replace("(n)\n", "(:)\n"), ["", ""]);
    assert_contains(export.one("spots", json!({ "line": 7 }))["verdict"].to_string(), "16 bytes");
    let of_kernel = json!({ "rule": "loop-not-vectorized", "file": "kernel.f90" });
    assert_eq!(export.matching("findings", of_kernel).len(), 0);
}

#[test]
#[ignore = "needs gfortran and valgrind"]
fn a_parallel_region_is_part_of_its_program() {
    let export = compared(KERNEL, ["-fopenmp", ""]);
    let costs = export.0["changes"]["costs"].as_array().unwrap();
    assert!(costs.iter().any(|cost| cost["routine"] == "heat"), "{costs:#?}");
    assert!(costs.iter().all(|cost| !message(cost).contains("no longer runs")), "{costs:#?}");
}

/// The status of a check of `after` against `before`, and the lines of its findings that are new or fixed.
fn check(before: &[(&str, &str)], after: &[(&str, &str)], flags: [&str; 2]) -> (i32, Vec<String>) {
    let project = Project::new();
    for (files, flags, then) in
        [(before, flags[0], "perfsite build -o ../base; rm *"), (after, flags[1], "")]
    {
        files.iter().for_each(|(name, text)| _ = project.write(name, text));
        project.write("kept.f90", "subroutine kept(x)\n  x = x + 42\nend\n");
        succeed(
            &project,
            &format!("perfsite collect -- sh -c 'gfortran -O3 {flags} -c *.f90'; {then}"),
        );
    }
    let run = project.run(&["check", "--baseline", "../base"]);
    let changed = run.stdout.lines().filter(|it| it.contains(": new ") || it.contains(": fixed:"));
    (run.status, changed.map(str::to_owned).collect())
}

/// Its loop is refused, since the order of a product matters.
const PRODUCT: &str =
    "subroutine prod(n, x, s)\n  real x(n)\n  do i = 1, n\n    s = s * x(i)\n  end do\nend\n";

#[test]
#[ignore = "needs gfortran"]
fn a_finding_follows_its_procedure_into_other_files_and_modules() {
    let whole = format!("{KERNEL}{PRODUCT}");
    let (joined, split) = ([("all.f90", &*whole)], [("a.f90", KERNEL), ("b.f90", PRODUCT)]);
    assert_eq!(check(&joined, &split, ["", ""]), (0, vec![]));
    assert_eq!(check(&split, &joined, ["", ""]), (0, vec![]));
    let module = |name: &str| format!("module {name}\ncontains\n{PRODUCT}end module\n");
    assert_eq!(
        check(&[("a.f90", &module("a"))], &[("b.f90", &module("b"))], ["", ""]),
        (0, vec![])
    );

    // The same edit in another module's file is other code, whose procedure only has the same name.
    let scalar = KERNEL
        .replace("kernels", "solver")
        .replace("y = y * 0.5 + x", "do i = 2, n; y(i) = y(i - 1) + x(i); end do");
    for (file, is_a_loss) in [("a.f90", true), ("b.f90", false)] {
        let (_, changed) = check(&[("a.f90", KERNEL)], &[(file, &scalar)], ["", ""]);
        assert_eq!(changed.concat().contains("It was vectorized"), is_a_loss, "{changed:?}");
    }
}

#[test]
#[ignore = "needs gfortran"]
fn a_loop_that_gcc_wrote_or_replaced_is_no_finding() {
    let sum = |directive: &str| {
        format!(
            "subroutine f(n, x, s)\n  real(8) x(n), s\n  {directive}\n  do i = 1, n\n    s = s + x(i)\n  end do\nend\n"
        )
    };
    let nest = |shape: &str, value: &str| {
        format!(
            "subroutine f(m, n, k, y)\n  real(8) y({shape})\n  do j = 1, n\n    do i = 1, m\n      y(i, j) = {value}\n    end do\n  end do\nend\n"
        )
    };
    for source in [
        sum("!$omp simd reduction(+:s)"),
        sum("!$omp parallel do simd reduction(+:s)"),
        nest("k, *", "0"),
        nest(":, :", "y(i, j) + 1"),
        "real(8) function f(x)\n  real(8), value :: x\n  !$omp declare simd\n  f = x * x + 1\nend\n".to_owned(),
    ] {
        assert_eq!(check(&[], &[("a.f90", &source)], ["-fopenmp"; 2]), (0, vec![]), "{source}");
    }
}

#[test]
#[ignore = "needs gfortran"]
fn an_inner_loop_that_is_no_longer_a_memset_is_new() {
    let nest = |more: &str| {
        format!(
            "subroutine f(m, n, k, y)\n  real(8) y(k, *)\n  do j = 1, n\n    do i = 1, m\n      y(i, j) = 0{more}\n    end do\n  end do\nend\n"
        )
    };
    let (_, changed) =
        check(&[("a.f90", &nest(""))], &[("a.f90", &nest("; call g(i + 0)"))], ["", ""]);
    assert_contains(changed.concat(), "a.f90:4:");
}
