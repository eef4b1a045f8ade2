//! Which build a report is of.

use std::fmt;

use jiff::Timestamp;

use crate::support::git::Commit;

const SHORT_COMMIT_DIGITS: usize = 7;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Build {
    pub commit: Option<Commit>,
    /// From `--label`, or else the commit's tag.
    pub label: Option<String>,
    /// It has a `--label`, or is a tag's commit without changes.
    pub is_release: bool,
    /// Whether a tracked file differed from the commit. `None` is not known.
    pub has_changes: Option<bool>,
}

impl Build {
    pub fn is_named(&self) -> bool {
        self.commit.is_some() || self.label.is_some()
    }

    pub fn commit_id(&self) -> Option<&str> {
        self.commit.as_ref().map(|commit| commit.id.as_str())
    }

    /// What scripts know it by: its commit, or outside Git its label.
    pub fn reference(&self) -> Option<&str> {
        self.commit_id().or(self.label.as_deref())
    }

    pub fn short_commit(&self) -> Option<&str> {
        self.commit_id().map(|id| id.get(..SHORT_COMMIT_DIGITS).unwrap_or(id))
    }

    /// When its commit was made, as in `2026-12-30T10:00:00Z`.
    pub fn date(&self) -> Option<String> {
        Some(Timestamp::from_second(self.commit.as_ref()?.time).ok()?.to_string())
    }

    /// As in `2026-12-30`.
    pub fn day(&self) -> Option<String> {
        Some(self.date()?.split_once('T')?.0.to_owned())
    }

    pub fn is_edited(&self) -> bool {
        self.has_changes == Some(true)
    }

    /// Whether both are of one state of the source. One of them may not know the commit's label.
    pub fn is_same_as(&self, other: &Build) -> bool {
        let lacks_a_label =
            self.commit.is_some() && (self.label.is_none() || other.label.is_none());
        self.commit_id() == other.commit_id()
            && self.is_edited() == other.is_edited()
            && (lacks_a_label || self.label == other.label)
    }

    /// The fewest words that tell it from others.
    pub fn short_name(&self) -> &str {
        let release = self.label.as_deref().filter(|_| self.is_release);
        release.or(self.short_commit()).unwrap_or("an unnamed build")
    }
}

/// "v1.2 (1a2b3c4)", or "1a2b3c4 with uncommitted changes"
impl fmt::Display for Build {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (&self.label, self.short_commit()) {
            (Some(label), Some(commit)) => write!(out, "{label} ({commit})")?,
            _ => out.write_str(self.short_name())?,
        }
        out.write_str(if self.is_edited() { " with uncommitted changes" } else { "" })
    }
}
