as_json(value) = sprint(Perfsite.write_json, value)

@testset "strings are escaped, and invalid UTF-8 is replaced" begin
    @test as_json("a\"b\\c\nd\te\0∇") == "\"a\\\"b\\\\c\\nd\\u0009e\\u0000∇\""
    @test as_json("a\xffb\xed\xa0\x80c\xc0\x80") == "\"a\ufffdb\ufffdc\ufffd\""
end

@testset "absent fields are left out" begin
    @test as_json((a=nothing, b=[1, 2], c=(d=true,), e=nothing)) == """{"b":[1,2],"c":{"d":true}}"""
end

const ODD_NAME = Symbol("odd \"name\"\n\\")
include_string(Main, "@noinline (::Val{:odd})() = (Workloads.SINK[] = -Workloads.UNTYPED[1]; 0)",
               "odd \"file\"\n\xff.jl")
@eval @noinline $ODD_NAME() = (Workloads.SINK[] = Workloads.Cell(Val(:odd)()); nothing)

@testset "odd names give valid records" begin
    Perfsite.record(getfield(Main, ODD_NAME), OUTPUT; label="bad \xfe\r\n", counts=true)
    records = load()
    @test records[1]["label"] == "bad \ufffd\r\n"
    methods = of_kind(records, "method")
    @test String(ODD_NAME) in [method["name"] for method in methods]
    @test "odd \"file\"\n\ufffd.jl" in [method["file"] for method in methods]
end
