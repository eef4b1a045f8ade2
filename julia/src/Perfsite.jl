"""
Records dynamic dispatch, boxing and scheduling for `perfsite`. See [`Perfsite.@record`](@ref),
which **runs the workload several times** unless it is given `once`.
"""
module Perfsite

import Libdl
import Profile
using Base.StackTraces: StackFrame, lookup
using Core: CodeInstance, MethodInstance

# Asking the runtime about code
include("reflection.jl")
include("stacks.jl")

# Writing the file
include("ordering.jl")
include("json.jl")
include("log.jl")
include("output_file.jl")

# Running the workload
include("options.jl")
include("tasks.jl")
include("fork.jl")
include("run.jl")
include("repetition.jl")
include("counters.jl")

# Choosing methods and saving their typed IR
include("hot_methods.jl")
include("ir_facts.jl")
include("typed_ir.jl")

# The instruments, each with a run of its own
include("time_samples.jl")
include("heap_sizes.jl")
include("allocations.jl")
include("call_hook_code.jl")
include("call_hook.jl")
include("call_counts.jl")

# What users call
include("record.jl")
include("macro.jl")

# Loaded as a package, the recorder is compiled once instead of in every process.
if ccall(:jl_generating_output, Cint, ()) == 1
    precompile(record_with, (Any, Any, Dict{Symbol,Any}))
    precompile(write_recording, (Log, Recording, Method))
end

end
