//! The JSON that PyTorch's profiler exports.
//!
//! Its events are taken one at a time, and only the GPU's are parsed. So one that is not valid JSON,
//! as the profiler writes for some names and figures, costs no other.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::LazyLock;

use foldhash::HashMap;
use regex::bytes::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::{Totals, threads};
use crate::model::{LaunchShape, Position, Problem, Unit};
use crate::read::profile::chrome_trace;
use crate::support::limits;

static IS_WANTED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#""cat"\s*:\s*"(?i-u:kernel|(gpu_)?mem(cpy|set))"|"computeMajor""#;
    Regex::new(pattern).expect("the pattern is valid")
});
/// A ratio with nothing below the line, which JSON has no word for.
static NOT_A_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""\s*:\s*-?(?i-u:inf(inity)?|nan)(?-u:\b)"#).expect("the pattern is valid")
});

const CUT: &str = "the trace is cut short here, so later launches are missing; export it again";
const DAMAGED: &str = "this launch cannot be read, and was left out; export the trace again";

/// An event, or an entry of `deviceProperties`.
#[derive(Deserialize)]
struct Object {
    name: String,
    cat: Option<String>,
    /// In microseconds.
    dur: Option<f64>,
    #[serde(default)]
    args: Arguments,
    id: Option<Value>,
    #[serde(rename = "computeMajor")]
    major: Option<u16>,
    #[serde(rename = "computeMinor")]
    minor: Option<u16>,
    #[serde(rename = "warpSize")]
    warp_size: Option<u32>,
}

/// A trace of an AMD GPU may have only the device.
#[derive(Default, Deserialize)]
struct Arguments {
    device: Option<u32>,
    block: Option<[u32; 3]>,
    #[serde(rename = "registers per thread")]
    registers: Option<u32>,
    #[serde(rename = "shared memory")]
    shared_bytes: Option<u32>,
}

pub fn recognise(start: &str) -> bool {
    let has = |key: &str| start.contains(&format!("\"{key}\""));
    start.trim_start().starts_with(['{', '['])
        && (has("deviceProperties")
            || has("distributedInfo")
            || has("schemaVersion")
            || has("ph") && !has("callFrame") && !chrome_trace::recognise(start))
}

pub fn read(text: impl Read, unit: &mut Unit) -> Totals {
    // The devices may be listed after the events, so a shape has its device's number until the end.
    let (mut by_device, mut architectures) = (Totals::default(), HashMap::default());
    let mut add = |object: Object| match (object.major, object.cat) {
        (Some(major), _) => {
            let is_nvidias = object.warp_size != Some(64) && !object.name.contains("AMD");
            let architecture = 10 * u32::from(major) + u32::from(object.minor?);
            architectures.insert(object.id?.as_u64()?, is_nvidias.then_some(architecture));
            Some(())
        }
        (None, category) => {
            let Arguments { device, block, registers, shared_bytes } = object.args;
            let shape = LaunchShape {
                is_transfer: !category?.eq_ignore_ascii_case("kernel"),
                architecture: device,
                threads: block.and_then(|sides| threads(sides.map(Some))),
                registers: registers.filter(|count| *count > 0),
                shared_bytes,
                shared_doubt: 0,
            };
            by_device.add(&object.name, shape, 1, object.dur? * 1e3)
        }
    };
    let mut objects = Objects::default();
    let outcome =
        objects.each(BufReader::with_capacity(limits::CHUNK_BYTES, text), |bytes, line| {
            if IS_WANTED.is_match(bytes) && parse(bytes).and_then(&mut add).is_none() {
                unit.damaged(Position::Line(line), DAMAGED);
            }
        });
    match outcome {
        Err(error) => unit.problems.push(Problem::unreadable(unit.input.path, &error)),
        Ok(()) if objects.depth > 0 => unit.damaged(Position::Line(objects.line + 1), CUT),
        Ok(()) => {}
    }

    let mut totals = Totals::default();
    for ((name, shape), (count, nanoseconds)) in by_device.0 {
        let architecture =
            shape.architecture.and_then(|device| *architectures.get(&device.into())?);
        totals.add(&name, LaunchShape { architecture, ..shape }, count, nanoseconds);
    }
    totals
}

fn parse(bytes: &[u8]) -> Option<Object> {
    let mended = || serde_json::from_slice(&NOT_A_NUMBER.replace_all(bytes, &b"\":null"[..]));
    serde_json::from_slice(bytes).or_else(|_| mended()).ok()
}

/// Finds the objects that stand in no other object but the outermost.
#[derive(Default)]
struct Objects {
    /// How many brackets of either kind are open, and how many were before the object that is being read.
    depth: usize,
    around: Option<usize>,
    held: Vec<u8>,
    is_in_string: bool,
    is_escaped: bool,
    /// The last byte that was no blank.
    last: u8,
    /// From 0.
    line: u64,
}

impl Objects {
    fn each(&mut self, mut text: impl BufRead, mut take: impl FnMut(&[u8], u64)) -> io::Result<()> {
        loop {
            let piece = text.fill_buf()?;
            let (mut start, length) = (0, piece.len());
            for (index, byte) in piece.iter().enumerate() {
                let Some(edge) = self.step(*byte) else { continue };
                if edge != Edge::Start {
                    self.held.extend_from_slice(&piece[start..=index]);
                    take(&self.held, self.line + 1);
                    self.held.clear();
                }
                start = index;
            }
            if self.around.is_some() && self.held.len() < limits::RECORD_BYTES {
                self.held.extend_from_slice(&piece[start..]);
            }
            if length == 0 {
                return Ok(());
            }
            text.consume(length);
        }
    }

    fn step(&mut self, byte: u8) -> Option<Edge> {
        let is_escaped = std::mem::take(&mut self.is_escaped);
        let last = if byte.is_ascii_whitespace() && byte != b'\n' {
            self.last
        } else {
            std::mem::replace(&mut self.last, byte)
        };
        match byte {
            // No string holds a line break, so one that a stray quote has opened ends here.
            b'\n' => (self.line, self.is_in_string) = (self.line + 1, false),
            b'"' if !is_escaped => self.is_in_string = !self.is_in_string,
            b'\\' => self.is_escaped = !is_escaped,
            _ if self.is_in_string => {}
            // An inner object follows its key on one line. So this is the next, and the last has lost its end.
            b'{' if last == b'\n' && self.around.is_some_and(|around| self.depth == around + 1) => {
                return Some(Edge::Restart);
            }
            b'{' if self.depth > 0 && self.around.is_none() => {
                (self.around, self.depth) = (Some(self.depth), self.depth + 1);
                return Some(Edge::Start);
            }
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => {
                self.depth = self.depth.saturating_sub(1);
                return self.around.take_if(|around| *around == self.depth).map(|_| Edge::End);
            }
            _ => {}
        }
        None
    }
}

#[derive(PartialEq)]
enum Edge {
    Start,
    Restart,
    End,
}
