//! The string table, which container version 0 leaves in the Mach-O object.

use std::path::Path;

use itertools::Itertools;
use memchr::memmem;
use ustr::Ustr;

use super::container::{Container, MAGIC};
use crate::read::open;
use crate::support::{limits, paths, reads};

pub fn split(table: &[u8]) -> Vec<Ustr> {
    let strings = table.split_inclusive(|byte| *byte == 0);
    strings.map(|text| String::from_utf8_lossy(&text[..text.len() - 1]).as_ref().into()).collect()
}

/// The table for `x.opt.bitstream` or `x-arm64.opt.bitstream`, from the `x.o` beside it.
pub fn from_object(records: &Path) -> Option<Vec<Ustr>> {
    let name = records.file_name()?.to_str()?.trim_end_matches(".gz");
    let (stem, _) = name.rsplit_once(".opt.")?;
    let object = |stem: &str| {
        let path = Some(records.with_file_name(format!("{stem}.o"))).filter(|it| it.is_file())?;
        open::read_whole(reads::open(path).ok()?).ok()
    };
    if let Some(object) = object(stem) {
        // If both files were renamed, the stored name is stale, so take the object's only table.
        let only = || Some(sections(&object).exactly_one().ok()?.1);
        return table_for(name, &object).or_else(only).map(split);
    }
    table_for(name, &object(stem.rsplit_once('-')?.0)?).map(split)
}

fn table_for<'b>(name: &str, object: &'b [u8]) -> Option<&'b [u8]> {
    let is_named = |path: &[u8]| paths::file_name(&String::from_utf8_lossy(path)) == name;
    sections(object).find(|(path, _)| is_named(path)).map(|(_, table)| table)
}

/// The remarks path and string table of each `__LLVM,__remarks` section. Searching for the magic
/// bytes avoids having to parse thin and universal Mach-O files.
fn sections(object: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    memmem::find_iter(object, MAGIC).take(limits::OBJECT_SECTIONS).filter_map(|start| {
        let section = Container::start(&object[start..]).ok()?;
        section.remarks_path.zip(section.strings)
    })
}
