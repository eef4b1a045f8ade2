//! A record that another tool has rewritten: valid YAML, but not in LLVM's layout.

use ustr::Ustr;

use super::Record;
use crate::model::{Arg, Place};
use crate::support::yaml::{self, Node};

pub fn record(text: &str) -> Option<Record> {
    let (tag, fields) = yaml::tagged_document(text).ok()?;
    let text_of = |key| fields.get(key)?.text().map(Ustr::from);
    Some(Record {
        tag: tag.into(),
        pass: text_of("Pass")?,
        name: text_of("Name")?,
        place: place(&fields),
        function: text_of("Function")?,
        hotness: text_of("Hotness").and_then(|hotness| hotness.parse().ok()),
        args: match fields.get("Args") {
            Some(Node::List(args)) => args.iter().map(arg).collect::<Option<_>>()?,
            Some(_) => return None,
            None => Vec::new(),
        },
    })
}

fn arg(node: &Node) -> Option<Arg> {
    let Node::Map(entries) = node else { return None };
    let (key, value) = entries.iter().find(|(key, _)| key != "DebugLoc")?;
    Some(Arg { key: key.as_str().into(), value: value.text()?.into(), place: place(node) })
}

fn place(owner: &Node) -> Option<Place> {
    let part = |key| owner.get("DebugLoc")?.get(key)?.text();
    Some(Place {
        file: part("File")?.into(),
        line: part("Line")?.parse().ok()?,
        column: part("Column")?.parse().ok()?,
    })
}
