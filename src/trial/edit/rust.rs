//! Edits to Rust.

use itertools::Itertools;

use super::{Edits, Source, indent, own_name, words};
use crate::model::Definition;

/// Gives a function `#[inline(HOW)]`, in place of any such attribute that it has.
pub fn mark(source: &Source, function: Definition, how: &str) -> Option<Edits> {
    let (index, line) = source.line(function.place)?;
    let name = own_name(&function.name)?;
    // rustc calls a dependency's `src/lib.rs` the same as the user's, so the name must be here.
    let ((keyword, _), _) = words(line)
        .tuple_windows()
        .find(|((_, first), (_, second))| (*first, *second) == ("fn", name))?;
    let attribute = format!("#[inline({how})]");

    let is_attached = |above: &usize| source.lines[*above].trim_start().starts_with(['#', '/']);
    for index in [index].into_iter().chain((0..index).rev().take_while(is_attached)) {
        let line = &source.lines[index];
        let old = ["#[inline]", "#[inline(always)]", "#[inline(never)]"]
            .into_iter()
            .find(|old| line.contains(old));
        if let Some(old) = old.filter(|_| !line.trim_start().starts_with('/')) {
            return (old != attribute)
                .then(|| Edits::from([(index, line.replacen(old, &attribute, 1))]));
        }
    }
    match line[..keyword.start].rfind(['{', '}', ';']) {
        None => Some(source.with_line_above(index, &attribute)),
        Some(other_item) => {
            let (before, item) = line.split_at(other_item + 1);
            Some(Edits::from([(index, format!("{before} {attribute} {}", &item[indent(item)..]))]))
        }
    }
}
