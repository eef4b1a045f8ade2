//! `perfsite init`: a config, a first page, and settings that make a build write records.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};

use super::terminal;
use crate::support::{paths, text};
use crate::{config, site};

const SETTINGS: &str = r#"
[perfsite]
# inputs = ["build"]                 # folders to crawl; the default is this one
# exclude = ["**/CMakeScratch/**"]
# out = "site"
"#;

const INDEX: &str = "\
<!-- This page opens the overview. Any other Markdown file in this folder becomes a page. -->
";

static RECORDER: Dir = include_dir!("$CARGO_MANIFEST_DIR/julia");
const JULIA_STEPS: &str = r#"
Next, record a workload in Julia. It runs several times; Perfsite/README.md says how to run it once.
  include("Perfsite/src/Perfsite.jl")
  Perfsite.@record "run.dispatch.jsonl" counts=true workload()
Then run `perfsite build`."#;

const WASM: &str = include_str!("../../starters/perfsite-wasm.cjs");
const WASM_STEPS: &str = "
Next, record your program as it is, read the report, and write the module with its hints:
  node -r ./perfsite-wasm.cjs app.js
  perfsite build app.wasm --profile perfsite.cpuprofile
  perfsite export app.wasm --format wasm -o hinted.wasm";

const CMAKE: &str = include_str!("../../starters/perfsite.cmake");
const CMAKE_STEPS: &str = r#"
Next, build with it, or add `include(perfsite.cmake)` after `project()` in CMakeLists.txt:
  cmake -S . -B build/perfsite -DCMAKE_BUILD_TYPE=Release -DCMAKE_PROJECT_INCLUDE="$PWD/perfsite.cmake"
  cmake --build build/perfsite
  perfsite build build/perfsite
With nvcc, end the second command with `> build/perfsite/build.log 2>&1`."#;

const CARGO: &str = include_str!("../../starters/cargo.toml");
const CARGO_STEPS: &str = "
Next, from the workspace's root (a nightly toolchain does not need RUSTC_BOOTSTRAP):
  RUSTC_BOOTSTRAP=1 cargo perfsite
  perfsite build target/perfsite/remarks";

/// Both workflows call it.
const HISTORY: &str = include_str!("../../starters/perfsite-history.sh");

const GITHUB: &str = include_str!("../../starters/github.yml");
const GITHUB_STEPS: &str = "
Next, edit the workflow's two lines marked EDIT, and commit it with perfsite-history.sh.
If the repository is public, choose Settings > Pages > Source: GitHub Actions.
If not, the report stays private, as an artifact of each run. The workflow's first lines say how to publish it.";

const GITLAB: &str = include_str!("../../starters/gitlab.yml");
/// What every job of that file extends.
const GITLAB_TEMPLATE: &str = ".perfsite:\n";
const GITLAB_INCLUDED: &str = "  \
  # Every project has this stage, and GitLab starts no pipeline that has no other. So these jobs
  # join your pipelines, and never make one that could pass without your tests.
  stage: .post
  needs: []
";
const GITLAB_ALONE: &str = r#"
# One pipeline for each push. Jobs that you add run in a merge request's pipeline too.
workflow:
  rules:
    - if: $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS && $CI_PIPELINE_SOURCE == "push"
      when: never
    - when: always
"#;
const GITLAB_STEPS: &str = "
Next, edit the pipeline's two lines marked EDIT, and commit it with perfsite-history.sh.
Its jobs keep the history in a branch, so let them push, as its first lines say.
The report goes to Pages only if anyone can read the repository. The pipeline's first lines say how to change that.";
const GITLAB_INCLUDE: &str = "Then add `include: perfsite.gitlab-ci.yml` to .gitlab-ci.yml.";

const THEME_STEPS: &str = "
Next, edit the files in theme/. Delete those that you leave alone, so that upgrades reach them.";

/// What to write besides the config and a first page.
#[derive(clap::Args)]
pub struct Extras {
    /// Add the Julia recorder, in Perfsite/
    #[arg(long)]
    julia: bool,
    /// Add perfsite-wasm.cjs, which records the WebAssembly of a Node program
    #[arg(long)]
    wasm: bool,
    /// Add perfsite.cmake, which makes clang, GCC and nvcc write records
    #[arg(long)]
    cmake: bool,
    /// Add a Cargo profile and alias that make rustc write records, in .cargo/config.toml
    #[arg(long)]
    cargo: bool,
    /// Add a GitHub workflow that keeps the history, checks pull requests, and publishes a public repository's site
    #[arg(long)]
    github: bool,
    /// The same for GitLab
    #[arg(long)]
    gitlab: bool,
    /// Copy the built-in theme to theme/, to edit
    #[arg(long)]
    theme: bool,
}

pub fn run(folder: &Path, extras: &Extras) -> Result<()> {
    let title =
        folder.file_name().map_or(config::DEFAULT_TITLE.into(), |name| name.to_string_lossy());
    let book = format!("[book]\ntitle = {}\n{SETTINGS}", toml::Value::from(title.as_ref()));
    // A new book.toml would not be read beside a perfsite.toml.
    let config = config::FILE_NAMES
        .into_iter()
        .find(|name| folder.join(name).exists())
        .unwrap_or("book.toml");
    create(folder, config, book.as_bytes())?;
    create(folder, "content/index.md", INDEX.as_bytes())?;
    let mut steps = Vec::new();
    if extras.julia {
        for file in RECORDER.files().chain(RECORDER.get_dir("src").into_iter().flat_map(Dir::files))
        {
            create(
                folder,
                &format!("Perfsite/{}", paths::with_slashes(file.path())),
                file.contents(),
            )?;
        }
        steps.push(JULIA_STEPS);
    }
    if extras.wasm {
        create(folder, "perfsite-wasm.cjs", WASM.as_bytes())?;
        steps.push(WASM_STEPS);
    }
    if extras.cmake {
        create(folder, "perfsite.cmake", CMAKE.as_bytes())?;
        steps.push(CMAKE_STEPS);
    }
    if extras.cargo {
        add_cargo_settings(folder)?;
        steps.push(CARGO_STEPS);
    }
    if extras.github || extras.gitlab {
        create(folder, "perfsite-history.sh", HISTORY.as_bytes())?;
    }
    if extras.github {
        create(folder, ".github/workflows/perfsite.yml", GITHUB.as_bytes())?;
        steps.push(GITHUB_STEPS);
    }
    if extras.gitlab {
        let is_taken = text::read_to_string(&folder.join(".gitlab-ci.yml"))
            .is_ok_and(|pipeline| !pipeline.contains(".perfsite:"));
        let (name, pipeline) = if is_taken {
            let template = [GITLAB_TEMPLATE, GITLAB_INCLUDED].concat();
            ("perfsite.gitlab-ci.yml", GITLAB.replacen(GITLAB_TEMPLATE, &template, 1))
        } else {
            (".gitlab-ci.yml", [GITLAB, GITLAB_ALONE].concat())
        };
        create(folder, name, pipeline.as_bytes())?;
        steps.extend([GITLAB_STEPS].into_iter().chain(is_taken.then_some(GITLAB_INCLUDE)));
    }
    if extras.theme {
        for (name, content) in site::default_theme_files() {
            create(folder, &format!("theme/{name}"), content)?;
        }
        steps.push(THEME_STEPS);
    }
    if steps.is_empty() {
        terminal::say("\nNext, make your compiler write records, and run `perfsite build`:");
        steps.push(terminal::RECORD_FLAGS);
    }
    steps.into_iter().flat_map(str::lines).for_each(terminal::say);
    Ok(())
}

fn add_cargo_settings(folder: &Path) -> Result<()> {
    // Cargo reads the older name in place of the newer one.
    let name =
        if folder.join(".cargo/config").is_file() { ".cargo/config" } else { ".cargo/config.toml" };
    create(folder, name, CARGO.as_bytes())?;
    let settings = text::read_to_string(&folder.join(name)).unwrap_or_default();
    if !settings.contains("[profile.perfsite]") {
        terminal::say(&format!("\nAdd this to {name}, joining any [alias] table that it has:\n"));
        CARGO.lines().for_each(terminal::say);
    }
    Ok(())
}

/// Writes a file unless it exists, and says which.
fn create(folder: &Path, name: &str, content: &[u8]) -> Result<()> {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap_or(folder))
        .with_context(|| format!("cannot make the folder for {name}"))?;
    match File::create_new(&path).and_then(|mut file| file.write_all(content)) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            terminal::say(&format!("Kept {name}, which exists"))
        }
        outcome => outcome
            .map(|()| terminal::say(&format!("Wrote {name}")))
            .with_context(|| format!("cannot write {name}"))?,
    }
    Ok(())
}
