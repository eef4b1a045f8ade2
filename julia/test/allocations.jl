function rows_by_class(records)
    totals = Dict()
    for row in of_kind(records, "alloc")
        payload = haskey(row, "payload") ? row["payload"]["v"] : 0
        totals[row["class"]] = get(totals, row["class"], (0, 0)) .+ (row["count"]["v"], payload)
    end
    return totals
end

@testset "every allocation is classified, with counts=$counts" for counts in [true, false]
    Perfsite.@record OUTPUT counts=counts alloc_rate=1 Workloads.dispatching(100)
    records = load()
    rows = of_kind(records, "alloc")
    @test counter(records, "alloc.count") == exactly(300)
    @test unique(row["count"]["q"] for row in rows) == ["exact"]
    argument = counts && CAN_COUNT ? "box_arg" : "box_other"
    expected = HAS_ALLOCATION_TYPES ?
               Dict(argument => (100, 2400), "box_return" => (100, 1600), "object" => (100, 0)) :
               Dict("box_return" => (100, 0), "unknown" => (200, 0))
    @test rows_by_class(records) == expected
    @test ("alloc_types_unavailable" in notes(records)) == !HAS_ALLOCATION_TYPES
    returns = filter(row -> row["class"] == "box_return", rows)
    @test unique(row["callee"]["name"] for row in returns) == ["advance"]
    @test unique(row["stack"][end]["line"] for row in returns) == [marked_line("dynamic call")]
end

@testset "a captured variable is a capture" begin
    Perfsite.@record OUTPUT Workloads.boxing()
    capture = only(filter(row -> row["class"] == "capture", of_kind(load(), "alloc")))
    @test (capture["type"], capture["count"]) == ("Core.Box", exactly(1))
end

@testset "samples are scaled up by the rate" begin
    Perfsite.@record OUTPUT once=:allocs alloc_rate=0.25 Workloads.dispatching(1000)
    counts = [row["count"] for row in of_kind(load(), "alloc")]
    @test unique((count["q"], count["v"] / count["n"]) for count in counts) == [("sampled", 4)]
end

@testset "the default rate aims at 10,000 samples" begin
    Perfsite.@record OUTPUT Workloads.dispatching(10_000)
    @test load()[1]["alloc_rate"] == 1 / 3
end
