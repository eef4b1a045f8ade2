//! A recording's totals, for the whole run and for each task and thread.

use ustr::Ustr;

use crate::model::{Amount, Measure, Metric, Run, State, Task};

/// Gauges for the instrumented fork of Julia. Each is the first counter minus the second.
const GAUGES: [(Metric, &str, &str); 4] = [
    (Metric::SchedThreadsAwake, "sched.thread_wakes", "sched.thread_sleeps"),
    (Metric::SchedTasksAlive, "sched.tasks_created", "sched.tasks_finished"),
    (Metric::SchedQueueLength, "sched.queue_pushes", "sched.queue_pops"),
    (Metric::SchedTasksRunning, "sched.task_resumes", "sched.task_suspends"),
];

/// A task's counters are adjacent. Tasks may share a name, and are then numbered.
pub fn add_to_task(run: &mut Run, task: Ustr, counter: Ustr, amount: Amount) {
    let is_its = |known: &Task| {
        known.name == task
            || known.name.strip_prefix(task.as_str()).is_some_and(|rest| rest.starts_with(" #"))
    };
    let key = |name: Ustr| Metric::named(&format!("{counter}[{name}]"));
    if !run.tasks.last().is_some_and(|last| is_its(last) && !run.metrics.has(key(last.name))) {
        let name = if run.metrics.has(key(task)) {
            format!("{task} #{}", run.tasks.len() + 1).into()
        } else {
            task
        };
        run.tasks.push(Task { name, running: None, wall: None });
    }
    if let Some(last) = run.tasks.last_mut() {
        match counter.as_str() {
            "task.running" => last.running = Some(amount),
            "task.wall" => last.wall = Some(amount),
            _ => {}
        }
        run.metrics.set(key(last.name), amount);
    }
}

pub fn add_to_thread(run: &mut Run, thread: u64, state: State, amount: Amount) {
    let states = run.threads.entry(thread).or_default();
    states.entry(state).and_modify(|sum| *sum = sum.plus(amount)).or_insert(amount);
    run.metrics.add(Metric::named(&format!("time.{}", state.name())), amount);
}

/// A run without a collection leaves its garbage to a later one, so its cost is not 0.
pub fn drop_unmeasured_gc(run: &mut Run) {
    if run.metrics.value(Metric::GcPauses) != Some(0.0) {
        return;
    }
    run.metrics.remove(Metric::GcTime);
    run.metrics.remove(Metric::GcTimeToSafepoint);
    if run.metrics.value(Metric::AllocBytes) > Some(0.0) {
        run.notes.push(
            "No garbage was collected during the run, so the time for that is not measured.".into(),
        );
    }
}

/// Records the bytes by which the samples fall short of the exact total, if chance among them cannot explain it.
/// They are then in a few large allocations, and the samples' own error says nothing about those.
pub fn allow_for_unsampled(run: &mut Run, sampled: Amount) {
    const LEAST_SHARE: f64 = 0.02;
    // A single run's total also holds what the compiler allocated.
    let total = run.metrics.value(Metric::AllocBytes).filter(|_| run.is_warm);
    let Some((total, error)) = total.zip(sampled.error) else { return };
    let missing = total - sampled.value;
    if missing <= (2.0 * error).max(LEAST_SHARE * total) {
        return;
    }
    let amount = Amount::estimated(missing, Measure::Bytes);
    run.metrics.set(Metric::AllocUnsampledBytes, amount);
    if let Some(objects) = run.metrics.get(Metric::AllocObjectBytes) {
        let error = objects.error.map(|error| error.hypot(missing));
        run.metrics.set(Metric::AllocObjectBytes, Amount { error, ..objects });
    }
    run.notes.push(format!("No sample accounts for {amount} of the bytes allocated. They are probably in a few large allocations, which alloc_rate=1 would find."));
}

pub fn add_gauges(run: &mut Run) {
    for (gauge, up, down) in GAUGES {
        let [up, down] = [up, down].map(Metric::named);
        if let Some((up, down)) = run.metrics.get(up).zip(run.metrics.get(down)) {
            run.metrics.set(gauge, up.plus(Amount { value: -down.value, ..down }));
        }
    }
}
