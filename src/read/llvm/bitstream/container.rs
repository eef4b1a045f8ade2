//! The outline of a file: the layouts of its records, its metadata, and where each remark lies.

use super::bits::{Abbreviation, Block, Entry, HEADER_BYTES, WORD_BYTES};

pub const MAGIC: &[u8] = b"RMRK";
const LAYOUTS: u64 = 0;
const META: u64 = 8;
const REMARK: u64 = 9;

const CUT: &str = "the file is cut short; compile it again";
const MALFORMED: &str = "a damaged record was skipped; compile this file again";

#[derive(Default)]
pub struct Container<'b> {
    pub version: u64,
    /// Names, each ended by a NUL.
    pub strings: Option<&'b [u8]>,
    /// In an object's section: the file that holds the remarks, as it was named at the time.
    pub remarks_path: Option<&'b [u8]>,
    pub remark_layouts: Vec<Abbreviation>,
    meta_layouts: Vec<Abbreviation>,
    /// Where the first metadata ends.
    body: usize,
}

impl<'b> Container<'b> {
    /// Reads up to the first remark. The error is the offset of the block at fault.
    pub fn start(file: &'b [u8]) -> Result<Self, usize> {
        let mut container = Container::default();
        if !file.starts_with(MAGIC) {
            return Err(0);
        }
        let block = |at, id| Block::at(file, at).filter(|block| block.id == id).ok_or(at);
        let layouts = block(MAGIC.len(), LAYOUTS)?;
        container.read_layouts(&layouts, file).ok_or(layouts.bytes.start)?;
        let meta = block(layouts.bytes.end, META)?;
        container.read_meta(&meta, file).ok_or(meta.bytes.start)?;
        Ok(Container { body: meta.bytes.end, ..container })
    }

    /// Hops over the remarks by their lengths, since version 1 has its strings after them.
    /// Returns them, and the damage that it met.
    pub fn remarks(&mut self, file: &'b [u8]) -> (Vec<Block>, Vec<(usize, &'static str)>) {
        let block_at = |at| Block::at(file, at).filter(|block| [META, REMARK].contains(&block.id));
        let next_from = |at| (at..file.len()).step_by(WORD_BYTES).find_map(block_at);
        let (mut remarks, mut damage) = (Vec::new(), Vec::new());
        let (mut read_to, mut next) = (self.body, next_from(self.body));
        while let Some(block) = next {
            let (start, end) = (block.bytes.start, block.bytes.end);
            if start > read_to {
                damage.push((read_to, MALFORMED));
            }
            // If no block starts where this one claims to end, its length may be damaged. Search
            // from its header on, so that no intact block is skipped.
            next = block_at(end);
            if next.is_none() && end != file.len() {
                next = next_from(start + HEADER_BYTES);
            }
            read_to = end.min(next.as_ref().map_or(file.len(), |next| next.bytes.start));
            if read_to < end {
                damage.push((start, if next.is_none() { CUT } else { MALFORMED }));
            } else if block.id == REMARK {
                remarks.push(block);
            } else if self.read_meta(&block, file).is_none() {
                damage.push((start, MALFORMED));
            }
        }
        if read_to < file.len() {
            let is_cut = file.len() - read_to < HEADER_BYTES;
            damage.push((read_to, if is_cut { CUT } else { MALFORMED }));
        }
        (remarks, damage)
    }

    fn read_layouts(&mut self, block: &Block, file: &[u8]) -> Option<()> {
        let (mut entries, mut described) = (block.entries(file)?, None);
        loop {
            match (entries.next(&[])?, described) {
                (Entry::End, _) => return Some(()),
                (Entry::Definition(layout), Some(META)) => self.meta_layouts.push(layout),
                (Entry::Definition(layout), Some(REMARK)) => self.remark_layouts.push(layout),
                (Entry::Definition(_), _) => {}
                (Entry::Record(fields), _) => {
                    if let [1, id] = *fields.numbers() {
                        described = Some(id);
                    }
                }
            }
        }
    }

    fn read_meta(&mut self, block: &Block, file: &'b [u8]) -> Option<()> {
        let mut entries = block.entries(file)?;
        loop {
            match entries.next(&self.meta_layouts)? {
                Entry::End => return Some(()),
                Entry::Definition(_) => return None,
                Entry::Record(fields) => match *fields.numbers() {
                    [1, version, _] => self.version = version,
                    [3] => self.strings = Some(fields.blob),
                    [4] => self.remarks_path = Some(fields.blob),
                    _ => {}
                },
            }
        }
    }
}
