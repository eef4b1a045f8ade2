//! Splits a line of output into words, and finds those that tell how long something took.

use std::sync::LazyLock;
use std::time::Duration;

use regex::bytes::Regex;

/// With more digits, a timing varies from run to run, and so shows what it is.
const ROUNDED_DIGITS: usize = 3;
/// A steady time is a result if the longest possible run is this many times as long.
const LONGEST_TO_SHORTEST: f64 = 10_000.0;
/// The same for a wait that matters, which is a quarter of a usual run.
const LONGEST_TO_WAIT: f64 = 40.0;

/// Each unit's spellings, and its length in seconds.
const UNITS: [(&[&str], f64); 5] = [
    (&["ns", "nsec", "nsecs", "nanosecond", "nanoseconds"], 1e-9),
    (&["us", "µs", "μs", "usec", "usecs", "microsecond", "microseconds"], 1e-6),
    (&["ms", "msec", "msecs", "millis", "millisecond", "milliseconds"], 1e-3),
    (&["s", "sec", "secs", "second", "seconds"], 1.0),
    (&["minute", "minutes"], 60.0),
];
/// The ends of words that follow a speed, or a time that is not in seconds.
const OTHER_UNITS: [&str; 6] = ["flops", "fps", "mips", "cycles", "ticks", "clocks"];
/// Words that come before a timing.
const LABELS: [&str; 9] = [
    "time",
    "timing",
    "runtime",
    "walltime",
    "elapsed",
    "took",
    "duration",
    "throughput",
    "speedup",
];

/// A clock's time, a run of letters and digits, or one mark.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)\d+:\d\d:\d\d[\d.]*|(?:\d[eE][-+]\d|[\w.\x80-\xff])+|\S"));
/// As in `12:00:01` and in a shell's `0m1.25s`.
static CLOCK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)^\d+(:\d\d:\d\d|m[\d.]+s$)"));
/// A speed is infinite when its time is rounded to 0.
static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)^(\d+(\.\d+)?([eE][-+]?\d+)?|inf$)"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a pattern in perfsite's own source")
}

pub struct Word<'l> {
    pub text: &'l [u8],
    pub timing: Option<Timing>,
}

/// A number that reads as a timing, with its unit.
#[derive(Clone, Copy)]
pub struct Timing {
    /// The least time that is rounded to this number. 0 if its unit is not known.
    least_seconds: f64,
    /// The greatest such time. Infinite if its unit is not known.
    most_seconds: f64,
    digits: usize,
}

impl Timing {
    /// False for "3600 s" from a run of one second, which is a result.
    pub fn fits_in(self, longest: Duration) -> bool {
        self.least_seconds <= longest.as_secs_f64()
    }

    /// Whether a true timing could be this in every run. It needs few digits, and must be a fair
    /// part of the run: a steady "0.005 ms" from a run of one second was computed, not measured.
    pub fn may_be_steady(self, longest: Duration) -> bool {
        self.digits <= ROUNDED_DIGITS
            && self.most_seconds * LONGEST_TO_SHORTEST >= longest.as_secs_f64()
    }

    /// Whether a slowed run may leave a true timing at this: it may still be rounded to 0, and a wait
    /// takes no longer than before.
    pub fn may_outlast_slowing(self, longest: Duration) -> bool {
        let may_be_a_wait = self.most_seconds.is_finite()
            && self.most_seconds * LONGEST_TO_WAIT >= longest.as_secs_f64();
        self.digits == 0 || may_be_a_wait
    }

    fn of(number: &[u8], unit_seconds: f64) -> Self {
        let number = String::from_utf8_lossy(number);
        let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
        let digits: String = mantissa.chars().filter(char::is_ascii_digit).collect();
        let decimals = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let step = 0.1_f64.powi(decimals as i32);
        let value = number.parse().ok().filter(|it: &f64| it.is_finite()).unwrap_or(0.0);
        Timing {
            least_seconds: (value - step) * unit_seconds,
            most_seconds: if unit_seconds > 0.0 {
                (value + step) * unit_seconds
            } else {
                f64::INFINITY
            },
            digits: digits.trim_matches('0').len(),
        }
    }
}

/// A timing and its unit are one word, since "900 ms" may become "1.1 s".
pub fn words(line: &[u8]) -> Vec<Word<'_>> {
    let spans: Vec<_> = TOKEN.find_iter(line).map(|token| token.range()).collect();
    let tokens: Vec<&[u8]> = spans.iter().map(|span| &line[span.clone()]).collect();
    let (mut words, mut next) = (Vec::new(), 0);
    while let Some(first) = spans.get(next) {
        let found = timing_at(&tokens[next..], &words);
        next += found.map_or(1, |(_, length)| length);
        let text = &line[first.start..spans[next - 1].end];
        words.push(Word { text, timing: found.map(|(timing, _)| timing) });
    }
    words
}

/// The timing that `tokens` begin with, and how many of them it takes.
fn timing_at(tokens: &[&[u8]], before: &[Word]) -> Option<(Timing, usize)> {
    let first = tokens[0];
    if CLOCK.is_match(first) {
        return Some((Timing::of(first, 0.0), 1));
    }
    let (number, suffix) = first.split_at(NUMBER.find(first)?.end());
    let is_joined = !matches!(suffix, b"" | b".");
    let token = |index: usize| tokens.get(index).copied().unwrap_or_default();
    let (unit, length) = if is_joined { (suffix, 1) } else { (token(1), 2) };

    // In "sum=42 ms=5", the unit belongs to the next number.
    let is_next_label = token(length) == b"=" && !is_joined;
    if let Some(seconds) = seconds_in(unit).filter(|_| !is_next_label) {
        return Some((Timing::of(number, seconds), length));
    }
    // As in "5/s", "5 MB/s" and "5 rows per second".
    let is_per_time =
        |at: usize| matches!(token(at), b"/" | b"per") && seconds_in(token(at + 1)).is_some();
    let is_speed = is_per_time(1) || is_per_time(length);
    let has_other_unit = !is_next_label && OTHER_UNITS.iter().any(|it| plain(unit).ends_with(it));
    let is_timing = is_speed || has_other_unit || !is_joined && has_label(before);
    is_timing.then(|| (Timing::of(number, 0.0), 1))
}

/// Whether the last word is one such as `time`, `elapsed_ms` or the `s` of `(s)`.
fn has_label(before: &[Word]) -> bool {
    let is_mark = |word: &&Word| matches!(word.text, b":" | b"=" | b"\"" | b")" | b"]");
    let Some(last) = before.iter().rev().find(|word| !is_mark(word)) else { return false };
    let is_in_brackets = before.iter().rev().take(3).any(|word| matches!(word.text, b")" | b"]"));
    // By itself, `s` is as likely to be a sum.
    let is_unit =
        |part: &str| seconds_in(part.as_bytes()).is_some() && (part != "s" || is_in_brackets);
    let is_label = |part: &str| LABELS.contains(&part) || is_unit(part);
    last.timing.is_none() && plain(last.text).split('_').any(is_label)
}

fn seconds_in(unit: &[u8]) -> Option<f64> {
    let unit = plain(unit);
    UNITS.iter().find(|(spellings, _)| spellings.contains(&&*unit)).map(|(_, seconds)| *seconds)
}

/// In lower case, and without a sentence's full stop.
fn plain(word: &[u8]) -> String {
    String::from_utf8_lossy(word).trim_end_matches('.').to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timings(line: &str) -> Vec<String> {
        let found = words(line.as_bytes()).into_iter().filter(|word| word.timing.is_some());
        found.map(|word| String::from_utf8_lossy(word.text).into_owned()).collect()
    }

    #[test]
    fn a_timing_is_known_by_its_unit_or_its_label() {
        for (line, expected) in [
            ("sum 42 in 1.5 ms.", &["1.5 ms."][..]),
            ("sum=42,t=0.5s", &["0.5s"]),
            ("sum=42 ms=5", &["5"]),
            ("took 12µs, 3.1 GB/s, 7 GFLOPS", &["12µs", "3.1", "7"]),
            (r#"{"elapsed_ms": 12, "sum": 42}"#, &["12"]),
            ("Time (s): 1e-05 result 9", &["1e-05"]),
            ("[12:00:01] real 0m1.002s", &["12:00:01", "0m1.002s"]),
            ("inf rows per second", &["inf"]),
            ("5 ms 42", &["5 ms"]),
            ("sum 123 min 4 max 9 s=7 times 3 9f3s", &[]),
        ] {
            assert_eq!(timings(line), expected, "{line}");
        }
    }

    #[test]
    fn a_time_longer_than_the_run_is_a_result() {
        let fits = |line: &str| {
            words(line.as_bytes())[0].timing.unwrap().fits_in(Duration::from_millis(100))
        };
        assert!(fits("1 s") && fits("0.1 s") && fits("90 ms"));
        assert!(!fits("2 s") && !fits("0.5 s") && !fits("900 ms"));
    }
}
