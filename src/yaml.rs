//! The one use of serde_yaml, which is archived and may have to be replaced.

use serde::de::DeserializeOwned;
use serde_yaml::Value;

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
    match parse(text)? {
        Value::Tagged(tagged) => {
            Ok((tagged.tag.to_string().trim_start_matches('!').to_owned(), node(tagged.value)))
        }
        _ => Err("it has no tag".to_owned()),
    }
}

pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_yaml::from_str(text).map_err(|error| error.to_string())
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
