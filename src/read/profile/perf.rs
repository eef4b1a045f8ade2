//! The output of `perf script`. A sample is a header and its stack, innermost frame first:
//!
//! ```text
//! work 11640   771.901438:    2500000 cpu-clock:ppp:
//!             11cb tally+0x5b (inlined)
//!             11cb histogram+0x5b (/opt/work)
//! ```
//!
//! Without `perf record -g`, the only frame ends the header's line.

use ustr::Ustr;

use super::{is_hex, without_offset};
use crate::model::Profile;

#[derive(Default)]
pub struct PerfScript {
    sample: Option<Sample>,
    pub has_frames: bool,
}

#[derive(Default)]
struct Sample {
    event: Option<Ustr>,
    period: Option<u64>,
    frames: Vec<(Ustr, bool)>,
}

impl PerfScript {
    /// False if the line is no part of a sample.
    pub fn add(&mut self, line: &str, profile: &mut Profile) -> bool {
        let in_stack = line.starts_with('\t');
        if line.is_empty() {
            self.end_sample(profile);
        } else if let Some(sample) = (!in_stack).then(|| header(line)).flatten() {
            self.end_sample(profile);
            self.sample = Some(sample);
        } else if !line.starts_with([' ', '\t']) {
            return false;
        } else if let Some(frame) = frame(line) {
            // `-F ip,sym` writes no header, and then only a stack's frames start with a tab.
            if !in_stack
                && self
                    .sample
                    .as_ref()
                    .is_some_and(|sample| sample.event.is_none() && sample.period.is_none())
            {
                self.end_sample(profile);
            }
            self.sample.get_or_insert_default().frames.push(frame);
        } else {
            // `-F +srcline` adds a line under each frame, and moves the mark there.
            match self.sample.as_mut().and_then(|sample| sample.frames.last_mut()) {
                Some((_, is_inlined)) => *is_inlined |= line.ends_with("(inlined)"),
                None => return false,
            }
        }
        true
    }

    pub fn end_sample(&mut self, profile: &mut Profile) {
        let Some(Sample { event, period, mut frames }) = self.sample.take() else { return };
        if let Some(event) = event {
            let (first, has_others) = profile.event.get_or_insert((event, false));
            if *first != event {
                *has_others = true;
                return;
            }
        }
        self.has_frames |= !frames.is_empty();
        frames.reverse();
        let is_clock = event.is_some_and(|event| event.ends_with("-clock"));
        profile.add(frames, 1.0, period.filter(|_| is_clock).map(|period| period as f64));
    }
}

pub fn starts_sample(line: &str) -> bool {
    line.starts_with([' ', '\t']) && frame(line).is_some() || header(line).is_some()
}

pub fn is_timed_header(line: &str) -> bool {
    line.split_ascii_whitespace().any(is_time)
}

fn is_time(word: &str) -> bool {
    let parts = word.strip_suffix(':').and_then(|time| time.split_once('.'));
    parts.is_some_and(|(whole, part)| whole.parse::<u64>().is_ok() && part.parse::<u64>().is_ok())
}

/// The command's name comes first and may hold anything, so the time is found first.
fn header(line: &str) -> Option<Sample> {
    let words: Vec<&str> = line.split_ascii_whitespace().collect();
    let is_number =
        |word: &str| word.bytes().all(|byte| byte.is_ascii_digit() || b"/[]".contains(&byte));
    let time = words.iter().position(|word| is_time(word));
    let start = time.map_or(0, |time| time + 1);
    let event = (start.max(1)..words.len())
        .find(|&at| words[at].ends_with(':') && (Some(at - 1) == time || is_number(words[at - 1])));
    let end = event.or(time)?;
    Some(Sample {
        event: event.map(|at| event_name(words[at])),
        // Without a time, this number could be the thread's.
        period: event
            .filter(|at| time.is_some_and(|time| time + 2 == *at))
            .and_then(|at| words[at - 1].parse().ok()),
        frames: Vec::from_iter(frame(&words[end + 1..].join(" "))),
    })
}

/// `cycles` of `cycles:ppp:`, and of `cpu_core/cycles/:` and `cpu_atom/cycles/:`, which are one
/// event on the two kinds of core.
fn event_name(word: &str) -> Ustr {
    let name = word.split('/').nth(1).filter(|_| word.starts_with("cpu_")).unwrap_or(word);
    let name = name.trim_end_matches(':');
    let is_modifiers = |end: &str| end.chars().all(|letter| "ukhIGHpPSDWe".contains(letter));
    name.rsplit_once(':').filter(|(_, end)| is_modifiers(end)).map_or(name, |(name, _)| name).into()
}

/// `11cb histogram+0x5b (/opt/work)`.
fn frame(line: &str) -> Option<(Ustr, bool)> {
    let (_, rest) = line.trim().split_once(' ').filter(|(address, _)| is_hex(address))?;
    let file = [" (/", " ([", " (inlined)"].iter().filter_map(|start| rest.rfind(start)).max();
    let symbol = rest[..file.unwrap_or(rest.len())].trim();
    Some((without_offset(symbol).into(), rest.ends_with(" (inlined)")))
}
