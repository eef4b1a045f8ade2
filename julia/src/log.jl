# The `perfsite-dispatch` format: a JSON object a line, each id defined before its first use.

const FORMAT_VERSION = 1

exact(value::Integer)::NamedTuple = (v=Int64(value), q="exact")
at_least(value::Integer)::NamedTuple = (v=Int64(value), q="at_least")
approx(value::Integer)::NamedTuple = (v=Int64(value), q="approx")
sampled(value::Real, samples::Int)::NamedTuple = (v=round(Int64, value), q="sampled", n=samples)

"What tells one `frame` record from another."
struct FrameKey
    name::Symbol
    file::Union{Symbol,Nothing}
    line::Union{Int,Nothing}
    method::Union{Int,Nothing}
    instance::Union{Int,Nothing}
    inlined::Bool
    native::Bool
    dynamic::Bool
end

mutable struct Log
    const io::IOStream
    const method_ids::IdDict{Method,Int}
    const instance_ids::IdDict{MethodInstance,Int}
    const frame_ids::Dict{FrameKey,Int}
    const declared_types::Base.IdSet{Core.TypeName}
    records::Int
end

function Log(io::IOStream)::Log
    return Log(io, IdDict{Method,Int}(), IdDict{MethodInstance,Int}(), Dict{FrameKey,Int}(),
               Base.IdSet{Core.TypeName}(), 0)
end

function emit(log::Log, @nospecialize(fields::NamedTuple))::Nothing
    write_json(log.io, fields)
    println(log.io)
    log.records += 1
    return nothing
end

function emit_counter(log::Log, name::String, unit::String, value::NamedTuple;
                      task::Union{String,Nothing}=nothing,
                      source::Union{String,Nothing}=nothing)::Nothing
    return emit(log, (; t="counter", name, unit, value, task, source))
end

emit_note(log::Log, code::String, text::String)::Nothing = emit(log, (; t="note", code, text))

method_id(::Log, ::Nothing)::Nothing = nothing

function method_id(log::Log, method::Method)::Int
    return get!(log.method_ids, method) do
        id = length(log.method_ids) + 1
        emit(log, (; t="method", id, method.name, scope=string(method.module), method.file,
                   method.line, sig=type_text(method.sig)))
        id
    end
end

"A library's method may dispatch for one caller's types and not for another's."
function instance_id(log::Log, frame::StackFrame)::Union{Int,Nothing}
    instance = frame.inlined ? nothing : instance_of(frame.linfo)
    (instance === nothing || is_users(instance.def)) && return nothing
    return get!(log.instance_ids, instance, length(log.instance_ids) + 1)
end

function frame_id(log::Log, frame::StackFrame, dynamic::Bool)::Int
    key = if frame.from_c
        FrameKey(frame.func, nothing, nothing, nothing, nothing, false, true, false)
    else
        line = frame.line > 0 ? frame.line : nothing
        method = method_id(log, method_of(frame.linfo))
        instance = instance_id(log, frame)
        FrameKey(frame.func, frame.file, line, method, instance, frame.inlined, false, dynamic)
    end
    return get!(log.frame_ids, key) do
        id = length(log.frame_ids) + 1
        emit(log, (; t="frame", id, key.name, key.file, key.line, key.method, key.instance,
                   inlined=flag(key.inlined), native=flag(key.native), dynamic=flag(key.dynamic)))
        id
    end
end

"A flag is written only when it is set."
flag(set::Bool)::Union{Bool,Nothing} = set ? true : nothing

"Frame ids, root first: the Julia frames above index `native_leaf`, then that one C frame."
function stack_ids(log::Log, stack::Stack, native_leaf::Int=0)::Vector{Int}
    ids = Int[]
    dynamic = false
    for frame in Iterators.reverse(stack[native_leaf+1:end])
        if !frame.from_c
            push!(ids, frame_id(log, frame, dynamic))
            dynamic = false
        elseif !isempty(ids) # a task's first frame is entered by the runtime, not by a call site
            dynamic |= is_adapter(frame) || native_name(frame) == "jl_apply_generic"
        end
    end
    if native_leaf > 0 && stack[native_leaf].func !== Symbol("")
        push!(ids, frame_id(log, stack[native_leaf], false))
    end
    return ids
end
