//! The pragmas and attributes that switch an optimization off. No record tells of those.
//!
//! Few files have any, so a search of the text comes first and spares the others the parse.

use std::sync::LazyLock;

use foldhash::HashSet;
use itertools::Itertools;
use regex::bytes::Regex;
use tree_sitter::Node;

use super::{SourceFile, words};

/// `optnone`, `optimize("O0")`, `optimize(0)`, Rust's `optimize(none)`, and the pragmas for them.
static NO_OPTIMIZATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"optnone|optimize_*\s*(\([^)]*)?("-?O?0"|\(\s*0\s*\)|\b(none|off)\b)"#)
});
static NO_VECTORS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"vectorize *\( *disable|vectorize_width *\( *1 *\)"));

static PRAGMA_OPERATOR: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"_Pragma\s*\(\s*"[^"]*"\s*\)"#));

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?-u){text}")).expect("a pattern in perfsite's own source")
}

/// A line that starts with `#`, with those that continue it.
struct Directive {
    start: usize,
    text: String,
}

impl SourceFile {
    /// Whether a line has OpenMP's `reduction(+:sum)`.
    pub fn has_reduction_clause(&self, line: u32) -> bool {
        static CLAUSE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?i)\breduction\s*\([^():]+:[^:]"));
        self.line(line).is_some_and(|text| CLAUSE.is_match(text))
    }

    /// The lines of the loops that a pragma keeps scalar.
    pub fn scalar_loops(&self) -> HashSet<u32> {
        let mut lines = HashSet::default();
        if !NO_VECTORS.is_match(&self.bytes) {
            return lines;
        }
        let is_code = |node: &Node| {
            let line = self.line(self.line_at(node.start_byte())).unwrap_or_default();
            node.child_count() == 0 && !node.is_extra() && !line.trim_ascii().starts_with(b"#")
        };
        let tokens: Vec<usize> = self.nodes().filter(is_code).map(|it| it.start_byte()).collect();
        // One in a comment or in a macro's definition starts no token.
        let operators = PRAGMA_OPERATOR.find_iter(&self.bytes);
        let operators =
            operators.filter(|found| tokens.binary_search(&found.start()).is_ok()).map(|found| {
                Directive { start: found.start(), text: self.text(found.range()).into_owned() }
            });
        for Directive { start, text } in self.directives().chain(operators) {
            let is_pragma =
                matches!(words(&text).next_array(), Some(["pragma" | "_Pragma", "clang", "loop"]));
            if is_pragma && NO_VECTORS.is_match(text.as_bytes()) {
                // The loop starts at the next token, which may be a macro and not a keyword.
                let next = tokens.get(tokens.partition_point(|token| *token < start + text.len()));
                lines.extend(next.map(|token| self.line_at(*token)));
            }
        }
        lines
    }

    /// The [`super::own_name`] of each function whose optimization is switched off.
    pub fn unoptimized_functions(&self) -> HashSet<String> {
        let mut names = HashSet::default();
        if !NO_OPTIMIZATION.is_match(&self.bytes) {
            return names;
        }
        let mut directives = self.directives().peekable();
        let mut state = Preprocessor::default();
        for function in self.functions() {
            while let Some(above) = directives.next_if(|it| it.start < function.head.start) {
                state.follow(&above.text);
            }
            let declaration = self.text(function.head.start..function.end_of_declaration);
            let has_attribute = NO_OPTIMIZATION.is_match(declaration.as_bytes())
                || words(&declaration).any(|word| state.macros.contains(word));
            if has_attribute || function.has_body && state.is_off {
                names.insert(function.name);
            }
        }
        names
    }

    fn directives(&self) -> impl Iterator<Item = Directive> {
        let starts = self.nodes().filter(|it| matches!(it.kind(), "preproc_directive" | "#define"));
        starts.map(|node| {
            let start = node.start_byte();
            let mut end = start;
            for line in self.bytes[start..].split_inclusive(|byte| *byte == b'\n') {
                end += line.len();
                if !line.trim_ascii_end().ends_with(b"\\") {
                    break;
                }
            }
            Directive { start, text: self.text(start..end).into_owned() }
        })
    }
}

/// What the directives have said so far.
#[derive(Default)]
struct Preprocessor {
    is_off: bool,
    pushed: Vec<bool>,
    /// The macros that stand for an attribute that switches optimization off.
    macros: HashSet<String>,
}

impl Preprocessor {
    fn follow(&mut self, directive: &str) {
        let switches_off = NO_OPTIMIZATION.is_match(directive.as_bytes());
        let start: Vec<&str> = words(directive).take(3).collect();
        match start[..] {
            ["define", name, ..] if switches_off => _ = self.macros.insert(name.into()),
            ["pragma", "GCC", "push_options"] => self.pushed.push(self.is_off),
            ["pragma", "GCC", "pop_options"] => self.is_off = self.pushed.pop().unwrap_or(false),
            ["pragma", "GCC", "reset_options"] => self.is_off = false,
            ["pragma", "GCC" | "clang", "optimize"] | ["pragma", "optimize", ..] => {
                self.is_off = switches_off;
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::SourceFile;

    #[test]
    fn each_way_to_switch_optimization_off_reaches_only_its_function() {
        for (path, marked) in [
            ("a.c", "__attribute__((optnone)) void f(int n) { g(n); }"),
            ("a.cc", "template <class T>\n[[clang::optnone]]\nvoid\nB<T>::f(int n)\n{ }"),
            ("a.c", "void __attribute__((noinline, optimize(\"-O0\"))) f() { }"),
            ("a.c", "void f() __attribute__((optimize(0)));\nvoid f() { }"),
            ("a.c", "#define SLOW \\\n __attribute__((optnone))\nSLOW void f() { }"),
            ("a.h", "#define SLOW __attribute__((optnone))\nAPI SLOW\nstatic int *\nf(void) { }"),
            (
                "a.c",
                "#pragma clang optimize off\nvoid f() { for (;; g(2)) { } }\n#pragma clang optimize on",
            ),
            (
                "a.c",
                "#pragma GCC push_options\n#pragma GCC optimize \"O0\"\nvoid f() { }\n#pragma GCC pop_options",
            ),
            ("a.rs", "#[optimize(none)]\n/// Text.\npub fn f(n: u32) -> u32 { n }"),
        ] {
            let other = if path == "a.rs" { "fn g() {}" } else { "int g() { puts(\"} h() {\"); }" };
            let source = SourceFile::new(path, format!("{marked}\n// optnone\n{other}").into());
            assert_eq!(Vec::from_iter(source.unoptimized_functions()), ["f"], "{marked}");
        }
    }

    #[test]
    fn a_pragma_keeps_the_next_loop_scalar_unless_it_is_a_comment() {
        let text = "void f() {
            /* #pragma clang loop vectorize(disable) */
            for (;;)
            #pragma clang loop vectorize(disable)
                // for now
                for (;;) { }
            #pragma clang loop vectorize_width(1)
            #pragma clang loop unroll(disable)
            EACH_ITEM g();
            while (1) { }
            _Pragma(\"clang loop vectorize(disable)\") for (;;) { }
        }";
        assert_eq!(
            SourceFile::new("a.c", text.into()).scalar_loops(),
            [6, 9, 11].into_iter().collect()
        );
    }
}
