# Methods and their specializations, across the Julia versions that store them differently.

const RECORDER = @__MODULE__

"The specialization behind a frame's `linfo` or a backedge, if it belongs to a method."
function instance_of(@nospecialize(code::Any))::Union{MethodInstance,Nothing}
    code isa CodeInstance && return instance_of(code.def)
    return code isa MethodInstance && code.def isa Method ? code : nothing
end

function method_of(@nospecialize(code::Any))::Union{Method,Nothing}
    code isa Method && return code
    instance = instance_of(code)
    return instance === nothing ? nothing : instance.def
end

"A type as the runtime prints it, so that signatures equal those of `--trace-dispatch`."
function type_text(@nospecialize(type::Any))::String
    # No finalizer: it would run as a dynamic call in the middle of a later recording.
    stream = IOStream("", false)
    ccall(:ios_mem, Ptr{Cvoid}, (Ptr{Cvoid}, Csize_t), stream.ios, 0)
    ccall(:jl_static_show, Csize_t, (Ptr{Cvoid}, Any), stream.ios, type)
    text = String(take!(stream))
    close(stream)
    return text
end

is_recorder(method::Method)::Bool = method.module === RECORDER

"Whether a method lies outside Julia, its standard library and the recorder."
is_users(method::Method)::Bool = is_users(method.module)

function is_users(scope::Module)::Bool
    root = Base.moduleroot(scope)
    scope === RECORDER && return false
    root === Main && return true
    return !(nameof(root) in (:Base, :Core, :Compiler) || nameof(root) in standard_libraries())
end

const STANDARD_LIBRARIES = Set{Symbol}()

function standard_libraries()::Set{Symbol}
    if isempty(STANDARD_LIBRARIES) && isdir(Sys.STDLIB)
        union!(STANDARD_LIBRARIES, Symbol.(readdir(Sys.STDLIB)))
    end
    return STANDARD_LIBRARIES
end

function all_methods()::Vector{Method}
    found = Method[]
    for table in method_tables()
        Base.visit(method -> push!(found, method), table)
    end
    return unique!(found)
end

function method_tables()::Vector{Core.MethodTable}
    isdefined(Core, :methodtable) && return [Core.methodtable]
    # Before 1.12 each function has a table, reached through the type that its module binds.
    tables = Base.IdSet{Core.MethodTable}()
    modules = unique!([Main; Base.loaded_modules_array()])
    for scope in modules, name in names(scope; all=true)
        (isdefined(scope, name) && !Base.isdeprecated(scope, name)) || continue
        value = getfield(scope, name)
        if value isa Module
            value in modules || push!(modules, value)
        elseif value isa Type
            type = Base.unwrap_unionall(value)
            type isa DataType && isdefined(type.name, :mt) && push!(tables, type.name.mt)
        end
    end
    return collect(tables)
end

function specializations(method::Method)::Vector{MethodInstance}
    stored = method.specializations # one instance, or a list with gaps
    stored isa MethodInstance && return [stored]
    return MethodInstance[instance for instance in stored if instance isa MethodInstance]
end

"The specializations that call or inline `callee`, as far as inference saw."
function static_callers(callee::MethodInstance)::Vector{MethodInstance}
    callers = MethodInstance[]
    isdefined(callee, :backedges) || return callers
    edges = callee.backedges
    for index in eachindex(edges)
        caller = isassigned(edges, index) ? instance_of(edges[index]) : nothing
        caller === nothing || push!(callers, caller)
    end
    return callers
end

"Whether a chain of at most `depth` static calls leads from one of `roots` to `callee`."
function is_reached(callee::MethodInstance, roots::Set{MethodInstance}, depth::Int)::Bool
    level = [callee]
    visited = Set(level)
    while !isempty(level) && depth >= 0
        any(in(roots), level) && return true
        level = setdiff(mapreduce(static_callers, append!, level), visited)
        union!(visited, level)
        depth -= 1
    end
    return false
end
