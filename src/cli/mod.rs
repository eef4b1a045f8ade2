//! The commands, each a short list of stages, and their exit status.

mod args;
mod init;
mod terminal;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::mem::ManuallyDrop;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Parser;

use crate::analyze::{self, Report};
use crate::config::Settings;
use crate::discover::{self, Locator};
use crate::model::{Builder, ProblemKind};
use crate::{export, paths, read, site};
use args::{Cli, Command, ExportFormat, Shared};
use terminal::Terminal;

const FAILED_CHECK: u8 = 1;
const COULD_NOT_RUN: u8 = 2;
/// Demanglers recurse, up to a few hundred bytes of stack for each byte of a symbol.
const THREAD_STACK_BYTES: usize = 64 << 20;

/// Runs `perfsite` with the process's arguments.
pub fn run() -> ExitCode {
    let outcome =
        std::env::current_dir().context("cannot open the working directory").and_then(|here| {
            match Cli::parse().command {
                Command::Build { shared, out, no_source } => {
                    let settings = Settings::load(shared.overrides(out), &here)?;
                    on_threads(&shared, |terminal| build(&settings, !no_source, terminal))
                }
                Command::Export { shared, format, out } => {
                    let settings = Settings::load(shared.overrides(None), &here)?;
                    on_threads(&shared, |terminal| {
                        export(&settings, format, out.as_deref(), terminal)
                    })
                }
                Command::Init(extras) => init::run(&here, &extras).map(|()| ExitCode::SUCCESS),
            }
        });
    outcome.unwrap_or_else(|error| {
        terminal::error(&error);
        ExitCode::from(COULD_NOT_RUN)
    })
}

/// `None` is a run that found nothing to report.
fn on_threads(
    shared: &Shared,
    command: impl FnOnce(&Terminal) -> Result<Option<Report>> + Send,
) -> Result<ExitCode> {
    let threads = rayon::ThreadPoolBuilder::new().num_threads(shared.jobs.map_or(0, usize::from));
    let threads = threads
        .stack_size(THREAD_STACK_BYTES)
        .build()
        .context("cannot start the threads; lower -j")?;
    let terminal = Terminal::new(shared.quiet);
    // The process is about to end, which frees a million small allocations at once.
    let report = ManuallyDrop::new(threads.install(|| command(&terminal))?);
    if shared.timings {
        terminal.timings();
    }
    let Some(report) = &*report else { return Ok(ExitCode::from(COULD_NOT_RUN)) };
    let is_damaged = report.problems.iter().any(|problem| problem.kind == ProblemKind::Damaged);
    Ok(if shared.strict && is_damaged { ExitCode::from(FAILED_CHECK) } else { ExitCode::SUCCESS })
}

fn load(settings: &Settings, terminal: &Terminal) -> Result<Option<Report>> {
    let profile = read::profile::read(&settings.profiles)?;
    terminal.stage("Looking for records", None);
    let (candidates, problems) = discover::crawl(settings);

    terminal.stage("Reading", Some(candidates.iter().map(|candidate| candidate.bytes).sum()));
    let locator = Locator::new(settings);
    let mut builder = Builder::default();
    problems.into_iter().for_each(|problem| builder.add_problem(problem));
    read::all(&candidates, &locator, &mut builder, &|bytes| terminal.advance(bytes));

    terminal.stage("Analyzing", None);
    let report = analyze::run(builder.finish(), locator.into_sources(), profile);
    terminal.problems(&report.problems);
    if report.is_empty() {
        terminal.nothing_found(settings, &report);
        return Ok(None);
    }
    terminal.profile(&report);
    Ok(Some(report))
}

fn build(settings: &Settings, with_source: bool, terminal: &Terminal) -> Result<Option<Report>> {
    site::check_output(settings)?;
    let Some(report) = load(settings, terminal)? else { return Ok(None) };
    terminal.stage("Writing pages", None);
    let written = site::write(&report, settings, with_source)?;
    terminal.problems(&written.problems);
    if with_source {
        terminal.absent_sources(&report, settings);
    }
    terminal.summary(&report, &written, settings);
    Ok(Some(report))
}

fn export(
    settings: &Settings,
    format: ExportFormat,
    file: Option<&Path>,
    terminal: &Terminal,
) -> Result<Option<Report>> {
    let Some(report) = load(settings, terminal)? else { return Ok(None) };
    terminal.absent_sources(&report, settings);
    terminal.stage("Exporting", None);
    terminal.clear();
    let write = |out: &mut dyn Write| {
        let mut out = BufWriter::new(out);
        match format {
            ExportFormat::Json => export::json::write(
                &report,
                &site::Urls::new(&report, settings.max_pages),
                &mut out,
            ),
            ExportFormat::Folded => export::folded::write(&report, &mut out),
        }?;
        out.flush()
    };
    match file.filter(|file| *file != Path::new("-")) {
        Some(file) => {
            let real = paths::real(&std::path::absolute(file)?);
            if report
                .inputs
                .iter()
                .any(|input| paths::real(&settings.project.join(input.path.as_str())) == real)
            {
                bail!("{} is an input; choose another file with -o", file.display());
            }
            let outcome = File::create(file).and_then(|mut file| write(&mut file));
            outcome.with_context(|| format!("cannot write {}", file.display()))?;
        }
        None => match write(&mut io::stdout().lock()) {
            // The reader, such as `head`, has all that it wants.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
            outcome => outcome.context("cannot write to standard output")?,
        },
    }
    Ok(Some(report))
}
