# Allocations by stack, type and class, from the allocation profiler.

struct AllocationSampler <: Instrument
    rate::Float64
end

function start!(sampler::AllocationSampler)::Nothing
    Profile.Allocs.start(; sample_rate=sampler.rate)
    return nothing
end

stop!(::AllocationSampler)::Nothing = (Profile.Allocs.stop(); nothing)

"Each sample's size is what it took from the heap, as `@allocated` counts it."
struct AllocationProfile
    samples::Vector{Profile.Allocs.Alloc}
    rate::Float64
end

# A sample costs about 50 µs, and this many give the larger rows an error of a few percent.
const WANTED_ALLOCATION_SAMPLES = 10_000

# For a single run, which has no earlier one to tell how much the workload allocates.
const BLIND_ALLOCATION_RATE = 0.001

allocation_rate(run::Run)::Float64 = min(1, WANTED_ALLOCATION_SAMPLES / allocation_count(run))

const SECONDS_A_SAMPLE = 50e-6

# With less of the bytes unaccounted for, another run would change no conclusion.
const TOLERATED_MISMATCH = 0.05

"""
A higher rate that fits in `budget` seconds, if the samples miss the run's exact bytes. That happens
when a few large allocations hide among many small ones, since all are sampled alike.
"""
function better_rate(profile::AllocationProfile, run::Run, budget::Float64)::Union{Float64,Nothing}
    estimate = sum(sample -> sample.size, profile.samples; init=0) / profile.rate
    bytes = gc_change(run).allocd
    abs(estimate - bytes) > TOLERATED_MISMATCH * bytes || return nothing
    affordable = (budget - wall_ns(run) / 1e9) / SECONDS_A_SAMPLE / allocation_count(run)
    # Sampling all of them is worth a little more time, since it is exact.
    rate = affordable > 0.8 ? 1.0 : affordable
    return rate > profile.rate && rate >= min(1, 2 * profile.rate) ? rate : nothing
end

function sample_allocations(@nospecialize(workload::Any), rate::Float64,
                            fork::Fork)::Tuple{Run,AllocationProfile}
    Profile.Allocs.clear()
    try
        run = measure(workload, AllocationSampler(rate), fork)
        return run, AllocationProfile(map(with_heap_size, Profile.Allocs.fetch().allocs), rate)
    finally
        Profile.Allocs.clear()
    end
end

"The file and line of each dynamic call, with each of the argument types that it passed."
const DynamicArguments = Set{Tuple{Symbol,Int,Any}}

const UNKNOWN_TYPE = Profile.Allocs.UnknownType

function allocation_class(@nospecialize(type::Any), stack::Stack,
                          arguments::DynamicArguments)::String
    type === Core.Box && return "capture"
    index = owner_index(stack)
    owner = index === nothing ? Base.StackTraces.UNKNOWN : stack[index]
    is_adapter(owner) && return "box_return"
    if type === UNKNOWN_TYPE
        is_box_constructor = owner.func === :Box && basename(String(owner.file)) == "boot.jl"
        return is_box_constructor ? "capture" : "unknown"
    end
    is_immutable(type) || return "object"
    return (owner.file, owner.line, type) in arguments ? "box_arg" : "box_other"
end

"The profiler's placeholders, such as the one for an array's buffer, are not real types."
function is_immutable(@nospecialize(type::Any))::Bool
    return type isa DataType && !ismutabletype(type) && parentmodule(type) !== Profile.Allocs
end

"The fields of an `alloc` record that are not amounts."
struct AllocationKind
    stack::Vector{Int}
    class::String
    type::String
    callee::Union{Int,Nothing}
    payload_bytes::Union{Int,Nothing}
end

function allocation_kind(log::Log, @nospecialize(type::Any), stack::Stack,
                         class::String)::AllocationKind
    adapter = class == "box_return" ? stack[owner_index(stack)].linfo : nothing
    is_sized = startswith(class, "box") && is_immutable(type) && isconcretetype(type)
    name = type_text(class == "capture" ? Core.Box : type)
    return AllocationKind(stack_ids(log, stack), class, name, method_id(log, method_of(adapter)),
                          is_sized ? sizeof(type) : nothing)
end

mutable struct AllocationRow
    const kind::AllocationKind
    samples::Int
    bytes::Int64
    squared_bytes::Float64 # the sum of each sample's size squared
end

function write_allocations(log::Log, profile::AllocationProfile, arguments::DynamicArguments,
                           evidence::Evidence)::Nothing
    rows = Dict{Tuple{Vector{Int},String,String,Int},AllocationRow}()
    for samples in group_by_origin(profile.samples)
        type, stack = first(samples).type, workload_frames(first(samples).stacktrace)
        (stack === nothing || compiler_index(stack) !== nothing) && continue
        all(frame -> frame.from_c, stack) && continue
        class = allocation_class(type, stack, arguments)
        add_executed!(evidence, stack)
        class == "capture" && add_site!(evidence.capture_samples, stack, length(samples))
        startswith(class, "box") && add_site!(evidence.box_samples, stack, length(samples))
        kind = allocation_kind(log, type, stack, class)
        key = (kind.stack, kind.class, kind.type, something(kind.callee, 0))
        row = get!(() -> AllocationRow(kind, 0, 0, 0), rows, key)
        row.samples += length(samples)
        row.bytes += sum(sample -> sample.size, samples)
        row.squared_bytes += sum(sample -> Float64(sample.size)^2, samples)
    end
    for row in sorted_by(collect(values(rows)), Int64[-row.samples for row in values(rows)])
        emit_allocation(log, row, profile.rate)
    end
    if any(row -> row.kind.type == type_text(UNKNOWN_TYPE), values(rows))
        emit_note(log, "alloc_types_unavailable", "Julia gave no type for some allocations, so " *
                  "not every box can be told from an object. Julia 1.11 gives every type.")
    end
    return nothing
end

"Groups the samples that share a type and a stack, so that each group is classified once."
function group_by_origin(samples::Vector{Profile.Allocs.Alloc})::Vector{typeof(samples)}
    groups = Dict{Tuple{UInt,Vector{UInt64}},typeof(samples)}()
    for sample in samples
        origin = (objectid(sample.type), UInt64[frame.pointer for frame in sample.stacktrace])
        push!(get!(typeof(samples), groups, origin), sample)
    end
    return collect(values(groups))
end

function emit_allocation(log::Log, row::AllocationRow, rate::Float64)::Nothing
    scaled(value::Integer)::NamedTuple =
        rate == 1 ? exact(value) : sampled(value / rate, row.samples)
    kind = row.kind
    payload = kind.payload_bytes === nothing ? nothing : scaled(row.samples * kind.payload_bytes)
    # Each allocation is sampled on its own with probability `rate`, which gives this standard error.
    se = rate == 1 ? nothing : round(Int64, sqrt((1 - rate) * row.squared_bytes) / rate)
    return emit(log, (; t="alloc", kind.stack, kind.class, kind.type, kind.callee,
                      count=scaled(row.samples), bytes=(; scaled(row.bytes)..., se), payload))
end
