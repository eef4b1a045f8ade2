//! No two modules of one folder import each other, directly or through a third.

use std::collections::BTreeSet;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use regex::Regex;

use crate::project::{files, repository};

/// Each module's path, with the path of something that it names.
fn imports() -> BTreeSet<(Vec<String>, Vec<String>)> {
    let path = Regex::new(r"\b(crate|super)((?:::\w+)*)(?:::\{([^;]*)\};)?").unwrap();
    let mut imports = BTreeSet::new();
    for (file, bytes) in files(&repository().join("src")) {
        let module = file.with_extension("");
        let module = module.iter().map(|part| part.to_str().unwrap().to_owned());
        let module: Vec<String> = module.filter(|part| part != "mod").collect();
        let text = String::from_utf8(bytes).unwrap();
        for found in path.captures_iter(text.split("mod tests {").next().unwrap()) {
            let start = if &found[1] == "super" { &module[..module.len() - 1] } else { &[] };
            for item in found.get(3).map_or("", |group| group.as_str()).split(',') {
                let rest =
                    found[2].split("::").chain([item.trim()]).filter(|part| !part.is_empty());
                let named = start.iter().cloned().chain(rest.map(str::to_owned));
                imports.insert((module.clone(), named.collect()));
            }
        }
    }
    imports
}

/// Each import as an edge between the two modules at which its paths part.
fn edges() -> BTreeSet<(String, String)> {
    let edges = imports().into_iter().filter_map(|(from, to)| {
        let parting = from.iter().zip(&to).position(|(ours, theirs)| ours != theirs)?;
        Some((from[..=parting].join("/"), to[..=parting].join("/")))
    });
    edges.collect()
}

#[test]
fn imports_make_no_circle() {
    let edges = edges();
    assert!(edges.contains(&("analyze/rules".into(), "analyze/loops".into())));
    let modules =
        Vec::from_iter(BTreeSet::from_iter(edges.iter().flat_map(|(from, to)| [from, to])));
    let index = |module| modules.binary_search(&module).unwrap() as u32;
    let graph =
        DiGraph::<(), ()>::from_edges(edges.iter().map(|(from, to)| (index(from), index(to))));
    let circles = kosaraju_scc(&graph).into_iter().filter(|members| members.len() > 1);
    let circles: Vec<Vec<_>> =
        circles.map(|members| members.iter().map(|node| modules[node.index()]).collect()).collect();
    assert!(circles.is_empty(), "{circles:?}");
}

#[test]
fn data_flows_one_way() {
    let edges = edges();
    for (from, to) in [
        ("export", "site"),
        ("analyze", "read"),
        ("site", "read"),
        ("read", "analyze"),
        ("support", "model"),
        ("collect", "analyze"),
        ("trial", "site"),
    ] {
        assert!(!edges.contains(&(from.into(), to.into())), "{from} imports {to}");
    }
}
