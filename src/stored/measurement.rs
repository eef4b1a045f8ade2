//! `perfsite-run/NAME/measurement`, which `perfsite run` writes. It is one packed JSON object.
//! These types are its version 1: never rename or remove a field, and give a new one a default.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use data_encoding::HEXLOWER;
use serde::{Deserialize, Serialize};
use ustr::Ustr;

use super::container::{self, Container, DAMAGED};
use super::v1::counted::{Conditions, Counts, Stacks, Timing};
use super::v1::mirror::{Context, Stored};
use crate::model::OrderedSet;
use crate::read::profile::measurement::{MeasuredProgram, Measurement};
use crate::read::profile::{Address, Object, RawLocation, RawProfile};
use crate::support::{paths, reads};

pub const FOLDER: &str = "perfsite-run";
pub const FILE_NAME: &str = "measurement";
const CONTAINER: Container = Container { name: "perfsite-run", version: 1 };
const COMPRESSION: u32 = 6;

#[derive(Serialize, Deserialize)]
struct Document {
    timings: Vec<Timing>,
    #[serde(default)]
    conditions: Conditions,
    /// Each path with its build id or digest.
    programs: Vec<(String, String)>,
    /// Each path with its build id, in hex.
    objects: Vec<(String, Option<String>)>,
    functions: Vec<Ustr>,
    /// The system's code is counted by function, and has no address.
    locations: Vec<Location>,
    /// perf's samples of one or more runs, weighed in nanoseconds.
    samples: Stacks,
    counts: Counts,
}

/// Indices into the objects and the functions; then an offset in the file, or a linked address.
#[derive(Serialize, Deserialize)]
struct Location(Option<usize>, Option<usize>, Option<u64>, Option<u64>);

/// Spells paths so that a measurement can move with its project, and does not name the user's home.
struct Roots<'r> {
    project: &'r Path,
    /// The folder that holds `perfsite-run`.
    base: &'r Path,
}

impl Roots<'_> {
    fn store(&self, path: &Path) -> String {
        let home = std::env::home_dir().map(|home| paths::real(&home));
        match home.and_then(|home| path.strip_prefix(home).ok()) {
            _ if path.starts_with(self.project) => {
                format!("./{}", paths::relative(path, self.base))
            }
            Some(in_home) => format!("~/{}", paths::with_slashes(in_home)),
            None => paths::with_slashes(path),
        }
    }
}

fn restore_path(stored: &str, base: &Path) -> PathBuf {
    match (stored.strip_prefix("./"), stored.strip_prefix("~/").zip(std::env::home_dir())) {
        (Some(in_project), _) => paths::normalize(&base.join(in_project)),
        (_, Some((in_home, home))) => paths::real(&home).join(in_home),
        _ => stored.into(),
    }
}

/// `base` is the folder that holds `perfsite-run`.
pub fn write(
    measurement: &Measurement,
    project: &Path,
    base: &Path,
    mut out: impl Write,
) -> io::Result<()> {
    let Measurement { timings, conditions, programs, profile, .. } = measurement;
    let roots = Roots { project, base };
    let objects = profile.objects.iter().map(|object| {
        (roots.store(Path::new(&object.path)), object.id.as_ref().map(|id| HEXLOWER.encode(id)))
    });
    let mut functions = OrderedSet::default();
    let locations = profile.locations.iter().map(|location| {
        let function = location.function.map(|name| functions.insert_full(name).0);
        match location.address {
            Some(Address::InFile(offset)) => {
                Location(location.object, function, Some(offset), None)
            }
            Some(Address::Linked(address)) => {
                Location(location.object, function, None, Some(address))
            }
            _ => Location(location.object, function, None, None),
        }
    });
    let document = Document {
        timings: Stored::store(timings),
        conditions: Stored::store(conditions),
        programs: programs.iter().map(|it| (roots.store(&it.path), it.identity.clone())).collect(),
        objects: objects.collect(),
        locations: locations.collect(),
        functions: functions.into_iter().collect(),
        samples: Stacks::store(&profile.stacks),
        counts: Counts::store(&profile.counts),
    };
    out.write_all(CONTAINER.heading().as_bytes())?;
    out.write_all(&container::compress(COMPRESSION, |out| {
        Ok(serde_json::to_writer(out, &document)?)
    })?)
}

/// The workload is named after the file's folder.
pub fn read(file: &Path, base: &Path) -> Result<Measurement> {
    let (version, mut content) = CONTAINER.open(reads::open(file)?)?;
    ensure!(version <= CONTAINER.version, CONTAINER.too_new(version));
    let line = container::next_line(&mut content)?.context(DAMAGED)?;
    // The end of the stream has gzip's checksum.
    content.read(&mut [0]).context(DAMAGED)?;
    // serde's own message may quote the file.
    let document = serde_json::from_str(&line).ok().context(DAMAGED)?;
    let name = file.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
    restore(document, name.as_ref().into(), base).context(DAMAGED)
}

fn restore(document: Document, name: Ustr, base: &Path) -> Option<Measurement> {
    let mut profile = RawProfile::default();
    let mut objects = Vec::new();
    for (path, id) in &document.objects {
        let id = id.as_ref().map(|id| HEXLOWER.decode(id.as_bytes())).transpose().ok()?;
        let path = paths::with_slashes(&restore_path(path, base)).into();
        objects.push(profile.object(Object { path, id: id.map(Vec::into) }));
    }
    for &Location(object, function, offset, address) in &document.locations {
        profile.location(RawLocation {
            object: object.map(|index| objects.get(index).copied().ok_or(())).transpose().ok()?,
            function: function
                .map(|it| document.functions.get(it).copied().ok_or(()))
                .transpose()
                .ok()?,
            address: offset.map(Address::InFile).or(address.map(Address::Linked)),
            ..RawLocation::default()
        });
    }
    let locations = profile.locations.len();
    let is_consistent = locations == document.locations.len()
        && !document.timings.is_empty()
        && document.samples.is_consistent(locations)
        && document.counts.is_consistent(locations);
    let context = Context::unchanged();
    profile.stacks = document.samples.restore(&context);
    profile.counts = document.counts.restore(&context);
    let programs = document
        .programs
        .into_iter()
        .map(|(path, identity)| MeasuredProgram { path: restore_path(&path, base), identity });
    let timings = document.timings.restore(&context);
    let conditions = document.conditions.restore(&context);
    is_consistent.then(|| Measurement {
        name,
        timings,
        conditions,
        programs: programs.collect(),
        profile,
    })
}
