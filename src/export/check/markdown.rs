//! For a pull request or a job summary. Text from the inputs is never markup, a mention or a link.

use std::io::{self, Write};

use itertools::Itertools;

use super::{owner_of, place_of};
use crate::analyze::budget::Breach;
use crate::analyze::check::Check;
use crate::analyze::compare::left_out::NOTHING_COMPARED;
use crate::analyze::compare::{Both, Changes, Owner};
use crate::export::Pages;
use crate::model::{Phrase, Place, RoutineId, Span};
use crate::support::limits;
use crate::support::text::{clip, one_line, thousands};

/// GitHub refuses a comment of 65,536 characters.
const MOST_BYTES: usize = 58_000;
/// What stays free for the headings and counts of later sections.
const RESERVED_BYTES: usize = 1_000;
/// Rows of a section, other than the broken budgets and the failing findings.
const LISTED: usize = 30;
const WORKLOADS: usize = 20;
const SPANS: usize = 40;

pub struct Links<'l> {
    pub base_url: &'l str,
    pub pages: &'l dyn Pages,
}

pub fn write(check: &Check, links: Option<&Links>, mut out: impl Write) -> io::Result<()> {
    let report = check.report;
    let link = |label: String, page: Option<&str>| match links.zip(page) {
        Some((links, page)) => {
            format!("[{label}](<{}/{page}>)", one_line(links.base_url).replace(['<', '>'], ""))
        }
        None => label,
    };
    let page_of = |routine: Option<RoutineId>| {
        links.zip(routine).and_then(|(links, id)| links.pages.routine(id))
    };
    let at = |place: Option<Place>, page| {
        place.map_or(String::new(), |place| link(code(&place.to_string()), page) + " ")
    };
    let finding = |&rank: &usize| {
        let finding = &report.findings[rank];
        let scope = links.zip(finding.scope).map(|(links, scope)| links.pages.scope(scope));
        let place = at(place_of(finding, report), page_of(finding.routine).or(scope));
        let sentences = finding.sentences().take(4).map(phrase).join(". ");
        format!("- {place}{sentences}. ({} {})", code(finding.rule), finding.severity.name())
    };
    let failure = |breach: &Breach| {
        format!("- {}{}.", at(breach.place, page_of(breach.routine)), phrase(&breach.message))
    };
    let breaches = check.breaches().map(|(_, breach)| failure(breach));
    let growths = check.growths.iter().map(failure);
    let costs = check.costs.iter().map(|(workload, cost)| {
        let place = at(cost.place(), page_of(cost.routines.first().copied()));
        let name = report.changes.as_ref().and_then(|it| it.name_among_several(workload));
        let name = name.map_or(String::new(), |name| format!(" in {}", code(&name)));
        let sentences = cost.sentences.iter().map(phrase).join(". ");
        format!("- {place}{}{name}: {sentences}. ({})", cost.figures(), code(cost.cause.name()))
    });
    let left_out = check
        .failing_left_out()
        .map(|it| format!("- {}{}.", at(it.place, page_of(it.routine)), phrase(&it.message())));
    let fixed = check.fixed.iter().map(|(finding, cause)| {
        let sentences = [&finding.title].into_iter().chain(*cause).map(phrase).join(". ");
        format!("- {}{sentences}. ({})", at(finding.place, None), code(&finding.rule))
    });
    let figures = check.figures.iter().map(|figure| {
        let page = match figure.owner {
            Owner::Routine(id) => page_of(Some(id)),
            Owner::Run(_) | Owner::Profile => None,
        };
        let [owner, name] = [&owner_of(figure, report), figure.metric.name()]
            .map(|name| code(name).replace('|', "\\|"));
        format!(
            "| {} | {name} | {} | {} | {} |",
            link(owner, page),
            figure.before,
            figure.after,
            figure.difference()
        )
    });

    let mut page = format!("## perfsite\n\n**{}**\n", check.headline());
    page.extend(report.builds_in_words().map(|builds| format!("\n{}.\n", words(&builds))));
    if let Some(Links { pages, .. }) = links {
        let first = if report.changes.is_some() { pages.changes() } else { pages.overview() };
        page += &format!("\n{}\n", link("Open the report".to_owned(), Some(first)));
    }
    page.extend(report.changes.iter().map(whole_run));
    if check.fails_for_nothing_compared() {
        page += &format!("\n{NOTHING_COMPARED}\n");
    }
    for notice in check.caveats().iter().take(6) {
        page += &format!("\n> {}\n", words(notice));
    }
    let failing = if report.changes.is_some() { "New findings" } else { "Errors" };
    let table = "| Routine or run | Figure | Before | Now | Change |\n|---|---|--:|--:|--:|\n";
    section(&mut page, "Too much growth", "", growths.collect(), LISTED);
    page.extend(check.way_to_accept_growth().map(|way| format!("\n{}\n", phrase(&way))));
    section(&mut page, "Where the cost changed", "", costs.collect(), LISTED);
    section(&mut page, "Broken budgets", "", breaches.collect(), usize::MAX);
    section(&mut page, failing, "", check.failing.iter().map(finding).collect(), usize::MAX);
    if let Some(comment) = check.way_to_accept() {
        page += &format!(
            "\nTo accept a finding, put a comment such as {} on its line or the line above.\n",
            code(&comment)
        );
    }
    section(&mut page, "Could not be compared", "", left_out.collect(), LISTED);
    if let Some(way) = check.way_to_accept_a_loss() {
        page += &format!("\n{way}\n");
    }
    section(&mut page, "Other findings", "", check.others.iter().map(finding).collect(), LISTED);
    section(&mut page, "Fixed", "", fixed.collect(), LISTED);
    section(&mut page, "Changed figures", table, figures.collect(), LISTED);
    out.write_all(page.as_bytes())
}

fn whole_run(changes: &Changes) -> String {
    let mut text = String::new();
    for (name, workload) in changes.measured().take(WORKLOADS) {
        let name = code(&name).replace('|', "\\|");
        text += &format!("\n| Workload {name} | Before | Now | Change |\n|---|--:|--:|---|\n");
        for (figure, Both { before, after }, change) in workload.figures() {
            text += &format!("| {figure} | {before} | {after} | {change} |\n");
        }
        text.extend(workload.caveat().map(|caveat| format!("\n{caveat}\n")));
    }
    text.extend(changes.verdict_of_profiles().map(|verdict| format!("\n{}\n", words(&verdict))));
    text
}

fn section(page: &mut String, title: &str, start: &str, rows: Vec<String>, most_rows: usize) {
    if rows.is_empty() {
        return;
    }
    *page += &format!("\n### {title} ({})\n\n{start}", thousands(rows.len() as u64));
    // One section may take two thirds of what is left, so that the next has some too.
    let end = page.len() + (MOST_BYTES - RESERVED_BYTES).saturating_sub(page.len()) * 2 / 3;
    let mut shown = 0;
    for row in rows.iter().take(most_rows) {
        if page.len() + row.len() > end {
            break;
        }
        page.extend([row, "\n"]);
        shown += 1;
    }
    if shown < rows.len() {
        *page += &format!("\nAnd {} more.\n", thousands((rows.len() - shown) as u64));
    }
}

fn phrase(phrase: &Phrase) -> String {
    let span = |span: &Span| match span {
        Span::Words(text) => words(text),
        Span::Quote(text) => format!(" ({})", code(text)),
        Span::Code(name) | Span::Routine { name, .. } => code(name),
        Span::Place(place) => code(&place.to_string()),
    };
    phrase.0.iter().take(SPANS).map(span).collect()
}

fn words(text: &str) -> String {
    let escape = |character: char| match character {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '|' | '~' | '$' => {
            format!("\\{character}")
        }
        // GitHub finds mentions, references and addresses after it has read the escapes.
        '@' | '#' => format!("{character}\u{2060}"),
        _ => character.to_string(),
    };
    one_line(&clip(text, 3 * limits::NAME_CHARS))
        .chars()
        .map(escape)
        .collect::<String>()
        .replace("://", ":\u{2060}//")
}

/// Between more backticks than it holds in a row.
fn code(text: &str) -> String {
    let text = one_line(&clip(text, limits::NAME_CHARS));
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) =
        ("`".repeat(longest + 1), if longest > 0 || text.is_empty() { " " } else { "" });
    format!("{fence}{pad}{text}{pad}{fence}")
}
