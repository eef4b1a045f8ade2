//! The command line. Scripts depend on these names.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::config::Overrides;

/// Turns optimization records, WebAssembly hints and Julia dispatch logs into a static site
/// that says what to fix first, and why.
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write the site
    Build {
        #[command(flatten)]
        shared: Shared,
        /// The site's folder, which is replaced whole [default: the config's `out`, else site]
        #[arg(short, long, value_name = "DIR")]
        out: Option<PathBuf>,
        /// Leave all source text out of the site
        #[arg(long)]
        no_source: bool,
    },
    /// Write the report for other programs
    Export {
        #[command(flatten)]
        shared: Shared,
        #[arg(long, value_enum, default_value_t = ExportFormat::Json)]
        format: ExportFormat,
        /// Write to this file instead of standard output
        #[arg(short, long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Write book.toml and content/ in this folder, overwriting nothing
    Init(super::init::Extras),
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ExportFormat {
    /// Inputs, sources, routines, findings and problems
    Json,
    /// Folded stacks, for other flame chart viewers
    Folded,
}

#[derive(Args)]
pub struct Shared {
    /// Folders to crawl, or files to read [default: the config's `inputs`, else .]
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
    /// Folded stacks or `perf script` text, to rank by where time goes; can be repeated
    #[arg(long, value_name = "FILE")]
    profile: Vec<PathBuf>,
    /// The address where the site will be published
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Exit with status 1 if an input is damaged
    #[arg(long)]
    pub strict: bool,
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
        }
    }
}
