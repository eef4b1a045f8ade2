//! What a kernel's Triton IR shows: its tile, the lines that it has code for, and its calls of libraries.

use std::sync::LazyLock;

use foldhash::HashMap;
use itertools::Itertools;
use regex::Regex;
use ustr::Ustr;

use crate::read::gpu::code::RecordedLine;
use crate::support::{limits, text};

/// The type of a tensor, or of a tensor of pointers: its shape and its element.
static TENSOR: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"tensor(?:desc)?<((?:[0-9]+x)+)(?:!tt\.ptr<)?([a-zA-Z0-9]+)"));

/// The cache does not keep a kernel's constants. So this is M×N×K of its first `tl.dot`, or else the
/// shape of its largest load or store, with the type of an element.
pub fn tile(ir: &str) -> Option<String> {
    let tensors = |line| {
        TENSOR.captures_iter(line).map(|found| {
            let (_, [shape, element]) = found.extract();
            (shape.split('x').flat_map(str::parse).collect::<Vec<u64>>(), element)
        })
    };
    let of_dot = || {
        let types = ir.lines().find(|line| line.contains(" tt.dot"))?.rsplit_once(" : ")?.1;
        let ((left, element), (result, _)) = (tensors(types).next()?, tensors(types).last()?);
        Some(([result, vec![*left.last()?]].concat(), element))
    };
    let of_accesses = || {
        let size =
            |shape: &[u64]| shape.iter().fold(1, |size: u64, side| size.saturating_mul(*side));
        accesses(ir).flat_map(tensors).min_by_key(|(shape, _)| std::cmp::Reverse(size(shape)))
    };
    let (shape, element) = of_dot().or_else(of_accesses)?;
    Some(format!("tile {}, {}", shape.iter().take(8).join("×"), text::clip(element, 16)))
}

fn accesses(ir: &str) -> impl Iterator<Item = &str> {
    ir.lines().filter(|line| line.contains("load %") || line.contains("store %"))
}

/// A text that sorts configurations by what a constant or an alignment changes, and Triton's own
/// optimizations hardly do. Of two, the first has code for the first line that only one of them has.
pub fn order(ir: &str) -> Ustr {
    let lines = locations(ir).filter_map(|(_, location)| line_of(location)).collect_vec();
    let own = lines.iter().filter(|(file, _)| *file == lines[0].0).map(|(_, line)| *line);
    let signature = ir.lines().find(|line| line.contains("tt.func public")).unwrap_or_default();
    let counts = [
        signature.matches('%').count(),
        signature.matches("divisibility").count(),
        accesses(ir).count(),
    ];
    let own = own.sorted().dedup().map(|line| format!("{line:06}")).join("");
    format!("{own}~{}", counts.map(|count| format!("{count:06}")).concat()).into()
}

/// Each inlined line with the lines that call it, the outermost first. An older Triton's binary has only the former.
pub fn chains(ir: &str) -> Vec<Vec<RecordedLine>> {
    let named: HashMap<_, _> = locations(ir).collect();
    let calls = locations(ir).filter(|(_, location)| location.starts_with("callsite("));
    let chains = calls.map(|(name, _)| {
        let (mut waiting, mut chain) = (vec![name], Vec::new());
        for _ in 0..limits::INLINED_FRAMES {
            let Some(location) = waiting.pop().and_then(|name| named.get(name)) else { break };
            // `callsite(#loc1 at #loc2)` names the callee first, and `"x"(#loc1)` only adds a name.
            let parts = location.split(['(', ')', ' ']).filter(|word| word.starts_with("#loc"));
            match line_of(location) {
                Some(line) => chain.push(line),
                None => waiting.extend(parts),
            }
        }
        chain
    });
    chains.collect()
}

/// From lines such as `#loc5 = loc("k.py":34:16)`.
fn locations(ir: &str) -> impl Iterator<Item = (&str, &str)> {
    let defined = ir.lines().filter(|line| line.starts_with("#loc"));
    defined.filter_map(|line| line.split_once(" = loc("))
}

fn line_of(location: &str) -> Option<RecordedLine> {
    let (file, rest) = location.strip_prefix('"')?.split_once("\":")?;
    Some((file.into(), rest.split(':').next()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_lines(lines: &[u32]) -> String {
        lines.iter().map(|line| format!("#loc{line} = loc(\"k.py\":{line}:1)\n")).collect()
    }

    #[test]
    fn a_line_that_both_gain_does_not_change_their_order() {
        for common in [&[][..], &[2], &[9, 30]] {
            let of = |own: &[u32]| order(&with_lines(&[&[1], own, common].concat()));
            assert!(of(&[4, 12]) < of(&[6]) && of(&[6]) < of(&[]));
        }
    }

    #[test]
    fn an_inlined_line_leads_to_its_calls() {
        let calls = "#loc7 = loc(\"x\"(#loc5))\n#loc8 = loc(callsite(#loc3 at #loc7))\n#loc9 = loc(callsite(#loc2 at #loc8))";
        let found = chains(&(with_lines(&[2, 3, 5]) + calls));
        let lines = found.iter().map(|chain| chain.iter().map(|it| it.1).collect_vec());
        assert_eq!(lines.collect_vec(), [vec![5, 3], vec![5, 3, 2]]);
    }
}
