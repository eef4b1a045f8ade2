//! The entry for the targets in `fuzz/`: a command's stages, on files given as bytes.

use std::path::Path;
use std::{fs, io};

use crate::analyze::{Baseline, Options};
use crate::config::{Overrides, Settings};
use crate::discover::{self, Locator};
use crate::model::Builder;
use crate::stored::{baseline, snapshot};
use crate::{analyze, export, read, site};

/// Reads, analyzes and exports `files` in the empty `folder`. The names `profile` and `baseline`
/// are given to the flags of those names. Refusing an input is no fault, so errors are dropped.
pub fn fuzz(folder: &Path, files: &[(&str, &[u8])], writes_site: bool) {
    let mut flags = Overrides::default();
    for &(name, bytes) in files {
        fs::write(folder.join(name), bytes).expect("the folder takes a file");
        match name {
            "profile" => flags.profiles.push(name.into()),
            "baseline" => flags.baseline = Some(name.into()),
            _ => flags.inputs.push(name.into()),
        }
    }
    _ = stages(&Settings::load(flags, folder).expect("the files exist"), writes_site);
}

fn stages(settings: &Settings, writes_site: bool) -> anyhow::Result<()> {
    let earlier = settings.baseline.as_deref().map(baseline::read).transpose()?.flatten();
    let (snapshots, candidates): (Vec<_>, Vec<_>) =
        discover::crawl(settings, read::match_name).0.into_iter().partition(snapshot::is_snapshot);
    let (locator, mut builder) = (Locator::new(settings, &[]), Builder::default());
    let profile = (!settings.profiles.is_empty()).then(|| read::profile::read(&settings.profiles));
    let profile = profile.transpose()?;
    let in_wasm = profile.as_ref().map(|it| read::profile::WasmMatch::find(it, &candidates));
    let in_wasm = in_wasm.unwrap_or_default();
    read::all(&candidates, &[], &locator, &mut builder, &|_| ());
    builder.add_model(snapshot::read_all(&snapshots)?.model);

    if let Some(profile) = profile {
        read::profile::resolve(profile, in_wasm, settings, &locator, &mut builder);
    }
    let baseline = earlier.map(|it| Baseline::new(it.summary.into(), it.history));
    let options = Options { baseline, ..Options::default() };
    let report = analyze::run(builder.finish(), locator.into_sources(), options);
    export::folded::write(&report, &|_| true, &mut io::sink())?;
    if writes_site && !report.is_empty() {
        export::json::write(
            &report,
            &site::Urls::new(&report, settings.max_pages),
            &mut io::sink(),
        )?;
        site::write(&report, settings)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    /// The fuzz targets are built apart, so nothing else would notice that this file has fallen behind.
    #[test]
    fn a_whole_input_reaches_the_last_stage() {
        let records = include_bytes!("../../tests/fixtures/stored/run-1/app.opt.yaml");
        let folder = tempfile::tempdir().unwrap();
        super::fuzz(folder.path(), &[("a.opt.yaml", records)], true);
        assert!(folder.path().join("site/index.html").is_file());
    }
}
