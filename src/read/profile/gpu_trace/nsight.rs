//! The report `cuda_gpu_trace` of Nsight Systems, as CSV. Lines of `nsys stats` itself, and other
//! reports, may come before and after it.

use std::io::Read;

use csv_core::ReadRecordResult;
use itertools::Itertools;

use super::{Totals, threads};
use crate::model::{LaunchShape, Position, Unit};
use crate::read::lines::Lines;

const DAMAGED: &str = "this row is cut short or damaged, and was left out; write the report again";

const TIME_UNITS: [(&str, f64); 7] =
    [("", 1.0), ("ns", 1.0), ("us", 1e3), ("μs", 1e3), ("µs", 1e3), ("ms", 1e6), ("s", 1e9)];
const SIZE_UNITS: [(&str, f64); 7] = [
    ("", 1.0),
    ("B", 1.0),
    ("KB", 1e3),
    ("KiB", 1024.0),
    ("MB", 1e6),
    ("MiB", 1_048_576.0),
    ("GB", 1e9),
];

/// The report names a GPU, and not its architecture. The first entry with a word of the name counts.
const ARCHITECTURES: [(&[&str], u32); 11] = [
    (&["GB10"], 121),
    (&["Blackwell", "5050", "5060", "5070", "5080", "5090"], 120),
    (&["B300", "GB300"], 103),
    (&["B100", "B200", "GB200"], 100),
    (&["H100", "H200", "H800", "H20", "GH200"], 90),
    (&["Ada", "L4", "L20", "L40", "L40S", "4050", "4060", "4070", "4080", "4090"], 89),
    (
        &[
            "A10", "A10G", "A2", "A16", "A40", "A1000", "A2000", "A4000", "A4500", "A5500",
            "A5000", "A6000", "3050", "3060", "3070", "3080", "3090",
        ],
        86,
    ),
    (&["Orin"], 87),
    (&["A100", "A800", "A30"], 80),
    (&["T4", "1650", "1660", "2060", "2070", "2080"], 75),
    (&["V100", "V100S"], 70),
];

/// Also the summaries of kernels, so that the message can name the right report.
pub fn recognise(start: &str) -> bool {
    start.contains("Reg/Trd") || start.contains("Total Time") && start.contains("Instances")
}

pub fn read(text: impl Read, unit: &mut Unit) -> Totals {
    let (mut lines, mut line) = (Lines::new(text), Vec::new());
    let (mut totals, mut columns) = (Totals::default(), None);
    let mut parser = csv_core::Reader::new();
    while lines.read_into(&mut line) {
        // `--format tsv` has tabs, and no heading has a comma.
        if memchr::memmem::find(&line, b"Reg/Trd").is_some() {
            let delimiter = if line.contains(&b',') { b',' } else { b'\t' };
            parser = csv_core::ReaderBuilder::new().delimiter(delimiter).build();
            columns = cells(&mut parser, &line).as_deref().and_then(Columns::of);
        } else if line.ends_with(b"...") || line.ends_with(b"):") {
            // These start the next report.
            columns = None;
        } else if let Some(columns) =
            columns.as_ref().filter(|_| line.iter().any(u8::is_ascii_alphanumeric))
        {
            let added = cells(&mut parser, &line)
                .and_then(|it| columns.add(&it, lines.is_unfinished, &mut totals));
            if added.is_none() {
                unit.damaged(Position::Line(lines.number), DAMAGED);
            }
        }
    }
    lines.finish(unit);
    totals
}

/// `None` if a quote is left open.
fn cells(parser: &mut csv_core::Reader, line: &[u8]) -> Option<Vec<String>> {
    const MOST_COLUMNS: usize = 64;
    let (mut bytes, mut ends) = (vec![0; line.len() + 1], [0; MOST_COLUMNS]);
    parser.reset();
    let (result, _, _, count) = parser.read_record(&[line, b"\n"].concat(), &mut bytes, &mut ends);
    let ranges = [0].iter().chain(&ends[..count]).tuple_windows();
    let cells =
        ranges.map(|(start, end)| String::from_utf8_lossy(&bytes[*start..*end]).trim().to_owned());
    (result == ReadRecordResult::Record).then(|| cells.collect())
}

/// Where each figure is. A column with a unit also has the size of that.
struct Columns {
    count: usize,
    name: usize,
    duration: (usize, f64),
    block: [usize; 3],
    registers: usize,
    shared: [Option<(usize, f64)>; 2],
    device: Option<usize>,
}

impl Columns {
    fn of(headings: &[String]) -> Option<Self> {
        let plain = |name: &str| headings.iter().position(|heading| heading == name);
        let with_unit = |name: &str, units: &[(&str, f64)]| {
            let (index, unit) = headings
                .iter()
                .enumerate()
                .find_map(|(index, it)| Some((index, it.strip_prefix(name)?)))?;
            let unit = unit.trim_matches([' ', '(', ')']);
            Some((index, units.iter().find(|(known, _)| *known == unit)?.1))
        };
        Some(Columns {
            count: headings.len(),
            registers: plain("Reg/Trd")?,
            name: plain("Name")?,
            duration: with_unit("Duration", &TIME_UNITS)?,
            block: [plain("BlkX")?, plain("BlkY")?, plain("BlkZ")?],
            shared: ["StcSMem", "DymSMem"].map(|name| with_unit(name, &SIZE_UNITS)),
            device: plain("Device"),
        })
    }

    /// `is_unfinished` if the file ends in this row, without a line feed.
    fn add(&self, cells: &[String], is_unfinished: bool, totals: &mut Totals) -> Option<()> {
        let number = |index: usize| cells[index].replace(',', "").parse::<f64>().ok();
        let count = |index: usize| number(index).map(|number| number as u32);
        let name =
            cells.get(self.name).filter(|name| cells.len() == self.count && !name.is_empty())?;
        if is_unfinished && totals.knows_only_longer(name) {
            return None;
        }
        let shared = self.shared.map(|column| {
            let (index, unit) = column?;
            let decimals = cells[index].split_once('.').map_or(0, |(_, digits)| digits.len());
            Some((number(index)? * unit, unit / 10f64.powi(decimals.max(3) as i32) / 2.0))
        });
        let shared = shared[0]
            .zip(shared[1])
            .map(|(fixed, dynamic)| (fixed.0 + dynamic.0, fixed.1 + dynamic.1));
        let threads = threads(self.block.map(count));
        let shape = LaunchShape {
            is_transfer: threads.is_none() && name.starts_with('['),
            architecture: self.device.and_then(|index| architecture(&cells[index])),
            threads,
            registers: count(self.registers),
            shared_bytes: shared.map(|(bytes, _)| bytes.round() as u32),
            shared_doubt: shared.map_or(0, |(_, doubt)| doubt.round() as u32),
        };
        totals.add(name, shape, 1, number(self.duration.0)? * self.duration.1)
    }
}

fn architecture(device: &str) -> Option<u32> {
    let is_named = |models: &[&str]| device.split([' ', '-']).any(|word| models.contains(&word));
    ARCHITECTURES.iter().find(|(models, _)| is_named(models)).map(|(_, architecture)| *architecture)
}
