# Which of the user's specializations deserve their typed IR in the recording.

"A place in compiled code: its specialization, and the frames inlined there, innermost first."
const Site = Tuple{MethodInstance,Stack}

const Weights = Dict{Site,Int}

"What the instruments saw, by site."
struct Evidence
    calls::Weights
    time_samples::Weights
    dispatch_samples::Weights
    box_samples::Weights
    capture_samples::Weights
    executed::Set{MethodInstance}
end

Evidence()::Evidence = Evidence((Weights() for _ in 1:5)..., Set{MethodInstance}())

"Adds `weight` to the innermost Julia site of a stack and, if that is a library's, to the user's."
function add_site!(weights::Weights, stack::Stack, weight::Int)::Nothing
    inlined, is_innermost = StackFrame[], true
    for frame in stack
        frame.from_c && continue
        if frame.inlined
            push!(inlined, frame)
            continue
        end
        holder = instance_of(frame.linfo)
        holder === nothing && return nothing
        if is_innermost || is_users(holder.def)
            weights[(holder, inlined)] = get(weights, (holder, inlined), 0) + weight
        end
        is_users(holder.def) && return nothing
        inlined, is_innermost = StackFrame[], false
    end
    return nothing
end

function add_executed!(evidence::Evidence, stack::Stack)::Nothing
    for frame in stack
        instance = instance_of(frame.linfo)
        instance === nothing || push!(evidence.executed, instance)
    end
    return nothing
end

"The user's methods by name and file, which is all that an inlined frame says of its method."
const MethodIndex = Dict{Tuple{Symbol,String},Vector{Method}}

"Frames spell a relative file such as `REPL[1]` with a leading `./`, and methods without."
index_key(name::Symbol, file::Symbol)::Tuple{Symbol,String} = (name, normpath(String(file)))

function index_user_methods()::MethodIndex
    index = MethodIndex()
    for method in filter(is_users, all_methods())
        push!(get!(Vector{Method}, index, index_key(method.name, method.file)), method)
    end
    return index
end

"The methods that start last before the frame's line. Optional arguments make several."
function methods_at(index::MethodIndex, frame::StackFrame)::Vector{Method}
    namesakes = get(Vector{Method}, index, index_key(frame.func, frame.file))
    earlier = filter(method -> method.line <= frame.line, namesakes)
    start = maximum(method -> method.line, earlier; init=Int32(0))
    return filter(method -> method.line == start, earlier)
end

# Debug information omits some inlined frames, so the chain of calls can be longer than it shows.
const OMITTED_FRAMES = 3

"The user's part in a site: the innermost of their inlined methods, and the one that holds it."
function users_at(index::MethodIndex, site::Site)::Vector{MethodInstance}
    holder, inlined = site
    depth = length(inlined) + OMITTED_FRAMES
    found = MethodInstance[]
    for frame in inlined
        for method in methods_at(index, frame), instance in specializations(method)
            is_reached(instance, Set([holder]), depth) && push!(found, instance)
        end
        isempty(found) || break
    end
    is_users(holder.def) && push!(found, holder)
    return unique!(found)
end

"The user's specializations at these sites, heaviest first."
function ranked(index::MethodIndex, weights::Weights)::Vector{MethodInstance}
    totals = Dict{MethodInstance,Int}()
    for (site, weight) in weights, instance in users_at(index, site)
        totals[instance] = get(totals, instance, 0) + weight
    end
    return heaviest_instances(totals)
end

function heaviest_instances(totals::Dict{MethodInstance,Int})::Vector{MethodInstance}
    instances = by_signature(collect(keys(totals)))
    return sorted_by(instances, Int64[-totals[instance] for instance in instances])
end

"Breaks ties the same way in every recording."
function by_signature(instances::Vector{MethodInstance})::Vector{MethodInstance}
    return sorted_by(instances, String[type_text(instance.specTypes) for instance in instances])
end

const PARTS_OF_A_SHARE = 1_000_000

"""
Each site's share of the dispatch, summed over the instruments. Samples count beside exact calls,
because those give a splat, or a call inside a library, no site of the user's.
"""
function dispatch_weights(evidence::Evidence, counted::Bool)::Weights
    shares = Weights()
    for weights in (counted ? evidence.calls : evidence.box_samples, evidence.dispatch_samples)
        total = sum(values(weights))
        for (site, weight) in weights
            shares[site] = get(shares, site, 0) + cld(weight * PARTS_OF_A_SHARE, total)
        end
    end
    return shares
end

"The user's specializations whose own compiled code dispatched, most first."
function holders(weights::Weights)::Vector{MethodInstance}
    totals = Dict{MethodInstance,Int}()
    for ((holder, _), weight) in weights
        is_users(holder.def) && (totals[holder] = get(totals, holder, 0) + weight)
    end
    return heaviest_instances(totals)
end

"""
The specializations that may allocate a `Core.Box`. A box made once for a long loop is rarely
sampled, so this also reads the source of whatever the executed code calls statically.
"""
function capturers(index::MethodIndex, evidence::Evidence)::Vector{MethodInstance}
    unsampled = MethodInstance[]
    for methods in values(index), method in methods
        instances = specializations(method)
        (isempty(instances) || !boxes_a_variable(method)) && continue
        append!(unsampled, filter(each -> is_reached(each, evidence.executed, typemax(Int)),
                                  instances))
    end
    return unique!([ranked(index, evidence.capture_samples); by_signature(unsampled)])
end

"""
The specializations that ran, those with most time first. A fix leaves a method without dispatch,
and often inlined, and its IR is then wanted beside the earlier one.
"""
function runners(index::MethodIndex, evidence::Evidence)::Vector{MethodInstance}
    unsampled = MethodInstance[]
    for methods in values(index), method in methods, instance in specializations(method)
        is_reached(instance, evidence.executed, OMITTED_FRAMES) && push!(unsampled, instance)
    end
    return unique!([ranked(index, evidence.time_samples); by_signature(unsampled)])
end

function boxes_a_variable(method::Method)::Bool
    (isdefined(method, :source) && method.source !== nothing) || return false
    return any(mentions_box, Base.uncompressed_ast(method).code)
end

function mentions_box(@nospecialize(node::Any))::Bool
    node isa Expr && return any(mentions_box, node.args)
    return node isa GlobalRef && node.mod === Core && node.name === :Box
end
