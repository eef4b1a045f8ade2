//! Whether a loop writes through an index that it loads. clang has the same words for a read.

use foldhash::HashSet;
use tree_sitter::Node;

use super::code::{Code, Write, has_token, is_dereference, is_subscript};
use super::{SourceFile, with_descendants};

impl Code<'_> {
    pub fn writes_through_loaded_index(&self) -> bool {
        let mut variables = Variables {
            source: self.source,
            changed: HashSet::default(),
            loaded: HashSet::default(),
        };
        for write in self.writes() {
            variables.changed.extend(variables.set_by(&write));
        }
        for write in self.writes() {
            // In Rust, `&byte` copies an element out, and a bare name may be a counter.
            let patterns = with_descendants(write.target);
            let copied = patterns.filter(|it| it.kind() == "reference_pattern");
            let copied = copied.filter_map(|pattern| pattern.named_child(0));
            variables.loaded.extend(copied.map(|name| self.source.spelling(name)));
            let takes_elements = write.node.kind() == "for_range_loop";
            if takes_elements || write.value.is_some_and(|value| variables.is_loaded(value)) {
                variables.loaded.extend(variables.set_by(&write));
            }
        }
        self.writes().any(|write| !write.is_declaration && variables.is_scattered(write.target))
    }
}

struct Variables<'s> {
    source: &'s SourceFile,
    /// Those that differ between iterations.
    changed: HashSet<String>,
    /// Those of them that come from memory.
    loaded: HashSet<String>,
}

impl Variables<'_> {
    fn set_by(&self, write: &Write) -> Vec<String> {
        if !write.is_declaration && write.target.kind() != "identifier" {
            return Vec::new();
        }
        let names = with_descendants(write.target).filter(|node| node.kind() == "identifier");
        names.map(|name| self.source.spelling(name)).collect()
    }

    fn mentions(&self, expression: Node, variables: &HashSet<String>) -> bool {
        let mut names = with_descendants(expression).filter(|node| node.kind() == "identifier");
        names.any(|name| variables.contains(&self.source.spelling(name)))
    }

    /// Whether its value comes from another place in memory in each iteration.
    fn is_loaded(&self, expression: Node) -> bool {
        let is_load = |node: Node| {
            (is_subscript(node) || is_dereference(node) || has_token(node, "->"))
                && self.mentions(node, &self.changed)
        };
        let is_address = expression.child(0).is_some_and(|first| first.kind() == "&");
        self.mentions(expression, &self.loaded)
            || !is_address && with_descendants(expression).any(is_load)
    }

    /// Goes from `bins[at].count` to `bins[at]` and to `bins`.
    fn is_scattered(&self, target: Node) -> bool {
        for part in std::iter::successors(Some(target), |part| part.named_child(0)) {
            if is_dereference(part) || has_token(part, "->") {
                return part.named_child(0).is_some_and(|pointer| self.is_loaded(pointer));
            }
            if is_subscript(part) && part.named_child(1).is_some_and(|index| self.is_loaded(index))
            {
                return true;
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::super::code::example;

    #[test]
    fn only_a_write_through_an_index_that_is_loaded_anew_scatters() {
        for (path, body, scatters) in [
            ("a.c", "for (i = 0; i < n; i++) bins[in[i]]++;", true),
            ("a.c", "for (i = 0; i < n; i++) { int at = in[i] & 7; bins[at].sum += i; }", true),
            ("a.c", "while (n--) bins[*in++] = n;", true),
            ("a.c", "for (i = 0; i < n; i++) nodes[i]->seen = 1;", true),
            ("a.cc", "for (auto byte : in) ++bins[byte];", true),
            ("a.rs", "for &byte in bytes { bins[byte as usize] += 1; }", true),
            ("a.c", "for (i = 0; i < n; i++) out[i] = table[in[i]];", false),
            ("a.c", "for (i = 0; i < n; i++) out[i * s->step + at[0]] = table[in[i]];", false),
            ("a.c", "for (i = 0; i < n; i++) { T *to = &out[i]; to->a = table[in[i]]; }", false),
            ("a.c", "while (n--) *out++ = table[*in++];", false),
            ("a.rs", "for (to, &at) in pairs { *to = table[at]; }", false),
        ] {
            let (source, place) = example(path, body);
            let found = source.loop_of_verdict(place).unwrap();
            assert_eq!(found.writes_through_loaded_index(), scatters, "{body}");
        }
    }
}
