use crate::analyze::Report;
use crate::config::Settings;
pub fn lines(_: &str, _: &Report, _: &Settings) -> anyhow::Result<Vec<String>> { Ok(Vec::new()) }
