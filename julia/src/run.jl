# One run of the workload, with one instrument and the runtime's own totals.
#
# Instruments never share a run: the time and allocation samplers can deadlock in the unwinder.

"Something that observes a run. It has `start!` and `stop!` methods."
abstract type Instrument end

struct NoInstrument <: Instrument end

start!(::NoInstrument)::Nothing = nothing
stop!(::NoInstrument)::Nothing = nothing

const HAS_LOCK_CONFLICTS = isdefined(Threads, :LOCK_CONFLICT_COUNT)

"The threads that run tasks. Those of the collector have higher ids."
thread_count()::Int = Threads.nthreads(:default) + Threads.nthreads(:interactive)

"""
The time that all threads of the process have spent on a processor, or 0 if the system cannot say.
Unlike the wall time, it does not grow while other programs have the processor.
"""
function process_cpu_ns()::Int64
    # libuv's `uv_rusage_t` starts with two pairs of seconds and microseconds, for user and system.
    usage = Ref{Tuple{NTuple{4,Clong},NTuple{14,UInt64}}}()
    ccall(:uv_getrusage, Cint, (Ptr{Cvoid},), usage) == 0 || return 0
    user_s, user_us, system_s, system_us = usage[][1]
    return (Int64(user_s) + system_s) * 1_000_000_000 + (Int64(user_us) + system_us) * 1000
end

"The runtime's running totals. Reading them neither allocates nor dispatches."
struct Totals
    clock_ns::UInt64
    cpu_ns::Int64
    compile_ns::UInt64
    lock_conflicts::Int
    gc::Base.GC_Num
end

function read_totals()::Totals
    conflicts = HAS_LOCK_CONFLICTS ? Threads.LOCK_CONFLICT_COUNT[] : 0
    compiling = Base.cumulative_compile_time_ns()[1]
    return Totals(time_ns(), process_cpu_ns(), compiling, conflicts, Base.gc_num())
end

struct Run
    value::Any
    before::Totals
    after::Totals
    fork_before::ForkReading
    fork_after::ForkReading
    tasks::Vector{TaskTimes}
end

wall_ns(run::Run)::Int64 = run.after.clock_ns - run.before.clock_ns
cpu_ns(run::Run)::Int64 = run.after.cpu_ns - run.before.cpu_ns
compile_ns(run::Run)::Int64 = run.after.compile_ns - run.before.compile_ns
gc_change(run::Run)::Base.GC_Diff = Base.GC_Diff(run.after.gc, run.before.gc)
allocation_count(run::Run)::Int64 = Base.gc_alloc_count(gc_change(run))

"The runtime counts the requests to switch these on, so the caller's own settings survive."
function switch_totals(on::Bool)::Nothing
    Base.cumulative_compile_timing(on)
    HAS_LOCK_CONFLICTS && Threads.lock_profiling(on)
    return nothing
end

@inline run_once_or_more(workload::F) where {F} = perfsite_root(workload)

"""
Runs the workload once, unless it is a `Repeated`. This is specialized on both the workload and the instrument, so that the
recorder neither dispatches, allocates nor compiles between the two readings of the totals.
"""
@noinline function measure(workload::F, instrument::Instrument, fork::Fork)::Run where {F}
    local value, before, after, fork_after, tasks
    switch_totals(true)
    start_tracking()
    fork_before = read_fork(fork)
    try
        start!(instrument)
        before = read_totals()
        value = run_once_or_more(workload)
        after = read_totals()
    finally
        stop!(instrument)
        fork_after = read_fork(fork)
        tasks = stop_tracking()
        switch_totals(false)
    end
    return Run(value, before, after, fork_before, fork_after, tasks)
end
