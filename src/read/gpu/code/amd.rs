//! AMD's assembly, as the compiler writes it or as `llvm-objdump -d --symbolize-operands` prints it.

use super::directives::Lines;
use super::{Control, Function, Functions, Position, Statement, label_of, tidy};
use crate::model::Work;

pub fn parse(text: &str) -> Functions {
    if text.contains("\nDisassembly of section ") { of_objdump(text) } else { of_compiler(text) }
}

fn of_compiler(text: &str) -> Functions {
    let (mut functions, mut lines, mut labels) =
        (Functions::default(), Lines::of(text), Vec::new());
    let mut open: Option<(&str, Function)> = None;
    for line in text.lines() {
        let (code, comment) = line.split_once(';').unwrap_or((line, ""));
        let code = code.trim();
        match (label_of(code), &mut open) {
            (Some((label, _)), _) if label.starts_with(".Lfunc_end") => {
                functions.extend(open.take().map(|(name, function)| (name.to_owned(), function)));
            }
            (Some((name, _)), None) if comment.starts_with(" @") => {
                open = Some((name, Function { marks_spills: true, ..Function::default() }));
                (lines.current, labels) = (Position::Unknown, Vec::new());
            }
            (Some((label, _)), Some(_)) => labels.push(label.into()),
            (None, Some((_, function)))
                if code.starts_with(|first: char| first.is_ascii_alphabetic()) =>
            {
                // A clause is given the comments of the instructions in it.
                let is_spill = comment.contains("Folded ") && !code.starts_with("s_clause");
                let labels = std::mem::take(&mut labels);
                function.statements.push(statement(labels, tidy(code), lines.current, is_spill));
            }
            (None, Some((_, function))) => {
                code.strip_prefix(".loc").iter().for_each(|it| lines.follow(it, comment, function));
            }
            (_, None) => {}
        }
    }
    functions
}

fn of_objdump(text: &str) -> Functions {
    let (mut functions, mut labels) = (Functions::default(), Vec::new());
    let mut open: Option<(u64, &mut Function)> = None;
    let address = |digits: &str| u64::from_str_radix(digits.trim(), 16).ok();
    for line in text.lines() {
        if let Some((start, name)) = line.strip_suffix(">:").and_then(|it| it.split_once('<')) {
            match name.strip_prefix('L').is_some_and(|it| it.parse::<u64>().is_ok()) {
                true => labels.push(name.into()),
                false => {
                    open = address(start).zip(Some(functions.entry(name.to_owned()).or_default()))
                }
            }
        } else if let (Some((start, function)), Some((code, rest))) =
            (&mut open, line.split_once("//"))
        {
            let offset =
                rest.split(':').next().and_then(address).and_then(|it| it.checked_sub(*start));
            let (text, position) = (tidy(code), offset.map_or(Position::Unknown, Position::Offset));
            let is_spill = is_in_a_fixed_slot(&text);
            function.statements.push(statement(
                std::mem::take(&mut labels),
                text,
                position,
                is_spill,
            ));
        }
    }
    functions
}

/// Whether it reads or writes scratch memory at an address that no vector register holds.
fn is_in_a_fixed_slot(text: &str) -> bool {
    let (opcode, operands) = text.split_once(' ').unwrap_or_default();
    let address = match opcode {
        _ if opcode.starts_with("scratch_store") => 0,
        _ if opcode.starts_with("scratch_load") => 1,
        _ if opcode.starts_with("buffer_store") || opcode.starts_with("buffer_load") => 1,
        _ => return false,
    };
    operands.split(", ").nth(address) == Some("off")
}

fn statement(
    labels: Vec<Box<str>>,
    text: Box<str>,
    position: Position,
    is_spill: bool,
) -> Statement {
    let opcode = text.split(' ').next().unwrap_or_default();
    let control = match opcode {
        "s_branch" => Control::Jump,
        "s_endpgm" => Control::Stop,
        _ if opcode.starts_with("s_cbranch") => Control::Branch,
        _ => Control::Next,
    };
    let work = if is_spill {
        Some(Work::Spill)
    } else {
        work(opcode).filter(|_| !is_in_a_fixed_slot(&text))
    };
    Statement { labels, text, position, control, work }
}

fn work(opcode: &str) -> Option<Work> {
    let mut parts = opcode.split('_');
    let (unit, action) = (parts.next()?, parts.next()?);
    let is_global = matches!(unit, "global" | "flat" | "buffer");
    Some(match (unit, action) {
        ("v", "mfma" | "smfmac" | "wmma" | "swmmac") => Work::Tensor,
        ("v", _) if action != "cvt" && opcode.contains("_f64") => Work::Double,
        ("v", "cvt") if opcode.starts_with("v_cvt_f64_f32") => Work::Widening,
        ("tensor", "load") => Work::BulkLoad,
        (_, "load") if is_global => Work::Load(parts.find_map(width)?),
        (_, "store") if is_global => Work::Store(parts.find_map(width)?),
        ("ds", "cmpst" | "cmpstore") => Work::AtomicLoop,
        (_, "atomic") if opcode.contains("cmpswap") => Work::AtomicLoop,
        (_, "atomic")
        | ("ds", "add" | "sub" | "min" | "max" | "and" | "or" | "xor" | "inc" | "dec" | "pk") => {
            Work::Atomic
        }
        _ => return None,
    })
}

/// The bytes that a part of an opcode stands for. gfx11 renamed them all.
fn width(part: &str) -> Option<u8> {
    Some(match part {
        "byte" | "ubyte" | "sbyte" | "b8" | "u8" | "i8" => 1,
        "short" | "ushort" | "sshort" | "b16" | "u16" | "i16" => 2,
        "dword" | "b32" => 4,
        "dwordx2" | "b64" => 8,
        "dwordx3" | "b96" => 12,
        "dwordx4" | "b128" => 16,
        _ => return None,
    })
}
