//! Typed IR as values that can be followed back to where they come from.

use foldhash::{HashMap, HashSet};

use crate::model::julia_syntax::expression::{call, operands, split_type};
use crate::model::julia_syntax::split_module;
use crate::model::{IrArgument, IrFacts, IrLine, TypedIr};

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
    /// Such as `%3`. Empty if nothing uses its result.
    pub value: &'t str,
    pub form: Form,
    /// The function that it calls, or the name.
    pub head: &'t str,
    /// An `invoke` writes each with its type.
    pub operands: Vec<&'t str>,
    pub result: &'t str,
}

impl Statement<'_> {
    /// Julia knows the method, and still calls it through the runtime, with boxed arguments.
    pub fn is_dynamic_invoke(&self) -> bool {
        self.form == Form::Invoke && self.line.text.contains("dynamic invoke ")
    }
}

/// A line of a function that was inlined.
#[derive(Clone, Copy)]
pub struct Inlined<'t> {
    pub function: &'t str,
    pub file: &'t str,
    pub line: u32,
}

impl<'t> Inlined<'t> {
    /// From ``@ src/a.jl:9 within `name` ``.
    fn of(annotation: &'t str) -> Option<Self> {
        let (place, rest) = annotation.strip_prefix("@ ")?.split_once(" within `")?;
        let (file, line) = place.rsplit_once(':')?;
        Some(Inlined { function: rest.split('`').next()?, file, line: line.parse().ok()? })
    }
}

pub struct Statements<'t> {
    pub all: Vec<Statement<'t>>,
    pub facts: Option<&'t IrFacts>,
    /// By names such as `%3`.
    values: HashMap<&'t str, usize>,
    /// The values whose types the code branches on.
    tested: HashSet<&'t str>,
    /// By a block's name, such as `#2`: the function inlined into the method that its last statement is from.
    inlined_at_end: HashMap<String, Option<Inlined<'t>>>,
}

impl<'t> Statements<'t> {
    pub fn of(ir: &'t TypedIr) -> Self {
        let mut found = Statements {
            all: Vec::new(),
            facts: ir.facts.as_ref(),
            values: HashMap::default(),
            tested: HashSet::default(),
            inlined_at_end: HashMap::default(),
        };
        let (mut block, mut inlined) = ("", Vec::new());
        for line in &ir.lines {
            let is_gutter = |it: char| it.is_ascii_digit() || "─┄│└┌ ".contains(it);
            let content = line.text.trim_start_matches(is_gutter);
            let gutter = &line.text[..line.text.len() - content.len()];
            if content.starts_with("@ ") {
                inlined.extend(gutter.contains('┌').then(|| Inlined::of(content)));
            } else if content.is_empty() {
                inlined.truncate(inlined.len().saturating_sub(gutter.matches('└').count()));
            } else {
                let number = gutter.split(' ').next().filter(|word| word.parse::<u32>().is_ok());
                block = number.unwrap_or(block);
                found.inlined_at_end.insert(format!("#{block}"), inlined.last().copied().flatten());
                found.add(line, content);
            }
        }
        found
    }

    fn add(&mut self, line: &'t IrLine, content: &'t str) {
        let (value, expression) = match content.split_once(" = ") {
            Some((value, rest)) if value.starts_with('%') && !value.contains('(') => {
                self.values.insert(value.trim(), self.all.len());
                (value.trim(), rest.trim_start())
            }
            _ => ("", content),
        };
        // Some have two labels, as a splat does: `dynamic builtin Core._apply_iterate(…)`.
        let after_dynamic = expression.strip_prefix("dynamic ");
        let expression = after_dynamic
            .filter(|rest| rest.starts_with("builtin ") || rest.starts_with("invoke "))
            .unwrap_or(expression);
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
            (_, None) if let Some(fields) = expression.strip_prefix("%new(") => {
                (Form::Call, "%new", operands("%new", fields.strip_suffix(')').unwrap_or(fields)))
            }
            (_, None) => (Form::Name, expression, Vec::new()),
        };
        if matches!(split_module(head).1, "isa" | "===") {
            self.tested.extend(&operands);
        }
        self.all.push(Statement { line, value, form, head, operands, result });
    }

    /// `None` for an argument or a constant.
    pub fn defining(&self, operand: &str) -> Option<&Statement<'t>> {
        Some(&self.all[*self.values.get(split_type(operand).0)?])
    }

    /// Whether the code branches on the value's type, so that a call may get only some of its types.
    pub fn tests(&self, value: &str) -> bool {
        self.tested.contains(value)
    }

    pub fn argument(&self, operand: &str) -> Option<&'t IrArgument> {
        self.facts?.arguments.iter().find(|argument| argument.name == split_type(operand).0)
    }

    /// `None` for a constant, and for an argument of IR without facts.
    pub fn type_of(&self, operand: &str) -> Option<&str> {
        let of_argument = || self.argument(operand).map(|argument| argument.inferred.as_str());
        self.defining(operand).map(|statement| statement.result).or_else(of_argument)
    }

    /// The inlined function that all of a φ's values are returned from, if there is one.
    pub fn returning_to(&self, choice: &Statement) -> Option<Inlined<'t>> {
        let mut functions =
            choice.operands.iter().filter_map(|block| self.inlined_at_end.get(*block));
        let first = (*functions.next()?)?;
        functions
            .all(|other| other.is_some_and(|it| it.function == first.function))
            .then_some(first)
    }
}
