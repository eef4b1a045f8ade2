//! A workload's result: its status, its two streams and its files. Runs of the unchanged build show
//! which parts of that vary by themselves, and all the rest is compared.

mod stream;
mod timing;

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::support::text::counted;
use stream::{Gap, Mismatch, Stream};

/// Standard output and standard error, which every run has.
const STREAMS: usize = 2;

/// The file that holds each output of a run, by a name for sentences, such as "its standard error".
/// What has no content, such as a removed file, has none.
pub type Outputs = BTreeMap<String, Option<PathBuf>>;

pub struct Expected {
    streams: BTreeMap<String, Option<Stream>>,
    /// The unchanged build does not write the same files in every run.
    do_names_vary: bool,
}

impl Expected {
    /// Keeps copies of the first run's outputs in `folder`. No run takes longer than `longest`.
    pub fn new(first: &Outputs, folder: &Path, longest: Duration) -> io::Result<Self> {
        let mut streams = BTreeMap::new();
        for (index, (name, file)) in first.iter().enumerate() {
            let copy = folder.join(index.to_string());
            let keep =
                |file| fs::copy(file, &copy).and_then(|_| Stream::new(copy.clone(), longest));
            streams.insert(name.clone(), file.as_ref().map(keep).transpose()?);
        }
        Ok(Expected { streams, do_names_vary: false })
    }

    /// Takes in another run of the unchanged build. Returns whether more varies than was known.
    pub fn learn(&mut self, run: &Outputs) -> io::Result<bool> {
        let has_other_names = !self.streams.keys().eq(run.keys());
        let mut has_learned = has_other_names && !self.do_names_vary;
        self.do_names_vary |= has_other_names;
        self.streams.retain(|name, _| run.contains_key(name));
        for (name, stream) in &mut self.streams {
            if let (Some(stream), Some(file)) = (stream, &run[name]) {
                has_learned |= stream.learn(file)?;
            }
        }
        Ok(has_learned)
    }

    /// Whether only a slowed run can tell if some number is a timing.
    pub fn has_steady_timing(&self) -> bool {
        self.streams.values().flatten().any(|stream| stream.has_steady_timing().unwrap_or(false))
    }

    /// Takes in a much slower run of the unchanged build.
    pub fn learn_timings(&mut self, slowed: &Outputs) -> io::Result<()> {
        for (name, stream) in &mut self.streams {
            if let (Some(stream), Some(Some(file))) = (stream, slowed.get(name)) {
                stream.learn_timings(file)?;
            }
        }
        Ok(())
    }

    /// A sentence on how a run differs, if it does.
    pub fn difference(&self, run: &Outputs) -> io::Result<Option<String>> {
        for (name, stream) in &self.streams {
            let mismatch = match (stream, run.get(name)) {
                (_, None) => return Ok(Some(format!("It did not write {name}."))),
                (Some(stream), Some(Some(file))) => stream.mismatch(file)?,
                (None, Some(None)) => None,
                _ => Some(Mismatch::Somewhere),
            };
            match mismatch {
                Some(Mismatch::AtLine(line)) => {
                    return Ok(Some(format!("Line {line} of {name} differs.")));
                }
                Some(Mismatch::Somewhere) => {
                    return Ok(Some(format!("There is a difference in {name}.")));
                }
                None => {}
            }
        }
        let extra =
            run.keys().find(|name| !self.do_names_vary && !self.streams.contains_key(*name));
        Ok(extra.map(|name| format!("It also wrote {name}.")))
    }

    /// The first line of a run that differs, after the unchanged build's.
    pub fn unequal_lines(&self, run: &Outputs) -> Option<[String; 2]> {
        self.streams
            .iter()
            .find_map(|(name, stream)| stream.as_ref()?.unequal_lines(run.get(name)?.as_ref()?))
    }

    /// A sentence on what cannot be compared, apart from timings.
    pub fn gap(&self) -> Option<String> {
        let of_stream = |(name, stream): (&String, &Option<Stream>)| match stream.as_ref()?.gap()? {
            Gap::FromLine(line) => Some(format!(
                "The workload's result varies by itself, first in line {line} of {name}, and the words that vary were not compared."
            )),
            Gap::Everything => {
                Some(format!("The workload's result varies by itself, so {name} was not compared."))
            }
        };
        let of_names = "The workload writes other files in each run, and those were not compared.";
        self.streams.iter().find_map(of_stream).or(self.do_names_vary.then(|| of_names.to_owned()))
    }

    /// A sentence for a run that had no difference.
    pub fn what_is_compared(&self) -> String {
        let files = self.streams.values().flatten().count().saturating_sub(STREAMS);
        let is_empty = self.streams.values().flatten().all(Stream::is_empty);
        match files {
            _ if is_empty => {
                "The workload prints and writes nothing, so only its exit status was compared."
                    .to_owned()
            }
            0 => "Its output is the same, apart from any timings.".to_owned(),
            _ => format!(
                "Its output and the {} that it writes are the same, apart from any timings.",
                counted(files, "file")
            ),
        }
    }

    /// Whether any output has more than a few fixed words and timings.
    pub fn has_data(&self) -> bool {
        self.streams.values().flatten().any(|stream| stream.has_data().unwrap_or(false))
    }
}
