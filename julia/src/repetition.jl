# Repeats a workload that is too short to measure in one run.

const WANTED_TIME_SAMPLES = 1000
const WANTED_COLLECTIONS = 20

# A run that has made less garbage than this would wait in vain for collections.
const LITTLE_GARBAGE_BYTES = 20_000_000

# A workload that needs more than this takes so little time that the clock would distort it.
const MAX_REPETITIONS = 100_000

"A workload that `measure` runs until it has seen enough, or the budget is spent."
mutable struct Repeated{F}
    const workload::F
    const wanted_ns::Float64
    const budget_ns::Float64
    count::Int
end

function Repeated(workload::F, options::Options)::Repeated{F} where {F}
    return Repeated{F}(workload, WANTED_TIME_SAMPLES * options.period * 1e9, options.budget * 1e9, 0)
end

function is_enough(repeated::Repeated, elapsed_ns::Real, gc::Base.GC_Diff)::Bool
    awaits_collections = gc.allocd > LITTLE_GARBAGE_BYTES && gc.pause < WANTED_COLLECTIONS
    return elapsed_ns >= repeated.wanted_ns && !awaits_collections
end

"Whether `run` was too short, and the budget has room for at least two more."
function should_repeat(repeated::Repeated, run::Run)::Bool
    has_room = 2 * wall_ns(run) < repeated.budget_ns
    return has_room && !is_enough(repeated, wall_ns(run), gc_change(run))
end

function run_once_or_more(repeated::Repeated)::Any
    start_ns, earlier = time_ns(), Base.gc_num()
    while true
        value = perfsite_root(repeated.workload)
        repeated.count += 1
        elapsed_ns = time_ns() - start_ns
        is_next_too_late = elapsed_ns + elapsed_ns / repeated.count > repeated.budget_ns
        if is_enough(repeated, elapsed_ns, Base.GC_Diff(Base.gc_num(), earlier)) ||
           is_next_too_late || repeated.count == MAX_REPETITIONS
            return value
        end
    end
end
