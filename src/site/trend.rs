//! Draws one series of the history. Positions across are in percent, so that the text keeps its size on a phone.

use std::fmt::Write;

use askama::Template;
use itertools::Itertools;

use super::html::Html;
use crate::analyze::history::{History, Series, Stretch};
use crate::support::{limits, text};

/// The line's own coordinates run from 0 to this, whatever the chart's width.
const ACROSS: usize = 1_000;
/// Pixels from the top.
const HIGHEST: f64 = 38.0;
const LOWEST: f64 = 104.0;
/// The height stands for at least this part of the largest value, so that noise looks small.
const LEAST_RANGE: f64 = 0.04;
const RELEASES: usize = 30;
const LABEL_CHARS: usize = 10;
/// The percent of the width that a release's label needs on a phone.
const LABEL_ROOM: f64 = 22.0;

/// A dot on the line.
pub struct Mark {
    pub at: usize,
    pub title: String,
    /// The id of the element on this page that it links to.
    pub anchor: Option<String>,
}

/// Its position and its name, and if there is room its label with the side that it is anchored at.
type ReleaseLine<'a> = (f64, &'a str, Option<(String, &'static str)>);

#[derive(Template)]
#[template(path = "trend.html")]
struct Trend<'a> {
    title: &'a str,
    /// The site's own build's.
    value: Option<String>,
    /// The largest value and the smallest: the height of its line, that of its text, and the text.
    levels: Vec<(i32, i32, String)>,
    /// Each with its label, and where that stands if there is room for it.
    releases: Vec<ReleaseLine<'a>>,
    line: String,
    marks: Vec<(f64, i32, &'a Mark)>,
    ends: [String; 2],
}

/// `None` if nothing was measured. Each build has an equal part of the width.
pub fn draw(title: &str, series: &Series, history: &History, marks: &[Mark]) -> Option<Html> {
    let builds = history.entries.len();
    let values = series.stretches(builds).map(|stretch| stretch.reading.value);
    let (least, most) = values.minmax().into_option()?;
    let range = ((most - least) as f64).max(LEAST_RANGE * most as f64).max(1.0);
    let middle = (least as f64).midpoint(most as f64);
    let y = |value: u64| {
        (HIGHEST.midpoint(LOWEST) - (value as f64 - middle) / range * (LOWEST - HIGHEST)).round()
            as i32
    };
    let x = |build: usize| 100.0 * (build as f64 + 0.5) / builds as f64;

    let levels = [(most, -5), (least, 15)].into_iter().dedup_by(|a, b| a.0 == b.0);
    let levels = levels.map(|(value, to_text)| (y(value), y(value) + to_text, series.show(value)));
    let marks =
        marks.iter().filter_map(|mark| Some((x(mark.at), y(series.at(mark.at)?.value), mark)));
    let end = |index: usize| {
        let build = &history.entries[index].build;
        let name = text::clip(build.short_name(), 2 * LABEL_CHARS);
        build.day().map_or(name.to_string(), |day| format!("{name} · {day}"))
    };
    Some(Html::of(&Trend {
        title: &text::clip(title, limits::NAME_CHARS),
        value: series.at(history.own.entry).map(|reading| series.show(reading.value)),
        levels: levels.collect(),
        releases: releases(history, &x),
        line: line(series.stretches(builds), builds, &y),
        marks: marks.collect(),
        ends: [end(0), end(builds - 1)],
    }))
}

/// It breaks at a gap, and where the two sides were measured in different ways.
fn line(stretches: impl Iterator<Item = Stretch>, builds: usize, y: &dyn Fn(u64) -> i32) -> String {
    let mut path = String::new();
    let mut previous: Option<Stretch> = None;
    for stretch in stretches {
        let left = stretch.first * ACROSS / builds;
        let right = ((stretch.last + 1) * ACROSS).div_ceil(builds);
        let height = y(stretch.reading.value);
        let continued = previous
            .filter(|it| it.last + 1 == stretch.first && it.reading.basis == stretch.reading.basis);
        match continued {
            // A level stretch only makes the last one longer.
            Some(it) if y(it.reading.value) == height => {
                path.truncate(path.rfind('H').unwrap_or(0))
            }
            Some(_) => _ = write!(path, "V{height}"),
            None => _ = write!(path, "M{left} {height}"),
        }
        _ = write!(path, "H{right}");
        previous = Some(stretch);
    }
    path
}

/// The newest get their labels first.
fn releases<'h>(history: &'h History, x: &dyn Fn(usize) -> f64) -> Vec<ReleaseLine<'h>> {
    let all = history.entries.iter().enumerate().rev().filter(|(_, entry)| entry.build.is_release);
    let mut taken_from = f64::MAX;
    let releases = all.take(RELEASES).map(|(index, entry)| {
        let (at, label) = (x(index), entry.build.short_name());
        let (anchor, left) = match at {
            _ if at < LABEL_ROOM / 2.0 => ("start", at),
            _ if at > 100.0 - LABEL_ROOM / 2.0 => ("end", at - LABEL_ROOM),
            _ => ("middle", at - LABEL_ROOM / 2.0),
        };
        let has_room = left + LABEL_ROOM <= taken_from;
        if has_room {
            taken_from = left;
        }
        (at, label, has_room.then(|| (text::clip(label, LABEL_CHARS).into_owned(), anchor)))
    });
    releases.collect()
}
