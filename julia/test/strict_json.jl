# A reader for the JSON that the recorder writes. It throws on anything that JSON forbids.

function parse_json(line)
    isvalid(line) || error("not UTF-8: $(repr(line))")
    io = IOBuffer(line)
    value = read_value(io)
    eof(io) || error("text after the value: $line")
    return value
end

expect(io, wanted) = read(io, Char) == wanted || error("expected $wanted")
accept(io, wanted) = peek(io, Char) == wanted && expect(io, wanted)

function read_value(io)
    accept(io, '"') && return read_string(io)
    accept(io, '[') && return read_items(read_value, io, ']')
    accept(io, '{') && return Dict{String,Any}(read_items(read_field, io, '}'))
    word = ""
    while !eof(io) && !(peek(io, Char) in ",]}")
        word *= read(io, Char)
    end
    word == "true" && return true
    occursin(r"^-?(0|[1-9]\d*)(\.\d+)?(e-?\d+)?$", word) || error("not a number: $word")
    return something(tryparse(Int64, word), parse(Float64, word))
end

function read_field(io)
    expect(io, '"')
    name = read_string(io)
    expect(io, ':')
    return name => read_value(io)
end

function read_items(read_item, io, closer)
    items = []
    while !accept(io, closer)
        isempty(items) || expect(io, ',')
        push!(items, read_item(io))
    end
    return items
end

const ESCAPES = Dict('"' => '"', '\\' => '\\', 'n' => '\n')

function read_string(io)
    text = IOBuffer()
    while !accept(io, '"')
        character = read(io, Char)
        character < ' ' && error("a raw control character")
        if character == '\\'
            code = read(io, Char)
            character = code == 'u' ? Char(parse(Int, String(read(io, 4)); base=16)) : ESCAPES[code]
        end
        print(text, character)
    end
    return String(take!(text))
end
