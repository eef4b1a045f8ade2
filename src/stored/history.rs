//! Version 1 of the history in a site's baseline data. These types are the format: never rename or
//! remove a field, and give any new field a default.

use anyhow::{Context as _, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use ustr::Ustr;

use super::heading::Heading;
use super::v1::mirror::{Context, Stored, stored_struct};
use super::v1::summary::Title;
use super::v1::values::Place;
use super::v2::{Baseline, Commit};
use crate::analyze::history::{self, Quantity};
use crate::analyze::summary::{self, Summary};

const FORMAT: &str = "perfsite-history";
const VERSION: u32 = 1;
const DAMAGED: &str = "its history is damaged; get the file again";

#[derive(Serialize, Deserialize)]
struct File {
    format: String,
    version: u32,
    entries: Vec<Entry>,
    totals: Vec<Series>,
    tracks: Vec<Track>,
    explanations: Vec<Explanation>,
    release: Option<Release>,
    own: Links,
}

stored_struct!(Entry for history::Entry {
    build: Build,
    compilers: Vec<Ustr>,
});

stored_struct!(Build for summary::Build {
    commit: Option<Commit>,
    label: Option<String>,
    is_release: bool,
    has_changes: Option<bool>,
});

stored_struct!(Series for history::Series {
    quantity: Ustr,
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<Ustr>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_rough: bool,
    points: Vec<Point>,
});

/// The build, the value and the basis.
type Point = (usize, Option<u64>, u32);

stored_struct!(Track for history::Track {
    key: u64,
    series: Vec<Series>,
});

stored_struct!(Explanation for history::Explanation {
    series: usize,
    since: usize,
    at: usize,
    reasons: Vec<Reason>,
    more: usize,
});

stored_struct!(Reason for history::Reason {
    routine: Option<Ustr>,
    place: Option<Place>,
    cause: Option<Ustr>,
    text: Title,
});

stored_struct!(Links for history::Links {
    entry: usize,
    tracks: Vec<Option<usize>>,
    first_seen: Vec<usize>,
    out_of_sight: Vec<(u64, usize)>,
});

#[derive(Serialize, Deserialize)]
struct Release {
    entry: usize,
    summary: Baseline,
}

impl Stored<history::Release> for Release {
    fn store(release: &history::Release) -> Self {
        let mut summary = Baseline::store(&*release.summary);
        summary.withhold_source();
        summary.withhold_quotes();
        Release { entry: release.entry, summary }
    }

    fn restore(self, context: &Context) -> history::Release {
        history::Release { entry: self.entry, summary: self.summary.restore(context).into() }
    }
}

impl Stored<Quantity> for Ustr {
    fn store(quantity: &Quantity) -> Self {
        quantity.name().into()
    }

    fn restore(self, _: &Context) -> Quantity {
        Quantity::named(&self)
    }
}

impl Stored<history::Point> for Point {
    fn store(history::Point { at, reading }: &history::Point) -> Self {
        (*at, reading.map(|it| it.value), reading.map_or(0, |it| it.basis))
    }

    fn restore(self, _: &Context) -> history::Point {
        let (at, value, basis) = self;
        history::Point { at, reading: value.map(|value| history::Reading { value, basis }) }
    }
}

pub fn write(history: &history::History) -> serde_json::Result<Box<RawValue>> {
    let history::History { entries, totals, tracks, explanations, release, own } = history;
    serde_json::value::to_raw_value(&File {
        format: FORMAT.to_owned(),
        version: VERSION,
        entries: Stored::store(entries),
        totals: Stored::store(totals),
        tracks: Stored::store(tracks),
        explanations: Stored::store(explanations),
        release: Stored::store(release),
        own: Stored::store(own),
    })
}

/// `summary` is the one that it was stored with.
pub fn read(json: &RawValue, summary: &Summary) -> Result<history::History> {
    let Heading { format, version } = serde_json::from_str(json.get()).ok().context(DAMAGED)?;
    ensure!(format == FORMAT && version > 0, DAMAGED);
    ensure!(
        version <= VERSION,
        "its history has version {version}, and this perfsite reads up to {VERSION}; upgrade perfsite"
    );
    let file: File = serde_json::from_str(json.get()).ok().context(DAMAGED)?;
    let context = &Context::unchanged();
    let history = history::History {
        entries: file.entries.restore(context),
        totals: file.totals.restore(context),
        tracks: file.tracks.restore(context),
        explanations: file.explanations.restore(context),
        release: file.release.restore(context),
        own: file.own.restore(context),
    };
    ensure!(history.is_consistent(summary), DAMAGED);
    Ok(history)
}
