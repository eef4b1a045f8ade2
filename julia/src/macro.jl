# The syntax of `@record`.

const USAGE = "write `Perfsite.@record \"run.dispatch.jsonl\" [option=value ...] workload()`"

const MAX_LABEL_CHARACTERS = 200

"""
    Perfsite.@record path [option=value ...] workload()

Record where `workload()` dispatches, boxes and waits into the file `path`, for `perfsite`.

**The workload runs at least three times**: to warm up, to sample time and to sample allocations.
`counts=true` adds a run, and a short workload is repeated. If it must run only once, pass `once=:time`, `once=:allocs` or
`once=:calls`, which records with that one instrument. **Exact counts use unsupported internals**
of 64-bit Julia 1.12; other versions leave a note instead.

Returns the value of the last run. If the workload throws, the exception is passed on, the
instruments are removed and `path` is left as it was. Earlier data in `Profile` is cleared.

# Options
- `counts=false`: count every dynamic call, by site and method.
- `once=nothing`: `:time`, `:allocs` or `:calls` for a single run.
- `label`: the name of the recording; by default the workload's source text.
- `period=0.001`: seconds between time samples.
- `budget=5`: the most seconds to spend on repeating a short workload, and as many on sampling
  its allocations again if large ones were missed. `0` does neither.
- `buffer=10^7`: words of memory for time samples.
- `alloc_rate`: the share of allocations to sample, where `1` is exact. The default aims at
  10,000 samples, and is `0.001` with `once=:allocs`.
- `ir=20`: save the typed IR of at most this many specializations that dispatch, as many that
  allocate a `Core.Box`, and as many others that ran.
- `lib`: the `Libdl` handle to read a patched runtime's counters from; by default Julia's own.

# Examples
    Perfsite.@record "run.dispatch.jsonl" counts=true simulate(1000)
    Perfsite.@record "import.dispatch.jsonl" once=:time import_orders(database)
"""
macro record(arguments::Any...)
    length(arguments) >= 2 || throw(ArgumentError("a path and a workload are needed; $USAGE"))
    path, settings, workload = arguments[1], arguments[2:end-1], arguments[end]
    if is_setting(workload) && workload.args[1] in OPTION_NAMES
        throw(ArgumentError("the workload must come last, after `$workload`; $USAGE"))
    end
    options = Any[:(:label => $(source_text(workload)))] # a later entry replaces it
    for setting in settings
        is_setting(setting) || throw(ArgumentError("`$setting` is not an option=value; $USAGE"))
        push!(options, :($(QuoteNode(setting.args[1])) => $(esc(setting.args[2]))))
    end
    closure = workload_closure(workload, __source__)
    return :(record_with($(esc(closure)), $(esc(path)), Dict{Symbol,Any}($(options...))))
end

is_setting(node::Any)::Bool = Meta.isexpr(node, :(=), 2) && node.args[1] isa Symbol

function source_text(workload::Any)::String
    text = string(workload isa Expr ? Base.remove_linenums!(copy(workload)) : workload)
    # Macro calls keep their location, which prints as `#= file:line =# `.
    return first(replace(text, r"#= .*?:\d+ =# ?" => ""), MAX_LABEL_CHARACTERS)
end

"A closure whose frame points at the line of the user's `@record`."
function workload_closure(workload::Any, source::LineNumberNode)::Expr
    # A called function keeps its own frame and IR. Blocks and loops are optimized as usual.
    if Meta.isexpr(workload, :call)
        workload = Expr(:macrocall, GlobalRef(Base, Symbol("@noinline")), source, workload)
    end
    return Expr(:->, Expr(:tuple), Expr(:block, source, workload))
end
