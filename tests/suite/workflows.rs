//! The workflows that `init` writes, run against mocks of GitHub and GitLab.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Output;

use itertools::Itertools;
use regex::{Captures, Regex};
use serde_yaml::Value;

use crate::guide_steps::{shell, succeed};
use crate::history_git::GIT;
use crate::project::{Project, assert_contains, files, fixture};

const GITHUB_FILE: &str = ".github/workflows/perfsite.yml";
/// What the check says of the version `after`, if it compared that with `before`.
const REGRESSION: &str = "`curve` is no longer inlined";

const CMAKE: &str =
    "cmake_minimum_required(VERSION 3.20)\nproject(tone C)\nadd_executable(app main.c tone.c)\n";
const MAIN: &str = "void tone(int *, const int *, int);
static int in[4096], out[4096];
int main(void) { for (int i = 0; i < 200; i++) tone(out, in, 4096); }\n";

/// The values that a condition may name. Those that are not set are empty.
type Context<'c> = [(&'c str, &'c str)];

/// A condition made of comparisons, `&&`, `||` and parentheses. It compares only text, because
/// GitHub finds a missing value equal to `false`.
fn holds(condition: &str, context: &Context) -> bool {
    if let Some((before, rest)) = condition.rsplit_once('(') {
        let (inner, after) = rest.split_once(')').unwrap();
        let outcome = if holds(inner, context) { "'true'" } else { "''" };
        return holds(&format!("{before}{outcome}{after}"), context);
    }
    let compare = |comparison: &str| {
        let value = |operand| value_of(operand, context);
        match comparison.split(' ').collect_vec()[..] {
            [operand] => !value(operand).is_empty(),
            [left, "==", right] => value(left) == value(right),
            [left, "!=", right] => value(left) != value(right),
            _ => panic!("cannot evaluate {comparison}"),
        }
    };
    condition.split(" || ").any(|all| all.split(" && ").all(compare))
}

fn value_of<'c>(operand: &'c str, context: &Context<'c>) -> &'c str {
    if operand.starts_with(['\'', '"']) {
        return &operand[1..operand.len() - 1];
    }
    let entry = context.iter().find(|(name, _)| *name == operand.trim_start_matches('$'));
    entry.unwrap_or_else(|| panic!("cannot evaluate {operand}")).1
}

/// Answers each request with the status in the file `../status`, on loopback. GitLab's list of files does so.
fn serve(project: &Project) -> String {
    let file = project.path("../status");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            lines.take_while(|line| !line.is_empty()).for_each(drop);
            let status = std::fs::read_to_string(&file).unwrap();
            write!(stream, "HTTP/1.0 {status} .\r\nContent-Length: 0\r\n\r\n").unwrap();
        }
    });
    address
}

/// A CMake project with the workflow that a flag of `init` writes, and a server for it to ask.
struct Repository {
    project: Project,
    workflow: Value,
    server: String,
    visibility: &'static str,
    /// The variable `PERFSITE_PUBLISH`.
    publish: &'static str,
}

impl Repository {
    fn new(flag: &str, file: &str, visibility: &'static str) -> Self {
        let project = Project::new();
        project.write("CMakeLists.txt", CMAKE).write("main.c", MAIN);
        project.run(&["init", flag]);
        assert_eq!(project.read(file).matches("# EDIT").count(), 2);
        let workflow = serde_yaml::from_str(&project.read(file)).unwrap();
        let server = serve(&project);
        Repository { project, workflow, server, visibility, publish: "" }
    }

    /// Pushes a version of the source to a branch of the remote, which the first call makes.
    fn push(&self, branch: &str, version: &str) {
        let source = std::fs::read(fixture(&format!("llvm/diff/{version}/tone.c"))).unwrap();
        let commands = format!(
            "{GIT}git init -q -b main; git init -q --bare ../remote.git; git checkout -qB {branch}
            git add -A; git commit -qm {version} --allow-empty; git push -qf ../remote.git {branch}"
        );
        succeed(self.project.write("tone.c", source), &commands);
    }

    /// Runs a script in `../ci`, which is a new shallow clone of the last push.
    fn run(&self, script: &str, variables: &Context) -> Output {
        let tools = [("CC", "clang-22"), ("no_proxy", "127.0.0.1")];
        let script = format!(
            r#"{GIT}cargo() {{ :; }}; apt-get() {{ :; }}; sudo() {{ :; }}
            branch=$(git branch --show-current); cd ..; rm -rf ci
            git clone -q --depth 1 -b "$branch" "file://$PWD/remote.git" ci; cd ci
            {script}"#
        );
        shell(&self.project, &script, &[variables, &tools].concat())
    }

    fn has(&self, path: &str) -> bool {
        self.project.path(path).exists()
    }
}

#[track_caller]
fn assert_exits(output: &Output, status: i32) -> String {
    let log = String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned();
    assert_eq!(output.status.code(), Some(status), "{log}");
    log
}

/// `../release` holds what GitHub would say of the release.
const GH: &str = r#"gh() { case "$1 $2" in
    "workflow run") echo "$3 $5" > ../started ;;
    "release view") cat ../release || { echo "release not found" >&2; return 1; } ;;
    "release create") [ "$5" = --draft ] && cp "$4" ../draft.zip ;;
    "release upload") grep -q false ../release && cp "$4" ../uploaded.zip ;;
    *) return 1 ;;
esac; }"#;

impl Repository {
    fn on_github(visibility: &'static str) -> Self {
        Self::new("--github", GITHUB_FILE, visibility)
    }

    /// The steps that GitHub runs for an event. A name that starts with `v` is a tag's.
    fn github_steps(&self, event: &str, name: &str) -> Vec<&Value> {
        let context = [
            ("github.event_name", event),
            ("github.ref_type", if name.starts_with('v') { "tag" } else { "branch" }),
            ("github.ref_name", name),
            ("github.event.repository.default_branch", "main"),
            ("github.event.repository.visibility", self.visibility),
            ("vars.PERFSITE_PUBLISH", self.publish),
            ("steps.cache.outputs.cache-hit", ""),
            ("steps.history.outputs.order", "newest"),
            ("steps.base.outputs.moved", if event == "pull_request" { "true" } else { "" }),
            ("needs.record.outputs.order", if name == "main" { "newest" } else { "overtaken" }),
        ];
        let applies =
            |owner: &&Value| owner["if"].as_str().is_none_or(|test| holds(test, &context));
        let jobs = self.workflow["jobs"].as_mapping().unwrap().values().filter(applies);
        jobs.flat_map(|job| job["steps"].as_sequence().unwrap()).filter(applies).collect()
    }

    /// Runs those steps. Their artifacts go to `../artifacts`, and a deployed site to `../pages`.
    fn github_run(&self, event: &str, name: &str) -> Output {
        let temp = self.project.path("../temp");
        let context = [
            ("runner.temp", temp.to_str().unwrap()),
            ("github.token", "secret"),
            ("github.repository", "us/tone"),
        ];
        let expression = Regex::new(r"\$\{\{ (\S+) \}\}").unwrap();
        let mut script = format!(
            r#"{GH}
            rm -rf ../artifacts ../summary ../output; mkdir ../artifacts
            export GITHUB_ENV=$RUNNER_TEMP/env GITHUB_OUTPUT=$PWD/../output GITHUB_STEP_SUMMARY=$PWD/../summary
            "#
        );
        for step in self.github_steps(event, name) {
            let [name, path] = ["name", "path"].map(|key| step["with"][key].as_str().unwrap_or(""));
            let commands = match step["uses"].as_str().and_then(|uses| uses.split('@').next()) {
                None => step["run"].as_str().unwrap().to_owned(),
                // A job starts with no file of the one before.
                Some("actions/checkout") => {
                    script += "git clean -qfdx; rm -rf \"$RUNNER_TEMP\"; mkdir \"$RUNNER_TEMP\"; touch \"$GITHUB_ENV\"\n";
                    continue;
                }
                Some("actions/upload-artifact") => {
                    format!("mkdir ../artifacts/{name}; cp '{path}' ../artifacts/{name}")
                }
                Some("actions/download-artifact") => format!("cp ../artifacts/{name}/* '{path}'"),
                Some("actions/upload-pages-artifact") => format!("cp -r '{path}' ../artifacts"),
                Some("actions/deploy-pages") => {
                    "grep -qx order=newest ../output; rm -rf ../pages; cp -r ../artifacts/site ../pages".into()
                }
                Some(_) => continue,
            };
            let variables = step["env"].as_mapping().into_iter().flatten().map(|(name, value)| {
                format!("{}='{}'; ", name.as_str().unwrap(), value.as_str().unwrap())
            });
            let variables: String = variables.collect();
            let folder = step["working-directory"].as_str().unwrap_or(".");
            // Only the script can tell whether the default branch has moved.
            let condition = match step["if"].as_str() {
                Some(test) if test.contains("moved") => "grep -qx moved=true \"$GITHUB_OUTPUT\"",
                _ => "true",
            };
            script += &format!(
                "if {condition}; then (set -a; . \"$GITHUB_ENV\"; cd '{folder}'; {variables}\n{commands}\n); fi\n"
            );
        }
        let script = expression
            .replace_all(&script, |found: &Captures| value_of(&found[1], &context).to_owned());
        let variables = [
            ("RUNNER_TEMP", temp.to_str().unwrap()),
            ("GITHUB_SERVER_URL", "https://example.org"),
            ("GITHUB_REPOSITORY", "us/tone"),
            ("DEFAULT_BRANCH", "main"),
            ("TAG", if name.starts_with('v') { name } else { "" }),
        ];
        self.run(&script, &variables)
    }

    fn summary(&self) -> String {
        self.project.read("../summary")
    }
}

/// A visibility, the value of `PERFSITE_PUBLISH`, and whether a site may be deployed.
const SETTINGS: [(&str, &str, bool); 8] = [
    ("public", "", true),
    ("private", "", false),
    ("internal", "", false),
    ("", "", false),
    ("private", "false", false),
    ("private", "0", false),
    ("private", "true", true),
    ("internal", "true", true),
];

#[test]
fn github_uses_pages_only_for_a_public_repository_or_when_told_to() {
    let mut repository = Repository::on_github("");
    for (visibility, publish, may_deploy) in SETTINGS {
        (repository.visibility, repository.publish) = (visibility, publish);
        let events = [
            ("push", "main"),
            ("workflow_dispatch", "main"),
            ("push", "master"),
            ("pull_request", "7/merge"),
            ("push", "v1"),
        ];
        for (event, name) in events {
            let steps = repository.github_steps(event, name);
            let has = |key: &str, text: &str| {
                steps.iter().any(|step| step[key].as_str().unwrap_or("").contains(text))
            };
            let case = format!("{visibility:?} {publish:?} {event} {name}");
            let deploys = may_deploy && name == "main";
            assert_eq!(
                [has("uses", "upload-pages"), has("uses", "deploy-pages")],
                [deploys; 2],
                "{case}"
            );
            assert_eq!(has("run", "history.sh record"), ["main", "v1"].contains(&name), "{case}");
        }
    }
}

#[test]
#[ignore = "needs actionlint, CMake, clang-22, git and valgrind"]
fn a_public_github_repository_is_measured_published_checked_and_released() {
    let repository = Repository::on_github("public");
    let project = &repository.project;
    succeed(project, &format!("actionlint {GITHUB_FILE}"));

    repository.push("main", "before");
    assert_exits(&repository.github_run("push", "main"), 0);
    assert_contains(repository.summary(), "starts a new history");
    assert_exits(&repository.github_run("push", "v1"), 0);
    assert_eq!(project.read("../started"), "perfsite.yml main\n");
    assert_eq!(["../draft.zip", "../uploaded.zip"].map(|zip| repository.has(zip)), [true, false]);

    repository.push("topic", "after");
    let log = assert_exits(&repository.github_run("pull_request", "7/merge"), 1);
    assert_contains(
        log,
        "::error file=tone.c,line=8,title=perfsite%3A budget::The workload `run` runs",
    );
    assert_contains(repository.summary(), REGRESSION);

    repository.push("main", "after");
    assert_exits(&repository.github_run("push", "main"), 0);
    crate::links::check_site(&project.path("../pages"));
    let history = project.read("../pages/history.html");
    for part in [
        "href=\"releases/v1/index.html\"",
        "is no longer inlined",
        "https://example.org/us/tone/commit/",
    ] {
        assert_contains(&history, part);
    }
    assert_eq!(project.export(&["../pages"]).all("history").len(), 2);

    for (is_immutable, is_uploaded) in [("true", false), ("false", true)] {
        project.write("../release", is_immutable);
        assert_exits(&repository.github_run("push", "v2"), 0);
        assert_eq!(repository.has("../uploaded.zip"), is_uploaded);
    }
    assert_eq!(project.export(&["../uploaded.zip"]).all("history")[0]["label"], "v1");
}

#[test]
#[ignore = "needs CMake, clang-22, git and valgrind"]
fn a_private_github_repository_keeps_its_history_without_pages() {
    let repository = Repository::on_github("private");
    repository.push("main", "before");
    assert_exits(&repository.github_run("push", "main"), 0);
    assert!(repository.has("../artifacts/perfsite-report/perfsite-report.zip"));
    assert!(!repository.has("../pages"));

    assert_exits(&repository.github_run("pull_request", "7/merge"), 0);
    repository.push("topic", "after");
    assert_exits(&repository.github_run("pull_request", "7/merge"), 1);
    assert_contains(repository.summary(), REGRESSION);
    assert!(!repository.summary().contains("http"));
    assert!(!repository.has("../temp/base"));
}

#[test]
#[ignore = "needs CMake, clang-22, git and valgrind"]
fn a_pull_request_is_not_blamed_for_what_the_default_branch_has_gained_since() {
    let repository = Repository::on_github("private");
    repository.push("main", "after");
    repository.push("main", "before");
    assert_exits(&repository.github_run("push", "main"), 0);

    succeed(&repository.project, "git checkout -q HEAD~1");
    repository.push("topic", "after");
    let log = assert_exits(&repository.github_run("pull_request", "7/merge"), 0);
    assert_contains(log, "Passed: no new warnings");
}

/// A GitLab job's setting, or that of the job that it extends.
fn inherited<'p>(pipeline: &'p Value, job: &'p Value, keys: &[&str]) -> &'p Value {
    match (keys.iter().fold(job, |value, key| &value[key]), job["extends"].as_str()) {
        (Value::Null, Some(parent)) => inherited(pipeline, &pipeline[parent], keys),
        (value, _) => value,
    }
}

impl Repository {
    fn on_gitlab(visibility: &'static str) -> Self {
        Self::new("--gitlab", ".gitlab-ci.yml", visibility)
    }

    /// The jobs that GitLab runs for a branch, for a tag, or with neither for a merge request.
    fn gitlab_jobs(&self, branch: &str, tag: &str) -> Vec<&str> {
        let is_push = !branch.is_empty() || !tag.is_empty();
        let context = [
            ("CI_COMMIT_BRANCH", branch),
            ("CI_COMMIT_TAG", tag),
            ("CI_DEFAULT_BRANCH", "main"),
            ("CI_PIPELINE_SOURCE", if is_push { "push" } else { "merge_request_event" }),
            ("CI_PROJECT_VISIBILITY", self.visibility),
            ("PERFSITE_PUBLISH", self.publish),
        ];
        let runs = |job: &Value| {
            let mut rules = job["rules"].as_sequence().unwrap().iter();
            let rule = rules.find(|rule| holds(rule["if"].as_str().unwrap(), &context));
            rule.is_some_and(|rule| rule["when"] != "never")
        };
        let entries = self.workflow.as_mapping().unwrap().iter();
        let jobs = entries.filter(|(_, job)| job["extends"].is_string() && runs(job));
        jobs.map(|(name, _)| name.as_str().unwrap()).collect()
    }

    /// Runs those jobs in one folder, so that each has the artifacts of the one before.
    fn gitlab_run(&self, branch: &str, tag: &str) -> Output {
        let mut script = String::from("mkdir -p \"$TMPDIR\"\n");
        for name in self.gitlab_jobs(branch, tag) {
            let lines = ["before_script", "script"].into_iter().flat_map(|key| {
                inherited(&self.workflow, &self.workflow[name], &[key]).as_sequence().unwrap()
            });
            script += &format!("(\n{}\n)\n", lines.map(|line| line.as_str().unwrap()).join("\n"));
        }
        let [folder, temp] = ["../ci", "../temp"].map(|path| self.project.path(path));
        let variables = [
            ("CI_API_V4_URL", self.server.as_str()),
            ("CI_PROJECT_URL", "https://example.org/us/tone"),
            ("CI_PROJECT_PATH", "us/tone"),
            ("CI_COMMIT_TAG", tag),
            ("CI_PROJECT_ID", "1"),
            ("CI_PROJECT_DIR", folder.to_str().unwrap()),
            ("CI_DEFAULT_BRANCH", "main"),
            ("CI_PROJECT_VISIBILITY", self.visibility),
            ("PERFSITE_PUBLISH", self.publish),
            ("TMPDIR", temp.to_str().unwrap()),
        ];
        self.run(&script, &variables)
    }
}

#[test]
fn gitlab_uses_pages_only_for_a_public_project_or_when_told_to() {
    let mut repository = Repository::on_gitlab("");
    for (visibility, publish, may_deploy) in SETTINGS {
        (repository.visibility, repository.publish) = (visibility, publish);
        let case = format!("{visibility:?} {publish:?}");
        let pipelines = [("main", ""), ("topic", ""), ("", ""), ("", "v1")]
            .map(|(branch, tag)| repository.gitlab_jobs(branch, tag));
        let ending = if visibility == "public" { "" } else { "-private" };
        let expected = [
            format!("perfsite-report{}", if may_deploy { " pages" } else { "" }),
            format!("perfsite-check{ending}"),
            format!("perfsite-check{ending}"),
            format!("perfsite-release{ending}"),
        ];
        assert_eq!(pipelines.each_ref().map(|jobs| jobs.join(" ")), expected, "{case}");
        for job in pipelines.concat().into_iter().filter(|_| visibility != "public") {
            let pipeline = &repository.workflow;
            let access = inherited(pipeline, &pipeline[job], &["artifacts", "access"]);
            assert_eq!(access, "developer", "{case} {job}");
        }
    }
}

#[test]
fn gitlabs_jobs_never_make_a_pipeline_without_the_projects_own() {
    let written = |project: &Project, name| -> Value {
        project.run(&["init", "--gitlab"]);
        serde_yaml::from_str(&project.read(name)).unwrap()
    };
    // GitLab drops a pipeline that has only this stage, and accepts it whatever `stages` lists.
    let own = "stages: [verify]\nunit: { stage: verify, script: [make test] }\n";
    let included = written(Project::new().write(".gitlab-ci.yml", own), "perfsite.gitlab-ci.yml");
    assert_eq!(included[".perfsite"]["stage"], ".post");
    for (name, job) in included.as_mapping().unwrap().iter().skip(1) {
        assert_eq!(inherited(&included, job, &["stage"]), ".post", "{name:?}");
    }
    // With `workflow:rules`, a job without rules runs in a merge request's pipeline.
    let alone = written(&Project::new(), ".gitlab-ci.yml");
    assert!(alone[".perfsite"]["stage"].is_null());
    assert_eq!(alone["workflow"]["rules"][1]["when"], "always");
}

#[test]
#[ignore = "needs CMake, clang-22, curl, git and valgrind"]
fn a_public_gitlab_project_is_measured_published_checked_and_released() {
    let repository = Repository::on_gitlab("public");
    repository.project.write("../status", "200");
    repository.push("main", "before");
    assert_contains(assert_exits(&repository.gitlab_run("main", ""), 0), "a new history starts");
    assert_exits(&repository.gitlab_run("", "v1"), 0);
    assert!(repository.has("../ci/perfsite-report.zip"));

    repository.push("topic", "after");
    let log = assert_exits(&repository.gitlab_run("", ""), 1);
    assert!(
        log.contains(REGRESSION)
            && log.contains("more instructions")
            && !log.contains("built here"),
        "{log}"
    );

    repository.push("main", "after");
    assert_exits(&repository.gitlab_run("main", ""), 0);
    assert_contains(repository.project.read("../ci/public/history.html"), "releases/v1/index.html");

    // The first commit's pipeline is run again.
    succeed(&repository.project, "git checkout -qb first HEAD~2; git push -q ../remote.git first");
    assert_contains(assert_exits(&repository.gitlab_run("main", ""), 3), "is not deployed");
}

#[test]
#[ignore = "needs CMake, clang-22, curl, git and valgrind"]
fn a_gitlab_repository_for_members_is_published_only_when_told_to() {
    let mut repository = Repository::on_gitlab("public");
    repository.push("main", "before");
    repository.project.write("../status", "400");
    assert_exits(&repository.gitlab_run("main", ""), 1);
    assert!(!repository.has("../ci/public"));

    repository.project.write("../status", "403");
    assert_exits(&repository.gitlab_run("main", ""), 0);
    assert_eq!(files(&repository.project.path("../ci/public")).len(), 1);
    assert_contains(
        repository.project.read("../ci/public/index.html"),
        "This report is not public",
    );

    repository.publish = "true";
    assert_exits(&repository.gitlab_run("main", ""), 0);
    assert!(repository.has("../ci/public/baseline.perfsite"));
}

#[test]
#[ignore = "needs CMake, clang-22, git and valgrind"]
fn a_gitlab_project_without_a_history_is_checked_against_a_build_of_its_default_branch() {
    let repository = Repository::on_gitlab("private");
    repository.push("main", "before");
    repository.push("topic", "after");
    let log = assert_exits(&repository.gitlab_run("", ""), 1);
    assert!(
        log.contains("main is built here to compare with") && log.contains(REGRESSION),
        "{log}"
    );
}

#[test]
#[ignore = "needs curl"]
fn each_workflow_installs_an_archive_only_with_its_checksum() {
    let github = Repository::on_github("public");
    let steps = github.workflow["jobs"]["record"]["steps"].as_sequence().unwrap();
    let on_github = steps.iter().find(|step| step["name"] == "Install perfsite").unwrap();
    let gitlab = Repository::new("--gitlab", ".gitlab-ci.yml", "public");
    for (script, binary) in [
        (&on_github["run"], ".cargo/bin/perfsite"),
        (&gitlab.workflow[".perfsite"]["before_script"][1], ".perfsite-install/bin/perfsite"),
    ] {
        let project = Project::new();
        succeed(project.write("perfsite", "the binary"), "tar -czf a.tar.gz perfsite");
        let install = |fragment: &str| {
            let start =
                format!("HOME=$PWD RUNNER_TEMP=$PWD PERFSITE_FROM=file://$PWD/a.tar.gz{fragment}");
            let status =
                shell(&project, &format!("{start}\n{}", script.as_str().unwrap()), &[]).status;
            (status.success(), project.path(binary).exists())
        };
        assert_eq!(install(""), (false, false));
        assert_eq!(install("#sha256=$(sha256sum perfsite | cut -c-64)"), (false, false));
        assert_eq!(install("#sha256=$(sha256sum a.tar.gz | cut -c-64)"), (true, true));
    }
}
