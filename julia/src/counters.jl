# The totals of a run: time, allocation, garbage collection and locks.

"`timed` holds `repetitions` runs of the workload. It is `run` itself unless the workload is short."
function write_counters(log::Log, run::Run, timed::Run, repetitions::Int)::Nothing
    mean(total::Integer)::NamedTuple =
        repetitions == 1 || total == 0 ? exact(total) : approx(total ÷ repetitions)
    emit_counter(log, "wall", "ns", mean(wall_ns(timed)))
    cpu_ns(timed) > 0 && emit_counter(log, "cpu", "ns", mean(cpu_ns(timed)))
    emit_counter(log, "compile.time", "ns", mean(compile_ns(timed)))
    emit_counter(log, "alloc.count", "count", exact(allocation_count(run)))
    emit_counter(log, "alloc.bytes", "bytes", exact(gc_change(run).allocd))
    write_collections(log, timed, repetitions)
    if HAS_LOCK_CONFLICTS
        conflicts = run.after.lock_conflicts - run.before.lock_conflicts
        emit_counter(log, "lock.conflicts", "count", exact(conflicts))
    else
        emit_note(log, "lock_conflicts_unavailable", "Lock conflicts need Julia 1.11.")
    end
    return nothing
end

function write_collections(log::Log, run::Run, repetitions::Int)::Nothing
    gc = gc_change(run)
    # The mean of one repetition may be a fraction of a collection.
    function mean(total::Integer)::NamedTuple
        (repetitions == 1 || gc.pause == 0) && return exact(total)
        return (v=round(total / repetitions; sigdigits=4), q="sampled", n=gc.pause)
    end
    emit_counter(log, "gc.pauses", "count", mean(gc.pause))
    gc.pause == 0 && return nothing # the garbage is collected later, at a cost that is not known
    emit_counter(log, "gc.time", "ns", mean(gc.total_time))
    if hasfield(Base.GC_Num, :total_time_to_safepoint)
        waited = run.after.gc.total_time_to_safepoint - run.before.gc.total_time_to_safepoint
        emit_counter(log, "gc.time_to_safepoint", "ns", mean(waited))
    else
        emit_note(log, "safepoint_time_unavailable", "This Julia does not add up safepoint waits.")
    end
    return nothing
end
