# Running and wall time of named tasks. Julia cannot list finished tasks, hence `track`.

const HAS_TASK_METRICS = isdefined(Base.Experimental, :task_metrics)

mutable struct TaskRegistry
    const lock::Threads.SpinLock # a ReentrantLock would add to the workload's lock conflicts
    const tasks::Vector{Pair{String,Task}}
    is_open::Bool
end

const TRACKED = TaskRegistry(Threads.SpinLock(), Pair{String,Task}[], false)

"""
    Perfsite.track(name, task) -> task

Record the running time and wall time of `task` under `name`. Create the task inside the
workload. The times need Julia 1.12; older versions leave a note instead.

Outside a recording this only returns `task`, so it can stay in the code.

    worker = Perfsite.track("worker", Threads.@spawn solve(problem))
"""
@noinline function track(name::Any, task::Task)::Task
    TRACKED.is_open || return task
    entry = Pair{String,Task}(string(name), task)
    Base.@lock TRACKED.lock TRACKED.is_open && push!(TRACKED.tasks, entry)
    return task
end

struct TaskTimes
    name::String
    running_ns::Union{UInt64,Nothing}
    wall_ns::Union{UInt64,Nothing}
    finished::Bool
end

function start_tracking()::Nothing
    HAS_TASK_METRICS && Base.Experimental.task_metrics(true)
    Base.@lock TRACKED.lock TRACKED.is_open = true
    return nothing
end

function stop_tracking()::Vector{TaskTimes}
    HAS_TASK_METRICS && Base.Experimental.task_metrics(false)
    Base.@lock TRACKED.lock TRACKED.is_open = false
    times = TaskTimes[task_times(name, task) for (name, task) in TRACKED.tasks]
    empty!(TRACKED.tasks)
    return times
end

function task_times(name::String, task::Task)::TaskTimes
    finished = istaskdone(task)
    HAS_TASK_METRICS || return TaskTimes(name, nothing, nothing, finished)
    return TaskTimes(name, Base.Experimental.task_running_time_ns(task),
                     Base.Experimental.task_wall_time_ns(task), finished)
end

is_timed(task::TaskTimes)::Bool = task.running_ns !== nothing && task.wall_ns !== nothing

function write_tasks(log::Log, tasks::Vector{TaskTimes})::Nothing
    for task in filter(is_timed, tasks)
        quality = task.finished ? exact : at_least
        emit_counter(log, "task.running", "ns", quality(task.running_ns); task=task.name)
        emit_counter(log, "task.wall", "ns", quality(task.wall_ns); task=task.name)
    end
    untimed = unique(task.name for task in tasks if !is_timed(task))
    isempty(untimed) && return nothing
    reason = HAS_TASK_METRICS ? "Only tasks created inside the workload are timed." :
             "Task times need Julia 1.12."
    examples = join(first(untimed, 5), ", ") * (length(untimed) > 5 ? " and others" : "")
    return emit_note(log, "task_times_unavailable", "$reason Not timed: $examples.")
end
