//! SASS, as `nvdisasm -c` prints it.

use super::{Control, Function, Functions, Position, Statement, label_of, parts, tidy};
use crate::model::Work;

pub fn parse(text: &str) -> Functions {
    let (mut functions, mut labels) = (Functions::default(), Vec::new());
    let mut open: Option<&mut Function> = None;
    for line in text.lines().map(str::trim) {
        if let Some((label, _)) = label_of(line) {
            match label.strip_prefix(".text.") {
                Some(symbol) => {
                    open = Some(functions.entry(symbol.to_owned()).or_default());
                    labels.clear();
                }
                None => labels.push(label.into()),
            }
        } else if let (Some(function), Some((offset, text))) = (&mut open, instruction(line)) {
            let (control, work) = (control(&text), work(&text));
            let (labels, position) = (std::mem::take(&mut labels), Position::Offset(offset));
            function.statements.push(Statement { labels, text, position, control, work });
        }
    }
    functions
}

/// From `/*0030*/ @P0 EXIT ;`. Before sm_70, braces hold a pair that is issued together.
fn instruction(line: &str) -> Option<(u64, Box<str>)> {
    let (offset, text) = line.strip_prefix("/*")?.split_once("*/")?;
    let text = text.trim_matches([' ', '\t', '{', '}', ';']);
    Some((u64::from_str_radix(offset, 16).ok()?, tidy(text)))
}

fn control(text: &str) -> Control {
    let (is_guarded, opcode, operands) = parts(text);
    // A condition may also be the first operand, or whether the warp has diverged.
    let has_condition = is_guarded
        || !operands.starts_with('`')
        || opcode.ends_with("CONV")
        || opcode.ends_with("DIV");
    match opcode.split('.').next().unwrap_or_default() {
        "BRA" if has_condition => Control::Branch,
        "BRX" | "BRXU" | "JMP" | "SYNC" | "BRK" | "CONT" if is_guarded => Control::Branch,
        "BRA" | "BRX" | "BRXU" | "JMP" | "SYNC" | "BRK" | "CONT" => Control::Jump,
        // ptxas leaves a long loop by a call of a plain label.
        "CALL" | "CAL" if operands.contains("(.L") => Control::Branch,
        "CALL" | "CAL" => Control::Call,
        "EXIT" | "RET" if !is_guarded => Control::Stop,
        _ => Control::Next,
    }
}

fn work(text: &str) -> Option<Work> {
    let (_, opcode, _) = parts(text);
    let width = || {
        let stated = opcode.split('.').find_map(|modifier| match modifier {
            "U8" | "S8" => Some(1),
            "U16" | "S16" => Some(2),
            "64" => Some(8),
            "128" => Some(16),
            "256" => Some(32),
            _ => None,
        });
        stated.unwrap_or(4)
    };
    Some(match opcode.split('.').next()? {
        name if name.ends_with("MMA") => Work::Tensor,
        "LD" | "LDG" | "LDGSTS" => Work::Load(width()),
        "UTMALDG" => Work::BulkLoad,
        "UBLKCP" if opcode.starts_with("UBLKCP.S.G") => Work::BulkLoad,
        "ST" | "STG" => Work::Store(width()),
        "ATOM" | "ATOMG" | "ATOMS" if opcode.contains(".CAS") => Work::AtomicLoop,
        "ATOM" | "ATOMG" | "ATOMS" | "RED" | "REDG" => Work::Atomic,
        "DADD" | "DMUL" | "DFMA" | "DSETP" | "DSET" | "DMNMX" => Work::Double,
        "F2F" if opcode.starts_with("F2F.F64.F32") => Work::Widening,
        "STL" | "LDL" => Work::Stack,
        _ => return None,
    })
}
