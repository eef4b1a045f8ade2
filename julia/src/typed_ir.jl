# The `ir` records: what `@code_typed debuginfo=:source` prints for a specialization.

# IR spells out the constants that it embeds, and one of them can be a whole data set.
const MAX_IR_BYTES = 2_000_000

function typed_ir(instance::MethodInstance)::String
    signature = instance.specTypes
    # An abstract signature can match several methods. Both lists are in the same order.
    matches = Base._methods_by_ftype(signature, -1, Base.get_world_counter())
    position = findfirst(match -> match.method === instance.def, matches)
    position === nothing && error("the method was replaced")
    code = Base.code_typed_by_type(signature; debuginfo=:source)[position]
    text = sprint(show, MIME"text/plain"(), code)
    sizeof(text) <= MAX_IR_BYTES || error("it is longer than $MAX_IR_BYTES bytes")
    return text
end

"The IR, or a note in its place. Printing constants runs the user's `show`, which can throw."
function typed_ir_or_note(log::Log, instance::MethodInstance)::Union{String,Nothing}
    try
        return typed_ir(instance)
    catch problem
        problem isa InterruptException && rethrow()
        reason = problem isa ErrorException ? problem.msg : string(typeof(problem))
        signature = type_text(instance.specTypes)
        emit_note(log, "ir_unavailable", "No typed IR for $signature: $reason.")
        return nothing
    end
end

function emit_ir(log::Log, instance::MethodInstance, text::String)::Nothing
    method = method_id(log, instance.def)
    return emit(log, (; t="ir", method, sig=type_text(instance.specTypes), text))
end

"Writes up to `limit` specializations that dispatch, and up to `limit` more that box a variable."
function write_typed_ir(log::Log, evidence::Evidence, counted::Bool, limit::Int)::Nothing
    limit == 0 && return nothing
    index = index_user_methods()
    hottest = first(dispatchers(index, evidence, counted), limit)
    for instance in hottest
        text = typed_ir_or_note(log, instance)
        text === nothing || emit_ir(log, instance, text)
    end
    remaining = limit
    for instance in setdiff(capturers(index, evidence), hottest)
        text = typed_ir_or_note(log, instance)
        # The optimizer removes some of the boxes that the source asks for.
        (text === nothing || !contains(text, "%new(Core.Box")) && continue
        emit_ir(log, instance, text)
        remaining -= 1
        remaining == 0 && break
    end
    return nothing
end
