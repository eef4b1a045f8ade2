# The other tests load the package. This one includes a copy of it, as a user's script does.

@testset "an included copy records threads from `-e`" begin
    project = mktempdir(SCRATCH)
    mkdir(joinpath(project, "Perfsite"))
    cp(dirname(pathof(Perfsite)), joinpath(project, "Perfsite", "src"))
    script = """
        include("Perfsite/src/Perfsite.jl")
        const VALUES = Any[1.5 for _ in 1:500]
        @inline negate(value) = Base.donotdelete(-value)
        @noinline work() = for value in VALUES; negate(value); end
        spread() = foreach(wait, [Perfsite.track(n, Threads.@spawn work()) for n in 1:4])
        Perfsite.@record "threads.jsonl" counts=true spread()
        """
    @test succeeds(Cmd(julia(`--threads=2 -e $script`); dir=project))
    records = load(joinpath(project, "threads.jsonl"))
    @test records[1]["threads"] >= 2
    @test !any(record -> contains(get(record, "file", ""), "Perfsite/src"), records)
    @test issubset(["negate", "work"], ir_names(records))
    returns = filter(row -> row["class"] == "box_return" && row["callee"]["name"] == "-",
                     of_kind(records, "alloc"))
    @test sum(row -> row["count"]["v"], returns) == 2000
    if CAN_COUNT
        call = only(filter(call -> call["callee"]["name"] == "-", of_kind(records, "call")))
        @test (call["count"], call["site"][end]["line"]) == (exactly(2000), 3)
    end
end
