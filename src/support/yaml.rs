//! The one use of serde_yaml, which is archived and may have to be replaced.

use foldhash::HashSet;
use serde::de::DeserializeOwned;
use serde_yaml::Value;

use crate::support::limits;

/// A YAML value in which every scalar is text, as in LLVM's records.
#[derive(Debug, PartialEq)]
pub enum Node {
    Text(String),
    List(Vec<Node>),
    /// Entries in the file's order.
    Map(Vec<(String, Node)>),
}

impl Node {
    pub fn get(&self, key: &str) -> Option<&Node> {
        let Node::Map(entries) = self else { return None };
        entries.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Node::Text(text) => Some(text),
            _ => None,
        }
    }
}

/// Parses one document that starts with a tag, such as `--- !Missed`. The tag has no `!`.
pub fn tagged_document(text: &str) -> Result<(String, Node), String> {
    // Each alias is a copy, so a few lines could fill the memory. No tool writes one in a record.
    if !names_after('&', text).is_disjoint(&names_after('*', text)) {
        return Err("it has an alias".to_owned());
    }
    match parse(text)? {
        Value::Tagged(tagged) => {
            Ok((tagged.tag.to_string().trim_start_matches('!').to_owned(), node(tagged.value)))
        }
        _ => Err("it has no tag".to_owned()),
    }
}

pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    if memchr::memchr2_iter(b'[', b'{', text.as_bytes()).count() > limits::YAML_BRACKETS {
        return Err("it has more than 1,000 brackets".to_owned());
    }
    serde_yaml::from_str(text).map_err(|error| error.to_string())
}

fn names_after(mark: char, text: &str) -> HashSet<&str> {
    let ends_name =
        |character: char| !character.is_ascii_alphanumeric() && !"_-".contains(character);
    let ends_token = |character: char| character.is_whitespace() || "[{,:?".contains(character);
    let marks = text.match_indices(mark).filter(|(at, _)| text[..*at].ends_with(ends_token));
    let names = marks.filter_map(|(at, _)| text[at + 1..].split(ends_name).next());
    names.filter(|name| !name.is_empty()).collect()
}

// The parser refuses nesting past 128 levels, which bounds this recursion.
fn node(value: Value) -> Node {
    match value {
        Value::Null => Node::Text(String::new()),
        Value::Bool(flag) => Node::Text(flag.to_string()),
        Value::Number(number) => Node::Text(number.to_string()),
        Value::String(text) => Node::Text(text),
        Value::Sequence(items) => Node::List(items.into_iter().map(node).collect()),
        Value::Mapping(entries) => Node::Map(
            entries
                .into_iter()
                .map(|(key, value)| (node(key).text().unwrap_or("").to_owned(), node(value)))
                .collect(),
        ),
        Value::Tagged(tagged) => node(tagged.value),
    }
}
