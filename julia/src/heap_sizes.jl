# What an allocation takes from the heap. The profiler gives that only for those of compiled code.
# For the runtime's own, such as a boxed integer, it leaves out the tag and the rounding.

const TAG_BYTES = sizeof(Ptr{Cvoid})
const LARGEST_POOLED_BYTES = 2032
const LARGE_HEADER_BYTES = 48
const CACHE_LINE_BYTES = 64

"These are given the final size."
const SIZED_ALLOCATORS = ("jl_gc_small_alloc", "jl_gc_pool_alloc", "jl_gc_managed_malloc")

function with_heap_size(sample::Profile.Allocs.Alloc)::Profile.Allocs.Alloc
    # The first frames are the profiler's own.
    leaves = map(native_name, first(sample.stacktrace, 3))
    any(leaf -> any(name -> startswith(leaf, name), SIZED_ALLOCATORS), leaves) && return sample
    tagged = any(startswith("jl_gc_big_alloc"), leaves) ? sample.size : sample.size + TAG_BYTES
    return Profile.Allocs.Alloc(sample.type, sample.stacktrace, heap_bytes(tagged), sample.task,
                                sample.timestamp)
end

const POOL_BYTES = Dict{Int,Int}()

function heap_bytes(tagged::Int)::Int
    if tagged > LARGEST_POOLED_BYTES
        return cld(tagged + LARGE_HEADER_BYTES, CACHE_LINE_BYTES) * CACHE_LINE_BYTES
    end
    # An empty `SimpleVector` is shared, so the smallest pool cannot be measured with one.
    words = cld(tagged, TAG_BYTES) - 2
    words <= 0 && return 2 * TAG_BYTES
    # Another thread may allocate meanwhile, so the least of a few tries is taken.
    return get!(() -> minimum(_ -> simple_vector_bytes(words), 1:3), POOL_BYTES, words)
end

"A `SimpleVector` has a tag and a length before its `words`."
simple_vector_bytes(words::Int)::Int = @allocated ccall(:jl_alloc_svec, Any, (Csize_t,), words)
