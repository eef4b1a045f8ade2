# The totals of a run: time, allocation, garbage collection and locks.

function write_counters(log::Log, run::Run)::Nothing
    gc = gc_change(run)
    emit_counter(log, "wall", "ns", exact(wall_ns(run)))
    emit_counter(log, "compile.time", "ns", exact(compile_ns(run)))
    emit_counter(log, "alloc.count", "count", exact(allocation_count(run)))
    emit_counter(log, "alloc.bytes", "bytes", exact(gc.allocd))
    emit_counter(log, "gc.time", "ns", exact(gc.total_time))
    emit_counter(log, "gc.pauses", "count", exact(gc.pause))
    if hasfield(Base.GC_Num, :total_time_to_safepoint)
        waited = run.after.gc.total_time_to_safepoint - run.before.gc.total_time_to_safepoint
        emit_counter(log, "gc.time_to_safepoint", "ns", exact(waited))
    else
        emit_note(log, "safepoint_time_unavailable", "This Julia does not add up safepoint waits.")
    end
    if HAS_LOCK_CONFLICTS
        conflicts = run.after.lock_conflicts - run.before.lock_conflicts
        emit_counter(log, "lock.conflicts", "count", exact(conflicts))
    else
        emit_note(log, "lock_conflicts_unavailable", "Lock conflicts need Julia 1.11.")
    end
    return nothing
end
