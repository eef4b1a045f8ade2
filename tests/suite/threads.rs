//! Work that runs on threads whose stacks hold no line of the user's.

#![cfg(target_os = "linux")]

use itertools::{Itertools, iproduct};
use serde_json::json;

use crate::guide_steps::succeed;
use crate::project::Project;

#[test]
#[ignore = "needs g++ and valgrind"]
fn a_librarys_loop_on_another_thread_is_placed_at_the_lambda_that_it_holds() {
    let source = "#include <algorithm>
#include <thread>
unsigned values[100000];
int main() {
  auto step = [](unsigned x) {
    return ~x;
  };
  for (int i = 0; i < ROUNDS; i++)
    std::thread(std::transform<unsigned *, unsigned *, decltype(step)>, values, values + 100000, values, step).join();
}";
    let project = Project::new();
    project.write("app.cpp", source);
    for (rounds, out) in [(20, "../base"), (40, "site")] {
        let build = format!("g++ -O1 -pthread -DROUNDS={rounds} app.cpp -o app");
        succeed(&project, &format!("perfsite run -q --build '{build}' -o {out} -- ./app"));
    }
    let export = project.export(&["--baseline", "../base"]);
    let cost = &export.0["changes"]["costs"][0];
    assert_eq!(json!([cost["file"], cost["cause"]]), json!(["app.cpp", "work"]), "{cost:#}");
}

#[test]
#[ignore = "needs GCC and valgrind"]
fn the_line_that_starts_a_parallel_region_asks_for_all_its_threads_work() {
    let source = "float x[4000];
int main(void) {
  for (int k = 0; k < 50; k++) {
#pragma omp parallel for num_threads(4)
    for (int i = 0; i < 4000; i++)
      for (int j = 0; j < 100; j++) x[i] = x[i] * x[i] + 0.1f;
  }
}";
    let project = Project::new();
    let run = "OMP_WAIT_POLICY=passive perfsite run --build 'gcc -O2 -fopenmp app.c -o app' -- ./app";
    succeed(project.write("app.c", source), run);
    let export = project.export(&[]);
    let spot = export.one("spots", json!({ "kind": "loop", "line": 6 }));
    let [own, asked] = [spot, &spot["callers"][0]].map(|it| it["share"].as_f64().unwrap());
    assert!(asked > 0.9 * own, "{spot:#}");
}

const REGIONS: &str = "void f(float *restrict a, float *restrict b, int n) {
// above
#pragma omp parallel for
  for (int j = 0; j < n; j++)
    for (int i = 1; i < n; i++) a[j * n + i] = a[j * n + i] * 3 + 1;
#pragma omp parallel for
  for (int j = 0; j < n; j++)
    for (int i = 1; i < n; i++) b[j * n + i] = b[j * n + i - 1] * 5 + 1;
}
";

#[test]
#[ignore = "needs GCC, clang-22 and libomp-22-dev"]
fn a_regions_loop_is_followed_whatever_number_the_region_gets() {
    let added = ("// above", "_Pragma(\"omp parallel for\") for (int i = 0; i < n; i++) b[i] = i;");
    let broken = ("a[j * n + i] * 3", "a[j * n + i - 1] * 3");
    for (compiler, (edit, new_lines)) in iproduct!(["gcc", "clang-22"], [(added, vec![]), (broken, vec![5])]) {
        let project = Project::new();
        let compile = format!("perfsite collect -- {compiler} -O3 -fopenmp -c a.c");
        succeed(project.write("a.c", REGIONS), &format!("{compile}; perfsite build -o ../base"));
        succeed(project.write("a.c", REGIONS.replace(edit.0, edit.1)), &compile);
        let export = project.export(&["--baseline", "../base"]);
        let new = export.matching("findings", json!({ "change": "new" }));
        assert_eq!(new.iter().map(|it| it["line"].as_u64().unwrap()).collect_vec(), new_lines, "{compiler}");
        assert_eq!(export.0["changes"]["fixed"], json!([]), "{compiler}");
    }
}
