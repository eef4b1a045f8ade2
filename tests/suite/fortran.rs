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
    assert_eq!(json!([cost["routine"], cost["cause"]]), json!(["axpy", "source"]));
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
