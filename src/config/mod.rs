//! The config file and the command line, combined into settings with absolute paths.

mod file;
mod launch;
mod selection;
mod strays;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use globset::{Glob, GlobSet, GlobSetBuilder};

pub use launch::StatedLaunch;
pub use selection::{Budget, Growth, Pattern, Selector, Traits};

use crate::support::{git, limits, paths, text, workspace};
use file::{File, PathMaps};

pub const DEFAULT_TITLE: &str = "Performance report";
const BASELINE_UNUSED: &str =
    "the config's baseline is not used, since other inputs are named; give it with --baseline";
/// In order of preference.
pub const FILE_NAMES: [&str; 2] = ["perfsite.toml", "book.toml"];

/// What the command line says. Its paths are relative to the working directory.
#[derive(Default)]
pub struct Overrides {
    pub config: Option<PathBuf>,
    pub inputs: Vec<PathBuf>,
    pub out: Option<PathBuf>,
    pub source_roots: Vec<PathBuf>,
    pub path_map: Vec<String>,
    pub base_url: Option<String>,
    pub repository_url: Option<String>,
    pub label: Option<String>,
    pub is_newest: bool,
    pub releases: Option<PathBuf>,
    pub profiles: Vec<PathBuf>,
    pub baseline: Option<PathBuf>,
    pub is_strict: bool,
}

#[derive(Clone)]
pub struct Settings {
    pub config: Option<PathBuf>,
    /// About the parts of the config that are ignored.
    pub warnings: Vec<String>,
    pub title: String,
    pub description: Option<String>,
    /// Paths in the report are relative to this folder, and its sources may be published.
    pub project: PathBuf,
    /// The config's folder, or else the working directory. Measurements are kept there.
    pub base: PathBuf,
    pub inputs: Vec<PathBuf>,
    /// They were given on the command line.
    pub has_named_inputs: bool,
    pub exclude: GlobSet,
    pub out: PathBuf,
    /// The roots that the user named; the project is not among them.
    pub source_roots: Vec<PathBuf>,
    pub path_map: Vec<PathMap>,
    pub base_url: Option<String>,
    pub repository_url: Option<String>,
    pub max_pages: usize,
    /// What the host allows a site.
    pub max_megabytes: u64,
    /// From `--label`.
    pub label: Option<String>,
    /// From `--newest`.
    pub is_newest: bool,
    /// A folder with a site for each release.
    pub releases: Option<PathBuf>,
    /// False with `--no-source`.
    pub with_source: bool,
    /// For `perfsite show`: only the functions that have this text in a record are wanted in full.
    pub focus: Option<String>,
    pub profiles: Vec<PathBuf>,
    pub baseline: Option<PathBuf>,
    pub budgets: Vec<Budget>,
    pub ignore: Vec<Selector>,
    pub launches: Vec<StatedLaunch>,
    pub is_strict: bool,
    /// These settings read an earlier build.
    pub is_baseline: bool,
    /// The config's `exclude` patterns. Unlike the field `exclude`, they do not cover the baseline.
    own_exclude: Vec<String>,
}

/// Replaces the start of a path in a record.
#[derive(Clone)]
pub struct PathMap {
    pub from: PathBuf,
    pub to: PathBuf,
}

impl Settings {
    pub fn load(flags: Overrides, working_dir: &Path) -> Result<Self> {
        Settings::with_inputs(flags, working_dir, existing)
    }

    /// For a project whose build has yet to make the folders that it names as inputs.
    pub fn before_building(flags: Overrides, working_dir: &Path) -> Result<Self> {
        Settings::with_inputs(flags, working_dir, |given, base, _| {
            Ok(given.iter().map(|path| paths::real(&base.join(path))).collect())
        })
    }

    fn with_inputs(
        flags: Overrides,
        working_dir: &Path,
        resolve: fn(&[PathBuf], &Path, &str) -> Result<Vec<PathBuf>>,
    ) -> Result<Self> {
        let working_dir = &paths::real(working_dir);
        let config = flags.config.map_or_else(|| file::find(working_dir), |it| Ok(Some(it)))?;
        let File { book, perfsite: table, budgets, ignore, launches, mut warnings } = match &config
        {
            Some(path) => file::read(&working_dir.join(path))
                .with_context(|| format!("cannot use the config {}", path.display()))?,
            None => File::default(),
        };
        let config = config.map(|path| working_dir.join(path));
        let config_dir = config.as_ref().and_then(|path| path.parent().map(paths::real));
        let base = config_dir.as_ref().unwrap_or(working_dir);

        let inputs = match (flags.inputs.is_empty(), table.inputs.is_empty()) {
            (false, _) => resolve(&flags.inputs, working_dir, "input")?,
            (true, false) => resolve(&table.inputs, base, "config's input")?,
            (true, true) => {
                let target = workspace::target_above(base)
                    .and_then(|target| resolve(&[target], base, "target folder").ok());
                [base.clone()].into_iter().chain(target.into_iter().flatten()).collect()
            }
        };
        let mut source_roots = existing(&flags.source_roots, working_dir, "source root")?;
        source_roots.extend(existing(&table.source_roots, base, "config's source root")?);

        let configured_maps = match table.path_map {
            PathMaps::List(list) => list,
            PathMaps::Table(table) => {
                table.iter().map(|(from, to)| format!("{from}={to}")).collect()
            }
        };
        let path_map = (flags.path_map.iter().map(|map| PathMap::parse(map, working_dir)))
            .chain(configured_maps.iter().map(|map| PathMap::parse(map, base)))
            .collect::<Result<_>>()?;

        let out = match flags.out {
            Some(out) => working_dir.join(out),
            None => base.join(table.out.unwrap_or_else(|| "site".into())),
        };
        let workspace = workspace::above(base).filter(|_| flags.inputs.is_empty());
        let project = config_dir
            .clone()
            .unwrap_or_else(|| project_of(&flags.inputs, workspace.unwrap_or(working_dir)));
        let own_inputs = table.inputs.iter().map(|input| paths::real(&base.join(input)));
        let own_inputs = own_inputs.chain(table.inputs.is_empty().then(|| base.clone()));
        let own_inputs: Vec<PathBuf> = own_inputs.collect();
        let earlier = table.baseline.as_ref().map(|path| paths::real(&base.join(path)));
        let is_own = |input: &PathBuf| {
            own_inputs.iter().any(|own| input.starts_with(own))
                && !earlier.as_ref().is_some_and(|earlier| input.starts_with(earlier))
        };
        let has_own_inputs = flags.inputs.is_empty() || inputs.iter().all(is_own);
        let baseline = match (&flags.baseline, has_own_inputs) {
            // The config's baseline is that of the config's inputs.
            (None, true) => existing(table.baseline.as_slice(), base, "config's baseline")?.pop(),
            (None, false) if table.baseline.is_some() => {
                warnings.push(BASELINE_UNUSED.to_owned());
                None
            }
            (named, _) => existing(named.as_slice(), working_dir, "baseline")?.pop(),
        };
        Ok(Settings {
            config: config.map(|path| paths::real(&path)),
            warnings,
            title: book
                .title
                .filter(|title| !title.is_empty())
                .unwrap_or_else(|| DEFAULT_TITLE.to_owned()),
            description: book.description,
            exclude: globs(&table.exclude, baseline.as_slice(), &project)?,
            own_exclude: table.exclude,
            project,
            base: base.clone(),
            inputs,
            has_named_inputs: !flags.inputs.is_empty(),
            baseline,
            budgets,
            ignore,
            launches,
            is_strict: flags.is_strict,
            is_baseline: false,
            with_source: true,
            focus: None,
            out: paths::real(&out),
            source_roots,
            path_map,
            base_url: web_address(flags.base_url.or(table.base_url), "base-url")?,
            repository_url: web_address(
                flags.repository_url.or(table.repository_url),
                "repository-url",
            )?,
            profiles: existing(&flags.profiles, working_dir, "profile")?,
            max_pages: table.max_pages.unwrap_or(limits::DEFAULT_MAX_PAGES),
            max_megabytes: table.max_megabytes.unwrap_or(limits::SITE_MEGABYTES),
            label: flags.label,
            is_newest: flags.is_newest,
            releases: existing(flags.releases.as_slice(), working_dir, "folder of releases")?.pop(),
        })
    }

    /// For reading the build that `perfsite try` made in a copy of the project.
    pub fn of_copy(&self, copy: PathBuf, profiles: Vec<PathBuf>) -> Settings {
        Settings {
            inputs: vec![copy.clone()],
            project: copy,
            profiles,
            path_map: Vec::new(),
            ..self.clone()
        }
    }

    /// For reading the records of an earlier build, which may lie in a checkout of its own.
    pub fn of_baseline(&self, path: &Path) -> Settings {
        let inputs = vec![path.to_owned()];
        let checkout = path
            .ancestors()
            .find(|folder| folder.join(".git").exists() && folder.parent().is_some());
        let project = match checkout {
            Some(checkout) if !self.project.starts_with(checkout) => checkout.to_owned(),
            _ if path.starts_with(&self.project) => self.project.clone(),
            _ => project_of(&inputs, path),
        };
        let exclude = globs(&self.own_exclude, &self.inputs, &project).unwrap_or_default();
        Settings {
            project,
            inputs,
            exclude,
            baseline: None,
            profiles: Vec::new(),
            warnings: Vec::new(),
            is_baseline: true,
            ..self.clone()
        }
    }
}

fn existing(given: &[PathBuf], base: &Path, role: &str) -> Result<Vec<PathBuf>> {
    let resolve = |path: &PathBuf| {
        dunce::canonicalize(base.join(path)).map_err(|error| {
            anyhow!("cannot open the {role} {}: {error}; check the path", path.display())
        })
    };
    given.iter().map(resolve).collect()
}

/// The project folder when there is no config file. Links in the inputs are not resolved first, so
/// a build folder that links to a scratch disk does not make that disk the project.
fn project_of(typed: &[PathBuf], working_dir: &Path) -> PathBuf {
    let inputs: Vec<PathBuf> =
        typed.iter().map(|input| paths::normalize(&working_dir.join(input))).collect();
    let first = inputs.first().map_or(working_dir, PathBuf::as_path);
    let holds_all = |folder: &&Path| inputs.iter().all(|input| input.starts_with(folder));
    let repository = git::checkout(first);
    let candidates = [repository, Some(working_dir).filter(holds_all), first.parent()];
    // The root of the disk is never a project: that would let a record publish any file.
    let mut candidates = candidates.into_iter().flatten().map(paths::real);
    candidates.find(|folder| folder.parent().is_some()).unwrap_or_else(|| paths::real(first))
}

/// The paths to skip: `patterns` and `other_build`. The latter is the baseline while the inputs are
/// crawled, and the inputs while the baseline is crawled.
fn globs(patterns: &[String], other_build: &[PathBuf], project: &Path) -> Result<GlobSet> {
    let mut set = GlobSetBuilder::new();
    for path in other_build {
        set.add(Glob::new(&globset::escape(&paths::relative(path, project)))?);
    }
    for pattern in patterns {
        let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
        set.add(Glob::new(pattern).context("cannot use the config's `exclude`")?);
    }
    Ok(set.build()?)
}

fn web_address(url: Option<String>, key: &str) -> Result<Option<String>> {
    match url {
        Some(url) if !["https://", "http://", "/"].iter().any(|start| url.starts_with(start)) => {
            bail!("{key} `{}` is not a web address; start it with https://", without_login(&url))
        }
        url => Ok(url.map(|url| without_login(url.trim_end_matches('/')))),
    }
}

/// The address to clone from often has a token, which every page would publish.
fn without_login(url: &str) -> String {
    // A password may hold a slash, and is then told from a port by what else it holds.
    let login = text::pattern(r"^([^/]*//)(?:[^/]*@|[^/:\[]*:\d*[^\d/][^@]*@)");
    login.replace(url, "$1").into_owned()
}

impl PathMap {
    fn parse(map: &str, base: &Path) -> Result<Self> {
        let Some((from, to)) = map.split_once('=') else {
            bail!("the path map `{map}` has no `=`; write FROM=TO, such as /ci/work=.");
        };
        let from = paths::normalize(Path::new(&from.replace('\\', "/")));
        Ok(PathMap { from, to: paths::real(&base.join(to)) })
    }
}
