//! What the readers' tests share.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use tempfile::NamedTempFile;

use super::files;
use super::raw::{Address, RawProfile};

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/profile-formats").join(name)
}

pub fn read_fixture(name: &str) -> RawProfile {
    files::read(&[fixture(name)]).unwrap()
}

pub fn file(content: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    file
}

pub fn try_read(content: impl AsRef<[u8]>) -> Result<RawProfile> {
    files::read(&[file(content).path().to_owned()])
}

pub fn read(content: impl AsRef<[u8]>) -> RawProfile {
    try_read(content).unwrap()
}

/// All that is known of a location, as in `app work @1324 app.c:25`.
pub fn describe(profile: &RawProfile, location: u32) -> String {
    let location = profile.locations[location as usize];
    let address = location.address.map(|address| match address {
        Address::InFile(at) | Address::Linked(at) | Address::InImage(at) => format!("@{at:x}"),
        Address::InFunction { offset, start_in_page } => {
            format!("@{:x}+{offset:x}", start_in_page.unwrap())
        }
    });
    let object = location.object.map(|object| profile.objects[object].path);
    let parts = [
        object.map(|path| path.rsplit(['/', '\\']).next().unwrap().to_owned()),
        location.function.map(|name| name.to_string()),
        location.is_inlined.then(|| "inlined".to_owned()),
        address,
        location.line.map(|(file, line)| format!("{}:{line}", file.rsplit('/').next().unwrap())),
    ];
    parts.into_iter().flatten().join(" ")
}

/// Each stack, outermost frame first, and its weight.
pub fn stacks(profile: &RawProfile) -> Vec<String> {
    let stacks = profile.stacks.iter().map(|(frames, cost)| {
        let frames = frames.iter().map(|frame| describe(profile, *frame)).join("; ");
        format!("{frames} = {}", cost.weight)
    });
    stacks.collect()
}

/// The samples that end in each object.
pub fn samples_by_object(profile: &RawProfile) -> String {
    let mut samples = BTreeMap::<&str, f64>::new();
    for (frames, cost) in profile.stacks.iter() {
        let object = profile.locations[*frames.last().unwrap() as usize].object;
        let path = object.map_or("?", |object| profile.objects[object].path.as_str());
        *samples.entry(path.rsplit('/').next().unwrap()).or_default() += cost.samples;
    }
    samples.iter().map(|(name, samples)| format!("{name} {samples}")).join(", ")
}

pub fn id_of(profile: &RawProfile, name: &str) -> Option<String> {
    let object = profile.objects.iter().find(|object| object.path.ends_with(name)).unwrap();
    object.id.as_ref().map(|id| data_encoding::HEXLOWER.encode(id))
}
