# What a stack says about the runtime's state. Every stack here is leaf first.

const Stack = Vector{StackFrame}

const SOURCE_DIRECTORY = joinpath(@__DIR__, "")

"Calls the workload. Stacks are cut at this frame, so nothing may be inlined into it."
@noinline function perfsite_root(workload::F)::Any where {F}
    value = @noinline workload()
    Base.donotdelete(value) # rules out a tail call, which would remove the frame
    return value
end

is_recorder(frame::StackFrame)::Bool = startswith(String(frame.file), SOURCE_DIRECTORY)

"The frames below the recorder, or `nothing` if the stack shows the recorder's own work."
function workload_frames(stack::Stack)::Union{Stack,Nothing}
    index = findfirst(is_recorder, stack)
    index === nothing && return stack # another task, or too deep to be unwound fully
    return stack[index].func === :perfsite_root && index > 1 ? stack[1:index-1] : nothing
end

"A C function's name without the `i` that the runtime puts before its exported symbols."
function native_name(frame::StackFrame)::String
    name = String(frame.func)
    return startswith(name, "ijl_") ? name[2:end] : name
end

"""
Whether this is the adapter that unboxes the arguments and boxes the result of a dynamic call.
Precompiled code names it `jfptr_*`; JIT code on 1.12 leaves it nameless.
"""
function is_adapter(frame::StackFrame)::Bool
    frame.from_c || return false
    name = String(frame.func)
    return startswith(name, "jfptr_") || (isempty(name) && frame.linfo !== nothing)
end

"The index of the innermost Julia frame or adapter. Only the runtime's C frames lie below it."
function owner_index(stack::Stack)::Union{Int,Nothing}
    return findfirst(frame -> !frame.from_c || is_adapter(frame), stack)
end

const COMPILER_ENTRY = r"^jl_(compile_method_internal|type_infer|compile_codeinst)"

# In order of precedence: a collection starts inside an allocation, and that inside a lookup.
const RUNTIME_STATES = [
    "gc" => r"^jl_(gc_collect|safepoint_wait_gc|safepoint_start_gc)$",
    "spin" => r"^jl_task_get_next$",
    "dispatch" => r"^jl_(apply_generic|lookup_generic_?|invoke|gf_invoke|f__apply_iterate)$",
    "alloc" => r"^jl_(gc_(small_|pool_|big_)?alloc|box_|alloc_)",
]

function compiler_index(stack::Stack)::Union{Int,Nothing}
    return findlast(frame -> frame.from_c && occursin(COMPILER_ENTRY, native_name(frame)), stack)
end

"The state of a stack, and the index of the C frame that shows it (0 if none does)."
function classify(stack::Stack)::Tuple{String,Int}
    compiler = compiler_index(stack) # the compiler is partly Julia code, so look at any depth
    compiler === nothing || return "compile", compiler
    # A dispatch frame above the owner (a splat, say) only waits for its callee.
    owner = something(owner_index(stack), length(stack) + 1)
    names = map(native_name, stack[1:owner-1])
    for (state, pattern) in RUNTIME_STATES
        index = findlast(contains(pattern), names)
        index === nothing || return state, index
    end
    !isempty(stack) && is_adapter(stack[1]) && return "dispatch", 0
    return "run", length(names)
end
