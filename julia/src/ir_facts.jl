# What the text of typed IR does not say, and the search for a dispatch's cause needs.

# Julia compiles a branch for each type of a union that has at most this many.
const SPLIT_TYPES = 4

"Whether a call on a value of this inferred type can be resolved when it is compiled."
function is_known(@nospecialize(inferred::Any))::Bool
    types = Base.uniontypes(Core.Compiler.widenconst(inferred))
    return length(types) <= SPLIT_TYPES && all(Base.isdispatchelem, types)
end

function is_nospecialize(method::Method, slot::Int)::Bool
    # The first slot is the function, which has no bit.
    return slot > 1 && (method.nospecialize >> min(slot - 2, 31)) & 1 == 1
end

function ir_facts(log::Log, method::Method, code::Core.CodeInfo,
                  rank::Union{Int,Nothing})::Union{NamedTuple,Nothing}
    code.slottypes === nothing && return nothing
    arguments, unknown, results = NamedTuple[], String[], NamedTuple[]
    for slot in 1:method.nargs
        name, inferred = String(code.slotnames[slot]), code.slottypes[slot]
        type = type_text(Core.Compiler.widenconst(inferred))
        push!(arguments, (; name, type, nospecialize=flag(is_nospecialize(method, slot))))
        is_known(inferred) || push!(unknown, name)
    end
    for (number, statement) in enumerate(code.code)
        is_jump = statement isa Union{Core.GotoNode,Core.GotoIfNot,Core.ReturnNode}
        (is_jump || is_known(code.ssavaluetypes[number])) && continue
        push!(unknown, "%$number")
        callee = Meta.isexpr(statement, :invoke) ? method_of(statement.args[1]) : nothing
        if callee !== nothing && is_users(callee)
            push!(results, (; value="%$number", method=method_id(log, callee)))
        end
    end
    return (; rank, arguments, unknown, results)
end
