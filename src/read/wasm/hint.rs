//! The kinds of hint, and what their payloads mean.

use itertools::Itertools;
use wasmparser::BinaryReader;

use crate::model::{Frequency, Lint, Meaning};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Branch,
    Frequency,
    Targets,
    Priority,
    /// The proposal's frequencies and priorities until June 2025.
    Inline,
    Order,
    /// V8's `compilationHints`, from before the proposal.
    Tiering,
    BinaryenInline,
    Removable,
    Idempotent,
    CalledFromJs,
    Trace,
    Unknown,
}

/// The lint that a payload breaks, and how.
pub type Flaw = (Lint, String);

impl Kind {
    /// `None` for a section that holds no hints.
    pub fn of(section: &str) -> Option<Kind> {
        Some(match section {
            "metadata.code.branch_hint" => Kind::Branch,
            "metadata.code.instr_freq" => Kind::Frequency,
            "metadata.code.call_targets" => Kind::Targets,
            "metadata.code.compilation_priority" => Kind::Priority,
            "metadata.code.inline" => Kind::Inline,
            "metadata.code.compilation_order" => Kind::Order,
            "metadata.code.trace_inst" => Kind::Trace,
            "compilationHints" => Kind::Tiering,
            "binaryen.inline" => Kind::BinaryenInline,
            "binaryen.removable.if.unused" => Kind::Removable,
            "binaryen.idempotent" => Kind::Idempotent,
            "binaryen.js.called" => Kind::CalledFromJs,
            other if other.starts_with("metadata.code.") => Kind::Unknown,
            _ => return None,
        })
    }

    /// Whether V8 optimizes by it.
    pub fn is_v8s(self) -> bool {
        matches!(self, Kind::Branch | Kind::Frequency | Kind::Targets | Kind::Priority)
    }

    pub fn is_binaryens(self) -> bool {
        matches!(
            self,
            Kind::BinaryenInline | Kind::Removable | Kind::Idempotent | Kind::CalledFromJs
        )
    }

    /// Whether it must be on an instruction, and cannot apply to the whole function (offset 0).
    pub fn needs_instruction(self) -> bool {
        matches!(self, Kind::Branch | Kind::Frequency | Kind::Targets)
    }

    pub fn decode(self, payload: &[u8]) -> Result<Meaning, Flaw> {
        let bad_value = |detail| Err((Lint::BadValue, detail));
        let bad_length = |detail: &str| Err((Lint::BadLength, detail.to_owned()));
        Ok(match (self, payload) {
            (Kind::Removable, _) => Meaning::RemovableIfUnused,
            (Kind::Idempotent, _) => Meaning::Idempotent,
            (Kind::CalledFromJs, _) => Meaning::CalledFromJs,
            (Kind::Trace, _) if payload.len() <= size_of::<u64>() => Meaning::TraceMark(
                payload.iter().rfold(0, |mark, &byte| mark << 8 | u64::from(byte)),
            ),
            (Kind::Unknown | Kind::Trace | Kind::Tiering, _) => Meaning::Unknown,
            (_, []) => return bad_length("is empty"),
            (Kind::Branch, &[value @ (0 | 1)]) => Meaning::Likely(value == 1),
            (Kind::Branch, [value]) => {
                return bad_value(format!("has the value {value}, not 0 or 1"));
            }
            (Kind::Branch, _) => return bad_length("is longer than one byte"),
            (Kind::Frequency, &[value @ (0..=64 | 127), ..]) => {
                Meaning::Frequency(Frequency(value))
            }
            (Kind::Frequency, [value, ..]) => {
                return bad_value(format!("has the value {value}, not 0 to 64 or 127"));
            }
            (Kind::Inline | Kind::BinaryenInline, &[value @ (0 | 127), ..]) => {
                Meaning::Inline(value > 0)
            }
            (Kind::Inline, &[value @ ..127, ..]) => {
                Meaning::InlineRate(10f64.powf((f64::from(value) - 32.0) / 10.0))
            }
            (Kind::BinaryenInline, [..127, ..]) => Meaning::Unknown,
            (Kind::Inline | Kind::BinaryenInline, [value, ..]) => {
                return bad_value(format!("has the value {value}, above 127"));
            }
            (Kind::Targets, _) => match all_numbers(payload) {
                Some(numbers) if numbers.len() % 2 == 0 => {
                    Meaning::Targets(numbers.into_iter().tuples().collect())
                }
                _ => return bad_length("ends in the middle of a target and its percentage"),
            },
            (Kind::Priority | Kind::Order, _) => {
                let mut numbers = numbers(payload);
                match (numbers.next(), numbers.next()) {
                    (None, _) => return bad_length("ends in the middle of a number"),
                    (_, None) if all_numbers(payload).is_none() => {
                        return bad_length("ends in the middle of its second number");
                    }
                    (Some(order), hotness) if self == Kind::Order => {
                        Meaning::Order { order, hotness }
                    }
                    (_, Some(value @ 128..)) => {
                        return bad_value(format!(
                            "has the optimization priority {value}, above 127"
                        ));
                    }
                    (Some(compilation), optimization) => {
                        Meaning::Priority { compilation, optimization }
                    }
                }
            }
        })
    }
}

/// The LEB128 numbers at the start of `bytes`, up to the first that is incomplete or invalid.
pub fn numbers(bytes: &[u8]) -> impl Iterator<Item = u32> {
    let mut reader = BinaryReader::new(bytes, 0);
    std::iter::from_fn(move || reader.read_var_u32().ok()).fuse()
}

fn all_numbers(bytes: &[u8]) -> Option<Vec<u32>> {
    let mut reader = BinaryReader::new(bytes, 0);
    std::iter::from_fn(|| (!reader.eof()).then(|| reader.read_var_u32().ok())).collect()
}
