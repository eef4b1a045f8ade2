# The options of `@record`, which are documented there.

struct Options
    label::String
    counts::Bool
    once::Union{Symbol,Nothing}
    period::Float64 # seconds
    budget::Float64 # seconds
    alloc_rate::Union{Float64,Nothing}
    buffer::Int # words
    ir::Int
    lib::Union{Ptr{Cvoid},Nothing}
end

const OPTION_NAMES = fieldnames(Options)

function checked_options(given::Dict{Symbol,Any})::Options
    for name in keys(given)
        name in OPTION_NAMES || throw(ArgumentError(
            "unknown option `$name`; the options are $(join(OPTION_NAMES, ", "))"))
    end
    label = option(given, :label, "", "a string", value -> value isa AbstractString)
    counts = option(given, :counts, false, "true or false", value -> value isa Bool)
    once = option(given, :once, nothing, ":time, :allocs or :calls",
                  value -> any(mode -> mode === value, (nothing, :time, :allocs, :calls)))
    # With a shorter period the sampled thread is stopped so often that it cannot advance.
    period = option(given, :period, 0.001, "a number of seconds from 0.0001 to 60",
                    value -> is_number(value) && 0.0001 <= value <= 60)
    budget = option(given, :budget, 5.0, "a number of seconds, 0 or more",
                    value -> is_number(value) && 0 <= value < Inf)
    alloc_rate = option(given, :alloc_rate, nothing, "a number above 0 and at most 1",
                        value -> value === nothing || (is_number(value) && 0 < value <= 1))
    buffer = option(given, :buffer, 10^7, "a whole number from 1 to 2^31 - 1",
                    value -> is_whole(value) && 1 <= value <= typemax(Int32))
    ir = option(given, :ir, 20, "a whole number, 0 or more",
                value -> is_whole(value) && 0 <= value <= typemax(Int))
    lib = option(given, :lib, runtime_library(), "a handle from `Libdl.dlopen`, or nothing",
                 value -> value === nothing || (value isa Ptr{Cvoid} && value != C_NULL))
    if counts && once in (:time, :allocs)
        throw(ArgumentError("`counts=true` needs a run of its own, which `once=:$once` rules " *
                            "out; use `once=:calls`, or leave `once` out"))
    end
    return Options(label, counts || once === :calls, once, period, budget, alloc_rate, buffer, ir,
                   lib)
end

function option(given::Dict{Symbol,Any}, name::Symbol, @nospecialize(default::Any),
                expected::String, @nospecialize(is_valid::Function))::Any
    value = get(given, name, default)
    is_valid(value) && return value
    throw(ArgumentError("`$name` must be $expected, not $(repr(value))"))
end

is_number(@nospecialize(value::Any))::Bool = value isa Real && !(value isa Bool)
is_whole(@nospecialize(value::Any))::Bool = is_number(value) && isinteger(value)
