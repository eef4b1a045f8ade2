//! Finds declarations in the text of the sources, since Julia keeps no line for a field or a global.

use foldhash::{HashMap, HashSet};
use regex::Regex;
use ustr::Ustr;

use crate::analyze::{Report, source_text};
use crate::model::Place;
use crate::model::julia_syntax::type_name;

/// Types that are abstract whatever their parameters, beside those whose name says so.
const ABSTRACT: [&str; 16] = [
    "Any",
    "Function",
    "IO",
    "Number",
    "Real",
    "Integer",
    "Signed",
    "Unsigned",
    "Exception",
    "Type",
    "DataType",
    "UnionAll",
    "Ref",
    "DenseArray",
    "Enum",
    "Union",
];
/// Types that are abstract while they have no parameters.
const PARAMETRIC: [&str; 11] = [
    "Array",
    "Vector",
    "Matrix",
    "Dict",
    "Set",
    "Tuple",
    "NamedTuple",
    "Pair",
    "Complex",
    "Rational",
    "SubString",
];
const CONCRETE: [&str; 11] = [
    "Bool", "Char", "String", "Symbol", "Nothing", "Missing", "Module", "IOBuffer", "IOStream",
    "Box", "Expr",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Inference {
    Concrete,
    Abstract,
    /// It is a name that no source declares.
    Unsure,
}

struct Struct {
    place: Place,
    has_parameters: bool,
    /// From its name to its `end`.
    text: String,
}

pub struct Declarations {
    sources: Vec<(Ustr, String)>,
    structs: HashMap<String, Struct>,
    abstract_types: HashSet<String>,
}

impl Declarations {
    pub fn of(report: &Report) -> Self {
        let own = report
            .sources
            .values()
            .filter(|source| !source.library && source.path.ends_with(".jl"));
        let sources =
            own.filter_map(|source| Some((source.path, source_text::read(source.path, report)?)));
        let mut found = Declarations {
            sources: sources.collect(),
            structs: HashMap::default(),
            abstract_types: HashSet::default(),
        };
        let patterns =
            [r"(?m)^[^#\n]*\b(struct|abstract type) +(\w+)(\{)?", r"(?m)(^|;)[ \t]*end\b"];
        let [Ok(start), Ok(end)] = patterns.map(Regex::new) else { return found };
        for (file, text) in &found.sources {
            let (mut line, mut counted_to) = (1, 0);
            for declared in start.captures_iter(text) {
                let Some(name) = declared.get(2) else { continue };
                line += line_ends(&text[counted_to..name.start()]);
                counted_to = name.start();
                if &declared[1] != "struct" {
                    found.abstract_types.insert(name.as_str().to_owned());
                    continue;
                }
                let rest = &text[name.start()..];
                let own_line = rest.lines().next().filter(|line| line.trim_end().ends_with(" end"));
                let body = own_line.unwrap_or(&rest[..end.find(rest).map_or(0, |end| end.start())]);
                let place = Place { file: *file, line, column: 0 };
                let has_parameters = declared.get(3).is_some();
                found.structs.insert(
                    name.as_str().to_owned(),
                    Struct { place, has_parameters, text: body.to_owned() },
                );
            }
        }
        found
    }

    pub fn inference(&self, text: &str) -> Inference {
        let (name, is_bare) = (type_name(text), !text.contains('{'));
        let declared = self.structs.get(name);
        let lacks_parameters =
            is_bare && (PARAMETRIC.contains(&name) || declared.is_some_and(|it| it.has_parameters));
        let is_number = ["Int", "UInt", "Float"]
            .iter()
            .any(|kind| name.strip_prefix(kind).is_some_and(|bits| bits.parse::<u8>().is_ok()));
        let has_open_parameter = text.contains(" where ")
            || text.contains("<:")
            || text.starts_with("Tuple{") && (text.contains("Any") || text.contains("Vararg"));
        // `Type{Int}` is one known type, and `Union{}` means that nothing is returned.
        if text.is_empty() || text == "Union{}" || text.starts_with("Type{") && !has_open_parameter
        {
            Inference::Concrete
        } else if ABSTRACT.contains(&name)
            || name.starts_with("Abstract")
            || self.abstract_types.contains(name)
            || lacks_parameters
            || has_open_parameter
        {
            Inference::Abstract
        } else if !is_bare
            || is_number
            || declared.is_some()
            || CONCRETE.contains(&name)
            || text.contains(['(', '#'])
        {
            Inference::Concrete
        } else {
            Inference::Unsure
        }
    }

    pub fn field(&self, owner: &str, field: &str) -> Option<Place> {
        let declared = self.structs.get(type_name(owner))?;
        let pattern = format!(
            r"(?m)(?:^|;)[ \t]*(?:const +)?({})[ \t\r]*(?:::|[;=#]|$)",
            regex::escape(field)
        );
        let start = Regex::new(&pattern).ok()?.captures(&declared.text)?.get(1)?.start();
        Some(Place {
            line: declared.place.line + line_ends(&declared.text[..start]),
            ..declared.place
        })
    }

    pub fn global(&self, name: &str) -> Option<Place> {
        self.first(&format!(r"(?m)^(?:const +|global +)?{} *(?:::|=[^=])", regex::escape(name)))
    }

    pub fn function(&self, name: &str) -> Option<Place> {
        self.first(&format!(
            r"(?m)^(?:@\S+ +)*(?:function +{0}\(|{0}\(.*\).* = )",
            regex::escape(name)
        ))
    }

    fn first(&self, pattern: &str) -> Option<Place> {
        let pattern = Regex::new(pattern).ok()?;
        self.sources.iter().find_map(|(file, text)| {
            let line = 1 + line_ends(&text[..pattern.find(text)?.start()]);
            Some(Place { file: *file, line, column: 0 })
        })
    }
}

fn line_ends(text: &str) -> u32 {
    text.matches('\n').count() as u32
}
