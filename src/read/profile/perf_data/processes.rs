//! Which code each process has at which address.

use std::collections::BTreeMap;

use crate::model::{OrderedMap, OrderedSet};

#[derive(Clone, Copy)]
pub struct Mapping {
    pub end: u64,
    /// Where its start is in the file.
    pub offset: u64,
    pub object: usize,
}

/// One process's mappings by their start. They do not overlap.
#[derive(Clone, Default)]
pub struct Memory(BTreeMap<u64, Mapping>);

impl Memory {
    /// The object at an address, and the offset in its file.
    pub fn find(&self, address: u64) -> Option<(usize, u64)> {
        let (start, mapping) = self.0.range(..=address).next_back()?;
        (address < mapping.end)
            .then(|| (mapping.object, mapping.offset.wrapping_add(address - start)))
    }

    /// perf does not record unmapping, so a new mapping replaces what it covers.
    fn map(&mut self, start: u64, new: Mapping) {
        while let Some((&old_start, &old)) = self.0.range(..new.end).next_back()
            && old.end > start
        {
            self.0.remove(&old_start);
            if old.end > new.end {
                let offset = old.offset.wrapping_add(new.end - old_start);
                self.0.insert(new.end, Mapping { offset, ..old });
            }
            if old_start < start {
                self.0.insert(old_start, Mapping { end: start, ..old });
            }
        }
        self.0.insert(start, new);
    }
}

#[derive(Default)]
pub struct Processes {
    memories: OrderedMap<i32, Memory>,
    /// Oldest first.
    exited: OrderedSet<i32>,
    pub mappings: usize,
}

impl Processes {
    pub fn memory(&self, process: i32) -> &Memory {
        static EMPTY: Memory = Memory(BTreeMap::new());
        self.memories.get(&process).unwrap_or(&EMPTY)
    }

    pub fn map(&mut self, process: i32, start: u64, mapping: Mapping) {
        if start < mapping.end {
            let memory = self.memories.entry(process).or_default();
            self.mappings -= memory.0.len();
            memory.map(start, mapping);
            self.mappings += memory.0.len();
        }
    }

    pub fn fork(&mut self, parent: i32, child: i32) {
        self.clear(child);
        if let Some(memory) = self.memories.get(&parent).cloned() {
            self.mappings += memory.0.len();
            self.memories.insert(child, memory);
        }
    }

    pub fn clear(&mut self, process: i32) {
        self.exited.shift_remove(&process);
        self.mappings -= self.memories.swap_remove(&process).map_or(0, |memory| memory.0.len());
    }

    /// Its first thread has ended. Others may still run, so it is forgotten only much later.
    pub fn exit(&mut self, process: i32) {
        const REMEMBERED: usize = 1024;
        self.exited.insert(process);
        if self.exited.len() > REMEMBERED {
            self.clear(self.exited[0]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mapping_replaces_only_what_it_covers_and_only_in_its_process() {
        let mut processes = Processes::default();
        processes.map(1, 100, Mapping { end: 200, offset: 1000, object: 0 });
        processes.fork(1, 2);
        processes.map(2, 120, Mapping { end: 150, offset: 0, object: 1 });
        let found = [99, 119, 120, 150, 200].map(|address| processes.memory(2).find(address));
        assert_eq!(found, [None, Some((0, 1019)), Some((1, 0)), Some((0, 1050)), None]);
        assert_eq!(processes.memory(1).find(120), Some((0, 1020)));
        processes.clear(2);
        assert_eq!((processes.memory(2).find(119), processes.mappings), (None, 1));
    }
}
