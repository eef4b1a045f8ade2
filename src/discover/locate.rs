//! From the path in a record to a file on disk, and whether its text may be published.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use super::compile_commands::CompileCommands;
use super::crates::{self, Dependencies};
use super::moved::{self, Moved};
use super::private::{PrivateFolders, public_path};
use crate::config::Settings;
use crate::model::{Availability, ManifestEntry, Source};
use crate::source::{self, SourceFile};
use crate::support::{limits, paths, reads, text};

/// Toolchains and package stores, by how their paths start.
const LIBRARY_STARTS: [&str; 21] = [
    "/usr/include/",
    "/usr/lib",
    "/usr/share/",
    "/usr/local/include/",
    "/usr/local/lib",
    "/usr/local/cuda",
    "/opt/rocm",
    "/opt/intel/",
    "/opt/nvidia/",
    "/opt/homebrew/",
    "/nix/store/",
    "/Library/",
    "/Applications/",
    "/rustc/",
    "/rust/deps/",
    "library/core/",
    "library/alloc/",
    "library/std/",
    "library/stdarch/",
    "library/panic_",
    "library/unwind/",
];
/// Toolchains and package stores, by a part anywhere in their paths.
const LIBRARY_PARTS: [&str; 12] = [
    "/.cargo/",
    "/.rustup/",
    "/registry/src/index.",
    "/.julia/packages/",
    "/stdlib/v1.",
    "/include/c++/",
    "/lib/clang/",
    // What nvcc writes to launch the kernels.
    ".cudafe1.",
    "/_deps/",
    "/Program Files",
    "/site-packages/",
    // AssemblyScript's standard library and packages.
    "/~lib/",
];

pub struct Locator<'s> {
    settings: &'s Settings,
    private: PrivateFolders,
    /// The compiler's working directory for each record file that a manifest lists.
    directories: HashMap<&'static Path, Ustr>,
    moved: Vec<Moved>,
    databases: Mutex<HashMap<PathBuf, Arc<CompileCommands>>>,
    lock_files: Mutex<HashMap<PathBuf, Option<Dependencies>>>,
    /// Paths in the report, by the folders searched and the path in the record.
    resolved: Mutex<HashMap<(Ustr, Ustr), Ustr>>,
    sources: Mutex<BTreeMap<Ustr, Source>>,
    texts: source::Cache,
}

/// Resolves the paths in one input.
pub struct Origin<'l> {
    locator: &'l Locator<'l>,
    input: PathBuf,
    /// Folders that a relative path may start from, likeliest first.
    bases: Vec<PathBuf>,
    /// Equal for inputs with the same bases.
    key: Ustr,
    /// The Rust crate that the input describes.
    compiled_crate: Option<String>,
    /// Whether that crate is a dependency. `None` outside a Cargo project.
    is_dependency: Option<bool>,
    /// See [`crates::DOTTED_PATHS`].
    has_dotted_paths: bool,
}

/// Whether a path from a record is one that rustc writes from a crate's own folder.
pub fn may_be_of_other_crate(recorded: &str) -> bool {
    recorded.ends_with(".rs") && !recorded.starts_with("library/") && !paths::is_absolute(recorded)
}

/// clang names such a file as the source of the code that starts a module.
fn is_compiled(file: &Path) -> bool {
    file.extension()
        .is_some_and(|ending| ["pcm", "pch", "gcm", "gch", "bc"].iter().any(|it| ending == *it))
}

/// `k.cudafe1.stub.c` of `/tmp/tmpxft_00001a2b_00000000-6_k.cudafe1.stub.c`, which is another in each build.
fn without_nvccs_folder(recorded: &str) -> &str {
    paths::nvcc_temporary(paths::file_name(recorded)).map_or(recorded, |(_, name)| name)
}

/// Whether the way from `folder` to the file has a name that starts with a dot.
fn is_hidden(file: &Path, folder: &Path) -> bool {
    paths::is_hidden(&paths::relative(file, folder))
}

/// Whether a file outside the project shares a folder with it, and was not installed there, as in
/// `/usr/include` or `~/.cargo`. Such a file is named by the way from the project. The choice must not
/// depend on the record, since clang's remarks have a relative path where its line tables have an
/// absolute one.
fn is_beside(file: &Path, project: &Path, private: &PrivateFolders) -> bool {
    let shared = project.ancestors().find(|folder| file.starts_with(folder));
    let Some(shared) = shared.filter(|folder| folder.parent().is_some()) else { return false };
    let is_of_system =
        LIBRARY_STARTS.iter().any(|start| paths::with_slashes(file).starts_with(start));
    let is_in_a_home = |path: &Path| private.hide(&paths::with_slashes(path)).starts_with('~');
    // The way into another user's home folder would name that user.
    let enters_a_home = is_in_a_home(file) && !is_in_a_home(shared);
    !is_of_system && !is_hidden(file, shared) && !enters_a_home
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'s> Locator<'s> {
    pub fn new(settings: &'s Settings, collected: &[ManifestEntry]) -> Self {
        let moved = moved::find(&settings.project, collected);
        Locator {
            settings,
            private: PrivateFolders::new(&settings.project, &moved),
            directories: collected.iter().map(|it| (it.records.disk(), it.directory)).collect(),
            moved,
            databases: Mutex::default(),
            lock_files: Mutex::default(),
            resolved: Mutex::default(),
            sources: Mutex::default(),
            texts: source::Cache::default(),
        }
    }

    pub fn origin(&self, input: &Path) -> Origin<'_> {
        let folders = || input.ancestors().skip(1);
        let compiled_in = folders().find_map(|folder| {
            let mut databases = lock(&self.databases);
            let database = databases.entry(folder.to_owned());
            let database = database.or_insert_with(|| {
                reads::note(&folder.join("compile_commands.json"));
                Arc::new(CompileCommands::load(folder))
            });
            database.directory_of(input).map(Path::to_owned)
        });
        let collected_in = self.directories.get(input).map(|it| PathBuf::from(it.as_str()));
        let compiled_in = collected_in.or(compiled_in);
        // clang drops the prefix that a path shares with its working directory, so a relative path
        // may start from any ancestor of that directory.
        let near = compiled_in
            .iter()
            .flat_map(|directory| directory.ancestors())
            .chain(folders())
            .collect_vec();
        let roots = &self.settings.source_roots;
        // Of several roots, the one that holds the input is the likeliest.
        let near_in_roots =
            near.iter().copied().filter(|base| roots.iter().any(|root| base.starts_with(root)));
        let bases: Vec<PathBuf> = (near_in_roots.chain(roots.iter().map(PathBuf::as_path)))
            .chain(near.iter().copied())
            .chain([self.settings.project.as_path()])
            .unique()
            .map(Path::to_owned)
            .collect();
        let compiled_crate = crates::compiled_crate(input).map(str::to_owned);
        let is_dependency = compiled_crate.as_ref().and_then(|name| {
            let mut lock_files = lock(&self.lock_files);
            bases.iter().find_map(|base| {
                let dependencies =
                    lock_files.entry(base.clone()).or_insert_with(|| Dependencies::load(base));
                Some(dependencies.as_ref()?.contains(name))
            })
        });
        let key =
            format!("{is_dependency:?}{}", bases.iter().map(|base| base.display()).join("\0"))
                .into();
        let has_dotted_paths =
            compiled_crate.is_some() && input.with_file_name(crates::DOTTED_PATHS).exists();
        Origin {
            locator: self,
            input: input.to_owned(),
            bases,
            key,
            compiled_crate,
            is_dependency,
            has_dotted_paths,
        }
    }

    /// The `compile_commands.json` of each folder above an input that was read.
    pub fn databases(&self) -> Vec<Arc<CompileCommands>> {
        lock(&self.databases).values().cloned().collect()
    }

    /// Whether the crawl covers a file at this path.
    pub fn is_crawled(&self, path: &Path) -> bool {
        let Settings { inputs, exclude, project, .. } = self.settings;
        let mut holders = path.ancestors().map(|holder| paths::relative(holder, project));
        inputs.iter().any(|input| path.starts_with(input))
            && !holders.any(|it| exclude.is_match(it))
    }

    pub fn focus(&self) -> Option<&str> {
        self.settings.focus.as_deref()
    }

    pub fn is_baseline(&self) -> bool {
        self.settings.is_baseline
    }

    /// Every source that was asked for, by path.
    pub fn into_sources(self) -> BTreeMap<Ustr, Source> {
        self.sources.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    fn remember(&self, source: Source) -> Ustr {
        let mut sources = lock(&self.sources);
        let known = sources.entry(source.path).or_insert_with(|| source.clone());
        // Keeping the best makes the result independent of which thread came first.
        if (source.availability.preference(), source.library)
            < (known.availability.preference(), known.library)
        {
            *known = source;
        }
        known.path
    }

    fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        std::iter::once(&self.settings.project).chain(&self.settings.source_roots)
    }

    /// The report's path for an existing file, and whether it may be published. `None` outside the
    /// project and the source roots. `real` must have its links resolved.
    fn under_root(&self, real: &Path) -> Option<(String, Availability)> {
        let (index, root) = self.roots().find_position(|root| real.starts_with(root))?;
        let inside = paths::relative(real, root);
        let is_taken = self.roots().take(index).any(|earlier| earlier.join(&inside).exists());
        let availability = if self.roots().all(|root| is_hidden(real, root)) {
            Availability::Refused("it is a hidden file, or in a hidden folder")
        } else if real.metadata().is_ok_and(|file| file.len() > limits::SOURCE_BYTES) {
            Availability::Refused("it is larger than 256 MiB")
        } else if is_compiled(real) {
            Availability::Refused("it is a compiled module or header, and not text")
        } else {
            Availability::Found(real.to_owned())
        };
        Some((if is_taken { self.seen_from_project(real) } else { inside }, availability))
    }

    /// The path relative to the project, unless that would spell out the home folder's path.
    pub fn seen_from_project(&self, path: &Path) -> String {
        public_path(path, &self.settings.project)
    }

    /// An absolute path without the project's or the user's own folder in it.
    fn without_private_folders(&self, path: &Path) -> String {
        self.private.hide(&paths::with_slashes(path)).into_owned()
    }
}

impl Origin<'_> {
    /// The folders that readers must hide in names and messages.
    pub fn private(&self) -> &PrivateFolders {
        &self.locator.private
    }

    /// The path under which the report shows a file that a record names.
    pub fn resolve(&self, recorded: Ustr) -> Ustr {
        let key = (self.key, recorded);
        if let Some(path) = lock(&self.locator.resolved).get(&key) {
            return *path;
        }
        let searched = text::clip(&recorded, limits::PATH_BYTES).replace('\\', "/");
        let path = self.locator.remember(self.search(without_nvccs_folder(&searched)));
        lock(&self.locator.resolved).insert(key, path);
        path
    }

    /// Like `resolve`, but tries the compiler's `directory` first. That may be on another machine.
    pub fn resolve_from(&self, directory: &str, file: &str) -> Ustr {
        let whole = self.resolve(paths::with_slashes(&Path::new(directory).join(file)).into());
        let is_found = lock(&self.locator.sources)
            .get(&whole)
            .is_some_and(|source| source.availability.found().is_some());
        if is_found { whole } else { self.resolve(file.into()) }
    }

    /// Like `resolve`. If the file is gone, one of its name is taken for it only if that has its size.
    pub fn resolve_of_size(&self, recorded: Ustr, bytes: u64) -> Ustr {
        let whole = self.resolve(recorded);
        let name = paths::file_name(&recorded);
        let has_size = || match self.search(name).availability {
            Availability::Found(disk) => disk.metadata().is_ok_and(|file| file.len() == bytes),
            _ => false,
        };
        if bytes > 0 && self.is_missing(whole) && has_size() {
            self.resolve(name.into())
        } else {
            whole
        }
    }

    /// Like `resolve`, for a relative Rust path that looks like the user's but belongs to the crate
    /// that defines `symbol`, or to the dependency being compiled. `None` for any other file.
    pub fn resolve_in_other_crate(&self, recorded: &str, symbol: &str) -> Option<Ustr> {
        let is_workspaces = self.has_dotted_paths && recorded.starts_with("./");
        let is_in_a_crate = may_be_of_other_crate(recorded) && !is_workspaces;
        let compiled = self.compiled_crate.as_deref();
        let owner = is_in_a_crate.then(|| match crates::std_dependency(symbol) {
            Some(name) if compiled != Some(name) => Some(name),
            _ if self.has_dotted_paths => Some("dependencies"),
            _ => compiled.filter(|_| self.is_dependency == Some(true)),
        });
        Some(self.library_file(owner??, recorded))
    }

    /// A file of a standard library whose recorded path could be mistaken for one of the user's.
    pub fn library_file(&self, library: &str, recorded: &str) -> Ustr {
        let recorded = text::clip(recorded.trim_start_matches("./"), limits::PATH_BYTES);
        let path = format!("{library}/{recorded}").into();
        let availability = Availability::Missing { looked_in: Vec::new(), path_map: None };
        self.locator.remember(Source { path, availability, library: true })
    }

    /// The user's code that is in no file, under the name that its runtime gives it.
    pub fn without_file(&self, name: &str, reason: &'static str) -> Ustr {
        let path = Ustr::from(&self.private().hide(&text::clip(name, limits::PATH_BYTES)));
        let availability = Availability::Refused(reason);
        self.locator.remember(Source { path, availability, library: false })
    }

    /// Where a resolved source is, if it is under a root.
    pub fn on_disk(&self, path: Ustr) -> Option<PathBuf> {
        lock(&self.locator.sources).get(&path)?.availability.found().map(Path::to_owned)
    }

    /// The text of a file that is on disk.
    pub fn source(&self, path: Ustr) -> Option<Arc<SourceFile>> {
        self.locator.texts.get(&self.on_disk(path)?)
    }

    pub fn is_missing(&self, path: Ustr) -> bool {
        let sources = lock(&self.locator.sources);
        sources.get(&path).is_some_and(|it| matches!(it.availability, Availability::Missing { .. }))
    }

    /// Whether it is on disk, and may not be published.
    pub fn is_withheld(&self, path: Ustr) -> bool {
        self.on_disk(path).is_none() && !self.is_missing(path)
    }

    pub fn is_rustcs(&self) -> bool {
        self.compiled_crate.is_some()
    }

    pub fn is_library(&self, path: Ustr) -> bool {
        lock(&self.locator.sources).get(&path).is_some_and(|source| source.library)
    }

    fn search(&self, recorded: &str) -> Source {
        let settings = self.locator.settings;
        let clean = paths::normalize(Path::new(recorded));
        let mapped = (settings.path_map.iter())
            .filter_map(|map| Some(map.to.join(clean.strip_prefix(&map.from).ok()?)))
            .collect_vec();
        let is_absolute = paths::is_absolute(recorded);
        let places = match is_absolute {
            true => self.in_copy(&clean).chain([recorded.into()]).collect_vec(),
            false => self.bases.iter().map(|base| base.join(recorded)).collect(),
        };
        let in_rust_src = crates::std_places(recorded, &settings.source_roots);
        let existing = (mapped.iter().chain(&places).chain(&in_rust_src))
            .flat_map(|place| [place.clone(), paths::normalize(place)])
            .filter(|place| place.is_file())
            .filter_map(|place| dunce::canonicalize(place).ok());

        let mut outside = None;
        for real in existing {
            match self.locator.under_root(&real) {
                Some((path, availability)) => return source(path, availability, recorded),
                None => outside = outside.or(Some(real)),
            }
        }
        let path = match (mapped.first(), &outside) {
            (Some(mapped), _) => self.locator.without_private_folders(mapped),
            (None, Some(real)) if is_beside(real, &settings.project, self.private()) => {
                self.locator.seen_from_project(real)
            }
            (None, Some(real)) if !is_absolute => self.locator.without_private_folders(real),
            _ => self.locator.without_private_folders(&clean),
        };
        let availability = match outside {
            Some(real) => Availability::Withheld(real),
            // The project's own files all exist, so a missing `src/…` must have been inlined from a
            // dependency of the standard library.
            None if self.is_dependency.is_some() && recorded.starts_with("src/") => {
                let availability = Availability::Missing { looked_in: Vec::new(), path_map: None };
                return Source {
                    path: format!("std-dependencies/{path}").into(),
                    availability,
                    library: true,
                };
            }
            None => Availability::Missing {
                looked_in: if is_absolute { Vec::new() } else { self.bases_in_project() },
                path_map: self.likely_path_map(&clean).filter(|_| is_absolute),
            },
        };
        source(path, availability, recorded)
    }

    /// Where a file is now, if this input lies in a copy of the folder that it was compiled in.
    fn in_copy(&self, recorded: &Path) -> impl Iterator<Item = PathBuf> {
        let around = self.locator.moved.iter().filter(|it| self.input.starts_with(&it.now));
        around.filter_map(move |it| Some(it.now.join(recorded.strip_prefix(&it.then).ok()?)))
    }

    /// The searched folders to list in the report. Those above the project are left out, so that
    /// the report does not depend on where the project is checked out.
    fn bases_in_project(&self) -> Vec<Ustr> {
        let project = &self.locator.settings.project;
        let listed =
            self.bases.iter().filter(|base| *base == project || !project.starts_with(base));
        listed.map(|base| self.locator.seen_from_project(base).into()).collect()
    }

    /// A path map under which the file would be found. It is suggested and never applied, since a
    /// file of the same name may be a different file.
    fn likely_path_map(&self, recorded: &Path) -> Option<String> {
        let prefixes = recorded.ancestors().skip(1).collect_vec();
        prefixes.into_iter().rev().find_map(|from| {
            let rest = recorded.strip_prefix(from).ok()?;
            let is_root = |base: &&PathBuf| self.locator.roots().any(|root| base.starts_with(root));
            let to = self.bases.iter().filter(is_root).find(|base| base.join(rest).is_file())?;
            Some(format!(
                "{}={}",
                from.display(),
                paths::relative(to, &self.locator.settings.project)
            ))
        })
    }
}

fn source(path: String, availability: Availability, recorded: &str) -> Source {
    let is_users = availability.found().is_some() && !recorded.starts_with("library/");
    let rooted = format!("/{path}");
    // In a project under /usr, clang drops that prefix from system headers too, so the real path is
    // checked as well.
    let real = match &availability {
        Availability::Withheld(real) => paths::with_slashes(real),
        _ => String::new(),
    };
    let library = LIBRARY_PARTS.iter().any(|part| rooted.contains(part))
        || paths::is_absolute(recorded) && crates::in_std(recorded).is_some()
        || !is_users
            && LIBRARY_STARTS
                .iter()
                .any(|start| recorded.starts_with(start) || real.starts_with(start));
    Source { path: path.into(), availability, library }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_installed_or_another_users_is_not_beside_the_project() {
        for (project, file, expected) in [
            ("/home/a/app", "/home/a/lib/x.h", true),
            ("/home/a/app", "/home/b/lib/x.h", false),
            ("/home/a/app", "/home/a/.cargo/x.rs", false),
            ("/home/a/app", "/opt/lib/x.h", false),
            ("/usr/src/app", "/usr/include/x.h", false),
        ] {
            let private = PrivateFolders::new(project.as_ref(), &[]);
            assert_eq!(is_beside(file.as_ref(), project.as_ref(), &private), expected, "{file}");
        }
    }
}
