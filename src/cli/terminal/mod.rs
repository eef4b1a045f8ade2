//! Everything that the terminal shows. Progress and warnings go to standard error.

mod outcome;

use std::io::{self, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use itertools::Itertools;

use crate::analyze::Report;
use crate::config::Settings;
use crate::discover::compiled_crate;
use crate::model::{Availability, Input, Problem, Source};
use crate::site::{self, Written};
use crate::support::text::{self, counted};
use crate::support::{limits, lock, paths};

pub const NO_RUST_CODE: &str = "\
rustc generated no code, since all functions are generic or small enough to inline.
Build a binary, a test or a bench that uses them, such as with `cargo bench --no-run`.";

pub const RECORD_FLAGS: &str = r#"  Any build    perfsite collect -- COMMAND
  clang, GCC   -O2 -g -fsave-optimization-record
  CMake        `perfsite init --cmake` writes a file to include
  Cargo        `perfsite init --cargo`; or RUSTC_BOOTSTRAP=1 RUSTFLAGS="-Cremark=all -Zremark-dir=$PWD/target/remarks -Cdebuginfo=1 -Ccodegen-units=1"
  nvcc         keep the objects, or name the executable; -lineinfo adds source lines
  CUDA         clang's flags, and -fgpu-rdc -foffload-lto -Rpass=kernel-info
  HIP          the same, and --offload-new-driver -Rpass-analysis=kernel-resource-usage -Xoffload-linker --lto-partitions=1
  SYCL         icpx -fsycl -O2 -fsave-optimization-record
  WebAssembly  perfsite init --wasm, and then node -r ./perfsite-wasm.cjs app.js
  Julia        Perfsite.@record, from `perfsite init --julia`; or julia --trace-dispatch=dispatch.log script.jl"#;

const PROBLEMS: usize = 20;

pub struct Terminal {
    is_quiet: bool,
    bar: ProgressBar,
    /// When each stage began.
    stages: Mutex<Vec<(&'static str, Instant)>>,
}

/// A line of standard output. If the pipe is closed, nobody is left to tell.
pub fn say(line: &str) {
    _ = writeln!(io::stdout(), "{line}");
}

pub fn error(error: &anyhow::Error) {
    let message = format!("{error:#}").lines().map(text::one_line).join("\n");
    _ = writeln!(io::stderr(), "error: {message}");
}

/// A path as the user would type it from here.
pub fn typed(path: &Path) -> String {
    let here = std::env::current_dir().map(|here| paths::real(&here)).unwrap_or_default();
    if path.starts_with(&here) { paths::relative(path, &here) } else { path.display().to_string() }
}

impl Terminal {
    pub fn new(is_quiet: bool) -> Self {
        // Draws nothing unless standard error is a terminal.
        let bar = if is_quiet { ProgressBar::hidden() } else { ProgressBar::no_length() };
        Terminal {
            is_quiet,
            bar: bar.with_finish(ProgressFinish::AndClear),
            stages: Mutex::default(),
        }
    }

    /// Even when quiet, since a silent wait looks like a hang.
    pub fn announce_waits(&self) {
        let bar = self.bar.downgrade();
        lock::announce_waits(move |folder| {
            let folder = text::one_line(&folder.display().to_string());
            let line = format!("note: waiting for another program to release its lock on {folder}");
            let tell = || _ = writeln!(io::stderr(), "{line}");
            bar.upgrade().map_or_else(tell, |bar| bar.suspend(tell));
        });
    }

    /// A stage that knows its `bytes` gets a bar, and any other a spinner.
    pub fn stage(&self, name: &'static str, bytes: Option<u64>) {
        self.stages.lock().unwrap_or_else(PoisonError::into_inner).push((name, Instant::now()));
        let template = if bytes.is_some() {
            "{msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes}"
        } else {
            "{msg} {spinner}"
        };
        self.bar.set_style(
            ProgressStyle::with_template(template)
                .unwrap_or_else(|_| ProgressStyle::default_spinner()),
        );
        self.bar.set_message(name);
        self.bar.set_length(bytes.unwrap_or(0));
        if !self.bar.is_hidden() {
            self.bar.enable_steady_tick(Duration::from_millis(100));
        }
    }

    /// A step that may take minutes. It gets a line, which also reaches a log, and a running clock.
    pub fn long_step(&self, text: &str) {
        if self.is_quiet {
            return;
        }
        self.tell(text);
        let clock = ProgressStyle::with_template("{spinner} {elapsed}");
        self.bar.set_style(clock.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        self.bar.reset_elapsed();
        if !self.bar.is_hidden() {
            self.bar.enable_steady_tick(Duration::from_millis(500));
        }
    }

    /// A bar of the trials that are done, of those that are known so far.
    pub fn trials(&self, done: usize, known: usize) {
        let style =
            ProgressStyle::with_template("{spinner} {wide_bar} {pos}/{len} trials, {elapsed}");
        self.bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        self.bar.set_length(known as u64);
        self.bar.set_position(done as u64);
        if !self.bar.is_hidden() {
            self.bar.enable_steady_tick(Duration::from_millis(500));
        }
    }

    pub fn timings(&self) {
        let stages = self.stages.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let end = ("", Instant::now());
        let each = stages
            .iter()
            .chain([&end])
            .tuple_windows()
            .map(|(stage, next)| (stage.0, next.1 - stage.1));
        for (name, time) in each.chain(stages.first().map(|first| ("Total", end.1 - first.1))) {
            self.tell(&format!("{name:<20}{:>9.1} ms", time.as_secs_f64() * 1e3));
        }
    }

    pub fn advance(&self, bytes: u64) {
        self.bar.inc(bytes);
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }

    pub fn tell(&self, line: &str) {
        let line = text::one_line(&text::clip(line, limits::MESSAGE_CHARS));
        self.bar.suspend(|| _ = writeln!(io::stderr(), "{line}"));
    }

    pub fn note(&self, message: &str) {
        if !self.is_quiet {
            self.tell(&format!("note: {message}"));
        }
    }

    pub fn warn(&self, message: &str) {
        self.tell(&format!("warning: {message}"));
    }

    pub fn problems(&self, problems: &[Problem]) {
        let shown = problems.iter().filter(|problem| !self.is_quiet || problem.kind.is_serious());
        let shown = shown.sorted_by_key(|problem| !problem.kind.is_serious()).collect_vec();
        for problem in shown.iter().take(PROBLEMS) {
            self.tell(&format!("warning: {}: {}", problem.path, problem.message()));
        }
        if shown.len() > PROBLEMS {
            self.tell(&format!(
                "warning: {}; the Inputs page and the export list them",
                counted(shown.len() - PROBLEMS, "more problem")
            ));
        }
    }

    pub fn profile(&self, report: &Report) {
        if let Some(profile) = &report.profile {
            self.note(&profile.summary());
        }
        report.gpu_time.summary().iter().for_each(|summary| self.note(summary));
    }

    pub fn undated_zip(&self) {
        self.note("found no Git commit, so the zip's files are dated 1980 and a web server may take them for unchanged; set SOURCE_DATE_EPOCH");
    }

    pub fn nothing_found(&self, settings: &Settings, files: &[Input]) {
        self.clear();
        if files.iter().any(|file| compiled_crate(Path::new(&*file.path)).is_some()) {
            return format!("error: {NO_RUST_CODE}").lines().for_each(|line| self.tell(line));
        }
        let inputs = settings.inputs.iter().map(|input| typed(input)).join(", ");
        let empty = match files.len() {
            0 => String::new(),
            count => format!(" ({} held none)", counted(count, "file")),
        };
        self.tell(&format!("error: found no records in {inputs}{empty}. To write some:"));
        RECORD_FLAGS.lines().for_each(|line| self.tell(line));
    }

    /// Suggests the flag that would show the user's own sources.
    pub fn absent_sources(&self, report: &Report, settings: &Settings) {
        let own = || report.sources.values().filter(|source| !source.library && !self.is_quiet);
        let withheld = own().filter_map(|source| match &source.availability {
            Availability::Withheld(disk) => Some((source, disk.parent()?)),
            _ => None,
        });
        let withheld = withheld.collect_vec();
        if let Some((first, folder)) = withheld.first() {
            let holds_all = |folder: &&Path| {
                folder.parent().is_some()
                    && withheld.iter().all(|(_, other)| other.starts_with(folder))
            };
            let root = typed(folder.ancestors().find(holds_all).unwrap_or(folder));
            self.tell(&format!("note: withheld {}, outside the project; to publish the text, add --source-root {root}", some(first, withheld.len())));
        }
        let missing = own().filter_map(|source| match &source.availability {
            Availability::Missing { path_map, .. } => Some((source, path_map)),
            _ => None,
        });
        let missing = missing.collect_vec();
        if let Some((first, _)) = missing.first() {
            let way_out = match missing.iter().find_map(|(_, map)| map.as_ref()?.rsplit_once('=')) {
                Some((from, to)) => format!(
                    "try --path-map {from}={}",
                    typed(&paths::real(&settings.project.join(to)))
                ),
                None => "say where with --source-root DIR or --path-map FROM=TO".to_owned(),
            };
            self.tell(&format!("note: could not find {}; {way_out}", some(first, missing.len())));
        }
    }

    pub fn summary(&self, report: &Report, written: &Written, settings: &Settings) {
        self.clear();
        if self.is_quiet {
            return;
        }
        let mut lines = if report.is_published {
            vec![format!(
                "Read a published report with {}",
                counted(report.findings.len(), "finding")
            )]
        } else {
            outcome::what_was_found(report, &typed(&settings.out.join(site::BEST_RECIPE)))
        };
        lines.extend(outcome::what_changed(report));
        if written.without_page > 0 {
            lines.push(format!(
                "{} past max-pages have a row and no page",
                counted(written.without_page, "routine")
            ));
        }
        lines.push(format!(
            "Wrote {}. Open {}",
            counted(written.size.pages, "page"),
            typed(&settings.out.join("index.html"))
        ));
        lines
            .iter()
            .for_each(|line| say(&text::one_line(&text::clip(line, limits::MESSAGE_CHARS))));
    }
}

/// "a.c and 2 other sources"
fn some(first: &Source, count: usize) -> String {
    match count {
        1 => format!("the source {}", first.path),
        _ => format!("{} and {}", first.path, counted(count - 1, "other source")),
    }
}
