//! `perfsite init`: a config and a first page.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};

use super::terminal;
use crate::{config, paths};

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

/// What to write besides the config and a first page.
#[derive(clap::Args)]
pub struct Extras {
    /// Add the Julia recorder, in Perfsite/
    #[arg(long)]
    julia: bool,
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
    if extras.julia {
        for file in RECORDER.files().chain(RECORDER.get_dir("src").into_iter().flat_map(Dir::files))
        {
            create(
                folder,
                &format!("Perfsite/{}", paths::with_slashes(file.path())),
                file.contents(),
            )?;
        }
        JULIA_STEPS.lines().for_each(terminal::say);
        return Ok(());
    }
    terminal::say("\nNext, make your compiler write records, and run `perfsite build`:");
    terminal::RECORD_FLAGS.lines().for_each(terminal::say);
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
