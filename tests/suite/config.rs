use serde_json::json;

use crate::project::{Project, assert_contains, missed_loop};

fn project(config: &str) -> Project {
    let project = Project::new();
    for folder in ["build", "build/CMakeScratch", "other"] {
        project.write(format!("{folder}/a.opt.yaml"), missed_loop("/ci/a.c:1:1", "f"));
    }
    project.write("src/a.c", "").write("book.toml", config);
    project
}

#[test]
fn a_real_mdbook_file_saved_on_windows_gives_the_title() {
    let project = project(
        "\u{feff}[book]\r\ntitle = \"Tidal\"\r\nauthors = []\r\n[output.html]\r\nfold = { enable = true }\r\n",
    );
    project.build(&[]);
    assert_eq!(project.select("index.html", "header b"), ["Tidal"]);
    project.write("perfsite.toml", "[book]\ntitle = 'Preferred'").build(&[]);
    assert_eq!(project.select("index.html", "header b"), ["Preferred"]);
}

#[test]
fn a_second_config_does_not_silence_the_settings_of_the_first() {
    let project = project("[[perfsite.budget]]\nrule = 'loop-not-vectorized'\nmax = 0\n");
    assert_eq!(project.run(&["check"]).status, 1);
    let run = project.write("perfsite.toml", "[book]\ntitle = 'a'").run(&["check"]);
    assert_eq!(run.status, 2);
    assert_contains(run.stderr, "book.toml has settings under [perfsite]");
}

#[test]
fn paths_are_relative_to_the_config() {
    let project = project("");
    let config = r#"[perfsite]
        inputs = ["../build"]
        exclude = ["**/CMakeScratch/**"]
        out = "../site"
        source-roots = ["../src"]
        path-map = ["/ci=../src"]
        base-url = "https://example.org/report/"
        repository-url = "https://example.org/code""#;
    project.write("docs/perf.toml", config).build(&["--config", "docs/perf.toml"]);
    let export = project.export(&["--config", "docs/perf.toml"]);
    assert_eq!(export.one("inputs", json!({}))["path"], "../build/a.opt.yaml");
    export.one("sources", json!({ "found": true }));
    assert!(
        project.publishes("\"https://example.org/report/findings.html\"")
            && project.publishes("https://example.org/code")
    );
}

#[test]
fn a_mistake_names_the_file_the_line_and_the_way_out() {
    for (config, expected) in [
        (
            "[perfsite]\nout = 'site'\nsource_root = ['.']",
            "book.toml: line 3: unknown key `source_root` under [perfsite]; did you mean `source-roots`?",
        ),
        ("[perfsite]\ninputs = 'build'", "line 2"),
        ("inputs = []", "line 1: `inputs` belongs under [perfsite]"),
        ("[book]\nbaseline = 'other'", "line 2: `baseline` belongs under [perfsite]"),
        (
            "[[perfsite.budget]]\nmetric = 'run_events'\nfile = 'src'\nmax = 1",
            "remove the selectors",
        ),
        ("[perfsite]\ncolour = 1", "the keys are inputs, exclude"),
        ("[book\n", "book.toml"),
        ("[perfsite]\ninputs = ['biuld']", "biuld"),
        ("[perfsite]\npath-map = ['/ci']", "FROM=TO"),
        ("[perfsite]\nexclude = ['[']", "exclude"),
        ("[perfsite]\nrepository-url = 'javascript:x'", "https://"),
    ] {
        let run = project(config).run(&["build"]);
        assert_eq!(run.status, 2);
        assert_contains(run.stderr, expected);
    }
}

#[test]
fn a_table_that_was_meant_for_us_is_named() {
    let said = |file: &str, config: &str| {
        let project = project("");
        let run =
            project.write(file, format!("\n{config}\n")).run(&["check", "-q", "--baseline=other"]);
        assert_eq!(run.status, 0, "{}", run.stderr);
        run.stderr
    };
    for (heading, name, meant) in [
        ("[[budgets]]", "budgets", "[[perfsite.budget]]"),
        ("[[Perfsite.budget]]", "Perfsite", "[perfsite]"),
        ("[[perfsight.ignore]]", "perfsight", "[perfsite]"),
        ("[[tool.perfsite.budget]]", "tool.perfsite", "[perfsite]"),
        ("[[perf.budget]]", "perf.budget", "[[perfsite.budget]]"),
        ("[[book.ignores]]", "book.ignores", "[[perfsite.ignore]]"),
        ("[Book]", "Book", "[book]"),
    ] {
        for file in ["book.toml", "perfsite.toml"] {
            let warning =
                format!("warning: {file}: line 2: `{name}` is ignored; did you mean {meant}?\n");
            assert_eq!(said(file, heading), warning);
        }
    }
    let mdbooks =
        "[build]\n[rust]\n[preprocessor.links]\n[output.html.print]\n[output.website]\nignore = []";
    assert_eq!(said("book.toml", mdbooks), "");
    assert_contains(said("perfsite.toml", mdbooks), "line 2: `build` is ignored; the tables are");
}

#[test]
fn no_page_holds_the_login_of_an_address() {
    let project = project("[perfsite]\nbase-url = 'https://me:hunter/2@example.org/report'");
    let refusal =
        project.run(&["build", "--repository-url", "git+https://hunter2@example.org"]).stderr;
    assert_contains(refusal, "`git+https://example.org` is not");
    project.build(&["--repository-url", "https://token:hunter@2@example.org/us/@app.git"]);
    assert!(project.publishes("https://example.org/us/@app") && !project.publishes("hunter"));
}

#[test]
fn the_configs_baseline_is_used_for_its_own_inputs_and_named_otherwise() {
    let project = project("[perfsite]\ninputs = ['build']\nbaseline = 'other'");
    assert_contains(project.run(&["check", "build/CMakeScratch"]).stdout, "no new warnings");
    let run = project.run(&["check", "other"]);
    assert_contains(run.stdout, "no errors");
    assert_contains(run.stderr, "the config's baseline is not used");
}

#[test]
fn a_selector_fits_both_spellings_of_a_rust_method() {
    // Both are the method `sum` of `app::Acc`.
    for symbol in ["_ZN3app3Acc3sum17hefcecbb46c6d03afE", "_RNvMCskBB6tVf1v4y_3appNtB2_3Acc3sum"] {
        for (pattern, fits) in [
            ("app::*", true),
            ("app::Acc::sum", true),
            ("<app::Acc>::*", true),
            ("<*>::other", false),
            ("app::sum", false),
        ] {
            let project = Project::new();
            project.write("a.opt.yaml", crate::project::missed_loop("a.rs:2:3", symbol));
            project.write("perfsite.toml", format!("[[perfsite.ignore]]\nroutine = '{pattern}'"));
            assert_eq!(project.export(&[]).all("findings").is_empty(), fits, "{pattern} {symbol}");
        }
    }
}
