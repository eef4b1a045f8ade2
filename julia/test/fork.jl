function record_with_mock(flags, target)
    path = joinpath(mktempdir(SCRATCH), "mock.$(Libdl.dlext)")
    @assert succeeds(`cc -shared -fPIC $flags -o $path $(joinpath(@__DIR__, "mock_fork.c"))`)
    mock = Libdl.dlopen(path)
    advance = Libdl.dlsym(mock, :mock_advance)
    Perfsite.@record OUTPUT lib=mock ccall(advance, Cvoid, (Any, UInt64), target, 1000)
    return load()
end

from_fork(records) = filter(record -> get(record, "source", "") == "fork", records)

function fork_counters(records)
    return Dict(record["name"] => record["value"]["v"]
                for record in of_kind(from_fork(records), "counter"))
end

const SCHEDULER_COUNTERS = Dict(
    "sched.thread_wakes" => 1000, "sched.thread_sleeps" => 2000,
    "sched.tasks_created" => 3000, "sched.tasks_finished" => 4000,
    "sched.queue_pushes" => 5000, "sched.queue_pops" => 6000,
    "sched.task_resumes" => 7000, "sched.task_suspends" => 8000)

@testset "the counters cover one run, across a 32-bit wrap" begin
    records = record_with_mock(`-DLOG_BOXES`, only(methods(Workloads.stable)))
    @test fork_counters(records) == merge(SCHEDULER_COUNTERS, Dict(
        "box.inputs" => 2000, "box.inputs.size" => 48_000,
        "box.returns" => 1000, "box.returns.size" => 16_000,
        "box.extra" => 3000, "box.extra.size" => 72_000))
    call = only(of_kind(from_fork(records), "call"))
    @test call["callee"]["name"] == "stable"
    quality = records[1]["threads"] > 1 ? "at_least" : "exact"
    @test call["count"] == Dict("v" => 1000, "q" => quality)
    @test call["lookup_ns"] == Dict("v" => 12_000, "q" => "approx")
end

@testset "a build without box logging gives only the scheduler's counters" begin
    records = record_with_mock(``, nothing)
    @test fork_counters(records) == SCHEDULER_COUNTERS
    @test isempty(of_kind(records, "call"))
end

@testset "a stock runtime gives none" begin
    Perfsite.record(Workloads.stable, OUTPUT; once=:allocs)
    @test isempty(from_fork(load()))
end
