//! The functions that a source defines or declares.

use std::ops::Range;

use tree_sitter::Node;

use super::{SourceFile, words};
use crate::model::symbols;

/// A definition or a prototype. Its ranges are of the file's bytes.
pub struct Function {
    /// Without its scope or its template's arguments, so overloads have the same.
    pub name: String,
    /// Its attributes, its specifiers and its type, up to its name. A template's parameters and
    /// `extern "C"` come before this.
    pub head: Range<usize>,
    /// Where its body starts, or where the prototype ends.
    pub end_of_declaration: usize,
    pub has_body: bool,
}

/// The word that names a function where it is defined: `at` for `Grid<T>::at<int>`, and `f` for
/// the clone `f.constprop.0`.
pub fn own_name(name: &str) -> Option<&str> {
    let mut named = symbols::last_part(name);
    // Rust writes `f::<T>`, so the last part may be only its arguments.
    if named.starts_with('<') {
        named = symbols::last_part(name.strip_suffix(named)?.strip_suffix("::")?);
    }
    words(named).next()
}

impl SourceFile {
    pub fn functions(&self) -> impl Iterator<Item = Function> {
        self.nodes().filter_map(|node| self.function(node))
    }

    /// The definition of `name` whose declaration has this line. Records point to the name, or to
    /// the opening brace.
    pub fn definition(&self, name: &str, line: u32) -> Option<Function> {
        let name = own_name(name)?;
        self.functions().find(|function| {
            let lines =
                self.line_at(function.head.start)..=self.line_at(function.end_of_declaration);
            function.has_body && function.name == name && lines.contains(&line)
        })
    }

    fn function(&self, node: Node) -> Option<Function> {
        let name = match node.kind() {
            "function_item" => node.child_by_field_name("name")?,
            "function_definition" | "declaration" | "field_declaration" => declared_function(node)?,
            _ => return None,
        };
        // The parser takes the body of `f() {};` for a value.
        let as_value = || node.child_by_field_name("declarator")?.child_by_field_name("value");
        let body = node.child_by_field_name("body").or(node.child_by_field_name("default_value"));
        let body = body.or_else(as_value);
        Some(Function {
            name: own_name(&self.text(name.byte_range()))?.to_owned(),
            head: self.start_of_head(node)..name.start_byte(),
            end_of_declaration: body.map_or(node.end_byte(), |body| body.start_byte()),
            has_body: body.is_some(),
        })
    }

    /// Rust's attributes are nodes beside the function. So are the macros before a C function, which
    /// the parser takes for a declaration without its semicolon.
    fn start_of_head(&self, function: Node) -> usize {
        let mut start = function.start_byte();
        for before in std::iter::successors(function.prev_sibling(), Node::prev_sibling) {
            let is_unfinished = || {
                let text = self.text(before.start_byte()..start);
                let is_only_words = !text.contains([';', '{', '}', '#', '(', ':', '<', '/']);
                before.has_error() && is_only_words && text.lines().all(|it| !it.trim().is_empty())
            };
            match before.kind() {
                "line_comment" | "block_comment" => {}
                "attribute_item" => start = before.start_byte(),
                _ if is_unfinished() => start = before.start_byte(),
                _ => break,
            }
        }
        start
    }
}

/// The name in a declaration of C or C++, if that declares a function.
fn declared_function(declaration: Node) -> Option<Node> {
    let mut declarator = declaration.child_by_field_name("declarator")?;
    // A pointer, a reference or an attribute may wrap the declarator of the function itself.
    while declarator.kind() != "function_declarator" {
        declarator = declarator.child_by_field_name("declarator").or(declarator.named_child(0))?;
    }
    // After a macro, the parser takes the type for the name, and the name for an error. So the name is
    // whatever comes last before the parameters.
    let mut name = declarator.child_by_field_name("parameters")?.prev_sibling()?;
    loop {
        let last_part = match name.kind() {
            "qualified_identifier" | "template_function" => name.child_by_field_name("name"),
            "ERROR" => name.children(&mut name.walk()).last(),
            _ => None,
        };
        let Some(last_part) = last_part else { return Some(name) };
        name = last_part;
    }
}
