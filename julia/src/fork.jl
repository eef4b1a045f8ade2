# Counters that only RelationalAI's patched runtimes export (RelationalAI/julia, PRs 23 and 109).

const FORK_BOX_COUNTERS = [
    (:jl_num_boxed_inputs, "box.inputs", "count"),
    (:jl_boxed_inputs_size, "box.inputs.size", "bytes"),
    (:jl_num_boxed_returns, "box.returns", "count"),
    (:jl_boxed_returns_size, "box.returns.size", "bytes"),
    (:jl_extra_num_boxed_inputs, "box.extra", "count"),
    (:jl_extra_boxed_inputs_size, "box.extra.size", "bytes"),
]

# In the order of `jl_tv_getmetric`'s argument, which counts from 1.
const FORK_SCHEDULER_COUNTERS = [
    "sched.thread_wakes", "sched.thread_sleeps", "sched.tasks_created", "sched.tasks_finished",
    "sched.queue_pushes", "sched.queue_pops", "sched.task_resumes", "sched.task_suspends",
]

struct BoxCounter
    getter::Ptr{Cvoid}
    name::String
    unit::String
end

"The getters that a runtime exports. The others are null, or absent from the lists."
struct Fork
    boxes::Vector{BoxCounter}
    scheduler_metric::Ptr{Cvoid}
    dispatch_count::Ptr{Cvoid}
    dispatch_ns::Ptr{Cvoid}
    methods::Vector{Method} # listed beforehand: the walk makes dynamic calls, which would count
end

"One reading of every getter. The 32-bit counters are unsigned so that differences survive a wrap."
struct ForkReading
    boxes::Vector{UInt64}
    scheduler::Vector{UInt32}
    dispatch_counts::Vector{UInt32}
    dispatch_ns::Vector{Int64}
end

function runtime_library()::Union{Ptr{Cvoid},Nothing}
    paths = filter(contains("libjulia-internal"), Libdl.dllist())
    return isempty(paths) ? nothing : Libdl.dlopen(first(paths); throw_error=false)
end

function find_getter(library::Union{Ptr{Cvoid},Nothing}, name::Symbol)::Ptr{Cvoid}
    library === nothing && return C_NULL
    return something(Libdl.dlsym(library, name; throw_error=false),
                     Libdl.dlsym(library, Symbol(:i, name); throw_error=false), C_NULL)
end

function find_fork(library::Union{Ptr{Cvoid},Nothing})::Fork
    boxes = [BoxCounter(find_getter(library, symbol), name, unit)
             for (symbol, name, unit) in FORK_BOX_COUNTERS]
    filter!(counter -> counter.getter != C_NULL, boxes)
    count = find_getter(library, :jl_get_num_dynamic_dispatches)
    time = find_getter(library, :jl_get_dynamic_dispatch_ns)
    # Built without JL_DISPATCH_LOG_BOXES, these getters exist but throw, and this hook is absent.
    hook = find_getter(library, :jl_log_box_input)
    methods = C_NULL in (count, time, hook) ? Method[] : filter(!is_recorder, all_methods())
    return Fork(boxes, find_getter(library, :jl_tv_getmetric), count, time, methods)
end

function read_fork(fork::Fork)::ForkReading
    metrics = fork.scheduler_metric == C_NULL ? 0 : length(FORK_SCHEDULER_COUNTERS)
    return ForkReading(
        UInt64[ccall(counter.getter, UInt64, ()) for counter in fork.boxes],
        UInt32[ccall(fork.scheduler_metric, UInt32, (Cint,), index) for index in 1:metrics],
        UInt32[ccall(fork.dispatch_count, UInt32, (Any,), method) for method in fork.methods],
        Int64[ccall(fork.dispatch_ns, Int64, (Any,), method) for method in fork.methods])
end

function write_fork(log::Log, fork::Fork, before::ForkReading, after::ForkReading)::Nothing
    # Box and dispatch counters are not atomic, so concurrent threads can lose updates.
    racy = thread_count() > 1 ? at_least : exact
    for (counter, value) in zip(fork.boxes, after.boxes - before.boxes)
        emit_counter(log, counter.name, counter.unit, racy(value); source="fork")
    end
    for (name, value) in zip(FORK_SCHEDULER_COUNTERS, after.scheduler - before.scheduler)
        emit_counter(log, name, "count", exact(value); source="fork")
    end
    for (index, method) in enumerate(fork.methods)
        calls = after.dispatch_counts[index] - before.dispatch_counts[index]
        calls == 0 && continue
        lookup_ns = approx(after.dispatch_ns[index] - before.dispatch_ns[index])
        emit(log, (; t="call", callee=method_id(log, method), count=racy(calls), lookup_ns,
                   source="fork"))
    end
    return nothing
end
