# Exact dynamic calls by site and method, from the call hook.

struct CallCounter <: Instrument
    enabled::Ptr{UInt64}
end

start!(counter::CallCounter)::Nothing = (unsafe_store!(counter.enabled, 1); nothing)
stop!(counter::CallCounter)::Nothing = (unsafe_store!(counter.enabled, 0); nothing)

struct CountedCall
    site::Stack # one chain of inlined frames
    callee::MethodInstance
    calls::Int64
end

struct CallCounts
    rows::Vector{CountedCall}
    complete::Bool
    compiled::Bool # whether the compiler ran meanwhile
end

function count_calls(@nospecialize(workload::Any), fork::Fork)::Tuple{Run,CallCounts}
    hook = call_hook()
    fill!(hook.counts, CountEntry(0, 0, 0, 0))
    fill!(hook.lost_calls, 0)
    # Only code that exists now gets hooked.
    precompile(measure, (Core.Typeof(workload), CallCounter, Fork))
    codes = all_code_instances()
    local run, hooked_all
    try
        hooked_all = install!(hook, codes)
        run = measure(workload, CallCounter(pointer(hook.enabled)), fork)
    finally
        Base.disable_sigint() do
            append!(codes, all_code_instances()) # new instances may have copied the hook
            remove!(hook, codes)
        end
    end
    complete = hooked_all && hook.lost_calls[1] == 0
    return run, CallCounts(counted_calls(hook, codes), complete, compile_ns(run) > 0)
end

function counted_calls(hook::CallHook, codes::Vector{CodeInstance})::Vector{CountedCall}
    code_at = Dict(UInt64(pointer_from_objref(code)) => code for code in codes)
    rows = CountedCall[]
    for entry in hook.counts
        callee = instance_of(get(code_at, entry.code_address, nothing))
        callee === nothing && continue
        # The return address is just past the call, and may belong to the next line.
        push!(rows, CountedCall(lookup(UInt(entry.return_address - 1)), callee, entry.calls))
    end
    return rows
end

const SELF_TEST_CALLS = 100

@noinline self_test_callee(number::Int)::Int = number + 1

function self_test_caller()::Nothing
    for number in 1:SELF_TEST_CALLS
        Base.inferencebarrier(self_test_callee)(number)
    end
    return nothing
end

"Why calls cannot be counted in this process, or `nothing` if a known loop is counted right."
function counting_obstacle()::Union{String,Nothing}
    HOOK_FITS_RUNTIME || return "Exact call counts need 64-bit Julia 1.12 or 1.13."
    self_test_caller()
    rows = try
        count_calls(self_test_caller, find_fork(nothing))[2].rows
    catch problem
        problem isa InterruptException && rethrow()
        return "The call counter does not work on this build of Julia ($(typeof(problem)))."
    end
    seen = [(last(row.site).func, row.calls) for row in rows
            if row.callee.def.name === :self_test_callee]
    seen == [(:self_test_caller, SELF_TEST_CALLS)] && return nothing
    return "The call counter failed its self-test on this build of Julia."
end

# The scheduler calls into Julia from these while it polls, thousands of times a second.
const SCHEDULER_SITES = ("jl_task_get_next", "jl_finish_task")

function is_workloads(row::CountedCall)::Bool
    (is_recorder(row.callee.def) || any(is_recorder, row.site)) && return false
    return !(native_name(last(row.site)) in SCHEDULER_SITES)
end

function dynamic_arguments(counts::CallCounts)::DynamicArguments
    arguments = DynamicArguments()
    for row in counts.rows, type in Base.unwrap_unionall(row.callee.specTypes).parameters
        push!(arguments, (first(row.site).file, first(row.site).line, type))
    end
    return arguments
end

function write_calls(log::Log, counts::CallCounts, evidence::Evidence)::Nothing
    totals = Dict{Tuple{Vector{Int},Int,String},Int64}()
    for row in filter(is_workloads, counts.rows)
        site = stack_ids(log, row.site, last(row.site).from_c ? length(row.site) : 0)
        key = (site, method_id(log, row.callee.def), type_text(row.callee.specTypes))
        totals[key] = get(totals, key, 0) + row.calls
        add_site!(evidence.calls, row.site, Int(row.calls))
        add_executed!(evidence, row.site)
        push!(evidence.executed, row.callee)
    end
    quality = counts.compiled ? approx : counts.complete ? exact : at_least
    for key in heaviest_first(totals)
        site, callee, sig = key
        emit(log, (; t="call", site, callee, sig, count=quality(totals[key])))
    end
    emit_counter(log, "dispatch.calls", "count", quality(sum(values(totals))))
    if counts.compiled
        emit_note(log, "compiled_while_counting", "Calls to newly compiled methods are missing " *
                                                  "and the compiler's own calls are included.")
    end
    return nothing
end
