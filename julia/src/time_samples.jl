# Time by thread, state and stack, from the sampling profiler.

struct TimeSampler <: Instrument end

start!(::TimeSampler)::Nothing = (Profile.start_timer(); nothing)
stop!(::TimeSampler)::Nothing = (Profile.is_running() && Profile.stop_timer(); nothing)

struct TimeSample
    addresses::Vector{UInt}
    thread::Int
    asleep::Bool
    cycles::Float64 # since the thread's previous sample
end

struct TimeProfile
    samples::Vector{TimeSample}
    wall_ns::Int64 # of one run of the workload

    buffer_full::Bool
end

# The sampler's thread can take one more sample after its timer stops. If `Profile.init` is
# replacing the buffer at that moment, Julia crashes, and it offers no way to wait for the thread.
const SAMPLER_SETTLING_SECONDS = 0.1

function sample_time(@nospecialize(workload::Any), options::Options,
                     fork::Fork)::Tuple{Run,TimeProfile}
    users_buffer, users_period = Profile.init()
    try
        Profile.init(; n=options.buffer, delay=options.period)
        Profile.clear()
        run = measure(workload, TimeSampler(), fork)
        samples = parse_samples(Profile.fetch(; include_meta=true, limitwarn=false))
        repetitions = workload isa Repeated ? workload.count : 1
        return run, TimeProfile(samples, wall_ns(run) ÷ repetitions, Profile.is_buffer_full())
    finally
        Libc.systemsleep(SAMPLER_SETTLING_SECONDS)
        Profile.init(; n=users_buffer, delay=users_period)
        Profile.clear()
    end
end

const SLEEP_STATE_ASLEEP = 2

"Reads blocks of the form: addresses..., thread, task, cycle clock, sleep state, 0, 0."
function parse_samples(data::Vector{UInt})::Vector{TimeSample}
    samples = TimeSample[]
    previous_clock = Dict{Int,UInt}()
    start = 1
    for stop in eachindex(data)
        Profile.is_block_end(data, stop) || continue
        addresses = data[start:stop-6]
        start = stop + 1
        thread, clock = Int(data[stop-5]), data[stop-3]
        thread <= thread_count() || continue
        cycles = max(1, (clock - get(previous_clock, thread, clock)) % Int)
        previous_clock[thread] = clock
        push!(samples, TimeSample(addresses, thread, data[stop-2] == SLEEP_STATE_ASLEEP, cycles))
    end
    return samples
end

"A state and the frame ids that go with it."
const Activity = Tuple{String,Vector{Int}}

"What a stack was doing, or `nothing` for the recorder's own work."
function activity_of(log::Log, stack::Union{Stack,Nothing})::Union{Activity,Nothing}
    stack === nothing && return nothing
    state, native_leaf = classify(stack)
    return state, state == "spin" ? Int[] : stack_ids(log, stack, native_leaf)
end

function write_samples(log::Log, profile::TimeProfile, evidence::Evidence)::Nothing
    frames_at = Dict{UInt,Stack}()
    groups = Dict{Tuple{Int,Activity},Vector{TimeSample}}()
    for samples in group_alike(profile.samples)
        stack = workload_frames(stack_at(frames_at, first(samples).addresses))
        activity = first(samples).asleep ? ("sleep", Int[]) : activity_of(log, stack)
        activity === nothing && continue
        stack === nothing || add_executed!(evidence, stack)
        stack === nothing || add_site!(evidence.time_samples, stack, length(samples))
        activity[1] == "dispatch" && add_site!(evidence.dispatch_samples, stack, length(samples))
        for sample in samples
            push!(get!(Vector{TimeSample}, groups, (sample.thread, activity)), sample)
        end
    end
    scales = ns_per_cycle(profile)
    for ((thread, (state, stack)), samples) in groups
        ns = sampled(sum(sample -> sample.cycles, samples) * scales[thread], length(samples))
        emit(log, (; t="sample", thread, state, stack, ns))
    end
    if profile.buffer_full
        emit_note(log, "buffer_full", "The sample buffer filled, so the samples cover only the " *
                                      "start of the run. Raise `buffer` or `period`.")
    elseif isempty(groups)
        emit_note(log, "no_samples", "The run was too short to be sampled.")
    end
    return nothing
end

"Groups the samples that show the same thing, so that each group is classified once."
function group_alike(samples::Vector{TimeSample})::Vector{Vector{TimeSample}}
    groups = Dict{Tuple{Bool,Vector{UInt}},Vector{TimeSample}}()
    for sample in samples
        push!(get!(Vector{TimeSample}, groups, (sample.asleep, sample.addresses)), sample)
    end
    return collect(values(groups))
end

function stack_at(frames_at::Dict{UInt,Stack}, addresses::Vector{UInt})::Stack
    stack = StackFrame[]
    for address in addresses
        append!(stack, get!(() -> lookup(address), frames_at, address))
    end
    return stack
end

"""
Under load the timer ticks late and unevenly, so a sample weighs the cycles since its thread's
previous one. This scale makes each thread add up to the wall time.
"""
function ns_per_cycle(profile::TimeProfile)::Vector{Float64}
    cycles = zeros(thread_count())
    for sample in profile.samples
        cycles[sample.thread] += sample.cycles
    end
    return profile.wall_ns ./ cycles
end
