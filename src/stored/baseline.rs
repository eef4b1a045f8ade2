//! The data that every site carries for a later comparison.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::container::{Container, DAMAGED, compress, next_line};
use super::v1::mirror::{Context as Restoring, Stored};
use super::{history, v1, v2};
use crate::analyze::history::History;
use crate::analyze::summary::Summary;
use crate::discover::SITE_MARKER;
use crate::support::{paths, reads};

/// In a site's top folder.
pub const FILE_NAME: &str = "baseline.perfsite";
/// Beside it, if the site's build is older than its baseline: that baseline's data, with this build in its history.
pub const LATEST: &str = "latest.perfsite";
const CONTAINER: Container = Container { name: "perfsite-baseline", version: 2 };
const NO_DATA: &str =
    "it has no baseline.perfsite; build that site again, or name its build folder";

/// What the file holds.
pub struct Published {
    pub summary: Summary,
    /// `None` if the site had no baseline.
    pub history: Option<History>,
}

/// Typed IR and machine code are written only `with_source`.
pub fn encode(summary: &Summary, past: Option<&History>, with_source: bool) -> io::Result<Vec<u8>> {
    let mut baseline = v2::borrowing(summary);
    if !with_source {
        baseline.withhold_source();
    }
    baseline.history = past.map(history::write).transpose()?;
    // Every build pays for this, so speed counts for more than size.
    let packed = compress(2, |out| Ok(serde_json::to_writer(out, &baseline)?))?;
    Ok([CONTAINER.heading().into_bytes(), packed].concat())
}

/// Whether [`read`] would take a path for a site, its zip or its data.
pub fn is_site(path: &Path) -> bool {
    if !path.is_file() {
        return path.join(SITE_MARKER).exists();
    }
    let Ok(file) = File::open(path) else { return false };
    CONTAINER.is_in(&file) || zip::ZipArchive::new(&file).is_ok_and(|it| name_in(&it).is_some())
}

fn name_in(archive: &zip::ZipArchive<impl Read + Seek>) -> Option<String> {
    let names = archive.file_names().flatten();
    let names = names.filter(|name| paths::file_name(&name.replace('\\', "/")) == FILE_NAME);
    names.min_by_key(|name| name.len()).map(|name| name.to_string())
}

/// Reads a site's folder, its zip or the file itself. `None` if the path is none of those.
pub fn read(path: &Path) -> Result<Option<Published>> {
    if path.is_dir() {
        return match path.join(FILE_NAME) {
            file if file.is_file() => decode(reads::open(file)?).map(Some),
            _ if path.join(SITE_MARKER).exists() => bail!(NO_DATA),
            _ => Ok(None),
        };
    }
    let mut magic = Vec::new();
    if path.is_file() {
        reads::open(path)?.take(2).read_to_end(&mut magic)?;
    }
    if magic == b"PK" {
        let mut archive = zip::ZipArchive::new(reads::open(path)?).context(DAMAGED)?;
        let name = name_in(&archive).context(NO_DATA)?;
        return decode(archive.by_name(&name).context(DAMAGED)?).map(Some);
    }
    let is_ours = path.is_file() && CONTAINER.is_in(reads::open(path)?);
    is_ours.then(|| decode(reads::open(path)?)).transpose()
}

fn decode(file: impl Read) -> Result<Published> {
    let (version, mut content) = CONTAINER.open(file)?;
    if version > CONTAINER.version {
        return Err(CONTAINER.too_new(version));
    }
    let text = next_line(&mut content)?.context(DAMAGED)?;
    // Reading to the end checks gzip's sum.
    ensure!(next_line(&mut content)?.is_none(), DAMAGED);
    let (summary, past) = match version {
        1 => (v1::read_baseline(&text).ok().context(DAMAGED)?, None),
        _ => {
            let mut baseline: v2::Baseline = serde_json::from_str(&text).ok().context(DAMAGED)?;
            let past = baseline.history.take();
            (baseline.restore(&Restoring::unchanged()), past)
        }
    };
    ensure!(summary.is_consistent(), DAMAGED);
    let history = past.map(|json| history::read(&json, &summary)).transpose()?;
    Ok(Published { summary, history })
}
