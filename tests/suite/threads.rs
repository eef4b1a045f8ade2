//! Work that runs on threads whose stacks hold no line of the user's.

#![cfg(target_os = "linux")]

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

#[test]
#[ignore = "needs GCC, clang-22 and libomp-22-dev"]
fn a_new_region_above_the_others_changes_none_of_their_findings() {
    let region = |body: &str| format!("#pragma omp parallel for\n  for (int i = 1; i < n; i++) {body}\n");
    let old = region("a[i] = other(a[i]);") + &region("for (int j = 1; j < n; j++) b[j] = b[j - 1] * a[i];");
    for compiler in ["gcc", "clang-22"] {
        let project = Project::new();
        for (above, then) in [(String::new(), "-o ../base"), (region("b[i] = i;"), "")] {
            let head = "float other(float);\nvoid f(float *a, float *b, int n) {";
            project.write("a.c", format!("{head}\n{above}{old}}}\n"));
            let compile = format!("{compiler} -O3 -fopenmp -c a.c");
            succeed(&project, &format!("perfsite collect -- {compile}; perfsite build {then}"));
        }
        let export = project.export(&["--baseline", "../base"]);
        assert!(!export.all("findings").is_empty());
        assert_eq!(export.matching("findings", json!({ "change": "new" })).len(), 0, "{compiler}");
        assert_eq!(export.0["changes"]["fixed"], json!([]), "{compiler}");
    }
}
