//! Finds declarations in the text of the sources, since Julia keeps no line for a field or a global.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use regex::Regex;
use ustr::Ustr;

use crate::analyze::Program;
use crate::model::Place;
use crate::model::julia_syntax::{split_module, type_name, type_parameters};

/// Types that are abstract whatever their parameters, beside those whose name says so.
const ABSTRACT: [&str; 17] = [
    "Any",
    "Vararg",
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

/// Bounds the search in one file.
const MATCHES: usize = 8;

struct Struct {
    place: Place,
    has_parameters: bool,
    /// From its name to its `end`.
    text: String,
}

#[derive(Clone, Copy)]
pub struct Field {
    pub place: Place,
    pub is_concrete: bool,
    /// Its type is one of the struct's parameters.
    pub is_parameter: bool,
}

pub struct Declarations {
    sources: Vec<(Ustr, String)>,
    /// Several modules may have a struct of one name.
    structs: HashMap<String, Vec<Struct>>,
    abstract_types: HashSet<String>,
}

impl Declarations {
    pub fn of(program: &Program) -> Self {
        let own = program
            .sources
            .values()
            .filter(|source| !source.library && source.path.ends_with(".jl"));
        let sources = own.filter_map(|source| {
            let text = program.text_of(source.path)?;
            Some((source.path, text.text(0..text.bytes.len()).into_owned()))
        });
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
                found.structs.entry(name.as_str().to_owned()).or_default().push(Struct {
                    place,
                    has_parameters,
                    text: body.to_owned(),
                });
            }
        }
        found
    }

    /// Whether a type's text shows that it is abstract. One that no source declares may be so unseen.
    pub fn is_abstract(&self, text: &str) -> bool {
        let (name, parameters) = (type_name(text), type_parameters(text));
        let has_parameters = || self.declaration(text).is_some_and(|it| it.has_parameters);
        let lacks_parameters =
            !text.contains('{') && (PARAMETRIC.contains(&name) || has_parameters());
        let has_open_parameter = !text.ends_with('}') && text.contains(" where ")
            || parameters.iter().any(|it| it.starts_with("<:"))
            || name == "Tuple"
                && parameters.iter().any(|it| *it == "Any" || it.starts_with("Vararg"));
        // `Type{Int}` is one known type, and `Union{}` means that nothing is returned.
        if text == "Union{}" || text.starts_with("Type{") && !has_open_parameter {
            return false;
        }
        ABSTRACT.contains(&name)
            || name.starts_with("Abstract")
            || self.abstract_types.contains(name)
            || lacks_parameters
            || has_open_parameter
    }

    /// Whether the project's sources are at hand, and none declares this struct.
    pub fn is_foreign(&self, text: &str) -> bool {
        !self.sources.is_empty() && !self.structs.contains_key(type_name(text))
    }

    fn declaration(&self, text: &str) -> Option<&Struct> {
        let qualified = text.split(['{', ' ']).next()?;
        let namesakes = self.structs.get(split_module(qualified).1)?;
        self.meant(qualified, namesakes.iter().map(|declared| (declared.place, declared)))
    }

    pub fn field(&self, owner: &str, field: &str) -> Option<Field> {
        let declared = self.declaration(owner)?;
        let pattern = format!(
            r"(?m)(?:^|;)[ \t]*(?:const +)?({})[ \t\r]*(?:::([^;=#\n]+)|[;=#]|$)",
            regex::escape(field)
        );
        let found = Regex::new(&pattern).ok()?.captures(&declared.text)?;
        let field_type = found.get(2).map_or("Any", |text| text.as_str().trim());
        let heading =
            declared.text.split(['\n', ';']).next()?.split_once('{').map_or("", |(_, list)| list);
        let is_parameter = heading
            .split([',', '}'])
            .any(|it| it.split('<').next().map(str::trim) == Some(field_type));
        let line = declared.place.line + line_ends(&declared.text[..found.get(1)?.start()]);
        let is_concrete = !is_parameter && !self.is_abstract(field_type);
        Some(Field { place: Place { line, ..declared.place }, is_concrete, is_parameter })
    }

    pub fn global(&self, qualified: &str) -> Option<Place> {
        let name = regex::escape(split_module(qualified).1);
        // A global may be assigned many times in a file, and the first declares it.
        let places = self.lines_with(&format!(r"(?m)^(?:const +|global +)?{name} *(?:::|=[^=])"));
        let firsts = places.into_iter().unique_by(|place| (place.file, self.module_at(*place)));
        self.meant(qualified, firsts.map(|place| (place, place)))
    }

    pub fn source(&self, file: &str) -> Option<Ustr> {
        self.sources.iter().map(|(path, _)| *path).find(|path| path == file)
    }

    /// The only candidate, or else the only one in the module that the name has.
    fn meant<T>(&self, qualified: &str, candidates: impl Iterator<Item = (Place, T)>) -> Option<T> {
        let mut candidates = candidates.collect_vec();
        if candidates.len() > 1 {
            let module = split_module(qualified).0.map_or("Main", |path| split_module(path).1);
            candidates.retain(|(place, _)| self.module_at(*place) == module);
        }
        candidates.into_iter().exactly_one().ok().map(|(_, found)| found)
    }

    /// The last module that starts before a place in its file. It only tells namesakes apart.
    fn module_at(&self, place: Place) -> &str {
        let texts = self.sources.iter().filter(|(file, _)| *file == place.file);
        let before = texts.flat_map(|(_, text)| text.lines().take(place.line as usize));
        let modules = before
            .filter_map(|line| line.trim_start().strip_prefix("module ")?.split([' ', ';']).next());
        modules.last().unwrap_or("Main")
    }

    fn lines_with(&self, pattern: &str) -> Vec<Place> {
        let Ok(pattern) = Regex::new(pattern) else { return Vec::new() };
        let places = self.sources.iter().flat_map(|(file, text)| {
            let place =
                move |start| Place { file: *file, line: 1 + line_ends(&text[..start]), column: 0 };
            pattern.find_iter(text).take(MATCHES).map(move |found| place(found.start()))
        });
        places.collect()
    }
}

fn line_ends(text: &str) -> u32 {
    text.matches('\n').count() as u32
}
