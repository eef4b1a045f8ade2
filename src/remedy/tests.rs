use super::*;
use crate::model::Language;

const CLANG: Toolchain = Toolchain { language: Language::C, is_gcc: false };
const GCC: Toolchain = Toolchain { language: Language::C, is_gcc: true };
const CLANG_CPP: Toolchain = Toolchain { language: Language::Cpp, is_gcc: false };
const RUSTC: Toolchain = Toolchain { language: Language::Rust, is_gcc: false };

/// The text after the first plan for a need. `@` marks the place that the records give, and `ATTR` in
/// the result stands for `__attribute__`. Any braces that are left open are closed first.
fn edited(text: &str, toolchain: Toolchain, target: impl Fn(Place) -> Target) -> Option<String> {
    let file = match toolchain.language {
        Language::C => "a.c",
        Language::Cpp => "a.cc",
        _ => "a.rs",
    };
    let before = text.split('@').next().unwrap();
    let (line, column) =
        (before.split('\n').count(), before.rsplit('\n').next().unwrap().len() + 1);
    let place = Place { file: file.into(), line: line as u32, column: column as u32 };
    let ending = "};".repeat(text.matches('{').count() - text.matches('}').count());
    let project = tempfile::tempdir().unwrap();
    std::fs::write(project.path().join(file), text.replace('@', "") + &ending).unwrap();

    let sources = Sources::of(&crate::support::paths::real(project.path()));
    let plan = Need { target: target(place), toolchain }.plans(&sources).into_iter().next()?;
    let edited = sources.get(place.file).unwrap().edited(&plan.edits[&place.file]);
    let edited = String::from_utf8(edited).unwrap().replace("__attribute__", "ATTR");
    Some(edited.strip_suffix(&ending).unwrap().to_owned())
}

fn named(name: &'static str, target: fn(Definition) -> Target) -> impl Fn(Place) -> Target {
    move |place| target(Definition { name: name.into(), place })
}

#[test]
fn an_attribute_goes_where_a_specifier_may_stand() {
    for (toolchain, before, after) in [
        (
            CLANG,
            "int a;\nstatic int\r\n@f(int x) {",
            "int a;\nATTR((always_inline)) static int\r\nf(int x) {",
        ),
        (CLANG, "__attribute__((noinline))\nint @f() {", "ATTR((always_inline))\nint f() {"),
        (
            CLANG,
            "\u{feff}static MY_NOINLINE int @f() {",
            "\u{feff}ATTR((always_inline)) static int f() {",
        ),
        (
            CLANG,
            "__attribute__((noinline, hot)) int @f() {",
            "ATTR((always_inline)) ATTR((hot)) int f() {",
        ),
        (
            CLANG,
            "int f(void) __attribute__((noinline));\nint @f() {",
            "int f(void) ;\nATTR((always_inline)) int f() {",
        ),
        (CLANG_CPP, "[[gnu::noinline]] T @f() {", "ATTR((always_inline)) T f() {"),
        (CLANG, "int f(int a,\n  int b)\n@{", "ATTR((always_inline)) int f(int a,\n  int b)\n{"),
        (CLANG, "API Size @f(int n) {", "ATTR((always_inline)) API Size f(int n) {"),
        (GCC, "static int @f() {", "ATTR((always_inline)) inline static int f() {"),
        (GCC, "int *@f() {", "ATTR((always_inline)) extern inline int *f() {"),
        (
            CLANG_CPP,
            "template <class T> T G<T>::@f() {",
            "template <class T> ATTR((always_inline)) T G<T>::f() {",
        ),
        (
            CLANG_CPP,
            "template <class T>\n[[nodiscard]] T @f() {",
            "template <class T>\n[[nodiscard]] ATTR((always_inline)) T f() {",
        ),
        (
            CLANG_CPP,
            "struct G { int a; int @f() {",
            "struct G { int a; ATTR((always_inline)) int f() {",
        ),
        (RUSTC, "    pub @fn f<T>() {", "    #[inline(always)]\n    pub fn f<T>() {"),
        (RUSTC, "#[inline]\n/// Text.\n@fn f() {", "#[inline(always)]\n/// Text.\nfn f() {"),
    ] {
        let inlined = edited(before, toolchain, named("G<…>::f", Target::RefusedCall));
        assert_eq!(inlined.as_deref(), Some(after));
    }
}

#[test]
fn keeping_a_function_out_removes_what_forced_it_in() {
    for (toolchain, before, after) in [
        (CLANG, "FORCE_INLINE int\n@f() {", "ATTR((noinline, unused)) static int\nf() {"),
        (GCC, "static inline int @f() {", "ATTR((noinline, unused)) static int f() {"),
        (CLANG, "static INLINE_CACHE *@f() {", "ATTR((noinline)) static INLINE_CACHE *f() {"),
        (CLANG, "static FORCE_INLINE_T *@f() {", "ATTR((noinline)) static FORCE_INLINE_T *f() {"),
        (CLANG, "STATIC_INLINE int @f() {", "ATTR((noinline)) STATIC_INLINE int f() {"),
        (CLANG_CPP, "STATIC_FORCE_INLINE int @f() {", "ATTR((noinline)) inline static int f() {"),
        (
            CLANG_CPP,
            "inline __attribute__((always_inline)) int @f() {",
            "ATTR((noinline)) inline int f() {",
        ),
        (RUSTC, "#[inline(always)] @fn f() {", "#[inline(never)] fn f() {"),
    ] {
        let kept_out = edited(before, toolchain, named("f", Target::InlinedCallee));
        assert_eq!(kept_out.as_deref(), Some(after));
    }
}

#[test]
fn a_line_that_does_not_define_the_function_is_left_alone() {
    for (toolchain, text) in
        [(CLANG, "@DEFINE(f)"), (CLANG, "#define F \\\nint @f() { }"), (RUSTC, "@fn other() {")]
    {
        assert_eq!(edited(text, toolchain, named("f", Target::RefusedCall)), None);
    }
}

#[test]
fn a_pragma_goes_before_the_loops_keyword() {
    let load = |place| Target::RepeatedLoad { loop_place: Some(place) };
    let in_function = |body: &str| format!("void f() {{\n{body} }}");
    for (before, after) in [
        (
            "\tfor (i = 0;\r\n i @< n;) {}",
            Some("\t#pragma GCC ivdep\r\n\tfor (i = 0;\r\n i < n;) {}"),
        ),
        (
            "for (;;) for (; i @< n;) g();",
            Some("for (;;) _Pragma(\"GCC ivdep\") for (; i < n;) g();"),
        ),
        (
            "do {\n g();\n} while (i @< n);",
            Some("#pragma GCC ivdep\ndo {\n g();\n} while (i < n);"),
        ),
        ("for (;;) { @EACH(i); }", None),
    ] {
        assert_eq!(edited(&in_function(before), GCC, load), after.map(in_function));
    }
}

#[test]
fn gcc_is_offered_no_math_errno_only_for_a_loop_that_takes_a_root() {
    let project = tempfile::tempdir().unwrap();
    let text = "void f() {\nfor (;;) a = sqrtf(a);\nfor (;;) if (a) /* sqrt */ g();\n}";
    std::fs::write(project.path().join("a.c"), text).unwrap();
    let sources = Sources::of(&crate::support::paths::real(project.path()));
    let plans = [2, 3].map(|line| {
        let place = Some(Place { file: "a.c".into(), line, column: 1 });
        let target = Target::Loop { cause: Cause::Branch, place, is_serial: false };
        Need { target, toolchain: GCC }.plans(&sources).len()
    });
    assert_eq!(plans, [1, 0]);
}

#[test]
fn a_pragma_goes_between_a_directive_of_openmp_and_its_loop() {
    let load = |place| Target::RepeatedLoad { loop_place: Some(place) };
    let expected = "void f() {\n#pragma omp for\n #pragma clang loop vectorize(assume_safety)\n for (;;) g(); }";
    for before in [
        "void f() {\n@#pragma omp for\n for (;;) g(); }",
        "void f() {\n#pragma omp for\n @for (;;) g(); }",
    ] {
        assert_eq!(edited(before, CLANG, load).as_deref(), Some(expected));
        assert_eq!(edited(before, GCC, load), None);
    }
}
