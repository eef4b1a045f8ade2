//! Gives a function an attribute about inlining, in place of any that it has.

use std::sync::LazyLock;

use regex::{Captures, Match, Regex};

use crate::model::{Language, Toolchain};
use crate::source::{Edit, Function, SourceFile, words};
use crate::support::text::pattern;

/// The attribute in each of its spellings, a macro that is named after it, or an item of a list.
static NO_INLINE: LazyLock<Regex> = LazyLock::new(|| {
    let alone = r"__attribute__ *\(\( *_*noinline_* *\)\)|\[\[ *(gnu|clang)::noinline *\]\]";
    let as_macro = r"\b[A-Z0-9_]*(NO|NEVER)_?INLINE[A-Z0-9_]*\b";
    let listed = r"\b(gnu::)?_*noinline_* *, *|, *(gnu::)?_*noinline_*\b";
    pattern(&format!("({alone}|{as_macro}) *|{listed}"))
});
static ALWAYS_INLINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(__attribute__ *\(\( *_*always_inline_* *\)\)|\[\[ *(gnu|clang)::always_inline *\]\]) *",
    )
});
/// A macro that only says `inline` is left alone, since it may say more, and the attribute overrules it.
static FORCING_MACRO: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b[A-Z0-9_]*(FORCED?|ALWAYS|STRONG)_?INLINE[A-Z0-9_]*\b *"));
static INLINE_KEYWORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b_*inline_*\b *"));
/// No specifier may come before these.
static LEADING_ATTRIBUTES: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\[\[.*?\]\]\s*)*"));
static RUST_INLINE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^[^/\n]*?(#\[inline(\((always|never)\))?\])"));

const NOT_TYPES: [&str; 5] = ["static", "extern", "inline", "const", "volatile"];

/// The text before a function's name.
struct Head(String);

impl Head {
    fn has(&self, word: &str) -> bool {
        words(&self.0).any(|other| other == word)
    }

    fn has_linkage(&self) -> bool {
        self.has("static") || self.has("extern") || self.0.contains("STATIC")
    }

    /// Returns whether there was any. A word that looks like a macro stays if it must be the type, and
    /// one that also made the function static leaves that behind.
    fn remove(&mut self, unwanted: &Regex) -> bool {
        let rest =
            unwanted.replace_all(
                &self.0,
                |found: &Captures| {
                    if found[0].contains("STATIC") { "static " } else { "" }
                },
            );
        let has_type = |text: &str| words(text).any(|word| !NOT_TYPES.contains(&word));
        let is_macro = |found: Match| found.as_str().starts_with(char::is_uppercase);
        let is_the_type = unwanted.find(&self.0).is_some_and(is_macro)
            && !has_type(&rest)
            && (rest.contains(['*', '&']) || words(&rest).next().is_some());
        let had_it = rest != self.0 && !is_the_type;
        if had_it {
            self.0 = rest.into_owned();
        }
        had_it
    }

    fn starting_with(self, first: &str, function: &Function) -> Edit {
        let end_of_attributes = LEADING_ATTRIBUTES.find(&self.0).map_or(0, |found| found.end());
        let (attributes, rest) = self.0.split_at(end_of_attributes);
        let space = if rest.starts_with(['\r', '\n']) { "" } else { " " };
        Edit { range: function.head.clone(), text: format!("{attributes}{first}{space}{rest}") }
    }
}

pub fn always_inline(source: &SourceFile, function: &Function, toolchain: Toolchain) -> Vec<Edit> {
    let mut head = Head(source.text(function.head.clone()).into_owned());
    head.remove(&NO_INLINE);
    let is_inline = head.0.to_lowercase().contains("inline") || head.has("constexpr");
    // GCC warns of the attribute without the keyword, which must not take the function from other files.
    let added = match toolchain.language {
        _ if !toolchain.is_gcc || is_inline => "__attribute__((always_inline))",
        Language::Cpp if !head.has("static") => "__attribute__((always_inline, used)) inline",
        _ if head.has_linkage() => "__attribute__((always_inline)) inline",
        _ => "__attribute__((always_inline)) extern inline",
    };
    let mut edits = vec![head.starting_with(added, function)];

    // A prototype in the same file may have the attribute too.
    for prototype in source.functions().filter(|it| !it.has_body && it.name == function.name) {
        let range = prototype.head.start..prototype.end_of_declaration;
        let mut whole = Head(source.text(range.clone()).into_owned());
        if whole.remove(&NO_INLINE) {
            edits.push(Edit { range, text: whole.0 });
        }
    }
    edits
}

pub fn never_inline(source: &SourceFile, function: &Function, language: Language) -> Edit {
    let mut head = Head(source.text(function.head.clone()).into_owned());
    head.remove(&ALWAYS_INLINE);
    let had_macro = head.remove(&FORCING_MACRO);
    // In C++ the keyword lets a header define the function. In C, GCC warns of it beside the attribute.
    let was_inline_in_c = language != Language::Cpp && (head.remove(&INLINE_KEYWORD) || had_macro);
    let added = match was_inline_in_c {
        true if head.has_linkage() => "__attribute__((noinline, unused))",
        true => "__attribute__((noinline, unused)) static",
        false if had_macro && !head.has("inline") => "__attribute__((noinline)) inline",
        false => "__attribute__((noinline))",
    };
    head.starting_with(added, function)
}

/// Gives a function `#[inline(HOW)]`. `None` if it has that already.
pub fn in_rust(source: &SourceFile, function: &Function, how: &str) -> Option<Edit> {
    let (attribute, start) = (format!("#[inline({how})]"), function.head.start);
    let head = source.text(function.head.clone());
    match RUST_INLINE.captures(&head).and_then(|found| found.get(1)) {
        Some(old) if old.as_str() == attribute => None,
        Some(old) => Some(Edit { range: start + old.start()..start + old.end(), text: attribute }),
        None => source.line_above(start, &attribute).or(Some(Edit::insert(start, attribute + " "))),
    }
}
