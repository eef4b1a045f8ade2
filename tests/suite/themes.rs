use super::project;
use crate::project::{Project, assert_contains, files, repository};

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
fn the_layout_of_the_inputs_has_its_rows_under_their_documented_name() {
    let project = project();
    let layout = r#"{% extends "base.html" %}{% block main %}{{ inputs }}{% endblock %}"#;
    project.write("theme/layouts/inputs.html", layout).build(&[]);
    assert_contains(project.select("inputs.html", "tr").concat(), ".opt.yaml");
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
        "layouts/index.html",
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
    assert_contains(&said, "layouts/index.html: is not used");
    assert_eq!(said.lines().count(), 6, "{said}");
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
