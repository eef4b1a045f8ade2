must_not_run() = error("the workload ran")

@testset "bad options are refused before the workload runs" begin
    for (options, message) in [
        (count=true,) => "unknown option `count`; the options are label, counts, once",
        (counts=1,) => "`counts` must be true or false, not 1",
        (once=true,) => "`once` must be :time, :allocs or :calls, not true",
        (once=:time, counts=true) => "`counts=true` needs a run of its own",
        (label=:name,) => "`label` must be a string",
        (period=0,) => "`period` must be",
        (alloc_rate=0,) => "`alloc_rate` must be",
        (alloc_rate=1.5,) => "`alloc_rate` must be",
        (alloc_rate=NaN,) => "`alloc_rate` must be",
        (buffer=-1,) => "`buffer` must be",
        (ir=true,) => "`ir` must be",
        (lib="libjulia",) => "`lib` must be",
    ]
        @test_throws message Perfsite.record(must_not_run, OUTPUT; options...)
    end
    @test_throws "takes no arguments" Perfsite.record(abs, OUTPUT)
end

@testset "bad paths are refused before the workload runs" begin
    for (path, message) in [
        "" => "is empty",
        42 => "must be a string, not 42",
        SCRATCH => "it is not a regular file",
        joinpath(SCRATCH, "absent", "run.jsonl") => "its directory does not exist",
        joinpath(SCRATCH, "x"^300) => "cannot write the recording to",
    ]
        @test_throws message Perfsite.record(must_not_run, path)
    end
end

@testset "bad syntax is explained" begin
    @test_throws "a path and a workload" @eval Perfsite.@record must_not_run()
    @test_throws "must come last" @eval Perfsite.@record OUTPUT must_not_run() counts=true
    @test_throws "`counts` is not an option=value" @eval Perfsite.@record OUTPUT counts 1
end

@testset "the label is the workload's source, without locations" begin
    @test Perfsite.source_text(:(@sync solve(1, "a"))) == "@sync solve(1, \"a\")"
    @test length(Perfsite.source_text(:(solve($("∇"^500))))) == 200
end
