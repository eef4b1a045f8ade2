//! Checks the promises that hold for every site. The benchmark uses this too.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use data_encoding::BASE64;
use flate2::read::ZlibDecoder;
use rayon::prelude::*;
use scraper::{Html, Selector};
use serde_json::Value;
use walkdir::WalkDir;

const PAGE_BYTES: u64 = 1_000_000;

#[derive(Default)]
struct Page {
    ids: HashSet<String>,
    /// Paths from the site's root, with their anchors.
    links: HashSet<(String, Option<String>)>,
    /// In a list of findings, each one's title with the routines' pages that it links to.
    findings: Vec<(String, Vec<String>)>,
    /// The text of a routine's page.
    text: String,
}

/// Panics on a dead link or anchor, an unreachable or oversized page, an unsafe name, an inline
/// script or style, anything loaded from the network, or a finding that links to a routine's page
/// which does not show it.
pub fn check_site(site: &Path) {
    let files: Vec<_> = WalkDir::new(site)
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file())
        .collect();
    let pages: HashMap<String, Page> = (files.par_iter())
        .map(|file| {
            let name = file.path().strip_prefix(site).unwrap().to_str().unwrap().replace('\\', "/");
            let is_safe = name
                .bytes()
                .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.' | b'/'));
            assert!(is_safe && name.len() < 100, "unsafe name {name}");
            if !name.ends_with(".html") && !name.starts_with("data/") {
                return (name, Page::default());
            }
            assert!(file.metadata().unwrap().len() <= PAGE_BYTES, "{name} is over 1 MB");
            let text = std::fs::read_to_string(file.path()).unwrap();
            let page =
                if name.starts_with("data/") { data(&name, &text) } else { parse(&name, &text) };
            (name, page)
        })
        .collect();

    for (name, page) in &pages {
        for (target, anchor) in &page.links {
            let page = pages
                .get(target)
                .unwrap_or_else(|| panic!("{name} links to {target}, which is missing"));
            // A fragment with `=` is the state of a view.
            assert!(
                anchor
                    .as_ref()
                    .is_none_or(|anchor| anchor.contains('=') || page.ids.contains(anchor)),
                "{name} links to {target}#{anchor:?}"
            );
        }
    }
    pages.par_iter().for_each(|(name, page)| {
        for (title, targets) in &page.findings {
            for target in targets {
                let further = (2..).map(|part| format!("-more-{part}.html"));
                let parts = [".html", "-more.html"].map(str::to_owned).into_iter().chain(further);
                let mut parts =
                    parts.map_while(|ending| pages.get(&target.replace(".html", &ending)));
                assert!(
                    parts.any(|part| part.text.contains(title)),
                    "{name} links {title:?} to {target}, which lacks it"
                );
            }
        }
    });
    let (mut reached, mut pending) = (HashSet::from(["index.html"]), vec!["index.html"]);
    while let Some(name) = pending.pop() {
        for (target, _) in &pages[name].links {
            if reached.insert(target) {
                pending.push(target);
            }
        }
    }
    for name in
        pages.keys().filter(|name| name.ends_with(".html") && !name.starts_with("releases/"))
    {
        assert!(reached.contains(name.as_str()), "no link leads to {name}");
    }
}

fn inflate(base64: &str) -> String {
    std::io::read_to_string(ZlibDecoder::new(&BASE64.decode(base64.as_bytes()).unwrap()[..]))
        .unwrap()
}

/// A page as its script leaves it.
pub fn with_packed_markup(page: &str) -> String {
    let mut pieces = page.split("<p class=\"soft\" data-packed=\"");
    let start = pieces.next().unwrap().to_owned();
    pieces.fold(start, |whole, piece| {
        whole + &inflate(piece.split('"').next().unwrap()) + piece.split_once("</p>").unwrap().1
    })
}

/// The rows that a script in `data/` holds.
pub fn unpack(script: &str) -> Vec<Value> {
    serde_json::from_str(&inflate(script.split('"').nth(1).unwrap())).unwrap()
}

/// The links of the search index, the file tree and the remarks. A list's rows are also on its pages.
fn data(name: &str, script: &str) -> Page {
    if let Some((source, _)) = name.strip_prefix("data/remarks-").and_then(|it| it.rsplit_once('-'))
    {
        let markup: String = unpack(script).iter().map(|row| row[1].as_str().unwrap()).collect();
        return parse(&format!("source/{source}.html"), &format!("<!doctype html>{markup}"));
    }
    let column = [("data/search-", 3), ("data/files-", 1)]
        .into_iter()
        .find(|(start, _)| name.starts_with(start));
    let rows = unpack(script);
    let links = rows.iter().filter_map(|row| row[column?.1].as_str()).map(|address| {
        let (path, anchor) = split_anchor(address);
        (path.to_owned(), anchor)
    });
    Page { links: links.collect(), ..Page::default() }
}

fn split_anchor(address: &str) -> (&str, Option<String>) {
    address
        .split_once('#')
        .map_or((address, None), |(path, anchor)| (path, Some(anchor.to_owned())))
}

fn parse(name: &str, text: &str) -> Page {
    let document = Html::parse_document(&with_packed_markup(text));
    assert_eq!(document.errors, Vec::<&str>::new(), "{name} is not valid HTML");
    let mut page = Page::default();
    for element in document.tree.values().filter_map(|node| node.as_element()) {
        let is_inline = element.name() == "style"
            || element.name() == "script" && element.attr("src").is_none()
            || element
                .attrs()
                .any(|(attribute, _)| attribute == "style" || attribute.starts_with("on"));
        assert!(!is_inline, "{name} has an inline script or style: {element:?}");
        if let Some(id) = element.id() {
            assert!(page.ids.insert(id.to_owned()), "{name} has the id {id} twice");
        }
        let Some(address) = element.attr("href").or(element.attr("src")) else { continue };
        if address.starts_with("https://") {
            assert!(
                element.name() == "a" || element.attr("rel") == Some("canonical"),
                "{name} loads {address}"
            );
            continue;
        }
        let (path, anchor) = split_anchor(address);
        let mut parts: Vec<&str> = name.split('/').collect();
        if !path.is_empty() {
            parts.pop();
            for part in path.split('/') {
                match part {
                    ".." => assert!(parts.pop().is_some(), "{name} links out of the site"),
                    _ => parts.push(part),
                }
            }
        }
        let target = parts.join("/");
        page.links.insert((target, anchor));
    }
    if is_of_routine(name) {
        page.text = document.root_element().text().collect();
    } else if name == "index.html" || name.starts_with("findings") {
        page.findings = findings(&document);
    }
    page
}

fn is_of_routine(page: &str) -> bool {
    ["function/", "kernel/", "wasm/", "method/"].iter().any(|folder| page.starts_with(folder))
}

fn findings(document: &Html) -> Vec<(String, Vec<String>)> {
    let [rows, titles, links] =
        ["section > .finding:not(.fixed)", "p", "p a"].map(|css| Selector::parse(css).unwrap());
    let findings = document.select(&rows).map(|row| {
        // The title's line also has a mark such as "new", and the finding's place.
        let pieces = row.select(&titles).next().unwrap().children();
        let words = pieces.filter(|it| {
            it.value().as_element().is_none_or(|it| !["b", "small"].contains(&it.name()))
        });
        let title: String = words
            .flat_map(|it| it.descendants())
            .filter_map(|it| Some(it.value().as_text()?.to_string()))
            .collect();
        let targets = row
            .select(&links)
            .filter_map(|link| Some(split_anchor(link.attr("href")?).0.to_owned()));
        (title.trim().to_owned(), targets.filter(|target| is_of_routine(target)).collect())
    });
    findings.collect()
}
