ir_names(records) = [ir["method"]["name"] for ir in of_kind(records, "ir")]
ir_of(records, name) = only(filter(ir -> ir["method"]["name"] == name, of_kind(records, "ir")))

@testset "IR is saved for the user's methods that dispatch or box" begin
    Workloads.never_called_boxing()
    withenv("COLUMNS" => "20", "LINES" => "5") do
        Perfsite.@record OUTPUT counts=true Workloads.mixed()
    end
    records = load()
    @test issubset(["doubled", "holder", "lukewarm", "boxing"], ir_names(records))
    @test !("never_called_boxing" in ir_names(records))
    printed = InteractiveUtils.@code_typed debuginfo=:source Workloads.holder()
    @test ir_of(records, "holder")["text"] == repr("text/plain", printed)
    @test contains(ir_of(records, "holder")["text"], ":$(marked_line("inlined call")) within")
    @test ir_of(records, "doubled")["sig"] == "Tuple{typeof(Workloads.doubled), Any}"
    @test ir_of(records, "holder")["facts"]["rank"] == 1
    facts = ir_of(records, "doubled")["facts"]
    @test !haskey(facts, "rank") && facts["arguments"][2]["name"] in facts["unknown"]
    @test contains(ir_of(records, "boxing")["text"], "%new(Core.Box")
end

@testset "the limit keeps the hottest" begin
    Perfsite.@record OUTPUT counts=true ir=2 period=60 budget=0 Workloads.mixed()
    @test first(ir_names(load()), 3) == ["holder", "lukewarm", "boxing"]
    @test length(ir_names(load())) <= 5
    Perfsite.@record OUTPUT ir=0 budget=0 Workloads.mixed()
    @test ir_names(load()) == []
end

@testset "a box that no sample caught is found in the source" begin
    Perfsite.@record OUTPUT once=:time period=60 Workloads.mixed()
    @test first(ir_names(load())) == "boxing"
    @test !("never_called_boxing" in ir_names(load()))
end

@testset "Julia's methods and the recorder's are not the user's" begin
    @test Perfsite.is_users(only(methods(Workloads.stable)))
    for callee in [sort!, Core.Box, Core.Compiler.widenconst, Profile.clear, Perfsite.track]
        @test !any(Perfsite.is_users, methods(callee))
    end
end

mutable struct Unprintable end
Base.show(::IO, ::Unprintable) = error("not printable")
@eval @noinline embeds_unprintable() = (Workloads.SINK[] = $(Unprintable()); Workloads.holder())

@testset "IR that cannot be printed leaves a note" begin
    embeds_unprintable()
    instance = only(Perfsite.specializations(only(methods(embeds_unprintable))))
    @test open(io -> Perfsite.typed_ir_or_note(Perfsite.Log(io), instance), OUTPUT, "w") === nothing
    note = parse_json(readline(OUTPUT))
    @test note["code"] == "ir_unavailable"
    @test note["text"] == "No typed IR for Tuple{typeof(Main.embeds_unprintable)}: not printable."
end
