//! A report's files as code scanning sees them: from the repository's root.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use ustr::Ustr;

use super::line_hash::LineHashes;
use crate::analyze::Report;
use crate::model::{Availability, Place};
use crate::support::{git, limits, paths};

pub struct Checkout<'r> {
    report: &'r Report,
    project: &'r Path,
    /// The project, if that is in no repository.
    root: &'r Path,
    hashes: HashMap<Ustr, Option<LineHashes>>,
}

impl<'r> Checkout<'r> {
    pub fn new(report: &'r Report, project: &'r Path) -> Self {
        let root = git::checkout(project).unwrap_or(project);
        Checkout { report, project, root, hashes: HashMap::default() }
    }

    /// A file from elsewhere keeps the path that it has in the report.
    pub fn path(&self, file: Ustr) -> String {
        self.find(file).map_or_else(|| file.to_string(), |inside| paths::with_slashes(&inside))
    }

    /// `None` if the line is not in the checkout.
    pub fn line_hash(&mut self, place: Place) -> Option<String> {
        if !self.hashes.contains_key(&place.file) {
            self.hashes.insert(place.file, self.text(place.file).as_deref().map(LineHashes::of));
        }
        self.hashes[&place.file].as_ref()?.at(place.line)
    }

    fn find(&self, file: Ustr) -> Option<PathBuf> {
        let source = self.report.sources.get(&file);
        let disk = match source.map(|source| (&source.availability, source.library)) {
            // The report's path may start at a source root.
            Some((Availability::Found(disk) | Availability::Withheld(disk), _)) => disk.clone(),
            Some((Availability::Missing { .. }, true)) => return None,
            _ if paths::is_absolute(&file) || file.starts_with("~/") => return None,
            _ => paths::normalize(&self.project.join(file.as_str())),
        };
        disk.strip_prefix(self.root).ok().map(Path::to_owned)
    }

    fn text(&self, file: Ustr) -> Option<String> {
        let real = paths::real(&self.root.join(self.find(file)?));
        // A record can name any file, and a hash of a short secret could be reversed.
        let mut parts = real.strip_prefix(self.root).ok()?.iter();
        let is_hidden = parts.any(|part| part.as_encoded_bytes().starts_with(b"."));
        real.metadata()
            .ok()
            .filter(|it| !is_hidden && it.is_file() && it.len() <= limits::SOURCE_BYTES)?;
        Some(String::from_utf8_lossy(&std::fs::read(real).ok()?).into_owned())
    }
}
