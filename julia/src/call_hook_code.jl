# The native function that counts a dynamic call, and the tables that it shares with Julia.
#
# It is LLVM IR because it needs its return address, and a jump that leaves no frame behind.

"How often one return address reached one `CodeInstance`. A `key` of 0 marks a free entry."
struct CountEntry
    key::UInt64
    return_address::UInt64
    code_address::UInt64
    calls::UInt64
end

"The entry point that the hook replaced. A `key` of 0 marks a free entry."
struct OriginalEntry
    key::UInt64
    invoke::UInt64
end

# Both tables use open addressing, and their sizes are powers of two.
const COUNT_ENTRIES = 1 << 16
const ORIGINAL_ENTRIES = 1 << 19
const MAX_PROBES = 64
const HASH_MULTIPLIER = 0x9e3779b97f4a7c15
const HASH_SHIFT = 40

struct CallHook
    address::UInt64
    originals::Vector{OriginalEntry}
    counts::Vector{CountEntry}
    enabled::Vector{UInt64} # one word
    lost_calls::Vector{UInt64} # one word: calls that found no free entry
end

"Zeroed memory that is never freed: code compiled while the hook is in place may keep calling it."
function permanent_table(::Type{T}, entries::Int)::Vector{T} where {T}
    memory = Libc.calloc(entries, sizeof(T))
    memory == C_NULL && throw(OutOfMemoryError())
    return unsafe_wrap(Array, Ptr{T}(memory), entries)
end

function code_field_offset(name::Symbol)::Int
    return fieldoffset(CodeInstance, Base.fieldindex(CodeInstance, name))
end

"Compiles the hook. Its code holds this process's addresses, so it cannot be precompiled."
function compile_hook()::CallHook
    originals = permanent_table(OriginalEntry, ORIGINAL_ENTRIES)
    counts = permanent_table(CountEntry, COUNT_ENTRIES)
    enabled, lost_calls = permanent_table(UInt64, 1), permanent_table(UInt64, 1)
    code = hook_code(map(llvm_pointer, (originals, counts, enabled, lost_calls))...)
    hook_address = @eval () -> Base.llvmcall(($code, "hook_address"), UInt64, Tuple{})
    return CallHook(Base.invokelatest(hook_address), originals, counts, enabled, lost_calls)
end

llvm_pointer(table::Vector)::String = "inttoptr (i64 $(Int(pointer(table))) to ptr)"

function hook_code(originals::String, counts::String, enabled::String, lost_calls::String)::String
    multiplier = reinterpret(Int64, HASH_MULTIPLIER)
    return """
    define internal ptr @perfsite_count(ptr %function, ptr %arguments, i32 %arity, ptr %code) {
    top:
      %enabled = load atomic i64, ptr $enabled monotonic, align 8
      %is_off = icmp eq i64 %enabled, 0
      br i1 %is_off, label %forward, label %hash

    hash:
      %return_pointer = call ptr @llvm.returnaddress(i32 0)
      %return_address = ptrtoint ptr %return_pointer to i64
      %code_address = ptrtoint ptr %code to i64
      %spread = mul i64 %return_address, $multiplier
      %pair = add i64 %spread, %code_address
      %key = or i64 %pair, 1
      %mixed = mul i64 %key, $multiplier
      %home = lshr i64 %mixed, $HASH_SHIFT
      br label %probe
    probe:
      %attempt = phi i64 [0, %hash], [%next_attempt, %next]
      %position = add i64 %home, %attempt
      %index = and i64 %position, $(COUNT_ENTRIES - 1)
      %entry = getelementptr [4 x i64], ptr $counts, i64 %index
      %stored_key = load atomic i64, ptr %entry monotonic, align 8
      %is_ours = icmp eq i64 %stored_key, %key
      br i1 %is_ours, label %count, label %claim
    claim:
      %exchange = cmpxchg ptr %entry, i64 0, i64 %key monotonic monotonic
      %was_free = extractvalue {i64, i1} %exchange, 1
      br i1 %was_free, label %fill, label %taken
    taken: ; perhaps by another thread that makes the same call
      %rival_key = extractvalue {i64, i1} %exchange, 0
      %is_same = icmp eq i64 %rival_key, %key
      br i1 %is_same, label %count, label %next
    next:
      %next_attempt = add i64 %attempt, 1
      %may_retry = icmp ult i64 %next_attempt, $MAX_PROBES
      br i1 %may_retry, label %probe, label %lose
    lose:
      %lost = atomicrmw add ptr $lost_calls, i64 1 monotonic
      br label %forward
    fill:
      %return_field = getelementptr i64, ptr %entry, i64 1
      store i64 %return_address, ptr %return_field
      %code_field = getelementptr i64, ptr %entry, i64 2
      store i64 %code_address, ptr %code_field
      br label %count
    count:
      %calls_field = getelementptr i64, ptr %entry, i64 3
      %calls = atomicrmw add ptr %calls_field, i64 1 monotonic
      br label %forward

    forward: ; the same search as in `original_index`
      %specptr_field = getelementptr i8, ptr %code, i64 $(code_field_offset(:specptr))
      %specptr = load i64, ptr %specptr_field
      %original_key = add i64 %specptr, 1
      %original_mixed = mul i64 %original_key, $multiplier
      %original_home = lshr i64 %original_mixed, $HASH_SHIFT
      br label %search
    search:
      %original_position = phi i64 [%original_home, %forward], [%next_position, %search]
      %original_index = and i64 %original_position, $(ORIGINAL_ENTRIES - 1)
      %original = getelementptr [2 x i64], ptr $originals, i64 %original_index
      %candidate_key = load i64, ptr %original
      %next_position = add i64 %original_position, 1
      %is_found = icmp eq i64 %candidate_key, %original_key
      br i1 %is_found, label %jump, label %search
    jump:
      %invoke_field = getelementptr i64, ptr %original, i64 1
      %target = load ptr, ptr %invoke_field
      %result = musttail call ptr %target(ptr %function, ptr %arguments, i32 %arity, ptr %code)
      ret ptr %result
    }

    declare ptr @llvm.returnaddress(i32)

    define i64 @hook_address() {
      ret i64 ptrtoint (ptr @perfsite_count to i64)
    }
    """
end
