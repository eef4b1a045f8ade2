//! Follows the operands of a dynamic call back to where their types were lost.

use foldhash::HashSet;
use itertools::Itertools;

use super::declarations::Declarations;
use super::statements::{Form, Statement, Statements};
use crate::model::julia_syntax::expression::split_type;
use crate::model::julia_syntax::{split_module, type_name, type_parameters};
use crate::model::{IrArgument, Mark, Place};

/// Bounds the search from one call, and so its recursion.
const STEPS: usize = 200;
/// Base's functions that take an element out of their first argument.
const GETTERS: [&str; 11] = [
    "getindex",
    "get",
    "get!",
    "iterate",
    "first",
    "last",
    "pop!",
    "popfirst!",
    "take!",
    "take_buffered",
    "take_unbuffered",
];
const CONTAINERS: [&str; 8] =
    ["Vector", "Matrix", "Array", "Memory", "Dict", "IdDict", "Set", "Channel"];
/// The fields in which Base's containers keep their elements.
const STORAGE: [&str; 4] = ["ref", "mem", "vals", "keys"];

#[derive(Clone, PartialEq)]
pub enum Origin<'t> {
    /// `owner` is the struct's type. IR without facts does not give an argument's.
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
    /// `method` is the one that returns the value, if that is certain.
    Result {
        function: &'t str,
        method: Option<Place>,
    },
    /// `made` is the line that makes its box, if that is in the same IR.
    Captured {
        name: Option<&'t str>,
        made: Option<Place>,
    },
    /// The name of what is spread into a call's arguments.
    Splat(Option<&'t str>),
    /// A variable gets values of several types.
    Branches,
    /// Julia compiled the method once for all types of this argument.
    Argument(&'t IrArgument, Unspecialized),
    /// No type is lost, but Julia has no direct call of this function's method.
    Indirect(&'t str),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Unspecialized {
    Varargs,
    Function,
    Type,
    OnRequest,
}

impl Unspecialized {
    fn of(argument: &IrArgument) -> Option<Self> {
        match type_name(&argument.inferred) {
            _ if argument.is_nospecialize => Some(Unspecialized::OnRequest),
            "Tuple" => Some(Unspecialized::Varargs),
            "Function" => Some(Unspecialized::Function),
            "Type" | "DataType" | "UnionAll" => Some(Unspecialized::Type),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub struct Lost<'t> {
    pub origin: Origin<'t>,
    /// All that is known of the value.
    pub inferred: &'t str,
    /// Its place among the call's types, where the function is 0. `None` if it only leads to an operand.
    pub position: Option<usize>,
    /// The code branches on its type, so the call may not get all that it holds.
    pub is_tested: bool,
}

impl<'t> Lost<'t> {
    /// For a value that is not itself an operand.
    fn before_the_call(origin: Origin<'t>, inferred: &'t str) -> Self {
        Lost { origin, inferred, position: None, is_tested: false }
    }
}

/// A value, or one element of it if it is a tuple, counted from 1.
type Part<'t> = (&'t str, Option<usize>);

pub struct Trace<'t> {
    statements: &'t Statements<'t>,
    declarations: &'t Declarations,
    visited: HashSet<Part<'t>>,
    /// The first dynamic call whose operands led nowhere. In `node = node.parent` they lead back to it.
    in_circle: Option<Lost<'t>>,
}

impl<'t> Trace<'t> {
    pub fn new(statements: &'t Statements<'t>, declarations: &'t Declarations) -> Self {
        Trace { statements, declarations, visited: HashSet::default(), in_circle: None }
    }

    pub fn of_call(mut self, call: &'t Statement<'t>) -> Vec<Lost<'t>> {
        let mut lost = self.operands(call);
        if lost.is_empty() {
            lost.extend(self.in_circle.take());
        }
        let whole = |origin| Lost::before_the_call(origin, "");
        lost.extend(self.splat(call).map(whole));
        // Only the facts show that no operand is unknown.
        let is_resolved = self.statements.facts.is_some() && self.unknown_operands(call).is_empty();
        if lost.is_empty() && is_resolved {
            lost.push(whole(Origin::Indirect(self.callee(call))));
        }
        lost
    }

    /// The containers with abstract elements that a library's method is given, as in `sum(area, shapes)`.
    pub fn of_library_call(self, call: &'t Statement<'t>) -> Vec<Lost<'t>> {
        let operands = call.operands.iter().filter(|_| call.form == Form::Invoke);
        let lost = operands.filter_map(|operand| {
            if let Some(container) = self.generated_from(operand) {
                let origin =
                    Origin::Element { name: None, container: Some(container), holder: None };
                return Some(Lost::before_the_call(origin, self.abstract_in(container)?));
            }
            let inferred = self.abstract_element(operand)?;
            Some(Lost::before_the_call(self.element(operand), inferred))
        });
        lost.collect()
    }

    /// For a comprehension's generator, the type of the container that it walks.
    fn generated_from(&self, operand: &'t str) -> Option<&'t str> {
        let generator = self.type_of(operand).filter(|it| type_name(it) == "Generator")?;
        type_parameters(generator).first().copied()
    }

    fn type_of(&self, operand: &'t str) -> Option<&'t str> {
        split_type(operand).1.or(self.statements.type_of(operand))
    }

    fn abstract_element(&self, operand: &'t str) -> Option<&'t str> {
        self.abstract_in(self.type_of(operand)?)
    }

    fn abstract_in(&self, container: &'t str) -> Option<&'t str> {
        let parameters = type_parameters(container).into_iter();
        parameters
            .filter(|_| CONTAINERS.contains(&type_name(container)))
            .rfind(|element| self.declarations.is_abstract(element))
    }

    /// Its operands are `iterate`, the function, and what is spread.
    fn splat(&self, call: &Statement<'t>) -> Option<Origin<'t>> {
        let ("_apply_iterate", [_, _, .., spread]) = (self.function(call), &call.operands[..])
        else {
            return None;
        };
        // A method's own varargs are spread as a tuple, and are a cause of their own.
        let is_tuple = self.statements.type_of(spread).is_some_and(|it| type_name(it) == "Tuple");
        (!is_tuple).then(|| Origin::Splat(Some(*spread).filter(|name| !name.contains(['%', '(']))))
    }

    fn operands(&mut self, call: &'t Statement<'t>) -> Vec<Lost<'t>> {
        let lost = self.unknown_operands(call).into_iter().flat_map(|(position, operand)| {
            let placed =
                move |lost: Lost<'t>| Lost { position: lost.position.map(|_| position), ..lost };
            self.follow((operand, None)).into_iter().map(placed)
        });
        lost.collect()
    }

    /// Julia splits a small union, so one counts only where no operand is unknown.
    fn unknown_operands(&self, call: &Statement<'t>) -> Vec<(usize, &'t str)> {
        let all = [call.head].into_iter().chain(call.operands.iter().copied()).enumerate();
        let unknown = all.clone().filter(|(_, operand)| self.is_unknown(operand)).collect_vec();
        if !unknown.is_empty() || call.line.mark != Some(Mark::Dynamic) {
            return unknown;
        }
        let is_union =
            |operand| self.statements.type_of(operand).is_some_and(|it| type_name(it) == "Union");
        all.filter(|(_, operand)| is_union(operand)).collect()
    }

    fn is_unknown(&self, operand: &str) -> bool {
        match self.statements.facts {
            Some(facts) => facts.unknown.iter().any(|value| *value == split_type(operand).0),
            None => {
                self.statements.type_of(operand).is_some_and(|it| self.declarations.is_abstract(it))
            }
        }
    }

    fn follow(&mut self, (value, element): Part<'t>) -> Vec<Lost<'t>> {
        let value = split_type(value).0;
        if self.visited.len() >= STEPS || !self.visited.insert((value, element)) {
            return Vec::new();
        }
        let inferred = self.statements.type_of(value).unwrap_or_default();
        let position = element.is_none().then_some(0);
        let is_tested = self.statements.tests(value);
        let here = |origin| vec![Lost { origin, inferred, position, is_tested }];
        let Some(statement) = self.statements.defining(value) else {
            return indirect(self.unspecialized(value).map_or(Vec::new(), here));
        };
        let is_call = statement.line.mark == Some(Mark::Dynamic) || statement.form == Form::Invoke;
        match (statement.form, self.function(statement), &statement.operands[..]) {
            (Form::Name, ..) if statement.head.contains(['(', ' ']) => Vec::new(),
            (Form::Name, ..) => here(Origin::Global(statement.head)),
            (Form::Call, "getglobal", [_, name, ..]) => {
                here(Origin::Global(name.trim_start_matches(':')))
            }
            (Form::Call, "getfield", [object, field, ..]) => match self.field(object, field) {
                Ok(origin) => here(origin),
                Err(lost) => lost,
            },
            (Form::Call, "tuple", elements) if let Some(number) = element => {
                let chosen = elements.get(number.wrapping_sub(1)).filter(|it| self.is_unknown(it));
                chosen.map_or(Vec::new(), |chosen| self.follow((chosen, None)))
            }
            (Form::Call, "memoryrefget", [container, ..])
            | (Form::Call, "arrayref", [_, container, ..]) => here(self.element(container)),
            (Form::Choice, ..) => match self.choice(statement, element) {
                Ok(origin) => here(origin),
                Err(lost) => lost,
            },
            _ if let Some(splat) = self.splat(statement) => indirect(here(splat)),
            (_, getter, [container, ..])
                if GETTERS.contains(&getter) && self.abstract_element(container).is_some() =>
            {
                here(self.element(container))
            }
            _ if is_call && self.unknown_operands(statement).is_empty() => {
                here(self.result(statement))
            }
            _ => {
                let lost = indirect(self.operands(statement));
                if lost.is_empty() && self.in_circle.is_none() {
                    let origin = self.property(statement);
                    self.in_circle = origin.map(|origin| Lost::before_the_call(origin, inferred));
                }
                lost
            }
        }
    }

    /// An argument is at fault only in code that ran so. In any other, its caller lost the type.
    fn unspecialized(&self, value: &str) -> Option<Origin<'t>> {
        self.statements.facts?.rank?;
        let argument = self.statements.argument(value)?;
        Some(Origin::Argument(argument, Unspecialized::of(argument)?))
    }

    /// `Err` if the type was lost before, with where.
    fn field(&mut self, object: &'t str, field: &'t str) -> Result<Origin<'t>, Vec<Lost<'t>>> {
        let owner = self.statements.type_of(object);
        // IR gives no type for a constant, only its name or its value.
        let is_constant = owner.is_none() && object.contains(['.', '(']);
        let is_tuple = owner.is_some_and(|it| it.contains("Tuple{") && !it.contains("NamedTuple"));
        match field.strip_prefix(':') {
            Some("contents") => Ok(self.captured(object)),
            None if is_tuple && let Ok(number) = field.parse() => {
                Err(self.follow((object, Some(number))))
            }
            // The field is unknown only because its struct is.
            _ if self.is_unknown(object) => Err(indirect(self.follow((object, None)))),
            Some("x") if owner.map_or(is_constant, |it| type_name(it) == "RefValue") => {
                Ok(self.element(object))
            }
            Some(name) => {
                Ok(Origin::Field { name, owner: owner.or(is_constant.then_some(object)) })
            }
            None => Ok(self.element(object)),
        }
    }

    /// A φ and its like only pass a value on, unless they join values of several types.
    fn choice(
        &mut self,
        choice: &'t Statement<'t>,
        element: Option<usize>,
    ) -> Result<Origin<'t>, Vec<Lost<'t>>> {
        let values = choice.operands.iter().copied().filter(|operand| !is_block(operand));
        let unknown = values.clone().filter(|value| self.is_unknown(value)).collect_vec();
        let types = values.map(|value| self.statements.type_of(value).unwrap_or(value));
        if !unknown.is_empty() || types.unique().count() < 2 {
            return Err(unknown
                .into_iter()
                .flat_map(|value| self.follow((value, element)))
                .collect());
        }
        Ok(self.statements.returning_to(choice).map_or(Origin::Branches, |inlined| {
            let file = self.declarations.source(inlined.file);
            let method = file.map(|file| Place { file, line: inlined.line, column: 0 });
            Origin::Result { function: inlined.function, method }
        }))
    }

    fn result(&self, call: &Statement<'t>) -> Origin<'t> {
        let mut results = self.statements.facts.iter().flat_map(|facts| &facts.results);
        let method = results.find(|result| result.value == call.value).and_then(|it| it.method);
        Origin::Result { function: self.callee(call), method }
    }

    /// The field that a dynamic `object.name` reads.
    fn property(&self, call: &Statement<'t>) -> Option<Origin<'t>> {
        let ("getproperty", [_, field]) = (self.function(call), &call.operands[..]) else {
            return None;
        };
        Some(Origin::Field { name: field.strip_prefix(':')?, owner: None })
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
    fn captured(&self, boxed: &str) -> Origin<'t> {
        let chain = std::iter::successors(self.statements.defining(boxed), |it| {
            self.statements.defining(it.operands.first()?)
        });
        let chain = chain.take(STEPS).collect_vec();
        Origin::Captured {
            name: chain.iter().find_map(|it| it.operands.get(1)?.strip_prefix(':')),
            made: chain
                .iter()
                .find(|it| it.line.mark == Some(Mark::Capture))
                .and_then(|it| it.line.place),
        }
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
                    let owner = self.statements.type_of(object);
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
        container = self
            .statements
            .argument(name)
            .filter(|_| holder.is_none())
            .map(|it| it.inferred.as_str())
            .or(container);
        // An argument's name has no module.
        let holder = holder.or(split_module(name).0.map(|_| Origin::Global(name)));
        let name = Some(split_module(name).1).filter(|name| !name.contains(['%', '(', '[', '#']));
        Origin::Element { name, container, holder: holder.map(Box::new) }
    }
}

/// For values that only lead to an operand, and so need not have its type.
fn indirect(all: Vec<Lost>) -> Vec<Lost> {
    all.into_iter().map(|lost| Lost { position: None, ..lost }).collect()
}

/// A φ names each block that it comes from, as in `#3`.
fn is_block(operand: &str) -> bool {
    operand.strip_prefix('#').is_some_and(|number| number.parse::<u32>().is_ok())
}
