//! `[[perfsite.launch]]`, which says how kernels are launched where no trace does.

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::selection::{Pattern, Selector};

pub const KEYS: &[&str] = &["routine", "file", "target", "threads", "shared-bytes"];

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Table {
    routine: Option<String>,
    file: Option<String>,
    target: Option<String>,
    threads: Option<u32>,
    shared_bytes: Option<u32>,
}

#[derive(Clone)]
pub struct StatedLaunch {
    pub selector: Selector,
    /// In a block.
    pub threads: Option<u32>,
    pub dynamic_shared_bytes: Option<u32>,
}

impl StatedLaunch {
    pub fn of(table: Table, line: usize) -> Result<Self> {
        let Table { routine, file, target, threads, shared_bytes } = table;
        ensure!(
            threads.is_some() || shared_bytes.is_some(),
            "this launch states nothing; give it `threads`, `shared-bytes` or both"
        );
        ensure!(threads != Some(0), "a block has at least one thread; raise `threads`");
        let selector = Selector {
            rule: None,
            routine: routine.as_deref().map(Pattern::name),
            file: file.as_deref().map(Pattern::file).transpose()?,
            target: target.as_deref().map(Pattern::name),
            line,
        };
        Ok(StatedLaunch { selector, threads, dynamic_shared_bytes: shared_bytes })
    }
}
