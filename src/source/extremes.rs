//! Whether all that a loop of C or C++ carries is a maximum or a minimum. Compilers do not know one
//! of floating-point values for a reduction, and have the same words for it as for a hash.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use tree_sitter::Node;

use super::code::{Code, Write, has_token, is_dereference, is_subscript, with_ancestors};
use super::with_descendants;
use crate::support::text::pattern;

static EXTREME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(^|::|_)f?(max|min)[fl]?(<.*>)?$"));

static INTEGER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(int|long|short|char|unsigned|size_t|u?int\d+_t|[iu]\d+)$"));

#[derive(PartialEq)]
enum Use {
    Extreme,
    /// A counter, a sum, an extreme of integers, or a variable that each iteration sets before it reads it.
    Harmless,
    Carried,
}

impl<'s> Code<'s> {
    /// An extreme of integers is vectorized, so one of unknown type is taken to have floating point.
    pub fn carries_only_extremes(&self) -> bool {
        let is_element = |target: Node| {
            let is_moving = || with_descendants(target).any(|it| it.kind() == "update_expression");
            with_descendants(target).any(is_subscript) || is_dereference(target) && is_moving()
        };
        let writes = self
            .writes()
            .filter(|write| !is_element(write.target) && !self.has_in("initializer", write.node));
        let by_variable = writes.into_group_map_by(|write| self.source.spelling(write.target));
        let uses = by_variable.iter().map(|(name, writes)| self.use_of(name, writes)).collect_vec();
        uses.contains(&Use::Extreme) && !uses.contains(&Use::Carried)
    }

    fn use_of(&self, variable: &str, writes: &[Write<'s>]) -> Use {
        let Some(first) = writes.first() else { return Use::Harmless };
        let is_mention = |node: &Node| {
            node.kind() == first.target.kind() && self.source.spelling(*node) == variable
        };
        let mentions = self.nodes().filter(is_mention);
        let mentions = mentions.filter(|it| !self.has_in("initializer", *it)).collect_vec();
        let is_only_in = |places: &[Node]| {
            mentions.iter().all(|mention| places.iter().any(|place| holds(*place, *mention)))
        };
        let updates = writes.iter().map(|write| self.update_of_extreme(variable, write));
        if updates.collect::<Option<Vec<_>>>().is_some_and(|updates| is_only_in(&updates)) {
            return if self.is_integer(variable) { Use::Harmless } else { Use::Extreme };
        }

        let is_added = |write: &Write| has_token(write.node, "+=") || has_token(write.node, "-=");
        let reads_itself = |write: &Write| {
            write.value.is_some_and(|value| mentions.iter().any(|mention| holds(value, *mention)))
        };
        let is_sum = writes.iter().all(|write| is_added(write) && !reads_itself(write))
            && is_only_in(&writes.iter().map(|write| write.node).collect_vec());
        let is_counter = writes.iter().all(|write| match write.value {
            Some(_) => is_added(write) && self.has_in("update", write.node),
            None => self.guard_of(write).is_none(),
        });
        let is_set_first = has_token(first.node, "=")
            && mentions.first() == Some(&first.target)
            && !reads_itself(first)
            && self.guard_of(first).is_none();
        if first.is_declaration || is_sum || is_counter || is_set_first {
            Use::Harmless
        } else {
            Use::Carried
        }
    }

    /// False also where the function does not say, as for a member or a template's type.
    fn is_integer(&self, variable: &str) -> bool {
        let function = with_ancestors(self.node).find(|node| node.kind() == "function_definition");
        let mut names = function.into_iter().flat_map(|node| Code { node, ..*self }.nodes());
        let first =
            names.find(|it| it.kind() == "identifier" && self.source.spelling(*it) == variable);
        let mut declarations = first.into_iter().flat_map(with_ancestors).take(3);
        let declared_type = declarations.find_map(|node| node.child_by_field_name("type"));
        declared_type.is_some_and(|it| INTEGER.is_match(&self.source.text(it.byte_range())))
    }

    /// The whole of `if (x > m) m = x`, `m = x > m ? x : m` or `m = max(m, x)`.
    fn update_of_extreme(&self, variable: &str, write: &Write<'s>) -> Option<Node<'s>> {
        let value = without_parentheses(write.value.filter(|_| has_token(write.node, "="))?);
        let spelled =
            |node: Node, field| Some(self.source.spelling(node.child_by_field_name(field)?));
        let chooses_between = |choice: Node, mut values: [String; 2]| {
            let test = without_parentheses(choice.child_by_field_name("condition")?);
            let mut compared = [spelled(test, "left")?, spelled(test, "right")?];
            compared.sort();
            values.sort();
            let is_order = ["<", ">", "<=", ">="].into_iter().any(|it| has_token(test, it));
            Some(is_order && compared == values && values.iter().any(|it| it == variable))
        };
        if let Some(guard) = self.guard_of(write) {
            let values = [variable.to_owned(), self.source.spelling(value)];
            return chooses_between(guard, values)?.then_some(guard);
        }
        let is_extreme = match value.kind() {
            "conditional_expression" => {
                let values = [spelled(value, "consequence")?, spelled(value, "alternative")?];
                chooses_between(value, values)?
            }
            "call_expression" => {
                let arguments = value.child_by_field_name("arguments")?;
                EXTREME.is_match(&spelled(value, "function")?)
                    && (arguments.named_children(&mut arguments.walk()))
                        .any(|argument| self.source.spelling(argument) == variable)
            }
            _ => false,
        };
        is_extreme.then_some(write.node)
    }

    /// `part` is one of the three in the head of a `for`.
    fn has_in(&self, part: &str, node: Node) -> bool {
        self.node.child_by_field_name(part).is_some_and(|part| holds(part, node))
    }

    /// The nearest `if` around it in this loop.
    fn guard_of(&self, write: &Write<'s>) -> Option<Node<'s>> {
        let mut around = with_ancestors(write.node).take_while(|node| *node != self.node);
        around.find(|node| node.kind() == "if_statement")
    }
}

fn holds(outer: Node, inner: Node) -> bool {
    outer.byte_range().contains(&inner.start_byte())
}

fn without_parentheses(mut node: Node<'_>) -> Node<'_> {
    while let ("parenthesized_expression" | "condition_clause", Some(inner)) =
        (node.kind(), node.named_child(0))
    {
        node = inner;
    }
    node
}

#[cfg(test)]
mod tests {
    use super::super::code::example;

    #[test]
    fn an_extreme_counts_only_if_nothing_else_is_carried() {
        for (body, is_extreme) in [
            ("if (m < x[i]) m = x[i];", true),
            ("m = (x[i] < m) ? x[i] : m;", true),
            ("s->m = std::max(s->m, x[i]);", true),
            ("{ v = fabs(*x++); if (v > m) m = v; if (v < low) low = v; sum += v; }", true),
            ("if (x[i] > m) { m = x[i]; best = i; }", false),
            ("{ m = MAX(m, x[i]); out[i] = m; }", false),
            ("{ m = MAX(m, x[i]); hash = hash * 31 + x[i]; }", false),
            ("{ m = MAX(m, x[i]); sum += x[i]; out[i] = sum; }", false),
            ("m = MAX(m * 0.9f, x[i]);", false),
            ("if (x[i] > m) m = y[i];", false),
            ("sum += x[i];", false),
        ] {
            let (source, place) = example("a.cc", &format!("for (i = 0; i < n; i += 2) {body}"));
            let found = source.loop_of_verdict(place).unwrap();
            assert_eq!(found.carries_only_extremes(), is_extreme, "{body}");
        }
    }

    #[test]
    fn an_integer_or_a_list_walk_is_no_floating_point_extreme() {
        for (head, is_extreme) in [
            ("long double m = 0; @for (i = 0; i < n; i++)", true),
            ("float m; @for (i = 0, m = 0; i < n; i++)", true),
            ("unsigned long m = 0; @for (i = 0; i < n; i++)", false),
            ("float m = 0; @for (x = first; x; x = x->next)", false),
        ] {
            let (source, place) = example("a.c", &format!("{head} m = MAX(m, x[i]);"));
            let found = source.loop_of_verdict(place).unwrap();
            assert_eq!(found.carries_only_extremes(), is_extreme, "{head}");
        }
    }
}
