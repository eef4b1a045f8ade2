//! The commands, each a short list of stages, and their exit status.

mod args;
mod builds;
#[cfg(any(target_os = "linux", target_os = "macos"))]
mod collect;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
mod hinting;
mod init;
mod load;
mod measurements;
mod named;
mod pages;
#[cfg(any(target_os = "linux", target_os = "macos"))]
mod running;
mod save;
mod terminal;
#[cfg(any(target_os = "linux", target_os = "macos"))]
mod trying;

use std::cell::LazyCell;
use std::mem::ManuallyDrop;
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::{CommandFactory, Parser};

use crate::analyze::check::Check;
use crate::config::Settings;
use crate::model::{Builder, Problem};
use crate::stored::snapshot;
use crate::support::paths;
use crate::{analyze, export, site};
use args::{BuildArgs, CheckArgs, CheckFormat, Cli, Command, ExportFormat, Shared};
use terminal::Terminal;

/// Demanglers recurse, up to a few hundred bytes of stack for each byte of a symbol.
const THREAD_STACK_BYTES: usize = 64 << 20;

/// The exit status.
#[derive(Clone, Copy)]
enum Status {
    Done = 0,
    Failed = 1,
    CouldNotRun = 2,
}

/// Runs `perfsite` with the process's arguments.
pub fn run() -> ExitCode {
    dispatch().unwrap_or_else(|error| {
        terminal::error(&error);
        ExitCode::from(Status::CouldNotRun as u8)
    })
}

fn dispatch() -> Result<ExitCode> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    if let Some(status) = crate::measure::launch()? {
        return Ok(crate::collect::exit_like(status));
    }
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    if let Some(status) = crate::collect::stand_in()? {
        return Ok(crate::collect::exit_like(status));
    }
    let command = Cli::parse().command;
    let here = std::env::current_dir().context("cannot open the working directory")?;
    let status = match command {
        #[cfg(any(target_os = "linux", target_os = "macos"))]
        Command::Collect { command } => return collect::run(&command, &here),
        #[cfg(any(target_os = "linux", target_os = "macos"))]
        Command::Try(args) => {
            return threads(None)?.install(|| trying::run(&args, &here, &Terminal::new(false)));
        }
        #[cfg(any(target_os = "linux", target_os = "macos"))]
        Command::Run(args) => {
            // A mistake in the flags must not cost a measurement.
            let flags = args.site.overrides();
            let settings = Settings::before_building(flags, &here)?;
            let terminal = Terminal::new(args.site.shared.quiet);
            terminal.announce_waits();
            check_destination(&args.site, &settings)?;
            running::measure(&args, &settings, &here, &terminal)?;
            terminal.clear();
            write_site(&args.site, &here)
        }
        #[cfg(not(any(target_os = "linux", target_os = "macos")))]
        Command::Collect { .. } | Command::Try(_) | Command::Run(_) => {
            bail!("collect, run and try need Linux or macOS; see `perfsite init --help`")
        }
        Command::Build(args) => write_site(&args, &here),
        Command::Show { place, shared } => {
            let mut settings = Settings::load(shared.overrides(None), &here)?;
            // A comparison needs all of both builds.
            settings.focus =
                export::show::text_in_records(&place).filter(|_| settings.baseline.is_none());
            on_threads(&shared, |terminal| show(&place, &settings, terminal))
        }
        Command::Check(args) => {
            let settings = Settings::load(args.shared.overrides(None), &here)?;
            on_threads(&args.shared, |terminal| check(&args, &settings, terminal))
        }
        Command::Export { shared, format, out, priorities } => {
            let is_wasm = matches!(format, ExportFormat::Wasm);
            anyhow::ensure!(is_wasm || !priorities, "--priorities needs --format wasm");
            let settings = Settings::load(shared.overrides(None), &here)?;
            on_threads(&shared, |terminal| match format {
                ExportFormat::Snapshot => export_snapshot(out.as_deref(), &settings, terminal),
                ExportFormat::Wasm => hinting::run(out.as_deref(), priorities, &settings, terminal)
                    .map(|()| Status::Done),
                format => export(format, out.as_deref(), &settings, terminal),
            })
        }
        Command::Init(extras) => init::run(&here, &extras).map(|()| Status::Done),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "perfsite", &mut script);
            save::to_stream_or_file(None, |out| out.write_all(&script)).map(|()| Status::Done)
        }
    };
    status.map(|status| ExitCode::from(status as u8))
}

fn threads(jobs: Option<NonZeroUsize>) -> Result<rayon::ThreadPool> {
    let threads = rayon::ThreadPoolBuilder::new().num_threads(jobs.map_or(0, usize::from));
    threads.stack_size(THREAD_STACK_BYTES).build().context("cannot start the threads; lower -j")
}

fn on_threads(
    shared: &Shared,
    command: impl FnOnce(&Terminal) -> Result<Status> + Send,
) -> Result<Status> {
    let threads = threads(shared.jobs)?;
    let terminal = Terminal::new(shared.quiet);
    terminal.announce_waits();
    let status = threads.install(|| command(&terminal))?;
    if shared.timings {
        terminal.timings();
    }
    Ok(status)
}

/// The report is a million small allocations, which the end of the process frees much faster.
fn load_without_freeing(
    settings: &Settings,
    terminal: &Terminal,
) -> Result<Option<ManuallyDrop<analyze::Report>>> {
    Ok(load::report(settings, terminal)?.map(ManuallyDrop::new))
}

fn status(problems: &[Problem], settings: &Settings) -> Status {
    if settings.is_strict && problems.iter().any(|problem| problem.kind.is_serious()) {
        Status::Failed
    } else {
        Status::Done
    }
}

fn write_site(args: &BuildArgs, here: &Path) -> Result<Status> {
    let mut settings = Settings::load(args.overrides(), here)?;
    settings.with_source = !args.no_source;
    builds::continue_from_latest(&mut settings);
    on_threads(&args.shared, |terminal| build(args, &settings, terminal))
}

fn check_destination(args: &BuildArgs, settings: &Settings) -> Result<()> {
    site::check_output(settings)?;
    // Without -o, `--baseline site` means the last build, which the new one is there to replace.
    if args.out.is_some()
        && settings.baseline.as_ref().is_some_and(|baseline| baseline.starts_with(&settings.out))
    {
        bail!(
            "{} holds the baseline; choose another folder with -o, or to replace it at each build, name it as `out` in the config",
            settings.out.display()
        );
    }
    if let Some(zip) = &args.zip
        && paths::real(&std::path::absolute(zip)?).starts_with(&settings.out)
    {
        bail!("{} is inside the site; choose another file with --zip", zip.display());
    }
    Ok(())
}

fn build(args: &BuildArgs, settings: &Settings, terminal: &Terminal) -> Result<Status> {
    check_destination(args, settings)?;
    let date = if args.zip.is_some() { site::archive::date(&settings.project)? } else { None };
    let Some(report) = load_without_freeing(settings, terminal)? else {
        return Ok(Status::CouldNotRun);
    };
    args.zip.iter().try_for_each(|zip| save::check_is_free(zip, "--zip"))?;
    if let Some((copy, is_readable)) = builds::keep_replaced_history(&report, settings)? {
        let copy = terminal::typed(&copy);
        let advice = match is_readable {
            true => format!("to continue it, add --baseline {copy}"),
            false => "this perfsite cannot read it".to_owned(),
        };
        terminal.warn(&format!("the new site does not continue the history of the one that it replaces, so that is kept as {copy}; {advice}"));
    }
    terminal.stage("Writing pages", None);
    let written = site::write(&report, settings)?;
    if let Some(zip) = &args.zip {
        terminal.stage("Writing the zip", None);
        save::to_file(zip, "--zip", |out| site::archive::write(&settings.out, date, out))?;
        if date.is_none() {
            terminal.undated_zip();
        }
    }
    terminal.problems(&written.problems);
    written
        .size
        .warnings(settings.max_megabytes)
        .chain(written.warnings.clone())
        .for_each(|warning| terminal.warn(&warning));
    if settings.with_source {
        terminal.absent_sources(&report, settings);
    }
    terminal.summary(&report, &written, settings);
    if args.open
        && let Err(error) = opener::open_browser(settings.out.join("index.html"))
    {
        terminal.warn(&format!(
            "cannot open a browser: {error}; open the page yourself, or set BROWSER"
        ));
    }
    Ok(status(&[&report.problems[..], &written.problems].concat(), settings))
}

fn show(place: &str, settings: &Settings, terminal: &Terminal) -> Result<Status> {
    load::refuse_a_site(settings)?;
    let Some(report) = load_without_freeing(settings, terminal)? else {
        return Ok(Status::CouldNotRun);
    };
    terminal.clear();
    let lines = export::show::lines(place, &report, settings)?;
    save::to_stream_or_file(None, |out| lines.iter().try_for_each(|line| writeln!(out, "{line}")))?;
    Ok(status(&report.problems, settings))
}

fn check(args: &CheckArgs, settings: &Settings, terminal: &Terminal) -> Result<Status> {
    let focus = args.focus(&settings.project)?;
    let Some(report) = load_without_freeing(settings, terminal)? else {
        if settings.baseline.is_none() {
            return Ok(Status::CouldNotRun);
        }
        terminal.tell("error: nothing could be compared with the baseline, so the check fails; a build without optimization may write no records");
        return Ok(Status::Failed);
    };
    named::check_all_were_read(&report, settings)?;
    terminal.stage("Checking", None);
    let check = Check::run(&report, settings, &focus)?;
    terminal.clear();
    let base_url = settings.base_url.as_deref();
    save::to_stream_or_file(args.out.as_deref(), |out| match args.format {
        CheckFormat::Text => export::check::text::write(&check, !focus.is_open(), out),
        CheckFormat::Json => export::check::json::write(&check, out),
        CheckFormat::Markdown => {
            let urls = base_url.map(|_| site::Urls::new(&report, settings.max_pages));
            let links = base_url
                .zip(urls.as_ref())
                .map(|(base_url, pages)| export::check::markdown::Links { base_url, pages });
            export::check::markdown::write(&check, links.as_ref(), out)
        }
        CheckFormat::Github => export::check::github::write(&check, settings, out),
        CheckFormat::Sarif => export::check::sarif::write(&check, settings, out),
    })?;
    if !check.passed() {
        return Ok(Status::Failed);
    }
    let status = status(&report.problems, settings);
    if matches!(status, Status::Failed) {
        terminal.tell("error: no finding fails the check, but --strict does, for the damaged or stale input above");
    }
    Ok(status)
}

fn export(
    format: ExportFormat,
    file: Option<&Path>,
    settings: &Settings,
    terminal: &Terminal,
) -> Result<Status> {
    if matches!(format, ExportFormat::Folded) {
        load::refuse_a_site(settings)?;
    }
    let Some(report) = load_without_freeing(settings, terminal)? else {
        return Ok(Status::CouldNotRun);
    };
    if file.and_then(Path::extension).is_some_and(|ending| ending == "wasm") {
        terminal.warn("this writes a report and not a module; add --format wasm");
    }
    terminal.absent_sources(&report, settings);
    terminal.stage("Exporting", None);
    terminal.clear();
    save::to_stream_or_file(file, |out| match format {
        ExportFormat::Folded => {
            let urls = LazyCell::new(|| site::Urls::new(&report, usize::MAX));
            export::folded::write(&report, &|id| urls.routine(id).is_some(), out)
        }
        _ => export::json::write(&report, &site::Urls::new(&report, settings.max_pages), out),
    })?;
    Ok(status(&report.problems, settings))
}

fn export_snapshot(
    file: Option<&Path>,
    settings: &Settings,
    terminal: &Terminal,
) -> Result<Status> {
    if file.is_none() && std::io::IsTerminal::is_terminal(&std::io::stdout()) {
        bail!("a snapshot is not text; name a file with -o");
    }
    let here = builds::describe(&settings.project, settings.label.as_deref());
    let mut inputs = load::inputs(settings, terminal)?;
    // A snapshot shows no source, so there is nothing to warn of.
    let build = inputs.settle_build(here, settings, &Terminal::new(true));
    let load::Inputs { builder, sources, .. } = inputs;
    let model = builder.pause();
    terminal.problems(&model.problems);
    if model.is_empty() {
        terminal.nothing_found(settings, &model.inputs);
        return Ok(Status::CouldNotRun);
    }
    terminal.stage("Exporting", None);
    let status = status(&model.problems, settings);
    let mut draft = snapshot::Draft::of(&model, &sources, build.clone());
    // Without any source, the job that compares with it can analyze it at least as well.
    if sources.values().any(|source| !source.library && source.availability.found().is_some()) {
        let mut builder = Builder::default();
        builder.add_model(model);
        draft.add_summary(&load::for_comparing(builder, sources, build, settings).summary)?;
    }
    terminal.clear();
    save::to_stream_or_file(file, |out| draft.write(out))?;
    Ok(status)
}
