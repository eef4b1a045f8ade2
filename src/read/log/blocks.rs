//! Sorts a log's GPU lines into functions and targets, neither of which a line names.
//!
//! Targets follow each other unlabelled, so the second time that a function is described is
//! taken for its second target.

use std::cmp::Reverse;

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use crate::model::symbols;
use crate::model::{self, Metric, OrderedMap, Place, ProblemKind, Remark, Routine, Unit, Vendor};
use crate::read::gpu::{kernel_info, resources};
use crate::support::text::counted;

/// What a log says about one function on one target.
pub struct Block {
    /// kernel-info's name, which has no namespace or parameters. Empty without kernel-info.
    pub name: Ustr,
    /// The function's symbol if some line gives it, and otherwise the same as `name`.
    pub symbol: Ustr,
    pub place: Option<Place>,
    pub vendor: Vendor,
    pub target: Ustr,
    /// Whether the log has this function for several targets.
    pub has_siblings: bool,
    pub remarks: Vec<Remark>,
}

/// The blocks, and the remarks that belong to none.
pub fn gather(
    remarks: Vec<Remark>,
    ptxas: &[Routine],
    unit: &mut Unit,
) -> (Vec<Block>, Vec<Remark>) {
    let (mut infos, mut usages, mut others) =
        (Vec::<Block>::new(), Vec::<Block>::new(), Vec::new());
    // Open blocks are keyed by name or place, since the lines of parallel jobs may interleave.
    let (mut open_infos, mut open_usages) = (HashMap::default(), HashMap::default());
    for remark in remarks {
        let value = |key| remark.message.arg(key).map(|arg| arg.value);
        if let (kernel_info::PASS, Some(name)) = (remark.pass.as_str(), value("Name")) {
            let is_total = value("Property")
                .is_some_and(|name| kernel_info::FLOP_TOTALS.contains(&Metric::named(&name)));
            let (index, is_closed) = open_infos.entry(name).or_insert((usize::MAX, true));
            if *index == usize::MAX || *is_closed && !is_total {
                (*index, *is_closed) = (infos.len(), false);
                infos.push(Block::new(name, name.trim_start_matches('@').into()));
            }
            *is_closed |= remark.name == kernel_info::LAST_PROPERTY;
            let declared = value("Property").and(remark.place);
            infos[*index].add(remark, declared);
            continue;
        }
        if let (resources::PASS, Some(symbol)) = (remark.pass.as_str(), value(resources::FIRST)) {
            open_usages.insert(remark.place, usages.len());
            usages.push(Block::new(Ustr::default(), symbol));
        }
        match open_usages.get(&remark.place).filter(|_| remark.pass == resources::PASS) {
            Some(&index) => {
                let declared = remark.place;
                usages[index].add(remark, declared);
            }
            None => others.push(remark),
        }
    }
    drop_mixed_figures(&mut usages, unit);
    join_usages(&mut infos, usages);
    drop_copies(&mut infos);
    name_targets(&mut infos, ptxas);
    (infos, others)
}

impl Block {
    fn new(name: Ustr, symbol: Ustr) -> Self {
        Block {
            name,
            symbol: model::without_unit_hash(symbol),
            place: None,
            vendor: Vendor::Unknown,
            target: Ustr::default(),
            has_siblings: false,
            remarks: Vec::new(),
        }
    }

    fn add(&mut self, remark: Remark, declared: Option<Place>) {
        let declared =
            declared.filter(|place| place.line > 0).map(|place| Place { column: 0, ..place });
        self.place = self.place.or(declared);
        let callee = remark.message.arg("Target").map_or("", |callee| callee.value.as_str());
        if remark.pass == resources::PASS || remark.name.starts_with("amdgpu-") {
            self.vendor = Vendor::Amd;
        } else if remark.name.starts_with("maxntid") || callee.starts_with("@llvm.nvvm.") {
            self.vendor = Vendor::Nvidia;
        }
        self.remarks.push(remark);
    }
}

/// Only its place tells whose a figure is, and a template's instantiations share one. Where two jobs
/// printed those at once, one block is cut short, and the next has figures twice.
fn drop_mixed_figures(usages: &mut [Block], unit: &mut Unit) {
    let mut mixed = Vec::new();
    for indices in (0..usages.len()).into_group_map_by(|index| usages[*index].place).into_values() {
        let names = |index: usize| usages[index].remarks.iter().map(|remark| remark.name);
        let mut is_next_mixed = false;
        for index in indices.into_iter().rev() {
            let is_cut = !names(index).any(|name| name == Metric::VectorSpills.name());
            is_next_mixed = !names(index).all_unique() || is_next_mixed && is_cut;
            mixed.extend(is_next_mixed.then_some(index));
        }
    }
    // The first line is the function's name.
    mixed.iter().for_each(|index| usages[*index].remarks.truncate(1));
    if !mixed.is_empty() {
        let kernels = counted(mixed.len(), "kernel");
        unit.problem(ProblemKind::Missing, format!("has the lines of parallel jobs mixed, so the figures of {kernels} were left out; keep the objects, which have them, or build with Ninja or `make -O`"));
    }
}

/// kernel-info's name for a symbol, without the spaces that demanglers differ on.
fn info_name(symbol: Ustr) -> String {
    let name =
        if symbol.starts_with("_Z") { symbols::qualified(&symbol) } else { symbol.to_string() };
    symbols::last_part(&name).replace(' ', "")
}

/// Merges each resource-usage block into the first unmatched kernel-info block that has the same
/// place and name.
fn join_usages(infos: &mut Vec<Block>, usages: Vec<Block>) {
    let mut waiting: HashMap<Option<Place>, Vec<usize>> = HashMap::default();
    infos
        .iter()
        .enumerate()
        .filter(|(_, info)| info.vendor == Vendor::Amd)
        .for_each(|(index, info)| waiting.entry(info.place).or_default().push(index));
    for mut usage in usages {
        let (name, candidates) = (info_name(usage.symbol), waiting.entry(usage.place).or_default());
        let is_same = |&index: &usize| {
            infos[index].symbol == usage.symbol || infos[index].symbol.replace(' ', "") == name
        };
        // Debug information and the demangler spell some template arguments differently.
        let is_alike =
            |&index: &usize| infos[index].name.split('<').next() == name.split('<').next();
        match candidates.iter().position(is_same).or_else(|| candidates.iter().position(is_alike)) {
            Some(position) => {
                let info = &mut infos[candidates.remove(position)];
                info.symbol = usage.symbol;
                info.remarks.append(&mut usage.remarks);
            }
            None => infos.push(usage),
        }
    }
}

/// Drops repeats of a header's template, which every file that uses it describes again. Most
/// functions are in one file, so the commonest repeat count is taken as the number of targets.
fn drop_copies(blocks: &mut Vec<Block>) {
    let repeats = (0..blocks.len()).into_group_map_by(|&index| {
        (blocks[index].vendor, blocks[index].symbol, blocks[index].place)
    });
    let lengths = repeats.iter().counts_by(|((vendor, ..), indices)| (*vendor, indices.len()));
    let texts = |index: usize| blocks[index].remarks.iter().map(|remark| remark.message.text());
    let mut is_copy = vec![false; blocks.len()];
    for ((vendor, ..), indices) in &repeats {
        let targets = (lengths.iter().filter(|((of, _), _)| of == vendor))
            .max_by_key(|((_, length), count)| (**count, Reverse(*length)))
            .map_or(1, |((_, length), _)| *length);
        for (occurrence, &index) in indices.iter().enumerate().skip(targets) {
            is_copy[index] = texts(index).eq(texts(indices[occurrence % targets]));
        }
    }
    let mut is_copy = is_copy.into_iter();
    blocks.retain(|_| is_copy.next() != Some(true));
}

fn name_targets(blocks: &mut [Block], ptxas: &[Routine]) {
    // AMD's bounds are printed for every function, so a block without them is not AMD's.
    let has_nvidia = !ptxas.is_empty() || blocks.iter().any(|block| block.vendor == Vendor::Nvidia);
    let architectures = ptxas.iter().filter_map(Routine::target).unique().collect_vec();
    let symbols = ptxas
        .iter()
        .map(|function| function.identity.symbol)
        .unique()
        .into_group_map_by(|symbol| info_name(*symbol));

    let mut repeats: OrderedMap<_, Vec<usize>> = OrderedMap::default();
    for (index, block) in blocks.iter_mut().enumerate() {
        if block.vendor == Vendor::Unknown && has_nvidia {
            block.vendor = Vendor::Nvidia;
        }
        repeats.entry((block.vendor, block.symbol, block.place)).or_default().push(index);
    }
    let namesakes = repeats.keys().counts_by(|(vendor, symbol, _)| (*vendor, *symbol));
    let most = repeats
        .iter()
        .map(|((vendor, ..), indices)| (*vendor, indices.len()))
        .into_grouping_map()
        .max();
    for ((vendor, symbol, place), indices) in repeats {
        for (occurrence, &index) in indices.iter().enumerate() {
            let block = &mut blocks[index];
            block.has_siblings = indices.len() > 1;
            block.target = match architectures.get(occurrence) {
                Some(architecture) if vendor == Vendor::Nvidia => *architecture,
                _ if most[&vendor] == 1 => vendor.name().into(),
                _ => format!("{} #{}", vendor.name(), occurrence + 1).into(),
            };
            match (symbols.get(&symbol.replace(' ', "")).map(Vec::as_slice), place) {
                // Overloads share a name, and only their lines tell them apart.
                (_, Some(place)) if namesakes[&(vendor, symbol)] > 1 && symbol == block.name => {
                    block.symbol = format!("{symbol} (line {})", place.line).into();
                }
                (Some([only]), _) if vendor == Vendor::Nvidia => block.symbol = *only,
                _ => {}
            }
        }
    }
}
