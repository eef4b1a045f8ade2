//! Digests of a function's text, which tell a later build whether it was edited.

use std::ops::RangeInclusive;

use itertools::Itertools;
use tree_sitter::Node;
use xxhash_rust::xxh3::Xxh3;

use super::{SourceFile, with_descendants, words};

const FUNCTIONS: [&str; 2] = ["function_definition", "function_item"];
const CLOSURES: [&str; 2] = ["lambda_expression", "closure_expression"];
/// How the compilers' names for a closure begin, without their paths.
const CLOSURE_NAMES: [&str; 3] = ["operator()", "{closure", "{{closure"];
/// The compiler gives the line of one of these to the functions that it writes for a type.
const TYPES: [&str; 5] =
    ["struct_specifier", "class_specifier", "struct_item", "enum_item", "attribute_item"];

/// A function, or a stretch of the file where the parser found none.
pub struct Digest {
    pub lines: RangeInclusive<u32>,
    /// Layout, comments, attributes and the function's own name do not change it.
    pub value: u32,
    /// The function there has the name that was asked about.
    pub has_the_name: bool,
}

/// Whether the last part of a function's name is one that compilers give to a closure.
pub fn is_closures(own_name: &str) -> bool {
    CLOSURE_NAMES.iter().any(|start| own_name.starts_with(start))
}

fn lines_of(node: Node) -> RangeInclusive<u32> {
    node.start_position().row as u32 + 1..=node.end_position().row as u32 + 1
}

impl SourceFile {
    /// Whether a line defines a type and no function. Code of that line is the compiler's own, such as
    /// a copy constructor or a derived trait.
    pub fn defines_only_a_type(&self, line: u32) -> bool {
        let has = |kinds: &[&str]| self.nodes_around(line).any(|node| kinds.contains(&node.kind()));
        has(&TYPES) && !has(&FUNCTIONS)
    }

    /// The outermost first.
    fn nodes_around(&self, line: u32) -> impl Iterator<Item = Node<'_>> {
        let piece = self.line_range(line).and_then(|bytes| self.piece_at(bytes.start));
        std::iter::successors(piece, move |node| {
            let mut cursor = node.walk();
            let around = node.children(&mut cursor).filter(|it| lines_of(*it).contains(&line));
            around.max_by_key(|child| child.byte_range().len())
        })
    }

    /// Of the outermost function around a line, or of the closure there if `own_name` is a closure's.
    pub fn digest_around(&self, line: u32, own_name: &str) -> Option<Digest> {
        let is_closure = is_closures(own_name);
        let function = self.nodes_around(line).find(|node| FUNCTIONS.contains(&node.kind()));
        let mut inside = function.filter(|_| is_closure).into_iter().flat_map(with_descendants);
        let closure =
            inside.find(|node| CLOSURES.contains(&node.kind()) && lines_of(*node).contains(&line));
        let top = closure.or(function).or(self.nodes_around(line).next())?;

        let name = ["declarator", "name"].iter().find_map(|it| function?.child_by_field_name(it));
        let (mut hasher, mut skipped_until) = (Xxh3::new(), name.map_or(0, |it| it.start_byte()));
        for node in with_descendants(top) {
            let text = &self.bytes[node.byte_range()];
            if node.kind().ends_with("comment") {
                skipped_until = skipped_until.max(node.end_byte());
            }
            let is_token = node.child_count() == 0 && node.start_byte() >= skipped_until;
            if is_token && text != own_name.as_bytes() {
                hasher.update(text.trim_ascii());
                hasher.update(b" ");
            }
        }
        let has_the_name =
            name.is_some_and(|it| words(&self.text(it.byte_range())).contains(&own_name));
        Some(Digest { lines: lines_of(top), value: hasher.digest() as u32, has_the_name })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest(path: &str, text: &str, name: &str) -> u32 {
        let line = 1 + text.lines().position(|line| line.contains("total")).unwrap();
        SourceFile::new(path, text.into()).digest_around(line as u32, name).unwrap().value
    }

    #[test]
    fn only_an_edit_of_the_function_changes_its_digest() {
        let plain = digest("a.cpp", "int f(int n) { return total(n) + f(n - 1); }\n", "f");
        let moved = "struct S {\n  int other() { return 1; }\n  static inline int g(int n)\n  {\n    // Why.\n    return total( n ) /* and */ + g(n-1);\n  }\n};\n";
        assert_eq!(digest("a.cpp", moved, "g"), plain);
        assert_ne!(digest("a.cpp", "int f(int n) { return total(n) + f(n - 2); }\n", "f"), plain);
    }

    #[test]
    fn a_closure_is_not_edited_with_the_code_around_it() {
        let with = |around: &str, own: &str| {
            let text = format!("fn f() {{\n  a.{around}()\n   .map(|x| total({own}));\n}}\n");
            digest("a.rs", &text, "{{closure}}")
        };
        assert_eq!(with("iter", "x"), with("drain", "x"));
        assert_ne!(with("iter", "x"), with("iter", "1"));
    }

    #[test]
    fn a_method_of_rust_has_a_digest_of_its_own() {
        let with = |other: &str, own: &str| {
            let text = format!(
                "impl S {{\n  fn a() {{ {other} }}\n  fn b() {{\n    total({own}) // {other}\n  }}\n}}\n"
            );
            digest("a.rs", &text, "b")
        };
        assert_eq!(with("1", "1"), with("2", "1"));
        assert_ne!(with("1", "1"), with("1", "2"));
    }
}
