#[path = "themes.rs"]
mod themes;

use crate::llvm::inlined;
use crate::project::{Project, assert_contains, files, missed_loop, size};

fn project() -> Project {
    let project = Project::new();
    project.write("a.opt.yaml", missed_loop("a.c:1:1", "f"));
    project
}

fn page(project: &Project, stem: &str) -> String {
    let pages = std::fs::read_dir(project.path("site/page"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    format!("page/{}", pages.into_iter().find(|name| name.starts_with(stem)).unwrap())
}

#[test]
fn markdown_becomes_linked_pages_and_the_index_opens_the_overview() {
    let project = project();
    project.write("content/index.md", "# Hello\n\nSee [the plan](notes/My%20Plan.md#next-steps).");
    let plan = "---\ntitle: The plan\n---\n\n| a | b |\n|:-:|--:|\n| 1 | 2 |\n\n## Next steps\n\n![chart](../chart.png) [rules](../guide/ranking.md) [all](../findings.html)";
    project
        .write("content/notes/My Plan.md", plan)
        .write("content/chart.png", "png")
        .write("content/unused.png", "swordfish");
    assert_eq!(project.build(&[]).stderr.matches("warning").count(), 0);
    assert_eq!(project.select("index.html", ".prose h2, .prose a"), ["Hello", "the plan"]);
    assert_eq!(
        project.select(&page(&project, "my-plan"), "h1, td, article a, img"),
        ["The plan", "1", "2", "", "rules", "all"]
    );
    assert!(!project.publishes("swordfish"));
}

#[test]
fn a_dead_link_is_reported_and_raw_html_stays_text() {
    let project = project();
    let text = "# A\n\n[gone](gone.md) [script](javascript:alert(1)) [secret](../a.opt.yaml)\n\n<script>alert(1)</script>\n\n![far](https://example.org/a.png)";
    let run = project.write("content/a.md", text).build(&[]);
    assert_contains(&run.stderr, "content/a.md: line 3: the link to gone.md leads nowhere");
    assert_eq!(project.select(&page(&project, "a-"), "article a"), ["far"]);
    assert_contains(
        project.select(&page(&project, "a-"), "article").concat(),
        "<script>alert(1)</script>",
    );
}

#[test]
fn front_matter_sets_the_order_and_each_page_leads_to_the_next() {
    let project = project();
    project
        .write("content/a.md", "# Unordered\n\nLast.")
        .write("content/b.md", "---\norder: 10\ndescription: Said here\n---\n# Second\n\nNot here.")
        .write("content/c.md", "---\norder: 9\n---\n# First\n\nOpening.\n\n| a |\n|--:|\n| 1 |")
        .build(&[]);
    assert_eq!(
        project.select("notes.html", "td"),
        ["First", "Opening.", "Second", "Said here", "Unordered", "Last."]
    );
    assert_eq!(project.select(&page(&project, "b-"), "a[rel]"), ["← First", "Unordered →"]);
    assert_eq!(project.select(&page(&project, "c-"), "td.right"), ["1"]);
}

/// Functions `f` and `g`, with a finding each, and two static functions called `twin`.
fn live(markdown: &str) -> (Project, String) {
    let project = Project::new();
    let records = [
        size("a.c:1:0", "f", 1234),
        missed_loop("a.c:2:1", "f"),
        inlined("helper", "f", &[]),
        missed_loop("lib/b.c:2:1", "g"),
        size("a.c:9:0", "twin", 1),
    ];
    project
        .write("a.opt.yaml", records.concat())
        .write("b.opt.yaml", size("lib/b.c:9:0", "twin", 2));
    let stderr = project.write("content/a.md", markdown).build(&[]).stderr;
    (project, stderr)
}

#[test]
fn a_page_embeds_figures_links_charts_and_findings() {
    let (project, stderr) = live(
        r#"# {{ link("f") }} today

{{ metric("f", "instructions") }}; {{ value("f", "instructions") + 1 }}; {{ metric("g", "spills") }};
{{ metric("twin", "instructions", file="lib/b.c") }}

{% if count_findings(family="cpu") == 2 and count_findings(family="gpu") == 0 %}Two.{% endif %}
{{ flame("f") }} {{ findings(file="lib/**") }} {{ findings(limit=1) }} {{ findings(routine="tw*") }}
[Filtered](findings.html#file=lib)"#,
    );
    assert!(!stderr.contains("content/"), "{stderr}");
    let select = |selector| project.select(&page(&project, "a-"), selector);
    assert_eq!(select("article > p"), ["1,234; 1235; not measured;\n2", "Two.", "Filtered"]);
    assert_eq!(select("h1 a"), ["f"]);
    assert_contains(&select("title")[0], "f today");
    assert_contains(select(".flame title").concat(), "helper");
    assert_eq!(select(".embed:nth-of-type(2) .finding code"), ["g"]);
    assert_eq!(select(".embed > p"), ["1 more among all findings", "No finding matches."]);
}

#[test]
fn code_and_escaped_braces_are_not_evaluated() {
    let (project, stderr) = live(
        "`{{1, 2}}` \\{{ x }} {#id} {{ 6 * 7 }}\n\n```c\nint a[] = {{1}}; {% x\n```\n\n<!-- {{ -->",
    );
    assert!(!stderr.contains("content/"), "{stderr}");
    assert_eq!(
        project.select(&page(&project, "a-"), "article > *"),
        ["{{1, 2}} {{ x }} {#id} 42", "int a[] = {{1}}; {% x\n"]
    );
}

#[test]
fn what_an_expression_gives_is_neither_markup_nor_a_template() {
    let name = "*a* [b](c.md) <img> {{ 7*7 }} `d` &lt;";
    let project = Project::new();
    project.write("a.opt.yaml", size("a.c:1:0", &format!("'{name}'"), 1));
    let quoted = name.replace('`', "\\u0060");
    project
        .write("content/a.md", format!("{{{{ \"{quoted}\" }}}}\n\n{{{{ link(\"{quoted}\") }}}}"));
    project.build(&[]);
    assert_eq!(project.select(&page(&project, "a-"), "article > p"), [name, name]);
}

#[test]
fn a_mistake_in_a_page_names_its_line_and_the_way_out() {
    for (markdown, expected) in [
        ("\n\n{{ link('twim') }}", "line 3: no routine is called `twim`; did you mean `twin`?"),
        (
            "\n{{ metric('f', 'instruction') }}",
            "line 2: no metric is called `instruction`; did you mean `instructions`?",
        ),
        (
            "{{ flame('twin') }}",
            "line 1: `twin` names 2 routines; choose with file=\"a.c\" or file=\"lib/b.c\"",
        ),
        (
            "{{ flame('f', weight='Time') }}",
            "line 1: `f` has no such chart; its weights are: Inlining",
        ),
        ("{{ findings(rule='loop-not-vectorised') }}", "did you mean `loop-not-vectorized`?"),
        (
            "{{ findings(rules='x') }}",
            "line 1: too many arguments: unknown keyword argument 'rules'",
        ),
        ("{{ value('f', 'spills') < 1 }}", "line 1: `spills` was not measured for `f`"),
        ("{{ count_findings(routine='twim') }}", "no routine matches `twim`; did you mean `twin`?"),
        ("{{ findings(file='src/**') }}", "line 1: no file matches `src/**`"),
        (
            &*format!("\n{{{{ 1{} }}}}", "+1".repeat(500_000)),
            "line 2: a page with live data may hold 64 kB",
        ),
        ("\n{{ nothing }}", "line 2: undefined value"),
        ("---\ntitle: A\n---\n\n{{ 1 +", "line 5: syntax error"),
        (
            "---\ntitle: A\norder: soon\n---\n",
            "line 3: the front matter was left out: order: invalid type",
        ),
        (
            "{% for n in range(9) %}\n{{ n }}\n{% endfor %}\n\n[x](gone.md)",
            "line 5: the link to gone.md",
        ),
        (
            "\n{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
            "line 2: it takes too many steps",
        ),
        (
            "{% set chart = flame('f') %}\n{% for n in range(40000) %}{{ chart }}{% endfor %}",
            "line 2: there is too much live data",
        ),
    ] {
        let project = Project::new();
        let twins = size("a.c:9:0", "twin", 1) + &size("a.c:1:0", "f", 1);
        project.write("a.opt.yaml", twins).write("b.opt.yaml", size("lib/b.c:9:0", "twin", 2));
        let run = project.write("content/a.md", markdown).run(&["build"]);
        assert_eq!(run.status, 0, "{}", run.stderr);
        assert_contains(&run.stderr, "content/a.md: line ");
        assert_contains(&run.stderr, expected);
    }
}

#[test]
fn a_misspelt_key_or_extension_is_named_and_other_tools_keys_are_not() {
    let project = project();
    let page = "---\ntitel: A\ndate: 2020-01-01\nOrder: 1\ndescription: B\n---\n";
    let said =
        project.write("content/a.md", page).write("content/b.markdown", "").build(&[]).stderr;
    assert_contains(&said, "content/a.md: line 2: `titel` is ignored; did you mean `title`?");
    assert_contains(&said, "content/a.md: line 4: `Order` is ignored; did you mean `order`?");
    assert_contains(&said, "content/b.markdown: was left out");
    assert_eq!(said.matches("warning").count(), 3, "{said}");
}

#[test]
fn pages_and_themes_saved_on_windows_give_the_same_site() {
    let sites = [("", "\n"), ("\u{feff}", "\r\n")].map(|(mark, ending)| {
        let project = project();
        for (path, text) in [
            ("content/a.md", "---\ntitle: A\n---\n\n{{ link('f') }}\n\n```\na\nb\n```\n"),
            ("theme/layouts/article.html", "{% extends 'default/article.html' %}\n{% block footer %}\n<p>a\nb</p>{% endblock %}\n"),
            ("theme/assets/styles/mine.css", "b {\n}\n"),
        ] {
            project.write(path, mark.to_owned() + &text.replace('\n', ending));
        }
        project.build(&[]);
        files(&project.path("site"))
    });
    assert!(sites[0] == sites[1]);
}

#[cfg(unix)]
#[test]
fn links_and_hidden_files_are_never_published() {
    let project = project();
    project
        .write("private/key.png", "swordfish")
        .write("content/.hidden/key.png", "swordfish")
        .write("theme/assets/.env", "swordfish")
        .write("theme/assets/..\\..\\escaped.txt", "swordfish")
        .write("theme/assets/a\\..\\..\\..\\escaped.txt", "swordfish")
        .write(
            "content/a.md",
            "![](key.png) ![](folder/key.png) ![](../private/key.png) ![](.hidden/key.png)",
        );
    for (target, link) in [
        ("private/key.png", "content/key.png"),
        ("private/key.png", "content/key.md"),
        ("private", "content/folder"),
        ("private/key.png", "theme/assets/key.png"),
        ("private", "theme/layouts"),
    ] {
        std::os::unix::fs::symlink(project.path(target), project.path(link)).unwrap();
    }
    project.build(&[]);
    assert!(!project.publishes("swordfish") && !project.path("escaped.txt").exists());
    assert_contains(
        project.select("inputs.html", "#problems tr").concat(),
        "theme/assets/key.pngskippedis a link",
    );
}
