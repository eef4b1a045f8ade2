//! Follows the operands of a dynamic call back to where their types were lost.

use foldhash::HashSet;
use itertools::Itertools;

use super::declarations::{Declarations, Inference};
use super::statements::{Form, Statement, Statements};
use crate::model::Mark;
use crate::model::julia_syntax::expression::split_type;
use crate::model::julia_syntax::{split_module, type_name, type_parameters};

/// Bounds the search from one call, and so its recursion.
const STEPS: usize = 200;
/// Base's functions that take an element out of their first argument.
const GETTERS: [&str; 9] =
    ["getindex", "get", "get!", "iterate", "first", "last", "pop!", "popfirst!", "take!"];
const CONTAINERS: [&str; 7] = ["Vector", "Matrix", "Array", "Memory", "Dict", "IdDict", "Set"];
/// The fields in which Base's containers keep their elements.
const STORAGE: [&str; 4] = ["ref", "mem", "vals", "keys"];

#[derive(Clone, PartialEq)]
pub enum Origin<'t> {
    /// `owner` is the struct's type. The IR does not give an argument's.
    Field {
        name: &'t str,
        owner: Option<&'t str>,
    },
    Global(&'t str),
    /// `holder` is the field or the global that has the container.
    Element {
        name: Option<&'t str>,
        container: Option<&'t str>,
        holder: Option<Box<Origin<'t>>>,
    },
    Result(&'t str),
    Captured(Option<&'t str>),
    /// The name of what is spread into a call's arguments.
    Splat(Option<&'t str>),
    /// A variable gets values of several types.
    Branches,
}

#[derive(Clone)]
pub struct Lost<'t> {
    pub origin: Origin<'t>,
    /// All that is known of the value.
    pub inferred: &'t str,
    /// Its place among the call's types, where the function is 0. `None` if it only leads to an operand.
    pub position: Option<usize>,
}

pub struct Trace<'t> {
    statements: &'t Statements<'t>,
    declarations: &'t Declarations,
    visited: HashSet<&'t str>,
}

impl<'t> Trace<'t> {
    pub fn of_call(
        call: &'t Statement<'t>,
        statements: &'t Statements<'t>,
        declarations: &'t Declarations,
    ) -> Vec<Lost<'t>> {
        let mut trace = Trace { statements, declarations, visited: HashSet::default() };
        let mut lost = trace.operands(call);
        // Its operands are `iterate`, the function, and what is spread.
        if let ("_apply_iterate", [_, _, .., spread]) = (trace.function(call), &call.operands[..]) {
            let name = Some(*spread).filter(|name| !name.contains(['%', '(']));
            lost.push(Lost { origin: Origin::Splat(name), inferred: "", position: None });
        }
        lost
    }

    /// The containers with abstract elements that a resolved call is given, as in `sum(area, shapes)`.
    pub fn of_library_call(
        call: &'t Statement<'t>,
        statements: &'t Statements<'t>,
        declarations: &'t Declarations,
    ) -> Vec<Lost<'t>> {
        let trace = Trace { statements, declarations, visited: HashSet::default() };
        let operands = call.operands.iter().filter(|_| call.form == Form::Invoke);
        let lost = operands.filter_map(|operand| {
            let container = split_type(operand).1?;
            let parameters = type_parameters(container).into_iter();
            let inferred = parameters
                .filter(|_| CONTAINERS.contains(&type_name(container)))
                .rfind(|element| declarations.inference(element) == Inference::Abstract)?;
            Some(Lost { origin: trace.element(operand), inferred, position: None })
        });
        lost.collect()
    }

    fn operands(&mut self, call: &'t Statement<'t>) -> Vec<Lost<'t>> {
        let lost = self.unknown_operands(call).into_iter().flat_map(|(position, operand)| {
            let placed =
                move |lost: Lost<'t>| Lost { position: lost.position.map(|_| position), ..lost };
            self.follow(operand).into_iter().map(placed)
        });
        lost.collect()
    }

    /// A type of which nothing is known counts only where no operand is sure to be abstract.
    fn unknown_operands(&self, call: &Statement<'t>) -> Vec<(usize, &'t str)> {
        let those = |wanted: Inference| {
            let all = [call.head].into_iter().chain(call.operands.iter().copied()).enumerate();
            let is_wanted = |operand: &str| {
                self.statements
                    .defining(operand)
                    .is_some_and(|it| self.declarations.inference(it.result) == wanted)
            };
            all.filter(|(_, operand)| is_wanted(operand)).collect_vec()
        };
        Some(those(Inference::Abstract))
            .filter(|sure| !sure.is_empty())
            .unwrap_or_else(|| those(Inference::Unsure))
    }

    fn follow(&mut self, value: &'t str) -> Vec<Lost<'t>> {
        let is_new = self.visited.len() < STEPS && self.visited.insert(split_type(value).0);
        let Some(statement) = self.statements.defining(value).filter(|_| is_new) else {
            return Vec::new();
        };
        let here = |origin| vec![Lost { origin, inferred: statement.result, position: Some(0) }];
        let indirect = |all: Vec<Lost<'t>>| {
            all.into_iter().map(|lost| Lost { position: None, ..lost }).collect()
        };
        let has_unknown_operand = !self.unknown_operands(statement).is_empty();
        let is_dynamic = statement.line.mark == Some(Mark::Dynamic);
        match (statement.form, self.function(statement), &statement.operands[..]) {
            (Form::Name, ..) if statement.head.contains(['(', ' ']) => Vec::new(),
            (Form::Name, ..) => here(Origin::Global(statement.head)),
            (Form::Call, "getglobal", [_, name, ..]) => {
                here(Origin::Global(name.trim_start_matches(':')))
            }
            (Form::Call, "getfield", [object, ":contents", ..]) => {
                here(Origin::Captured(self.boxed_name(object)))
            }
            // The field is unknown only because its struct is.
            (Form::Call, "getfield", [object, ..]) if self.is_abstract(object) => {
                indirect(self.follow(object))
            }
            (Form::Call, "getfield", [object, field, ..]) => {
                match (field.strip_prefix(':'), self.statements.defining(object)) {
                    (Some("x"), Some(holder)) if type_name(holder.result) == "RefValue" => {
                        here(self.element(object))
                    }
                    (Some(name), None) if *object == "#self#" => here(Origin::Captured(Some(name))),
                    (Some(name), holder) => {
                        here(Origin::Field { name, owner: holder.map(|it| it.result) })
                    }
                    (None, Some(_)) => self.follow(object),
                    (None, None) => here(self.element(object)),
                }
            }
            (Form::Call, "memoryrefget", [container, ..])
            | (Form::Call, "arrayref", [_, container, ..]) => here(self.element(container)),
            _ if has_unknown_operand && (is_dynamic || statement.form == Form::Invoke) => {
                indirect(self.operands(statement))
            }
            (Form::Invoke, getter, [container, ..])
                if GETTERS.contains(&getter) && statement.head.starts_with("Base.") =>
            {
                here(self.element(container))
            }
            (Form::Invoke, ..) => here(Origin::Result(self.callee(statement))),
            _ if is_dynamic => here(Origin::Result(self.callee(statement))),
            (Form::Choice, "φ", _) if !has_unknown_operand => here(
                self.statements.returning_to(statement).map_or(Origin::Branches, Origin::Result),
            ),
            _ => self.operands(statement),
        }
    }

    fn is_abstract(&self, value: &str) -> bool {
        let result = self.statements.defining(value).map(|statement| statement.result);
        // A tuple is known even if one of its elements is not.
        result.is_some_and(|it| {
            !it.starts_with("Tuple{") && self.declarations.inference(it) == Inference::Abstract
        })
    }

    /// The name of the function that is called, which an earlier statement may have loaded.
    fn callee(&self, call: &Statement<'t>) -> &'t str {
        let loaded = self.statements.defining(call.head).filter(|it| it.form == Form::Name);
        loaded.map_or(call.head, |it| it.head)
    }

    fn function(&self, call: &Statement<'t>) -> &'t str {
        split_module(self.callee(call)).1
    }

    /// A closure has its box in a field that is named after the variable.
    fn boxed_name(&self, boxed: &str) -> Option<&'t str> {
        let mut chain = std::iter::successors(self.statements.defining(boxed), |it| {
            self.statements.defining(it.operands.first()?)
        })
        .take(STEPS);
        chain.find_map(|statement| statement.operands.get(1)?.strip_prefix(':'))
    }

    /// Goes up from a container's memory to the container.
    fn element(&self, memory: &'t str) -> Origin<'t> {
        let (mut name, mut container) = split_type(memory);
        let mut holder = None;
        for _ in 0..STEPS {
            let Some(statement) = self.statements.defining(name) else { break };
            container = Some(statement.result).filter(|it| !it.contains("Memory"));
            let field = statement.operands.get(1).and_then(|field| field.strip_prefix(':'));
            name = match (self.function(statement), field, statement.operands.first()) {
                ("getfield", Some(field), Some(object))
                    if container.is_some() || !STORAGE.contains(&field) =>
                {
                    let owner = self.statements.defining(object).map(|it| it.result);
                    holder = Some(Origin::Field { name: field, owner });
                    field
                }
                ("getfield" | "memoryrefnew" | "memoryref" | "π", _, Some(inner)) => inner,
                _ if statement.form == Form::Name => statement.head,
                _ => break,
            };
            if holder.is_some() {
                break;
            }
        }
        // An argument's name has no module.
        let holder = holder.or(split_module(name).0.map(|_| Origin::Global(name)));
        let name = Some(split_module(name).1).filter(|name| !name.contains(['%', '(', '[', '#']));
        Origin::Element { name, container, holder: holder.map(Box::new) }
    }
}
