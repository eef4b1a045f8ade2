# The little JSON that the log needs.

write_json(io::IO, number::Union{Integer,Float64})::Nothing = print(io, number)
write_json(io::IO, name::Symbol)::Nothing = write_json(io, String(name))

function write_json(io::IO, text::String)::Nothing
    print(io, '"')
    for character in text
        if !isvalid(character)
            print(io, '\ufffd')
        elseif character == '"' || character == '\\'
            print(io, '\\', character)
        elseif character == '\n'
            print(io, "\\n")
        elseif character < ' '
            print(io, "\\u", string(UInt16(character); base=16, pad=4))
        else
            print(io, character)
        end
    end
    return print(io, '"')
end

function write_json(io::IO, items::Vector)::Nothing
    print(io, '[')
    for (index, item) in enumerate(items)
        index > 1 && print(io, ',')
        write_json(io, item)
    end
    return print(io, ']')
end

"Writes an object. Fields set to `nothing` are left out."
function write_json(io::IO, @nospecialize(fields::NamedTuple))::Nothing
    separator = ""
    print(io, '{')
    for index in 1:nfields(fields)
        value = getfield(fields, index)
        value === nothing && continue
        print(io, separator)
        write_json(io, fieldname(typeof(fields), index))
        print(io, ':')
        write_json(io, value)
        separator = ","
    end
    return print(io, '}')
end
