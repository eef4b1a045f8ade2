//! Makes one routine of a kernel that a binary, a log and records all describe.

use itertools::Itertools;

use super::{Family, Finality, Identity, Metric, Routine, Vendor};
use crate::support::paths;

/// What a device link may raise. It adds the needs of the functions in other files.
const RAISED_BY_LINK: [Metric; 4] =
    [Metric::Registers, Metric::StackBytes, Metric::SharedBytes, Metric::Barriers];

const OF_FINISHED_CODE: [Metric; 4] =
    [Metric::Registers, Metric::VectorRegisters, Metric::SharedBytes, Metric::CodeBytes];

const REGISTERS: [Metric; 2] = [Metric::Registers, Metric::VectorRegisters];

impl Routine {
    pub fn finality(&self) -> Finality {
        self.gpu().map_or(Finality::Said, |gpu| gpu.finality)
    }

    /// Says that its figures are from before a device link.
    pub fn mark_unlinked(&mut self) {
        self.gpu_mut().into_iter().for_each(|gpu| gpu.finality = Finality::Unlinked);
        for metric in RAISED_BY_LINK {
            if let Some(amount) = self.metrics.get(metric) {
                self.metrics
                    .set(metric, super::Amount { quality: super::Quality::AtLeast, ..amount });
            }
        }
    }

    /// Takes in an account of the same code whose figures are less final.
    fn supersede(&mut self, mut earlier: Routine) {
        earlier.metrics =
            earlier.metrics.iter().filter(|(metric, _)| !self.metrics.has(*metric)).collect();
        if self.metrics.value(Metric::DynamicStack) == Some(1.0)
            && self.vendor() == Some(Vendor::Nvidia)
        {
            // The link found no bound, so an earlier size is only a part of the stack.
            earlier.metrics.remove(Metric::StackBytes);
        }
        earlier.trees.retain(|tree| self.trees.iter().all(|own| own.width != tree.width));
        if earlier.finality() == Finality::Unlinked {
            // These are the kernel's own, and the link has added those of its callees.
            for metric in RAISED_BY_LINK.into_iter().chain([Metric::CumulativeStackBytes]) {
                earlier.metrics.remove(metric);
            }
        }
        // Records know the declaration, and a line table only the first instruction.
        self.place = earlier.place.filter(|place| place.line > 0).or(self.place);
        self.merge(earlier);
    }
}

/// `routines` are the GPU routines of one symbol.
pub fn join(mut routines: Vec<Routine>) -> Vec<Routine> {
    // Binaries and ptxas do not say which file a function is from, and records do.
    if let Ok(home) =
        routines.iter().filter_map(|routine| routine.identity.home).unique().exactly_one()
    {
        routines
            .iter_mut()
            .for_each(|it| it.identity = Identity { home: Some(home), ..it.identity });
    }
    part_namesakes(&mut routines);
    routines.sort_by_key(|routine| std::cmp::Reverse(routine.finality().rank()));
    let mut joined: Vec<Routine> = Vec::new();
    for routine in routines {
        let keepers = joined.iter_mut().rev().filter(|keeper| replaces(keeper, &routine));
        let nearness = |keeper: &&mut Routine| {
            (
                !differ_in(keeper, &routine, Metric::Registers),
                !keeper.metrics.contradicts(&routine.metrics),
                paths::shared_depth(&keeper.input, &routine.input),
            )
        };
        let mut nearest = keepers.max_set_by_key(nearness);
        // One file may hold the records of any of several GPUs. Only registers would tell of which.
        let is_told = nearest.iter().map(|keeper| keeper.target()).all_equal()
            || REGISTERS.into_iter().any(|metric| routine.metrics.has(metric));
        match nearest.pop().filter(|_| is_told) {
            Some(keeper) => keeper.supersede(routine),
            None => joined.push(routine),
        }
    }
    joined
}

/// Static kernels of two files may have one symbol. Their line tables tell them apart.
fn part_namesakes(routines: &mut [Routine]) {
    let file =
        |routine: &Routine| Some(routine.place.filter(|_| routine.identity.home.is_none())?.file);
    let names = routines.iter().filter_map(file).map(|file| paths::file_name(file.as_str()));
    if !names.into_iter().all_equal() {
        for routine in routines.iter_mut().filter(|routine| file(routine).is_some()) {
            routine.identity = Identity::in_file(routine.identity.symbol, file(routine));
        }
    }
}

fn differ_in(one: &Routine, other: &Routine, metric: Metric) -> bool {
    one.metrics.value(metric).zip(other.metrics.value(metric)).is_some_and(|(a, b)| a != b)
}

fn replaces(keeper: &Routine, other: &Routine) -> bool {
    let Family::Gpu(gpu) = &other.family else { return false };
    // A log may know only the vendor. Its figures must then agree, to show which target is meant.
    let vendor = Vendor::of(&gpu.target);
    let may_be_target = || {
        let mut said = other.metrics.clone();
        // A code object counts the accumulators among the vector registers, and a log does not.
        if said.value(Metric::AccumulatorRegisters) > Some(0.0) {
            said.remove(Metric::VectorRegisters);
        }
        gpu.target.starts_with(vendor.name())
            && keeper.vendor() == Some(vendor)
            && !keeper.metrics.contradicts(&said)
    };
    // A host's link copies finished code as it is, so other code is of another build.
    let is_another_build = other.finality() == Finality::Object
        && OF_FINISHED_CODE.into_iter().any(|metric| differ_in(keeper, other, metric));
    keeper.finality().rank() > other.finality().rank()
        && (keeper.identity == other.identity || other.identity.home.is_none())
        && !is_another_build
        && (keeper.target() == other.target() || may_be_target())
}
