//! The stages that every command starts with: discover, read, analyze and compare.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use rayon::prelude::*;
use ustr::Ustr;

use super::terminal::Terminal;
use super::{builds, measurements};
use crate::analyze::summary::Build;
use crate::analyze::{self, Baseline, Options, Report};
use crate::config::Settings;
use crate::discover::{self, Candidate, Locator, NameMatch};
use crate::model::{
    Availability, Builder, ManifestEntry, Model, Problem, ProblemKind, Routine, Run, Source,
};
use crate::read::{self, profile::WasmMatch};
use crate::stored::baseline::{self, Published};
use crate::stored::{manifest, snapshot, trials};
use crate::support::{git, paths, reads};

pub type Sources = BTreeMap<Ustr, Source>;

/// What the inputs hold.
pub struct Inputs {
    pub builder: Builder,
    pub sources: Sources,
    /// What the snapshots say that they are of, if there is no other input.
    pub stored_build: Option<Build>,
    /// The files that `perfsite try` wrote, which have not been read.
    trials: Vec<PathBuf>,
}

impl Inputs {
    /// The build that they are of, given the one that is checked out. Sources that do not fit it are withheld.
    pub fn settle_build(&mut self, here: Build, settings: &Settings, terminal: &Terminal) -> Build {
        if let Some(stored) = &self.stored_build {
            builds::withhold_changed_sources(
                &here,
                stored,
                &mut self.sources,
                &settings.project,
                terminal,
            );
        }
        builds::choose(here, self.stored_build.take(), settings)
    }
}

pub fn inputs(settings: &Settings, terminal: &Terminal) -> Result<Inputs> {
    refuse_a_site(settings)?;
    settings.warnings.iter().for_each(|warning| terminal.warn(warning));
    let named = (!settings.profiles.is_empty()).then(|| {
        terminal.stage("Reading the profile", None);
        read::profile::read(&settings.profiles)
    });
    let mut named = named.transpose()?;
    let traces = named.as_mut().map(|it| std::mem::take(&mut it.traces)).unwrap_or_default();
    let named = named.filter(|profile| profile.stacks.total().weight > 0.0);
    terminal.stage("Looking for records", None);
    let (candidates, problems) = discover::crawl(settings, |path| {
        read::match_name(path).or(trials::has_name(path).then_some(NameMatch::Possible))
    });
    let candidates = read::without_host_code(candidates);
    let (trials, candidates): (Vec<_>, Vec<_>) =
        candidates.into_iter().partition(|file| trials::has_name(&file.disk));
    let (snapshots, candidates): (Vec<_>, Vec<_>) =
        candidates.into_iter().partition(snapshot::is_snapshot);

    terminal.stage("Reading", Some(candidates.iter().map(|candidate| candidate.bytes).sum()));
    let mut builder = Builder::default();
    let collected = manifests(settings, &candidates, &mut builder);
    let locator = Locator::new(settings, &collected);
    problems.into_iter().for_each(|problem| builder.add_problem(problem));
    let stored = snapshot::read_all(&snapshots)?;
    let advance = |bytes| terminal.advance(bytes);
    let ((), measured) = rayon::join(
        || read::all(&candidates, &collected, &locator, &mut builder, &advance),
        || named.is_none().then(|| measurements::find(settings)),
    );
    let (measured, problems) = measured.unwrap_or_default();
    problems.into_iter().for_each(|problem| builder.add_problem(problem));

    builder.add_model(stored.model);
    read::profile::add_traces(traces, &locator, &mut builder);
    let in_wasm = named.as_ref().map(|profile| WasmMatch::find(profile, &candidates));
    if let Some(profile) = named.or(measured) {
        terminal.stage("Reading binaries", None);
        read::profile::resolve(
            profile,
            in_wasm.unwrap_or_default(),
            settings,
            &locator,
            &mut builder,
        );
    }

    let mut sources = locator.into_sources();
    for source in locate_again(&stored.sources, settings) {
        sources.entry(source.path).or_insert(source);
    }
    discover::note_reads(settings, &candidates, &builder, sources.values());
    let stored_build = stored.build.filter(|_| candidates.is_empty());
    let trials = trials.into_iter().map(|file| file.disk).collect();
    Ok(Inputs { builder, sources, stored_build, trials })
}

/// The entries of each manifest that lies in the project's root, the working directory or any folder
/// above a record file.
fn manifests(
    settings: &Settings,
    files: &[Candidate],
    builder: &mut Builder,
) -> Vec<ManifestEntry> {
    let records = files.iter().filter(|file| file.has_record_name);
    let folders = records.filter_map(|file| file.disk.parent()).dedup().flat_map(Path::ancestors);
    let here = std::env::current_dir().map(|here| paths::real(&here)).ok();
    let folders = folders.chain([settings.project.as_path()]).chain(here.as_deref()).unique();
    let mut entries = Vec::new();
    for file in folders.map(|folder| folder.join(manifest::FILE_NAME)).filter(|it| it.is_file()) {
        reads::note(&file);
        match manifest::read(&file) {
            Ok(listed) => entries.extend(listed),
            Err(fault) => {
                let path = discover::public_path(&file, &settings.project).into();
                builder.add_problem(Problem::new(path, ProblemKind::Damaged, fault.reason()));
            }
        }
    }
    entries
}

fn add_trials(mut files: Vec<PathBuf>, settings: &Settings, model: &mut Model) {
    // `try` writes in the project's root, which the config's inputs or the working directory may not hold.
    let own = settings.project.join(trials::FILE_NAME);
    let is_wanted = !settings.has_named_inputs && !settings.exclude.is_match(trials::FILE_NAME);
    if is_wanted && own.is_file() && !files.iter().any(|it| paths::real(it) == paths::real(&own)) {
        reads::note(&own);
        files.push(own);
    }
    for file in &files {
        match trials::read(file, &settings.project) {
            Ok((input, trials)) => {
                model.inputs.push(input);
                model.trials.notes.extend(trials.notes);
                model.trials.list.extend(trials.list);
            }
            Err(problem) => model.problems.push(problem),
        }
    }
}

/// A snapshot has no source text, so its sources are looked for here, under this run's roots.
fn locate_again(stored: &[(Ustr, bool)], settings: &Settings) -> Vec<Source> {
    let locator = Locator::new(settings, &[]);
    let origin = locator.origin(&settings.project.join("snapshot"));
    let resolved: Vec<Ustr> = stored.iter().map(|(path, _)| origin.resolve(*path)).collect();
    let found = locator.into_sources();
    let missing = || Availability::Missing { looked_in: Vec::new(), path_map: None };
    let sources = stored.iter().zip(resolved).map(|(&(path, library), resolved)| {
        let availability =
            found.get(&resolved).map_or_else(missing, |source| source.availability.clone());
        Source { path, availability, library }
    });
    sources.collect()
}

/// `None` if there is nothing to report, which the terminal has then said.
pub fn report(settings: &Settings, terminal: &Terminal) -> Result<Option<Report>> {
    analyze::check_rule_names(settings)?;

    let earlier = settings.baseline.as_deref().map(|path| {
        earlier(path, settings, terminal)
            .with_context(|| format!("cannot use the baseline {}", path.display()))
    });
    match site_named(settings) {
        Some(site) => published(site, earlier.transpose()?, settings, terminal).map(Some),
        None => report_against(earlier.transpose()?, settings, terminal),
    }
}

/// The only input, if that is a site, its zip or its baseline data.
fn site_named(settings: &Settings) -> Option<&Path> {
    let input = settings.inputs.iter().exactly_one().ok()?;
    baseline::is_site(input).then_some(input)
}

/// For a command that needs more of a build than its site keeps.
pub fn refuse_a_site(settings: &Settings) -> Result<()> {
    match site_named(settings) {
        Some(site) => bail!(
            "{} is a published report, which keeps no records; name the build's own folder",
            site.display()
        ),
        None => Ok(()),
    }
}

fn published(
    site: &Path,
    earlier: Option<Baseline>,
    settings: &Settings,
    terminal: &Terminal,
) -> Result<Report> {
    settings.warnings.iter().for_each(|warning| terminal.warn(warning));
    ensure!(
        settings.profiles.is_empty(),
        "a profile cannot be added to a published report; name the build's own folder, or leave --profile out"
    );
    terminal.stage("Reading the report", None);
    let read = baseline::read(site)
        .and_then(|data| data.context("it changed while it was read; try again"));
    let Published { mut summary, mut history } =
        read.with_context(|| format!("cannot use the report {}", site.display()))?;
    if settings.label.is_some() {
        summary.build = Build { label: settings.label.clone(), is_release: true, ..summary.build };
        history.iter_mut().for_each(|it| it.entries[it.own.entry].build = summary.build.clone());
    }
    let earlier = earlier
        .map(|earlier| builds::place(&summary.build, earlier, &settings.base, settings.is_newest));
    let report = analyze::published::report(summary, history, earlier, settings.ignore.clone());
    terminal.problems(&report.problems);
    Ok(report)
}

/// The same, with a baseline that has been read already.
pub fn report_against(
    baseline: Option<Baseline>,
    settings: &Settings,
    terminal: &Terminal,
) -> Result<Option<Report>> {
    let describe = || builds::describe(&settings.project, settings.label.as_deref());
    let (inputs, build) = rayon::join(|| inputs(settings, terminal), describe);
    let mut inputs = inputs?;
    let build = inputs.settle_build(build, settings, terminal);
    let Inputs { builder, sources, trials, .. } = inputs;
    let mut model = builder.finish();
    add_trials(trials, settings, &mut model);
    if !settings.with_source {
        model.routines.par_iter_mut().for_each(Routine::withhold_literals);
        model.runs.iter_mut().for_each(Run::withhold_literals);
        model.trials.withhold_source();
    }

    terminal.stage("Analyzing", None);
    let baseline = baseline
        .map(|baseline| builds::place(&build, baseline, &settings.project, settings.is_newest));
    let (ignore, may_be_compared) = (settings.ignore.clone(), settings.focus.is_none());
    let launches = settings.launches.clone();
    let options = Options { ignore, launches, build, baseline, may_be_compared };
    let report = analyze::run(model, sources, options);
    report.gpu_time.unused_statements.iter().for_each(|warning| terminal.warn(warning));
    terminal.problems(&report.problems);
    if report.is_empty() {
        terminal.nothing_found(settings, &report.inputs);
        return Ok(None);
    }
    if !settings.profiles.is_empty() || !report.workloads().is_empty() {
        terminal.profile(&report);
    }
    Ok(Some(report))
}

/// The baseline, and the damage in it, which could make an old finding look new.
fn earlier(path: &Path, settings: &Settings, terminal: &Terminal) -> Result<Baseline> {
    terminal.stage("Reading the baseline", None);
    if let Some(Published { summary, history }) = baseline::read(path)? {
        return Ok(Baseline::new(summary.into(), history));
    }
    // A snapshot of a release with other rules is analyzed again, with whatever sources are at hand.
    let stored = snapshot::summary(path).filter(|it| it.rules == analyze::rules::revisions());
    let (problems, summary) = match stored {
        Some(summary) => (damage_in(&summary.problems), summary.into()),
        None => {
            let report = report_of_baseline(path, settings)?;
            (damage_in(&report.problems), report.summary.clone())
        }
    };
    Ok(Baseline { problems, ..Baseline::new(summary, None) })
}

fn damage_in(problems: &[Problem]) -> Vec<Problem> {
    let serious = problems.iter().filter(|problem| problem.kind.is_serious());
    let of_baseline = |problem: &Problem| Problem {
        reason: format!("in the baseline: {}", problem.reason),
        ..problem.clone()
    };
    serious.map(of_baseline).collect()
}

fn report_of_baseline(path: &Path, settings: &Settings) -> Result<Report> {
    let own = settings.of_baseline(path);
    let Inputs { builder, sources, stored_build, .. } = inputs(&own, &Terminal::new(true))?;
    // A folder in this build's checkout may be of any earlier commit.
    let has_its_checkout =
        path.is_dir() && git::checkout(&own.project) != git::checkout(&settings.project);
    let of_checkout = || has_its_checkout.then(|| builds::describe(&own.project, None));
    let build = stored_build.or_else(of_checkout).unwrap_or_default();

    let report = for_comparing(builder, sources, build, settings);
    if report.is_empty() {
        bail!(
            "it holds no records; name a build folder, a snapshot, or a site as a folder or a zip"
        );
    }
    Ok(report)
}

/// The report of a build that serves only as a baseline.
pub fn for_comparing(
    builder: Builder,
    sources: Sources,
    build: Build,
    settings: &Settings,
) -> Report {
    let launches = settings.launches.clone();
    let options = Options { build, launches, may_be_compared: true, ..Options::default() };
    analyze::run(builder.finish(), sources, options)
}
