//! Compares one output of a run, a stream or a file, with that of the first run of the unchanged build.
//!
//! Both stay on disk. What is held in memory is only where the unchanged build differs from itself.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use foldhash::HashSet;
use itertools::Itertools;
use xxhash_rust::xxh3::Xxh3;

use super::timing::{self, Timing, Word};
use crate::support::limits;

pub struct Stream {
    /// A copy of the first run's.
    first: PathBuf,
    is_text: bool,
    /// No timing of a run can be longer.
    longest: Duration,
    steadiness: Steadiness,
    /// A slowed run has shown which numbers are timings. Until then, their looks must tell.
    has_seen_slowed_run: bool,
}

/// How much of the output is the same in every run of the unchanged build.
enum Steadiness {
    /// All but these places.
    Except(HashSet<Divergence>),
    /// The lines, but not their order.
    InAnyOrder {
        without_timings: u64,
        /// `None` once a timing has varied.
        whole: Option<u64>,
    },
    Nothing,
}

/// Sums over the lines of an output, so that their order does not matter. Padding is left out.
#[derive(Default)]
struct Digests {
    without_timings: u64,
    whole: u64,
}

/// A place where two outputs differ. Lines count from 1.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Divergence {
    /// A word of every line that has the same letters, such as those of "step 7 took 1.234 s".
    Timing {
        letters: u64,
        word: usize,
    },
    Word {
        line: u64,
        word: usize,
    },
    Line(u64),
}

/// What a run's output has that the unchanged build's never had.
#[derive(Debug, PartialEq)]
pub enum Mismatch {
    AtLine(u64),
    Somewhere,
}

/// What cannot be compared, apart from timings.
#[derive(Debug, PartialEq)]
pub enum Gap {
    /// Some words, the first of them in this line.
    FromLine(u64),
    Everything,
}

impl Stream {
    pub fn new(first: PathBuf, longest: Duration) -> io::Result<Self> {
        let is_text = !head(&first)?.contains(&0);
        let steadiness = Steadiness::Except(HashSet::default());
        Ok(Stream { first, is_text, longest, steadiness, has_seen_slowed_run: false })
    }

    /// Takes in another run of the unchanged build. Returns whether less is steady than was thought.
    pub fn learn(&mut self, other: &Path) -> io::Result<bool> {
        let known = match &self.steadiness {
            Steadiness::Except(known) => known,
            Steadiness::InAnyOrder { without_timings, whole } => {
                let (digests, had_whole) = (self.digests(other)?, whole.is_some());
                if digests.without_timings != *without_timings {
                    self.steadiness = Steadiness::Nothing;
                    return Ok(true);
                }
                let whole = whole.filter(|it| *it == digests.whole);
                self.steadiness =
                    Steadiness::InAnyOrder { without_timings: *without_timings, whole };
                return Ok(had_whole && whole.is_none());
            }
            Steadiness::Nothing => return Ok(false),
        };
        let mut divergences = known.clone();
        let stopped_at = self.each_difference(other, |divergence| {
            divergences.insert(divergence);
            divergences.len() <= limits::VARYING_WORDS
        })?;
        if stopped_at.is_none() && divergences.len() == known.len() {
            return Ok(false);
        }
        let is_only_timings = stopped_at.is_none()
            && divergences.iter().all(|divergence| matches!(divergence, Divergence::Timing { .. }));
        let reordered = if is_only_timings { None } else { self.in_any_order(other)? };
        self.steadiness = match (reordered, stopped_at) {
            (Some(reordered), _) => reordered,
            (None, None) => Steadiness::Except(divergences),
            (None, Some(_)) => Steadiness::Nothing,
        };
        Ok(true)
    }

    /// Whether it starts with a number that looks like a timing and has not varied. That may be a
    /// rounded timing, or a result such as "9.81 m/s".
    pub fn has_steady_timing(&self) -> io::Result<bool> {
        let has_varied = |line: &[u8], word: usize| match &self.steadiness {
            Steadiness::Except(known) => {
                known.contains(&Divergence::Timing { letters: letters(line), word })
            }
            Steadiness::InAnyOrder { whole, .. } => whole.is_none(),
            Steadiness::Nothing => true,
        };
        let has_one = |line: &[u8]| {
            let may_be_timing =
                |word: &Word| word.timing.is_some_and(|it| it.fits_in(self.longest));
            timing::words(line).iter().positions(may_be_timing).any(|word| !has_varied(line, word))
        };
        Ok(self.is_text && head(&self.first)?.split_inclusive(|byte| *byte == b'\n').any(has_one))
    }

    /// Takes in a much slower run of the unchanged build, in which every true timing differs. Its other
    /// differences teach nothing, since the tool that slows it may compute otherwise.
    pub fn learn_timings(&mut self, slowed: &Path) -> io::Result<()> {
        // This comes first, so that the comparison below passes over no rounded timing.
        self.has_seen_slowed_run = true;
        match &self.steadiness {
            Steadiness::Except(known) => {
                let mut divergences = known.clone();
                let stopped_at = self.each_difference(slowed, |divergence| {
                    if let Divergence::Timing { .. } = divergence {
                        divergences.insert(divergence);
                    }
                    // The words of a line that has another shape cannot be told apart.
                    let is_reshaped =
                        matches!(divergence, Divergence::Line(_)) && !known.contains(&divergence);
                    !is_reshaped && divergences.len() <= limits::VARYING_WORDS
                })?;
                match stopped_at {
                    None => self.steadiness = Steadiness::Except(divergences),
                    Some(_) => self.has_seen_slowed_run = false,
                }
            }
            &Steadiness::InAnyOrder { without_timings, whole } => {
                let whole_when_slowed = self.digests(slowed)?.whole;
                let whole = whole.filter(|it| *it == whole_when_slowed);
                self.steadiness = Steadiness::InAnyOrder { without_timings, whole };
            }
            Steadiness::Nothing => {}
        }
        Ok(())
    }

    pub fn mismatch(&self, other: &Path) -> io::Result<Option<Mismatch>> {
        match &self.steadiness {
            Steadiness::Except(known) => {
                self.each_difference(other, |divergence| match divergence {
                    Divergence::Word { line, .. } if known.contains(&Divergence::Line(line)) => {
                        true
                    }
                    _ => known.contains(&divergence),
                })
            }
            Steadiness::InAnyOrder { without_timings, whole } => {
                let digests = self.digests(other)?;
                let is_same = match whole.filter(|_| self.has_seen_slowed_run) {
                    Some(whole) => digests.whole == whole,
                    None => digests.without_timings == *without_timings,
                };
                Ok((!is_same).then_some(Mismatch::Somewhere))
            }
            Steadiness::Nothing => Ok(None),
        }
    }

    /// The line of a mismatch, in the first run's output and in `other`.
    pub fn unequal_lines(&self, other: &Path) -> Option<[String; 2]> {
        let Mismatch::AtLine(number) = self.mismatch(other).ok()?? else { return None };
        let line_of = |file| {
            let mut lines = Lines::of(file)?;
            (1..number).try_for_each(|_| lines.next().map(drop))?;
            io::Result::Ok(String::from_utf8_lossy(lines.next()?.unwrap_or_default()).into_owned())
        };
        Some([line_of(&self.first).ok()?, line_of(other).ok()?])
    }

    pub fn gap(&self) -> Option<Gap> {
        let line = |divergence: &Divergence| match *divergence {
            Divergence::Timing { .. } => None,
            Divergence::Word { line, .. } | Divergence::Line(line) => Some(line),
        };
        match &self.steadiness {
            Steadiness::Except(divergences) => {
                divergences.iter().filter_map(line).min().map(Gap::FromLine)
            }
            Steadiness::InAnyOrder { .. } => None,
            Steadiness::Nothing => Some(Gap::Everything),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.first.metadata().is_ok_and(|it| it.len() == 0)
    }

    /// Whether it has more than a few fixed words and timings.
    pub fn has_data(&self) -> io::Result<bool> {
        const FEW_WORDS_BYTES: usize = 1000;
        let start = head(&self.first)?;
        let is_figure = |word: &Word| word.timing.is_none() && word.text[0].is_ascii_digit();
        Ok(!self.is_text
            || start.len() > FEW_WORDS_BYTES
            || timing::words(&start).iter().any(is_figure))
    }

    /// Goes on while `tolerates` returns true. Returns where it stopped, which it also does at a
    /// difference that is not one of words.
    fn each_difference(
        &self,
        other: &Path,
        mut tolerates: impl FnMut(Divergence) -> bool,
    ) -> io::Result<Option<Mismatch>> {
        if has_same_bytes(&self.first, other)? {
            return Ok(None);
        }
        if !self.is_text {
            return Ok(Some(Mismatch::Somewhere));
        }
        let (mut ours, mut theirs) = (Lines::of(&self.first)?, Lines::of(other)?);
        let mut line = 0;
        loop {
            line += 1;
            let is_tolerated = match (ours.next()?, theirs.next()?) {
                (None, None) => return Ok(None),
                (Some(ours), Some(theirs)) => {
                    ours == theirs
                        || self.divergences(line, ours, theirs).into_iter().all(&mut tolerates)
                }
                _ => false,
            };
            if !is_tolerated {
                return Ok(Some(Mismatch::AtLine(line)));
            }
        }
    }

    /// Where two unequal lines differ. A rounded timing never counts, since a true gain changes it.
    fn divergences(&self, line: u64, ours: &[u8], theirs: &[u8]) -> Vec<Divergence> {
        let (our_words, their_words) = (timing::words(ours), timing::words(theirs));
        let pairs = our_words.iter().zip(&their_words).enumerate();
        let mut unequal = pairs.filter(|(_, (our, their))| our.text != their.text).peekable();
        if our_words.len() != their_words.len() || unequal.peek().is_none() {
            return vec![Divergence::Line(line)];
        }
        let mut divergences = Vec::new();
        for (word, (our, their)) in unequal {
            match (our.timing, their.timing) {
                (Some(our), Some(_)) if !our.fits_in(self.longest) => {
                    divergences.push(Divergence::Word { line, word });
                }
                (Some(our), Some(their))
                    if self.may_be_rounded(our) && their.fits_in(self.longest) => {}
                (Some(_), Some(_)) => {
                    divergences.push(Divergence::Timing { letters: letters(ours), word })
                }
                _ => divergences.push(Divergence::Word { line, word }),
            }
        }
        divergences
    }

    fn may_be_rounded(&self, timing: Timing) -> bool {
        timing.may_be_steady(self.longest)
            && (!self.has_seen_slowed_run || timing.may_outlast_slowing(self.longest))
    }

    /// `None` unless `other` has the same lines, apart from their order and their timings.
    fn in_any_order(&self, other: &Path) -> io::Result<Option<Steadiness>> {
        if !self.is_text {
            return Ok(None);
        }
        let (ours, theirs) = (self.digests(&self.first)?, self.digests(other)?);
        let has_varied = matches!(&self.steadiness, Steadiness::Except(known) if !known.is_empty());
        let whole = Some(ours.whole).filter(|it| *it == theirs.whole && !has_varied);
        let without_timings = ours.without_timings;
        Ok((without_timings == theirs.without_timings)
            .then_some(Steadiness::InAnyOrder { without_timings, whole }))
    }

    fn digests(&self, file: &Path) -> io::Result<Digests> {
        let (mut lines, mut sums) = (Lines::of(file)?, Digests::default());
        let (mut without_timings, mut whole) = (Xxh3::new(), Xxh3::new());
        while let Some(line) = lines.next()? {
            without_timings.reset();
            whole.reset();
            for word in timing::words(line) {
                if !word.timing.is_some_and(|timing| timing.fits_in(self.longest)) {
                    without_timings.update(word.text);
                }
                without_timings.update(b" ");
                whole.update(word.text);
                whole.update(b" ");
            }
            sums.without_timings = sums.without_timings.wrapping_add(without_timings.digest());
            sums.whole = sums.whole.wrapping_add(whole.digest());
        }
        Ok(sums)
    }
}

fn letters(line: &[u8]) -> u64 {
    let letters: Vec<u8> = line.iter().copied().filter(u8::is_ascii_alphabetic).collect();
    xxhash_rust::xxh3::xxh3_64(&letters)
}

fn head(file: &Path) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    File::open(file)?.take(limits::SNIFF_BYTES as u64).read_to_end(&mut head)?;
    Ok(head)
}

fn has_same_bytes(first: &Path, second: &Path) -> io::Result<bool> {
    if first.metadata()?.len() != second.metadata()?.len() {
        return Ok(false);
    }
    let open = |file| File::open(file).map(|it| BufReader::with_capacity(limits::SNIFF_BYTES, it));
    let (mut first, mut second) = (open(first)?, open(second)?);
    loop {
        let (ours, theirs) = (first.fill_buf()?, second.fill_buf()?);
        let length = ours.len().min(theirs.len());
        if length == 0 || ours[..length] != theirs[..length] {
            return Ok(ours.is_empty() && theirs.is_empty());
        }
        first.consume(length);
        second.consume(length);
    }
}

/// A file's lines, one at a time. A very long one comes in pieces.
struct Lines {
    reader: BufReader<File>,
    line: Vec<u8>,
}

impl Lines {
    fn of(file: &Path) -> io::Result<Self> {
        Ok(Lines { reader: BufReader::new(File::open(file)?), line: Vec::new() })
    }

    fn next(&mut self) -> io::Result<Option<&[u8]>> {
        self.line.clear();
        let mut piece = self.reader.by_ref().take(limits::OUTPUT_LINE_BYTES);
        let length = piece.read_until(b'\n', &mut self.line)?;
        Ok((length > 0).then_some(&self.line))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What cannot be compared after the `unchanged` runs, and how `changed` differs from them.
    fn compared(unchanged: &[&str], changed: &str) -> (Option<Gap>, Option<Mismatch>) {
        compared_after(unchanged, None, changed)
    }

    fn compared_after(
        unchanged: &[&str],
        slowed: Option<&str>,
        changed: &str,
    ) -> (Option<Gap>, Option<Mismatch>) {
        let folder = tempfile::tempdir().unwrap();
        let file = |name: &str, text: &str| {
            std::fs::write(folder.path().join(name), text).unwrap();
            folder.path().join(name)
        };
        let mut stream = Stream::new(file("first", unchanged[0]), Duration::from_secs(9)).unwrap();
        for text in &unchanged[1..] {
            stream.learn(&file("other", text)).unwrap();
        }
        if let Some(text) = slowed {
            assert!(stream.has_steady_timing().unwrap());
            stream.learn_timings(&file("slowed", text)).unwrap();
        }
        (stream.gap(), stream.mismatch(&file("changed", changed)).unwrap())
    }

    const SAME: (Option<Gap>, Option<Mismatch>) = (None, None);

    #[test]
    fn a_timing_hides_nothing_else_of_its_line() {
        let runs = ["go\nsum=7/12.345ms\n", "go\nsum=7/9.876ms\n"];
        assert_eq!(compared(&runs, "go\nsum=7/950us\n"), SAME);
        assert_eq!(compared(&runs, "go\nsum=8/9.876ms\n"), (None, Some(Mismatch::AtLine(2))));
    }

    #[test]
    fn a_rounded_timing_may_change_but_a_steady_result_in_seconds_may_not() {
        assert_eq!(compared(&["elapsed 1 second\n"; 2], "elapsed 0 seconds\n"), SAME);
        for (before, after) in [
            ("period 1.2345 s", "period 1.2346 s"),
            ("trip 40 s", "trip 41 s"),
            ("mean 0.005 ms", "mean 0.093 ms"),
        ] {
            assert_eq!(compared(&[before; 2], after), (None, Some(Mismatch::AtLine(1))));
        }
    }

    #[test]
    fn a_steady_number_is_a_timing_only_if_a_slowed_run_changes_it() {
        let (usual, slowed) =
            ("9.81 m/s at 12:10:00 in 1 s\n", Some("9.81 m/s at 12:10:00 in 14 s\n"));
        let differs = |changed| compared_after(&[usual; 2], slowed, changed).1.is_some();
        assert!(!differs("9.81 m/s at 12:10:00 in 0 s\n"));
        assert!(
            differs("9.89 m/s at 12:10:00 in 1 s\n") && differs("9.81 m/s at 12:20:00 in 1 s\n")
        );

        let (waited, brief) = ("took 0.3 s\n", "mean 3 ms\n");
        assert_eq!(compared_after(&[waited; 2], Some(waited), "took 0.1 s\n"), SAME);
        assert!(compared_after(&[brief; 2], Some(brief), "mean 1 ms\n").1.is_some());

        let runs = ["a 9.81 m/s\nb\n", "b\na 9.81 m/s\n"];
        assert!(compared_after(&runs, Some(runs[0]), "b\na 9.89 m/s\n").1.is_some());
        assert_eq!(compared_after(&runs, Some("b\na 0.7 m/s\n"), "b\na 12 m/s\n"), SAME);
    }

    #[test]
    fn lines_in_a_varying_order_are_still_compared() {
        let runs = ["a 1 in 5.123 ms\nb 2\nb 2\n", "b 2\na 1 in 4.567 ms\nb 2\n"];
        assert_eq!(compared(&runs, "b 2\nb 2\na 1 in 1 ms\n"), SAME);
        for wrong in ["a 2 in 5.123 ms\nb 1\nb 2\n", "a 1 in 5.123 ms\nb 2\n"] {
            assert_eq!(compared(&runs, wrong), (None, Some(Mismatch::Somewhere)));
        }
        assert_eq!(compared(&["a\nb\n"; 2], "b\na\n"), (None, Some(Mismatch::AtLine(1))));
    }

    #[test]
    fn another_word_that_varies_leaves_a_gap_and_the_rest_is_compared() {
        let runs = ["x\nseed 17 sum 5\n", "x\nseed 99 sum 5\n"];
        assert_eq!(compared(&runs, "x\nseed 3 sum 5\n"), (Some(Gap::FromLine(2)), None));
        assert_eq!(compared(&runs, "x\nseed 3 sum 6\n").1, Some(Mismatch::AtLine(2)));
        assert_eq!(compared(&["a\n", "a\nb\n"], "c"), (Some(Gap::Everything), None));
    }

    #[test]
    fn bytes_spaces_and_length_all_count() {
        assert_eq!(compared(&["\0 1 s"; 2], "\0 0 s").1, Some(Mismatch::Somewhere));
        assert_eq!(compared(&["a b\n"; 2], "a  b\n").1, Some(Mismatch::AtLine(1)));
        assert_eq!(compared(&["a\n"; 2], "a\nb\n").1, Some(Mismatch::AtLine(2)));
    }
}
