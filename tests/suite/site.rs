use std::collections::BTreeSet;

use serde_json::json;

use crate::llvm::inlined;
use crate::project::{Project, assert_contains, files, missed_loop, record, repository, size};

#[test]
fn the_demo_builds_with_a_chart_on_every_routines_page() {
    let project = Project::new();
    let config = repository().join("book.toml");
    let config = ["--config", config.to_str().unwrap()];
    let said = project.build(&[&config[..], &["-o", "site"]].concat()).stderr;
    assert!(!said.contains("warning"), "{said}");
    let export = project.export(&config);
    let kinds: BTreeSet<_> =
        export.all("routines").iter().map(|routine| routine["kind"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["function", "kernel", "method", "wasm"].into());
    for page in export
        .all("routines")
        .iter()
        .map(|routine| routine["page"].as_str().unwrap())
        .chain(["index.html"])
    {
        assert_contains(
            &project.select(page, "figure:has(svg.flame rect) figcaption")[0],
            "width: ",
        );
    }
    assert_contains(project.select("index.html", "svg.chart text").concat(), "loop-vectorize");
}

#[test]
fn every_fixture_gives_the_same_bytes_on_any_threads_in_any_folder() {
    let (one, other) = (Project::of(""), Project::of(""));
    one.build(&["-j", "1"]);
    let folders = "wasm wasm-recorded stored spellings profiled profile-weights profile llvm julia gpu gcc cpu-rules compilers changes gpu-binaries";
    other.build(&["-j", "7"].into_iter().chain(folders.split(' ')).collect::<Vec<_>>());
    let (first, second) = (files(&one.path("site")), files(&other.path("site")));
    assert!(first.keys().eq(second.keys()));
    assert_eq!(
        first.iter().find(|(name, bytes)| second[*name] != **bytes).map(|(name, _)| name),
        None
    );
    assert_eq!(one.export(&["-j", "1"]), other.export(&["-j", "7"]));
}

#[test]
fn a_family_without_data_has_no_tab() {
    let project = Project::of("wasm/basic");
    project.build(&[]);
    assert_eq!(
        project.select("index.html", "header nav a"),
        ["Overview", "Findings", "Wasm", "Guide", "Inputs"]
    );
}

#[test]
fn text_from_the_input_stays_text() {
    let hostile = "</script><img src=x onerror=alert(1)>{{ 7*7 }}\"&lt;";
    let quoted = format!("'{hostile}'");
    let file = "<img src=x>.c";
    let project = Project::new();
    let records = [
        missed_loop(&format!("{file}:1:1"), &quoted),
        inlined(&quoted, "top", &[]),
        record(
            "Missed",
            &format!("'<img>'/{quoted}"),
            &format!("{file}:1:1"),
            &quoted,
            &[&format!("String: {quoted}"), r#"String: "\e[2J\0""#],
        ),
        missed_loop(&format!("{file}:1:2"), r#""bell\a\e[2J""#),
    ];
    project.write("book.toml", format!("[book]\ntitle = {quoted}\ndescription = {quoted}"));
    project
        .write("a.opt.yaml", records.concat())
        .write("d.log", "precompile(Tuple{typeof(Main.var\"<img>\")})");
    if cfg!(unix) {
        project.write(file, hostile);
    }
    let run = project.build(&[]);
    // The packed data is JSON, which no browser reads as markup.
    for (path, bytes) in files(&project.path("site")) {
        assert!(
            path.ends_with("baseline.perfsite")
                || !String::from_utf8(bytes).unwrap().contains("<img"),
            "{path:?}"
        );
    }
    assert!(!project.publishes("\x1b") && !run.stdout.contains('\x1b'));
    assert_eq!(project.select(project.export(&[]).page(hostile), "h1"), [hostile]);
    assert_contains(
        project.select(project.export(&[]).page("top"), ".flame title").concat(),
        hostile,
    );
}

#[test]
fn names_that_differ_in_case_or_only_at_the_end_get_their_own_pages() {
    let long = "x".repeat(5000);
    let names = [
        "Foo".to_owned(),
        "foo".to_owned(),
        "__init".to_owned(),
        format!("{long}a"),
        format!("{long}b"),
    ];
    let project = Project::new();
    project
        .write("a.opt.yaml", String::from_iter(names.iter().map(|name| size("a.c:1:0", name, 1))))
        .build(&[]);
    let export = project.export(&[]);
    for name in &names {
        assert_eq!(project.select(export.page(name), "h1"), [name.as_str()]);
    }
}

#[test]
fn a_long_source_and_a_crowded_line_are_split_and_nothing_is_lost() {
    const REMARKS: usize = 4000;
    let padding = "<&>".repeat(40);
    let remark = |index: usize| {
        let place = if index.is_multiple_of(2) { "a.c:4321:1" } else { "" };
        record(
            "Missed",
            "gvn/LoadClobbered",
            place,
            "f",
            &[&format!("String: 'remark-{index}; {padding}{padding}'")],
        )
    };
    let project = Project::new();
    project.write("a.c", "1<2&&3>4;\n".repeat(5000) + &"1&".repeat(600_000));
    project
        .write(
            "a.opt.yaml",
            (0..REMARKS).map(remark).collect::<String>() + &missed_loop("a.c:4321:1", "f"),
        )
        .build(&[]);

    let unpacked =
        |(path, bytes): (std::path::PathBuf, Vec<u8>)| match String::from_utf8_lossy(&bytes) {
            text if path.starts_with("data") => format!("{:?}", crate::links::unpack(&text)),
            text => crate::links::with_packed_markup(&text),
        };
    let site: String = files(&project.path("site")).into_iter().map(unpacked).collect();
    let shown: BTreeSet<_> = site
        .split("remark-")
        .skip(1)
        .filter_map(|rest| rest.split_once(';')?.0.parse::<usize>().ok())
        .collect();
    assert_eq!(shown, (0..REMARKS).collect());
    assert_eq!(site.matches("<p id=\"L").count(), 5001);
}

#[test]
fn past_the_cap_a_function_gets_a_row_and_keeps_its_remarks() {
    let project = Project::new();
    let functions =
        (1..=1200).map(|index| size(&format!("a.c:{index}:0"), &format!("f{index}"), index));
    let records = String::from_iter(functions)
        + &record("Missed", "x/Y", "", "f1", &["String: still here"])
        + &missed_loop("a.c:2:1", "f2");
    project.write("perfsite.toml", "[perfsite]\nmax-pages = 3").write("a.opt.yaml", records);
    assert_contains(project.build(&[]).stdout, "1,197 routines past max-pages");
    let export = project.export(&[]);
    assert_eq!(export.matching("routines", json!({ "page": null })).len(), 1197);
    assert!(["f2", "f1200", "f1199"].iter().all(|name| export.routine(name)["page"].is_string()));
    let rows: usize = ["functions.html", "functions-2.html", "functions-3.html"]
        .iter()
        .map(|page| project.select(page, "tbody tr").len())
        .sum();
    assert_eq!(rows, 1200);
    assert_contains(project.select("functions.html", ".notice").concat(), "max-pages is 3");
    assert!(project.publishes("still here"));
}

#[test]
fn deep_and_circular_inlining_stays_bounded() {
    let chain =
        (0..10_000).map(|depth| inlined(&format!("f{depth}"), &format!("f{}", depth + 1), &[]));
    let circle =
        inlined("ping", "'<[T; 4]>::default'", &[]) + &inlined("'<[T; 4]>::default'", "ping", &[]);
    let project = Project::new();
    project
        .write("book.toml", "[perfsite]\nmax-pages = 5")
        .write("a.opt.yaml", String::from_iter(chain) + &circle + &size("", "ping", 1));
    project.build(&[]);
    let stacks = project.folded(&[]);
    assert_eq!(
        stacks
            .iter()
            .filter(|(stack, _)| stack.starts_with("f10000"))
            .map(|(_, weight)| weight)
            .sum::<f64>(),
        10_001.0
    );
    assert_eq!(stacks["ping;<[T； 4]>::default;ping"], 1.0);
}

#[test]
fn a_source_links_to_its_place_in_the_repository() {
    for (url, expected) in [
        ("https://host/tree/repo.git", "https://host/tree/repo/blob/HEAD/app/a%20b.c#L1"),
        (
            "https://host/group/repo/-/tree/v1.2",
            "https://host/group/repo/-/blob/v1.2/app/a%20b.c#L1",
        ),
        ("https://host/src/main/{path}#lines-{line}", "https://host/src/main/app/a%20b.c#lines-1"),
    ] {
        let project = Project::new();
        project
            .write("app/book.toml", format!("[perfsite]\nrepository-url = '{url}'"))
            .write("app/a b.c", "int a;")
            .write(
                "app/a.opt.yaml",
                missed_loop("a b.c:1:1", "f") + &missed_loop("gone.c:1:1", "g"),
            );
        let config = ["--config", "app/book.toml"];
        project.build(&[&config[..], &["-o", "site", "--no-source"]].concat());
        let export = project.export(&config);
        let link = format!(".repository[href='{expected}']");
        assert_eq!(project.select(export.source_page("a b.c"), &link).len(), 1, "{url}");
        assert!(project.select(export.source_page("gone.c"), ".repository").is_empty());
    }
}

#[test]
fn the_search_index_is_split_and_has_every_routine() {
    let padding = "x".repeat(150);
    let names: BTreeSet<_> = (0..5000).map(|index| format!("f{index}{padding}")).collect();
    let project = Project::new();
    project
        .write("book.toml", "[perfsite]\nmax-pages = 1")
        .write("a.opt.yaml", String::from_iter(names.iter().map(|name| size("", name, 1))))
        .build(&[]);
    let parts = files(&project.path("site/data")).into_iter();
    let parts: Vec<_> = (parts.filter(|(name, _)| name.to_str().unwrap().starts_with("search-")))
        .map(|(_, script)| crate::links::unpack(str::from_utf8(&script).unwrap()))
        .collect();
    assert!(parts.len() > 1);
    let functions = parts.iter().flatten().filter(|entry| entry[0] == "function");
    assert_eq!(names, functions.map(|entry| entry[1].as_str().unwrap().to_owned()).collect());
}

/// If a rule's revision makes this fail, run `demo/make-records`.
#[test]
fn the_demo_has_a_run_a_cause_a_history_a_trial_and_a_kernels_code() {
    let (project, config) = (Project::new(), repository().join("book.toml"));
    let config = ["--config", config.to_str().unwrap()];
    let export = project.export(&config);
    assert_eq!(export.all("spots")[0]["file"], "demo/pitch.c");
    assert_eq!(export.0["changes"]["costs"][0]["cause"], "vectorization");
    assert_eq!(export.all("trials")[0]["outcome"], "faster");
    project.run(&[&["build", "-o", "site"], &config[..]].concat());
    assert_contains(project.read("site/history.html"), "v1.1");
    let shown = project.run(&[&["show", "convolve"], &config[..]].concat()).stdout;
    assert_contains(shown, "global_load_dwordx4");
}
