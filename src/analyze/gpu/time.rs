//! Where a GPU's time went, and how each kernel of the build was launched.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use regex::Regex;
use ustr::Ustr;

use super::occupancy::{self, figure};
use super::traced_names::{key, plain};
use crate::analyze::Names;
use crate::config::{StatedLaunch, Traits};
use crate::model::{
    Amount, Kind, LaunchShape, Launches, Measure, Metric, OrderedMap, Quality, Routine, RoutineId,
    Vendor, symbols,
};
use crate::support::text::{self, counted};

/// Programs ask for shared memory in such steps, which a rounded figure is moved back to.
const USUAL_STEP: u64 = 1024;
/// A launch gets at least so many registers, whatever the compiler says, and a trace shows those.
const LEAST_REGISTERS: u64 = 16;
/// The same for a kernel that calls `printf`, `assert` or `malloc`.
const REGISTERS_OF_DRIVER_CALL: u64 = 32;

#[derive(Default)]
pub struct GpuTime {
    /// The costliest first. Empty without a trace.
    pub rows: Vec<TimedKernel>,
    /// The nanoseconds of all kernels, and of all copies and fills of memory.
    pub total: f64,
    pub transfers: f64,
    /// By kernel, the indices of the rows that are or may be its own.
    rows_of: HashMap<RoutineId, Vec<usize>>,
    /// A warning for each of the config's launches that fits no kernel.
    pub unused_statements: Vec<String>,
}

pub struct TimedKernel {
    /// As the trace spells it.
    pub name: Ustr,
    /// The kernels of the build that fit. The trace cannot tell several apart.
    pub kernels: Vec<RoutineId>,
    /// None fits, though the build has a kernel of this name.
    pub is_of_another_build: bool,
    /// The costliest first. There is at least one.
    pub shapes: Vec<Launches>,
    pub count: u64,
    pub nanoseconds: f64,
}

impl TimedKernel {
    /// `None` unless exactly one kernel of the build fits.
    pub fn only_kernel(&self) -> Option<RoutineId> {
        self.kernels.iter().copied().exactly_one().ok()
    }

    /// Without its return type and parameters. A long one is cut, since it is mostly template arguments.
    pub fn short_name(&self) -> String {
        const MOST_CHARS: usize = 100;
        text::clip(&plain(&self.name), MOST_CHARS).into_owned()
    }
}

impl GpuTime {
    /// Also gives each kernel its launch, from the trace or else from the config.
    pub fn of(
        launches: Vec<Launches>,
        stated: &[StatedLaunch],
        routines: &mut [Routine],
        names: &Names,
    ) -> Self {
        let (transfers, launches): (Vec<_>, Vec<_>) =
            launches.into_iter().partition(|it| it.shape.is_transfer);
        let mut time = GpuTime {
            total: launches.iter().fold(0.0, |sum, it| sum + it.nanoseconds),
            transfers: transfers.iter().fold(0.0, |sum, it| sum + it.nanoseconds),
            unused_statements: apply_stated(stated, routines, names),
            rows: rows(launches, routines, names),
            ..GpuTime::default()
        };
        for (index, row) in time.rows.iter().enumerate() {
            row.kernels.iter().for_each(|id| time.rows_of.entry(*id).or_default().push(index));
        }
        for (id, rows) in &time.rows_of {
            apply_measured(&time.rows[rows[0]].shapes[0].shape, &mut routines[id.0]);
        }
        time
    }

    pub fn share(&self, nanoseconds: f64) -> f64 {
        if self.total > 0.0 { nanoseconds / self.total } else { 0.0 }
    }

    /// The rows that are or may be a kernel's, the costliest first.
    pub fn rows_of(&self, kernel: RoutineId) -> impl Iterator<Item = &TimedKernel> {
        self.rows_of.get(&kernel).into_iter().flatten().map(|index| &self.rows[*index])
    }

    /// What ranks a kernel: all the time that is or may be its own.
    pub fn at_most(&self, kernel: RoutineId) -> f64 {
        self.rows_of(kernel).fold(0.0, |sum, row| sum + row.nanoseconds)
    }

    /// The launches and the nanoseconds of a kernel. `None` if the trace does not tell them: it may
    /// be of another program, or have launches that fit other copies too.
    pub fn of_kernel(&self, kernel: RoutineId) -> Option<(u64, f64)> {
        let is_known =
            !self.rows_of.is_empty() && self.rows_of(kernel).all(|row| row.kernels.len() == 1);
        is_known.then(|| (self.rows_of(kernel).map(|row| row.count).sum(), self.at_most(kernel)))
    }

    /// `None` without a trace.
    pub fn summary(&self) -> Option<String> {
        let time = |nanoseconds| Measure::Nanoseconds.show(nanoseconds);
        let own = self.rows.iter().filter(|row| !row.kernels.is_empty());
        let own = match own.map(|row| row.nanoseconds).sum1() {
            Some(own) => {
                format!("{:.1}% of that is in kernels of this build", 100.0 * self.share(own))
            }
            None => "none of them is of this build".to_owned(),
        };
        let transfers = (self.transfers > 0.0)
            .then(|| format!(" Copies and fills of memory took {} more.", time(self.transfers)));
        let kernels = counted(self.rows.len(), "kernel");
        (!self.rows.is_empty()).then(|| {
            format!(
                "The trace's {kernels} ran for {}, and {own}.{}",
                time(self.total),
                transfers.unwrap_or_default()
            )
        })
    }

    pub fn add_metrics(&self, routines: &mut [Routine]) {
        for id in self.rows_of.keys() {
            let Some((count, nanoseconds)) = self.of_kernel(*id) else { continue };
            routines[id.0].metrics.set_exact(Metric::GpuTime, nanoseconds.round() as u64);
            routines[id.0].metrics.set_exact(Metric::Launches, count);
        }
    }
}

fn rows(launches: Vec<Launches>, routines: &[Routine], names: &Names) -> Vec<TimedKernel> {
    if launches.is_empty() {
        return Vec::new();
    }
    let kernels =
        routines.iter().positions(|routine| routine.kind() == Kind::Kernel).map(RoutineId);
    let by_name =
        kernels.into_group_map_by(|id| key(&names.qualified(routines[id.0].identity.symbol)));
    let mut grouped: OrderedMap<_, OrderedMap<LaunchShape, Launches>> = OrderedMap::default();
    for mut launch in launches {
        let namesakes = by_name.get(&key(&launch.name)).map_or(&[][..], Vec::as_slice);
        let kernels = fitting(&launch, namesakes, routines, names);
        if let Some(kernel) = kernels.first() {
            launch.shape = unrounded(launch.shape, &routines[kernel.0]);
        }
        let is_of_another_build = kernels.is_empty() && !namesakes.is_empty();
        let unmatched_name = kernels.is_empty().then_some(launch.name);
        let shapes = grouped.entry((kernels, unmatched_name, is_of_another_build)).or_default();
        let sum =
            shapes.entry(launch.shape).or_insert(Launches { count: 0, nanoseconds: 0.0, ..launch });
        sum.count = sum.count.saturating_add(launch.count);
        sum.nanoseconds += launch.nanoseconds;
    }
    let rows = grouped.into_iter().map(|((kernels, _, is_of_another_build), shapes)| {
        let shapes = shapes
            .into_values()
            .sorted_by(|a, b| b.nanoseconds.total_cmp(&a.nanoseconds))
            .collect_vec();
        TimedKernel {
            name: shapes[0].name,
            count: shapes.iter().map(|it| it.count).fold(0, u64::saturating_add),
            nanoseconds: shapes.iter().map(|it| it.nanoseconds).sum(),
            kernels,
            is_of_another_build,
            shapes,
        }
    });
    rows.sorted_by(|a, b| b.nanoseconds.total_cmp(&a.nanoseconds)).collect()
}

/// Of the kernels with a launch's name, those that it can be of.
fn fitting(
    launch: &Launches,
    namesakes: &[RoutineId],
    routines: &[Routine],
    names: &Names,
) -> Vec<RoutineId> {
    let traced = bare_types(&launch.name);
    let parameters = |kernel: &Routine| {
        let symbol = kernel.identity.symbol;
        bare_types(&symbols::parameters(&symbol, &names.qualified(symbol)))
    };
    let has_its_parameters = |kernel: &Routine| {
        launch.name.starts_with(kernel.identity.symbol.as_str())
            || traced.ends_with(&parameters(kernel))
    };
    // Tools spell any other type in their own ways, and so a template's parameters.
    let is_another_overload = |kernel: &Routine| {
        !plain(&launch.name).contains('<')
            && ends_with_built_in_types(&traced)
            && ends_with_built_in_types(&parameters(kernel))
            && !has_its_parameters(kernel)
    };
    let possible = namesakes.iter().copied().filter(|id| {
        can_have(&routines[id.0], &launch.shape) && !is_another_overload(&routines[id.0])
    });
    // The driver loads the newest code that the GPU can run.
    let newest = |kernel: &Routine| launch.shape.architecture.and(kernel.gpu()?.architecture());
    possible.max_set_by_key(|id| (has_its_parameters(&routines[id.0]), newest(&routines[id.0])))
}

fn bare_types(text: &str) -> String {
    text.replace("const", "").replace(' ', "")
}

fn ends_with_built_in_types(bare_signature: &str) -> bool {
    static LIST: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(r"\((bool|char|short|int|long|float|double|signed|unsigned|void\*|\*|,)+\)$")
    });
    LIST.is_match(bare_signature)
}

/// Moves a rounded size of shared memory back to what the program is likely to have asked for.
fn unrounded(shape: LaunchShape, kernel: &Routine) -> LaunchShape {
    let likely = shape.shared_bytes.zip(static_shared_bytes(kernel)).and_then(|(all, fixed)| {
        let dynamic = u64::from(all).saturating_sub(fixed);
        let nearest_step = (dynamic + USUAL_STEP / 2) / USUAL_STEP * USUAL_STEP;
        let likely = u32::try_from(fixed.saturating_add(nearest_step)).ok()?;
        (likely.abs_diff(all) <= shape.shared_doubt).then_some(likely)
    });
    LaunchShape { shared_bytes: likely.or(shape.shared_bytes), ..shape }
}

fn static_shared_bytes(kernel: &Routine) -> Option<u64> {
    figure(kernel, Metric::SharedBytes).or(figure(kernel, Metric::LdsBytes))
}

fn can_have(kernel: &Routine, shape: &LaunchShape) -> bool {
    let agrees = |ours: Option<u64>, theirs: Option<u32>, test: &dyn Fn(u64, u64) -> bool| {
        ours.zip(theirs).is_none_or(|(ours, theirs)| test(ours, theirs.into()))
    };
    let is_fixed = kernel.configuration().is_some();
    let doubt = u64::from(shape.shared_doubt);
    let architecture = kernel.gpu().and_then(|gpu| gpu.architecture()).map(u64::from);
    let final_registers =
        kernel.metrics.get(Metric::Registers).filter(|it| it.quality == Quality::Exact);
    let may_call_driver = kernel.gpu().is_some_and(|gpu| gpu.calls_driver != Some(false));
    let is_launched_with = |compiled: u64, traced: u64| {
        traced == compiled
            || traced == compiled.max(LEAST_REGISTERS)
            || may_call_driver && traced == compiled.max(REGISTERS_OF_DRIVER_CALL)
    };
    let shared = static_shared_bytes(kernel);
    (shape.architecture.is_none() || kernel.vendor() != Some(Vendor::Amd))
        && agrees(architecture, shape.architecture, &|ours, gpu| {
            ours / 10 == gpu / 10 && ours <= gpu
        })
        && agrees(final_registers.map(|it| it.value as u64), shape.registers, &is_launched_with)
        && agrees(occupancy::launch_bound(kernel), shape.threads, &|bound, threads| {
            threads == bound || threads < bound && !is_fixed
        })
        && agrees(shared, shape.shared_bytes, &|ours, theirs| {
            ours <= theirs + doubt && (theirs <= ours + doubt || !is_fixed)
        })
}

/// Triton's own figures already say how its kernels are launched.
fn apply_measured(shape: &LaunchShape, kernel: &mut Routine) {
    if kernel.configuration().is_some() {
        return;
    }
    kernel.metrics.set_known([(Metric::LaunchThreads, shape.threads)]);
    let fixed = static_shared_bytes(kernel);
    let Some((all, fixed)) = shape.shared_bytes.zip(fixed) else { return };
    let dynamic = u64::from(all).saturating_sub(fixed);
    let amount = match shape.shared_doubt {
        0 => Amount::exact(dynamic, Measure::Bytes),
        _ => Amount::estimated(dynamic as f64, Measure::Bytes),
    };
    kernel.metrics.set(Metric::DynamicSharedBytes, amount);
}

/// A later one replaces what an earlier one says. Returns a warning for each that fits no kernel.
fn apply_stated(stated: &[StatedLaunch], routines: &mut [Routine], names: &Names) -> Vec<String> {
    let mut used = HashSet::default();
    for kernel in
        routines.iter_mut().filter(|it| it.kind() == Kind::Kernel && it.configuration().is_none())
    {
        let traits = Traits {
            routine: Some(names.qualified(kernel.identity.symbol).as_str()),
            file: kernel.place.map(|place| place.file.as_str()),
            target: kernel.target().map(|target| target.as_str()),
        };
        for launch in stated.iter().filter(|launch| launch.selector.takes(traits)) {
            used.insert(launch.selector.line);
            let figures = [
                (Metric::LaunchThreads, launch.threads),
                (Metric::DynamicSharedBytes, launch.dynamic_shared_bytes),
            ];
            kernel.metrics.set_known(figures);
        }
    }
    let unused = stated.iter().map(|launch| &launch.selector).filter(|it| !used.contains(&it.line));
    unused
        .map(|it| {
            format!(
                "the config's launch in line {} fits no kernel of CUDA or HIP; check {}",
                it.line,
                it.describe()
            )
        })
        .collect()
}
