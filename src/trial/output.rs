//! What a workload printed and how it ended, and which parts of that vary by themselves.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::ExitStatus;

use xxhash_rust::xxh3::xxh3_64;

#[derive(PartialEq)]
pub struct Output {
    status: ExitStatus,
    /// A digest of each line, with its ending.
    lines: Vec<u64>,
}

impl Output {
    pub fn read(file: &Path, status: ExitStatus) -> io::Result<Self> {
        let (mut reader, mut line, mut lines) =
            (BufReader::new(File::open(file)?), Vec::new(), Vec::new());
        while reader.read_until(b'\n', &mut line)? > 0 {
            lines.push(xxh3_64(&line));
            line.clear();
        }
        Ok(Output { status, lines })
    }
}

/// What all runs of the unchanged build had in common.
pub struct Expected {
    pub status: ExitStatus,
    /// `None` for a line that varies, and for the whole if the number of lines does.
    lines: Option<Vec<Option<u64>>>,
}

impl Expected {
    pub fn new(first: &Output) -> Self {
        Expected {
            status: first.status,
            lines: Some(first.lines.iter().copied().map(Some).collect()),
        }
    }

    /// Takes in another run. False if that ended with another status.
    pub fn learn(&mut self, run: &Output) -> bool {
        self.lines.take_if(|lines| lines.len() != run.lines.len());
        for (known, line) in self.lines.iter_mut().flatten().zip(&run.lines) {
            known.take_if(|known| known != line);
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
        let differs =
            |(known, line): (&Option<u64>, &u64)| known.is_some_and(|known| known != *line);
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
        let varying = lines.iter().filter(|line| line.is_none()).count();
        match (varying, lines.len()) {
            (_, 0) => Some(
                "The workload prints nothing, so only its exit status was compared.".to_owned(),
            ),
            (0, _) => None,
            (varying, all) => Some(format!(
                "The workload's output varies by itself in {varying} of its {all} lines, and those were not compared."
            )),
        }
    }
}
