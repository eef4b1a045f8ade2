//! The table of source files, and why the text of some is not shown.

use anyhow::Result;
use foldhash::HashMap;
use itertools::Itertools;
use minijinja::context;

use crate::model::{Availability, Source, Subject};
use crate::site::fragments::{Cell, Column, Inline, Rows, table_row};
use crate::site::page::{Page, clip_name};
use crate::site::urls::SOURCES;
use crate::site::{Site, data, list};
use crate::support::limits;
use crate::support::text::{self, counted};

const FOLDERS_LISTED: usize = 8;

pub fn write(site: &Site) -> Result<()> {
    let report = site.report;
    if report.sources.is_empty() {
        return Ok(());
    }
    let page = Page::new(site, SOURCES, SOURCES);
    let mut counts: HashMap<_, [usize; 3]> = HashMap::default();
    let findings = report.findings.iter().map(|finding| (0, finding.place));
    let routines = report.routines.iter().map(|routine| (1, routine.place));
    let remarks =
        report.routines.iter().flat_map(|routine| &routine.remarks).map(|remark| (2, remark.place));
    for (column, place) in
        findings.chain(routines).chain(remarks).filter_map(|(column, place)| Some((column, place?)))
    {
        counts.entry(place.file).or_default()[column] += 1;
    }
    let rows = report.sources.values().sorted_by_key(|source| source.library).map(|source| {
        let notes =
            source.library.then_some("library").into_iter().chain(status(site, source)).join(" · ");
        let counts = counts.get(&source.path).copied().unwrap_or_default().map(Cell::count);
        table_row(
            &[Cell::Noted(link(&page, source), notes.into())]
                .into_iter()
                .chain(counts)
                .collect_vec(),
        )
    });
    let columns = [
        Column::text("File"),
        Column::number("Findings"),
        Column::number("Routines"),
        Column::number("Remarks"),
    ];
    let unplaced = report.findings.iter().filter(|finding| finding.place.is_none()).count();
    let unplaced =
        (unplaced > 0).then(|| format!("{} without a line", counted(unplaced, "finding")));
    let summary = [counted(report.sources.len(), "file")].into_iter().chain(unplaced).join(" · ");
    let context = context! { title => "Sources", summary, notice => without_text(site) };
    let rows = rows.collect_vec();
    list::write(&page, "table.html", context, Rows { columns: &columns, rows: &rows }, &[])?;

    // What every source page's file tree shows, and where each part of a long file starts.
    let files = report.sources.values().map(|source| {
        let listing = &site.listings[&source.path];
        let starts = listing.parts.iter().map(|part| listing.first_line(part)).collect_vec();
        let findings = counts.get(&source.path).map_or(0, |counts| counts[0]);
        let path = text::clip(source.path.as_str(), limits::MESSAGE_CHARS);
        (path, &listing.parts[0].page, findings, source.library, starts)
    });
    let files = files.collect_vec();
    data::write(&site.output, "files", files.len(), |index| &files[index])
}

pub fn link<'p>(page: &Page<'p>, source: &Source) -> Inline<'p> {
    Inline::Text(
        clip_name(source.path.as_str()),
        page.subject_href(Subject::File(source.path), None),
    )
}

/// Why a file's text is not shown, or cannot be trusted, in a word or two.
pub fn status(site: &Site, source: &Source) -> Option<&'static str> {
    let listing = &site.listings[&source.path];
    match source.availability {
        Availability::Found(_) if listing.error.is_some() => Some("unreadable"),
        Availability::Found(_) => listing.is_outdated().then_some("changed since the build"),
        Availability::Withheld(_) | Availability::Refused(_) => Some("withheld"),
        Availability::Missing { .. } => Some("not found"),
    }
}

/// The same in a sentence, with the way out.
pub fn explain(site: &Site, source: &Source) -> Option<String> {
    let listing = &site.listings[&source.path];
    Some(match &source.availability {
        _ if !site.with_source => "The site was built with --no-source, so it holds no source text.".to_owned(),
        Availability::Found(_) => match &listing.error {
            Some(error) => format!("The file could not be read: {error}."),
            None if listing.is_outdated() => {
                "Records name lines past the end of this file, so it may have changed since the build. Compile it again.".to_owned()
            }
            None => return None,
        },
        Availability::Withheld(_) => {
            "The file is outside the source roots, so its text is not published. Add its folder with --source-root to show it.".to_owned()
        }
        Availability::Refused(reason) => format!("Its text is not published, because {reason}."),
        Availability::Missing { looked_in, .. } if looked_in.is_empty() => {
            "No file has this path. If the build ran elsewhere, say where its files are now with --path-map FROM=TO.".to_owned()
        }
        Availability::Missing { looked_in, .. } => format!(
            "The file was not found under {}, nor in the folders above. Add the folder that this path starts from with --source-root.",
            looked_in.iter().take(FOLDERS_LISTED).map(|folder| clip_name(folder) + "/").join(", ")
        ),
    })
}

/// Says how many of the user's own files have no text, if any.
pub fn without_text(site: &Site) -> Option<String> {
    let is_absent = |source: &&Source| !source.library && source.availability.found().is_none();
    let count = site.report.sources.values().filter(is_absent).count();
    (count > 0 && site.with_source).then(|| {
        format!("The text of {} was not found or was withheld.", counted(count, "source file"))
    })
}
