//! What a workload printed and how it ended, and which parts of that vary by themselves.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::ExitStatus;

use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64;

/// A result often shares its line with a timing, so a short line is compared word by word.
const SHORT_LINE_BYTES: usize = 400;

/// Digests: of the whole line, and then of each word of a short one.
type Line = Vec<u64>;

pub struct Output {
    status: ExitStatus,
    lines: Vec<Line>,
}

impl Output {
    pub fn read(file: &Path, status: ExitStatus) -> io::Result<Self> {
        let (mut reader, mut line, mut lines) =
            (BufReader::new(File::open(file)?), Vec::new(), Vec::new());
        while reader.read_until(b'\n', &mut line)? > 0 {
            let words = line.split(|byte| byte.is_ascii_whitespace() || b",;:=".contains(byte));
            let words = words.filter(|word| !word.is_empty() && line.len() <= SHORT_LINE_BYTES);
            lines.push([&line[..]].into_iter().chain(words).map(xxh3_64).collect());
            line.clear();
        }
        Ok(Output { status, lines })
    }
}

/// What all runs of the unchanged build had in common.
pub struct Expected {
    pub status: ExitStatus,
    /// A digest that varies is `None`, and a line whose number of words varies is empty. The whole
    /// is `None` if the number of lines varies.
    lines: Option<Vec<Vec<Option<u64>>>>,
}

impl Expected {
    pub fn new(first: &Output) -> Self {
        let lines = first.lines.iter().map(|line| line.iter().copied().map(Some).collect());
        Expected { status: first.status, lines: Some(lines.collect()) }
    }

    /// Takes in another run. False if that ended with another status.
    pub fn learn(&mut self, run: &Output) -> bool {
        self.lines.take_if(|lines| lines.len() != run.lines.len());
        for (known, line) in self.lines.iter_mut().flatten().zip(&run.lines) {
            if known.len() != line.len() {
                known.clear();
            }
            for (known, digest) in known.iter_mut().zip(line) {
                known.take_if(|known| known != digest);
            }
        }
        run.status == self.status
    }

    /// A sentence on how a run differs, if it does.
    pub fn difference(&self, run: &Output) -> Option<String> {
        if run.status != self.status {
            return Some(format!(
                "It ended with {}, and the unchanged build with {}.",
                run.status, self.status
            ));
        }
        let expected = self.lines.as_ref()?;
        let differs = |(known, line): (&Vec<Option<u64>>, &Line)| {
            let agrees =
                |(known, digest): (&Option<u64>, &u64)| known.is_none_or(|known| known == *digest);
            !known.is_empty() && (known.len() != line.len() || !known.iter().zip(line).all(agrees))
        };
        let is_other_length = expected.len() != run.lines.len();
        let first = expected.iter().zip(&run.lines).position(differs);
        let first = first.or(is_other_length.then(|| expected.len().min(run.lines.len())))?;
        Some(format!("Its standard output differs from line {} on.", first + 1))
    }

    /// A sentence on what cannot be compared, if anything.
    pub fn caveat(&self) -> Option<String> {
        let Some(lines) = &self.lines else {
            return Some(
                "The workload's output varies by itself, so only its exit status was compared."
                    .to_owned(),
            );
        };
        let varying =
            lines.iter().filter(|line| line.is_empty() || line.iter().contains(&None)).count();
        match (varying, lines.len()) {
            (_, 0) => Some(
                "The workload prints nothing, so only its exit status was compared.".to_owned(),
            ),
            (0, _) => None,
            (varying, all) => Some(format!(
                "The workload's output varies by itself in {varying} of its {all} lines, and the words that vary were not compared."
            )),
        }
    }
}
