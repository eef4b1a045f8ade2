using Base.StackTraces: StackFrame

native(name) = StackFrame(Symbol(name), Symbol("gf.c"), 1, nothing, true, false, 0)
julia_frame(name, file="user.jl") = StackFrame(Symbol(name), Symbol(file), 1)

@testset "a stack's state" begin
    caller, callee = julia_frame("caller"), julia_frame("callee")
    generic, adapter = native("ijl_apply_generic"), native("jfptr_callee_1")
    allocator = native("ijl_gc_small_alloc")
    for (stack, expected) in [
        [caller] => ("run", 0),
        [native("memcpy"), caller] => ("run", 1),
        [native("jl_typemap_lookup"), generic, caller] => ("dispatch", 2),
        [adapter, caller] => ("dispatch", 0),
        [callee, adapter, generic, caller] => ("run", 0),
        [allocator, adapter, generic, caller] => ("alloc", 1),
        [native("ijl_gc_collect"), allocator, caller] => ("gc", 1),
        [callee, native("jl_type_infer"), generic, caller] => ("compile", 2),
        [native("ijl_task_get_next"), caller] => ("spin", 1),
    ]
        @test Perfsite.classify(stack) == expected
    end
end

@testset "the recorder's frames are cut, and its own work is dropped" begin
    root, measure, track = julia_frame.(["perfsite_root", "measure", "track"], pathof(Perfsite))
    work, script = julia_frame("work"), julia_frame("script")
    @test Perfsite.workload_frames([work, root, measure, script]) == [work]
    @test Perfsite.workload_frames([work]) == [work]
    @test Perfsite.workload_frames([work, measure, script]) === nothing
    @test Perfsite.workload_frames([track, work, root, measure]) === nothing
end

@testset "a sample weighs the cycles since its thread's previous one" begin
    block(thread, clock, state) = UInt[7, 8, thread, 9, clock, state, 0, 0]
    collector = Perfsite.thread_count() + 1
    samples = Perfsite.parse_samples(
        [block(1, 100, 1); block(collector, 105, 1); block(1, 110, 2); block(1, 199, 1)])
    @test [(sample.cycles, sample.asleep) for sample in samples] ==
          [(1, false), (10, true), (89, false)]
    @test Perfsite.ns_per_cycle(Perfsite.TimeProfile(samples, 500, false))[1] == 5
end

in_state(records, state) = filter(sample -> sample["state"] == state, of_kind(records, "sample"))

@testset "dispatch is sampled at its site, and ranks IR without counts" begin
    Perfsite.@record OUTPUT Workloads.until_sampled(Workloads.long_dispatching)
    records = load()
    lines = [frame["line"] for sample in in_state(records, "dispatch") for frame in sample["stack"]
             if frame["name"] == "dispatching" && haskey(frame, "line")]
    @test marked_line("dynamic call") in lines
    @test "dispatching" in [ir["method"]["name"] for ir in of_kind(records, "ir")]
end

@testset "collections are sampled and counted" begin
    Perfsite.@record OUTPUT once=:time Workloads.until_sampled(() -> GC.gc(false))
    @test !isempty(in_state(load(), "gc"))
    Perfsite.@record OUTPUT once=:allocs (GC.gc(false); GC.gc(false))
    @test counter(load(), "gc.pauses") == exactly(2)
end

@testset "too few or too many samples leave a note" begin
    Perfsite.@record OUTPUT once=:time period=60 Workloads.stable()
    @test "no_samples" in notes(load())
    Perfsite.@record OUTPUT once=:time buffer=5000 Workloads.until_sampled(Workloads.stable)
    @test "buffer_full" in notes(load())
end
