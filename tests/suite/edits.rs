//! Harmless edits never fail a check and harmful ones always do, in every form of baseline.
//! The programs are drawn from a fixed seed, and compiled for real.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::guide_steps::succeed;
use crate::project::Project;

const BASELINES: [&str; 4] = ["../old/build", "../base", "../base.zip", "../base.snapshot"];

/// Each is a function that both compilers vectorize, and the same after an edit that stops them.
/// `@` is its name.
const BODIES: [[&str; 2]; 4] = [
    [
        "void @(struct list *l) {\n  int n = l->n;\n  for (int i = 0; i < n; i++)\n    l->v[i] *= 3;\n}",
        "void @(struct list *l) {\n  for (int i = 0; i < l->n; i++)\n    l->v[i] *= 3;\n}",
    ],
    [
        "int @(const int *v, int n) {\n  int s = 0;\n  for (int i = 0; i < n; i++)\n    s += v[i];\n  return s;\n}",
        "int @(const int *v, int n) {\n  int s = 0;\n  for (int i = 0; i < n; i++)\n    s = s * 31 + v[i];\n  return s;\n}",
    ],
    [
        "static int @_step(int x) { return x * 7 + 1; }\nvoid @(int *v, int n) {\n  for (int i = 0; i < n; i++)\n    v[i] = @_step(v[i]);\n}",
        "__attribute__((noinline)) static int @_step(int x) { return x * 7 + 1; }\nvoid @(int *v, int n) {\n  for (int i = 0; i < n; i++)\n    v[i] = @_step(v[i]);\n}",
    ],
    [
        "void @(int *restrict v, const int *restrict w, int n) {\n  for (int i = 1; i < n; i++)\n    v[i] += w[i - 1] * 5;\n}",
        "void @(int *restrict v, const int *restrict w, int n) {\n  for (int i = 1; i < n; i++)\n    v[i] += v[i - 1] * 5;\n}",
    ],
];

#[derive(Clone, Debug)]
struct Function {
    body: usize,
    is_scalar: bool,
    edit: Harmless,
}

#[derive(Clone, Copy, Debug, Default)]
struct Harmless {
    is_renamed: bool,
    is_in_header: bool,
    comment_lines: usize,
    /// Functions are written in the order of this.
    position: u8,
    has_new_neighbour: bool,
}

fn functions() -> impl Strategy<Value = Vec<Function>> {
    let edit = (any::<[bool; 3]>(), 0..4usize, any::<u8>()).prop_map(
        |([is_renamed, is_in_header, has_new_neighbour], comment_lines, position)| Harmless {
            is_renamed,
            is_in_header,
            comment_lines,
            position,
            has_new_neighbour,
        },
    );
    let function = (0..BODIES.len(), any::<bool>(), edit)
        .prop_map(|(body, is_scalar, edit)| Function { body, is_scalar, edit });
    proptest::collection::vec(function, 3..7)
}

fn compile(project: &Project, compiler: &str, functions: &[Function]) {
    let mut header = "struct list { int n, *v; };\n".to_owned();
    let mut source = "#include \"a.h\"\n".to_owned();
    let mut ordered: Vec<_> = functions.iter().enumerate().collect();
    ordered.sort_by_key(|(_, function)| function.edit.position);
    for (index, Function { body, is_scalar, edit }) in ordered {
        let name = format!("{}{index}", if edit.is_renamed { "renamed" } else { "work" });
        let comment = "  // A comment.\n".repeat(edit.comment_lines);
        let text = BODIES[*body][usize::from(*is_scalar)].replace('@', &name);
        let file = if edit.is_in_header { &mut header } else { &mut source };
        if edit.has_new_neighbour {
            *file +=
                &(BODIES[index % BODIES.len()][0].replace('@', &format!("added{index}")) + "\n");
        }
        *file += &(text.replace("  for", &format!("{comment}  for")) + "\n");
    }
    project.write("a.h", header).write("a.c", source);
    // GCC would otherwise merge functions that are alike.
    let flags = if compiler == "gcc" { "-fno-ipa-icf" } else { "" };
    let compile =
        format!("{compiler} {flags} -O3 -g -fsave-optimization-record -c a.c -o build/a.o");
    succeed(project, &format!("mkdir -p build; {compile}"));
}

#[track_caller]
fn assert_status(project: &Project, expected: i32) {
    for baseline in BASELINES {
        let run = project.run(&["check", "--baseline", baseline]);
        assert_eq!(run.status, expected, "{baseline}: {}{}", run.stdout, run.stderr);
    }
}

fn check_edits(compiler: &str) {
    let config =
        Config { cases: 12, failure_persistence: None, max_shrink_iters: 40, ..Config::default() };
    let seeded = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let outcome = TestRunner::new_with_rng(config, seeded).run(&functions(), |mut edited| {
        // The first is the one that will be harmed.
        edited[0].is_scalar = false;
        let plain = |function: &Function| Function { edit: Harmless::default(), ..*function };
        let mut original: Vec<_> = edited.iter().map(plain).collect();
        let project = Project::new();
        compile(&project, compiler, &original);
        let store = "cp -a . ../old; perfsite build -q -o ../base --zip ../base.zip
            perfsite export --format snapshot -o ../base.snapshot";
        succeed(&project, store);

        compile(&project, compiler, &edited);
        assert_status(&project, 0);
        for functions in [&mut original, &mut edited] {
            functions[0].is_scalar = true;
            // A function that is renamed and rewritten at once is a new one.
            functions[0].edit.is_renamed = false;
            compile(&project, compiler, functions);
            assert_status(&project, 1);
        }
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

#[test]
#[ignore = "needs clang-22"]
fn with_clang() {
    check_edits("clang-22");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn with_gcc() {
    check_edits("gcc");
}
