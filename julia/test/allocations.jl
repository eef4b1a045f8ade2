function rows_by_class(records)
    totals = Dict()
    for row in of_kind(records, "alloc")
        payload = haskey(row, "payload") ? row["payload"]["v"] : 0
        totals[row["class"]] = get(totals, row["class"], (0, 0)) .+ (row["count"]["v"], payload)
    end
    return totals
end

@testset "every allocation is classified, with counts=$counts" for counts in [true, false]
    Perfsite.@record OUTPUT budget=0 counts=counts alloc_rate=1 Workloads.dispatching(100)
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
    Perfsite.@record OUTPUT budget=0 Workloads.boxing()
    capture = only(filter(row -> row["class"] == "capture", of_kind(load(), "alloc")))
    @test (capture["type"], capture["count"]) == ("Core.Box", exactly(1))
end

@testset "samples are scaled up by the rate" begin
    Perfsite.@record OUTPUT once=:allocs alloc_rate=0.25 Workloads.dispatching(1000)
    counts = [row["count"] for row in of_kind(load(), "alloc")]
    @test unique((count["q"], count["v"] / count["n"]) for count in counts) == [("sampled", 4)]
end

@noinline uneven() = foreach(index -> Base.donotdelete(zeros(index % 10 == 0 ? 200 : 2)), 1:2000)

function sampled_bytes(rate)
    Perfsite.@record OUTPUT once=:allocs alloc_rate=rate ir=0 uneven()
    rows = [row["bytes"] for row in of_kind(load(), "alloc")]
    return sum(row["v"] for row in rows), sqrt(sum(get(row, "se", 0)^2 for row in rows))
end

@testset "two standard errors cover the exact bytes about 95 times in 100, and one about 68" begin
    uneven()
    total, _ = sampled_bytes(1)
    distances = [abs(bytes - total) / se for (bytes, se) in (sampled_bytes(0.2) for _ in 1:200)]
    # Each bound is more than four standard deviations of such a count away from what is expected.
    @test 105 <= count(<=(1), distances) <= 165
    @test count(<=(2), distances) >= 173
end

@noinline few_large() = (foreach(_ -> Base.donotdelete(Ref(1)), 1:40_000); Base.donotdelete(zeros(10^6)))

@testset "a large allocation among many small ones is not missed" begin
    Perfsite.@record OUTPUT ir=0 few_large()
    records = load()
    bytes = sum(row["bytes"]["v"] for row in of_kind(records, "alloc"))
    @test bytes ≈ counter(records, "alloc.bytes")["v"] rtol=0.06
end

@testset "the default rate aims at 10,000 samples" begin
    Perfsite.@record OUTPUT budget=0 Workloads.dispatching(10_000)
    @test load()[1]["alloc_rate"] == 1 / 3
end

struct Wide; numbers::NTuple{300,Float64}; end
const KEPT, NUMBER = Ref{Any}(nothing), Ref(5000)
const PAIR = Any[(Wide(ntuple(float, 300)), 1)]

const ALLOCATING = [
    () -> NUMBER[], () -> Int32(NUMBER[]), () -> UInt16(NUMBER[]), () -> Char(NUMBER[]),
    () -> Float32(NUMBER[]), () -> Float64(NUMBER[]), () -> Int128(NUMBER[]),
    () -> (NUMBER[], NUMBER[], NUMBER[]), () -> (PAIR[1], NUMBER[]), () -> getfield(PAIR[1], 1),
    () -> Wide(ntuple(_ -> float(NUMBER[]), Val(300))), () -> Core.Box(NUMBER[]),
    () -> Base._string_n(NUMBER[] ÷ 250), () -> Base._string_n(NUMBER[] ÷ 9), () -> Base._string_n(NUMBER[]),
    () -> Vector{Any}(undef, NUMBER[] ÷ 500), () -> Expr(:call, NUMBER[]),
]

keep(make::F) where {F} = (KEPT[] = make(); nothing)
allocated(make::F) where {F} = (keep(make); @allocated keep(make))

@testset "bytes are those of @allocated, for kind $index" for (index, make) in enumerate(ALLOCATING)
    expected = allocated(make)
    _, profile = Perfsite.sample_allocations(() -> keep(make), 1.0, Perfsite.find_fork(nothing))
    is_workloads(sample) = Perfsite.workload_frames(sample.stacktrace) !== nothing
    @test sum(sample -> sample.size, filter(is_workloads, profile.samples)) == expected > 0
end
