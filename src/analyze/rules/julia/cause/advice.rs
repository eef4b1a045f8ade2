//! What to do about each kind of cause. A test applies each piece, and sees the dispatches go.

use itertools::Itertools;

use super::declarations::Declarations;
use super::trace::Unspecialized;
use crate::model::julia_syntax::{plain_type, type_name, type_parameters};
use crate::model::{IrArgument, Phrase, Span};
use crate::support::{limits, text};

/// Julia compiles a branch for each type of a union that has at most this many.
const SPLIT_TYPES: usize = 4;

/// Longer code is cut.
pub fn code(text: &str) -> Span {
    Span::Code(text::clip(text, limits::MESSAGE_CHARS / 8).as_ref().into())
}

/// The types that a value had in the counted calls.
pub struct Seen {
    /// The most frequent first.
    pub types: Vec<String>,
    /// False if some calls went to a method that was compiled for any type, which hides theirs.
    pub is_all: bool,
    /// The value is the function of the call.
    pub is_called: bool,
    /// One of them is a container whose own elements are abstract.
    has_abstract_elements: bool,
}

impl Seen {
    pub fn of(printed: &[&str], is_called: bool, declarations: &Declarations) -> Self {
        let (vague, exact): (Vec<&str>, Vec<&str>) =
            printed.iter().partition(|it| declarations.is_abstract(it));
        let has_abstract_elements = exact.iter().any(|it| {
            type_parameters(it).into_iter().any(|parameter| declarations.is_abstract(parameter))
        });
        let types = exact.into_iter().map(plain_type).unique().collect();
        Seen { types, is_all: vague.is_empty(), is_called, has_abstract_elements }
    }

    fn are_functions(&self) -> bool {
        let is_function =
            |name: &String| name.starts_with("typeof(") || name.starts_with("closure");
        self.is_called || self.types.iter().any(is_function)
    }

    /// A type that holds all of them, can be written, and needs no dispatch.
    fn narrowed(&self) -> Option<String> {
        let has_names = self.types.iter().all(|it| !it.contains('#') && !it.contains("closure"));
        match &self.types[..] {
            _ if !self.is_all || !has_names || self.are_functions() => None,
            [only] => Some(only.clone()),
            few if (2..=SPLIT_TYPES).contains(&few.len()) => {
                Some(format!("Union{{{}}}", few.join(", ")))
            }
            _ => None,
        }
    }

    /// For a value that has too many types for a union.
    fn branching(&self) -> Option<Phrase> {
        let commonest = self.types.first().filter(|_| self.types.len() > SPLIT_TYPES)?;
        let branch = Phrase::new(
            "It has too many types for a union. Put the value in a variable, and give the commonest types a branch each: under ",
        );
        (!self.are_functions()).then(|| {
            branch.then(code(&format!("if x isa {commonest}"))).words(" the same call is direct")
        })
    }

    fn assertion(&self) -> Span {
        code(&format!("::{}", self.narrowed().as_deref().unwrap_or("T")))
    }
}

fn of_functions(first_choice: Option<&str>) -> Phrase {
    let start = first_choice.map_or("Give".to_owned(), |choice| format!("{choice}; or give"));
    let words = format!(
        "Every function has a type of its own. {start} the commonest a branch each, as in "
    );
    Phrase::new(words).code("f === step ? step(x) : f(x)")
}

/// What the project's source says of a field.
pub enum Declared<'t> {
    Plainly,
    /// Its type is a parameter, which is abstract in this type of the struct.
    AsParameter(&'t str),
    Elsewhere,
}

pub fn field(name: &str, inferred: &str, declared: Declared, seen: &Seen) -> Phrase {
    let declare = |written: &str| {
        Phrase::new("If it holds nothing else, declare it as ")
            .then(code(&format!("{name}::{written}")))
    };
    if let Some(branching) = seen.branching() {
        return branching;
    }
    match (declared, seen.narrowed()) {
        (Declared::AsParameter(owner), _) => Phrase::new(
            "Its type is a parameter, so make the struct with a concrete one, and not as ",
        )
        .then(code(&plain_type(owner))),
        _ if seen.are_functions() => {
            of_functions(Some("If it never changes, make its type a parameter of the struct"))
        }
        (Declared::Elsewhere, _) => {
            Phrase::new("Assert its type where you read it, with ").then(seen.assertion())
        }
        _ if inferred.starts_with("Ref{") => declare(&inferred.replacen("Ref", "Base.RefValue", 1)),
        (_, Some(narrowed)) if seen.types.len() > 1 => declare(&narrowed),
        (_, Some(only)) if seen.has_abstract_elements => declare(&only)
            .words(". Calls on its elements stay dynamic until those have a concrete type too"),
        (_, Some(only)) => declare(&only).words(", or make its type a parameter of the struct"),
        (_, None) => Phrase::new(
            "Give it a concrete type or a small union, or make its type a parameter of the struct",
        ),
    }
}

pub fn global(name: &str, seen: &Seen) -> Phrase {
    let typed = format!("{name}::{}", seen.narrowed().as_deref().unwrap_or("T"));
    let constant = Phrase::new("Make it ").code("const");
    constant.words(", declare it as ").then(code(&typed)).words(", or pass it as an argument")
}

pub fn element(
    container: Option<&str>,
    inferred: &str,
    seen: &Seen,
    declarations: &Declarations,
) -> Phrase {
    let dictionary = container.filter(|it| type_name(it).ends_with("Dict"));
    let part = match dictionary.map(type_parameters).as_deref() {
        Some([key, value]) if declarations.is_abstract(key) && !declarations.is_abstract(value) => {
            "key"
        }
        _ => "element",
    };
    match (seen.narrowed(), seen.branching()) {
        (Some(narrowed), _) => {
            Phrase::new(format!("If it holds nothing else, give the container the {part} type "))
                .then(code(&narrowed))
                .words("; or assert the type here with ")
                .then(seen.assertion())
        }
        (_, Some(branching)) => branching,
        _ if seen.are_functions() || inferred == "Function" => of_functions(
            dictionary.is_none().then_some("Keep them in a tuple, and go over it with foreach"),
        ),
        _ => Phrase::new(format!(
            "Give the container a concrete {part} type or a small union, or keep a container for each type"
        )),
    }
}

pub fn result(seen: &Seen) -> Phrase {
    seen.branching().unwrap_or_else(|| {
        Phrase::new("Make it return one type, or assert the type at the call with ")
            .then(seen.assertion())
    })
}

pub fn captured() -> Phrase {
    Phrase::new(
        "Assign it only once, by giving a later value a new name, or keep the value in a typed ",
    )
    .code("Ref")
}

pub fn splat() -> Phrase {
    Phrase::new("Keep the values in a tuple, or pass the whole collection to a function such as ")
        .code("reduce")
}

pub fn argument(argument: &IrArgument, kind: Unspecialized) -> Phrase {
    let name = argument.name;
    // A parameter cannot have an argument's name.
    let [count, function, kind_of] = [["N", "M"], ["F", "G"], ["T", "U"]]
        .map(|[usual, other]| if name == usual { other } else { usual });
    let declare = |written: String, parameter: &str| {
        let declared = Phrase::new("Declare it as ").then(code(&written));
        declared
            .words(", and end the method's signature with ")
            .code(format!("where {{{parameter}}}"))
    };
    match kind {
        Unspecialized::Varargs => declare(format!("{name}::Vararg{{Any, {count}}}"), count)
            .words(". If it has a type already, keep that in place of ")
            .code("Any"),
        Unspecialized::Function => declare(format!("{name}::{function}"), function),
        Unspecialized::Type => declare(format!("{name}::Type{{{kind_of}}}"), kind_of),
        Unspecialized::OnRequest => Phrase::new("Remove ")
            .code("@nospecialize")
            .words(", if the time to compile a method for each type is affordable"),
    }
}
