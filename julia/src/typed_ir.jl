# The `ir` records: what `@code_typed debuginfo=:source` prints for a specialization.

# IR spells out the constants that it embeds, and one of them can be a whole data set.
const MAX_IR_BYTES = 2_000_000

struct TypedIr
    code::Core.CodeInfo
    text::String
end

function typed_ir(instance::MethodInstance)::TypedIr
    signature = instance.specTypes
    # An abstract signature can match several methods. Both lists are in the same order.
    matches = Base._methods_by_ftype(signature, -1, Base.get_world_counter())
    position = findfirst(match -> match.method === instance.def, matches)
    position === nothing && error("the method was replaced")
    code = Base.code_typed_by_type(signature; debuginfo=:source)[position]
    text = sprint(show, MIME"text/plain"(), code)
    sizeof(text) <= MAX_IR_BYTES || error("it is longer than $MAX_IR_BYTES bytes")
    return TypedIr(first(code), text)
end

"The IR, or a note in its place. Printing constants runs the user's `show`, which can throw."
function typed_ir_or_note(log::Log, instance::MethodInstance)::Union{TypedIr,Nothing}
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

"""
Writes a constructor of each of the user's structs that `instance` takes, directly or in a field,
and that has a field of abstract type. Julia keeps no other record of the file that declares one.
"""
function declare_structs(log::Log, instance::MethodInstance)::Nothing
    pending = Any[Base.unwrap_unionall(instance.specTypes).parameters...]
    while !isempty(pending)
        type = Base.unwrap_unionall(pop!(pending))
        (type isa DataType && !(type.name in log.declared_types)) || continue
        append!(pending, type.parameters)
        (isstructtype(type) && is_users(parentmodule(type))) || continue
        push!(log.declared_types, type.name)
        append!(pending, fieldtypes(type))
        all(is_fully_typed, fieldtypes(type)) && continue
        constructors = filter(is_users, collect(methods(type.name.wrapper)))
        isempty(constructors) || method_id(log, argmin(each -> each.primary_world, constructors))
    end
    return nothing
end

function is_fully_typed(@nospecialize(type::Any))::Bool
    return isconcretetype(type) && all(each -> !(each isa Type) || isconcretetype(each), type.parameters)
end

"`rank` is its place among the specializations whose own compiled code dispatched."
function emit_ir(log::Log, instance::MethodInstance, ir::TypedIr,
                 rank::Union{Int,Nothing}=nothing)::Nothing
    method = method_id(log, instance.def)
    declare_structs(log, instance)
    facts = ir_facts(log, instance.def, ir.code, rank)
    return emit(log, (; t="ir", method, sig=type_text(instance.specTypes), ir.text, facts))
end

"Writes up to `limit` specializations that dispatch, as many that box a variable, and as many others."
function write_typed_ir(log::Log, evidence::Evidence, counted::Bool, limit::Int,
                        entry::Method)::Nothing
    limit == 0 && return nothing
    index = index_user_methods()
    dispatching = dispatch_weights(evidence, counted)
    hottest = first(holders(dispatching), limit)
    for (rank, instance) in enumerate(hottest)
        ir = typed_ir_or_note(log, instance)
        ir === nothing || emit_ir(log, instance, ir, rank)
    end
    written, remaining = copy(hottest), limit
    for instance in setdiff(capturers(index, evidence), hottest)
        ir = typed_ir_or_note(log, instance)
        # The optimizer removes some of the boxes that the source asks for.
        (ir === nothing || !contains(ir.text, "%new(Core.Box")) && continue
        emit_ir(log, instance, ir)
        push!(written, instance)
        remaining -= 1
        remaining == 0 && break
    end
    # The methods that dispatch where they are inlined come first.
    others = setdiff([ranked(index, dispatching); runners(index, evidence)], written)
    for instance in first(filter(instance -> instance.def !== entry, others), limit)
        ir = typed_ir_or_note(log, instance)
        ir === nothing || emit_ir(log, instance, ir)
    end
    return nothing
end
