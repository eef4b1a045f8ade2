//! The callers that `--call-graph lbr` records. The processor keeps them as a list of branches, which
//! the crate's parser skips.

use linux_perf_event_reader::{BranchSampleFormat, RecordParseInfo, SampleFormat};

use super::header::FIXED_FIELDS;
use super::records::{u32_at, u64_at};

/// A source, a target and flags.
const BRANCH_BYTES: usize = 24;

/// As a callchain has them: an address in the function that ran, and then one past each call's start.
/// `None` if the sample has no such list.
pub fn call_stack(sample: &[u8], layout: &RecordParseInfo) -> Option<Vec<u64>> {
    let (format, branches) = (layout.sample_format, layout.branch_sample_format);
    if !format.contains(SampleFormat::BRANCH_STACK)
        || !branches.contains(BranchSampleFormat::CALL_STACK)
    {
        return None;
    }
    let count_at = |bytes: &[u8]| usize::try_from(u64_at(bytes, 0)?).ok();
    let mut rest = sample.get(8 * (format & FIXED_FIELDS).bits().count_ones() as usize..)?;
    if format.contains(SampleFormat::CALLCHAIN) {
        rest = rest.get(8..)?.get(count_at(rest)?.checked_mul(8)?..)?;
    }
    if format.contains(SampleFormat::RAW) {
        rest = rest.get(4..)?.get(u32_at(rest, 0)? as usize..)?;
    }
    let start = if branches.contains(BranchSampleFormat::HW_INDEX) { 16 } else { 8 };
    let calls = rest.get(start..)?.get(..count_at(rest)?.checked_mul(BRANCH_BYTES)?)?;
    let sites = calls.chunks(BRANCH_BYTES).filter_map(|call| u64_at(call, 0)?.checked_add(1));
    Some([u64_at(calls, 8)?].into_iter().chain(sites).collect())
}
