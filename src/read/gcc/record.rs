//! One of GCC's records, and the remarks that can be made of it.
//!
//! ```json
//! {"kind": "success", "pass": "0x3912c40", "function": "unit",
//!  "location": {"file": "signal.c", "line": 5, "column": 37},
//!  "message": [" Inlining ", {"symtab_node": "clampf/0", "location": {…}}, " into ", {…}, ".\n"]}
//! ```

use std::borrow::Cow;
use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use ustr::Ustr;

use crate::discover::PrivateFolders;
use crate::model::dialect::GCC_NOTE;
use crate::model::{Arg, Message, Place, Remark};
use crate::read::wording::arg;

#[derive(Deserialize)]
pub struct Record {
    pub kind: Ustr,
    pub pass: Option<Ustr>,
    /// The function's symbol. Passes that work on the whole file give none.
    pub function: Option<Ustr>,
    #[serde(default, deserialize_with = "place")]
    pub location: Option<Place>,
    pub message: Vec<Item>,
    count: Option<Count>,
    /// Where in GCC's own source the record was written.
    pub impl_location: Option<Author>,
    /// Innermost first, ending with the function being compiled.
    #[serde(default)]
    pub inlining_chain: Vec<Link>,
    #[serde(default)]
    children: Vec<Record>,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Author {
    pub line: u32,
}

#[derive(Deserialize)]
struct Count {
    /// GCC 9 writes large numbers with an exponent.
    value: f64,
    quality: Ustr,
}

#[derive(Deserialize)]
pub struct Link {
    /// A signature as the source would have it.
    pub fndecl: Ustr,
    /// Where this function calls the one before it.
    #[serde(default, deserialize_with = "place")]
    site: Option<Place>,
}

pub enum Item {
    Text(String),
    Object(Object),
}

#[derive(Deserialize)]
pub struct Object {
    /// A statement or an expression.
    #[serde(default, alias = "stmt", alias = "expr")]
    code: String,
    /// A function, as `signature/number`.
    symtab_node: Option<Ustr>,
    #[serde(default, deserialize_with = "place")]
    location: Option<Place>,
}

fn place<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Place>, D::Error> {
    #[derive(Deserialize)]
    struct Location {
        file: Ustr,
        line: u32,
        column: u32,
    }
    Ok(Option::deserialize(json)?.map(|Location { file, line, column }| Place {
        file,
        line,
        column,
    }))
}

/// A function that a message names, and where it is declared.
pub type Node = (Ustr, Option<Place>);

impl Item {
    fn text(&self) -> &str {
        match self {
            Item::Text(text) => text,
            Item::Object(Object { symtab_node: Some(node), .. }) => node,
            Item::Object(object) => object.code.trim_end(),
        }
    }
}

impl Record {
    /// This record and all those inside it, in the order that they were written.
    pub fn all(&self) -> impl Iterator<Item = &Record> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            pending.pop().inspect(|record| pending.extend(record.children.iter().rev()))
        })
    }

    pub fn change_all(&mut self, mut change: impl FnMut(&mut Record)) {
        let mut pending = vec![self];
        while let Some(record) = pending.pop() {
            change(record);
            pending.extend(&mut record.children);
        }
    }

    pub fn places_mut(&mut self) -> impl Iterator<Item = &mut Option<Place>> {
        let named = self.message.iter_mut().filter_map(|item| match item {
            Item::Object(object) => Some(&mut object.location),
            Item::Text(_) => None,
        });
        let sites = self.inlining_chain.iter_mut().map(|link| &mut link.site);
        named.chain(sites).chain([&mut self.location])
    }

    pub fn hide(&mut self, private: &PrivateFolders) {
        for item in &mut self.message {
            let (Item::Text(text) | Item::Object(Object { code: text, .. })) = item;
            if let Cow::Owned(public) = private.hide(text) {
                *text = public;
            }
            if let Item::Object(Object { symtab_node: Some(node), .. }) = item {
                private.hide_in(node);
            }
        }
        let callers = self.inlining_chain.iter_mut().map(|link| &mut link.fndecl);
        callers.chain(&mut self.function).for_each(|name| private.hide_in(name));
    }

    pub fn is(&self, kind: &str, pass: &str) -> bool {
        self.kind == kind && self.pass.is_some_and(|own| own == pass)
    }

    pub fn text(&self) -> String {
        self.message.iter().map(Item::text).collect::<String>().trim().to_owned()
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node> {
        self.message.iter().filter_map(|item| match item {
            Item::Object(object) => Some((object.symtab_node?, object.location)),
            Item::Text(_) => None,
        })
    }

    /// The call in the function being compiled that brought this code in.
    pub fn inlined_at(&self) -> Option<Place> {
        self.inlining_chain.last()?.site
    }

    /// The arguments of the first line, where a function is a `Node` and code is a `Stmt`; and the
    /// lines after it, which are often about something else.
    pub fn first_line(&self) -> (Vec<Arg>, String) {
        let mut args = Vec::new();
        for (index, item) in self.message.iter().enumerate() {
            let text = if index == 0 { item.text().trim_start() } else { item.text() };
            if let Item::Object(object) = item {
                let key = if object.symtab_node.is_some() { "Node" } else { "Stmt" };
                args.push(Arg { place: object.location, ..arg(key, text) });
            } else if let Some((end, rest)) = text.split_once('\n') {
                args.extend((!end.is_empty()).then(|| arg("String", end)));
                let later = self.message[index + 1..].iter().map(Item::text);
                return (args, [rest].into_iter().chain(later).collect());
            } else {
                args.push(arg("String", text));
            }
        }
        (args, String::new())
    }

    /// A remark in LLVM's words.
    pub fn remark(&self, kind: &str, pass: &str, name: &str, mut args: Vec<Arg>) -> Remark {
        args.extend(
            self.inlined_at().map(|site| Arg { place: Some(site), ..arg("InlinedAt", "") }),
        );
        // GCC's other qualities mark counts that it guessed and did not measure.
        let is_measured =
            |count: &&Count| count.quality == "precise" || count.quality == "adjusted";
        let hotness = self.count.as_ref().filter(is_measured).map(|count| count.value as u64);
        let message = Message::new(&args);
        Remark {
            hotness,
            ..Remark::new(kind.into(), pass.into(), name.into(), self.location, message)
        }
    }

    /// A remark in GCC's own words, if there are any. It is only information: most failures
    /// are steps of an analysis, which may yet succeed.
    pub fn note(&self, text: &str) -> Option<Remark> {
        let (text, pass) = (text.trim(), self.pass.map_or("gcc", |pass| pass.as_str()));
        (!text.is_empty())
            .then(|| self.remark(&self.kind, pass, GCC_NOTE, vec![arg("String", text)]))
    }
}

// `#[serde(untagged)]` would copy every item into a buffer first.
impl<'de> Deserialize<'de> for Item {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        struct Either;

        impl<'de> Visitor<'de> for Either {
            type Value = Item;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("text, a statement, an expression or a function")
            }

            fn visit_str<E>(self, text: &str) -> Result<Item, E> {
                Ok(Item::Text(text.to_owned()))
            }

            fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Item, A::Error> {
                Object::deserialize(MapAccessDeserializer::new(fields)).map(Item::Object)
            }
        }

        json.deserialize_any(Either)
    }
}
