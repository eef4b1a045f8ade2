# A recording from start to end: which runs it takes, and the order of the file.

mutable struct Recording
    const options::Options
    const fork::Fork
    runs::Int
    value::Any # of the last run
    totals::Union{Run,Nothing} # the first measured run, which is the least disturbed
    repeated::Union{Tuple{Run,Int},Nothing} # a short workload's repetitions, and their number
    time::Union{TimeProfile,Nothing}
    allocations::Union{AllocationProfile,Nothing}
    calls::Union{CallCounts,Nothing}
    counting_obstacle::Union{String,Nothing}
end

function Recording(options::Options)::Recording
    obstacle = options.counts ? counting_obstacle() : nothing
    return Recording(options, find_fork(options.lib), 0, nothing, nothing, nothing, nothing,
                     nothing, nothing, obstacle)
end

# The profilers and the call hook belong to the whole process.
const IS_RECORDING = Threads.Atomic{Bool}(false)

"""
    Perfsite.record(workload, path; options...)

Like [`@record`](@ref), for a function of no arguments. It **calls `workload` several times**
unless it is given `once`.

    Perfsite.record("run.dispatch.jsonl"; counts=true) do
        simulate(1000)
    end
"""
function record(@nospecialize(workload::Any), @nospecialize(path::Any); options...)::Any
    return record_with(workload, path, Dict{Symbol,Any}(options))
end

function record_with(@nospecialize(workload::Any), @nospecialize(path::Any),
                     given::Dict{Symbol,Any})::Any
    path isa AbstractString ||
        throw(ArgumentError("the path of the recording must be a string, not $(repr(path))"))
    applicable(workload) ||
        throw(ArgumentError("the workload must be a function that takes no arguments"))
    entry = which(workload, Tuple{})
    options = checked_options(given)
    destination = writable_path(path)
    Threads.atomic_xchg!(IS_RECORDING, true) && error("another recording is in progress")
    try
        Profile.is_running() && error("cannot record while `Profile` is running")
        recording = Recording(options)
        run_workload!(recording, workload)
        replace_file(destination) do io
            # The workload may have defined types and modules that are about to be printed.
            Base.invokelatest(write_recording, Log(io), recording, entry)
        end
        return recording.value
    finally
        IS_RECORDING[] = false
    end
end

function run_workload!(recording::Recording, @nospecialize(workload::Any))::Nothing
    (; options, fork) = recording
    if options.once === nothing
        measure(workload, NoInstrument(), fork) # the warm-up
        recording.runs += 1
    end
    if options.once in (nothing, :time)
        GC.gc() # the warm-up's garbage is not this run's cost
        run, recording.time = sample_time(workload, options, fork)
        add_run!(recording, run)
        options.once === nothing && repeat_if_short!(recording, Repeated(workload, options))
    end
    if options.once in (nothing, :allocs)
        earlier = recording.totals
        default_rate = earlier === nothing ? BLIND_ALLOCATION_RATE : allocation_rate(earlier)
        rate = something(options.alloc_rate, default_rate)
        run, recording.allocations = sample_allocations(workload, rate, fork)
        add_run!(recording, run)
        if options.once === nothing && options.alloc_rate === nothing
            resample_if_off!(recording, workload)
        end
    end
    if options.counts && recording.counting_obstacle === nothing
        GC.gc() # the finalizers of earlier garbage would count as dynamic calls
        run, recording.calls = count_calls(workload, fork)
        add_run!(recording, run)
    elseif options.once === :calls # the caller still expects the workload to happen
        add_run!(recording, measure(workload, NoInstrument(), fork))
    end
    return nothing
end

function repeat_if_short!(recording::Recording, @nospecialize(repeated::Repeated))::Nothing
    should_repeat(repeated, recording.totals) || return nothing
    run, recording.time = sample_time(repeated, recording.options, recording.fork)
    recording.repeated = (run, repeated.count)
    recording.runs += repeated.count
    return nothing
end

function resample_if_off!(recording::Recording, @nospecialize(workload::Any))::Nothing
    rate = better_rate(recording.allocations, recording.totals, recording.options.budget)
    rate === nothing && return nothing
    run, recording.allocations = sample_allocations(workload, rate, recording.fork)
    return add_run!(recording, run)
end

function add_run!(recording::Recording, run::Run)::Nothing
    recording.runs += 1
    recording.value = run.value
    recording.totals = something(recording.totals, run)
    return nothing
end

function write_recording(log::Log, recording::Recording, entry::Method)::Nothing
    (; options, totals, time, allocations, calls) = recording
    write_header(log, recording)
    write_counters(log, totals, something(recording.repeated, (totals, 1))...)
    write_tasks(log, totals.tasks)
    write_fork(log, recording.fork, totals.fork_before, totals.fork_after)
    evidence = Evidence()
    union!(evidence.executed, specializations(entry))
    time === nothing || write_samples(log, time, evidence)
    calls === nothing || write_calls(log, calls, evidence)
    if allocations !== nothing
        arguments = calls === nothing ? DynamicArguments() : dynamic_arguments(calls)
        write_allocations(log, allocations, arguments, evidence)
    end
    write_typed_ir(log, evidence, calls !== nothing, options.ir, entry)
    return emit(log, (; t="end", log.records))
end

function write_header(log::Log, recording::Recording)::Nothing
    (; options, allocations) = recording
    emit(log, (; t="header", format="perfsite-dispatch", version=FORMAT_VERSION, runtime="julia",
               runtime_version=string(VERSION), options.label, threads=thread_count(),
               recording.runs, alloc_rate=allocations === nothing ? nothing : allocations.rate))
    if recording.counting_obstacle !== nothing
        emit_note(log, "counts_unavailable", recording.counting_obstacle)
    end
    if recording.repeated !== nothing
        emit_note(log, "repeated", "The workload is short, so it was repeated " *
                                   "$(recording.repeated[2]) times. Times are the mean of one run.")
    end
    if options.once !== nothing
        emit_note(log, "single_run", "One run with one instrument ($(options.once)); times " *
                                     "include compilation and the instrument's overhead.")
    end
    return nothing
end
