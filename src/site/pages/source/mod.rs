//! A source file with its findings and remarks. One whose text is not shown keeps those rows.

mod folds;
mod notes;

use std::ops::RangeInclusive;

use anyhow::Result;
use foldhash::HashMap;
use itertools::Itertools;
use minijinja::{Value, context};
use rayon::prelude::*;
use ustr::Ustr;

use crate::model::{Place, Source};
use crate::site::Site;
use crate::site::html::Html;
use crate::site::listing::Listing;
use crate::site::page::{Page, clip_name};
use crate::site::paging::{self, MOVED_LINK_BYTES, Overflow};
use crate::site::rows::{self, Detail};
use crate::site::urls::SOURCES;
use crate::support::paths;
use crate::support::text::counted;
use folds::DeferredRemarks;
use notes::{ByLine, badges, line};

pub fn write_all(site: &Site) -> Result<()> {
    let notes = notes::by_line(site.report);
    let mut found: HashMap<Ustr, Vec<u32>> = HashMap::default();
    for (&(file, line), _) in notes.iter().filter(|(_, notes)| !notes.findings.is_empty()) {
        found.entry(file).or_default().extend(Some(line).filter(|line| *line > 0));
    }
    found.values_mut().for_each(|lines| lines.sort_unstable());
    let of_flops = notes::flop_shares(site.report).into_iter().map(|(place, _)| {
        (
            place.file,
            " · the percentages are estimated shares of all counted FLOPs, not of time".to_owned(),
        )
    });
    let of_runs = notes::run_shares(site.report).into_iter().map(|(run, line)| {
        (line.site.file, format!(" · the percentages are shares of the sampled time of {}, with the library code that a line calls", clip_name(&run)))
    });
    let gutters: HashMap<Ustr, String> = of_flops.chain(of_runs).collect();
    let parts = site.report.sources.values().flat_map(|source| {
        let listing = &site.listings[&source.path];
        (0..listing.parts.len()).map(move |index| (source, listing, index))
    });
    let parts = parts.collect_vec().into_par_iter().with_max_len(1);
    parts.try_for_each(|(source, listing, index)| {
        let found = found.get(&source.path).map_or(&[][..], Vec::as_slice);
        write(
            site,
            source,
            listing,
            index,
            &notes,
            found,
            gutters.get(&source.path).map_or("", String::as_str),
        )
    })
}

/// `found` are the file's lines that have a finding, in order. `gutter` says what its percentages mean.
fn write(
    site: &Site,
    source: &Source,
    listing: &Listing,
    index: usize,
    notes: &ByLine,
    found: &[u32],
    gutter: &str,
) -> Result<()> {
    let part = &listing.parts[index];
    let page = Page { file: Some(source.path), ..Page::new(site, &part.page, SOURCES) };
    let lines = listing
        .lines_in(part)
        .map(|number| (number, notes.get(&(source.path, number))))
        .collect_vec();
    let noted = || lines.iter().filter_map(|&(number, notes)| Some((number, notes?)));

    let mut texts = lines.iter().map(|&(number, notes)| line(listing, number, notes)).collect_vec();
    let mut overflow = Overflow::new(
        &page,
        texts.iter().map(Html::len).sum::<usize>()
            + noted().count() * (MOVED_LINK_BYTES + folds::SUMMARY_BYTES),
    );
    // Open findings get the page's room first, then folded ones, then badges, then the remarks.
    let mut open = HashMap::default();
    for (number, notes) in noted() {
        let rows = notes
            .warnings()
            .map(|finding| rows::finding(&page, finding, Detail::AtLine))
            .collect_vec();
        open.extend(
            overflow.keep_if_room(rows.iter().collect()).map(|html| (number, (rows.len(), html))),
        );
    }
    let mut folded = HashMap::default();
    for (number, notes) in noted() {
        let shown = open.get(&number).map_or(0, |(shown, _)| *shown);
        folded.insert(number, folds::findings(&page, number, notes, shown, &mut overflow));
    }
    for (text, (_, notes)) in texts.iter_mut().zip(&lines) {
        if let Some(badges) = notes.and_then(|notes| overflow.keep_if_room(badges(&page, notes))) {
            text.push(&badges);
        }
    }
    let (mut body, mut deferred) =
        (Vec::with_capacity(2 * texts.len()), DeferredRemarks::new(&page));
    for (text, &(number, notes)) in texts.into_iter().zip(&lines) {
        body.push(text);
        if let Some((notes, findings)) = notes.zip(folded.remove(&number)) {
            body.extend(folds::fold(&page, number, notes, findings, &mut overflow, &mut deferred));
            body.extend(open.remove(&number).map(|(_, findings)| findings));
        }
    }
    body.insert(0, deferred.write(&page)?);

    let findings: usize = noted().map(|(_, notes)| notes.findings.len()).sum();
    let remarks: usize = noted().map(|(_, notes)| notes.remarks.len() + notes.hints.len()).sum();
    let first_line = |index: usize| listing.first_line(&listing.parts[index]);
    let last_line = lines.last().map_or(0, |(number, _)| *number);
    let repository =
        site.repository.as_ref().and_then(|repository| repository.line_pattern(source));
    let name = clip_name(paths::file_name(&source.path));

    let context = context! {
        title => &name,
        folder => source.path.rsplit_once('/').map(|(folder, _)| clip_name(folder)),
        summary => format!("{} · {}{gutter}", counted(findings, "finding"), counted(remarks, "remark")),
        notice => super::sources::explain(site, source),
        pager => paging::pager(&page, &listing.parts[0].page, index, listing.parts.len(), |index| format!("{}–", first_line(index))),
        steps => steps(&page, source.path, found, first_line(index)..=last_line),
        repository => repository.map(|pattern| context! { href => pattern.replace("{line}", &first_line(index).to_string()), pattern }),
        body => body.iter().collect::<Html>(),
    };
    page.write("source.html", context)?;
    overflow.finish(&name)
}

/// The findings among a part's `lines`, and the nearest in the parts around it.
fn steps(page: &Page, file: Ustr, found: &[u32], lines: RangeInclusive<u32>) -> Option<Value> {
    let (before, rest) = found.split_at(found.partition_point(|line| line < lines.start()));
    let (here, after) = rest.split_at(rest.partition_point(|line| line <= lines.end()));
    let href = |line: Option<&u32>| {
        Some(page.place_href(Place { file, line: *line?, column: 0 })?.to_string())
    };
    (!found.is_empty()).then(|| {
        context! {
            lines => here.iter().join(" "),
            first => href(rest.first()),
            before => href(before.last()),
            after => href(after.first()),
        }
    })
}
