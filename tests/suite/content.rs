use crate::project::{Project, assert_contains, missed_loop};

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
