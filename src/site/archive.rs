//! A site as one zip. The same site of the same commit gives the same bytes.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;
use jiff::tz::Offset;
use walkdir::WalkDir;
use zip::write::FullFileOptions;
use zip::{CompressionMethod, DateTime, ZipWriter};

use crate::discover::SITE_MARKER;
use crate::support::{git, lock, paths};

/// A zip's own dates start in 1980, and its Unix times end in 2106.
const EARLIEST: u32 = 315_532_800;

/// The date of the files, in seconds since 1970. A web server tells a new page from an old one by
/// it, and the clock would make each zip differ.
pub fn date(project: &Path) -> Result<Option<u32>> {
    let seconds = match std::env::var_os("SOURCE_DATE_EPOCH").filter(|value| !value.is_empty()) {
        Some(value) => Some(value.to_string_lossy().trim().parse().ok().with_context(|| {
            format!(
                "SOURCE_DATE_EPOCH is {value:?}; set it to whole seconds since 1970, or unset it"
            )
        })?),
        None => git::Repository::around(project).map(|repository| repository.head().time),
    };
    Ok(seconds.map(|seconds| seconds.clamp(EARLIEST.into(), u32::MAX.into()) as u32))
}

/// `index.html` is at the top of the archive.
pub fn write(site: &Path, date: Option<u32>, out: impl Write + Seek) -> io::Result<()> {
    // Another build would otherwise swap its site in halfway.
    let _lock = lock::folder(site);
    let listed = fs::read_to_string(site.join(SITE_MARKER))?;
    let listed: foldhash::HashSet<&str> = listed.lines().chain([SITE_MARKER]).collect();
    let seconds = date.unwrap_or(EARLIEST);
    let utc = Offset::UTC.to_datetime(Timestamp::from_second(seconds.into()).unwrap_or_default());
    let options = FullFileOptions::default()
        .compression_method(CompressionMethod::Deflated)
        .last_modified_time(DateTime::try_from(utc).unwrap_or_default())
        .unix_permissions(0o644)
        // The zip's own date has no time zone, and only even seconds.
        .with_extended_timestamp(Some(seconds), None, None)?;
    let mut archive = ZipWriter::new(out);
    for entry in WalkDir::new(site).sort_by_file_name() {
        let entry = entry?;
        let name = paths::relative(entry.path(), site);
        if entry.file_type().is_file() && listed.contains(name.as_str()) {
            archive.start_file(name, options.clone())?;
            io::copy(&mut File::open(entry.path())?, &mut archive)?;
        }
    }
    archive.finish()?.flush()
}
