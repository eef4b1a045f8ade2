//! A site as one zip. The same site gives the same bytes: names are sorted, and dates are 1980.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::Path;

use walkdir::WalkDir;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipWriter};

use crate::discover::SITE_MARKER;
use crate::support::{lock, paths};

/// `index.html` is at the top of the archive.
pub fn write(site: &Path, out: impl Write + Seek) -> io::Result<()> {
    // Another build would otherwise swap its site in halfway.
    let _lock = lock::folder(site);
    let listed = fs::read_to_string(site.join(SITE_MARKER))?;
    let listed: foldhash::HashSet<&str> = listed.lines().chain([SITE_MARKER]).collect();
    let options = SimpleFileOptions::default()
        .compression_method(CompressionMethod::Deflated)
        .last_modified_time(DateTime::default())
        .unix_permissions(0o644);
    let mut archive = ZipWriter::new(out);
    for entry in WalkDir::new(site).sort_by_file_name() {
        let entry = entry?;
        let name = paths::relative(entry.path(), site);
        if entry.file_type().is_file() && listed.contains(name.as_str()) {
            archive.start_file(name, options)?;
            io::copy(&mut File::open(entry.path())?, &mut archive)?;
        }
    }
    archive.finish()?.flush()
}
