const RUNS = Ref(0)
next_run() = RUNS[] += 1

@testset "$options runs $expected times and returns the last value" for (options, expected) in [
    (;) => 3,
    (counts=true,) => 3 + CAN_COUNT,
    (once=:time,) => 1,
    (once=:allocs,) => 1,
    (once=:calls,) => 1,
]
    RUNS[] = 0
    @test Perfsite.record(next_run, OUTPUT; budget=0, options...) == expected
    records = load()
    @test RUNS[] == records[1]["runs"] == expected
    once = get(options, :once, nothing)
    @test ("single_run" in notes(records)) == (once !== nothing)
    @test haskey(records[1], "alloc_rate") == (once in (nothing, :allocs))
    wants_counts = once === :calls || haskey(options, :counts)
    @test (counter(records, "dispatch.calls") !== nothing) == (wants_counts && CAN_COUNT)
    @test ("counts_unavailable" in notes(records)) == (wants_counts && !CAN_COUNT)
end

function spin(ns)
    start = time_ns()
    while time_ns() - start < ns end
end

@testset "a short workload is repeated, and its figures are those of one run" begin
    Perfsite.@record OUTPUT (spin(10^7); Base.donotdelete(zeros(10^6)))
    records = load()
    @test "repeated" in notes(records)
    @test records[1]["runs"] > 20
    @test counter(records, "alloc.bytes")["v"] ÷ 10^6 == 8
    @test counter(records, "gc.time")["n"] >= 10
    wall = counter(records, "wall")["v"]
    @test wall >= 10^7
    @test sum(sample["ns"]["v"] for sample in of_kind(records, "sample") if sample["thread"] == 1) <= 1.01 * wall
end

@testset "CPU time counts work, and not waiting" begin
    Perfsite.@record OUTPUT once=:allocs Libc.systemsleep(0.5)
    @test counter(load(), "wall")["v"] >= 5 * 10^8
    @test get(something(counter(load(), "cpu"), Dict()), "v", 0) < 2.5 * 10^8
    Perfsite.@record OUTPUT once=:allocs sum(sin, 1:10^7)
    @test 10^7 < counter(load(), "cpu")["v"] < 10^10
end

@testset "a run without a collection has no time for one" begin
    Perfsite.@record OUTPUT budget=0 Workloads.dispatching(10)
    @test (counter(load(), "gc.pauses"), counter(load(), "gc.time")) == (exactly(0), nothing)
end

@testset "the macro sees local variables, and labels the recording" begin
    path, rounds = OUTPUT, 7
    @test (Perfsite.@record path once=:allocs ir=rounds Workloads.dispatching(rounds)) == 7
    @test load()[1]["label"] == "Workloads.dispatching(rounds)"
    Perfsite.@record path once=:allocs label="mine" Workloads.dispatching(rounds)
    @test load()[1]["label"] == "mine"
end

function hooked_instances()
    CAN_COUNT || return 0
    return count(code -> Perfsite.is_hooked(Perfsite.call_hook(), code),
                 Perfsite.all_code_instances())
end

# Julia 1.12.5 can deadlock when a time sample falls while an exception is being thrown.
const NO_SAMPLE = 60.0
const FAILING_RUN = Ref(0)
const HOOKED_AT_FAILURE = Ref(0)

function failing()
    next_run() == FAILING_RUN[] || return
    HOOKED_AT_FAILURE[] = hooked_instances()
    throw(DomainError(RUNS[]))
end

@testset "an exception in run $run restores everything" for run in 1:3+CAN_COUNT
    directory = mktempdir(SCRATCH)
    path = joinpath(directory, "old.jsonl")
    write(path, "older recording")
    Profile.init(; n=50_000, delay=0.25)
    RUNS[], FAILING_RUN[] = 0, run
    @test_throws DomainError(run) Perfsite.record(failing, path; counts=true, alloc_rate=1,
                                                  period=NO_SAMPLE, budget=0)
    @test readdir(directory) == ["old.jsonl"]
    @test read(path, String) == "older recording"
    @test (HOOKED_AT_FAILURE[] > 0) == (run == 4)
    @test hooked_instances() == 0
    @test !Profile.is_running()
    @test Profile.init() == (50_000, 0.25)
    Workloads.dispatching(10)
    @test isempty(Profile.Allocs.fetch().allocs)
    compiled = Base.cumulative_compile_time_ns()
    @eval (() -> Workloads.dispatching(1))()
    @test Base.cumulative_compile_time_ns() == compiled
    if VERSION >= v"1.12"
        conflicts = Threads.LOCK_CONFLICT_COUNT[]
        Workloads.contended()
        @test Threads.LOCK_CONFLICT_COUNT[] == conflicts
        @test !Task(next_run).metrics_enabled
    end
end

@testset "a failure while writing keeps the older file" begin
    path = joinpath(mktempdir(SCRATCH), "old.jsonl")
    write(path, "older recording")
    @test_throws "disk full" Perfsite.replace_file(path) do io
        println(io, "half")
        error("disk full")
    end
    @test readdir(dirname(path)) == ["old.jsonl"]
    @test read(path, String) == "older recording"
end

@testset "a relative path holds even if the workload changes directory" begin
    start, elsewhere = mktempdir(SCRATCH), mktempdir(SCRATCH)
    cd(() -> Perfsite.record(() -> cd(elsewhere), "here.jsonl"; once=:allocs), start)
    @test (readdir(start), readdir(elsewhere)) == (["here.jsonl"], [])
end

@testset "recordings do not overlap each other or the profiler" begin
    nested() = Perfsite.record(must_not_run, OUTPUT)
    @test_throws "another recording is in progress" Perfsite.record(
        nested, OUTPUT; period=NO_SAMPLE
    )
    Profile.init(; delay=NO_SAMPLE)
    @test_throws "while `Profile` is running" Profile.@profile nested()
end
