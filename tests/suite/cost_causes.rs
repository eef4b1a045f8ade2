//! Why a run got slower, with real compilers and valgrind. Each edit is made to have one cause.

#![cfg(target_os = "linux")]

use serde_json::{Value, json};

use crate::guide_steps::succeed;
use crate::project::{Project, assert_contains, message};

const COMPILERS: [&str; 2] = ["clang-22 -O2", "gcc -O3"];

const PROGRAM: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define N 1024
static int a[N], b[N];
static float f[N], g[N];
static inline int clamp(int v) { return v < -9999 ? -9999 : v > 9999 ? 9999 : v; }
__attribute__((noinline)) void blur(float *restrict out, const float *restrict in, int n) {
  for (int i = 1; i < n - 1; i++) { out[i] = 0.25f * (in[i - 1] + in[i + 1]) + 0.5f * in[i]; } // blur
}
static inline unsigned hash(const int *p, int n) {
  unsigned h = 0;
  for (int i = 0; i < n; i++) // hash
    h = h * 31 + clamp(p[i] ^ h); // clamp
  return h;
}
static int compare(const void *x, const void *y) { return *(int *)x - *(int *)y; }
static int median(void) {
  memcpy(b, a, sizeof a);
  qsort(b, N, sizeof(int), compare); // qsort
  return b[N / 2];
}
int main(int one, char **words) {
  unsigned sum = 0;
  for (int i = 0; i < N; i++) f[i] = a[i] = rand() % 1000;
  for (int r = 0; r < 1000; r++) blur(g, f, N - one);
  for (int r = 0; r < 300; r++) sum += hash(a, N - r); // hashes
  for (int r = 0; r < 6 * one; r++) sum += median(); // medians
  printf("%u %f\n", sum, g[7]);
}
"#;

fn line(comment: &str) -> usize {
    1 + PROGRAM.lines().position(|line| line.ends_with(&format!("// {comment}"))).unwrap()
}

struct Pair {
    project: Project,
    compiler: &'static str,
    source: &'static str,
}

impl Pair {
    fn new(compiler: &'static str, source: &'static str) -> Self {
        let pair = Pair { project: Project::new(), compiler, source };
        pair.measure(&[], "-o ../base");
        pair
    }

    fn measure(&self, edits: &[(&str, &str)], flags: &str) {
        let edited = edits.iter().fold(self.source.to_owned(), |text, (old, new)| {
            assert_contains(&text, old);
            text.replace(old, new)
        });
        let file = if self.compiler.contains("++") { "app.cpp" } else { "app.c" };
        let run =
            format!("perfsite run -q --build '{} {file} -o app' {flags} -- ./app", self.compiler);
        succeed(self.project.write(file, edited), &run);
    }

    /// The export's `changes.costs`, and the status of the check.
    fn after(&self, edits: &[(&str, &str)]) -> (Value, i32) {
        self.measure(edits, "--baseline ../base");
        crate::links::check_site(&self.project.path("site"));
        let costs = self.project.export(&["--baseline", "../base"]).0["changes"]["costs"].take();
        (costs, self.project.run(&["check", "--baseline", "../base"]).status)
    }

    #[track_caller]
    fn expect(&self, edits: &[(&str, &str)], routine: &str, line: usize, cause: &str) -> Value {
        let (mut costs, status) = self.after(edits);
        let found = json!([costs[0]["routine"], costs[0]["line"], costs[0]["cause"], status]);
        assert_eq!(found, json!([routine, line, cause, 1]), "{}: {costs:#}", self.compiler);
        costs[0].take()
    }
}

#[test]
#[ignore = "needs clang-22, GCC and valgrind"]
fn each_edit_gets_its_place_and_its_cause() {
    for pair in COMPILERS.map(|compiler| Pair::new(compiler, PROGRAM)) {
        let outlined = [("static inline int clamp", "__attribute__((noinline)) int clamp")];
        let cost = pair.expect(&outlined, "hash", line("clamp"), "inlining");
        assert_eq!(cost["callee"], "clamp");
        // 300 calls of `hash`, on 1,024 down to 725 numbers.
        assert_contains(message(&cost), "adds 262,350 calls");
        assert_contains(
            pair.project.select("changes.html", ".diff .come").concat(),
            "call    clamp",
        );

        let cost = pair.expect(
            &[("{ out[i] =", "{ if (in[i] < 0) break; out[i] =")],
            "blur",
            line("blur"),
            "vectorization",
        );
        assert_contains(message(&cost), "not vectorized");
        assert_contains(pair.project.select("changes.html", ".diff .gone").concat(), "mulps");

        let cost = pair.expect(&[("r < 300", "r < 600")], "hash", line("hash"), "work");
        assert_eq!(cost["asked_at"]["line"], line("hashes"));
        let cost = pair.expect(&[("6 * one", "30 * one")], "median", line("qsort"), "work");
        assert_eq!(cost["asked_at"]["line"], line("medians"));

        pair.expect(
            &[("h * 31 +", "h * 31 + h % (i + 3) + (h >> 3) * i +")],
            "hash",
            line("hash"),
            "source",
        );
    }
}

#[test]
#[ignore = "needs clang-22, GCC and valgrind"]
fn cost_that_only_moved_is_no_change() {
    for pair in COMPILERS.map(|compiler| Pair::new(compiler, PROGRAM)) {
        for edits in [
            &[("static inline unsigned hash", "__attribute__((noinline)) unsigned hash")][..],
            &[
                ("hash(", "digest("),
                ("clamp(", "limit("),
                ("#define N", "// Moves each line.\n\n#define N"),
            ],
            &[
                ("qsort(b, N, sizeof(int), compare);", "sort();"),
                (
                    "static int median",
                    "__attribute__((noinline)) void sort(void) { qsort(b, N, sizeof(int), compare); }\nstatic int median",
                ),
            ],
        ] {
            assert_eq!(pair.after(edits), (json!([]), 0), "{}: {edits:?}", pair.compiler);
        }
    }
}

/// With `HELD`, the compiler may keep no value in these registers across the statement.
const SUMS: &str = r#"#define HELD
__attribute__((noinline)) long mix(const long *p, int n) {
  long a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8;
  for (int i = 0; i < n; i++) {
    a += p[i] ^ h; b ^= a; c += b; d ^= c; e += d; f ^= e; g += f; h ^= g;
    HELD;
  }
  return a + b + c + d + e + f + g + h;
}
long numbers[1000];
int main(int one, char **words) {
  long sum = 0;
  for (int r = 0; r < 300; r++) numbers[r] = r, sum += mix(numbers, 999 + one);
  return sum == 1;
}
"#;

#[test]
#[ignore = "needs clang-22, GCC and valgrind"]
fn a_loop_that_has_too_few_registers_has_new_spills() {
    let held = r#"#define HELD __asm__ volatile("" ::: "rbx", "rcx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15")"#;
    for pair in COMPILERS.map(|compiler| Pair::new(compiler, SUMS)) {
        pair.expect(&[("#define HELD", held)], "mix", 4, "spills");
    }
}

/// Each function has a vectorized loop. One runs once, and the other never.
const RARE_LOOPS: &str = r#"float values[64];
volatile unsigned sink;
__attribute__((noinline)) void once(int n) {
  for (int i = 0; i < n; i++) { /* once */ values[i] += 1; }
}
__attribute__((noinline)) void never(int n) {
  for (int i = 0; i < n; i++) { /* never */ values[i] *= 2; }
}
int main(int one, char **words) {
  once(63 + one);
  if (one > 5) never(one);
  for (int i = 0; i < 1000000; i++) sink = i;
}
"#;

#[test]
#[ignore = "needs clang-22 and valgrind"]
fn a_new_finding_fails_unless_its_code_ran_and_got_no_costlier() {
    let pair = Pair::new(COMPILERS[0], RARE_LOOPS);
    assert_eq!(pair.after(&[("/* once */", "sink = i;")]).1, 0);
    let said = pair.project.run(&["check", "--baseline", "../base"]).stdout;
    assert_contains(&said, "The loop in `once` is not vectorized");
    assert_contains(&said, "Passed: 1 new finding in code that got no costlier");
    assert_eq!(pair.after(&[("/* never */", "sink = i;")]).1, 1);
}

#[test]
#[ignore = "needs GCC and valgrind"]
fn a_workload_is_known_by_its_words_and_its_input_and_not_by_its_folder() {
    let pair = Pair::new(COMPILERS[1], RARE_LOOPS);
    succeed(&pair.project, "perfsite run -q -o ../base -- ./app small/in");
    for (workload, is_compared) in [
        ("$PWD/app $PWD/small/in", true),
        ("./app large/in", false),
        ("./app small/in < app.c", false),
    ] {
        succeed(&pair.project, &format!("perfsite run -q -- {workload}"));
        let changes = pair.project.export(&["--baseline", "../base"]).0["changes"].take();
        assert_eq!(changes["costs"].is_array(), is_compared, "{workload}: {changes:#}");
    }
}

#[test]
#[ignore = "needs GCC and valgrind"]
fn each_of_several_workloads_is_compared_by_itself() {
    let pair = Pair::new(COMPILERS[1], PROGRAM);
    let second = "perfsite run -q --name second -o ../site -- ./app 2 3";
    succeed(&pair.project, &format!("{second}; perfsite build -q -o ../base"));
    pair.measure(&[("6 * one", "6 * one * one")], "");
    succeed(&pair.project, second);
    let costs = pair.project.export(&["--baseline", "../base"]).0["changes"]["costs"].take();
    assert_eq!([&costs[0]["routine"], &costs[0]["cause"]], ["median", "work"]);
    assert!(costs.as_array().unwrap().iter().all(|cost| cost["workload"] == "second"), "{costs:#}");
}

#[test]
#[ignore = "needs clang-22, GCC and valgrind"]
fn code_that_a_link_only_moved_is_identical() {
    for pair in COMPILERS.map(|compiler| Pair::new(compiler, PROGRAM)) {
        let is_identical = |edit: (&str, &str)| {
            pair.measure(&[edit], "--baseline ../base");
            let export = pair.project.export(&["--baseline", "../base"]);
            // GCC runs a clone, and keeps the original too.
            let copies = export.matching("routines", json!({ "name": "blur" }));
            let ran = copies.iter().find(|it| it["identical_code"].is_boolean()).unwrap();
            let said = pair.project.select(ran["page"].as_str().unwrap(), "#changes").concat();
            let exported = &ran["identical_code"];
            assert_eq!(*exported, said.contains("machine code is identical"), "{said}");
            *exported == true
        };
        let moved = "float more(float x) { return x * 3.5f + puts(\"more\"); }\n#define N";
        assert!(is_identical(("#define N", moved)), "{}", pair.compiler);
        assert!(!is_identical(("0.25f", "0.125f")), "{}", pair.compiler);
        assert!(!is_identical(("in[i - 1] +", "in[i - 1] -")), "{}", pair.compiler);
    }
}

const RECORDS: &str = r#"#include <string>
#include <vector>
struct Record { std::string name; std::vector<int> values; };
typedef float real;
real numbers[4096];
__attribute__((noinline)) long total(const std::vector<Record> &records) {
  long sum = 0;
  for (const auto &record : records) sum += record.values[0] + record.name.size();
  return sum;
}
__attribute__((noinline)) void scale(int n) {
  for (int i = 0; i < n; i++) numbers[i] = numbers[i] * 2 + 1;
}
int main(int one, char **words) {
  std::vector<Record> records(500, {std::string(30, 'a'), {1, 2, 3}});
  long sum = 0;
  for (int r = 0; r < 100; r++) records[r].values[0] = r, sum += total(records), scale(4095 + one);
  return sum == 1;
}
"#;

#[test]
#[ignore = "needs clang-22, GCC and valgrind"]
fn a_copy_is_blamed_on_the_code_that_makes_it_and_a_wider_type_is_not_the_same_code() {
    for pair in ["clang++-22 -O2", "g++ -O3"].map(|compiler| Pair::new(compiler, RECORDS)) {
        let (costs, _) = pair.after(&[("const auto &record", "auto record")]);
        assert_eq!([&costs[0]["routine"], &costs[0]["cause"]], ["total", "source"], "{costs:#}");
        assert!(!costs.to_string().contains("Record` was edited"), "{costs:#}");

        let (costs, _) = pair.after(&[("typedef float", "typedef double")]);
        assert_eq!([&costs[0]["routine"], &costs[0]["cause"]], ["scale", "other"], "{costs:#}");
    }
}

const TWO_CALLERS: &str = r#"#define N 1
volatile unsigned long sink;
volatile int one = 1;
__attribute__((noinline)) void work(int n) {
  for (int i = 0; i < n; i++) sink = sink * 79 + 1;
}
int main(void) {
  work(N * 3000000 * one);
  for (int i = 0; i < N * 1000; i++) work(one);
}
"#;

#[test]
#[ignore = "needs GCC and valgrind"]
fn many_cheap_calls_are_not_blamed_for_a_costly_one() {
    let cost = Pair::new("gcc -O2", TWO_CALLERS).expect(&[("N 1\n", "N 2\n")], "work", 5, "work");
    assert_contains(message(&cost), "runs more often: it went from 3.0 M to 6.0 M iterations");
}

const SHARED_LINE: &str = r#"#include <string.h>
#include <strings.h>
char x[32] = "abcdefghijklmnopq", y[32] = "abcdefghijklmnopr";
volatile int length = 20;
static inline int is_same(void) {
  return strncmp(x, y, length) == 0;
}
__attribute__((noinline)) int often(void) { return is_same() + 1; }
__attribute__((noinline)) int seldom(void) { return is_same() + 2; }
int main(void) {
  long sum = 0;
  for (int i = 0; i < 300000; i++) sum += often();
  for (int i = 0; i < 100000; i++) sum += seldom();
  return sum == 1;
}
"#;

#[test]
#[ignore = "needs GCC and valgrind"]
fn another_library_function_is_an_edit_and_each_inlined_copy_has_its_own_calls() {
    let (costs, _) = Pair::new("gcc -O2", SHARED_LINE).after(&[("strncmp", "strncasecmp")]);
    for (rank, calls) in ["`often` went from 0 to 300,000", "`seldom` went from 0 to 100,000"]
        .into_iter()
        .enumerate()
    {
        assert_eq!(json!([costs[rank]["line"], costs[rank]["cause"]]), json!([6, "source"]));
        assert_contains(message(&costs[rank]), calls);
    }
}

const WIDENING_SUM: &str = r#"#define WIDE __attribute__((target("avx2")))
unsigned char bytes[1500];
volatile unsigned long count = 1500, sink;
WIDE __attribute__((noinline)) unsigned long sum(unsigned long n) {
  unsigned long total = 0;
  for (unsigned long i = 0; i != n; i++) total += bytes[i] < 128 ? bytes[i] : 255U - bytes[i];
  return total;
}
int main(void) {
  for (int i = 0; i < 2000; i++) sink = sum(count);
}
"#;

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs clang-22, valgrind and AVX2"]
fn wide_code_that_also_has_narrow_instructions_can_get_narrower() {
    let pair = Pair::new("clang-22 -O2", WIDENING_SUM);
    let cost = pair.expect(&[("avx2", "sse2")], "sum", 6, "vectorization");
    assert_contains(message(&cost), "narrower vectors, of 16 bytes in place of 32");
}

const INSTANCES: &str = r#"typedef int Element;
Element few[4000];
long many[4000];
volatile long sink;
template <class T> __attribute__((noinline)) T sum(const T *values, int n) {
  T total = 0;
  for (int i = 0; i < n; i++) total += values[i];
  return total;
}
int main(int one, char **) {
  for (int i = 0; i < 400; i++) few[i]++, many[i]++, sink = sum(few, 4000 * one) + sum(many, 4000 * one);
}
"#;

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs clang-22 and valgrind"]
fn the_earlier_verdict_is_that_of_the_instance_that_changed() {
    let pair = Pair::new("clang++-22 -O2", INSTANCES);
    let cost = pair.expect(&[("typedef int", "typedef float")], "sum", 7, "vectorization");
    // 16 bytes hold four `int`, and two `long`.
    assert_contains(message(&cost), "verdict was: vectorized 4 ×");
}

const BY_VALUE: &str = r#"#include <vector>
struct Mesh {
  std::vector<int> points, faces;
  __attribute__((noinline)) Mesh(int size) : points(size, 1), faces(size, 2) {}
};
__attribute__((noinline)) long area(const Mesh &mesh, int face) {
  return mesh.points[mesh.faces[face]];
}
int main(int one, char **words) {
  Mesh mesh(2000 * one);
  long sum = 0;
  for (int face = 0; face < 2000; face++)
    sum += area(mesh, face);
  return sum == 1;
}
"#;

#[test]
#[ignore = "needs clang-22, GCC and valgrind"]
fn an_argument_that_is_now_copied_is_blamed_on_its_call_and_its_function() {
    for pair in ["clang++-22 -O2", "g++ -O2"].map(|compiler| Pair::new(compiler, BY_VALUE)) {
        let change = pair.expect(&[("const Mesh &mesh", "Mesh mesh")], "main", 13, "source");
        assert_contains(message(&change), "`area` was edited");
        assert!(!message(&change).contains("Mesh` was edited"), "{change:#}");
    }
}

const COUNTER: &str = r#"#include <pthread.h>
pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
int count;
__attribute__((noinline)) int next(int step) {
  int now = count += step;
  return now;
}
int main(int one, char **words) {
  for (int i = 0; i < 70000; i++) next(one);
  return count == 1;
}
"#;

#[test]
#[ignore = "needs clang-22, GCC and valgrind"]
fn a_new_lock_is_named_and_its_calls_count_once() {
    let locked =
        "pthread_mutex_lock(&mutex); int now = count += step; pthread_mutex_unlock(&mutex);";
    for pair in COMPILERS.map(|compiler| Pair::new(compiler, COUNTER)) {
        let (costs, _) = pair.after(&[("int now = count += step;", locked)]);
        assert_contains(message(&costs[0]), "Most of the change is in `pthread_mutex_");

        // callgrind adds the jump in a shared library's stub to the call that goes through it.
        let shown = pair.project.run(&["show", "next", "--baseline", "../base"]).stdout;
        let call = shown.lines().rfind(|line| line.ends_with(" pthread_mutex_lock"));
        assert_contains(call.unwrap_or(&shown), " 70,000 + call");
    }
}

/// The export's `changes.costs`, once `new` has replaced `old` in a crate's only file.
fn costs_of_rust_edit(source: &str, old: &str, new: &str) -> Value {
    let project = Project::new();
    project.write("Cargo.toml", "[package]\nname = \"app\"\nedition = \"2021\"\n");
    for (text, flags) in [(old, "-o ../base"), (new, "")] {
        let run = format!("unset CARGO_TARGET_DIR; perfsite run -q {flags} -- cargo run --release");
        succeed(project.write("src/main.rs", source.replace(old, text)), &run);
    }
    project.export(&["--baseline", "../base"]).0["changes"]["costs"].take()
}

#[test]
#[ignore = "needs Cargo and valgrind"]
fn another_container_is_an_edit_although_the_old_one_used_vectors() {
    let source = "fn main() {
    let mut counts = std::collections::HashMap::new();
    let words: Vec<String> = (0..5000).map(|number| format!(\"word{number}\")).collect();
    for word in words.iter().cycle().take(200_000) {
        *counts.entry(word.as_str()).or_insert(0) += 1;
    }
    println!(\"{}\", counts.len());
}
";
    let costs = costs_of_rust_edit(source, "HashMap", "BTreeMap");
    assert_eq!(costs[0]["cause"], "source", "{costs:#}");
}

const GRID: &str = r#"#define N 200
static double a[N][N], b[N][N];
void smooth(void) {
#pragma omp parallel for
  for (int i = 1; i < N - 1; i++)
    for (int j = 1; j < N - 1; j++)
      b[i][j] = 0.25 * (a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1]);
}
int main(void) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++)
      a[i][j] = i + j;
  for (int r = 0; r < 60; r++) { smooth(); a[9][9] = b[r][r]; }
  return b[7][7] == 1;
}
"#;

#[test]
#[ignore = "needs clang-22, GCC and valgrind"]
fn a_vectorized_loop_without_its_own_line_is_not_taken_for_its_neighbour() {
    for pair in COMPILERS.map(|compiler| Pair::new(compiler, GRID)) {
        let cost = pair.expect(&[("r < 60", "r < 90")], "smooth", 6, "work");
        assert_eq!(cost["asked_at"]["line"], 13, "{cost:#}");
    }
}

const SCANNER: &str = r#"#include <vector>
struct List {
  std::vector<int> items = std::vector<int>(4000, 7);
  int count() const { return static_cast<int>(items.size()); }
};
__attribute__((noinline)) bool fails(List &list, int i) { return ++list.items[i] == 0; }
__attribute__((noinline)) void scan(List &list) {
  for (int i = 0; i < list.count(); i++) {
    if (fails(list, i)) { list.items.clear(); break; }
    if (list.items[i] == 5) list.items.pop_back();
  }
}
int main() {
  List list;
  for (int r = 0; r < 300; r++) scan(list);
}
"#;

#[test]
#[ignore = "needs GCC and valgrind"]
fn a_loop_is_not_placed_in_a_helper_that_it_inlines() {
    // GCC puts its verdict on the loop at the line of `count`.
    let pair = Pair::new("g++ -O2 -g", SCANNER);
    pair.expect(&[("r < 300", "r < 600")], "scan", 8, "work");
    let export = pair.project.export(&[]);
    let finding = export.one("findings", json!({ "rule": "loop-not-vectorized", "line": 4 }));
    assert_contains(message(finding), "A loop in `scan` is not vectorized");
}

const PARALLEL_SUM: &str = r#"#define N 300
static double a[N][N];
__attribute__((noinline)) double total(void) {
  double sum = 0;
#pragma omp parallel for num_threads(2) reduction(+:sum)
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) {
      sum += a[i][j];
    }
  return sum;
}
int main(void) {
  for (int r = 0; r < 300; r++) a[7][7] = total();
  return a[7][7] == 1;
}
"#;

#[test]
#[ignore = "needs clang-22, GCC, their OpenMP and valgrind"]
fn a_parallel_region_is_a_part_of_its_function() {
    for compiler in ["clang-22 -O2 -fopenmp", "gcc -O3 -fopenmp"] {
        let pair = Pair::new(compiler, PARALLEL_SUM);
        let cost = pair.expect(&[("r < 300", "r < 450")], "total", 7, "work");
        assert_eq!(cost["asked_at"]["line"], 13, "{cost:#}");
        assert_contains(pair.project.run(&["show", "total"]).stdout, "app.c:7: Loop in `total.");

        let atomic = [(" reduction(+:sum)", ""), ("sum += a", "_Pragma(\"omp atomic\") sum += a")];
        let (costs, _) = pair.after(&atomic);
        assert_eq!(json!([costs[0]["routine"], costs[0]["cause"]]), json!(["total", "source"]));
    }
}

#[test]
#[ignore = "needs Cargo and valgrind"]
fn the_closures_of_a_function_are_told_apart() {
    let source = "#[inline(never)]
fn total(of: &dyn Fn(u32) -> u32) -> u32 {
    (0..1_000_000).fold(0, |sum, it| sum ^ std::hint::black_box(of)(it))
}
fn main() {
    let first = total(&|it| it.wrapping_mul(it) >> 3);
    let second = total(&|it| it + 7);
    println!(\"{first} {second}\");
}
";
    let costs = costs_of_rust_edit(source, "it + 7", "it % 7 + it / 11 + it % 13");
    assert_eq!(json!([costs[0]["line"], costs[0]["cause"]]), json!([7, "source"]), "{costs:#}");
}

#[test]
#[ignore = "needs GCC and valgrind"]
fn a_call_is_not_fixed_because_lto_hides_its_refusal() {
    let project = Project::new();
    let run = |flags: &str, options: &str| {
        let script =
            format!("perfsite run -q --build 'gcc -O2 {flags} app.c -o app' {options} -- ./app");
        succeed(&project, &format!("rm -f *.gz; {script}"));
    };
    project.write("app.c", COUNTER);
    run("", "-o ../base");
    assert_eq!(
        project.export(&[]).matching("findings", json!({ "rule": "call-not-inlined" })).len(),
        1
    );
    run("-flto", "");
    let checked = project.run(&["check", "--baseline", "../base"]).stdout;
    assert!(!checked.contains("fixed: `next` is not inlined"), "{checked}");
}

const FIELD: &str = "module grid
contains
  subroutine smooth(u)
    real(8), intent(inout) :: u(:,:)
    integer :: n
    n = size(u,1)
    u(2:n-1,:) = 0.5d0*(u(1:n-2,:) + u(3:n,:))
  end subroutine
  subroutine damp(u)
    real(8), intent(inout) :: u(:,:)
    where (u > 0.4d0)
      u = u / (1 + 0.001d0*u)
    elsewhere
      u = u * 1.01d0
    end where
  end subroutine
end module
";

#[test]
#[ignore = "needs gfortran and valgrind"]
fn a_statement_of_fortran_may_be_several_loops() {
    let main = "program heat
  use grid
  real(8) :: u(200, 200) = 1
  do i = 1, 50
    call smooth(u)
    call damp(u)
  end do
  print *, u(7, 7)
end
";
    let project = Project::new();
    let run = "perfsite run -q --build 'gfortran -O3 grid.f90 main.f90 -o app' -- ./app";
    succeed(project.write("grid.f90", FIELD).write("main.f90", main), run);
    let shown = |name| project.run(&["show", name]).stdout;
    assert_contains(shown("smooth"), "Compiler: vectorized");
    // The mask and each of the two branches take a pass over the 40,000 values, in 50 calls.
    assert_contains(shown("damp"), "of its 3 loops of machine code, with 2.0 M of the iterations");
    // The program's own name is in no record.
    assert_contains(shown("heat"), "main.f90:");
}

const MEMO: &str = "#include <map>
unsigned v[10000];
__attribute__((noinline)) unsigned work(unsigned h) {
  for (int i = 0; i < 10000; i++) h = h * 31 + (v[i] ^ (h >> 3));
  return h;
}
int main(int one, char **) {
  std::map<int, unsigned> results; v[one] = one;
  for (int r = 0; r < N; r++) results[r] = work(r);
  return results.size() != N;
}
";

#[test]
#[ignore = "needs clang-22 and valgrind"]
fn a_librarys_loop_on_the_same_line_adds_no_iterations() {
    let project = Project::new();
    for (rounds, out) in [(100, "../base"), (150, "site")] {
        let run =
            format!("perfsite run -q -o {out} --build 'clang++-22 -O2 a.cpp -o app' -- ./app");
        succeed(project.write("a.cpp", MEMO.replace('N', &rounds.to_string())), &run);
    }
    let said = project.run(&["check", "--baseline", "../base"]).stdout;
    assert_contains(said, "the loop at a.cpp:9 went from 100 to 150 iterations");
}

const SORTER: &str = r#"#include <algorithm>
#include <cmath>
#include <cstdlib>
static double values[2][20000];
__attribute__((noinline)) void process() {
  for (auto &row : values) for (double &value : row) value = rand();
  std::sort(values[0], values[0] + 20000);
  std::sort(values[1], values[1] + 20000, [](double a, double b) { return a > b; });
}
int main() {
  for (int r = 0; r < 8; r++) process();
}
"#;

#[test]
#[ignore = "needs clang-22, GCC and valgrind"]
fn a_costlier_comparator_is_no_gain_for_the_function_that_sorts() {
    for compiler in ["clang++-22 -O2 -g", "g++ -O2 -g"] {
        let pair = Pair::new(compiler, SORTER);
        let (costs, _) = pair.after(&[("return a > b", "return std::lround(a) > std::lround(b)")]);
        let costs = costs.as_array().unwrap();
        assert_eq!(costs[0]["line"], 8, "{costs:#?}");
        for cost in costs {
            assert!(cost["after"].as_f64() > cost["before"].as_f64(), "{cost:#}");
            assert_eq!(cost["cause"], "source", "{cost:#}");
        }
    }
}

#[test]
#[ignore = "needs clang-22 and valgrind"]
fn a_loop_that_never_ran_is_not_excused_by_its_function() {
    const SOURCE: &str = "volatile int sink; int a[4096];
__attribute__((noinline)) void work(int *p, int n, int rarely) {
  for (int i = 0; i < n; i++) p[i] += i;
  if (rarely)
    for (int i = 0; i < rarely; i++) { p[i] *= 3; /* never */ }
}
int main(int one, char **words) { for (int r = 0; r < 2000; r++) work(a, 4096, one - 1); }
";
    let pair = Pair::new(COMPILERS[0], SOURCE);
    assert_eq!(pair.after(&[("/* never */", "sink = i;")]).1, 1);
}

#[test]
#[ignore = "needs Cargo, GCC and valgrind"]
fn cargo_run_measures_the_c_that_was_built_with_lines() {
    let project = Project::new();
    // The crate `cc` watches this variable too.
    let script = r#"fn main() {
        let object = std::env::var("OUT_DIR").unwrap() + "/k.o";
        assert!(std::process::Command::new("gcc").args(["-O2", "-c", "k.c", "-o", &object]).status().unwrap().success());
        println!("cargo::rerun-if-env-changed=COMPILER_PATH\ncargo::rustc-link-arg={object}");
    }"#;
    let hot = "unsigned hot(unsigned x) {\n  for (int i = 0; i < 9000000; i++) x = x * x + i;\n  return x;\n}";
    let main = "extern \"C\" { fn hot(x: u32) -> u32; }\nfn main() { println!(\"{}\", unsafe { hot(3) }) }";
    project.write("Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n");
    project.write("build.rs", script).write("k.c", hot).write("src/main.rs", main);
    succeed(&project, "unset CARGO_TARGET_DIR; perfsite run -q -- cargo run --release");
    project.export(&[]).one("spots", json!({ "kind": "loop", "file": "k.c", "line": 2 }));
}

#[test]
#[ignore = "needs GCC and valgrind"]
fn a_few_more_instructions_in_focus_fail_no_narrowed_check() {
    let pair = Pair::new("gcc -O2", PROGRAM);
    let slightly = ("blur(g, f, N - one)", "blur(g, f, N - one + (r == 0))");
    pair.measure(&[("6 * one", "60 * one"), slightly], "");
    let status = |name| pair.project.run(&["check", "--baseline", "../base", "--routine", name]);
    assert_eq!(["blur", "compare"].map(|name| status(name).status), [0, 1]);
}

#[test]
#[ignore = "needs GCC and valgrind"]
fn functions_that_call_each_other_are_asked_for_from_outside() {
    let source = "volatile unsigned sink;
__attribute__((noipa)) unsigned even(int n);
__attribute__((noipa)) unsigned odd(int n) { return n ? even(n - 1) * 3 + even(n - 1) : 1; }
__attribute__((noipa)) unsigned even(int n) { return sink++, n ? odd(n - 1) * 5 : 2; }
int main(void) {
  sink = even(35);
  sink = odd(33);
  for (int i = 0; i < 20; i++) sink = even(25);
}";
    let pair = Pair::new("gcc -O1", source);
    for (edit, words) in [
        (("odd(33)", "odd(37)"), "`main` was edited, and leads here from app.c:7"),
        (("i < 20", "i < 400"), "app.c:8 went from 20 to 400 iterations"),
    ] {
        assert_contains(message(&pair.after(&[edit]).0[0]), words);
    }
}
