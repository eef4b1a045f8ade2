@testset "lock conflicts are counted, or noted as unavailable" begin
    Perfsite.@record OUTPUT Workloads.contended()
    records = load()
    @test counter(records, "lock.conflicts") == (VERSION >= v"1.11" ? exactly(3) : nothing)
    @test ("lock_conflicts_unavailable" in notes(records)) == (VERSION < v"1.11")
end

function tracked_tasks(older)
    Perfsite.track("older", older)
    Perfsite.track(:stuck, @async wait(Base.Event()))
    finished = Perfsite.track("finished", @async yield())
    wait(finished)
    return finished
end

@testset "tracked tasks are timed, or noted as unavailable" begin
    older = Perfsite.track("outside", @async nothing)
    finished = Perfsite.@record OUTPUT once=:time tracked_tasks(older)
    records = load()
    note = only(filter(note -> note["code"] == "task_times_unavailable", of_kind(records, "note")))
    timed = [record["task"] for record in records if haskey(record, "task")]
    if VERSION >= v"1.12"
        @test timed == ["stuck", "stuck", "finished", "finished"]
        @test counter(records, "task.running"; task="finished") ==
              exactly(Base.Experimental.task_running_time_ns(finished))
        @test counter(records, "task.wall"; task="finished") ==
              exactly(Base.Experimental.task_wall_time_ns(finished))
        @test counter(records, "task.wall"; task="stuck")["q"] == "at_least"
        @test endswith(note["text"], "Not timed: older.")
    else
        @test timed == []
        @test note["text"] == "Task times need Julia 1.12. Not timed: older, stuck, finished."
    end
end

@testset "tracking is not charged to the workload" begin
    task = @async nothing
    Perfsite.@record OUTPUT counts=true Base.inferencebarrier(Perfsite.track)(1, task)
    records = load()
    @test isempty(of_kind(records, "alloc"))
    @test counter(records, "dispatch.calls") == (CAN_COUNT ? exactly(0) : nothing)
end
