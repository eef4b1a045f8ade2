function site_line(call)
    return last(filter(frame -> frame["file"] == WORKLOADS, call["site"]))["line"]
end

@testset "a type-stable workload has no calls or allocations, and keeps its IR" begin
    @test (Perfsite.@record OUTPUT counts=true Workloads.stable()) == 338_350
    records = load()
    @test counter(records, "dispatch.calls") == (CAN_COUNT ? exactly(0) : nothing)
    for name in ["alloc.count", "alloc.bytes", "compile.time", "gc.pauses"]
        @test counter(records, name) == exactly(0)
    end
    @test isdisjoint([record["t"] for record in records], ["call", "alloc"])
    @test [ir["method"]["name"] for ir in of_kind(records, "ir")] == ["stable"]
end

if CAN_COUNT
    @testset "calls are counted by site and method" begin
        Perfsite.@record OUTPUT counts=true Workloads.dispatching(1000)
        records = load()
        calls = of_kind(records, "call")
        @test counter(records, "dispatch.calls") == exactly(1000)
        signature(kind) = "Tuple{typeof(Workloads.advance), Base.Val{$kind}, Workloads.Vec3}"
        @test Dict(call["sig"] => call["count"] for call in calls) ==
              Dict(signature.(1:6) .=> exactly.([400, 200, 100, 100, 100, 100]))
        @test unique(map(site_line, calls)) == [marked_line("dynamic call")]
    end

    @testset "constructors, builtins, keywords and constant results count too" begin
        Perfsite.@record OUTPUT counts=true Workloads.every_kind_of_callee()
        @test [call["count"] for call in of_kind(load(), "call")] == fill(exactly(1), 7)
    end

    @testset "a call written in the recorded block is the user's" begin
        Perfsite.@record OUTPUT counts=true for value in Workloads.UNTYPED
            Workloads.SINK[] = -value
        end
        line = @__LINE__() - 2
        call = only(of_kind(load(), "call"))
        @test (call["callee"]["name"], call["count"]) == ("-", exactly(70))
        @test (call["site"][end]["file"], call["site"][end]["line"]) == (@__FILE__, line)
    end

    @testset "counts are approximate if the compiler ran" begin
        Perfsite.@record OUTPUT once=:calls Base.invokelatest(x -> 2x, 1)
        records = load()
        @test counter(records, "dispatch.calls")["q"] == "approx"
        @test "compiled_while_counting" in notes(records)
        @test hooked_instances() == 0
    end
end
