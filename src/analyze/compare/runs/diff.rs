//! The machine code of a place in both builds, as a diff that ignores addresses and the choice of registers.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::analyze::compare::side::Both;
use crate::analyze::ledger::{Ledger, ListedInstruction};
use crate::support::text::pattern;

/// A copy of a loop is left out if it has less than this part of the cost of all copies.
const LEAST_PART: f64 = 0.05;
const COPIES: usize = 3;

/// What is left of each kind of operand that a compiler may choose freely.
static CHOICES: LazyLock<[(Regex, &str); 6]> = LazyLock::new(|| {
    [
        // A slot of the stack frame, or the distance to some data: `0x18(%rsp)`, `[sp, #0x18]`.
        (r"-?(0x)?[0-9a-f]*\(%(rsp|rip)\)|\[(sp|x29)(, #[^\]]*)?\]", "[${2}]"),
        // An address that is written out, in a program that is not position-independent.
        (r"0x[4-9a-f][0-9a-f]{5}\b|\$[+-]0x[0-9a-f]+", "address"),
        (r"%([xyz]mm|k)\d+", "%${1}"),
        (r"%([re]?([a-d][xlh]|[sd]il?|bpl?)|r\d+[bwd]?)\b", "%r"),
        (r"\b([xwvqdshb])\d{1,2}\b", "${1}"),
        (r"\s+", " "),
    ]
    .map(|(operand, rest)| (pattern(operand), rest))
});

/// An instruction of one build, or of both.
pub type DiffLine<'l> = Both<Option<&'l ListedInstruction>>;

/// `blocks` are indices into each ledger's. `None` if a build has the code, and has not kept its text.
pub fn of<'l>(ledgers: Both<&'l Ledger>, blocks: &Both<Vec<usize>>) -> Option<Vec<DiffLine<'l>>> {
    let listings = Both::of(|side| listing(ledgers[side], &blocks[side])).zip()?;
    Some(align(&listings)).filter(|lines| !lines.is_empty())
}

fn listing<'l>(ledger: &'l Ledger, blocks: &[usize]) -> Option<Vec<&'l ListedInstruction>> {
    let cost = |index: &usize| {
        ledger.blocks[*index].entries.iter().map(|it| it.executed as f64).sum::<f64>()
    };
    let least = LEAST_PART * blocks.iter().map(cost).sum::<f64>();
    let notable = blocks.iter().filter(|index| cost(index) > least).map(|it| &ledger.blocks[*it]);
    let notable = notable.unique_by(|block| block.digest).take(COPIES).collect_vec();
    let is_kept = notable.first().is_none_or(|block| !block.listing.is_empty());
    is_kept.then(|| notable.iter().flat_map(|block| &block.listing).collect())
}

fn align<'l>(listings: &Both<Vec<&'l ListedInstruction>>) -> Vec<DiffLine<'l>> {
    let texts = Both::of(|side| listings[side].iter().map(|it| plain(&it.text) + "\n").join(""));
    let whole = listings.before.len() + listings.after.len();
    let mut options = diffy::DiffOptions::new();
    let patch = options.set_context_len(whole).create_patch(&texts.before, &texts.after);

    let mut rest = Both::of(|side| listings[side].iter().copied());
    let changed = patch.hunks().iter().flat_map(|hunk| hunk.lines()).map(|line| Both {
        before: (!matches!(line, diffy::Line::Insert(_))).then(|| rest.before.next()).flatten(),
        after: (!matches!(line, diffy::Line::Delete(_))).then(|| rest.after.next()).flatten(),
    });
    let mut lines = changed.collect_vec();
    // Equal texts give no hunk at all.
    lines.extend(
        rest.before.zip(rest.after).map(|(before, after)| Both { before, after }.map(Some)),
    );
    lines
}

fn plain(instruction: &str) -> String {
    let replace = |text: String, (operand, rest): &(Regex, &str)| {
        operand.replace_all(&text, *rest).into_owned()
    };
    CHOICES.iter().fold(instruction.to_owned(), replace)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registers_and_addresses_are_no_difference() {
        for (one, other) in [
            ("add     %rax,%r12", "add     %r9,%rbp"),
            ("mov     0x18(%rsp),%ecx", "mov     (%rsp),%r8d"),
            ("mulps   0xd34(%rip),%xmm1", "mulps   -0x1f20(%rip),%xmm12"),
            ("movzbl  0x404060(%rdi),%eax", "movzbl  0x405120(%rcx),%esi"),
            ("ldr x1, [sp, #0x10]", "ldr x19, [sp, #0x48]"),
            ("fadd v0.4s, v1.4s, v2.4s", "fadd v3.4s, v3.4s, v17.4s"),
        ] {
            assert_eq!(plain(one), plain(other));
        }
    }

    #[test]
    fn operations_widths_and_constants_are() {
        for (one, other) in [
            ("addps   %xmm0,%xmm1", "addss   %xmm0,%xmm1"),
            ("vaddps  %xmm0,%xmm1,%xmm1", "vaddps  %ymm0,%ymm1,%ymm1"),
            ("cmp     $0x7d0,%rax", "cmp     $0x1770,%rax"),
            ("mov     8(%rsp),%rax", "mov     8(%rdi),%rax"),
            ("call    first", "call    second"),
        ] {
            assert_ne!(plain(one), plain(other));
        }
    }
}
