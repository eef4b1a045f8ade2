//! Puts records in order of time. perf empties one core's buffer after another, so a sample can
//! come before the mapping that explains it.

use std::collections::BTreeMap;

use super::records::Record;
use crate::support::limits;

#[derive(Default)]
pub struct TimeOrder {
    /// By time, and then by arrival.
    waiting: BTreeMap<(u64, u64), Record>,
    waiting_bytes: usize,
    arrivals: u64,
    latest: u64,
    latest_of_last_round: u64,
    /// No record to come is older than this.
    settled: u64,
}

impl TimeOrder {
    pub fn push(&mut self, time: u64, record: Record) {
        self.latest = self.latest.max(time);
        self.arrivals += 1;
        self.waiting_bytes += bytes_held(&record);
        self.waiting.insert((time, self.arrivals), record);
    }

    /// perf has emptied every buffer again, so nothing older than the last round is to come.
    pub fn finish_round(&mut self) {
        self.settled = std::mem::replace(&mut self.latest_of_last_round, self.latest);
    }

    pub fn finish(&mut self) {
        self.settled = u64::MAX;
    }

    /// The oldest record, if it is settled or too many are waiting.
    pub fn pop(&mut self) -> Option<Record> {
        let oldest = self.waiting.first_entry()?;
        if oldest.key().0 > self.settled && self.waiting_bytes <= limits::UNSORTED_RECORD_BYTES {
            return None;
        }
        self.waiting_bytes -= bytes_held(oldest.get());
        Some(oldest.remove())
    }
}

/// The nodes of the map are about half full.
fn bytes_held(record: &Record) -> usize {
    record.body.len() + 2 * size_of::<((u64, u64), Record)>()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(at: u64, bytes: usize) -> Record {
        Record { kind: 9, misc: 0, body: vec![0; bytes], at }
    }

    #[test]
    fn a_record_waits_for_one_more_round() {
        let mut order = TimeOrder::default();
        let mut round = |times: &[u64]| {
            times.iter().for_each(|&time| order.push(time, record(time, 0)));
            order.finish_round();
            Vec::from_iter(std::iter::from_fn(|| order.pop()).map(|record| record.at))
        };
        assert!(round(&[5, 3]).is_empty());
        assert_eq!(round(&[8, 4]), [3, 4, 5]);
    }

    #[test]
    fn without_rounds_memory_is_still_bounded() {
        let mut order = TimeOrder::default();
        order.push(1, record(1, limits::UNSORTED_RECORD_BYTES));
        assert!(order.pop().is_some());
    }
}
