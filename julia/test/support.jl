# Reading recordings back, and running other processes.

const CAN_COUNT = v"1.12-" <= VERSION < v"1.14-" && Sys.WORD_SIZE == 64
const HAS_ALLOCATION_TYPES = VERSION >= v"1.11"

const SCRATCH = realpath(mktempdir())
const OUTPUT = joinpath(SCRATCH, "run.dispatch.jsonl")

"""
The records of a file, with each id replaced by its record. Throws unless the file is whole,
defines ids before their use and is free of the recorder's own code.
"""
function load(path=OUTPUT)
    records = map(parse_json, readlines(path))
    @assert (records[1]["format"], records[1]["version"]) == ("perfsite-dispatch", 1)
    @assert records[end] == Dict("t" => "end", "records" => length(records) - 1)
    defined = Dict("method" => Dict(), "frame" => Dict())
    for record in records
        for field in intersect(["method", "callee"], keys(record))
            record[field] = defined["method"][record[field]]
        end
        for field in intersect(["stack", "site"], keys(record))
            record[field] = [defined["frame"][id] for id in record[field]]
        end
        haskey(record, "id") && (defined[record["t"]][record["id"]] = record)
        @assert !startswith(get(record, "file", ""), dirname(pathof(Perfsite))) record
    end
    return records
end

of_kind(records, kind) = filter(record -> record["t"] == kind, records)
notes(records) = [note["code"] for note in of_kind(records, "note")]
exactly(value) = Dict("v" => value, "q" => "exact")

function counter(records, name; task=nothing)
    found = [record["value"] for record in of_kind(records, "counter")
             if record["name"] == name && get(record, "task", nothing) == task]
    return isempty(found) ? nothing : only(found)
end

const WORKLOADS = joinpath(@__DIR__, "workloads.jl")

"The line of `workloads.jl` that ends in the comment `marker`."
marked_line(marker) = only(findall(endswith("# $marker"), readlines(WORKLOADS)))

function succeeds(command; seconds=150)
    process = run(pipeline(command; stdout, stderr); wait=false)
    # A deadlocked profiler ignores SIGTERM.
    deadline = Timer(_ -> kill(process, Base.SIGKILL), seconds)
    wait(process)
    close(deadline)
    return success(process)
end

julia(arguments) = `$(Base.julia_cmd()) --startup-file=no $arguments`
