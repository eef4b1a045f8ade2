//! A loop or a function of C, C++ or Rust, and what it assigns to.

use std::ops::RangeInclusive;

use itertools::Itertools;
use tree_sitter::Node;

use super::{SourceFile, with_descendants, words};
use crate::model::Place;
use crate::support::limits;

const LOOPS: [&str; 7] = [
    "for_statement",
    "for_range_loop",
    "while_statement",
    "do_statement",
    "for_expression",
    "while_expression",
    "loop_expression",
];
const FUNCTIONS: [&str; 2] = ["function_definition", "function_item"];

#[derive(Clone, Copy)]
pub struct Code<'s> {
    pub(super) source: &'s SourceFile,
    pub(super) node: Node<'s>,
}

/// An assignment, an increment, or a declaration with a value.
pub(super) struct Write<'s> {
    pub node: Node<'s>,
    pub target: Node<'s>,
    /// `None` for an increment.
    pub value: Option<Node<'s>>,
    pub is_declaration: bool,
}

impl SourceFile {
    /// The loop that a verdict at `place` is about. Compilers point to its keyword, to its condition,
    /// or to a test that leaves it. Any other place in its body is of a loop that a macro or a library wrote.
    pub fn loop_of_verdict(&self, place: Place) -> Option<Code<'_>> {
        let (found, offset) = (self.loop_around(place)?, self.offset_of(place)?);
        let is_in_condition = |node: Node| {
            node.child_by_field_name("condition")
                .is_some_and(|it| it.byte_range().contains(&offset))
        };
        let is_test = |node: Node| {
            node.kind().starts_with("if_") && (node.start_byte() == offset || is_in_condition(node))
        };
        let is_own = !found.has_in_body(place)
            || found.node.kind() == "loop_expression"
            || found.nodes().any(is_test);
        is_own.then_some(found)
    }

    /// The innermost.
    pub fn loop_around(&self, place: Place) -> Option<Code<'_>> {
        self.loops_around(place).next()
    }

    /// The innermost first.
    pub fn loops_around(&self, place: Place) -> impl Iterator<Item = Code<'_>> {
        self.around(&LOOPS, place)
    }

    /// A place without a column stands for the end of its line, which is past a function's head.
    pub fn function_around(&self, place: Place) -> Option<Code<'_>> {
        let end = self.line(place.line)?.trim_ascii_end().len() as u32;
        let column = if place.column == 0 { end } else { place.column };
        self.around(&FUNCTIONS, Place { column, ..place }).next()
    }

    /// The innermost first.
    fn around(&self, kinds: &[&str], place: Place) -> impl Iterator<Item = Code<'_>> {
        let nodes = self.token_at(place).into_iter().flat_map(with_ancestors);
        nodes.filter(|it| kinds.contains(&it.kind())).map(|node| Code { source: self, node })
    }

    /// The expressions that a load at `place` may be of. clang points to a member's name, and to the
    /// start of anything else.
    pub fn loaded_at(&self, place: Place) -> Vec<String> {
        let Some(token) = self.token_at(place) else { return Vec::new() };
        let is_candidate = |node: &Node| {
            let is_access = node.kind() == "field_expression" || is_subscript(*node);
            let has_token = node.start_byte() == token.start_byte() && is_access
                || node.child_by_field_name("field") == Some(token)
                || is_dereference(*node) && node.child(0) == Some(token);
            *node == token || has_token
        };
        with_ancestors(token).take_while(is_candidate).map(|node| self.spelling(node)).collect()
    }

    /// Without what differs between two spellings of one variable.
    pub(super) fn spelling(&self, node: Node) -> String {
        let mut text = self.text(node.byte_range()).replace("this->", "");
        text.retain(|character| !character.is_whitespace() && !"()".contains(character));
        text
    }
}

impl<'s> Code<'s> {
    pub fn lines(&self) -> RangeInclusive<u32> {
        self.source.line_at(self.node.start_byte())..=self.source.line_at(self.node.end_byte())
    }

    /// For a place in the same file.
    pub fn has_in_body(&self, place: Place) -> bool {
        let body = self.node.child_by_field_name("body").zip(self.source.offset_of(place));
        body.is_some_and(|(body, offset)| body.byte_range().contains(&offset))
    }

    pub fn has_a_loop(&self) -> bool {
        with_descendants(self.node).any(|node| LOOPS.contains(&node.kind()))
    }

    /// Whether it assigns to one of these results of [`SourceFile::loaded_at`].
    pub fn assigns_to(&self, expressions: &[String]) -> bool {
        self.assigned().any(|target| expressions.contains(&target))
    }

    /// The same for another function, which has its own name for the object that holds a member.
    pub fn assigns_to_namesake_of(&self, expressions: &[String]) -> bool {
        let names = expressions.iter().filter_map(|it| words(it).last()).collect_vec();
        self.assigned().any(|target| words(&target).last().is_some_and(|it| names.contains(&it)))
    }

    fn assigned(&self) -> impl Iterator<Item = String> {
        let assignments = self.writes().filter(|write| !write.is_declaration);
        assignments.map(|write| self.source.spelling(write.target))
    }

    /// In the order of the text. Code that is too large to study has none.
    pub(super) fn nodes(&self) -> impl Iterator<Item = Node<'s>> + use<'s> {
        let is_small = self.node.byte_range().len() <= limits::STUDIED_CODE_BYTES;
        is_small.then_some(self.node).into_iter().flat_map(with_descendants)
    }

    pub(super) fn writes(&self) -> impl Iterator<Item = Write<'s>> + use<'s> {
        self.nodes().filter_map(|node| {
            let (target, value, is_declaration) = match node.kind() {
                "assignment_expression" | "compound_assignment_expr" => ("left", "right", false),
                "update_expression" => ("argument", "value", false),
                "init_declarator" => ("declarator", "value", true),
                "for_range_loop" => ("declarator", "right", true),
                "let_declaration" | "for_expression" => ("pattern", "value", true),
                _ => return None,
            };
            let target = node.child_by_field_name(target)?;
            Some(Write { node, target, value: node.child_by_field_name(value), is_declaration })
        })
    }
}

pub(super) fn with_ancestors(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(Some(node), Node::parent)
}

pub(super) fn is_subscript(node: Node) -> bool {
    matches!(node.kind(), "subscript_expression" | "index_expression")
}

pub(super) fn is_dereference(node: Node) -> bool {
    matches!(node.kind(), "pointer_expression" | "unary_expression") && has_token(node, "*")
}

pub(super) fn has_token(node: Node, token: &str) -> bool {
    node.children(&mut node.walk()).any(|child| child.kind() == token)
}

/// The body is on the second line of a function, and `@` marks the place.
#[cfg(test)]
pub(super) fn example(path: &str, body: &str) -> (SourceFile, Place) {
    let head = if path.ends_with(".rs") { "fn f() {" } else { "void f() {" };
    let text = format!("{head}\n}}\n{head}\n{}\n}}\n", body.replace('@', ""));
    let column = body.find('@').unwrap_or(0) as u32 + 1;
    (SourceFile::new(path, text.into_bytes()), Place { file: path.into(), line: 4, column })
}

#[cfg(test)]
mod tests {
    use super::example;

    #[test]
    fn a_loop_assigns_to_what_it_loads_however_that_is_spelled() {
        for (body, assigns) in [
            ("for (i = 0; i < q->@count; i++) q->items[q -> count++] = i;", true),
            ("for (i = 0; i < @*count; i++) --(*count);", true),
            ("for (i = 0; i < @count; i++) this->count -= 2;", true),
            ("for (i = 0; i < @sizes[0]; i++) sizes[0] = 2;", true),
            ("for (i = 0; i < from->@count; i++) to->count++;", false),
            ("for (i = 0; i < q->@count; i++) q->items[i] = q->count;", false),
        ] {
            let (source, place) = example("a.cc", body);
            let found = source.loop_of_verdict(place).unwrap();
            assert_eq!(found.assigns_to(&source.loaded_at(place)), assigns, "{body}");
        }
    }

    #[test]
    fn a_macros_loop_is_not_the_loop_around_it() {
        for (body, is_found) in [
            ("for (;;) @EACH(i);", false),
            ("for (;;) if (@a) break;", true),
            ("for (;;) @if (a) break;", true),
        ] {
            let (source, place) = example("a.c", body);
            assert_eq!(source.loop_of_verdict(place).is_some(), is_found, "{body}");
        }
    }
}
