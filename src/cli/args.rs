//! The command line. Scripts depend on these names.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::config::{Overrides, Pattern, Selector};

/// Turns optimization records, WebAssembly hints and Julia dispatch logs into a static site
/// that says what to fix first, and why.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

const EXAMPLES: &str = "\
Examples:
  perfsite run --build 'make -B' -- ./app     Build, measure, and write site/ with where the time goes
  perfsite show src/blur.c:12                 Print what is known of a line, or of a routine
  perfsite collect -- make -B                 Run a build so that it writes records
  perfsite build build --open                 Write site/ from the records in build/, and open it
  perfsite build --baseline v1.2.zip          Show what changed since that release's report
  perfsite check --baseline site              Fail on a new warning or a broken budget
  perfsite check v1.3.zip --baseline v1.2.zip Compare two published reports
  perfsite check --routine 'blur*'            List one function's findings
  perfsite export --format snapshot -o a.snapshot

Exit status: 0 done; 1 a check failed, or --strict met damage; 2 could not run, or found nothing to report.";

#[derive(Subcommand)]
pub enum Command {
    /// Build the project, measure a workload, and write the site. The workload runs several times
    #[command(
        after_help = "Examples:\n  perfsite run --build 'make -B -j8' -- ./app input\n  perfsite run --name large --open -- cargo run --release -- large.json"
    )]
    Run(RunArgs),
    /// Print what is known of a line or a routine: its cost, callers, limit, findings and machine code
    #[command(
        after_help = "Examples:\n  perfsite show src/blur.c:12\n  perfsite show Parser::next"
    )]
    Show {
        /// FILE:LINE, or the name of a routine
        #[arg(value_name = "PLACE")]
        place: String,
        #[command(flatten)]
        shared: Shared,
    },
    /// Run a build with records and line tables on, and exit with its status
    #[command(
        after_help = "Examples:\n  perfsite collect -- make -B -j8\n  perfsite collect -- cmake --build build --clean-first\n  perfsite collect -- cargo build --release"
    )]
    Collect {
        /// The build's command and its arguments
        #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Write the site
    #[command(
        after_help = "Examples:\n  perfsite build build --open\n  perfsite build --baseline v1.2.zip --zip v1.3.zip --no-source"
    )]
    Build(BuildArgs),
    /// Fail on a broken budget, on a new warning since the baseline, or without one on an error
    #[command(
        after_help = "Examples:\n  perfsite check --baseline site --format markdown\n  perfsite check --routine 'blur*'"
    )]
    Check(CheckArgs),
    /// Try remedies for the hottest findings in a copy of the project, and measure each
    #[command(
        after_help = "Examples:\n  perfsite try --build 'make -j8' -- ./app input\n  perfsite try --build 'cargo build --release' --measure instructions -- target/release/app\n  perfsite try --hints app.wasm -- node --experimental-wasm-compilation-hints app.js"
    )]
    Try(TryArgs),
    /// Write the report for other programs
    #[command(
        after_help = "Examples:\n  perfsite export build -o report.json\n  perfsite export build --format snapshot -o linux.snapshot\n  perfsite export app.wasm --format wasm -o hinted.wasm"
    )]
    Export {
        #[command(flatten)]
        shared: Shared,
        #[arg(long, value_enum, default_value_t = ExportFormat::Json)]
        format: ExportFormat,
        /// Write to this file instead of standard output
        #[arg(short, long, value_name = "FILE")]
        out: Option<PathBuf>,
        /// With --format wasm, also add the measured compilation priorities, which can slow the start
        #[arg(long)]
        priorities: bool,
    },
    /// Write book.toml and content/ in this folder, overwriting nothing
    Init(super::init::Extras),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(perfsite completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct BuildArgs {
    #[command(flatten)]
    pub shared: Shared,
    /// The site's folder, which is replaced whole [default: the config's `out`, else site]
    #[arg(short, long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Write the site as one zip too
    #[arg(long, value_name = "FILE")]
    pub zip: Option<PathBuf>,
    /// Open the site in a browser
    #[arg(long)]
    pub open: bool,
    /// Leave all source text out of the site
    #[arg(long)]
    pub no_source: bool,
    /// Include the reports of releases, each from a folder in DIR that is named after its label
    #[arg(long, value_name = "DIR")]
    releases: Option<PathBuf>,
    /// Put this build last in the history even if later commits are there, as after a force push
    #[arg(long)]
    newest: bool,
}

impl BuildArgs {
    pub fn overrides(&self) -> Overrides {
        Overrides {
            releases: self.releases.clone(),
            is_newest: self.newest,
            ..self.shared.overrides(self.out.clone())
        }
    }
}

#[derive(Args)]
pub struct RunArgs {
    /// The shell command that builds the project, which is run through `collect`
    #[arg(long, value_name = "COMMAND")]
    pub build: Option<OsString>,
    /// What the report calls the workload. Its measurement replaces the last one of that name
    #[arg(long, default_value = "run", value_parser = workload_name)]
    pub name: String,
    /// Leave out the slow pass, in which valgrind counts instructions, calls and iterations
    #[arg(long)]
    pub no_counts: bool,
    #[command(flatten)]
    pub site: BuildArgs,
    /// The program to measure, and its arguments
    #[arg(value_name = "WORKLOAD", required = true, last = true)]
    pub workload: Vec<OsString>,
}

/// The name becomes that of a folder.
fn workload_name(name: &str) -> Result<String, &'static str> {
    const MOST_BYTES: usize = 100;
    let is_allowed = |letter: char| letter.is_alphanumeric() || "-_.+ ".contains(letter);
    let is_plain = name.chars().all(is_allowed) && !name.starts_with('.');
    match is_plain && (1..=MOST_BYTES).contains(&name.len()) {
        true => Ok(name.to_owned()),
        false => {
            Err("use up to 100 letters, digits, spaces and `-_.+`, and do not start with a dot")
        }
    }
}

#[derive(Args)]
pub struct TryArgs {
    /// The shell command that builds the project
    #[arg(long, value_name = "COMMAND", required_unless_present = "hints")]
    pub build: Option<OsString>,
    /// Measure this wasm module with its recorded hints against the module as it is, and no remedy
    #[arg(
        long,
        value_name = "MODULE",
        conflicts_with_all = ["build", "top", "measure", "verify", "train", "patch", "skip"]
    )]
    pub hints: Option<PathBuf>,
    /// With --hints, also add the measured compilation priorities
    #[arg(long, requires = "hints")]
    pub priorities: bool,
    /// How many findings to try remedies for, the largest share first
    #[arg(long, value_name = "N", default_value = "10")]
    pub top: NonZeroUsize,
    #[arg(long, value_enum, default_value_t = Measure::Time)]
    pub measure: Measure,
    /// A shell command that must pass on a build before that counts as a gain, such as your tests
    #[arg(long, value_name = "COMMAND")]
    pub verify: Option<OsString>,
    /// A shell command that runs the program on other input, to train profile-guided optimization
    #[arg(long, value_name = "COMMAND")]
    pub train: Option<OsString>,
    /// Measure this patch of your own, and no remedy
    #[arg(long, value_name = "FILE", conflicts_with_all = ["train", "skip"])]
    pub patch: Option<PathBuf>,
    /// Stop after this many minutes, with the best so far
    #[arg(long, value_name = "N", default_value = "10", value_parser = minutes)]
    pub minutes: Duration,
    /// Remedies not to try
    #[arg(long, value_enum, value_name = "NAME,...", value_delimiter = ',')]
    pub skip: Vec<Skipped>,
    /// Let the commands also write in this folder outside the project; may be repeated
    #[arg(long, value_name = "DIR")]
    pub allow_write: Vec<PathBuf>,
    /// Let the commands write anywhere, for a system that cannot confine them
    #[arg(long)]
    pub unconfined: bool,
    /// The program to measure, and its arguments
    #[arg(value_name = "WORKLOAD", required = true, trailing_var_arg = true)]
    pub workload: Vec<OsString>,
}

/// No clock can add more to the present, and no search needs it.
const MOST_MINUTES: f64 = 1e6;

fn minutes(text: &str) -> Result<Duration, &'static str> {
    let number = text.parse::<f64>().ok().filter(|number| *number > 0.0);
    let number = number.ok_or("give a number above 0, such as 30 or 0.5")?;
    Ok(Duration::from_secs_f64(60.0 * number.min(MOST_MINUTES)))
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Skipped {
    /// Profile-guided optimization
    Pgo,
    /// Link-time optimization
    Lto,
    /// Another allocator
    Allocator,
    /// The highest level of optimization
    O3,
    /// One codegen unit for each crate
    CodegenUnits,
    /// Direct calls within a shared library
    Interposition,
    /// Code for newer processors
    Cpu,
    /// All of those above
    Settings,
    /// What the findings suggest
    Edits,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Measure {
    /// Elapsed time, in interleaved rounds
    Time,
    /// Instructions run, as valgrind counts them
    Instructions,
}

#[derive(Args)]
pub struct CheckArgs {
    #[command(flatten)]
    pub shared: Shared,
    #[arg(long, value_enum, default_value_t = CheckFormat::Text)]
    pub format: CheckFormat,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Check only the routines of this name, and list their findings
    #[arg(long, value_name = "GLOB")]
    routine: Option<String>,
    /// The same for source files, by their path from the project
    #[arg(long, value_name = "GLOB")]
    file: Option<String>,
}

impl CheckArgs {
    pub fn focus(&self, project: &std::path::Path) -> anyhow::Result<Selector> {
        // A path that exists is taken as typed, from the working directory.
        let on_disk = self.file.as_ref().and_then(|file| dunce::canonicalize(file).ok());
        let file = on_disk
            .filter(|file| file != project)
            .map(|file| crate::support::paths::relative(&file, project))
            .or(self.file.clone());
        Ok(Selector {
            routine: self.routine.as_deref().map(Pattern::name),
            file: file.as_deref().map(Pattern::file).transpose()?,
            ..Selector::default()
        })
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum CheckFormat {
    /// For a terminal
    Text,
    /// For a pull request or a job summary
    Markdown,
    /// For GitHub Actions, which shows it on the lines of a pull request
    Github,
    /// For code scanning
    Sarif,
    /// For scripts
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ExportFormat {
    /// Inputs, sources, routines, findings and problems
    Json,
    /// Folded stacks, for other flame chart viewers
    Folded,
    /// The model in one small file, to merge or to compare with
    Snapshot,
    /// One module with its hints before the code, where engines read them
    Wasm,
}

#[derive(Args)]
pub struct Shared {
    /// Folders to crawl or files to read, or, but for `show`, one site as a folder or a zip [default: the config's `inputs`, else .]
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The config [default: perfsite.toml, else book.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A folder besides the project whose sources may be published; can be repeated
    #[arg(long, value_name = "DIR")]
    source_root: Vec<PathBuf>,
    /// Look under TO for sources that were compiled under FROM; can be repeated
    #[arg(long, value_name = "FROM=TO")]
    path_map: Vec<String>,
    /// An earlier build to compare with: its folder, its snapshot, or its site as a folder or a zip
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// A profile to rank by: perf.data, samply's JSON, callgrind's output, a .cpuprofile, Chrome's trace, `perf script` text, folded stacks, or a GPU's trace from PyTorch or Nsight Systems; can be repeated
    #[arg(long, value_name = "FILE")]
    profile: Vec<PathBuf>,
    /// The address where the site will be published
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The repository's address, for links to lines and commits
    #[arg(long, value_name = "URL")]
    repository_url: Option<String>,
    /// What the report and its history call this build, which makes it a release [default: the commit's tag]
    #[arg(long, value_name = "TEXT", value_parser = label)]
    label: Option<String>,
    /// Exit with status 1 if an input is damaged
    #[arg(long)]
    strict: bool,
    /// The number of threads [default: one for each core]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Print the time that each stage took
    #[arg(long)]
    pub timings: bool,
    /// Print only errors and damaged inputs
    #[arg(short, long)]
    pub quiet: bool,
}

fn label(text: &str) -> Result<String, &'static str> {
    const MOST_CHARS: usize = 100;
    let text = text.trim();
    let is_plain =
        (1..=MOST_CHARS).contains(&text.chars().count()) && !text.contains(char::is_control);
    is_plain.then(|| text.to_owned()).ok_or("use 1 to 100 characters, on one line")
}

impl Shared {
    pub fn overrides(&self, out: Option<PathBuf>) -> Overrides {
        Overrides {
            config: self.config.clone(),
            inputs: self.inputs.clone(),
            out,
            source_roots: self.source_root.clone(),
            path_map: self.path_map.clone(),
            profiles: self.profile.clone(),
            base_url: self.base_url.clone(),
            repository_url: self.repository_url.clone(),
            label: self.label.clone(),
            releases: None,
            is_newest: false,
            baseline: self.baseline.clone(),
            is_strict: self.strict,
        }
    }
}
