using Test
import InteractiveUtils, Libdl, Profile
using Perfsite

include("strict_json.jl")
include("support.jl")
include("workloads.jl")

@testset verbose = true "Perfsite" begin
    for topic in ["json", "options", "runs", "calls", "allocations", "time_samples", "typed_ir",
                  "tasks", "fork", "processes"]
        @testset "$topic" begin
            include("$topic.jl")
        end
    end
end
