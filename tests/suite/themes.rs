use super::project;
use crate::project::{Project, assert_contains, files, fixture, record, repository};

#[test]
fn a_layout_replaces_the_built_in_one_or_one_of_its_blocks() {
    let project = project();
    let footer = r#"{% extends "default/base.html" %}{% block footer %}{% include "foot.html" %}{% endblock %}"#;
    let article = r#"{% extends "base.html" %}{% block main %}<h6>{{ title }}</h6>{% endblock %}"#;
    project
        .write("book.toml", "[book]\ntitle = 'A <b>'")
        .write("theme/layouts/base.html", footer)
        .write("theme/layouts/foot.html", "<footer>{{ site.title }} {{ path }}</footer>")
        .write("theme/layouts/article.html", article)
        .build(&[]);
    assert_eq!(project.select("findings.html", "footer"), ["A <b> findings.html"]);
    assert_eq!(project.select("findings.html", ".finding").len(), 1);
    assert_eq!(
        project.select("guide/flame-charts.html", "article, h6, footer"),
        ["Reading the flame charts", "A <b> guide/flame-charts.html"]
    );
}

#[test]
fn assets_are_replaced_added_or_appended() {
    let project = project();
    project
        .write("theme/assets/icon.svg", "<svg/>")
        .write("theme/assets/fonts/a.woff2", [0xff, 0])
        .write("theme/assets/styles/a.css", "/* mine */")
        .write("theme/assets/scripts/search.js", "// No search.")
        .build(&[]);
    assert_eq!(project.read("site/assets/icon.svg"), "<svg/>");
    assert_eq!(std::fs::read(project.path("site/assets/fonts/a.woff2")).unwrap(), [0xff, 0]);
    let (styles, scripts) =
        (project.read("site/assets/site.css"), project.read("site/assets/site.js"));
    assert!(styles.starts_with(":root") && styles.ends_with("/* mine */"));
    assert!(scripts.contains("// No search.") && !scripts.contains("addSearch"));
}

#[test]
fn a_copy_of_the_built_in_theme_changes_nothing() {
    let (plain, themed) = (project(), project());
    for folder in ["layouts", "assets"] {
        for (path, bytes) in files(&repository().join("themes/default").join(folder)) {
            themed.write(themed.path("theme").join(folder).join(path), bytes);
        }
    }
    assert_eq!(plain.build(&[]).stderr, themed.build(&[]).stderr);
    assert!(files(&plain.path("site")) == files(&themed.path("site")));
}

/// Builds with what `init --theme` wrote at commit 563bf91. Projects keep such copies, so every
/// later release must fill those layouts, though the built-in ones may come to show more.
fn build_with_released_theme(project: &Project, args: &[&str]) {
    for (path, bytes) in files(&fixture("themes/563bf91")) {
        project.write(project.path("theme").join(path), bytes);
    }
    let run = project.build(args);
    assert!(!run.stderr.contains("theme"), "{}", run.stderr);
}

#[track_caller]
fn assert_shows(project: &Project, page: &str, selector: &str, text: &str) {
    assert_contains(project.select(page, selector).concat(), text);
}

fn first_page_in(project: &Project, folder: &str) -> String {
    let pages = files(&project.path("site").join(folder));
    format!("{folder}/{}", pages.keys().next().unwrap().display())
}

#[test]
fn a_released_theme_still_shows_functions_sources_and_changes() {
    let project = Project::of("llvm/diff");
    let args = ["after", "--baseline", "before"];
    build_with_released_theme(&project, &args);
    let export = project.export(&args);
    let (tone, source) = (export.page("tone"), export.source_page("after/tone.c"));
    for (page, selector, text) in [
        ("index.html", "header nav a", "Changes"),
        ("index.html", ".tiles a", "Loops vectorized1 of 2"),
        ("index.html", "main > .brief tr", "4323−20"),
        ("index.html", ".columns .finding", "The loop in tone is not vectorized"),
        ("changes.html", "#new .finding", "curve is no longer inlined"),
        ("changes.html", "#figures tr", "4323−20"),
        ("changes.html", "#added td", "curve"),
        ("findings.html", ".list .finding", "The loop in tone is not vectorized"),
        ("findings.html", ".filter option", "loop-not-vectorized (1)"),
        ("functions.html", ".list td", "checksum"),
        ("inputs.html", ".list td", "after/tone.opt.yaml"),
        ("guide/flame-charts.html", "article h1", "Reading the flame charts"),
        (tone, "h1", "tone"),
        (tone, "#changes tr", "4323−20"),
        (tone, ".loops", "not vectorized"),
        (tone, ".finding", "curve is no longer inlined"),
        (source, ".code > p", "out[i] = curve(in[i]);"),
        (source, ".steps a[href]", "Next finding"),
    ] {
        assert_shows(&project, page, selector, text);
    }
}

#[test]
fn a_released_theme_still_shows_kernels() {
    let project = Project::of("gpu/kernels");
    build_with_released_theme(&project, &["hip-lto"]);
    let export = project.export(&["hip-lto"]);
    assert_shows(&project, "kernels.html", ".list td", "blur gfx90a");
    assert_shows(&project, export.page("blur"), ".flame title", "smooth");
    assert_shows(&project, export.page("blur"), ".finding", "window");
    assert_shows(&project, export.page("blur"), "tr", "Vector registers");
}

#[test]
fn a_released_theme_still_shows_a_wasm_module() {
    let project = Project::of("wasm/basic");
    build_with_released_theme(&project, &[]);
    let (export, module) = (project.export(&[]), first_page_in(&project, "module"));
    assert_shows(&project, &module, ".tiles .card", "Direct calls8 of 10");
    assert_shows(&project, &module, "td", "branch_hint");
    assert_shows(&project, export.page("main"), ".disassembly", "runs 64 to 128 times a call");
}

#[test]
fn a_released_theme_still_shows_a_julia_run() {
    let project = Project::of("julia/fix-before");
    build_with_released_theme(&project, &[]);
    let (export, run) = (project.export(&[]), first_page_in(&project, "run"));
    assert_shows(&project, &run, ".tiles .card", "Dynamic dispatches30.0 M");
    assert_shows(&project, &run, ".flame title", "Main.energy");
    assert_shows(&project, export.page("Main.energy"), ".finding", "dispatches Base.* at run time");
    assert_shows(&project, export.page("Main.energy"), "pre.dynamic", "0.5 *");
}

#[test]
fn a_released_theme_still_shows_rows_that_overflow() {
    let remarks = (0..2000).map(|index| {
        let text = format!("String: remark {index} {}end", "word ".repeat(100));
        record("Missed", "x/Y", "", "f", &[&text])
    });
    let project = Project::new();
    build_with_released_theme(project.write("a.opt.yaml", String::from_iter(remarks)), &[]);
    let last = project.export(&[]).page("f").replace(".html", "-more-2.html");
    assert_eq!(project.select(&last, "h1 a"), ["f"]);
    assert_eq!(project.select(&last, ".pager [aria-current]"), ["2", "2"]);
    assert_shows(&project, &last, "main", "remark 1999 word");
}

#[test]
fn a_mistake_in_a_layout_names_its_line_and_keeps_the_old_site() {
    let project = project();
    project.build(&[]);
    let before = files(&project.path("site"));
    let in_footer = |text| {
        format!("{{% extends 'default/base.html' %}}\n{{% block footer %}}\n{text}{{% endblock %}}")
    };
    for (layout, expected) in [
        ("\n{% if %}".to_owned(), "theme/layouts/base.html: line 2: syntax error"),
        (in_footer("{{ site.titel }}"), "theme/layouts/base.html: line 3: undefined value"),
        (
            in_footer("{% include '../../a.opt.yaml' %}"),
            "theme/layouts/base.html: line 3: template not found",
        ),
        (
            in_footer(
                "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
            ),
            "line 3: it takes too many steps",
        ),
        (in_footer("{{ 'x' * 1000000 }}"), "larger than 1 MB"),
        (format!("{{{{ 1{} }}}}", "+1".repeat(500_000)), "base.html is larger than 64 kB"),
        ("{% extends 'base.html' %}".to_owned(), "write \"default/NAME.html\""),
        (
            "{% include 'base.html' %}".to_owned(),
            "theme/layouts/base.html: line 1: recursion limit",
        ),
    ] {
        let run = project.write("theme/layouts/base.html", layout).run(&["build"]);
        assert_eq!(run.status, 2, "{}", run.stderr);
        assert_contains(run.stderr, expected);
    }
    assert!(before == files(&project.path("site")));
}

#[test]
fn what_has_no_effect_is_reported() {
    let project = Project::of("wasm/basic");
    let base = "{% extends \"default/base.html\" %}\n{% block foter %}a{% endblock %}\n\
        {% block banner %}{% block own %}{% include \"part.html\" %}{% endblock %}{% endblock %}";
    project
        .write("theme/layouts/base.html", base)
        .write("theme/layouts/part.html", "<img src=\"{{ root }}assets/logo.svg\" alt=\"\">");
    for file in [
        "layouts/overveiw.html",
        "assets/logo.svg",
        "assets/brand.css",
        "assets/con.svg",
        "custom.js",
        "README.md",
    ] {
        project.write(format!("theme/{file}"), "");
    }
    let said = project.build(&[]).stderr;
    for words in [
        "base.html: line 2: no layout has a block `foter` to replace, so it is not shown; did you mean `footer`?",
        "did you mean `overview.html`?",
        "brand.css: is not used by any layout, style or script; move it to theme/assets/styles/",
        "custom.js: is not used; move it to theme/assets/scripts/",
    ] {
        assert_contains(&said, words);
    }
    assert_contains(&said, "con.svg: is not used");
    assert_eq!(said.lines().count(), 5, "{said}");
}

#[test]
fn a_misplaced_file_is_reported_and_an_mdbook_theme_is_not() {
    let project = project();
    let run = project.write("theme/base.html", "").write("theme/index.hbs", "{{#if}}").build(&[]);
    assert_contains(
        &run.stderr,
        "theme/base.html: is not used; move it to theme/layouts/base.html",
    );
    assert!(!run.stderr.contains("index.hbs"));
}
