//! The numbered metadata of a module: profile counts, and source places.

use foldhash::HashMap;

use crate::discover::Origin;
use crate::model::Place;
use crate::support::limits;

pub struct Metadata<'t> {
    /// The text after `!12 = `, by `!12`.
    nodes: HashMap<&'t str, &'t str>,
    origin: &'t Origin<'t>,
}

/// The `!12` of `!dbg !12`.
pub fn attachment<'l>(line: &'l str, kind: &str) -> Option<&'l str> {
    line.rsplit_once(kind)?.1.strip_prefix(' ')?.split([',', ' ']).next()
}

/// The value of `name: value` in a node such as `!DILocation(line: 3, scope: !7)`.
fn field<'n>(node: &'n str, name: &str) -> Option<&'n str> {
    let start = node.match_indices(name).find(|(at, _)| {
        node[..*at].ends_with(['(', ' ']) && node[at + name.len()..].starts_with(": ")
    })?;
    let value = &node[start.0 + name.len() + 2..];
    match value.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => value.split([',', ')']).next(),
    }
}

/// IR writes a byte outside printable ASCII, a quote or a backslash as `\` and two hex digits.
pub fn unescape(text: &str) -> String {
    let escaped = text.replace('%', "%25").replace("\\\\", "%5C").replace('\\', "%");
    percent_encoding::percent_decode_str(&escaped).decode_utf8_lossy().into_owned()
}

impl<'t> Metadata<'t> {
    pub fn new(origin: &'t Origin<'t>) -> Self {
        Metadata { nodes: HashMap::default(), origin }
    }

    pub fn add(&mut self, line: &'t str) {
        self.nodes.extend(line.split_once(" = ").filter(|(id, _)| id.starts_with('!')));
    }

    pub fn has(&self, id: &str) -> bool {
        self.nodes.contains_key(id)
    }

    /// The integers of a tuple such as `!{!"branch_weights", !"expected", i32 1, i32 2000}`.
    fn numbers(&self, id: &str, tag: &str) -> Option<impl Iterator<Item = i128>> {
        let items =
            self.nodes.get(id)?.strip_prefix("!{!\"")?.strip_prefix(tag)?.trim_end_matches('}');
        Some(items.split(", ").filter_map(|item| item.split_once(' ')?.1.parse().ok()))
    }

    /// LLVM writes -1 for a count that it does not know.
    pub fn entry_count(&self, id: &str) -> Option<u64> {
        self.numbers(id, "function_entry_count")?.next()?.try_into().ok()
    }

    /// Weights are unsigned, and printed signed.
    pub fn branch_weights(&self, id: &str) -> Option<Vec<f64>> {
        Some(self.numbers(id, "branch_weights")?.map(|weight| f64::from(weight as u32)).collect())
    }

    /// A function's or an instruction's place. Inlined library code is placed at the user's call.
    pub fn place(&self, id: &str) -> Option<Place> {
        let chain = std::iter::successors(self.nodes.get(id), |node| {
            self.nodes.get(field(node, "inlinedAt")?)
        });
        let mut places =
            chain.take(limits::INLINED_FRAMES).filter_map(|node| self.own_place(node)).peekable();
        let innermost = places.peek().copied();
        places.find(|place| !self.origin.is_library(place.file)).or(innermost)
    }

    fn own_place(&self, node: &str) -> Option<Place> {
        let file = field(node, "file")
            .or_else(|| field(self.nodes.get(field(node, "scope")?)?, "file"))?;
        let file = self.nodes.get(file)?;
        let number = |name| field(node, name).and_then(|number| number.parse().ok());
        let line = number("line").filter(|&line| line > 0)?;
        let directory = unescape(field(file, "directory").unwrap_or(""));
        let file = self.origin.resolve_from(&directory, &unescape(field(file, "filename")?));
        Some(Place { file, line, column: number("column").unwrap_or(0) })
    }
}
