//! PTX, as nvcc and Triton write it.

use super::directives::Lines;
use super::{Control, Function, Functions, Position, Statement, label_of, parts, tidy};
use crate::model::Work;

const ARITHMETIC: [&str; 12] =
    ["add", "sub", "mul", "fma", "mad", "div", "rcp", "sqrt", "rsqrt", "min", "max", "setp"];

/// A kernel's body, while it is read.
#[derive(Default)]
struct Body {
    function: Function,
    labels: Vec<Box<str>>,
    /// The start of a statement that goes on in the next line.
    unfinished: String,
    depth: usize,
}

pub fn parse(text: &str) -> Functions {
    let (mut functions, mut lines) = (Functions::default(), Lines::of(text));
    let mut open: Option<(&str, Body)> = None;
    for line in text.lines() {
        let (code, comment) = line.split_once("//").unwrap_or((line, ""));
        let code = code.trim();
        if let Some(name) = entry(code) {
            (open, lines.current) = (Some((name, Body::default())), Position::Unknown);
        }
        let Some((name, body)) = &mut open else { continue };
        if let Some(operands) = code.strip_prefix(".loc").filter(|it| it.starts_with([' ', '\t'])) {
            lines.follow(operands, comment, &mut body.function);
            continue;
        }
        let was_inside = body.depth > 0;
        if was_inside {
            body.add(code, lines.current);
        }
        let count = |brace| code.bytes().filter(|byte| *byte == brace).count();
        body.depth = (body.depth + count(b'{')).saturating_sub(count(b'}'));
        if was_inside && body.depth == 0 {
            functions.insert((*name).to_owned(), std::mem::take(&mut body.function));
            open = None;
        }
    }
    functions
}

/// Each kernel that states the least blocks that a multiprocessor must hold. A cubin with lines keeps
/// its PTX with a zero byte after each line.
pub fn least_blocks(ptx: &[u8]) -> impl Iterator<Item = (&str, u64)> {
    const DIRECTIVE: &str = ".minnctapersm";
    let line_at = move |start: usize| {
        std::str::from_utf8(ptx[start..].split(|byte| matches!(byte, 0 | b'\n')).next()?).ok()
    };
    memchr::memmem::find_iter(ptx, DIRECTIVE).filter_map(move |start| {
        let blocks = line_at(start + DIRECTIVE.len())?.trim().parse().ok()?;
        Some((entry(line_at(memchr::memmem::rfind(&ptx[..start], b".entry")?)?)?, blocks))
    })
}

/// The name in `.visible .entry NAME(`.
fn entry(line: &str) -> Option<&str> {
    let (_, rest) = line.starts_with('.').then(|| line.split_once(".entry "))??;
    rest.split('(').next().map(str::trim)
}

impl Body {
    /// Inline assembly may put braces, labels and several statements in one line.
    fn add(&mut self, line: &str, position: Position) {
        for mut piece in line.split_inclusive(';') {
            while self.unfinished.is_empty() {
                piece = piece.trim_start_matches(['{', '}', ' ', '\t']);
                let Some((label, rest)) = label_of(piece) else { break };
                self.labels.push(label.into());
                piece = rest;
            }
            self.unfinished.push_str(piece);
            let Some(whole) = self.unfinished.strip_suffix(';') else {
                self.unfinished.extend((!piece.is_empty()).then_some(' '));
                continue;
            };
            if !whole.is_empty() && !whole.starts_with('.') {
                let text = tidy(whole);
                let (control, work) = (control(&text), work(&text));
                let labels = std::mem::take(&mut self.labels);
                self.function.statements.push(Statement { labels, text, position, control, work });
            }
            self.unfinished.clear();
        }
    }
}

fn control(text: &str) -> Control {
    let (is_guarded, opcode, _) = parts(text);
    match (opcode.split('.').next().unwrap_or_default(), is_guarded) {
        ("bra" | "brx", true) => Control::Branch,
        ("bra" | "brx", false) => Control::Jump,
        ("ret" | "exit" | "trap", false) => Control::Stop,
        _ => Control::Next,
    }
}

fn work(text: &str) -> Option<Work> {
    let (_, opcode, operands) = parts(text);
    let has = |wanted: &str| opcode.split('.').any(|part| part.split("::").next() == Some(wanted));
    let is_global = || !["shared", "local", "param", "const"].into_iter().any(has);
    Some(match opcode.split('.').next()? {
        "mma" => Work::Tensor,
        "wmma" | "wgmma" | "tcgen05" if has("mma") || has("mma_async") => Work::Tensor,
        "ld" | "ldu" if is_global() => Work::Load(width(opcode)?),
        "st" if is_global() => Work::Store(width(opcode)?),
        // The destination is named first.
        "cp" if has("bulk") => {
            (opcode.find(".shared")? < opcode.find(".global")?).then_some(Work::BulkLoad)?
        }
        "cp" if has("global") => Work::Load(number(operands.split(',').nth(2)?.trim())?),
        "atom" if has("cas") => Work::AtomicLoop,
        "atom" | "red" => Work::Atomic,
        name if ARITHMETIC.contains(&name) && has("f64") => Work::Double,
        _ => return None,
    })
}

/// 16 for `ld.global.v4.b32`.
fn width(opcode: &str) -> Option<u8> {
    let lanes = opcode.split('.').find_map(|part| part.strip_prefix('v')?.parse().ok());
    let bits: u8 =
        opcode.split('.').find_map(|part| part.strip_prefix(['b', 'u', 's', 'f'])?.parse().ok())?;
    (bits / 8).checked_mul(lanes.unwrap_or(1))
}

fn number(text: &str) -> Option<u8> {
    text.strip_prefix("0x").map_or(text.parse(), |digits| u8::from_str_radix(digits, 16)).ok()
}
