//! What `perfsite run` keeps of one workload, and how several of those become one profile.

use std::path::{Path, PathBuf};

use data_encoding::HEXLOWER;
use itertools::Itertools;
use object::{Object as _, ReadCache};
use ustr::Ustr;

use super::locate;
use super::raw::{Object, RawLocation, RawProfile};
use crate::model::{Conditions, Cost, Counts, StackTable, Timing, Weighing, Workload};
use crate::read::digests;
use crate::support::{limits, reads};

pub struct Measurement {
    pub name: Ustr,
    /// There is at least one.
    pub timings: Vec<Timing>,
    pub conditions: Conditions,
    pub programs: Vec<MeasuredProgram>,
    /// Its stacks are perf's samples, and its counts are callgrind's. Either may be empty.
    pub profile: RawProfile,
}

/// An executable or a library that ran, and is no part of the system.
pub struct MeasuredProgram {
    pub path: PathBuf,
    /// Its build id, or else a digest of its bytes.
    pub identity: String,
}

impl Measurement {
    pub fn new(
        name: Ustr,
        timings: Vec<Timing>,
        conditions: Conditions,
        samples: Option<RawProfile>,
        counted: Option<RawProfile>,
        project: &Path,
    ) -> Self {
        let is_systems = |object: &Object| {
            let path = locate::recorded_path(object);
            !object.is_file() || locate::is_systems(&path) && !path.starts_with(project)
        };
        let mut profile = RawProfile::default();
        if let Some(samples) = samples {
            profile.add(RawProfile { problems: Vec::new(), ..samples }, |cost| cost);
        }
        if let Some(mut counted) = counted {
            // callgrind gives no build ids, so its objects take those of perf's.
            let with_id = |object: &Object| {
                profile.objects.iter().find(|it| it.path == object.path).unwrap_or(object).clone()
            };
            counted.objects = counted.objects.iter().map(with_id).collect();
            // The system's code is counted by function, which keeps the file small.
            let by_function = |object: Option<&Object>, location: RawLocation| match object {
                Some(object) if !is_systems(object) => RawLocation { line: None, ..location },
                _ => RawLocation { address: None, line: None, ..location },
            };
            let RawProfile { objects, locations, counts, .. } = &mut profile;
            counts.add(&counted.counts, counted.renumbering(objects, locations, by_function));
            counts.jumps.retain(|jump| locations[jump.from as usize].address.is_some());
            counts.merge_repeats();
        }
        let own = profile.objects.iter().filter(|object| !is_systems(object));
        let programs = own
            .map(locate::recorded_path)
            .unique()
            .filter_map(|path| Some(MeasuredProgram { identity: identity(&path)?, path }));
        Measurement { name, timings, conditions, programs: programs.collect(), profile }
    }

    /// A program that is no longer the one that was measured, and what became of it. One from outside
    /// `project` may be missing, as it is on another machine.
    pub fn changed_program(&self, project: &Path) -> Option<(&Path, &'static str)> {
        self.programs.iter().find_map(|program| match identity(&program.path) {
            Some(now) if now != program.identity => Some((&*program.path, "has been rebuilt")),
            None if program.path.starts_with(project) => Some((&*program.path, "is gone")),
            _ => None,
        })
    }

    fn samples(&self) -> f64 {
        self.profile.stacks.total().samples
    }

    fn is_counted(&self) -> bool {
        !self.profile.counts.instructions.is_empty()
    }

    /// The samples may be of several runs, which the profiler slowed. They are scaled to the time of
    /// one plain run.
    fn time_stacks(&self) -> StackTable {
        let profile = &self.profile;
        let has_kernel = profile.stacks.innermost().any(|(location, _)| {
            let object = profile.locations[location as usize].object;
            object.is_some_and(|index| profile.objects[index].path == Object::KERNEL)
        });
        let sampled_time = |run: &Timing| if has_kernel { run.cpu_ns() } else { run.user_ns };
        let time = Timing::median(&self.timings, sampled_time).max(1);
        let scale = time as f64 / profile.stacks.total().weight;
        let mut stacks = StackTable::default();
        stacks.add_all(
            &profile.stacks,
            |it| it,
            |cost| Cost { weight: cost.weight * scale, ..cost },
        );
        stacks
    }
}

fn identity(program: &Path) -> Option<String> {
    let bytes = ReadCache::new(program.is_file().then(|| reads::open(program).ok())??);
    let id = object::File::parse(&bytes).ok().and_then(|file| file.build_id().ok()?);
    id.map(|id| HEXLOWER.encode(id))
        .or_else(|| Some(format!("{:016x}", digests::of_bytes(program)?)))
}

/// One profile of all the workloads, each run once. It is of time, unless the samples are too few or
/// a workload has none, and every workload was counted. A workload without that kind adds only its figures.
pub fn combine(measurements: &[Measurement]) -> RawProfile {
    let samples: f64 = measurements.iter().map(Measurement::samples).sum();
    let are_all_sampled = measurements.iter().all(|it| it.samples() > 0.0);
    let is_well_sampled = are_all_sampled && samples >= limits::ENOUGH_SAMPLES;
    let is_by_time =
        samples > 0.0 && (is_well_sampled || !measurements.iter().all(Measurement::is_counted));
    let is_in_stacks =
        |it: &&Measurement| if is_by_time { it.samples() > 0.0 } else { it.is_counted() };
    // Counts of only a part of the samples would give false figures for each call and iteration.
    let keeps_counts = measurements.iter().filter(is_in_stacks).all(Measurement::is_counted);

    let weighing =
        if is_by_time { Weighing::Time } else { Weighing::Counted("instructions".into()) };
    let mut whole = RawProfile { weighing: Some(weighing), ..RawProfile::default() };
    for measurement in measurements {
        let Measurement { name, timings, conditions, profile, .. } = measurement;
        let (mut stacks, mut counts) = (StackTable::default(), Counts::default());
        let mut renumber =
            profile.renumbering(&mut whole.objects, &mut whole.locations, |_, it| it);
        if is_in_stacks(&measurement) {
            let own = if is_by_time { measurement.time_stacks() } else { profile.counts.stacks() };
            stacks.add_all(&own, &mut renumber, |cost| cost);
            whole.stacks.add_all(&stacks, |it| it, |cost| cost);
            if keeps_counts {
                whole.counts.add(&profile.counts, &mut renumber);
            }
        }
        match measurements.len() {
            1 => stacks = StackTable::default(),
            _ => counts.add(&profile.counts, renumber),
        }
        whole.workloads.push(Workload {
            name: *name,
            timings: timings.clone(),
            instructions: measurement.is_counted().then(|| profile.counts.executed()),
            conditions: *conditions,
            stacks,
            counts,
        });
    }
    whole
}
