//! The loop of C or C++ that a record points to.

use std::iter::successors;

use tree_sitter::Node;

use super::{Edit, SourceFile, with_descendants, words};
use crate::model::Place;

const LOOPS: [&str; 4] = ["for_statement", "for_range_loop", "while_statement", "do_statement"];

impl SourceFile {
    /// The offset of the keyword of the loop at `place`.
    pub fn start_of_loop(&self, place: Place) -> Option<usize> {
        Some(self.loop_at(place)?.start_byte())
    }

    /// For a loop under a directive of OpenMP's, the offsets of that directive and of the loop's
    /// keyword. `place` may be of either.
    pub fn directive_of_loop(&self, place: Place) -> Option<(usize, usize)> {
        let is_directive = |node: &Node| {
            let text = self.text(node.byte_range());
            node.kind() == "preproc_call" && words(&text).take(2).eq(["pragma", "omp"])
        };
        let next = |node: &Node<'_>| node.kind() != "comment";
        let directive = match self.loop_at(place) {
            Some(found) => successors(found.prev_sibling(), Node::prev_sibling).find(next),
            None => {
                let line = self.line_range(place.line)?;
                let mark = line.start + self.bytes[line].iter().position(|byte| *byte == b'#')?;
                let token = self.root()?.descendant_for_byte_range(mark, mark + 1)?;
                successors(Some(token), Node::parent).find(is_directive)
            }
        };
        let directive = directive.filter(is_directive)?;
        let below = successors(directive.next_sibling(), Node::next_sibling).find(next)?;
        LOOPS.contains(&below.kind()).then(|| (directive.start_byte(), below.start_byte()))
    }

    /// The place of a loop's keyword, from a place in that loop's head or in OpenMP's directive above it.
    pub fn loop_under_directive(&self, place: Place) -> Option<Place> {
        let (_, keyword) = self.directive_of_loop(place)?;
        let line = self.line_at(keyword);
        let column = keyword - self.line_range(line)?.start + 1;
        Some(Place { line, column: column as u32, ..place })
    }

    /// An edit by which the loop at `place` never runs.
    pub fn skipping_loop(&self, place: Place) -> Option<Edit> {
        match self.directive_of_loop(place) {
            Some((directive, _)) => self.line_above(directive, "while (0)"),
            // This one moves no line.
            None => Some(Edit::insert(self.start_of_loop(place)?, "while (0) ".to_owned())),
        }
    }

    /// Whether the loop at `place` calls a function whose name holds `part`.
    pub fn loop_calls(&self, place: Place, part: &str) -> bool {
        let inside = self.loop_at(place).into_iter().flat_map(with_descendants);
        let calls = inside.filter(|node| node.kind() == "call_expression");
        let mut callees = calls.filter_map(|call| call.child_by_field_name("function"));
        callees.any(|callee| self.text(callee.byte_range()).contains(part))
    }

    /// clang points to a loop's keyword, and GCC to its condition. A place in the body is of another
    /// loop, which a macro wrote.
    fn loop_at(&self, place: Place) -> Option<Node<'_>> {
        let offset = self.line_range(place.line)?.start + (place.column as usize).checked_sub(1)?;
        let token = self.root()?.descendant_for_byte_range(offset, offset + 1)?;
        let mut around = successors(Some(token), Node::parent);
        let innermost = around.find(|node| LOOPS.contains(&node.kind()))?;
        let body = innermost.child_by_field_name("body")?;
        (!body.byte_range().contains(&offset)).then_some(innermost)
    }
}
