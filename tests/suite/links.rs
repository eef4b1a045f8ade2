//! Checks the promises that hold for every site. The benchmark uses this too.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use rayon::prelude::*;
use scraper::Html;
use walkdir::WalkDir;

const PAGE_BYTES: u64 = 1_000_000;

#[derive(Default)]
struct Page {
    ids: HashSet<String>,
    /// Paths from the site's root, with their anchors.
    links: HashSet<(String, Option<String>)>,
}

/// Panics on a dead link or anchor, an unreachable or oversized page, an unsafe name, an inline
/// script or style, or anything loaded from the network.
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
            if !name.ends_with(".html") {
                return (name, Page::default());
            }
            assert!(file.metadata().unwrap().len() <= PAGE_BYTES, "{name} is over 1 MB");
            let page = parse(&name, &std::fs::read_to_string(file.path()).unwrap());
            (name, page)
        })
        .collect();

    let (mut reached, mut pending) = (HashSet::from(["index.html"]), vec!["index.html"]);
    while let Some(name) = pending.pop() {
        for (target, anchor) in &pages[name].links {
            let page = pages
                .get(target)
                .unwrap_or_else(|| panic!("{name} links to {target}, which is missing"));
            assert!(
                anchor.as_ref().is_none_or(|anchor| page.ids.contains(anchor)),
                "{name} links to {target}#{anchor:?}"
            );
            if reached.insert(target) {
                pending.push(target);
            }
        }
    }
    for name in pages.keys().filter(|name| name.ends_with(".html")) {
        assert!(reached.contains(name.as_str()), "no link leads to {name}");
    }
}

fn parse(name: &str, text: &str) -> Page {
    let document = Html::parse_document(text);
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
        let (path, anchor) = address
            .split_once('#')
            .map_or((address, None), |(path, anchor)| (path, Some(anchor.to_owned())));
        let target = match (name.split_once('/'), path.strip_prefix("../")) {
            _ if path.is_empty() => name.to_owned(),
            (Some(_), Some(from_root)) => from_root.to_owned(),
            (Some((folder, _)), None) => format!("{folder}/{path}"),
            (None, _) => path.to_owned(),
        };
        page.links.insert((target, anchor));
    }
    page
}
