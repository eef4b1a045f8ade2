# Putting the counting hook in place and taking it out again. This uses UNSUPPORTED INTERNALS.
#
# A dynamic call ends in a jump through `CodeInstance.invoke`. For one run, every such pointer is
# replaced by the hook, which counts the call and jumps on to the original.

# A wrong guess about the runtime could crash it, so only these versions are tried.
# `counting_obstacle` then tests the hook in each process.
const HOOK_FITS_RUNTIME = (VERSION.major, VERSION.minor) in ((1, 12), (1, 13)) && Sys.WORD_SIZE == 64

const COMPILED_HOOK = Ref{Union{CallHook,Nothing}}(nothing)

function call_hook()::CallHook
    COMPILED_HOOK[] === nothing && (COMPILED_HOOK[] = compile_hook())
    return COMPILED_HOOK[]
end

function all_code_instances()::Vector{CodeInstance}
    found = CodeInstance[]
    for method in all_methods()
        instances = specializations(method)
        if isdefined(method, :unspecialized) && method.unspecialized !== nothing
            push!(instances, method.unspecialized)
        end
        for instance in instances
            code = isdefined(instance, :cache) ? instance.cache : nothing
            while code isa CodeInstance
                push!(found, code)
                code = isdefined(code, :next) ? code.next : nothing
            end
        end
    end
    return found
end

function field_pointer(code::CodeInstance, name::Symbol)::Ptr{UInt64}
    return pointer_from_objref(code) + code_field_offset(name)
end

"Keyed by `specptr`, since the runtime copies (invoke, specptr) pairs to new instances."
original_key(code::CodeInstance)::UInt64 = unsafe_load(field_pointer(code, :specptr)) + 1

"The entry that holds `key`, or the free one where it belongs."
function original_index(hook::CallHook, key::UInt64)::Int
    position = Int((key * HASH_MULTIPLIER) >> HASH_SHIFT)
    while true
        index = position % ORIGINAL_ENTRIES + 1
        hook.originals[index].key in (0, key) && return index
        position += 1
    end
end

runtime_address(name::Symbol)::UInt64 =
    unsafe_load(Ptr{UInt64}(Libdl.dlsym(runtime_library(), name)))

"Hooks the compiled instances among `codes`. Returns whether none had to be left out."
function install!(hook::CallHook, codes::Vector{CodeInstance})::Bool
    returns_constant = runtime_address(:jl_fptr_const_return_addr)
    awaits_compiler = runtime_address(:jl_fptr_wait_for_compiled_addr)
    # The table must keep free entries, or a search in it would never end.
    room = ORIGINAL_ENTRIES * 3 ÷ 4 - count(entry -> entry.key != 0, hook.originals)
    complete = true
    for code in codes
        invoke = unsafe_load(field_pointer(code, :invoke))
        invoke in (UInt64(0), hook.address, awaits_compiler) && continue
        # Without a `specptr` the key may change when the method gets compiled.
        has_specptr = unsafe_load(field_pointer(code, :specptr)) != 0
        (has_specptr || invoke == returns_constant) || continue
        original = OriginalEntry(original_key(code), invoke)
        index = original_index(hook, original.key)
        if hook.originals[index].key == 0 && room > 0
            hook.originals[index] = original
            room -= 1
        end
        if hook.originals[index] == original
            unsafe_store!(field_pointer(code, :invoke), hook.address)
        else
            complete = false
        end
    end
    return complete
end

function is_hooked(hook::CallHook, code::CodeInstance)::Bool
    return unsafe_load(field_pointer(code, :invoke)) == hook.address
end

function remove!(hook::CallHook, codes::Vector{CodeInstance})::Nothing
    for code in codes
        is_hooked(hook, code) || continue
        original = hook.originals[original_index(hook, original_key(code))]
        unsafe_store!(field_pointer(code, :invoke), original.invoke)
    end
    return nothing
end
