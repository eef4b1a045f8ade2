//! Typed IR as values that can be followed back to where they come from.

use foldhash::HashMap;

use crate::model::julia_syntax::expression::{call, operands, split_type};
use crate::model::{IrLine, TypedIr};

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// A builtin, or on Julia 1.10 any call that is not resolved.
    Call,
    /// A call of one known method.
    Invoke,
    /// φ, π and their like, which only pass on one of their operands.
    Choice,
    /// A constant, or a global's name.
    Name,
}

pub struct Statement<'t> {
    pub line: &'t IrLine,
    pub form: Form,
    /// The function that it calls, or the name.
    pub head: &'t str,
    /// An `invoke` writes each with its type.
    pub operands: Vec<&'t str>,
    pub result: &'t str,
}

pub struct Statements<'t> {
    pub all: Vec<Statement<'t>>,
    /// By names such as `%3`.
    values: HashMap<&'t str, usize>,
    /// By a block's name, such as `#2`: the function inlined into the method that its last statement is from.
    inlined_at_end: HashMap<String, Option<&'t str>>,
}

impl<'t> Statements<'t> {
    pub fn of(ir: &'t TypedIr) -> Self {
        let mut found = Statements {
            all: Vec::new(),
            values: HashMap::default(),
            inlined_at_end: HashMap::default(),
        };
        let (mut block, mut inlined) = ("", Vec::new());
        for line in &ir.lines {
            let is_gutter = |it: char| it.is_ascii_digit() || "─┄│└┌ ".contains(it);
            let content = line.text.trim_start_matches(is_gutter);
            let gutter = &line.text[..line.text.len() - content.len()];
            if content.starts_with("@ ") {
                inlined.extend(
                    gutter.contains('┌').then(|| content.split('`').nth(1).unwrap_or_default()),
                );
            } else if content.is_empty() {
                inlined.truncate(inlined.len().saturating_sub(gutter.matches('└').count()));
            } else {
                let number = gutter.split(' ').next().filter(|word| word.parse::<u32>().is_ok());
                block = number.unwrap_or(block);
                found.inlined_at_end.insert(format!("#{block}"), inlined.last().copied());
                found.add(line, content);
            }
        }
        found
    }

    fn add(&mut self, line: &'t IrLine, content: &'t str) {
        let expression = match content.split_once(" = ") {
            Some((value, rest)) if value.starts_with('%') && !value.contains('(') => {
                self.values.insert(value.trim(), self.all.len());
                rest.trim_start()
            }
            _ => content,
        };
        // A splat has both labels: `dynamic builtin Core._apply_iterate(…)`.
        let after_dynamic = expression.strip_prefix("dynamic ");
        let expression =
            after_dynamic.filter(|rest| rest.starts_with("builtin ")).unwrap_or(expression);
        let (label, labelled) = expression.split_once(' ').unwrap_or_default();
        let is_labelled = ["dynamic", "builtin", "intrinsic", "invoke", "unknown"].contains(&label);
        let (expression, result) = split_type(if is_labelled { labelled } else { expression });
        let mut result = result.unwrap_or_default();
        let (form, head, operands) = match (label, call(expression)) {
            ("φ" | "φᶜ" | "ϒ" | "π", _) => {
                let inside =
                    split_type(labelled).0.strip_prefix('(').and_then(|it| it.strip_suffix(')'));
                let mut operands = operands("=>", inside.unwrap_or_default());
                if label == "π" {
                    result = operands.drain(1.min(operands.len())..).next().unwrap_or_default();
                }
                (Form::Choice, label, operands)
            }
            ("invoke", Some((callee, arguments))) => {
                (Form::Invoke, callee, operands(callee, arguments))
            }
            (_, Some((callee, arguments))) => (Form::Call, callee, operands(callee, arguments)),
            (_, None) => (Form::Name, expression, Vec::new()),
        };
        self.all.push(Statement { line, form, head, operands, result });
    }

    /// `None` for an argument or a constant.
    pub fn defining(&self, operand: &str) -> Option<&Statement<'t>> {
        Some(&self.all[*self.values.get(split_type(operand).0)?])
    }

    /// The inlined function that all of a φ's values are returned from, if there is one.
    pub fn returning_to(&self, choice: &Statement) -> Option<&'t str> {
        let mut functions =
            choice.operands.iter().filter_map(|block| self.inlined_at_end.get(*block));
        let first = (*functions.next()?)?;
        functions.all(|other| *other == Some(first)).then_some(first)
    }
}
