//! `perfsite init`: a config and a first page.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};

use super::terminal;
use crate::config;

const SETTINGS: &str = r#"
[perfsite]
# inputs = ["build"]                 # folders to crawl; the default is this one
# exclude = ["**/CMakeScratch/**"]
# out = "site"
"#;

const INDEX: &str = "\
<!-- This page opens the overview. Any other Markdown file in this folder becomes a page. -->
";

pub fn run(folder: &Path) -> Result<()> {
    let title =
        folder.file_name().map_or(config::DEFAULT_TITLE.into(), |name| name.to_string_lossy());
    let book = format!("[book]\ntitle = {}\n{SETTINGS}", toml::Value::from(title.as_ref()));
    // A new book.toml would not be read beside a perfsite.toml.
    let config = config::FILE_NAMES
        .into_iter()
        .find(|name| folder.join(name).exists())
        .unwrap_or("book.toml");
    for (name, text) in [(config, book.as_str()), ("content/index.md", INDEX)] {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .with_context(|| format!("cannot make the folder for {name}"))?;
        match File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                terminal::say(&format!("Kept {name}, which exists"))
            }
            outcome => outcome
                .map(|()| terminal::say(&format!("Wrote {name}")))
                .with_context(|| format!("cannot write {name}"))?,
        }
    }
    terminal::say("\nNext, make your compiler write records, and run `perfsite build`:");
    terminal::RECORD_FLAGS.lines().for_each(terminal::say);
    Ok(())
}
