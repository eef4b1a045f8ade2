//! Digests of a function's text, which tell a later build whether it was edited.

use std::collections::BTreeSet;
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
struct Definition<'d> {
    node: Node<'d>,
    /// The function's name and parameters. For a closure, those of the function around it.
    head: Option<Node<'d>>,
}

pub struct Digest {
    /// The first of the lines that were asked about in it.
    pub line: u32,
    /// Layout, comments, attributes and the function's own name do not change it.
    pub value: u32,
}

/// Whether the last part of a function's name is one that compilers may give to a closure.
fn may_be_a_closure(own_name: &str) -> bool {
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

    /// The outermost function around a line, or the closure there if `own_name` is a closure's.
    fn definition_around(&self, line: u32, own_name: &str) -> Option<Definition<'_>> {
        let function = self.nodes_around(line).find(|node| FUNCTIONS.contains(&node.kind()));
        let host = function.filter(|_| may_be_a_closure(own_name));
        let mut inside = host.into_iter().flat_map(with_descendants);
        let closure =
            inside.find(|node| CLOSURES.contains(&node.kind()) && lines_of(*node).contains(&line));
        let node = closure.or(function).or(self.nodes_around(line).next())?;
        let head = ["declarator", "name"].iter().find_map(|it| function?.child_by_field_name(it));
        Some(Definition { node, head })
    }

    /// The lines of the function or closure that has a line, given the last part of its name.
    pub fn lines_of_definition(&self, line: u32, own_name: &str) -> Option<RangeInclusive<u32>> {
        Some(lines_of(self.definition_around(line, own_name)?.node))
    }

    /// `None` unless `own_name` is one that closures have.
    pub fn first_line_of_closure(&self, line: u32, own_name: &str) -> Option<u32> {
        let lines = may_be_a_closure(own_name).then(|| self.lines_of_definition(line, own_name));
        Some(*lines??.start())
    }

    /// One for each definition that has some of a function's `lines`, as overloads do.
    pub fn digests_of(&self, lines: &BTreeSet<u32>, own_name: &str) -> Vec<Digest> {
        let procedures = lines.iter().filter_map(|line| self.procedure_around(*line));
        let of_fortran = procedures.unique_by(|it| &it.lines).map(|procedure| Digest {
            line: *procedure.lines.start(),
            value: self.digest_of_procedure(procedure),
        });
        let of_fortran = of_fortran.collect_vec();
        if !of_fortran.is_empty() {
            return of_fortran;
        }
        let (mut definitions, mut covered) = (Vec::new(), 0);
        for &line in lines {
            if line > covered
                && let Some(definition) = self.definition_around(line, own_name)
            {
                // A macro's line is in no function, so it gets a stretch of the file, which may hold the
                // function that is sought. Only a function's own lines can be skipped.
                if definition.head.is_some() {
                    covered = *lines_of(definition.node).end();
                }
                definitions.push((line, definition));
            }
        }
        // GCC may give a function some lines of the helpers that it inlined.
        let has_the_name = |definition: &Definition| {
            let head = definition.head.map(|head| self.text(head.byte_range()));
            head.is_some_and(|head| words(&head).contains(&own_name))
        };
        let distinct = definitions.into_iter().unique_by(|(_, it)| it.node.byte_range());
        let own =
            distinct.max_set_by_key(|(_, it)| (has_the_name(it), it.head.is_some())).into_iter();
        own.map(|(line, it)| Digest { line, value: self.hash(&it, own_name) }).collect()
    }

    fn hash(&self, definition: &Definition, own_name: &str) -> u32 {
        let mut hasher = Xxh3::new();
        let mut skipped_until = definition.head.map_or(0, |head| head.start_byte());
        for node in with_descendants(definition.node) {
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
        hasher.digest() as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest(path: &str, text: &str, name: &str) -> u32 {
        let line = 1 + text.lines().position(|line| line.contains("total")).unwrap();
        SourceFile::new(path, text.into()).digests_of(&[line as u32].into(), name)[0].value
    }

    #[test]
    fn a_stray_line_of_a_helper_is_left_out_and_an_overload_is_not() {
        let text = "int helper() { return 1; }\nint f(int n) { return helper(); }\nint f(long n) { return 2; }\n";
        let digests = SourceFile::new("a.cpp", text.into()).digests_of(&[1, 2, 3].into(), "f");
        assert_eq!(digests.iter().map(|digest| digest.line).collect_vec(), [2, 3]);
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
    fn a_function_that_uses_a_macro_is_not_edited_with_its_neighbour() {
        let with = |other: &str, own: &str| {
            let text = format!(
                "macro_rules! m {{ () => {{ 1 }} }}\nfn a() {{ {other} }}\nfn b() {{ m!() + {own} }}\n"
            );
            let digests = SourceFile::new("a.rs", text.into()).digests_of(&[1, 3].into(), "b");
            digests.iter().map(|digest| digest.value).collect_vec()
        };
        assert_eq!(with("1", "1"), with("2", "1"));
        assert_ne!(with("1", "1"), with("1", "2"));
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
