//! Sentences that hold names and places.

use std::fmt;

use ustr::Ustr;

use super::{Identity, Place};

/// A sentence without its full stop, whose names and places each output shows in its own way.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Phrase(pub Vec<Span>);

/// Its text is interned, since the findings of a build say the same things many times over.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Span {
    Words(Ustr),
    /// The compiler's own words.
    Quote(Ustr),
    Code(Ustr),
    Routine {
        name: Ustr,
        identity: Identity,
    },
    Place(Place),
}

impl Phrase {
    /// From a text whose names are between backticks.
    pub fn with_backticks(text: &str) -> Self {
        let parts = text.split('`').enumerate();
        parts.fold(Phrase::default(), |phrase, (index, part)| match index % 2 {
            0 => phrase.words(part),
            _ => phrase.code(part),
        })
    }

    pub fn new(words: impl AsRef<str>) -> Self {
        Phrase::default().words(words)
    }

    pub fn words(self, words: impl AsRef<str>) -> Self {
        self.then(Span::Words(words.as_ref().into()))
    }

    pub fn code(self, code: impl Into<Ustr>) -> Self {
        self.then(Span::Code(code.into()))
    }

    pub fn and(mut self, more: Phrase) -> Self {
        self.0.extend(more.0);
        self
    }

    pub fn then(mut self, span: Span) -> Self {
        self.0.push(span);
        self
    }

    /// For a sentence about another build, whose routines and lines may be gone.
    pub fn without_links(&self) -> Phrase {
        let spans = self.0.iter().map(|span| match span {
            Span::Code(name) | Span::Routine { name, .. } => Span::Code(*name),
            Span::Words(words) => Span::Words(*words),
            span => Span::Words(span.to_string().into()),
        });
        Phrase(spans.collect())
    }

    /// Without the compiler's own words, also where they have become plain words, as in a stored sentence.
    pub fn without_quotes(mut self) -> Phrase {
        self.0.retain(|span| !matches!(span, Span::Quote(_)));
        for span in &mut self.0 {
            if let Span::Words(words) = span
                && let (Some(start), Some(end)) = (words.find(" (\""), words.rfind("\")"))
                && start < end
            {
                *words = [&words[..start], &words[end + "\")".len()..]].concat().into();
            }
        }
        self
    }

    /// The names of code and of routines in it, in order.
    pub fn names(&self) -> impl Iterator<Item = Ustr> {
        self.0.iter().filter_map(|span| match span {
            Span::Code(name) | Span::Routine { name, .. } => Some(*name),
            _ => None,
        })
    }

    /// Adds "a, b and 3 more".
    pub fn list(mut self, items: impl IntoIterator<Item = Span>) -> Self {
        const NAMED: usize = 3;
        let items: Vec<Span> = items.into_iter().collect();
        let total = items.len();
        // A list mostly ends its phrase, and mostly has one item.
        self.0.reserve_exact((2 * total.min(NAMED)).saturating_sub(1));
        for (index, item) in items.into_iter().take(NAMED).enumerate() {
            self = match index {
                0 => self,
                _ if index + 1 == total => self.words(" and "),
                _ => self.words(", "),
            }
            .then(item);
        }
        if total > NAMED { self.words(format!(" and {} more", total - NAMED)) } else { self }
    }
}

impl fmt::Display for Phrase {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|span| span.fmt(out))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Span::Words(words) => out.write_str(words),
            Span::Quote(words) => write!(out, " (\"{words}\")"),
            Span::Code(name) | Span::Routine { name, .. } => write!(out, "`{name}`"),
            Span::Place(place) => place.fmt(out),
        }
    }
}
